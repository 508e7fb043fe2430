package sqlformat

import (
	"slices"
	"strconv"
	"strings"
	"unicode"

	"github.com/penstock-go/penstock/internal/format/spreadsheet"
	"github.com/penstock-go/penstock/io/internal/format"
	"github.com/penstock-go/penstock/io/internal/format/csvtext"
	"github.com/penstock-go/penstock/transforms/sql/connector"
	"github.com/penstock-go/penstock/transforms/sql/row"
)

// csvStyle holds the options of the format csv.
type csvStyle struct {
	csvtext.Layout
	columns       []row.Column
	notation      format.Notation
	layouts       timeLayouts
	itemSeparator string
	null          string
	hasNull       bool
	guardFormulas bool
	prefix        string
	// header is the one that is written, without its line ending.
	header string
	// bare has [csvStyle.isBare] for each column.
	bare []bool
}

func csvFormat(t declaration) Format {
	o := t.Options
	s := &csvStyle{
		Layout: newCSVLayout(t), layouts: newTimeLayouts(t), prefix: t.prefix, columns: t.Columns,
		notation:      format.Notation{DecimalComma: o.Bool(t.prefix+"decimal-comma", false), Thousands: rune(character(o, t.prefix+"thousands-separator", 0))},
		itemSeparator: string(character(o, t.prefix+"array-element-delimiter", ';')),
		guardFormulas: o.Bool(t.prefix+"escape-formulas", t.inFile),
	}
	s.null, s.hasNull = o.Lookup(t.prefix + "null-literal")
	s.BlankIsRow = len(t.Columns) == 1 && (t.Columns[0].Type.Kind.IsString() || s.hasNull && s.null == "")
	if s.notation.Thousands == s.notation.DecimalMark() {
		o.Refuse(t.prefix+"thousands-separator", "is also the decimal mark; see '%sdecimal-comma'", t.prefix)
	}
	o.OneOf(t.prefix+"write-bigdecimal-in-scientific-notation", "", "false")
	f := Format{Lenient: s.KeepRagged, Suffix: ".csv", inVectors: true, newParser: s.newParser, encode: s.appendRow}
	for i, column := range t.Columns {
		if !fitsCell(column.Type) {
			o.Refuse(t.option, "is csv, which cannot hold the column %q of type %v; json can", column.Name, column.Type)
		}
		s.bare = append(s.bare, s.isBare(column.Type))
		if s.HasHeader {
			f.header, _ = s.AppendCell(f.header, i, spreadsheet.Guard(column.Name)) // A name that cannot be kept whole fails the reader.
		}
	}
	s.header = string(f.header)
	return f
}

func newCSVLayout(t declaration) csvtext.Layout {
	o := t.Options
	l := csvtext.Layout{
		Dialect: csvtext.Dialect{
			Separator: character(o, t.prefix+"field-delimiter", ','),
			Quote:     character(o, t.prefix+"quote-character", '"'),
			Escape:    character(o, t.prefix+"escape-character", 0),
			Comments:  o.Bool(t.prefix+"allow-comments", false),
		},
		Columns: namesOf(t.Columns), Remedies: t.remedies,
		Ragged: o.Bool(t.prefix+"ragged", false), KeepRagged: o.Bool(t.prefix+"ignore-parse-errors", false),
		Trim: o.Bool(t.prefix+"trim-spaces", false), TrimIfPadded: o.Bool(t.prefix+"trim-spaces", true),
	}
	if t.inFile {
		l.HasHeader = o.Bool("csv.ignore-first-line", false)
		l.SpotHeader = !l.HasHeader && o.Bool("csv.ignore-first-line", true)
		for name := range strings.SplitSeq(o.String("csv.optional-columns", ""), ";") {
			name = strings.TrimSpace(name)
			if slices.Contains(l.Columns.List, name) {
				l.Optional = append(l.Optional, name)
			} else if name != "" {
				o.Refuse("csv.optional-columns", "names %q, and the columns are %q", name, l.Columns.List)
			}
		}
	}
	l.SkipEmpty = o.Bool(t.prefix+"ignore-empty-rows", l.HasHeader)
	if o.Bool(t.prefix+"disable-quote-character", false) {
		if _, given := o.Lookup(t.prefix + "quote-character"); given {
			o.Refuse(t.prefix+"quote-character", "does not go with '%sdisable-quote-character'", t.prefix)
		}
		l.Quote = 0
	}
	if l.Escape == l.Quote {
		l.Escape = 0 // A doubled quote stands for one anyway.
	}
	if l.Separator == l.Quote || l.Separator == l.Escape {
		o.Refuse(t.prefix+"field-delimiter", "is the same as the quote or escape character")
	}
	return l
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
	isNested := func(field row.Column) bool { return field.Type.Kind.IsNested() }
	return !t.Kind.IsNested() || t.Kind == row.Array && !t.Elem.Kind.IsNested() || t.Kind == row.Struct && !slices.ContainsFunc(t.Fields, isNested)
}
