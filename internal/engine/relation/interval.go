package relation

import (
	"reflect"
	"slices"
	"time"

	"github.com/penstock-go/penstock/internal/engine/batch"
	"github.com/penstock-go/penstock/internal/engine/graph"
	"github.com/penstock-go/penstock/internal/engine/intervaljoin"
	"github.com/penstock-go/penstock/internal/engine/mem"
	"github.com/penstock-go/penstock/internal/engine/op"
)

// Interval holds partners whose right value's time is from Lower to Upper after the left one's.
type Interval struct {
	// Left and Right give the time.Time of a value.
	Left, Right  Func
	Lower, Upper time.Duration
}

// IntervalJoin joins two append-only tables within an interval. It takes [On] and [intervaljoin.Planned].
// lateLeft and lateRight are the types of the elements of [op.LateRows] and [op.LateRightRows].
func IntervalJoin(left, right Table, interval Interval, shape Shape, lateLeft, lateRight reflect.Type, opts []graph.Option) Table {
	p := left.Pipeline()
	opts, leave := p.Composite(shape.name("IntervalJoin"), withMeaning(opts, "%s, from %v to %v", shape.describe(), interval.Lower, interval.Upper))
	defer leave()
	left.needAppendOnly("the left table of an interval join")
	right.needAppendOnly("the right table of an interval join")
	shape.needPair(p)
	if interval.Left.Apply == nil || interval.Right.Apply == nil {
		p.Errorf("the interval needs the time of each side; use table.Between")
	}
	on, opts := takeOn(left.value(), right.value(), opts)
	leftOutput, opts := op.TakeLateRows(p, lateLeft, opts)
	rightOutput, opts := op.TakeLateRightRows(p, lateRight, opts)
	judge := op.NewLateness(p, leftOutput != nil || rightOutput != nil)
	lateLefts, lateRights := lateChanges{judge, leftOutput, lateLeft}, lateChanges{judge, rightOutput, lateRight}
	when, lefts, rights := timetableOf(left.changes, right.changes), timedChangesOf(left.value()), timedChangesOf(right.value())
	value, _ := part(shape.Out, "Row.Value")
	weight := weightIn(ChangeOf(value))
	spec := intervaljoin.Spec{
		Lower: interval.Lower, Upper: interval.Upper, LastDue: when.due,
		Pair: func(out, l, r mem.Pointer) {
			shape.Pair(out, lefts.value(l), rights.value(r))
			*weight.of(out) = *lefts.weight.of(l) * *rights.weight.of(r)
		},
		LoneLeft: lefts.lone(shape.Left, weight), LoneRight: rights.lone(shape.Right, weight),
		LateLeft: lefts.late(lateLefts), LateRight: rights.late(lateRights),
	}
	if on != nil {
		spec.On = func(l, r mem.Pointer) bool { return on(lefts.value(l), rights.value(r)) }
	}
	pairs := intervaljoin.Join(byTime(left, interval.Left, when, true), byTime(right, interval.Right, when, true),
		mem.PairOf(left.key(), ChangeOf(value)), spec, slices.Concat(opts, lateLefts.options(), lateRights.options()))
	copyParts := copier(pairs.Elem(), shape.Out, copied{"Key", "Row.Key"}, copied{"Value.Row", "Row.Value"}, copied{"Value.Weight", "Weight"})
	// The pairs have waited for the lag too, so their times move by that.
	changes := inTicks(pairs, shape.Out, when.lag, []graph.Option{graph.Kind("InTicks")}, func(made mem.View, in *batch.Batch) error {
		copyParts(made, in.Values())
		return nil
	})
	return Table{changes, Traits{AppendOnly: true, Endless: left.traits.Endless || right.traits.Endless}}
}

// timedChanges describes the changes that [byTime] makes.
type timedChanges struct {
	change  reflect.Type
	valueAt uintptr
	weight  weightAt
}

func timedChangesOf(value reflect.Type) timedChanges {
	change := ChangeOf(timedOf(value))
	return timedChanges{change, offsetOf(change, "Row.Value"), weightIn(change)}
}

func (t timedChanges) value(change mem.Pointer) mem.Pointer { return mem.Add(change, t.valueAt) }

// reportLate is for a change that came after state that it may have needed was dropped. It is set aside unless it was used.
func (t timedChanges) reportLate(ctx *op.Context, late lateChanges, key, change mem.Pointer, used bool) {
	if used {
		late.judge.Missed(ctx, *t.weight.of(change))
	} else {
		late.addPair(ctx, key, t.value(change), *t.weight.of(change))
	}
}

// lone lifts the function that makes the value for a row with no partner, or nil, to one that makes a change.
func (t timedChanges) lone(makeValue func(out, value mem.Pointer), weight weightAt) func(out, change mem.Pointer) {
	if makeValue == nil {
		return nil
	}
	return func(out, change mem.Pointer) {
		makeValue(out, t.value(change))
		*weight.of(out) = *t.weight.of(change)
	}
}

func (t timedChanges) late(rows lateChanges) func(*op.Context, intervaljoin.Late) {
	return func(ctx *op.Context, late intervaljoin.Late) {
		t.reportLate(ctx, rows, late.Key, late.Row, late.Used)
	}
}
