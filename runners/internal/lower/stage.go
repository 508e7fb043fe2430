package lower

import (
	"slices"

	"github.com/penstock-go/penstock/sdk/driver"
)

// stage is a step that the engine drives, and the steps that its output reaches without the engine.
// What follows a Flatten is in the stage of each of its inputs.
type stage struct {
	root *driver.Step
	part part
	// fused are in graph order.
	fused []*driver.Step
	exits []exit
}

// part says which half of a source's stage is meant, where gates divide it.
type part int

const (
	whole part = iota
	// The halves before the gates have only the source, and those after have only the steps that follow it.
	beforeGate
	afterGate
	beforeNativeGate
	afterNative
)

// exit is a way out of a stage. It has a step or a view, or is for the gates or for commits.
type exit struct {
	// step is the root of another stage.
	step *driver.Step
	// view is a collection that steps read as a side input.
	view *driver.Collection
	// gates says that it carries all that the root emits. Only the first exit does.
	gates bool
	// heartbeat says that the exit carries no rows, only empty elements at which step looks at the clock.
	heartbeat bool
	// commits says that it carries the commits of the root. Only the last exit does.
	commits bool
}

func isRoot(step *driver.Step) bool {
	return step.Kind == driver.Source || step.Hash != nil || len(step.Views) > 0
}

func isStream(step *driver.Step) bool { return len(step.Inputs) == 0 && !step.Bounded() }

func newStage(graph *driver.Graph, root *driver.Step, part part, habits Habits) *stage {
	s := &stage{root: root, part: part}
	if part == beforeGate || part == beforeNativeGate {
		s.exits = []exit{{gates: true}}
	} else {
		s.addFollowers(graph)
	}
	if (part == whole || part == beforeGate) && sendsCommits(root, habits) {
		s.exits = append(s.exits, exit{commits: true})
	}
	return s
}

// sendsCommits reports whether the engine has to make a step's commits durable before a commitFn runs them.
func sendsCommits(step *driver.Step, habits Habits) bool {
	if step.Bounded() {
		return habits.CommitsBundles && step.Recommit != nil
	}
	return habits.StableInput && (step.Recommit != nil || step.Needs.Acknowledgement || step.Needs.Advice)
}

func (s *stage) addFollowers(graph *driver.Graph) {
	root := s.root
	// These are indexed by step: those in the stage, and all that the root feeds.
	inside, downstream := make([]bool, len(graph.Steps)), make([]bool, len(graph.Steps))
	inside[root.ID], downstream[root.ID] = true, true
	for _, step := range graph.Steps[root.ID+1:] {
		switch {
		case !readsFrom(step, inside):
		case isRoot(step):
			s.exits = append(s.exits, exit{step: step})
		default:
			s.fused, inside[step.ID] = append(s.fused, step), true
		}
		for _, view := range step.Views {
			if to := (exit{view: view.Of}); inside[view.Of.Producer.ID] && !slices.Contains(s.exits, to) {
				s.exits = append(s.exits, to)
			}
		}
		downstream[step.ID] = readsFrom(step, downstream)
		if downstream[step.ID] && (step.Needs.ClockTimers || step.Needs.Progress) && isStream(root) {
			s.exits = append(s.exits, exit{step: step, heartbeat: true})
		}
	}
}

// commitsWait reports whether the root's commits go through the engine.
func (s *stage) commitsWait() bool { return len(s.exits) > 0 && s.exits[len(s.exits)-1].commits }

func readsFrom(step *driver.Step, producers []bool) bool {
	return slices.ContainsFunc(step.Inputs, func(in *driver.Collection) bool { return producers[in.Producer.ID] })
}

// A DoFn has one output. The key of each element holds the index of its exit above these bits, and in
// them its key group, its gate, or its viewKey.
const groupBits = 32

func address(exit, group int) int64 { return int64(exit)<<groupBits | int64(group) }
