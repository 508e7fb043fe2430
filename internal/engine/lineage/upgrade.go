package lineage

import (
	"context"
	"slices"

	"github.com/penstock-go/penstock/internal/engine/graph"
	"github.com/penstock-go/penstock/sdk/driver"
)

const startsEmpty = "can be added to a job that is under way"

// StartsEmpty is the option for a stateful step that can do without the rows from before it was added, since the steps after it have those.
func StartsEmpty() graph.Option { return graph.Note(startsEmpty) }

// CanStartEmpty reports whether a step was given [StartsEmpty].
func CanStartEmpty(step *driver.Step) bool { return slices.Contains(step.Notes, startsEmpty) }

type midwayKey struct{}

// WithMidway returns the context for a step that may have started empty while the steps before and after it went on.
func WithMidway(ctx context.Context) context.Context {
	return context.WithValue(ctx, midwayKey{}, true)
}

// Midway reports whether, if a [StartsEmpty] step has no state, the steps after it may have rows that it has not seen.
// Beam's runners say so in every job that resumes, so the step must remember the answer that it had when it was empty.
func Midway(ctx context.Context) bool { return ctx.Value(midwayKey{}) != nil }
