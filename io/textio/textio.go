// Package textio reads and writes files of lines. Package fileio describes patterns, prefixes and options.
package textio

import (
	"bytes"
	"reflect"

	"github.com/penstock-go/penstock/internal/engine/graph"
	"github.com/penstock-go/penstock/internal/engine/mem"
	"github.com/penstock-go/penstock/io/internal/files"
	"github.com/penstock-go/penstock/sdk"
)

// Read returns the lines of the files that match a pattern, blank ones included, without their LF,
// CRLF or CR. Bytes that are not UTF-8 are passed on as they are.
func Read(p *sdk.Pipeline, pattern string, opts ...sdk.Option) sdk.PCollection[string] {
	return sdk.PCollection[string](files.Read(p, pattern, lines(), opts))
}

// ReadEach is [Read] for each of a collection of patterns.
func ReadEach(patterns sdk.PCollection[string], opts ...sdk.Option) sdk.PCollection[string] {
	return sdk.PCollection[string](files.ReadEach(patterns, lines(), opts))
}

// Parse is [Read] with each line that is not blank turned into a value, from which [sdk.EventTime] can
// take the time. An error of parse is reported with its file and line. parse is called concurrently.
func Parse[T any](p *sdk.Pipeline, pattern string, parse func(line string) (T, error), opts ...sdk.Option) sdk.PCollection[T] {
	return sdk.PCollection[T](files.Read(p, pattern, format(reflect.TypeFor[T](), func(batch *files.Batch) {
		for i := range batch.Records {
			line := &batch.Records[i]
			if len(bytes.TrimSpace(line.Text)) == 0 {
				continue
			}
			v, err := parse(string(line.Text))
			line.Fault = err
			if err == nil {
				files.Add(batch, v)
			}
		}
	}), opts))
}

// lines copies each line, so that a word kept from one holds on to nothing but that line.
func lines() files.Format {
	f := format(reflect.TypeFor[string](), func(batch *files.Batch) {
		for i := range batch.Records {
			files.Add(batch, string(batch.Records[i].Text))
		}
	})
	f.Concurrent = true
	return f
}

func format(elem reflect.Type, parse func(*files.Batch)) files.Format {
	return files.Format{Kind: "ReadText", Elem: elem, NewParser: func(*files.Origin, []byte) (files.Parser, error) {
		return files.Parser{Parse: parse}, nil
	}}
}

// Write writes each string and a newline to files whose names start with prefix and end in .txt.
func Write(in sdk.PCollection[string], prefix string, opts ...sdk.Option) {
	files.Write(graph.Input[string](in), prefix, files.Layout{
		Kind: "WriteText", Suffix: ".txt",
		NewEncoder: func() files.Encoder { return appendLine },
	}, opts)
}

func appendLine(text []byte, line mem.Pointer) ([]byte, error) {
	return append(append(text, *(*string)(line)...), '\n'), nil
}
