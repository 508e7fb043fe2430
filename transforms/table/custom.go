package table

import (
	"iter"
	"reflect"

	"github.com/penstock-go/penstock/internal/engine/agg"
	"github.com/penstock-go/penstock/internal/engine/mem"
	"github.com/penstock-go/penstock/internal/engine/relation"
	"github.com/penstock-go/penstock/sdk"
)

// combined is the state of [Combine], as relation.Combine lays it out.
type combined[T, A any] struct {
	Added   A
	Removed *A
	Rows    values[T]
}

// Combine is an aggregate of the caller's own. If rows can be deleted, the combiner should have Subtract.
// Without it a group's rows are all kept, and folded again in each tick that changes them.
func Combine[T, A, R any](combiner sdk.Combiner[T, A, R]) Aggregator[T, combined[T, A], R] {
	return Aggregator[T, combined[T, A], R](relation.Combine(reflect.TypeFor[T](), agg.NewCombiner(combiner.Add, combiner.Merge, combiner.Subtract, combiner.Result)))
}

// Linear is an aggregate of the caller's own whose state can hold a change: add takes a row so many times, or
// with a negative weight takes it away, perhaps before it was added. merge must not change other, nor share
// memory with it. result is called only on a whole group.
//
//go:noinline
func Linear[T, A, R any](add func(acc *A, row T, weight int64), merge func(acc, other *A), result func(*A) R) Aggregator[T, A, R] {
	return Aggregator[T, A, R](relation.Linear(agg.Combiner{
		Acc: reflect.TypeFor[A](), Result: reflect.TypeFor[R](),
		Change: func(accs []mem.Pointer, rows, weights mem.View) {
			for i, acc := range accs {
				add((*A)(acc), *(*T)(rows.At(i)), *(*int64)(weights.At(i)))
			}
		},
		Merge:   func(acc, other mem.Pointer) { merge((*A)(acc), (*A)(other)) },
		Extract: func(dst, acc mem.Pointer) { *(*R)(dst) = result((*A)(acc)) },
	}))
}

// Gather keeps a value of each row. In each tick that changes a group, result gets its different values, in
// the order of keys, with their counts.
//
//go:noinline
func Gather[T, V, R any](value func(T) V, result func(iter.Seq2[V, int64]) R) Aggregator[T, values[V], R] {
	read := func(dst mem.Pointer, all, counts mem.View) {
		*(*R)(dst) = result(func(yield func(V, int64) bool) {
			for i := range all.Len() {
				if !yield(*(*V)(all.At(i)), *(*int64)(counts.At(i))) {
					return
				}
			}
		})
	}
	return Aggregator[T, values[V], R](relation.Gather(reflect.TypeFor[V](), reflect.TypeFor[R](), read).Of(relation.NewFunc(value)))
}

// ByInput lets each query choose its aggregator by whether rows can leave its groups.
func ByInput[T, A, R any](choose func(retracts bool) Aggregator[T, A, R]) Aggregator[T, A, R] {
	return Aggregator[T, A, R](relation.ByInput(func(retracts bool) relation.Aggregator { return relation.Aggregator(choose(retracts)) }))
}

// Each is [And] for any number of aggregators of one type.
func Each[T, A, R any](aggregators ...Aggregator[T, A, R]) Aggregator[T, []A, []R] {
	parts := make([]relation.Aggregator, len(aggregators))
	for i, a := range aggregators {
		parts[i] = relation.Aggregator(a)
	}
	return Aggregator[T, []A, []R](relation.Each(reflect.TypeFor[A](), reflect.TypeFor[R](), parts))
}
