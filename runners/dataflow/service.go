package dataflow

import (
	"context"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"net"
	"net/http"
	"slices"
	"strings"
	"time"

	df "google.golang.org/api/dataflow/v1b3"
	"google.golang.org/api/googleapi"
	"google.golang.org/api/option"

	"github.com/penstock-go/penstock/internal/remote/backoff"
	"github.com/penstock-go/penstock/sdk/secret"
)

const (
	callTimeout = time.Minute
	// A call that fails for a passing reason is repeated for a while: briefly where somebody waits for
	// the answer, and for long where giving up would leave a job unwatched.
	briefly = 30 * time.Second
	forLong = 10 * time.Minute
)

// service is the Dataflow API of one project and region.
type service struct {
	jobs            *df.ProjectsLocationsJobsService
	project, region string
}

func newService(ctx context.Context, o *Options) (*service, error) {
	options := slices.Clone(o.ClientOptions)
	if strings.HasPrefix(o.Endpoint, "http://") {
		options = []option.ClientOption{option.WithoutAuthentication()}
	}
	if o.Endpoint != "" {
		options = append(options, option.WithEndpoint(o.Endpoint))
	}
	// The client refreshes its token under this context, and needs one to cancel the job after ctx has ended.
	client, err := df.NewService(context.WithoutCancel(ctx), options...)
	if err != nil {
		return nil, fmt.Errorf("connecting to Dataflow: %w", err)
	}
	return &service{jobs: client.Projects.Locations.Jobs, project: o.Project, region: o.Region}, nil
}

// submit creates the job and returns its id. Once the request is sent it waits for the answer even if ctx ends,
// since a job whose id is unknown cannot be cancelled.
func (s *service) submit(ctx context.Context, job *df.Job) (string, error) {
	if ctx.Err() != nil {
		return "", context.Cause(ctx)
	}
	ctx = context.WithoutCancel(ctx)
	created, err := retry(ctx, briefly, func(ctx context.Context) (*df.Job, error) {
		return s.jobs.Create(s.project, s.region, job).Context(ctx).Do()
	})
	// The job in the way may be this one, made by an attempt whose answer was lost.
	if statusOf(err) == http.StatusConflict {
		if holder := s.holderOf(ctx, job.Name); holder != nil && holder.ClientRequestId != "" {
			created, err = holder, nil
		}
	}
	switch {
	case isPassing(err):
		return "", fmt.Errorf("submitting job %s got no answer, so look in the console whether it is running: %w", job.Name, err)
	case err != nil:
		return "", fmt.Errorf("submitting job %s: %w", job.Name, err)
	case created.ClientRequestId != "" && created.ClientRequestId != job.ClientRequestId:
		return "", nameTaken(job.Name, created.Id)
	}
	return created.Id, nil
}

func nameTaken(name, id string) error {
	return fmt.Errorf("another job called %s is active, with the id %s; choose another --job_name, or replace it with --update", name, id)
}

// jobToReplace returns the id of the job that an update replaces. Without an update the name must be free:
// the API may answer a submission with the job that has the name, which an interrupt would then cancel.
func (s *service) jobToReplace(ctx context.Context, name string, update bool) (string, error) {
	id, err := s.activeJob(ctx, name)
	switch {
	case err != nil:
		return "", fmt.Errorf("looking for job %s: %w", name, err)
	case update && id == "":
		return "", fmt.Errorf("project %s has no active job called %s in %s", s.project, name, s.region)
	case !update && id != "":
		return "", nameTaken(name, id)
	}
	return id, nil
}

// holderOf returns the active job of this name, or nil if it cannot be had.
func (s *service) holderOf(ctx context.Context, name string) *df.Job {
	id, err := s.activeJob(ctx, name)
	if err != nil || id == "" {
		return nil
	}
	job, _ := s.getWhole(ctx, id)
	return job
}

