package sqltest

import (
	"fmt"
	"math/rand/v2"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/penstock-go/penstock/runners/direct"
	"github.com/penstock-go/penstock/sdk"
	"github.com/penstock-go/penstock/sdk/sdktest"
	"github.com/penstock-go/penstock/transforms/sql/connector"
	"github.com/penstock-go/penstock/transforms/table"
)

var epoch = time.Date(2025, time.June, 30, 23, 59, 0, 0, time.UTC)

func timestamp(millis int) string {
	return epoch.Add(time.Duration(millis) * time.Millisecond).Format("2006-01-02 15:04:05.000")
}

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func writeData(t *testing.T, dir, name string, text *strings.Builder) {
	t.Helper()
	must(t, os.MkdirAll(filepath.Join(dir, "data"), 0o750))
	must(t, os.WriteFile(filepath.Join(dir, "data", name), []byte(text.String()), 0o600))
}

func readScript(t *testing.T, name string) string {
	t.Helper()
	text, err := os.ReadFile(filepath.Join("testdata", name))
	must(t, err)
	return string(text)
}

// A total that is always 0 never changes, so the query also gives the money moved, which changes in every tick.
func TestBankBalancesInEveryTick(t *testing.T) {
	const accounts, seconds, perSecond = 8, 60, 200
	random, dir := rand.New(rand.NewPCG(1, 2)), t.TempDir()
	var transfers strings.Builder
	moved := int64(0)
	for id := range seconds * perSecond {
		amount, at := 1+random.Int64N(100), max(id*1000/perSecond-random.IntN(1500), 0)
		fmt.Fprintf(&transfers, "%d,%d,%d,%d,%s\n", id, random.IntN(accounts), random.IntN(accounts), amount, timestamp(at))
		moved += amount
	}
	writeData(t, dir, "transfers.csv", &transfers)

	script := readScript(t, "bank.sql")
	withMoved := strings.Replace(script, "SELECT total FROM total", "SELECT total, moved FROM total, (SELECT SUM(amount) AS moved FROM transfers)", 1)
	for _, parallelism := range []int{1, 2, 4} {
		insertsOf := func(script string) (inserts []connector.Record) {
			job, err := prepare(dir, script)
			must(t, err)
			var changes sdktest.Collector[connector.Record]
			_, err = direct.Run(t.Context(), func(p *sdk.Pipeline) { changes.Collect(job.Changes(p, connector.Retract)) }, direct.Parallelism(parallelism))
			must(t, err)
			for _, change := range changes.Values() {
				if total := change.Row[0]; change.Op == table.Insert && !total.IsNull() {
					if inserts = append(inserts, change); total.Int() != 0 {
						t.Errorf("parallelism %d: a total is %d", parallelism, total.Int())
					}
				}
			}
			return inserts
		}
		if inserts := insertsOf(script); len(inserts) != 1 {
			t.Errorf("parallelism %d: the total is put out %d times", parallelism, len(inserts))
		}
		if inserts := insertsOf(withMoved); len(inserts) != seconds || inserts[seconds-1].Row[1].Int() != moved {
			t.Errorf("parallelism %d: want %d totals that end with %d moved, got %v", parallelism, seconds, moved, inserts)
		}
	}
}
