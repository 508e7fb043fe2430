package transforms_test

import (
	"strconv"
	"testing"

	"pgregory.net/rapid"

	"github.com/penstock-go/penstock/internal/testing/proptest"
	"github.com/penstock-go/penstock/sdk"
	"github.com/penstock-go/penstock/sdk/sdktest"
	"github.com/penstock-go/penstock/transforms"
)

type (
	maybeLeft  = transforms.Optional[int]
	maybeRight = transforms.Optional[string]
)

func joined[L, R any](key string, l L, r R) sdk.KV[string, transforms.Joined[L, R]] {
	return kv(key, transforms.Joined[L, R]{Left: l, Right: r})
}

func nestedLoops(left, right []pair) (full []sdk.KV[string, transforms.Joined[maybeLeft, maybeRight]]) {
	lefts, rights := grouped(left), grouped(right)
	for _, l := range left {
		for _, r := range rights[l.Key] {
			full = append(full, joined(l.Key, maybeLeft{Value: l.Value, Present: true}, maybeRight{Value: strconv.Itoa(r), Present: true}))
		}
		if rights[l.Key] == nil {
			full = append(full, joined(l.Key, maybeLeft{Value: l.Value, Present: true}, maybeRight{}))
		}
	}
	for _, r := range right {
		if lefts[r.Key] == nil {
			full = append(full, joined(r.Key, maybeLeft{}, maybeRight{Value: strconv.Itoa(r.Value), Present: true}))
		}
	}
	return full
}

func TestJoins(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		left, right := pairs.Draw(t, "left"), pairs.Draw(t, "right")
		full := nestedLoops(left, right)
		var inner []sdk.KV[string, transforms.Joined[int, string]]
		var leftOuter []sdk.KV[string, transforms.Joined[int, maybeRight]]
		var rightOuter []sdk.KV[string, transforms.Joined[maybeLeft, string]]
		for _, row := range full {
			l, r := row.Value.Left, row.Value.Right
			inner = append(inner, onlyIf(l.Present && r.Present, joined(row.Key, l.Value, r.Value))...)
			leftOuter = append(leftOuter, onlyIf(l.Present, joined(row.Key, l.Value, r))...)
			rightOuter = append(rightOuter, onlyIf(r.Present, joined(row.Key, l, r.Value))...)
		}
		proptest.Run(t, func(p *sdk.Pipeline) {
			l, r := sdk.Create(p, left), transforms.MapValues(sdk.Create(p, right), strconv.Itoa)
			sdktest.Equal(transforms.Join(l, r), inner...)
			sdktest.Equal(transforms.LeftJoin(l, r), leftOuter...)
			sdktest.Equal(transforms.RightJoin(l, r), rightOuter...)
			sdktest.Equal(transforms.FullJoin(l, r), full...)
		})
	})
}

// The sizes lie on both sides of the number of values that a join holds at once, and of twice that.
func TestJoinOfLargeKeys(t *testing.T) {
	var left, right []pair
	for key, sizes := range [][2]int{{700, 0}, {0, 700}, {700, 1}, {1, 700}, {256, 257}, {258, 257}} {
		for i := range max(sizes[0], sizes[1]) {
			left = append(left, onlyIf(i < sizes[0], kv(strconv.Itoa(key), i))...)
			right = append(right, onlyIf(i < sizes[1], kv(strconv.Itoa(key), i))...)
		}
	}
	sdktest.Run(t, func(p *sdk.Pipeline) {
		got := transforms.FullJoin(sdk.Create(p, left), transforms.MapValues(sdk.Create(p, right), strconv.Itoa))
		sdktest.Equal(got, nestedLoops(left, right)...)
	})
}

func TestCoGroupByKey(t *testing.T) {
	type groups = transforms.Groups[int, int]
	rapid.Check(t, func(t *rapid.T) {
		left, right := pairs.Draw(t, "left"), pairs.Draw(t, "right")
		var want []sdk.KV[string, groups]
		for key := range grouped(append(left, right...)) {
			want = append(want, kv(key, groups{Left: inOrder(grouped(left)[key]), Right: inOrder(grouped(right)[key])}))
		}
		proptest.Run(t, func(p *sdk.Pipeline) {
			got := transforms.CoGroupByKey(sdk.Create(p, left), sdk.Create(p, right))
			sdktest.Equal(transforms.MapValues(got, func(g groups) groups { return groups{Left: inOrder(g.Left), Right: inOrder(g.Right)} }), want...)
		})
	})
}