// getWhole returns a job with the description that it was submitted with.
func (s *service) getWhole(ctx context.Context, id string) (*df.Job, error) {
	return retry(ctx, briefly, func(ctx context.Context) (*df.Job, error) {
		return s.jobs.Get(s.project, s.region, id).View("JOB_VIEW_ALL").Context(ctx).Do()
	})
}

// activeJob returns the id of the job of this name that has not ended, or "".
func (s *service) activeJob(ctx context.Context, name string) (string, error) {
	return retry(ctx, briefly, func(ctx context.Context) (id string, err error) {
		err = s.jobs.List(s.project, s.region).Filter("ACTIVE").Pages(ctx, func(page *df.ListJobsResponse) error {
			if i := slices.IndexFunc(page.Jobs, func(job *df.Job) bool { return job.Name == name }); i >= 0 {
				id = page.Jobs[i].Id
			}
			return nil
		})
		return id, err
	})
}

func (s *service) get(ctx context.Context, id string) (*df.Job, error) {
	return retry(ctx, forLong, func(ctx context.Context) (*df.Job, error) {
		return s.jobs.Get(s.project, s.region, id).Context(ctx).Do()
	})
}

func (s *service) cancel(ctx context.Context, id string) error {
	_, err := retry(ctx, briefly, func(ctx context.Context) (*df.Job, error) {
		return s.jobs.Update(s.project, s.region, id, &df.Job{RequestedState: stateCancelled}).Context(ctx).Do()
	})
	return err
}

// messages returns the job's warnings and errors in order, from the time since on, or all if since is empty.
func (s *service) messages(ctx context.Context, id, since string) ([]*df.JobMessage, error) {
	return retry(ctx, briefly, func(ctx context.Context) (all []*df.JobMessage, err error) {
		call := s.jobs.Messages.List(s.project, s.region, id).MinimumImportance("JOB_MESSAGE_WARNING")
		if since != "" {
			call.StartTime(since)
		}
		err = call.Pages(ctx, func(page *df.ListJobMessagesResponse) error {
			all = append(all, page.JobMessages...)
			return nil
		})
		return all, err
	})
}

func (s *service) metrics(ctx context.Context, id string) (*df.JobMetrics, error) {
	return retry(ctx, briefly, func(ctx context.Context) (*df.JobMetrics, error) {
		return s.jobs.GetMetrics(s.project, s.region, id).Context(ctx).Do()
	})
}

// pauses lie between the attempts of a call, and between the polls of a job.
var pauses = backoff.Policy{First: 100 * time.Millisecond, Max: 15 * time.Second, Jitter: 1}

func retry[T any](ctx context.Context, patience time.Duration, call func(context.Context) (T, error)) (T, error) {
	deadline := time.Now().Add(patience)
	for n := 0; ; n++ {
		attempt, cancel := context.WithTimeout(ctx, callTimeout)
		result, err := call(attempt)
		cancel()
		if !isPassing(err) || time.Now().After(deadline) || ctx.Err() != nil {
			return result, withCause(ctx, err)
		}
		slog.Warn("retrying after a transient failure", "of", "a call to Dataflow", "error", secret.Redact(err.Error()))
		if backoff.Sleep(ctx, pauses.Pause(n)) != nil {
			return result, withCause(ctx, err)
		}
	}
}

// isPassing reports whether the same call may succeed later.
func isPassing(err error) bool {
	_, network := errors.AsType[*net.OpError](err)
	status := statusOf(err)
	return network || errors.Is(err, io.EOF) || errors.Is(err, io.ErrUnexpectedEOF) || errors.Is(err, context.DeadlineExceeded) ||
		status == http.StatusRequestTimeout || status == http.StatusTooManyRequests || status >= http.StatusInternalServerError
}

// statusOf returns the HTTP status of an error from the API, and 0 for any other.
func statusOf(err error) int {
	if refusal, ok := errors.AsType[*googleapi.Error](err); ok {
		return refusal.Code
	}
	return 0
}
