package relation

import (
	"cmp"

	"github.com/penstock-go/penstock/internal/engine/agg"
	"github.com/penstock-go/penstock/internal/engine/graph"
	"github.com/penstock-go/penstock/internal/engine/mem"
	"github.com/penstock-go/penstock/internal/engine/op"
	"github.com/penstock-go/penstock/internal/engine/state"
	"github.com/penstock-go/penstock/internal/engine/windowing"
	"github.com/penstock-go/penstock/sdk/driver"
)

// groupInTimed is the offset of a group that follows a time.
const groupInTimed = 8

// overlapper closes the overlapping windows of keys, in one task. Its accumulators stay whole, so that they can merge.
type overlapper struct {
	*closing
	*accumulator
	ctx    *op.Context
	key    *state.Store
	out    windowEmitter
	slicer windowing.Slicer
	queue  *agg.SliceQueue
	// timed is the layout of the input's values, each the start of a slice and a group.
	timed  *mem.Layout
	sorter sorter
	result mem.Pointer
}

// overlapping gives the result of each window once, from the groups of slices.
func (w *windowPlan) overlapping(groups graph.Collection, slicer windowing.Slicer, opts []graph.Option) graph.Collection {
	timed := timedOf(w.group)
	pair := mem.PairOf(w.Key.Result, timed)
	valueAt := pair.Field(1).Offset
	byKey := op.Rearrange(groups, pair, "Map", []graph.Option{graph.Named("ByKey")}, op.Move{Type: w.Key.Result, From: w.keyAt},
		op.Move{Type: timeType, To: valueAt}, op.Move{Type: w.group, From: groups.Elem().Field(1).Offset, To: valueAt + groupInTimed})
	return state.Keyed(byKey, agg.SliceQueueOf(w.group), w.Out, opts, func(ctx *op.Context, key *state.Store) (state.Fn, error) {
		o := &overlapper{closing: &w.closing, accumulator: w.open(nil), ctx: ctx, key: key, out: w.emitter(ctx), slicer: slicer, timed: mem.LayoutOf(timed), result: w.results.Layout().New()}
		o.queue = agg.NewSliceQueue(agg.Combiner{Acc: w.group, Merge: o.absorb})
		return state.Fn{ProcessDue: o.apply, OnTimer: o.close}, nil
	})
}

func (o *overlapper) apply(values *mem.Slice) error {
	o.queue.Enter(o.key.State())
	due := o.timed.View(values)
	for _, i := range o.sorter.sort(due.Len(), func(i, j int) int { return cmp.Compare(timeOf(due.At(i)), timeOf(due.At(j))) }) {
		o.queue.Add(timeOf(due.At(i)), mem.Add(due.At(i), groupInTimed))
	}
	next, _ := o.slicer.FirstAfter(o.clock.Load(o.queue.Start(0)), o.closedBy(o.ctx.Due()))
	o.key.SetTimer(0, o.lastTick(next.End-1))
	return nil
}

func (o *overlapper) close(state.Timer) error {
	o.queue.Enter(o.key.State())
	for after := o.closedBy(o.ctx.Due()); ; {
		next, ok := o.dropUpTo(after)
		if !ok {
			o.key.Clear()
			return nil
		}
		if last := o.lastTick(next.End - 1); last > o.ctx.Due() {
			o.key.SetTimer(0, last)
			return nil
		}
		switch whole := o.queue.Sum(func(start driver.Time) bool { return o.clock.Load(start) < next.End }); {
		case *rowsIn(whole) < 0:
			return errImpure
		case *rowsIn(whole) > 0:
			o.read(o.result, accIn(whole))
			o.out.emit(next, o.key.Key(), o.result, 1, new(o.resultStamp(o.ctx, next.End)))
		}
		after = next.End
	}
}

// dropUpTo drops the slices whose windows all end by a time, and returns the next window of the rest.
func (o *overlapper) dropUpTo(end driver.Time) (next driver.Window, ok bool) {
	gone := 0
	for ; gone < o.queue.Len(); gone++ {
		next, ok = o.slicer.FirstAfter(o.clock.Load(o.queue.Start(gone)), end)
		if ok {
			o.queue.Drop(gone)
			break
		}
	}
	return next, ok
}
