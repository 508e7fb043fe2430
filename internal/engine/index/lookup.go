package index

import (
	"slices"

	"github.com/penstock-go/penstock/internal/engine/codec"
	"github.com/penstock-go/penstock/internal/engine/mem"
)

// runLength is how many keys are looked up together: enough for their cache misses to overlap, and few
// enough for what they load to stay in the nearest cache.
const runLength = 128

// minRun is the fewest keys that are not cheaper to look up one by one.
const minRun = 8

// InsertEach is [Table.Insert] for each key. It returns the slots in the memory of reuse.
//
// In a large table a look-up mostly waits for memory: for the bucket, then the entry, then what the key
// points to. So this takes many keys through one of those stages at a time, in short loops whose
// branches seldom depend on what is loaded, and the processor waits for them all at once.
func (t *Table) InsertEach(reuse []int32, all mem.View) []int32 {
	found := slices.Grow(reuse[:0], all.Len())[:all.Len()]
	if len(found) < minRun {
		for i := range found {
			found[i] = t.Insert(all.At(i))
		}
		return found
	}
	var room [runLength]uint32
	for at := 0; at < len(found); at += runLength {
		end := min(at+runLength, len(found))
		slots, keys, hashes := found[at:end], all.Range(at, end), room[:end-at]
		t.keys.HashEach(hashes, keys, t.seed)
		t.guess(slots, hashes)
		switch {
		case len(t.hashes) == 0:
		case t.kind == codec.Word:
			t.confirmWords(slots, keys)
		case t.kind == codec.Text:
			t.confirmTexts(slots, keys)
		default:
			t.confirm(slots, keys)
		}
		for i, slot := range slots {
			if slot < 0 {
				slots[i] = t.insert(keys.At(i), hashes[i]|liveBit)
			}
		}
	}
	return found
}

// guess sets each slot to that of the entry that has its hash in the home bucket or the next, or to -1.
func (t *Table) guess(slots []int32, hashes []uint32) {
	buckets, mask := t.buckets, uint32(len(t.buckets)-1)
	var homes [runLength]uint64
	for i, hash := range hashes {
		homes[i] = buckets[hash&mask]
	}
	for i, hash := range hashes {
		hash |= liveBit
		home, next := homes[i], buckets[(hash+1)&mask]
		var found int32
		if uint32(next>>32) == hash {
			found = int32(next)
		}
		if uint32(home>>32) == hash {
			found = int32(home)
		}
		slots[i] = found - 1
	}
}

// confirm sets the guesses that are wrong to -1, as do its two forms for the commonest keys.
func (t *Table) confirm(slots []int32, keys mem.View) {
	for i, slot := range slots {
		if slot >= 0 && !t.keys.Equal(t.Key(slot), keys.At(i)) {
			slots[i] = -1
		}
	}
}

func (t *Table) confirmWords(slots []int32, keys mem.View) {
	for i, slot := range slots {
		if *(*uint64)(t.Key(max(slot, 0))) != *(*uint64)(keys.At(i)) {
			slot = -1
		}
		slots[i] = slot
	}
}

func (t *Table) confirmTexts(slots []int32, keys mem.View) {
	var known [runLength]string
	for i, slot := range slots {
		known[i] = *(*string)(t.Key(max(slot, 0)))
	}
	var loaded byte
	for _, text := range known[:len(slots)] {
		if text != "" {
			loaded += text[0]
		}
	}
	t.loaded = loaded
	for i := range slots {
		if !sameText(known[i], *(*string)(keys.At(i))) {
			slots[i] = -1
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
