package jobapi

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"time"

	"github.com/penstock-go/penstock/internal/remote/stall"
	"github.com/penstock-go/penstock/runners/internal/lower"
	"github.com/penstock-go/penstock/sdk"
)

const (
	// cancelTimeout bounds the wait for an engine to stop a job.
	cancelTimeout = time.Minute
	// askTimeout bounds the wait of [Service.AlwaysAsks].
	askTimeout = 10 * time.Second
)

// Job is a pipeline that is built and that its engine can run.
type Job struct {
	*lower.Job
	Options Options
	engine  string
}

// NewJob checks the options and builds the pipeline. It sets engine.InLauncher.
func NewJob(build func(*sdk.Pipeline), engine lower.Engine, opts Options) (*Job, error) {
	if err := opts.complete(); err != nil {
		return nil, err
	}
	engine.InLauncher = opts.EnvironmentType == Loopback
	job, err := lower.NewJob(build, engine, lower.Options{Settings: opts.Settings, Args: opts.Args, KeyGroups: opts.KeyGroups})
	if err != nil {
		return nil, err
	}
	return &Job{Job: job, Options: opts, engine: engine.Name}, nil
}

// Name returns the engine's name for the job, which no other job has.
func (j *Job) Name() string { return j.Options.JobName + "-" + j.RunID }

// EnvironmentURN returns Beam's name for the kind of the job's workers.
func (j *Job) EnvironmentURN() string { return EnvironmentURN(j.Options.EnvironmentType) }

// EnvironmentURN returns Beam's name for a kind of workers.
func EnvironmentURN(kind string) string {
	if kind == Loopback {
		kind = External
	}
	return "beam:env:" + strings.ToLower(kind) + ":v1"
}

// Service is a job service and the ways in which it departs from the job API. Only Endpoint is required.
type Service struct {
	Endpoint string
	// Options are pipeline options by their names in snake case.
	Options map[string]any
	// Cancel stops the job, where the API's own call does not.
	Cancel func(context.Context) error
	// Started returns once the job can do without the service, for a launcher that then detaches.
	Started func(context.Context) error
	// Restorable says that a later job may restore this one's state, and then needs its uncommitted output.
	Restorable bool
	// AlwaysAsks says that the service crashes if it finds the worker pool gone, even for a job that is over.
	AlwaysAsks bool
	// MissesExits says that the service runs on this machine, and hangs if a worker exits. The launcher
	// then starts and watches the workers of the PROCESS environment itself.
	MissesExits bool
}

// Run submits the job and, unless it is to detach, follows it to its end.
func (j *Job) Run(ctx context.Context, service Service) (*sdk.Result, error) {
	c, err := connect(ctx, service.Endpoint)
	if err != nil {
		return nil, err
	}
	defer c.close()
	w, err := j.startWorkers(ctx, service)
	if err != nil {
		return nil, err
	}
	id, err := j.submit(ctx, c, service, w)
	if err != nil {
		return nil, errors.Join(err, w.close())
	}
	result := &sdk.Result{JobID: id}
	unwatch := context.AfterFunc(w.lost, func() { _ = c.cancel(ctx, id) })
	end := j.await(ctx, c, service, id)
	if !unwatch() && !end.done && !end.stopped {
		end = ending{stopped: true, err: context.Cause(w.lost)}
	}
	if w.pool != nil && service.AlwaysAsks {
		select {
		case <-w.pool.Asked():
		case <-time.After(askTimeout):
		}
	}
	if err := w.close(); end.err == nil {
		end.err = err
	}
	if end.detached {
		_, _ = fmt.Fprintf(j.Options.Log, "The job %s runs on.\n", j.Name())
		result.Detached = true
		return result, end.err
	}
	if ctx.Err() == nil {
		if result.Metrics, err = c.metrics(ctx, id); end.err == nil {
			end.err = err
		}
	}
	if end.done || end.stopped && !service.Restorable {
		if err := j.Cleanup(stall.WithStop(context.WithoutCancel(ctx), ctx)); err != nil {
			end.err = errors.Join(end.err, err)
		}
	}
	return result, end.err
}

func (j *Job) submit(ctx context.Context, c *client, service Service, w *workers) (id string, err error) {
	pipeline, err := j.Pipeline(w.environment)
	if err != nil {
		return "", err
	}
	options := map[string]any{"job_name": j.Name(), "app_name": j.Options.JobName, "streaming": j.Streaming()}
	// Prism miscounts when it splits a bundle that has timers.
	options["experiments"] = []any{"beam_fn_api", "prism_disable_sdf_split"}
	if n := j.Options.Settings.Parallelism; n > 0 {
		options["parallelism"] = n
	}
	for name, value := range service.Options {
		options[name] = value
	}
	return c.submit(ctx, j.Name(), pipeline, options, w.binary)
}

// ending is how a launcher has parted with its job. With none of the three set, the job may still run.
type ending struct {
	done, stopped, detached bool
	err                     error
}

func (j *Job) await(ctx context.Context, c *client, service Service, id string) ending {
	end := j.watch(ctx, c, service, id)
	if ctx.Err() == nil || end.done || end.detached {
		return end
	}
	stopping, cancel := context.WithTimeout(context.WithoutCancel(ctx), cancelTimeout)
	defer cancel()
	stop := service.Cancel
	if stop == nil {
		stop = func(ctx context.Context) error { return c.cancel(ctx, id) }
	}
	if err := stop(stopping); err != nil {
		return ending{err: fmt.Errorf("the job %s may still be running, because it could not be cancelled: %w", j.Name(), err)}
	}
	return ending{stopped: true, err: context.Cause(ctx)}
}

// watch returns when the job has ended or can be left, or when ctx ends.
func (j *Job) watch(ctx context.Context, c *client, service Service, id string) ending {
	if !j.Options.Async {
		return j.follow(ctx, c, id)
	}
	if service.Started == nil {
		return ending{detached: true}
	}
	waiting, cancel := context.WithCancel(ctx)
	started := make(chan error, 1)
	go func() {
		started <- service.Started(waiting)
		cancel()
	}()
	end := j.follow(waiting, c, id)
	cancel()
	if err := <-started; err == nil && !end.done && !end.stopped {
		return ending{detached: true}
	}
	return end
}
