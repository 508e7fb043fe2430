package table

import (
	"reflect"

	"github.com/penstock-go/penstock/internal/engine/relation"
)

// values is the state of [Min], [Max], [CountDistinct] and [Gather]. It has the fields of a relation.Bag.
type values[V any] struct {
	Inline []change[V]
	Tidy   relation.Unsaved
	Moved  bool
}

// CountDistinct counts the different values of the rows.
func CountDistinct[T, V any](value func(T) V) Aggregator[T, values[V], int64] {
	return Aggregator[T, values[V], int64](relation.CountDistinct(reflect.TypeFor[V]()).Of(relation.NewFunc(value)))
}

// Min is the least value of the rows, in the order of keys: numbers with NaN first, strings by bytes,
// times by instant, structs field by field. That of no rows is the zero V; see [IfAny].
// Over append-only rows it keeps one value, and otherwise all.
func Min[T, V any](value func(T) V) Aggregator[T, values[V], V] {
	return Aggregator[T, values[V], V](relation.Extreme(reflect.TypeFor[V](), false).Of(relation.NewFunc(value)))
}

// Max is [Min] for the greatest value.
func Max[T, V any](value func(T) V) Aggregator[T, values[V], V] {
	return Aggregator[T, values[V], V](relation.Extreme(reflect.TypeFor[V](), true).Of(relation.NewFunc(value)))
}
