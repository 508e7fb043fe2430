package batch

import (
	"reflect"

	"github.com/penstock-go/penstock/internal/engine/mem"
)

// Columns stand for the values of a batch in another form, as SQL's vectors do. Steps that know the form take them
// from [Batch.Columns]. Any other step, and any runner, asks for the values, which are made then. So an edge has one
// type and one encoding, whichever form its batches have.
//
// The same columns stand for rows and, in a table, for the changes that have those rows.
type Columns interface {
	Len() int
	// AllInserts reports that, as changes, each has a weight of 1.
	AllInserts() bool
	// Clone returns a copy that stays valid, or nil if the values have to be made for that.
	Clone() Columns
	// Fill sets values of a type, which are zero. They must share no memory with the columns that is used again.
	Fill(values mem.View, typ reflect.Type)
}

// SetColumns gives an empty batch its values as columns. release, which may be nil, is called once the batch is done with those.
func (b *Batch) SetColumns(columns Columns, release func()) {
	b.columns, b.release, b.unmade = columns, release, columns.Len()
}

// Columns returns what [Batch.SetColumns] was given, or nil if it was not called or the values have been added to since.
func (b *Batch) Columns() Columns { return b.columns }

// made returns the values, and makes them if they are still only columns.
func (b *Batch) made() *mem.Slice {
	if b.unmade > 0 {
		b.fill()
	}
	return &b.values
}

//go:noinline
func (b *Batch) fill() {
	values := b.layout.Extend(&b.values, b.unmade)
	b.unmade = 0
	b.columns.Fill(values, b.typ.Go())
}

// changing returns the values for a call that changes them, after which the columns would no longer stand for them.
func (b *Batch) changing() *mem.Slice {
	if b.columns != nil {
		b.settle()
	}
	return &b.values
}

//go:noinline
func (b *Batch) settle() {
	b.made()
	b.dropColumns()
}

func (b *Batch) dropColumns() {
	if b.release != nil {
		b.release()
	}
	b.columns, b.release, b.unmade = nil, nil, 0
}
