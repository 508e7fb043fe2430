package codec

import (
	"fmt"
	"reflect"

	"github.com/penstock-go/penstock/internal/engine/mem"
)

// A Custom is a hand-written encoding of one type.
type Custom struct {
	typ    reflect.Type
	name   string
	opaque *opaque
	notKey bool
	err    error
}

// NewCustom returns the encoding of typ by two functions, which must not keep their pointers. Without them it is an error to use it.
func NewCustom(typ reflect.Type, name string, encode func(dst []byte, p mem.Pointer) ([]byte, error), decode func(data []byte, p mem.Pointer) error) Custom {
	c := Custom{typ: typ, name: name}
	if name == "" || encode == nil || decode == nil {
		c.err = fmt.Errorf("custom coder %q for %v needs a name, an encode function and a decode function", name, typ)
		return c
	}
	c.opaque = &opaque{schema: fmt.Sprintf("custom(%q)", name), name: fmt.Sprintf("coder %q", name), marshal: encode, unmarshal: decode}
	return c
}

// Type returns the type that c encodes. It is nil for the zero Custom.
func (c Custom) Type() reflect.Type { return c.typ }

// As returns c for another type, which must have the same fields.
func (c Custom) As(typ reflect.Type) Custom {
	c.typ = typ
	return c
}

// NotKey returns a copy of c that makes [Type.CheckKey] fail for any type that holds c's type.
func (c Custom) NotKey() Custom {
	c.notKey = true
	return c
}
