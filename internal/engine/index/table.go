// Package index has the engine's two containers: a hash table and an ordered map. Both hold values of a type that is
// known only at run time, and compare keys by their codec, which a Go map cannot do for slices, pointers, times and NaNs.
//
// A [Table] gives each key a slot, a small number that stays the same until the key is deleted. Operators look a whole
// column of keys up at once, and then work on the slots. A [Sorted] map holds the large state of one key.
package index

import (
	"iter"
	"math/rand/v2"
	"reflect"
	"slices"

	"github.com/penstock-go/penstock/internal/engine/codec"
	"github.com/penstock-go/penstock/internal/engine/mem"
)

const (
	initialBuckets = 8
	// Entries lie in pages, which never have to be copied. Only the first page starts smaller, and grows.
	pageEntries = 1 << 12
	// liveBit is set in every hash, so that 0 can mark a free slot.
	liveBit = 1 << 31
)

// Shape describes the entries of tables. Making one is slow, so a step makes it once for all its tables.
type Shape struct {
	keys *codec.Type
	kind codec.Kind
	// entry is laid out as an sdk.KV, so a key and its value share a cache line and can be emitted as they are.
	entry   *mem.Layout
	valueAt uintptr
}

// NewShape returns the shape of tables from keys to values of a type.
func NewShape(keys *codec.Type, value reflect.Type) *Shape {
	entry := mem.PairOf(keys.Go(), value)
	return &Shape{keys, keys.Kind(), mem.LayoutOf(entry), entry.Field(1).Offset}
}

// Table maps keys to values. Pointers into it are valid until the next insertion.
type Table struct {
	Shape
	size uintptr
	// The seed is random so that no input can be made to collide.
	seed [2]uint64
	// A bucket is 0, or a hash above the entry's slot plus one. Probing is linear.
	buckets []uint64
	pages   []mem.Pointer
	// room is how many entries the pages have.
	room int32
	// hashes has one for each slot that has been used, which is 0 if the slot is listed in free.
	hashes []uint32
	free   []int32
	// texts has one for each of hashes, if the keys are strings. It spares a look-up the way to the entry and on to the string's bytes.
	texts []shortText
}

// shortText is the whole of a short string, by [mem.TextWords], and zero for any other.
type shortText struct{ a, b uint64 }

// NewTable returns an empty table.
func (s *Shape) NewTable() *Table {
	return &Table{Shape: *s, size: s.entry.Size(), seed: [2]uint64{rand.Uint64(), rand.Uint64()}, buckets: make([]uint64, initialBuckets)}
}

// Len returns the number of entries.
func (t *Table) Len() int { return len(t.hashes) - len(t.free) }

// Key returns the canonical form of the key in a slot. It is also the address of the whole pair.
func (t *Table) Key(slot int32) mem.Pointer {
	return mem.Add(t.pages[uint32(slot)/pageEntries], uintptr(uint32(slot)%pageEntries)*t.size)
}

// Value returns the value in a slot. That of a deleted entry is zero.
func (t *Table) Value(slot int32) mem.Pointer { return mem.Add(t.Key(slot), t.valueAt) }

// Values returns the value of each slot, in the memory of reuse.
func (t *Table) Values(reuse []mem.Pointer, slots []int32) []mem.Pointer {
	if cap(reuse) < len(slots) {
		reuse = make([]mem.Pointer, len(slots), max(len(slots), 2*cap(reuse)))
	}
	reuse = reuse[:len(slots)]
	for i, slot := range slots {
		reuse[i] = t.Value(slot)
	}
	return reuse
}

// Find returns the slot of a key, or -1.
func (t *Table) Find(key mem.Pointer) int32 { return t.find(key, t.hash(key)) }

func (t *Table) find(key mem.Pointer, hash uint32) int32 {
	mask := uint32(len(t.buckets) - 1)
	for at := hash & mask; ; at = (at + 1) & mask {
		bucket := t.buckets[at]
		if bucket == 0 {
			return -1
		}
		if slot := int32(bucket) - 1; uint32(bucket>>32) == hash && t.equal(t.Key(slot), key) {
			return slot
		}
	}
}

// Insert returns the slot of a key, and adds the key with a zero value if it is new. While nothing has been
// deleted, slots count up from 0.
func (t *Table) Insert(key mem.Pointer) int32 { return t.insert(key, t.hash(key)) }

