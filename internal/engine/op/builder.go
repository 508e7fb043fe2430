package op

import (
	"github.com/penstock-go/penstock/internal/engine/graph"
	"github.com/penstock-go/penstock/sdk/driver"
)

// Builder adds one step whose operators have a [Context].
type Builder struct {
	*graph.Builder
	// outputs has the option of each output that has one, by index. letters is the index of the dead letters, or 0.
	outputs map[int]*Output
	letters int
	records *letterRecords
}

// NewStep opens a step: see [graph.NewStep].
func NewStep(p *graph.Pipeline, kind driver.Kind, name string, opts []graph.Option) *Builder {
	return &Builder{Builder: graph.NewStep(p, kind, name, opts), outputs: map[int]*Output{}}
}

// Attach wires the options that are an [Output], a [View] or [DeadLetters]. The main output must have been added.
func (b *Builder) Attach() {
	var rest []graph.Option
	for _, opt := range b.Options {
		if output, ok := graph.AsHandle[Output](opt); ok {
			output.attach(b)
		} else if view, ok := graph.AsHandle[View](opt); ok {
			view.attach(b)
		} else if letters, ok := graph.AsHandle[DeadLetters](opt); ok {
			letters.attach(b)
		} else {
			rest = append(rest, opt)
		}
	}
	b.Options = rest
}

// AttachDeadLetters is [Builder.Attach] for a step that can have neither outputs nor views.
func (b *Builder) AttachDeadLetters() {
	var all []*DeadLetters
	all, b.Options = graph.TakeHandles[DeadLetters](b.Options)
	for _, letters := range all {
		letters.attach(b)
	}
}

// Finish adds the step to the graph, with operators that share nothing.
func (b *Builder) Finish(newOperator func(*Context) driver.Operator) {
	b.FinishShared(func([]*driver.Env) func(*Context) driver.Operator { return newOperator })
}

// FinishShared is [Builder.Finish] for operators that share something, which share makes for each run.
func (b *Builder) FinishShared(share func(envs []*driver.Env) func(*Context) driver.Operator) {
	b.takeLateness()
	b.Builder.Finish(func(envs ...*driver.Env) []driver.Operator {
		newOperator := share(envs)
		operators := make([]driver.Operator, len(envs))
		for i, env := range envs {
			operators[i] = newOperator(b.newContext(env))
		}
		return operators
	})
}

func (b *Builder) newContext(env *driver.Env) *Context {
	ctx := &Context{Context: env.Context, env: env, step: b.Step, watermark: driver.MinTime, views: make([]driver.ViewValue, len(b.Step.Views))}
	for i := range b.Step.Outputs {
		ctx.outlets, ctx.outputs = append(ctx.outlets, newOutlet(ctx, i)), append(ctx.outputs, b.outputs[i])
	}
	if b.records != nil {
		ctx.letters = &letterBox{ctx.outlets[b.letters], b.records}
	}
	return ctx
}
