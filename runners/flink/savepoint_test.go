package flink_test

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"hash/crc32"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"

	"github.com/penstock-go/penstock/internal/memo"
	"github.com/penstock-go/penstock/runners/flink"
	"github.com/penstock-go/penstock/runners/flink/internal/flinktest"
	"github.com/penstock-go/penstock/runners/internal/beamtest"
	"github.com/penstock-go/penstock/runners/portable"
	"github.com/penstock-go/penstock/sdk"
	"github.com/penstock-go/penstock/transforms"
	"github.com/penstock-go/penstock/transforms/window"
)

// The savepoints in testdata are of the program in this file, so its steps, their names and types, and its data
// must stay as they are. testdata/README.md says how to record another.
var recordAs = flag.String("record_savepoint", "", "`name` of a savepoint to record in testdata/savepoints")

const (
	savepoints = "testdata/savepoints"

	meters, accounts = 6, 24
	// emptyMeter has no reading before the savepoint.
	emptyMeter = meters - 1

	// These are seconds of event time. A savepoint is taken at savedAt, when the first part of the output
	// is committed, the second waits for a checkpoint and the third is half written.
	partSeconds, savedAt = 10, 25

	totalEvery, sessionGap sdk.Time = 4000, 2005
)

type reading = sdk.KV[int, int]

var openingBalances = []reading{{Key: 0, Value: 1000}, {Key: 5, Value: 2000}, {Key: accounts, Value: 3000}}

func readingAt(meter, n int) (reading, sdk.Time) {
	at := sdk.Time(n * (170 + 40*meter))
	if meter == emptyMeter {
		at += meterLimit(meter, savedAt)
	}
	return reading{Key: (n*n/3 + 5*n + meter) % accounts, Value: 1 + (31*n+meter)%97}, at
}

// meterLimit returns the time up to which a meter is read. All but the first are ahead of the watermark.
func meterLimit(meter, allowed int) sdk.Time { return sdk.Time(1000 * (allowed + meter)) }

// readingsBy returns the position of a meter that has been read as far as it is allowed.
func readingsBy(meter, allowed int) int {
	for n := 0; ; n++ {
		if _, at := readingAt(meter, n); at >= meterLimit(meter, allowed) {
			return n
		}
	}
}

type meterReader struct {
	notes       notes
	meter, next int
}

// Read never says that a meter with readings has caught up, so the clock has no part in the watermark.
func (r *meterReader) Read(ctx context.Context, fetch *sdk.Fetch[reading]) error {
	allowed := r.notes.highest("allowed")
	end := readingsBy(r.meter, allowed)
	if end == 0 {
		fetch.CaughtUp()
		return nil
	}
	if r.next >= end {
		select {
		case <-ctx.Done():
		case <-time.After(20 * time.Millisecond):
		}
		return nil
	}
	for ; r.next < end; r.next++ {
		fetch.AddAt(readingAt(r.meter, r.next))
	}
	fetch.Advance(meterLimit(r.meter, allowed))
	return r.notes.add("read", os.Getpid(), r.meter)
}

func (r *meterReader) Position() int { return r.next }
func (r *meterReader) Close() error  { return nil }

// statement is a line of the output.
type statement struct {
	At             sdk.Time
	Kind           string
	Account, Value int
}

// statementWriter has the rows themselves for a receipt, which keeps paths out of the saved state.
type statementWriter struct {
	notes notes
	rows  []statement
}

func (w *statementWriter) Write(_ context.Context, rows []statement) error {
	w.rows = append(w.rows, rows...)
	return nil
}

func (w *statementWriter) Prepare(context.Context) ([]statement, error) {
	return w.rows, w.notes.add("prepared", int(w.rows[len(w.rows)-1].At))
}

func (w *statementWriter) Abort() {}

