package transforms

import (
	"reflect"

	"github.com/penstock-go/penstock/internal/engine/agg"
	"github.com/penstock-go/penstock/internal/engine/graph"
	"github.com/penstock-go/penstock/sdk"
)

// Groups are the values that two collections have for one key, in no order.
type Groups[L, R any] struct {
	Left  []L
	Right []R
}

// Joined is a row of a join.
type Joined[L, R any] struct {
	Left  L
	Right R
}

// CoGroupByKey gathers the values that two collections, windowed alike, have for each key.
func CoGroupByKey[K, L, R any](left sdk.PCollection[sdk.KV[K, L]], right sdk.PCollection[sdk.KV[K, R]], opts ...sdk.Option) sdk.PCollection[sdk.KV[K, Groups[L, R]]] {
	type row = sdk.KV[K, Groups[L, R]]
	return sdk.PCollection[row](agg.CoGroup(graph.Input[sdk.KV[K, L]](left), graph.Input[sdk.KV[K, R]](right), reflect.TypeFor[row](), opts))
}

// Join pairs each left value with each right value of the same key and window. Every pair comes exactly
// once: when the window closes or, if it has a trigger or allows lateness, as soon as both rows are due.
// For bounded input without windows, the values of a key need not fit in memory.
func Join[K, L, R any](left sdk.PCollection[sdk.KV[K, L]], right sdk.PCollection[sdk.KV[K, R]], opts ...sdk.Option) sdk.PCollection[sdk.KV[K, Joined[L, R]]] {
	type row = sdk.KV[K, Joined[L, R]]
	return sdk.PCollection[row](agg.Join{}.Of(graph.Input[sdk.KV[K, L]](left), graph.Input[sdk.KV[K, R]](right), reflect.TypeFor[row](), withKind(opts, "Join")))
}

// LeftJoin is Join that also gives each left value that has no partner, when its window expires.
func LeftJoin[K, L, R any](left sdk.PCollection[sdk.KV[K, L]], right sdk.PCollection[sdk.KV[K, R]], opts ...sdk.Option) sdk.PCollection[sdk.KV[K, Joined[L, Optional[R]]]] {
	type row = sdk.KV[K, Joined[L, Optional[R]]]
	return sdk.PCollection[row](agg.Join{LoneLeft: true}.Of(graph.Input[sdk.KV[K, L]](left), graph.Input[sdk.KV[K, R]](right), reflect.TypeFor[row](), withKind(opts, "LeftJoin")))
}

// RightJoin is Join that also gives each right value that has no partner, when its window expires.
func RightJoin[K, L, R any](left sdk.PCollection[sdk.KV[K, L]], right sdk.PCollection[sdk.KV[K, R]], opts ...sdk.Option) sdk.PCollection[sdk.KV[K, Joined[Optional[L], R]]] {
	type row = sdk.KV[K, Joined[Optional[L], R]]
	return sdk.PCollection[row](agg.Join{LoneRight: true}.Of(graph.Input[sdk.KV[K, L]](left), graph.Input[sdk.KV[K, R]](right), reflect.TypeFor[row](), withKind(opts, "RightJoin")))
}

// FullJoin is Join that also gives each value of either side that has no partner, when its window expires.
func FullJoin[K, L, R any](left sdk.PCollection[sdk.KV[K, L]], right sdk.PCollection[sdk.KV[K, R]], opts ...sdk.Option) sdk.PCollection[sdk.KV[K, Joined[Optional[L], Optional[R]]]] {
	type row = sdk.KV[K, Joined[Optional[L], Optional[R]]]
	return sdk.PCollection[row](agg.Join{LoneLeft: true, LoneRight: true}.Of(graph.Input[sdk.KV[K, L]](left), graph.Input[sdk.KV[K, R]](right), reflect.TypeFor[row](), withKind(opts, "FullJoin")))
}
