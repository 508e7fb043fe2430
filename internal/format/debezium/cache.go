package debezium

import (
	"slices"

	"github.com/penstock-go/penstock/internal/engine/mem"
	"github.com/penstock-go/penstock/sdk"
)

// maxCached bounds the keys that a pass holds outside the sorted map, where they cannot move to disk.
const maxCached = 1 << 17

// cached is the entry of a key that the pass has used. A file changes each key many times in its one tick, and a search of the
// sorted map costs more than all else that is done for a change.
type cached[K, T any] struct {
	key          K
	entry        entry[T]
	known, dirty bool
	// owed is the turn of the entry's row, if that has not been emitted yet.
	owed *turn
}

// find returns the entry of a key, which is valid until the next call.
func (m *mirror[K, T]) find(key *K) *cached[K, T] {
	hash := m.keys.Hash(mem.Pointer(key), 0)
	c := m.cache[hash]
	if c != nil && m.keys.Equal(mem.Pointer(&c.key), mem.Pointer(key)) {
		return c
	}
	if c != nil || len(m.used) == maxCached {
		m.flush()
	}
	// The elements from before a flush serve again.
	m.used = slices.Grow(m.used, 1)[:len(m.used)+1]
	if m.used[len(m.used)-1] == nil {
		m.used[len(m.used)-1] = new(cached[K, T])
	}
	c = m.used[len(m.used)-1]
	*c, m.cache[hash] = cached[K, T]{key: *key}, c
	if kept := m.rows.Get(mem.Pointer(key)); kept != nil {
		c.entry, c.known = *(*entry[T])(kept), true
	}
	return c
}

// put stores and emits the row of a key. If it follows an earlier upsert, it gets a greater version.
func (m *mirror[K, T]) put(to *cached[K, T], c *Change[K, T], next entry[T]) {
	if own := (version{c.Place.Version, c.Place.Sequence}); to.known || len(m.Truncations) > 0 {
		next.Version.raise(own)
	} else {
		next.Version = own
	}
	if m.Retention > 0 {
		m.expiry.Delete(mem.Pointer(&sdk.KV[sdk.Time, K]{Key: next.Expires, Value: to.key}))
		next.Expires = m.wakeAfter(m.Retention)
		*(*bool)(m.expiry.Put(mem.Pointer(&sdk.KV[sdk.Time, K]{Key: next.Expires, Value: to.key}))) = true
	}
	switch {
	case m.OnlyLast && m.turn.Time == sdk.MinTime && to.dirty && next.Live:
		if to.owed == nil {
			to.owed = new(turn)
		}
		*to.owed = m.turn
	case len(c.Unchanged) > 0:
		c.Row = next.Image.Row
		fallthrough
	default:
		to.owed = nil
		m.emitAs(*c, next.Version)
	}
	to.entry, to.known, to.dirty = next, true, true
}

// flush empties the cache into the sorted map.
func (m *mirror[K, T]) flush() {
	own := m.turn
	for _, c := range m.used {
		if c.dirty {
			*(*entry[T])(m.rows.Put(mem.Pointer(&c.key))) = c.entry
		}
		if c.owed != nil {
			m.turn = *c.owed
			m.emitAs(Change[K, T]{Op: Update, Key: c.key, Row: c.entry.Image.Row}, c.entry.Version)
		}
	}
	m.turn, m.used = own, m.used[:0]
	clear(m.cache)
}
