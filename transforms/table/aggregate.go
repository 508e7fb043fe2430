package table

import (
	"reflect"

	"github.com/penstock-go/penstock/internal/engine/relation"
	"github.com/penstock-go/penstock/sdk"
)

// Aggregate returns a row for each key that has rows, with the aggregate of those. A tick that leaves a
// result as it was changes nothing.
func Aggregate[T, K, A, R any](t Table[T], key func(T) K, aggregator Aggregator[T, A, R], opts ...sdk.Option) Table[sdk.KV[K, R]] {
	return Table[sdk.KV[K, R]](relation.Aggregate(checked(t), relation.NewFunc(key), relation.Aggregator(aggregator), reflect.TypeFor[change[sdk.KV[K, R]]](), opts))
}

// Total returns one row, with the aggregate of all the rows of t. It is there from before the first
// tick, and whenever t is empty.
func Total[T, A, R any](t Table[T], aggregator Aggregator[T, A, R], opts ...sdk.Option) Table[R] {
	return Table[R](relation.Total(checked(t), relation.Aggregator(aggregator), reflect.TypeFor[change[R]](), opts))
}
