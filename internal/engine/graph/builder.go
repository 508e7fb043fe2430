package graph

import (
	"reflect"

	"github.com/penstock-go/penstock/internal/engine/batch"
	"github.com/penstock-go/penstock/internal/engine/codec"
	"github.com/penstock-go/penstock/internal/engine/fault"
	"github.com/penstock-go/penstock/sdk/driver"
)

// Builder adds one step. Between [NewStep] and [Builder.Finish], errors are reported under the step's name.
type Builder struct {
	P    *Pipeline
	Step *driver.Step
	// Options are those not yet taken.
	Options []Option
	// Bounded and Windows are those of the outputs. They follow from the inputs unless the primitive sets them.
	Bounded bool
	Windows Windows
	leave   func()
}

// NewStep opens a step, which is named by its options or else by name.
func NewStep(p *Pipeline, kind driver.Kind, name string, opts []Option) *Builder {
	opts, leave := p.Composite(name, opts)
	step := &driver.Step{Name: p.scope.path, Place: fault.UserPlace(), Kind: kind}
	notes, opts := TakeOptions[Note](opts)
	for _, text := range notes {
		step.Notes = append(step.Notes, string(text))
	}
	step.State.Meaning = p.scope.meaning
	step.Needs.Launcher, opts = TakeFlag[InLauncher](opts)
	step.Needs.LocalFiles, opts = TakeFlag[LocalFiles](opts)
	step.Needs.PassesThrough, opts = TakeFlag[PassesThrough](opts)
	step.Needs.Origins, opts = TakeFlag[WithOrigins](opts)
	step.Needs.LargeElements, opts = TakeFlag[LargeElements](opts)
	step.KeepsKeys, opts = TakeFlag[KeepsKeys](opts)
	whole, opts := TakeFlag[InWholeTicks](opts)
	if whole {
		step.Tick = p.Tick()
	}
	return &Builder{P: p, Step: step, Options: opts, Bounded: true, leave: leave}
}

// Owns reports whether p is the step's pipeline, and records a mistake if it is not.
func (b *Builder) Owns(p *Pipeline) bool {
	if p != b.P {
		b.P.Errorf("an input or option belongs to another pipeline")
	}
	return p == b.P
}

// AddInput makes the step read a collection.
func (b *Builder) AddInput(in Collection) {
	b.Owns(in.Pipeline())
	b.Step.Inputs = append(b.Step.Inputs, in.edge)
	b.Bounded = b.Bounded && in.edge.Bounded
	b.Step.Tick = max(b.Step.Tick, in.edge.Producer.Tick)
	b.Windows = in.Windows()
}

// AddOutput gives the step an output. The first is its main one.
func (b *Builder) AddOutput(elem reflect.Type) Collection { return b.AddOutputOf(b.P.Type(elem)) }

// AddOutputOf is [Builder.AddOutput] for elements that keep the encoding of an earlier collection.
func (b *Builder) AddOutputOf(typ *codec.Type) Collection {
	edge := &driver.Collection{
		ID:       len(b.P.graph.Collections),
		Producer: b.Step,
		Type:     TypeName(typ.Go()),
		Schema:   typ.Schema(),
		Bounded:  b.Bounded,
		NewBatch: func() driver.Batch { return batch.New(typ) },
		Upgrade:  func(schema string) (*driver.Upgrade, error) { return upgradeBlocks(typ, schema) },
	}
	b.P.graph.Collections = append(b.P.graph.Collections, edge)
	b.Step.Outputs = append(b.Step.Outputs, edge)
	return Collection{p: b.P, edge: edge, typ: typ}.WithWindows(b.Windows)
}

// Finish refuses the options that are left, and adds the step to the graph.
func (b *Builder) Finish(newOperators func(envs ...*driver.Env) []driver.Operator) {
	b.Step.New = newOperators
	b.P.RefuseOptions(b.Options)
	for _, in := range b.Step.Inputs {
		in.Readers = append(in.Readers, b.Step)
	}
	b.Step.ID = len(b.P.graph.Steps)
	b.P.graph.Steps = append(b.P.graph.Steps, b.Step)
	b.P.stepScopes = append(b.P.stepScopes, b.P.scope)
	b.leave()
}
