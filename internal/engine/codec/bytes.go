package codec

import (
	"bytes"
	"io"
	"strconv"

	"github.com/penstock-go/penstock/internal/engine/mem"
)

var bytesCodec = &codec{
	minSize:  1,
	mutable:  true,
	describe: described("bytes"),
	encode: func(dst []byte, p mem.Pointer, w walk) ([]byte, error) {
		data := *(*[]byte)(p)
		return append(appendCount(dst, len(data), data == nil, w), data...), nil
	},
	decode: func(src []byte, p mem.Pointer, _ int) ([]byte, error) {
		n, src, err := readCount(src, 1)
		if n < 0 {
			return src, err
		}
		*(*[]byte)(p) = bytes.Clone(src[:n])
		return src[n:], nil
	},
	equal:   func(a, b mem.Pointer, _ int) bool { return bytes.Equal(*(*[]byte)(a), *(*[]byte)(b)) },
	compare: func(a, b mem.Pointer, _ int) int { return bytes.Compare(*(*[]byte)(a), *(*[]byte)(b)) },
	hash:    func(p mem.Pointer, seed uint64, _ int) uint64 { return hashBytes(*(*[]byte)(p), seed) },
	detach: func(p mem.Pointer, w walk) {
		data := (*[]byte)(p)
		if len(*data) == 0 && w.canonical {
			*data = nil
		}
		*data = bytes.Clone(*data)
	},
}

func byteArrayCodec(n int) *codec {
	all := func(p mem.Pointer) []byte { return mem.Bytes(p, n) }
	return &codec{
		minSize:  n,
		describe: described("[" + strconv.Itoa(n) + "]byte"),
		encode:   func(dst []byte, p mem.Pointer, _ walk) ([]byte, error) { return append(dst, all(p)...), nil },
		decode: func(src []byte, p mem.Pointer, _ int) ([]byte, error) {
			if copy(all(p), src) < n {
				return nil, io.ErrUnexpectedEOF
			}
			return src[n:], nil
		},
		equal:   func(a, b mem.Pointer, _ int) bool { return bytes.Equal(all(a), all(b)) },
		compare: func(a, b mem.Pointer, _ int) int { return bytes.Compare(all(a), all(b)) },
		hash:    func(p mem.Pointer, seed uint64, _ int) uint64 { return hashBytes(all(p), seed) },
	}
}
