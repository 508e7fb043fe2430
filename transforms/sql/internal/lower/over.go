package lower

import (
	"time"

	"github.com/penstock-go/penstock/sdk"
	"github.com/penstock-go/penstock/transforms/sql/internal/agg"
	"github.com/penstock-go/penstock/transforms/sql/internal/over"
	"github.com/penstock-go/penstock/transforms/sql/internal/plan"
	"github.com/penstock-go/penstock/transforms/sql/row"
	"github.com/penstock-go/penstock/transforms/table"
)

func (l *Lowerer) over(in *plan.Node, op plan.Over, t rows) rows {
	query := over.Query{Over: op, Width: in.Width(), LastFirst: lastFirst(op.Order, everything)}
	switch {
	case op.Incremental && t.AppendOnly():
		return query.Table(withArrival(t))
	case op.Incremental:
		return query.Table(t)
	case !op.Streams(in):
		return inSequence(l.partitions(in, op.Ordering, everything, t), query.Whole)
	}
	column := op.Time(in)
	calls := plan.Map(op.Calls, func(c plan.Call) agg.Call {
		if c.Name == plan.RowNumber {
			c.Function = agg.CountRows()
		}
		call := c.OnColumns()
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
