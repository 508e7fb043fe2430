package cmdline

import (
	"fmt"
	"io"
	"os"
	"slices"
	"time"

	"golang.org/x/term"

	"github.com/penstock-go/penstock/runners/direct"
	"github.com/penstock-go/penstock/sdk"
	"github.com/penstock-go/penstock/sdk/driver"
)

const (
	progressEvery = 500 * time.Millisecond
	clearLine     = "\r\x1b[K"
)

func isTerminal(w io.Writer) bool {
	file, ok := w.(*os.File)
	return ok && term.IsTerminal(int(file.Fd()))
}

// showProgress keeps a line of progress up to date on a terminal until the job ends. It leaves the line out if the
// pipeline may print to a terminal itself.
func showProgress(job *direct.Job, terminal io.Writer, stdoutIsTerminal bool) {
	prints := func(step *driver.Step) bool { return step.Needs.Launcher && step.Kind != driver.Source }
	if stdoutIsTerminal && slices.ContainsFunc(job.Graph().Steps, prints) {
		return
	}
	ticker := time.NewTicker(progressEvery)
	defer ticker.Stop()
	for started, erase := time.Now(), ""; ; erase = clearLine {
		select {
		case <-ticker.C:
			_, _ = fmt.Fprint(terminal, clearLine, progressLine(job.Graph(), job.Metrics(), job.Watermark(), time.Since(started)))
		case <-job.Done():
			_, _ = fmt.Fprint(terminal, erase)
			return
		}
	}
}

func progressLine(graph *driver.Graph, metrics []sdk.Metric, watermark sdk.Time, elapsed time.Duration) string {
	// A source that feeds another lists its splits, which are not records.
	records := map[string]bool{}
	for _, step := range graph.Steps {
		records[step.Name] = step.Kind == driver.Source
		if records[step.Name] && len(step.Inputs) > 0 {
			records[step.Inputs[0].Producer.Name] = false
		}
	}
	var read int64
	for _, m := range metrics {
		if m.Name == sdk.MetricEmitted && records[m.Step] {
			read += m.Value
		}
	}
	line := fmt.Sprintf("%v  %d read, %.0f/s", elapsed.Round(time.Second), read, float64(read)/elapsed.Seconds())
	if watermark > sdk.MinTime && watermark < sdk.MaxTime {
		line += fmt.Sprintf("  watermark %v", watermark)
	}
	return line
}

func formatMetric(m sdk.Metric) string {
	if m.Kind == driver.Distribution {
		return fmt.Sprintf("%s %s: count %d, sum %d, min %d, max %d", m.Step, m.Name, m.Count, m.Value, m.Min, m.Max)
	}
	return fmt.Sprintf("%s %s: %d", m.Step, m.Name, m.Value)
}
