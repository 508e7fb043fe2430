package lower

import (
	"math"
	"slices"
	"strings"

	"github.com/penstock-go/penstock/sdk"
	"github.com/penstock-go/penstock/transforms/sql/internal/plan"
	"github.com/penstock-go/penstock/transforms/sql/internal/saved"
	"github.com/penstock-go/penstock/transforms/sql/row"
	"github.com/penstock-go/penstock/transforms/table"
)

// everything is a limit that no group reaches.
const everything = math.MaxInt / 4

// lastFirst reports whether, of rows that tie, the last to come goes first. It does where a query asks for the one last row,
// or for the latest rows. Other rankings keep the rows that came first, as Flink's do.
func lastFirst(order []plan.SortKey, limit int) bool {
	if len(order) == 0 {
		return false
	}
	last := order[len(order)-1]
	return last.Descending && (limit == 1 || last.Column.Type.Kind.IsTimestamp())
}

// firstRows is the combiner of the first rows of a group, in order. Ties go by the column of [withArrival], which follows
// the first width, and which the results lack. Rows that do not have it tie by their values.
func firstRows(order []plan.SortKey, limit, width int) sdk.Combiner[row.Row, []row.Row, []row.Row] {
	byKeys, reversed := plan.Compare(order), lastFirst(order, limit)
	first := func(all []row.Row) []row.Row {
		slices.SortFunc(all, func(a, b row.Row) int {
			if sign := byKeys(a, b); sign != 0 {
				return sign
			}
			sign := a[width:].Compare(b[width:])
			if reversed {
				sign = -sign
			}
			if sign != 0 {
				return sign
			}
			return a.Compare(b)
		})
		return all[:min(limit, len(all))]
	}
	merge := func(kept *[]row.Row, more []row.Row) {
		*kept = append(*kept, more...)
		if len(*kept) > 2*limit {
			*kept = first(*kept)
		}
	}
	return sdk.Combiner[row.Row, []row.Row, []row.Row]{
		Add:   func(kept *[]row.Row, r row.Row) { merge(kept, []row.Row{r}) },
		Merge: func(kept *[]row.Row, more []row.Row) { merge(kept, plan.Map(more, row.Row.Clone)) },
		Result: func(kept []row.Row) []row.Row {
			return plan.Map(first(slices.Clone(kept)), func(r row.Row) row.Row { return r[:width:width] })
		},
	}
}

// partitions returns the first rows of each partition as one element, which is replaced whenever they change.
// Those of a window come once, when it ends.
func (l *Lowerer) partitions(in *plan.Node, o plan.Ordering, limit int, t rows) table.Table[[]row.Row] {
	key, aggregator := keyOf(plan.Indexes(o.Partition)), table.Combine(firstRows(o.Order, limit, in.Width()))
	if t.AppendOnly() {
		t = withArrival(t)
	}
	if end := plan.WindowEndAmong(o.Partition, in); end != nil && in.AppendOnly {
		return table.Values(table.AggregateInstants(t, key, windowEndAt(end, in), aggregator, l.lateWindowRows(in, in.Columns[end.Index].WallClock())...))
	}
	return table.Values(table.Aggregate(t, key, aggregator))
}

func (l *Lowerer) topN(in *plan.Node, op plan.TopN, t rows) rows {
	width, method := in.Width()+1, op.Method(in)
	if method == plan.PerWindow {
		return inSequence(l.partitions(in, op.Ordering, op.Limit, t), func(first []row.Row) []row.Row {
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
		kept = table.Earliest(kept, timeAt(column, in.Columns[column].Wait()), lateRows(l, keyedRows(in, 0), table.LateRows)...)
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
	partition, reversed := plan.Indexes(op.Partition), lastFirst(op.Order, op.Limit)
	// With one place, package table breaks ties by arrival, and need not store that.
	single := op.Limit == 1 && t.AppendOnly()
	if t.AppendOnly() && !single {
		t = withArrival(t)
	}
	entries := table.FlatMapWith(t, func(emit func(entry)) func(row.Row) error {
		p := new(packer)
		return func(r row.Row) error {
			emit(entry{Key: p.key(r, partition), Value: p.rank(r, op.Order, width-1, reversed)})
			return nil
		}
	}, sdk.Kind("Pack"))
	leads := func(a, b ranked) int { return strings.Compare(string(b), string(a)) }
	if single {
		leads = func(a, b ranked) int { return strings.Compare(b.keys(), a.keys()) }
	}
	if op.Numbered && op.Limit > 1 {
		return reshape(table.Rank(entries, op.Limit, leads), width, func(dst row.Row, e sdk.KV[table.Place[row.Key], ranked]) row.Row {
			return append(e.Value.row().AppendTo(dst), row.IntValue(int64(e.Key.Rank)))
		})
	}
	var kept table.Table[entry]
	if single && reversed {
		kept = table.Last(entries, leads, sdk.Kind(saved.Top))
	} else {
		kept = table.Top(entries, op.Limit, leads)
	}
	return reshape(kept, width, func(dst row.Row, e entry) row.Row {
		dst = e.Value.row().AppendTo(dst)
		if op.Numbered {
			dst = append(dst, row.IntValue(1))
		}
		return dst
	})
}
