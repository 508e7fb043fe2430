package op

import (
	"slices"

	"github.com/penstock-go/penstock/internal/engine/batch"
	"github.com/penstock-go/penstock/internal/engine/graph"
	"github.com/penstock-go/penstock/sdk/driver"
)

// Flatten returns the union of one or more collections of one type, which must be windowed alike.
func Flatten(ins ...graph.Collection) graph.Collection {
	if len(ins) == 0 {
		panic(graph.Misuse("Flatten needs at least one collection"))
	}
	ins = slices.Clone(ins)
	if slices.ContainsFunc(ins, func(in graph.Collection) bool { return in.Windows().Assigned }) {
		for i, in := range ins {
			ins[i] = AssignWindows(in)
		}
	}
	b := NewStep(ins[0].Pipeline(), driver.Flatten, "Flatten", nil)
	for i, in := range ins {
		b.AddInput(in)
		if first, this := ins[0].Windows().Describe(), in.Windows().Describe(); this != first {
			b.P.Errorf("the inputs are windowed differently: the first has %s, and number %d has %s", first, i+1, this)
		}
	}
	out := b.AddOutput(ins[0].Elem())
	b.Finish(func(ctx *Context) driver.Operator { return &flattenOperator{ctx: ctx} })
	return out
}

type flattenOperator struct {
	Inert
	ctx *Context
}

func (o *flattenOperator) Process(in driver.Batch) error {
	o.ctx.Out().Forward(batch.Of(in))
	return o.ctx.failure
}
