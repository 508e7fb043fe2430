// Package codec derives an encoding, an equality, an order and a hash from a Go type, and applies them to
// values that it is given by pointer. Package sdk/coder is its typed face, and documents the rules.
//
// [Of] walks a type once and builds a tree of closures, one for each of its parts, so reflection is needed
// later only to allocate and for maps. A [Migration] rewrites encoded values from the schema of an earlier
// program, without decoding them.
package codec

import (
	"fmt"
	"reflect"
	"strings"

	"github.com/penstock-go/penstock/internal/engine/mem"
)

// Type is a Go type as the engine knows it. It is safe for concurrent use. No method keeps a pointer that it is
// given, so the value may be on the caller's stack.
type Type struct {
	root   codec
	typ    reflect.Type
	layout *mem.Layout
	custom []Custom
	err    error
	notKey error
}

// Of derives a Type. Each custom encoding replaces the derived one wherever its type occurs; of two for one type, the later wins.
func Of(typ reflect.Type, custom []Custom) *Type {
	t := &Type{typ: typ, layout: mem.LayoutOf(typ), custom: custom}
	b, err := newBuilder(custom)
	if err != nil {
		t.err = err
		return t
	}
	root, err := b.build(typ, rootPath(typ))
	if err != nil {
		t.err = err
		return t
	}
	t.root, t.notKey = *root, b.notKey
	return t
}

// Err says why the type cannot be encoded, if it cannot. It then has only its Go type, its layout and an empty schema,
// which is enough for the building of a pipeline to go on and find other mistakes.
func (t *Type) Err() error { return t.err }

// Go returns the Go type.
func (t *Type) Go() reflect.Type { return t.typ }

// Layout returns the shape of the type in memory.
func (t *Type) Layout() *mem.Layout { return t.layout }

// Field returns the type and the offset of a struct's field number i.
func (t *Type) Field(i int) (_ *Type, offset uintptr) {
	field := t.typ.Field(i)
	return Of(field.Type, t.custom), field.Offset
}

// Append appends the encoding of *p to dst. On error it returns dst.
func (t *Type) Append(dst []byte, p mem.Pointer) ([]byte, error) { return t.append(dst, p, walk{}) }

// AppendCanonical is like [Type.Append], but gives two values the same bytes exactly when they are equal.
func (t *Type) AppendCanonical(dst []byte, p mem.Pointer) ([]byte, error) {
	return t.append(dst, p, walk{canonical: true})
}

func (t *Type) append(dst []byte, p mem.Pointer, w walk) ([]byte, error) {
	out, err := t.root.encode(dst, p, w)
	if err != nil {
		return dst, fmt.Errorf("encoding %v: %w", t.typ, err)
	}
	return out, nil
}

// Decode reads one value from the front of src into *p, which is zero after an error.
func (t *Type) Decode(src []byte, p mem.Pointer) (rest []byte, err error) {
	t.layout.Clear(p)
	return t.DecodeFresh(src, p)
}

// DecodeFresh is [Type.Decode] for a *p that is zero already.
func (t *Type) DecodeFresh(src []byte, p mem.Pointer) (rest []byte, err error) {
	rest, err = t.root.decode(src, p, 0)
	if err != nil {
		t.layout.Clear(p)
		return nil, fmt.Errorf("decoding %v: %w", t.typ, err)
	}
	return rest, nil
}

// Equal reports whether *a and *b are the same key.
func (t *Type) Equal(a, b mem.Pointer) bool { return t.root.equal(a, b, 0) }

// Compare returns -1, 0 or +1 as *a sorts before, with or after *b.
func (t *Type) Compare(a, b mem.Pointer) int { return t.root.compare(a, b, 0) }

// Hash is the same for equal values, in every process and every release.
func (t *Type) Hash(p mem.Pointer, seed uint64) uint64 { return t.root.hash(p, seed, 0) }

// HashEach sets dst[i] to the upper half of the hash of value i.
func (t *Type) HashEach(dst []uint32, values mem.View, seed uint64) {
	dst = dst[:values.Len()]
	switch t.Kind() {
	case Word:
		for i := range dst {
			dst[i] = uint32(hashWord(*(*uint64)(values.At(i)), seed) >> 32)
		}
	case Text:
		for i := range dst {
			dst[i] = uint32(hashString(*(*string)(values.At(i)), seed) >> 32)
		}
	default:
		for i := range dst {
			dst[i] = uint32(t.root.hash(values.At(i), seed, 0) >> 32)
		}
	}
}

// Kind marks the commonest keys, so that a loop can hash and compare them without a call for each.
type Kind int

const (
	// Other is any other type.
	Other Kind = iota
	// Word is one integer of 64 bits.
	Word
	// Text is one string.
	Text
)

// Kind returns what values of t are made of.
func (t *Type) Kind() Kind {
	if len(t.root.leaves) == 1 {
		switch t.root.leaves[0] {
		case leaf{kind: int64Leaf}:
			return Word
		case leaf{kind: stringLeaf}:
			return Text
		}
	}
	return Other
}

// Canonicalize turns the shallow copy *p into the value that stands for all equal ones, and that shares no memory.
func (t *Type) Canonicalize(p mem.Pointer) {
	if t.root.detach != nil {
		t.root.detach(p, walk{canonical: true})
	}
}

// Detach turns the shallow copy *p into a deep one. What is immutable, such as a string, stays shared.
func (t *Type) Detach(p mem.Pointer) {
	if t.root.mutable {
		t.root.detach(p, walk{})
	}
}

// Mutable reports whether [Type.Detach] has anything to do.
func (t *Type) Mutable() bool { return t.root.mutable }

// CheckKey returns nil if values of t can be keys, and otherwise an error that names the field at fault.
func (t *Type) CheckKey() error { return t.notKey }

// Schema describes the encoding, by field names and kinds.
func (t *Type) Schema() string {
	if t.err != nil {
		return ""
	}
	s := schema{labels: map[*recursion]int{}}
	s.describe(&t.root)
	return s.String()
}

// rootPath starts the field paths in errors about t.
func rootPath(t reflect.Type) string {
	name := t.String()
	if strings.ContainsAny(name[:1], "*[") || strings.HasPrefix(name, "map[") {
		return "(" + name + ")"
	}
	return name
}
