package lower

import (
	"slices"

	"github.com/penstock-go/penstock/sdk/driver"
)

// unsafeHolder returns a step at which a failure could lose rows of a source whose commits have run, or nil.
func (h Habits) unsafeHolder(graph *driver.Graph, source *driver.Step) *driver.Step {
	switch {
	case !source.Needs.Acknowledgement && !source.Needs.Advice, source.Needs.Early, h.KeepsState:
		return nil
	case h.StableInput:
		// A commit waits for a checkpoint, which has flushed all steps.
		return graph.Holder(source)
	}
	// A commit follows the flush of the source's own stage, so a row that has left the stage may be anywhere.
	exits := newStage(graph, source, whole, h).exits
	if at := slices.IndexFunc(exits, func(to exit) bool { return to.step != nil }); at >= 0 {
		return exits[at].step
	}
	if h.SharesStreams {
		return source // Its rows wait for its gates.
	}
	return nil
}

// logWithheldProgress is for the launcher, where the user looks.
func (e Engine) logWithheldProgress(graph *driver.Graph) {
	for _, step := range graph.Steps {
		if step.Needs.Advice && e.unsafeHolder(graph, step) != nil {
			driver.LogWithheldProgress(step, e.checkpointRemedy())
		}
	}
}

func (e Engine) checkpointRemedy() string {
	if e.CheckpointFlags == "" {
		return "run it on the direct runner with --checkpoint_dir"
	}
	return "give " + e.CheckpointFlags
}
