package sql_test

import (
	"context"
	"io"
	"path/filepath"
	"slices"
	"sync/atomic"
	"testing"
	"time"

	"github.com/penstock-go/penstock/internal/memo"
	"github.com/penstock-go/penstock/runners/direct"
	"github.com/penstock-go/penstock/sdk"
	"github.com/penstock-go/penstock/sdk/sdktest"
	"github.com/penstock-go/penstock/transforms"
	"github.com/penstock-go/penstock/transforms/sql"
	"github.com/penstock-go/penstock/transforms/sql/connector"
	"github.com/penstock-go/penstock/transforms/sql/row"
	"github.com/penstock-go/penstock/transforms/table"
)

const countedRows = 40

// counter reads the numbers from next up to allowed, and then waits unless that is all.
type counter struct{ next, allowed int64 }

func (c *counter) Read(_ context.Context, fetch *sdk.Fetch[connector.Record]) error {
	for ; c.next < c.allowed; c.next++ {
		fetch.Add(connector.Record{Row: row.Row{row.IntValue(c.next)}})
	}
	if c.next == countedRows {
		return io.EOF
	}
	return nil
}

func (c *counter) Position() int64 { return c.next }
func (c *counter) Close() error    { return nil }

// countingJob joins three counters. It reads them up to allowed, and counts their records in read.
func countingJob(streams bool, sizes map[string]int64, allowed int64, read *atomic.Int64, sums *sdktest.Collector[int64]) func(*sdk.Pipeline) {
	source := func(of connector.Table) (connector.Source, error) {
		return connector.Source{
			Finite: !streams,
			Estimate: func(context.Context) (connector.Statistics, error) {
				return connector.Statistics{Rows: sizes[of.Name]}, nil
			},
			Read: func(p *sdk.Pipeline, _ connector.Scan) sdk.PCollection[connector.Record] {
				return transforms.Map(sdk.Read(p, sdk.Source[int, int64, connector.Record]{
					Unbounded: streams, Finite: streams,
					Splits: func(context.Context) ([]int, error) { return []int{0}, nil },
					Open: func(_ context.Context, _ int, from int64) (sdk.Reader[int64, connector.Record], error) {
						return &counter{from, allowed}, nil
					},
				}, sdk.Named("Count")), func(r connector.Record) connector.Record {
					read.Add(1)
					return r
				})
			},
		}, nil
	}
	return func(p *sdk.Pipeline) {
		sums.Collect(table.ToAppend(sql.Query[int64](p, sql.NewSession(connector.Connector{Name: "counter", Source: source}), `
			CREATE TABLE a (n BIGINT) WITH ('connector' = 'counter'); CREATE TABLE b LIKE a; CREATE TABLE c LIKE a;
			SELECT a.n + b.n + c.n FROM a, b, c WHERE a.n = c.n AND b.n = 39 - c.n`)))
	}
}

func TestAJobResumesWithThePlanThatItHas(t *testing.T) {
	for name, test := range map[string]struct{ streams, firstPlan, savepoint bool }{
		"statistics that have drifted":    {},
		"the same from a savepoint":       {savepoint: true},
		"the best plan of a stream":       {streams: true},
		"the first plan of a stream":      {streams: true, firstPlan: true, savepoint: true},
		"the first plan of a bounded job": {firstPlan: true},
	} {
		t.Run(name, func(t *testing.T) {
			var sums sdktest.Collector[int64]
			var read atomic.Int64
			build := countingJob(test.streams, map[string]int64{"a": 1, "b": 1e6, "c": 1e3}, countedRows/4, &read, &sums)
			if test.firstPlan {
				// The runner keeps no notes then, like the first release.
				build = (&memo.Memo{Recall: func() memo.Past { return memo.Past{Saved: func(string) bool { return true }} }}).Attach(build)
			}
			opts := []direct.Option{direct.Checkpoints(t.TempDir(), time.Hour)}
			job, err := direct.New(opts...).Start(t.Context(), build)
			for err == nil && read.Load() == 0 {
				err = job.Checkpoint(t.Context())
			}
			if path := filepath.Join(t.TempDir(), "saved"); err == nil && test.savepoint {
				err, opts = job.Savepoint(t.Context(), path), []direct.Option{direct.Checkpoints(t.TempDir(), time.Hour), direct.FromSavepoint(path)}
			}
			if err != nil {
				t.Fatal(err)
			}
			job.Stop()
			<-job.Done()
			read.Store(0)
			build = countingJob(test.streams, map[string]int64{"a": 1e6, "b": 1, "c": 1e3}, countedRows, &read, &sums)
			if _, err := direct.Run(t.Context(), build, opts...); err != nil {
				t.Fatal(err)
			}
			if read.Load() >= 3*countedRows {
				t.Error("all the records were read again")
			}
			if got := slices.Sorted(slices.Values(sums.Values())); len(got) != countedRows || got[0] != 39 || got[countedRows-1] != 78 {
				t.Errorf("the sums are %v, want those from 39 to 78", got)
			}
		})
	}
}
