//go:build unix

package growth

import (
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/penstock-go/penstock/sdk"
)

// testCase is a query over the tables of [shape.session]. In its text, {long} is a quarter of the number of rows.
type testCase struct {
	name, query string
	shape       shape
}

type caseList []testCase

// add adds a query in the given shapes, or else in all.
func (l *caseList) add(name, query string, shapes ...shape) {
	if len(shapes) == 0 {
		shapes = []shape{hot, spread, bounded}
	}
	for _, s := range shapes {
		*l = append(*l, testCase{name, query, s})
	}
}

// addBoth adds a query over the table t twice: for rows that append, and for rows that update.
func (l *caseList) addBoth(name, query string, shapes ...shape) {
	l.add(name+"/appending", "WITH t AS (SELECT * FROM a) "+query, shapes...)
	l.add(name+"/updating", "WITH t AS (SELECT * FROM u) "+query, hot)
}

func cases() []testCase {
	var l caseList
	l.addRows()
	l.addJoins()
	l.addAggregates()
	l.addWindows()
	l.addRankings()
	l.addOvers()
	return l
}

func (l *caseList) addRows() {
	l.addBoth("filter", "SELECT id, v + 1, UPPER(s) FROM t WHERE few > 1")
	l.addBoth("unnest", "SELECT id, x FROM t CROSS JOIN UNNEST(ARRAY[v, few, 1]) AS e (x)", hot, bounded)
	l.addBoth("values", "SELECT id, x FROM t JOIN (VALUES (1), (2)) AS e (x) ON few = x", hot, bounded)
	l.addBoth("distinct", "SELECT DISTINCT k, v FROM t")
	for _, op := range []string{"UNION ALL", "UNION", "INTERSECT", "INTERSECT ALL", "EXCEPT", "EXCEPT ALL"} {
		l.addBoth("set/"+op, "SELECT k, few FROM t "+op+" SELECT k, few FROM b", hot, bounded)
	}
	const sink = "CREATE TABLE o (k BIGINT, v BIGINT, PRIMARY KEY (k) NOT ENFORCED) WITH ('connector' = 'blackhole'); INSERT INTO o "
	l.add("upsert/appending", sink+"SELECT k, v FROM a")
	l.add("upsert/updating", sink+"SELECT k, v FROM u")
	l.add("order", "CREATE TABLE o WITH ('connector' = 'blackhole') AS SELECT id, v FROM a ORDER BY v", hot, bounded)
}

