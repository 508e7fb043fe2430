package lower

import (
	"context"
	"fmt"
	"io"
	"log"
	"maps"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/penstock-go/penstock/internal/testing/programtest"
	"github.com/penstock-go/penstock/sdk"
	"github.com/penstock-go/penstock/sdk/driver"
	"github.com/penstock-go/penstock/transforms"
	"github.com/penstock-go/penstock/transforms/window"
)

// topic is a stream whose splits a test appends to. A record is its event time.
type topic struct {
	mu     sync.Mutex
	splits [][]sdk.Time
	// ends says that a split ends with its last record, as a file does.
	ends    bool
	maxOpen int
	resumed atomic.Int32

	spread, byArrival bool
}

func (c *topic) add(split int, times ...sdk.Time) {
	c.mu.Lock()
	defer c.mu.Unlock()
	for len(c.splits) <= split {
		c.splits = append(c.splits, nil)
	}
	c.splits[split] = append(c.splits[split], times...)
}

func (c *topic) read(p *sdk.Pipeline, rediscover time.Duration, opts ...sdk.Option) sdk.PCollection[string] {
	return sdk.Read(p, sdk.Source[int, int, string]{
		Unbounded: true, Timed: !c.byArrival, Spread: c.spread, Rediscover: rediscover, MaxOpen: c.maxOpen, Resumed: func() { c.resumed.Add(1) },
		Splits: func(context.Context) (splits []int, _ error) {
			c.mu.Lock()
			defer c.mu.Unlock()
			for split := range c.splits {
				splits = append(splits, split)
			}
			return splits, nil
		},
		Open: func(_ context.Context, split, from int) (sdk.Reader[int, string], error) {
			return &topicReader{c, split, from}, nil
		},
	}, opts...)
}

type topicReader struct {
	*topic
	split, next int
}

func (r *topicReader) Read(_ context.Context, fetch *sdk.Fetch[string]) error {
	r.mu.Lock()
	defer r.mu.Unlock()
	for ; r.next < len(r.splits[r.split]); r.next++ {
		at := r.splits[r.split][r.next]
		if record := fmt.Sprint(r.split, "@", int64(at-start)); r.byArrival {
			fetch.Add(record)
		} else {
			fetch.AddAt(record, at)
			fetch.Advance(at)
		}
	}
	if r.ends {
		return io.EOF
	}
	fetch.CaughtUp()
	return nil
}

func (r *topicReader) Position() int { return r.next }
func (r *topicReader) Close() error  { return nil }

func markLate(rows sdk.PCollection[string]) sdk.PCollection[string] {
	return sdk.ParDo(rows, func(ctx *sdk.Context, row string, out *sdk.Emitter[string]) error {
		if ctx.Due() > ctx.Time() {
			row += " late"
		}
		out.Emit(row)
		return nil
	})
}

func (m *model) await(holds func() bool) {
	m.t.Helper()
	if err := m.runUntil(holds); err != nil || !holds() {
		m.t.Fatalf("the job has stopped early: %v", err)
	}
}

// gates returns the node of a job's one stream that has them.
func (m *model) gates() *node {
	return m.nodes[slices.IndexFunc(m.nodes, func(n *node) bool {
		if n.DoFn == nil {
			return false
		}
		_, isGate := n.DoFn.Recv.(*gateFn)
		return isGate
	})]
}

func TestEmptyAndIdleSharesFollowTheOthers(t *testing.T) {
	withFaults(t, func(t *testing.T, seed uint64, faults int) {
		t.Parallel() // Quiet shares wait by the clock.
		var sink ledger
		in := &topic{splits: make([][]sdk.Time, 4)}
		in.add(0, start, start+1000)
		in.add(1, start+500, start+100_000)
		m := newModel(t, seed, 3*faults, Options{}, func(p *sdk.Pipeline) { sink.write(markLate(in.read(p, 0, sdk.IdleAfter(0))), false) })
		m.await(func() bool { return len(sink.sorted()) == 4 })
		sink.want(t, "0@0", "0@1000", "1@500", "1@100000")
		if n := len(m.gates().cells); n != 4 {
			t.Errorf("the 4 splits are in %d shares", n)
		}
		// The watermark has run on from the last row, and has not leapt to the clock.
		in.add(2, start+2000)
		in.add(3, start+3_600_000)
		m.await(func() bool { return len(sink.sorted()) == 6 })
		sink.want(t, "0@0", "0@1000", "1@500", "1@100000", "2@2000 late", "3@3600000")
	})
}

