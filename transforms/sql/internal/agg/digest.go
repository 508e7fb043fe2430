package agg

import (
	"iter"
	"reflect"

	"github.com/penstock-go/penstock/internal/engine/index"
	"github.com/penstock-go/penstock/internal/engine/mem"
	"github.com/penstock-go/penstock/internal/engine/state"
	"github.com/penstock-go/penstock/sdk"
	"github.com/penstock-go/penstock/transforms/sql/row"
)

// sortedBag has different values in order, each with its count.
type sortedBag interface {
	// From ascends from the first value that is at least v, and Before descends from the last that is less.
	From(v row.Value) iter.Seq2[row.Value, int64]
	Before(v row.Value) iter.Seq2[row.Value, int64]
}

// digest follows the changes of a call's bag, so that a result need not read all of that. It is never saved, since the bag tells it all.
type digest struct {
	call *Call
	// acc has the bag's values if the call can subtract, and otherwise only their Count.
	acc cell
	// pivot is the value that was last found by its rank, and below counts those that are less.
	pivot row.Value
	below int64
	// result is the last that was read, and known says that it still holds.
	result row.Value
	known  bool
}

// weight returns how often the call takes a value that a bag has so many times.
func (c *Call) weight(count int64) int64 {
	if c.Distinct {
		return min(max(count, 0), 1)
	}
	return count
}

// subtractsExactly leaves out users' functions, whose rounding could make a digest that is made anew differ from the last.
func (c *Call) subtractsExactly() bool { return c.invertible && c.User == nil }

// change tells that the count of a value has changed.
func (d *digest) change(v row.Value, before, after int64) {
	weight := d.call.weight(after) - d.call.weight(before)
	if weight == 0 {
		return
	}
	d.known = false
	if d.call.subtractsExactly() {
		d.call.take(&d.acc, v, weight)
		return
	}
	d.acc.Count += weight
	if d.call.byRank != nil && row.Compare(v, d.pivot) < 0 {
		d.below += weight
	}
}

func (d *digest) read(values sortedBag) row.Value {
	switch c := d.call; {
	case d.known:
	case c.subtractsExactly() || d.acc.Count == 0:
		d.result = c.read(&d.acc)
	case c.byRank != nil:
		d.result = c.byRank(d.acc.Count, func(rank int64) row.Value { return d.seek(values, rank) })
	default:
		d.result = c.readAll(values.From(row.Value{}))
	}
	d.known = true
	return d.result
}

// seek moves the pivot to the value that has a rank, from 0. That is near if the bag has changed little.
func (d *digest) seek(values sortedBag, rank int64) row.Value {
	if rank < d.below {
		for v, count := range values.Before(d.pivot) {
			d.pivot, d.below = v, d.below-d.call.weight(count)
			if d.below <= rank {
				return v
			}
		}
	}
	for v, count := range values.From(d.pivot) {
		d.pivot = v
		if rank < d.below+d.call.weight(count) {
			break
		}
		d.below += d.call.weight(count)
	}
	return d.pivot
}

// Change implements relation.Digest.
func (d *digest) Change(value mem.Pointer, before, after int64) {
	d.change(*(*row.Value)(value), before, after)
}

// Read implements relation.Digest.
func (d *digest) Read(result mem.Pointer, values *state.Entries) {
	*(*row.Value)(result) = d.read((*sdk.Entries[row.Value, int64])(values))
}

// readSmall sets the result for a bag that has no digest.
func (c *Call) readSmall(result mem.Pointer, values, counts mem.View) {
	*(*row.Value)(result) = c.readAll(func(yield func(row.Value, int64) bool) {
		for i := 0; i < values.Len() && yield(*(*row.Value)(values.At(i)), *(*int64)(counts.At(i))); {
			i++
		}
	})
}

// readAll folds the values of a bag, which are in order.
func (c *Call) readAll(values iter.Seq2[row.Value, int64]) row.Value {
	var acc cell
	for v, count := range values {
		c.take(&acc, c.unwrap(v), c.weight(count))
	}
	return c.read(&acc)
}

// tally is a [sortedBag] in memory.
type tally struct {
	counts index.Sorted
	sought row.Value
}

type counted struct {
	value row.Value
	count int64
}

var countedLayout = mem.LayoutOf(reflect.TypeFor[counted]())

func newTally() *tally { return &tally{counts: index.NewSorted(countedLayout)} }

func (t *tally) clear() { t.counts = index.NewSorted(countedLayout) }

func (t *tally) seek(v row.Value) (index.Cursor, bool) {
	t.sought = v
	return t.counts.Seek(mem.Pointer(&t.sought), func(a, b mem.Pointer) int { return row.Compare(*(*row.Value)(a), *(*row.Value)(b)) })
}

// add returns the value's new count.
func (t *tally) add(v row.Value, weight int64) int64 {
	at, found := t.seek(v)
	if !found {
		*(*counted)(t.counts.Insert(at)) = counted{v, weight}
		return weight
	}
	entry := (*counted)(t.counts.At(at))
	entry.count += weight
	count := entry.count
	if count == 0 {
		t.counts.Delete(at)
	}
	return count
}

// From implements [sortedBag].
func (t *tally) From(v row.Value) iter.Seq2[row.Value, int64] {
	at, _ := t.seek(v)
	return t.walk(at, t.counts.Next)
}

// Before implements [sortedBag].
func (t *tally) Before(v row.Value) iter.Seq2[row.Value, int64] {
	at, _ := t.seek(v)
	return t.walk(t.counts.Previous(at), t.counts.Previous)
}

func (t *tally) walk(at index.Cursor, step func(index.Cursor) index.Cursor) iter.Seq2[row.Value, int64] {
	return func(yield func(row.Value, int64) bool) {
		for ; t.counts.At(at) != nil; at = step(at) {
			if entry := (*counted)(t.counts.At(at)); !yield(entry.value, entry.count) {
				return
			}
		}
	}
}
