package cmdline

import (
	"fmt"
	"log/slog"
	"time"

	"github.com/penstock-go/penstock/internal/plaintext"
	"github.com/penstock-go/penstock/sdk"
)

// printMetrics always shows the counters of rows that were set aside, so that none go unseen.
func (c *command) printMetrics(result *sdk.Result, all bool) {
	for _, m := range result.Metrics {
		if setAside := setAsideMetrics[m.Name]; all {
			_, _ = fmt.Fprintln(c.stderr, plaintext.Lines(formatMetric(m)))
		} else if setAside != "" && m.Value > 0 {
			_, _ = fmt.Fprintf(c.stderr, "%s: step %s: %s: %d\n", c.name, plaintext.Lines(m.Step), setAside, m.Value)
		}
	}
}

var setAsideMetrics = map[string]string{
	sdk.MetricDeadLetters:      "records sent to dead letters",
	sdk.MetricLateRows:         "rows too late for their windows",
	sdk.MetricExpiredWindows:   "windows or partners that late rows may have missed",
	sdk.MetricUnmatchedDeletes: "deletes of rows that were not there",
	sdk.MetricWindowlessRows:   "rows that are in no window",
	sdk.MetricFailedRows:       "times that a row of a table was left out because it failed",
	sdk.MetricFutureRows:       "rows dated far in the future",
}

const warnEvery = 10 * time.Second

// warner logs the counts of rows set aside while a job runs, since an endless job may never get to print them.
// It holds the count that it last logged for each step and metric.
type warner map[[2]string]int64

// warn logs a count when it is new, and whenever it has grown tenfold.
func (w warner) warn(log *slog.Logger, metrics []sdk.Metric) {
	for _, m := range metrics {
		if key := [2]string{m.Step, m.Name}; setAsideMetrics[m.Name] != "" && m.Value > 0 && m.Value/10 >= w[key] {
			w[key] = m.Value
			log.Warn(setAsideMetrics[m.Name], "step", m.Step, "count", m.Value)
		}
	}
}
