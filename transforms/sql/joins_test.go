package sql_test

import (
	"context"
	"fmt"
	"math"
	"math/rand/v2"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/penstock-go/penstock/internal/memo"
	"github.com/penstock-go/penstock/runners/direct"
	"github.com/penstock-go/penstock/sdk"
	"github.com/penstock-go/penstock/sdk/sdktest"
	"github.com/penstock-go/penstock/transforms/sql"
	"github.com/penstock-go/penstock/transforms/sql/connector"
	"github.com/penstock-go/penstock/transforms/sql/row"
	"github.com/penstock-go/penstock/transforms/table"
)

// warehouse has tables t0, t1 and so on, with the columns a, b and c. Its statistics need not be true.
type warehouse struct {
	rows       [][]row.Row
	statistics []connector.Statistics
	// streams has the planner take the tables for streams.
	streams, cheap bool
}

func (w *warehouse) source(t connector.Table) (connector.Source, error) {
	number := t.Options.Int("number", 0)
	return connector.Source{
		Finite: !w.streams, Cheap: w.cheap,
		Estimate: func(context.Context) (connector.Statistics, error) { return w.statistics[number], nil },
		Read: func(p *sdk.Pipeline, scan connector.Scan) sdk.PCollection[connector.Record] {
			var records []connector.Record
			for _, r := range w.rows[number] {
				if !slices.ContainsFunc(scan.Filters, func(f connector.Filter) bool { return !passes(r[f.Column], f) }) {
					records = append(records, connector.Record{Row: mapped(scan.Columns, func(c int) row.Value { return r[c] })})
				}
			}
			return sdk.Create(p, records)
		},
	}, nil
}

func passes(v row.Value, f connector.Filter) bool {
	return !v.IsNull() && slices.ContainsFunc(f.Values, func(constant row.Value) bool {
		return strings.Contains(string(f.Op), [...]string{"<", "=", ">"}[row.Compare(v, constant)+1])
	})
}

func mapped[In, Out any](items []In, fn func(In) Out) (all []Out) {
	for _, item := range items {
		all = append(all, fn(item))
	}
	return all
}

func (w *warehouse) prepare(t *testing.T, query string) *sql.Job {
	t.Helper()
	var script strings.Builder
	for i := range w.statistics {
		fmt.Fprintf(&script, "CREATE TABLE t%d (a INT, b INT, c INT) WITH ('connector' = 'warehouse', 'number' = '%[1]d');", i)
	}
	jobs, err := sql.NewSession(connector.Connector{Name: "warehouse", Source: w.source}).Prepare(script.String() + query)
	if err != nil {
		t.Fatalf("%s: %v", query, err)
	}
	return jobs[0]
}

// answer returns the sorted rows of a query, by its first plan or its best.
func (w *warehouse) answer(t *testing.T, query string, first bool) ([]string, error) {
	t.Helper()
	job, m := w.prepare(t, query), &memo.Memo{Recall: func() memo.Past { return memo.Past{Saved: func(string) bool { return first }} }}
	var rows sdktest.Collector[row.Row]
	_, err := direct.Run(t.Context(), m.Attach(func(p *sdk.Pipeline) { rows.Collect(table.ToFinal(job.Table(p))) }), direct.Parallelism(2))
	if err != nil && !strings.Contains(err.Error(), "division by zero") {
		t.Fatalf("%s: %v", query, err)
	}
	return slices.Sorted(slices.Values(mapped(rows.Values(), func(r row.Row) string { return string(row.AppendJSON(nil, job.Columns(), r)) }))), err
}

func (w *warehouse) fill(r *rand.Rand, tables int) {
	w.rows = make([][]row.Row, tables)
	for i := range w.rows {
		for range 2 + r.IntN(4) {
			values := make(row.Row, 3)
			for c := range values {
				if r.IntN(12) > 0 {
					values[c] = row.IntValue(r.Int64N(3))
				}
			}
			w.rows[i] = append(w.rows[i], values)
		}
		// One row meets most conditions, so that few results are empty.
		w.rows[i] = append(w.rows[i], row.Row{row.IntValue(1), row.IntValue(1), row.IntValue(1)})
	}
}

func (w *warehouse) guess(r *rand.Rand) {
	w.statistics, w.cheap = make([]connector.Statistics, len(w.rows)), r.IntN(2) == 0
	for i := range w.statistics {
		s := &w.statistics[i]
		s.Rows = 1 << r.IntN(24)
		for range 3 * r.IntN(2) {
			s.Columns = append(s.Columns, connector.ColumnStatistics{Distinct: r.Int64N(s.Rows), Min: row.IntValue(0), Max: row.IntValue(r.Int64N(s.Rows))})
		}
	}
}

