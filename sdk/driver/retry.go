package driver

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"time"

	"github.com/penstock-go/penstock/internal/remote/backoff"
	"github.com/penstock-go/penstock/sdk/secret"
)

// TransientError marks a failure that may pass by itself.
type TransientError struct{ Err error }

func (e *TransientError) Error() string { return e.Err.Error() }
func (e *TransientError) Unwrap() error { return e.Err }

// IsTransient reports whether err is or wraps a [TransientError].
func IsTransient(err error) bool {
	_, transient := errors.AsType[*TransientError](err)
	return transient
}

// RetryPolicy says how work is repeated after a [TransientError]. The zero policy never repeats it.
type RetryPolicy struct {
	// The pause doubles from FirstPause up to MaxPause, and each is cut by up to a half at random.
	FirstPause, MaxPause time.Duration
	// For is how long failures may follow each other before the last one counts.
	For time.Duration
	// Notify, if set, is told of each failure that is followed by another try. Any goroutine calls it.
	Notify func(what string, err error)
}

// DefaultRetry returns the policy of a job that sets none.
func DefaultRetry() RetryPolicy {
	return RetryPolicy{FirstPause: 100 * time.Millisecond, MaxPause: 30 * time.Second, For: 10 * time.Minute}
}

// Backoff follows one series of failures. Make a new one after a success.
type Backoff struct {
	Policy RetryPolicy
	// What names the work in the log.
	What string

	since  time.Time
	pauses int
}

// exhausted keeps a failure that has had its retries from getting more further up.
type exhausted struct{ error }

func (e exhausted) Unwrap() error { return e.error }

// Wait returns nil after a pause if the work that failed with err is to be repeated, and otherwise the error to report.
func (b *Backoff) Wait(ctx context.Context, err error) error {
	if b.Policy.For <= 0 || ctx.Err() != nil || !IsTransient(err) || errors.As(err, new(exhausted)) {
		return err
	}
	if b.since.IsZero() {
		b.since = time.Now()
	}
	if time.Since(b.since) >= b.Policy.For {
		return exhausted{fmt.Errorf("still failing after %v of retries: %w", b.Policy.For, err)}
	}
	first := max(b.Policy.FirstPause, time.Millisecond)
	pause := backoff.Policy{First: first, Max: max(b.Policy.MaxPause, first), Jitter: 0.5}.Pause(b.pauses)
	b.pauses++
	slog.Warn("retrying after a transient failure", "of", b.What, "in", pause.Round(time.Millisecond), "error", secret.Redact(err.Error()))
	if b.Policy.Notify != nil {
		b.Policy.Notify(b.What, err)
	}
	if backoff.Sleep(ctx, pause) != nil {
		return err
	}
	return nil
}

// Do calls work until it succeeds or is not to be repeated.
func (p RetryPolicy) Do(ctx context.Context, what string, work func() error) error {
	failures := Backoff{Policy: p, What: what}
	for {
		err := work()
		if err == nil {
			return nil
		}
		if err := failures.Wait(ctx, err); err != nil {
			return err
		}
	}
}
