package sql_test

import (
	"context"
	"io"
	"math"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/penstock-go/penstock/runners/direct"
	"github.com/penstock-go/penstock/sdk"
	"github.com/penstock-go/penstock/sdk/sdktest"
	"github.com/penstock-go/penstock/transforms"
	"github.com/penstock-go/penstock/transforms/sql"
	"github.com/penstock-go/penstock/transforms/sql/connector"
	"github.com/penstock-go/penstock/transforms/table"
)

// liveSales returns a stream that does not say that it will end, though it does.
func liveSales(p *sdk.Pipeline, sales []sale, opts ...sdk.Option) sdk.PCollection[sale] {
	return sdk.Read(p, sdk.Source[int, int, sale]{
		Unbounded: true,
		Splits:    func(context.Context) ([]int, error) { return []int{0}, nil },
		Open:      func(context.Context, int, int) (sdk.Reader[int, sale], error) { return salesReader(sales), nil },
	}, opts...)
}

type salesReader []sale

func (r salesReader) Read(_ context.Context, fetch *sdk.Fetch[sale]) error {
	for _, s := range r {
		fetch.Add(s)
	}
	return io.EOF
}

func (salesReader) Position() int { return 0 }
func (salesReader) Close() error  { return nil }

func withLiveSales(p *sdk.Pipeline, sales ...sale) *sql.Session {
	s := sql.NewSession()
	sql.RegisterStream(s, "sales", liveSales(p, sales, sdk.EventTime(func(s sale) time.Time { return s.Sold }, 0)), sql.TimeColumn("sold"))
	return s
}

func TestAFailingRowOfALiveStreamFailsItsTick(t *testing.T) {
	const ratio = "SELECT 6 / SUM(units) FROM sales GROUP BY shop"
	// The sum is 0 at the end of the second tick.
	sales := []sale{saleAt(1, "a", 1), saleAt(2, "a", -1), saleAt(3, "a", 2)}
	for _, query := range []string{
		ratio,
		"SELECT NULLIF(SUM(units), 0) FROM sales",
		"SELECT 6 / COALESCE(n, d) FROM (VALUES (0), (1)) AS v (d) LEFT JOIN (SELECT units, COUNT(*) AS n FROM sales GROUP BY units) ON d + 1 = units",
	} {
		// Unchecked, the step that finds the failure goes on to the next tick before the run has ended.
		_, err := direct.Run(t.Context(), func(p *sdk.Pipeline) { sql.Query[int64](p, withLiveSales(p, sales...), query) })
		wantError(t, err, "'table.exec.failed-rows' = 'skip'")
	}
	for query, want := range map[string][]int64{
		"SET 'table.exec.failed-rows' = 'skip';" + ratio:                                {3},
		"SET 'table.exec.failed-rows' = 'skip'; SELECT 6 / (units + 1) FROM sales":      {3, 2},
		"SELECT 6 / COUNT(*) FROM sales":                                                {2},
		"SELECT 6 / n FROM (SELECT COUNT(*) AS n FROM sales GROUP BY shop) WHERE n < 9": {2},
		// Within a tick, the join makes a row of one side's new count and the other's old one only to take it back.
		"WITH c AS (SELECT shop, COUNT(*) AS n FROM sales GROUP BY shop) SELECT 6 / (a.n - b.n + 1) FROM c a JOIN c b USING (shop)": {6},
	} {
		sdktest.Run(t, func(p *sdk.Pipeline) {
			sdktest.Equal(table.ToFinal(sql.Query[int64](p, withLiveSales(p, sales...), query)), want...)
		})
	}
}

func TestASkippedRowIsInNoCallOfItsAggregate(t *testing.T) {
	sdktest.Run(t, func(p *sdk.Pipeline) {
		const query = `SET 'execution.runtime-mode' = 'batch'; SET 'table.exec.failed-rows' = 'skip';
			SELECT SUM(DISTINCT n) + MAX(6 / d) FROM (VALUES (1, 10, 2), (1, 200, 0)) AS v (k, n, d) GROUP BY k`
		sdktest.Equal(table.ToFinal(sql.Query[int64](p, sql.NewSession(), query)), 13)
	})
}

func collecting(into *sdktest.Collector[connector.Record]) connector.Connector {
	return connector.Connector{Name: "collect", Sink: func(connector.Table) (connector.Sink, error) {
		return connector.Sink{Write: func(records sdk.PCollection[connector.Record], _ connector.Insert) { into.Collect(records) }}, nil
	}}
}

func TestEachQueryWritesItsOwnDeadLetters(t *testing.T) {
	var letters sdktest.Collector[connector.Record]
	const window = " FROM TUMBLE(TABLE sales, DESCRIPTOR(sold), INTERVAL '5' SECOND)"
	queries := []string{
		"SELECT MAX(units + 1)" + window + " GROUP BY window_start, window_end",
		"SELECT units" + window + " QUALIFY ROW_NUMBER() OVER (PARTITION BY window_start, window_end ORDER BY units) = 1",
		"SELECT SUM(units) OVER (ORDER BY sold) FROM sales",
		"SELECT 1 / (units - 77) FROM sales",
		"SELECT NULLIF(units, 77) + 0 * units FROM sales ORDER BY units",
	}
	sdktest.Run(t, func(p *sdk.Pipeline) {
		var script sdktest.Script[sale]
		script.Add(20_000, saleAt(20, "a", 1)).Watermark(30_000).Add(1000, saleAt(1, "a", 77))
		s := sql.NewSession(collecting(&letters))
		sql.RegisterStream(s, "sales", script.Stream(p), sql.TimeColumn("sold"))
		s.Exec(p, `CREATE TABLE rejects (record STRING) WITH ('connector' = 'collect');
			SET 'table.exec.dead-letter-table' = 'rejects'; SET 'table.exec.failed-rows' = 'skip'`)
		for _, query := range queries {
			sql.Query[int64](p, s, query)
		}
	})
	got := letters.Values()
	if len(got) != len(queries) || slices.ContainsFunc(got, func(r connector.Record) bool { return !strings.Contains(r.Row[0].Text(), ":77") }) {
		t.Errorf("%d queries have set aside %v", len(queries), got)
	}
}

