package driver

import (
	"context"
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"fmt"
	"time"
)

// Graph is a built pipeline. It holds no state of a run.
type Graph struct {
	// Steps come after the steps that they read from.
	Steps       []*Step
	Collections []*Collection
	Views       []*View
	// Tick is the batch interval, given or default.
	Tick time.Duration
}

// Collection is an edge of the graph.
type Collection struct {
	// ID is the index in Graph.Collections.
	ID       int
	Producer *Step
	// Readers are the steps that have it for an input.
	Readers []*Step
	// Type is the Go type of the elements, and Schema describes their encoding.
	Type, Schema string
	Bounded      bool
	NewBatch     func() Batch
	// Upgrade is for entries whose values are blocks that [Batch.Encode] wrote under another Schema.
	Upgrade func(schema string) (*Upgrade, error)
}

// View is a bounded collection that steps read whole, as a side input.
type View struct {
	// ID is the index in Graph.Views.
	ID int
	Of *Collection
	// Build takes over a batch of all the rows. The result is safe for concurrent use.
	Build func(all Batch) (ViewValue, error)
}

// ViewValue is a built view, which a runner hands back through [Env.View].
type ViewValue interface {
	Rows() int
}

// Kind is one of the six primitives.
type Kind string

// The primitives.
const (
	// Source operators are Pullers, and Stateful. One without inputs finds its own splits; one
	// with an input reads each element as a split.
	Source Kind = "Source"
	ParDo  Kind = "ParDo"
	// Flatten operators pass on what they get.
	Flatten Kind = "Flatten"
	// Group operators take bounded input and emit at Advance(Done).
	Group Kind = "Group"
	// Keyed operators are Stateful, Timed and Committers.
	Keyed Kind = "Keyed"
	// Sink operators write, and emit receipts for a Keyed step to commit.
	Sink Kind = "Sink"
)

// Needs is what a step asks of a runner beyond its kind.
type Needs struct {
	// ClockTimers is set if the step sets processing-time timers.
	ClockTimers bool
	// ClockIsBackup is set with it if the step also works where nothing wakes those timers, as long as the watermark moves.
	ClockIsBackup bool
	// Acknowledgement is set if a source's commits must run, and only after its rows are safe.
	Acknowledgement bool
	// Advice is set if a source's commits only report progress.
	Advice bool
	// Early is set if a source's commits may run before its rows are safe.
	Early bool
	// PassesThrough is set on a Keyed step that emits what a row gives in the call that takes it, and keeps no result in its state.
	PassesThrough bool
	// LargeElements is set on a Group step whose elements are each a block of many rows, so that they must not wait to fill a batch.
	LargeElements bool
	// Progress is set if the step wants Advance as the watermark moves, without a timer.
	Progress bool
	// Launcher is set if the step uses the launching process itself, such as its standard input.
	Launcher bool
	// LocalFiles is set if the step reads or writes files by paths that all workers must share.
	LocalFiles bool
	// Finite is set on a stream's source that is known to end, so that the job must end with it.
	Finite bool
	// Together is set on the streams' sources whose splits should all be read in one process.
	Together bool
	// Spread is set on a stream's source that has one share, and whose splits may each go on in any task.
	Spread bool
	// Origins is set on a step that orders elements by their [Origin], and on all steps upstream of it. Only a source
	// that has it gives its records origins, so other jobs do not pay for them.
	Origins bool
}

// Native is a transform of Apache Beam that an engine may run in place of a stream's source.
type Native struct {
	URN     string
	Payload []byte
	// Refusal, if set, is why it cannot be used this time.
	Refusal string
}

