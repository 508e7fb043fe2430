package pgio

import (
	"database/sql"
	"database/sql/driver"
	"fmt"
	"net/netip"
	"reflect"
	"slices"
	"time"

	"github.com/jackc/pgx/v5/pgtype"

	"github.com/penstock-go/penstock/internal/engine/mem"
	"github.com/penstock-go/penstock/sdk"
)

// fields has the index of each field of a row that is a column. A row that is one value has one empty index.
type fields struct {
	layout  *mem.Layout
	indexes [][]int
}

// structCodec records a type that cannot be a row as a build error.
func structCodec(p *sdk.Pipeline, typ reflect.Type) codec {
	all, indexes := []wanted{{}}, [][]int{nil}
	if isRow(typ) {
		all, indexes = fieldsOf(typ, nil)
	}
	if len(all) == 0 && typ.NumField() > 0 {
		p.Errorf("%v has no exported field to be a column", typ)
	}
	f := fields{mem.LayoutOf(typ), indexes}
	return codec{elem: typ, wanted: all, decoder: f.decoder, encoder: f.encoder}
}

// isRow tells a struct of columns from one that is a value, such as a time.
func isRow(typ reflect.Type) bool {
	if typ.Kind() != reflect.Struct {
		return false
	}
	switch reflect.New(typ).Interface().(type) {
	case *time.Time, *netip.Addr, *netip.Prefix, sql.Scanner, driver.Valuer:
		return false
	}
	return true
}

func fieldsOf(typ reflect.Type, outer []int) (all []wanted, indexes [][]int) {
	for field := range typ.Fields() {
		tag, index := field.Tag.Get("db"), slices.Concat(outer, field.Index)
		switch {
		case tag == "" && field.Anonymous && isRow(field.Type):
			inner, innerIndexes := fieldsOf(field.Type, index)
			all, indexes = append(all, inner...), append(indexes, innerIndexes...)
		case tag == "-" || !field.IsExported():
		case tag == "":
			all, indexes = append(all, wanted{name: field.Name}), append(indexes, index)
		default:
			all, indexes = append(all, wanted{name: tag, exact: true}), append(indexes, index)
		}
	}
	return all, indexes
}

// scratch returns a row and its fields, so that these are looked up once and not for each row.
func (f fields) scratch() (mem.Pointer, []reflect.Value) {
	row := reflect.New(f.layout.Type())
	return row.UnsafePointer(), mapped(f.indexes, func(index []int) reflect.Value {
		value := row.Elem()
		for _, i := range index {
			value = value.Field(i)
		}
		return value
	})
}

func newTypes() *pgtype.Map {
	types := pgtype.NewMap()
	types.RegisterType(&pgtype.Type{Name: "timestamptz", OID: pgtype.TimestamptzOID, Codec: &pgtype.TimestamptzCodec{ScanLocation: time.UTC}})
	return types
}

func (f fields) decoder(columns []column) decoder {
	row, values := f.scratch()
	types, plans := newTypes(), make([]pgtype.ScanPlan, len(f.indexes))
	targets := mapped(values, func(v reflect.Value) any { return v.Addr().Interface() })
	for i, c := range columns {
		plans[i] = types.PlanScan(c.Type, pgtype.TextFormatCode, targets[i])
	}
	return func(cells [][]byte) (mem.Pointer, error) {
		f.layout.Clear(row)
		for i, plan := range plans {
			if err := plan.Scan(cells[i], targets[i]); err != nil {
				return nil, inColumn(columns[i], err)
			}
		}
		return row, nil
	}
}

func (f fields) encoder(columns []column) encoder {
	row, values := f.scratch()
	types, buffers := newTypes(), make([][]byte, len(f.indexes))
	writers := make([]func() any, len(f.indexes))
	for i, c := range columns {
		writers[i], buffers[i] = valueToWrite(values[i], c), []byte{}
	}
	return func(from mem.Pointer, cells [][]byte) (err error) {
		f.layout.Copy(row, from)
		for i, c := range columns {
			if cells[i], err = types.Encode(c.Type, pgtype.TextFormatCode, writers[i](), buffers[i][:0]); err != nil {
				return inColumn(c, fmt.Errorf("%.300s", err.Error()))
			}
			if cells[i] != nil {
				buffers[i] = cells[i]
			}
		}
		return nil
	}
}

// valueToWrite returns the function that gives pgx a field's present value.
func valueToWrite(field reflect.Value, c column) func() any {
	switch pointer := field.Addr().Interface().(type) {
	// For a timestamp with no zone pgx writes the local reading, and reads it back as UTC.
	case *time.Time:
		if c.Type == pgtype.TimestampOID {
			return func() any { return pointer.UTC() }
		}
	case **time.Time:
		if c.Type == pgtype.TimestampOID {
			return func() any {
				if *pointer == nil {
					return nil
				}
				return (*pointer).UTC()
			}
		}
	}
	var empty reflect.Value
	switch {
	case c.NotNull && field.Kind() == reflect.Slice:
		empty = reflect.MakeSlice(field.Type(), 0, 0)
	case c.NotNull && field.Kind() == reflect.Map:
		empty = reflect.MakeMap(field.Type())
	default:
		return field.Interface
	}
	// A dynamic table makes empty slices and maps nil.
	return func() any {
		if field.IsNil() {
			return empty.Interface()
		}
		return field.Interface()
	}
}
