// Package csvio reads CSV files into structs, and writes structs as CSV. Package fileio describes
// patterns, prefixes and further options.
//
// A field's column has the field's name, or the one in its tag, as in `csv:"unit_price"`; the tag
// `csv:"-"` leaves the field out. A field is a string, a number, a bool, a time.Time, a type with
// MarshalText and UnmarshalText, or a pointer to one. An empty cell stands for a nil pointer, an empty
// string, or the zero of a field tagged `csv:",omitempty"`.
package csvio

import (
	"fmt"
	"reflect"
	"slices"
	"time"
	"unicode"

	"github.com/penstock-go/penstock/internal/engine/graph"
	"github.com/penstock-go/penstock/io/internal/files"
	"github.com/penstock-go/penstock/io/internal/format"
	"github.com/penstock-go/penstock/io/internal/format/csvtext"
	"github.com/penstock-go/penstock/io/internal/format/gotype"
	"github.com/penstock-go/penstock/sdk"
)

// Read returns the rows of the files that match a pattern. Each file's header says which column is which;
// names match whatever their case, spaces, hyphens and underscores, and columns that T lacks are passed
// over. So are blank rows, and spaces around a cell that are not inside its quotes.
func Read[T any](p *sdk.Pipeline, pattern string, opts ...sdk.Option) sdk.PCollection[T] {
	format, opts := newFormat(p, reflect.TypeFor[T](), opts)
	return sdk.PCollection[T](files.Read(p, pattern, format, opts))
}

// ReadEach is [Read] for each of a collection of patterns.
func ReadEach[T any](patterns sdk.PCollection[string], opts ...sdk.Option) sdk.PCollection[T] {
	format, opts := newFormat(patterns.Pipeline(), reflect.TypeFor[T](), opts)
	return sdk.PCollection[T](files.ReadEach(patterns, format, opts))
}

// Write writes rows to files whose names start with prefix and end in .csv, each with a header. Text
// that a spreadsheet would run as a formula gets an apostrophe before it, which [Read] takes off again.
func Write[T any](in sdk.PCollection[T], prefix string, opts ...sdk.Option) {
	write(graph.Input[T](in), prefix, opts)
}

func write(in graph.Collection, prefix string, opts []sdk.Option) {
	d, opts := newDialect((*sdk.Pipeline)(in.Pipeline()), opts)
	layout, err := newLayout(in.Elem(), d)
	if err != nil {
		in.Pipeline().Errorf("%w", err)
	}
	files.Write(in, prefix, layout, opts)
}

// dialect is set by the options that reading and writing share.
type dialect struct {
	separator          rune
	noHeader, verbatim bool
}

func newDialect(p *sdk.Pipeline, opts []sdk.Option) (dialect, []sdk.Option) {
	d := dialect{separator: ','}
	opts = files.Configure(&d, opts)
	if c := d.separator; c <= 0 || c > unicode.MaxASCII || c == '"' || c == '\r' || c == '\n' {
		p.Errorf("the separator is %q, and must be an ASCII character other than a quote or a line ending", c)
	}
	return d, opts
}

func (d dialect) text() csvtext.Dialect {
	return csvtext.Dialect{Separator: byte(d.separator), Quote: '"'} //nolint:gosec // It is ASCII.
}

// notation is set by the options for reading.
type notation struct {
	gotype.Spelling
	optional, nulls []string
	ragged          bool
}

