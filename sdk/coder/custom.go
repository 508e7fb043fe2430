package coder

import (
	"reflect"

	"github.com/penstock-go/penstock/internal/engine/codec"
	"github.com/penstock-go/penstock/internal/engine/mem"
)

// A Custom is a hand-written encoding of one type, to be passed to [For]. [Using] makes one.
type Custom codec.Custom

// Using returns a Custom that encodes values of exactly the type T, which may be an interface.
//
// encode appends the bytes of v to dst; they need not be self-delimiting. decode is given those
// bytes alone, and may keep them. Both must be safe for concurrent use. Values are compared,
// ordered and hashed by their bytes: if equal values can differ in them, add [Custom.NotKey].
//
// The name stands for the encoding in [Coder.Schema], so change it when the encoding changes.
func Using[T any](name string, encode func(dst []byte, v T) ([]byte, error), decode func(data []byte) (T, error)) Custom {
	if encode == nil || decode == nil {
		return Custom(codec.NewCustom(reflect.TypeFor[T](), name, nil, nil))
	}
	return Custom(codec.NewCustom(reflect.TypeFor[T](), name,
		func(dst []byte, p mem.Pointer) ([]byte, error) { return encode(dst, *(*T)(p)) },
		func(data []byte, p mem.Pointer) (err error) {
			*(*T)(p), err = decode(data)
			return err
		}))
}

// NotKey returns a copy of c that makes [Coder.CheckKey] fail for any type that holds c's type.
// It is for encodings that may give equal values different bytes.
func (c Custom) NotKey() Custom { return Custom(codec.Custom(c).NotKey()) }