// joinWriter writes random queries of tables called r0, r1 and so on.
type joinWriter struct {
	*rand.Rand
	tables int
	// fails adds conditions that divide by a column.
	fails bool
}

func (w joinWriter) oneOf(texts ...string) string { return texts[w.IntN(len(texts))] }
func (w joinWriter) column(table int) string {
	return fmt.Sprintf("r%d.%s", table, w.oneOf("a", "b", "c"))
}
func (w joinWriter) table() string { return fmt.Sprint("t", w.IntN(w.tables)) }

func (w joinWriter) relation() string {
	return w.oneOf(w.table(), w.table(), w.table(), w.table(),
		"(SELECT a, MAX(b) AS b, MIN(c) AS c FROM "+w.table()+" GROUP BY a)",
		"(SELECT x.a, y.b, x.c * y.c AS c FROM "+w.table()+" x JOIN "+w.table()+" y ON x.b = y.a)")
}

// condition reads some of the first tables.
func (w joinWriter) condition(tables int) string {
	x, y := w.column(w.IntN(tables)), w.column(w.IntN(tables))
	if w.fails && w.IntN(2) == 0 {
		return w.oneOf(x+" / "+y+" > 0", x+" = 1 / "+y, x+" <> 0")
	}
	return w.oneOf(x+" = "+y, x+" <= "+y, x+" = 1", x+" > 0", "2 > "+x, x+" IN (1, 2)", x+" IS NOT DISTINCT FROM "+y, "COALESCE("+x+", 1) = 1",
		fmt.Sprintf("(%s = 1 AND %s < 2 OR %[1]s = 2 AND %[2]s > 0)", x, y), fmt.Sprintf("(%s IS NULL OR %s = 1)", x, y))
}

func (w joinWriter) subquery(tables int) string {
	x, y, from := w.column(w.IntN(tables)), w.column(w.IntN(tables)), " FROM "+w.table()+" s WHERE "
	return w.oneOf(
		"EXISTS (SELECT 1"+from+"s.a = "+x+")", "NOT EXISTS (SELECT 1"+from+"s.a = "+x+" AND s.b > "+y+")",
		x+" IN (SELECT s.b"+from+"s.c > 0)", x+" NOT IN (SELECT s.b"+from+"s.b > 1)", x+" <= (SELECT MAX(s.b)"+from+"s.c > 0)",
		x+" = (SELECT MAX(s.b)"+from+"s.a = "+y+")", x+" >= (SELECT COUNT(*)"+from+"s.a = "+y+" AND s.b = 2)",
		x+" <= (SELECT SUM(s.c)"+from+"s.a = "+x+" AND s.b = "+y+")")
}

// from returns the tables and the conditions of a query. Equalities connect them all, in another order than that of FROM.
func (w joinWriter) from(inner, outer int) string {
	var where []string
	order := w.Perm(inner)
	for i := 1; i < inner; i++ {
		where = append(where, w.column(order[i])+" = "+w.column(order[w.IntN(i)]))
	}
	text, all := w.relation()+" r0", inner+outer
	for i := 1; i < all; i++ {
		if i < inner {
			text += fmt.Sprintf(" CROSS JOIN %s r%d", w.relation(), i)
			continue
		}
		text += fmt.Sprintf(" %s JOIN %s r%d ON %s = %s AND %s", w.oneOf("LEFT", "LEFT", "LEFT", "RIGHT", "FULL", "INNER"), w.relation(), i,
			w.column(i), w.column(w.IntN(i)), w.oneOf("TRUE", w.condition(i+1)))
	}
	for range w.IntN(4) {
		where = append(where, w.condition(all))
	}
	for range w.IntN(3) {
		where = append(where, w.subquery(all))
	}
	w.Shuffle(len(where), func(i, j int) { where[i], where[j] = where[j], where[i] })
	return " FROM " + text + " WHERE " + strings.Join(append(where, "TRUE"), " AND ")
}

var crossProduct = regexp.MustCompile(`Join inner(, hashing the \w+)?  \[`)

