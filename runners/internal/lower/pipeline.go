package lower

import (
	"fmt"
	"reflect"

	"github.com/apache/beam/sdks/v2/go/pkg/beam"
	"github.com/apache/beam/sdks/v2/go/pkg/beam/core/graph"
	"github.com/apache/beam/sdks/v2/go/pkg/beam/core/runtime"
	"github.com/apache/beam/sdks/v2/go/pkg/beam/core/runtime/graphx"
	pipepb "github.com/apache/beam/sdks/v2/go/pkg/beam/model/pipeline_v1"

	"github.com/penstock-go/penstock/sdk/driver"
)

func init() {
	// The names of these types are part of the names under which Flink saves state and timers.
	for _, fn := range []any{
		pickFn{}, createFn{}, splitsFn{}, viewsFn{}, groupFn{}, groupViewsFn{}, keyedFn{}, keyedViewsFn{},
		streamFn{}, readFn{}, gateFn{}, nativeFn{}, seedFn{}, commitFn{},
	} {
		runtime.RegisterType(reflect.TypeOf(fn))
	}
}

// edges returns the job as the graph of Beam's Go SDK.
func (j *Job) edges() ([]*graph.MultiEdge, error) {
	p, scope := beam.NewPipelineWithRoot()
	b := &builder{job: j, inputs: map[*driver.Step][]beam.PCollection{}, views: map[*driver.Collection][]beam.PCollection{}}
	for _, step := range j.Graph.Steps {
		if isRoot(step) {
			b.addStage(scope.Scope(scopeOf(step)), step)
		}
	}
	if len(j.Graph.Steps) == 0 {
		beam.Impulse(scope) // Beam refuses an empty graph
	}
	edges, _, err := p.Build()
	return edges, err
}

// Pipeline returns the job as Beam's model of a pipeline. Its transforms are named after the steps.
func (j *Job) Pipeline(env *pipepb.Environment) (*pipepb.Pipeline, error) {
	edges, err := j.edges()
	if err != nil {
		return nil, fmt.Errorf("building the Beam pipeline: %w", err)
	}
	pipeline, err := graphx.Marshal(edges, &graphx.Options{Environment: env})
	if err != nil {
		return nil, fmt.Errorf("building the Beam pipeline: %w", err)
	}
	// By default a group is stamped with the end of time, which would let the watermark of a stream that
	// it joins pass its rows.
	for _, strategy := range pipeline.GetComponents().GetWindowingStrategies() {
		strategy.OutputTime = pipepb.OutputTime_EARLIEST_IN_PANE
	}
	nameAfterSteps(pipeline, j.Graph)
	return pipeline, requireStableInput(pipeline)
}

// builder holds what the stages so far send to each later one.
type builder struct {
	job    *Job
	inputs map[*driver.Step][]beam.PCollection
	views  map[*driver.Collection][]beam.PCollection
}

func (b *builder) addStage(scope beam.Scope, root *driver.Step) {
	fn := stageFn{Job: b.job.description, Root: root.ID}
	var out beam.PCollection
	switch {
	case b.job.engine.runsNatively(root):
		out, fn.Part = b.addNative(scope, fn, root.Native), afterNative
	case isStream(root):
		out, fn.Part = b.addStream(scope, fn, root)
	default:
		out = b.addRoot(scope, fn, root)
	}
	b.addExits(scope, "Exit", fn.stageIn(b.job.Graph), out)
}

// addExits sends the output of a stage's DoFn where it belongs, and returns the part that is for gates.
func (b *builder) addExits(scope beam.Scope, name string, s *stage, out beam.PCollection) (forGates beam.PCollection) {
	for i, to := range s.exits {
		picked := out
		if len(s.exits) > 1 {
			picked = beam.ParDo(scope.Scope(fmt.Sprint(name, i+1)), &pickFn{Exit: i}, out)
		}
		switch {
		case to.gates:
			forGates = picked
		case to.commits:
			b.addCommits(scope, s.root, picked)
		case to.view != nil:
			b.views[to.view] = append(b.views[to.view], picked)
		default:
			b.inputs[to.step] = append(b.inputs[to.step], picked)
		}
	}
	return forGates
}

func (b *builder) addRoot(scope beam.Scope, fn stageFn, root *driver.Step) beam.PCollection {
	if len(root.Inputs) == 0 {
		return beam.ParDo(scope, &createFn{fn}, beam.Impulse(scope))
	}
	in := beam.Flatten(scope.Scope("Input"), b.inputs[root]...)
	// with adds the DoFn of the two that has the right signature.
	with := func(in beam.PCollection, plain, viewing any) beam.PCollection {
		if len(root.Views) == 0 {
			return beam.ParDo(scope, plain, in)
		}
		var sides []beam.PCollection
		for _, of := range viewed(root) {
			sides = append(sides, b.views[of]...)
		}
		return beam.ParDo(scope, viewing, in, beam.SideInput{Input: beam.Flatten(scope.Scope("Views"), sides...)})
	}
	switch {
	case root.Kind == driver.Source:
		return beam.ParDo(scope, &splitsFn{fn}, beam.Reshuffle(scope, in))
	case root.Hash == nil:
		return with(in, nil, &viewsFn{fn})
	case root.Bounded():
		return with(beam.GroupByKey(scope, in), &groupFn{fn}, &groupViewsFn{fn})
	}
	return with(in, newKeyedFn(fn), (*keyedViewsFn)(newKeyedFn(fn)))
}

// pickFn passes on the elements of one exit.
type pickFn struct{ Exit int }

func (f *pickFn) ProcessElement(key int64, rows []byte, emit func(int64, []byte)) {
	if key>>groupBits == int64(f.Exit) {
		emit(key-address(f.Exit, 0), rows)
	}
}
