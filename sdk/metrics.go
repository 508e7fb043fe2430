package sdk

import (
	"errors"

	"github.com/penstock-go/penstock/sdk/driver"
)

// The counters that steps keep by themselves.
const (
	// MetricEmitted counts the elements that a step has emitted, to any output.
	MetricEmitted = "penstock_emitted"
	// MetricDeadLetters counts the records sent to dead letters.
	MetricDeadLetters = "penstock_dead_letters"
	// MetricFutureRows counts the records of a stream that are dated more than MaxFuture ahead.
	MetricFutureRows = "penstock_future_rows"
	// MetricLateRows counts the rows that came too late to be used.
	MetricLateRows = "penstock_late_rows"
	// MetricExpiredWindows counts the windows that late rows missed while they reached others, and the late rows that
	// a join, a frame or a session used after dropping state that they may have needed.
	MetricExpiredWindows = "penstock_expired_windows"
	// MetricWindowlessRows counts the rows that are in no window, such as those between two sliding ones.
	MetricWindowlessRows = "penstock_windowless_rows"
	// MetricFailedRows counts the times that a row of a table was left out because a function failed on it.
	MetricFailedRows = "penstock_failed_rows"
	// MetricUnmatchedDeletes counts the deletes of rows that a table did not have.
	MetricUnmatchedDeletes = "penstock_unmatched_deletes"
)

// metric indexes the cells of a Context.
type metric struct {
	index int
	name  string
	kind  driver.MetricKind
}

// Index 0 is left to the zero metric, which never gets a cell.
var (
	deadLetterMetric = metric{1, MetricDeadLetters, driver.Counter}
	futureRowMetric  = metric{2, MetricFutureRows, driver.Counter}
)

const kernelMetrics = 3

func newMetric(p *Pipeline, name string, kind driver.MetricKind) metric {
	m, ok := p.metrics[name]
	switch {
	case name == "":
		p.Errorf("a metric needs a name")
	case !ok:
		m = metric{kernelMetrics + len(p.metrics), name, kind}
		p.metrics[name] = m
	case m.kind != kind:
		p.Errorf("the name %q is taken by a metric of another kind", name)
	}
	return m
}

func (c *Context) cell(m metric) *driver.Cell {
	if m.index >= len(c.cells) || c.cells[m.index] == nil {
		c.addCell(m)
	}
	return c.cells[m.index]
}

func (c *Context) addCell(m metric) {
	if m.index == 0 {
		panic(errors.New("a metric is used that NewCounter, NewDistribution or NewGauge did not make"))
	}
	c.cells = pad(c.cells, m.index+1, nil)
	if m.kind == driver.Gauge {
		c.cells[m.index] = c.env.Metrics.Gauge(c.step.Name, m.name, c.env.Task)
	} else {
		c.cells[m.index] = c.env.Metrics.NewCell(c.step.Name, m.name, m.kind)
	}
}

// Counter is a sum, kept for each step that adds to it.
type Counter struct{ metric metric }

// NewCounter returns the pipeline's counter of that name.
func NewCounter(p *Pipeline, name string) Counter { return Counter{newMetric(p, name, driver.Counter)} }

// Add adds n.
func (c Counter) Add(ctx *Context, n int64) { ctx.cell(c.metric).Add(n) }

// Distribution keeps the count, sum, least and greatest of values.
type Distribution struct{ metric metric }

// NewDistribution returns the pipeline's distribution of that name.
func NewDistribution(p *Pipeline, name string) Distribution {
	return Distribution{newMetric(p, name, driver.Distribution)}
}

// Observe adds a value.
func (d Distribution) Observe(ctx *Context, v int64) { ctx.cell(d.metric).Observe(v) }

// Gauge keeps the last value that each task set, and reports the greatest of them.
type Gauge struct{ metric metric }

// NewGauge returns the pipeline's gauge of that name.
func NewGauge(p *Pipeline, name string) Gauge { return Gauge{newMetric(p, name, driver.Gauge)} }

// Set sets the value.
func (g Gauge) Set(ctx *Context, v int64) { ctx.cell(g.metric).Set(v) }
