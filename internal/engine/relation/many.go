package relation

import (
	"cmp"
	"iter"

	"github.com/penstock-go/penstock/internal/engine/mem"
	"github.com/penstock-go/penstock/internal/engine/spool"
	"github.com/penstock-go/penstock/internal/engine/state"
)

// A key's changes of one tick may be more than memory holds. An operator then gets them as a stream, in an order that it
// has named, and must emit what it would have for all of them at once. The files named *_many.go have the longer of those ways.

// byValue returns the order of rows by their values alone.
func byValue(compare Order) spool.Order {
	return spool.Order{Compare: func(a, b spool.Row) int { return compare(a.Value, b.Value) }}
}

// inTime is the order of rows by event time, and then by origin.
var inTime = spool.Order{Compare: func(a, b spool.Row) int {
	return cmp.Or(cmp.Compare(a.Times().Event, b.Times().Event), a.Origin().Compare(b.Origin()))
}}

// changes yields a Change for each of some rows that are changes.
func (at weightAt) changes(rows state.Rows) iter.Seq[Change] {
	return func(yield func(Change) bool) {
		rows(func(r spool.Row) bool { return yield(Change{r.Value, *at.of(r.Value)}) })
	}
}

// netted is [net] for changes that are in order.
func netted(changes iter.Seq[Change], compare Order) iter.Seq[Change] {
	return func(yield func(Change) bool) {
		var sum Change
		for c := range changes {
			if sum.Weight != 0 && compare(sum.Row, c.Row) == 0 {
				sum.Weight += c.Weight
				continue
			}
			if sum.Weight != 0 && !yield(sum) {
				return
			}
			sum = c
		}
		if sum.Weight != 0 {
			yield(sum)
		}
	}
}

// keep adds a change to a spool. Its row must lie in a change of the spool's type, whose weight it sets.
func (at weightAt) keep(in *spool.Spool, c Change) {
	*at.of(c.Row) = c.Weight
	in.Add(spool.Row{Value: c.Row})
}

// onlyFirst returns the ProcessMany of an operator to which only the first row in its order matters.
func onlyFirst(key *state.Store, process func(*mem.Slice) error) func(state.Rows) error {
	return func(rows state.Rows) error {
		for row := range rows {
			return key.Together(process, row)
		}
		return nil
	}
}

// inPieces returns the ProcessMany of an operator that can take the rows in its order some at a time.
func inPieces(key *state.Store, process func(*mem.Slice) error) func(state.Rows) error {
	return func(rows state.Rows) error { return key.InPieces(process, rows) }
}

// stretches yields copies of a bag's changes in order, some at a time. Each view is valid until the next. The bag may change
// in between, and same then tells the rows that take the place of one that has been yielded.
func (s *keyBags) stretches(b *Bag, same Order) iter.Seq[mem.View] {
	return func(yield func(mem.View) bool) {
		var copies mem.Slice
		if !b.Moved {
			s.change.Append(&copies, s.All(b))
			yield(s.change.View(&copies))
			return
		}
		for at := s.large.First(); at.Key != nil; {
			var last mem.Pointer
			for s.change.Truncate(&copies, 0); at.Key != nil && copies.Len() < state.PieceRows; at.Step(last) {
				last = s.change.Push(&copies)
				s.set(last, at.Key, *(*int64)(at.Value))
			}
			if !yield(s.change.View(&copies)) {
				return
			}
			for at = s.large.From(last); at.Key != nil && same(at.Key, last) == 0; {
				at.Step(s.Rows.Layout().Box(at.Key))
			}
		}
	}
}
