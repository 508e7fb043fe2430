package table

import (
	"reflect"
	"time"

	"github.com/penstock-go/penstock/internal/engine/relation"
	"github.com/penstock-go/penstock/sdk"
	"github.com/penstock-go/penstock/transforms"
)

// Interval says which rows are near enough in time to be joined.
type Interval[L, R any] struct{ bounds relation.Interval }

// Between is the interval in which the right row's time is from lower to upper after the left row's, both
// included. Either may be negative.
func Between[L, R any](left func(L) time.Time, right func(R) time.Time, lower, upper time.Duration) Interval[L, R] {
	bounds := relation.Interval{Lower: lower, Upper: upper}
	if left != nil && right != nil {
		bounds.Left, bounds.Right = relation.NewFunc(left), relation.NewFunc(right)
	}
	return Interval[L, R]{bounds}
}

// IntervalJoin is [Join] of two append-only tables within an interval, so a row is kept only while a partner
// can still come. A pair is added in the tick that holds the later of its times, and the result is append-only.
// A row that comes after the tick that holds its time meets the partners that are still kept. If others may have gone, it
// counts in sdk.MetricExpiredWindows or, if it is in no result, is late: see [LateRows] and [LateRightRows].
//
// Windows and the other operators by time that follow wait as much longer as the join can hold a row.
func IntervalJoin[K, L, R any](left Table[sdk.KV[K, L]], right Table[sdk.KV[K, R]], interval Interval[L, R], opts ...sdk.Option) Table[sdk.KV[K, transforms.Joined[L, R]]] {
	type row = sdk.KV[K, transforms.Joined[L, R]]
	return Table[row](relation.IntervalJoin(checked(left), checked(right), interval.bounds, relation.Inner.Shape(reflect.TypeFor[change[row]]()),
		reflect.TypeFor[Change[sdk.KV[K, L]]](), reflect.TypeFor[Change[sdk.KV[K, R]]](), opts))
}

// LeftIntervalJoin is [IntervalJoin] that also adds each left value that has got no partner, once none can come.
// That is its event time in the result. No left value is ever set aside as late.
func LeftIntervalJoin[K, L, R any](left Table[sdk.KV[K, L]], right Table[sdk.KV[K, R]], interval Interval[L, R], opts ...sdk.Option) Table[sdk.KV[K, transforms.Joined[L, transforms.Optional[R]]]] {
	type row = sdk.KV[K, transforms.Joined[L, transforms.Optional[R]]]
	return Table[row](relation.IntervalJoin(checked(left), checked(right), interval.bounds, relation.LeftOuter.Shape(reflect.TypeFor[change[row]]()),
		reflect.TypeFor[Change[sdk.KV[K, L]]](), reflect.TypeFor[Change[sdk.KV[K, R]]](), opts))
}

// RightIntervalJoin is [LeftIntervalJoin] for the right values.
func RightIntervalJoin[K, L, R any](left Table[sdk.KV[K, L]], right Table[sdk.KV[K, R]], interval Interval[L, R], opts ...sdk.Option) Table[sdk.KV[K, transforms.Joined[transforms.Optional[L], R]]] {
	type row = sdk.KV[K, transforms.Joined[transforms.Optional[L], R]]
	return Table[row](relation.IntervalJoin(checked(left), checked(right), interval.bounds, relation.RightOuter.Shape(reflect.TypeFor[change[row]]()),
		reflect.TypeFor[Change[sdk.KV[K, L]]](), reflect.TypeFor[Change[sdk.KV[K, R]]](), opts))
}

// FullIntervalJoin is [LeftIntervalJoin] for the values of both sides.
func FullIntervalJoin[K, L, R any](left Table[sdk.KV[K, L]], right Table[sdk.KV[K, R]], interval Interval[L, R], opts ...sdk.Option) Table[sdk.KV[K, transforms.Joined[transforms.Optional[L], transforms.Optional[R]]]] {
	type row = sdk.KV[K, transforms.Joined[transforms.Optional[L], transforms.Optional[R]]]
	return Table[row](relation.IntervalJoin(checked(left), checked(right), interval.bounds, relation.FullOuter.Shape(reflect.TypeFor[change[row]]()),
		reflect.TypeFor[Change[sdk.KV[K, L]]](), reflect.TypeFor[Change[sdk.KV[K, R]]](), opts))
}
