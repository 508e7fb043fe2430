package lower

import (
	"maps"
	"net/url"
	"slices"
	"strconv"
	"strings"

	pipepb "github.com/apache/beam/sdks/v2/go/pkg/beam/model/pipeline_v1"

	"github.com/penstock-go/penstock/sdk/driver"
)

// scopeOf stands for a step's name until nameAfterSteps, because Beam keeps only what follows a name's last slash.
func scopeOf(step *driver.Step) string { return strconv.Itoa(step.ID) }

// SourceInputs returns the name of the collection that starts each stream. Flink names an operator after its input.
func (j *Job) SourceInputs() (names []string) {
	for _, step := range j.Graph.Steps {
		if isStream(step) {
			names = append(names, url.PathEscape(step.Name)+"/lower.streamFn.i0")
		}
	}
	return names
}

// KeyedInput returns the name of the collection that a keyed step of a stream reads.
func KeyedInput(step *driver.Step) string { return url.PathEscape(step.Name) + "/lower.keyedFn.i0" }

// nameAfterSteps replaces the serial numbers that Beam has given out. Flink finds saved state by the name
// of a stage's input and timers by the ID of their transform, so after an edit of the pipeline a serial
// number would hand one step the state of another.
func nameAfterSteps(pipeline *pipepb.Pipeline, graph *driver.Graph) {
	components := pipeline.GetComponents()
	ids, renamed := map[string]string{}, map[string]*pipepb.PTransform{}
	for old, transform := range components.GetTransforms() {
		ids[old] = old
		scope, _, _ := strings.Cut(transform.GetUniqueName(), "/")
		if index, err := strconv.Atoi(scope); err == nil {
			name, inner := graph.Steps[index].Name, transform.GetUniqueName()[len(scope):]
			transform.UniqueName, ids[old] = name+inner, url.PathEscape(name)+inner
		}
		renamed[ids[old]] = transform
	}
	rename := func(list []string) {
		for i, old := range list {
			list[i] = ids[old]
		}
	}
	components.Transforms = renamed
	rename(pipeline.GetRootTransformIds())
	// A collection takes the name of its reader, which is the one to have state. Only the output of a stage
	// with several exits has more than one, and that of a stage with no exit has none. Commits have
	// an idle second reader, whose parts keep their serial numbers.
	for _, id := range slices.Sorted(maps.Keys(renamed)) {
		transform := renamed[id]
		rename(transform.GetSubtransforms())
		for tag, input := range transform.GetInputs() {
			if len(transform.GetSubtransforms()) == 0 && !strings.Contains(id, "/"+idleReader+"/") {
				components.GetPcollections()[input].UniqueName = id + "." + tag
			}
		}
	}
}
