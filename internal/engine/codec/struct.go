package codec

import (
	"slices"

	"github.com/penstock-go/penstock/internal/engine/mem"
)

type field struct {
	*codec
	name     string
	offset   uintptr
	reserved int // the least that the later fields take up
}

// A record is the fields of a struct, which are encoded one after another.
type record []field

func structCodec(r record) *codec {
	c := &codec{encode: r.encode, decode: r.decode, equal: r.equal, compare: r.compare, hash: r.hash, describe: r.describe}
	for i, f := range slices.Backward(r) {
		r[i].reserved = c.minSize
		c.minSize += f.minSize
		c.mutable = c.mutable || f.mutable
		if f.detach != nil {
			c.detach = r.detach
		}
	}
	c.leaves = r.flatten()
	if c.leaves != nil {
		c.equal, c.compare, c.hash = c.leaves.equal, c.leaves.compare, c.leaves.hash
		if c.detach != nil {
			c.detach = c.leaves.detach
		}
	}
	return c
}

func (r record) encode(dst []byte, p mem.Pointer, w walk) (_ []byte, err error) {
	for i := range r {
		f := &r[i]
		if dst, err = f.encode(dst, mem.Add(p, f.offset), w); err != nil {
			return nil, err
		}
	}
	return dst, nil
}

func (r record) decode(src []byte, p mem.Pointer, depth int) (_ []byte, err error) {
	for i := range r {
		f := &r[i]
		if src, err = f.decodeBefore(f.reserved, src, mem.Add(p, f.offset), depth); err != nil {
			return nil, err
		}
	}
	return src, nil
}

func (r record) equal(a, b mem.Pointer, depth int) bool {
	for i := range r {
		f := &r[i]
		if !f.equal(mem.Add(a, f.offset), mem.Add(b, f.offset), depth) {
			return false
		}
	}
	return true
}

func (r record) compare(a, b mem.Pointer, depth int) int {
	for i := range r {
		f := &r[i]
		if order := f.compare(mem.Add(a, f.offset), mem.Add(b, f.offset), depth); order != 0 {
			return order
		}
	}
	return 0
}

func (r record) hash(p mem.Pointer, seed uint64, depth int) uint64 {
	if len(r) == 0 {
		return hashWord(0, seed)
	}
	for i := range r {
		f := &r[i]
		seed = f.hash(mem.Add(p, f.offset), seed, depth)
	}
	return seed
}

func (r record) detach(p mem.Pointer, w walk) {
	for i := range r {
		if f := &r[i]; f.detaches(w) {
			f.detach(mem.Add(p, f.offset), w)
		}
	}
}

func (r record) describe(s *schema) {
	s.WriteString("struct{")
	for i, f := range r {
		if i > 0 {
			s.WriteString("; ")
		}
		s.WriteString(f.name + " ")
		s.describe(f.codec)
	}
	s.WriteString("}")
}
