package codec

import (
	"encoding/binary"
	"math/bits"

	"github.com/penstock-go/penstock/internal/engine/mem"
)

// Saved state is partitioned by these hashes, so their results must never change.

// The fractional parts of the square roots of 2, 3, 5 and 7, made odd.
const (
	root2 = 0x6a09e667f3bcc909
	root3 = 0xbb67ae8584caa73b
	root5 = 0x3c6ef372fe94f82b
	root7 = 0xa54ff53a5f1d36f1
)

// fold multiplies and folds the halves of the product together. k is always a constant, so no
// input can zero the product and erase another.
func fold(x, k uint64) uint64 {
	hi, lo := bits.Mul64(x, k)
	return hi ^ lo
}

func hashWord(x, seed uint64) uint64 {
	return fold(fold(x^(seed*root5+root2), root3), root7)
}

// HashText is the hash of a string, which is the same in every process and every release.
func HashText(s string, seed uint64) uint64 { return hashString(s, seed) }

func hashString(s string, seed uint64) uint64 {
	return hashBytes(mem.StringBytes(s), seed)
}

// hashBytes absorbs 16 bytes a round. The last round rereads bytes in place of padding.
func hashBytes(data []byte, seed uint64) uint64 {
	le := binary.LittleEndian
	h := seed*root5 + root2
	n := len(data)
	var a, b uint64
	switch {
	case n > 16:
		for rest := data; len(rest) > 16; rest = rest[16:] {
			h = absorb(h, le.Uint64(rest), le.Uint64(rest[8:]))
		}
		a, b = le.Uint64(data[n-16:]), le.Uint64(data[n-8:])
	case n >= 8:
		a, b = le.Uint64(data), le.Uint64(data[n-8:])
	case n >= 4:
		a, b = uint64(le.Uint32(data)), uint64(le.Uint32(data[n-4:]))
	case n > 0:
		a = uint64(data[0]) | uint64(data[n/2])<<8 | uint64(data[n-1])<<16
	}
	return fold(absorb(h, a, b)+uint64(n)*root2, root7)
}

func absorb(h, a, b uint64) uint64 {
	return fold(a^h, root3) + fold(b^bits.RotateLeft64(h, 29), root5)
}