func (l *caseList) addJoins() {
	for _, kind := range []string{"INNER", "LEFT", "RIGHT", "FULL"} {
		join := "SELECT t.v, b.v FROM t " + kind + " JOIN b ON "
		l.addBoth("join/"+kind+"/unique", join+"t.id = b.id AND t.v < b.v", hot, bounded)
		l.addBoth("join/"+kind+"/key", join+"t.k = b.k", hot, spread)
		l.addBoth("join/"+kind+"/band", join+"t.k = b.k AND b.id BETWEEN t.id - 1 AND t.id + 1", hot, bounded)
		l.addBoth("join/"+kind+"/band that can fail", join+"b.id BETWEEN t.id - 1 AND t.id + 1 AND t.v / (b.id + 1) >= 0", hot, bounded)
		l.addBoth("join/"+kind+"/small", "SELECT t.v, s.v FROM t "+kind+" JOIN small s ON t.k = s.k AND t.v < s.v", hot, bounded)
		near := "SELECT a.v, b.v FROM a " + kind + " JOIN b ON a.k = b.k AND b.ts BETWEEN a.ts - INTERVAL '2' SECOND AND a.ts"
		l.add("join/"+kind+"/interval", near)
		l.add("join/"+kind+"/interval with condition", near+" AND a.v < b.v", hot)
		windows := "SELECT l.v, r.v FROM TUMBLE(TABLE a, DESCRIPTOR(ts), INTERVAL '2' SECOND) l " + kind + " JOIN TUMBLE(TABLE b, DESCRIPTOR(ts), INTERVAL '2' SECOND) r " +
			"ON l.window_start = r.window_start AND l.window_end = r.window_end AND l.k = r.k"
		l.add("join/"+kind+"/window", windows, hot, bounded)
		l.add("join/"+kind+"/window with condition", windows+" AND l.v < r.v", hot)
	}
	for _, kind := range []string{"INNER", "LEFT"} {
		for name, condition := range [...]string{"", " AND l.v < r.v"} {
			suffix := [...]string{"", " with condition"}[name]
			l.add("join/"+kind+"/temporal"+suffix, "WITH latest AS (SELECT k, v, ts FROM (SELECT *, ROW_NUMBER() OVER (PARTITION BY k ORDER BY ts DESC) AS n FROM b) WHERE n = 1) "+
				"SELECT l.v, r.v FROM a l "+kind+" JOIN latest FOR SYSTEM_TIME AS OF l.ts AS r ON l.k = r.k"+condition)
			l.add("join/"+kind+"/lookup"+suffix, "SELECT l.v, r.v FROM a l "+kind+
				" JOIN fixed FOR SYSTEM_TIME AS OF PROCTIME() AS r ON l.id = r.id"+condition, hot, bounded)
		}
	}
	l.addBoth("join/cross", "SELECT t.v, s.v FROM t, small s", hot, bounded)
	l.addBoth("join/ranges", "SELECT t.v, f.v FROM t JOIN fixed f ON t.id >= f.id AND t.id < f.id + 2", hot, bounded)
	for _, q := range [][2]string{
		{"in", "k IN (SELECT k FROM b)"},
		{"not in", "v NOT IN (SELECT v FROM b)"},
		{"exists", "EXISTS (SELECT * FROM b WHERE b.k = t.k)"},
		{"not exists", "NOT EXISTS (SELECT * FROM b WHERE b.k = t.k)"},
		{"exists near", "EXISTS (SELECT * FROM b WHERE b.k = t.k AND b.id BETWEEN t.id + 1 AND t.id + 2)"},
		{"exists greater", "EXISTS (SELECT * FROM b WHERE b.k = t.k AND b.v > t.v)"},
		{"not exists greater", "NOT EXISTS (SELECT * FROM b WHERE b.k = t.k AND b.v > t.v)"},
		{"exists other", "EXISTS (SELECT * FROM b WHERE b.k = t.k AND b.v <> t.v)"},
		{"all", "v >= ALL (SELECT v FROM b)"},
		{"equal to max", "id = (SELECT MAX(id) FROM b)"},
		{"near max", "id > (SELECT MAX(id) - 3 FROM b)"},
		{"correlated", "id >= (SELECT MAX(id) FROM b WHERE b.k = t.k)"},
		{"scalar", "v < (SELECT v FROM b WHERE b.id = t.id)"},
	} {
		l.addBoth("subquery/"+q[0], "SELECT id, v FROM t WHERE "+q[1], hot, bounded)
	}
}

var aggregates = []string{
	"COUNT(*)", "COUNT(DISTINCT v)", "COUNT(DISTINCT v, few) FILTER (WHERE few > 1)", "APPROX_COUNT_DISTINCT(v)",
	"SUM(v)", "SUM(DISTINCT v)", "SUM0(v) FILTER (WHERE few > 1)", "AVG(v * 1e0)", "AVG(DISTINCT v * 1e0)",
	"VAR_POP(v * 1e0)", "VAR_SAMP(DISTINCT v * 1e0)", "VARIANCE(few)", "STDDEV_POP(v)", "STDDEV_SAMP(v * 1.0)", "STDDEV(v * 1e0)",
	"PERCENTILE(v, 0.9)", "PERCENTILE(DISTINCT v, 0.5)", "MIN(v)", "MAX(id)", "FIRST_VALUE(v)", "LAST_VALUE(v)",
	"SINGLE_VALUE(v) FILTER (WHERE id = 1)", "LISTAGG(s)", "LISTAGG(DISTINCT CAST(few AS STRING))", "ARRAY_AGG(v)", "ARRAY_AGG(DISTINCT few)",
	"COLLECT(v)", "COLLECT(few)", "JSON_ARRAYAGG(v)", "JSON_OBJECTAGG(s VALUE v)",
}

func (l *caseList) addAggregates() {
	for _, call := range aggregates {
		l.addBoth("aggregate/"+call, "SELECT k, "+call+" FROM t GROUP BY k", hot, bounded)
	}
	l.addBoth("aggregate/total", "SELECT COUNT(*), MAX(v), COUNT(DISTINCT v) FROM t", hot, bounded)
	l.addBoth("aggregate/rollup", "SELECT k, few, SUM(v), MIN(v), PERCENTILE(v, 0.5) FROM t GROUP BY ROLLUP (k, few)")
}

