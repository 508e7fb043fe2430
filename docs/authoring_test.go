package docs_test

import (
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/penstock-go/penstock/sdk"
	"github.com/penstock-go/penstock/sdk/sdktest"
	"github.com/penstock-go/penstock/transforms"
)

func Example_combiner() {
	run(func(p *sdk.Pipeline) {
		type reading = sdk.KV[string, int]
		readings := transforms.Create(p, reading{Key: "pump", Value: 4}, reading{Key: "pump", Value: -1}, reading{Key: "pump", Value: 2})
		type tally struct{ Bad, All int }
		badShare := sdk.Combiner[int, tally, float64]{
			Add: func(t *tally, v int) {
				t.All++
				if v < 0 {
					t.Bad++
				}
			},
			Merge:  func(t *tally, other tally) { t.Bad, t.All = t.Bad+other.Bad, t.All+other.All },
			Result: func(t tally) float64 { return float64(t.Bad) / float64(t.All) },
		}
		shares := transforms.CombinePerKey(readings, badShare)
		for _, result := range []sdk.PCollection[sdk.KV[string, float64]]{shares, sdk.Fold(readings, badShare)} {
			show(transforms.MapValues(result, func(share float64) string { return fmt.Sprintf("%.2f", share) }))
		}
	})
	// Output:
	// {pump 0.33}
	// {pump 0.33}
}

func Example_keyedWith() {
	run(func(p *sdk.Pipeline) {
		var script sdktest.Script[sdk.KV[string, int]]
		bid := func(price int) sdk.KV[string, int] { return sdk.KV[string, int]{Key: "vase", Value: price} }
		bids := script.Add(0, bid(3)).Add(0, bid(5)).Add(sdk.Time(time.Second.Milliseconds()), bid(4)).Stream(p)
		type highest = sdk.KeyedFn[string, int, int, string]
		records := sdk.KeyedWith(bids, func(*sdk.Context) (highest, error) {
			return highest{ProcessDue: func(_ *sdk.Context, lot *sdk.Key[string, int], prices []int, out *sdk.Emitter[string]) error {
				if best := slices.Max(prices); best > *lot.State() {
					*lot.State() = best
					out.Emit(fmt.Sprint(lot.Key(), " is at ", best))
				}
				return nil
			}}, nil
		}, sdk.Named("records"))
		show(records)
	})
	// Output: vase is at 5
}

func CountWords(lines sdk.PCollection[string], opts ...sdk.Option) sdk.PCollection[sdk.KV[string, int64]] {
	opts, leave := lines.Pipeline().Composite("CountWords", opts)
	defer leave()
	return transforms.CountPerElement(transforms.FlatMap(lines, strings.Fields), opts...)
}

func Example_composite() {
	result := run(func(p *sdk.Pipeline) { CountWords(transforms.Create(p, "to be"), sdk.Named("titles")) })
	for _, metric := range result.Metrics {
		if strings.HasSuffix(metric.Step, "FlatMap") {
			fmt.Println(metric.Step, metric.Value)
		}
	}
	// Output: titles/FlatMap 2
}
