package transforms_test

import (
	"context"
	"errors"
	"fmt"
	"runtime"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"pgregory.net/rapid"

	"github.com/penstock-go/penstock/internal/testing/proptest"
	"github.com/penstock-go/penstock/runners/direct"
	"github.com/penstock-go/penstock/sdk"
	"github.com/penstock-go/penstock/sdk/sdktest"
	"github.com/penstock-go/penstock/transforms"
)

var errBusy = errors.New("busy")

func TestMapAsyncRetriesAndKeepsTimes(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		values, attempts := distinct(numbers.Draw(t, "values")), rapid.IntRange(1, 3).Draw(t, "attempts")
		limit := rapid.IntRange(1, 8).Draw(t, "concurrency")
		failures := func(v int) int { return (v + 20) % 4 }
		var calls [41]atomic.Int32
		proptest.Run(t, func(p *sdk.Pipeline) {
			var script sdktest.Script[int]
			for _, v := range values {
				script.Watermark(sdk.Time(v)).Add(sdk.Time(v), v)
			}
			dead := sdk.NewDeadLetters(p)
			got := transforms.MapAsync(script.Stream(p), func(_ context.Context, v int) (int, error) {
				runtime.Gosched()
				if int(calls[v+20].Add(1)) <= failures(v) {
					return 0, errBusy
				}
				return -v, nil
			}, transforms.Concurrency(limit), transforms.Retry(attempts, 0), dead)
			expectEach(got, values, func(v int) []int { return onlyIf(failures(v) < attempts, -v) })
			records := transforms.Map(dead.Collection(), func(letter sdk.DeadLetter) string { return letter.Record })
			expectEach(records, values, func(v int) []string { return onlyIf(failures(v) >= attempts, fmt.Sprint(v)) })
		})
		for _, v := range values {
			if got, want := int(calls[v+20].Load()), min(failures(v)+1, attempts); got != want {
				t.Fatalf("%d calls for %d, want %d", got, v, want)
			}
		}
	})
}

// The tests below run on synctest's clock, where a sleep takes no real time.

func TestMapAsyncReachesItsConcurrencyAndNoMore(t *testing.T) {
	for _, workers := range []int{1, 3} {
		synctest.Test(t, func(t *testing.T) {
			const limit, rows = 5, 3000
			var mu sync.Mutex
			running, peak := 0, 0
			change := func(by int) {
				mu.Lock()
				defer mu.Unlock()
				running += by
				peak = max(peak, running)
			}
			started := time.Now()
			sdktest.Run(t, func(p *sdk.Pipeline) {
				sdktest.Equal(transforms.Count(transforms.MapAsync(sdk.Create(p, make([]int, rows)), func(_ context.Context, v int) (int, error) {
					change(+1)
					defer change(-1)
					time.Sleep(time.Millisecond)
					return v, nil
				}, transforms.Concurrency(limit))), rows)
			}, direct.Parallelism(workers), direct.BatchSize(64))
			if took, want := time.Since(started), rows/limit*time.Millisecond; peak != limit || took != want {
				t.Errorf("%d workers: %d calls at once and %v in all, want %d and %v", workers, peak, took, limit, want)
			}
		})
	}
}

func TestMapAsyncKeepsTheOrderOfATask(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var got sdktest.Collector[time.Duration]
		want := []time.Duration{30, 10, 20, 1}
		sdktest.Run(t, func(p *sdk.Pipeline) {
			got.Collect(transforms.MapAsync(sdk.Create(p, want), func(_ context.Context, d time.Duration) (time.Duration, error) {
				time.Sleep(d)
				return d, nil
			}))
		}, direct.Parallelism(1))
		if !slices.Equal(got.Values(), want) {
			t.Errorf("got %v, want %v", got.Values(), want)
		}
	})
}

func TestMapAsyncTimesOutEachAttemptAndBacksOff(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var starts []time.Time
		err := sdktest.RunError(t, func(p *sdk.Pipeline) {
			transforms.MapAsync(transforms.Create(p, 1), func(ctx context.Context, _ int) (int, error) {
				starts = append(starts, time.Now())
				<-ctx.Done()
				return 0, ctx.Err()
			}, transforms.Timeout(time.Second), transforms.Retry(4, 20*time.Second))
		})
		if !errors.Is(err, context.DeadlineExceeded) || !strings.Contains(err.Error(), "after 4 attempts") || len(starts) != 4 {
			t.Fatalf("%d attempts ended in: %v", len(starts), err)
		}
		for i, about := range []time.Duration{20 * time.Second, 40 * time.Second, time.Minute} {
			if pause := starts[i+1].Sub(starts[i]) - time.Second; pause < about*3/4 || pause > about*5/4 {
				t.Errorf("pause %d is %v, want about %v", i+1, pause, about)
			}
		}
	})
}

func TestMapAsyncDoesNotRetryWhatCannotHeal(t *testing.T) {
	for want, fail := range map[string]func() error{
		"looking up: busy": func() error { return fmt.Errorf("looking up: %w", transforms.Permanent(errBusy)) },
		"panic: busy":      func() error { panic(errBusy) },
		"runtime.Goexit":   func() error { runtime.Goexit(); return nil },
	} {
		calls := 0
		err := sdktest.RunError(t, func(p *sdk.Pipeline) {
			transforms.MapAsync(transforms.Create(p, 1), func(context.Context, int) (int, error) {
				calls++
				return 0, fail()
			}, transforms.Retry(5, 0))
		})
		if calls != 1 || !strings.Contains(err.Error(), want) || errors.Is(err, errBusy) != strings.Contains(want, "busy") {
			t.Errorf("want one call and %q, got %d and: %v", want, calls, err)
		}
	}
	if err := transforms.Permanent(nil); err != nil {
		t.Errorf("Permanent(nil) = %v", err)
	}
}

func TestMapAsyncRefusesBadSettings(t *testing.T) {
	for _, opt := range []sdk.Option{transforms.Concurrency(0), transforms.Retry(0, 0), transforms.Retry(2, -1), transforms.Timeout(-1)} {
		err := sdktest.RunError(t, func(p *sdk.Pipeline) {
			transforms.MapAsync(transforms.Create(p, 1), func(_ context.Context, v int) (int, error) { return v, nil }, opt)
		})
		if !errors.As(err, new(*sdk.BuildError)) {
			t.Errorf("%s %v: %v", opt.OptionName(), opt, err)
		}
	}
}
