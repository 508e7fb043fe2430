package lower

import (
	"math"
	"slices"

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
		Merge:  merge,
		Result: func(kept []row.Row) []row.Row { return first(slices.Clone(kept)) },
	}
}

// partitions returns the first rows of each partition as one element, which is replaced whenever they change.
// Those of a window come once, when it ends.
func partitions(in *plan.Node, o plan.Ordering, limit int, t rows) table.Table[[]row.Row] {
	key, aggregator := keyOf(plan.Indexes(o.Partition)), table.Combine(firstRows(o.Order, limit))
	if end := plan.WindowEndAmong(o.Partition, in); end != nil && in.AppendOnly {
		return table.Values(table.AggregateInstants(t, key, windowEndAt(end, in), aggregator))
	}
	return table.Values(table.Aggregate(t, key, aggregator))
}

func topN(in *plan.Node, op plan.TopN, t rows) rows {
	width, compare := in.Width()+1, plan.Compare(op.Order)
	leads := func(a, b row.Row) int { return compare(b, a) }
	method := op.Method(in)
	if method == plan.PerWindow {
		return table.FlatMap(partitions(in, op.Ordering, op.Limit, t), func(first []row.Row) []row.Row {
			if !op.Numbered {
				return first
			}
			return plan.Map(plan.Span(0, len(first)), func(i int) row.Row { return append(slices.Clip(first[i]), row.IntValue(int64(i+1))) })
		})
	}
	kept := table.KeyBy(t, keyOf(plan.Indexes(op.Partition)))
	switch {
	case method == plan.Earliest:
		column := op.Time(in)
		kept = table.Earliest(kept, timeAt(column, in.Columns[column].Delay))
	case method == plan.FirstCome:
		kept = table.Take(kept, op.Limit, nil)
	case op.Numbered && op.Limit > 1:
		return reshape(table.Rank(kept, op.Limit, leads), width, func(dst row.Row, r sdk.KV[table.Place[row.Key], row.Row]) row.Row {
			return append(append(dst, r.Value...), row.IntValue(int64(r.Key.Rank)))
		})
	default:
		kept = table.Top(kept, op.Limit, leads)
	}
	if op.Numbered {
		return reshape(kept, width, func(dst row.Row, r pair) row.Row { return append(append(dst, r.Value...), row.IntValue(1)) })
	}
	return table.Values(kept)
}
