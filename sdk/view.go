package sdk

import (
	"github.com/penstock-go/penstock/internal/engine/batch"
	"github.com/penstock-go/penstock/internal/engine/graph"
	"github.com/penstock-go/penstock/internal/engine/mem"
	"github.com/penstock-go/penstock/internal/engine/op"
)

// View is a side input: a bounded collection that steps read whole, as a V. Pass it as an option to
// each ParDo, Group or Keyed step that reads it; these wait until it is complete. It is built once in
// each process, held in memory and shared, so it must not be changed.
type View[V any] op.View

// NewView returns a view that build makes from all the elements of in, whatever their windows.
// They come sorted, so the view is the same in every run.
func NewView[T, V any](in PCollection[T], build func(all []T) (V, error)) *View[V] {
	return (*View[V])(op.NewView(graph.Input[T](in), func(all *batch.Batch) (mem.Pointer, error) {
		value, err := build(*all.Typed().(*[]T))
		return mem.Pointer(&value), err
	}))
}

// OptionName implements Option.
func (*View[V]) OptionName() string { return "View" }

// Get returns the view's value.
func (v *View[V]) Get(ctx *Context) V { return *(*V)((*op.View)(v).Get(ctx.engine())) }
