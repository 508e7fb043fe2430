package lower

import (
	"context"
	"errors"
	"fmt"
	"sync"
	"sync/atomic"

	"github.com/penstock-go/penstock/internal/cli/setaside"
	"github.com/penstock-go/penstock/internal/engine/lineage"
	"github.com/penstock-go/penstock/internal/memo"
	"github.com/penstock-go/penstock/sdk"
	"github.com/penstock-go/penstock/sdk/driver"
)

// Host serves one job to the worker harnesses of a process. Beam tears no DoFn down, so the host
// closes what they have opened.
type Host struct {
	// load returns the graph of a job.
	load func(*description) (*driver.Graph, error)
	// failures is set in the launcher's process.
	failures *failureLog
	tasks    atomic.Int32

	acknowledgements acknowledgements

	graphOnce sync.Once
	graph     *driver.Graph
	graphErr  error
	queues    atomic.Bool

	viewsMu sync.Mutex
	views   map[*driver.View]driver.ViewValue
}

// Host returns the host of workers that run in the launcher's process.
func (j *Job) Host() *Host {
	return &Host{load: func(*description) (*driver.Graph, error) { return j.Graph, nil }, failures: &j.failures}
}

// NewHost returns the host of a worker process, which builds the pipeline again from the launcher's arguments.
func NewHost(rebuild func(args []string) (func(*sdk.Pipeline), error)) *Host {
	return &Host{load: func(job *description) (*driver.Graph, error) {
		build, err := rebuild(job.Args)
		if err != nil {
			return nil, fmt.Errorf("a worker cannot take the launcher's arguments: %w", err)
		}
		m := &memo.Memo{Recall: func() memo.Past { return memo.Past{Notes: job.Notes} }}
		graph, err := sdk.Build(m.Attach(build), job.Settings)
		if err != nil {
			return nil, fmt.Errorf("a worker cannot build the pipeline: %w", err)
		}
		if graph.Fingerprint() != job.Fingerprint {
			return nil, errors.New("a worker built another pipeline than the launcher did: it is another version of the program, " +
				"or the build function depends on more than its flags")
		}
		return graph, nil
	}}
}

func (h *Host) graphOf(job *description) (*driver.Graph, error) {
	h.graphOnce.Do(func() {
		h.queues.Store(job.QueuesOutput)
		h.graph, h.graphErr = h.load(job)
	})
	return h.graph, h.graphErr
}

// QueuesOutput reports [Habits.QueuesOutput] of the engine. It is known before the first output is sent.
func (h *Host) QueuesOutput() bool { return h.queues.Load() }

type harnessKey struct{}

// harness is what one of Beam's worker harnesses has opened.
type harness struct {
	*Host
	ctx context.Context
	// calls is held for reading during each call of a DoFn.
	calls sync.RWMutex
	idle  idleOperators
	// throttles has a *throttle by the ID of a source.
	throttles sync.Map
	// setAside logs the late rows and their like, since an engine returns metrics only when a job ends.
	setAside setaside.Warner

	mu    sync.Mutex
	tasks map[*task]struct{}
}

func (w *harness) newEnv(job *description, index int, metrics *driver.Metrics) *driver.Env {
	ctx := w.ctx
	if job.Resumes {
		ctx = lineage.WithMidway(ctx)
	}
	return &driver.Env{
		Context: ctx, RunID: job.RunID, Task: index, Metrics: metrics,
		Clock: driver.SystemClock{}, Wake: func() {}, BatchSize: driver.DefaultBatchSize, Retry: driver.DefaultRetry(),
	}
}

// Serve calls run, which runs a harness with the context that it is given, and then closes the harness's operators.
func (h *Host) Serve(ctx context.Context, run func(context.Context) error) (runErr, closeErr error) {
	ctx, cancel := context.WithCancel(ctx)
	w := &harness{Host: h, ctx: ctx, tasks: map[*task]struct{}{}}
	runErr = run(context.WithValue(ctx, harnessKey{}, w))
	cancel()
	w.calls.Lock()
	defer w.calls.Unlock()
	for t := range w.tasks {
		closeErr = errors.Join(closeErr, t.close())
	}
	return runErr, errors.Join(closeErr, w.idle.close())
}
