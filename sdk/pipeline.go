package sdk

import (
	"errors"
	"fmt"
	"reflect"
	"time"

	"github.com/penstock-go/penstock/sdk/coder"
	"github.com/penstock-go/penstock/sdk/driver"
)

// DefaultTick is the tick of a pipeline that has no batch interval.
const DefaultTick = time.Second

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
type Pipeline struct {
	settings Settings
	graph    driver.Graph
	scope    *scope
	// stepScopes are indexed like the graph's steps.
	stepScopes []*scope
	errs       []error
	checks     []func()
	customs    []coder.Custom
	coders     map[reflect.Type]cachedCoder
	metrics    map[string]metric
	shared     map[reflect.Type]any
	late       lateSteps
}

// Build calls build and returns the graph, or every mistake found in it. Runners call it.
func Build(build func(*Pipeline), settings Settings) (*driver.Graph, error) {
	if interval := settings.BatchInterval; interval < 0 || interval%time.Millisecond != 0 {
		return nil, fmt.Errorf("batch interval %v is not a positive, whole number of milliseconds", interval)
	}
	p := &Pipeline{
		settings: settings,
		scope:    newScope(nil, ""),
		coders:   map[reflect.Type]cachedCoder{},
		metrics:  map[string]metric{},
		shared:   map[reflect.Type]any{},
		late:     lateSteps{map[*driver.Step][]*Lateness{}, map[*driver.Step][]lookAhead{}, map[*driver.Step]func(lateUse) bool{}},
	}
	p.graph.Tick = p.Tick()
	p.run(build)
	if len(p.errs) > 0 {
		return nil, errors.Join(p.errs...)
	}
	p.describeSiblings()
	p.settleLateness()
	p.askForOrigins()
	return &p.graph, nil
}

// misuse is the panic of a call that has no pipeline to report to.
type misuse string

func (p *Pipeline) run(build func(*Pipeline)) {
	defer func() {
		switch cause := recover().(type) {
		case nil:
		case misuse:
			p.Errorf("%s", string(cause))
		default:
			p.Errorf("%w", panicError(cause))
		}
	}()
	build(p)
	for _, check := range p.checks {
		check()
	}
}

// Settings returns the settings of the run.
func (p *Pipeline) Settings() Settings { return p.settings }

// Tick returns the batch interval, or DefaultTick if there is none.
func (p *Pipeline) Tick() time.Duration {
	if p.settings.BatchInterval > 0 {
		return p.settings.BatchInterval
	}
	return DefaultTick
}

// BuildError is a mistake in building a pipeline.
type BuildError struct {
	// Place is the file and line of the user's call.
	Place string
	// Step is the step or scope concerned, if any.
	Step string
	Err  error
}

func (e *BuildError) Error() string {
	if e.Step == "" {
		return fmt.Sprintf("%s: %v", e.Place, e.Err)
	}
	return fmt.Sprintf("%s: %s: %v", e.Place, e.Step, e.Err)
}

func (e *BuildError) Unwrap() error { return e.Err }

// Errorf records a mistake in the current scope. Building goes on, so that all are reported
// together, and the pipeline will not run.
func (p *Pipeline) Errorf(format string, args ...any) {
	mistake := &BuildError{Place: userPlace(), Step: p.scope.path, Err: fmt.Errorf(format, args...)}
	// The steps of a composite transform may each find the same fault in one call.
	if last := p.lastError(); last == nil || last.Place != mistake.Place || last.Err.Error() != mistake.Err.Error() {
		p.errs = append(p.errs, mistake)
	}
}

func (p *Pipeline) lastError() (last *BuildError) {
	if n := len(p.errs); n > 0 {
		errors.As(p.errs[n-1], &last)
	}
	return last
}

// Empty returns a bounded collection with no elements. A transform can return it after Errorf.
func Empty[T any](p *Pipeline) PCollection[T] {
	return Create[T](p, nil, Kind("Empty"))
}

// PerPipeline returns the pipeline's one value of type T, which starts as zero. It lets the calls of a
// connector know of each other; T should be a type of the connector's own.
func PerPipeline[T any](p *Pipeline) *T {
	typ := reflect.TypeFor[T]()
	if p.shared[typ] == nil {
		p.shared[typ] = new(T)
	}
	return p.shared[typ].(*T)
}

type cachedCoder interface{ Schema() string }

// UseCoder gives the pipeline the encoding of a type whose coder cannot be derived, or should not be.
// It holds for the steps added after it, also where the type is part of another.
func UseCoder(p *Pipeline, custom coder.Custom) {
	p.customs = append(p.customs, custom)
	clear(p.coders)
}

// CoderFor returns the pipeline's coder of T. If there can be none, it records why, once, and returns nil.
func CoderFor[T any](p *Pipeline) *coder.Coder[T] {
	typ := reflect.TypeFor[T]()
	if cached, ok := p.coders[typ]; ok {
		return cached.(*coder.Coder[T])
	}
	derived, err := coder.For[T](p.customs...)
	if err != nil {
		p.errorOncePerPlace(err)
	}
	p.coders[typ] = derived
	return derived
}

// errorOncePerPlace keeps a composite transform from reporting one bad type for each of its steps.
func (p *Pipeline) errorOncePerPlace(err error) {
	if last := p.lastError(); last == nil || last.Place != userPlace() {
		p.Errorf("%w", err)
	}
}

// KeyCoderFor is CoderFor for a type whose values are compared or hashed.
func KeyCoderFor[K any](p *Pipeline) *coder.Coder[K] {
	keys := CoderFor[K](p)
	if keys != nil {
		if err := keys.CheckKey(); err != nil {
			p.errorOncePerPlace(err)
		}
	}
	return keys
}
