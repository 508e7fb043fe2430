// Package mem allocates, copies and clears values whose type is known only at run time. It is what lets the
// rest of the engine do without type parameters, and the only package of the engine that imports unsafe.
//
// Memory is always allocated with its true type, so the collector sees every pointer in it. A [Layout] lists
// where those pointers are. A copy first stores each of them as a pointer, which runs the collector's write
// barrier, and then moves all the bytes, which writes the same pointers once more.
//
// Nothing here can check that a [Pointer] leads to a value of the type in hand. The engine takes each type from
// the typed function that will cast the pointer back, and computes offsets with package reflect.
package mem

import (
	"encoding/binary"
	"reflect"
	"sync"
	"unsafe"
)

// Pointer points at a value whose type the holder knows. Typed code reads it as (*T)(p).
type Pointer = unsafe.Pointer

// Add returns the address of the field at an offset in *p.
func Add(p Pointer, offset uintptr) Pointer { return unsafe.Add(p, offset) }

// Bytes returns the n bytes at p.
func Bytes(p Pointer, n int) []byte { return unsafe.Slice((*byte)(p), n) }

// StringBytes returns the bytes of s, which must not be changed. They are nil if s refers to no memory.
func StringBytes(s string) []byte { return unsafe.Slice(unsafe.StringData(s), len(s)) }

// Hide returns p in a way that escape analysis cannot follow, so *p can stay on the stack although it is passed
// to a closure. The callee must not keep p.
//
//go:nosplit
//go:nocheckptr
func Hide(p Pointer) Pointer {
	address := uintptr(p)
	return *(*Pointer)(Pointer(&address))
}

const wordSize = unsafe.Sizeof(uintptr(0))

// Layout is the shape of a type in memory. It is safe for concurrent use.
type Layout struct {
	typ, slice reflect.Type
	size       uintptr
	// pointers are the offsets of the words that the collector follows.
	pointers []uintptr
	form     form
}

// form marks the commonest layouts, which are copied by one assignment.
type form uint8

const (
	otherForm form = iota
	wordForm
	twoWordsForm
	stringForm
	sliceForm
)

func (l *Layout) findForm() form {
	leading := len(l.pointers) == 1 && l.pointers[0] == 0
	switch {
	case uintptr(l.typ.Align()) != wordSize:
	case len(l.pointers) == 0 && l.size == wordSize:
		return wordForm
	case len(l.pointers) == 0 && l.size == 2*wordSize:
		return twoWordsForm
	case leading && l.size == 2*wordSize:
		return stringForm
	case leading && l.size == 3*wordSize:
		return sliceForm
	}
	return otherForm
}

var layouts sync.Map

// LayoutOf returns the layout of t.
func LayoutOf(t reflect.Type) *Layout {
	if known, ok := layouts.Load(t); ok {
		return known.(*Layout)
	}
	l := &Layout{typ: t, slice: reflect.SliceOf(t), size: t.Size(), pointers: appendPointers(nil, t, 0)}
	l.form = l.findForm()
	layouts.Store(t, l)
	return l
}

func appendPointers(dst []uintptr, t reflect.Type, at uintptr) []uintptr {
	switch t.Kind() {
	case reflect.Pointer, reflect.UnsafePointer, reflect.String, reflect.Slice, reflect.Map, reflect.Chan, reflect.Func:
		return append(dst, at)
	case reflect.Interface:
		return append(dst, at, at+wordSize)
	case reflect.Struct:
		for field := range t.Fields() {
			dst = appendPointers(dst, field.Type, at+field.Offset)
		}
	case reflect.Array:
		inner := appendPointers(nil, t.Elem(), 0)
		for i := 0; i < t.Len() && len(inner) > 0; i++ {
			for _, offset := range inner {
				dst = append(dst, at+uintptr(i)*t.Elem().Size()+offset)
			}
		}
	}
	return dst
}

// Type returns the type that l describes.
func (l *Layout) Type() reflect.Type { return l.typ }

// Size returns the bytes that a value takes.
func (l *Layout) Size() uintptr { return l.size }

// New returns a zero value on the heap.
func (l *Layout) New() Pointer { return reflect.New(l.typ).UnsafePointer() }

// Box returns a shallow copy of *p on the heap.
func (l *Layout) Box(p Pointer) Pointer {
	boxed := l.New()
	l.Copy(boxed, p)
	return boxed
}

// Copy is *dst = *src.
func (l *Layout) Copy(dst, src Pointer) {
	switch l.form {
	case wordForm:
		*(*uintptr)(dst) = *(*uintptr)(src)
	case twoWordsForm:
		*(*[2]uintptr)(dst) = *(*[2]uintptr)(src)
	case stringForm:
		*(*string)(dst) = *(*string)(src)
	case sliceForm:
		*(*Slice)(dst) = *(*Slice)(src)
	default:
		for _, at := range l.pointers {
			*(*Pointer)(Add(dst, at)) = *(*Pointer)(Add(src, at))
		}
		copy(Bytes(dst, int(l.size)), Bytes(src, int(l.size)))
	}
}

// Clear sets *p to the zero value.
func (l *Layout) Clear(p Pointer) {
	for _, at := range l.pointers {
		*(*Pointer)(Add(p, at)) = nil
	}
	clear(Bytes(p, int(l.size)))
}

// Field is a field for [StructOf]. Its name must be an exported one.
type Field struct {
	Name string
	Type reflect.Type
}

// StructOf returns a struct type, which has the layout that the compiler would give it.
func StructOf(fields ...Field) reflect.Type {
	all := make([]reflect.StructField, len(fields))
	for i, field := range fields {
		all[i] = reflect.StructField{Name: field.Name, Type: field.Type}
	}
	return reflect.StructOf(all)
}

// PairOf returns a type with the fields and the layout of an sdk.KV.
func PairOf(key, value reflect.Type) reflect.Type {
	return StructOf(Field{"Key", key}, Field{"Value", value})
}

// Identical reports whether two values are known to have the same bits. It does not look at values that are not whole words.
func (l *Layout) Identical(a, b Pointer) bool {
	differences := uint64(l.size % 8)
	for at := uintptr(0); at+8 <= l.size; at += 8 {
		differences |= binary.NativeEndian.Uint64((*[8]byte)(Add(a, at))[:]) ^ binary.NativeEndian.Uint64((*[8]byte)(Add(b, at))[:])
	}
	return differences == 0
}
