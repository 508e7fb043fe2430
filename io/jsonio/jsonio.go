// Package jsonio reads files of JSON values into Go values, and writes JSON Lines. Fields and tags are
// those of encoding/json. Package fileio describes patterns, prefixes and options.
package jsonio

import (
	"encoding/json"
	"errors"
	"fmt"
	"reflect"
	"unsafe"

	"github.com/penstock-go/penstock/internal/engine/graph"
	"github.com/penstock-go/penstock/internal/engine/mem"
	"github.com/penstock-go/penstock/io/internal/files"
	"github.com/penstock-go/penstock/io/internal/format/gotype"
	"github.com/penstock-go/penstock/io/internal/format/jsonstruct"
	"github.com/penstock-go/penstock/io/internal/format/jsontext"
	"github.com/penstock-go/penstock/sdk"
)

// Read returns the values in the files that match a pattern. A file has a value on each line that is
// not blank, or is one array of the values, or has them indented one after the other, as jq prints them.
// If T is itself a slice, an array is one value.
//
// Values are read as by [Decode]. Where T is a struct, a null is an error too, and a field that an object
// lacks is filled from a folder such as day=2024-03-01.
func Read[T any](p *sdk.Pipeline, pattern string, opts ...sdk.Option) sdk.PCollection[T] {
	return sdk.PCollection[T](files.Read(p, pattern, newFormat(reflect.TypeFor[T]()), opts))
}

// ReadEach is [Read] for each of a collection of patterns.
func ReadEach[T any](patterns sdk.PCollection[string], opts ...sdk.Option) sdk.PCollection[T] {
	return sdk.PCollection[T](files.ReadEach(patterns, newFormat(reflect.TypeFor[T]()), opts))
}

func newFormat(typ reflect.Type) files.Format {
	decoder := jsonstruct.For(typ)
	return files.Format{Kind: "ReadJSON", Elem: typ, Concurrent: !gotype.CallsUser(typ), NewParser: func(file *files.Origin, head []byte) (files.Parser, error) {
		state := decoder.NewState(file.Folders())
		return jsontext.NewParser(head, decoder.Shape, func(batch *files.Batch, _ int, text []byte) error {
			err := state.Decode(text, batch.Push())
			if err == nil && text[0] == 'n' && decoder.IsStruct {
				err = fmt.Errorf("expected an object, and found null; to keep nulls, read into *%v", typ)
			}
			if err != nil {
				batch.Pop()
			}
			return err
		}), nil
	}}
}

// Write writes each value on a line, to files whose names start with prefix and end in .jsonl.
func Write[T any](in sdk.PCollection[T], prefix string, opts ...sdk.Option) {
	write(graph.Input[T](in), prefix, opts)
}

func write(in graph.Collection, prefix string, opts []sdk.Option) {
	layout := mem.LayoutOf(in.Elem())
	files.Write(in, prefix, files.Layout{Kind: "WriteJSON", Suffix: ".jsonl", NewEncoder: func() files.Encoder {
		scratch := reflect.New(layout.Type())
		return func(text []byte, v mem.Pointer) ([]byte, error) {
			layout.Copy(scratch.UnsafePointer(), v)
			data, err := encode(scratch.Interface())
			return append(append(text, data...), '\n'), err
		}
	}}, opts)
}

// Encode returns v as JSON on one line, as [json.Marshal] does.
func Encode[T any](v T) ([]byte, error) { return encode(&v) }

func encode(pointer any) ([]byte, error) {
	data, err := json.Marshal(pointer)
	if unsupported, ok := errors.AsType[*json.UnsupportedValueError](err); ok && unsupported.Value.CanFloat() {
		err = fmt.Errorf("%w; JSON has no such number, so filter out the row, or make the field a pointer and leave it nil", err)
	}
	return data, err
}

// Decode reads one JSON value as [json.Unmarshal] does, only faster, and with the rules of all Penstock's readers.
// A key also matches a field whatever its spaces, hyphens and underscores. A number may be in quotes, a whole one may be
// written 12.0, and a float NaN or Infinity. A time may have a space for the T, no time of day, or no offset, and is then in UTC.
//
// Text that is not UTF-8 is an error. So is an object with keys of which none names a field of T, since it would
// give a row of zeros. The result shares no memory with data.
func Decode[T any](data []byte) (T, error) {
	var v T
	if err := jsonstruct.For(reflect.TypeFor[T]()).Decode(data, unsafe.Pointer(&v)); err != nil {
		return *new(T), err
	}
	return v, nil
}
