package table

import (
	"reflect"

	"github.com/penstock-go/penstock/internal/engine/relation"
	"github.com/penstock-go/penstock/sdk"
)

// Table is a handle on a changing collection of rows, in which a row may occur several times. Any number
// of queries may read it.
type Table[T any] relation.Table

// checked returns the engine's handle of a table whose rows are to be read as values of T.
//
//go:noinline
func checked[T any](t Table[T]) relation.Table { return relation.Table(t).OfRows(reflect.TypeFor[T]()) }

// change adds Weight copies of a row, or takes them away. A table's batches may have a type that the engine has composed
// with these fields, so typed code casts them and does not assert their type.
type change[T any] struct {
	Row    T
	Weight int64
}

// Pair is two values, such as the results of two aggregates.
type Pair[A, B any] struct {
	First  A
	Second B
}

// AppendOnly reports whether rows are only ever added to t.
func (t Table[T]) AppendOnly() bool { return relation.Table(t).Traits().AppendOnly }

// HasKey reports whether t's rows are pairs whose keys are known to be unique.
func (t Table[T]) HasKey() bool { return relation.Table(t).Traits().Keyed }

// Bounded reports whether all of t's input is bounded, so that it has one tick.
func (t Table[T]) Bounded() bool { return relation.Table(t).Bounded() }

// Pipeline returns the pipeline that t is part of.
func (t Table[T]) Pipeline() *sdk.Pipeline { return (*sdk.Pipeline)(relation.Table(t).Pipeline()) }

// Settled returns a bounded table as an append-only one, whatever query gave it: with one tick, no row
// is ever taken back. Any other table is returned as it is.
func Settled[T any](t Table[T]) Table[T] { return Table[T](relation.Table(t).Settled()) }