func TestReorderedJoinsGiveTheRowsOfThoseAsWritten(t *testing.T) {
	for seed := range uint64(200) {
		r := rand.New(rand.NewPCG(seed, 1))
		w, writer := &warehouse{streams: seed%4 == 0}, joinWriter{r, 4, seed%3 == 0}
		w.fill(r, writer.tables)
		w.guess(r)
		inner, outer := 1+r.IntN(4), r.IntN(3)
		columns := strings.Join([]string{writer.column(0), writer.column(inner - 1), writer.column(inner + outer - 1)}, ", ")
		query := "SELECT " + columns + writer.oneOf("", ", (SELECT COUNT(*) FROM t0 s WHERE s.a = r0.b)") + writer.from(inner, outer)
		want, failed := w.answer(t, query, true)
		got, err := w.answer(t, query, false)
		plan := w.prepare(t, query).Explain()
		if failed == nil && (err != nil || !slices.Equal(got, want)) {
			t.Fatalf("seed %d: %s gives %v and the error %v, want %v\n%s", seed, query, got, err, want, plan)
		}
		// An outer join can keep a condition from the tables within it.
		if outer == 0 && !writer.fails && crossProduct.MatchString(plan) && !strings.Contains(query, "NOT IN") {
			t.Fatalf("seed %d: %s has a cross product:\n%s", seed, query, plan)
		}
	}
}

func TestStatisticsChangeNoResult(t *testing.T) {
	for seed := range uint64(80) {
		r := rand.New(rand.NewPCG(seed, 2))
		w, writer := new(warehouse), joinWriter{r, 4, seed%2 == 0}
		w.fill(r, writer.tables)
		from := writer.from(2+r.IntN(2), r.IntN(2))
		query := writer.oneOf("SELECT LISTAGG(CAST(r1.a AS STRING)), FIRST_VALUE(r0.b)"+from, "SELECT r0.a, r1.b"+from+" LIMIT 2",
			"SELECT r0.a, r1.b, r1.c"+from+" ORDER BY r0.a LIMIT "+[]string{"1", "2"}[seed%3/2], "SELECT r0.a, r1.b, ROW_NUMBER() OVER (ORDER BY r0.a)"+from, "SELECT r0.a"+from)
		w.guess(r)
		want, failed := w.answer(t, query, false)
		w.guess(r)
		if got, err := w.answer(t, query, false); (err == nil) != (failed == nil) || err == nil && !slices.Equal(got, want) {
			t.Fatalf("seed %d: %s gives %v and the error %v, and with other statistics %v and %v", seed, query, got, err, want, failed)
		}
	}
}

func TestManyTablesAreJoinedWithoutACrossProduct(t *testing.T) {
	for _, tables := range []int{12, 60, 300} {
		for _, streams := range []bool{false, true} {
			r := rand.New(rand.NewPCG(uint64(tables), 3))
			w, writer := &warehouse{streams: streams}, joinWriter{r, 8, false}
			w.fill(r, writer.tables)
			w.guess(r)
			if plan := w.prepare(t, "SELECT r0.a"+writer.from(tables, 0)).Explain(); crossProduct.MatchString(plan) {
				t.Errorf("%d tables have a cross product:\n%s", tables, plan)
			}
		}
	}
}

// outline returns the joins, aggregates and scans of a plan on one line, without their details.
func outline(plan string) string {
	return strings.Join(mapped(regexp.MustCompile(`(?m)^ *(?:#\d+ )?(Join \w+|Aggregate|Scan \w+|\(the same)(?:.*(?:hashing the (\w+)|(skipping by [\w, ]*\w)|(untimed)))?`).FindAllStringSubmatch(plan, -1),
		func(match []string) string { return strings.Join(strings.Fields(strings.Join(match[1:], " ")), " ") }), "; ")
}

