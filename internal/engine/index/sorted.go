package index

import (
	"slices"

	"github.com/penstock-go/penstock/internal/engine/mem"
)

const maxRun = 128

// Order compares two keys.
type Order func(a, b mem.Pointer) int

// Sorted is an ordered map, kept as a list of short sorted runs. An empty one costs little more than
// a slice, which matters where there is one for each of millions of keys. For the same reason the
// order is passed to Seek and not stored.
type Sorted struct {
	entry *mem.Layout
	runs  []mem.Slice
	size  int
	// last is where the last Seek ended. It may be no place at all by now.
	last Cursor
}

// NewSorted returns an empty map of entries whose first field is the key.
func NewSorted(entry *mem.Layout) Sorted { return Sorted{entry: entry} }

// Cursor is a place in a map. It is valid until the next Insert or Delete.
type Cursor struct{ run, item int }

// Len returns the number of entries.
func (m *Sorted) Len() int { return m.size }

// Seek returns the place of the first entry at or after key, and whether that entry has the key.
func (m *Sorted) Seek(key mem.Pointer, compare Order) (at Cursor, found bool) {
	if m.size == 0 {
		return Cursor{}, false
	}
	at, found, near := m.seekNear(key, compare)
	if !near {
		at, found = m.search(key, compare)
	}
	m.last = at
	return at, found
}

// seekNear tries the last place and the one after it, since keys often come twice, or in order.
func (m *Sorted) seekNear(key mem.Pointer, compare Order) (at Cursor, found, near bool) {
	at = m.last
	if at.run >= len(m.runs) || at.item >= m.runs[at.run].Len() {
		at = m.Previous(m.End())
	}
	switch order := compare(m.At(at), key); {
	case order == 0:
		return at, true, true
	case order > 0:
		before := m.At(m.Previous(at))
		return at, false, before == nil || compare(before, key) < 0
	}
	at = m.Next(at)
	if m.At(at) == nil {
		return at, false, true
	}
	order := compare(m.At(at), key)
	return at, order == 0, order >= 0
}

func (m *Sorted) search(key mem.Pointer, compare Order) (at Cursor, found bool) {
	low, high := 0, len(m.runs)-1
	for low < high {
		middle := (low + high + 1) / 2
		if compare(m.At(Cursor{run: middle}), key) <= 0 {
			low = middle
		} else {
			high = middle - 1
		}
	}
	at.run = low
	run := m.entry.View(&m.runs[low])
	for low, high = 0, run.Len(); low < high; {
		middle := (low + high) / 2
		switch order := compare(run.At(middle), key); {
		case order == 0:
			return Cursor{at.run, middle}, true
		case order < 0:
			low = middle + 1
		default:
			high = middle
		}
	}
	if low == run.Len() {
		return Cursor{run: at.run + 1}, false
	}
	return Cursor{at.run, low}, false
}

// End returns the place after the last entry. The zero Cursor is the place of the first.
func (m *Sorted) End() Cursor { return Cursor{run: len(m.runs)} }

// Next returns the place after that of an entry.
func (m *Sorted) Next(at Cursor) Cursor {
	if at.item+1 < m.runs[at.run].Len() {
		return Cursor{at.run, at.item + 1}
	}
	return Cursor{run: at.run + 1}
}

// Previous returns the place before one.
func (m *Sorted) Previous(at Cursor) Cursor {
	switch {
	case at.item > 0:
		return Cursor{at.run, at.item - 1}
	case at.run > 0:
		return Cursor{at.run - 1, m.runs[at.run-1].Len() - 1}
	}
	return Cursor{run: -1}
}

// At returns the entry at a place, or nil outside the map.
func (m *Sorted) At(at Cursor) mem.Pointer {
	if uint(at.run) >= uint(len(m.runs)) {
		return nil
	}
	return m.entry.View(&m.runs[at.run]).At(at.item)
}

// Insert adds a zero entry at the place that Seek gave for a key, and returns it. The caller must set the key.
func (m *Sorted) Insert(at Cursor) mem.Pointer {
	m.size++
	if at.run == len(m.runs) {
		if at.run == 0 || m.runs[at.run-1].Len() == maxRun {
			m.runs = append(m.runs, mem.Slice{})
		}
		return m.entry.Push(&m.runs[len(m.runs)-1])
	}
	if m.runs[at.run].Len() == maxRun {
		const half = maxRun / 2
		m.runs = slices.Insert(m.runs, at.run+1, mem.Slice{})
		m.entry.Append(&m.runs[at.run+1], m.entry.View(&m.runs[at.run]).Range(half, maxRun))
		m.entry.Truncate(&m.runs[at.run], half)
		if at.item > half {
			at = Cursor{at.run + 1, at.item - half}
		}
	}
	return m.entry.Insert(&m.runs[at.run], at.item)
}

// Delete removes the entry at a place.
func (m *Sorted) Delete(at Cursor) {
	m.size--
	run := &m.runs[at.run]
	m.entry.Delete(run, at.item)
	switch {
	case run.Len() == 0 && at.run == 0 && len(m.runs) > 1:
		// Maps are often drained from the front, which must take constant time.
		*run, m.runs = mem.Slice{}, m.runs[1:]
	case run.Len() == 0:
		m.runs = slices.Delete(m.runs, at.run, at.run+1)
	case run.Len() < run.Cap()/8:
		left := m.entry.View(run)
		*run = mem.Slice{}
		m.entry.Append(run, left)
	}
}
