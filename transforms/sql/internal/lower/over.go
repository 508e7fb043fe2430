package lower

import (
	"slices"
	"sort"
	"time"

	"github.com/penstock-go/penstock/internal/sql/raw"
	"github.com/penstock-go/penstock/sdk"
	"github.com/penstock-go/penstock/transforms/sql/internal/agg"
	"github.com/penstock-go/penstock/transforms/sql/internal/plan"
	"github.com/penstock-go/penstock/transforms/sql/row"
	"github.com/penstock-go/penstock/transforms/table"
)

func (l *Lowerer) over(in *plan.Node, op plan.Over, t rows) rows {
	if !op.Streams(in) {
		return inSequence(l.partitions(in, op.Ordering, everything, t), func(sorted []row.Row) []row.Row {
			return partition{op, sorted, plan.Compare(op.Order)}.results()
		})
	}
	column := op.Time(in)
	calls := plan.Map(op.Calls, func(c plan.Call) agg.Call {
		if c.Name == plan.RowNumber {
			c.Function = agg.CountRows()
		}
		call := aggCall(c)
		if !op.Frame.Start.Unbounded {
			call.Order = []int{column}
		}
		return call
	})
	if !op.Frame.Start.Unbounded {
		t = inOrderFor(calls, in, t)
	}
	key, at, aggregator, frame, lead := keyOf(plan.Indexes(op.Partition)), timeAt(column, in.Columns[column].Wait()), agg.Aggregator(calls), op.Frame, 0
	if in.Columns[column].Clock {
		// The operator has milliseconds, and orders those of their rows that have no origin by value. So each row starts with its exact arrival.
		t = reshape(t, 2+in.Width(), func(dst, r row.Row) row.Row {
			return append(append(dst, row.IntValue(r[column].Time().UnixNano())), r...)
		})
		ownKey, ownTime := key, at
		key, at = func(r row.Row) row.Key { return ownKey(r[1:]) }, func(r row.Row) time.Time { return ownTime(r[1:]) }
		aggregator, lead = table.Of(func(r row.Row) row.Row { return r[1:] }, aggregator), 1
		frame.Rows = frame.Rows || frame.Start.Unbounded
	}
	framed := table.Over(table.KeyBy(t, key), at, frameOf(frame), aggregator, lateRows(l, keyedRows(in, lead), table.LateRows)...)
	return reshape(framed, in.Width()+len(calls), func(dst row.Row, r sdk.KV[row.Key, table.Pair[row.Row, row.Row]]) row.Row {
		return append(append(dst, r.Value.First[lead:lead+in.Width()]...), r.Value.Second...)
	})
}

func frameOf(f plan.Frame) table.Frame {
	switch {
	case f.Start.Unbounded && f.Rows:
		return table.RunningRows()
	case f.Start.Unbounded:
		return table.Running()
	case f.Rows:
		return table.PrecedingRows(int(-f.Start.Offset))
	}
	return table.Preceding(time.Duration(-f.Start.Offset) * time.Millisecond)
}

// partition computes window functions over all the rows of a partition, which are in order.
type partition struct {
	plan.Over
	rows    []row.Row
	compare func(a, b row.Row) int
}

// place is where a row stands in its partition.
type place struct {
	row int
	// first and end bound its peers, which sort alike, and earlier counts the groups of peers before them.
	first, end, earlier int
}

func (p partition) results() []row.Row {
	functions, out := plan.Map(p.Calls, p.function), make([]row.Row, len(p.rows))
	at := place{earlier: -1}
	for i, r := range p.rows {
		at.row = i
		if i == at.end {
			at.first, at.earlier = i, at.earlier+1
			for at.end < len(p.rows) && p.compare(r, p.rows[at.end]) == 0 {
				at.end++
			}
		}
		out[i] = slices.Grow(slices.Clip(r), len(functions))
		for _, function := range functions {
			out[i] = append(out[i], function(at))
		}
	}
	return out
}

func (p partition) function(c plan.Call) func(place) row.Value {
	count, args := len(p.rows), plan.Indexes(c.Args)
	number := func(n int) row.Value { return row.IntValue(int64(n)) }
	switch c.Name {
	case plan.RowNumber:
		return func(at place) row.Value { return number(at.row + 1) }
	case plan.Rank:
		return func(at place) row.Value { return number(at.first + 1) }
	case plan.DenseRank:
		return func(at place) row.Value { return number(at.earlier + 1) }
	case plan.PercentRank:
		return func(at place) row.Value { return row.FloatValue(float64(at.first) / float64(max(count-1, 1))) }
	case plan.CumeDist:
		return func(at place) row.Value { return row.FloatValue(float64(at.end) / float64(count)) }
	case plan.NTile:
		return func(at place) row.Value {
			tiles := int(min(p.rows[at.row][args[0]].Int(), int64(count)))
			size, larger := count/tiles, count%tiles
			return number(max(at.row/(size+1), (at.row-larger)/size) + 1)
		}
	case plan.Lead:
		return func(at place) row.Value {
			r := p.rows[at.row]
			if ahead := r[args[1]].Int(); ahead < int64(count-at.row) {
				return p.rows[at.row+int(ahead)][args[0]]
			}
			return r[args[2]]
		}
	}
	frames := aggCall(c).Frames(p.rows)
	return func(at place) row.Value {
		start := p.bound(at, p.Frame.Start, 0)
		return frames.Of(start, max(start, p.bound(at, p.Frame.End, 1)))
	}
}

// bound returns where a row's frame starts, or with past at 1, where it has ended.
func (p partition) bound(at place, b plan.Bound, past int) int {
	switch {
	case b.Unbounded:
		return past * len(p.rows)
	case p.Frame.Rows:
		return int(min(max(int64(at.row+past)+b.Offset, 0), int64(len(p.rows))))
	case b.Offset == 0 || p.rows[at.row][p.Order[0].Column.Index].IsNull():
		return [...]int{at.first, at.end}[past]
	}
	key, edge, offset := p.Order[0], slices.Clone(p.rows[at.row]), b.Offset
	if key.Descending {
		offset = -offset
	}
	// Whatever the type of the sort key, this adds to the units that it counts in.
	edge[key.Column.Index] = raw.AddMillis(edge[key.Column.Index], offset)
	return sort.Search(len(p.rows), func(i int) bool { return p.compare(p.rows[i], edge) >= past })
}
