package codec

import (
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"reflect"

	"github.com/penstock-go/penstock/internal/engine/mem"
)

// A codec holds the operations on one type. Each takes pointers to values of that type, which
// may be on the caller's stack (see mem.Hide). depth counts the levels of recursive types entered.
type codec struct {
	encode func(dst []byte, p mem.Pointer, w walk) ([]byte, error)
	// decode requires *p to be zero.
	decode  func(src []byte, p mem.Pointer, depth int) (rest []byte, err error)
	equal   func(a, b mem.Pointer, depth int) bool
	compare func(a, b mem.Pointer, depth int) int
	hash    func(p mem.Pointer, seed uint64, depth int) uint64
	// detach turns the shallow copy *p into a deep one. It is nil if there is never anything to do.
	detach   func(p mem.Pointer, w walk)
	describe func(s *schema)

	leaves    flat       // set if the type is nothing but leaves
	mutable   bool       // a shallow copy shares memory that can change
	minSize   int        // no encoding is shorter
	recursion *recursion // set if the type contains itself
}

// A walk is the state of one pass over a value.
type walk struct {
	depth     int
	canonical bool
}

// detaches reports whether c.detach has work to do in w.
func (c *codec) detaches(w walk) bool {
	return c.mutable || w.canonical && c.detach != nil
}

// decodeBefore decodes a value while holding back the last reserved bytes of src, which the
// values after it need. Nested lengths thus cannot each lay claim to the same input, and that
// keeps allocation linear.
func (c *codec) decodeBefore(reserved int, src []byte, p mem.Pointer, depth int) ([]byte, error) {
	end := len(src) - reserved
	if end < 0 {
		return nil, io.ErrUnexpectedEOF
	}
	rest, err := c.decode(src[:end], p, depth)
	if err != nil {
		return nil, err
	}
	return src[end-len(rest):], nil
}

var errOverflow = errors.New("integer out of range")

func readUvarint(src []byte) (uint64, []byte, error) {
	x, n := binary.Uvarint(src)
	switch {
	case n == 0:
		return 0, nil, io.ErrUnexpectedEOF
	case n < 0:
		return 0, nil, errOverflow
	}
	return x, src[n:], nil
}

func readVarint(src []byte) (int64, []byte, error) {
	zigzag, rest, err := readUvarint(src)
	return int64(zigzag>>1) ^ -int64(zigzag&1), rest, err
}

func readFlag(src []byte) (bool, []byte, error) {
	if len(src) == 0 {
		return false, nil, io.ErrUnexpectedEOF
	}
	if src[0] > 1 {
		return false, nil, fmt.Errorf("found byte %#x where 0 or 1 belongs", src[0])
	}
	return src[0] == 1, src[1:], nil
}

// readBytes reads a length and that many bytes. The result aliases src.
func readBytes(src []byte) (data, rest []byte, err error) {
	n, src, err := readUvarint(src)
	if err != nil {
		return nil, nil, err
	}
	if n > uint64(len(src)) {
		return nil, nil, io.ErrUnexpectedEOF
	}
	return src[:n], src[n:], nil
}

// appendCount starts a slice or map: 0 stands for nil, and n+1 for n items.
func appendCount(dst []byte, n int, isNil bool, w walk) []byte {
	if isNil || n == 0 && w.canonical {
		return append(dst, 0)
	}
	return binary.AppendUvarint(dst, uint64(n)+1)
}

// readCount returns -1 for nil. It refuses more items than the input has room for.
func readCount(src []byte, itemSize int) (int, []byte, error) {
	n, src, err := readUvarint(src)
	if err != nil || n == 0 {
		return -1, src, err
	}
	room := 1 // items of no size are map entries whose keys are all alike
	if itemSize > 0 {
		room = len(src) / itemSize
	}
	if n-1 > uint64(room) {
		return -1, nil, io.ErrUnexpectedEOF
	}
	return int(n - 1), src, nil
}

// heapCopy returns a pointer to a shallow copy of the t at p.
func heapCopy(t reflect.Type, p mem.Pointer) reflect.Value {
	v := reflect.New(t)
	v.Elem().Set(reflect.NewAt(t, p).Elem())
	return v
}
