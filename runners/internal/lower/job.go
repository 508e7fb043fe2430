// Package lower turns a graph into an Apache Beam pipeline, and runs its stages in Beam's worker harness.
//
// The graph is cut into stages. Each is one step that needs something from the engine (a source, an
// exchange or a side input) with all the element-wise steps that follow it, and becomes one DoFn. Beam
// sees only pairs of a key group and encoded rows, in the global window.
package lower

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/penstock-go/penstock/sdk"
	"github.com/penstock-go/penstock/sdk/driver"
	"github.com/penstock-go/penstock/sdk/secret"
)

const (
	// A stream pays several calls of the engine for each group in each bundle, so it has few. A bounded
	// step holds one group in memory at a time, so it has many.
	defaultStreamGroups  = 16
	defaultBoundedGroups = 256
	maxKeyGroups         = 1 << 16

	// KeyGroupsUsage is the help text of --key_groups.
	KeyGroupsUsage = "number of groups that a step's keys are shared into, which limits its parallelism (default 16 for streams, 256 for bounded input)"
)

// Engine says what a runner can do. The zero value refuses all that is optional.
type Engine struct {
	Name string
	// Refuse, if set, returns why a step cannot run, or "".
	Refuse func(graph *driver.Graph, step *driver.Step) string
	// InLauncher says that the workers run in the launching process.
	InLauncher bool
	// ClockTimers lets the steps of a stream set processing-time timers.
	ClockTimers bool
	// Acknowledges says that once the engine resumes a source, it never goes back to an earlier position.
	Acknowledges bool
	// StableInput says that the engine can hold a DoFn's input back until a checkpoint has it, without an exchange.
	StableInput bool
	// NativeURNs name the transforms that the engine runs in place of a source that offers one.
	NativeURNs []string
	// TimersFireAfter says that a timer fires only once the watermark is beyond it. If that is so and this
	// is not set, a step waits for one more move of the watermark.
	TimersFireAfter bool
}

// Options are the choices of one job.
type Options struct {
	Settings sdk.Settings
	// Args are what a worker in another process rebuilds the pipeline from.
	Args []string
	// KeyGroups is 0 for the default.
	KeyGroups int
	// DefaultGroups is the default for the steps of a stream, if it is not 16.
	DefaultGroups int
}

// description is what a worker learns about its job. It travels in every DoFn.
type description struct {
	RunID       string
	Fingerprint string
	Settings    sdk.Settings
	Args        []string
	KeyGroups   int
	// These are the engine's.
	TimersFireAfter, StableInput bool
}

// Job is a graph that an engine can run.
type Job struct {
	Graph *driver.Graph
	RunID string

	engine      Engine
	description description
	failures    failureLog
}

// NewJob builds a pipeline, and refuses it if the engine cannot run it.
func NewJob(build func(*sdk.Pipeline), engine Engine, opts Options) (*Job, error) {
	if opts.KeyGroups < 0 || opts.KeyGroups > maxKeyGroups {
		return nil, fmt.Errorf("the number of key groups is %d, and must be from 1 to %d", opts.KeyGroups, maxKeyGroups)
	}
	opts.Settings.Distributed = true
	graph, err := sdk.Build(build, opts.Settings)
	if err != nil {
		return nil, err
	}
	var errs []error
	for _, step := range graph.Steps {
		if why := engine.refusal(graph, step); why != "" {
			errs = append(errs, &sdk.BuildError{Place: step.Place, Step: step.Name, Err: fmt.Errorf("cannot run on %s: %s", engine.Name, why)})
		}
	}
	j := &Job{Graph: graph, RunID: driver.NewRunID(), engine: engine}
	j.description = description{
		RunID: j.RunID, Fingerprint: graph.Fingerprint(), Settings: opts.Settings,
		KeyGroups: opts.KeyGroups, TimersFireAfter: engine.TimersFireAfter, StableInput: engine.StableInput,
	}
	if !engine.InLauncher {
		errs, j.description.Args = append(errs, secret.CheckArgs(opts.Args)), opts.Args
	}
	if err := errors.Join(errs...); err != nil {
		return nil, err
	}
	return j, nil
}

func (e Engine) refusal(graph *driver.Graph, step *driver.Step) string {
	switch {
	case step.Needs.Launcher && !e.InLauncher:
		return "it uses the launching process, such as its standard input or output, and the workers run elsewhere"
	case e.runsNatively(step) && nativeRefusal(graph, step) != "":
		return nativeRefusal(graph, step)
	case step.Needs.Acknowledgement && !e.Acknowledges && !e.StableInput && !e.runsNatively(step):
		return "it acknowledges what it reads, and only the direct runner, and Flink with --checkpointing_interval, say when that is safe"
	case step.Needs.ClockTimers && !step.Bounded() && !e.ClockTimers:
		return "it sets processing-time timers"
	case e.Refuse != nil:
		return e.Refuse(graph, step)
	}
	return ""
}

// Streaming reports whether any collection is unbounded.
func (j *Job) Streaming() bool { return !j.Graph.Bounded() }

// Endless reports whether the graph reads a stream that is not known to end.
func Endless(graph *driver.Graph) bool {
	return slices.ContainsFunc(graph.Steps, func(step *driver.Step) bool { return isStream(step) && !step.Needs.Finite })
}

// Cleanup removes what the job has left uncommitted. No successor may still want to restore its state.
func (j *Job) Cleanup(ctx context.Context) error { return j.Graph.Cleanup(ctx, j.RunID) }

// groups returns the number of key groups of a step.
func (d *description) groups(step *driver.Step) int {
	if step.Bounded() {
		return cmp.Or(d.KeyGroups, defaultBoundedGroups)
	}
	return cmp.Or(d.KeyGroups, defaultStreamGroups)
}
