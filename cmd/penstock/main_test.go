package main

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/penstock-go/penstock/internal/testing/programtest"
	"github.com/penstock-go/penstock/io/streams"
	"github.com/penstock-go/penstock/runners"
	"github.com/penstock-go/penstock/sdk"
	"github.com/penstock-go/penstock/transforms"
)

// negateName makes the test binary a program for tasks.
const negateName = "negate"

type number struct{ N int }

func TestMain(m *testing.M) {
	if filepath.Base(os.Args[0]) != negateName {
		programtest.Main(m, main)
		return
	}
	runners.Main(func(p *sdk.Pipeline) {
		streams.Output(transforms.Map(streams.Input[number](p, "given"), func(v number) number { return number{-v.N} }))
	})
}

func TestCommandLine(t *testing.T) {
	for _, c := range []struct {
		args   string
		status int
		want   string
	}{
		{"", 2, "a command is missing"},
		{"sequel", 2, `there is no command "sequel"`},
		{"--help", 0, "  sql "},
		{"sql --help", 0, "Flags of --runner=dataflow"},
		{"sql a.sql --flink_master=here", 2, "--flink_master is for --runner=flink"},
	} {
		if got := programtest.Run(t, "", strings.Fields(c.args)...); got.Status != c.status || !strings.Contains(got.Stdout+got.Stderr, c.want) {
			t.Errorf("penstock %s exits with %d:\n%s%s", c.args, got.Status, got.Stdout, got.Stderr)
		}
	}
}

const (
	tables = `
		CREATE TABLE numbers (n INT, ts AS TO_TIMESTAMP_LTZ(CAST(n AS BIGINT), 0), WATERMARK FOR ts AS ts)
		WITH ('connector' = 'datagen', 'fields.n.kind' = 'sequence', 'fields.n.start' = '1', 'fields.n.end' = '4');
		CREATE TABLE doubled (n INT) WITH ('connector' = 'filesystem', 'path' = 'doubled', 'format' = 'csv');`
	insert = "INSERT INTO doubled SELECT 2 * n FROM numbers;"
	sum    = "SELECT MOD(n, 2) AS odd, SUM(n) AS total FROM numbers GROUP BY MOD(n, 2);"
	sums   = `{"odd":0,"total":6}` + "\n" + `{"odd":1,"total":4}` + "\n"
)

func wantOutput(t *testing.T, want string, args ...string) {
	t.Helper()
	if got := programtest.Output(t, "", append([]string{"sql"}, args...)...); got != want {
		t.Fatalf("%q prints\n%swant\n%s", args, got, want)
	}
}

func TestSelectReachesStandardOutputOnPrism(t *testing.T) {
	wantOutput(t, sums, "-e", tables+sum, "--format=jsonl", "--runner=prism")
	wantOutput(t, `{"op":"+","at":"1970-01-01 00:00:02.999","row":{"odd":0,"total":2}}
{"op":"*","at":"1970-01-01 00:00:04.999","row":{"odd":0,"total":6}}
`, "-e", tables+"SELECT MOD(n, 2) AS odd, SUM(n) AS total FROM numbers WHERE n IN (2, 4) GROUP BY MOD(n, 2)", "--changelog=upsert", "--runner=prism")
}

func TestSelectReachesStandardOutputOnFlink(t *testing.T) {
	if os.Getenv("PENSTOCK_TEST_FLINK") != "1" {
		t.Skip("needs Java and Beam's Flink job server; set PENSTOCK_TEST_FLINK=1 to fetch and run it")
	}
	wantOutput(t, sums, "-e", tables+sum, "--format=jsonl", "--runner=flink", "--flink_version="+os.Getenv("PENSTOCK_TEST_FLINK_VERSION"))
}

func TestWorkersInOtherProcessesGetTheScript(t *testing.T) {
	t.Chdir(t.TempDir())
	wantOutput(t, "", "-e", tables, "-e", insert, "--runner=prism", "--environment_type=PROCESS")
	wantOutput(t, "n\n2\n4\n6\n8\n", "-e", tables+"SELECT * FROM doubled ORDER BY n", "--format=csv")
}

func TestPrintConnector(t *testing.T) {
	wantOutput(t, "out> +I[1, null, true, 2024-01-02T03:04, [a, b], {k=1.50}, +I[x\uFFFD]]\n", "-e", `
		CREATE TABLE p WITH ('connector' = 'print', 'print-identifier' = 'out') AS
		SELECT 1 AS a, CAST(NULL AS INT) AS b, TRUE AS c, TIMESTAMP '2024-01-02 03:04:00' AS d, ARRAY['a', 'b'] AS e, MAP['k', 1.50] AS f, ROW(U&'x\001b') AS g`)
}

// BenchmarkOneRowQuery times the whole process.
func BenchmarkOneRowQuery(b *testing.B) {
	for b.Loop() {
		if got, err := programtest.Command(b, "sql", "-e", "SELECT 1 AS n", "--format=jsonl").Output(); err != nil || string(got) != `{"n":1}`+"\n" {
			b.Fatalf("it prints %q: %v", got, err)
		}
	}
}

func TestAValueThatDoublesAtEachLevelIsRefused(t *testing.T) {
	query := strings.Repeat("SELECT ARRAY[x, x] AS x FROM (", 40) + "SELECT 1 AS x" + strings.Repeat(")", 40)
	programtest.Fails(t, "parts", "", "sql", "-e", query)
}