func TestASplitThatIsNeverIdleHoldsAllSharesBack(t *testing.T) {
	var sink ledger
	in := new(topic)
	in.add(0, start, start+100_000)
	in.add(1, start+5000)
	settings := sdk.Settings{Parallelism: 3}
	m := newModel(t, 1, 0, Options{Settings: settings}, func(p *sdk.Pipeline) { sink.write(markLate(in.read(p, time.Hour, sdk.IdleAfter(-1))), false) })
	m.await(func() bool { return len(sink.sorted()) == 1 && driver.Time(m.gates().out) >= start+5000 })
	if n, at := len(m.gates().cells), driver.Time(m.gates().out); n != 3 || at != start+5000 {
		t.Errorf("%d shares have the watermark %v, want 3 and that of the slowest split", n, at)
	}
	in.add(1, start+6000, start+50_000)
	m.await(func() bool { return len(sink.sorted()) == 3 })
	sink.want(t, "0@0", "1@5000", "1@6000")
}

// After a restore one share may work off its backlog before another, which was idle, has been polled.
func TestAShareThatWasIdleIsAskedAgain(t *testing.T) {
	var sink ledger
	in := new(topic)
	in.add(0, start)
	in.add(1, start)
	m := newModel(t, 1, 0, Options{}, func(p *sdk.Pipeline) { sink.write(markLate(in.read(p, 0, sdk.IdleAfter(0))), false) })
	m.await(func() bool { return len(sink.sorted()) == 2 })
	m.workers[0].stop()
	m.workers[0] = m.startWorker()
	in.add(0, start+3_600_000, start+7_200_000)
	in.add(1, start+3_600_000, start+7_200_000)

	readers := m.gates().inputs[0]
	readers.stalled = slices.Collect(maps.Keys(readers.waiting))[:1]
	for range 8 {
		if _, err := m.round(); err != nil {
			t.Fatal(err)
		}
	}
	readers.stalled = nil
	m.await(func() bool { return len(sink.sorted()) == 6 })
	sink.want(t, "0@0", "1@0", "0@3600000", "1@3600000", "0@7200000", "1@7200000")
}

func TestAReportWaitsForTheRowsBeforeIt(t *testing.T) {
	var sink ledger
	in := new(topic)
	in.add(0, start)
	m := newModel(t, 1, 0, Options{}, func(p *sdk.Pipeline) { sink.write(markLate(in.read(p, 0, sdk.IdleAfter(-1))), false) })
	gates := m.gates()
	m.await(func() bool { return driver.Time(gates.out) == start && len(gates.waiting) == 0 })
	gates.stalled = []int64{0}
	var rows []int
	for _, times := range [][]sdk.Time{{start + 1000, start + 2000}, {start + 3000, start + 4000}} {
		in.add(0, times...)
		from := len(gates.waiting[0])
		next := func() int {
			return slices.IndexFunc(gates.waiting[0][from:], func(e element) bool { return e.value[0] != reportKind })
		}
		m.await(func() bool { return next() >= 0 })
		rows = append(rows, from+next())
	}
	// The rows of the two polls change places, with the first one's report between them.
	messages := gates.waiting[0]
	messages[rows[0]], messages[rows[1]] = messages[rows[1]], messages[rows[0]]
	clear(gates.waiting)
	gates.stalled = nil
	if err := m.commitBundle(gates, 0, messages); err != nil {
		t.Fatal(err)
	}
	m.await(func() bool { return len(sink.sorted()) == 4 })
	sink.want(t, "0@0", "0@1000", "0@2000", "0@3000")
}

func TestAShareWithoutSplitsKnowsThatItHasRun(t *testing.T) {
	in := new(topic)
	m := newModel(t, 1, 0, Options{Settings: sdk.Settings{Parallelism: 2}}, func(p *sdk.Pipeline) { in.read(p, time.Hour) })
	m.await(func() bool {
		return len(m.gates().cells) == 2 && driver.Time(m.gates().in) > beyondData.Add(time.Second)
	})
	if n := in.resumed.Load(); n != 0 {
		t.Errorf("a first start is taken for a resumption %d times", n)
	}
	m.workers[0].stop()
	m.workers[0] = m.startWorker()
	m.await(func() bool { return in.resumed.Load() == 2 })
}

// The shares list the splits at different moments, so one reads a later file before another knows of an earlier one.
func TestFilesThatComeInOrderAreNeverLate(t *testing.T) {
	const files = 40
	var sink ledger
	in, settings := &topic{ends: true}, sdk.Settings{Parallelism: 4}
	m := newModel(t, 1, 0, Options{Settings: settings}, func(p *sdk.Pipeline) {
		sink.write(markLate(in.read(p, 700*time.Millisecond, sdk.IdleAfter(-1))), false)
	})
	var want []string
	for file := range files {
		in.add(file, start+sdk.Time(file)*60_000)
		want = append(want, fmt.Sprint(file, "@", file*60_000))
		if file%4 == 0 {
			if _, err := m.round(); err != nil {
				t.Fatal(err)
			}
		}
	}
	m.await(func() bool { return len(sink.sorted()) == files-1 })
	sink.want(t, want[:files-1]...)
}

