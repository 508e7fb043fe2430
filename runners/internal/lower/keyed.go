package lower

import (
	"context"
	"fmt"

	"github.com/apache/beam/sdks/v2/go/pkg/beam"
	"github.com/apache/beam/sdks/v2/go/pkg/beam/core/state"
	"github.com/apache/beam/sdks/v2/go/pkg/beam/core/timers"

	"github.com/penstock-go/penstock/sdk/driver"
)

// keyedFn runs a Keyed step of a stream, with one operator for each key group. The operator stays in the
// worker between bundles, and the engine holds what it takes to make it again.
type keyedFn struct {
	stageFn
	Head state.Value[[]byte]
	// One of Log and OtherLog has the operator's saved entries, while they are copied to the other.
	Log, OtherLog state.Bag[[]byte]
	// Commits has those of the last bundle, where the engine commits bundles one by one.
	Commits state.Bag[[]byte]
	Timers  timers.EventTime
}

func newKeyedFn(fn stageFn) *keyedFn {
	bag := state.MakeBagState[[]byte]
	return &keyedFn{fn, state.MakeValueState[[]byte]("head"), bag("log"), bag("other-log"), bag("commits"), timers.InEventTime(timerFamily)}
}

func (f *keyedFn) ProcessElement(ctx context.Context, at beam.EventTime, cells state.Provider, alarms timers.Provider, group int64, blocks []byte, emit emitter) error {
	return (*keyedViewsFn)(f).ProcessElement(ctx, at, cells, alarms, group, blocks, nil, emit)
}

func (f *keyedFn) OnTimer(ctx context.Context, cells state.Provider, alarms timers.Provider, group int64, timer timers.Context, emit emitter) error {
	return (*keyedViewsFn)(f).OnTimer(ctx, cells, alarms, group, timer, nil, emit)
}

func (f *keyedFn) FinishBundle(ctx context.Context, emit emitter) error {
	return (*keyedViewsFn)(f).FinishBundle(ctx, nil, emit)
}

// keyedViewsFn is keyedFn with side inputs.
type keyedViewsFn keyedFn

// groupState is what a key group's operator has beside its entries.
type groupState struct {
	head
	// stored is the head that the engine has, and cells reaches it until the bundle ends.
	stored head
	cells  state.Provider
	// ladder holds the timers that were set last, and heartbeat the last one that a heartbeat has set.
	ladder    [rungs]driver.Time
	heartbeat driver.Time
	// dirty says that the head needs a new token, since the bundle has changed something that would be lost with it, such as those timers.
	dirty bool
	// commits are the records that the bundle has to save.
	commits [][]byte
	// rewrite is set while the log is being written afresh.
	rewrite *rewrite
	// entries and entryBytes measure what has been loaded and saved.
	entries, entryBytes int64
}

// ProcessElement takes rows, or a heartbeat, which has none and is stamped with a source's watermark.
func (f *keyedViewsFn) ProcessElement(ctx context.Context, at beam.EventTime, cells state.Provider, alarms timers.Provider, group int64, blocks []byte, views sideInput, emit emitter) error {
	return f.call(ctx, views, emit, func(t *task) error {
		r, err := f.enter(t, cells, int(group))
		if err != nil {
			return err
		}
		if err := t.feed(r.Process, blocks, true); err != nil {
			return err
		}
		g := r.group
		if t.root.Needs.ClockTimers {
			if _, err := r.Advance(t.root.Watermark(g.Watermark)); err != nil {
				return err
			}
		}
		if heartbeat := driver.Time(at); len(blocks) == 0 && heartbeat > g.target() {
			_, inUse := r.Operator.(driver.Timed).NextTimer()
			// One timer for progress is enough, and those of a source that is ahead would pile up.
			if g.Hold != driver.Done || t.root.Needs.Progress && inUse && (g.heartbeat <= g.target() || heartbeat < g.heartbeat) {
				g.heartbeat, g.dirty = heartbeat, true
				t.setTimer(alarms, heartbeat, "") // so that the hold moves up, or the step sees the watermark
			}
		}
		return f.leave(r, alarms, driver.Time(at))
	})
}

