package sql_test

import (
	"context"
	"flag"
	"io"
	"slices"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"

	"github.com/penstock-go/penstock/runners/direct"
	"github.com/penstock-go/penstock/sdk"
	"github.com/penstock-go/penstock/sdk/sdktest"
	"github.com/penstock-go/penstock/transforms/sql"
	"github.com/penstock-go/penstock/transforms/table"
)

var recordZones = flag.Bool("record-zones", false, "write the savepoint of windows in a zone anew")

// The savepoint is from the first release, in the middle of a summer day. It must stay, and so must the queries.
const (
	zonesSavepoint     = "testdata/zones.savepoint"
	zoneRows, zonesCut = 400, 250
)

type visit struct{ At time.Time }

func visitAt(n int) visit {
	return visit{time.Date(2025, time.July, 9, 0, 0, 0, 0, time.UTC).Add(time.Duration(n*7+n%3*2) * time.Minute)}
}

// visitReader waits for ever at an end before zoneRows.
type visitReader struct{ next, end int }

func (r *visitReader) Read(ctx context.Context, fetch *sdk.Fetch[visit]) error {
	switch r.next {
	case zoneRows:
		return io.EOF
	case r.end:
		<-ctx.Done()
		return ctx.Err()
	}
	for ; r.next < r.end; r.next++ {
		fetch.Add(visitAt(r.next))
	}
	return nil
}

func (r *visitReader) Position() int { return r.next }
func (*visitReader) Close() error    { return nil }

func zonedQueries(end int, results *sdktest.Collector[sdktest.Stamped[string]]) func(*sdk.Pipeline) {
	return func(p *sdk.Pipeline) {
		s := sql.NewSession()
		sql.RegisterStream(s, "visits", sdk.Read(p, sdk.Source[int, int, visit]{
			Unbounded: true,
			Splits:    func(context.Context) ([]int, error) { return []int{0}, nil },
			Open: func(_ context.Context, _, from int) (sdk.Reader[int, visit], error) {
				return &visitReader{from, end}, nil
			},
		}, sdk.EventTime(func(v visit) time.Time { return v.At }, 0), sdk.IdleAfter(-1), sdk.Named("Visits")), sql.TimeColumn("at"))
		s.Exec(p, "SET 'table.local-time-zone' = 'America/New_York'")
		for _, windows := range []string{
			"TUMBLE(TABLE visits, DESCRIPTOR(at), INTERVAL '1' HOUR)",
			"TUMBLE(TABLE visits, DESCRIPTOR(at), INTERVAL '1' DAY)",
			"HOP(TABLE visits, DESCRIPTOR(at), INTERVAL '30' MINUTE, INTERVAL '2' HOUR)",
			"CUMULATE(TABLE visits, DESCRIPTOR(at), INTERVAL '1' HOUR, INTERVAL '1' DAY)",
			"SESSION(TABLE visits, DESCRIPTOR(at), INTERVAL '5' MINUTE)",
		} {
			const bounds = "SELECT CAST(window_start AS STRING) || CAST(window_end AS STRING) || "
			queries := []string{
				bounds + "CAST(COUNT(*) AS STRING) FROM " + windows + " GROUP BY window_start, window_end",
				bounds + "CAST(at AS STRING) FROM " + windows + " QUALIFY ROW_NUMBER() OVER (PARTITION BY window_start, window_end ORDER BY at) = 1",
			}
			if windows[0] == 'S' {
				queries = queries[:1] // That release held a ranking of sessions for an hour, which this one does not.
			}
			for _, query := range queries {
				results.Collect(sdktest.WithStamps(table.ToAppend(sql.Query[string](p, s, query))))
			}
		}
	}
}

func TestWindowsOfAZoneResumeFromTheFirstRelease(t *testing.T) {
	cut := sdk.TimeOf(visitAt(zonesCut - 1).At)
	if *recordZones {
		saveZones(t, cut)
	}
	resultsFrom := func(from sdk.Time, opts ...direct.Option) (texts []string) {
		var results sdktest.Collector[sdktest.Stamped[string]]
		if _, err := direct.Run(t.Context(), zonedQueries(zoneRows, &results), opts...); err != nil {
			t.Fatal(err)
		}
		for _, result := range results.Values() {
			if result.Stamp.Due >= from {
				texts = append(texts, result.Value)
			}
		}
		slices.Sort(texts)
		return texts
	}
	want, got := resultsFrom(cut), resultsFrom(sdk.MinTime, direct.Checkpoints(t.TempDir(), time.Hour), direct.FromSavepoint(zonesSavepoint))
	if len(want) == 0 || !slices.Equal(got, want) {
		t.Errorf("the results after the savepoint (-undisturbed +resumed):\n%s", cmp.Diff(want, got))
	}
}

func saveZones(t *testing.T, cut sdk.Time) {
	job, err := direct.New(direct.Checkpoints(t.TempDir(), time.Hour)).Start(t.Context(), zonedQueries(zonesCut, new(sdktest.Collector[sdktest.Stamped[string]])))
	for err == nil && job.Watermark() < cut {
		err = job.Checkpoint(t.Context())
	}
	if err == nil {
		err = job.Savepoint(t.Context(), zonesSavepoint)
	}
	if err != nil {
		t.Fatal(err)
	}
	job.Stop()
	<-job.Done()
}