func (l *caseList) addWindows() {
	for _, w := range [][2]string{
		{"tumble", "TUMBLE(TABLE a, DESCRIPTOR(ts), INTERVAL '5' SECOND)"},
		{"long tumble", "TUMBLE(TABLE a, DESCRIPTOR(ts), INTERVAL '10' DAY)"},
		{"hop", "HOP(TABLE a, DESCRIPTOR(ts), INTERVAL '2' SECOND, INTERVAL '10' SECOND)"},
		{"cumulate", "CUMULATE(TABLE a, DESCRIPTOR(ts), INTERVAL '2' SECOND, INTERVAL '10' SECOND)"},
		{"session", "SESSION(TABLE a PARTITION BY k, DESCRIPTOR(ts), INTERVAL '0.2' SECOND)"},
		{"long session", "SESSION(TABLE a PARTITION BY k, DESCRIPTOR(ts), INTERVAL '1' DAY)"},
	} {
		name, from, bounds := "window/"+w[0], " FROM "+w[1], "k, window_start, window_end"
		l.add(name+"/sums", "SELECT SUM(v), MAX(v)"+from+" GROUP BY "+bounds)
		l.add(name+"/values", "SELECT COUNT(DISTINCT v), PERCENTILE(v, 0.5), LISTAGG(s)"+from+" GROUP BY "+bounds, hot, bounded)
		l.add(name+"/updating", "SELECT SUM(v), MAX(v), COUNT(DISTINCT v)"+strings.Replace(from, "TABLE a", "TABLE u", 1)+" GROUP BY "+bounds, hot)
		l.add(name+"/rows", "SELECT id, window_end"+from, hot)
		l.add(name+"/top", "SELECT id FROM (SELECT id, ROW_NUMBER() OVER (PARTITION BY "+bounds+" ORDER BY v) AS n"+from+") WHERE n <= 3", hot)
		l.add(name+"/over", "SELECT id, RANK() OVER w, MAX(id) OVER w"+from+" WINDOW w AS (PARTITION BY "+bounds+" ORDER BY v)", hot)
	}
	l.add("window/long hop", "SELECT SUM(v), MAX(v) FROM HOP(TABLE a, DESCRIPTOR(ts), INTERVAL '1' SECOND, INTERVAL '{long}' SECOND) GROUP BY k, window_start, window_end", hot, bounded)
}

func (l *caseList) addRankings() {
	top := func(function, order, columns, most string) string {
		return "SELECT " + columns + " FROM (SELECT *, " + function + "() OVER (PARTITION BY k ORDER BY " + order + ") AS n FROM t) WHERE n <= " + most
	}
	for _, function := range []string{"ROW_NUMBER", "RANK", "DENSE_RANK"} {
		l.addBoth("top/"+function+"/scattered", top(function, "v DESC", "id, n", "3"))
		l.addBoth("top/"+function+"/rising", top(function, "id DESC", "id, n", "3"), hot)
		l.addBoth("top/"+function+"/ties", top(function, "few", "id", "3"), hot, bounded)
		l.addBoth("top/"+function+"/many", top(function, "v", "id", "{long}"), hot, bounded)
		l.addBoth("top/"+function+"/many in order", top(function, "id", "id, n", "{long}"), hot)
	}
	l.addBoth("deduplicate/first", top("ROW_NUMBER", "ts", "id", "1"))
	l.addBoth("deduplicate/last", top("ROW_NUMBER", "ts DESC", "id", "1"))
	l.addBoth("limit/any", "SELECT id FROM t LIMIT {long}", hot, bounded)
	l.addBoth("limit/few", "SELECT id FROM t ORDER BY v LIMIT 10 OFFSET 5", hot, bounded)
	l.addBoth("limit/many", "SELECT id FROM t ORDER BY v LIMIT {long}", hot, bounded)
}

