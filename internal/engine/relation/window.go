package relation

import (
	"reflect"
	"time"

	"github.com/penstock-go/penstock/internal/engine/batch"
	"github.com/penstock-go/penstock/internal/engine/graph"
	"github.com/penstock-go/penstock/internal/engine/mem"
	"github.com/penstock-go/penstock/internal/engine/op"
	"github.com/penstock-go/penstock/internal/engine/windowing"
	"github.com/penstock-go/penstock/sdk/driver"
)

// Updating is the option table.Updating.
type Updating struct{}

// OptionName implements [graph.Option].
func (Updating) OptionName() string { return "Updating" }

// closing says until when windows take changes.
type closing struct {
	timetable
	lateness time.Duration
	never    bool
	// quiet windows show their results only when they close.
	quiet bool
	clock windowing.WallClock
}

func takeClosing(t Table, opts []graph.Option) (closing, []graph.Option) {
	updating, opts := graph.TakeFlag[Updating](opts)
	lateness, limited, opts := op.TakeAllowedLateness(t.Pipeline(), opts)
	c := closing{timetable: timetableOf(t.changes), lateness: lateness, quiet: !updating, never: updating && !limited}
	c.clock, opts = graph.TakeOption(opts, c.clock)
	if limited && c.quiet {
		t.Pipeline().Errorf("AllowedLateness needs Updating, since a result that is only appended cannot be amended; " +
			"to wait longer for rows, give the source's sdk.EventTime more disorder")
	}
	return c, opts
}

// lastTick returns the last tick in which a change can reach what ends with the millisecond t.
func (c *closing) lastTick(t driver.Time) driver.Time {
	if c.never {
		return driver.MaxTime
	}
	return c.due(c.clock.Due(t).Add(c.lateness))
}

// resultStamp is the stamp of the final result of a window that ends at a time. It has the time that it has waited for.
func (c *closing) resultStamp(ctx *op.Context, end driver.Time) driver.Stamp {
	stamp := ctx.Stamp()
	stamp.Time = min(max(c.clock.Due(end-1).Add(c.lag), c.ticks.First(stamp.Due)), driver.MaxTime-1)
	return stamp
}

// closedBy returns the time such that the windows that end by it are closed before a tick.
func (c *closing) closedBy(tick driver.Time) driver.Time {
	if c.never {
		return driver.MinTime
	}
	return c.clock.Open(c.ticks.First(tick).Add(-c.lateness - c.lag))
}

// WindowQuery has the arguments of table.AggregateWindows and table.AggregateInstants.
type WindowQuery struct {
	In Table
	// Key gives a row's key, and At its time.Time.
	Key, At    Func
	Aggregator Aggregator
	// Out is the type of the result's changes, whose keys are table.Windowed. Late is the table.Change of the input's rows.
	Out, Late reflect.Type
}

// Windows is table.AggregateWindows.
func (q WindowQuery) Windows(windows windowing.Spec, opts []graph.Option) Table {
	return q.build("AggregateWindows", windows, opts)
}

// Instants is table.AggregateInstants.
func (q WindowQuery) Instants(opts []graph.Option) Table {
	return q.build("AggregateInstants", windowing.Spec{Resolve: func(*graph.Pipeline, time.Duration) (windowing.Strategy, error) {
		return tumbling(time.Millisecond), nil
	}}, opts)
}

func tumbling(length time.Duration) windowing.Strategy {
	return windowing.Strategy{Assigner: windowing.Sliding{Size: length, Period: length}}
}

// windowPlan is a WindowQuery with its options taken and its aggregator planned.
type windowPlan struct {
	WindowQuery
	closing
	*aggregation
	late lateChanges
	// windowed is the table.Windowed of the keys. It has the window first, and the key at keyAt.
	windowed reflect.Type
	keyAt    uintptr
}

func (q WindowQuery) build(kind string, windows windowing.Spec, opts []graph.Option) Table {
	p := q.In.Pipeline()
	opts, leave := p.Composite(kind, opts)
	defer leave()
	w := &windowPlan{WindowQuery: q, windowed: q.Out.Field(0).Type.Field(0).Type}
	w.keyAt = w.windowed.Field(1).Offset
	w.closing, opts = takeClosing(q.In, opts)
	w.late, opts = takeLateChanges(p, q.Late, opts)
	if w.never {
		w.late.judge = nil
	} else if w.lateness > 0 {
		w.late.judge = op.NewLateness(p, true)
	}
	w.aggregation, opts = planFolding(q.In, q.Aggregator, resultIn(q.Out), opts)
	p.KeyType(w.windowed)
	rule, err := windows.ByTime(p)
	if err != nil {
		p.Errorf("%w", err)
		rule = tumbling(p.Tick())
	}
	opts = graph.With(opts, graph.Note(rule.String()), graph.StateMeaning(rule.String()))
	opts = applyOptions(opts, q.In.traits.Endless && w.never, "every window; see table.AllowedLateness")
	traits := Traits{Keyed: true, AppendOnly: w.quiet, Endless: !q.In.Bounded()}
	if rule.Merging() {
		return New(w.sessions(rule, opts), traits)
	}
	return New(w.sliced(rule.Assigner.(windowing.Slicer), append(opts, w.maps...)), traits)
}

