package gotype

import (
	"fmt"
	"math/big"
	"reflect"
	"time"
	"unsafe"

	"github.com/penstock-go/penstock/transforms/sql/row"
)

// A writer makes the SQL value of the Go value at p.
type writer func(p unsafe.Pointer) row.Value

func address[T any](v *T) unsafe.Pointer { return unsafe.Pointer(v) }

type integer interface {
	int | int8 | int16 | int32 | int64 | uint | uint8 | uint16 | uint32 | uint64
}

func writeInteger[N integer](p unsafe.Pointer) row.Value { return row.IntValue(int64(*(*N)(p))) }

func writeUnsigned[N uint | uint64](p unsafe.Pointer) row.Value {
	if n := int64(*(*N)(p)); n >= 0 {
		return row.DecimalValue(n, 0)
	}
	return row.BigDecimalValue(new(big.Int).SetUint64(uint64(*(*N)(p))), 0)
}

// scalar is how a kind of Go value is written and read.
type scalar struct {
	typ   row.Type
	write writer
	read  reader
}

var scalars = map[reflect.Kind]scalar{
	reflect.Int8:   {row.Of(row.TinyInt), writeInteger[int8], readInteger[int8]},
	reflect.Int16:  {row.Of(row.SmallInt), writeInteger[int16], readInteger[int16]},
	reflect.Int32:  {row.Of(row.Int), writeInteger[int32], readInteger[int32]},
	reflect.Int64:  {row.Of(row.BigInt), writeInteger[int64], readInteger[int64]},
	reflect.Int:    {row.Of(row.BigInt), writeInteger[int], readInteger[int]},
	reflect.Uint8:  {row.Of(row.SmallInt), writeInteger[uint8], readInteger[uint8]},
	reflect.Uint16: {row.Of(row.Int), writeInteger[uint16], readInteger[uint16]},
	reflect.Uint32: {row.Of(row.BigInt), writeInteger[uint32], readInteger[uint32]},
	reflect.Uint64: {row.DecimalOf(20, 0), writeUnsigned[uint64], readInteger[uint64]},
	reflect.Uint:   {row.DecimalOf(20, 0), writeUnsigned[uint], readInteger[uint]},
	reflect.Bool:   {row.Of(row.Boolean), func(p unsafe.Pointer) row.Value { return row.BoolValue(*(*bool)(p)) }, readInteger[uint8]},
	reflect.Float32: {
		row.Of(row.Float), func(p unsafe.Pointer) row.Value { return row.FloatValue(float64(*(*float32)(p))) },
		storing(func(v row.Value) float32 { return float32(v.Float()) }),
	},
	reflect.Float64: {row.Of(row.Double), func(p unsafe.Pointer) row.Value { return row.FloatValue(*(*float64)(p)) }, storing(row.Value.Float)},
	reflect.String:  {row.Of(row.VarChar), func(p unsafe.Pointer) row.Value { return row.TextValue(*(*string)(p)) }, storing(row.Value.Text)},
}

func scalarOf(t reflect.Type) (s scalar, ok bool) {
	switch {
	case t == timeType:
		s.typ, s.read = row.Type{Kind: row.TimestampLTZ, Precision: row.MaxFraction}, storing(row.Value.Time)
		s.write = func(p unsafe.Pointer) row.Value { return row.TimeValue(*(*time.Time)(p), row.MaxFraction) }
	case t == durationType:
		s.typ, s.read = row.Of(row.IntervalMillis), storing(func(v row.Value) time.Duration { return time.Duration(v.Int()) * time.Millisecond })
		s.write = func(p unsafe.Pointer) row.Value { return row.IntValue((*time.Duration)(p).Milliseconds()) }
	case isBytes(t):
		s.typ, s.read = row.Of(row.VarBinary), storing(func(v row.Value) []byte { return []byte(v.Text()) })
		s.write = func(p unsafe.Pointer) row.Value { return row.TextValue(string(*(*[]byte)(p))) }
	default:
		s = scalars[t.Kind()]
	}
	return s, s.write != nil
}

// deriver holds the types that are being derived, to notice one that contains itself.
type deriver map[reflect.Type]bool

func (open deriver) derive(t reflect.Type) (row.Type, writer, error) {
	if s, ok := scalarOf(t); ok {
		return s.typ.WithNull(false), s.write, nil
	}
	if open[t] {
		return row.Type{}, nil, fmt.Errorf("%v contains itself, as no SQL type does", t)
	}
	open[t] = true
	defer delete(open, t)
	switch t.Kind() {
	case reflect.Struct:
		columns, fields, err := open.fields(t)
		return row.StructOf(columns...).WithNull(false), func(p unsafe.Pointer) row.Value { return row.ListValue(writeFields(fields, p)...) }, err
	case reflect.Pointer:
		elem, write, err := open.derive(t.Elem())
		return elem.WithNull(true), func(p unsafe.Pointer) row.Value {
			p = *(*unsafe.Pointer)(p)
			if p == nil {
				return row.Value{}
			}
			return write(p)
		}, err
	case reflect.Slice:
		elem, write, err := open.derive(t.Elem())
		return row.ArrayOf(elem).WithNull(false), func(p unsafe.Pointer) row.Value {
			slice := reflect.NewAt(t, p).Elem()
			items := make(row.Row, slice.Len())
			for i := range items {
				items[i] = write(slice.Index(i).Addr().UnsafePointer())
			}
			return row.ListValue(items...)
		}, err
	case reflect.Map:
		return open.deriveMap(t)
	}
	return row.Type{}, nil, fmt.Errorf("%v has no SQL type", t)
}

func (open deriver) deriveMap(t reflect.Type) (row.Type, writer, error) {
	keyType, writeKey, err := open.derive(t.Key())
	if err != nil {
		return row.Type{}, nil, err
	}
	valueType, writeValue, err := open.derive(t.Elem())
	return row.MapOf(keyType, valueType).WithNull(false), func(p unsafe.Pointer) row.Value {
		var entries []row.Entry
		key, value := reflect.New(t.Key()), reflect.New(t.Elem())
		for at := reflect.NewAt(t, p).Elem().MapRange(); at.Next(); {
			key.Elem().SetIterKey(at)
			value.Elem().SetIterValue(at)
			entries = append(entries, row.Entry{Key: writeKey(key.UnsafePointer()), Value: writeValue(value.UnsafePointer())})
		}
		return row.MapValue(entries...)
	}, err
}

type fieldWriter struct {
	offset uintptr
	write  writer
}

func (open deriver) fields(t reflect.Type) ([]row.Column, []fieldWriter, error) {
	fields, err := fieldsOf(t)
	if err != nil {
		return nil, nil, err
	}
	columns, writers := make([]row.Column, len(fields)), make([]fieldWriter, len(fields))
	for i, f := range fields {
		columns[i].Name, writers[i].offset = f.column, f.offset
		if columns[i].Type, writers[i].write, err = open.derive(f.typ); err != nil {
			return nil, nil, fmt.Errorf("field %s of %v: %w", f.name, t, err)
		}
	}
	return columns, writers, nil
}

func writeFields(fields []fieldWriter, p unsafe.Pointer) row.Row {
	r := make(row.Row, len(fields))
	for i, f := range fields {
		r[i] = f.write(unsafe.Add(p, f.offset))
	}
	return r
}
