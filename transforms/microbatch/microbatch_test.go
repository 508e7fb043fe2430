package microbatch_test

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
	"pgregory.net/rapid"

	"github.com/penstock-go/penstock/internal/testing/proptest"
	"github.com/penstock-go/penstock/runners/direct"
	"github.com/penstock-go/penstock/sdk"
	"github.com/penstock-go/penstock/sdk/sdktest"
	"github.com/penstock-go/penstock/transforms"
	"github.com/penstock-go/penstock/transforms/microbatch"
)

func TestMain(m *testing.M) { proptest.Main(m) }

type pair = sdk.KV[int, int]

func inWindows[T any](in sdk.PCollection[T]) sdk.PCollection[string] {
	return sdk.ParDo(in, func(ctx *sdk.Context, v T, out *sdk.Emitter[string]) error {
		out.Emit(fmt.Sprint(ctx.Window(), v))
		return nil
	})
}

// remember keeps every value, and forgets the key when it has had a 0.
func remember(state *[]int, values []int) bool {
	*state = append(*state, values...)
	return !slices.Contains(values, 0)
}

func TestBatchesAgreeWithAModel(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		interval := time.Duration(rapid.IntRange(1, 7).Draw(t, "interval")) * time.Millisecond
		batches := map[sdk.Time][]pair{}
		scripts := []*sdktest.Script[pair]{{}, {}}
		for _, script := range scripts {
			watermark := sdk.Time(-10)
			for range rapid.IntRange(0, 15).Draw(t, "events") {
				watermark += sdk.Time(rapid.IntRange(0, 4).Draw(t, "advance"))
				at := watermark + sdk.Time(rapid.IntRange(-9, 9).Draw(t, "ahead"))
				v := pair{Key: rapid.IntRange(0, 1).Draw(t, "key"), Value: rapid.IntRange(0, 6).Draw(t, "value")}
				script.Watermark(watermark).Add(at, v)
				start := max(at, watermark).Truncate(interval)
				batches[start] = append(batches[start], v)
			}
		}
		var wantCounts, wantStates, wantCalls, calls []string
		states := make([][]int, 2)
		for _, start := range slices.Sorted(maps.Keys(batches)) {
			batch, rows := sdk.Window{Start: start, End: start.Add(interval)}, batches[start]
			slices.SortFunc(rows, func(a, b pair) int { return (a.Key-b.Key)*10 + a.Value - b.Value })
			wantCalls, wantCounts = append(wantCalls, fmt.Sprint(batch, rows)), append(wantCounts, fmt.Sprint(batch, len(rows)))
			for key := range states {
				var values []int
				for _, row := range rows {
					if row.Key == key {
						values = append(values, row.Value)
					}
				}
				if !remember(&states[key], values) {
					states[key] = nil
				} else if len(values) > 0 {
					wantStates = append(wantStates, fmt.Sprint(batch, sdk.KV[int, []int]{Key: key, Value: states[key]}))
				}
			}
		}
		proptest.Run(t, func(p *sdk.Pipeline) {
			in := sdktest.Streams(p, scripts)
			sdktest.Equal(inWindows(transforms.Count(microbatch.Into(in))), wantCounts...)
			sdktest.Equal(inWindows(microbatch.UpdateStateByKey(in, remember)), wantStates...)
			microbatch.ForEach(in, func(_ *sdk.Context, batch sdk.Window, rows []pair) error {
				calls = append(calls, fmt.Sprint(batch, rows))
				return nil
			})
		}, direct.BatchInterval(interval))
		if diff := cmp.Diff(wantCalls, calls); diff != "" {
			t.Errorf("the calls differ (-want +got):\n%s", diff)
		}
	})
}

func TestMistakes(t *testing.T) {
	untimed := func(p *sdk.Pipeline) { microbatch.Into(transforms.Create(p, 1)) }
	if err := sdktest.RunError(t, untimed); !strings.Contains(err.Error(), "needs a batch interval") {
		t.Errorf("with no batch interval: %v", err)
	}
	if err := sdktest.RunError(t, untimed, direct.BatchInterval(time.Second)); !strings.Contains(err.Error(), "has no event time") {
		t.Errorf("with no event time: %v", err)
	}
	refused := errors.New("refused")
	err := sdktest.RunError(t, func(p *sdk.Pipeline) {
		microbatch.ForEach(new(sdktest.Script[int]).Add(0, 1).Stream(p), func(*sdk.Context, sdk.Window, []int) error { return refused })
	}, direct.BatchInterval(time.Second))
	if !errors.Is(err, refused) {
		t.Errorf("with a callback that fails: %v", err)
	}
}

func Example() {
	_, err := direct.Run(context.Background(), func(p *sdk.Pipeline) {
		words := new(sdktest.Script[string]).Add(500, "rain", "lake").Add(1500, "rain").Add(2500, "rain").Stream(p)
		perBatch := transforms.CountPerElement(microbatch.Into(words))
		soFar := microbatch.UpdateStateByKey(perBatch, func(total *int64, counts []int64) bool {
			*total += counts[0]
			return true
		})
		microbatch.ForEach(soFar, func(_ *sdk.Context, batch sdk.Window, totals []sdk.KV[string, int64]) error {
			fmt.Println(batch.End, totals)
			return nil
		})
	}, direct.BatchInterval(2*time.Second))
	if err != nil {
		fmt.Println(err)
	}
	// Output:
	// 1970-01-01T00:00:02Z [{lake 1} {rain 2}]
	// 1970-01-01T00:00:04Z [{rain 3}]
}
