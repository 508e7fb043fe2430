package lower

import (
	"hash/maphash"
	"math"
	"slices"
	"strings"

	"github.com/penstock-go/penstock/internal/engine/batch"
	"github.com/penstock-go/penstock/internal/engine/lineage"
	"github.com/penstock-go/penstock/internal/engine/op"
	"github.com/penstock-go/penstock/internal/engine/relation"
	"github.com/penstock-go/penstock/internal/sql/raw"
	"github.com/penstock-go/penstock/internal/sql/vector"
	"github.com/penstock-go/penstock/sdk"
	"github.com/penstock-go/penstock/sdk/driver"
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
		return ranking(op, t, in.Width())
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

type rankedPair = sdk.KV[row.Key, ranked]

func ranking(op plan.TopN, t rows, width int) rows {
	// With one place, package table breaks ties by arrival, and need not store that.
	single := op.Limit == 1 && t.AppendOnly()
	entries := rankedPairs(op, t, t.AppendOnly() && !single)
	leads := func(a, b ranked) int { return strings.Compare(string(b), string(a)) }
	if single {
		leads = func(a, b ranked) int { return strings.Compare(b.keys(), a.keys()) }
	}
	if op.Numbered && op.Limit > 1 {
		type placed = sdk.KV[table.Place[row.Key], ranked]
		return unpacked(table.Rank(entries, op.Limit, leads), width+1, func(u *unpacker) {
			cut(u, 0, width, func(p *placed) packed { return p.Value.row() })
			places := u.Make(width, raw.Int).Words
			for i := range places {
				p, _ := changeAt[placed](u.changes, i)
				places[i] = int64(p.Key.Rank)
			}
		})
	}
	var kept table.Table[rankedPair]
	if single && lastFirst(op.Order, op.Limit) {
		kept = table.Last(entries, leads, sdk.Kind(saved.Top))
	} else {
		kept = table.Top(entries, op.Limit, leads)
	}
	results := width
	if op.Numbered {
		results++
	}
	return unpacked(kept, results, func(u *unpacker) {
		cut(u, 0, width, func(p *rankedPair) packed { return p.Value.row() })
		if op.Numbered {
			u.Make(width, raw.Int).Repeat(row.IntValue(1), u.Len())
		}
	})
}

// rankedPairs ranks the rows that may get a place, under the keys of their partitions. byArrival breaks ties by that.
func rankedPairs(top plan.TopN, t rows, byArrival bool) table.Table[rankedPair] {
	partition, reversed, opts := plan.Indexes(top.Partition), lastFirst(top.Order, top.Limit), []sdk.Option{sdk.Kind("Pack")}
	if byArrival {
		lineage.ReadStamps(relation.Table(t).Changes())
		opts = append(opts, sdk.WithOrigins())
	}
	bounded := t.Bounded()
	return inBatches[rankedPair](relation.Table(t), func() op.BatchFunc {
		var (
			reader  vector.Reader
			encoder vector.Encoder
			rivals  = contenders{limit: top.Limit, seed: maphash.MakeSeed()}
			p       packing
			columns []*vector.Vector
			keys    []row.Key
			stamps  *driver.Stamps
			arrival []byte
		)
		p.pair = func(i int) packedPair {
			if byArrival {
				arrival = appendArrival(arrival[:0], stamps.TimesAt(i).Event, stamps.OriginAt(i), bounded)
			}
			return packedPair{Key: row.Key(p.texts.Clone(string(keys[i]))), Value: packed(p.rank(p.columns, i, top.Order, arrival, reversed))}
		}
		return func(_ *op.Context, in *batch.Batch, out *op.Outlet) error {
			vectors, chosen := reader.Read(in), vector.All(in.Len())
			columns, stamps = vectors.Columns(columns, partition), in.Stamps()
			keys = encoder.Borrow(columns, in.Len())
			if t.AppendOnly() && len(top.Order) > 0 {
				chosen = rivals.choose(vectors, top.Order[0], keys, stamps)
			}
			p.emit(out, vectors, stamps, chosen)
			return nil
		}
	}, opts...)
}
