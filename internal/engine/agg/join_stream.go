package agg

import (
	"fmt"
	"reflect"

	"github.com/penstock-go/penstock/internal/engine/batch"
	"github.com/penstock-go/penstock/internal/engine/graph"
	"github.com/penstock-go/penstock/internal/engine/lineage"
	"github.com/penstock-go/penstock/internal/engine/mem"
	"github.com/penstock-go/penstock/internal/engine/op"
	"github.com/penstock-go/penstock/internal/engine/state"
	"github.com/penstock-go/penstock/internal/engine/windowing"
	"github.com/penstock-go/penstock/sdk/driver"
)

// gathered is the join for windows that fire once and do not overlap. The rows wait together, for the end of their window,
// which costs much less than a list for each key.
func (j joiner) gathered(both graph.Collection, s windowing.Strategy, opts []graph.Option) graph.Collection {
	lateness, layout := op.NewLateness(both.Pipeline(), false), mem.LayoutOf(j.typ)
	opts = graph.With(opts, lateness, graph.Named("Gather"), graph.Note(s.String()))
	joined := state.Keyed(dueAtEnd(both, s), reflect.TypeFor[struct{}](), j.out, opts, func(ctx *op.Context, key *state.Store) (state.Fn, error) {
		task := j.inTask(ctx)
		return state.Fn{ProcessDue: func(due *mem.Slice) error {
			window, values := ctx.Window(), layout.View(due)
			stamp := driver.Stamp{Time: windowing.ResultTime(window, ctx.Due()), Due: ctx.Due(), Window: window, Pane: driver.Pane{Last: true}}
			if stamp.Due > windowing.LastOnTime(window) {
				// A step after window.Into has delayed these values, so they are apart from the rest of their window.
				stamp.Pane = driver.Pane{Timing: driver.Late}
				lateness.Missed(ctx, int64(values.Len()))
			}
			for i := range values.Len() {
				if value := values.At(i); task.isRight(value) {
					task.rights = append(task.rights, mem.Add(value, task.rightAt))
				} else {
					task.lefts = append(task.lefts, value)
				}
			}
			task.emitAll(key.Key(), &stamp)
			return nil
		}}, nil
	})
	lineage.Retimes(joined)
	return joined.WithWindows(s.Downstream())
}

// dueAtEnd puts each row in its window, and makes it due when that ends.
func dueAtEnd(in graph.Collection, s windowing.Strategy) graph.Collection {
	slicer, sliced := s.Assigner.(windowing.Slicer)
	if !sliced {
		in = op.AssignWindows(in)
	}
	assigned, bounded := in.Windows().Assigned, in.Bounded()
	return op.ParDo(in.Unwindowed(), in.Elem(), []graph.Option{graph.Named("Wait")}, func(*op.Context) (op.DoFn, error) {
		var window driver.Window
		var stamps driver.Stamps
		return op.DoFn{Process: func(ctx *op.Context, in *batch.Batch, out *op.Outlet) error {
			stamps.Times, stamps.Frames = stamps.Times[:0], stamps.Frames[:0]
			for row := range in.Len() {
				times := in.Stamps().TimesAt(row)
				if assigned {
					window = in.Stamps().FrameAt(row).Window
				} else if times.Event < window.Start || times.Event >= window.End {
					window = slicer.Slice(times.Event)
				}
				due := max(windowing.LastOnTime(window), min(ctx.Watermark(), driver.MaxTime))
				if !bounded {
					due = max(due, times.Due)
				}
				stamps.Times, stamps.Frames = append(stamps.Times, driver.Times{Event: times.Event, Due: due}), append(stamps.Frames, driver.Frame{Window: window})
			}
			out.Restamp(in, stamps)
			return nil
		}}, nil
	}).WithWindows(graph.Windows{Windowing: s, Assigned: true})
}

// asRowsCome is the join for windows with several panes, where a join of each pane by itself would lose
// the pairs that span two, or repeat them.
func (j joiner) asRowsCome(both graph.Collection, s windowing.Strategy, opts []graph.Option) graph.Collection {
	p, serial := both.Pipeline(), reflect.TypeFor[int]()
	lefts, rights := state.NewMap(p, "left", serial, j.left.Type(), nil), state.NewMap(p, "right", serial, j.right.Type(), nil)
	kind := graph.StateMeaning(fmt.Sprintf("lone rows of the left: %t, and of the right: %t", j.LoneLeft, j.LoneRight))
	opts = graph.With(opts, lefts, rights, kind, state.InDueOrder{}, graph.Named("Pair"))
	return Keyed(both, reflect.TypeFor[struct{}](), j.out, opts, func(ctx *op.Context, key *state.Store) (state.Fn, error) {
		task := &rowJoiner{j.inTask(ctx), s, ctx, key, lefts.Of(ctx), rights.Of(ctx)}
		return state.Fn{Process: task.process, OnTimer: task.expire}, nil
	})
}

// rowJoiner keeps each side's values of a key and window, numbered in the order in which they came.
type rowJoiner struct {
	*joiner
	strategy            windowing.Strategy
	ctx                 *op.Context
	key                 *state.Store
	keptLeft, keptRight *state.Entries
}

func (j *rowJoiner) process(value mem.Pointer) error {
	if j.isRight(value) {
		right := mem.Add(value, j.rightAt)
		j.right.Copy(j.keptRight.Put(mem.Pointer(new(j.keptRight.Len()))), right)
		j.meet(j.keptLeft, right)
	} else {
		j.left.Copy(j.keptLeft.Put(mem.Pointer(new(j.keptLeft.Len()))), value)
		j.meet(j.keptRight, value)
	}
	if j.LoneLeft || j.LoneRight {
		j.key.SetTimer(0, j.strategy.Expiry(j.ctx.Window()))
	}
	return nil
}

func (j *rowJoiner) expire(state.Timer) error {
	switch {
	case j.LoneLeft && j.keptRight.Len() == 0:
		j.meet(j.keptLeft, nil)
	case j.LoneRight && j.keptLeft.Len() == 0:
		j.meet(j.keptRight, nil)
	}
	return nil
}

// meet pairs each kept value of one side with a value of the other, which may be nil.
func (j *rowJoiner) meet(kept *state.Entries, other mem.Pointer) {
	window, due := j.ctx.Window(), j.ctx.Due()
	stamp := driver.Stamp{Time: windowing.ResultTime(window, due), Due: due, Window: window}
	if last := windowing.LastOnTime(window); due < last {
		stamp.Pane.Timing = driver.Early
	} else if due > last {
		stamp.Pane.Timing = driver.Late
	}
	for at := kept.First(); at.Key != nil; at.Step(at.Key) {
		if kept == j.keptLeft {
			j.emit(j.key.Key(), at.Value, other, &stamp)
		} else {
			j.emit(j.key.Key(), other, at.Value, &stamp)
		}
	}
}
