package dataflow

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	df "google.golang.org/api/dataflow/v1b3"

	"github.com/penstock-go/penstock/internal/remote/backoff"
	"github.com/penstock-go/penstock/sdk"
	"github.com/penstock-go/penstock/sdk/secret"
)

// The states that a job never leaves.
const (
	stateDone      = "JOB_STATE_DONE"
	stateFailed    = "JOB_STATE_FAILED"
	stateCancelled = "JOB_STATE_CANCELLED"
	stateDrained   = "JOB_STATE_DRAINED"
	stateUpdated   = "JOB_STATE_UPDATED"
)

const (
	// cancelTimeout bounds the wait for Dataflow to stop a job's machines.
	cancelTimeout = 10 * time.Minute
	// causeTimeout bounds the wait for the message that says why a job failed, which can trail the state.
	causeTimeout = 30 * time.Second
)

// follower watches a job that has been submitted.
type follower struct {
	*launch
	api *service
	id  string

	state, replacedBy string
	// since is the time of the last message. The next list starts there, and so repeats those in seen.
	since string
	seen  map[string]bool
	// stepFailure is the last failure of a step, and firstError the first error of any kind.
	stepFailure, firstError error
	// unreadable is why the last list of messages could not be had.
	unreadable error
}

func (f *follower) follow(ctx context.Context) (*sdk.Result, error) {
	err := f.awaitEnd(ctx)
	var interruption error
	if err != nil && ctx.Err() != nil {
		interruption = context.Cause(ctx)
		var stop context.CancelFunc
		ctx, stop = context.WithTimeout(context.WithoutCancel(ctx), cancelTimeout)
		defer stop()
		err = f.cancel(ctx)
	}
	if err != nil {
		// The interruption is left out: it would pass this off as an orderly stop.
		return &sdk.Result{JobID: f.id, Detached: true}, fmt.Errorf("job %s may still be running: %w", f.id, err)
	}
	failure := cmp.Or(interruption, f.outcome(ctx))
	result := &sdk.Result{JobID: f.id, Metrics: f.metrics(ctx)}
	// The state of a stream that was cut short lives on in an update or a snapshot, and refers to uncommitted files.
	if !f.streaming || f.state == stateDone || f.state == stateDrained {
		if err := f.lowered.Cleanup(ctx); err != nil {
			f.logf("temporary files may be left: %v", err)
		}
	}
	return result, failure
}

func (f *follower) ended() bool {
	return slices.Contains([]string{stateDone, stateFailed, stateCancelled, stateDrained, stateUpdated}, f.state)
}

func (f *follower) awaitEnd(ctx context.Context) error {
	for n := 0; ; n++ {
		if err := f.poll(ctx); err != nil || f.ended() {
			return err
		}
		if err := backoff.Sleep(ctx, pauses.Pause(n)); err != nil {
			return err
		}
	}
}

func (f *follower) poll(ctx context.Context) error {
	job, err := f.api.get(ctx, f.id)
	if err != nil {
		return fmt.Errorf("asking for its state: %w", err)
	}
	f.readMessages(ctx)
	if job.CurrentState != f.state {
		f.state, f.replacedBy = job.CurrentState, job.ReplacedByJobId
		f.logf("job %s: %s", f.id, strings.ToLower(strings.TrimPrefix(f.state, "JOB_STATE_")))
	}
	return nil
}

func (f *follower) cancel(ctx context.Context) error {
	f.logf("cancelling job %s", f.id)
	refusal := f.api.cancel(ctx, f.id)
	if refusal == nil {
		return f.awaitEnd(ctx)
	}
	// Dataflow refuses to cancel a job that has ended meanwhile.
	if statusOf(refusal) != 0 && f.poll(ctx) == nil && f.ended() {
		return nil
	}
	return fmt.Errorf("cancelling it: %w", refusal)
}

// readMessages logs what is new. A job is worth following without its messages, so a failure is only logged.
func (f *follower) readMessages(ctx context.Context) {
	messages, err := f.api.messages(ctx, f.id, f.since)
	if err != nil && f.unreadable == nil && ctx.Err() == nil {
		f.logf("cannot read the job's messages: %v", err)
	}
	f.unreadable = err
	if err != nil {
		return
	}
	for _, message := range messages {
		if message.Time != f.since || f.seen == nil {
			f.since, f.seen = message.Time, map[string]bool{}
		}
		if !f.seen[message.MessageText] {
			f.seen[message.MessageText] = true
			f.note(message)
		}
	}
}

func (f *follower) note(message *df.JobMessage) {
	if failure := f.lowered.Failure(message.MessageText); failure != nil {
		// Dataflow reports a failure again each time that it retries the work.
		if f.stepFailure == nil || failure.Error() != f.stepFailure.Error() {
			f.logf("error: %v", failure)
		}
		f.stepFailure = failure
		return
	}
	// What follows the first line is a stack trace, which the console keeps.
	text, _, _ := strings.Cut(strings.TrimSpace(message.MessageText), "\n")
	f.logf("%s: %s", strings.ToLower(strings.TrimPrefix(message.MessageImportance, "JOB_MESSAGE_")), text)
	if message.MessageImportance == "JOB_MESSAGE_ERROR" && f.firstError == nil {
		f.firstError = errors.New(secret.Redact(text))
	}
}

// outcome is the error, if any, that the job's last state stands for.
func (f *follower) outcome(ctx context.Context) error {
	switch f.state {
	case stateFailed:
		return f.cause(ctx)
	case stateCancelled:
		return fmt.Errorf("job %s was cancelled from elsewhere", f.id)
	case stateUpdated:
		f.logf("job %s carries on as %s", f.id, f.replacedBy)
	}
	return nil
}

func (f *follower) cause(ctx context.Context) error {
	ctx, stop := context.WithTimeout(ctx, causeTimeout)
	defer stop()
	for n := 0; cmp.Or(f.stepFailure, f.firstError, f.unreadable) == nil && backoff.Sleep(ctx, pauses.Pause(n)) == nil; n++ {
		f.readMessages(ctx)
	}
	switch {
	case f.stepFailure != nil:
		return f.stepFailure
	case f.firstError != nil:
		return fmt.Errorf("job %s failed: %w", f.id, f.firstError)
	}
	return fmt.Errorf("job %s failed; its log in the console says why", f.id)
}

// metrics does not fail a job that has done its work.
func (f *follower) metrics(ctx context.Context) []sdk.Metric {
	reported, err := f.api.metrics(ctx, f.id)
	if err != nil {
		f.logf("cannot read the job's metrics: %v", err)
		return nil
	}
	metrics, err := convertMetrics(reported.Metrics)
	if err != nil {
		f.logf("%v", err)
	}
	return metrics
}
