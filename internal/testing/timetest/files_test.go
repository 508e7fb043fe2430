package timetest

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"pgregory.net/rapid"

	"github.com/penstock-go/penstock/internal/engine/eventtime"
	"github.com/penstock-go/penstock/internal/testing/proptest"
	"github.com/penstock-go/penstock/io/fileio"
	"github.com/penstock-go/penstock/io/textio"
	"github.com/penstock-go/penstock/runners/direct"
	"github.com/penstock-go/penstock/sdk"
	"github.com/penstock-go/penstock/sdk/sdktest"
	"github.com/penstock-go/penstock/transforms"
	"github.com/penstock-go/penstock/transforms/sql"
	"github.com/penstock-go/penstock/transforms/sql/connector"
	"github.com/penstock-go/penstock/transforms/table"
	"github.com/penstock-go/penstock/transforms/window"
)

func parseEvent(line string) (event, error) {
	var numbers [3]int64
	var errs [3]error
	for i, field := range strings.SplitN(line, " ", 3) {
		numbers[i], errs[i] = strconv.ParseInt(field, 10, 64)
	}
	return event{numbers[0], numbers[1], time.UnixMilli(numbers[2]).UTC()}, errors.Join(errs[:]...)
}

func save(t rapid.TB, dir string, name int, events []event) {
	var text []byte
	for _, e := range events {
		text = fmt.Appendln(text, e.ID, e.K, e.TS.UnixMilli())
	}
	if err := os.WriteFile(filepath.Join(dir, strconv.Itoa(name)), text, 0o600); err != nil {
		t.Fatal(err)
	}
}

func replay(p *sdk.Pipeline, dir string, opts ...sdk.Option) sdk.PCollection[event] {
	return textio.Parse(p, dir, parseEvent, append(opts, fileio.Replay(), eventTime(0))...)
}

func TestFilesInAnyOrderGiveTheBatchAnswer(t *testing.T) {
	rapid.Check(t, func(r *rapid.T) {
		dirs, count := [2]string{t.TempDir(), t.TempDir()}, rapid.IntRange(1, 5).Draw(r, "files")
		var inputs [2][]event
		files := make([][]event, 2*count)
		for _, e := range rapid.Permutation(drawEvents(r)).Draw(r, "order") {
			file := rapid.IntRange(0, len(files)-1).Draw(r, "file")
			files[file], inputs[file%2] = append(files[file], e), append(inputs[file%2], e)
		}
		for i, events := range files {
			save(r, dirs[i%2], i, events)
		}
		var opts []sdk.Option
		if rapid.Bool().Draw(r, "paced") {
			opts = append(opts, fileio.ReplayAt(1e6))
		}
		query := drawQuery(r)
		var got sdktest.Collector[string]
		proptest.Run(r, func(p *sdk.Pipeline) { got.Collect(query(replay(p, dirs[0], opts...), replay(p, dirs[1], opts...))) })
		wantBatchAnswer(r, query, inputs, got.Values())
	})
}

// ticking returns n events a millisecond apart.
func ticking(first, n int) []event {
	events := make([]event, n)
	for i := range events {
		events[i].TS = time.UnixMilli(int64(first + i))
	}
	return events
}

// countInWindows returns the number of rows that reach their windows.
func countInWindows(t *testing.T, read func(*sdk.Pipeline) sdk.PCollection[event], opts ...sdk.Option) (sum int64, _ error) {
	var counts sdktest.Collector[int64]
	_, err := direct.Run(t.Context(), func(p *sdk.Pipeline) {
		counts.Collect(transforms.Count(window.Into(read(p), window.Fixed(time.Second), opts...)))
	})
	for _, n := range counts.Values() {
		sum += n
	}
	return sum, err
}

func TestARowBeyondTheLookaheadFailsTheJobUnlessLateRowsAreAskedFor(t *testing.T) {
	const rows = 2 * eventtime.LookaheadRows
	near, far := t.TempDir(), t.TempDir()
	save(t, near, 0, append(ticking(0, rows), ticking(rows-eventtime.LookaheadRows, 1)...))
	save(t, far, 0, append(ticking(0, rows), ticking(0, 1)...))
	from := func(dir string, opts ...sdk.Option) func(*sdk.Pipeline) sdk.PCollection[event] {
		return func(p *sdk.Pipeline) sdk.PCollection[event] { return replay(p, dir, opts...) }
	}
	if n, err := countInWindows(t, from(near)); n != rows+1 || err != nil {
		t.Errorf("a row within the lookahead: %d rows, %v", n, err)
	}
	if _, err := countInWindows(t, from(far)); err == nil || !strings.Contains(err.Error(), "sdk.DropLateRows") {
		t.Errorf("a row beyond the lookahead: got %v, want an error that names the way out", err)
	}
	if n, err := countInWindows(t, from(far, sdk.DropLateRows())); n != rows || err != nil {
		t.Errorf("with DropLateRows: %d rows, %v", n, err)
	}
	if n, err := countInWindows(t, from(near, sdk.LookAhead()), window.AllowedLateness(time.Second)); n != rows+1 || err != nil {
		t.Errorf("with LookAhead: %d rows, %v", n, err)
	}
	if n, err := countInWindows(t, from(near), window.AllowedLateness(time.Second)); n != rows || err != nil {
		t.Errorf("with AllowedLateness: %d rows, %v", n, err)
	}
}

