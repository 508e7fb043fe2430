package keytable

import (
	"slices"
	"unsafe"
)

// runLength is how many keys are looked up together: enough for their cache misses to overlap, and few
// enough for what they load to stay in the nearest cache.
const runLength = 128

// minRun is the fewest keys that are not cheaper to look up one by one.
const minRun = 8

// InsertEach is [Table.Insert] for the key of each row. It returns the indexes in reuse.
//
// In a large table a look-up mostly waits for memory: for the slot, then the entry, then what the key
// points to. So this takes many keys through one of those stages at a time, in short loops whose
// branches seldom depend on what is loaded, and the processor waits for them all at once.
func InsertEach[R, K, V any](t *Table[K, V], reuse []int32, rows []R, key func(*R) *K) []int32 {
	all := slices.Grow(reuse[:0], len(rows))[:len(rows)]
	if len(rows) < minRun {
		for i := range rows {
			all[i] = t.Insert(key(&rows[i]))
		}
		return all
	}
	var keys [runLength]*K
	var hashes [runLength]uint32
	for at := 0; at < len(rows); at += runLength {
		indexes := all[at:min(at+runLength, len(rows))]
		for i := range indexes {
			keys[i] = key(&rows[at+i])
			hashes[i] = uint32(t.keys.Hash(keys[i], t.seed))
		}
		t.guess(indexes, hashes[:len(indexes)])
		if t.textKeys {
			t.confirmTexts(indexes, keys[:len(indexes)])
		} else {
			t.confirm(indexes, keys[:len(indexes)])
		}
		for i, index := range indexes {
			if index < 0 {
				indexes[i] = t.insert(keys[i], hashes[i])
			}
		}
	}
	return all
}

// guess sets each index to the entry that has its hash in the home slot or the next, or to -1.
func (t *Table[K, V]) guess(indexes []int32, hashes []uint32) {
	slots, mask := t.slots, uint32(len(t.slots)-1)
	var homes [runLength]uint64
	for i, hash := range hashes {
		homes[i] = slots[hash&mask]
	}
	for i, hash := range hashes {
		home, next := homes[i], slots[(hash+1)&mask]
		var found int32
		if uint32(next>>32) == hash {
			found = int32(next)
		}
		if uint32(home>>32) == hash {
			found = int32(home)
		}
		indexes[i] = found - 1
	}
}

// confirm sets the guesses that are wrong to -1.
func (t *Table[K, V]) confirm(indexes []int32, keys []*K) {
	for i, index := range indexes {
		if index >= 0 && !t.keys.Equal(&t.at(index).key, keys[i]) {
			indexes[i] = -1
		}
	}
}

//nolint:gosec // textKeys says that K is a string.
func (t *Table[K, V]) confirmTexts(indexes []int32, keys []*K) {
	if t.used == 0 {
		return
	}
	var known [runLength]string
	for i, index := range indexes {
		known[i] = *(*string)(unsafe.Pointer(&t.at(max(index, 0)).key))
	}
	var loaded byte
	for _, text := range known[:len(indexes)] {
		if text != "" {
			loaded += text[0]
		}
	}
	t.loaded = loaded
	for i, key := range keys {
		if !sameText(known[i], *(*string)(unsafe.Pointer(key))) {
			indexes[i] = -1
		}
	}
}

// sameText is a == b. From 4 to 16 bytes it compares four stretches that overlap as they must, since a
// branch on the length of a word cannot be predicted.
func sameText(a, b string) bool {
	n := len(a)
	if n != len(b) || n < 4 || n > 16 {
		return a == b
	}
	inner := n >> 3 << 2
	return (four(a)^four(b))|(four(a[inner:])^four(b[inner:]))|
		(four(a[n-4-inner:])^four(b[n-4-inner:]))|(four(a[n-4:])^four(b[n-4:])) == 0
}

func four(s string) uint32 {
	_ = s[3]
	return uint32(s[0]) | uint32(s[1])<<8 | uint32(s[2])<<16 | uint32(s[3])<<24
}
