package graph

import (
	"fmt"
	"reflect"

	"github.com/penstock-go/penstock/internal/engine/codec"
	"github.com/penstock-go/penstock/sdk/driver"
)

// Collection is a handle on an edge of the graph. It is made of pointers alone, so that the compiler needs no
// function to compare each typed form of it.
type Collection handle

type handle = struct {
	p    *Pipeline
	edge *driver.Collection
	typ  *codec.Type
	// windows is nil for a collection that has none.
	windows *Windows
}

// Input returns the collection of an sdk.PCollection[T]. Go lets a program convert that handle to one of any other
// element type, and a skin would then cast elements to a type that they do not have, so this refuses such a handle.
func Input[T any](c handle) Collection { return Collection(c).holding(reflect.TypeFor[T]()) }

func (c Collection) holding(want reflect.Type) Collection {
	// A struct that the engine has composed can stand for a declared one with the same fields.
	if have := c.Elem(); have != want && (want.Kind() != reflect.Struct || !have.AssignableTo(want)) {
		panic(Misuse(fmt.Sprintf("a PCollection of %s, from %s, has been converted to one of %s; convert its elements with transforms.Map",
			TypeName(have), c.edge.Producer.Name, TypeName(want))))
	}
	return c
}

// Pipeline returns the pipeline that c is part of.
func (c Collection) Pipeline() *Pipeline {
	if c.p == nil {
		panic(Misuse("a PCollection is used that no step has produced"))
	}
	return c.p
}

// Edge returns c's place in the graph, from which a transform can find the steps before it.
func (c Collection) Edge() *driver.Collection {
	c.Pipeline()
	return c.edge
}

// Type returns the codec of the elements.
func (c Collection) Type() *codec.Type {
	c.Pipeline()
	return c.typ
}

// Elem returns the Go type of the elements.
func (c Collection) Elem() reflect.Type { return c.Type().Go() }

// Pair returns the parts of the elements, which must be pairs.
func (c Collection) Pair() Pair { return c.Pipeline().Pair(c.Elem()) }

// KeyOnly is [Collection.Pair] with no Value, for a step that never encodes a value apart from its pair. The value's
// type then needs no codec of its own.
func (c Collection) KeyOnly() Pair {
	return Pair{Key: c.Pipeline().KeyType(c.Elem().Field(0).Type), ValueAt: c.Elem().Field(1).Offset}
}

// Bounded reports whether c is finite and is handled as a whole, not as a stream.
func (c Collection) Bounded() bool { return c.Edge().Bounded }

// Whole reports whether c is handled as one piece: it is bounded and has no windows.
func (c Collection) Whole() bool { return c.Bounded() && c.windows == nil }

// Windows returns the description of c's windows.
func (c Collection) Windows() Windows {
	if c.windows == nil {
		return Windows{}
	}
	return *c.windows
}

// WithWindows returns the same elements under another description, and adds no step.
func (c Collection) WithWindows(w Windows) Collection {
	c.windows = nil
	if w.Windowing != nil {
		c.windows = &w
	}
	return c
}

// Unwindowed returns the same elements with no description of their windows. Steps then neither assign windows
// nor keep them apart, and stamps pass through untouched.
func (c Collection) Unwindowed() Collection { return c.WithWindows(Windows{}) }

// Unwindowed is [Collection.Unwindowed] for an sdk.PCollection.
func Unwindowed[C ~handle](c C) C { return C(Collection(c).Unwindowed()) }

// Finite reports whether c is known to end: it is bounded, or so are all its streams.
func (c Collection) Finite() bool {
	return !FromAny(c.Edge(), func(source *driver.Step) bool { return !source.Needs.Finite }, nil)
}

// InArrivalTime reports whether elements of c have the time of their arrival, since their source was given no event time.
func (c Collection) InArrivalTime() bool {
	// A Keyed step, such as a join, may give its output the times of just one of its streams.
	keyed := func(step *driver.Step) bool {
		return step.Kind == driver.Keyed && FromAny(step.Inputs[0], func(source *driver.Step) bool { return !source.ByArrival }, nil)
	}
	return FromAny(c.Edge(), func(source *driver.Step) bool { return source.ByArrival }, keyed)
}

// FromAny reports whether c comes from the source of a stream that matches, by way of no step that hides it. hides may be nil.
func FromAny(c *driver.Collection, matches, hides func(*driver.Step) bool) bool {
	seen := map[*driver.Step]bool{}
	for open := []*driver.Collection{c}; len(open) > 0; open = open[1:] {
		step := open[0].Producer
		if open[0].Bounded || seen[step] || hides != nil && hides(step) {
			continue
		}
		if len(step.Inputs) == 0 && matches(step) {
			return true
		}
		seen[step], open = true, append(open, step.Inputs...)
	}
	return false
}
