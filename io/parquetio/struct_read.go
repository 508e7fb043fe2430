//nolint:gosec // Each closure is made for the type that its pointer points at, and numbers are checked before they are narrowed.
package parquetio

import (
	"cmp"
	"errors"
	"fmt"
	"reflect"
	"time"
	"unsafe"

	"github.com/penstock-go/penstock/internal/format/naming"
	"github.com/penstock-go/penstock/io/internal/files"
	"github.com/penstock-go/penstock/io/internal/format/gotype"
)

var errNull = errors.New(`the value is null; make the field a pointer, or tag it parquet:",optional"`)

// bindStruct takes from the folders what n lacks.
func (a *assembler) bindStruct(n *node, t reflect.Type, folders []files.Folder) filler {
	fields, _ := fieldsOf(t) // The pipeline was built with it.
	var names []string
	for _, f := range fields {
		names = append(names, f.name)
	}
	fillers := make([]filler, len(fields))
	for i, folder := range files.FoldersFor(naming.NewNames(names), folders) {
		f := fields[i]
		switch child, err := n.child(f.name); {
		case err == nil:
			fillers[i] = a.bindNullable(child, f.t, f.optional)
		case errors.Is(err, errNoColumn) && folder != nil:
			fill := gotype.Spelling{Zone: time.UTC}.FromFolder(folder, f.t, f.optional || isNilable(f.t))
			fillers[i] = func(into unsafe.Pointer) { a.fault = cmp.Or(a.fault, fill(into)) }
		case errors.Is(err, errNoColumn) && f.optional:
			fillers[i] = func(unsafe.Pointer) {}
		default:
			a.refuse(err)
		}
	}
	return func(into unsafe.Pointer) {
		for i, fill := range fillers {
			fill(unsafe.Add(into, fields[i].offset))
		}
	}
}

func (a *assembler) bindNullable(n *node, t reflect.Type, optional bool) filler {
	before, ifNull := len(a.columns), errNull
	if optional || isNilable(t) {
		ifNull = nil
	}
	fill := a.bindPresent(n, t)
	return a.spanOf(n, before).passingNulls(fill, ifNull)
}

func (a *assembler) bindPresent(n *node, t reflect.Type) filler {
	switch {
	case t.Kind() == reflect.Pointer:
		elem, fill := t.Elem(), a.bindPresent(n, t.Elem())
		return func(into unsafe.Pointer) { fill(gotype.Follow(into, elem)) }
	case n.Class == records && t.Kind() == reflect.Struct && !isText(t):
		return a.bindStruct(n, t, nil)
	case n.repeats() && t.Kind() == reflect.Slice:
		return a.bindSlice(n, t)
	case n.Class == mappings && t.Kind() == reflect.Map:
		return a.bindMap(n, t)
	}
	return a.bindLeaf(n, t, setterOf(n, t))
}

func (a *assembler) bindSlice(n *node, t reflect.Type) filler {
	before := len(a.columns)
	fill := a.bindNullable(n.Children[0], t.Elem(), false)
	s, empty, size := a.spanOf(n, before), reflect.MakeSlice(t, 0, 0), t.Elem().Size()
	return func(into unsafe.Pointer) {
		slice := reflect.NewAt(t, into).Elem()
		slice.Set(empty)
		for i, more := 0, s.first(); more; i, more = i+1, s.more() {
			slice.Grow(1)
			slice.SetLen(i + 1)
			fill(unsafe.Add(slice.UnsafePointer(), uintptr(i)*size))
		}
	}
}

func (a *assembler) bindMap(n *node, t reflect.Type) filler {
	before, entry := len(a.columns), n.Children[0].Children
	fillKey, fillValue := a.bindNullable(entry[0], t.Key(), false), a.bindNullable(entry[1], t.Elem(), false)
	s, key, value := a.spanOf(n, before), reflect.New(t.Key()), reflect.New(t.Elem())
	return func(into unsafe.Pointer) {
		m := reflect.MakeMap(t)
		for more := s.first(); more; more = s.more() {
			key.Elem().SetZero()
			value.Elem().SetZero()
			fillKey(key.UnsafePointer())
			fillValue(value.UnsafePointer())
			m.SetMapIndex(key.Elem(), value.Elem())
		}
		reflect.NewAt(t, into).Elem().Set(m)
	}
}

// setterOf returns nil if a leaf does not fit t.
func setterOf(n *node, t reflect.Type) setter {
	switch {
	case t == timeType && n.is(timestamps, dates):
		return always(n.instant)
	case t == durationType && n.Class == clocks:
		return always(n.sinceMidnight)
	case isText(t) && n.is(texts, uuids, decimals):
		set := gotype.ByMethod(t, textual.UnmarshalText)
		return func(into unsafe.Pointer, v []byte) error { return set(into, n.text(v)) }
	case t.Kind() == reflect.Bool && n.Class == booleans:
		return always(func(v []byte) bool { return v[0] != 0 })
	case t.Kind() == reflect.String && n.is(texts, blobs, uuids, decimals):
		return always(n.text)
	case isBytes(t) && t.Kind() == reflect.Slice && n.is(texts, blobs, uuids):
		return always(func(v []byte) []byte { return append([]byte{}, v...) })
	case isBytes(t) && n.is(texts, blobs, uuids):
		return func(into unsafe.Pointer, v []byte) error {
			if len(v) != t.Len() {
				return fmt.Errorf("%d bytes do not fit %v", len(v), t)
			}
			copy(unsafe.Slice((*byte)(into), len(v)), v)
			return nil
		}
	case t.Kind() == reflect.Float32 && n.fitsFloat(32):
		return setting(func(v []byte) (float32, error) {
			x, err := n.float(v)
			return float32(x), err
		})
	case t.Kind() == reflect.Float64 && n.fitsFloat(64):
		return setting(n.float)
	case isSigned(t) && n.isWhole():
		return integerSetter(t.Bits(), n.signedOf)
	case isUnsigned(t) && n.isWhole():
		return integerSetter(t.Bits(), n.unsignedOf)
	}
	return nil
}

func integerSetter[N int64 | uint64](bits int, convert func([]byte, int) (N, error)) setter {
	return func(into unsafe.Pointer, v []byte) error {
		x, err := convert(v, bits)
		gotype.SetInteger(into, bits, uint64(x))
		return err
	}
}
