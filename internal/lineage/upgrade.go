package lineage

import (
	"slices"

	"github.com/penstock-go/penstock/sdk"
	"github.com/penstock-go/penstock/sdk/driver"
)

const startsEmpty = "can be added to a job that is under way"

// StartsEmpty is the option for a stateful step that can do without the rows from before it was added, since the steps after it have those.
func StartsEmpty() sdk.Option { return sdk.Note(startsEmpty) }

// CanStartEmpty reports whether a step was given [StartsEmpty].
func CanStartEmpty(step *driver.Step) bool { return slices.Contains(step.Notes, startsEmpty) }
