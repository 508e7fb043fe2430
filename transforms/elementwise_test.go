package transforms_test

import (
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"pgregory.net/rapid"

	"github.com/penstock-go/penstock/internal/testing/proptest"
	"github.com/penstock-go/penstock/runners/direct"
	"github.com/penstock-go/penstock/sdk"
	"github.com/penstock-go/penstock/sdk/sdktest"
	"github.com/penstock-go/penstock/transforms"
)

func TestMain(m *testing.M) { proptest.Main(m) }

type pair = sdk.KV[string, int]

func kv[K, V any](key K, value V) sdk.KV[K, V] { return sdk.KV[K, V]{Key: key, Value: value} }

var (
	numbers = rapid.SliceOfN(rapid.IntRange(-20, 20), 0, 60)
	pairs   = rapid.SliceOfN(rapid.Custom(func(t *rapid.T) pair {
		return kv(rapid.SampledFrom([]string{"", "a", "b", "c", "d", "é"}).Draw(t, "key"), rapid.IntRange(-9, 9).Draw(t, "value"))
	}), 0, 40)
)

func each[In, Out any](values []In, fn func(In) Out) (results []Out) {
	for _, v := range values {
		results = append(results, fn(v))
	}
	return results
}

func stampedAt[T any](v T, t int) sdktest.Stamped[T] {
	return sdktest.Stamped[T]{Value: v, Stamp: sdk.Stamp{Time: sdk.Time(t), Due: sdk.Time(t), Window: sdk.GlobalWindow()}}
}

// timed gives each number itself as its event time.
func timed(p *sdk.Pipeline, values []int) sdk.PCollection[int] {
	return transforms.WithEventTime(transforms.Create(p, values...), func(n int) time.Time { return time.UnixMilli(int64(n)) })
}

// expectEach asserts that got has what model gives for each value, at that value's time.
func expectEach[T any](got sdk.PCollection[T], values []int, model func(int) []T) {
	var want []sdktest.Stamped[T]
	for _, n := range values {
		for _, result := range model(n) {
			want = append(want, stampedAt(result, n))
		}
	}
	sdktest.Equal(sdktest.WithStamps(got), want...)
}

func onlyIf[T any](keep bool, v T) []T {
	if keep {
		return []T{v}
	}
	return nil
}

func TestElementWiseTransformsKeepValuesAndTimes(t *testing.T) {
	even := func(n int) bool { return n%2 == 0 }
	copies := func(n int) []int { return slices.Repeat([]int{n}, (n+20)%4) }
	itself := func(n int) []int { return []int{n} }
	text := func(n int) []string { return []string{strconv.Itoa(n)} }
	rapid.Check(t, func(t *rapid.T) {
		values := numbers.Draw(t, "values")
		proptest.Run(t, func(p *sdk.Pipeline) {
			in := timed(p, values)
			expectEach(transforms.Map(in, strconv.Itoa), values, text)
			expectEach(transforms.Filter(in, even), values, func(n int) []int { return onlyIf(even(n), n) })
			expectEach(transforms.FlatMap(in, copies), values, copies)
			expectEach(transforms.FlatMapEmit(in, func(n int, emit func(int)) {
				for _, v := range copies(n) {
					emit(v)
				}
			}), values, copies)
			keyed := transforms.KeyBy(in, strconv.Itoa)
			expectEach(transforms.Keys(keyed), values, text)
			expectEach(transforms.Values(keyed), values, itself)
			expectEach(transforms.MapValues(keyed, even), values, func(n int) []sdk.KV[string, bool] {
				return []sdk.KV[string, bool]{kv(strconv.Itoa(n), even(n))}
			})
			expectEach(transforms.Flatten(in, in, sdk.Empty[int](p)), values, func(n int) []int { return []int{n, n} })
			expectEach(transforms.Reshuffle(in), values, itself)
		})
	})
}

func TestTimedAndUntimedRowsShareBatches(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		with, without := numbers.Draw(t, "timed"), numbers.Draw(t, "untimed")
		want := each(with, func(n int) sdktest.Stamped[int] { return stampedAt(n, n) })
		want = append(want, each(without, func(n int) sdktest.Stamped[int] { return stampedAt(n, int(sdk.MinTime)) })...)
		proptest.Run(t, func(p *sdk.Pipeline) {
			both := transforms.Flatten(transforms.Create(p, without...), timed(p, with))
			sdktest.Equal(sdktest.WithStamps(transforms.Reshuffle(both)), want...)
		})
	})
}

