package oracle

import (
	"fmt"
	"maps"
	"math"
	"strconv"
	"strings"
	"testing"
	"time"

	"pgregory.net/rapid"

	"github.com/penstock-go/penstock/sdk"
	"github.com/penstock-go/penstock/sdk/sdktest"
	"github.com/penstock-go/penstock/transforms/sql"
)

// event has its time as a timestamp for our queries, and in seconds for SQLite's and for results.
type event struct {
	X, Y, Z *int64
	N       int64
	Ts      time.Time
}

// disorder is how many seconds an event may be behind an earlier one.
const disorder = 4

// timed returns a query over the streams l and r whose result, when they end, SQLite can work out.
func (g *generator) timed() string {
	size := 1 + g.intn(3)
	e, l, r := g.over("e"), g.over("l"), g.over("r")
	interval := func(n int) string { return fmt.Sprintf("INTERVAL '%d' SECOND", n) }
	seconds := func(column string) string { return "«EXTRACT(EPOCH FROM " + column + ")¦" + column + "»" }
	windows := func(of string) string {
		step, start := strconv.Itoa(size), "s.n * "+strconv.Itoa(size)
		ours := "«TABLE(%s(TABLE " + of + ", DESCRIPTOR(ts), %s))¦"
		theirs := "(SELECT * FROM (SELECT " + of + ".*, %s AS window_start, %s AS window_end FROM " + of + ", steps AS s WHERE %s) WHERE window_start <= n AND n < window_end)»"
		return g.pick(
			fmt.Sprintf(ours+theirs, "TUMBLE", interval(size), start, start+" + "+step, "1"),
			fmt.Sprintf(ours+theirs, "HOP", interval(size)+", "+interval(3*size), start, start+" + 3 * "+step, "1"),
			fmt.Sprintf(ours+theirs, "CUMULATE", interval(size)+", "+interval(3*size), "(s.n - s.n % 3) * "+step, start+" + "+step, "s.n >= 0"))
	}
	switch g.intn(7) {
	case 0:
		return "SELECT " + seconds("window_start") + " * 100 + " + seconds("window_end") + e.text(" AS x, {aggregate} AS y, {aggregate} AS z FROM ") +
			windows("l") + " AS e" + e.where() + " GROUP BY window_start, window_end" + e.text("", ", {column}", ", e.x HAVING {aggregate} > 1")
	case 1:
		return "SELECT * FROM (SELECT " + seconds("window_end") + " AS x, n AS y, ROW_NUMBER() OVER (PARTITION BY window_start, window_end" +
			g.pick("", ", x") + " ORDER BY y DESC, n) AS z FROM " + windows("l") + " AS e) WHERE " + g.pick("z = 1", "z <= 2")
	case 2:
		return "SELECT l.n AS x, r.n AS y, " + seconds("r.window_end") + " AS z FROM (SELECT * FROM " + windows("l") + ") AS l" + g.joinKind() +
			"(SELECT * FROM " + windows("r") + ") AS r ON l.window_start = r.window_start AND l.window_end = r.window_end" + g.pick("", " AND l.x = r.x")
	case 3:
		gaps := fmt.Sprintf("(SELECT *, SUM(starts) OVER (PARTITION BY x ORDER BY n) AS session FROM (SELECT *, "+
			"COALESCE(n - LAG(n) OVER (PARTITION BY x ORDER BY n) > %d, 1) AS starts FROM l))", size)
		return e.text("SELECT x, {aggregate} AS y, ") + "«EXTRACT(EPOCH FROM window_end)¦MAX(n) + " + strconv.Itoa(size) + "» AS z FROM " +
			"«TABLE(SESSION(TABLE l PARTITION BY x, DESCRIPTOR(ts), " + interval(size) + "))¦" + gaps + "» AS e GROUP BY x, «window_start, window_end¦session»"
	case 4:
		over := " OVER (" + g.pick("", "PARTITION BY x ") + "ORDER BY «ts¦n»"
		frame := g.pick("", " ROWS UNBOUNDED PRECEDING", fmt.Sprintf(" ROWS BETWEEN %d PRECEDING AND CURRENT ROW", size),
			fmt.Sprintf(" RANGE BETWEEN «%s¦%d» PRECEDING AND CURRENT ROW", interval(2*size), 2*size))
		call := func() string {
			return g.pick(e.text("SUM({value})", "MIN({column})", "MAX({column})", "COUNT({column})")+over+frame, e.text("LAG({column})", "LAG({column}, {n}, 9)")+over) + ")"
		}
		return "SELECT n AS x, " + call() + " AS y, " + call() + " AS z FROM l AS e" + e.where()
	case 5:
		return "SELECT x, y, n AS z FROM (SELECT *, ROW_NUMBER() OVER (PARTITION BY x ORDER BY «ts¦n»" + g.pick("", " DESC") + ") AS place FROM l AS e" +
			e.where() + ") AS e WHERE place = 1" + e.text("", " AND {test}")
	}
	near := g.pick(
		fmt.Sprintf("«l.ts BETWEEN r.ts - %s AND r.ts + %s¦l.n BETWEEN r.n - %d AND r.n + 1»", interval(size), interval(1), size),
		fmt.Sprintf("«r.ts > l.ts AND r.ts < l.ts + %s¦r.n > l.n AND r.n < l.n + %d»", interval(2*size), 2*size),
		fmt.Sprintf("«l.ts + %s = r.ts¦l.n + %d = r.n»", interval(size), size))
	both := g.over("l", "r")
	return both.text("SELECT l.n AS x, r.n AS y, {value} AS z FROM l") + g.joinKind() + "r ON " + near +
		g.pick("", " AND "+l.part("column")+" = "+r.part("column")) + both.text("", " AND {test}") + both.where()
}