func (t *Table) insert(key mem.Pointer, hash uint32) int32 {
	if slot := t.find(key, hash); slot >= 0 {
		return slot
	}
	if t.Len() >= len(t.buckets)/2 {
		t.rehash()
	}
	slot := int32(len(t.hashes))
	if last := len(t.free) - 1; last >= 0 {
		slot, t.free = t.free[last], t.free[:last]
		t.hashes[slot] = hash
	} else {
		if slot == t.room {
			t.addRoom()
		}
		t.hashes = append(t.hashes, hash)
	}
	if kept := t.Key(slot); t.kind == codec.Word {
		*(*uint64)(kept) = *(*uint64)(key)
	} else {
		t.keys.Layout().Copy(kept, key)
		t.keys.Canonicalize(kept)
	}
	if t.kind == codec.Text {
		t.noteText(slot, *(*string)(key))
	}
	t.place(uint64(hash)<<32 | uint64(slot+1))
	return slot
}

func (t *Table) noteText(slot int32, text string) {
	var short shortText
	if isShort(text) {
		short.a, short.b = mem.TextWords(text)
	}
	if int(slot) == len(t.texts) {
		t.texts = append(t.texts, short)
	} else {
		t.texts[slot] = short
	}
}

func (t *Table) addRoom() {
	size := min(max(2*int(t.room), initialBuckets/2), pageEntries)
	page := t.entry.Make(size)
	entries := t.entry.View(&page)
	if t.room == 0 || t.room >= pageEntries {
		t.pages, t.room = append(t.pages, entries.At(0)), t.room+int32(size)
		return
	}
	t.entry.CopyEach(entries.Range(0, int(t.room)), t.entry.Array(t.pages[0], int(t.room)))
	t.pages[0], t.room = entries.At(0), int32(size)
}

func (t *Table) place(bucket uint64) {
	mask := uint32(len(t.buckets) - 1)
	at := uint32(bucket>>32) & mask
	for t.buckets[at] != 0 {
		at = (at + 1) & mask
	}
	t.buckets[at] = bucket
}

func (t *Table) rehash() {
	t.buckets = make([]uint64, 2*len(t.buckets))
	// A fresh page that is read before it is written faults twice.
	clear(t.buckets)
	// Growing these by append would copy them five times over.
	t.hashes = slices.Grow(t.hashes, len(t.buckets)/2-len(t.hashes))
	if t.kind == codec.Text {
		t.texts = slices.Grow(t.texts, max(len(t.buckets)/2-len(t.texts), 0))
	}
	// Keys that came early are mostly the common ones, so they get the first choice of bucket.
	for slot, hash := range t.hashes {
		if hash != 0 {
			t.place(uint64(hash)<<32 | uint64(slot+1))
		}
	}
}

// Delete removes the entry in a slot.
func (t *Table) Delete(slot int32) {
	mask := uint32(len(t.buckets) - 1)
	gap := t.hashes[slot] & mask
	for int32(t.buckets[gap]) != slot+1 {
		gap = (gap + 1) & mask
	}
	// Pull back each later bucket of the run that the gap would cut off from its home.
	for at := (gap + 1) & mask; t.buckets[at] != 0; at = (at + 1) & mask {
		if home := uint32(t.buckets[at]>>32) & mask; (at-home)&mask >= (at-gap)&mask {
			t.buckets[gap], gap = t.buckets[at], at
		}
	}
	t.buckets[gap], t.hashes[slot] = 0, 0
	t.Release(slot)
	t.free = append(t.free, slot)
}

// Release clears the key and the value in a slot, so that the collector can have what they refer to. It is for a
// table that is being drained: no key may be looked up afterwards.
func (t *Table) Release(slot int32) { t.entry.Clear(t.Key(slot)) }

// Slots yields the slot of every entry. Entries may be deleted meanwhile.
func (t *Table) Slots() iter.Seq[int32] {
	return func(yield func(int32) bool) {
		for slot := 0; slot < len(t.hashes); slot++ {
			if t.hashes[slot] != 0 && !yield(int32(slot)) {
				return
			}
		}
	}
}

// Pairs yields the entries page by page, in order of slot. It is for a table from which nothing has been deleted.
func (t *Table) Pairs() iter.Seq[mem.View] {
	return func(yield func(mem.View) bool) {
		for start := 0; start < len(t.hashes); start += pageEntries {
			if !yield(t.entry.Array(t.Key(int32(start)), min(pageEntries, len(t.hashes)-start))) {
				return
			}
		}
	}
}

// Reset removes every entry. It keeps the memory unless most of it was idle, so its cost is in
// proportion to the entries added since the last Reset.
func (t *Table) Reset() {
	if len(t.buckets) > 16*max(len(t.hashes), initialBuckets) {
		*t = *t.NewTable()
		return
	}
	for page := range t.Pairs() {
		t.entry.ClearEach(page)
	}
	clear(t.buckets)
	t.hashes, t.free = t.hashes[:0], t.free[:0]
}
