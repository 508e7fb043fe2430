package sqlio

import (
	"slices"
	"strconv"
	"strings"
	"unicode"

	"github.com/penstock-go/penstock/io/internal/csvtext"
	"github.com/penstock-go/penstock/io/internal/files"
	"github.com/penstock-go/penstock/transforms/sql/connector"
	"github.com/penstock-go/penstock/transforms/sql/row"
)

// csvStyle holds the options of the format csv.
type csvStyle struct {
	csvtext.Dialect
	itemSeparator string
	null          string
	hasNull       bool
	guardFormulas bool
}

func csvFormat(t connector.Table) format {
	o := t.Options
	s := &csvStyle{
		Dialect: csvtext.Dialect{
			Separator: character(o, "csv.field-delimiter", ','),
			Quote:     character(o, "csv.quote-character", '"'),
			Escape:    character(o, "csv.escape-character", 0),
			Comments:  o.Bool("csv.allow-comments", false),
		},
		itemSeparator: string(character(o, "csv.array-element-delimiter", ';')),
		guardFormulas: o.Bool("csv.escape-formulas", false),
	}
	s.null, s.hasNull = o.Lookup("csv.null-literal")
	if o.Bool("csv.disable-quote-character", false) {
		if _, given := o.Lookup("csv.quote-character"); given {
			o.Refuse("csv.quote-character", "does not go with 'csv.disable-quote-character'")
		}
		s.Quote = 0
	}
	if s.Escape == s.Quote {
		s.Escape = 0 // A doubled quote stands for one anyway.
	}
	if s.Separator == s.Quote || s.Separator == s.Escape {
		o.Refuse("csv.field-delimiter", "is the same as the quote or escape character")
	}
	o.OneOf("csv.write-bigdecimal-in-scientific-notation", "", "false")
	for _, column := range t.Columns {
		if !fitsCell(column.Type) {
			o.Refuse("format", "is csv, which cannot hold the column %q of type %v; json can", column.Name, column.Type)
		}
	}
	f := format{lenient: o.Bool("csv.ignore-parse-errors", false), suffix: ".csv"}
	hasHeader := o.Bool("csv.ignore-first-line", false)
	f.newParser = func(_ []byte, rows *rowBuilder) files.Parser[connector.Record] {
		p := newCSVParser(s, rows)
		parser := files.Parser[connector.Record]{Framer: s.NewFramer(), Parse: p.parse}
		if hasHeader {
			parser.Header = p.header
		}
		return parser
	}
	f.encode = func(text []byte, record connector.Record) ([]byte, error) {
		return s.appendRow(text, t.Columns, record.Row)
	}
	return f
}

// character reads an option that is one character, or an escape such as \t or \u0001.
func character(o *connector.Options, key string, fallback byte) byte {
	text, given := o.Lookup(key)
	if !given {
		return fallback
	}
	if unescaped, err := strconv.Unquote(`"` + text + `"`); err == nil {
		text = unescaped
	}
	if len(text) != 1 || text[0] > unicode.MaxASCII || strings.ContainsAny(text, "\x00\r\n") {
		o.Refuse(key, "must be one ASCII character, and no line ending")
		return fallback
	}
	return text[0]
}

func fitsCell(t row.Type) bool {
	switch t.Kind {
	case row.Array:
		return !t.Elem.Kind.IsNested()
	case row.Struct:
		return !slices.ContainsFunc(t.Fields, func(field row.Column) bool { return field.Type.Kind.IsNested() })
	default:
		return !t.Kind.IsNested()
	}
}
