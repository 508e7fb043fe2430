package vector

import (
	"reflect"
	"slices"

	"github.com/penstock-go/penstock/internal/engine/batch"
	"github.com/penstock-go/penstock/internal/engine/mem"
	"github.com/penstock-go/penstock/internal/sql/raw"
	"github.com/penstock-go/penstock/transforms/sql/row"
)

// blockValues is how many values the rows that are cut from one allocation have, since keeping a row keeps them all.
const blockValues = 255

// fieldsOf finds the row and the weight in a type that vectors can stand for: a row.Row, or a struct with a field Row of
// such a type and perhaps a field Weight. Its other fields are zero.
func fieldsOf(typ reflect.Type) (rowAt, weightAt uintptr, weighted bool) {
	for i := 0; typ.Kind() == reflect.Struct && i < typ.NumField(); i++ {
		switch field := typ.Field(i); field.Name {
		case "Row":
			within, _, _ := fieldsOf(field.Type)
			rowAt = field.Offset + within
		case "Weight":
			weightAt, weighted = field.Offset, true
		}
	}
	return rowAt, weightAt, weighted
}

// Fill implements batch.Columns.
func (b *Batch) Fill(values mem.View, typ reflect.Type) {
	rowAt, weightAt, weighted := fieldsOf(typ)
	switch rows := values.Field(rowAt); {
	case b.rows.Len() > 0:
		rowLayout.CopyEach(rows, b.rows)
	case b.whole != nil && b.whole.rows.Len() > 0:
		rowLayout.Pick(rows, b.whole.rows, b.chosen)
	default:
		b.makeRows(rows)
	}
	for i := 0; weighted && i < b.length; i++ {
		*(*int64)(mem.Add(values.At(i), weightAt)) = b.Weight(i)
	}
}

var rowLayout = mem.LayoutOf(reflect.TypeFor[row.Row]())

func (b *Batch) makeRows(rows mem.View) {
	width := b.Width()
	for start, step := 0, max(blockValues/max(width, 1), 1); start < b.length; start += step {
		end := min(start+step, b.length)
		block := make(row.Row, (end-start)*width)
		for c := range width {
			b.Column(c).spread(block[c:], width, start, end)
		}
		for i := start; i < end; i++ {
			*(*row.Row)(rows.At(i)), block = block[:width:width], block[width:]
		}
	}
}

// Clone implements batch.Columns.
func (b *Batch) Clone() batch.Columns {
	copied := new(Batch)
	copied.Reset(b.Width(), b.length)
	copied.Weights = slices.Clone(b.Weights)
	for i := range copied.columns {
		v := b.Column(i)
		copied.Set(i, &Vector{v.Tag, slices.Clone(v.Words), slices.Clone(v.Texts), slices.Clone(v.Nulls)})
	}
	return copied
}

// Weigh sets the weight of a row. It is for each row in turn, after [Batch.Reset].
func (b *Batch) Weigh(i int, weight int64) {
	if weight != 1 || len(b.Weights) > 0 {
		b.Weights = append(batch.Pad(b.Weights, i, 1), weight)
	}
}

// Weight returns the weight of a row.
func (b *Batch) Weight(i int) int64 {
	if len(b.Weights) == 0 {
		return 1
	}
	return b.Weights[i]
}

// spread copies the values from start to before end into every stride-th place of a row, which are zero.
func (v *Vector) spread(to row.Row, stride, start, end int) {
	if !v.Plain() || len(v.Nulls) > 0 {
		for i := start; i < end; i++ {
			to[(i-start)*stride] = v.Value(i)
		}
		return
	}
	for i, word := range v.Words[start:end] {
		value := (*raw.Value)(&to[i*stride])
		value.IsNull, value.Int = v.Tag, word
	}
}

// Reader gives a step its input as vectors, in whichever form that comes. The zero Reader is ready for use by one task.
type Reader struct{ own Batch }

// Read returns a batch of rows, or of their changes or records, as vectors. The rows must all have one width.
func (r *Reader) Read(in *batch.Batch) *Batch {
	if vectors, ok := in.Columns().(*Batch); ok {
		return vectors
	}
	rowAt, weightAt, weighted := fieldsOf(in.Type().Go())
	b, values := &r.own, in.Values()
	rows := values.Field(rowAt)
	b.Reset(len(*(*row.Row)(rows.At(0))), values.Len())
	b.rows = rows
	for i := 0; weighted && i < values.Len(); i++ {
		b.Weigh(i, *(*int64)(mem.Add(values.At(i), weightAt)))
	}
	return b
}
