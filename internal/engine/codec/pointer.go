package codec

import (
	"io"
	"reflect"

	"github.com/penstock-go/penstock/internal/engine/mem"
)

// pointerCodec writes 0 for nil, or 1 and then the target.
func pointerCodec(elemType reflect.Type, elem *codec) *codec {
	target := func(p mem.Pointer) mem.Pointer { return *(*mem.Pointer)(p) }
	return &codec{
		minSize:  1,
		mutable:  true,
		describe: described("*", elem),
		encode: func(dst []byte, p mem.Pointer, w walk) ([]byte, error) {
			if target(p) == nil {
				return append(dst, 0), nil
			}
			return elem.encode(append(dst, 1), target(p), w)
		},
		decode: func(src []byte, p mem.Pointer, depth int) ([]byte, error) {
			present, src, err := readFlag(src)
			if !present {
				return src, err
			}
			if len(src) < elem.minSize {
				return nil, io.ErrUnexpectedEOF
			}
			*(*mem.Pointer)(p) = reflect.New(elemType).UnsafePointer()
			return elem.decode(src, target(p), depth)
		},
		equal: func(a, b mem.Pointer, depth int) bool {
			x, y := target(a), target(b)
			return x == y || x != nil && y != nil && elem.equal(x, y, depth)
		},
		compare: func(a, b mem.Pointer, depth int) int {
			x, y := target(a), target(b)
			switch {
			case x == y:
				return 0
			case x == nil:
				return -1
			case y == nil:
				return 1
			}
			return elem.compare(x, y, depth)
		},
		hash: func(p mem.Pointer, seed uint64, depth int) uint64 {
			if target(p) == nil {
				return hashWord(0, seed)
			}
			return elem.hash(target(p), hashWord(1, seed), depth)
		},
		detach: func(p mem.Pointer, w walk) {
			if target(p) == nil {
				return
			}
			*(*mem.Pointer)(p) = heapCopy(elemType, target(p)).UnsafePointer()
			if elem.detaches(w) {
				elem.detach(target(p), w)
			}
		},
	}
}
