package sdk

import (
	"reflect"
	"regexp"

	"github.com/penstock-go/penstock/sdk/coder"
	"github.com/penstock-go/penstock/sdk/driver"
)

// KV is a key and a value. Keys are equal when their coder says so: pointers by what they point
// at, times by instant, all NaNs alike, -0 as +0.
type KV[K, V any] struct {
	Key   K
	Value V
}

// PCollection is a handle on an unordered collection of elements, bounded or endless.
// Any number of steps may read it.
type PCollection[T any] struct {
	p       *Pipeline
	edge    *driver.Collection
	windows Windows
}

// Pipeline returns the pipeline that c is part of.
func (c PCollection[T]) Pipeline() *Pipeline {
	if c.p == nil {
		panic(misuse("a PCollection is used that no step has produced"))
	}
	return c.p
}

// Bounded reports whether c is finite and is handled as a whole, not as a stream.
func (c PCollection[T]) Bounded() bool {
	c.Pipeline()
	return c.edge.Bounded
}

// Finite reports whether c is known to end: it is bounded, or its streams are all [Source.Finite].
func (c PCollection[T]) Finite() bool {
	c.Pipeline()
	return !fromAny(c.edge, func(source *driver.Step) bool { return !source.Needs.Finite }, nil)
}

// InArrivalTime reports whether elements of c have the time of their arrival, since their source was given no [EventTime].
func (c PCollection[T]) InArrivalTime() bool {
	c.Pipeline()
	// A Keyed step, such as a join, may give its output the times of just one of its streams.
	keyed := func(step *driver.Step) bool {
		return step.Kind == driver.Keyed && fromAny(step.Inputs[0], func(source *driver.Step) bool { return !source.ByArrival }, nil)
	}
	return fromAny(c.edge, func(source *driver.Step) bool { return source.ByArrival }, keyed)
}

// fromAny reports whether c comes from the source of a stream that matches, by way of no step that hides it. hides may be nil.
func fromAny(c *driver.Collection, matches, hides func(*driver.Step) bool) bool {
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

// Edge returns c's place in the graph, from which a transform can find the steps before it. It must not be changed.
func (c PCollection[T]) Edge() *driver.Collection {
	c.Pipeline()
	return c.edge
}

// stepBuilder adds one step. Between newStep and finish, errors are reported under the step's name.
type stepBuilder struct {
	p    *Pipeline
	step *driver.Step
	// opts are those not yet taken.
	opts []Option
	// bounded and windows are those of the outputs.
	bounded bool
	windows Windows
	// extras has one entry for each output that is not the main one.
	extras []extraOutput
	leave  func()
}

func newStep(p *Pipeline, kind driver.Kind, name string, opts []Option) *stepBuilder {
	opts, leave := p.Composite(name, opts)
	step := &driver.Step{Name: p.scope.path, Place: userPlace(), Kind: kind}
	notes, opts := TakeOptions[note](opts)
	for _, text := range notes {
		step.Notes = append(step.Notes, string(text))
	}
	step.State.Meaning = p.scope.meaning
	launcher, opts := TakeOption(opts, inLauncher(false))
	local, opts := TakeOption(opts, localFiles(false))
	passes, opts := TakeOption(opts, passesThrough(false))
	step.Needs.PassesThrough = bool(passes)
	step.Needs.Launcher, step.Needs.LocalFiles = bool(launcher), bool(local)
	origins, opts := TakeOption(opts, withOrigins(false))
	step.Needs.Origins = bool(origins)
	if whole, rest := TakeOption(opts, inWholeTicks(false)); whole {
		step.Tick, opts = p.Tick(), rest
	}
	return &stepBuilder{p: p, step: step, opts: opts, bounded: true, leave: leave}
}

func (b *stepBuilder) owns(p *Pipeline) bool {
	if p != b.p {
		b.p.Errorf("an input or option belongs to another pipeline")
	}
	return p == b.p
}

func addInput[T any](b *stepBuilder, in PCollection[T]) {
	b.addEdge(in.Pipeline(), in.edge, in.windows)
}

func (b *stepBuilder) addEdge(p *Pipeline, edge *driver.Collection, windows Windows) {
	b.owns(p)
	b.step.Inputs = append(b.step.Inputs, edge)
	b.bounded = b.bounded && edge.Bounded
	b.step.Tick = max(b.step.Tick, edge.Producer.Tick)
	b.windows = windows
}

// importPath matches what reflect puts before the package names in type arguments.
var importPath = regexp.MustCompile(`[\w./~-]+/`)

func addOutput[T any](b *stepBuilder) PCollection[T] {
	values := CoderFor[T](b.p)
	edge := b.newEdge(reflect.TypeFor[T]().String(), schemaOf(values), func() driver.Batch { return &batch[T]{coder: values} })
	edge.Upgrade = func(schema string) (*driver.Upgrade, error) { return upgradeBlocks(values, schema) }
	return PCollection[T]{p: b.p, edge: edge, windows: b.windows}
}

func (b *stepBuilder) newEdge(typeName, schema string, newBatch func() driver.Batch) *driver.Collection {
	edge := &driver.Collection{
		ID:       len(b.p.graph.Collections),
		Producer: b.step,
		Type:     importPath.ReplaceAllString(typeName, ""),
		Schema:   schema,
		Bounded:  b.bounded,
		NewBatch: newBatch,
	}
	b.p.graph.Collections = append(b.p.graph.Collections, edge)
	b.step.Outputs = append(b.step.Outputs, edge)
	return edge
}

func schemaOf[T any](c *coder.Coder[T]) string {
	if c == nil {
		return ""
	}
	return c.Schema()
}

// attachment is an option that wires something to a step: an output, a view or dead letters.
type attachment interface {
	Option
	attach(b *stepBuilder)
}

// attach wires the options of type A. The main output must have been added.
func attach[A attachment](b *stepBuilder) {
	var attachments []A
	attachments, b.opts = TakeOptions[A](b.opts)
	for _, a := range attachments {
		a.attach(b)
	}
}

// finish adds the step to the graph, with operators that share nothing.
func (b *stepBuilder) finish(newOperator func(*Context) driver.Operator) {
	b.finishShared(func([]*driver.Env) func(*Context) driver.Operator { return newOperator })
}

// finishShared is finish for operators that share something, which share makes for each run.
func (b *stepBuilder) finishShared(share func(envs []*driver.Env) func(*Context) driver.Operator) {
	b.step.New = func(envs ...*driver.Env) []driver.Operator {
		newOperator := share(envs)
		operators := make([]driver.Operator, len(envs))
		for i, env := range envs {
			operators[i] = newOperator(newContext(env, b.step, b.extras))
		}
		return operators
	}
	b.takeLateness()
	keeps, opts := TakeOption(b.opts, keepsKeys(false))
	b.step.KeepsKeys, b.opts = bool(keeps), opts
	b.p.RefuseOptions(b.opts)
	for _, in := range b.step.Inputs {
		in.Readers = append(in.Readers, b.step)
	}
	b.step.ID = len(b.p.graph.Steps)
	b.p.graph.Steps = append(b.p.graph.Steps, b.step)
	b.p.stepScopes = append(b.p.stepScopes, b.p.scope)
	b.leave()
}
