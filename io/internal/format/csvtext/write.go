package csvtext

import (
	"bytes"
	"errors"
	"slices"
	"strings"

	"github.com/penstock-go/penstock/internal/format/spreadsheet"
)

func (d *Dialect) needsQuotes(cell string) bool {
	return spreadsheet.NeedsQuotes(cell) || strings.IndexByte(cell, d.Separator) >= 0 || strings.IndexByte(cell, d.Quote) >= 0 || d.isComment(cell)
}

// AppendCell appends the cell at an index of a row, in quotes if it needs them and the dialect has them. It fails if the
// dialect has no way to keep the cell whole.
func (d *Dialect) AppendCell(text []byte, index int, cell string) ([]byte, error) {
	if index > 0 {
		text = append(text, d.Separator)
	}
	quoted := d.Quote != 0 && d.needsQuotes(cell)
	if quoted {
		text = append(text, d.Quote)
	} else if d.Quote != 0 && d.Escape == 0 {
		return append(text, cell...), nil // Any byte that the loop below treats apart would have needed quotes.
	}
	for i := range len(cell) {
		c := cell[i]
		switch splits := !quoted && (c == d.Separator || c == '\n' || c == '\r'); {
		case splits && d.Escape == 0:
			return text, errors.New("a cell holds the separator or a line ending, and there is no quote or escape character")
		case splits || d.isEscape(c):
			text = append(text, d.Escape)
		case d.isQuote(c):
			text = append(text, c)
		}
		text = append(text, c)
	}
	if quoted {
		text = append(text, d.Quote)
	}
	return text, nil
}

// EndRow keeps the row text[start:] from being taken for a blank line, for an empty row if skipsEmpty, or for the header.
func (d *Dialect) EndRow(text []byte, start int, skipsEmpty bool, header string) []byte {
	row := text[start:]
	switch {
	case d.Quote == 0:
	case len(row) == 0 || skipsEmpty && len(bytes.TrimLeft(row, string(d.Separator))) == 0:
		return append(text, d.Quote, d.Quote)
	case string(row) != header || bytes.IndexByte(row, d.Separator) < 0:
	case row[0] == d.Quote:
		return slices.Insert(text, start, ' ')
	default:
		return slices.Insert(slices.Insert(text, start+bytes.IndexByte(row, d.Separator), d.Quote), start, d.Quote)
	}
	return text
}
