package tabletest

import (
	"slices"
	"time"

	"github.com/penstock-go/penstock/sdk"
	"github.com/penstock-go/penstock/transforms/table"
	"github.com/penstock-go/penstock/transforms/window"
)

// summary is the naive form of [everything].
func summary(values []int) int {
	values = slices.Sorted(slices.Values(values))
	var sum, squares, evens, bits, least, greatest int
	for _, v := range values {
		sum, squares, bits, least, greatest = sum+v, squares+v*v, bits|v, values[0], v
		evens += 1 - v&1
	}
	mean := absent
	if len(values) > 0 {
		mean = int(float64(sum) / 4 / float64(len(values)) * 64)
	}
	return mix(mix(mix(mix(len(values), sum), mix(least, greatest)), mix(mix(len(slices.Compact(values)), mean), mix(squares, bits))), evens)
}

func mixed[T, A, B any](a table.Aggregator[T, A, int], b table.Aggregator[T, B, int]) table.Aggregator[T, table.Pair[A, B], int] {
	return table.Finish(table.And(a, b), func(p table.Pair[int, int]) int { return mix(p.First, p.Second) })
}

func asInt[T, A any](a table.Aggregator[T, A, int64]) table.Aggregator[T, A, int] {
	return table.Finish(a, func(n int64) int { return int(n) })
}

// queries takes an aggregator whose type cannot be named to the operators that use one.
type queries struct {
	total     func(rows) table.Table[int]
	aggregate func(rows) rows
	windows   func(rows, window.Windows, []sdk.Option) rows
	over      func(rows, func(int) time.Time, table.Frame) rows
}

// everything has every kind of aggregator at once.
var everything = queriesOf(mixed(
	mixed(
		mixed(mixed(asInt(table.Count[int]()), table.Sum(itself)), mixed(table.Min(itself), table.Max(itself))),
		mixed(
			mixed(asInt(table.CountDistinct(itself)), table.Finish(table.IfAny(table.Finish(
				table.Mean(func(v int) float64 { return float64(v) / 4 }), func(mean float64) int { return int(mean * 64) })), orAbsent)),
			mixed(table.Combine(sumOfSquares), table.Combine(bitsSet)))),
	asInt(table.Where(func(v int) bool { return v&1 == 0 }, table.Count[int]()))))

func itself(v int) int { return v }

var sumOfSquares = sdk.Combiner[int, int, int]{
	Add:      func(sum *int, v int) { *sum += v * v },
	Merge:    func(sum *int, other int) { *sum += other },
	Subtract: func(sum *int, other int) { *sum -= other },
	Result:   itself,
}

// bitsSet cannot subtract.
var bitsSet = sdk.Combiner[int, int, int]{
	Add:    func(bits *int, v int) { *bits |= v },
	Merge:  func(bits *int, other int) { *bits |= other },
	Result: itself,
}

func queriesOf[A any](a table.Aggregator[int, A, int]) queries {
	ofRows := table.Of(rowValue, a)
	return queries{
		total:     func(in rows) table.Table[int] { return table.Total(in, ofRows) },
		aggregate: func(in rows) rows { return table.Aggregate(in, rowKey, ofRows) },
		windows: func(in rows, windows window.Windows, opts []sdk.Option) rows {
			return table.Map(table.AggregateWindows(in, rowKey, rowTime, windows, ofRows, opts...), func(r sdk.KV[table.Windowed[int], int]) row {
				return row{Key: r.Key.Key, Value: mix(int(r.Key.Window.Start), int(r.Key.Window.End), r.Value)}
			})
		},
		over: func(in rows, at func(int) time.Time, frame table.Frame) rows {
			return table.MapValues(table.Over(in, at, frame, a), func(p table.Pair[int, int]) int { return mix(p.First, p.Second) })
		},
	}
}
