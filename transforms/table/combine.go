package table

import (
	"github.com/penstock-go/penstock/internal/engine/agg"
	"github.com/penstock-go/penstock/internal/engine/graph"
	"github.com/penstock-go/penstock/sdk"
)

// combined is the state of a user's aggregate.
type combined[T, A any] struct {
	Added A
	// Removed holds the rows still to be subtracted. They wait for the end of the tick, when Added has them all.
	Removed *A
	// Rows takes the place of both if rows can leave and the combiner cannot subtract.
	Rows bag[T]
}

// Combine is an aggregate of the caller's own. If rows can be deleted, the combiner should have Subtract.
// Without it a group's rows are all kept, and folded again in each tick that changes them.
func Combine[T, A, R any](combiner sdk.Combiner[T, A, R]) Aggregator[T, CombineState[T, A], R] {
	return Aggregator[T, combined[T, A], R]{func(q *aggregation) func() accumulator[T, combined[T, A], R] {
		agg.NewCombiner(combiner.Add, combiner.Merge, combiner.Subtract, combiner.Result).Check((*graph.Pipeline)(q.p))
		if q.retracts && combiner.Subtract == nil {
			store := bagStoreIn[T](q)
			return func() accumulator[T, combined[T, A], R] { return refolding(store, combiner) }
		}
		return func() accumulator[T, combined[T, A], R] { return subtracting(combiner) }
	}}
}

func addCopies[T, A, R any](combiner sdk.Combiner[T, A, R], acc *A, row T, n int64) {
	if n == 1 {
		combiner.Add(acc, row)
		return
	}
	var one A
	combiner.Add(&one, row)
	combiner.Merge(acc, repeated(one, n, combiner.Merge))
}

func subtracting[T, A, R any](combiner sdk.Combiner[T, A, R]) accumulator[T, combined[T, A], R] {
	removed := func(acc *combined[T, A]) *A {
		if acc.Removed == nil {
			acc.Removed = new(A)
		}
		return acc.Removed
	}
	return accumulator[T, combined[T, A], R]{
		add: func(acc *combined[T, A], row T, weight int64) {
			if weight > 0 {
				addCopies(combiner, &acc.Added, row, weight)
			} else {
				addCopies(combiner, removed(acc), row, -weight)
			}
		},
		merge: func(_ *sdk.Context, acc, other *combined[T, A]) {
			if combiner.Merge(&acc.Added, other.Added); other.Removed != nil {
				combiner.Merge(removed(acc), *other.Removed)
			}
		},
		result: func(_ *sdk.Context, acc *combined[T, A]) R {
			if acc.Removed != nil {
				combiner.Subtract(&acc.Added, *acc.Removed)
				acc.Removed = nil
			}
			return combiner.Result(acc.Added)
		},
		release: releaseNothing[combined[T, A]],
	}
}

func refolding[T, A, R any](store bagStore[T], combiner sdk.Combiner[T, A, R]) accumulator[T, combined[T, A], R] {
	rows := collect(store, func(row T) T { return row }, func(ctx *sdk.Context, rows *bags[T], b *bag[T]) R {
		var acc A
		for _, c := range rows.all(ctx, b) {
			addCopies(combiner, &acc, c.Row, c.Weight)
		}
		return combiner.Result(acc)
	})
	return accumulator[T, combined[T, A], R]{
		add:     func(acc *combined[T, A], row T, weight int64) { rows.add(&acc.Rows, row, weight) },
		merge:   func(ctx *sdk.Context, acc, other *combined[T, A]) { rows.merge(ctx, &acc.Rows, &other.Rows) },
		result:  func(ctx *sdk.Context, acc *combined[T, A]) R { return rows.result(ctx, &acc.Rows) },
		release: func(ctx *sdk.Context, acc *combined[T, A]) { rows.release(ctx, &acc.Rows) },
	}
}
