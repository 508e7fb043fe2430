package raw

import (
	"bytes"
	"cmp"
	"slices"
	"strings"
)

// List makes an ARRAY or a ROW item by item, in no more memory than the value takes. The zero List is empty.
type List[V Like] struct {
	items []byte
	// checked is the size up to which the items are known to fit.
	checked int
	err     error
}

// Add appends an item. It reports false once the list is too large, and keeps no more from then on.
func (l *List[V]) Add(item V) bool {
	if size := len(l.items) + len(Value(item).Text); size >= l.checked && l.err == nil {
		l.checked, l.err = max(size+size/4, smallValue), CheckSize(size)
		l.items = slices.Grow(l.items, 64)
	}
	if l.err == nil {
		l.items = AppendKey(l.items, item)
	}
	return l.err == nil
}

// Value returns the list, or an error from [CheckSize]. It leaves l empty, to be used again.
func (l *List[V]) Value() (list V, err error) {
	defer l.reset()
	if err = cmp.Or(l.err, CheckSize(len(l.items))); err != nil {
		return list, err
	}
	return V(Of(Nested, 0, string(l.items))), nil
}

func (l *List[V]) reset() {
	if cap(l.items) > smallValue {
		l.items = nil
	}
	*l = List[V]{items: l.items[:0]}
}

// Map is [List] for a MAP or a MULTISET. Its keys must have one type. Of entries with one key, the last counts.
type Map[V Like] struct {
	list    List[V]
	entries []entry
}

// An entry is where a key and its value lie among the items.
type entry struct{ key, value, end int }

const entryBytes = 24

// Add adds an entry. It reports false once the map is too large, and keeps no more from then on.
func (m *Map[V]) Add(key, value V) bool {
	l := &m.list
	if len(m.entries) == cap(m.entries) && l.err == nil {
		l.err = CheckWork(2 * entryBytes * len(m.entries))
		m.entries = slices.Grow(m.entries, 8)
	}
	start := len(l.items)
	l.Add(key)
	middle := len(l.items)
	if !l.Add(value) {
		return false
	}
	m.entries = append(m.entries, entry{start, middle, len(l.items)})
	return true
}

// Value returns the map, or an error from [CheckSize]. It leaves m empty, to be used again.
func (m *Map[V]) Value() (made V, err error) {
	defer m.reset()
	items := m.list.items
	if err = cmp.Or(m.list.err, CheckSize(len(items))); err != nil {
		return made, err
	}
	compare := func(a, b entry) int { return bytes.Compare(items[a.key:a.value], items[b.key:b.value]) }
	slices.SortFunc(m.entries, func(a, b entry) int { return cmp.Or(compare(a, b), a.key-b.key) })
	var sorted strings.Builder
	sorted.Grow(len(items))
	for i, e := range m.entries {
		if i+1 == len(m.entries) || compare(e, m.entries[i+1]) != 0 {
			sorted.Write(items[e.key:e.end])
		}
	}
	return V(Of(Nested, 0, sorted.String())), nil
}

func (m *Map[V]) reset() {
	m.list.reset()
	m.entries = m.entries[:0]
	if m.list.items == nil {
		m.entries = nil
	}
}
