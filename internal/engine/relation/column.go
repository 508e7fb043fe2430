package relation

import (
	"reflect"

	"github.com/penstock-go/penstock/internal/engine/mem"
)

// Func is a user's function of one value, in the form that takes many values in one call.
type Func struct {
	Result reflect.Type
	// Apply sets result i from argument i.
	Apply func(results, args mem.View)
}

// NewFunc is the typed skin of a Func.
//
//go:noinline
func NewFunc[In, Out any](fn func(In) Out) Func {
	return Func{reflect.TypeFor[Out](), func(results, args mem.View) {
		for i := range args.Len() {
			*(*Out)(results.At(i)) = fn(*(*In)(args.At(i)))
		}
	}}
}

// column is room for the values that one task computes from a batch.
type column struct {
	layout *mem.Layout
	values mem.Slice
}

func newColumn(typ reflect.Type) *column { return &column{layout: mem.LayoutOf(typ)} }

// take returns room for n values, which still holds those of the last call.
func (c *column) take(n int) mem.View {
	if n > c.values.Len() {
		c.layout.Extend(&c.values, n-c.values.Len())
	}
	return c.layout.View(&c.values).Range(0, n)
}

// open returns f for one task. Its results are valid until its next call.
func (f Func) open() func(args mem.View) mem.View {
	room := newColumn(f.Result)
	return func(args mem.View) mem.View {
		results := room.take(args.Len())
		f.Apply(results, args)
		return results
	}
}