func (l *caseList) addOvers() {
	over := func(calls []string, window string) string {
		return "SELECT id, " + strings.Join(calls, " OVER w, ") + " OVER w FROM t WINDOW w AS (PARTITION BY k " + window + ")"
	}
	for _, order := range []string{"ts", "ts, id", "id DESC", "v", "few"} {
		for _, call := range []string{"ROW_NUMBER()", "RANK()", "DENSE_RANK()", "LEAD(v)", "LAG(v, 3)"} {
			l.add("over/"+order+"/"+call, "WITH t AS (SELECT * FROM a) "+over([]string{call}, "ORDER BY "+order), hot)
		}
		l.addBoth("over/"+order+"/neighbours", over([]string{"LEAD(v, 2)", "LAG(v)"}, "ORDER BY "+order), spread, bounded)
	}
	l.addBoth("over/far ahead", over([]string{"LEAD(v, {long})"}, "ORDER BY id"), hot)
	l.addBoth("over/far back", over([]string{"LAG(v, {long})"}, "ORDER BY id DESC"), hot)
	for _, call := range []string{"PERCENT_RANK()", "CUME_DIST()", "NTILE(4)"} {
		l.addBoth("over/ts, id/"+call, over([]string{call}, "ORDER BY ts, id"), hot, bounded)
	}
	// A function whose results all change would hide the cost of one whose results stay, so each kind has its own query.
	kinds := []struct {
		name  string
		calls []string
	}{
		{"sums", []string{"COUNT(*)", "SUM(v)", "AVG(v * 1e0)"}},
		{"choices", []string{"MIN(v)", "MAX(v)", "FIRST_VALUE(v)"}},
		{"values", []string{"COUNT(DISTINCT v)", "SUM(DISTINCT v)", "PERCENTILE(v, 0.5)"}},
	}
	for _, w := range [][2]string{
		{"whole", ""},
		{"ts/running", "ORDER BY ts"},
		{"ts/long rows", "ORDER BY ts ROWS {long} PRECEDING"},
		{"ts/long range", "ORDER BY ts RANGE INTERVAL '{long}' SECOND PRECEDING"},
		{"ts/centred", "ORDER BY ts ROWS BETWEEN 2 PRECEDING AND 2 FOLLOWING"},
		{"ts, id/running", "ORDER BY ts, id"},
		{"id/long rows", "ORDER BY id ROWS {long} PRECEDING"},
		{"id/long range", "ORDER BY id RANGE {long} PRECEDING"},
		{"id/rest", "ORDER BY id ROWS BETWEEN CURRENT ROW AND UNBOUNDED FOLLOWING"},
		{"v/running", "ORDER BY v"},
		{"v/centred", "ORDER BY v ROWS BETWEEN 2 PRECEDING AND 2 FOLLOWING"},
		{"few/running", "ORDER BY few"},
	} {
		for _, kind := range kinds {
			l.addBoth("over/"+w[0]+"/"+kind.name, over(kind.calls, w[1]), hot, bounded)
		}
	}
	l.addBoth("over/lists", over([]string{"LISTAGG(s)", "ARRAY_AGG(v)", "COLLECT(few)", "LAST_VALUE(v)"}, "ORDER BY id ROWS 3 PRECEDING"))
}

// Go cannot list the types that implement an interface, so the operators and the functions are found in the planner's source.
func TestEachOperatorAndFunctionHasACase(t *testing.T) {
	var steps, queries strings.Builder
	for _, c := range cases() {
		graph, err := sdk.Build(func(p *sdk.Pipeline) { c.build(p, firstRows, new(output)) }, sdk.Settings{})
		if err != nil {
			t.Fatalf("%v\n%s", err, c.query)
		}
		for _, step := range graph.Steps {
			steps.WriteString("\n" + step.Name)
		}
		queries.WriteString(c.query)
	}
	for _, operator := range declared(t, "plan/*.go", `(?m)^func \((?:\w+ )?\*?(\w+)\) derive\(`) {
		if !strings.Contains(steps.String(), "\n"+operator+" ") {
			t.Errorf("no case has the operator %s", operator)
		}
	}
	for _, function := range append(declared(t, "agg/bind.go", `(?m)^\t"([A-Z_0-9]+)": `), declared(t, "plan/order.go", `(?m)^\t\w+ += "([A-Z_]+)"$`)...) {
		if !strings.Contains(queries.String(), " "+function+"(") {
			t.Errorf("no case has the function %s", function)
		}
	}
}

// declared returns what a pattern captures in some files of the SQL packages.
func declared(t *testing.T, glob, pattern string) (names []string) {
	t.Helper()
	files, _ := filepath.Glob("../../../transforms/sql/internal/" + glob) // The pattern is well formed.
	for _, file := range files {
		text, err := os.ReadFile(file)
		if err != nil {
			t.Fatal(err)
		}
		for _, match := range regexp.MustCompile(pattern).FindAllStringSubmatch(strings.ReplaceAll(string(text), "\r\n", "\n"), -1) {
			names = append(names, match[1])
		}
	}
	if len(names) == 0 {
		t.Fatalf("nothing in %s matches %s", glob, pattern)
	}
	return names
}
