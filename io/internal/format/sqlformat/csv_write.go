package sqlformat

import (
	"fmt"
	"strings"
	"unicode"

	"github.com/penstock-go/penstock/internal/format/spreadsheet"
	"github.com/penstock-go/penstock/transforms/sql/connector"
	"github.com/penstock-go/penstock/transforms/sql/row"
)

func (s *csvStyle) appendRow(text []byte, record connector.Record) ([]byte, error) {
	start, columns, r := len(text), s.columns, record.Row
	for i := range columns {
		if s.bare[i] && !r[i].IsNull() {
			if i > 0 {
				text = append(text, s.Separator)
			}
			text = AppendStored(text, &columns[i].Type, r[i], " ")
			continue
		}
		cell, err := s.cell(&columns[i].Type, r[i])
		if kind := columns[i].Type.Kind; s.guardFormulas && (kind.IsString() || kind.IsNested()) && !r[i].IsNull() {
			cell = spreadsheet.Guard(cell)
		}
		if err == nil {
			text, err = s.AppendCell(text, i, cell)
		}
		if err != nil {
			return text, fmt.Errorf("column %q: %w", columns[i].Name, err)
		}
	}
	return s.EndRow(text, start, s.SkipEmpty, s.header), nil
}

// isBare reports whether the values of a type are written as [AppendStored] gives them, and never need quotes.
func (s *csvStyle) isBare(t row.Type) bool {
	inValues := func(c rune) bool {
		return unicode.IsLetter(c) || unicode.IsDigit(c) || strings.ContainsRune(" .:+-", c)
	}
	return (t.Kind.IsNumber() && !s.notation.DecimalComma || t.Kind == row.Boolean || t.Kind == row.Date || t.Kind.IsTimestamp()) &&
		s.layouts[t.Kind] == nil && !strings.ContainsFunc(string([]byte{s.Separator, s.Quote, s.Escape}), inValues)
}

func (s *csvStyle) cell(t *row.Type, v row.Value) (string, error) {
	switch {
	case v.IsNull():
		return s.null, nil
	case t.Kind.IsString():
		return v.Text(), nil
	case s.layouts[t.Kind] != nil:
		return s.layouts.format(t.Kind, v)
	case s.notation.DecimalComma && (t.Kind == row.Decimal || t.Kind == row.Float || t.Kind == row.Double):
		return strings.Replace(t.Format(v), ".", ",", 1), nil
	case !t.Kind.IsNested():
		return string(AppendStored(make([]byte, 0, 48), t, v, " ")), nil
	}
	var items []string
	for i, item := range v.All() {
		text, err := s.cell(new(t.ItemType(i)), item)
		if err != nil {
			return "", err
		}
		if strings.Contains(text, s.itemSeparator) {
			return "", fmt.Errorf("an item holds %q and would be read as two; set another '%sarray-element-delimiter'", s.itemSeparator, s.prefix)
		}
		items = append(items, text)
	}
	return strings.Join(items, s.itemSeparator), nil
}
