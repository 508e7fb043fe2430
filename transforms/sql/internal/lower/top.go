package lower

import (
	"math"
	"slices"
	"strings"

	"github.com/penstock-go/penstock/sdk"
	"github.com/penstock-go/penstock/transforms/sql/internal/plan"
	"github.com/penstock-go/penstock/transforms/sql/row"
	"github.com/penstock-go/penstock/transforms/table"
)

// everything is a limit that no group reaches.
const everything = math.MaxInt / 4

// firstRows is the combiner of the first rows of a group, in order. Ties go by the rows' values.
func firstRows(order []plan.SortKey, limit int) sdk.Combiner[row.Row, []row.Row, []row.Row] {
	byKeys := plan.Compare(order)
	first := func(all []row.Row) []row.Row {
		slices.SortFunc(all, func(a, b row.Row) int {
			if sign := byKeys(a, b); sign != 0 {
				return sign
			}
			return a.Compare(b)
		})
		return all[:min(limit, len(all))]
	}
	merge := func(kept *[]row.Row, more []row.Row) {
		if *kept = append(*kept, more...); len(*kept) > 2*limit {
			*kept = first(*kept)
		}
	}
	return sdk.Combiner[row.Row, []row.Row, []row.Row]{
		Add:    func(kept *[]row.Row, r row.Row) { merge(kept, []row.Row{r}) },
		Merge:  func(kept *[]row.Row, more []row.Row) { merge(kept, plan.Map(more, row.Row.Clone)) },
		Result: func(kept []row.Row) []row.Row { return first(slices.Clone(kept)) },
	}
}

// partitions returns the first rows of each partition as one element, which is replaced whenever they change.
// Those of a window come once, when it ends.
func partitions(in *plan.Node, o plan.Ordering, limit int, t rows) table.Table[[]row.Row] {
	key, aggregator := keyOf(plan.Indexes(o.Partition)), table.Combine(firstRows(o.Order, limit))
	if end := plan.WindowEndAmong(o.Partition, in); end != nil && in.AppendOnly {
		return table.Values(table.AggregateInstants(t, key, windowEndAt(end, in), aggregator, in.Columns[end.Index].WallClock()))
	}
	return table.Values(table.Aggregate(t, key, aggregator))
}

func topN(in *plan.Node, op plan.TopN, t rows) rows {
	width, method := in.Width()+1, op.Method(in)
	if method == plan.PerWindow {
		return table.FlatMap(partitions(in, op.Ordering, op.Limit, t), func(first []row.Row) []row.Row {
			if !op.Numbered {
				return first
			}
			return plan.Map(plan.Span(0, len(first)), func(i int) row.Row { return append(slices.Clip(first[i]), row.IntValue(int64(i+1))) })
		})
	}
	if method == plan.Ranking {
		return ranking(op, t, width)
	}
	kept := table.KeyBy(t, keyOf(plan.Indexes(op.Partition)))
	if method == plan.Earliest {
		column := op.Time(in)
		kept = table.Earliest(kept, timeAt(column, in.Columns[column].Wait()))
	} else {
		kept = table.Take(kept, op.Limit, nil)
	}
	if op.Numbered {
		return reshape(kept, width, func(dst row.Row, r pair) row.Row { return append(append(dst, r.Value...), row.IntValue(1)) })
	}
	return table.Values(kept)
}

func ranking(op plan.TopN, t rows, width int) rows {
	type entry = sdk.KV[row.Key, ranked]
	partition := plan.Indexes(op.Partition)
	entries := table.FlatMapWith(t, func(emit func(entry)) func(row.Row) error {
		p := new(packer)
		return func(r row.Row) error {
			emit(entry{Key: p.key(r, partition), Value: p.rank(r, op.Order)})
			return nil
		}
	}, sdk.Kind("Pack"))
	leads := func(a, b ranked) int { return strings.Compare(string(b), string(a)) }
	if op.Numbered && op.Limit > 1 {
		return reshape(table.Rank(entries, op.Limit, leads), width, func(dst row.Row, e sdk.KV[table.Place[row.Key], ranked]) row.Row {
			return append(e.Value.row().AppendTo(dst), row.IntValue(int64(e.Key.Rank)))
		})
	}
	return reshape(table.Top(entries, op.Limit, leads), width, func(dst row.Row, e entry) row.Row {
		if dst = e.Value.row().AppendTo(dst); op.Numbered {
			dst = append(dst, row.IntValue(1))
		}
		return dst
	})
}
