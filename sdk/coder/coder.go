package coder

import (
	"reflect"

	"github.com/penstock-go/penstock/internal/engine/codec"
	"github.com/penstock-go/penstock/internal/engine/mem"
)

// A Coder encodes, compares, hashes and copies values of type T. It is safe for concurrent use.
type Coder[T any] codec.Type

// For derives the Coder of T. Each custom coder replaces the derived encoding of its type
// wherever that type occurs in T; of two for one type, the later wins.
func For[T any](custom ...Custom) (*Coder[T], error) {
	t, err := derive(reflect.TypeFor[T](), custom)
	return (*Coder[T])(t), err
}

func derive(typ reflect.Type, custom []Custom) (*codec.Type, error) {
	all := make([]codec.Custom, len(custom))
	for i, c := range custom {
		all[i] = codec.Custom(c)
	}
	t := codec.Of(typ, all)
	if t.Err() != nil {
		return nil, t.Err()
	}
	return t, nil
}

// Append appends the encoding of *v to dst. The encoding is self-delimiting and deterministic,
// and keeps -0, zone offsets and the difference between nil and empty. On error it returns dst.
func (c *Coder[T]) Append(dst []byte, v *T) ([]byte, error) {
	return (*codec.Type)(c).Append(dst, borrow(v))
}

// AppendCanonical is like [Coder.Append], but gives two values the same bytes exactly when they
// are [Coder.Equal]. [Coder.Decode] reads the result.
func (c *Coder[T]) AppendCanonical(dst []byte, v *T) ([]byte, error) {
	return (*codec.Type)(c).AppendCanonical(dst, borrow(v))
}

// Decode reads one value from the front of src into *v and returns the rest of src. The value
// shares no memory with src or with what *v held. On error *v is the zero value; input that ends
// too soon gives an error that wraps [io.ErrUnexpectedEOF]. Whatever lengths src claims, Decode
// allocates in proportion to len(src).
func (c *Coder[T]) Decode(src []byte, v *T) (rest []byte, err error) {
	return (*codec.Type)(c).Decode(src, borrow(v))
}

// Equal reports whether *a and *b are the same key: pointers are compared by their targets and
// times by their instants, all NaNs are alike, -0 equals +0, and a nil slice or map equals an
// empty one.
func (c *Coder[T]) Equal(a, b *T) bool {
	return (*codec.Type)(c).Equal(borrow(a), borrow(b))
}

// Compare returns -1, 0 or +1 as *a sorts before, is [Coder.Equal] to, or sorts after *b.
// Numbers sort numerically with NaN first, strings bytewise, false before true, and nil before
// other pointers. Structs sort field by field, slices element by element, and maps entry by
// entry in key order.
func (c *Coder[T]) Compare(a, b *T) int {
	return (*codec.Type)(c).Compare(borrow(a), borrow(b))
}

// Hash returns a hash of *v that is the same for [Coder.Equal] values, in every process, on every
// architecture and in every release. Any subset of its bits is fit to choose a bucket. It is not
// cryptographic.
func (c *Coder[T]) Hash(v *T, seed uint64) uint64 {
	return (*codec.Type)(c).Hash(borrow(v), seed)
}

// Canonical returns the value that stands for all those [Coder.Equal] to *v: times are in UTC,
// zeros are positive, and empty slices and maps are nil. It shares no memory with *v, so a key
// does not pin the line it was cut from.
func (c *Coder[T]) Canonical(v *T) T {
	out := *v
	(*codec.Type)(c).Canonicalize(borrow(&out))
	return out
}

// Clone returns a deep copy of *v. Only what is immutable, such as strings, is shared.
func (c *Coder[T]) Clone(v *T) T {
	out := *v
	(*codec.Type)(c).Detach(borrow(&out))
	return out
}

// CheckKey returns nil if T can be a key, and otherwise an error that names the field at fault.
// See [Custom.NotKey].
func (c *Coder[T]) CheckKey() error { return (*codec.Type)(c).CheckKey() }

// Schema describes the encoding, as in "struct{Name string; Seen []time}". It holds field names
// and kinds but no package paths, so moving a type does not change it. A recursive part is
// labelled "#1=" where it starts and is written "#1" afterwards.
func (c *Coder[T]) Schema() string { return (*codec.Type)(c).Schema() }

var (
	never bool
	sink  any //nolint:unused // written only for escape analysis to see
)

// borrow returns v without forcing *v onto the heap, which passing it to a closure would do at
// the cost of an allocation a call. What *v points to still escapes. In return, no codec may
// store its pointer argument or hand it to code outside this package.
func borrow[T any](v *T) mem.Pointer {
	if never {
		sink = *v
	}
	return mem.Hide(mem.Pointer(v))
}
