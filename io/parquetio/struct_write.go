//nolint:gosec // Each closure is made for the type that its pointer points at, and integers are stored as their bits.
package parquetio

import (
	"fmt"
	"reflect"
	"time"
	"unsafe"

	"github.com/parquet-go/parquet-go"
)

// maxDepth is how deep types may nest. It also stops one that contains itself.
const maxDepth = 32

type pointerShredder = shredder[unsafe.Pointer]

func structSchema(t reflect.Type) (*node, pointerShredder, error) {
	if t.Kind() != reflect.Struct || isText(t) {
		return nil, nil, fmt.Errorf("a row of Parquet is a struct of columns, and not a %v", t)
	}
	root := &node{}
	shred, err := shapeStruct(root, t, 0)
	return root.settle(), shred, err
}

// shape makes n the column of a type within the field f.
func shape(n *node, t reflect.Type, f field, depth int) (pointerShredder, error) {
	if depth > maxDepth {
		return nil, fmt.Errorf("%v contains itself, or nests more than %d deep", t, maxDepth)
	}
	present, err := shapePresent(n, t, f, depth+1)
	if err != nil || !isNilable(t) {
		return present, err
	}
	n.Optional = true
	return func(w *shredWriter, from unsafe.Pointer, rep int) {
		// The first word of a pointer, a slice or a map is zero only in a nil one.
		if *(*unsafe.Pointer)(from) == nil {
			w.absent(n, rep, n.def-1)
		} else {
			present(w, from, rep)
		}
	}, nil
}

func shapePresent(n *node, t reflect.Type, f field, depth int) (pointerShredder, error) {
	if shred := shapeLeaf(n, t, f); shred != nil {
		return shred, nil
	}
	switch t.Kind() {
	case reflect.Pointer:
		shred, err := shape(n, t.Elem(), f, depth)
		return func(w *shredWriter, from unsafe.Pointer, rep int) { shred(w, *(*unsafe.Pointer)(from), rep) }, err
	case reflect.Struct:
		return shapeStruct(n, t, depth)
	case reflect.Slice:
		return shapeSlice(n, t, f, depth)
	case reflect.Map:
		return shapeMap(n, t, f, depth)
	default:
		return nil, fmt.Errorf("column %q: Parquet has nothing like a %v", f.name, t)
	}
}

func shapeStruct(n *node, t reflect.Type, depth int) (pointerShredder, error) {
	fields, err := fieldsOf(t)
	if err != nil {
		return nil, err
	} else if len(fields) == 0 {
		return nil, fmt.Errorf("%v has no exported fields to be columns", t)
	}
	n.Class = records
	shredders := make([]pointerShredder, len(fields))
	for i, f := range fields {
		n.Children = append(n.Children, &node{Name: f.name})
		if shredders[i], err = shape(n.Children[i], f.t, f, depth); err != nil {
			return nil, err
		}
	}
	return func(w *shredWriter, from unsafe.Pointer, rep int) {
		for i, shred := range shredders {
			shred(w, unsafe.Add(from, fields[i].offset), rep)
		}
	}, nil
}

func shapeSlice(n *node, t reflect.Type, f field, depth int) (pointerShredder, error) {
	shred, err := shape(n.makeList(), t.Elem(), f, depth)
	size := t.Elem().Size()
	return func(w *shredWriter, from unsafe.Pointer, rep int) {
		// All slices are laid out alike.
		for i := range *(*[]struct{})(from) {
			shred(w, unsafe.Add(*(*unsafe.Pointer)(from), uintptr(i)*size), rep)
			rep = n.rep + 1
		}
		w.endList(n, rep)
	}, err
}

func shapeMap(n *node, t reflect.Type, f field, depth int) (pointerShredder, error) {
	keys, values := n.makeMap()
	shredKey, err := shape(keys, t.Key(), f, depth)
	if err != nil {
		return nil, err
	} else if keys.Optional {
		return nil, fmt.Errorf("column %q: the keys of %v could be null, which Parquet forbids", f.name, t)
	}
	shredValue, err := shape(values, t.Elem(), f, depth)
	return func(w *shredWriter, from unsafe.Pointer, rep int) {
		key, value := reflect.New(t.Key()), reflect.New(t.Elem())
		for entries := reflect.NewAt(t, from).Elem().MapRange(); entries.Next(); rep = n.rep + 1 {
			key.Elem().SetIterKey(entries)
			value.Elem().SetIterValue(entries)
			shredKey(w, key.UnsafePointer(), rep)
			shredValue(w, value.UnsafePointer(), rep)
		}
		w.endList(n, rep)
	}, err
}

// shapeLeaf returns nil if t is not a leaf.
func shapeLeaf(n *node, t reflect.Type, f field) pointerShredder {
	switch {
	case t == timeType:
		n.makeTimestamp(time.Microsecond, true)
		if f.nanos {
			n.Unit = time.Nanosecond
		} else if f.date {
			n.Class, n.Kind = dates, parquet.Int32
		}
		return func(w *shredWriter, from unsafe.Pointer, rep int) { w.time(n, rep, *(*time.Time)(from)) }
	case isText(t):
		n.Class, n.Kind = texts, parquet.ByteArray
		return func(w *shredWriter, from unsafe.Pointer, rep int) {
			source, _ := reflect.TypeAssert[textual](reflect.NewAt(t, from))
			text, err := source.MarshalText()
			w.fail(n, err)
			w.string(n, rep, string(text))
		}
	case t.Kind() == reflect.String:
		n.Class, n.Kind = texts, parquet.ByteArray
		return func(w *shredWriter, from unsafe.Pointer, rep int) { w.string(n, rep, *(*string)(from)) }
	case isBytes(t) && t.Kind() == reflect.Slice:
		n.Class, n.Kind = blobs, parquet.ByteArray
		return func(w *shredWriter, from unsafe.Pointer, rep int) { writeBytes(w, n, rep, *(*[]byte)(from)) }
	case isBytes(t) && t.Len() > 0:
		n.Class, n.Kind, n.Size = blobs, parquet.FixedLenByteArray, t.Len()
		return func(w *shredWriter, from unsafe.Pointer, rep int) {
			writeBytes(w, n, rep, unsafe.Slice((*byte)(from), n.Size))
		}
	case t.Kind() == reflect.Bool:
		n.Class, n.Kind = booleans, parquet.Boolean
	case t.Kind() == reflect.Float32 || t.Kind() == reflect.Float64:
		n.makeFloat(t.Bits())
	case isSigned(t):
		n.makeInteger(signed, t.Bits())
	case isUnsigned(t):
		n.makeInteger(unsigned, t.Bits())
	default:
		return nil
	}
	return bitsShredders[t.Kind()](n)
}

var bitsShredders = map[reflect.Kind]func(*node) pointerShredder{
	reflect.Bool: bitsOf[uint8], reflect.Float32: bitsOf[int32], reflect.Float64: bitsOf[int64],
	reflect.Int: bitsOf[int], reflect.Int8: bitsOf[int8], reflect.Int16: bitsOf[int16], reflect.Int32: bitsOf[int32], reflect.Int64: bitsOf[int64],
	reflect.Uint: bitsOf[int], reflect.Uint8: bitsOf[uint8], reflect.Uint16: bitsOf[uint16], reflect.Uint32: bitsOf[int32], reflect.Uint64: bitsOf[int64],
}

func bitsOf[N int | int8 | uint8 | int16 | uint16 | int32 | int64](n *node) pointerShredder {
	return func(w *shredWriter, from unsafe.Pointer, rep int) { w.bits(n, rep, int64(*(*N)(from))) }
}
