package transforms_test

import (
	"fmt"
	"maps"
	"slices"
	"strings"
	"testing"

	"pgregory.net/rapid"

	"github.com/penstock-go/penstock/internal/testing/proptest"
	"github.com/penstock-go/penstock/sdk"
	"github.com/penstock-go/penstock/sdk/sdktest"
	"github.com/penstock-go/penstock/transforms"
)

func withView[In, V, Out any](in sdk.PCollection[In], view *sdk.View[V], fn func(In, V) Out) sdk.PCollection[Out] {
	return sdk.ParDo(in, func(ctx *sdk.Context, v In, out *sdk.Emitter[Out]) error {
		out.Emit(fn(v, view.Get(ctx)))
		return nil
	}, view)
}

func TestViewsAreCompleteBeforeTheyAreRead(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		rows := pairs.Draw(t, "rows")
		groups, values := grouped(rows), each(rows, func(row pair) int { return row.Value })
		proptest.Run(t, func(p *sdk.Pipeline) {
			var script sdktest.Script[pair]
			for i, row := range rows {
				script.Add(sdk.Time(i), row).Watermark(sdk.Time(i))
			}
			side := sdk.Create(p, rows)
			total, all := transforms.AsValue(transforms.Sum(transforms.Values(side))), transforms.AsSlice(transforms.Values(side))
			sums := transforms.AsMap(transforms.SumPerKey(side))
			// The first main input also feeds the views, so it cannot wait for them.
			for _, main := range []sdk.PCollection[pair]{side, sdk.Create(p, rows), script.Stream(p)} {
				sdktest.Equal(withView(main, total, func(row pair, total int) int { return total - row.Value }),
					each(values, func(v int) int { return sum(values) - v })...)
				sdktest.Equal(withView(main, all, func(_ pair, all []int) []int { return all }), slices.Repeat([][]int{inOrder(values)}, len(rows))...)
				sdktest.Equal(withView(main, sums, func(row pair, sums transforms.Lookup[string, int]) pair {
					total, _ := sums.Get(row.Key)
					return kv(row.Key, total)
				}), each(rows, func(row pair) pair { return kv(row.Key, sum(groups[row.Key])) })...)
			}
			sdktest.Equal(withView(transforms.Create(p, "absent"), sums, func(key string, sums transforms.Lookup[string, int]) string {
				var keys []string
				for key := range sums.All() {
					keys = append(keys, key)
				}
				_, found := sums.Get(key)
				return fmt.Sprint(found, sums.Len(), keys)
			}), fmt.Sprint(false, len(groups), slices.Sorted(maps.Keys(groups))))
		})
	})
}

func TestEmptySideInput(t *testing.T) {
	for _, main := range [][]int{{1}, nil} {
		sdktest.Run(t, func(p *sdk.Pipeline) {
			side := transforms.AsSlice(transforms.Flatten(sdk.Empty[int](p), sdk.Empty[int](p)))
			sdktest.Equal(withView(sdk.Create(p, main), side, func(v int, side []int) int { return v + len(side) }), main...)
		})
	}
}

func TestViewsOfTheWrongShapeFail(t *testing.T) {
	value := func(values ...int) func(*sdk.Pipeline) {
		return func(p *sdk.Pipeline) {
			withView(transforms.Create(p, 0), transforms.AsValue(sdk.Create(p, values)), func(_, v int) int { return v })
		}
	}
	for want, build := range map[string]func(*sdk.Pipeline){
		"exactly one element, and there are 0": value(),
		"exactly one element, and there are 2": value(1, 1),
		"b comes twice": func(p *sdk.Pipeline) {
			side := transforms.AsMap(transforms.Create(p, kv("b", 1), kv("a", 1), kv("b", 2)))
			withView(transforms.Create(p, 0), side, func(v int, _ transforms.Lookup[string, int]) int { return v })
		},
	} {
		if got := sdktest.RunError(t, build).Error(); !strings.Contains(got, want) || !strings.Contains(got, "side input made at view_test.go:") {
			t.Errorf("want %q and the view's place in: %s", want, got)
		}
	}
}
