package codec

import (
	"cmp"
	"reflect"
	"strconv"

	"github.com/penstock-go/penstock/internal/engine/mem"
)

// A span is a run of elements in memory. It has the layout of a slice.
type span struct {
	data     mem.Pointer
	len, cap int
}

// A sequence holds the operations that arrays and slices share.
type sequence struct {
	elem   *codec
	stride uintptr
}

func (q sequence) at(s span, i int) mem.Pointer { return mem.Add(s.data, uintptr(i)*q.stride) }

func (q sequence) encode(dst []byte, s span, w walk) (_ []byte, err error) {
	for i := range s.len {
		if dst, err = q.elem.encode(dst, q.at(s, i), w); err != nil {
			return nil, err
		}
	}
	return dst, nil
}

func (q sequence) decode(src []byte, s span, depth int) (_ []byte, err error) {
	for i := range s.len {
		if src, err = q.elem.decodeBefore((s.len-i-1)*q.elem.minSize, src, q.at(s, i), depth); err != nil {
			return nil, err
		}
	}
	return src, nil
}

func (q sequence) equal(a, b span, depth int) bool {
	if a.len != b.len {
		return false
	}
	for i := range a.len {
		if !q.elem.equal(q.at(a, i), q.at(b, i), depth) {
			return false
		}
	}
	return true
}

func (q sequence) compare(a, b span, depth int) int {
	for i := range min(a.len, b.len) {
		if order := q.elem.compare(q.at(a, i), q.at(b, i), depth); order != 0 {
			return order
		}
	}
	return cmp.Compare(a.len, b.len)
}

func (q sequence) hash(s span, seed uint64, depth int) uint64 {
	seed = hashWord(uint64(s.len), seed)
	for i := range s.len {
		seed = q.elem.hash(q.at(s, i), seed, depth)
	}
	return seed
}

func (q sequence) detach(s span, w walk) {
	if q.elem.detaches(w) {
		for i := range s.len {
			q.elem.detach(q.at(s, i), w)
		}
	}
}

func arrayCodec(t reflect.Type, elem *codec) *codec {
	q, n := sequence{elem, t.Elem().Size()}, t.Len()
	all := func(p mem.Pointer) span { return span{p, n, n} }
	return &codec{
		minSize:  n * elem.minSize,
		mutable:  elem.mutable,
		describe: described("["+strconv.Itoa(n)+"]", elem),
		encode:   func(dst []byte, p mem.Pointer, w walk) ([]byte, error) { return q.encode(dst, all(p), w) },
		decode:   func(src []byte, p mem.Pointer, depth int) ([]byte, error) { return q.decode(src, all(p), depth) },
		equal:    func(a, b mem.Pointer, depth int) bool { return q.equal(all(a), all(b), depth) },
		compare:  func(a, b mem.Pointer, depth int) int { return q.compare(all(a), all(b), depth) },
		hash:     func(p mem.Pointer, seed uint64, depth int) uint64 { return q.hash(all(p), seed, depth) },
		detach:   func(p mem.Pointer, w walk) { q.detach(all(p), w) },
	}
}

func sliceCodec(t reflect.Type, elem *codec) *codec {
	q := sequence{padded(elem), t.Elem().Size()}
	all := func(p mem.Pointer) span { return *(*span)(p) }
	return &codec{
		minSize:  1,
		mutable:  true,
		describe: described("[]", elem),
		encode: func(dst []byte, p mem.Pointer, w walk) ([]byte, error) {
			s := all(p)
			return q.encode(appendCount(dst, s.len, s.data == nil, w), s, w)
		},
		decode: func(src []byte, p mem.Pointer, depth int) ([]byte, error) {
			n, src, err := readCount(src, q.elem.minSize)
			if n < 0 {
				return src, err
			}
			*(*span)(p) = span{reflect.MakeSlice(t, n, n).UnsafePointer(), n, n}
			return q.decode(src, all(p), depth)
		},
		equal:   func(a, b mem.Pointer, depth int) bool { return q.equal(all(a), all(b), depth) },
		compare: func(a, b mem.Pointer, depth int) int { return q.compare(all(a), all(b), depth) },
		hash:    func(p mem.Pointer, seed uint64, depth int) uint64 { return q.hash(all(p), seed, depth) },
		detach: func(p mem.Pointer, w walk) {
			s := all(p)
			if s.data == nil || s.len == 0 && w.canonical {
				*(*span)(p) = span{}
				return
			}
			fresh := reflect.MakeSlice(t, s.len, s.len)
			reflect.Copy(fresh, reflect.NewAt(t, p).Elem())
			*(*span)(p) = span{fresh.UnsafePointer(), s.len, s.len}
			q.detach(all(p), w)
		},
	}
}

// padded gives a zero byte to elements that encode as nothing, so that the size of the input
// bounds the length of any slice.
func padded(elem *codec) *codec {
	if elem.minSize > 0 {
		return elem
	}
	c := *elem
	c.minSize = 1
	c.encode = func(dst []byte, _ mem.Pointer, _ walk) ([]byte, error) { return append(dst, 0), nil }
	c.decode = func(src []byte, _ mem.Pointer, _ int) ([]byte, error) {
		_, rest, err := readFlag(src)
		return rest, err
	}
	return &c
}
