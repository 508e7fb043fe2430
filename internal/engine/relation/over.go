package relation

import (
	"cmp"
	"reflect"

	"github.com/penstock-go/penstock/internal/engine/codec"
	"github.com/penstock-go/penstock/internal/engine/graph"
	"github.com/penstock-go/penstock/internal/engine/lineage"
	"github.com/penstock-go/penstock/internal/engine/mem"
	"github.com/penstock-go/penstock/internal/engine/op"
	"github.com/penstock-go/penstock/internal/engine/state"
	"github.com/penstock-go/penstock/sdk/driver"
)

// Frame says which of a key's rows, in order of time, [Over] aggregates for each.
type Frame struct {
	// ByRows takes rows of one time one by one, in the order of their source, and not together.
	ByRows  bool
	Limited bool
	// Limit is in rows or in milliseconds.
	Limit int64
}

// expires reports whether the frame gets empty as time passes.
func (f Frame) expires() bool { return f.Limited && !f.ByRows }

// Over is table.Over. late is the table.Change of t's rows.
func Over(t Table, at Func, frame Frame, a Aggregator, out, late reflect.Type, opts []graph.Option) Table {
	p, both := t.Pipeline(), resultIn(out)
	opts, leave := p.Composite("Over", withMeaning(opts, "a frame by rows: %t, limited: %t, to %d", frame.ByRows, frame.Limited, frame.Limit))
	defer leave()
	t.needAppendOnly("the input of Over")
	if frame.Limit < 0 {
		p.Errorf("a frame cannot reach back by a negative amount")
	}
	timed := timedOf(t.value())
	shared := framer{
		Frame: frame, when: timetableOf(t.changes), values: p.KeyType(t.value()).Layout(), rows: p.KeyType(timed), valueAt: timed.Field(1).Offset,
		changes: mem.LayoutOf(ChangeOf(timed)), weightAt: weightIn(ChangeOf(timed)), resultAt: both.Field(1).Offset,
	}
	shared.late, opts = takeLateChanges(p, late, opts)
	g, framed := planAggregation(p, a, frame.Limited, both.Field(1).Type), state.NewMap(p, "frame", int64Type, timed, nil)
	lineage.ReadStamps(t.changes)
	opts = append(graph.With(opts, graph.WithOrigins{}), shared.late.options()...)
	opts = applyOptions(opts, t.traits.Endless && !frame.expires(), "a frame for every key; see table.Preceding", append(g.maps, framed)...)
	saved := mem.StructOf(field("Entered", int64Type), field("Acc", g.acc))
	changes := state.Keyed(byTime(t, at, shared.when, false), saved, out, opts, func(ctx *op.Context, key *state.Store) (state.Fn, error) {
		f := shared
		f.accumulator, f.ctx, f.key, f.out, f.framed = g.open(ctx), ctx, key, newPairEmitter(ctx.Out(), out), framed.Of(ctx)
		f.accs = mem.LayoutOf(g.acc)
		f.delta, f.result = f.accs.New(), g.results.Layout().New()
		return state.Fn{ProcessDue: f.apply, OnTimer: f.expire}, nil
	})
	return New(changes, Traits{Keyed: t.traits.Keyed, AppendOnly: true, Endless: t.traits.Endless})
}

// framer moves the frames of keys, in one task. A key's state is laid out as a group, with [framer.entered] in place of the count.
type framer struct {
	Frame
	*accumulator
	ctx  *op.Context
	key  *state.Store
	out  *pairEmitter
	when timetable
	late lateChanges
	// framed has the rows of a limited frame, by their numbers.
	framed *state.Entries

	// rows are timed values, which have the value at valueAt. The step gets changes of them.
	rows                  *codec.Type
	values, changes, accs *mem.Layout
	valueAt               uintptr
	weightAt              weightAt
	// resultAt is the offset of the aggregate in an output's value.
	resultAt uintptr

	sorter        sorter
	delta, result mem.Pointer
}

// entered counts the rows that have entered the key's limited frame, and numbers them. An unlimited frame keeps no
// rows, and has the time of its last one here, from rememberTime.
func (f *framer) entered() *int64 { return rowsIn(f.key.State()) }