func (g *generator) joinKind() string {
	return g.pick(" JOIN ", " LEFT JOIN ", " RIGHT JOIN ", " FULL JOIN ")
}

func TestWindowsAndTimeAgreeWithSQLiteAtTheEnd(t *testing.T) {
	const columns = " (x INTEGER, y INTEGER, z INTEGER, n INTEGER);"
	db := openSQLite(t, "CREATE TABLE l"+columns+"CREATE TABLE r"+columns+
		"CREATE TABLE steps AS WITH RECURSIVE s(n) AS (SELECT -3 UNION ALL SELECT n + 1 FROM s WHERE n < 30) SELECT n FROM s")
	rapid.Check(t, func(t *rapid.T) {
		g := &generator{T: t}
		queries := []string{g.timed(), g.timed(), g.timed()}
		scripts, all := map[string]*sdktest.Script[event]{"l": {}, "r": {}}, ""
		for _, name := range []string{"l", "r"} {
			execute(t, db, "DELETE FROM "+name)
			taken := map[int64]bool{}
			for watermark := range g.intn(20) {
				if r, n := g.triple(), int64(watermark+g.intn(disorder)); !taken[n] {
					taken[n], all = true, all+fmt.Sprint(" ", name, n, r)
					scripts[name].Watermark(sdk.Time(watermark*1000)).Add(sdk.Time(n*1000), event{r.X, r.Y, r.Z, n, time.Unix(n, 0)})
					execute(t, db, "INSERT INTO "+name+" VALUES (?, ?, ?, ?)", r.X, r.Y, r.Z, n)
				}
			}
		}
		logs, err := changelogs(t, func(p *sdk.Pipeline) (results []rows) {
			s := sql.NewSession()
			sql.RegisterStream(s, "l", scripts["l"].Stream(p), sql.TimeColumn("ts"))
			sql.RegisterStream(s, "r", scripts["r"].Stream(p), sql.TimeColumn("ts"))
			for _, query := range queries {
				results = append(results, sql.Query[triple](p, s, dialect(query, "$1")))
			}
			return results
		})
		if err != nil {
			t.Fatalf("%v\n%s", err, dialect(strings.Join(queries, ";\n"), "$1"))
		}
		for i, query := range queries {
			if got, want := logs[i].at(math.MaxInt), ask(t, db, query); !maps.Equal(got, want) {
				t.Fatalf("%s\nover%s\nhas  %v\nwant %v", dialect(query, "$1"), all, got, want)
			}
		}
	})
}
