package transforms_test

import (
	"context"
	"errors"
	"iter"
	"testing"
	"testing/synctest"
	"time"

	"github.com/penstock-go/penstock/sdk"
	"github.com/penstock-go/penstock/sdk/driver"
	"github.com/penstock-go/penstock/sdk/sdktest"
	"github.com/penstock-go/penstock/transforms"
)

func TestATransientErrorIsNoDeadLetter(t *testing.T) {
	down := sdk.Transient(errBusy)
	pairs := func(p *sdk.Pipeline) sdk.PCollection[sdk.KV[int, int]] {
		return transforms.Create(p, sdk.KV[int, int]{})
	}
	for name, add := range map[string]func(*sdk.Pipeline, *sdk.DeadLetters){
		"TryMap": func(p *sdk.Pipeline, dead *sdk.DeadLetters) {
			transforms.TryMap(transforms.Create(p, 1), func(int) (int, error) { return 0, down }, dead)
		},
		"ParDo": func(p *sdk.Pipeline, dead *sdk.DeadLetters) {
			sdk.ParDo(transforms.Create(p, 1), func(*sdk.Context, int, *sdk.Emitter[int]) error { return down }, dead)
		},
		"MapAsync": func(p *sdk.Pipeline, dead *sdk.DeadLetters) {
			transforms.MapAsync(transforms.Create(p, 1), func(context.Context, int) (int, error) { return 0, down }, transforms.Retry(2, 0), dead)
		},
		"Group": func(p *sdk.Pipeline, dead *sdk.DeadLetters) {
			sdk.Group(pairs(p), func(*sdk.Context, int, iter.Seq[int], *sdk.Emitter[int]) error { return down }, dead)
		},
		"Keyed": func(p *sdk.Pipeline, dead *sdk.DeadLetters) {
			sdk.Keyed(pairs(p), func(*sdk.Context, *sdk.Key[int, int], int, *sdk.Emitter[int]) error { return down }, nil, dead)
		},
	} {
		err := sdktest.RunError(t, func(p *sdk.Pipeline) {
			dead := sdk.NewDeadLetters(p)
			add(p, dead)
			sdktest.Equal(dead.Collection())
		})
		if !errors.Is(err, errBusy) {
			t.Errorf("%s: %v", name, err)
		}
	}
}

func TestATimeoutIsADeadLetterOnlyIfItIsPermanent(t *testing.T) {
	build := func(mark func(error) error, want ...int) func(*sdk.Pipeline) {
		return func(p *sdk.Pipeline) {
			dead := sdk.NewDeadLetters(p)
			transforms.MapAsync(transforms.Create(p, 1), func(ctx context.Context, _ int) (int, error) {
				<-ctx.Done()
				return 0, mark(ctx.Err())
			}, transforms.Timeout(time.Second), dead)
			sdktest.Equal(transforms.TryMap(dead.Collection(), sdk.LetterDecoder[int](p)), want...)
		}
	}
	synctest.Test(t, func(t *testing.T) {
		sdktest.Run(t, build(transforms.Permanent, 1))
		err := sdktest.RunError(t, build(func(err error) error { return err }))
		if !errors.Is(err, context.DeadlineExceeded) || !driver.IsTransient(err) {
			t.Errorf("got %v, want a transient timeout", err)
		}
	})
}
