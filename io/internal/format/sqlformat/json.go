package sqlformat

import (
	"errors"
	"strconv"

	"github.com/penstock-go/penstock/internal/format/rawjson"
	"github.com/penstock-go/penstock/io/internal/files"
	"github.com/penstock-go/penstock/transforms/sql/connector"
	"github.com/penstock-go/penstock/transforms/sql/row"
)

// jsonStyle holds the options that the formats json and debezium-json share.
type jsonStyle struct {
	lenient bool
	// between parts the date from the time of a timestamp that is written.
	between                  string
	omitNulls                bool
	nullKeyMode, nullKeyName string
}

func newJSONStyle(o *connector.Options, prefix string) *jsonStyle {
	o.OneOf(prefix+"encode.decimal-as-plain-number", "", "true")
	return &jsonStyle{
		lenient:     o.Bool(prefix+"ignore-parse-errors", false),
		between:     map[string]string{"SQL": " ", "ISO-8601": "T"}[o.OneOf(prefix+"timestamp-format.standard", "SQL", "SQL", "ISO-8601")],
		omitNulls:   o.Bool(prefix+"encode.ignore-null-fields", false),
		nullKeyMode: o.OneOf(prefix+"map-null-key.mode", "FAIL", "FAIL", "DROP", "LITERAL"),
		nullKeyName: o.String(prefix+"map-null-key.literal", "null"),
	}
}

func jsonFormat(t declaration) Format {
	s := newJSONStyle(t.Options, t.prefix)
	needsAll := t.Options.Bool(t.prefix+"fail-on-missing-field", false)
	if needsAll && s.lenient {
		t.Options.Refuse(t.prefix+"fail-on-missing-field", "does not go with '%signore-parse-errors'", t.prefix)
	}
	return Format{
		Lenient: s.lenient, Suffix: ".json", inVectors: true,
		newParser: func(head []byte, rows *rowBuilder) files.Parser {
			p := newJSONParser(rows)
			p.needsAll, p.borrows = needsAll, true
			return p.parser(head, p.insert)
		},
		encode: func(text []byte, record connector.Record) ([]byte, error) {
			return s.appendObject(text, t.Columns, record.Row)
		},
	}
}

func appendJSONString(text []byte, s string) []byte {
	if rawjson.PlainPrefix(s) == len(s) {
		return append(append(append(text, '"'), s...), '"')
	}
	return row.Of(row.VarChar).AppendJSON(text, row.TextValue(s))
}

// appendComma parts an item from the one before it, if there is one.
func appendComma(text []byte, start int) []byte {
	if len(text) > start {
		return append(text, ',')
	}
	return text
}

func (s *jsonStyle) appendObject(text []byte, columns []row.Column, r row.Row) (_ []byte, err error) {
	text = append(text, '{')
	for i, start := 0, len(text); i < len(columns) && err == nil; i++ {
		if !s.omitNulls || !r[i].IsNull() {
			text = append(appendJSONString(appendComma(text, start), columns[i].Name), ':')
			text, err = s.appendValue(text, &columns[i].Type, r[i])
		}
	}
	return append(text, '}'), err
}

func (s *jsonStyle) appendValue(text []byte, t *row.Type, v row.Value) (_ []byte, err error) {
	switch {
	case v.IsNull():
	case t.Kind.IsInteger():
		return strconv.AppendInt(text, v.Int(), 10), nil
	case t.Kind == row.Time || t.Kind.IsTimestamp():
		return append(AppendStored(append(text, '"'), t, v, s.between), '"'), nil
	case t.Kind == row.Struct:
		return s.appendObject(text, t.Fields, v.Items())
	case t.Kind == row.Array:
		text = append(text, '[')
		start := len(text)
		for _, item := range v.All() {
			if text, err = s.appendValue(appendComma(text, start), t.Elem, item); err != nil {
				return text, err
			}
		}
		return append(text, ']'), nil
	case t.Kind.IsNested():
		return s.appendMap(text, t, v)
	}
	return t.AppendJSON(text, v), nil
}

var errNullKey = errors.New("a map has a NULL key, which JSON cannot hold; set the format's 'map-null-key.mode' to DROP or LITERAL")

func (s *jsonStyle) appendMap(text []byte, t *row.Type, v row.Value) (_ []byte, err error) {
	text = append(text, '{')
	start := len(text)
	for key, value := range v.Entries() {
		name := s.nullKeyName
		switch {
		case !key.IsNull():
			name = string(AppendStored(nil, t.Key, key, s.between))
		case s.nullKeyMode == "FAIL":
			return text, errNullKey
		case s.nullKeyMode == "DROP":
			continue
		}
		if text, err = s.appendValue(append(appendJSONString(appendComma(text, start), name), ':'), t.Elem, value); err != nil {
			return text, err
		}
	}
	return append(text, '}'), nil
}
