package coder

import "reflect"

// Dynamic is a Coder of a type that is made at run time.
type Dynamic struct{ of derived }

func ForType(t reflect.Type) (*Dynamic, error) {
	d := new(Dynamic)
	return d, d.of.derive(t, nil)
}

func (d *Dynamic) Schema() string { return d.of.schema() }

func (d *Dynamic) MigrationFrom(schema string) (*Migration, error) { return d.of.migration(schema) }

func (d *Dynamic) Append(dst []byte, v reflect.Value, canonical bool) ([]byte, error) {
	return d.of.append(dst, v.Addr().UnsafePointer(), walk{canonical: canonical})
}
