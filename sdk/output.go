package sdk

import "errors"

// extraOutput is an output of a step beside its main one.
type extraOutput struct {
	handle Option
	index  int
	open   func(*Context)
}

// Output is a further output of a ParDo, Group or Keyed step. Pass it to one step as an option.
type Output[T any] struct {
	collection PCollection[T]
}

// NewOutput returns an output that no step has yet.
func NewOutput[T any]() *Output[T] { return new(Output[T]) }

// OptionName implements Option.
func (*Output[T]) OptionName() string { return "Output" }

func (o *Output[T]) attach(b *stepBuilder) {
	if o.collection.p != nil {
		b.p.Errorf("an Output belongs to one step, and this one is taken by %s", o.collection.edge.Producer.Name)
		return
	}
	index := len(b.step.Outputs)
	o.collection = addOutput[T](b)
	b.extras = append(b.extras, extraOutput{o, index, func(ctx *Context) { newEmitter[T](ctx, index) }})
}

// Collection returns what the step emits to o.
func (o *Output[T]) Collection() PCollection[T] {
	if o.collection.p == nil {
		panic(misuse("an Output has no collection until it is passed to a step as an option"))
	}
	return o.collection
}

// Emit outputs v with the time, window and pane of the current element.
func (o *Output[T]) Emit(ctx *Context, v T) { o.Emitter(ctx).Emit(v) }

// Emitter returns the emitter of o, for the other ways to emit.
func (o *Output[T]) Emitter(ctx *Context) *Emitter[T] {
	for _, extra := range ctx.extras {
		if extra.handle == Option(o) {
			return ctx.outlets[extra.index].typed.(*Emitter[T])
		}
	}
	panic(errors.New("an Output is used in a step that was not given it as an option"))
}
