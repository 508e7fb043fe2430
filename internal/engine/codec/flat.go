package codec

import (
	"cmp"
	"strings"

	"github.com/penstock-go/penstock/internal/engine/mem"
)

// A leaf is a field of one of the commonest kinds. A struct of nothing else is flat, and is compared
// and hashed in one loop, with no call for each field.
type leaf struct {
	kind   leafKind
	offset uintptr
}

type leafKind int

const (
	byteLeaf leafKind = iota
	int64Leaf
	stringLeaf
)

type flat []leaf

// flatten returns nil unless every field is flat.
func (r record) flatten() (all flat) {
	for _, f := range r {
		if f.leaves == nil {
			return nil
		}
		for _, l := range f.leaves {
			all = append(all, leaf{l.kind, f.offset + l.offset})
		}
	}
	return all
}

func (f flat) equal(a, b mem.Pointer, _ int) bool {
	for _, l := range f {
		x, y := mem.Add(a, l.offset), mem.Add(b, l.offset)
		switch l.kind {
		case byteLeaf:
			if *(*byte)(x) != *(*byte)(y) {
				return false
			}
		case int64Leaf:
			if *(*int64)(x) != *(*int64)(y) {
				return false
			}
		case stringLeaf:
			if *(*string)(x) != *(*string)(y) {
				return false
			}
		}
	}
	return true
}

func (f flat) compare(a, b mem.Pointer, _ int) (order int) {
	for _, l := range f {
		x, y := mem.Add(a, l.offset), mem.Add(b, l.offset)
		switch l.kind {
		case byteLeaf:
			order = cmp.Compare(*(*byte)(x), *(*byte)(y))
		case int64Leaf:
			order = cmp.Compare(*(*int64)(x), *(*int64)(y))
		case stringLeaf:
			order = strings.Compare(*(*string)(x), *(*string)(y))
		}
		if order != 0 {
			break
		}
	}
	return order
}

func (f flat) hash(p mem.Pointer, seed uint64, _ int) uint64 {
	for _, l := range f {
		switch x := mem.Add(p, l.offset); l.kind {
		case byteLeaf:
			seed = hashWord(uint64(*(*byte)(x)), seed)
		case int64Leaf:
			seed = hashWord(*(*uint64)(x), seed)
		case stringLeaf:
			seed = hashString(*(*string)(x), seed)
		}
	}
	return seed
}

func (f flat) detach(p mem.Pointer, _ walk) {
	for _, l := range f {
		if l.kind == stringLeaf {
			if s := (*string)(mem.Add(p, l.offset)); mem.StringBytes(*s) != nil {
				*s = strings.Clone(*s)
			}
		}
	}
}
