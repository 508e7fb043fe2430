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
		switch t.kind {
		case codec.Word:
			t.findWords(slots, hashes, keys)
		case codec.Text:
			t.findTexts(slots, hashes, keys)
		default:
			t.findOthers(slots, hashes, keys)
		}
		for i, slot := range slots {
			if slot < 0 {
				slots[i] = t.insert(keys.At(i), hashes[i])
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

// findOthers hashes keys, and sets the slots of most of those that are known, and the others to -1. So do its forms for the commonest keys.
func (t *Table) findOthers(slots []int32, hashes []uint32, keys mem.View) {
	for i := range hashes {
		hashes[i] = t.hashByCodec(keys.At(i))
	}
	t.guess(slots, hashes)
	for i, slot := range slots {
		if slot >= 0 && !t.keys.Equal(t.Key(slot), keys.At(i)) {
			slots[i] = -1
		}
	}
}

func (t *Table) findWords(slots []int32, hashes []uint32, keys mem.View) {
	for i := range hashes {
		hashes[i] = t.hashWord(*(*uint64)(keys.At(i)))
	}
	t.guess(slots, hashes)
	if len(t.hashes) == 0 {
		return
	}
	for i, slot := range slots {
		if *(*uint64)(t.Key(orFirst(slot))) != *(*uint64)(keys.At(i)) {
			slots[i] = -1
		}
	}
}

func (t *Table) findTexts(slots []int32, hashes []uint32, keys mem.View) {
	var sought [runLength]shortText
	for i := range hashes {
		if text := *(*string)(keys.At(i)); isShort(text) {
			a, b := mem.TextWords(text)
			sought[i].a, sought[i].b, hashes[i] = a, b, t.hashWords(a, b)
		} else {
			hashes[i] = t.hashByCodec(keys.At(i))
		}
	}
	t.guess(slots, hashes)
	if len(t.hashes) == 0 {
		return
	}
	for i, slot := range slots {
		known := &t.texts[orFirst(slot)]
		if (known.a^sought[i].a)|(known.b^sought[i].b) != 0 {
			slot = -1
		}
		slots[i] = slot
	}
	for i, slot := range slots {
		if sought[i].b == 0 && slot >= 0 && *(*string)(t.Key(slot)) != *(*string)(keys.At(i)) {
			slots[i] = -1
		}
	}
}

// orFirst is max(slot, 0), which the compiler would make a branch where the result is an address.
func orFirst(slot int32) int32 { return slot &^ (slot >> 31) }
