package runnertest

import (
	"context"
	"errors"
	"fmt"
	"math"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/penstock-go/penstock/sdk"
	"github.com/penstock-go/penstock/sdk/sdktest"
	"github.com/penstock-go/penstock/transforms"
)

func init() {
	cases = append(cases,
		testCase{name: "elements and side inputs", build: buildElements, check: checkElements},
		testCase{name: "grouping", build: buildGrouping},
		testCase{name: "a failing step", build: buildFailure, fails: checkFailure},
	)
}

func buildElements(p *sdk.Pipeline, _ string) {
	numbers := sdk.Create(p, upTo(10))
	factor := 3
	tripled := transforms.Map(numbers, func(n int) int { return n * factor })
	sdktest.Equal(transforms.Filter(tripled, func(n int) bool { return n%2 == 0 }), 0, 6, 12, 18, 24)
	sdktest.Equal(transforms.FlatMap(transforms.Create(p, "a b", "", "c"), strings.Fields), "a", "b", "c")

	parts := transforms.Partition(numbers, 3, func(n int) int { return n % 3 })
	sdktest.Equal(transforms.Reshuffle(transforms.Flatten(parts[1], parts[2], parts[2])), 1, 4, 7, 2, 5, 8, 2, 5, 8)

	dead := sdk.NewDeadLetters(p)
	sdktest.Equal(transforms.TryMap(transforms.Create(p, "1", "x", "3"), strconv.Atoi, dead), 1, 3)
	sdktest.Equal(transforms.Map(dead.Collection(), func(d sdk.DeadLetter) string { return d.Record }), "x")

	failed := sdk.NewDeadLetters(p)
	refuse := func(n *float64) (int, error) { return 0, fmt.Errorf("%v is refused", *n) }
	transforms.TryMap(transforms.Create(p, new(1.5), new(math.Inf(1))), refuse, failed)
	sdktest.Equal(transforms.TryMap(failed.Collection(), sdk.LetterDecoder[*float64](p)), new(1.5), new(math.Inf(1)))

	square := func(_ context.Context, n int) (int, error) { return n * n, nil }
	sdktest.Equal(transforms.MapAsync(parts[0], square, transforms.Concurrency(2)), 0, 9, 36, 81)

	total := transforms.AsValue(transforms.Sum(numbers))
	names := transforms.AsMap(transforms.Create(p, kv(0, "none"), kv(9, "most")))
	nothing := transforms.AsSlice(transforms.Flatten(sdk.Empty[int](p), sdk.Empty[int](p)))
	seen, sizes := sdk.NewCounter(p, "seen"), sdk.NewDistribution(p, "sizes")
	describe := func(ctx *sdk.Context, n int, out *sdk.Emitter[string]) error {
		seen.Add(ctx, 1)
		sizes.Observe(ctx, int64(n))
		if name, ok := names.Get(ctx).Get(n); ok {
			out.Emit(fmt.Sprintf("%s of %d, and %d", name, total.Get(ctx), len(nothing.Get(ctx))))
		}
		return nil
	}
	sdktest.Equal(sdk.ParDo(numbers, describe, total, names, nothing), "none of 45, and 0", "most of 45, and 0")
	sdktest.Equal(sdk.ParDo(sdk.Empty[int](p), describe, total, names, nothing))
}

func checkElements(t *testing.T, _ string, result *sdk.Result) {
	wantCounter(t, result, "seen", 10)
	wantCounter(t, result, sdk.MetricDeadLetters, 3)
	if m := result.Metric("sizes"); m.Count != 10 || m.Value != 45 || m.Min != 0 || m.Max != 9 {
		t.Errorf("the distribution of 0 to 9 is %+v", m)
	}
}

// oddKey has the fields whose equality is not that of their bytes.
type oddKey struct {
	Weight float64
	At     time.Time
	Tags   map[string]int
}