func (f *keyedViewsFn) OnTimer(ctx context.Context, cells state.Provider, alarms timers.Provider, group int64, timer timers.Context, views sideInput, emit emitter) error {
	return f.call(ctx, views, emit, func(t *task) error {
		told, echo, err := t.readTag(timer.Tag)
		if err != nil || echo {
			return err
		}
		r, err := f.enter(t, cells, int(group))
		if err != nil {
			return err
		}
		g := r.group
		if timer.Tag == holdTag {
			g.Hold = driver.Done
		}
		target := max(g.target(), told)
		if g.Watermark < target && !t.bundleFull() {
			seen := t.root.Watermark(target)
			reached, err := r.Advance(seen)
			if err != nil {
				return err
			}
			if reached == seen {
				reached = target
			}
			g.Watermark = max(g.Watermark, reached)
		}
		g.Behind = target - g.Watermark
		if err := f.leave(r, alarms, told); err != nil {
			return err
		}
		if g.Behind > 0 || len(g.commits) > 0 {
			t.wakeInNextBundle(alarms, told)
		}
		return nil
	})
}

// FinishBundle saves each key group once, however often it was called.
func (f *keyedViewsFn) FinishBundle(ctx context.Context, _ sideInput, emit emitter) error {
	return f.finish(ctx, emit, func(t *task) error {
		for group, r := range t.roots {
			if !t.job.Volatile {
				if err := f.save(t, r); err != nil {
					return err
				}
			}
			r.group.cells = nil
			t.park(ctx, group, r.version)
		}
		return nil
	})
}

// enter returns the operator of a key group. Only the first call of a bundle asks the engine.
func (f *keyedViewsFn) enter(t *task, cells state.Provider, group int) (r *rootOperator, err error) {
	if r := t.roots[group]; r != nil {
		return r, nil
	}
	var version []byte
	if !t.job.Volatile {
		if version, _, err = f.Head.Read(cells); err != nil {
			return nil, t.root.Wrap(fmt.Errorf("reading its state: %w", err))
		}
	}
	if r, err = t.resume(group, version); r == nil && err == nil {
		r, err = f.load(t, cells, group, version)
	}
	if err != nil {
		return nil, err
	}
	r.group.cells = cells
	return r, f.runSavedCommits(t, r.group)
}

func (f *keyedViewsFn) load(t *task, cells state.Provider, group int, version []byte) (*rootOperator, error) {
	stored, err := t.readHead(version)
	if err != nil {
		return nil, t.root.Wrap(err)
	}
	r, g := t.newRoot(group), &groupState{head: stored, stored: stored, heartbeat: driver.MinTime, cells: cells}
	r.version, r.group = version, g
	for i := range g.ladder {
		g.ladder[i] = driver.MinTime
	}
	if err := f.loadLog(t, r); err != nil {
		return nil, err
	}
	if err := r.open(); err != nil {
		return nil, err
	}
	_, err = r.Advance(t.root.Watermark(stored.Watermark))
	return r, err
}

// leave ends a call at a time before which it has set no processing-time timer.
func (f *keyedViewsFn) leave(r *rootOperator, alarms timers.Provider, at driver.Time) error {
	t, timed, g := f.task, r.Operator.(driver.Timed), r.group
	hold := driver.Done
	if t.job.CommitsBundles {
		g.keepCommits(r)
	} else if err := t.commit(r); err != nil {
		return err
	}
	if _, ok := timed.NextClockTimer(); ok && g.Watermark < driver.Done {
		hold = max(g.Watermark, min(g.Hold, at))
	}
	if g.Behind > 0 {
		hold = g.Watermark
	} else if next, ok := timed.NextTimer(); ok {
		t.setLadder(alarms, g, t.root.Awaits(next)+1)
	}
	if len(g.commits) > 0 {
		// Beam's SDK passes over a timer that the bundle has cleared, and at the end this may be the last that could run them.
		hold = min(hold, g.Watermark, driver.MaxTime)
	}
	if hold != g.Hold {
		g.Hold = hold
		t.setHold(alarms, hold)
	}
	return nil
}

// commitBytes is the size at which a bundle puts off further work, where the engine limits a commit. With the rows that
// are under way, the input and a piece of a rewrite, a commit may be several times that. Dataflow takes about 180 MB.
const commitBytes = 16 << 20

// pause is the Env.Pause of a key group. Each piece of work is taken to change an entry of the usual size.
func (t *task) pause(g *groupState, work int) bool {
	const leastEntryBytes = 64
	t.bundle.changed += int64(work) * max(g.entryBytes/max(g.entries, 1), leastEntryBytes)
	return t.bundleFull()
}

func (t *task) bundleFull() bool {
	return t.job.CommitsBundles && t.bundle.sent+t.bundle.changed >= commitBytes
}
