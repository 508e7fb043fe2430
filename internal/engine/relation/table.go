// Package relation has the operators of dynamic tables, without type parameters. Package table is their typed skin.
//
// A [Table] is a collection of changes. A change is a struct of a row and a weight, which says how many copies of the
// row are added or, if it is negative, taken away. Weights add up in any order, so changes can cross an exchange.
//
// Time is cut into ticks, one batch interval long, and every change is due at the last millisecond of its tick. An
// operator with state is a Keyed step: once the watermark has passed a tick, it gets all of a key's changes in that
// tick, nets them, applies them to the key's state, and emits the difference between its old and its new result.
//
// An aggregate first folds the changes of each key and tick in each task, so that only accumulators cross the exchange.
// An [Aggregator] picks the accumulator's functions by whether rows can leave: a minimum keeps one value, or a [Bag] of all.
//
// Operators that add a table take out, the type of its changes, and reach user code through functions on pointers.
// The field names of every type that is composed here, and the names of the steps, are part of the format of saved state.
package relation

import (
	"fmt"
	"reflect"

	"github.com/penstock-go/penstock/internal/engine/graph"
)

// Table is a handle on a changing multiset of rows. Its fields are unexported because table.Table has them too.
type Table struct {
	changes graph.Collection
	traits  Traits
}

// Traits are what is known of a table's rows while the graph is built.
type Traits struct {
	// Keyed says that the rows are pairs whose keys are unique.
	Keyed bool
	// AppendOnly says that no row is ever deleted. The changes then have the event times and origins of their rows.
	AppendOnly bool
	// Endless says that the number of rows has no bound.
	Endless bool
}

// New returns the table of changes that are due at the ends of their ticks.
func New(changes graph.Collection, traits Traits) Table { return Table{changes, traits} }

// Changes returns the collection of t's changes.
func (t Table) Changes() graph.Collection { return t.changes }

// Traits returns what is known of t's rows.
func (t Table) Traits() Traits { return t.traits }

// Pipeline returns the pipeline that t is part of.
func (t Table) Pipeline() *graph.Pipeline { return t.changes.Pipeline() }

// Bounded reports whether all of t's input is bounded, so that it has one tick.
func (t Table) Bounded() bool { return t.changes.Bounded() }

// Row returns the type of t's rows.
func (t Table) Row() reflect.Type { return t.changes.Elem().Field(0).Type }

// OfRows returns t, and ends the building of the pipeline unless its rows have a type. Go lets a program convert a table.Table
// to one of any other type, whose functions would then misread the memory of the rows.
func (t Table) OfRows(row reflect.Type) Table {
	if t.Row() != row {
		panic(graph.Misuse(fmt.Sprintf("a table of %s has been converted to a table of %s; use table.Map to convert its rows", graph.TypeName(t.Row()), graph.TypeName(row))))
	}
	return t
}

// Ticks returns the length of t's ticks.
func (t Table) Ticks() Ticks { return TicksOf(t.changes) }

// key and value return the types of the parts of t's rows, which must be pairs.
func (t Table) key() reflect.Type   { return t.Row().Field(0).Type }
func (t Table) value() reflect.Type { return t.Row().Field(1).Type }

// derive returns the table of changes that a step has made from t's, row by row. It has no key.
func (t Table) derive(changes graph.Collection) Table { return Table{changes, t.traits}.WithKey(false) }

// WithKey returns t with its key declared to be unique, or not.
func (t Table) WithKey(unique bool) Table {
	if unique {
		t.Pipeline().KeyType(t.key())
	}
	t.traits.Keyed = unique
	return t
}

// Settled returns a bounded table as an append-only one, and any other as it is.
func (t Table) Settled() Table {
	t.traits.AppendOnly = t.traits.AppendOnly || t.Bounded()
	return t
}

// needAppendOnly records a build error unless t is append-only. what names t in that.
func (t Table) needAppendOnly(what string) {
	if !t.traits.AppendOnly {
		t.Pipeline().Errorf("%s must be append-only, and this table's rows can be updated or deleted", what)
	}
}

// applyOptions returns the options of the step that holds an operator's state, which has the given sorted maps.
// If that state grows without bound, the printed plan says so, and what it keeps.
func applyOptions(opts []graph.Option, endless bool, keeps string, maps ...graph.Option) []graph.Option {
	opts = append(graph.With(opts, maps...), graph.Named("Apply"))
	if len(maps) > 0 {
		// An aggregate that was saved without its map has kept too little to retract from.
		opts = withMeaning(opts, "%d sorted maps", len(maps))
	}
	if endless {
		opts = append(opts, graph.Note("state grows without bound: it keeps "+keeps))
	}
	return opts
}

// withMeaning adds the settings that an operator's state is computed with. Checkpoints have the text, so it must stay as it is.
func withMeaning(opts []graph.Option, format string, settings ...any) []graph.Option {
	return graph.With(opts, graph.StateMeaning(fmt.Sprintf(format, settings...)))
}
