package sdk

import (
	"context"

	"github.com/penstock-go/penstock/sdk/driver"
)

// Runner runs pipelines.
type Runner interface {
	// Run builds a pipeline and runs it until its inputs end, a step fails or ctx ends.
	Run(ctx context.Context, build func(*Pipeline)) (*Result, error)
}

// Metric is the value of one metric in one step.
type Metric = driver.Metric

// Result is what a run leaves to report.
type Result struct {
	// JobID is the engine's name for the job, where it has one.
	JobID string
	// Detached says that the job was left running.
	Detached bool
	// Stopped says that the job was stopped before its end, at a checkpoint from which it can go on.
	Stopped bool
	// Metrics are sorted by step and name. An engine that repeats work after a failure may count it twice.
	Metrics []Metric
}

// Metric returns a metric merged over all steps. It is zero if no step has touched it.
func (r *Result) Metric(name string) Metric {
	total, found := Metric{Name: name}, false
	for _, m := range r.Metrics {
		switch {
		case m.Name != name:
		case found:
			total.Merge(m)
		default:
			total, found = m, true
			total.Step = ""
		}
	}
	return total
}

// Counter returns the total of a counter over all steps.
func (r *Result) Counter(name string) int64 { return r.Metric(name).Value }
