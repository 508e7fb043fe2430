package transforms

import (
	"reflect"

	"github.com/penstock-go/penstock/internal/engine/agg"
	"github.com/penstock-go/penstock/internal/engine/graph"
	"github.com/penstock-go/penstock/sdk"
)

// CombinePerKey combines the values of each key. Each task combines what it sees before the exchange,
// unless a trigger has to count rows, so a key with very many values is no burden.
func CombinePerKey[K, V, A, R any](in sdk.PCollection[sdk.KV[K, V]], combiner sdk.Combiner[V, A, R], opts ...sdk.Option) sdk.PCollection[sdk.KV[K, R]] {
	c := agg.NewCombiner(combiner.Add, combiner.Merge, combiner.Subtract, combiner.Result)
	return sdk.PCollection[sdk.KV[K, R]](agg.PerKey(graph.Input[sdk.KV[K, V]](in), c, reflect.TypeFor[sdk.KV[K, R]](), opts))
}

// CombineGlobally combines all the elements. Bounded input without windows gives one result even if it
// is empty: that of the zero accumulator.
func CombineGlobally[V, A, R any](in sdk.PCollection[V], combiner sdk.Combiner[V, A, R], opts ...sdk.Option) sdk.PCollection[R] {
	return sdk.PCollection[R](agg.Globally(graph.Input[V](in), agg.NewCombiner(combiner.Add, combiner.Merge, combiner.Subtract, combiner.Result), opts))
}

// GroupByKey gathers the values of each key, in no order. To read a bounded group without holding it
// as one slice, use sdk.Group.
func GroupByKey[K, V any](in sdk.PCollection[sdk.KV[K, V]], opts ...sdk.Option) sdk.PCollection[sdk.KV[K, []V]] {
	return sdk.PCollection[sdk.KV[K, []V]](agg.GroupByKey(graph.Input[sdk.KV[K, V]](in), reflect.TypeFor[sdk.KV[K, []V]](), opts))
}

// Distinct keeps one of each set of equal elements, in its canonical form. Where a window fires several
// panes, an element comes in the first that has it, and not again. Windows that merge, and triggers, work for
// each distinct element by itself, so a trigger that counts rows counts an element's copies.
func Distinct[T any](in sdk.PCollection[T], opts ...sdk.Option) sdk.PCollection[T] {
	return sdk.PCollection[T](agg.Distinct(graph.Input[T](in), opts))
}
