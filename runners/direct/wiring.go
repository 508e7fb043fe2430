package direct

import (
	"slices"
	"sync/atomic"

	"github.com/penstock-go/penstock/internal/engine/lineage"
	"github.com/penstock-go/penstock/sdk/driver"
)

// stage is what the workers share about a step.
type stage struct {
	step *driver.Step
	// upstream marks, by ID, the steps that feed this one, through inputs or views.
	upstream []bool
	// saturated counts the step's operators that can take no more.
	saturated atomic.Int32
	// commitTime is what its commits have taken, and commitSince when the one that is running began.
	commitTime, commitSince atomic.Int64

	// saved is the step's record in the checkpoints, if it has one.
	saved *saved
	// floor is the watermark that the step had passed on by the checkpoint, and finished says that it had ended.
	floor              driver.Time
	finished, logSpent bool

	// The rest is for sources. brakes are the steps downstream that can be saturated, awaits the views that steps
	// downstream read, and feeds the views that the source helps to fill. [stage.paused] decides by them.
	brakes        []*stage
	awaits, feeds []*view
	// peers are the streams that meet this one in a Keyed step. One that ran ahead of the others would fill that step's state.
	peers []int
}

// wire makes the workers and their operators.
func (j *execution) wire() {
	for index := range j.config.settings.Parallelism {
		j.workers = append(j.workers, newWorker(j, index))
	}
	for _, v := range j.graph.Views {
		j.views = append(j.views, newView(j, v))
	}
	for _, step := range j.graph.Steps {
		j.stages = append(j.stages, j.newStage(step))
		j.addNodes(j.stages[step.ID])
	}
	for _, s := range j.stages {
		if s.step.Kind == driver.Source {
			j.relate(s)
		}
	}
	for _, w := range j.workers {
		w.connect()
	}
}

func (j *execution) newStage(step *driver.Step) *stage {
	s := &stage{step: step, upstream: make([]bool, len(j.graph.Steps)), floor: driver.MinTime}
	if j.coordinator != nil {
		s.saved = j.coordinator.Holders[step.Name]
	}
	if s.saved != nil && step.Kind != driver.ParDo {
		s.finished = s.saved.Watermark == driver.Done && step.Table == nil || isStream(step) && j.drainBegun.Load()
		if step.Kind == driver.Keyed || step.Kind == driver.Sink {
			s.floor = s.saved.Watermark
		}
	}
	reads := slices.Clone(step.Inputs)
	for _, v := range step.Views {
		reads = append(reads, v.Of)
	}
	for _, in := range reads {
		s.upstream[in.Producer.ID] = true
		for id, feeds := range j.stages[in.Producer.ID].upstream {
			s.upstream[id] = s.upstream[id] || feeds
		}
	}
	return s
}

func (j *execution) addNodes(s *stage) {
	ctx, envs := j.ctx, make([]*driver.Env, len(j.workers))
	if s.saved != nil && s.saved.Midway {
		ctx = lineage.WithMidway(ctx)
	}
	for i, w := range j.workers {
		envs[i] = &driver.Env{
			Context: ctx, RunID: j.runID, Task: i, Metrics: &j.metrics, Clock: j.config.clock,
			Wake: w.wake, BatchSize: j.config.batchSize, MemoryLimit: j.config.memoryLimit,
			View:    func(v *driver.View) (driver.ViewValue, error) { return j.views[v.ID].value() },
			Outputs: make([]driver.Receiver, len(s.step.Outputs)),
			Durable: j.coordinator != nil, Volatile: j.coordinator == nil, Spill: j.spill, Retry: j.config.retry, Draining: j.drainBegun.Load,
		}
	}
	var shared *exchange
	if s.step.Hash != nil && len(j.workers) > 1 {
		shared = newExchange(s.step, len(j.workers))
	}
	for i, operator := range s.step.New(envs...) {
		if j.config.checked && j.coordinator == nil && s.step.Kind == driver.Keyed && s.step.Table == nil {
			operator = newRestarting(s.step, envs[i], operator)
		}
		j.workers[i].addNode(s, envs[i], operator, shared)
	}
}

// relate finds what decides when a source may be read.
func (j *execution) relate(source *stage) {
	id := source.step.ID
	for _, v := range j.views {
		if producer := v.of.Of.Producer; producer.ID == id || j.stages[producer.ID].upstream[id] {
			source.feeds = append(source.feeds, v)
		}
	}
	for _, s := range j.stages {
		if !s.upstream[id] {
			continue
		}
		if j.workers[0].nodes[s.step.ID].buffering != nil {
			source.brakes = append(source.brakes, s)
		}
		for _, v := range s.step.Views {
			source.awaits = append(source.awaits, j.views[v.ID])
		}
		if s.step.Kind != driver.Keyed || !isStream(source.step) {
			continue
		}
		for _, other := range j.graph.Steps {
			if s.upstream[other.ID] && isStream(other) && !slices.Contains(source.peers, other.ID) {
				source.peers = append(source.peers, other.ID)
			}
		}
	}
}

func isStream(step *driver.Step) bool { return len(step.Inputs) == 0 && !step.Bounded() }

// paused reports whether reading a source would only fill a queue.
func (s *stage) paused() bool {
	needed := anyUnready(s.feeds)
	for _, brake := range s.brakes {
		// A brake that is paused itself may be waiting for the very view that this source has to fill.
		if brake.saturated.Load() > 0 && (!needed || !brake.paused()) {
			return true
		}
	}
	return anyUnready(s.awaits) && !s.feedsFirst()
}

// feedsFirst reports whether a source fills the first of the views that are not ready. Its rows then meet no other such view on
// their way there, and some source is always read.
func (s *stage) feedsFirst() bool {
	if len(s.feeds) == 0 {
		return false
	}
	var first *view
	for _, v := range s.feeds[0].job.views {
		if v.missing.Load() > 0 && (first == nil || v.of.Of.Producer.ID < first.of.Of.Producer.ID) {
			first = v
		}
	}
	return slices.Contains(s.feeds, first)
}