var billing = beamtest.Define("billing", func(p *sdk.Pipeline, dir string) {
	n := notes(dir)
	readings := sdk.Read(p, sdk.Source[int, int, reading]{
		Unbounded: true, Timed: true,
		Splits: func(context.Context) ([]int, error) { return []int{0, 1, 2, 3, 4, emptyMeter}, nil },
		Open: func(_ context.Context, meter, from int) (sdk.Reader[int, reading], error) {
			return &meterReader{n, meter, from}, n.add("opened", meter, from)
		},
		Commit: func(_ context.Context, meter, position int) error { return n.add("acknowledged", meter, position) },
	}, sdk.Named("Meters"))
	opening := transforms.WithEventTime(sdk.Create(p, openingBalances), func(reading) time.Time { return time.UnixMilli(0) })

	totals := sdk.Keyed(sdk.Flatten(readings, opening),
		func(ctx *sdk.Context, key *sdk.Key[int, int], v int, _ *sdk.Emitter[reading]) error {
			*key.State() += v
			key.SetTimer(0, lastOf(ctx.Due(), totalEvery))
			return nil
		},
		func(_ *sdk.Context, key *sdk.Key[int, int], _ sdk.Timer, out *sdk.Emitter[reading]) error {
			out.Emit(reading{Key: key.Key(), Value: *key.State()})
			return nil
		}, sdk.InDueOrder(), sdk.Named("Totals"))
	sums := transforms.SumPerKey(window.Into(totals, window.Fixed(partSeconds*time.Second)), sdk.Named("Sums"))
	sessions := transforms.SumPerKey(window.Into(readings, window.Sessions(time.Duration(sessionGap)*time.Millisecond)), sdk.Named("Sessions"))

	as := func(kind string, in sdk.PCollection[reading]) sdk.PCollection[statement] {
		return window.Into(sdk.ParDo(in, func(ctx *sdk.Context, r reading, out *sdk.Emitter[statement]) error {
			out.Emit(statement{ctx.Due(), kind, r.Key, r.Value})
			return nil
		}), window.Global())
	}
	sdk.Write(sdk.Flatten(as("total", totals), as("sum", sums), as("session", sessions)), sdk.Sink[statement, []statement]{
		Interval: partSeconds * time.Second,
		Open: func(context.Context, string, sdk.Part) (sdk.Writer[statement, []statement], error) {
			return &statementWriter{notes: n}, nil
		},
		// The checksum is in the name so that a second commit with other rows does not hide the first.
		Commit: func(_ context.Context, part sdk.Part, receipts [][]statement) error {
			text := []byte(strings.Join(linesOf(slices.Concat(receipts...)), ""))
			name := filepath.Join(dir, fmt.Sprintf("%d-%x", part.Until, crc32.ChecksumIEEE(text)))
			return errors.Join(os.WriteFile(name, text, 0o600), os.Rename(name, name+".part"), n.add("committed", int(part.Until/1000)))
		},
	}, sdk.Named("Statements"))
})

// lastOf returns the last millisecond of the period that a time is in.
func lastOf(at, period sdk.Time) sdk.Time { return at/period*period + period - 1 }

func linesOf(statements []statement) (lines []string) {
	for _, s := range statements {
		lines = append(lines, fmt.Sprintf("%06d %s %d %d\n", int(s.At), s.Kind, s.Account, s.Value))
	}
	slices.Sort(lines)
	return lines
}

// billingModel returns the output between two seconds, worked out one account at a time.
func billingModel(from, until int) []string {
	var all []statement
	for account := range accounts + 1 {
		amounts, added, sums := map[sdk.Time]int{}, map[sdk.Time]int{}, map[sdk.Time]int{}
		for meter := range meters {
			for n := range readingsBy(meter, until+partSeconds) {
				if r, at := readingAt(meter, n); r.Key == account {
					amounts[at] += r.Value
					added[lastOf(at, totalEvery)] += r.Value
				}
			}
		}
		for _, r := range openingBalances {
			if r.Key == account {
				added[lastOf(0, totalEvery)] += r.Value
			}
		}
		total := 0
		for _, at := range slices.Sorted(maps.Keys(added)) {
			total += added[at]
			sums[lastOf(at, 1000*partSeconds)] += total
			all = append(all, statement{at, "total", account, total})
		}
		for at, sum := range sums {
			all = append(all, statement{at, "sum", account, sum})
		}
		times, session := slices.Sorted(maps.Keys(amounts)), 0
		for i, at := range times {
			session += amounts[at]
			if i == len(times)-1 || times[i+1] > at+sessionGap {
				all, session = append(all, statement{at + sessionGap - 1, "session", account, session}), 0
			}
		}
	}
	return linesOf(slices.DeleteFunc(all, func(s statement) bool { return int(s.At) < 1000*from || int(s.At) >= 1000*until }))
}

// checkBilling wants all that has been committed to be the output between two seconds.
func checkBilling(t *testing.T, n notes, from, until int) {
	t.Helper()
	parts, err := filepath.Glob(filepath.Join(string(n), "*.part"))
	must(t, err)
	var got []string
	for _, part := range parts {
		text, err := os.ReadFile(part)
		must(t, err)
		got = slices.AppendSeq(got, strings.Lines(string(text)))
	}
	slices.Sort(got)
	if diff := cmp.Diff(billingModel(from, until), got); diff != "" {
		t.Fatalf("the output differs (-want +got):\n%s", diff)
	}
}

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func startBilling(t *testing.T, n notes, opts flink.Options) *beamtest.Job {
	program := billing(string(n))
	opts.Endpoint, opts.CheckpointDir = flinktest.JobServer(t).Endpoint(), t.TempDir()
	return beamtest.Start(t, with(opts).Runner(portable.Process, program), program.Build)
}

func TestRecordedSavepointsRestore(t *testing.T) {
	if strings.HasPrefix(version, "1.") {
		t.Skip("the savepoints are of Flink 2.0")
	}
	master := flinktest.Cluster(t)
	if *recordAs != "" {
		recordSavepoint(t, master, filepath.Join(savepoints, *recordAs))
	}
	recorded, err := os.ReadDir(savepoints)
	if len(recorded) == 0 {
		t.Fatalf("there are no savepoints: %v", err)
	}
	for _, savepoint := range recorded {
		t.Run(savepoint.Name(), func(t *testing.T) { restoreSavepoint(t, master, filepath.Join(savepoints, savepoint.Name())) })
	}
}

