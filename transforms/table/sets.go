package table

import (
	"github.com/penstock-go/penstock/internal/engine/graph"
	"github.com/penstock-go/penstock/internal/engine/relation"
	"github.com/penstock-go/penstock/sdk"
)

// Distinct returns each row of t once.
func Distinct[T any](t Table[T], opts ...sdk.Option) Table[T] {
	return Table[T](relation.Distinct(checked(t), opts))
}

// Union returns once each row that either table has.
func Union[T any](left, right Table[T], opts ...sdk.Option) Table[T] {
	return Table[T](relation.Distinct(relation.UnionAll(checked(left), checked(right)), graph.With(opts, sdk.Kind("Union"))))
}

// Intersect returns once each row that both tables have.
func Intersect[T any](left, right Table[T], opts ...sdk.Option) Table[T] {
	return Table[T](relation.Intersect(checked(left), checked(right), opts))
}

// IntersectAll returns each row as often as the table that has it less often.
func IntersectAll[T any](left, right Table[T], opts ...sdk.Option) Table[T] {
	return Table[T](relation.IntersectAll(checked(left), checked(right), opts))
}

// Except returns once each row that left has and right has not.
func Except[T any](left, right Table[T], opts ...sdk.Option) Table[T] {
	return Table[T](relation.Except(checked(left), checked(right), opts))
}

// ExceptAll returns each row as many times more as left has it than right.
func ExceptAll[T any](left, right Table[T], opts ...sdk.Option) Table[T] {
	return Table[T](relation.ExceptAll(checked(left), checked(right), opts))
}
