package codec

import (
	"io"
	"strconv"
)

// An integer is the range of a kind of integer.
type integer struct {
	signed bool
	bits   int // not counting the sign
}

var integerKinds = map[string]integer{
	"int": {true, strconv.IntSize - 1}, "int8": {true, 7}, "int16": {true, 15}, "int32": {true, 31}, "int64": {true, 63},
	"uint": {false, strconv.IntSize}, "uint8": {false, 8}, "uint16": {false, 16}, "uint32": {false, 32}, "uint64": {false, 64},
	"uintptr": {false, strconv.IntSize},
}

func (n integer) fits(in integer) bool { return n.bits <= in.bits && (in.signed || !n.signed) }

// skipperOf returns a function that passes over a value of the named kind, or nil if there is no
// such kind. It checks no more than it must to find the end.
func skipperOf(kind string) func(src []byte) (rest []byte, err error) {
	if _, ok := integerKinds[kind]; ok {
		return skipVarints(1)
	}
	switch kind {
	case "bool":
		return skipFixed(1)
	case "float32":
		return skipFixed(4)
	case "float64", "complex64":
		return skipFixed(8)
	case "complex128":
		return skipFixed(16)
	case "time":
		return skipVarints(3)
	case "string":
		return skipString
	case "bytes":
		return skipBytes
	}
	return nil
}

func skipFixed(size int) func([]byte) ([]byte, error) {
	return func(src []byte) ([]byte, error) {
		if len(src) < size {
			return nil, io.ErrUnexpectedEOF
		}
		return src[size:], nil
	}
}

func skipVarints(n int) func([]byte) ([]byte, error) {
	return func(src []byte) (_ []byte, err error) {
		for i := 0; i < n && err == nil; i++ {
			_, src, err = readUvarint(src)
		}
		return src, err
	}
}

func skipString(src []byte) ([]byte, error) {
	_, rest, err := readBytes(src)
	return rest, err
}

func skipBytes(src []byte) ([]byte, error) {
	n, src, err := readCount(src, 1)
	return src[max(n, 0):], err
}
