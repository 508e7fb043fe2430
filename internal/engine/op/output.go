package op

import (
	"errors"
	"reflect"

	"github.com/penstock-go/penstock/internal/engine/graph"
)

// Output is a further output of a step, which is given to that step as an option.
type Output struct {
	elem       reflect.Type
	collection *graph.Collection
}

// NewOutput returns an output of a type that no step has yet.
func NewOutput(elem reflect.Type) *Output { return &Output{elem: elem} }

// OptionName implements [graph.Option].
func (*Output) OptionName() string { return "Output" }

// Elem returns the type of the elements.
func (o *Output) Elem() reflect.Type { return o.elem }

func (o *Output) attach(b *Builder) {
	switch {
	case o.elem == nil:
		b.P.Errorf("an Output is the zero value; make it with sdk.NewOutput")
	case o.collection != nil:
		b.P.Errorf("an Output belongs to one step, and this one is taken by %s", o.collection.Edge().Producer.Name)
	default:
		b.outputs[len(b.Step.Outputs)] = o
		o.collection = new(b.AddOutput(o.elem))
	}
}

// Collection returns what the step emits to o.
func (o *Output) Collection() graph.Collection {
	if o.collection == nil {
		panic(graph.Misuse("an Output has no collection until it is passed to a step as an option"))
	}
	return *o.collection
}

// Of returns the outlet of o in an operator.
func (o *Output) Of(ctx *Context) *Outlet {
	for i, output := range ctx.outputs {
		if output == o {
			return ctx.outlets[i]
		}
	}
	panic(errors.New("an Output is used in a step that was not given it as an option"))
}
