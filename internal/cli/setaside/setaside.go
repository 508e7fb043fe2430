// Package setaside tells the user of rows that a job has left out, or has used with a doubt.
package setaside

import (
	"log/slog"
	"sync"

	"github.com/penstock-go/penstock/sdk"
)

var meanings = map[string]string{
	sdk.MetricDeadLetters:      "records sent to dead letters",
	sdk.MetricLateRows:         "rows too late for their windows",
	sdk.MetricExpiredWindows:   "windows or partners that late rows may have missed",
	sdk.MetricUnmatchedDeletes: "deletes of rows that were not there",
	sdk.MetricWindowlessRows:   "rows that are in no window",
	sdk.MetricFailedRows:       "times that a row of a table was left out because it failed",
	sdk.MetricFutureRows:       "rows dated far in the future",
}

// Meaning says what a metric counts. It is empty for one that has nothing to warn of.
func Meaning(m sdk.Metric) string {
	if m.Value <= 0 {
		return ""
	}
	return meanings[m.Name]
}

// Warner logs counts while a job runs, since an endless job may never get to print them. It logs a count when it
// is new, and whenever it has grown tenfold. The zero Warner is ready, and any goroutine may use it.
type Warner struct {
	mu sync.Mutex
	// counts are by step and metric.
	counts map[[2]string]count
}

type count struct{ total, logged int64 }

// Set takes the totals of a job's metrics.
func (w *Warner) Set(log *slog.Logger, metrics []sdk.Metric) { w.take(log, metrics, false) }

// Add takes what has been counted since the last call.
func (w *Warner) Add(log *slog.Logger, metrics []sdk.Metric) { w.take(log, metrics, true) }

func (w *Warner) take(log *slog.Logger, metrics []sdk.Metric, add bool) {
	w.mu.Lock()
	defer w.mu.Unlock()
	if w.counts == nil {
		w.counts = map[[2]string]count{}
	}
	for _, m := range metrics {
		meaning, key := Meaning(m), [2]string{m.Step, m.Name}
		if meaning == "" {
			continue
		}
		c := w.counts[key]
		if add {
			m.Value += c.total
		}
		c.total = m.Value
		if c.total/10 >= c.logged {
			c.logged = c.total
			log.Warn(meaning, "step", m.Step, "count", c.total)
		}
		w.counts[key] = c
	}
}
