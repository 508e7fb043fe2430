package table

import (
	"github.com/penstock-go/penstock/internal/engine/relation"
	"github.com/penstock-go/penstock/transforms"
)

// sum is the state of [Sum] and [Mean].
type sum relation.SumState

// Count counts the rows.
func Count[T any]() Aggregator[T, int64, int64] {
	return Aggregator[T, int64, int64](relation.Count())
}

// Sum adds a value of each row. Integers wrap around as Go's do. Floats are added exactly and rounded at
// the end, so deleting a row undoes it.
func Sum[T any, N transforms.Number](value func(T) N) Aggregator[T, sum, N] {
	return Aggregator[T, sum, N](relation.Sum(relation.NewFunc(value)))
}

// Mean is the mean of a value of each row, from their exact sum as floats. That of no rows is NaN.
func Mean[T any, N transforms.Number](value func(T) N) Aggregator[T, sum, float64] {
	return Aggregator[T, sum, float64](relation.Mean(relation.NewFunc(value)))
}
