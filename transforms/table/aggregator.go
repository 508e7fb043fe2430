package table

import (
	"github.com/penstock-go/penstock/internal/engine/relation"
	"github.com/penstock-go/penstock/transforms"
)

// Aggregator computes a result of type R from rows of type T, and keeps it up to date as rows come and go.
// A is the type of its state, which callers need not name. One value may serve any number of queries.
type Aggregator[T, A, R any] relation.Aggregator

// And computes two aggregates at once. Nest it for more.
func And[T, A1, R1, A2, R2 any](first Aggregator[T, A1, R1], second Aggregator[T, A2, R2]) Aggregator[T, Pair[A1, A2], Pair[R1, R2]] {
	return Aggregator[T, Pair[A1, A2], Pair[R1, R2]](relation.And(relation.Aggregator(first), relation.Aggregator(second)))
}

// Where gives an aggregator only the rows that keep accepts.
func Where[T, A, R any](keep func(T) bool, a Aggregator[T, A, R]) Aggregator[T, A, R] {
	return Aggregator[T, A, R](relation.Aggregator(a).Where(relation.NewFunc(keep)))
}

// Of gives an aggregator a value of each row in place of the row.
func Of[T, V, A, R any](value func(T) V, a Aggregator[V, A, R]) Aggregator[T, A, R] {
	return Aggregator[T, A, R](relation.Aggregator(a).Of(relation.NewFunc(value)))
}

// Finish passes the result of an aggregator through fn.
func Finish[T, A, In, Out any](a Aggregator[T, A, In], fn func(In) Out) Aggregator[T, A, Out] {
	return Aggregator[T, A, Out](relation.Aggregator(a).Finish(relation.NewFunc(fn)))
}

// IfAny makes the result absent when the aggregator has no rows, as it can under [Total] and [Where].
func IfAny[T, A, R any](a Aggregator[T, A, R]) Aggregator[T, Pair[int64, A], transforms.Optional[R]] {
	return Finish(And(Count[T](), a), func(result Pair[int64, R]) (none transforms.Optional[R]) {
		if result.First == 0 {
			return none
		}
		return transforms.Optional[R]{Value: result.Second, Present: true}
	})
}
