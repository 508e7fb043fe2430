package sdk

import (
	"github.com/penstock-go/penstock/internal/engine/op"
	"github.com/penstock-go/penstock/sdk/driver"
)

// The counters that steps keep by themselves.
const (
	// MetricEmitted counts the elements that a step has emitted, to any output.
	MetricEmitted = op.MetricEmitted
	// MetricDeadLetters counts the records sent to dead letters.
	MetricDeadLetters = op.MetricDeadLetters
	// MetricFutureRows counts the records of a stream that are dated more than MaxFuture ahead.
	MetricFutureRows = op.MetricFutureRows
	// MetricLateRows counts the rows that came too late to be used.
	MetricLateRows = op.MetricLateRows
	// MetricExpiredWindows counts the windows that late rows missed while they reached others, and the late rows that
	// a join, a frame or a session used after dropping state that they may have needed.
	MetricExpiredWindows = op.MetricExpiredWindows
	// MetricWindowlessRows counts the rows that are in no window, such as those between two sliding ones.
	MetricWindowlessRows = op.MetricWindowlessRows
	// MetricFailedRows counts the times that a row of a table was left out because a function failed on it.
	MetricFailedRows = op.MetricFailedRows
	// MetricUnmatchedDeletes counts the deletes of rows that a table did not have.
	MetricUnmatchedDeletes = op.MetricUnmatchedDeletes
)

// Counter is a sum, kept for each step that adds to it.
type Counter struct{ metric op.Metric }

// NewCounter returns the pipeline's counter of that name.
func NewCounter(p *Pipeline, name string) Counter {
	return Counter{op.NewMetric(p.engine(), name, driver.Counter)}
}

// Add adds n.
func (c Counter) Add(ctx *Context, n int64) { c.metric.Cell(ctx.engine()).Add(n) }

// Distribution keeps the count, sum, least and greatest of values.
type Distribution struct{ metric op.Metric }

// NewDistribution returns the pipeline's distribution of that name.
func NewDistribution(p *Pipeline, name string) Distribution {
	return Distribution{op.NewMetric(p.engine(), name, driver.Distribution)}
}

// Observe adds a value.
func (d Distribution) Observe(ctx *Context, v int64) { d.metric.Cell(ctx.engine()).Observe(v) }

// Gauge keeps the last value that each task set, and reports the greatest of them.
type Gauge struct{ metric op.Metric }

// NewGauge returns the pipeline's gauge of that name.
func NewGauge(p *Pipeline, name string) Gauge {
	return Gauge{op.NewMetric(p.engine(), name, driver.Gauge)}
}

// Set sets the value.
func (g Gauge) Set(ctx *Context, v int64) { g.metric.Cell(ctx.engine()).Set(v) }
