package state

import (
	"cmp"
	"encoding/binary"
	"iter"

	"github.com/penstock-go/penstock/internal/engine/batch"
	"github.com/penstock-go/penstock/internal/engine/mem"
	"github.com/penstock-go/penstock/internal/engine/spool"
	"github.com/penstock-go/penstock/sdk/driver"
)

// A partition of held rows may be too large to come back from disk at once, as that of a hot key is. It is then sorted by
// key in a spool, and each key's rows are handed over as they are merged.

// PieceRows is the most rows that code for a stream of them should work on at once.
const PieceRows = 1 << 10

// Rows are those of one key and due time. They can be read once. Each stays valid, and may be changed.
type Rows = iter.Seq[spool.Row]

// byKey is the order in which a spool of held pairs is released.
func (o *operator) byKey(due driver.Time) spool.Order {
	own, valueAt := o.fn.Order, o.pair.ValueAt
	order := spool.Order{
		Compare: func(a, b spool.Row) int {
			switch sign := o.compareKeys(a, b); {
			case sign != 0:
				return sign
			case o.fn.Process != nil:
				return o.compareInOrder(a, b, due)
			case own.Compare != nil:
				return own.Compare(a.Field(valueAt), b.Field(valueAt))
			}
			return 0
		},
		Prefix: func(r spool.Row) spool.Prefix {
			var hash [4]byte
			binary.BigEndian.PutUint32(hash[:], o.pair.Hash(r.Value))
			return spool.PrefixOf(hash[:])
		},
	}
	if own.Prefix != nil {
		order.Prefix = func(r spool.Row) spool.Prefix { return own.Prefix(r.Field(valueAt)) }
	}
	return order
}

// compareKeys gives 0 for rows that are handed over together.
func (o *operator) compareKeys(a, b spool.Row) int {
	sign := o.pair.Key.Compare(a.Value, b.Value)
	if sign != 0 || !o.windowed || o.fn.Process != nil {
		return sign
	}
	x, y := a.Frame().Window, b.Frame().Window
	return cmp.Or(cmp.Compare(x.Start, y.Start), cmp.Compare(x.End, y.End))
}

// releaseSorted hands over rows that are in the order of byKey.
func (o *operator) releaseSorted(rows *spool.Reader, due driver.Time) (err error) {
	piece := batch.New(o.held.typ)
	for rows.More() && err == nil {
		if o.fn.ProcessMany != nil {
			err = o.releaseMany(rows, due)
		} else {
			// Only Process can take a key's rows in parts.
			last := rows.Row
			for ; rows.More() && (piece.Len() < PieceRows || o.fn.Process == nil && o.compareKeys(last, rows.Row) == 0); rows.Next() {
				last = rows.Row
				last.AppendTo(piece)
			}
			err = o.release(&dueRows{rows: piece}, due, false)
			piece.Reset()
		}
		if err == nil {
			err = o.proceed()
		}
	}
	return err
}

// releaseMany hands over the rows of the next key.
func (o *operator) releaseMany(rows *spool.Reader, due driver.Time) error {
	first, window := rows.Row, driver.GlobalWindow()
	if o.windowed {
		window = first.Frame().Window
	}
	own := func(yield func(spool.Row) bool) {
		for rows.More() && o.compareKeys(first, rows.Row) == 0 {
			row := rows.Row
			rows.Next()
			if !yield(row.Field(o.pair.ValueAt)) {
				return
			}
		}
	}
	o.ctx.EnterStamp(driver.Times{Event: batch.ClampTime(due), Due: due}, driver.Frame{Window: window})
	table := o.store.table(window)
	o.store.enter(cellRef{table, table.cells.Insert(first.Value)})
	err := o.fn.ProcessMany(own)
	o.store.leave()
	if err == nil {
		own(func(spool.Row) bool { return true })
	}
	return err
}

// Row returns value i of those that [Fn.ProcessDue] has been given, with the place of its stamp.
func (s *Store) Row(values mem.View, i int) spool.Row {
	return spool.Row{Value: values.At(i), Stamps: s.due, Index: int(s.dueRows[i])}
}

// StampOfRow is [Store.StampOf] for a row that is due.
func (s *Store) StampOfRow(r spool.Row) driver.Stamp {
	frame := r.Frame()
	return driver.Stamp{Time: r.Times().Event, Due: s.ctx.Due(), Window: frame.Window, Pane: frame.Pane, Origin: r.Origin()}
}

// Together gives some of the rows of [Fn.ProcessMany] to a function that is written for [Fn.ProcessDue].
func (s *Store) Together(process func(values *mem.Slice) error, rows ...spool.Row) error {
	piece := batch.New(s.pair.Value)
	piece.Type().Layout().Grow(piece.Slice(), len(rows))
	s.due, s.dueRows = piece.Stamps(), make([]int32, len(rows))
	for i, row := range rows {
		row.AppendTo(piece)
		s.dueRows[i] = int32(i)
	}
	return process(piece.Slice())
}

// InPieces is [Store.Together] for all the rows, some at a time.
func (s *Store) InPieces(process func(values *mem.Slice) error, rows Rows) error {
	for piece := range Pieces(s, rows) {
		if err := s.Together(process, piece...); err != nil {
			return err
		}
	}
	return nil
}

// Pieces yields items in slices of up to [PieceRows], and fewer if memory is short. A slice is valid until the next.
func Pieces[T any](s *Store, items iter.Seq[T]) iter.Seq[[]T] {
	return func(yield func([]T) bool) {
		var piece []T
		shortages := spool.ShortagesFrom(s.ctx)
		for item := range items {
			piece = append(piece, item)
			if len(piece) == PieceRows || shortages.New() {
				if !yield(piece) {
					return
				}
				piece = piece[:0]
			}
		}
		if len(piece) > 0 {
			yield(piece)
		}
	}
}

// NewSpool returns a spool for values of the step's input.
func (s *Store) NewSpool(order spool.Order) *spool.Spool {
	return spool.New(s.ctx, s.pair.Value, order)
}

// Gather lets code put off changes to the current key's sorted maps by [Store.Postpone], until [Store.CatchUp]. Changes to
// entries on disk cost far less in the order of their keys.
func (s *Store) Gather() { s.gathering = true }

// Postpone reports whether work will be called by [Store.CatchUp].
func (s *Store) Postpone(work func()) bool {
	if s.gathering {
		s.postponed = append(s.postponed, work)
	}
	return s.gathering
}

// CatchUp does what has been postponed.
func (s *Store) CatchUp() {
	postponed := s.postponed
	s.gathering, s.postponed = false, nil
	for _, work := range postponed {
		work()
	}
}
