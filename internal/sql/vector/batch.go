package vector

import (
	"slices"

	"github.com/penstock-go/penstock/internal/engine/batch"
	"github.com/penstock-go/penstock/internal/engine/mem"
	"github.com/penstock-go/penstock/internal/sql/raw"
	"github.com/penstock-go/penstock/transforms/sql/row"
)

// Batch is some rows, as a vector for each column. A column is made only when it is read: from a dictionary, from the
// batch that this one is a selection of, or from rows. The zero Batch is empty, and a Batch is for one goroutine at a time.
type Batch struct {
	// Weights has the weight of each row as a change to a table. It is empty if all are 1.
	Weights []int64

	length  int
	columns []column
	// whole is nil unless the batch is the rows chosen of that one, which is no selection itself.
	whole  *Batch
	chosen []int32
	// sparse says that the chosen rows get copies of their strings.
	sparse bool
	// rows is empty unless the batch has been read from values that each start with a row.Row.
	rows mem.View
}

type column struct {
	// values is nil until the column has been made.
	values *Vector
	// dictionary may be nil. If not, the column has its values at codes.
	dictionary *Vector
	codes      []int32
	// The rest is memory to reuse.
	own      Vector
	ownCodes []int32
}

// Len returns the number of rows.
func (b *Batch) Len() int { return b.length }

// Width returns the number of columns.
func (b *Batch) Width() int { return len(b.columns) }

// AllInserts implements batch.Columns.
func (b *Batch) AllInserts() bool {
	return !slices.ContainsFunc(b.Weights, func(weight int64) bool { return weight != 1 })
}

// Reset gives b a size and no weights. The caller must then set each column.
func (b *Batch) Reset(width, length int) {
	b.Weights, b.length, b.columns, b.whole, b.rows = b.Weights[:0], length, Resize(b.columns, width), nil, mem.View{}
	for i := range b.columns {
		b.columns[i].values, b.columns[i].dictionary = nil, nil
	}
}

// Make sets a column to a vector in b's own memory, and returns that for the caller to fill in.
func (b *Batch) Make(i int, tag raw.Tag) *Vector {
	c := &b.columns[i]
	c.values, c.dictionary = &c.own, nil
	c.own.Reset(tag, b.length)
	return &c.own
}

// MakeCoded sets a column to values of a dictionary, and returns their indexes there for the caller to fill in. The dictionary
// must never change, since steps keep what they have computed for its values. A NULL needs an entry like any other value.
func (b *Batch) MakeCoded(i int, dictionary *Vector) []int32 {
	c := &b.columns[i]
	c.ownCodes = Resize(c.ownCodes, b.length)
	b.SetCoded(i, dictionary, c.ownCodes)
	return c.codes
}

// SetCoded is [Batch.MakeCoded] for indexes that the caller has already.
func (b *Batch) SetCoded(i int, dictionary *Vector, codes []int32) {
	c := &b.columns[i]
	c.values, c.dictionary, c.codes = nil, dictionary, codes
}

// Set sets a column to a vector, without a copy.
func (b *Batch) Set(i int, v *Vector) { b.columns[i].values, b.columns[i].dictionary = v, nil }

// Share sets a column to one of another batch, without a copy.
func (b *Batch) Share(i int, from *Batch, theirs int) {
	c := &b.columns[i]
	c.dictionary, c.codes = from.Coded(theirs)
	if c.dictionary == nil {
		c.values = from.Column(theirs)
	}
}

// Truncate keeps the first n rows of a batch whose columns were set by [Batch.Make] and [Batch.MakeCoded].
func (b *Batch) Truncate(n int) {
	b.length, b.Weights = n, batch.Part(b.Weights, 0, n)
	for i := range b.columns {
		c := &b.columns[i]
		if c.dictionary != nil {
			c.codes = c.codes[:n]
		}
		if c.values != nil {
			c.values.Truncate(n)
		}
	}
}

// Select makes b the given rows of another batch, which must stay as it is while b is used.
func (b *Batch) Select(from *Batch, rows []int32) {
	b.Reset(from.Width(), len(rows))
	b.Weights = Gather(b.Weights, from.Weights, rows)
	if from.whole != nil {
		b.whole, b.chosen, b.sparse = from.whole, Gather(b.chosen, from.chosen, rows), from.sparse
	} else {
		b.whole, b.chosen, b.sparse = from, append(b.chosen[:0], rows...), false
	}
}

// Keep is [Batch.Select] for rows that later steps may hold. If they are few, their strings are copied when read, or
// they would keep all the input that they were cut from alive.
func (b *Batch) Keep(from *Batch, rows []int32) {
	b.Select(from, rows)
	b.sparse = len(rows) < b.whole.length/4
}

// Coded returns the dictionary of a column and the index of each row's value there, or nil if it has none.
func (b *Batch) Coded(i int) (dictionary *Vector, codes []int32) {
	c := &b.columns[i]
	if c.dictionary == nil && b.whole != nil {
		if from := &b.whole.columns[i]; from.dictionary != nil {
			c.ownCodes = Gather(c.ownCodes, from.codes, b.chosen)
			c.dictionary, c.codes = from.dictionary, c.ownCodes
		}
	}
	return c.dictionary, c.codes
}

// Column returns the vector of a column, which the caller must not change.
func (b *Batch) Column(i int) *Vector {
	c := &b.columns[i]
	if c.values != nil {
		return c.values
	}
	switch dictionary, codes := b.Coded(i); {
	case dictionary != nil:
		c.own.Gather(dictionary, codes)
	case b.whole != nil:
		c.own.Gather(b.whole.Column(i), b.chosen)
		if b.sparse {
			CopyTexts(c.own.Texts)
		}
	default:
		c.own.Assign(b.length, func(at int) row.Value { return (*(*row.Row)(b.rows.At(at)))[i] })
	}
	c.values = &c.own
	return c.values
}

// Columns returns the vectors of some columns, in the memory of reuse.
func (b *Batch) Columns(reuse []*Vector, columns []int) []*Vector {
	reuse = reuse[:0]
	for _, i := range columns {
		reuse = append(reuse, b.Column(i))
	}
	return reuse
}

// counting has the numbers from 0, as many as most batches have rows.
var counting = count(1 << 13)

func count(n int) []int32 {
	all := make([]int32, n)
	for i := range all {
		all[i] = int32(i)
	}
	return all
}

// All returns the numbers of n rows, which the caller must not change.
func All(n int) []int32 {
	if n > len(counting) {
		return count(n)
	}
	return counting[:n:n]
}
