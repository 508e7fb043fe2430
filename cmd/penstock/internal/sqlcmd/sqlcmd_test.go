package sqlcmd

import (
	"context"
	"flag"
	"io"
	"os"
	"regexp"
	"strings"
	"testing"

	"github.com/penstock-go/penstock/internal/cli/cmdline"
	"github.com/penstock-go/penstock/runners/direct"
)

const clicks = `CREATE TABLE clicks (who STRING, ts TIMESTAMP(3), WATERMARK FOR ts AS ts)
	WITH ('connector' = 'filesystem', 'path' = 'clicks.csv', 'format' = 'csv');
`

const counts = "SELECT who, COUNT(*) AS n FROM clicks GROUP BY who"

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func enterFolder(t *testing.T) {
	t.Chdir(t.TempDir())
	for name, text := range map[string]string{
		"clicks.csv": "A,2024-01-01 00:00:01\n陈,2024-01-01 00:00:02\nA,2024-01-01 00:00:04\n",
		"counts.sql": clicks + counts + ";",
		"tables.sql": clicks,
		"utf16.sql":  "\xff\xfeV\x00A\x00L\x00U\x00E\x00S\x00 \x007\x00",
		"wrong.sql":  clicks + "SELECT 1;\nSELECT woh FROM clicks;",
	} {
		must(t, os.WriteFile(name, []byte(text), 0o600))
	}
}

func invoke(ctx context.Context, stdin string, stdout io.Writer, args ...string) (stderr string, status int) {
	var errs strings.Builder
	c := &cmdline.Command{Name: "penstock", Stdout: stdout, Stderr: &errs}
	status = c.Report(Run(ctx, c, strings.NewReader(stdin), args))
	return errs.String(), status
}

func TestResults(t *testing.T) {
	enterFolder(t)
	const final = `{"who":"A","n":2}` + "\n" + `{"who":"陈","n":1}` + "\n"
	for _, c := range []struct {
		args []string
		want string
	}{
		{[]string{"counts.sql", "--format=jsonl"}, final},
		{[]string{"--parallelism", "2", "--progress", "counts.sql", "--format", "jsonl"}, final},
		{[]string{"--format=jsonl", "-e", counts, "tables.sql"}, final},
		{[]string{"--format=jsonl", "-e", `SELECT U&'é\007f\009b\202e' AS s`}, `{"s":"é\u007f\u009b\u202e"}` + "\n"},
		{[]string{"--format=csv", "tables.sql", "-e", "SELECT who AS clicks FROM clicks ORDER BY clicks.ts DESC LIMIT 2"}, "clicks\nA\n陈\n"},
		{[]string{"--format=csv"}, "piped\n1\n"},
		{[]string{"--format=csv", "utf16.sql"}, "EXPR$0\n7\n"},
		{[]string{"--format=csv", "tables.sql", "-e", "SELECT who FROM clicks ORDER BY ts DESC LIMIT 2"}, "who\nA\n陈\n"},
		{[]string{"--format=csv", "tables.sql", "-e", "SELECT who FROM clicks WHERE who = 'B'"}, "who\n"},
		{
			[]string{"--format=csv", "-e", "SELECT '=1' AS `@`, '' AS e, CAST(NULL AS INT) AS n, -1.50 AS d, DATE '2024-01-02' AS t, ARRAY['a', 'b'] AS l"},
			"'@,e,n,d,t,l\n'=1,\"\",,-1.50,2024-01-02,\"[\"\"a\"\",\"\"b\"\"]\"\n",
		},
		{[]string{"counts.sql"}, `┌─────┬───┐
│ who │ n │
├─────┼───┤
│ A   │ 2 │
│ 陈  │ 1 │
└─────┴───┘
2 rows
`},
		{[]string{"-e", `SELECT U&'\001b[2J\000a' AS s`}, `┌───────────┐
│ s         │
├───────────┤
│ \x1b[2J\n │
└───────────┘
1 row
`},
		{[]string{"counts.sql", "--changelog=retract", "--format=jsonl"}, `{"op":"+","at":"2024-01-01 00:00:01.999","row":{"who":"A","n":1}}
{"op":"+","at":"2024-01-01 00:00:02.999","row":{"who":"陈","n":1}}
{"op":"-","at":"2024-01-01 00:00:04.999","row":{"who":"A","n":1}}
{"op":"+","at":"2024-01-01 00:00:04.999","row":{"who":"A","n":2}}
`},
		{[]string{"counts.sql", "--changelog=upsert", "--batch_interval=3s"}, `{"op":"+","at":"2024-01-01 00:00:02.999","row":{"who":"A","n":1}}
{"op":"+","at":"2024-01-01 00:00:02.999","row":{"who":"陈","n":1}}
{"op":"*","at":"2024-01-01 00:00:05.999","row":{"who":"A","n":2}}
`},
		{[]string{"-e", "SELECT 1 AS n", "--changelog=append"}, `{"op":"+","at":"0001-01-01 00:00:00.000","row":{"n":1}}` + "\n"},
	} {
		var stdout strings.Builder
		if stderr, status := invoke(t.Context(), "SELECT 1 AS piped", &stdout, c.args...); status != 0 || stderr != "" || stdout.String() != c.want {
			t.Errorf("%q exits with %d, and prints\n%s%s\nwant\n%s", c.args, status, &stdout, stderr, c.want)
		}
	}
}

