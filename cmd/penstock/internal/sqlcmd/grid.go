package sqlcmd

import (
	"fmt"
	"strings"
	"time"

	"github.com/penstock-go/penstock/internal/cli/plaintext"
	"github.com/penstock-go/penstock/transforms/sql/row"
)

// widestColumn keeps one long value from padding every other row. The value itself is shown whole.
const widestColumn = 100

// grid lays rows out as a table. Its columns only ever widen.
type grid struct {
	columns []row.Column
	names   []string
	widths  []int
	// rows counts those that have been appended.
	rows int
}

func newGrid(columns []row.Column) *grid {
	g := &grid{columns: columns, widths: make([]int, len(columns))}
	for _, column := range columns {
		g.names = append(g.names, plaintext.Line(column.Name))
	}
	g.fit(g.names)
	return g
}

// cells returns the texts of a row, and makes room for them.
func (g *grid) cells(r row.Row) []string {
	cells := make([]string, len(g.columns))
	for i, column := range g.columns {
		cells[i] = plaintext.Line(string(column.Type.AppendText(nil, r[i], time.UTC)))
	}
	g.fit(cells)
	return cells
}

func (g *grid) fit(cells []string) {
	for i, cell := range cells {
		g.widths[i] = max(g.widths[i], min(displayWidth(cell), widestColumn))
	}
}

func (g *grid) appendRows(text []byte, lines [][]string, withHead bool) []byte {
	if withHead {
		text = g.appendRule(g.appendLine(g.appendRule(text, "┌", "┬", "┐"), g.names), "├", "┼", "┤")
	}
	for _, cells := range lines {
		text = g.appendLine(text, cells)
	}
	g.rows += len(lines)
	return text
}

func (g *grid) appendFoot(text []byte, summary string) []byte {
	return append(append(g.appendRule(text, "└", "┴", "┘"), summary...), '\n')
}

func (g *grid) appendLine(text []byte, cells []string) []byte {
	for i, cell := range cells {
		before, after := "", strings.Repeat(" ", max(g.widths[i]-displayWidth(cell), 0))
		if g.columns[i].Type.Kind.IsNumber() {
			before, after = after, before
		}
		text = append(text, "│ "+before+cell+after+" "...)
	}
	return append(text, "│\n"...)
}

func (g *grid) appendRule(text []byte, left, between, right string) []byte {
	for _, width := range g.widths {
		text, left = append(text, left+strings.Repeat("─", width+2)...), between
	}
	return append(text, right+"\n"...)
}

func countRows(n int) string {
	if n == 1 {
		return "1 row"
	}
	return fmt.Sprintf("%d rows", n)
}
