// Package sorted is an ordered map, kept as a list of short sorted runs. An empty one costs no
// more than a slice, which matters where there is one for each of millions of keys.
package sorted

import "slices"

const maxRun = 128

// Item is one entry.
type Item[K, V any] struct {
	Key   K
	Value V
}

// Map is an ordered map. The zero value is empty. The order is passed to Seek rather than stored.
type Map[K, V any] struct {
	runs [][]Item[K, V]
	size int
	// last is where the last Seek ended. It may be no place at all by now.
	last Cursor
}

// Cursor is a place in a map. It is valid until the next Insert or Delete.
type Cursor struct{ run, item int }

// Len returns the number of entries.
func (m *Map[K, V]) Len() int { return m.size }

// Seek returns the place of the first entry at or after key, and whether that entry has the key.
func (m *Map[K, V]) Seek(key *K, compare func(a, b *K) int) (at Cursor, found bool) {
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
func (m *Map[K, V]) seekNear(key *K, compare func(a, b *K) int) (at Cursor, found, near bool) {
	if at = m.last; at.run >= len(m.runs) || at.item >= len(m.runs[at.run]) {
		at = m.Previous(m.End())
	}
	switch order := compare(&m.At(at).Key, key); {
	case order == 0:
		return at, true, true
	case order > 0:
		before := m.At(m.Previous(at))
		return at, false, before == nil || compare(&before.Key, key) < 0
	}
	if at = m.Next(at); m.At(at) == nil {
		return at, false, true
	}
	order := compare(&m.At(at).Key, key)
	return at, order == 0, order >= 0
}

func (m *Map[K, V]) search(key *K, compare func(a, b *K) int) (at Cursor, found bool) {
	low, high := 0, len(m.runs)-1
	for low < high {
		middle := (low + high + 1) / 2
		if compare(&m.runs[middle][0].Key, key) <= 0 {
			low = middle
		} else {
			high = middle - 1
		}
	}
	at.run = low
	run := m.runs[low]
	for low, high = 0, len(run); low < high; {
		middle := (low + high) / 2
		switch order := compare(&run[middle].Key, key); {
		case order == 0:
			return Cursor{at.run, middle}, true
		case order < 0:
			low = middle + 1
		default:
			high = middle
		}
	}
	if low == len(run) {
		return Cursor{run: at.run + 1}, false
	}
	return Cursor{at.run, low}, false
}

// End returns the place after the last entry. The zero Cursor is the place of the first.
func (m *Map[K, V]) End() Cursor { return Cursor{run: len(m.runs)} }

// At returns the entry at a place, or nil outside the map.
func (m *Map[K, V]) At(at Cursor) *Item[K, V] {
	if at.run < 0 || at.run >= len(m.runs) {
		return nil
	}
	return &m.runs[at.run][at.item]
}

// Next returns the place after that of an entry.
func (m *Map[K, V]) Next(at Cursor) Cursor {
	if at.item+1 < len(m.runs[at.run]) {
		return Cursor{at.run, at.item + 1}
	}
	return Cursor{run: at.run + 1}
}

// Previous returns the place before one.
func (m *Map[K, V]) Previous(at Cursor) Cursor {
	switch {
	case at.item > 0:
		return Cursor{at.run, at.item - 1}
	case at.run > 0:
		return Cursor{at.run - 1, len(m.runs[at.run-1]) - 1}
	}
	return Cursor{run: -1}
}

// Insert adds an entry at the place that Seek gave for its key.
func (m *Map[K, V]) Insert(at Cursor, item Item[K, V]) {
	m.size++
	if at.run == len(m.runs) {
		if at.run == 0 || len(m.runs[at.run-1]) == maxRun {
			m.runs = append(m.runs, []Item[K, V]{item})
		} else {
			m.runs[at.run-1] = append(m.runs[at.run-1], item)
		}
		return
	}
	if run := m.runs[at.run]; len(run) == maxRun {
		const half = maxRun / 2
		m.runs = slices.Insert(m.runs, at.run+1, slices.Clone(run[half:]))
		clear(run[half:])
		m.runs[at.run] = run[:half]
		if at.item > half {
			at = Cursor{at.run + 1, at.item - half}
		}
	}
	m.runs[at.run] = slices.Insert(m.runs[at.run], at.item, item)
}

// Delete removes the entry at a place.
func (m *Map[K, V]) Delete(at Cursor) {
	m.size--
	run := remove(m.runs[at.run], at.item)
	switch {
	case len(run) == 0:
		m.runs = remove(m.runs, at.run)
	case len(run) < cap(run)/8:
		m.runs[at.run] = slices.Clone(run)
	default:
		m.runs[at.run] = run
	}
}

// remove takes the first element off in constant time, since maps are often drained from the front.
func remove[T any](s []T, i int) []T {
	if i == 0 && len(s) > 1 {
		clear(s[:1])
		return s[1:]
	}
	return slices.Delete(s, i, i+1)
}
