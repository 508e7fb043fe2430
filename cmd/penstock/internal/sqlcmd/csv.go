package sqlcmd

import (
	"strings"

	"github.com/penstock-go/penstock/internal/format/spreadsheet"
	"github.com/penstock-go/penstock/transforms/sql/row"
)

// appendCSV appends r as a line of CSV for people and spreadsheets. Values are written as by
// [row.AppendJSON], except that strings and times are not in JSON's quotes. NULL is an empty cell; an
// empty string, or a NULL alone in its row, is "". Text that a spreadsheet would run as a formula gets an apostrophe before it.
func appendCSV(dst []byte, columns []row.Column, r row.Row) []byte {
	for i, column := range columns {
		var cell string
		if column.Type.Kind.IsString() {
			cell = spreadsheet.Guard(r[i].Text())
		} else if !r[i].IsNull() {
			cell = strings.Trim(string(column.Type.AppendJSON(nil, r[i])), `"`)
		}
		if cell == "" && (!r[i].IsNull() || len(columns) == 1) || strings.Contains(cell, `"`) || spreadsheet.NeedsQuotes(cell) {
			cell = `"` + strings.ReplaceAll(cell, `"`, `""`) + `"`
		}
		if i > 0 {
			dst = append(dst, ',')
		}
		dst = append(dst, cell...)
	}
	return append(dst, '\n')
}
