package direct

import (
	"encoding/json"
	"fmt"
	"slices"

	"github.com/penstock-go/penstock/sdk/driver"
)

// manifestVersion covers the manifest and the entries of the steps. docs/checkpoint-format.md describes them.
// Version 2 only adds to what an entry may hold, so version 1 is read as it is.
const manifestVersion = 2

// manifest says what a checkpoint holds. It is stored as JSON.
type manifest struct {
	Version int
	// Starts counts the starts of the job, and Spaces the spaces of the store that it has used.
	Starts, Spaces     uint32
	Draining, Finished bool
	// Savepoint is the path that the job was first started from.
	Savepoint string `json:",omitempty"`
	// Edits are the drops and moves that the last start was given, so that a restart does not repeat them.
	Edits []edit `json:",omitempty"`
	// Notes are what the build of the last start went by, besides the program.
	Notes map[string]string `json:",omitempty"`
	// Holders are by name.
	Holders map[string]*saved
	// Commits may not have been run.
	Commits []savedCommit `json:",omitempty"`
}

// edit moves the state under a name to another, or drops it if To is empty.
type edit struct{ From, To string }

type savedCommit struct {
	Step   string
	Record []byte
}

// saved is what a checkpoint has of a holder.
type saved struct {
	Kind     driver.Kind
	Siblings string `json:",omitempty"`
	// Space has the operator's entries, in these types.
	Space   uint32
	Types   map[string]string `json:",omitempty"`
	Meaning []string          `json:",omitempty"`
	// Log has blocks of input that wait for the step, in this schema.
	Log       uint32
	LogSchema string `json:",omitempty"`
	Watermark driver.Time
	// Reads names the bounded sources whose rows reach the holder.
	Reads []string `json:",omitempty"`
	// Midway says that the step started empty, and the steps after it did not.
	Midway bool `json:",omitempty"`
	// Runs, of a sink, has the runs that may have left files, each with the last due time of its saved receipts.
	Runs map[string]driver.Time `json:",omitempty"`
}

func parseManifest(text []byte) (*manifest, error) {
	m := &manifest{Version: manifestVersion, Holders: map[string]*saved{}}
	if text == nil {
		return m, nil
	}
	err := json.Unmarshal(text, m)
	if m.Version < 1 || m.Version > manifestVersion {
		return nil, fmt.Errorf("it is in format %d, and this program reads formats up to %d; build it with the Penstock that wrote it, or a later one", m.Version, manifestVersion)
	}
	m.Version = manifestVersion
	return m, err
}

// viewKind is the kind of a holder that is no step.
const viewKind driver.Kind = "View"

// holder is something in a graph that a checkpoint has a record of: a step, or the rows of a side input.
type holder struct {
	name string
	kind driver.Kind
	// step is a view's producer.
	step *driver.Step
	// logged is the input that has to be saved until the holder has used it.
	logged *driver.Collection
	// sources are the steps without inputs whose rows reach the holder.
	sources []*driver.Step
}

func holdersOf(graph *driver.Graph) (holders []holder) {
	sources := make([][]*driver.Step, len(graph.Steps))
	for _, step := range graph.Steps {
		if len(step.Inputs) == 0 {
			sources[step.ID] = []*driver.Step{step}
		}
		for _, in := range step.Inputs {
			sources[step.ID] = append(sources[step.ID], sources[in.Producer.ID]...)
		}
		slices.SortFunc(sources[step.ID], func(a, b *driver.Step) int { return a.ID - b.ID })
		sources[step.ID] = slices.Compact(sources[step.ID])
		h := holder{name: step.Name, kind: step.Kind, step: step, sources: sources[step.ID]}
		if step.Kind == driver.Group || len(step.Views) > 0 {
			h.logged = step.Inputs[0]
		}
		if h.logged != nil || step.Kind != driver.ParDo && step.Kind != driver.Flatten {
			holders = append(holders, h)
		}
	}
	for _, v := range graph.Views {
		holders = append(holders, holder{name: viewName(graph, v), kind: viewKind, step: v.Of.Producer, logged: v.Of, sources: sources[v.Of.Producer.ID]})
	}
	return holders
}

// viewName counts the views of one collection, since each has its own copy of the rows.
func viewName(graph *driver.Graph, v *driver.View) string {
	earlier := 0
	for _, other := range graph.Views[:v.ID] {
		if other.Of == v.Of {
			earlier++
		}
	}
	return fmt.Sprintf("%s/side input %d#%d", v.Of.Producer.Name, slices.Index(v.Of.Producer.Outputs, v.Of), earlier+1)
}

func (h *holder) logSchema() string {
	if h.logged == nil {
		return ""
	}
	return h.logged.Schema
}

// state is the zero format for a view.
func (h *holder) state() driver.StateFormat {
	if h.kind == viewKind {
		return driver.StateFormat{}
	}
	return h.step.State
}
