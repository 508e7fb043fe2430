package coder

import (
	"fmt"
	"reflect"
	"unsafe"
)

// KeyField is for authors of transforms that know a struct only as T. It returns [Coder.AppendCanonical] for the field
// with that name alone, or an error if T declares no such field or the field cannot be a key.
func KeyField[T any](c *Coder[T], name string) (func(dst []byte, v *T) ([]byte, error), error) {
	key, offset, err := c.of.keyField(name)
	if err != nil {
		return nil, err
	}
	return func(dst []byte, v *T) ([]byte, error) {
		return key.append(dst, unsafe.Add(borrow(v), offset), walk{canonical: true})
	}, nil
}

func (d *derived) keyField(name string) (_ *derived, offset uintptr, _ error) {
	if d.typ.Kind() == reflect.Struct {
		for f := range d.typ.Fields() {
			if f.Name != name {
				continue
			}
			key := new(derived)
			if err := key.derive(f.Type, d.custom); err != nil {
				return nil, 0, err
			}
			return key, f.Offset, key.notKey
		}
	}
	return nil, 0, fmt.Errorf("%v has no field %s", d.typ, name)
}
