//go:build unix

package growth

import (
	"context"
	"errors"
	"runtime"
	"strconv"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/penstock-go/penstock/internal/testing/cputime"
	"github.com/penstock-go/penstock/runners/direct"
	"github.com/penstock-go/penstock/sdk"
	"github.com/penstock-go/penstock/transforms/sql"
	"github.com/penstock-go/penstock/transforms/sql/row"
	"github.com/penstock-go/penstock/transforms/table"
)

const (
	// A case gets the least N that takes measurable time, so one whose output is quadratic stays small.
	measurable = 5 * time.Millisecond
	firstRows  = 50
	// slack is how much more than the input or the output the time may grow.
	slack = 1.3
	// attempts is how often a case that is over gets measured. The best pair of runs counts.
	attempts = 4
)

// usage is what a run has taken and given.
type usage struct {
	cpu            time.Duration
	changes, bytes int64
}

// ratios returns how many times more time and output u has than base.
func (u usage) ratios(base usage) (cpu, changes, bytes float64) {
	return float64(u.cpu) / float64(base.cpu), float64(u.changes) / float64(max(base.changes, 1)), float64(u.bytes) / float64(max(base.bytes, 1))
}

// excess is above 1 if u, with ten times the rows, has taken too long.
func (u usage) excess(base usage) float64 {
	cpu, changes, bytes := u.ratios(base)
	return cpu / (slack * max(10, changes, bytes))
}

type output struct{ changes, bytes atomic.Int64 }

// build adds a case over n rows. The output of an INSERT is not counted, so that must be linear.
func (c testCase) build(p *sdk.Pipeline, n int, out *output) {
	jobs, err := c.shape.session(p, c.query, n).Prepare(strings.ReplaceAll(c.query, "{long}", strconv.Itoa(n/4+1)))
	if err != nil {
		p.Errorf("%w", err)
		return
	}
	if jobs[0].Kind() == sql.InsertJob {
		jobs[0].Build(p)
		return
	}
	table.Filter(jobs[0].Table(p), func(r row.Row) bool {
		size := 0
		for _, v := range r {
			size += 8 + len(v.Text())
		}
		out.changes.Add(1)
		out.bytes.Add(int64(size))
		return false
	})
}

var errRunaway = errors.New("the run has taken far too long")

// run measures a case on one worker, less the time that any run of it takes. It stops as soon as giveUp says so.
func (c testCase) run(b *testing.B, n int, idle time.Duration, giveUp func(usage) bool) usage {
	ctx, cancel := context.WithCancelCause(b.Context())
	defer cancel(nil)
	runtime.GC()
	start, out := cputime.Used(), new(output)
	used := func() usage { return usage{cputime.Used() - start - idle, out.changes.Load(), out.bytes.Load()} }
	go func() {
		for {
			select {
			case <-ctx.Done():
				return
			case <-time.After(50 * time.Millisecond):
				if giveUp(used()) {
					cancel(errRunaway)
				}
			}
		}
	}()
	_, err := direct.Run(ctx, func(p *sdk.Pipeline) { c.build(p, n, out) }, direct.Parallelism(1), direct.BatchInterval(time.Second))
	if err != nil && !errors.Is(context.Cause(ctx), errRunaway) {
		b.Fatalf("%v\n%s", err, c.query)
	}
	return used()
}

func (c testCase) measure(b *testing.B) {
	never := func(usage) bool { return false }
	n, idle := firstRows, min(c.run(b, 1, 0, never).cpu, c.run(b, 1, 0, never).cpu)
	small := c.run(b, n, idle, never)
	for small.cpu < measurable {
		n *= 2
		small = c.run(b, n, idle, never)
	}
	runaway := func(base usage) func(usage) bool { return func(u usage) bool { return u.excess(base) > 3 } }
	large := c.run(b, 10*n, idle, runaway(small))
	for attempt := 1; attempt < attempts && large.excess(small) > 1 && !runaway(small)(large); attempt++ {
		base := c.run(b, n, idle, never)
		base.cpu = max(base.cpu, measurable)
		if again := c.run(b, 10*n, idle, runaway(base)); again.excess(base) < large.excess(small) {
			small, large = base, again
		}
	}
	cpu, changes, bytes := large.ratios(small)
	if large.excess(small) > 1 {
		b.Errorf("from %d rows to %d, CPU time grows at least %.1f times, changes %.1f and bytes %.1f\n%s", n, 10*n, cpu, changes, bytes, c.query)
	}
	for unit, value := range map[string]float64{"ns/op": 0, "N": float64(n), "cpu-x": cpu, "changes-x": changes, "bytes-x": bytes} {
		b.ReportMetric(value, unit)
	}
}

func BenchmarkGrowth(b *testing.B) {
	for _, c := range cases() {
		b.Run(c.name+"/"+c.shape.name, func(b *testing.B) {
			for b.Loop() {
				c.measure(b)
			}
		})
	}
}
