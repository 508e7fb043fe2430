package sdk

import (
	"reflect"

	"github.com/penstock-go/penstock/internal/engine/op"
)

// Output is a further output of a ParDo, Group or Keyed step. Pass it to one step as an option.
type Output[T any] op.Output

// NewOutput returns an output that no step has yet.
func NewOutput[T any]() *Output[T] { return (*Output[T])(op.NewOutput(reflect.TypeFor[T]())) }

// OptionName implements Option.
func (*Output[T]) OptionName() string { return "Output" }

// Collection returns what the step emits to o.
func (o *Output[T]) Collection() PCollection[T] { return PCollection[T]((*op.Output)(o).Collection()) }

// Emit outputs v with the time, window and pane of the current element.
func (o *Output[T]) Emit(ctx *Context, v T) { o.Emitter(ctx).Emit(v) }

// Emitter returns the emitter of o, for the other ways to emit.
func (o *Output[T]) Emitter(ctx *Context) *Emitter[T] {
	return (*Emitter[T])((*op.Output)(o).Of(ctx.engine()))
}
