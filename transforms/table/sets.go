package table

import (
	"github.com/penstock-go/penstock/internal/engine/graph"
	"github.com/penstock-go/penstock/internal/engine/relation"
	"github.com/penstock-go/penstock/sdk"
)

// Distinct returns each row of t once.
func Distinct[T any](t Table[T], opts ...sdk.Option) Table[T] {
	return typed[T](relation.Distinct(untyped(t), opts))
}

// Union returns once each row that either table has.
func Union[T any](left, right Table[T], opts ...sdk.Option) Table[T] {
	return typed[T](relation.Distinct(relation.UnionAll(untyped(left), untyped(right)), graph.With(opts, sdk.Kind("Union"))))
}

// Intersect returns once each row that both tables have.
func Intersect[T any](left, right Table[T], opts ...sdk.Option) Table[T] {
	return typed[T](relation.Intersect(untyped(left), untyped(right), opts))
}

// IntersectAll returns each row as often as the table that has it less often.
func IntersectAll[T any](left, right Table[T], opts ...sdk.Option) Table[T] {
	return typed[T](relation.IntersectAll(untyped(left), untyped(right), opts))
}

// Except returns once each row that left has and right has not.
func Except[T any](left, right Table[T], opts ...sdk.Option) Table[T] {
	return typed[T](relation.Except(untyped(left), untyped(right), opts))
}

// ExceptAll returns each row as many times more as left has it than right.
func ExceptAll[T any](left, right Table[T], opts ...sdk.Option) Table[T] {
	return typed[T](relation.ExceptAll(untyped(left), untyped(right), opts))
}
