package table

import (
	"time"

	"github.com/penstock-go/penstock/internal/engine/graph"
	"github.com/penstock-go/penstock/internal/engine/op"
	"github.com/penstock-go/penstock/internal/engine/windowing"
	"github.com/penstock-go/penstock/sdk"
	"github.com/penstock-go/penstock/transforms/window"
)

// Windowed is a key within a window.
type Windowed[K any] struct {
	Window sdk.Window
	Key    K
}

type updating bool

func (updating) OptionName() string { return "Updating" }

// Updating makes [AggregateWindows] show each window's result from its first row on, and amend it when
// late rows come, for ever or for the [AllowedLateness].
func Updating() sdk.Option { return updating(true) }

// AllowedLateness makes [Updating] windows final, and drops their state, d after they end. Their results stay.
// It is the same option as window.AllowedLateness and route.AllowedLateness.
func AllowedLateness(d time.Duration) sdk.Option { return op.AllowedLateness(d) }

// closing says until when windows take changes.
type closing struct {
	timetable
	lateness time.Duration
	never    bool
	// quiet windows show their results only when they close.
	quiet bool
	clock windowing.WallClock
}

// lastTick returns the last tick in which a change can reach what ends with the millisecond t.
func (c closing) lastTick(t sdk.Time) sdk.Time {
	if c.never {
		return sdk.MaxTime
	}
	return c.due(c.clock.Due(t).Add(c.lateness))
}

// resultStamp is the stamp of the final result of a window that ends at a time. It has the time that it has waited for.
func (c closing) resultStamp(ctx *sdk.Context, end sdk.Time) sdk.Stamp {
	stamp := ctx.Stamp()
	stamp.Time = min(max(c.clock.Due(end-1).Add(c.lag), c.ticks.first(stamp.Due)), sdk.MaxTime-1)
	return stamp
}

// closedBy returns the time such that the windows that end by it are closed before a tick.
func (c closing) closedBy(tick sdk.Time) sdk.Time {
	if c.never {
		return sdk.MinTime
	}
	return c.clock.Open(c.ticks.first(tick).Add(-c.lateness - c.lag))
}

func takeClosing[T any](t Table[T], opts []sdk.Option) (closing, []sdk.Option) {
	update, opts := sdk.TakeOption(opts, updating(false))
	lateness, limited, opts := op.TakeAllowedLateness((*graph.Pipeline)(t.Pipeline()), opts)
	c := closing{timetable: timetableOf(graph.Collection(t.changes)), lateness: lateness, quiet: !bool(update), never: bool(update) && !limited}
	c.clock, opts = sdk.TakeOption(opts, c.clock)
	if limited && c.quiet {
		t.Pipeline().Errorf("AllowedLateness needs Updating, since a result that is only appended cannot be amended; " +
			"to wait longer for rows, give the source's sdk.EventTime more disorder")
	}
	return c, opts
}

// AggregateWindows returns a row for each key and window that has rows, by the time that at gives them.
// The windows are window.Fixed, Sliding, Cumulating, Days, Months or Sessions. Where they overlap, rows are
// folded by slice, and a window then costs a few merges of slices; with [Updating], each key's slice costs
// a step, and some memory, for each of its windows.
//
// A result is added once, in the tick in which its window ends, so the table is append-only; see also
// [Updating]. A change that comes after that misses the window, and one that misses all its windows is
// late: see [LateRows]. For sessions, a change is late if its row would touch a closed session, or if it
// lies in no open one and a session of its own would have closed.
func AggregateWindows[T, K, A, R any](t Table[T], key func(T) K, at func(T) time.Time, windows window.Windows, aggregator Aggregator[T, A, R], opts ...sdk.Option) Table[sdk.KV[Windowed[K], R]] {
	return aggregateWindows("AggregateWindows", t, key, at, aggregator, opts, func(p *sdk.Pipeline) (graph.Windowing, error) {
		return windowing.Handle(windows).Spec().ByTime((*graph.Pipeline)(p))
	})
}

// AggregateInstants is [AggregateWindows] with a window for each millisecond. It serves rows that have been
// given their windows already, by the last millisecond of those: a query over the results of a windowed one.
func AggregateInstants[T, K, A, R any](t Table[T], key func(T) K, at func(T) time.Time, aggregator Aggregator[T, A, R], opts ...sdk.Option) Table[sdk.KV[Windowed[K], R]] {
	return aggregateWindows("AggregateInstants", t, key, at, aggregator, opts, func(*sdk.Pipeline) (graph.Windowing, error) {
		return windowing.Strategy{Assigner: windowing.Sliding{Size: time.Millisecond, Period: time.Millisecond}}, nil
	})
}

