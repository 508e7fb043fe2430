package transforms

import (
	"cmp"
	"reflect"

	"github.com/penstock-go/penstock/internal/engine/agg"
	"github.com/penstock-go/penstock/internal/engine/graph"
	"github.com/penstock-go/penstock/internal/engine/op"
	"github.com/penstock-go/penstock/sdk"
)

// Number is a type that Sum and Mean take.
type Number interface {
	~int | ~int8 | ~int16 | ~int32 | ~int64 | ~uint | ~uint8 | ~uint16 | ~uint32 | ~uint64 | ~float32 | ~float64
}

// Count counts the elements. Empty bounded input without windows gives 0.
func Count[T any](in sdk.PCollection[T], opts ...sdk.Option) sdk.PCollection[int64] {
	return sdk.PCollection[int64](agg.Globally(graph.Input[T](in), agg.Count(), withKind(opts, "Count")))
}

// CountPerKey counts the values of each key.
func CountPerKey[K, V any](in sdk.PCollection[sdk.KV[K, V]], opts ...sdk.Option) sdk.PCollection[sdk.KV[K, int64]] {
	return sdk.PCollection[sdk.KV[K, int64]](agg.PerKey(graph.Input[sdk.KV[K, V]](in), agg.Count(), reflect.TypeFor[sdk.KV[K, int64]](), withKind(opts, "CountPerKey")))
}

// CountPerElement counts how often each element occurs.
func CountPerElement[T any](in sdk.PCollection[T], opts ...sdk.Option) sdk.PCollection[sdk.KV[T, int64]] {
	return sdk.PCollection[sdk.KV[T, int64]](countPerElement(graph.Input[T](in), reflect.TypeFor[sdk.KV[T, int64]](), opts))
}

func countPerElement(in graph.Collection, out reflect.Type, opts []sdk.Option) graph.Collection {
	opts, leave := in.Pipeline().Composite("CountPerElement", opts)
	defer leave()
	return agg.PerKey(op.AsKeys(in), agg.Count(), out, withKind(opts, "CountPerKey"))
}

// Sum adds the elements. Integers wrap around as Go's do. Floats are added exactly and rounded at the
// end, so the result is the same in any order. Empty bounded input without windows gives 0.
func Sum[N Number](in sdk.PCollection[N], opts ...sdk.Option) sdk.PCollection[N] {
	return sdk.PCollection[N](agg.Globally(graph.Input[N](in), agg.Sum(reflect.TypeFor[N]()), withKind(opts, "Sum")))
}

// SumPerKey is Sum for the values of each key.
func SumPerKey[K any, N Number](in sdk.PCollection[sdk.KV[K, N]], opts ...sdk.Option) sdk.PCollection[sdk.KV[K, N]] {
	return sdk.PCollection[sdk.KV[K, N]](agg.PerKey(graph.Input[sdk.KV[K, N]](in), agg.Sum(reflect.TypeFor[N]()), reflect.TypeFor[sdk.KV[K, N]](), withKind(opts, "SumPerKey")))
}

// unlessEmpty is for aggregates that have no value for empty input.
func unlessEmpty(in graph.Collection, c agg.Combiner, kind string, opts []sdk.Option) graph.Collection {
	opts, leave := in.Pipeline().Composite(kind, opts)
	defer leave()
	return agg.All(in, c, opts)
}

// Mean returns the mean of the elements, the same in any order, or nothing if there are none.
func Mean[N Number](in sdk.PCollection[N], opts ...sdk.Option) sdk.PCollection[float64] {
	return sdk.PCollection[float64](unlessEmpty(graph.Input[N](in), agg.Mean(reflect.TypeFor[N]()), "Mean", opts))
}

// MeanPerKey is Mean for the values of each key.
func MeanPerKey[K any, N Number](in sdk.PCollection[sdk.KV[K, N]], opts ...sdk.Option) sdk.PCollection[sdk.KV[K, float64]] {
	return sdk.PCollection[sdk.KV[K, float64]](agg.PerKey(graph.Input[sdk.KV[K, N]](in), agg.Mean(reflect.TypeFor[N]()), reflect.TypeFor[sdk.KV[K, float64]](), withKind(opts, "MeanPerKey")))
}

// Optional is a value that may be absent.
type Optional[T any] struct {
	Value   T
	Present bool
}

func extreme[T cmp.Ordered](pick func(a, b T) T) agg.Combiner {
	add := func(acc *Optional[T], v T) {
		if acc.Present {
			v = pick(acc.Value, v)
		}
		*acc = Optional[T]{v, true}
	}
	merge := func(acc *Optional[T], other Optional[T]) {
		if other.Present {
			add(acc, other.Value)
		}
	}
	return agg.NewCombiner(add, merge, nil, func(acc Optional[T]) T { return acc.Value })
}

func lesser[T cmp.Ordered](a, b T) T  { return min(a, b) }
func greater[T cmp.Ordered](a, b T) T { return max(a, b) }

// Min returns the least element, or nothing if there are none. As with Go's min, any NaN gives NaN.
func Min[T cmp.Ordered](in sdk.PCollection[T], opts ...sdk.Option) sdk.PCollection[T] {
	return sdk.PCollection[T](unlessEmpty(graph.Input[T](in), extreme(lesser[T]), "Min", opts))
}

// MinPerKey is Min for the values of each key.
func MinPerKey[K any, V cmp.Ordered](in sdk.PCollection[sdk.KV[K, V]], opts ...sdk.Option) sdk.PCollection[sdk.KV[K, V]] {
	return sdk.PCollection[sdk.KV[K, V]](agg.PerKey(graph.Input[sdk.KV[K, V]](in), extreme(lesser[V]), reflect.TypeFor[sdk.KV[K, V]](), withKind(opts, "MinPerKey")))
}

// Max returns the greatest element, or nothing if there are none. As with Go's max, any NaN gives NaN.
func Max[T cmp.Ordered](in sdk.PCollection[T], opts ...sdk.Option) sdk.PCollection[T] {
	return sdk.PCollection[T](unlessEmpty(graph.Input[T](in), extreme(greater[T]), "Max", opts))
}

// MaxPerKey is Max for the values of each key.
func MaxPerKey[K any, V cmp.Ordered](in sdk.PCollection[sdk.KV[K, V]], opts ...sdk.Option) sdk.PCollection[sdk.KV[K, V]] {
	return sdk.PCollection[sdk.KV[K, V]](agg.PerKey(graph.Input[sdk.KV[K, V]](in), extreme(greater[V]), reflect.TypeFor[sdk.KV[K, V]](), withKind(opts, "MaxPerKey")))
}
