package direct

import (
	"context"
	"errors"
	"sync/atomic"

	"github.com/penstock-go/penstock/internal/remote/stall"
	"github.com/penstock-go/penstock/runners/direct/internal/scratch"
	"github.com/penstock-go/penstock/sdk"
	"github.com/penstock-go/penstock/sdk/driver"
)

// plan is what the executions of a job share.
type plan struct {
	graph   *driver.Graph
	notes   map[string]string
	config  config
	metrics driver.Metrics
	// stopping and draining end to ask for that.
	stopping, draining context.Context
	requests           chan request

	// The rest is for those who watch the job. taps are indexed like the graph's steps.
	watched     atomic.Bool
	taps        []tap
	checkpoints recent[CheckpointStatus]
	retries     recent[Retry]
}

// untilStopped is for the pauses between retries, which a stop does not wait for.
func (p *plan) untilStopped(ctx context.Context) (_ context.Context, release func()) {
	ctx, cancel := context.WithCancel(ctx)
	detach := context.AfterFunc(p.stopping, cancel)
	return ctx, func() {
		detach()
		cancel()
	}
}

// request asks for a checkpoint, and for a savepoint of it if it has a path.
type request struct {
	path  string
	reply chan error
}

func (r request) answer(j *execution, err error) {
	if err == nil && r.path != "" {
		err = j.coordinator.store.Export(r.path)
	}
	if r.reply != nil {
		r.reply <- err
	}
}

// Job is a running pipeline. Its methods are safe for concurrent use.
type Job struct {
	plan                plan
	current             atomic.Pointer[execution]
	cancel, stop, drain context.CancelFunc

	done chan struct{}
	err  error
}

func startJob(ctx context.Context, graph *driver.Graph, notes map[string]string, c config) (*Job, error) {
	j := &Job{plan: plan{graph: graph, notes: notes, config: c, requests: make(chan request), taps: make([]tap, len(graph.Steps))}, done: make(chan struct{})}
	j.plan.config.retry.Notify = j.plan.noteRetry
	j.plan.stopping, j.stop = context.WithCancel(context.WithoutCancel(ctx))
	j.plan.draining, j.drain = context.WithCancel(context.WithoutCancel(ctx))
	ctx, j.cancel = context.WithCancel(stall.WithStop(ctx, j.plan.stopping))
	release, err := j.prepare(ctx)
	if err != nil {
		j.cancel()
		return nil, err
	}
	go func() {
		defer close(j.done)
		defer j.cancel()
		j.err = j.supervise(ctx, release)
	}()
	return j, nil
}

// prepare makes the next execution, with the state of the last checkpoint.
func (j *Job) prepare(ctx context.Context) (release func() error, err error) {
	c := &j.plan.config
	e := &execution{plan: &j.plan, runID: driver.NewRunID(), ended: make(chan struct{}, c.settings.Parallelism), crowded: make(chan struct{}, 1)}
	e.ctx, e.fail = context.WithCancelCause(ctx)
	space := scratch.New(c.tempDir, c.memoryLimit)
	e.spill = space
	if c.spill != nil {
		e.spill = c.spill()
	}
	release = func() error {
		e.fail(nil)
		if e.coordinator == nil {
			return space.Close()
		}
		return errors.Join(space.Close(), e.coordinator.store.Close())
	}
	if c.checkpointDir != "" {
		e.coordinator, err = openCoordinator(e)
	}
	if err == nil {
		e.wire()
	}
	if err == nil && e.coordinator != nil {
		err = e.coordinator.load()
	}
	if err != nil {
		_ = release() // It would only repeat the error.
		return nil, err
	}
	j.current.Store(e)
	return release, nil
}

// supervise runs executions until one ends other than with a transient failure.
func (j *Job) supervise(ctx context.Context, release func() error) error {
	fresh := driver.Backoff{Policy: j.plan.config.retry, What: "the job, from its last checkpoint"}
	patience, done := j.plan.untilStopped(ctx)
	defer done()
	for backoff := fresh; ; {
		e := j.current.Load()
		err := e.run()
		if released := release(); err == nil {
			return released
		}
		if e.coordinator == nil {
			return err
		}
		if e.coordinator.taken > 0 {
			backoff = fresh
		}
		if err = backoff.Wait(patience, err); err == nil {
			release, err = j.prepare(ctx)
		}
		if err != nil {
			return err
		}
	}
}

// Wait waits for the job to end, and returns what [Run] does.
func (j *Job) Wait() (*sdk.Result, error) {
	<-j.done
	return &sdk.Result{Metrics: j.Metrics(), Stopped: j.err == nil && j.current.Load().stopped}, j.err
}

// Stop makes the job take a last checkpoint, commit the output that is ready, and end. Windows stay
// open, for the next run. A job without [Checkpoints] is cancelled. Stop does not wait.
func (j *Job) Stop() {
	if j.plan.config.checkpointDir == "" {
		j.cancel()
		return
	}
	j.stop()
}

// Drain ends the job for good, as if its streams had ended where they are: every window closes and
// is committed. Bounded input is read to its end. Drain does not wait.
func (j *Job) Drain() { j.drain() }

// Checkpoint takes a checkpoint, and returns when the output that it covers is committed.
func (j *Job) Checkpoint(ctx context.Context) error { return j.ask(ctx, "") }

// Savepoint takes a checkpoint and copies it to a new file, for [FromSavepoint]. The job goes on, even if
// the file cannot be written. If the job has ended, its last checkpoint is copied.
func (j *Job) Savepoint(ctx context.Context, path string) error {
	if path == "" {
		return errors.New("a savepoint needs a path")
	}
	if err := j.ask(ctx, path); !errors.Is(err, errEnded) {
		return err
	}
	store, err := j.plan.config.openStore()
	if err != nil {
		return err
	}
	return errors.Join(store.Export(path), store.Close())
}

var errEnded = errors.New("the job has ended")

func (j *Job) ask(ctx context.Context, path string) error {
	if j.plan.config.checkpointDir == "" {
		return errors.New("the job has no folder for checkpoints")
	}
	r := request{path, make(chan error, 1)}
	select {
	case j.plan.requests <- r:
	case <-j.done:
		return errEnded
	case <-ctx.Done():
		return ctx.Err()
	}
	select {
	case err := <-r.reply:
		return err
	case <-ctx.Done():
		return ctx.Err()
	}
}

// Done is closed when the job has ended.
func (j *Job) Done() <-chan struct{} { return j.done }

// Graph returns the graph that the job runs. It must not be changed.
func (j *Job) Graph() *driver.Graph { return j.plan.graph }

// Metrics returns the metrics so far. They start from zero in each process.
func (j *Job) Metrics() []sdk.Metric { return j.plan.metrics.Snapshot() }

// Watermark returns the least output watermark of the steps.
func (j *Job) Watermark() sdk.Time { return j.current.Load().watermark() }
