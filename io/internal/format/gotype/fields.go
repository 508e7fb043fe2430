// Package gotype finds the fields of Go structs and fills them from text, be that a cell, a JSON value or a folder's name.
// A type is looked at once, and gives functions that write through pointers.
package gotype

import (
	"cmp"
	"reflect"
	"slices"
	"strings"
	"unsafe"

	"github.com/penstock-go/penstock/internal/format/naming"
)

// Field is a field of a struct, or of one that it embeds.
type Field struct {
	Name string
	Type reflect.Type
	// Options follow the name in its tag.
	Options []string
	// offset counts from what enter returns, which is set if the field lies behind a pointer.
	offset uintptr
	enter  func(unsafe.Pointer) unsafe.Pointer
	// rank is lowest for the one that takes a name which several fields have.
	rank int
}

// In returns the address of the field in the struct at p.
func (f *Field) In(p unsafe.Pointer) unsafe.Pointer {
	if f.enter != nil {
		p = f.enter(p)
	}
	return unsafe.Add(p, f.offset)
}

// Fields returns the fields of a struct, and their names, by the rules of encoding/json for the tags with a key.
func Fields(t reflect.Type, key string) (fields []Field, _ *naming.Names) {
	var names []string
	all := fieldsIn(Field{}, key, []reflect.Type{t})
	for i, f := range all {
		// The outermost field wins, then one with a tag, and a tie leaves the name to none.
		beats := func(other Field) bool { return other.Name == f.Name && other.rank <= f.rank }
		if !slices.ContainsFunc(all[:i], beats) && !slices.ContainsFunc(all[i+1:], beats) {
			fields, names = append(fields, f), append(names, f.Name)
		}
	}
	return fields, naming.NewNames(names)
}

// fieldsIn returns all the fields of the last of some nested structs. outer has its place, and a prefix for their names.
func fieldsIn(outer Field, key string, within []reflect.Type) (all []Field) {
	for f := range within[len(within)-1].Fields() {
		tag, inner := f.Tag.Get(key), Pointee(f.Type)
		words := strings.Split(tag, ",")
		label, skipped := words[0], tag == "-"
		if key == "csv" { // For csvutil, which writes the files, options alone make a tag, and no column is named "-".
			label, skipped = tag, words[0] == "-"
		}
		own := Field{outer.Name + cmp.Or(words[0], f.Name), f.Type, words[1:], outer.offset + f.Offset, outer.enter, 2*len(within) - min(len(label), 1)}
		embeds := inner.Kind() == reflect.Struct && (f.Anonymous && label == "" || key == "csv" && slices.Contains(own.Options, "inline"))
		switch {
		case skipped || !f.IsExported() && (!f.Anonymous || inner.Kind() != reflect.Struct):
		case !embeds:
			all = append(all, own)
		case !slices.Contains(within, inner):
			place := Field{Name: outer.Name + words[0], offset: own.offset, enter: own.enter}
			if inner != f.Type {
				place.offset, place.enter = 0, func(p unsafe.Pointer) unsafe.Pointer { return Follow(own.In(p), inner) }
			}
			all = append(all, fieldsIn(place, key, append(within, inner))...)
		}
	}
	return all
}

// Pointee returns what a pointer type points to, and any other type as it is.
func Pointee(t reflect.Type) reflect.Type {
	if t.Kind() == reflect.Pointer {
		return t.Elem()
	}
	return t
}

// Follow returns what the pointer at p points to, which it makes if there is none.
func Follow(p unsafe.Pointer, elem reflect.Type) unsafe.Pointer {
	pointer := (*unsafe.Pointer)(p)
	if *pointer == nil {
		*pointer = reflect.New(elem).UnsafePointer()
	}
	return *pointer
}

// Implements reports whether a pointer to a type has the methods of I.
func Implements[I any](t reflect.Type) bool {
	return reflect.PointerTo(t).Implements(reflect.TypeFor[I]())
}