func TestPlansOfJoins(t *testing.T) {
	keyed := func(rows, refers int64) connector.Statistics {
		return connector.Statistics{Rows: rows, Columns: []connector.ColumnStatistics{
			{Min: row.IntValue(1), Max: row.IntValue(rows)}, {Min: row.IntValue(1), Max: row.IntValue(refers)}, {Distinct: 100},
		}}
	}
	// Each table's b refers to the a of the next.
	w := &warehouse{cheap: true, statistics: []connector.Statistics{keyed(1e7, 1e5), keyed(1e5, 1e3), keyed(1e3, 10)}}
	for query, want := range map[string]string{
		"SELECT t0.c FROM t0, t2, t1 WHERE t0.b = t1.a AND t1.b = t2.a AND t2.c = 7":             "Join inner right; Scan t0; Join inner right; Scan t1; Scan t2 skipping by c",
		"SELECT t0.c FROM t0 JOIN t1 ON t0.b = t1.a WHERE t1.a IN (SELECT a FROM t2)":            "Join inner right; Scan t0; Join semi right; Scan t1; Scan t2",
		"SELECT t0.c FROM t1 LEFT JOIN t0 ON t0.b = t1.a WHERE t1.a < 9":                         "Join left left; Scan t1 skipping by a; Scan t0 skipping by b",
		"SELECT 1 FROM t0, t1 WHERE t0.b = t1.a AND t1.c = 1 OR t0.b = t1.a AND t0.c > t1.b":     "Join inner right; Scan t0; Scan t1",
		"SELECT a FROM t1 WHERE b < (SELECT AVG(c) FROM t0 WHERE t0.b = t1.a)":                   "Join inner right; Scan t1; Aggregate; Scan t0",
		"SELECT a FROM t1 WHERE c = 1 AND b < (SELECT AVG(c) FROM t0 WHERE t0.b = t1.a)":         "Join inner left; Scan t1 skipping by c; Aggregate; Join semi right; Scan t0; Scan t1 skipping by c",
		"SELECT x.a FROM t1 x JOIN t1 y ON x.b = y.a WHERE x.c = 1":                              "Join inner left; Scan t1 skipping by c; Scan t1",
		"SELECT LISTAGG(CAST(t0.c AS STRING)) FROM t0, t2, t1 WHERE t0.b = t1.a AND t1.b = t2.a": "Aggregate; Join inner; Join inner; Scan t0; Scan t1; Scan t2",
		"SELECT a FROM t0 WHERE a > 5 AND 1 / b > 0":                                             "Scan t0",
		"SELECT t0.c FROM t0, t2, t1 WHERE 1 / t0.b = t1.a AND t1.b = 1 / t2.a":                  "Join inner right; Join inner right; Scan t0; Scan t1; Scan t2",
	} {
		if plan := w.prepare(t, query).Explain(); outline(plan) != want {
			t.Errorf("%s is planned as %q, want %q:\n%s", query, outline(plan), want, plan)
		}
	}
}

func TestReorderingMakesNoIntervalJoin(t *testing.T) {
	plan := mustPrepare(t, `SELECT a.item FROM bids a, bids b, bids c
		WHERE a.item = c.item AND c.ts BETWEEN a.ts AND a.ts + INTERVAL '1' SECOND AND b.price = c.price`)[0].Explain()
	if crossProduct.MatchString(plan) || strings.Contains(plan, "within") {
		t.Errorf("the plan has a cross product, or a join that sets late rows aside:\n%s", plan)
	}
}

func TestConditionsThatCanFailConnectTables(t *testing.T) {
	for seed := range uint64(60) {
		r := rand.New(rand.NewPCG(seed, 4))
		w, writer := &warehouse{streams: seed%2 == 0}, joinWriter{r, 4, true}
		w.fill(r, writer.tables)
		w.guess(r)
		order := r.Perm(4)
		var where []string
		for i := 1; i < len(order); i++ {
			x, y := writer.column(order[i]), writer.column(order[r.IntN(i)])
			where = append(where, writer.oneOf(x+" = "+y, "SQRT("+x+") <= "+y, x+" / ("+y+" + 1) > 0", x+" <> "+y+" AND 2 / ("+x+" - "+y+") > 0",
				"MOD("+x+", "+y+" + 1) = 0 AND 1 / (MOD("+x+", "+y+" + 1) - 1) < 0"))
		}
		query := "SELECT r0.a, r1.b, r2.c, r3.a FROM t0 r0, t1 r1, t2 r2, t3 r3 WHERE " + strings.Join(where, " AND ")
		want, failed := w.answer(t, query, true)
		got, err := w.answer(t, query, false)
		if plan := w.prepare(t, query).Explain(); failed != nil || err != nil || !slices.Equal(got, want) || crossProduct.MatchString(plan) {
			t.Fatalf("seed %d: %s gives %v and the error %v, want %v and %v, and no cross product:\n%s", seed, query, got, err, want, failed, plan)
		}
	}
}

func TestStatisticsDoNotHideASumThatOverflows(t *testing.T) {
	of := func(a, b int64) row.Row { return row.Row{row.IntValue(a), row.IntValue(b), {}} }
	for _, rows := range []int64{1, 1e7} {
		w := &warehouse{rows: [][]row.Row{{of(1, 1), of(2, math.MaxInt32), of(2, 1)}, {of(1, 1)}}, statistics: []connector.Statistics{
			{Rows: rows, Columns: []connector.ColumnStatistics{{Distinct: rows}}}, {Rows: 1},
		}}
		job := w.prepare(t, "SELECT s FROM t1 JOIN (SELECT a, SUM(b) AS s FROM t0 GROUP BY a) g ON t1.a = g.a")
		_, err := direct.Run(t.Context(), func(p *sdk.Pipeline) { new(sdktest.Collector[row.Row]).Collect(table.ToFinal(job.Table(p))) })
		wantError(t, err, "overflows")
	}
}