func TestTheCauseOfASkippedRowShowsNoSecret(t *testing.T) {
	var letters sdktest.Collector[connector.Record]
	sdktest.Run(t, func(p *sdk.Pipeline) {
		s := sql.NewSession(collecting(&letters))
		sql.RegisterStream(s, "sales", sdk.Create(p, []sale{saleAt(1, "postgres://me:hunter2@db/shop", 1)}))
		s.Exec(p, `CREATE TABLE rejects (record STRING, cause STRING) WITH ('connector' = 'collect');
			SET 'table.exec.dead-letter-table' = 'rejects'; SET 'table.exec.failed-rows' = 'skip'`)
		sql.Query[int64](p, s, "SELECT CAST(shop AS BIGINT) FROM sales")
	})
	if got := letters.Values(); len(got) != 1 || !strings.Contains(got[0].Row[1].Text(), "me:xxxxx@db") {
		t.Errorf("the letters are %v", got)
	}
}

func TestATimeColumnMustBeTheEventTime(t *testing.T) {
	sales := []sale{saleAt(1, "a", 1)}
	register := func(p *sdk.Pipeline, opts ...sdk.Option) *sql.Session {
		s := sql.NewSession()
		sql.RegisterStream(s, "sales", transforms.Reshuffle(liveSales(p, sales, opts...)), sql.TimeColumn("sold"))
		return s
	}
	_, err := sdk.Build(func(p *sdk.Pipeline) { register(p) }, sdk.Settings{})
	wantError(t, err, "give the source sdk.EventTime")

	shipped := sdk.EventTime(func(s sale) time.Time { return s.Sold.Add(time.Hour) }, 0)
	wantError(t, sdktest.RunError(t, func(p *sdk.Pipeline) {
		sql.Query[int64](p, register(p, shipped), "SELECT COUNT(*) FROM sales GROUP BY TUMBLE(sold, INTERVAL '1' MINUTE)")
	}), "its event time is 1970-01-01T01:00:01Z")
	sdktest.Run(t, func(p *sdk.Pipeline) {
		sdktest.Equal(table.ToAppend(sql.Query[int64](p, register(p, shipped), "SELECT SECOND(sold) FROM sales")), 1)
	})
}

func TestZerosAreOneValueAndSoAreNaNs(t *testing.T) {
	type reading struct{ X float64 }
	readings := []reading{{0}, {math.Copysign(0, -1)}, {math.NaN()}, {math.Copysign(math.NaN(), -1)}}
	const positive = "SELECT x FROM r WHERE CAST(x AS STRING) = '0.0'"
	for query, want := range map[string]int64{
		"SELECT COUNT(*) FROM (SELECT x, COUNT(*) FROM r GROUP BY x HAVING COUNT(*) = 2)":      2,
		"SELECT COUNT(*) FROM (SELECT DISTINCT x FROM r)":                                      2,
		"SELECT COUNT(*) FROM (SELECT DISTINCT CAST(x AS FLOAT), ARRAY[x], ROW(x, 1) FROM r)":  2,
		"SELECT COUNT(*) FROM (TABLE r UNION TABLE r)":                                         2,
		"SELECT COUNT(*) FROM (TABLE r EXCEPT " + positive + ")":                               1,
		"SELECT COUNT(*) FROM (TABLE r INTERSECT ALL SELECT ABS(x) FROM r)":                    4,
		"SELECT COUNT(DISTINCT x) FROM r":                                                      2,
		"SELECT CARDINALITY(ARRAY_AGG(DISTINCT x)) FROM r":                                     2,
		"SELECT COLLECT(x)[0e0] FROM r":                                                        2,
		"SELECT MAX(n) FROM (SELECT COUNT(DISTINCT x) OVER () AS n FROM r)":                    2,
		"SELECT MIN(n) FROM (SELECT COUNT(*) OVER (PARTITION BY x) AS n FROM r)":               2,
		"SELECT COUNT(*) FROM r a JOIN r b ON a.x = b.x":                                       8,
		"SELECT COUNT(*) FROM r WHERE x IN (" + positive + ")":                                 2,
		"SELECT COUNT(*) FROM r WHERE x IN (0e0, 1e0)":                                         2,
		"SELECT COUNT(*) FROM r a WHERE (SELECT COUNT(*) FROM r b WHERE b.x >= a.x) IN (2, 4)": 4,
	} {
		t.Log(query)
		sdktest.Run(t, func(p *sdk.Pipeline) {
			s := sql.NewSession()
			sql.RegisterStream(s, "r", sdk.Create(p, readings))
			sdktest.Equal(table.ToFinal(sql.Query[int64](p, s, query)), want)
		})
	}
}
