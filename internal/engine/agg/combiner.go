// Package agg brings rows together by key and window: aggregates, joins, and windows that merge. It serves bounded input and streams alike.
//
// An aggregate has two steps. The local fold, [Partials], sums up what one task sees of each key and slice of time, so that only
// accumulators cross the exchange. The step after it merges those and fires results, in one of four ways: as a Group step if
// there are no windows, from a pane for each key and window, from the panes of windows that merge, or from slices that
// overlapping windows share. [MergeWindows] is the one rule by which windows merge.
//
// The aggregates of tables, in package relation, use the same local fold and the same rule. They keep their slices in a [SliceQueue]
// for each key, and not by shard, because saved state has them so and a savepoint's entries cannot be moved to other keys.
//
// All of it works on pointers to accumulators, and calls typed code only through a [Combiner]. The names of the steps, and
// the field names of the types that are composed here, are part of the format of saved state.
package agg

import (
	"reflect"

	"github.com/penstock-go/penstock/internal/engine/graph"
	"github.com/penstock-go/penstock/internal/engine/mem"
)

// Combiner is a table of the functions of an aggregate. sdk.Combiner, table.Aggregator and SQL's functions all
// come down to one. The zero accumulator stands for no values.
type Combiner struct {
	Acc, Result reflect.Type
	// Add adds value i to accs[i]. An accumulator may be listed many times.
	Add func(accs []mem.Pointer, values mem.View)
	// Change is Add for the rows of a table, whose operators call it in Add's place. It adds value i as many times as
	// the int64 weight i says. A negative weight takes it away, perhaps before it was added.
	Change func(accs []mem.Pointer, values, weights mem.View)
	// Merge and Subtract, which may be nil, must neither change other nor leave acc sharing memory with it that is changed later.
	Merge, Subtract func(acc, other mem.Pointer)
	// Extract sets a result, which may share memory with acc.
	Extract func(result, acc mem.Pointer)
	// Canonical says that a result shares nothing with acc that can change, and needs no [codec.Type.Canonicalize].
	Canonical bool
	// Release, which may be nil, empties the sorted maps that the current key's accumulator has moved into.
	Release func(acc mem.Pointer)
}

// NewCombiner is the typed skin of a Combiner. It takes the fields of an sdk.Combiner.
//
//go:noinline
func NewCombiner[V, A, R any](add func(*A, V), merge, subtract func(*A, A), result func(A) R) Combiner {
	c := Combiner{Acc: reflect.TypeFor[A](), Result: reflect.TypeFor[R]()}
	if add == nil || merge == nil || result == nil {
		return c
	}
	c.Add = func(accs []mem.Pointer, values mem.View) {
		for i, acc := range accs {
			add((*A)(acc), *(*V)(values.At(i)))
		}
	}
	c.Merge = func(acc, other mem.Pointer) { merge((*A)(acc), *(*A)(other)) }
	c.Extract = func(dst, acc mem.Pointer) { *(*R)(dst) = result(*(*A)(acc)) }
	if subtract != nil {
		c.Subtract = func(acc, other mem.Pointer) { subtract((*A)(acc), *(*A)(other)) }
	}
	return c
}

// Check records the mistakes of a Combiner. Its types come first, so that a mistake names them and not a type that is composed of them.
func (c Combiner) Check(p *graph.Pipeline) {
	if c.Add == nil {
		p.Errorf("a Combiner needs Add, Merge and Result")
	}
	p.Type(c.Acc)
	p.Type(c.Result)
}

// Identity returns c with the accumulator for its result.
func (c Combiner) Identity() Combiner {
	c.Result, c.Extract = c.Acc, mem.LayoutOf(c.Acc).Copy
	return c
}

// ofAccumulators returns c for values that are accumulators already.
func (c Combiner) ofAccumulators() Combiner {
	merge := c.Merge
	if merge != nil {
		c.Add = func(accs []mem.Pointer, values mem.View) {
			for i, acc := range accs {
				merge(acc, values.At(i))
			}
		}
	}
	return c
}
