package files

import (
	"reflect"

	"github.com/penstock-go/penstock/internal/engine/mem"
)

// Batch is a run of records, and the values that a parser has made of them. A parser that knows their type calls [Add],
// and any other [Batch.Push].
type Batch struct {
	Records []Record
	// From has the index of the record of each value. The values are in the order of the records.
	From []int

	layout *mem.Layout
	// values is zero beyond its length, and typed is its address as a *[]T.
	values mem.Slice
	typed  any
}

// NewBatch returns a batch for values of type elem.
func NewBatch(elem reflect.Type, records ...Record) *Batch {
	b := &Batch{Records: records, layout: mem.LayoutOf(elem)}
	b.typed = b.layout.Typed(&b.values)
	return b
}

// Push adds a zero value for a record, and returns it to be filled in.
func (b *Batch) Push(record int) mem.Pointer {
	b.From = append(b.From, record)
	return b.layout.Push(&b.values)
}

// Pop removes the last value.
func (b *Batch) Pop() { b.truncate(len(b.From) - 1) }

// OneEach gives each record of a batch that has no values yet a zero one.
func (b *Batch) OneEach() {
	b.layout.Extend(&b.values, len(b.Records))
	for i := range b.Records {
		b.From = append(b.From, i)
	}
}

// Reset empties the batch, and keeps its memory.
func (b *Batch) Reset() {
	b.Records = b.Records[:0]
	b.truncate(0)
}

func (b *Batch) truncate(n int) {
	b.From = b.From[:n]
	b.layout.Truncate(&b.values, n)
}

// Values returns the values of a batch, which may be changed in place.
func Values[T any](b *Batch) []T { return *b.typed.(*[]T) }

// Add adds a value of a record.
func Add[T any](b *Batch, record int, v T) {
	values := b.typed.(*[]T)
	*values, b.From = append(*values, v), append(b.From, record)
}

// Keep removes the values for which keep, given the index of their record, reports false.
func Keep[T any](b *Batch, keep func(v *T, record int) bool) {
	values, kept := Values[T](b), 0
	for i, record := range b.From {
		if !keep(&values[i], record) {
			continue
		}
		if kept < i {
			values[kept], b.From[kept] = values[i], record
		}
		kept++
	}
	b.truncate(kept)
}
