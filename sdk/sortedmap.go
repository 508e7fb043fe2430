package sdk

import (
	"iter"
	"reflect"

	"github.com/penstock-go/penstock/internal/engine/index"
	"github.com/penstock-go/penstock/internal/engine/mem"
	"github.com/penstock-go/penstock/internal/engine/state"
)

// SortedMap is state of a Keyed step that can grow large: an ordered map for each key and window,
// whose entries are saved one by one. Keys are in their coder's order: numbers by value, strings by
// bytes, structs field by field. Pass it to the step as an option.
type SortedMap[K, V any] state.Map

// NewSortedMap returns a map whose saved entries go under name.
func NewSortedMap[K, V any](p *Pipeline, name string) *SortedMap[K, V] {
	return (*SortedMap[K, V])(state.NewMap(p.engine(), name, reflect.TypeFor[K](), reflect.TypeFor[V](), nil))
}

// NewSortedMapFunc is [NewSortedMap] with keys in the order of compare, and in their coder's order where it
// finds them equal. compare must give 0 for equal keys.
func NewSortedMapFunc[K, V any](p *Pipeline, name string, compare func(a, b K) int) *SortedMap[K, V] {
	var order index.Order
	if compare != nil {
		order = func(a, b mem.Pointer) int { return compare(*(*K)(a), *(*K)(b)) }
	}
	return (*SortedMap[K, V])(state.NewMap(p.engine(), name, reflect.TypeFor[K](), reflect.TypeFor[V](), order))
}

// OptionName implements Option.
func (*SortedMap[K, V]) OptionName() string { return "SortedMap" }

// Of returns the entries of the current key, which are valid during the current call.
func (m *SortedMap[K, V]) Of(ctx *Context) *Entries[K, V] {
	return (*Entries[K, V])((*state.Map)(m).Of(ctx.engine()))
}

// Entries is the current key's part of a [SortedMap]. A value that holds pointers, slices or maps
// must be Put again after a change. The map may be changed while it is ranged over.
type Entries[K, V any] state.Entries

// Len returns the number of entries.
func (e *Entries[K, V]) Len() int { return (*state.Entries)(e).Len() }

// Get returns the value of a key.
func (e *Entries[K, V]) Get(key K) (value V, ok bool) {
	if found := (*state.Entries)(e).Get(mem.Pointer(&key)); found != nil {
		return *(*V)(found), true
	}
	return value, false
}

// Put sets the value of a key.
func (e *Entries[K, V]) Put(key K, value V) {
	*(*V)((*state.Entries)(e).Put(mem.Pointer(&key))) = value
}

// Delete removes a key, if it is there.
func (e *Entries[K, V]) Delete(key K) { (*state.Entries)(e).Delete(mem.Pointer(&key)) }

// Clear removes every entry.
func (e *Entries[K, V]) Clear() { (*state.Entries)(e).Clear() }

// First returns the entry with the least key.
func (e *Entries[K, V]) First() (key K, value V, ok bool) {
	return entryAt[K, V]((*state.Entries)(e).First())
}

// Last returns the entry with the greatest key.
func (e *Entries[K, V]) Last() (key K, value V, ok bool) {
	return entryAt[K, V]((*state.Entries)(e).Last())
}

func entryAt[K, V any](at state.Cursor) (key K, value V, ok bool) {
	if at.Key == nil {
		return key, value, false
	}
	return *(*K)(at.Key), *(*V)(at.Value), true
}

// All yields the entries in ascending order.
func (e *Entries[K, V]) All() iter.Seq2[K, V] {
	return func(yield func(K, V) bool) { walk((*state.Entries)(e).First(), yield) }
}

// From yields the entries whose keys are at least key, in ascending order.
func (e *Entries[K, V]) From(key K) iter.Seq2[K, V] {
	return func(yield func(K, V) bool) { walk((*state.Entries)(e).From(mem.Pointer(&key)), yield) }
}

// Backward yields the entries in descending order.
func (e *Entries[K, V]) Backward() iter.Seq2[K, V] {
	return func(yield func(K, V) bool) { walk((*state.Entries)(e).Last(), yield) }
}

// Before yields the entries whose keys are less than key, in descending order.
func (e *Entries[K, V]) Before(key K) iter.Seq2[K, V] {
	return func(yield func(K, V) bool) { walk((*state.Entries)(e).Before(mem.Pointer(&key)), yield) }
}

func walk[K, V any](at state.Cursor, yield func(K, V) bool) {
	for at.Key != nil {
		key := *(*K)(at.Key)
		if !yield(key, *(*V)(at.Value)) {
			return
		}
		at.Step(mem.Pointer(&key))
	}
}
