package hashed

import (
	"math/bits"
	"math/rand/v2"
	"slices"

	"github.com/penstock-go/penstock/internal/engine/index"
	"github.com/penstock-go/penstock/internal/sql/raw"
	"github.com/penstock-go/penstock/internal/sql/vector"
	"github.com/penstock-go/penstock/transforms/sql/internal/plan"
	"github.com/penstock-go/penstock/transforms/sql/row"
)

// none ends a chain.
const none = -1

// table finds the rows of a block by key. Rows that may have one key form a chain, and whoever follows it compares the keys.
// Looking up changes nothing, so tasks can share a table.
type table struct {
	block
	// next has the row that follows each in its chain.
	next []int32
	// ranges has an index for each long chain, by its first row, if the join has a Band.
	ranges map[int32]*index.Ranges

	// direct, if set, has the first row plus one of each key from least on. It serves integer keys that lie close together.
	direct []int32
	least  int64
	// A bucket is 0, or the lower half of a hash above a first row plus one. Probing is linear.
	buckets []uint64
	shift   uint
	// The seed is random so that no input can be made to collide.
	seed uint64
}

func (j *Join) newTable(side int, blocks []block) *table {
	t := &table{block: concat(blocks), seed: rand.Uint64()}
	t.index(j, side)
	if !j.stamped() && t.repeats() {
		t = &table{block: t.netted(), seed: t.seed}
		t.index(j, side)
	}
	if len(j.Band) > 0 && t.Rows >= longChain {
		t.indexRanges(j, side)
	}
	return t
}

// concat returns the rows of blocks in new memory.
func concat(blocks []block) (all block) {
	total := 0
	for _, b := range blocks {
		total += b.Rows
	}
	var reader blockReader
	for i := range blocks {
		all.add(reader.read(&blocks[i]))
		for c := 0; i == 0 && c < len(all.Columns); c++ {
			v := all.vector(c)
			v.Words, v.Texts = slices.Grow(v.Words, min(len(v.Words), 1)*(total-all.Rows)), slices.Grow(v.Texts, min(len(v.Texts), 1)*(total-all.Rows))
		}
	}
	return all
}

func (t *table) index(j *Join, side int) {
	t.next = slices.Repeat([]int32{none}, t.Rows)
	if t.Rows == 0 {
		return
	}
	keys := t.vectors(nil, j.Keys[side])
	rows := j.joinable(new([]int32), keys, vector.All(t.Rows))
	if len(keys) == 1 && keys[0].Plain() && keys[0].Tag != raw.Float && !j.NullSafe[0] && t.indexDirectly(keys[0].Words, rows) {
		return
	}
	// Most look-ups in a small table find nothing, which an emptier one tells sooner.
	size := bits.Len(uint(len(rows))) + 1 + one(len(rows) < 1<<16)
	t.buckets, t.shift = make([]uint64, 1<<size), uint(64-size)
	var hashes []uint64
	for run := range slices.Chunk(rows, 1<<10) {
		hashes = hashKeys(hashes, keys, run, t.seed)
		for i, row := range run {
			bucket := t.bucketOf(hashes[i])
			t.next[row], *bucket = int32(*bucket)-1, hashes[i]<<32|uint64(row+1)
		}
	}
}

// bucketOf returns the bucket that has a hash, or the empty one where it belongs.
func (t *table) bucketOf(hash uint64) *uint64 {
	for at, mask := hash>>t.shift, uint64(len(t.buckets)-1); ; at = (at + 1) & mask {
		if bucket := &t.buckets[at]; *bucket == 0 || uint32(*bucket>>32) == uint32(hash) {
			return bucket
		}
	}
}

func (t *table) indexDirectly(keys []int64, rows []int32) bool {
	if len(rows) == 0 {
		return false
	}
	least, greatest := keys[rows[0]], keys[rows[0]]
	for _, row := range rows {
		least, greatest = min(least, keys[row]), max(greatest, keys[row])
	}
	if uint64(greatest-least) >= uint64(8*len(rows)+1<<12) {
		return false
	}
	// The last entry stays 0, for all keys out of range.
	t.direct, t.least = make([]int32, greatest-least+2), least
	for _, row := range rows {
		first := &t.direct[keys[row]-least]
		t.next[row], *first = *first-1, row+1
	}
	return true
}

// lookUp sets found to those of some rows for which the table has a chain, each with its first row. hashes is memory to reuse.
func (t *table) lookUp(found *pairs, hashes *[]uint64, keys []*vector.Vector, rows []int32) {
	found.probed, found.built = vector.Resize(found.probed, len(rows)), vector.Resize(found.built, len(rows))
	probed, built, n := found.probed, found.built, 0
	switch {
	case t.direct != nil:
		words, direct := keys[0].Words, t.direct
		for _, row := range rows {
			first := direct[min(uint64(words[row]-t.least), uint64(len(direct)-1))]
			probed[n], built[n] = row, first-1
			n += one(first != 0)
		}
	case t.buckets != nil:
		// The first loop has no branch that depends on what it loads, so its cache misses overlap.
		*hashes = hashKeys(*hashes, keys, rows, t.seed)
		all, taken := *hashes, 0
		for i, hash := range all {
			probed[taken], all[taken] = rows[i], hash
			taken += one(t.buckets[hash>>t.shift] != 0)
		}
		for i, hash := range all[:taken] {
			first := int32(*t.bucketOf(hash))
			probed[n], built[n] = probed[i], first-1
			n += one(first != 0)
		}
	}
	found.truncate(n)
}

// repeats guesses, from its longest chain, whether the table has many equal rows. Each would meet every partner of its key.
func (t *table) repeats() bool {
	const long, sampled = 64, 1024
	lengths, longest := make([]int32, t.Rows), int32(0)
	for i, next := range t.next {
		if next != none {
			lengths[i] = lengths[next] + 1
		}
		if lengths[i] > lengths[longest] {
			longest = int32(i)
		}
	}
	if t.Rows == 0 || lengths[longest] < long {
		return false
	}
	var chain []int32
	for at := longest; at != none && len(chain) < sampled; at = t.next[at] {
		chain = append(chain, at)
	}
	sample := t.gather(chain)
	return sample.netted().Rows <= len(chain)/2
}

// netted returns each different row once, with the sum of its weights.
func (b *block) netted() block {
	var reader blockReader
	in, encoder, places := reader.read(b), vector.Encoder{Exact: true}, map[row.Key]int{}
	var firsts []int32
	var weights []int64
	for i, key := range encoder.Borrow(in.Columns(nil, plan.Span(0, in.Width())), b.Rows) {
		place, known := places[key]
		if !known {
			place, places[key] = len(firsts), len(firsts)
			firsts, weights = append(firsts, int32(i)), append(weights, 0)
		}
		weights[place] += in.Weight(i)
	}
	made := b.gather(firsts)
	made.Weights = weights
	return made
}
