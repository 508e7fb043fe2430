package timetest

import (
	"fmt"
	"slices"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
	"pgregory.net/rapid"

	"github.com/penstock-go/penstock/internal/testing/proptest"
	"github.com/penstock-go/penstock/sdk"
	"github.com/penstock-go/penstock/sdk/sdktest"
	"github.com/penstock-go/penstock/transforms"
	"github.com/penstock-go/penstock/transforms/sql"
	"github.com/penstock-go/penstock/transforms/table"
	"github.com/penstock-go/penstock/transforms/window"
)

func TestMain(m *testing.M) { proptest.Main(m) }

// event is a row of either of two inputs. No two have the same time.
type event struct {
	ID, K int64
	TS    time.Time
}

func (e event) at() time.Time { return e.TS }

func eventTime(disorder time.Duration) sdk.Option { return sdk.EventTime(event.at, disorder) }

// drawEvents returns events in order of time. A few are hours after the one before.
func drawEvents(t *rapid.T) []event {
	now := sdktest.Epoch().AddDate(-1, 0, 0)
	events := make([]event, rapid.IntRange(1, 60).Draw(t, "events"))
	for i := range events {
		step := time.Duration(rapid.IntRange(1, 3000).Draw(t, "step")) * time.Millisecond
		if rapid.IntRange(0, 30).Draw(t, "leap") == 30 {
			step += 2 * time.Hour
		}
		now = now.Add(step)
		events[i] = event{int64(i), rapid.Int64Range(0, 2).Draw(t, "key"), now}
	}
	return events
}

var queries = []string{
	`SELECT k, window_start, COUNT(*) FROM TUMBLE(TABLE l, DESCRIPTOR(ts), INTERVAL '2' SECOND) GROUP BY k, window_start, window_end`,
	`SELECT window_start, SUM(id) FROM HOP(TABLE l, DESCRIPTOR(ts), INTERVAL '2' SECOND, INTERVAL '6' SECOND) GROUP BY window_start, window_end`,
	`SELECT k, window_start, window_end, COUNT(*) FROM SESSION(TABLE l PARTITION BY k, DESCRIPTOR(ts), INTERVAL '4' SECOND) GROUP BY k, window_start, window_end`,
	`SELECT id, SUM(id) OVER (PARTITION BY k ORDER BY ts RANGE BETWEEN INTERVAL '9' SECOND PRECEDING AND CURRENT ROW) FROM l`,
	`SELECT l.id, r.id FROM l FULL JOIN r ON l.k = r.k AND r.ts BETWEEN l.ts - INTERVAL '2' SECOND AND l.ts + INTERVAL '5' SECOND`,
	`CREATE VIEW v AS SELECT id, k, ts FROM (SELECT *, ROW_NUMBER() OVER (PARTITION BY k ORDER BY ts DESC) AS n FROM r) WHERE n = 1;
	 SELECT l.id, v.id FROM l LEFT JOIN v FOR SYSTEM_TIME AS OF l.ts ON l.k = v.k`,
}

// drawQuery returns a query of SQL, or a typed one, that gives its rows as text.
func drawQuery(t *rapid.T) func(left, right sdk.PCollection[event]) sdk.PCollection[string] {
	typed := []window.Windows{window.Fixed(time.Second), window.Sliding(6*time.Second, 2*time.Second), window.Sessions(4 * time.Second)}
	n := rapid.IntRange(0, len(queries)+len(typed)-1).Draw(t, "query")
	if n < len(queries) {
		return func(left, right sdk.PCollection[event]) sdk.PCollection[string] {
			return runSQL(queries[n], left, right)
		}
	}
	return func(left, right sdk.PCollection[event]) sdk.PCollection[string] {
		keyed := transforms.KeyBy(sdk.Flatten(left, right), func(e event) int64 { return e.K })
		return describe(transforms.CountPerKey(window.Into(keyed, typed[n-len(queries)])))
	}
}

func runSQL(query string, left, right sdk.PCollection[event]) sdk.PCollection[string] {
	p, session := left.Pipeline(), sql.NewSession()
	sql.RegisterStream(session, "l", left, sql.TimeColumn("ts"))
	sql.RegisterStream(session, "r", right, sql.TimeColumn("ts"))
	jobs, err := session.Prepare(query)
	if err != nil {
		p.Errorf("%w", err)
		return sdk.Empty[string](p)
	}
	return describe(table.ToFinal(jobs[0].Table(p)))
}

func describe[T any](in sdk.PCollection[T]) sdk.PCollection[string] {
	return sdk.ParDo(in, func(ctx *sdk.Context, v T, out *sdk.Emitter[string]) error {
		out.Emit(fmt.Sprint(v, ctx.Window()))
		return nil
	})
}

// wantBatchAnswer compares what a job has given with what its query gives over bounded input.
func wantBatchAnswer(t *rapid.T, query func(left, right sdk.PCollection[event]) sdk.PCollection[string], inputs [2][]event, got []string) {
	var want sdktest.Collector[string]
	proptest.Run(t, func(p *sdk.Pipeline) {
		bounded := func(events []event) sdk.PCollection[event] {
			return transforms.WithEventTime(sdk.Create(p, events), event.at)
		}
		want.Collect(query(bounded(inputs[0]), bounded(inputs[1])))
	})
	if diff := cmp.Diff(slices.Sorted(slices.Values(want.Values())), slices.Sorted(slices.Values(got))); diff != "" {
		t.Fatalf("(-batch +stream):\n%s", diff)
	}
}
