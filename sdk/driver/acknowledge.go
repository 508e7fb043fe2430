package driver

import (
	"fmt"
	"log/slog"
	"slices"
)

// Holder returns a step downstream of source that keeps rows in its state even after Flush, or nil if there is none.
// Where there is one, a source that is acknowledged without a checkpoint loses those rows in a crash.
func (g *Graph) Holder(source *Step) *Step {
	downstream := make([]bool, len(g.Steps))
	downstream[source.ID] = true
	for _, step := range g.Steps[source.ID+1:] {
		downstream[step.ID] = slices.ContainsFunc(step.Inputs, func(in *Collection) bool { return downstream[in.Producer.ID] })
		if downstream[step.ID] && step.Hash != nil && !step.Needs.PassesThrough {
			return step
		}
	}
	return nil
}

// EarlyAcknowledgement explains what a source would lose if it were acknowledged while holder has its rows.
// remedy tells the user how to get checkpoints that last.
func EarlyAcknowledgement(holder *Step, remedy string) string {
	return fmt.Sprintf("it acknowledges what it reads, so a crash or a stop would lose the rows that wait in the step %s; %s, "+
		"or accept that loss with sdk.AcknowledgeEarly ('scan.acknowledge-early' in SQL)", holder.Name, remedy)
}

// LogWithheldProgress tells the user why the commits of an advisory source do not run.
func LogWithheldProgress(source *Step, remedy string) {
	slog.Warn("the source's progress, such as a Kafka group's offsets, is not reported while a crash could lose its rows; "+remedy+
		", or accept that loss with sdk.AcknowledgeEarly ('properties.enable.auto.commit' in SQL)", "source", source.Name)
}
