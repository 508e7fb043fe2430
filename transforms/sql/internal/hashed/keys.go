package hashed

import (
	"math/bits"
	"slices"

	"github.com/penstock-go/penstock/internal/engine/codec"
	"github.com/penstock-go/penstock/internal/sql/raw"
	"github.com/penstock-go/penstock/internal/sql/vector"
)

// spread is the fractional part of the golden ratio.
const spread = 0x9e3779b97f4a7c15

func mix(h uint64) uint64 {
	high, low := bits.Mul64(h, spread)
	return (high ^ low) * spread
}

// wordAt returns the word of a value as it counts in a key, where -0 is +0.
func wordAt(v *vector.Vector, i int32) int64 {
	if len(v.Words) == 0 {
		return 0
	}
	return raw.Unsigned(raw.Of(v.Tag, v.Words[i], "")).Int
}

// hashKeys returns a hash of the keys of some rows, in the memory of reuse. Its upper bits are the best. Equal keys have
// one hash in every process, however their vectors hold them. With the seed 0 it is part of the format of checkpoints.
func hashKeys(reuse []uint64, keys []*vector.Vector, rows []int32, seed uint64) []uint64 {
	hashes := vector.Resize(reuse, len(rows))
	for i := range hashes {
		hashes[i] = seed
	}
	for _, v := range keys {
		if v.Plain() && v.Tag != raw.Float {
			for i, row := range rows {
				hashes[i] = mix(hashes[i] ^ uint64(v.Words[row]))
			}
			continue
		}
		for i, row := range rows {
			if !v.Plain() && v.Texts[row] != "" {
				hashes[i] = codec.HashText(v.Texts[row], hashes[i])
			}
			hashes[i] = mix(hashes[i] ^ uint64(wordAt(v, row)))
		}
	}
	return hashes
}

// joinable returns those of some rows whose keys can have a partner. It may use *room.
func (j *Join) joinable(room *[]int32, keys []*vector.Vector, rows []int32) []int32 {
	for k, v := range keys {
		if len(v.Nulls) > 0 && !j.NullSafe[k] {
			*room = slices.DeleteFunc(append((*room)[:0], rows...), func(row int32) bool { return v.Nulls[row] })
			rows = *room
		}
	}
	return rows
}

// pairs are rows that may be partners: one that is looked up, and one of the table.
type pairs struct{ probed, built []int32 }

func (p *pairs) truncate(n int) { p.probed, p.built = p.probed[:n], p.built[:n] }

// keepEqual drops the pairs whose values differ in one column of the key.
func (p *pairs) keepEqual(probed, built *vector.Vector) {
	n := 0
	switch nulls := len(probed.Nulls)+len(built.Nulls) > 0; {
	case !nulls && probed.Plain() && built.Plain() && probed.Tag != raw.Float:
		n = keepEqual(p, probed.Words, built.Words)
	case !nulls && probed.Tag == raw.Text && built.Tag == raw.Text:
		n = keepEqual(p, probed.Texts, built.Texts)
	default:
		for i, a := range p.probed {
			b := p.built[i]
			p.probed[n], p.built[n] = a, b
			n += one(same(probed, a, built, b))
		}
	}
	p.truncate(n)
}

func keepEqual[T comparable](p *pairs, probed, built []T) (n int) {
	for i, a := range p.probed {
		b := p.built[i]
		p.probed[n], p.built[n] = a, b
		n += one(probed[a] == built[b])
	}
	return n
}

// same reports whether two values are one key.
func same(a *vector.Vector, i int32, b *vector.Vector, j int32) bool {
	return raw.Unsigned(a.Value(int(i))) == raw.Unsigned(b.Value(int(j)))
}

func one(holds bool) int {
	if holds {
		return 1
	}
	return 0
}
