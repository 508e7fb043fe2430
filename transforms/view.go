package transforms

import (
	"fmt"
	"iter"
	"reflect"

	"github.com/penstock-go/penstock/internal/engine/graph"
	"github.com/penstock-go/penstock/internal/engine/index"
	"github.com/penstock-go/penstock/internal/engine/mem"
	"github.com/penstock-go/penstock/sdk"
)

// AsValue returns a side input of a collection that has exactly one element. Any other number fails the run.
func AsValue[T any](in sdk.PCollection[T]) *sdk.View[T] {
	return sdk.NewView(in, func(all []T) (value T, err error) {
		if len(all) != 1 {
			return value, fmt.Errorf("AsValue needs exactly one element, and there are %d", len(all))
		}
		return all[0], nil
	})
}

// AsSlice returns a side input of all the elements of a collection, sorted.
func AsSlice[T any](in sdk.PCollection[T]) *sdk.View[[]T] {
	return sdk.NewView(in, func(all []T) ([]T, error) { return all, nil })
}

// Lookup is a side input that finds values by key. It is not a Go map because keys are equal here as
// they are in a join, also if they hold times, pointers or slices.
type Lookup[K, V any] struct{ table *index.Table }

// Get returns the value of a key.
func (l Lookup[K, V]) Get(key K) (value V, ok bool) {
	if slot := l.table.Find(mem.Pointer(&key)); slot >= 0 {
		return *(*V)(l.table.Value(slot)), true
	}
	return value, false
}

// Len returns the number of keys.
func (l Lookup[K, V]) Len() int { return l.table.Len() }

// All yields the keys and values, in order of key.
func (l Lookup[K, V]) All() iter.Seq2[K, V] {
	return func(yield func(K, V) bool) {
		for slot := range l.table.Slots() {
			if !yield(*(*K)(l.table.Key(slot)), *(*V)(l.table.Value(slot))) {
				return
			}
		}
	}
}

// AsMap returns a side input of pairs by key. A key that comes twice fails the run; for several values
// use AsMap(GroupByKey(in)).
func AsMap[K, V any](in sdk.PCollection[sdk.KV[K, V]]) *sdk.View[Lookup[K, V]] {
	shape := index.NewShape(graph.Input[sdk.KV[K, V]](in).KeyOnly().Key, reflect.TypeFor[V]())
	return sdk.NewView(in, func(all []sdk.KV[K, V]) (Lookup[K, V], error) {
		table := shape.NewTable()
		for i := range all {
			*(*V)(table.Value(table.Insert(mem.Pointer(&all[i].Key)))) = all[i].Value
			if table.Len() == i {
				return Lookup[K, V]{}, fmt.Errorf("AsMap needs each key once, and %+v comes twice; group or combine by key first", all[i].Key)
			}
		}
		return Lookup[K, V]{table}, nil
	})
}
