package main

import (
	"encoding/json"
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"strings"
	"syscall"
	"testing"

	"github.com/penstock-go/penstock/internal/testing/programtest"
	"github.com/penstock-go/penstock/internal/testing/servers/natstest"
)

// awaitRows waits until a table is served with some rows.
func awaitRows(t *testing.T, url, want string) {
	t.Helper()
	last := ""
	natstest.Eventually(t, want, func() bool {
		if page, _ := programtest.Get[struct{ Rows json.RawMessage }](t, url); string(page.Rows) != last {
			last = string(page.Rows)
			t.Log(last)
		}
		return last == want
	})
}

func TestTheLastSelectIsServedAsResult(t *testing.T) {
	const query = "SELECT MOD(n, 2) AS odd, 'a,b' || CAST(n > 2 AS STRING) AS tag, SUM(n) AS total FROM numbers GROUP BY MOD(n, 2), 'a,b' || CAST(n > 2 AS STRING) ORDER BY total DESC"
	row := func(odd int, tag string, total int) string {
		return fmt.Sprintf(`{"odd":%d,"tag":"a,b%s","total":%d}`, odd, tag, total)
	}
	rows := []string{row(0, "TRUE", 4), row(1, "TRUE", 3), row(0, "FALSE", 2), row(1, "FALSE", 1)}
	for _, flag := range []string{"--format=jsonl", "--changelog=retract", "--checkpoint_dir=" + t.TempDir()} {
		url, end := programtest.Serve(t, "sql", "-e", tables+query, "--format=jsonl", "--http_linger=1h", flag)
		awaitRows(t, url+"tables/result", "["+strings.Join(rows, ",")+"]")
		awaitRows(t, url+`tables/result?key=1,"a,bTRUE"`, "["+rows[1]+"]")
		if got := end(os.Interrupt, "is served for another"); got.Status != 0 || strings.Count(got.Stdout, rows[0]) != 1 {
			t.Errorf("with %s it gives %+v", flag, got)
		}
	}
}

func TestTheResultSurvivesARestart(t *testing.T) {
	broker := natstest.Start(t).URL
	// A subscription from now would not read the first numbers again.
	args := []string{"sql", "--broker", broker, "--checkpoint_dir", t.TempDir(), "--batch_interval=10ms", "--log_format=json", "-e",
		"CREATE TABLE numbers (n BIGINT) WITH ('connector' = 'stream', 'scan.startup.mode' = 'now'); SELECT SUM(n) AS total FROM numbers"}
	programtest.Output(t, numbered(100, 100), "stream", "publish", "numbers", "--broker", broker)
	url, end := programtest.Serve(t, args...)
	awaitRows(t, url+"tables/result", `[{"total":null}]`)
	programtest.Output(t, numbered(1, 3), "stream", "publish", "numbers", "--broker", broker)
	awaitRows(t, url+"tables/result", `[{"total":6}]`)
	end(syscall.SIGTERM, "")
	url, end = programtest.Serve(t, args...)
	awaitRows(t, url+"tables/result", `[{"total":6}]`)
	programtest.Output(t, numbered(4, 4), "stream", "publish", "numbers", "--broker", broker)
	awaitRows(t, url+"tables/result", `[{"total":10}]`)
	wantIn(t, end(syscall.SIGTERM, "").Stderr, `"level":"INFO","msg":"resuming from the last checkpoint"`)
	args[len(args)-1] = strings.Replace(args[len(args)-1], "SUM(n)", "2 * SUM(n)", 1)
	programtest.Fails(t, "the rows of the query", "", append(args, "--http=:0")...)
}

func TestHTTPFlags(t *testing.T) {
	for flags, want := range map[string]string{
		"--http=0.0.0.0:0":                   "give --http_token",
		"--http=8080":                        "must be HOST:PORT",
		"--http_pprof":                       "need --http",
		"--http=:0 --http_token=hunter2":     "a secret is given by reference",
		"--http=:0 --http_token=env:MISSING": "MISSING",
	} {
		programtest.Fails(t, want, "", append([]string{"sql", "-e", "SELECT 1"}, strings.Fields(flags)...)...)
	}
	wantIn(t, programtest.Run(t, "", "sql", "-e", "SELECT 1", "--http=:0").Stderr, "http://127.0.0.1:")
	cluster := httptest.NewServer(http.NotFoundHandler())
	defer cluster.Close()
	programtest.Fails(t, "the engine's own page is at "+cluster.URL, "", "sql", "-e", "SELECT 1", "--http=:0", "--runner=flink", "--flink_master="+cluster.URL)
}
