package gotype

import (
	"errors"
	"fmt"
	"reflect"
	"slices"
	"strings"
	"unsafe"

	"github.com/penstock-go/penstock/transforms/sql/internal/expr"
	"github.com/penstock-go/penstock/transforms/sql/row"
)

// A reader sets the zero Go value at p from v.
type reader func(v row.Value, p unsafe.Pointer) error

func storing[T any](get func(row.Value) T) reader {
	return func(v row.Value, p unsafe.Pointer) error {
		*(*T)(p) = get(v)
		return nil
	}
}

func readInteger[N integer](v row.Value, p unsafe.Pointer) error {
	n, fits := v.Unscaled()
	if fits && int64(N(n)) == n && N(n) < 0 == (n < 0) {
		*(*N)(p) = N(n)
		return nil
	}
	wide := v.BigUnscaled()
	if u := wide.Uint64(); wide.IsUint64() && uint64(N(u)) == u && N(u) > 0 {
		*(*N)(p) = N(u)
		return nil
	}
	return fmt.Errorf("%v does not fit %v", wide, reflect.TypeFor[N]())
}

func newReader(from row.Type, t reflect.Type) (reader, error) {
	read, err := presentReader(from, t)
	if err != nil {
		return nil, err
	}
	var ifNull error
	if k := t.Kind(); k != reflect.Pointer && k != reflect.Slice && k != reflect.Map {
		ifNull = fmt.Errorf("NULL does not fit %v; use a pointer, or COALESCE", t)
	}
	return func(v row.Value, p unsafe.Pointer) error {
		if v.IsNull() {
			return ifNull
		}
		return read(v, p)
	}, nil
}

// presentReader's result is given no NULL.
func presentReader(from row.Type, t reflect.Type) (reader, error) {
	switch s, isScalar := scalarOf(t); {
	case isScalar && takes(t, s.typ, from):
		return converting(from, s)
	case isScalar:
	case t.Kind() == reflect.Pointer:
		read, err := presentReader(from, t.Elem())
		return func(v row.Value, p unsafe.Pointer) error {
			target := reflect.New(t.Elem()).UnsafePointer()
			*(*unsafe.Pointer)(p) = target
			return read(v, target)
		}, err
	case t.Kind() == reflect.Struct && from.Kind == row.Struct:
		fields, err := fieldReaders(t, from.Fields)
		return func(v row.Value, p unsafe.Pointer) error { return readFields(fields, v.Items(), p) }, err
	case t.Kind() == reflect.Slice && from.Kind == row.Array:
		return sliceReader(from, t)
	case t.Kind() == reflect.Map && from.Key != nil:
		return mapReader(from, t)
	}
	return nil, fmt.Errorf("%v does not fit %v", from.WithNull(true), t)
}

// takes reports whether a scalar Go type, whose own SQL type is own, can be read from another.
func takes(t reflect.Type, own, from row.Type) bool {
	k := from.Kind
	switch {
	case k == row.Null:
		return true
	case reflect.Zero(t).CanUint():
		return k.IsInteger() || k == row.Decimal && from.Scale == 0
	case own.Kind.IsInteger():
		return k.IsInteger() && k <= own.Kind
	case own.Kind.IsFloat():
		return k.IsNumber() && k <= own.Kind
	case own.Kind.IsString():
		return k.IsString() || k == row.Decimal
	case own.Kind.IsBytes():
		return k.IsBytes()
	case own.Kind.IsTimestamp():
		return k.IsTimestamp() || k == row.Date
	}
	return k == own.Kind || k == row.Time && t == durationType
}

// converting casts first, if the value is held in another way than s reads.
func converting(from row.Type, s scalar) (reader, error) {
	k := from.Kind
	if s.typ.Kind.IsFloat() == k.IsFloat() && s.typ.Kind.IsString() == k.IsString() && k != row.Date {
		return s.read, nil
	}
	cast, err := expr.Env{}.Cast(expr.Column(0, from), s.typ)
	if err != nil {
		return nil, err
	}
	convert := cast.Compile()
	return func(v row.Value, p unsafe.Pointer) error {
		v, err := convert(row.Row{v})
		return errors.Join(err, s.read(v, p))
	}, nil
}

func sliceReader(from row.Type, t reflect.Type) (reader, error) {
	read, err := newReader(*from.Elem, t.Elem())
	return func(v row.Value, p unsafe.Pointer) error {
		items := v.Items()
		slice := reflect.MakeSlice(t, len(items), len(items))
		reflect.NewAt(t, p).Elem().Set(slice)
		for i, item := range items {
			if err := read(item, slice.Index(i).Addr().UnsafePointer()); err != nil {
				return err
			}
		}
		return nil
	}, err
}

func mapReader(from row.Type, t reflect.Type) (reader, error) {
	readKey, keyErr := newReader(*from.Key, t.Key())
	readValue, valueErr := newReader(*from.Elem, t.Elem())
	return func(v row.Value, p unsafe.Pointer) error {
		entries := reflect.MakeMap(t)
		reflect.NewAt(t, p).Elem().Set(entries)
		for k, v := range v.Entries() {
			key, value := reflect.New(t.Key()), reflect.New(t.Elem())
			if err := errors.Join(readKey(k, key.UnsafePointer()), readValue(v, value.UnsafePointer())); err != nil {
				return err
			}
			entries.SetMapIndex(key.Elem(), value.Elem())
		}
		return nil
	}, errors.Join(keyErr, valueErr)
}

type fieldReader struct {
	column string
	offset uintptr
	read   reader
}

func newFieldReader(c row.Column, f field) (fieldReader, error) {
	read, err := newReader(c.Type, f.typ)
	if err != nil {
		return fieldReader{}, fmt.Errorf("column %s: %w", c.Name, err)
	}
	return fieldReader{c.Name, f.offset, read}, nil
}

// fieldReaders returns a reader for each column.
func fieldReaders(t reflect.Type, columns []row.Column) ([]fieldReader, error) {
	fields, err := fieldsOf(t)
	if err != nil {
		return nil, err
	}
	readers := make([]fieldReader, len(columns))
	for i, c := range columns {
		at := slices.IndexFunc(fields, func(f field) bool { return f.column == c.Name })
		if at < 0 {
			at = slices.IndexFunc(fields, func(f field) bool {
				return strings.EqualFold(strings.ReplaceAll(f.column, "_", ""), strings.ReplaceAll(c.Name, "_", ""))
			})
		}
		if at < 0 {
			return nil, fmt.Errorf("%v has no field for the column %s; add one, or rename the column with AS", t, c.Name)
		}
		if readers[i], err = newFieldReader(c, fields[at]); err != nil {
			return nil, err
		}
		fields = slices.Delete(fields, at, at+1)
	}
	if len(fields) > 0 {
		return nil, fmt.Errorf(`there is no column %s for the field %s of %v; select one, or tag the field sql:"-"`, fields[0].column, fields[0].name, t)
	}
	return readers, nil
}

func readFields(fields []fieldReader, r row.Row, p unsafe.Pointer) error {
	for i, f := range fields {
		if err := f.read(r[i], unsafe.Add(p, f.offset)); err != nil {
			return fmt.Errorf("column %s: %w", f.column, err)
		}
	}
	return nil
}
