// Package lower turns a graph into an Apache Beam pipeline, and runs its stages in Beam's worker harness.
//
// The graph is cut into stages. Each is one step that needs something from the engine (a source, an
// exchange or a side input) with all the element-wise steps that follow it, and becomes one DoFn. Beam
// sees only pairs of a key group and encoded rows, in the global window.
//
// A stream's splits are divided into shares, each of which one task polls. A gate is a keyed DoFn after a share, which
// works out its watermark from the reports of all shares. A heartbeat is an empty element that lets a keyed step see time pass.
package lower

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/penstock-go/penstock/internal/memo"
	"github.com/penstock-go/penstock/sdk"
	"github.com/penstock-go/penstock/sdk/driver"
	"github.com/penstock-go/penstock/sdk/secret"
)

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
	RunID                    string
	Fingerprint              string
	Settings                 sdk.Settings
	Args                     []string
	Notes                    map[string]string
	KeyGroups, DefaultGroups int
	// FlinkKeyGroups, if positive, is the job's maximum parallelism in Flink, by which that places keys.
	FlinkKeyGroups int
	// Volatile says that the state of keyed steps is in the workers only.
	Volatile bool
	Habits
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
	m := &memo.Memo{Recall: func() memo.Past { return engine.Past }}
	graph, err := sdk.Build(m.Attach(build), opts.Settings)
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
		RunID: j.RunID, Fingerprint: graph.Fingerprint(), Settings: opts.Settings, Notes: m.Notes,
		KeyGroups: opts.KeyGroups, DefaultGroups: opts.DefaultGroups, Habits: engine.Habits,
	}
	j.description.Volatile = engine.NeverRestores != nil && engine.NeverRestores(graph)
	if !engine.InLauncher {
		errs, j.description.Args = append(errs, secret.CheckArgs(opts.Args)), opts.Args
	}
	if err := errors.Join(errs...); err != nil {
		return nil, err
	}
	engine.logWithheldProgress(graph)
	return j, nil
}

// Notes returns what the build has gone by, besides the program.
func (j *Job) Notes() map[string]string { return j.description.Notes }

// Streaming reports whether any collection is unbounded.
func (j *Job) Streaming() bool { return !j.Graph.Bounded() }

// Endless reports whether the graph reads a stream that is not known to end.
func Endless(graph *driver.Graph) bool {
	return slices.ContainsFunc(graph.Steps, func(step *driver.Step) bool { return isStream(step) && !step.Needs.Finite })
}

// Cleanup removes what the job has left uncommitted. No successor may still want to restore its state.
func (j *Job) Cleanup(ctx context.Context) error { return j.Graph.Cleanup(ctx, j.RunID) }
