package coder

import (
	"fmt"
	"reflect"
	"slices"
	"strings"
	"unsafe"
)

// A Coder encodes, compares, hashes and copies values of type T. It is safe for concurrent use.
type Coder[T any] struct{ of derived }

// derived is a Coder without its type, so that most of the code is compiled only once.
type derived struct {
	root   codec
	typ    reflect.Type
	custom []Custom
	notKey error
}

// For derives the Coder of T. Each custom coder replaces the derived encoding of its type
// wherever that type occurs in T; of two for one type, the later wins.
func For[T any](custom ...Custom) (*Coder[T], error) {
	c := new(Coder[T])
	if err := c.of.derive(reflect.TypeFor[T](), custom); err != nil {
		return nil, err
	}
	return c, nil
}

func (d *derived) derive(t reflect.Type, custom []Custom) error {
	b, err := newBuilder(custom)
	if err != nil {
		return err
	}
	root, err := b.build(t, rootPath(t))
	if err == nil {
		*d = derived{*root, t, slices.Clone(custom), b.notKey}
	}
	return err
}

// Append appends the encoding of *v to dst. The encoding is self-delimiting and deterministic,
// and keeps -0, zone offsets and the difference between nil and empty. On error it returns dst.
func (c *Coder[T]) Append(dst []byte, v *T) ([]byte, error) {
	return c.of.append(dst, borrow(v), walk{})
}

// AppendCanonical is like [Coder.Append], but gives two values the same bytes exactly when they
// are [Coder.Equal]. [Coder.Decode] reads the result.
func (c *Coder[T]) AppendCanonical(dst []byte, v *T) ([]byte, error) {
	return c.of.append(dst, borrow(v), walk{canonical: true})
}

func (d *derived) append(dst []byte, v unsafe.Pointer, w walk) ([]byte, error) {
	out, err := d.root.encode(dst, v, w)
	if err != nil {
		return dst, fmt.Errorf("encoding %v: %w", d.typ, err)
	}
	return out, nil
}

// Decode reads one value from the front of src into *v and returns the rest of src. The value
// shares no memory with src or with what *v held. On error *v is the zero value; input that ends
// too soon gives an error that wraps [io.ErrUnexpectedEOF]. Whatever lengths src claims, Decode
// allocates in proportion to len(src).
func (c *Coder[T]) Decode(src []byte, v *T) (rest []byte, err error) {
	var zero T
	*v = zero
	if rest, err = c.of.decode(src, borrow(v)); err != nil {
		*v = zero
	}
	return rest, err
}

func (d *derived) decode(src []byte, v unsafe.Pointer) ([]byte, error) {
	rest, err := d.root.decode(src, v, 0)
	if err != nil {
		return nil, fmt.Errorf("decoding %v: %w", d.typ, err)
	}
	return rest, nil
}

// Equal reports whether *a and *b are the same key: pointers are compared by their targets and
// times by their instants, all NaNs are alike, -0 equals +0, and a nil slice or map equals an
// empty one.
func (c *Coder[T]) Equal(a, b *T) bool {
	return c.of.root.equal(borrow(a), borrow(b), 0)
}

// Compare returns -1, 0 or +1 as *a sorts before, is [Coder.Equal] to, or sorts after *b.
// Numbers sort numerically with NaN first, strings bytewise, false before true, and nil before
// other pointers. Structs sort field by field, slices element by element, and maps entry by
// entry in key order.
func (c *Coder[T]) Compare(a, b *T) int {
	return c.of.root.compare(borrow(a), borrow(b), 0)
}

// Hash returns a hash of *v that is the same for [Coder.Equal] values, in every process, on every
// architecture and in every release. Any subset of its bits is fit to choose a bucket. It is not
// cryptographic.
func (c *Coder[T]) Hash(v *T, seed uint64) uint64 {
	return c.of.root.hash(borrow(v), seed, 0)
}

// Canonical returns the value that stands for all those [Coder.Equal] to *v: times are in UTC,
// zeros are positive, and empty slices and maps are nil. It shares no memory with *v, so a key
// does not pin the line it was cut from.
func (c *Coder[T]) Canonical(v *T) T {
	out := *v
	if c.of.root.detach != nil {
		c.of.root.detach(borrow(&out), walk{canonical: true})
	}
	return out
}

// Clone returns a deep copy of *v. Only what is immutable, such as strings, is shared.
func (c *Coder[T]) Clone(v *T) T {
	out := *v
	if c.of.root.mutable {
		c.of.root.detach(borrow(&out), walk{})
	}
	return out
}

// CheckKey returns nil if T can be a key, and otherwise an error that names the field at fault.
// See [Custom.NotKey].
func (c *Coder[T]) CheckKey() error { return c.of.notKey }

// Schema describes the encoding, as in "struct{Name string; Seen []time}". It holds field names
// and kinds but no package paths, so moving a type does not change it. A recursive part is
// labelled "#1=" where it starts and is written "#1" afterwards.
func (c *Coder[T]) Schema() string { return c.of.schema() }

func (d *derived) schema() string {
	s := schema{labels: map[*recursion]int{}}
	s.describe(&d.root)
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

var (
	never bool
	sink  any //nolint:unused // written only for escape analysis to see
)

// borrow returns v without forcing *v onto the heap, which passing it to a closure would do at
// the cost of an allocation a call. What *v points to still escapes. In return, no codec may
// store its pointer argument or hand it to code outside this package.
func borrow[T any](v *T) unsafe.Pointer {
	if never {
		sink = *v
	}
	return hide(unsafe.Pointer(v))
}

// hide is the identity function, written so that escape analysis cannot follow it.
//
//go:nosplit
//go:nocheckptr
func hide(p unsafe.Pointer) unsafe.Pointer {
	address := uintptr(p)
	return *(*unsafe.Pointer)(unsafe.Pointer(&address))
}
