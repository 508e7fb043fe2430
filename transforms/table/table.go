package table

import (
	"fmt"
	"slices"
	"time"

	"github.com/penstock-go/penstock/internal/engine/graph"
	"github.com/penstock-go/penstock/internal/engine/relation"
	"github.com/penstock-go/penstock/sdk"
	"github.com/penstock-go/penstock/transforms"
)

// Table is a handle on a changing collection of rows, in which a row may occur several times. Any number
// of queries may read it.
type Table[T any] struct {
	// changes are due at the last millisecond of their ticks. In an append-only table they have the event
	// times and origins of their rows.
	changes sdk.PCollection[change[T]]
	// key says that the rows are pairs whose keys are unique.
	key        bool
	appendOnly bool
	// endless says that the number of rows has no bound.
	endless bool
}

// Pair is two values, such as the results of two aggregates.
type Pair[A, B any] struct {
	First  A
	Second B
}

// AppendOnly reports whether rows are only ever added to t.
func (t Table[T]) AppendOnly() bool { return t.appendOnly }

// HasKey reports whether t's rows are pairs whose keys are known to be unique.
func (t Table[T]) HasKey() bool {
	return t.key
}

// Bounded reports whether all of t's input is bounded, so that it has one tick.
func (t Table[T]) Bounded() bool { return t.changes.Bounded() }

// Settled returns a bounded table as an append-only one, whatever query gave it: with one tick, no row
// is ever taken back. Any other table is returned as it is.
func Settled[T any](t Table[T]) Table[T] {
	t.appendOnly = t.appendOnly || t.Bounded()
	return t
}

// Pipeline returns the pipeline that t is part of.
func (t Table[T]) Pipeline() *sdk.Pipeline { return t.changes.Pipeline() }

func (t Table[T]) ticks() ticks { return ticksOf(t.Pipeline(), t.changes.Bounded()) }

// needAppendOnly records a build error unless t is append-only.
func (t Table[T]) needAppendOnly(what string) {
	if !t.appendOnly {
		t.Pipeline().Errorf("%s must be append-only, and this table's rows can be updated or deleted", what)
	}
}

// ticks is the length of a tick, or 0 for bounded input, which is all in the tick before time.
type ticks time.Duration

func ticksOf(p *sdk.Pipeline, bounded bool) ticks {
	if bounded {
		return 0
	}
	return ticks(p.Tick())
}

// first returns the first millisecond of the tick that holds t.
func (length ticks) first(t sdk.Time) sdk.Time {
	if length == 0 || t <= sdk.MinTime {
		return sdk.MinTime
	}
	return t.Truncate(time.Duration(length))
}

// last returns the last millisecond of the tick that holds t.
func (length ticks) last(t sdk.Time) sdk.Time {
	if length == 0 || t <= sdk.MinTime {
		return sdk.MinTime
	}
	return min(t.Truncate(time.Duration(length)).Add(time.Duration(length))-1, sdk.MaxTime)
}

// tickStamp is for a change that has no event time of its own.
func tickStamp(last sdk.Time) sdk.Stamp {
	return sdk.Stamp{Time: min(last, sdk.MaxTime-1), Due: last, Window: sdk.GlobalWindow()}
}

// byKey readies the changes of pairs for a Keyed step.
func byKey[K, V any](t Table[sdk.KV[K, V]]) sdk.PCollection[sdk.KV[K, change[V]]] {
	return transforms.Map(t.changes, func(c change[sdk.KV[K, V]]) sdk.KV[K, change[V]] {
		return sdk.KV[K, change[V]]{Key: c.Row.Key, Value: change[V]{c.Row.Value, c.Weight}}
	}, sdk.Kind("ByKey"))
}

// applyOptions returns the options of the step that holds an operator's state. If that state grows
// without bound, the printed plan says so.
func applyOptions(opts []sdk.Option, endless bool, keeps string, state ...sdk.Option) []sdk.Option {
	opts = append(slices.Concat(opts, state), sdk.Named("Apply"))
	if len(state) > 0 {
		// An aggregate without its map has kept too little to retract from.
		opts = meaning(opts, "%d sorted maps", len(state))
	}
	if endless {
		opts = append(opts, sdk.Note("state grows without bound: it keeps "+keeps))
	}
	return opts
}

// meaning adds the settings that an operator's state is computed with. Checkpoints have the text, so it must stay as it is.
func meaning(opts []sdk.Option, format string, settings ...any) []sdk.Option {
	return append(slices.Clip(opts), sdk.StateMeaning(fmt.Sprintf(format, settings...)))
}

func withKind(opts []sdk.Option, kind string) []sdk.Option {
	return append(slices.Clip(opts), sdk.Kind(kind))
}

func present[T any](v T) transforms.Optional[T] {
	return transforms.Optional[T]{Value: v, Present: true}
}

func keyIf[K, V any](_ *sdk.Pipeline, unique bool) bool { return unique }

func untyped[T any](t Table[T]) relation.Table {
	return relation.New(graph.Collection(t.changes), relation.Traits{Keyed: t.key, AppendOnly: t.appendOnly, Endless: t.endless})
}

func typed[T any](t relation.Table) Table[T] {
	traits := t.Traits()
	return Table[T]{sdk.PCollection[change[T]](t.Changes()), traits.Keyed, traits.AppendOnly, traits.Endless}
}

// Untyped returns the engine's handle of t, for package sql.
func Untyped[T any](t Table[T]) relation.Table { return untyped(t) }

// Typed is the inverse of [Untyped].
func Typed[T any](t relation.Table) Table[T] { return typed[T](t) }
