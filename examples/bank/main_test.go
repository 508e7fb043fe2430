package main

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"

	"github.com/penstock-go/penstock/internal/testing/programtest"
	"github.com/penstock-go/penstock/sdk"
	"github.com/penstock-go/penstock/sdk/sdktest"
	"github.com/penstock-go/penstock/transforms/table"
)

func TestMain(m *testing.M) { programtest.Main(m, main) }

const opening = "at the start: credits 0, debits 0, total 0\n"

func TestEveryTickBalances(t *testing.T) {
	want, moved := opening, int64(0)
	for i := range 2000 {
		next := generate(i, 10)
		if moved += next.Amount; i%100 == 99 {
			want += fmt.Sprintf("before %s: credits %d, debits %[2]d, total 0\n", next.Time.Add(10*time.Millisecond).Format(time.RFC3339), moved)
		}
	}
	for _, runner := range []string{"direct", "prism", "flink"} {
		t.Run(runner, func(t *testing.T) {
			if runner == "flink" && os.Getenv("PENSTOCK_TEST_FLINK") == "" {
				t.Skip("set PENSTOCK_TEST_FLINK=1 to run on Flink, which needs Java")
			}
			if diff := cmp.Diff(want, programtest.Output(t, "", "--runner", runner, "--parallelism=2")); diff != "" {
				t.Errorf("the report differs (-want +got):\n%s", diff)
			}
		})
	}
}

func TestFileWithALateTransfer(t *testing.T) {
	input := filepath.Join(t.TempDir(), "transfers.csv")
	text := "0,a,b,5,2024-01-01 00:00:00.000\r\n1,b,c,7,2024-01-01 00:00:09.000\r\n2,c,a,1,2024-01-01 00:00:00.500\r\n"
	if err := os.WriteFile(input, []byte(text), 0o600); err != nil {
		t.Fatal(err)
	}
	want := opening + `before 2024-01-01T00:00:01Z: credits 5, debits 5, total 0
before 2024-01-01T00:00:09Z: credits 6, debits 6, total 0
before 2024-01-01T00:00:10Z: credits 13, debits 13, total 0
`
	if diff := cmp.Diff(want, programtest.Output(t, "", "--input", input)); diff != "" {
		t.Errorf("the report differs (-want +got):\n%s", diff)
	}
}

func TestDebitOneTickBehindItsCreditFails(t *testing.T) {
	err := sdktest.RunError(t, func(p *sdk.Pipeline) {
		bookedAt := func(at sdk.Time) table.Table[transfer] {
			return table.FromStream(new(sdktest.Script[transfer]).Add(at, transfer{From: "a", To: "b", Amount: 5}).Stream(p))
		}
		report(audit(bookedAt(999), bookedAt(1000)))
	})
	if want := "do not balance before 1970-01-01T00:00:01Z: credits 5, debits 0, total 5"; !strings.Contains(err.Error(), want) {
		t.Errorf("the error is %q, want %q in it", err, want)
	}
}

func TestMistakes(t *testing.T) {
	programtest.Fails(t, `"transfers.csv" is not a flag`, "", "transfers.csv")
	programtest.Fails(t, "--accounts is 1", "", "--accounts=1")
	programtest.Fails(t, `"1.5"`, "0,a,b,1.5,2024-01-01 00:00:00\n", "--input=-")
}

func TestPolledBalancesAlwaysAddUpToZero(t *testing.T) {
	const accounts, ticks = 3000, 300
	url, end := programtest.Serve(t, "--transfers=2000000000", fmt.Sprint("--accounts=", accounts), "--parallelism=3")
	type page struct {
		At, Next string
		Rows     []sdk.KV[string, int64]
	}
	seen, most := map[string]bool{}, 0
	for len(seen) < ticks || most < accounts {
		var sum int64
		first, _ := programtest.Get[page](t, url+"tables/balances")
		for next, rows := first, 0; ; next, _ = programtest.Get[page](t, url+"tables/balances?page="+next.Next) {
			for _, row := range next.Rows {
				sum += row.Value
			}
			if rows += len(next.Rows); next.Next == "" {
				most = max(most, rows)
				break
			}
		}
		if seen[first.At] = true; sum != 0 {
			t.Fatalf("at %s the balances add up to %d", first.At, sum)
		}
	}
	end(os.Kill, "")
}
