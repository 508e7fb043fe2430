package spool

import (
	"cmp"
	"encoding/binary"
	"slices"

	"github.com/penstock-go/penstock/internal/engine/batch"
	"github.com/penstock-go/penstock/internal/engine/mem"
	"github.com/penstock-go/penstock/sdk/driver"
)

// Row is a value and the place of its stamp.
type Row struct {
	Value  mem.Pointer
	Stamps *driver.Stamps
	Index  int
}

// Times returns the row's event time and due time.
func (r Row) Times() driver.Times { return r.Stamps.TimesAt(r.Index) }

// Frame returns the row's window and pane.
func (r Row) Frame() driver.Frame { return r.Stamps.FrameAt(r.Index) }

// Origin returns the row's origin.
func (r Row) Origin() driver.Origin { return r.Stamps.OriginAt(r.Index) }

// Field returns the row with the field at an offset for its value.
func (r Row) Field(offset uintptr) Row { return Row{mem.Add(r.Value, offset), r.Stamps, r.Index} }

// AppendTo adds a shallow copy of the row to a batch of its type.
func (r Row) AppendTo(rows *batch.Batch) {
	if r.Stamps != nil {
		r.appendStamp(rows.Stamps(), rows.Len())
	}
	rows.Type().Layout().Copy(rows.Push(), r.Value)
	batch.SquareUp(rows.Stamps(), rows.Len())
}

func (r Row) appendStamp(to *driver.Stamps, length int) {
	if len(r.Stamps.Times) > 0 {
		to.Times = append(batch.Pad(to.Times, length, batch.Untimed), r.Times())
	}
	if len(r.Stamps.Frames) > 0 {
		to.Frames = append(batch.Pad(to.Frames, length, batch.Unframed), r.Frame())
	}
	if len(r.Stamps.Origins) > 0 {
		to.Origins = append(batch.Pad(to.Origins, length, driver.Origin{}), r.Origin())
	}
}

// Order puts rows in order. Those that tie stay as they came, and so do all in the zero Order.
type Order struct {
	Compare func(a, b Row) int
	// Prefix, if set, settles most comparisons: rows whose prefixes differ must compare as those do.
	Prefix func(Row) Prefix
}

// PrefixBytes is the length of a [Prefix].
const PrefixBytes = 24

// Prefix is the start of a sort key. It lies beside its row's number, so comparing two does not wait for the rows' memory.
type Prefix struct{ high, middle, low uint64 }

// PrefixOf returns the prefix of a key that sorts as its bytes do.
func PrefixOf(key []byte) Prefix {
	var first [PrefixBytes]byte
	copy(first[:], key)
	return Prefix{binary.BigEndian.Uint64(first[:]), binary.BigEndian.Uint64(first[8:]), binary.BigEndian.Uint64(first[16:])}
}

func (p Prefix) compare(q Prefix) int {
	switch {
	case p.high != q.high:
		return cmp.Compare(p.high, q.high)
	case p.middle != q.middle:
		return cmp.Compare(p.middle, q.middle)
	}
	return cmp.Compare(p.low, q.low)
}

func (o Order) prefix(r Row) Prefix {
	if o.Prefix == nil {
		return Prefix{}
	}
	return o.Prefix(r)
}

// Sort returns the numbers of n rows in the order.
func (o Order) Sort(n int, at func(i int) Row) []int32 {
	sorted := make([]int32, n)
	for i := range sorted {
		sorted[i] = int32(i)
	}
	compare := func(i, j int32) int { return cmp.Or(o.Compare(at(int(i)), at(int(j))), int(i-j)) }
	if o.Prefix == nil {
		if o.Compare != nil {
			slices.SortFunc(sorted, compare)
		}
		return sorted
	}
	type place struct {
		prefix Prefix
		row    int32
	}
	places := make([]place, n)
	for i := range places {
		places[i] = place{o.Prefix(at(i)), int32(i)}
	}
	slices.SortFunc(places, func(a, b place) int {
		if sign := a.prefix.compare(b.prefix); sign != 0 {
			return sign
		}
		return compare(a.row, b.row)
	})
	for i, p := range places {
		sorted[i] = p.row
	}
	return sorted
}