func TestARestoredStreamRefusesWhatItCannotGoOnFrom(t *testing.T) {
	saved := &assignment{assignmentHead: assignmentHead{Shares: 1, KeyGroups: 250}, gates: []uint32{0}, entries: []byte("entries")}
	decoded, err := decodeAssignment(-1, saved.encode())
	if err != nil || decoded.assignmentHead != saved.assignmentHead || string(decoded.entries) != "entries" {
		t.Fatalf("the assignment comes back as %+v, with %v", decoded, err)
	}
	wantError(t, decoded.check(&description{}), "pass --key_groups=250")
	decoded.Volatile = true
	wantError(t, decoded.check(&description{DefaultGroups: 250}), "holds none of its state")
	_, err = decodeAssignment(3, saved.encode())
	wantError(t, err, "take another savepoint")
}

func TestSharesAreEvenInFlinkAtAnyParallelism(t *testing.T) {
	job := description{FlinkKeyGroups: 128}
	for _, tasks := range []int{2, 4, 8} {
		gates := make([]int, tasks)
		for i := range 8 {
			key := job.placeGate(i, 8)
			gates[flinkHash(appendVarint(int64(key)))%128*tasks/128]++
			if int(key%(1<<gateIndexBits)) != i {
				t.Errorf("the key %d is not that of gate %d", key, i)
			}
		}
		if slices.Min(gates) != slices.Max(gates) {
			t.Errorf("the tasks have %v gates", gates)
		}
	}
}

func TestAQuietShareOfAPatientStreamIsPassedOverOnlyByABusyOne(t *testing.T) {
	const quiet, ahead = 1000, 9000
	for activity, want := range map[driver.Activity]driver.Time{driver.Starting: driver.MinTime, driver.Sporadic: quiet, driver.Busy: ahead} {
		g := gate{gateHead: gateHead{Watermark: driver.MinTime, Candidate: driver.MinTime, RunOn: driver.MinTime}}
		for _, split := range []struct {
			idleFrom  driver.Activity
			watermark driver.Time
		}{{driver.Sporadic, driver.MinTime}, {driver.Busy, quiet}, {driver.NeverIdle, ahead}} {
			standing := driver.Standing{Slowest: [...]driver.Time{driver.Done, driver.Done, driver.Done}, Reached: split.watermark}
			standing.HoldUntil(split.idleFrom, split.watermark)
			g.reports = append(g.reports, report{Serial: 1, Standing: standing})
		}
		g.reports[2].Activity = activity
		g.advance(&driver.Idleness{Never: true, Patient: true}, time.Hour, 0)
		if g.Watermark != want {
			t.Errorf("at the activity %d the watermark is %d, want %d", activity, g.Watermark, want)
		}
	}
}

func TestBurstsOverSharesMakeNoRowLate(t *testing.T) {
	var sink ledger
	in := new(topic)
	in.add(0, start, start+100_000)
	in.add(1, start+1000)
	m := newModel(t, 1, 0, Options{}, func(p *sdk.Pipeline) {
		sink.write(markLate(transforms.Map(in.read(p, 0), strings.Clone, sdk.NewLateness(p, false))), false)
	})
	began := time.Now()
	m.await(func() bool { return len(sink.sorted()) == 1 && time.Since(began) > 2*sdk.DefaultIdleAfter })
	in.add(1, start+1001, start+50_000)
	m.await(func() bool { return len(sink.sorted()) == 3 })
	sink.want(t, "0@0", "1@1000", "1@1001")
}

func TestFilesWhoseRowsCanBeLateAreComparedInOneShare(t *testing.T) {
	for _, windowed := range []bool{false, true} {
		var sink ledger
		in := &topic{ends: true, maxOpen: 8}
		for split := range 4 {
			in.add(split, start)
		}
		m := newModel(t, 1, 0, Options{Settings: sdk.Settings{Parallelism: 3}}, func(p *sdk.Pipeline) {
			rows := in.read(p, time.Hour, sdk.EventTime(func(string) time.Time { return start.UTC() }, 0))
			if windowed {
				window.Into(rows, window.Fixed(time.Minute))
			}
			sink.write(rows, false)
		})
		gates := m.gates()
		m.await(func() bool { return driver.Time(gates.out) >= start })
		if n := len(gates.cells); n == 1 != windowed {
			t.Errorf("with windows: %t; the files are in %d shares", windowed, n)
		}
	}
}

