package coder

import (
	"reflect"

	"github.com/penstock-go/penstock/internal/engine/codec"
)

// Dynamic is a Coder of a type that is made at run time.
type Dynamic struct{ of *codec.Type }

func ForType(t reflect.Type) (*Dynamic, error) {
	of, err := derive(t, nil)
	return &Dynamic{of}, err
}

func (d *Dynamic) Schema() string { return d.of.Schema() }

func (d *Dynamic) MigrationFrom(schema string) (*Migration, error) {
	m, err := d.of.MigrationFrom(schema)
	return (*Migration)(m), err
}

func (d *Dynamic) Append(dst []byte, v reflect.Value, canonical bool) ([]byte, error) {
	if canonical {
		return d.of.AppendCanonical(dst, v.Addr().UnsafePointer())
	}
	return d.of.Append(dst, v.Addr().UnsafePointer())
}
