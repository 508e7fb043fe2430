package parquetio

import (
	"encoding/binary"
	"errors"
)

var errSnappy = errors.New("its Snappy is corrupt")

// The kinds of element in a block of Snappy, which are the two lowest bits of its tag.
const (
	snappyLiteral = iota
	snappyCopy1
	snappyCopy2
	snappyCopy4
)

// snappyTag is what the first byte of an element says. The assembly knows its layout.
type snappyTag struct {
	// length is 0 for the kinds that are left to Go.
	length uint16
	// The offset of a copy is high, and those bits of the next two bytes that mask has. That of a literal comes out as 0.
	high, mask uint16
	// apart is the least offset with which the element can be copied at once.
	apart uint16
}

var snappyTags = func() (tags [256]snappyTag) {
	for i := range uint16(len(tags)) {
		switch kind, rest := i&3, i>>2; {
		case kind == snappyLiteral && rest < 60:
			tags[i] = snappyTag{length: rest + 1}
		case kind == snappyCopy1:
			tags[i] = snappyTag{length: 4 + rest&7, high: rest >> 3 << 8, mask: 0xff, apart: 4 + rest&7}
		case kind == snappyCopy2:
			tags[i] = snappyTag{length: rest + 1, mask: 0xffff, apart: rest + 1}
		default:
			tags[i] = snappyTag{apart: 1}
		}
	}
	return tags
}()

// expandSnappy fills dst exactly from the elements of a block. Pages of numbers and of short strings have elements of a few
// bytes, whose kinds the processor cannot predict, so [expandUsual] takes most of them without a branch on that.
func expandSnappy(dst, src []byte) error {
	d, s := 0, 0
	for s < len(src) {
		d, s = expandUsual(dst, src, d, s, &snappyTags)
		tag := src[s]
		kind, rest := tag&3, int(tag>>2)
		size := [...]int{snappyLiteral: max(rest-59, 0), snappyCopy1: 1, snappyCopy2: 2, snappyCopy4: 4}[kind]
		var following [8]byte
		if copy(following[:size], src[s+1:]) < size {
			return errSnappy
		}
		s += 1 + size
		length, number := uint64(rest+1), binary.LittleEndian.Uint64(following[:]) //nolint:gosec // It has six bits.
		switch {
		case kind == snappyLiteral && size > 0:
			length = number + 1
		case kind == snappyCopy1:
			length, number = uint64(snappyTags[tag].length), number|uint64(snappyTags[tag].high)
		}
		switch {
		case length > uint64(len(dst[d:])):
			return errSnappy
		case kind == snappyLiteral && length <= uint64(len(src[s:])):
			n := copy(dst[d:], src[s:][:length])
			d, s = d+n, s+n
		case kind == snappyLiteral || number == 0 || number > uint64(len(dst[:d])):
			return errSnappy
		default:
			// A copy that overlaps itself repeats its start.
			for from, end := d-int(number), d+int(length); d < end; { //nolint:gosec // Both are within dst.
				d += copy(dst[d:end], dst[from:d])
			}
		}
	}
	if d < len(dst) {
		return errSnappy
	}
	return nil
}
