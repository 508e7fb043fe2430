package table_test

import (
	"testing"
	"time"

	"github.com/penstock-go/penstock/sdk"
	"github.com/penstock-go/penstock/sdk/sdktest"
	"github.com/penstock-go/penstock/transforms"
	"github.com/penstock-go/penstock/transforms/table"
	"github.com/penstock-go/penstock/transforms/window"
)

// The engine finds keys, values and weights by offsets. Parts that are smaller than a word lie in the padding of
// their neighbours, and elsewhere in a pair than in a change.
func TestRowsOfAnyLayoutPassEveryOperator(t *testing.T) {
	t.Run("bytes", func(t *testing.T) { passEveryOperator(t, int8(-1), uint8(3), uint8(255)) })
	t.Run("a small value after a string", func(t *testing.T) { passEveryOperator(t, "key", [3]byte{1, 2, 3}, [3]byte{4, 5, 6}) })
	t.Run("a string after a small key", func(t *testing.T) { passEveryOperator(t, true, "old", "new") })
	t.Run("no key", func(t *testing.T) { passEveryOperator(t, struct{}{}, int16(7), int16(-7)) })
	t.Run("no value", func(t *testing.T) { passEveryOperator(t, int32(5), struct{}{}, struct{}{}) })
}

func passEveryOperator[K, V any](t *testing.T, key K, old, value V) {
	type (
		row      = sdk.KV[K, V]
		optional = transforms.Optional[V]
	)
	want, tie, early := row{Key: key, Value: value}, func(V, V) int { return 0 }, func(V) time.Time { return at(1000) }
	joined := sdk.KV[K, transforms.Joined[V, V]]{Key: key, Value: transforms.Joined[V, V]{Left: value, Right: value}}
	sdktest.Run(t, func(p *sdk.Pipeline) {
		var upserts sdktest.Script[table.Upsert[K, V]]
		upserts.Add(0, table.Upsert[K, V]{Key: key, Row: old}).Add(1000, table.Upsert[K, V]{Key: key, Row: value, Version: 1})
		var rows sdktest.Script[row]
		rows.Add(1000, want)
		versions := upserts.Stream(p)
		updating, growing := table.FromUpserts(versions), table.FromStream(rows.Stream(p))
		for _, same := range []table.Table[row]{
			updating, table.FromUpserts(table.ToUpserts(updating)), table.FromRetractions(table.ToRetractions(updating)),
			table.Top(updating, 2, tie), table.Last(growing, tie), table.Take(growing, 1, nil), table.Earliest(growing, early),
			table.SemiJoin(updating, growing), table.Intersect(updating, growing), table.Union(updating, growing),
			table.Values(table.WithKey(updating, func(r row) K { return r.Key })),
		} {
			sdktest.Equal(table.ToFinal(same), want)
		}
		sdktest.Equal(table.ToSnapshots(growing), []row{want})
		sdktest.Equal(table.ToFinal(table.Rank(updating, 2, tie)), sdk.KV[table.Place[K], V]{Key: table.Place[K]{Key: key, Rank: 1}, Value: value})
		sdktest.Equal(table.ToFinal(table.Join(updating, growing)), joined)
		sdktest.Equal(table.ToFinal(table.IntervalJoin(growing, growing, table.Between(early, early, 0, 0))), joined)
		sdktest.Equal(table.ToFinal(table.TemporalJoin(growing, early, table.VersionsFromUpserts(versions))), joined)
		present := optional{Value: value, Present: true}
		sdktest.Equal(table.ToFinal(table.Values(table.FullJoin(updating, growing, table.On(func(V, V) bool { return false })))),
			transforms.Joined[optional, optional]{Left: present}, transforms.Joined[optional, optional]{Right: present})
	})
}

func TestAggregatesTakeKeysAndValuesOfAnyLayout(t *testing.T) {
	t.Run("bytes", func(t *testing.T) { passEveryAggregate(t, int8(-1), uint8(3), uint8(255)) })
	t.Run("a string after a small key", func(t *testing.T) { passEveryAggregate(t, true, "old", "new") })
	t.Run("slices", func(t *testing.T) { passEveryAggregate(t, []float32{0.5}, []string{"a"}, []string{"b", "c"}) })
	t.Run("nothing", func(t *testing.T) { passEveryAggregate(t, struct{}{}, struct{}{}, struct{}{}) })
}

func passEveryAggregate[K, V any](t *testing.T, key K, old, value V) {
	type (
		row      = sdk.KV[K, V]
		result   = table.Pair[[]V, V]
		windowed = sdk.KV[table.Windowed[K], result]
	)
	keyOf, itself, early := func(r row) K { return r.Key }, func(v V) V { return v }, func(V) time.Time { return at(1000) }
	only := table.Combine(sdk.Combiner[V, []V, V]{
		Add:    func(all *[]V, v V) { *all = append(*all, v) },
		Merge:  func(all *[]V, other []V) { *all = append(*all, other...) },
		Result: func(all []V) V { return append(all[:len(all):len(all)], old)[0] },
	})
	ofValues := table.And(table.Each(table.Min(itself), table.Max(itself)), only)
	ofRows, want := table.Of(func(r row) V { return r.Value }, ofValues), result{First: []V{value, value}, Second: value}
	in := func(start, end sdk.Time) windowed {
		return windowed{Key: table.Windowed[K]{Window: sdk.Window{Start: start, End: end}, Key: key}, Value: want}
	}
	sdktest.Run(t, func(p *sdk.Pipeline) {
		var upserts sdktest.Script[table.Upsert[K, V]]
		upserts.Add(0, table.Upsert[K, V]{Key: key, Row: old}).Add(1000, table.Upsert[K, V]{Key: key, Row: value, Version: 1})
		var rows sdktest.Script[row]
		rows.Add(1000, row{Key: key, Value: value})
		growing := table.FromStream(rows.Stream(p))
		for _, input := range []table.Table[row]{growing, table.FromUpserts(upserts.Stream(p))} {
			by := func(windows window.Windows, opts ...sdk.Option) sdk.PCollection[windowed] {
				return table.ToFinal(table.AggregateWindows(input, keyOf, func(r row) time.Time { return early(r.Value) }, windows, ofRows, opts...))
			}
			sdktest.Equal(table.ToFinal(table.Aggregate(input, keyOf, ofRows)), sdk.KV[K, result]{Key: key, Value: want})
			sdktest.Equal(table.ToFinal(table.Total(input, ofRows)), want)
			for _, opts := range [][]sdk.Option{nil, {table.Updating()}} {
				sdktest.Equal(by(window.Fixed(2*time.Second), opts...), in(0, 2000))
				sdktest.Equal(by(window.Sliding(4*time.Second, 2*time.Second), opts...), in(-2000, 2000), in(0, 4000))
				sdktest.Equal(by(window.Sessions(time.Second), opts...), in(1000, 2000))
			}
		}
		sdktest.Equal(table.ToFinal(table.Values(table.Over(growing, early, table.PrecedingRows(1), ofValues))), table.Pair[V, result]{First: value, Second: want})
	})
}