func TestWorkersLogLateRowsWhileTheJobRuns(t *testing.T) {
	var logged programtest.Transcript
	defer log.SetOutput(log.Writer())
	log.SetOutput(&logged)
	in := new(topic)
	in.add(0, start+120_000, start)
	m := newModel(t, 1, 0, Options{}, func(p *sdk.Pipeline) { window.Into(in.read(p, 0), window.Fixed(time.Minute)) })
	m.await(func() bool { return strings.Contains(logged.String(), "rows too late for their windows") })
}

func TestTheSplitsOfASpreadStreamGoOnInAllTasksAndNoRowIsLate(t *testing.T) {
	for _, timed := range []bool{false, true} {
		withFaults(t, func(t *testing.T, seed uint64, faults int) {
			t.Parallel()
			var sink ledger
			in := &topic{ends: true, maxOpen: 8, spread: true, byArrival: !timed}
			m := newModel(t, seed, faults, Options{Settings: sdk.Settings{Parallelism: 3}}, func(p *sdk.Pipeline) {
				sink.write(markLate(in.read(p, 10*time.Millisecond, sdk.IdleAfter(-1))), false)
			})
			var want []string
			for file := range 6 {
				in.add(file, start+sdk.Time(file)*60_000)
				want = append(want, fmt.Sprint(file, "@", file*60_000))
			}
			m.await(func() bool { return len(sink.sorted()) == len(want) || timed && len(sink.sorted()) == len(want)-1 })
			in.add(6, start+6*60_000)
			if !timed {
				want = append(want, "6@360000")
			}
			m.await(func() bool { return len(sink.sorted()) == len(want) })
			sink.want(t, want...)
			if gates, readers := len(m.gates().cells), len(m.gates().inputs[0].waiting); gates != 3 || readers > 1 {
				t.Errorf("got %d gates and %d readers, want 3 and 1", gates, readers)
			}
		})
	}
}

func TestAThrottleKeepsToThePaceOfTheGates(t *testing.T) {
	var pace throttle
	r, now := new(rootOperator), time.Now()
	pace.measure(now)
	if pace.cost.Load() >= 0 {
		t.Error("the reader does not wait for the first batch")
	}
	pace.measure(now.Add(-time.Hour))()
	for i, gate := range []int{0, 1, 0} {
		pace.charge(r, gate, now)
		if waits := r.resume.After(now); waits != (i == 2) {
			t.Errorf("after batch %d the reader waits: %t", i, waits)
		}
	}
	for range 64 * costLife {
		pace.charge(r, 0, now)
	}
	pace.charge(r, 2, now)
	if r.busy[2].After(now) {
		t.Error("a cost that no gate confirms lasts for ever")
	}
}

func TestAThrottleIsNotMisledByOddBatches(t *testing.T) {
	const second, outage = time.Second, time.Hour
	for name, c := range map[string]struct {
		// The gates take these times before and after the reader sends three batches. It must wait at once, or go on within a minute.
		before, after []time.Duration
		waits         bool
	}{
		"the short end of a file":    {[]time.Duration{second, second, 0}, nil, true},
		"one stall":                  {[]time.Duration{second, second, outage}, nil, false},
		"a slow start":               {[]time.Duration{outage}, []time.Duration{second}, false},
		"an outage of all the gates": {[]time.Duration{outage, outage, outage}, []time.Duration{second, second}, false},
	} {
		var pace throttle
		r, now := new(rootOperator), time.Now()
		take := func(costs []time.Duration) {
			for _, cost := range costs {
				pace.measure(time.Now().Add(-cost))()
			}
		}
		take(c.before)
		for range 3 {
			pace.charge(r, 0, now)
		}
		take(c.after)
		if !c.waits {
			now = now.Add(time.Minute)
		}
		if pace.holds(r, now) != c.waits {
			t.Errorf("after %s the reader waits: %t", name, !c.waits)
		}
	}
}

func TestEachGateOfASpreadStreamGetsRows(t *testing.T) {
	in := &topic{ends: true, maxOpen: 8, spread: true}
	for file := range 3 {
		in.add(file, start)
	}
	m := newModel(t, 1, 0, Options{Settings: sdk.Settings{Parallelism: 3}}, func(p *sdk.Pipeline) { markLate(in.read(p, time.Hour)) })
	gates := m.gates()
	gates.stalled = []int64{0, 1, 2}
	m.await(func() bool {
		return !slices.ContainsFunc(gates.stalled, func(gate int64) bool {
			return !slices.ContainsFunc(gates.waiting[gate], func(e element) bool { return e.value[0] != reportKind })
		})
	})
}
