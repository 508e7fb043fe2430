package transforms

import (
	"cmp"

	"github.com/penstock-go/penstock/internal/engine/exactsum"
	"github.com/penstock-go/penstock/sdk"
)

// Number is a type that Sum and Mean take.
type Number interface {
	~int | ~int8 | ~int16 | ~int32 | ~int64 | ~uint | ~uint8 | ~uint16 | ~uint32 | ~uint64 | ~float32 | ~float64
}

func isFloat[N Number]() bool { return N(1)/2 != 0 }

func counter[V any]() sdk.Combiner[V, int64, int64] {
	return sdk.Combiner[V, int64, int64]{
		Add:      func(n *int64, _ V) { *n++ },
		Merge:    func(n *int64, other int64) { *n += other },
		Subtract: func(n *int64, other int64) { *n -= other },
		Result:   identity[int64],
	}
}

// Count counts the elements. Empty bounded input without windows gives 0.
func Count[T any](in sdk.PCollection[T], opts ...sdk.Option) sdk.PCollection[int64] {
	return CombineGlobally(in, counter[T](), withKind(opts, "Count")...)
}

// CountPerKey counts the values of each key.
func CountPerKey[K, V any](in sdk.PCollection[sdk.KV[K, V]], opts ...sdk.Option) sdk.PCollection[sdk.KV[K, int64]] {
	return CombinePerKey(in, counter[V](), withKind(opts, "CountPerKey")...)
}

// CountPerElement counts how often each element occurs.
func CountPerElement[T any](in sdk.PCollection[T], opts ...sdk.Option) sdk.PCollection[sdk.KV[T, int64]] {
	opts, leave := in.Pipeline().Composite("CountPerElement", opts)
	defer leave()
	return CountPerKey(asKeys(in), opts...)
}

func integerSum[N Number]() sdk.Combiner[N, N, N] {
	add := func(sum *N, v N) { *sum += v }
	return sdk.Combiner[N, N, N]{Add: add, Merge: add, Subtract: func(sum *N, v N) { *sum -= v }, Result: identity[N]}
}

func floatSum[N Number]() sdk.Combiner[N, exactsum.Sum, N] {
	return sdk.Combiner[N, exactsum.Sum, N]{
		Add:      func(sum *exactsum.Sum, v N) { sum.Add(float64(v)) },
		Merge:    (*exactsum.Sum).Merge,
		Subtract: (*exactsum.Sum).Subtract,
		Result:   func(sum exactsum.Sum) N { return N(sum.Value()) },
	}
}

// Sum adds the elements. Integers wrap around as Go's do. Floats are added exactly and rounded at the
// end, so the result is the same in any order. Empty bounded input without windows gives 0.
func Sum[N Number](in sdk.PCollection[N], opts ...sdk.Option) sdk.PCollection[N] {
	if opts = withKind(opts, "Sum"); isFloat[N]() {
		return CombineGlobally(in, floatSum[N](), opts...)
	}
	return CombineGlobally(in, integerSum[N](), opts...)
}

// SumPerKey is Sum for the values of each key.
func SumPerKey[K any, N Number](in sdk.PCollection[sdk.KV[K, N]], opts ...sdk.Option) sdk.PCollection[sdk.KV[K, N]] {
	if opts = withKind(opts, "SumPerKey"); isFloat[N]() {
		return CombinePerKey(in, floatSum[N](), opts...)
	}
	return CombinePerKey(in, integerSum[N](), opts...)
}

type meanAcc struct {
	Sum   exactsum.Sum
	Count int64
}

func mean[N Number]() sdk.Combiner[N, meanAcc, float64] {
	return sdk.Combiner[N, meanAcc, float64]{
		Add:      func(acc *meanAcc, v N) { acc.Sum.Add(float64(v)); acc.Count++ },
		Merge:    func(acc *meanAcc, other meanAcc) { acc.Sum.Merge(other.Sum); acc.Count += other.Count },
		Subtract: func(acc *meanAcc, other meanAcc) { acc.Sum.Subtract(other.Sum); acc.Count -= other.Count },
		Result:   func(acc meanAcc) float64 { return acc.Sum.Over(acc.Count) },
	}
}

// globallyUnlessEmpty is for aggregates that have no value for empty input.
func globallyUnlessEmpty[V, A, R any](in sdk.PCollection[V], combiner sdk.Combiner[V, A, R], kind string, opts []sdk.Option) sdk.PCollection[R] {
	opts, leave := in.Pipeline().Composite(kind, opts)
	defer leave()
	return combineAll(in, combiner, opts)
}

// Mean returns the mean of the elements, the same in any order, or nothing if there are none.
func Mean[N Number](in sdk.PCollection[N], opts ...sdk.Option) sdk.PCollection[float64] {
	return globallyUnlessEmpty(in, mean[N](), "Mean", opts)
}

// MeanPerKey is Mean for the values of each key.
func MeanPerKey[K any, N Number](in sdk.PCollection[sdk.KV[K, N]], opts ...sdk.Option) sdk.PCollection[sdk.KV[K, float64]] {
	return CombinePerKey(in, mean[N](), withKind(opts, "MeanPerKey")...)
}

// Optional is a value that may be absent.
type Optional[T any] struct {
	Value   T
	Present bool
}

func extreme[T cmp.Ordered](pick func(a, b T) T) sdk.Combiner[T, Optional[T], T] {
	add := func(acc *Optional[T], v T) {
		if acc.Present {
			v = pick(acc.Value, v)
		}
		*acc = Optional[T]{v, true}
	}
	return sdk.Combiner[T, Optional[T], T]{
		Add: add,
		Merge: func(acc *Optional[T], other Optional[T]) {
			if other.Present {
				add(acc, other.Value)
			}
		},
		Result: func(acc Optional[T]) T { return acc.Value },
	}
}

func lesser[T cmp.Ordered](a, b T) T  { return min(a, b) }
func greater[T cmp.Ordered](a, b T) T { return max(a, b) }

// Min returns the least element, or nothing if there are none. As with Go's min, any NaN gives NaN.
func Min[T cmp.Ordered](in sdk.PCollection[T], opts ...sdk.Option) sdk.PCollection[T] {
	return globallyUnlessEmpty(in, extreme(lesser[T]), "Min", opts)
}

// MinPerKey is Min for the values of each key.
func MinPerKey[K any, V cmp.Ordered](in sdk.PCollection[sdk.KV[K, V]], opts ...sdk.Option) sdk.PCollection[sdk.KV[K, V]] {
	return CombinePerKey(in, extreme(lesser[V]), withKind(opts, "MinPerKey")...)
}

// Max returns the greatest element, or nothing if there are none. As with Go's max, any NaN gives NaN.
func Max[T cmp.Ordered](in sdk.PCollection[T], opts ...sdk.Option) sdk.PCollection[T] {
	return globallyUnlessEmpty(in, extreme(greater[T]), "Max", opts)
}

// MaxPerKey is Max for the values of each key.
func MaxPerKey[K any, V cmp.Ordered](in sdk.PCollection[sdk.KV[K, V]], opts ...sdk.Option) sdk.PCollection[sdk.KV[K, V]] {
	return CombinePerKey(in, extreme(greater[V]), withKind(opts, "MaxPerKey")...)
}