func TestFailuresPrintNoResult(t *testing.T) {
	enterFolder(t)
	for _, c := range []struct {
		args   string
		status int
		want   string
	}{
		{"wrong.sql", 1, `wrong.sql: line 4, column 8: unknown column "woh"; did you mean "who"?`},
		{"missing.sql", 1, "missing.sql"},
		{"counts.sql --changelog=append", 1, "not append-only"},
		{"-e VALUES(1/0)", 1, "division by zero"},
		{"-e VALUES(cuont(*))", 1, `did you mean "COUNT"?`},
		{"-e VALUES(NOW(*))", 1, "only COUNT takes a *"},
		{"counts.sql --format=xml", 2, "must be table, jsonl or csv"},
		{"counts.sql --changelog=all", 2, "must be retract, upsert or append"},
		{"counts.sql --changelog=upsert --format=csv", 2, "--changelog prints jsonl"},
		{"counts.sql --format", 2, "needs an argument"},
		{"counts.sql --formt=csv", 2, "-formt"},
	} {
		var stdout strings.Builder
		if stderr, status := invoke(t.Context(), "", &stdout, strings.Fields(c.args)...); status != c.status || stdout.Len() > 0 || !strings.Contains(stderr, c.want) || strings.Contains(stderr, ".go:") {
			t.Errorf("%s exits with %d, and prints\n%s%s", c.args, status, &stdout, stderr)
		}
	}
}

func TestLateRowsAreCounted(t *testing.T) {
	enterFolder(t)
	must(t, os.WriteFile("clicks.csv", []byte(strings.Repeat("A,2024-01-01 00:01:00\n", 20)+"A,2024-01-01 00:00:01\n"), 0o600))
	stderr, status := invoke(t.Context(), "", io.Discard, "tables.sql", "-e",
		"SET 'table.exec.late-rows' = 'drop'; SELECT COUNT(*) FROM clicks GROUP BY TUMBLE(ts, INTERVAL '5' SECOND)")
	if status != 0 || !strings.HasSuffix(stderr, "rows too late for their windows: 1\n") {
		t.Errorf("it exits with %d: %s", status, stderr)
	}
}

type writerFunc func(text []byte)

func (f writerFunc) Write(text []byte) (int, error) {
	f(text)
	return len(text), nil
}

const endless = "CREATE TABLE g (n INT) WITH ('connector' = 'datagen', 'rows-per-second' = '1000', 'fields.n.min' = '0', 'fields.n.max' = '9');"

func TestEndlessQueryPrintsUntilItIsStopped(t *testing.T) {
	ctx, stop := context.WithCancel(t.Context())
	defer stop()
	if stderr, status := invoke(ctx, "", writerFunc(func([]byte) { stop() }), "--format=jsonl", "-e", endless+"SELECT n FROM g"); status != 130 {
		t.Errorf("it exits with %d: %s", status, stderr)
	}
}

