package coder

import (
	"github.com/penstock-go/penstock/internal/engine/codec"
)

// A Migration rewrites values that an earlier version of a type encoded. It is safe for
// concurrent use.
type Migration codec.Migration

// MigrationFrom returns the way from schema, which [Coder.Schema] gave in an earlier program, to
// the encoding of c.
//
// Struct fields match by name, at any depth. They may be reordered or removed, and an added one
// gets its zero value. An integer may become one that holds all its values. Any other change is
// an error that names the field and both types. That includes any change within the key of a map,
// and a struct that is left without fields.
//
// A field with the tag `penstock:"was=Old"` takes the values of Old, if the schema lacks its own name.
// A struct that both loses and gains a field may have renamed it, and so is an error unless each added
// field has the tag `penstock:"new"`. The same holds for a field that leaves one struct while another
// gains one of that name. The tags are no part of the schema, and do nothing once values have been rewritten.
func (c *Coder[T]) MigrationFrom(schema string) (*Migration, error) {
	m, err := (*codec.Type)(c).MigrationFrom(schema)
	return (*Migration)(m), err
}

// Append rewrites the one value at the front of src, appends it to dst, and returns the rest of
// src. Canonical input gives canonical output. On error it returns dst; input that ends too soon
// gives an error that wraps [io.ErrUnexpectedEOF].
func (m *Migration) Append(dst, src []byte) (out, rest []byte, err error) {
	return (*codec.Migration)(m).Append(dst, src)
}

// Removed returns the paths of the fields whose values are let go, such as
// "main.Order.Items[].Note". A field of a recursive type is named where it first occurs.
func (m *Migration) Removed() []string { return (*codec.Migration)(m).Removed() }
