package mem

import (
	"encoding/binary"
	"unsafe"
)

// Borrow returns bytes as a string without a copy. The string must not be used once they have changed.
func Borrow(bytes []byte) string { return unsafe.String(unsafe.SliceData(bytes), len(bytes)) }

// ShortText is the longest string that [TextWords] takes.
const ShortText = 15

var zeros [4]byte

// TextWords returns two words that differ for any two strings of 1 to [ShortText] bytes, and are never both zero. It has no
// branch on the length, which the processor cannot predict for the words of a text.
func TextWords(s string) (a, b uint64) {
	n, p := uintptr(len(s)), Pointer(unsafe.StringData(s))
	if n-1 >= ShortText {
		panic("mem: the text is empty or too long")
	}
	// Four stretches of four bytes, which overlap as they must, cover a text of four or more. A shorter one reads zeros there.
	long := (3 - n) >> (8*wordSize - 1)
	from, last := [2]Pointer{Pointer(&zeros), p}[long], (n-4)&-long
	inner := n >> 3 << 2
	few := uint64(*(*byte)(p)) | uint64(*(*byte)(Add(p, n/2)))<<8 | uint64(*(*byte)(Add(p, n-1)))<<16
	// The first byte of the third stretch is in another too, so the length takes its place.
	return four(from, 0) | four(from, inner)<<32 | few&(uint64(long)-1), four(from, last-inner)&^0xff | uint64(n) | four(from, last)<<32
}

func four(p Pointer, at uintptr) uint64 {
	return uint64(binary.LittleEndian.Uint32((*[4]byte)(Add(p, at))[:]))
}
