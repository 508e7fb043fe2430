package hashed

import (
	"math/bits"
	"math/rand/v2"

	"github.com/penstock-go/penstock/internal/engine/batch"
	"github.com/penstock-go/penstock/internal/sql/raw"
	"github.com/penstock-go/penstock/internal/sql/vector"
)

// groups numbers the different keys of rows, from 0. It is for one task.
type groups struct {
	// keys has the key of each group, with +0 for -0.
	keys block
	// A bucket is 0, or the upper half of a hash above a group plus one. Probing is linear.
	buckets []uint64
	// The seed is random so that no input can be made to collide.
	seed uint64
	// bytes is about what the keys take.
	bytes int

	// loaded keeps the compiler from leaving out loads whose only use is to fill the cache.
	loaded uint64

	// The rest is memory to reuse.
	hashes  []uint64
	fresh   []int32
	known   pairs
	columns []*vector.Vector
	chosen  vector.Batch
}

func newGroups() *groups { return &groups{buckets: make([]uint64, 64), seed: rand.Uint64()} }

func (g *groups) reset() {
	g.keys.reset()
	clear(g.buckets)
	g.bytes = 0
}

// number sets the group of some rows of a batch, whose columns are the key. It returns how many had been there.
func (g *groups) number(numbers []int32, keys *vector.Batch, rows []int32) (hits int) {
	g.columns = g.columns[:0]
	for i := range keys.Width() {
		g.columns = append(g.columns, keys.Column(i))
	}
	for 2*(g.keys.Rows+len(rows)) > len(g.buckets) {
		g.grow()
	}
	// A bucket with the same half of a hash nearly always has the key, so all are guessed first and then compared a column at a time.
	g.hashes, g.fresh = hashKeys(g.hashes, g.columns, rows, g.seed), g.fresh[:0]
	g.known.truncate(0)
	// This loop only loads, so its cache misses overlap.
	shift := bits.LeadingZeros64(uint64(len(g.buckets) - 1))
	for _, hash := range g.hashes {
		g.loaded |= g.buckets[hash>>shift]
	}
	for i, row := range rows {
		bucket := g.seek(g.hashes[i], func(int32) bool { return true })
		if *bucket == 0 {
			g.fresh = append(g.fresh, row)
			*bucket = g.hashes[i]>>32<<32 | uint64(g.keys.Rows+len(g.fresh))
		} else {
			g.known.probed, g.known.built = append(g.known.probed, row), append(g.known.built, int32(*bucket)-1)
		}
		numbers[row] = int32(*bucket) - 1
	}
	g.addKeys(keys, g.fresh)
	hits = len(g.known.probed)
	for i := 0; hits > 0 && i < len(g.columns); i++ {
		g.known.keepEqual(g.columns[i], g.keys.vector(i))
	}
	for i := 0; len(g.known.probed) < hits && i < len(rows); i++ {
		numbers[rows[i]] = g.numberOne(keys, rows[i], g.hashes[i])
	}
	return hits
}

// numberOne is for the batch in which two keys have had the same half of a hash.
func (g *groups) numberOne(keys *vector.Batch, row int32, hash uint64) int32 {
	bucket := g.seek(hash, func(group int32) bool {
		for i, v := range g.columns {
			if !same(v, row, g.keys.vector(i), group) {
				return false
			}
		}
		return true
	})
	if *bucket == 0 {
		g.addKeys(keys, []int32{row})
		*bucket = hash>>32<<32 | uint64(g.keys.Rows)
	}
	return int32(*bucket) - 1
}

// seek returns the first bucket of a hash whose group fits, or the empty one where a new group belongs.
func (g *groups) seek(hash uint64, fits func(group int32) bool) *uint64 {
	mask := uint64(len(g.buckets) - 1)
	for at := hash >> bits.LeadingZeros64(mask); ; at = (at + 1) & mask {
		if bucket := &g.buckets[at]; *bucket == 0 || *bucket>>32 == hash>>32 && fits(int32(*bucket)-1) {
			return bucket
		}
	}
}

func (g *groups) grow() {
	old := g.buckets
	g.buckets = make([]uint64, 2*len(old))
	for _, bucket := range old {
		if bucket != 0 {
			*g.seek(bucket, func(int32) bool { return false }) = bucket
		}
	}
}

func (g *groups) addKeys(keys *vector.Batch, fresh []int32) {
	if len(fresh) == 0 {
		return
	}
	before := g.keys.Rows
	g.chosen.Select(keys, fresh)
	g.keys.add(rows{Batch: &g.chosen})
	for at, c := range g.keys.Columns {
		// The strings of a small dictionary keep little else alive, and compare faster for being the same.
		if dictionary, _ := keys.Coded(at); dictionary == nil || dictionary.Len() > keys.Len()/8 {
			vector.CopyTexts(batch.Part(c.Texts, before, g.keys.Rows))
		}
		for i := before; c.Tag == raw.Float && i < len(c.Words); i++ {
			c.Words[i] = raw.Unsigned(raw.Of(c.Tag, c.Words[i], "")).Int
		}
	}
	g.bytes += g.keys.bytes(before)
}
