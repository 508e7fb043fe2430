package sqlcmd

import (
	"bufio"
	"io"
	"runtime/debug"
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
	// They also take no more than this share of the memory limit, at valueBytes and its text for each value.
	holdShare, valueBytes = 8, 32
)

// finalTable prints the rows that a query ends with.
type finalTable struct {
	job        *sql.Job
	format     string
	onTerminal bool
	order      func(a, b row.Row) int

	mu        sync.Mutex
	out       *bufio.Writer
	grid      *grid
	held      []row.Row
	heldBytes int
	timer     *time.Timer
	started   bool
}

func newFinalTable(job *sql.Job, format string, out io.Writer) *finalTable {
	_, onTerminal := terminalOf(out)
	return &finalTable{job: job, format: format, onTerminal: onTerminal, order: orderOf(job), out: bufio.NewWriterSize(out, 1<<16), grid: newGrid(job.Columns())}
}

func (f *finalTable) build(p *sdk.Pipeline) {
	result := f.job.Table(p)
	rows := table.ToFinal(result, sdk.Named("Result"))
	if !result.AppendOnly() || f.job.Compare() != nil {
		f.buildSorted(p, rows)
		return
	}
	receive(rows, &f.mu, func(_ *sdk.Context, rows []row.Row) error {
		for _, r := range rows {
			for _, v := range r {
				f.heldBytes += valueBytes + len(v.Text())
			}
		}
		f.held = append(f.held, rows...)
		if len(f.held) >= holdRows || int64(f.heldBytes) > debug.SetMemoryLimit(-1)/holdShare {
			return f.flush()
		}
		if f.timer == nil {
			f.timer = time.AfterFunc(holdFor, f.flushLate)
		}
		return nil
	})
}

// buildSorted prints rows in order once they have all come, and a table's columns as wide as any of them needs.
func (f *finalTable) buildSorted(p *sdk.Pipeline, rows sdk.PCollection[row.Row]) {
	if f.format != "jsonl" && f.format != "csv" {
		receive(rows, &f.mu, func(_ *sdk.Context, rows []row.Row) error {
			for _, r := range rows {
				f.grid.cells(r)
			}
			return nil
		})
	}
	defer p.Scope("Sorted")()
	receive(f.job.Sort(rows), &f.mu, func(_ *sdk.Context, rows []row.Row) error { return f.print(rows) })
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
	slices.SortFunc(f.held, f.order)
	err := f.print(f.held)
	clear(f.held)
	f.held, f.heldBytes = f.held[:0], 0
	return err
}

func (f *finalTable) print(rows []row.Row) error {
	columns := f.job.Columns()
	var lines [][]string
	for _, r := range rows {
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
	for i := range lines {
		f.write(f.grid.appendRows(f.out.AvailableBuffer(), lines[i:i+1], !f.started))
		f.started = true
	}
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
