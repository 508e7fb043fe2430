package sql_test

import (
	"errors"
	"fmt"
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

type sale struct {
	Shop  string
	Units int64
	Note  *string
	Sold  time.Time
}

func saleAt(second int64, shop string, units int64) sale {
	return sale{Shop: shop, Units: units, Sold: time.Unix(second, 0).UTC()}
}

// withSales returns a session with a stream of sales, which come in the given order and with no disorder allowed.
func withSales(p *sdk.Pipeline, sales ...sale) *sql.Session {
	var script sdktest.Script[sale]
	latest := sdk.MinTime
	for _, s := range sales {
		latest = max(latest, sdk.TimeOf(s.Sold))
		script.Add(sdk.TimeOf(s.Sold), s).Watermark(latest)
	}
	session := sql.NewSession()
	sql.RegisterStream(session, "sales", script.Stream(p), sql.TimeColumn("sold"))
	return session
}

func wantError(t *testing.T, err error, want string) {
	t.Helper()
	if err == nil || !strings.Contains(err.Error(), want) {
		t.Errorf("the error is\n%v\nand should contain\n%s", err, want)
	}
}

func TestQueryOverAnUpdatingTable(t *testing.T) {
	type total struct {
		Shop  string
		Units int64
	}
	sdktest.Run(t, func(p *sdk.Pipeline) {
		s := withSales(p, saleAt(1, "a", 1), saleAt(2, "b", 5), saleAt(3, "a", 2))
		sql.RegisterTable(s, "totals", sql.Query[total](p, s, "SELECT shop, SUM(units) AS units FROM sales GROUP BY shop"), sql.PrimaryKey("shop"))
		sdktest.Equal(table.ToRetractions(sql.Query[int64](p, s, "CREATE VIEW few AS SELECT * FROM totals WHERE units < 5; SELECT units FROM few")),
			table.Change[int64]{Row: 1}, table.Change[int64]{Op: table.Delete, Row: 1}, table.Change[int64]{Row: 3})
	})
}

func TestParametersAreValues(t *testing.T) {
	const quoted = "a' OR '1' = '1"
	sdktest.Run(t, func(p *sdk.Pipeline) {
		s := withSales(p, saleAt(1, "a", 1), saleAt(2, quoted, 2), saleAt(3, quoted, 3))
		s.Exec(p, "CREATE VIEW chosen AS SELECT * FROM sales WHERE shop = ?", sql.Arg(quoted))
		units := sql.Query[int64](p, s, "SELECT units FROM chosen WHERE note IS NOT DISTINCT FROM ? ORDER BY units LIMIT ?", sql.Arg[*string](nil), sql.Arg(1))
		sdktest.Equal(table.ToFinal(units), 2)
	})
}

func TestGoFunctions(t *testing.T) {
	squares := sdk.Combiner[int64, int64, int64]{
		Add:    func(sum *int64, n int64) { *sum += n * n },
		Merge:  func(sum *int64, other int64) { *sum += other },
		Result: func(sum int64) int64 { return sum },
	}
	sdktest.Run(t, func(p *sdk.Pipeline) {
		s := withSales(p, saleAt(1, "a", 1), saleAt(2, "b", 5), saleAt(3, "a", 2))
		sql.RegisterAggregate(s, "squares", squares)
		sql.RegisterFunc2(s, "times", func(text string, n int) (string, error) { return strings.Repeat(text, n), nil })
		sql.RegisterFunc3(s, "clamp", func(n, least, most int64) (int64, error) { return min(max(n, least), most), nil })
		sdktest.Equal(table.ToFinal(sql.Query[int64](p, s, "SELECT COALESCE(Squares(total), 0) FROM (SELECT SUM(units) AS total FROM sales GROUP BY shop)")), 34)
		sdktest.Equal(table.ToFinal(sql.Query[string](p, s, "SELECT times(shop, clamp(units, 2, 3)) FROM sales")), "aa", "bbb", "aa")
		sdktest.Equal(table.ToFinal(sql.Query[int64](p, s, "SELECT COUNT(times(note, 2)) FROM sales")), 0)
	})
	errClosed := errors.New("closed")
	err := sdktest.RunError(t, func(p *sdk.Pipeline) {
		s := withSales(p, saleAt(1, "a", 1))
		sql.RegisterFunc(s, "address", func(string) (string, error) { return "", errClosed })
		sql.Query[string](p, s, "SELECT address(shop) FROM sales")
	})
	if !errors.Is(err, errClosed) {
		t.Error(err)
	}
}

func TestLateRowsAreCounted(t *testing.T) {
	result := sdktest.Run(t, func(p *sdk.Pipeline) {
		s := withSales(p, saleAt(1, "a", 1), saleAt(20, "a", 2), saleAt(3, "a", 4))
		sdktest.Equal(table.ToAppend(sql.Query[int64](p, s, "SELECT SUM(units) FROM sales GROUP BY TUMBLE(sold, INTERVAL '10' SECOND)")), 1, 2)
		sdktest.Equal(table.ToAppend(sql.Query[int64](p, s, "SELECT SUM(units) FROM sales GROUP BY SESSION(sold, INTERVAL '19' SECOND)")), 7)
	})
	if late := result.Metric(sdk.MetricLateRows).Value; late != 1 {
		t.Errorf("%d rows are late, and not 1", late)
	}
}

func TestRowsBehindTheWatermarkAreUsedWhereTheyCanBe(t *testing.T) {
	const joined = `sales o LEFT JOIN sales p ON o.shop = p.shop AND p.units > o.units AND p.sold BETWEEN o.sold AND o.sold + INTERVAL '1' HOUR`
	for query, want := range map[string][]int64{
		"SELECT 10 * o.units + COALESCE(p.units, 0) FROM " + joined:                                                  {14, 20, 40, 80},
		"SELECT SUM(o.units) FROM " + joined + " GROUP BY TUMBLE(o.sold, INTERVAL '10' SECOND)":                      {13, 2},
		"SELECT SUM(units) OVER (PARTITION BY shop ORDER BY sold) FROM sales":                                        {1, 2, 5, 8},
		"SELECT units FROM (SELECT *, ROW_NUMBER() OVER (PARTITION BY shop ORDER BY sold) n FROM sales) WHERE n = 1": {1, 2, 8},
	} {
		sdktest.Run(t, func(p *sdk.Pipeline) {
			s := withSales(p, saleAt(1, "a", 1), saleAt(20, "b", 2), saleAt(3, "a", 4), saleAt(2, "c", 8))
			sdktest.Equal(table.ToAppend(sql.Query[int64](p, s, query)), want...)
		})
	}
}

func TestOnlyAFailureThatStaysFailsTheRun(t *testing.T) {
	const query = "SELECT 6 / SUM(units) FROM sales GROUP BY shop"
	result := sdktest.Run(t, func(p *sdk.Pipeline) {
		s := withSales(p, saleAt(1, "a", 1), saleAt(2, "a", -1), saleAt(3, "a", 2))
		sdktest.Equal(table.ToRetractions(sql.Query[int64](p, s, query)),
			table.Change[int64]{Row: 6}, table.Change[int64]{Op: table.Delete, Row: 6}, table.Change[int64]{Row: 3})
	})
	if failed := result.Metric(sdk.MetricFailedRows).Value; failed != 1 {
		t.Errorf("%d rows have failed, and not 1", failed)
	}
	for query, want := range map[string]string{
		query: "division by zero",
		"SELECT COALESCE((SELECT units FROM sales), 0)":   "more than one row",
		"SELECT CHAR_LENGTH(note) FROM sales":             "NULL",
		"SELECT CAST(shop AS BIGINT) FROM sales LIMIT 10": `"a"`,
	} {
		wantError(t, sdktest.RunError(t, func(p *sdk.Pipeline) {
			sql.Query[int64](p, withSales(p, saleAt(1, "a", 1), saleAt(2, "a", -1)), query)
		}), want)
	}
}

func TestMistakesAreBuildErrors(t *testing.T) {
	type build = func(p *sdk.Pipeline, s *sql.Session)
	query := func(text string, params ...sql.Param) build {
		return func(p *sdk.Pipeline, s *sql.Session) { sql.Query[int64](p, s, text, params...) }
	}
	register := func(name string, opts ...sdk.Option) build {
		return func(p *sdk.Pipeline, s *sql.Session) {
			sql.RegisterStream(s, name, transforms.Create(p, sale{}), opts...)
		}
	}
	for want, build := range map[string]build{
		"shop":                                 query("SELECT shop FROM sales"),
		"exactly one SELECT":                   query("SELECT 1; SELECT 2"),
		"this is parameter 2, and only 1":      query("SELECT ? + ?", sql.Arg(1)),
		"2 parameters are given":               query("SELECT ?", sql.Arg(1), sql.Arg(2)),
		"zero Param":                           query("SELECT ?", sql.Param{}),
		"RAND() is not supported on rows that": query("SELECT COUNT(*) FROM sales HAVING COUNT(*) > RAND()"),
		"needs a time attribute":               query("SELECT COUNT(*) FROM (SELECT MAX(sold) AS latest FROM sales) GROUP BY TUMBLE(latest, INTERVAL '1' HOUR)"),
		`called "sales" already`:               register("sales"),
		`did you mean "sold"?`:                 register("more", sql.TimeColumn("solt")),
		"must be a time.Time":                  register("more", sql.TimeColumn("shop")),
		"use sql.Query":                        func(p *sdk.Pipeline, s *sql.Session) { s.Exec(p, "SELECT 1") },
		"registered twice": func(p *sdk.Pipeline, s *sql.Session) {
			for range 2 {
				sql.RegisterFunc(s, "same", func(n int) (int, error) { return n, nil })
			}
			sql.Query[int](p, s, "SELECT same(1)")
		},
	} {
		_, err := sdk.Build(func(p *sdk.Pipeline) { build(p, withSales(p)) }, sdk.Settings{})
		wantError(t, err, want)
	}
}

// A checked run would encode the records, which then no longer come as vectors.
func TestASinksRecordsCanBeTheRowsOfATable(t *testing.T) {
	write := func(records sdk.PCollection[connector.Record], _ connector.Insert) {
		texts := table.Map(table.FromStream(records), func(r connector.Record) string {
			return fmt.Sprint(r.Op, " ", r.Row[0].Text(), r.Row[1].Int(), r.Version)
		})
		sdktest.Equal(table.ToAppend(texts), "+ a2 1999", "+ b4 2999")
	}
	_, err := direct.Run(t.Context(), func(p *sdk.Pipeline) {
		s := sql.NewSession(connector.Connector{Name: "table", Sink: func(connector.Table) (connector.Sink, error) { return connector.Sink{Write: write}, nil }})
		var sales sdktest.Script[sale]
		sql.RegisterStream(s, "sales", sales.Add(1000, saleAt(1, "a", 1)).Add(2000, saleAt(2, "b", 2)).Stream(p), sql.TimeColumn("sold"))
		s.Exec(p, "CREATE TABLE t (shop STRING, n BIGINT) WITH ('connector' = 'table'); INSERT INTO t SELECT shop, 2 * units FROM sales")
	})
	if err != nil {
		t.Fatal(err)
	}
}