func aggregateWindows[T, K, A, R any](kind string, t Table[T], key func(T) K, at func(T) time.Time, aggregator Aggregator[T, A, R], opts []sdk.Option, resolve func(*sdk.Pipeline) (graph.Windowing, error)) Table[sdk.KV[Windowed[K], R]] {
	p := t.Pipeline()
	opts, leave := p.Composite(kind, opts)
	defer leave()
	w := windowQuery[T, K, A, R]{in: t, key: key, at: at}
	w.closing, opts = takeClosing(t, opts)
	w.late, opts = takeLateRows[T](p, opts)
	if w.never {
		w.late.judge = nil
	} else if w.lateness > 0 {
		w.late.judge = sdk.NewLateness(p, true)
	}
	q := &aggregation{p: p, retracts: !t.appendOnly}
	w.open = aggregator.planFor(q)
	result := Table[sdk.KV[Windowed[K], R]]{key: keyIf[Windowed[K], R](p, true), appendOnly: w.quiet, endless: !t.changes.Bounded()}
	resolved, err := resolve(p)
	if err != nil {
		p.Errorf("%w", err)
		resolved = windowing.Strategy{Assigner: windowing.Sliding{Size: p.Tick(), Period: p.Tick()}}
	}
	opts = applyOptions(append(opts, sdk.Note(resolved.String()), sdk.StateMeaning(resolved.String())), t.endless && w.never, "every window; see table.AllowedLateness")
	if resolved.Merging() {
		first := resolved.Assign(0, nil)[0]
		result.changes = w.sessions(first.End-first.Start, q.retracts, opts)
	} else {
		result.changes = w.sliced(resolved.(windowing.Strategy).Assigner.(windowing.Slicer), append(opts, q.maps...))
	}
	return result
}

type windowQuery[T, K, A, R any] struct {
	closing
	in   Table[T]
	key  func(T) K
	at   func(T) time.Time
	late lateRows[T]
	open func() accumulator[T, A, R]
}

// sliced folds rows by slice. Only windows that show while they are open get a copy of each of their slices.
func (w *windowQuery[T, K, A, R]) sliced(slicer windowing.Slicer, opts []sdk.Option) sdk.PCollection[change[sdk.KV[Windowed[K], R]]] {
	type folded = sdk.KV[Windowed[K], group[A]]
	groups := foldLocally(w.in, w.open, w.placeInSlice(slicer), w.late.options()...)
	if slicer.Overlaps() && w.quiet {
		return w.overlapping(groups, slicer, opts)
	}
	if slicer.Overlaps() {
		groups = sdk.ParDo(groups, func(ctx *sdk.Context, g folded, out *sdk.Emitter[folded]) error {
			t := g.Key.Window.Start
			for span, ok := slicer.FirstAfter(t, w.closedBy(ctx.Due())); ok; span, ok = slicer.FirstAfter(t, span.End) {
				g.Key.Window = span
				out.Emit(g)
			}
			return nil
		}, sdk.Named("Spread"))
	}
	end := func(key Windowed[K]) sdk.Time { return key.Window.End }
	if w.clock.SavesInstants {
		end = func(key Windowed[K]) sdk.Time { return slicer.Slice(w.clock.Load(key.Window.Start)).End }
	}
	var how reduction[Windowed[K]]
	if !w.never {
		how.closes = func(key Windowed[K]) sdk.Time { return w.lastTick(end(key) - 1) }
	}
	if w.quiet {
		how.final = func(ctx *sdk.Context, key Windowed[K]) sdk.Stamp { return w.resultStamp(ctx, end(key)) }
	}
	return reduce(groups, w.open, how, opts)
}

func (w *windowQuery[T, K, A, R]) placeInSlice(slicer windowing.Slicer) func() placer[T, Windowed[K]] {
	windowless := sdk.NewCounter(w.in.Pipeline(), sdk.MetricWindowlessRows)
	return func() placer[T, Windowed[K]] {
		var inWindow bool
		var slice, saved sdk.Window
		var sliceTick sdk.Time
		return func(ctx *sdk.Context, c *change[T], key *Windowed[K]) (sdk.Time, bool) {
			t, due := sdk.TimeOf(w.at(c.Row)), ctx.Due()
			if t < slice.Start || t >= slice.End {
				slice = slicer.Slice(t)
				saved, sliceTick = w.clock.Save(slice), w.due(w.clock.Due(slice.End-1))
				_, inWindow = slicer.FirstAfter(t, t)
			}
			if !inWindow {
				windowless.Add(ctx, max(c.Weight, 0))
				return 0, false
			}
			if due > sliceTick {
				closed, last := int64(0), w.closedBy(due)
				span, open := slicer.FirstAfter(t, t)
				for ; open && span.End <= last; span, open = slicer.FirstAfter(t, span.End) {
					closed++
				}
				if !open {
					w.late.add(ctx, *c)
					return 0, false
				}
				if closed > 0 {
					w.late.judge.Missed(ctx, closed*max(c.Weight, -c.Weight))
				}
			} else if w.quiet {
				due = sliceTick // nothing shows before then, so the fold may go on
			}
			key.Window, key.Key = saved, w.key(c.Row)
			return due, true
		}
	}
}
