// Package batch holds the rows that steps pass to each other: a slice of values, and beside it the columns of
// [driver.Stamps], each of which is empty while no row uses it.
//
// The values are an ordinary []T. The engine moves them without knowing T, and typed code gets the very same
// slice by one type assertion for each batch. A batch is encoded only where it leaves the process. It may hold
// its values as [Columns] until somebody asks for them.
package batch

import (
	"fmt"
	"reflect"

	"github.com/penstock-go/penstock/internal/engine/codec"
	"github.com/penstock-go/penstock/internal/engine/mem"
	"github.com/penstock-go/penstock/sdk/driver"
)

// Batch is the one implementation of [driver.Batch]. The values beyond its length are always zero.
type Batch struct {
	values mem.Slice
	stamps driver.Stamps
	typ    *codec.Type
	layout *mem.Layout
	// typed is &values as a *[]T.
	typed any

	// columns may be nil. unmade is their length while values is still empty.
	columns Columns
	release func()
	unmade  int
}

// New returns an empty batch.
func New(typ *codec.Type) *Batch {
	b := &Batch{typ: typ, layout: typ.Layout()}
	b.typed = b.layout.Typed(&b.values)
	return b
}

// Of returns the batch that a runner has passed.
func Of(rows driver.Batch) *Batch { return rows.(*Batch) }

// Typed returns the values as a *[]T. Only the batch's owner may change the slice.
func (b *Batch) Typed() any {
	b.made()
	return b.typed
}

// Slice returns the values, for typed code that cannot afford a type assertion for each of them.
func (b *Batch) Slice() *mem.Slice { return b.made() }

// Values returns the values.
func (b *Batch) Values() mem.View { return b.layout.View(b.made()) }

// Type returns the codec of the values.
func (b *Batch) Type() *codec.Type { return b.typ }

// Push adds a zero value and returns it. The caller must see to its stamps.
func (b *Batch) Push() mem.Pointer { return b.layout.Push(b.changing()) }

// Extend is [Batch.Push] for n values.
func (b *Batch) Extend(n int) mem.View { return b.layout.Extend(b.changing(), n) }

// Truncate drops the values after the first n. The caller must see to the stamps.
func (b *Batch) Truncate(n int) { b.layout.Truncate(b.changing(), n) }

// Len implements [driver.Batch].
func (b *Batch) Len() int { return b.values.Len() + b.unmade }

// Stamps implements [driver.Batch].
func (b *Batch) Stamps() *driver.Stamps { return &b.stamps }

// Format implements [driver.Batch].
func (b *Batch) Format(row int) string { return Format(b.typ, b.Values().At(row)) }

// Format returns *p as package fmt prints it.
func Format(typ *codec.Type, p mem.Pointer) string {
	return fmt.Sprintf("%+v", reflect.NewAt(typ.Go(), p).Elem().Interface())
}

// Reset implements [driver.Batch].
func (b *Batch) Reset() {
	b.dropColumns()
	b.Truncate(0)
	b.stamps.Times, b.stamps.Frames, b.stamps.Origins = b.stamps.Times[:0], b.stamps.Frames[:0], b.stamps.Origins[:0]
}

// alike returns another batch that must be of b's type, since its bytes are about to be taken for such values.
func (b *Batch) alike(rows driver.Batch) *Batch {
	other := Of(rows)
	if other.layout != b.layout && other.typ.Go() != b.typ.Go() {
		panic(fmt.Sprintf("rows of %v are added to a batch of %v", other.typ.Go(), b.typ.Go()))
	}
	return other
}

// Append implements [driver.Batch].
func (b *Batch) Append(from driver.Batch) {
	source := b.alike(from)
	AppendStamps(&b.stamps, b.Len(), &source.stamps, source.Len())
	if b.Len() == 0 && source.unmade > 0 {
		// A runner that keeps a batch for later then keeps it in the smaller form.
		if columns := source.columns.Clone(); columns != nil {
			b.SetColumns(columns, nil)
			return
		}
	}
	b.layout.Append(b.changing(), source.Values())
}

// AppendRange adds the rows of another batch from start to before end.
func (b *Batch) AppendRange(from *Batch, start, end int) {
	stamps := driver.Stamps{Times: Part(from.stamps.Times, start, end), Frames: Part(from.stamps.Frames, start, end), Origins: Part(from.stamps.Origins, start, end)}
	AppendStamps(&b.stamps, b.Len(), &stamps, end-start)
	b.layout.Append(b.changing(), b.alike(from).Values().Range(start, end))
}

// Gather implements [driver.Batch].
func (b *Batch) Gather(from driver.Batch, rows []int32) {
	source := b.alike(from)
	gatherStamps(&b.stamps, b.Len(), &source.stamps, rows)
	b.layout.Gather(b.changing(), source.Values(), rows)
}

// Encode implements [driver.Batch].
func (b *Batch) Encode(dst []byte) ([]byte, error) {
	values := b.Values()
	return EncodeBlock(dst, &b.stamps, b.Len(), func(dst []byte, row int) ([]byte, error) { return b.typ.Append(dst, values.At(row)) })
}

// Decode implements [driver.Batch].
func (b *Batch) Decode(src []byte) ([]byte, error) {
	before := b.Len()
	rest, err := DecodeBlock(src, &b.stamps, before, func(src []byte) ([]byte, error) { return b.typ.DecodeFresh(src, b.Push()) })
	if err != nil {
		b.Truncate(before)
	}
	return rest, err
}
