package sdk

import (
	"github.com/penstock-go/penstock/internal/engine/op"
)

// Emitter takes the output of a step. It is valid only during the call that it was passed to.
// An element must not be changed once it has been emitted. After the run has failed, an Emitter
// discards what it is given, so code that emits without end should watch its Context.
type Emitter[T any] op.Outlet

// Emit outputs v with the stamp of the current element.
func (e *Emitter[T]) Emit(v T) {
	values := (*[]T)((*op.Outlet)(e).Slice())
	*values = append(*values, v)
	(*op.Outlet)(e).Inherit()
}

// EmitAll is Emit for each of values.
func (e *Emitter[T]) EmitAll(values []T) {
	out := (*op.Outlet)(e)
	for emitted := (*[]T)(out.Slice()); len(values) > 0; {
		n := min(len(values), out.Room())
		*emitted, values = append(*emitted, values[:n]...), values[n:]
		out.InheritAll(n)
	}
}

// EmitAt outputs v with an event time of its own. In a stream it is due no earlier than the current
// element, so a time in the past can make it late; declare a stream's times at its source.
// v stays in the current window, whatever its time, until the output is put in windows anew.
func (e *Emitter[T]) EmitAt(v T, t Time) {
	values := (*[]T)((*op.Outlet)(e).Slice())
	*values = append(*values, v)
	(*op.Outlet)(e).StampAt(t)
}

// EmitStamped outputs v with a whole stamp of its own. It is for authors of transforms, who must not
// make v due before the elements that it comes from. The global window is GlobalWindow(), not zero.
func (e *Emitter[T]) EmitStamped(v T, stamp Stamp) {
	values := (*[]T)((*op.Outlet)(e).Slice())
	*values = append(*values, v)
	(*op.Outlet)(e).Stamp(&stamp)
}

// OneEach returns n zero outputs to fill in, within [DoFn.ProcessBatch], where n is the length of
// the input. Each gets the stamp of the input at its index. Emit nothing else in that call.
func (e *Emitter[T]) OneEach(n int) []T { return *(*op.Outlet)(e).OneEach(n).Typed().(*[]T) }
