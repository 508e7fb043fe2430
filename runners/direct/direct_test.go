package direct_test

import (
	"context"
	"errors"
	"sync/atomic"
	"testing"

	"go.uber.org/goleak"
	"pgregory.net/rapid"

	"github.com/penstock-go/penstock/internal/testing/proptest"
	"github.com/penstock-go/penstock/runners/direct"
	"github.com/penstock-go/penstock/sdk"
	"github.com/penstock-go/penstock/transforms"
)

func TestMain(m *testing.M) { proptest.Main(m) }

type endless struct{ open *atomic.Int64 }

func (endless) Read(_ context.Context, fetch *sdk.Fetch[int]) error {
	for i := 0; !fetch.Full(); i++ {
		fetch.Add(i)
	}
	return nil
}

func (endless) Position() int { return 0 }

func (e endless) Close() error {
	e.open.Add(-1)
	return nil
}

func TestStoppedRunsLeaveNothingBehind(t *testing.T) {
	errBroken := errors.New("broken")
	rapid.Check(t, func(t *rapid.T) {
		defer goleak.VerifyNone(t, goleak.IgnoreCurrent())
		ctx, cancel := context.WithCancel(proptest.Context(t))
		defer cancel()
		how, after := rapid.SampledFrom([]string{"cancel", "fail", "panic"}).Draw(t, "how"), rapid.Int64Range(1, 300).Draw(t, "after")
		var open, seen atomic.Int64
		_, err := proptest.Runner(t).Run(ctx, func(p *sdk.Pipeline) {
			in := sdk.Read(p, sdk.Source[int, int, int]{
				Unbounded: rapid.Bool().Draw(t, "unbounded"),
				Splits:    func(context.Context) ([]int, error) { return []int{1, 2, 3}, nil },
				Open: func(context.Context, int, int) (sdk.Reader[int, int], error) {
					open.Add(1)
					return endless{&open}, nil
				},
			})
			called := transforms.MapAsync(in, func(_ context.Context, v int) (int, error) { return v, nil })
			transforms.TryMap(transforms.Reshuffle(called), func(v int) (int, error) {
				switch {
				case seen.Add(1) != after:
				case how == "cancel":
					cancel()
				case how == "fail":
					return 0, errBroken
				default:
					panic(errBroken)
				}
				return v, nil
			})
		})
		if want := map[bool]error{true: context.Canceled, false: errBroken}[how == "cancel"]; !errors.Is(err, want) || open.Load() != 0 {
			t.Fatalf("%d readers are open after: %v", open.Load(), err)
		}
	})
}

func TestFullInboxesDoNotDeadlock(t *testing.T) {
	const rows = 20_000
	var seen atomic.Int64
	_, err := direct.Run(proptest.Context(t), func(p *sdk.Pipeline) {
		many := transforms.FlatMap(transforms.Create(p, 1, 2, 3, 4), func(int) []int { return make([]int, rows/4) })
		transforms.Map(transforms.Reshuffle(transforms.Reshuffle(transforms.Reshuffle(many))), func(int) int { return int(seen.Add(1)) })
	}, direct.Parallelism(4), direct.BatchSize(1))
	if err != nil || seen.Load() != rows {
		t.Errorf("%d of %d rows: %v", seen.Load(), rows, err)
	}
}

func TestCancellingDoesNotWaitForAWholeBatch(t *testing.T) {
	ctx, cancel := context.WithCancel(t.Context())
	defer cancel()
	calls := 0
	_, err := direct.Run(ctx, func(p *sdk.Pipeline) {
		transforms.Map(sdk.Create(p, make([]int, 1000)), func(v int) int {
			calls++
			cancel()
			return v
		})
	}, direct.Parallelism(1))
	if !errors.Is(err, context.Canceled) || calls > 32 {
		t.Errorf("%d calls, then: %v", calls, err)
	}
}

func TestBadSettingsAreRefused(t *testing.T) {
	for i, opt := range []direct.Option{direct.Parallelism(-1), direct.Parallelism(1025), direct.BatchSize(0), direct.BatchInterval(1)} {
		if result, err := direct.Run(t.Context(), func(*sdk.Pipeline) {}, opt); err == nil || result != nil {
			t.Errorf("option %d gives %v, %v", i, result, err)
		}
	}
}

func runChain(t testing.TB, values []int, opts ...direct.Option) {
	_, err := direct.Run(t.Context(), func(p *sdk.Pipeline) {
		in := sdk.Create(p, values)
		for range 3 {
			in = transforms.Filter(transforms.Map(in, func(v int) int { return v + 1000 }), func(v int) bool { return v > 0 })
		}
	}, opts...)
	if err != nil {
		t.Fatal(err)
	}
}

func TestMapAndFilterAllocateNothingPerElement(t *testing.T) {
	allocations := func(rows int) float64 {
		values := make([]int, rows)
		return testing.AllocsPerRun(3, func() { runChain(t, values, direct.Parallelism(1)) })
	}
	// The margin is for what the runtime allocates as time passes, and is a quarter of one allocation a batch.
	few, many := allocations(10_000), allocations(1_000_000)
	if t.Logf("%v allocations for 10,000 elements and %v for 1,000,000", few, many); many > few+250 {
		t.Error("allocations grow with the input")
	}
}

func BenchmarkTrivialPipeline(b *testing.B) {
	for b.Loop() {
		_, err := direct.Run(b.Context(), func(p *sdk.Pipeline) {
			transforms.CountPerElement(transforms.Map(transforms.Create(p, 1, 2, 3), func(v int) int { return v % 2 }))
		})
		if err != nil {
			b.Fatal(err)
		}
	}
}