func (f *framer) apply(values *mem.Slice) error {
	due := f.changes.View(values)
	for i := range due.Len() {
		f.rows.Canonicalize(due.At(i))
	}
	order := f.admit(due, f.sorter.sort(due.Len(), func(i, j int) int {
		sign := cmp.Compare(timeOf(due.At(i)), timeOf(due.At(j)))
		if sign == 0 {
			sign = Ticks(0).compareArrival(f.key, i, j)
		}
		if sign == 0 {
			sign = f.rows.Compare(due.At(i), due.At(j))
		}
		return sign
	}))
	switch {
	case len(order) == 0:
	case !f.Limited:
		*f.entered() = rememberTime(timeOf(due.At(order[len(order)-1])))
	case !f.ByRows:
		f.key.SetTimer(0, f.when.ticks.Last(f.ctx.Due()+driver.Time(f.Limit+f.Limit/2)))
	}
	for len(order) > 0 {
		peers := 1
		for !f.ByRows && peers < len(order) && timeOf(due.At(order[peers])) == timeOf(due.At(order[0])) {
			peers++
		}
		for _, i := range order[:peers] {
			for range *f.weightAt.of(due.At(i)) {
				f.enter(due.At(i))
				if f.ByRows {
					f.read(f.result, accIn(f.key.State()))
					f.emit(due, i, 1)
				}
			}
		}
		if !f.ByRows {
			f.read(f.result, accIn(f.key.State()))
			for _, i := range order[:peers] {
				f.emit(due, i, *f.weightAt.of(due.At(i)))
			}
		}
		order = order[peers:]
	}
	return nil
}

// emit pairs value i of the tick with the result that was read last.
func (f *framer) emit(due mem.View, i int, weight int64) {
	both := f.out.push(f.key.Key(), weight)
	f.values.Copy(both, mem.Add(due.At(i), f.valueAt))
	f.results.Layout().Copy(mem.Add(both, f.resultAt), f.result)
	f.ctx.Out().Stamp(new(f.key.StampOf(i)))
}

// admit takes the indexes of rows in order of time, and returns those of the rows that no earlier result should have had in its frame.
func (f *framer) admit(due mem.View, order []int) []int {
	refused := 0
	for _, i := range order {
		t, weight := timeOf(due.At(i)), *f.weightAt.of(due.At(i))
		if f.when.due(t) >= f.ctx.Due() {
			break
		}
		if last, ok := f.lastTime(); ok && (t < last || t == last && !f.ByRows) {
			f.late.addPair(f.ctx, f.key.Key(), mem.Add(due.At(i), f.valueAt), weight)
			refused++
		} else if f.expires() && f.when.due(t+driver.Time(f.Limit/2)) < f.ctx.Due() {
			f.late.judge.Missed(f.ctx, weight)
		}
	}
	return order[refused:]
}

// lastTime returns the time of the last row that has entered the key's frame.
func (f *framer) lastTime() (t driver.Time, ok bool) {
	switch entered := f.entered(); {
	case f.Limited:
		if row := f.framed.Get(mem.Pointer(entered)); row != nil {
			return timeOf(row), true
		}
		return 0, false
	case *entered == 0:
		// State from a checkpoint can have rows and no time.
		return driver.MaxTime, !reflect.NewAt(f.Acc, accIn(f.key.State())).Elem().IsZero()
	default:
		return recallTime(*entered), true
	}
}

// enter adds a row to the frame, and takes out those that are then too far back.
func (f *framer) enter(row mem.Pointer) {
	f.accs.Clear(f.delta)
	f.add(f.delta, mem.Add(row, f.valueAt), 1)
	if f.Limited {
		entered := f.entered()
		*entered++
		f.rows.Layout().Copy(f.framed.Put(mem.Pointer(entered)), row)
		for {
			oldest := f.framed.First()
			behind := *entered - *(*int64)(oldest.Key)
			if !f.ByRows {
				behind = int64(timeOf(row) - timeOf(oldest.Value))
			}
			if behind <= f.Limit {
				break
			}
			f.add(f.delta, mem.Add(oldest.Value, f.valueAt), -1)
			f.framed.Delete(oldest.Key)
		}
	}
	f.Merge(accIn(f.key.State()), f.delta)
}

// expire forgets a key whose rows are all too old for any frame to come.
func (f *framer) expire(state.Timer) error {
	f.framed.Clear()
	release(&f.Combiner, accIn(f.key.State()))
	f.key.Clear()
	return nil
}
