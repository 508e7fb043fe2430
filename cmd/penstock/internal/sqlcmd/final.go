package sqlcmd

import (
	"bufio"
	"io"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/penstock-go/penstock/internal/cli/plaintext"
	"github.com/penstock-go/penstock/sdk"
	"github.com/penstock-go/penstock/transforms/sql"
	"github.com/penstock-go/penstock/transforms/sql/row"
	"github.com/penstock-go/penstock/transforms/table"
)

// Rows that are final as they come, and are in no order, are held no longer than this and in no greater number.
// So a small result is sorted, a large one needs no memory, and an endless one shows.
const (
	holdFor  = time.Second
	holdRows = 1 << 16
)

// finalTable prints the rows that a query ends with.
type finalTable struct {
	job        *sql.Job
	format     string
	onTerminal bool
	order      func(a, b row.Row) int

	mu      sync.Mutex
	out     *bufio.Writer
	grid    *grid
	held    []row.Row
	timer   *time.Timer
	started bool
}

func newFinalTable(job *sql.Job, format string, out io.Writer) *finalTable {
	_, onTerminal := terminalOf(out)
	return &finalTable{job: job, format: format, onTerminal: onTerminal, order: orderOf(job), out: bufio.NewWriterSize(out, 1<<16), grid: newGrid(job.Columns())}
}

func (f *finalTable) build(p *sdk.Pipeline) {
	result := f.job.Table(p)
	passes := result.AppendOnly() && f.job.Compare() == nil
	receive(table.ToFinal(result, sdk.Named("Result")), &f.mu, func(_ *sdk.Context, rows []row.Row) error {
		f.held = append(f.held, rows...)
		if passes && len(f.held) >= holdRows {
			return f.flush()
		}
		if passes && f.timer == nil {
			f.timer = time.AfterFunc(holdFor, f.flushLate)
		}
		return nil
	})
}

func (f *finalTable) flushLate() {
	f.mu.Lock()
	defer f.mu.Unlock()
	if f.timer != nil {
		f.timer = nil
		_ = f.flush() // The writer keeps its error for the next flush.
	}
}

func (f *finalTable) flush() error {
	columns := f.job.Columns()
	slices.SortFunc(f.held, f.order)
	var lines [][]string
	for _, r := range f.held {
		switch f.format {
		case "jsonl":
			f.write(append(appendJSON(f.out.AvailableBuffer(), columns, r), '\n'))
		case "csv":
			f.startCSV()
			f.writeCSV(columns, r)
		default:
			lines = append(lines, f.grid.cells(r))
		}
	}
	if len(lines) > 0 {
		f.write(f.grid.appendRows(nil, lines, !f.started))
		f.started = true
	}
	f.held = f.held[:0]
	return f.out.Flush()
}

func (f *finalTable) write(text []byte) { _, _ = f.out.Write(text) } // Flush returns the error.

func (f *finalTable) startCSV() {
	if f.started {
		return
	}
	f.started = true
	var columns []row.Column
	var names row.Row
	for _, column := range f.job.Columns() {
		columns, names = append(columns, row.Column{Type: row.Of(row.VarChar)}), append(names, row.TextValue(column.Name))
	}
	f.writeCSV(columns, names)
}

func (f *finalTable) writeCSV(columns []row.Column, r row.Row) {
	line := appendCSV(f.out.AvailableBuffer(), columns, r)
	if f.onTerminal {
		line = []byte(plaintext.Line(strings.TrimSuffix(string(line), "\n")) + "\n")
	}
	f.write(line)
}

func (f *finalTable) finish() error {
	f.mu.Lock()
	defer f.mu.Unlock()
	if err := f.flush(); err != nil {
		return err
	}
	switch f.format {
	case "jsonl":
	case "csv":
		f.startCSV()
	default:
		f.write(f.grid.appendFoot(f.grid.appendRows(nil, nil, !f.started), countRows(f.grid.rows)))
	}
	return f.out.Flush()
}

func (f *finalTable) stop() {
	f.mu.Lock()
	defer f.mu.Unlock()
	if f.timer != nil {
		f.timer.Stop()
		f.timer = nil
	}
}
