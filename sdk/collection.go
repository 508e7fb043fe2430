package sdk

import (
	"reflect"

	"github.com/penstock-go/penstock/internal/engine/graph"
	"github.com/penstock-go/penstock/internal/engine/mem"
	"github.com/penstock-go/penstock/internal/engine/op"
)

// KV is a key and a value. Keys are equal when their coder says so: pointers by what they point
// at, times by instant, all NaNs alike, -0 as +0.
type KV[K, V any] struct {
	Key   K
	Value V
}

// PCollection is a handle on an unordered collection of elements, bounded or endless.
// Any number of steps may read it.
type PCollection[T any] graph.Collection

// Pipeline returns the pipeline that c is part of.
func (c PCollection[T]) Pipeline() *Pipeline { return (*Pipeline)(graph.Collection(c).Pipeline()) }

// Bounded reports whether c is finite and is handled as a whole, not as a stream.
func (c PCollection[T]) Bounded() bool { return graph.Collection(c).Bounded() }

// Create returns a bounded collection of values, which must not be changed afterwards. On a cluster
// they come from the worker's own call of the build function.
func Create[T any](p *Pipeline, values []T, opts ...Option) PCollection[T] {
	return PCollection[T](op.Create(p.engine(), reflect.TypeFor[T](), *(*mem.Slice)(mem.Pointer(&values)), opts...))
}

// Empty returns a bounded collection with no elements. A transform can return it after Errorf.
func Empty[T any](p *Pipeline) PCollection[T] {
	return PCollection[T](op.Empty(p.engine(), reflect.TypeFor[T]()))
}

// Flatten returns the union of one or more collections, which must be windowed alike.
// It is bounded if they all are.
func Flatten[T any](ins ...PCollection[T]) PCollection[T] {
	all := make([]graph.Collection, len(ins))
	for i, in := range ins {
		all[i] = graph.Input[T](in)
	}
	return PCollection[T](op.Flatten(all...))
}
