package spool

import (
	"cmp"
	"slices"

	"github.com/penstock-go/penstock/internal/engine/batch"
	"github.com/penstock-go/penstock/internal/engine/op"
)

// Reader steps through the rows of a spool.
type Reader struct {
	// Row is the current row, if there is [Reader.More].
	Row   Row
	spool *Spool
	// Rows in memory are read by their sorted numbers.
	rows   *batch.Batch
	sorted []int32
	// Otherwise heads is a heap, with the cursor of the current row first.
	heads []*cursor
}

// More reports whether there is a current row.
func (r *Reader) More() bool { return r.Row.Stamps != nil }

// Next moves to the next row.
func (r *Reader) Next() {
	r.Row = Row{}
	if len(r.sorted) > 0 {
		if len(r.sorted)%(op.CheckEvery*op.CheckEvery) == 0 {
			r.spool.checkRunning()
		}
		i := int(r.sorted[0])
		r.Row, r.sorted = Row{r.rows.Values().At(i), r.rows.Stamps(), i}, r.sorted[1:]
	} else if len(r.heads) > 0 {
		if last := len(r.heads) - 1; !r.spool.advance(r.heads[0]) {
			r.heads[0], r.heads = r.heads[last], r.heads[:last]
		}
		r.sink(0)
		r.settle()
	}
}

func (s *Spool) checkRunning() { s.ctx.Must(cmp.Or(s.ctx.Failure(), s.ctx.Err())) }

// A cursor reads one run.
type cursor struct {
	row    Row
	prefix Prefix
	rows   *batch.Batch
	rest   []block
	// run is the number of the run, which breaks ties.
	run int
}

func (s *Spool) advance(c *cursor) (more bool) {
	next := c.row.Index + 1
	if c.rows == nil || next == c.rows.Len() {
		if len(c.rest) == 0 {
			return false
		}
		c.rows, c.rest, next = s.read(c.rest[0]), c.rest[1:], 0
	}
	c.row = Row{c.rows.Values().At(next), c.rows.Stamps(), next}
	c.prefix = s.order.prefix(c.row)
	return true
}

// read decodes into new memory, so that the rows of earlier blocks stay valid.
func (s *Spool) read(b block) *batch.Batch {
	s.checkRunning()
	s.buffer = slices.Grow(s.buffer[:0], b.size)[:b.size]
	if n, err := s.file.ReadAt(s.buffer, b.start); n < b.size {
		s.must(err)
	}
	rows := batch.New(s.rows.Type())
	rows.Type().Layout().Grow(rows.Slice(), b.rows)
	_, err := rows.Decode(s.buffer)
	s.must(err)
	return rows
}

func (s *Spool) merge(runs []run) *Reader {
	r := &Reader{spool: s}
	for i, run := range runs {
		if c := (&cursor{rest: run.blocks, run: i}); s.advance(c) {
			r.heads = append(r.heads, c)
		}
	}
	for i := range slices.Backward(r.heads) {
		r.sink(i)
	}
	r.settle()
	return r
}

func (r *Reader) settle() {
	if len(r.heads) > 0 {
		r.Row = r.heads[0].row
	}
}

func (r *Reader) before(a, b *cursor) bool {
	if sign := a.prefix.compare(b.prefix); sign != 0 {
		return sign < 0
	}
	return cmp.Or(r.spool.order.Compare(a.row, b.row), a.run-b.run) < 0
}

func (r *Reader) sink(at int) {
	h := r.heads
	for child := 2*at + 1; child < len(h); at, child = child, 2*child+1 {
		if child+1 < len(h) && r.before(h[child+1], h[child]) {
			child++
		}
		if !r.before(h[child], h[at]) {
			return
		}
		h[at], h[child] = h[child], h[at]
	}
}
