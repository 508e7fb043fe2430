package table

import (
	"reflect"
	"slices"
	"time"

	"github.com/penstock-go/penstock/internal/engine/graph"
	"github.com/penstock-go/penstock/internal/engine/intervaljoin"
	"github.com/penstock-go/penstock/internal/engine/op"
	"github.com/penstock-go/penstock/sdk"
	"github.com/penstock-go/penstock/transforms"
)

// Interval says which rows are near enough in time to be joined.
type Interval[L, R any] struct {
	left         func(L) time.Time
	right        func(R) time.Time
	lower, upper time.Duration
}

// Between is the interval in which the right row's time is from lower to upper after the left row's, both
// included. Either may be negative.
func Between[L, R any](left func(L) time.Time, right func(R) time.Time, lower, upper time.Duration) Interval[L, R] {
	return Interval[L, R]{left, right, lower, upper}
}

// IntervalJoin is [Join] of two append-only tables within an interval, so a row is kept only while a partner
// can still come. A pair is added in the tick that holds the later of its times, and the result is append-only.
// A row that comes after the tick that holds its time meets the partners that are still kept. If others may have gone, it
// counts in sdk.MetricExpiredWindows or, if it is in no result, is late: see [LateRows] and [LateRightRows].
//
// Windows and the other operators by time that follow wait as much longer as the join can hold a row.
func IntervalJoin[K, L, R any](left Table[sdk.KV[K, L]], right Table[sdk.KV[K, R]], interval Interval[L, R], opts ...sdk.Option) Table[sdk.KV[K, transforms.Joined[L, R]]] {
	return joinWithin("IntervalJoin", left, right, interval, opts, JoinShape[L, R, transforms.Joined[L, R]]{Pair: joined[L, R]})
}

// LeftIntervalJoin is [IntervalJoin] that also adds each left value that has got no partner, once none can come.
// That is its event time in the result. No left value is ever set aside as late.
func LeftIntervalJoin[K, L, R any](left Table[sdk.KV[K, L]], right Table[sdk.KV[K, R]], interval Interval[L, R], opts ...sdk.Option) Table[sdk.KV[K, transforms.Joined[L, transforms.Optional[R]]]] {
	return joinWithin("LeftIntervalJoin", left, right, interval, opts, leftOuter[L, R]())
}

// RightIntervalJoin is [LeftIntervalJoin] for the right values.
func RightIntervalJoin[K, L, R any](left Table[sdk.KV[K, L]], right Table[sdk.KV[K, R]], interval Interval[L, R], opts ...sdk.Option) Table[sdk.KV[K, transforms.Joined[transforms.Optional[L], R]]] {
	return joinWithin("RightIntervalJoin", left, right, interval, opts, rightOuter[L, R]())
}

// FullIntervalJoin is [LeftIntervalJoin] for the values of both sides.
func FullIntervalJoin[K, L, R any](left Table[sdk.KV[K, L]], right Table[sdk.KV[K, R]], interval Interval[L, R], opts ...sdk.Option) Table[sdk.KV[K, transforms.Joined[transforms.Optional[L], transforms.Optional[R]]]] {
	return joinWithin("FullIntervalJoin", left, right, interval, opts, fullOuter[L, R]())
}

// IntervalJoinInto is any of the interval joins, with rows of the caller's making.
func IntervalJoinInto[K, L, R, Out any](left Table[sdk.KV[K, L]], right Table[sdk.KV[K, R]], interval Interval[L, R], shape JoinShape[L, R, Out], opts ...sdk.Option) Table[sdk.KV[K, Out]] {
	return joinWithin(shape.sides()+"IntervalJoin", left, right, interval, opts, shape)
}

func joinWithin[K, L, R, Out any](kind string, left Table[sdk.KV[K, L]], right Table[sdk.KV[K, R]], interval Interval[L, R], opts []sdk.Option, shape JoinShape[L, R, Out]) Table[sdk.KV[K, Out]] {
	p := left.Pipeline()
	opts, leave := p.Composite(kind, meaning(opts, "%s, from %v to %v", shape.describe(), interval.lower, interval.upper))
	defer leave()
	left.needAppendOnly("the left table of an interval join")
	right.needAppendOnly("the right table of an interval join")
	shape.needPair(p, true)
	if interval.left == nil || interval.right == nil {
		p.Errorf("the interval needs the time of each side; use table.Between")
	}
	on, opts := sdk.TakeOption[condition[L, R]](opts, nil)
	lateLeft, opts := takeLateRows[sdk.KV[K, L]](p, opts)
	lateRight, opts := op.TakeLateRightRows((*graph.Pipeline)(p), reflect.TypeFor[Change[sdk.KV[K, R]]](), opts)
	when, lateRights := timetableOf(graph.Collection(left.changes), graph.Collection(right.changes)), lateRows[sdk.KV[K, R]]{lateLeft.judge, (*sdk.Output[Change[sdk.KV[K, R]]])(lateRight)}
	if lateRights.output != nil {
		lateRights.judge = sdk.NewLateness(p, true)
		lateLeft.judge = lateRights.judge
	}
	spec := intervaljoin.Spec[K, change[timed[L]], change[timed[R]], change[Out]]{
		Lower: interval.lower, Upper: interval.upper, LastDue: when.due,
		Pair: func(l change[timed[L]], r change[timed[R]]) change[Out] {
			return change[Out]{shape.Pair(l.Row.Value, r.Row.Value), l.Weight * r.Weight}
		},
		LoneLeft: weighed(shape.Left), LoneRight: weighed(shape.Right),
		LateLeft: lateInJoin(lateLeft), LateRight: lateInJoin(lateRights),
	}
	if on != nil {
		spec.On = func(l change[timed[L]], r change[timed[R]]) bool { return on(l.Row.Value, r.Row.Value) }
	}
	pairs := intervaljoin.Join(byTime(left, interval.left, when, true), byTime(right, interval.right, when, true), spec,
		slices.Concat(opts, lateLeft.options(), lateRights.options())...)
	changes := inTicks(pairs, withKind(nil, "InTicks"), func(_ *sdk.Context, pair sdk.KV[K, change[Out]], tick sdk.Stamp, out *sdk.Emitter[change[sdk.KV[K, Out]]]) error {
		tick.Time = tick.Time.Add(when.lag) // it has waited that much longer
		out.EmitStamped(change[sdk.KV[K, Out]]{sdk.KV[K, Out]{Key: pair.Key, Value: pair.Value.Row}, pair.Value.Weight}, tick)
		return nil
	})
	return Table[sdk.KV[K, Out]]{changes: changes, appendOnly: true, endless: left.endless || right.endless}
}

func lateInJoin[K, V any](rows lateRows[sdk.KV[K, V]]) func(*sdk.Context, intervaljoin.Late[K, change[timed[V]]]) {
	return func(ctx *sdk.Context, late intervaljoin.Late[K, change[timed[V]]]) {
		reportLate(ctx, rows, late.Key, late.Row, late.Used)
	}
}

func weighed[V, Out any](fn func(V) Out) func(change[timed[V]]) change[Out] {
	if fn == nil {
		return nil
	}
	return func(c change[timed[V]]) change[Out] { return change[Out]{fn(c.Row.Value), c.Weight} }
}
