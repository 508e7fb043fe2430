package direct

import (
	"errors"
	"math"
	"slices"
	"time"

	"github.com/penstock-go/penstock/sdk"
	"github.com/penstock-go/penstock/sdk/driver"
)

// Without checkpoints, a source is acknowledged at a barrier, when every row that has been read has gone as far as
// it can. If a step may still hold some, the source waits until the job has finished.

const checkpointRemedy = "give --checkpoint_dir (direct.Checkpoints)"

// blocker returns the step whose rows keep a source from being acknowledged before the job has finished, or nil.
func blocker(graph *driver.Graph, source *driver.Step) *driver.Step {
	if !hasCommits(source) || source.Needs.Early {
		return nil
	}
	return graph.Holder(source)
}

func hasCommits(source *driver.Step) bool { return source.Needs.Acknowledgement || source.Needs.Advice }

// checkAcknowledgements refuses an endless source that must be acknowledged, and never safely could be.
func checkAcknowledgements(graph *driver.Graph) error {
	var errs []error
	for _, step := range graph.Steps {
		switch holder := blocker(graph, step); {
		case holder == nil || step.Needs.Finite:
		case step.Needs.Advice:
			driver.LogWithheldProgress(step, checkpointRemedy)
		default:
			why := errors.New("cannot run without checkpoints: " + driver.EarlyAcknowledgement(holder, checkpointRemedy))
			errs = append(errs, &sdk.BuildError{Place: step.Place, Step: step.Name, Err: why})
		}
	}
	return errors.Join(errs...)
}

// acknowledgeEvery returns the time between the barriers that the sources need.
func (q *commitQueue) acknowledgeEvery() time.Duration {
	for _, step := range q.job.graph.Steps {
		if hasCommits(step) && blocker(q.job.graph, step) == nil {
			return time.Second
		}
	}
	return math.MaxInt64
}

// acknowledge is called at a barrier. The commits of sinks are in the queue by then, and so run first.
func (q *commitQueue) acknowledge(finished bool) {
	for _, w := range q.job.workers {
		// A step that waits for a side input keeps its rows meanwhile.
		waiting := slices.ContainsFunc(w.nodes, func(n *node) bool { return !n.opened })
		for _, source := range w.sources {
			if finished || source.step.Needs.Early || !waiting && blocker(q.job.graph, source.step) == nil {
				q.takeFrom(source)
			}
		}
	}
}
