package agg

import (
	"slices"

	"github.com/penstock-go/penstock/transforms/sql/row"
)

// Empty returns the function's result for no rows.
func (f *Function) Empty() row.Value { return f.empty }

// CountRows returns COUNT(*).
func CountRows() Function { return Function{Name: "COUNT", Type: row.Of(row.BigInt), fold: counting()} }

// Merges reports whether the rows of a frame can be summed up in small [Partial] aggregates.
func (f *Function) Merges() bool {
	return !f.Distinct && f.needs != sorted && (!f.ordered || f.needs != everything)
}

// Converges reports whether two frames with the same result still have the same one after they get the same rows.
func (f *Function) Converges() bool {
	return f.needs == least || f.needs == greatest || !f.Distinct && (f.needs == number || f.Name == "SUM" && f.Type.Kind.IsInteger())
}

// Partial is the aggregate of some rows, for a call that [Function.Merges]. The zero value is that of no rows.
type Partial cell

// Value returns what the call takes of a row, if anything.
func (c *Call) Value(r row.Row) (v row.Value, taken bool) { return c.value(r), c.takes(r) }

// Add adds a row after those of p.
func (c *Call) Add(p *Partial, r row.Row) {
	if c.takes(r) {
		c.take((*cell)(p), c.value(r), 1)
	}
}

// Merge adds the rows of other after those of p.
func (c *Call) Merge(p, other *Partial) {
	if c.merge != nil && other.Count != 0 {
		c.merge((*cell)(p), (*cell)(other))
	}
	p.Count += other.Count
}

// Rows are those of a partition, in order.
type Rows interface {
	// Row returns one that is valid until the next call.
	Row(i int) row.Row
	// Fold adds the rows from start up to end, in logarithmic time. It is only for a call that merges.
	Fold(into *Partial, start, end int)
}

// nearRows is how many rows are taken one by one sooner than by [Rows.Fold].
const nearRows = 128

// Frames computes a call over stretches of rows. That costs least when each stretch starts and ends a little after the one before.
type Frames struct {
	call       Call
	rows       Rows
	start, end int
	// result is that of the stretch, if known.
	result row.Value
	known  bool

	acc Partial
	// front is for a call that merges and cannot subtract. It has the aggregates from each of the rows at base on, up to those of acc.
	front []Partial
	base  int
	// values and digest take the place of acc for a call that wants its values distinct or sorted.
	values *tally
	digest digest
}

// Frames returns the call's results over rows.
func (c Call) Frames(rows Rows) *Frames {
	f := &Frames{call: c, rows: rows}
	if c.Distinct || c.needs == sorted {
		f.values = newTally()
	}
	f.Reset()
	return f
}

// Reset forgets all that is known of the rows.
func (f *Frames) Reset() { f.empty(0) }

// empty makes the stretch one of no rows.
func (f *Frames) empty(at int) {
	f.start, f.end, f.known, f.acc, f.front, f.digest = at, at, false, Partial{}, f.front[:0], digest{call: &f.call}
	if f.values != nil {
		f.values.clear()
	}
}

// Change tells of a row that has been inserted at an index or, with a weight of -1, removed from it. It is for a call that does not merge.
func (f *Frames) Change(at int, r row.Row, weight int64) {
	switch {
	case at >= f.end:
	case at < f.start || at == f.start && weight > 0:
		f.start, f.end = f.start+int(weight), f.end+int(weight)
	case f.values == nil && f.call.takes(r):
		f.Reset()
	default:
		f.take(r, weight)
		f.end += int(weight)
	}
}

// Of returns the result for the rows from start up to end.
func (f *Frames) Of(start, end int) row.Value {
	switch {
	case start == end:
		return f.call.empty
	case start == f.start && end == f.end:
	case f.call.Merges() && !f.call.invertible:
		f.stack(start, end)
	default:
		f.slide(start, end)
	}
	if !f.known {
		f.result, f.known = f.read(), true
	}
	return f.result
}

// slide adds and takes away rows at the ends of the stretch, unless it costs less to start anew.
func (f *Frames) slide(start, end int) {
	distance := max(start-f.start, f.start-start) + max(end-f.end, f.end-end)
	switch {
	case f.call.Merges() && min(distance, end-start) > nearRows:
		f.empty(start)
		f.rows.Fold(&f.acc, start, end)
		f.end = end
	case distance > end-start, f.values == nil && !f.call.invertible && (start != f.start || end < f.end):
		f.empty(start)
	}
	for ; f.end < end; f.end++ {
		f.take(f.rows.Row(f.end), 1)
	}
	for ; f.start > start; f.start-- {
		f.take(f.rows.Row(f.start-1), 1)
	}
	for ; f.start < start; f.start++ {
		f.take(f.rows.Row(f.start), -1)
	}
	for ; f.end > end; f.end-- {
		f.take(f.rows.Row(f.end-1), -1)
	}
}

// stack moves a queue that is made of two stacks. The front one is filled a piece at a time, and the pieces grow while rows go by in order.
func (f *Frames) stack(start, end int) {
	if past := f.base + len(f.front); start < f.base || start >= past || end < f.end || end-f.end > nearRows {
		n := 1
		if start == past {
			n = min(max(2*len(f.front), 1), nearRows, end-start)
		}
		f.front, f.base, f.acc, f.end = slices.Grow(f.front[:0], n)[:n], start, Partial{}, end
		clear(f.front)
		f.rows.Fold(&f.front[n-1], start+n-1, end)
		for i := n - 2; i >= 0; i-- {
			f.call.Add(&f.front[i], f.rows.Row(start+i))
			f.call.Merge(&f.front[i], &f.front[i+1])
		}
	}
	for ; f.end < end; f.end++ {
		f.call.Add(&f.acc, f.rows.Row(f.end))
	}
	f.start, f.known = start, false
}

func (f *Frames) take(r row.Row, weight int64) {
	v, taken := f.call.Value(r)
	switch {
	case !taken:
		return
	case f.values == nil:
		f.call.take((*cell)(&f.acc), v, weight)
	default:
		count := f.values.add(v, weight)
		f.digest.change(v, count-weight, count)
	}
	f.known = false
}

func (f *Frames) read() row.Value {
	switch {
	case f.values != nil:
		return f.digest.read(f.values)
	case len(f.front) == 0:
		return f.call.read((*cell)(&f.acc))
	}
	var whole Partial
	f.call.Merge(&whole, &f.front[f.start-f.base])
	f.call.Merge(&whole, &f.acc)
	return f.call.read((*cell)(&whole))
}
