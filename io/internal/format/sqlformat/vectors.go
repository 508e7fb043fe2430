package sqlformat

import (
	"slices"
	"sync"

	"github.com/penstock-go/penstock/internal/engine/batch"
	"github.com/penstock-go/penstock/internal/sql/raw"
	"github.com/penstock-go/penstock/internal/sql/vector"
	"github.com/penstock-go/penstock/transforms/sql/row"
)

// Vectors collects the rows of one fetch, which are all inserts. It implements files.Columns.
type Vectors struct {
	columns []vector.Vector
	length  int
	one     vector.Vector
	given   vector.Batch
	release func()
}

var spareVectors sync.Pool

// NewVectors returns empty vectors, perhaps in the memory of some that a fetch is done with.
func NewVectors() *Vectors {
	if v, ok := spareVectors.Get().(*Vectors); ok {
		return v
	}
	v := new(Vectors)
	v.release = func() {
		v.Truncate(0)
		spareVectors.Put(v)
	}
	return v
}

// Len returns the number of rows.
func (v *Vectors) Len() int { return v.length }

// GiveTo adds the rows to a batch of connector.Record, and is the last use of v.
func (v *Vectors) GiveTo(records *batch.Batch) {
	v.given.Reset(len(v.columns), v.length)
	for i := range v.columns {
		v.given.Set(i, &v.columns[i])
	}
	if records.Len() == 0 {
		records.SetColumns(&v.given, v.release)
		return
	}
	v.given.Fill(records.Extend(v.length), recordType)
	v.release()
}

// Add adds a row.
func (v *Vectors) Add(r row.Row) {
	if v.length == 0 {
		v.columns = vector.Resize(v.columns, len(r))
		for i := range v.columns {
			v.columns[i].Reset(raw.Null, 0)
		}
	}
	for i := range v.columns {
		c, value := &v.columns[i], (*raw.Value)(&r[i])
		isNull := value.IsNull == raw.Null
		if v.length == 0 || !isNull && value.IsNull != c.Tag || value.Text != "" && c.Plain() {
			// The vector may need another tag or part.
			v.one.Repeat(r[i], 1)
			c.Append(&v.one)
			continue
		}
		if len(c.Words) > 0 {
			c.Words = append(c.Words, value.Int)
		}
		if len(c.Texts) > 0 {
			c.Texts = append(c.Texts, value.Text)
		}
		if isNull || len(c.Nulls) > 0 {
			c.Nulls = append(batch.Pad(c.Nulls, v.length, false), isNull)
		}
	}
	v.length++
}

// grow adds n rows, and returns the index of the first. They are not NULL, and the caller must set each word, or each text of a
// column without words.
func (v *Vectors) grow(tags []raw.Tag, n int) (first int) {
	first, v.length = v.length, v.length+n
	v.columns = vector.Resize(v.columns, len(tags))
	for i, tag := range tags {
		c := &v.columns[i]
		switch {
		case first == 0:
			c.Reset(tag, n)
		case len(c.Words) == 0:
			c.Texts, c.Nulls = slices.Grow(c.Texts, n)[:v.length], growIfUsed(c.Nulls, n)
		default:
			c.Words, c.Texts, c.Nulls = slices.Grow(c.Words, n)[:v.length], growIfUsed(c.Texts, n), growIfUsed(c.Nulls, n)
		}
	}
	return first
}

func growIfUsed[T any](part []T, n int) []T {
	if len(part) == 0 {
		return part
	}
	return append(part, make([]T, n)...)
}

// Truncate keeps the first n rows.
func (v *Vectors) Truncate(n int) {
	v.length = n
	for i := range v.columns {
		v.columns[i].Truncate(n)
	}
}

// Row returns a row, in the memory of reuse.
func (v *Vectors) Row(reuse row.Row, at int) row.Row {
	r := vector.Resize(reuse, len(v.columns))
	for i := range r {
		r[i] = v.columns[i].Value(at)
	}
	return r
}

func (v *Vectors) move(to, from int) {
	for i := range v.columns {
		v.columns[i].Set(to, v.columns[i].Value(from))
	}
}
