package hashed

import (
	"github.com/penstock-go/penstock/internal/engine/batch"
	"github.com/penstock-go/penstock/internal/sql/raw"
	"github.com/penstock-go/penstock/internal/sql/vector"
	"github.com/penstock-go/penstock/sdk/driver"
)

// rows are vectors with their times, which may be empty.
type rows struct {
	*vector.Batch
	times []driver.Times
}

// block is rows of one side as an element, which never changes once it has been emitted. Its fields are part of the
// format of checkpoints. Weights and Times may be empty, as those of a batch may.
type block struct {
	Side    int8
	Rows    int
	Columns []column
	Weights []int64
	Times   []driver.Times
}

// column is the saved form of a vector.Vector.
type column struct {
	Tag   raw.Tag
	Words []int64
	Texts []string
	Nulls []bool
}

// partitioned is a block whose rows have the keys of one partition.
type partitioned struct {
	Key   int32
	Value block
}

func (b *block) vector(i int) *vector.Vector { return (*vector.Vector)(&b.Columns[i]) }

// vectors returns some columns in the memory of reuse.
func (b *block) vectors(reuse []*vector.Vector, columns []int) []*vector.Vector {
	reuse = reuse[:0]
	for _, i := range columns {
		reuse = append(reuse, b.vector(i))
	}
	return reuse
}

// add appends copies of some rows. Their strings are shared.
func (b *block) add(more rows) {
	if b.Rows == 0 {
		b.Columns = vector.Resize(b.Columns, more.Width())
	}
	for i := range b.Columns {
		b.vector(i).Append(more.Column(i))
	}
	b.Weights = vector.Extend(b.Weights, b.Rows, more.Weights, more.Len(), 1)
	b.Times = vector.Extend(b.Times, b.Rows, more.times, more.Len(), batch.Untimed)
	b.Rows += more.Len()
}

// reset empties a block and keeps its memory.
func (b *block) reset() {
	for i := range b.Columns {
		clear(b.Columns[i].Texts)
		b.vector(i).Reset(raw.Null, 0)
	}
	b.Rows, b.Weights, b.Times = 0, b.Weights[:0], b.Times[:0]
}

// gather returns the given rows in new memory. Their strings are shared.
func (b *block) gather(rows []int32) block {
	made := block{
		Side: b.Side, Rows: len(rows), Columns: make([]column, len(b.Columns)),
		Weights: vector.Gather(nil, b.Weights, rows), Times: vector.Gather(nil, b.Times, rows),
	}
	for i := range b.Columns {
		made.vector(i).Gather(b.vector(i), rows)
	}
	return made
}

// slice returns the rows from start to before end, in b's memory.
func (b *block) slice(start, end int) block {
	made := block{
		Side: b.Side, Rows: end - start, Columns: make([]column, len(b.Columns)),
		Weights: batch.Part(b.Weights, start, end), Times: batch.Part(b.Times, start, end),
	}
	for i := range b.Columns {
		*made.vector(i) = b.vector(i).Range(start, end)
	}
	return made
}

// rowBytes is about what a hash table takes for a row, beyond its values.
const rowBytes = 16

// bytes returns about how much memory the rows from start on take.
func (b *block) bytes(start int) int {
	each := rowBytes + 8*min(len(b.Weights), 1) + 16*min(len(b.Times), 1)
	total := 0
	for _, c := range b.Columns {
		each += 8*min(len(c.Words), 1) + 16*min(len(c.Texts), 1)
		for _, text := range batch.Part(c.Texts, start, b.Rows) {
			total += len(text)
		}
	}
	return total + each*(b.Rows-start)
}

// blockReader gives blocks the form of a batch, for one task.
type blockReader struct{ vectors vector.Batch }

func (r *blockReader) read(b *block) rows {
	r.vectors.Reset(len(b.Columns), b.Rows)
	r.vectors.Weights = append(r.vectors.Weights, b.Weights...)
	for i := range b.Columns {
		r.vectors.Set(i, b.vector(i))
	}
	return rows{&r.vectors, b.Times}
}
