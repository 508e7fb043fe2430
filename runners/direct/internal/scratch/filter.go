package scratch

import (
	"hash/maphash"
	"math/bits"
	"sync/atomic"
)

// filter is a Bloom filter of every key ever set. It answers for a new key with one read of memory, where
// Pebble searches each memtable and level. It cannot forget: once it is full, Pebble answers instead.
type filter struct {
	seed  maphash.Seed
	words []atomic.Uint64
}

func newFilter(bytes int64) filter {
	return filter{seed: maphash.MakeSeed(), words: make([]atomic.Uint64, bytes/8)}
}

func (f *filter) locate(key []byte) (word *atomic.Uint64, mask uint64) {
	hash := maphash.Bytes(f.seed, key)
	index, _ := bits.Mul64(hash, uint64(len(f.words)))
	for range 5 {
		mask |= 1 << (hash % 64)
		hash /= 64
	}
	return &f.words[index], mask
}

func (f *filter) add(key []byte) {
	word, mask := f.locate(key)
	word.Or(mask)
}

func (f *filter) mayHave(key []byte) bool {
	word, mask := f.locate(key)
	return word.Load()&mask == mask
}
