package transforms

import (
	"context"
	"errors"
	"fmt"
	"reflect"
	"time"

	"github.com/penstock-go/penstock/internal/engine/graph"
	"github.com/penstock-go/penstock/internal/engine/mem"
	"github.com/penstock-go/penstock/internal/engine/op"
	"github.com/penstock-go/penstock/internal/remote/backoff"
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
	first    time.Duration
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
	return sdk.PCollection[Out](mapAsync(graph.Input[In](in), reflect.TypeFor[Out](), opts, func(ctx context.Context, in, out mem.Pointer) (err error) {
		*(*Out)(out), err = fn(ctx, *(*In)(in))
		return err
	}))
}

// asyncCall sets *out to the result for *in.
type asyncCall = func(ctx context.Context, in, out mem.Pointer) error

func mapAsync(in graph.Collection, out reflect.Type, opts []sdk.Option, call asyncCall) graph.Collection {
	calls, opts := sdk.TakeOption(opts, concurrency(defaultConcurrency))
	limit, opts := sdk.TakeOption(opts, timeout(0))
	policy, opts := sdk.TakeOption(opts, retry{attempts: 1})
	if policy.attempts < 1 || policy.first < 0 || limit < 0 {
		in.Pipeline().Errorf("MapAsync needs at least one attempt, and a backoff and timeout that are not negative")
	}
	if limit != 0 {
		call = withTimeout(call, time.Duration(limit))
	}
	return op.ParDoAsync(in, out, int(calls), graph.With(opts, sdk.Kind("MapAsync")), withRetry(call, policy))
}

func withTimeout(call asyncCall, limit time.Duration) asyncCall {
	return func(ctx context.Context, in, out mem.Pointer) error {
		deadline := time.Now().Add(limit)
		ctx, cancel := context.WithDeadline(ctx, deadline)
		defer cancel()
		err := call(ctx, in, out)
		// The clock decides, since a client that was given the deadline can fail before ctx has ended.
		if err != nil && !time.Now().Before(deadline) && !errors.As(err, new(permanent)) {
			return sdk.Transient(fmt.Errorf("no answer within %v (to blame the element, return the error as transforms.Permanent): %w", limit, err))
		}
		return err
	}
}

func withRetry(call asyncCall, policy retry) asyncCall {
	// Each pause lies within a quarter of its nominal length, either way.
	pauses := backoff.Policy{First: policy.first + policy.first/4, Max: maxBackoff + maxBackoff/4, Jitter: 0.4}
	return func(ctx context.Context, in, out mem.Pointer) error {
		for made := 1; ; made++ {
			err := call(ctx, in, out)
			if err == nil {
				return nil
			}
			if made == policy.attempts || errors.As(err, new(permanent)) || backoff.Sleep(ctx, pauses.Pause(made-1)) != nil {
				if made > 1 {
					err = fmt.Errorf("after %d attempts: %w", made, err)
				}
				return err
			}
		}
	}
}
