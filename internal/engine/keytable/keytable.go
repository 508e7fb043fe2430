// Package keytable is a hash table whose keys are equal when their coder says so, which a Go map
// cannot offer for slices, pointers, times and NaNs.
package keytable

import (
	"iter"
	"math/rand/v2"
	"reflect"

	"github.com/penstock-go/penstock/sdk/coder"
)

const (
	initialSlots = 8
	// The first entries lie together, and grow with the slots. Later ones go in pages, which never have to be copied.
	maxTogether = 1 << 17
	pageEntries = 1 << 13
)

// Table maps keys to values. An entry keeps its index until it is deleted; pointers into the table
// are valid until the next Insert. Keys are passed by pointer, so point into memory that is on the
// heap already.
type Table[K, V any] struct {
	keys *coder.Coder[K]
	// textKeys says that K is a string with no equality of its own.
	textKeys bool
	// The seed is random so that no input can be made to collide.
	seed uint64
	// A slot is 0, or 32 bits of hash above the entry's index plus one. Probing is linear.
	slots   []uint64
	entries []entry[K, V]
	pages   [][]entry[K, V]
	// used counts the entries, the free ones too.
	used int32
	free []int32
	// loaded keeps the compiler from dropping the loads that only warm the cache.
	loaded byte
}

type entry[K, V any] struct {
	key   K
	value V
	hash  uint32
	live  bool
}

// New returns an empty table.
func New[K, V any](keys *coder.Coder[K]) *Table[K, V] {
	textKeys := reflect.TypeFor[K]().Kind() == reflect.String && keys.Schema() == "string"
	return &Table[K, V]{keys: keys, textKeys: textKeys, seed: rand.Uint64(), slots: make([]uint64, initialSlots)}
}

// Len returns the number of entries.
func (t *Table[K, V]) Len() int { return int(t.used) - len(t.free) }

func (t *Table[K, V]) at(index int32) *entry[K, V] {
	if uint(index) < uint(len(t.entries)) {
		return &t.entries[index]
	}
	return &t.pages[uint32(index-maxTogether)/pageEntries][uint32(index)%pageEntries]
}

// Key returns the canonical form of an entry's key.
func (t *Table[K, V]) Key(index int32) *K { return &t.at(index).key }

// Value returns an entry's value. That of a deleted entry is zero.
func (t *Table[K, V]) Value(index int32) *V { return &t.at(index).value }

// Find returns the index of a key, or -1.
func (t *Table[K, V]) Find(key *K) int32 {
	return t.find(key, uint32(t.keys.Hash(key, t.seed)))
}

func (t *Table[K, V]) find(key *K, hash uint32) int32 {
	mask := uint32(len(t.slots) - 1)
	for at := hash & mask; ; at = (at + 1) & mask {
		slot := t.slots[at]
		if slot == 0 {
			return -1
		}
		if index := int32(slot) - 1; uint32(slot>>32) == hash && t.keys.Equal(&t.at(index).key, key) {
			return index
		}
	}
}

// Insert returns the index of a key, and adds it with a zero value if it is new.
func (t *Table[K, V]) Insert(key *K) int32 {
	return t.insert(key, uint32(t.keys.Hash(key, t.seed)))
}

func (t *Table[K, V]) insert(key *K, hash uint32) int32 {
	if index := t.find(key, hash); index >= 0 {
		return index
	}
	return t.add(key, hash)
}

func (t *Table[K, V]) add(key *K, hash uint32) int32 {
	if t.Len() >= len(t.slots)/2 {
		t.grow()
	}
	index := t.used
	if last := len(t.free) - 1; last >= 0 {
		index, t.free = t.free[last], t.free[:last]
	} else if t.used++; index < maxTogether {
		t.entries = append(t.entries, entry[K, V]{})
	} else if index%pageEntries == 0 {
		t.pages = append(t.pages, make([]entry[K, V], pageEntries))
	}
	added := t.at(index)
	added.key, added.hash, added.live = t.keys.Canonical(key), hash, true
	t.place(uint64(hash)<<32 | uint64(index+1))
	return index
}

func (t *Table[K, V]) place(slot uint64) {
	mask := uint32(len(t.slots) - 1)
	at := uint32(slot>>32) & mask
	for t.slots[at] != 0 {
		at = (at + 1) & mask
	}
	t.slots[at] = slot
}

func (t *Table[K, V]) grow() {
	old := t.slots
	t.slots = make([]uint64, 2*len(old))
	if len(old) <= maxTogether {
		t.entries = append(make([]entry[K, V], 0, len(old)), t.entries...)
	}
	for _, slot := range old {
		if slot != 0 {
			t.place(slot)
		}
	}
}

// Delete removes the entry at an index.
func (t *Table[K, V]) Delete(index int32) {
	mask := uint32(len(t.slots) - 1)
	gap := t.at(index).hash & mask
	for int32(t.slots[gap]) != index+1 {
		gap = (gap + 1) & mask
	}
	// Pull back each later slot of the run that the gap would cut off from its home.
	for at := (gap + 1) & mask; t.slots[at] != 0; at = (at + 1) & mask {
		if home := uint32(t.slots[at]>>32) & mask; (at-home)&mask >= (at-gap)&mask {
			t.slots[gap], gap = t.slots[at], at
		}
	}
	t.slots[gap] = 0
	*t.at(index) = entry[K, V]{}
	t.free = append(t.free, index)
}

// Indexes yields the index of every entry. Entries may be deleted meanwhile.
func (t *Table[K, V]) Indexes() iter.Seq[int32] {
	return func(yield func(int32) bool) {
		for i := int32(0); i < t.used; i++ {
			if t.at(i).live && !yield(i) {
				return
			}
		}
	}
}

// Reset removes every entry. It keeps the memory unless most of it was idle, so its cost is in
// proportion to the entries added since the last Reset.
func (t *Table[K, V]) Reset() {
	if len(t.slots) > 16*max(int(t.used), initialSlots) {
		t.slots, t.entries = make([]uint64, initialSlots), nil
	}
	clear(t.slots)
	clear(t.entries)
	t.entries, t.pages, t.used, t.free = t.entries[:0], nil, 0, t.free[:0]
}
