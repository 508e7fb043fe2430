package index

import (
	"math/bits"

	"github.com/penstock-go/penstock/internal/engine/codec"
	"github.com/penstock-go/penstock/internal/engine/mem"
)

// A table's hashes are never saved, so the commonest keys get cheaper ones than their codecs have.

// spread is the fractional part of the golden ratio.
const spread = 0x9e3779b97f4a7c15

func mix(a, b uint64) uint64 {
	high, low := bits.Mul64(a, b)
	return high ^ low
}

func finish(h uint64) uint32 { return uint32(mix(h, spread)>>32) | liveBit }

func (t *Table) hashWord(w uint64) uint32 { return finish(mix(w^t.seed[0], t.seed[1]|1)) }

func (t *Table) hashWords(a, b uint64) uint32 {
	return finish(mix(a^t.seed[0], b^t.seed[1]))
}

func (t *Table) hashByCodec(key mem.Pointer) uint32 {
	return uint32(t.keys.Hash(key, t.seed[0])) | liveBit
}

func isShort(text string) bool { return uint(len(text)-1) < mem.ShortText }

func (t *Table) hash(key mem.Pointer) uint32 {
	switch {
	case t.kind == codec.Word:
		return t.hashWord(*(*uint64)(key))
	case t.kind == codec.Text && isShort(*(*string)(key)):
		return t.hashWords(mem.TextWords(*(*string)(key)))
	}
	return t.hashByCodec(key)
}

func (t *Table) equal(a, b mem.Pointer) bool {
	switch t.kind {
	case codec.Word:
		return *(*uint64)(a) == *(*uint64)(b)
	case codec.Text:
		return *(*string)(a) == *(*string)(b)
	}
	return t.keys.Equal(a, b)
}
