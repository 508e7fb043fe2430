// Package graph builds the [driver.Graph] of a pipeline. It knows names, options, types and windows, and nothing of
// what operators do.
//
// A primitive opens a [Builder], adds its inputs and outputs, takes the options that it knows, and finishes with a
// function that makes its operators. A mistake is recorded with [Pipeline.Errorf] and building goes on, so that the user
// sees all of them at once. Package sdk's Pipeline and PCollection are conversions of [Pipeline] and [Collection].
package graph

import (
	"errors"
	"fmt"
	"reflect"
	"slices"
	"time"

	"github.com/penstock-go/penstock/internal/engine/codec"
	"github.com/penstock-go/penstock/internal/engine/fault"
	"github.com/penstock-go/penstock/sdk/driver"
)

// DefaultTick is the tick of a pipeline that has no batch interval.
const DefaultTick = time.Second

// Settings has the fields of sdk.Settings.
type Settings struct {
	BatchInterval time.Duration
	Parallelism   int
	Distributed   bool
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
	finishers  []func()
	customs    []codec.Custom
	types      map[reflect.Type]*codec.Type
	shared     map[reflect.Type]any
}

// Build calls build and returns the graph, or every mistake found in it.
func Build(build func(*Pipeline), settings Settings) (*driver.Graph, error) {
	if interval := settings.BatchInterval; interval < 0 || interval%time.Millisecond != 0 {
		return nil, fmt.Errorf("batch interval %v is not a positive, whole number of milliseconds", interval)
	}
	p := &Pipeline{settings: settings, scope: newScope(nil, ""), types: map[reflect.Type]*codec.Type{}, shared: map[reflect.Type]any{}}
	p.graph.Tick = p.Tick()
	p.run(build)
	if len(p.errs) > 0 {
		return nil, errors.Join(p.errs...)
	}
	p.describeSiblings()
	p.askForOrigins()
	for _, finish := range p.finishers {
		finish()
	}
	return &p.graph, nil
}

// Misuse is the panic of a call that has no pipeline to report to. It becomes a mistake of the pipeline that is being built.
type Misuse string

func (p *Pipeline) run(build func(*Pipeline)) {
	defer func() {
		switch cause := recover().(type) {
		case nil:
		case Misuse:
			p.Errorf("%s", string(cause))
		default:
			p.Errorf("%w", fault.Recovered(cause))
		}
	}()
	build(p)
	for _, check := range p.checks {
		check()
	}
}

// askForOrigins passes the need for origins upstream, to the sources.
func (p *Pipeline) askForOrigins() {
	for _, step := range slices.Backward(p.graph.Steps) {
		for _, in := range step.Inputs {
			in.Producer.Needs.Origins = in.Producer.Needs.Origins || step.Needs.Origins
		}
	}
}

// Check registers a function that runs once all steps have been added. Its error is a mistake at the user's current call.
func (p *Pipeline) Check(check func() error) {
	place := fault.UserPlace()
	p.checks = append(p.checks, func() {
		if err := check(); err != nil {
			p.errs = append(p.errs, &driver.BuildError{Place: place, Err: err})
		}
	})
}

// WhenComplete registers a function that runs once the graph is complete, if it has no mistake.
func (p *Pipeline) WhenComplete(finish func()) { p.finishers = append(p.finishers, finish) }

// Graph returns the graph as it stands.
func (p *Pipeline) Graph() *driver.Graph { return &p.graph }

// Settings returns the settings of the run.
func (p *Pipeline) Settings() Settings { return p.settings }

// Tick returns the batch interval, or DefaultTick if there is none.
func (p *Pipeline) Tick() time.Duration {
	if p.settings.BatchInterval > 0 {
		return p.settings.BatchInterval
	}
	return DefaultTick
}

// Errorf records a mistake in the current scope.
func (p *Pipeline) Errorf(format string, args ...any) {
	mistake := &driver.BuildError{Place: fault.UserPlace(), Step: p.scope.path, Err: fmt.Errorf(format, args...)}
	// The steps of a composite transform may each find the same fault in one call.
	if last := p.lastError(); last == nil || last.Place != mistake.Place || last.Err.Error() != mistake.Err.Error() {
		p.errs = append(p.errs, mistake)
	}
}

func (p *Pipeline) lastError() (last *driver.BuildError) {
	if n := len(p.errs); n > 0 {
		errors.As(p.errs[n-1], &last)
	}
	return last
}

// Shared returns the pipeline's one value of a type, as a pointer to it. It starts as zero.
func (p *Pipeline) Shared(typ reflect.Type) any {
	if p.shared[typ] == nil {
		p.shared[typ] = reflect.New(typ).Interface()
	}
	return p.shared[typ]
}

// Shared is [Pipeline.Shared] with a type.
func Shared[T any](p *Pipeline) *T { return p.Shared(reflect.TypeFor[T]()).(*T) }
