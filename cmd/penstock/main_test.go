package main

import (
	"errors"
	"os"
	"os/exec"
	"strings"
	"testing"
)

const asProgram = "PENSTOCK_TEST_AS_PROGRAM"

func TestMain(m *testing.M) {
	if os.Getenv(asProgram) != "" {
		main()
	}
	os.Exit(m.Run())
}

// penstock runs the test binary as the command, in dir.
func penstock(t testing.TB, dir string, args ...string) (stdout, stderr string, status int) {
	t.Helper()
	self, err := os.Executable()
	if err != nil {
		t.Fatal(err)
	}
	var out, errs strings.Builder
	cmd := exec.CommandContext(t.Context(), self, args...)
	cmd.Dir, cmd.Env, cmd.Stdout, cmd.Stderr = dir, append(os.Environ(), asProgram+"=1"), &out, &errs
	if err := cmd.Run(); err != nil && !errors.As(err, new(*exec.ExitError)) {
		t.Fatal(err)
	}
	return out.String(), errs.String(), cmd.ProcessState.ExitCode()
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
		if stdout, stderr, status := penstock(t, "", strings.Fields(c.args)...); status != c.status || !strings.Contains(stdout+stderr, c.want) {
			t.Errorf("penstock %s exits with %d:\n%s%s", c.args, status, stdout, stderr)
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

func wantOutput(t testing.TB, dir, want string, args ...string) {
	t.Helper()
	if stdout, stderr, status := penstock(t, dir, append([]string{"sql"}, args...)...); status != 0 || stdout != want {
		t.Fatalf("%q exits with %d, and prints\n%s%s\nwant\n%s", args, status, stdout, stderr, want)
	}
}

func TestSelectReachesStandardOutputOnPrism(t *testing.T) {
	wantOutput(t, t.TempDir(), sums, "-e", tables+sum, "--format=jsonl", "--runner=prism")
	wantOutput(t, t.TempDir(), `{"op":"+","at":"1970-01-01 00:00:02.999","row":{"odd":0,"total":2}}
{"op":"*","at":"1970-01-01 00:00:04.999","row":{"odd":0,"total":6}}
`, "-e", tables+"SELECT MOD(n, 2) AS odd, SUM(n) AS total FROM numbers WHERE n IN (2, 4) GROUP BY MOD(n, 2)", "--changelog=upsert", "--runner=prism")
}

func TestSelectReachesStandardOutputOnFlink(t *testing.T) {
	if os.Getenv("PENSTOCK_TEST_FLINK") != "1" {
		t.Skip("needs Java and Beam's Flink job server; set PENSTOCK_TEST_FLINK=1 to fetch and run it")
	}
	wantOutput(t, t.TempDir(), sums, "-e", tables+sum, "--format=jsonl", "--runner=flink", "--flink_version="+os.Getenv("PENSTOCK_TEST_FLINK_VERSION"))
}

func TestWorkersInOtherProcessesGetTheScript(t *testing.T) {
	dir := t.TempDir()
	wantOutput(t, dir, "", "-e", tables, "-e", insert, "--runner=prism", "--environment_type=PROCESS")
	wantOutput(t, dir, "n\n2\n4\n6\n8\n", "-e", tables+"SELECT * FROM doubled ORDER BY n", "--format=csv")
}

func TestPrintConnector(t *testing.T) {
	wantOutput(t, "", "out> +I[1, null, true, 2024-01-02T03:04, [a, b], {k=1.50}, +I[x\uFFFD]]\n", "-e", `
		CREATE TABLE p WITH ('connector' = 'print', 'print-identifier' = 'out') AS
		SELECT 1 AS a, CAST(NULL AS INT) AS b, TRUE AS c, TIMESTAMP '2024-01-02 03:04:00' AS d, ARRAY['a', 'b'] AS e, MAP['k', 1.50] AS f, ROW(U&'x\001b') AS g`)
}

// BenchmarkOneRowQuery times the whole process.
func BenchmarkOneRowQuery(b *testing.B) {
	for b.Loop() {
		wantOutput(b, "", `{"n":1}`+"\n", "-e", "SELECT 1 AS n", "--format=jsonl")
	}
}
