package sdk_test

import (
	"errors"
	"fmt"
	"runtime"
	"slices"
	"strings"
	"testing"

	"pgregory.net/rapid"

	"github.com/penstock-go/penstock/internal/testing/proptest"
	"github.com/penstock-go/penstock/sdk"
	"github.com/penstock-go/penstock/sdk/driver"
	"github.com/penstock-go/penstock/sdk/sdktest"
)

// here returns the place of its call.
func here() string {
	_, _, line, _ := runtime.Caller(1)
	return fmt.Sprint("pipeline_test.go:", line)
}

func TestMistakesAreCollectedWithTheirPlaces(t *testing.T) {
	var want [][2]string
	expect := func(_ any, place, text string) { want = append(want, [2]string{place, text}) }
	_, err := sdk.Build(func(p *sdk.Pipeline) {
		in, dead := sdk.Create(p, upTo(1), sdk.Named("in")), sdk.NewDeadLetters(p)
		expect(sdk.ParDo(in, pass, sdk.Named("in")), here(), `"in" is taken`)
		expect(sdk.ParDo(in, pass, sdk.Named("a/b")), here(), "must not be empty or hold /")
		expect(sdk.ParDo(in, pass, sdk.InDueOrder(), dead), here(), "InDueOrder does not apply")
		expect(sdk.ParDo(in, pass, nil), here(), "an option is nil")
		expect(sdk.CoderFor[struct{ Notify func() }](p), here(), "Notify")
		dead.Collection()
		expect(sdk.ParDo(in, pass, dead), here(), "read already")
		expect(sdk.NewGauge(p, ""), here(), "needs a name")
		expect(sdk.Read(p, sourceOf(true, nil), byRecordTime(0)), here(), "the source gives string")
		expect(nil, "pipeline_test.go:", "no step has produced")
		sdk.ParDo(sdk.PCollection[int]{}, pass)
	}, sdk.Settings{})
	got := strings.Split(fmt.Sprint(err), "\n")
	if len(got) != len(want) || !errors.As(err, new(*sdk.BuildError)) {
		t.Fatalf("want %d build errors, got:\n%v", len(want), err)
	}
	for i, line := range got {
		if !strings.HasPrefix(line, want[i][0]) || !strings.Contains(line, want[i][1]) {
			t.Errorf("want %q in: %s", want[i], line)
		}
	}
}

func TestUnreadDeadLettersAreAMistake(t *testing.T) {
	err := sdktest.RunError(t, func(p *sdk.Pipeline) { sdk.ParDo(sdk.Empty[int](p), pass, sdk.NewDeadLetters(p)) })
	mustMention(t, err, "pipeline_test.go:", "no step reads these dead letters")
}

func TestNamesFollowScopesAndKinds(t *testing.T) {
	graphOf := func(extra int) *driver.Graph {
		graph, err := sdk.Build(func(p *sdk.Pipeline) {
			in := sdk.ParDo(sdk.ParDo(sdk.Create(p, upTo(1)), pass), pass)
			for range extra {
				sdk.ParDo(in, pass)
			}
			defer p.Scope("clean")()
			sdk.ParDo(sdk.ParDo(in, pass, sdk.Named("trim")), pass)
		}, sdk.Settings{})
		must(t, err)
		return graph
	}
	var names []string
	for _, step := range graphOf(1).Steps {
		names = append(names, step.Name)
	}
	if want := []string{"Create", "ParDo", "ParDo#2", "ParDo#3", "clean/trim", "clean/ParDo"}; !slices.Equal(names, want) {
		t.Errorf("got %q, want %q", names, want)
	}
	if first, again, other := graphOf(0).Fingerprint(), graphOf(0).Fingerprint(), graphOf(1).Fingerprint(); first != again || first == other {
		t.Errorf("the fingerprints are %s, %s and, with another step, %s", first, again, other)
	}
}

