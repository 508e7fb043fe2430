// Package direct runs pipelines in the calling process, on all cores. It keeps no global state, so a
// service or a test can run several at once.
//
// Each worker goroutine runs the whole graph, and owns a range of the keys. Steps call each other
// with typed batches; only the input of a Group or Keyed step crosses to another worker.
//
// For a checkpoint, all workers meet at a barrier, where no row is between two steps, and save the keys that have changed.
// The checkpoint coordinator makes that durable while they go on, and then runs the commits of sinks and sources.
package direct

import (
	"cmp"
	"context"

	"github.com/penstock-go/penstock/internal/memo"
	"github.com/penstock-go/penstock/sdk"
)

// Runner is the direct runner as an [sdk.Runner].
type Runner struct{ config config }

// New returns a runner.
func New(opts ...Option) *Runner { return &Runner{newConfig(opts)} }

// MemoryLimit returns the limit that the runner was given or has chosen. A program that owns its process
// should pass it to runtime/debug.SetMemoryLimit, as runners.Main does.
func (r *Runner) MemoryLimit() int64 { return r.config.memoryLimit }

// Run runs a pipeline until its inputs end, a step fails or ctx ends. It leaves no goroutine behind.
// A pipeline whose inputs are all bounded commits its output only once every step has succeeded.
// The result is nil only if the pipeline could not be built, or does not fit its checkpoint.
func Run(ctx context.Context, build func(*sdk.Pipeline), opts ...Option) (*sdk.Result, error) {
	return New(opts...).Run(ctx, build)
}

// Run implements [sdk.Runner], as the function [Run] does.
func (r *Runner) Run(ctx context.Context, build func(*sdk.Pipeline)) (*sdk.Result, error) {
	job, err := r.Start(ctx, build)
	if err != nil {
		return nil, err
	}
	return job.Wait()
}

// Start builds a pipeline, loads its checkpoint if it has one, and starts it.
func (r *Runner) Start(ctx context.Context, build func(*sdk.Pipeline)) (*Job, error) {
	if err := r.config.check(); err != nil {
		return nil, err
	}
	var unread error
	m := &memo.Memo{Recall: func() (past memo.Past) {
		past, unread = r.config.past()
		return past
	}}
	graph, err := sdk.Build(m.Attach(build), r.config.settings)
	if err := cmp.Or(err, unread); err != nil {
		return nil, err
	}
	if r.config.checkpointDir == "" {
		if err := checkAcknowledgements(graph); err != nil {
			return nil, err
		}
	}
	return startJob(ctx, graph, m.Notes, r.config)
}
