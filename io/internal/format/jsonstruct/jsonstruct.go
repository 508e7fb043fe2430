// Package jsonstruct decodes JSON into Go values in one pass. encoding/json and its faster copies cannot be told
// of other spellings of times and numbers, so with them such a record would have to be rewritten and decoded again.
//
// A type is compiled once into functions that write through pointers. Only maps, slices that grow, pointers and
// types that decode themselves call package reflect afterwards.
package jsonstruct

import (
	"cmp"
	"fmt"
	"reflect"
	"sync"
	"time"
	"unsafe"

	"github.com/penstock-go/penstock/internal/format/rawjson"
	"github.com/penstock-go/penstock/io/internal/files"
	"github.com/penstock-go/penstock/io/internal/format"
	"github.com/penstock-go/penstock/io/internal/format/gotype"
	"github.com/penstock-go/penstock/io/internal/format/jsontext"
)

var spelling = &gotype.Spelling{Zone: time.UTC, Remedies: &format.Remedies{
	SkipLines: "fileio.SkipLines", Encoding: "fileio.Encoding",

	Missing:      "check the json tags, and if the rows are inside this object, read into a struct that holds them",
	SetAside:     "sdk.DeadLetters sets it aside",
	Custom:       "give the field a type with an UnmarshalJSON method",
	TimeLayout:   "read another form into a string, or into a type with an UnmarshalText method",
	NumberAsTime: "read a count since 1970 into a number field, and give that to time.Unix or time.UnixMilli",
	Fraction:     "make the field a float64",
}}

// Decoder decodes the values of one type. It is safe for concurrent use.
type Decoder struct {
	Shape jsontext.Shape
	// IsStruct says that the type is a struct that is decoded field by field.
	IsStruct bool
	decode   decodeFunc
}

// decodeFunc reads the next value into the memory at p.
type decodeFunc func(s *State, p unsafe.Pointer) error

var decoders sync.Map

// For returns the decoder of a type.
func For(t reflect.Type) *Decoder {
	if d, ok := decoders.Load(t); ok {
		return d.(*Decoder)
	}
	d := &Decoder{decode: compiler{}.compile(t)}
	inner := t
	for inner.Kind() == reflect.Pointer {
		inner = inner.Elem()
	}
	if !decodesItself(inner) {
		d.IsStruct = t.Kind() == reflect.Struct
		d.Shape = map[reflect.Kind]jsontext.Shape{
			reflect.Array: jsontext.Lists, reflect.Slice: jsontext.Lists, reflect.Struct: jsontext.Objects, reflect.Map: jsontext.Objects,
		}[inner.Kind()]
	}
	decoders.Store(t, d)
	return d
}

// State is a decoder at work, for one goroutine.
type State struct {
	rawjson.Scanner
	decode decodeFunc
	// folders fill the fields that the outermost object lacks. fromFolders has what does so for each field, or nil.
	folders     []files.Folder
	fromFolders []func(unsafe.Pointer) error
	// depth counts the values around the current one, and aparts those of them that are decoded apart.
	depth, aparts int
	// path has the keys around the value that has failed, each with a dot after it.
	path string
}

// NewState returns a state for the values of a file in some folders.
func (d *Decoder) NewState(folders []files.Folder) *State {
	return &State{decode: d.decode, folders: folders}
}

var states = sync.Pool{New: func() any { return new(State) }}

// Decode is [State.Decode] for a value outside a file.
func (d *Decoder) Decode(data []byte, p unsafe.Pointer) error {
	s := states.Get().(*State)
	s.decode = d.decode
	err := s.Decode(data, p)
	states.Put(s)
	return err
}

// Decode reads data into the zero value at p, which must be of the decoder's type. Its strings share one copy of data.
func (s *State) Decode(data []byte, p unsafe.Pointer) error {
	text := string(data)
	s.Scanner, s.depth, s.path = rawjson.Scan(text), 0, ""
	err := s.decode(s, p)
	if err == nil {
		return jsontext.ExplainSyntax(s.End(), spelling.Remedies)
	} else if s.path != "" {
		err = fmt.Errorf("the key %s: %w", format.Quote(s.path[:len(s.path)-1]), err)
	}
	// A mistake in the syntax comes first, since it may be what made a value look wrong.
	_, syntax := rawjson.Check(text)
	return cmp.Or(jsontext.ExplainSyntax(syntax, spelling.Remedies), err)
}

// within notes the key whose value has given an error.
func (s *State) within(key string, err error) error {
	s.path = key + "." + s.path[:min(len(s.path), 100)]
	return err
}

// apart decodes a value that is not the next in the text.
func (s *State) apart(value rawjson.Value, decode decodeFunc, p unsafe.Pointer) error {
	// Each level scans its text once more.
	const maxAparts = 100
	if s.aparts == maxAparts {
		return fmt.Errorf("keys that differ from their fields by more than case nest over %d deep; name them in json tags", maxAparts)
	}
	outer := s.Scanner
	s.Scanner, s.aparts = rawjson.Scan(string(value)), s.aparts+1
	err := cmp.Or(decode(s, p), s.End())
	s.Scanner, s.aparts = outer, s.aparts-1
	return err
}

// mismatch passes a value that is not of the expected sort. As in encoding/json, a null is no error and changes nothing.
func (s *State) mismatch(t reflect.Type) error {
	if value := s.Value(); jsontext.IsColumn(value) {
		return fmt.Errorf("expected %v: %w", t, jsontext.ErrByColumn)
	} else if !value.IsNull() {
		return fmt.Errorf("expected %v, and found %s", t, value.Kind())
	}
	return nil
}
