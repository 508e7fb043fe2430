package op

import (
	"errors"

	"github.com/penstock-go/penstock/internal/engine/batch"
	"github.com/penstock-go/penstock/internal/engine/graph"
	"github.com/penstock-go/penstock/sdk/driver"
)

// The counters that the engine keeps by itself. Package sdk describes them.
const (
	MetricEmitted          = "penstock_emitted"
	MetricDeadLetters      = "penstock_dead_letters"
	MetricFutureRows       = "penstock_future_rows"
	MetricLateRows         = "penstock_late_rows"
	MetricExpiredWindows   = "penstock_expired_windows"
	MetricWindowlessRows   = "penstock_windowless_rows"
	MetricFailedRows       = "penstock_failed_rows"
	MetricUnmatchedDeletes = "penstock_unmatched_deletes"
)

// Metric is a metric of a pipeline. Each operator that touches it gets a cell of its own.
type Metric struct {
	// index is that of the cell in a Context. Index 0 is left to the zero Metric, which never gets a cell.
	index int
	name  string
	kind  driver.MetricKind
}

var (
	deadLetterMetric = Metric{1, MetricDeadLetters, driver.Counter}
	// FutureRows counts under [MetricFutureRows].
	FutureRows = Metric{2, MetricFutureRows, driver.Counter}
)

const fixedMetrics = 3

// metrics are those of one pipeline, by name.
type metrics map[string]Metric

// NewMetric returns the pipeline's metric of a name.
func NewMetric(p *graph.Pipeline, name string, kind driver.MetricKind) Metric {
	all := graph.Shared[metrics](p)
	if *all == nil {
		*all = metrics{}
	}
	m, ok := (*all)[name]
	switch {
	case name == "":
		p.Errorf("a metric needs a name")
	case !ok:
		m = Metric{fixedMetrics + len(*all), name, kind}
		(*all)[name] = m
	case m.kind != kind:
		p.Errorf("the name %q is taken by a metric of another kind", name)
	}
	return m
}

// Cell returns an operator's cell of the metric.
func (m *Metric) Cell(ctx *Context) *driver.Cell {
	if m.index >= len(ctx.cells) || ctx.cells[m.index] == nil {
		ctx.addCell(m)
	}
	return ctx.cells[m.index]
}

func (c *Context) addCell(m *Metric) {
	if m.index == 0 {
		panic(errors.New("a metric is used that NewCounter, NewDistribution or NewGauge did not make"))
	}
	c.cells = batch.Pad(c.cells, m.index+1, nil)
	if m.kind == driver.Gauge {
		c.cells[m.index] = c.env.Metrics.Gauge(c.step.Name, m.name, c.env.Task)
	} else {
		c.cells[m.index] = c.env.Metrics.NewCell(c.step.Name, m.name, m.kind)
	}
}
