package table

import (
	"github.com/penstock-go/penstock/internal/engine/exactsum"
	"github.com/penstock-go/penstock/sdk"
	"github.com/penstock-go/penstock/transforms"
)

// linear returns an aggregator whose changes are values that add up, so that it needs no set-up.
func linear[T, A, R any](add func(*A, T, int64), merge func(acc, other *A), result func(*A) R) Aggregator[T, A, R] {
	return Aggregator[T, A, R]{func(*aggregation) func() accumulator[T, A, R] {
		return func() accumulator[T, A, R] {
			return accumulator[T, A, R]{
				add:     add,
				merge:   func(_ *sdk.Context, acc, other *A) { merge(acc, other) },
				result:  func(_ *sdk.Context, acc *A) R { return result(acc) },
				release: releaseNothing[A],
			}
		}
	}}
}

// Count counts the rows.
func Count[T any]() Aggregator[T, int64, int64] {
	return linear(func(n *int64, _ T, weight int64) { *n += weight }, func(n, other *int64) { *n += *other }, func(n *int64) int64 { return *n })
}

// sum has Whole for integers and Exact for floats.
type sum struct {
	Whole int64
	Exact *exactsum.Sum
}

func (s *sum) exact() *exactsum.Sum {
	if s.Exact == nil {
		s.Exact = new(exactsum.Sum)
	}
	return s.Exact
}

func (s *sum) merge(other *sum) {
	if s.Whole += other.Whole; other.Exact != nil {
		s.exact().Merge(*other.Exact)
	}
}

func (s *sum) addFloat(x float64, weight int64) {
	switch exact := s.exact(); weight {
	case 1:
		exact.Add(x)
	case -1:
		exact.Remove(x)
	default:
		var one exactsum.Sum
		one.Add(x)
		if many := repeated(one, max(weight, -weight), (*exactsum.Sum).Merge); weight > 0 {
			exact.Merge(many)
		} else {
			exact.Subtract(many)
		}
	}
}

// repeated merges n copies of one by doubling, since a join of duplicates can make n huge.
func repeated[A any](one A, n int64, merge func(acc *A, other A)) (all A) {
	for ; n > 0; n /= 2 {
		if n%2 == 1 {
			merge(&all, one)
		}
		if n > 1 {
			var two A
			merge(&two, one)
			merge(&two, one)
			one = two
		}
	}
	return all
}

// Sum adds a value of each row. Integers wrap around as Go's do. Floats are added exactly and rounded at
// the end, so deleting a row undoes it.
func Sum[T any, N transforms.Number](value func(T) N) Aggregator[T, SumState, N] {
	if isFloat := N(1)/2 != 0; isFloat {
		return linear(func(s *sum, row T, weight int64) { s.addFloat(float64(value(row)), weight) },
			(*sum).merge, func(s *sum) N { return N(s.exact().Value()) })
	}
	return linear(func(s *sum, row T, weight int64) { s.Whole += int64(value(row)) * weight }, (*sum).merge, func(s *sum) N { return N(s.Whole) })
}

// Mean is the mean of a value of each row, from their exact sum as floats. That of no rows is NaN.
func Mean[T any, N transforms.Number](value func(T) N) Aggregator[T, SumState, float64] {
	return linear(func(s *sum, row T, weight int64) {
		s.Whole += weight
		s.addFloat(float64(value(row)), weight)
	}, (*sum).merge, func(s *sum) float64 { return s.exact().Over(s.Whole) })
}