func TestLiveTableRedrawsInPlace(t *testing.T) {
	for query, want := range map[string]*regexp.Regexp{
		"SELECT n FROM g": regexp.MustCompile(`^\r\x1b\[8A\x1b\[J.*\n│ n │\n.*\n(│ \d │\n){3}.*\nthe last 3 of \d+ rows, as of `),
		"SELECT n, COUNT(*) AS c FROM g GROUP BY n ORDER BY n DESC LIMIT 5": regexp.MustCompile(
			`^\r\x1b\[8A\x1b\[J.*\n.*\n.*\n│ 9 │ +\d+ │\n│ 8 │.*\n│ 7 │.*\n.*\nthe first 3 of 5 rows, as of `),
	} {
		jobs, err := newSession("").Prepare(endless + query)
		must(t, err)
		ctx, cancel := context.WithTimeout(t.Context(), 200*frameEvery)
		var last string
		live := newLiveTable(jobs[0], writerFunc(func(frame []byte) {
			if ctx.Err() == nil {
				if last = string(frame); want.MatchString(last) {
					cancel()
				}
			}
		}), io.Discard, func() (int, int) { return 80, frameLines + 3 })
		stop := live.start()
		_, err = direct.Run(ctx, live.build, direct.BatchInterval(frameEvery))
		stop()
		if cancel(); !want.MatchString(last) {
			t.Errorf("%s ends with %v, and the frame %q", query, err, last)
		}
	}
}

func TestLiveTableEndsAsTheFinalOne(t *testing.T) {
	enterFolder(t)
	for _, query := range []string{counts, "SELECT * FROM clicks", counts + " ORDER BY MAX(ts) LIMIT 5"} {
		var want, got strings.Builder
		_, _ = invoke(t.Context(), "", &want, "-e", clicks+query)
		jobs, err := newSession("").Prepare(clicks + query)
		must(t, err)
		live := newLiveTable(jobs[0], &got, io.Discard, nil)
		_, err = direct.Run(t.Context(), live.build)
		must(t, err)
		if must(t, live.finish()); got.String() != want.String() {
			t.Errorf("%s gives\n%swant\n%s", query, &got, &want)
		}
	}
}

func TestCSVDoesNotSteerATerminal(t *testing.T) {
	jobs, err := newSession("").Prepare(`SELECT U&'\001b[2J' AS s`)
	must(t, err)
	var got strings.Builder
	final := newFinalTable(jobs[0], "csv", &got)
	final.onTerminal = true
	defer final.stop()
	_, err = direct.Run(t.Context(), final.build)
	must(t, err)
	if must(t, final.finish()); got.String() != "s\n\\x1b[2J\n" {
		t.Errorf("it prints %q", &got)
	}
}

func TestShellKeepsItsTablesAndSurvivesMistakes(t *testing.T) {
	lines := []string{"CREATE VIEW v AS", "SELECT ';' AS s;", "SELECT nothing FROM v;", "SELECT 'half", "^C", "", "SELECT s FROM v; -- again", "quit;", "SELECT 2;"}
	var stdout, stderr, prompts strings.Builder
	in := &interpreter{Command: &cmdline.Command{Flags: flag.NewFlagSet("", flag.ContinueOnError), Stdout: &stdout, Stderr: &stderr}, session: newSession("")}
	in.defineFlags(in.Flags)
	must(t, in.Parse([]string{"--format=jsonl"}))
	must(t, in.converse(t.Context(), func(prompt string) (line string, err error) {
		prompts.WriteString(prompt)
		if line, lines = lines[0], lines[1:]; line == "^C" {
			return "", errDropped
		}
		return line, nil
	}))
	if stdout.String() != `{"s":";"}`+"\n" || strings.Count(stderr.String(), "line 1") != 1 || prompts.String() != "sql>   -> sql> sql>   -> sql> sql> sql> " {
		t.Errorf("it prints\n%s%s%s", &stdout, &stderr, &prompts)
	}
}
