package agg

import (
	"github.com/penstock-go/penstock/internal/engine/index"
	"github.com/penstock-go/penstock/internal/engine/mem"
	"github.com/penstock-go/penstock/sdk/driver"
)

// beforeAll is before the start of any slice.
const beforeAll = 2 * driver.MinTime

// totals is each key's merge of a shard's slices that start before end. It follows from the slices,
// so it is saved as nothing and built again after a restore. The type's name is part of the saved schema.
type totals struct {
	// keys is nil until the shard first fires.
	keys *index.Table
	end  driver.Time
	// slots has, for each slice that is merged, where in keys each of its rows went.
	slots map[driver.Time][]int32
	spare []int32
	// reopened are the slices before end that have been taken out, or are new, because of late rows.
	reopened map[driver.Time]struct{}
	// stale says that a slice was taken out with no way to subtract it.
	stale bool
}

// MarshalBinary implements encoding.BinaryMarshaler.
func (*totals) MarshalBinary() ([]byte, error) { return nil, nil }

// UnmarshalBinary implements encoding.BinaryUnmarshaler.
func (*totals) UnmarshalBinary([]byte) error { return nil }

// countOf returns how many rows are merged into a sum, so that a key leaves with its last slice.
func (s *slicing) countOf(sum mem.Pointer) *int32 { return (*int32)(mem.Add(sum, s.countAt)) }

// reopen must be called before a slice changes.
func (s *slicing) reopen(t *totals, start driver.Time, rows mem.View) {
	if t.keys != nil && start < t.end {
		s.remove(t, start, rows)
		t.reopened[start] = struct{}{}
	}
}

// remove takes a slice out, if it is merged.
func (s *slicing) remove(t *totals, start driver.Time, rows mem.View) {
	for i, slot := range t.slots[start] {
		sum := t.keys.Value(slot)
		*s.countOf(sum)--
		switch {
		case *s.countOf(sum) == 0:
			t.keys.Delete(slot)
		case s.combiner.Subtract != nil:
			s.combiner.Subtract(sum, s.pair.ValueOf(rows.At(i)))
		default:
			t.stale = true
		}
	}
	t.spare = t.slots[start]
	delete(t.slots, start)
}

// extend brings the totals up to date, with the slices that start before end.
func (s *slicing) extend(t *totals, end driver.Time) {
	if t.keys == nil {
		*t = totals{keys: s.sums.NewTable(), end: beforeAll, slots: map[driver.Time][]int32{}, reopened: map[driver.Time]struct{}{}}
	}
	if t.stale {
		s.recompute(t)
	}
	for start := range t.reopened {
		s.include(t, start, s.pairs.View(&(*slice)(s.slices.Get(mem.Pointer(&start))).rows))
	}
	clear(t.reopened)
	for start, rows := range s.slicesFrom(t.end) {
		if start >= end {
			break
		}
		s.include(t, start, rows)
	}
	t.end = end
}

func (s *slicing) include(t *totals, start driver.Time, rows mem.View) {
	slots := t.spare[:0]
	if n := rows.Len(); cap(slots) < n || cap(slots) > 4*n {
		slots = make([]int32, 0, n+n/4)
	}
	slots = t.keys.InsertEach(slots, rows)
	for i, slot := range slots {
		sum := t.keys.Value(slot)
		s.combiner.Merge(sum, s.pair.ValueOf(rows.At(i)))
		*s.countOf(sum)++
	}
	t.slots[start], t.spare = slots, nil
}

func (s *slicing) recompute(t *totals) {
	for slot := range t.keys.Slots() {
		s.pair.Value.Layout().Clear(t.keys.Value(slot))
	}
	for start, rows := range s.slicesFrom(beforeAll) {
		if start >= t.end {
			break
		}
		for i, slot := range t.slots[start] {
			s.combiner.Merge(t.keys.Value(slot), s.pair.ValueOf(rows.At(i)))
		}
	}
	t.stale = false
}
