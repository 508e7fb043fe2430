package transforms

import (
	"slices"

	"github.com/penstock-go/penstock/sdk"
)

// Top returns the n greatest elements by compare, greatest first. Of elements that compare equal, the
// one that sorts first as a key goes first, so the result is the same in every run.
func Top[T any](in sdk.PCollection[T], n int, compare func(a, b T) int, opts ...sdk.Option) sdk.PCollection[[]T] {
	return CombineGlobally(in, top(in.Pipeline(), n, compare), withKind(opts, "Top")...)
}

// TopPerKey is Top for the values of each key.
func TopPerKey[K, V any](in sdk.PCollection[sdk.KV[K, V]], n int, compare func(a, b V) int, opts ...sdk.Option) sdk.PCollection[sdk.KV[K, []V]] {
	return CombinePerKey(in, top(in.Pipeline(), n, compare), withKind(opts, "TopPerKey")...)
}

// topAcc holds the leaders so far, in order if Ranked, and then up to as many challengers.
type topAcc[T any] struct {
	Rows   []T
	Ranked bool
}

func top[T any](p *sdk.Pipeline, n int, compare func(a, b T) int) sdk.Combiner[T, topAcc[T], []T] {
	if n < 1 {
		p.Errorf("Top of %d elements: there must be at least one", n)
	}
	values := sdk.CoderFor[T](p)
	order := func(a, b T) int {
		if order := compare(b, a); order != 0 {
			return order
		}
		return values.Compare(&a, &b)
	}
	leaders := func(rows []T) []T {
		slices.SortFunc(rows, order)
		return slices.Delete(rows, min(n, len(rows)), len(rows))
	}
	add := func(acc *topAcc[T], v T) {
		if acc.Ranked && order(v, acc.Rows[n-1]) >= 0 {
			return
		}
		acc.Rows = append(acc.Rows, v)
		if len(acc.Rows)/2 >= n {
			acc.Rows, acc.Ranked = leaders(acc.Rows), true
		}
	}
	return sdk.Combiner[T, topAcc[T], []T]{
		Add: add,
		Merge: func(acc *topAcc[T], other topAcc[T]) {
			for _, v := range other.Rows {
				add(acc, v)
			}
		},
		Result: func(acc topAcc[T]) []T { return leaders(slices.Clone(acc.Rows)) },
	}
}
