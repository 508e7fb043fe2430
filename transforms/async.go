package transforms

import (
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"time"

	"github.com/penstock-go/penstock/sdk"
)

const defaultConcurrency = 16

// maxBackoff bounds the pause before a retry.
const maxBackoff = time.Minute

type concurrency int

func (concurrency) OptionName() string { return "Concurrency" }

// Concurrency sets how many calls MapAsync makes at once in each process. The default is 16.
func Concurrency(n int) sdk.Option { return concurrency(n) }

type timeout time.Duration

func (timeout) OptionName() string { return "Timeout" }

// Timeout ends the context of each attempt of MapAsync after d. The default, and 0, is no limit.
// An attempt that fails after that is sdk.Transient, and so no dead letter, unless its error is [Permanent].
func Timeout(d time.Duration) sdk.Option { return timeout(d) }

type retry struct {
	attempts int
	backoff  time.Duration
}

func (retry) OptionName() string { return "Retry" }

// Retry lets MapAsync make up to that many attempts for an element. The pause between them starts at about
// backoff, and doubles up to a minute. The default is one attempt.
func Retry(attempts int, backoff time.Duration) sdk.Option { return retry{attempts, backoff} }

type permanent struct{ error }

func (p permanent) Unwrap() error { return p.error }

// Permanent marks an error that MapAsync is not to retry. It returns nil for nil.
func Permanent(err error) error {
	if err == nil {
		return nil
	}
	return permanent{err}
}

// MapAsync is TryMap for a function that spends its time waiting, such as a call to a service. fn must
// return when its context ends. It takes [Concurrency], [Timeout], [Retry] and sdk.DeadLetters as options.
func MapAsync[In, Out any](in sdk.PCollection[In], fn func(context.Context, In) (Out, error), opts ...sdk.Option) sdk.PCollection[Out] {
	calls, opts := sdk.TakeOption(opts, concurrency(defaultConcurrency))
	limit, opts := sdk.TakeOption(opts, timeout(0))
	policy, opts := sdk.TakeOption(opts, retry{attempts: 1})
	if policy.attempts < 1 || policy.backoff < 0 || limit < 0 {
		in.Pipeline().Errorf("MapAsync needs at least one attempt, and a backoff and timeout that are not negative")
	}
	attempt := func(ctx context.Context, v In) (Out, error) {
		if limit == 0 {
			return fn(ctx, v)
		}
		deadline := time.Now().Add(time.Duration(limit))
		ctx, cancel := context.WithDeadline(ctx, deadline)
		defer cancel()
		result, err := fn(ctx, v)
		// The clock decides, since a client that was given the deadline can fail before ctx has ended.
		if err != nil && !time.Now().Before(deadline) && !errors.As(err, new(permanent)) {
			err = sdk.Transient(fmt.Errorf("no answer within %v (to blame the element, return the error as transforms.Permanent): %w", time.Duration(limit), err))
		}
		return result, err
	}
	return sdk.ParDoAsync(in, func(ctx context.Context, v In) (Out, error) {
		for made, backoff := 1, policy.backoff; ; made, backoff = made+1, min(2*backoff, maxBackoff) {
			result, err := attempt(ctx, v)
			if err == nil {
				return result, nil
			}
			if made == policy.attempts || errors.As(err, new(permanent)) || !pause(ctx, backoff) {
				if made > 1 {
					err = fmt.Errorf("after %d attempts: %w", made, err)
				}
				return result, err
			}
		}
	}, int(calls), withKind(opts, "MapAsync")...)
}

// pause waits for about d, so that calls that failed together do not return together. It reports
// whether ctx is still alive.
func pause(ctx context.Context, d time.Duration) bool {
	select {
	case <-time.After(d*3/4 + rand.N(d/2+1)):
	case <-ctx.Done():
	}
	return ctx.Err() == nil
}
