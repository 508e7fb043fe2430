// Package parquetio reads Parquet files into structs, writes structs as Parquet, and gives SQL the format
// 'parquet'. Package fileio describes patterns, prefixes and options, and docs/files.md which types fit.
//
// A field's column has the field's name, or the one in its tag, as in `parquet:"unit_price"`; the tag `parquet:"-"`
// leaves the field out. The fields of an embedded struct count as the outer one's. After a comma a tag may have:
//
//   - optional: a file may lack the column or have null in it, and the field then stays zero;
//   - date or nanos: a time.Time is written as its date, or to the nanosecond and not the microsecond.
//
// A file is read with the packages that parquet-go has for Thrift and for each encoding, a page at a time, into slices
// of levels and values. Structs and nested values are put together from those row by row. SQL's other columns become vectors
// a stretch of a page at a time, and keep their dictionaries. The reader of whole files in parquet-go is not used: that
// misreads DuckDB's widest deltas, and allocates whatever size a damaged page claims.
package parquetio

import (
	"reflect"
	"unsafe"

	"github.com/penstock-go/penstock/internal/engine/graph"
	"github.com/penstock-go/penstock/io/internal/files"
	"github.com/penstock-go/penstock/sdk"
)

// Read returns the rows of the files that match a pattern, and fetches only the columns that T has. Names match
// whatever their case, spaces, hyphens and underscores. A folder such as day=2024-03-01 gives a column that the file lacks.
//
// A column that is missing or of the wrong type fails the run, as does a damaged file. A row with a value that its
// field cannot hold, such as a null where there is no pointer, fails the run or goes to the dead letters.
func Read[T any](p *sdk.Pipeline, pattern string, opts ...sdk.Option) sdk.PCollection[T] {
	return sdk.PCollection[T](files.Read(p, pattern, structFormat(p, reflect.TypeFor[T]()), opts))
}

// ReadEach is [Read] for each of a collection of patterns.
func ReadEach[T any](patterns sdk.PCollection[string], opts ...sdk.Option) sdk.PCollection[T] {
	return sdk.PCollection[T](files.ReadEach(patterns, structFormat(patterns.Pipeline(), reflect.TypeFor[T]()), opts))
}

func structFormat(p *sdk.Pipeline, t reflect.Type) files.Format {
	if _, _, err := structSchema(t); err != nil {
		p.Errorf("%w", err)
	}
	return files.Format{Kind: "ReadParquet", Elem: t, OpenRows: func(file files.File) (files.Rows, error) { return openStructs(file, t) }}
}

func openStructs(file files.File, t reflect.Type) (*rows, error) {
	a, err := newAssembler(file)
	if err != nil {
		return nil, err
	}
	fill := a.bindStruct(a.root, t, file.Folders())
	return &rows{a, t, fill}, a.misfit
}

// Write writes rows to files whose names start with prefix and end in .parquet. Pages are compressed with
// Snappy, unless fileio.Gzip or fileio.Zstd is given; neither changes the names.
func Write[T any](in sdk.PCollection[T], prefix string, opts ...sdk.Option) {
	writeStructs(graph.Input[T](in), prefix, opts)
}

func writeStructs(in graph.Collection, prefix string, opts []sdk.Option) {
	root, shred, err := structSchema(in.Elem())
	if err != nil {
		in.Pipeline().Errorf("%w", err)
		return
	}
	files.Write(in, prefix, newLayout("WriteParquet", in.Elem(), root, func(w *shredWriter, v unsafe.Pointer) { shred(w, v, 0) }), opts)
}
