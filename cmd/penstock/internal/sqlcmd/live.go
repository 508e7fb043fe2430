package sqlcmd

import (
	"bytes"
	"fmt"
	"io"
	"log"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/penstock-go/penstock/cmd/penstock/internal/cli"
	"github.com/penstock-go/penstock/sdk"
	"github.com/penstock-go/penstock/transforms/sql"
	"github.com/penstock-go/penstock/transforms/sql/connector"
	"github.com/penstock-go/penstock/transforms/sql/row"
	"github.com/penstock-go/penstock/transforms/table"
)

const (
	frameEvery = 100 * time.Millisecond
	// frameLines are those of a frame that are not rows, with the one that the cursor rests on.
	frameLines = 6
	// keptRows is how many of the latest rows are kept of a result that only grows.
	keptRows = 10_000
)

// liveTable redraws a query's result in place as it changes, and prints it whole at the end.
type liveTable struct {
	job            *sql.Job
	stdout, stderr io.Writer
	size           func() (columns, rows int)

	mu   sync.Mutex
	grid *grid
	// A result that only grows and has no order is in latest. Any other is in counts.
	latest []row.Row
	counts map[row.Key]int
	total  int
	// open holds the changes of the newest tick until they are all there.
	open          []connector.Record
	tick, settled sdk.Time
	arriving      bool

	// drawn is the number of lines that the next frame replaces.
	drawn       int
	stale, over bool
}

func newLiveTable(job *sql.Job, stdout, stderr io.Writer, size func() (columns, rows int)) *liveTable {
	return &liveTable{job: job, stdout: stdout, stderr: stderr, size: size, grid: newGrid(job.Columns()), settled: sdk.MinTime, stale: true}
}

func (l *liveTable) build(p *sdk.Pipeline) {
	result := l.job.Table(p)
	if result.AppendOnly() && l.job.Compare() == nil {
		receive(table.ToAppend(result, sdk.Named("Result")), &l.mu, func(ctx *sdk.Context, rows []row.Row) error {
			ctx.Select(len(rows) - 1)
			l.latest = append(l.latest, rows...)
			l.latest = l.latest[max(len(l.latest)-keptRows, 0):]
			l.total, l.settled, l.stale = l.total+len(rows), max(l.settled, ctx.Due()), true
			return nil
		})
		return
	}
	l.counts = map[row.Key]int{}
	receive(table.ToRetractions(result, table.InOrder(), sdk.Named("Result")), &l.mu, func(ctx *sdk.Context, changes []table.Change[row.Row]) error {
		for i, change := range changes {
			ctx.Select(i)
			if ctx.Time() != l.tick {
				l.settle()
			}
			l.open, l.tick, l.arriving = append(l.open, connector.Record{Op: change.Op, Row: change.Row}), ctx.Time(), true
		}
		return nil
	})
}

func (l *liveTable) settle() {
	for _, change := range l.open {
		key, weight := row.KeyOf(change.Row...), 1
		if change.Op == table.Delete {
			weight = -1
		}
		l.counts[key] += weight
		if l.counts[key] == 0 {
			delete(l.counts, key)
		}
		l.total, l.settled, l.stale = l.total+weight, l.tick, true
	}
	l.open = nil
}

// start draws frames until the function that it returns is called.
func (l *liveTable) start() (stop func()) {
	logged := log.Writer()
	log.SetOutput(l)
	done := make(chan struct{})
	var drawing sync.WaitGroup
	drawing.Go(func() {
		// After a slow frame the pause is longer, so that a large table leaves time for the query.
		for pause := frameEvery; ; {
			select {
			case <-done:
				return
			case <-time.After(pause):
				began := time.Now()
				l.redraw()
				pause = max(frameEvery, 4*time.Since(began))
			}
		}
	})
	return func() {
		close(done)
		drawing.Wait()
		log.SetOutput(logged)
	}
}

func (l *liveTable) redraw() {
	l.mu.Lock()
	defer l.mu.Unlock()
	// One task puts out a tick's changes in one go, so a tick that has been quiet for a frame is whole.
	if !l.arriving {
		l.settle()
	}
	l.arriving = false
	if !l.stale || l.over {
		return
	}
	_, height := l.size()
	rows := l.visible(max(height-frameLines, 1))
	summary := l.summary(len(rows))
	if int64(l.settled) > cli.FirstTick && int64(l.settled) < cli.LastTick {
		summary += ", as of " + strings.Trim(string(cli.AppendTick(nil, l.settled)), `"`)
	}
	frame := l.render(rows, summary+"; Ctrl-C stops")
	// Wrapping is off while it is drawn, since a line that wrapped could not be counted.
	_, _ = fmt.Fprintf(l.stdout, "%s\x1b[?7l%s\x1b[?7h", l.erase(), frame)
	l.drawn, l.stale = bytes.Count(frame, []byte("\n")), false
}

// visible returns at most so many rows: the latest, or else the first in order.
func (l *liveTable) visible(most int) []row.Row {
	if l.counts == nil {
		return l.latest[max(len(l.latest)-most, 0):]
	}
	order := orderOf(l.job)
	var rows []row.Row
	trim := func() {
		slices.SortFunc(rows, order)
		rows = rows[:min(len(rows), most)]
	}
	for key, count := range l.counts {
		for r := key.AppendTo(nil); count > 0; count-- {
			rows = append(rows, r)
			if len(rows) > 2*most {
				trim()
			}
		}
	}
	trim()
	return rows
}

func (l *liveTable) summary(shown int) string {
	switch {
	case shown == l.total:
		return countRows(l.total)
	case l.counts == nil:
		return fmt.Sprintf("the last %d of %d rows", shown, l.total)
	}
	return fmt.Sprintf("the first %d of %d rows", shown, l.total)
}

func (l *liveTable) render(rows []row.Row, summary string) []byte {
	lines := make([][]string, len(rows))
	for i, r := range rows {
		lines[i] = l.grid.cells(r)
	}
	return l.grid.appendFoot(l.grid.appendRows(nil, lines, true), summary)
}

// erase returns what takes the frame off the screen.
func (l *liveTable) erase() string {
	if l.drawn == 0 {
		return ""
	}
	text := fmt.Sprintf("\r\x1b[%dA\x1b[J", l.drawn)
	l.drawn, l.stale = 0, true
	return text
}

// Write puts a message on standard error, above the next frame.
func (l *liveTable) Write(message []byte) (int, error) {
	l.mu.Lock()
	defer l.mu.Unlock()
	_, _ = io.WriteString(l.stdout, l.erase())
	return l.stderr.Write(message)
}

func (l *liveTable) finish() error {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.settle()
	rows := l.visible(l.total)
	if len(rows) == l.total {
		slices.SortFunc(rows, orderOf(l.job))
	}
	l.over, l.grid = true, newGrid(l.job.Columns())
	_, err := fmt.Fprintf(l.stdout, "%s%s", l.erase(), l.render(rows, l.summary(len(rows))))
	return err
}
