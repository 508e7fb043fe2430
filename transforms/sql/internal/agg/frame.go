package agg

import (
	"maps"
	"slices"

	"github.com/penstock-go/penstock/transforms/sql/row"
)

// Empty returns the function's result for no rows.
func (f *Function) Empty() row.Value { return f.empty }

// Frames computes a call over stretches of rows that are in memory and in order. That costs least
// when each stretch starts and ends no earlier than the one before.
type Frames struct {
	call       Call
	rows       []row.Row
	start, end int
	acc        cell
	// counts takes the place of acc for a call that wants its values distinct or sorted.
	counts map[row.Value]int64
	result row.Value
}

// Frames returns the call's results over rows.
func (c Call) Frames(rows []row.Row) *Frames {
	f := &Frames{call: c, rows: rows, result: c.empty}
	if c.Distinct || c.needs == sorted {
		f.counts = map[row.Value]int64{}
	}
	return f
}

// Of returns the result for the rows from start up to end.
func (f *Frames) Of(start, end int) row.Value {
	if start == f.start && end == f.end {
		return f.result
	}
	if start < f.start || end < f.end || start > f.end || start > f.start && !f.call.invertible && f.counts == nil {
		f.start, f.end, f.acc = start, start, cell{}
		clear(f.counts)
	}
	for ; f.end < end; f.end++ {
		f.take(f.rows[f.end], 1)
	}
	for ; f.start < start; f.start++ {
		f.take(f.rows[f.start], -1)
	}
	f.result = f.read()
	return f.result
}

func (f *Frames) take(r row.Row, weight int64) {
	switch v := f.call.value(r); {
	case !f.call.takes(r):
	case f.counts == nil:
		f.call.take(&f.acc, v, weight)
	case f.counts[v]+weight == 0:
		delete(f.counts, v)
	default:
		f.counts[v] += weight
	}
}

func (f *Frames) read() row.Value {
	if f.counts == nil {
		return f.call.read(&f.acc)
	}
	if f.call.needs == number {
		return row.IntValue(int64(len(f.counts)))
	}
	var acc cell
	for _, v := range slices.SortedFunc(maps.Keys(f.counts), row.Compare) {
		weight := f.counts[v]
		if f.call.Distinct {
			weight = 1
		}
		f.call.take(&acc, v, weight)
	}
	return f.call.read(&acc)
}

// CountRows returns COUNT(*).
func CountRows() Function { return Function{Name: "COUNT", Type: row.Of(row.BigInt), fold: counting()} }