func TestFailuresNameTheirOwnStepAndWrapTheCause(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		panics := rapid.Bool().Draw(t, "panics")
		var place string
		named := func(at string) sdk.Option { place = at; return sdk.Named("culprit") }
		fail := func(_ *sdk.Context, v int, _ *sdk.Emitter[int]) error {
			if v == 7 && panics {
				panic(errBroken)
			} else if v == 7 {
				return errBroken
			}
			return nil
		}
		_, err := proptest.Runner(t).Run(proptest.Context(t), func(p *sdk.Pipeline) {
			// Dead letters take neither a panic nor the failure of a later step.
			dead := sdk.NewDeadLetters(p)
			in, opt := sdk.ParDo(sdk.Create(p, upTo(20)), pass, dead), sdk.Note("")
			if panics {
				opt = dead
			}
			sdk.ParDo(in, fail, opt, named(here()))
			sdktest.Equal(dead.Collection())
		})
		var failure *sdk.StepError
		if !errors.As(err, &failure) || failure.Step != "culprit" || failure.Place != place || !errors.Is(err, errBroken) ||
			panics != strings.Contains(failure.Err.Error(), "pipeline_test.go:") {
			t.Fatalf("want a failure of the step at %s, got: %v", place, err)
		}
	})
}

func TestMetricsAddUpOverWorkersAndRestarts(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		n := int64(rapid.IntRange(1, 40).Draw(t, "rows"))
		rows := slices.Repeat([]sdk.KV[string, int]{kv("k", 0)}, int(n))
		result := proptest.Run(t, func(p *sdk.Pipeline) {
			calls, ranks, left := sdk.NewCounter(p, "calls"), sdk.NewDistribution(p, "ranks"), sdk.NewGauge(p, "left")
			odd := sdk.NewOutput[int]()
			sdk.ParDo(sdk.Create(p, upTo(int(n))), func(ctx *sdk.Context, v int, _ *sdk.Emitter[int]) error {
				calls.Add(ctx, 1)
				if ranks.Observe(ctx, int64(v+1)); v%2 == 1 {
					odd.Emit(ctx, v)
				}
				return nil
			}, odd, sdk.Named("rank"))
			sdktest.Equal(odd.Collection(), slices.DeleteFunc(upTo(int(n)), func(v int) bool { return v%2 == 0 })...)
			sdk.Keyed(sdk.Create(p, rows), func(ctx *sdk.Context, k *sdk.Key[string, int], _ int, _ *sdk.Emitter[int]) error {
				*k.State()++
				calls.Add(ctx, 2)
				left.Set(ctx, n+1-int64(*k.State()))
				return nil
			}, nil)
		})
		ranks := sdk.Metric{Name: "ranks", Kind: driver.Distribution, Value: n * (n + 1) / 2, Count: n, Min: 1, Max: n}
		if result.Counter("calls") != 3*n || result.Metric("ranks") != ranks || result.Metric("left").Value != 1 ||
			!slices.Contains(result.Metrics, sdk.Metric{Step: "rank", Name: sdk.MetricEmitted, Value: n / 2}) {
			t.Fatalf("after %d rows: %+v", n, result.Metrics)
		}
	})
}

func TestHandlesThatAStepWasNotGivenAreNamed(t *testing.T) {
	for want, use := range map[string]func(*sdk.Context){
		"an Output is used": func(ctx *sdk.Context) { sdk.NewOutput[int]().Emit(ctx, 1) },
		"a View is used":    func(ctx *sdk.Context) { new(sdk.View[int]).Get(ctx) },
		"a metric is used":  func(ctx *sdk.Context) { sdk.Counter{}.Add(ctx, 1) },
	} {
		mustMention(t, sdktest.RunError(t, func(p *sdk.Pipeline) {
			sdk.ParDo(sdk.Create(p, upTo(1)), func(ctx *sdk.Context, _ int, _ *sdk.Emitter[int]) error {
				use(ctx)
				return nil
			})
		}), want)
	}
}
