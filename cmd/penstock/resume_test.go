//go:build unix

package main

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/penstock-go/penstock/internal/testing/programtest"
)

// windowedJoin joins windows of a replayed file to those of generated rows, whose pace keeps the job running.
func windowedJoin(rate int, folder string) string {
	return fmt.Sprintf(`
		CREATE TABLE sales (shop INT, amount INT, ts TIMESTAMP(3), WATERMARK FOR ts AS ts - INTERVAL '2' SECOND)
		WITH ('connector' = 'filesystem', 'path' = 'sales.csv', 'format' = 'csv');
		CREATE TABLE visits (n INT, ts AS TIMESTAMPADD(SECOND, n, CAST('1970-01-01' AS TIMESTAMP(3))), WATERMARK FOR ts AS ts)
		WITH ('connector' = 'datagen', 'rows-per-second' = '%d', 'fields.n.kind' = 'sequence', 'fields.n.start' = '0', 'fields.n.end' = '2999');
		CREATE TABLE report (minute_start TIMESTAMP(3), shop INT, amount INT, visitors INT)
		WITH ('connector' = 'filesystem', 'path' = '%s', 'format' = 'csv', 'sink.rolling-policy.rollover-interval' = '5 min');
		CREATE VIEW s AS SELECT window_start, window_end, shop, SUM(amount) AS amount
		FROM TUMBLE(TABLE sales, DESCRIPTOR(ts), INTERVAL '1' MINUTE) GROUP BY window_start, window_end, shop;
		CREATE VIEW v AS SELECT window_start, window_end, SUM(n) AS visitors
		FROM TUMBLE(TABLE visits, DESCRIPTOR(ts), INTERVAL '1' MINUTE) GROUP BY window_start, window_end;
		INSERT INTO report SELECT s.window_start, shop, amount, visitors FROM s JOIN v ON s.window_start = v.window_start AND s.window_end = v.window_end;
		SELECT * FROM report ORDER BY minute_start, shop`, rate, folder)
}

func TestScriptResumesAfterAStopAndACrash(t *testing.T) {
	t.Chdir(t.TempDir())
	var sales strings.Builder
	for i := range 30_000 {
		fmt.Fprintf(&sales, "%d,%d,%s\n", i%3, i%97, time.UnixMilli(int64(i)*100).UTC().Format("2006-01-02 15:04:05.000"))
	}
	if err := os.WriteFile("sales.csv", []byte(sales.String()), 0o600); err != nil {
		t.Fatal(err)
	}
	want := programtest.Output(t, "", "sql", "--format=csv", "-e", windowedJoin(1e6, "undisturbed"))
	if rows := strings.Count(want, "\n") - 1; rows != 50*3 {
		t.Fatalf("the undisturbed run gives %d rows", rows)
	}

	args := []string{"sql", "--format=csv", "-e", windowedJoin(1000, "resumed"), "--checkpoint_dir", "state", "--checkpoint_interval=20ms"}
	published := func() int {
		names, _ := filepath.Glob("resumed/part-*") // The pattern is well formed.
		return len(names)
	}
	for i, signal := range []os.Signal{syscall.SIGTERM, syscall.SIGKILL} {
		cmd, before := programtest.Command(t, append(args, fmt.Sprint("--parallelism=", i+1))...), published()
		cmd.Stderr = t.Output()
		if err := cmd.Start(); err != nil {
			t.Fatal(err)
		}
		ended := make(chan error, 1)
		go func() { ended <- cmd.Wait() }()
		for poll := time.Tick(time.Millisecond); published() == before; {
			select {
			case err := <-ended:
				t.Fatalf("the run has ended before it was stopped: %v", err)
			case <-poll:
			}
		}
		if err := cmd.Process.Signal(signal); err != nil || <-ended == nil {
			t.Fatalf("%v has not stopped the run: %v", signal, err)
		}
	}
	// The second time the INSERT is finished, and the SELECT must still give its whole result.
	for range 2 {
		if got := programtest.Output(t, "", args...); got != want {
			t.Fatalf("the resumed run gives\n%swant\n%s", got, want)
		}
	}
}