func restoreSavepoint(t *testing.T, master, savepoint string) {
	const halfway, end = 40, 60
	n := notes(t.TempDir())
	must(t, n.add("allowed", halfway+2))
	job := startBilling(t, n, flink.Options{Master: master, CheckpointInterval: time.Second, Savepoint: savepoint})
	// Parts may be committed in any order.
	committedUntil := func(second int) func() bool {
		return func() bool {
			return n.highest("committed") >= second && len(n.rows("committed")) >= second/partSeconds-1
		}
	}
	job.Await(t, "the first output after the restore is there", func() bool { return n.highest("committed") >= halfway })
	must(t, n.add("allowed", end+2))
	job.Await(t, "all the output is there", committedUntil(end))
	for meter := range meters {
		job.Await(t, fmt.Sprint("meter ", meter, " is acknowledged"), func() bool {
			return slices.Contains(n.grouped("acknowledged")[meter], readingsBy(meter, end+2))
		})
		if opened, want := n.grouped("opened")[meter], readingsBy(meter, savedAt); len(opened) == 0 || slices.Min(opened) != want {
			t.Errorf("meter %d was opened at %v, and the savepoint has it at %d", meter, opened, want)
		}
	}
	checkBilling(t, n, partSeconds, end)
	if readers := n.grouped("read"); len(readers) < 2 {
		t.Errorf("the meters by the process that has read them are %v, want a process for each task manager", readers)
	}
}

func recordSavepoint(t *testing.T, master, to string) {
	n, jobs := notes(t.TempDir()), "http://"+master+"/jobs/"
	// Checkpoints are taken on request only, so that the savepoint holds a commit that has not run.
	job := startBilling(t, n, flink.Options{Master: master, CheckpointInterval: 1000 * time.Hour})
	advance := func(second int) {
		must(t, n.add("allowed", second))
		job.Await(t, "the last totals are prepared", func() bool { return n.highest("prepared") >= 1000*(second-1)-1 })
	}
	advance(13)
	jobURL := jobs + rest[overview](t, jobs+"overview", "").Jobs[0].JID
	job.Await(t, "the first part is committed", func() bool {
		trigger := rest[map[string]string](t, jobURL+"/checkpoints", "{}")["request-id"]
		job.Await(t, "the checkpoint is over", func() bool {
			return rest[struct{ Operation map[string]any }](t, jobURL+"/checkpoints/"+trigger, "").Operation != nil
		})
		return n.highest("committed") > 0
	})
	advance(21)
	advance(savedAt)
	savepoint := cancelWithSavepoint(t, jobURL)
	_ = job.Wait() // It has been cancelled.
	checkBilling(t, n, 0, partSeconds)
	must(t, os.CopyFS(to, os.DirFS(strings.TrimPrefix(savepoint, "file:"))))
}

func TestStateIsNotDroppedWhereTheSourcesCouldLoseTheirs(t *testing.T) {
	const remote = "s3://bucket/savepoint"
	for want, metadata := range map[string]string{
		"--savepoint_metadata":      "",
		"is not the file _metadata": "savepoint_test.go",
		"pass --environment_type=":  "testdata/savepoints/v2/_metadata",
	} {
		opts := flink.Options{Savepoint: remote, SavepointMetadata: metadata, AllowNonRestoredState: true, CheckpointInterval: time.Second, CheckpointDir: t.TempDir()}
		opts.EnvironmentType, opts.Settings.Parallelism = portable.Docker, 2
		_, err := flink.New(opts).Run(t.Context(), billing(t.TempDir()).Build)
		beamtest.WantLine(t, err, want)
	}
}

func TestABuildIsToldWhichStepsTheSavepointHas(t *testing.T) {
	build := func(p *sdk.Pipeline) {
		billing(t.TempDir()).Build(p)
		for _, scope := range []string{"Totals", "Sessions", "Refunds"} {
			memo.Of(p).Note(scope, func() string { return fmt.Sprint(memo.Of(p).Saved(scope)) })
		}
	}
	opts := flink.Options{CheckpointInterval: time.Second, CheckpointDir: t.TempDir()}
	opts.EnvironmentType = portable.Process
	for _, version := range []string{"v1", "v2"} {
		opts.Savepoint = filepath.Join(savepoints, version)
		got, err := flink.NotesOf(opts, build)
		if want := map[string]string{"Totals": "true", "Sessions": "true", "Refunds": "false"}; err != nil || !maps.Equal(got, want) {
			t.Errorf("%s gives %v and the error %v, want %v", version, got, err, want)
		}
	}
	opts.Savepoint = "s3://bucket/savepoint"
	_, err := flink.NotesOf(opts, build)
	beamtest.WantLine(t, err, "--savepoint_metadata")
}