// sliced folds rows by slice. Only windows that show while they are open get a copy of each of their slices.
func (w *windowPlan) sliced(slicer windowing.Slicer, opts []graph.Option) graph.Collection {
	windowless := op.NewMetric(w.p, op.MetricWindowlessRows, driver.Counter)
	groups := w.foldLocally(w.In, w.windowed, func(ctx *op.Context) placer {
		return (&slicePlacer{windowPlan: w, ctx: ctx, slicer: slicer, windowless: windowless, timesOf: w.At.open(), weight: weightIn(w.local.Change)}).place
	}, w.late.options()...)
	if slicer.Overlaps() && w.quiet {
		return w.overlapping(groups, slicer, opts)
	}
	if slicer.Overlaps() {
		groups = w.spread(groups, slicer)
	}
	end := func(key mem.Pointer) driver.Time { return (*driver.Window)(key).End }
	if w.clock.SavesInstants {
		end = func(key mem.Pointer) driver.Time { return slicer.Slice(w.clock.Load((*driver.Window)(key).Start)).End }
	}
	var how reduction
	if !w.never {
		how.closes = func(key mem.Pointer) driver.Time { return w.lastTick(end(key) - 1) }
	}
	if w.quiet {
		how.final = func(ctx *op.Context, key mem.Pointer) driver.Stamp { return w.resultStamp(ctx, end(key)) }
	}
	return w.reduce(groups, how, w.Out, opts)
}

// spread copies the group of each slice into the windows that hold it and are still open.
func (w *windowPlan) spread(groups graph.Collection, slicer windowing.Slicer) graph.Collection {
	pairs := groups.Type().Layout()
	return op.EachBatch(groups, groups.Elem(), []graph.Option{graph.Named("Spread")}, func(ctx *op.Context, in *batch.Batch, out *op.Outlet) error {
		for i := range in.Len() {
			ctx.Select(i)
			pair := in.Values().At(i)
			t := (*driver.Window)(pair).Start
			for span, ok := slicer.FirstAfter(t, w.closedBy(ctx.Due())); ok; span, ok = slicer.FirstAfter(t, span.End) {
				copied := out.Push()
				pairs.Copy(copied, pair)
				*(*driver.Window)(copied) = span
				out.Inherit()
			}
			if ctx.Stopping(i) {
				return ctx.Err()
			}
		}
		return nil
	})
}

// slicePlacer gives each change its key and slice, and sets the late ones aside, in one task.
type slicePlacer struct {
	*windowPlan
	ctx        *op.Context
	slicer     windowing.Slicer
	windowless op.Metric
	timesOf    func(rows mem.View) mem.View
	weight     weightAt

	// slice is that of the last row, and saved its form in a key. It is complete in the tick sliceTick.
	slice, saved driver.Window
	sliceTick    driver.Time
	inWindow     bool
}

func (s *slicePlacer) place(in *batch.Batch, changes, keys mem.View, ticks []driver.Time) {
	s.Key.Apply(keys.Field(s.keyAt), changes)
	times := s.timesOf(changes)
	for i, due := range ticks {
		t := timeAt(times, i)
		if t < s.slice.Start || t >= s.slice.End {
			s.slice = s.slicer.Slice(t)
			s.saved, s.sliceTick = s.clock.Save(s.slice), s.due(s.clock.Due(s.slice.End-1))
			_, s.inWindow = s.slicer.FirstAfter(t, t)
		}
		*(*driver.Window)(keys.At(i)) = s.saved
		switch {
		case !s.inWindow:
			s.windowless.Cell(s.ctx).Add(max(*s.weight.of(changes.At(i)), 0))
			ticks[i] = leftOut
		case due > s.sliceTick:
			s.ctx.Select(i)
			if !s.admit(in, i, *s.weight.of(changes.At(i)), t, due) {
				ticks[i] = leftOut
			}
		case s.quiet:
			// Nothing shows before then, so the fold may go on.
			ticks[i] = s.sliceTick
		}
	}
}

// admit reports whether a change that comes after its slice still has an open window. It counts what the change has missed.
func (s *slicePlacer) admit(in *batch.Batch, row int, weight int64, t, due driver.Time) bool {
	closed, last := int64(0), s.closedBy(due)
	span, open := s.slicer.FirstAfter(t, t)
	for ; open && span.End <= last; span, open = s.slicer.FirstAfter(t, span.End) {
		closed++
	}
	if !open {
		s.late.add(s.ctx, in.Values().At(row), weight)
	} else if closed > 0 {
		s.late.judge.Missed(s.ctx, closed*max(weight, -weight))
	}
	return open
}

// windowEmitter emits the results of a step whose key has no window in it, for one task.
type windowEmitter struct {
	*pairEmitter
	keys  *mem.Layout
	keyAt uintptr
}

func (w *windowPlan) emitter(ctx *op.Context) windowEmitter {
	return windowEmitter{newPairEmitter(ctx.Out(), w.Out), mem.LayoutOf(w.Key.Result), w.keyAt}
}

// emit is [pairEmitter.Emit] for a key in a window.
func (e windowEmitter) emit(span driver.Window, key, result mem.Pointer, weight int64, stamp *driver.Stamp) {
	change := e.out.Push()
	*(*driver.Window)(change), *e.weight.of(change) = span, weight
	e.keys.Copy(mem.Add(change, e.keyAt), key)
	e.value.Copy(mem.Add(change, e.valueAt), result)
	stampLast(e.out, stamp)
}