func TestARowThatMissesSomeOfItsWindowsFailsTheJob(t *testing.T) {
	dir := t.TempDir()
	save(t, dir, 0, append(ticking(0, 2*eventtime.LookaheadRows), ticking(0, 1)...))
	// The first trigger has the rows folded by slice, and the second has each assigned to its windows.
	for _, trigger := range []window.Trigger{window.AtWatermark(), window.AtWatermark().Early(window.AfterCount(1 << 30))} {
		_, err := direct.Run(t.Context(), func(p *sdk.Pipeline) {
			transforms.Count(window.Into(replay(p, dir), window.Sliding(4*time.Minute, time.Minute), trigger))
		})
		if err == nil || !strings.Contains(err.Error(), "too far out of order") {
			t.Errorf("got %v, want an error about the row", err)
		}
	}
}

func TestAVersionBeyondTheLookaheadFailsTheJob(t *testing.T) {
	rows, versions := t.TempDir(), t.TempDir()
	save(t, rows, 0, ticking(10, 1))
	save(t, versions, 0, append(ticking(2000, 2*eventtime.LookaheadRows), ticking(0, 1)...))
	_, err := direct.Run(t.Context(), func(p *sdk.Pipeline) {
		runSQL(queries[len(queries)-1], replay(p, rows), replay(p, versions, sdk.Named("versions")))
	})
	if err == nil || !strings.Contains(err.Error(), "versions") || !strings.Contains(err.Error(), "too far out of order") {
		t.Errorf("got %v, want an error that names the source", err)
	}
}

func TestFilesOfDifferentTimesAreReadInOrderOfTime(t *testing.T) {
	const files, rows = 200, 10
	dir := t.TempDir()
	for i := range files {
		save(t, dir, files-i, ticking(1000*i, rows))
	}
	var last, backwards atomic.Int64
	n, err := countInWindows(t, func(p *sdk.Pipeline) sdk.PCollection[event] {
		return transforms.Filter(replay(p, dir), func(e event) bool {
			if last.Swap(e.TS.UnixMilli()) > e.TS.UnixMilli() {
				backwards.Add(1)
			}
			return true
		})
	})
	if n != files*rows || err != nil || backwards.Load() > 0 {
		t.Errorf("%d rows are counted, of which %d came after a later one: %v", n, backwards.Load(), err)
	}
}

func TestAWatchedFolderWaitsForFilesThatAreSettling(t *testing.T) {
	dir, hourAgo := t.TempDir(), time.Now().Add(-time.Hour)
	// The first file may be taken at once, and the second, which is further behind, only when it has settled.
	save(t, dir, 0, []event{{TS: hourAgo.Add(time.Minute)}})
	if err := os.Chtimes(filepath.Join(dir, "0"), hourAgo, hourAgo); err != nil {
		t.Fatal(err)
	}
	save(t, dir, 1, []event{{TS: hourAgo}})
	var counts sdktest.Collector[int64]
	ctx := proptest.Context(t)
	job, err := direct.New().Start(ctx, func(p *sdk.Pipeline) {
		in := textio.Parse(p, dir, parseEvent, fileio.Watch(300*time.Millisecond), eventTime(0), sdk.IdleAfter(0), sdk.IdleToClock())
		counts.Collect(transforms.Count(window.Into(in, window.Fixed(time.Second))))
	})
	if err != nil {
		t.Fatal(err)
	}
	err = counts.Wait(ctx, 2)
	job.Drain()
	if _, ended := job.Wait(); errors.Join(err, ended) != nil || !slices.Equal(counts.Values(), []int64{1, 1}) {
		t.Errorf("got %v, want a window for each file: %v", counts.Values(), errors.Join(err, ended))
	}
}

func TestSettingsOfLateRowsReachARegisteredStream(t *testing.T) {
	dir := t.TempDir()
	save(t, dir, 0, append(ticking(60_000, 1), ticking(0, 9)...))
	for setting, want := range map[string][]int64{"'table.exec.dead-letter-table' = 'rejects'": {1, 9}, "'table.exec.late-rows' = 'drop'": {1}} {
		sdktest.Run(t, func(p *sdk.Pipeline) {
			s := sql.NewSession(connector.Connector{Name: "empty", Sink: func(connector.Table) (connector.Sink, error) {
				return connector.Sink{Write: func(letters sdk.PCollection[connector.Record], _ connector.Insert) { sdktest.Equal(letters) }}, nil
			}})
			sql.RegisterStream(s, "l", replay(p, dir), sql.TimeColumn("ts"))
			s.Exec(p, "CREATE TABLE rejects (record STRING) WITH ('connector' = 'empty'); SET "+setting)
			counts := sql.Query[int64](p, s, "SELECT COUNT(*) FROM TUMBLE(TABLE l, DESCRIPTOR(ts), INTERVAL '2' SECOND) GROUP BY window_start, window_end")
			sdktest.Equal(table.ToFinal(counts), want...)
		})
	}
}
