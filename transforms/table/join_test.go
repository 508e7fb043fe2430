package table_test

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/penstock-go/penstock/runners/direct"
	"github.com/penstock-go/penstock/sdk"
	"github.com/penstock-go/penstock/sdk/sdktest"
	"github.com/penstock-go/penstock/transforms"
	"github.com/penstock-go/penstock/transforms/table"
)

// A join keeps strings in a log of its own, until that is wasteful. It has none for arrays of one string.
func TestStringsJoinAsOtherValuesDo(t *testing.T) {
	for seed, c := range []struct{ keys, values, padding int }{{5, 1000, 0}, {300, 3, 0}, {5000, 1000, 0}, {100, 1, 20_000}, {2000, 50, 70_000}} {
		random := rand.New(rand.NewPCG(uint64(seed), 0))
		var scripts [2]sdktest.Script[sdk.KV[string, string]]
		for i := range 600 {
			value := fmt.Sprint(random.IntN(c.values), " ", strings.Repeat("x", c.padding*random.IntN(2)))
			pair := sdk.KV[string, string]{Key: fmt.Sprint(random.IntN(1 + random.IntN(c.keys))), Value: value}
			scripts[random.IntN(3)/2].Watermark(sdk.Time(i/2)).Add(sdk.Time(i/2+random.IntN(3)), pair)
		}
		opts := []direct.Option{direct.Parallelism(1 + seed%2), direct.BatchInterval(20 * time.Millisecond)}
		got := joinAll(t, &scripts, func(s string) string { return s }, func(s string) string { return s }, opts)
		want := joinAll(t, &scripts, func(s string) [1]string { return [1]string{s} }, func(a [1]string) string { return a[0] }, opts)
		if len(got) == 0 || !slices.Equal(got, want) {
			t.Errorf("%+v: strings give %d changes, and other values %d, which differ", c, len(got), len(want))
		}
	}
}

// joinAll describes the changes of several joins, with their times.
func joinAll[V any](t *testing.T, scripts *[2]sdktest.Script[sdk.KV[string, string]], wrap func(string) V, open func(V) string, opts []direct.Option) []string {
	short := func(v V) string { return fmt.Sprintf("%.6s%d", open(v), len(open(v))) }
	var all sdktest.Collector[string]
	_, err := direct.New(opts...).Run(t.Context(), func(p *sdk.Pipeline) {
		side := func(i int) table.Table[sdk.KV[string, V]] {
			return table.Map(table.FromStream(scripts[i].Stream(p)), func(kv sdk.KV[string, string]) sdk.KV[string, V] {
				return sdk.KV[string, V]{Key: kv.Key, Value: wrap(kv.Value)}
			})
		}
		left, right := side(0), side(1)
		inner := func(kv sdk.KV[string, transforms.Joined[V, V]]) string {
			return kv.Key + " " + short(kv.Value.Left) + " " + short(kv.Value.Right)
		}
		outer := func(kv sdk.KV[string, transforms.Joined[V, transforms.Optional[V]]]) string {
			return kv.Key + " " + short(kv.Value.Left) + " " + short(kv.Value.Right.Value)
		}
		changes := func(name string, t table.Table[string]) sdk.PCollection[string] {
			return transforms.Map(table.ToRetractions(t), func(c table.Change[string]) string { return fmt.Sprint(name, c) })
		}
		latest := table.Last(right, func(a, b V) int { return strings.Compare(open(a), open(b)) })
		all.Collect(sdk.Flatten(
			table.ToAppend(table.Map(table.Join(left, right), inner)),
			changes("inner", table.Map(table.Join(left, right), inner)),
			changes("updating", table.Map(table.Join(left, latest), inner)),
			changes("outer", table.Map(table.LeftJoin(left, right), outer))))
	})
	if err != nil {
		t.Fatal(err)
	}
	var lines []string
	for _, s := range all.Stamped() {
		lines = append(lines, fmt.Sprint(s.Value, " at ", int64(s.Stamp.Time)))
	}
	slices.Sort(lines)
	return lines
}