func buildGrouping(p *sdk.Pipeline, _ string) {
	const rows, keys = 3000, 7
	pairs := transforms.KeyBy(sdk.Create(p, upTo(rows)), func(n int) int { return n % keys })
	var groups []sdk.KV[int, []int]
	var sums []sdk.KV[int, int]
	for key := range keys {
		groups, sums = append(groups, kv(key, []int(nil))), append(sums, kv(key, 0))
		for n := key; n < rows; n += keys {
			groups[key].Value, sums[key].Value = append(groups[key].Value, n), sums[key].Value+n
		}
	}
	sorted := func(values []int) []int { return slices.Sorted(slices.Values(values)) }
	sdktest.Equal(transforms.MapValues(transforms.GroupByKey(pairs), sorted), groups...)
	sdktest.Equal(transforms.SumPerKey(pairs), sums...)
	sdktest.Equal(transforms.Count(transforms.Flatten(pairs, transforms.Create(p, kv(0, 0)))), rows+1)
	sdktest.Equal(transforms.Count(sdk.Empty[int](p)), 0)
	sdktest.Equal(transforms.Top(transforms.Values(pairs), 2, func(a, b int) int { return a - b }), []int{rows - 1, rows - 2})
	sdktest.Equal(transforms.Distinct(transforms.Keys(pairs)), upTo(keys)...)
	sdktest.Equal(transforms.Sum(transforms.Create(p, 1e100, 0.5, -1e100)), 0.5)

	left, right := transforms.Create(p, kv("a", 1), kv("a", 2), kv("b", 3)), transforms.Create(p, kv("a", "x"), kv("c", "y"))
	type row = sdk.KV[string, transforms.Joined[transforms.Optional[int], transforms.Optional[string]]]
	show := func(r row) string { return fmt.Sprint(r.Key, ":", r.Value.Left.Value, r.Value.Right.Value) }
	sdktest.Equal(transforms.Map(transforms.FullJoin(left, right), show), "a:1x", "a:2x", "b:3", "c:0y")

	noon := time.Date(2020, 1, 1, 12, 0, 0, 0, time.UTC)
	odd := transforms.Create(p,
		oddKey{Weight: 0, At: noon}, oddKey{Weight: math.Copysign(0, -1), At: noon.In(time.FixedZone("", 3600))},
		oddKey{Weight: math.NaN(), Tags: map[string]int{"a": 1, "b": 2}},
		oddKey{Weight: math.Float64frombits(0x7ff8000000000abc), Tags: map[string]int{"b": 2, "a": 1}})
	sdktest.Equal(transforms.Values(transforms.CountPerElement(odd)), 2, 2)

	stamped := transforms.WithEventTime(sdk.Create(p, []sdk.KV[string, int64]{{Key: "k", Value: 3}, {Key: "k", Value: -1}, {Key: "k", Value: 2}}),
		func(pair sdk.KV[string, int64]) time.Time { return time.UnixMilli(pair.Value) })
	sdktest.Equal(histories(stamped), "k: -1 2 3")
}

// histories returns each key's values in due order, once the input has ended.
func histories[V any](in sdk.PCollection[sdk.KV[string, V]]) sdk.PCollection[string] {
	return sdk.Keyed(in,
		func(_ *sdk.Context, key *sdk.Key[string, string], v V, _ *sdk.Emitter[string]) error {
			*key.State() += fmt.Sprint(" ", v)
			key.SetTimer(0, sdk.MaxTime)
			return nil
		},
		func(_ *sdk.Context, key *sdk.Key[string, string], _ sdk.Timer, out *sdk.Emitter[string]) error {
			out.Emit(key.Key() + ":" + *key.State())
			return nil
		}, sdk.InDueOrder())
}

func buildFailure(p *sdk.Pipeline, _ string) {
	counts := transforms.CountPerElement(sdk.Create(p, upTo(5)))
	transforms.TryMap(counts, func(count sdk.KV[int, int64]) (int, error) {
		if count.Key == 3 {
			return 0, errors.New("three is refused")
		}
		return count.Key, nil
	}, sdk.Named("Judge"))
}

func checkFailure(t *testing.T, _ string, err error) {
	failure, ok := errors.AsType[*sdk.StepError](err)
	if !ok || failure.Step != "Judge" || !strings.HasPrefix(failure.Place, "bounded.go:") || failure.Err.Error() != "three is refused" {
		t.Errorf("the error does not give the step Judge, its place and its cause: %v", err)
	}
}
