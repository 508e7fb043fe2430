package sdk

import (
	"reflect"
	"time"

	"github.com/penstock-go/penstock/internal/engine/codec"
	"github.com/penstock-go/penstock/internal/engine/graph"
	"github.com/penstock-go/penstock/sdk/coder"
	"github.com/penstock-go/penstock/sdk/driver"
)

// DefaultTick is the tick of a pipeline that has no batch interval.
const DefaultTick = graph.DefaultTick

// Settings are the choices of a run that shape the graph.
type Settings struct {
	// BatchInterval is 0 for none, or a whole number of milliseconds.
	BatchInterval time.Duration
	// Parallelism is the number of workers, or 0 if it is not known.
	Parallelism int
	// Distributed says that steps may run in other processes. The runners on Beam set it.
	Distributed bool
}

// Pipeline is a graph being built. It is for one goroutine, and only during the build function.
type Pipeline graph.Pipeline

func (p *Pipeline) engine() *graph.Pipeline { return (*graph.Pipeline)(p) }

// BuildError is a mistake in building a pipeline. It has the place of the user's call, the step, and the cause.
type BuildError = driver.BuildError

// Build calls build and returns the graph, or every mistake found in it. Runners call it.
func Build(build func(*Pipeline), settings Settings) (*driver.Graph, error) {
	return graph.Build(func(p *graph.Pipeline) { build((*Pipeline)(p)) }, graph.Settings(settings))
}

// Settings returns the settings of the run.
func (p *Pipeline) Settings() Settings { return Settings(p.engine().Settings()) }

// Tick returns the batch interval, or DefaultTick if there is none.
func (p *Pipeline) Tick() time.Duration { return p.engine().Tick() }

// Errorf records a mistake in the current scope. Building goes on, so that all are reported
// together, and the pipeline will not run.
func (p *Pipeline) Errorf(format string, args ...any) { p.engine().Errorf(format, args...) }

// Scope puts the steps added until leave is called under a name:
//
//	defer p.Scope("enrich")()
func (p *Pipeline) Scope(name string) (leave func()) {
	_, leave = p.Composite("Scope", []Option{Named(name)})
	return leave
}

// Composite opens the scope of a transform made of several steps. The scope is named by a [Named]
// or [Kind] among opts, or else by kind. It also takes [StateMeaning], and returns the other options.
func (p *Pipeline) Composite(kind string, opts []Option) (rest []Option, leave func()) {
	return p.engine().Composite(kind, opts)
}

// RefuseOptions records a build error for each option that a transform has left over.
func (p *Pipeline) RefuseOptions(opts []Option) { p.engine().RefuseOptions(opts) }

// PerPipeline returns the pipeline's one value of type T, which starts as zero. It lets the calls of a
// connector know of each other; T should be a type of the connector's own.
func PerPipeline[T any](p *Pipeline) *T { return p.engine().Shared(reflect.TypeFor[T]()).(*T) }

// UseCoder gives the pipeline the encoding of a type whose coder cannot be derived, or should not be.
// It holds for the steps added after it, also where the type is part of another.
func UseCoder(p *Pipeline, custom coder.Custom) { p.engine().UseCodec(codec.Custom(custom)) }

// CoderFor returns the pipeline's coder of T. If there can be none, it records why, once, and returns nil.
func CoderFor[T any](p *Pipeline) *coder.Coder[T] {
	return (*coder.Coder[T])(usable(p.engine().Type(reflect.TypeFor[T]())))
}

// KeyCoderFor is CoderFor for a type whose values are compared or hashed.
func KeyCoderFor[K any](p *Pipeline) *coder.Coder[K] {
	return (*coder.Coder[K])(usable(p.engine().KeyType(reflect.TypeFor[K]())))
}

func usable(t *codec.Type) *codec.Type {
	if t.Err() != nil {
		return nil
	}
	return t
}