func newFormat(p *sdk.Pipeline, elem reflect.Type, opts []sdk.Option) (files.Format, []sdk.Option) {
	d, opts := newDialect(p, opts)
	n := &notation{Spelling: gotype.Spelling{Zone: time.UTC, Remedies: remedies, ByCSVMethod: true}}
	opts = files.Configure(n, opts)
	fields, names, err := fieldsOf(elem)
	columns := make([]column, len(fields))
	for i, f := range fields {
		inner := gotype.Pointee(f.Type)
		isText := gotype.KindOf(inner) == format.Text || gotype.Implements[gotype.CSVUnmarshaler](inner)
		columns[i] = column{f, n.Setter(f.Type), isText, inner != f.Type, slices.Contains(f.Options, "omitempty")}
		if columns[i].set == nil {
			err = fmt.Errorf("the column %q is a %v, which a cell cannot hold; give the type an UnmarshalText method, or tag the field `csv:\"-\"`", f.Name, f.Type)
		}
	}
	switch unknown := slices.IndexFunc(n.optional, func(name string) bool { return err == nil && !slices.Contains(names.List, name) }); {
	case err != nil:
		p.Errorf("%w", err)
	case unknown >= 0:
		p.Errorf("csvio.Optional names %q, and the columns are %q", n.optional[unknown], names.List)
	case n.Zone == nil:
		p.Errorf("the time zone is nil")
	case n.Thousands == n.DecimalMark():
		p.Errorf("%q cannot mark both thousands and decimals; see csvio.DecimalComma", n.Thousands)
	}
	layout := &csvtext.Layout{
		Dialect: d.text(), Columns: names, Remedies: remedies, Optional: n.optional,
		HasHeader: !d.noHeader, SpotHeader: d.noHeader && !d.verbatim && len(columns) > 1, Trim: !d.verbatim, Ragged: n.ragged, SkipEmpty: true,
	}
	return files.Format{Kind: "ReadCSV", Elem: elem, Concurrent: !gotype.CallsUser(elem), NewParser: func(file *files.Origin, _ []byte) (files.Parser, error) {
		p := &parser{Reader: layout.NewReader(slices.Repeat([]bool{true}, len(columns)), files.FoldersFor(names, file.Folders())), notation: n, verbatim: d.verbatim, columns: columns}
		return files.Parser{Framer: layout.NewFramer(), Top: p.Top, Parse: p.parse}, nil
	}}, opts
}

func option[S any](name string, apply func(*S)) sdk.Option {
	return files.Setting[S]{Name: name, Apply: apply}
}

// Separator sets what stands between cells, such as ';' or '\t'. The default is a comma.
func Separator(c rune) sdk.Option {
	return option("Separator", func(d *dialect) { d.separator = c })
}

// NoHeader is for files without a header, whose columns are in the order of the struct's fields.
func NoHeader() sdk.Option {
	return option("NoHeader", func(d *dialect) { d.noHeader = true })
}

// Verbatim leaves text as it is: Write puts no apostrophe before a formula, and Read takes off neither
// that nor spaces. Use it for files that only programs open.
func Verbatim() sdk.Option {
	return option("Verbatim", func(d *dialect) { d.verbatim = true })
}

// Optional names columns that a file may lack. Their fields then stay zero.
func Optional(columns ...string) sdk.Option {
	return option("Optional", func(n *notation) { n.optional = append(n.optional, columns...) })
}

// Ragged takes the cells missing from a short row as empty, and lets a row end in further empty cells.
func Ragged() sdk.Option {
	return option("Ragged", func(n *notation) { n.ragged = true })
}

// Nulls reads cells with one of these texts, such as "n/a", as empty.
func Nulls(texts ...string) sdk.Option {
	return option("Nulls", func(n *notation) { n.nulls = append(n.nulls, texts...) })
}

// DecimalComma reads numbers written as 12,5.
func DecimalComma() sdk.Option {
	return option("DecimalComma", func(n *notation) { n.DecimalComma = true })
}

// Thousands reads numbers whose digits are grouped by a mark, as in 1,234.5. A space stands for no-break spaces too.
func Thousands(mark rune) sdk.Option {
	return option("Thousands", func(n *notation) { n.Thousands = mark })
}

// TimeLayout adds a layout of [time.Parse], such as "02/01/2006". Dates that start with the year need none.
func TimeLayout(layout string) sdk.Option {
	return option("TimeLayout", func(n *notation) { n.Layouts = append(n.Layouts, layout) })
}

// TimeZone sets the zone of times that name no offset. The default is UTC.
func TimeZone(zone *time.Location) sdk.Option {
	return option("TimeZone", func(n *notation) { n.Zone = zone })
}
