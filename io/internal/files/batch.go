package files

import (
	"reflect"

	"github.com/penstock-go/penstock/internal/engine/batch"
	"github.com/penstock-go/penstock/internal/engine/mem"
)

// Batch is a run of records, and the values that a parser has made of them. A parser that knows their type calls [Add],
// and any other [Batch.Push].
type Batch struct {
	Records []Record
	// Columns takes the place of values in a format that has them. It holds those of earlier batches too.
	Columns Columns

	layout *mem.Layout
	// values is zero beyond its length, and typed is its address as a *[]T.
	values mem.Slice
	typed  any
}

// Columns collects the values of one fetch as [batch.Columns].
type Columns interface {
	Len() int
	// GiveTo adds the values to a batch, and is the last use of the Columns.
	GiveTo(rows *batch.Batch)
}

// NewBatch returns a batch for values of type elem.
func NewBatch(elem reflect.Type, records ...Record) *Batch {
	b := &Batch{Records: records, layout: mem.LayoutOf(elem)}
	b.typed = b.layout.Typed(&b.values)
	return b
}

// Push adds a zero value, and returns it to be filled in.
func (b *Batch) Push() mem.Pointer { return b.layout.Push(&b.values) }

// Pop removes the last value.
func (b *Batch) Pop() { b.layout.Truncate(&b.values, b.values.Len()-1) }

// Reset empties the batch but for its columns, and keeps its memory.
func (b *Batch) Reset() {
	b.Records = b.Records[:0]
	b.layout.Truncate(&b.values, 0)
}

// held returns the number of values in the columns.
func (b *Batch) held() int {
	if b.Columns == nil {
		return 0
	}
	return b.Columns.Len()
}

// giveColumns adds the values of the columns, if there are any, to a fetch's.
func (b *Batch) giveColumns(rows *batch.Batch) {
	if b.held() > 0 {
		b.Columns.GiveTo(rows)
		b.Columns = nil
	}
}

// Values returns the values of a batch.
func Values[T any](b *Batch) []T { return *b.typed.(*[]T) }

// Add adds a value.
func Add[T any](b *Batch, v T) {
	values := b.typed.(*[]T)
	*values = append(*values, v)
}