// Step is a node of the graph.
type Step struct {
	// ID is the index in Graph.Steps.
	ID int
	// Name is unique in the graph and stable across runs.
	Name string
	// Place is the file and line of the user's code that added the step.
	Place string
	Kind  Kind
	// Notes are remarks for the printed plan.
	Notes   []string
	Inputs  []*Collection
	Views   []*View
	Outputs []*Collection
	Needs   Needs
	State   StateFormat
	// Tick, if positive, says that elements can reach the step, or leave it, due as early as the start of the tick
	// that the watermark is in. A runner gives its operators [Step.Watermark]. All steps downstream have it too.
	Tick time.Duration
	// Native, if set, says that the operators are [NativeReader] values too.
	Native *Native
	// Idleness is set on the source of a stream that may never end and whose records have event times or are spread: see [Standing].
	Idleness *Idleness
	// ByArrival is set on the source of a stream whose records are stamped with the clock.
	ByArrival bool
	// KeepsKeys is set on a ParDo that is known to give one pair for each that it takes, with the same key and stamp.
	KeepsKeys bool
	// Table is set on a Keyed step that exposes one. Its operator has to be opened and advanced even if it had ended at a checkpoint.
	Table Table
	// Siblings is empty if the name says which step is meant. If it has a count in it that could
	// shift, this changes with the steps that could shift it.
	Siblings string

	// New makes one operator for each Env. Those made by one call run in one process and share out
	// the step's work: a source without inputs is read once for each call.
	New func(envs ...*Env) []Operator
	// Hash appends the hash of each row's key to dst. It is set on Group and Keyed steps only, gives
	// the same in every process, and is safe for concurrent use.
	Hash func(in Batch, dst []uint32) ([]uint32, error)
	// Upgrade is set if State has types. It takes those of an earlier program.
	Upgrade func(from map[string]string) (*Upgrade, error)
	// Recommit is set on a step whose commits have a [Commit.Record].
	Recommit func(ctx context.Context, record []byte) error
	// Cleanup, if set, removes what a run that has ended left uncommitted.
	Cleanup func(ctx context.Context, runID string) error
}

// Owner maps a key's hash to one of n owners. Each owns a contiguous range of hashes.
func Owner(hash uint32, n int) int { return int(uint64(hash) * uint64(n) >> 32) }

// Watermark returns the watermark for the step's operators when their input has reached w.
func (s *Step) Watermark(w Time) Time {
	if s.Tick == 0 || w >= MaxTime {
		return w
	}
	return max(w.Truncate(s.Tick), MinTime)
}

// Awaits returns the time that the step's input must pass for [Step.Watermark] to pass t.
func (s *Step) Awaits(t Time) Time {
	if s.Tick == 0 || t >= MaxTime {
		return t
	}
	return min(t.Truncate(s.Tick).Add(s.Tick), MaxTime) - 1
}

// Bounded reports whether the step reads and writes bounded collections only.
func (s *Step) Bounded() bool { return allBounded(s.Inputs) && allBounded(s.Outputs) }

// Bounded reports whether every collection is bounded.
func (g *Graph) Bounded() bool { return allBounded(g.Collections) }

func allBounded(collections []*Collection) bool {
	for _, c := range collections {
		if !c.Bounded {
			return false
		}
	}
	return true
}

// Cleanup calls [Step.Cleanup] on every step that has one.
func (g *Graph) Cleanup(ctx context.Context, runID string) error {
	var errs []error
	for _, step := range g.Steps {
		if step.Cleanup != nil {
			errs = append(errs, step.Wrap(step.Cleanup(ctx, runID)))
		}
	}
	return errors.Join(errs...)
}

// Fingerprint is equal for two graphs with the same steps, wiring and encodings.
func (g *Graph) Fingerprint() string {
	text := fmt.Appendf(nil, "%d\n", g.Tick)
	for _, step := range g.Steps {
		text = fmt.Appendf(text, "%q %s", step.Name, step.Kind)
		for _, in := range step.Inputs {
			text = fmt.Appendf(text, " <%d", in.ID)
		}
		for _, view := range step.Views {
			text = fmt.Appendf(text, " ~%d", view.Of.ID)
		}
		for _, out := range step.Outputs {
			text = fmt.Appendf(text, " >%d %q %t", out.ID, out.Schema, out.Bounded)
		}
		text = append(text, '\n')
	}
	sum := sha256.Sum256(text)
	return hex.EncodeToString(sum[:16])
}

// StepError is a failure of a step at run time.
type StepError struct {
	Step string
	// Place is where the step was added.
	Place string
	Err   error
}

func (e *StepError) Error() string {
	return fmt.Sprintf("step %s (added at %s): %v", e.Step, e.Place, e.Err)
}

func (e *StepError) Unwrap() error { return e.Err }

// Wrap returns err as a failure of the step, or nil if err is nil.
func (s *Step) Wrap(err error) error {
	if err == nil {
		return nil
	}
	return &StepError{Step: s.Name, Place: s.Place, Err: err}
}

// BuildError is a mistake in building a pipeline.
type BuildError struct {
	// Place is the file and line of the user's call.
	Place string
	// Step is the step or scope concerned, if any.
	Step string
	Err  error
}

func (e *BuildError) Error() string {
	if e.Step == "" {
		return fmt.Sprintf("%s: %v", e.Place, e.Err)
	}
	return fmt.Sprintf("%s: %s: %v", e.Place, e.Step, e.Err)
}

func (e *BuildError) Unwrap() error { return e.Err }