func TestTryMapSendsFailuresToDeadLetters(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		values := numbers.Draw(t, "values")
		failures := 0
		result := proptest.Run(t, func(p *sdk.Pipeline) {
			dead := sdk.NewDeadLetters(p)
			doubled := transforms.TryMap(timed(p, values), func(n int) (int, error) {
				if n < 0 {
					return 0, errors.New("negative")
				}
				return 2 * n, nil
			}, dead, sdk.Named("double"))
			expectEach(doubled, values, func(n int) []int { return onlyIf(n >= 0, 2*n) })
			expectEach(dead.Collection(), values, func(n int) []sdk.DeadLetter {
				letters := onlyIf(n < 0, sdk.DeadLetter{Step: "double", Record: strconv.Itoa(n), Cause: "negative"})
				failures += len(letters)
				return letters
			})
		})
		if got := result.Counter(sdk.MetricDeadLetters); got != int64(failures) {
			t.Fatalf("%d dead letters are counted, want %d", got, failures)
		}
	})
}

func TestPartition(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		values, n := numbers.Draw(t, "values"), rapid.IntRange(1, 4).Draw(t, "parts")
		part := func(v int) int { return v % (n + 1) }
		proptest.Run(t, func(p *sdk.Pipeline) {
			dead := sdk.NewDeadLetters(p)
			parts := transforms.Partition(timed(p, values), n, part, dead)
			for i := range n {
				expectEach(parts[i], values, func(v int) []int { return onlyIf(part(v) == i, v) })
			}
			records := transforms.Map(dead.Collection(), func(letter sdk.DeadLetter) string { return letter.Record })
			expectEach(records, values, func(v int) []string { return onlyIf(part(v) < 0 || part(v) == n, strconv.Itoa(v)) })
		})
	})
}

func TestReshuffleReachesEveryWorkerEvenly(t *testing.T) {
	const workers, rows = 4, 4000
	sdktest.Run(t, func(p *sdk.Pipeline) {
		fromOne := transforms.FlatMap(transforms.Create(p, rows), func(n int) []int { return make([]int, n) })
		takers := sdk.ParDo(transforms.Reshuffle(fromOne), func(ctx *sdk.Context, _ int, out *sdk.Emitter[int]) error {
			out.Emit(ctx.Worker())
			return nil
		})
		sdktest.Satisfies(transforms.Values(transforms.CountPerElement(takers)), func(shares []int64) error {
			if len(shares) != workers || shares[0] < rows/workers*9/10 {
				return fmt.Errorf("the workers got %v", shares)
			}
			return nil
		})
	}, direct.Parallelism(workers), direct.BatchSize(64))
}

func TestMistakesAreRefused(t *testing.T) {
	one := func(p *sdk.Pipeline) sdk.PCollection[int] { return transforms.Create(p, 1) }
	stream := func(p *sdk.Pipeline) sdk.PCollection[int] { return new(sdktest.Script[int]).Stream(p) }
	for want, build := range map[string]func(*sdk.Pipeline){
		"Partition into 0 parts":     func(p *sdk.Pipeline) { transforms.Partition(one(p), 0, func(int) int { return 0 }) },
		"gave part 2":                func(p *sdk.Pipeline) { transforms.Partition(one(p), 2, func(int) int { return 2 }) },
		"Top of 0 elements":          func(p *sdk.Pipeline) { transforms.Top(one(p), 0, func(int, int) int { return 0 }) },
		"a size of at least 1":       func(p *sdk.Pipeline) { transforms.Batch(one(p), 0) },
		"has 2 and -1s":              func(p *sdk.Pipeline) { transforms.Batch(one(p), 2, transforms.MaxWait(-time.Second)) },
		"needs Add, Merge":           func(p *sdk.Pipeline) { transforms.CombineGlobally(one(p), sdk.Combiner[int, int, int]{}) },
		"MaxWait does not apply":     func(p *sdk.Pipeline) { transforms.Count(one(p), transforms.MaxWait(1)) },
		"window":                     func(p *sdk.Pipeline) { transforms.Count(stream(p)) },
		"side input must be bounded": func(p *sdk.Pipeline) { transforms.AsSlice(stream(p)) },
		"takes bounded input":        func(p *sdk.Pipeline) { transforms.WithEventTime(stream(p), func(int) time.Time { return time.Time{} }) },
	} {
		t.Run(want, func(t *testing.T) {
			if got := sdktest.RunError(t, build).Error(); strings.Count(got, "elementwise_test.go:") != 1 || !strings.Contains(got, want) {
				t.Errorf("want one error with this file's name and %q, got:\n%s", want, got)
			}
		})
	}
}
