package oracle

import (
	"fmt"
	"maps"
	"math"
	"strings"
	"testing"
	"time"

	"pgregory.net/rapid"

	"github.com/penstock-go/penstock/sdk"
	"github.com/penstock-go/penstock/sdk/sdktest"
	"github.com/penstock-go/penstock/transforms/sql"
)

// event has its time twice: n is ts in seconds.
type event struct {
	X, Y, Z *int64
	N       int64
	Ts      time.Time
}

// disorder is how many seconds an event may be behind an earlier one.
const disorder = 4

// clocked draws queries over the streams l and r whose results, when those end, SQLite can work out.
// In SQLite, ts is a number of seconds.
type clocked struct {
	*generator
	// size is a number of seconds or of rows.
	size int
}

func (g *generator) timed() string {
	c := clocked{g, 1 + g.intn(3)}
	forms := []func() string{
		c.windowAggregate, c.groupWindow, c.windowRanking, c.windowJoin, c.sessions, c.overAggregate, c.deduplication, c.temporalJoin,
		func() string { return "SELECT x, y, n AS z FROM " + c.intervalJoin(g.joinKind()) + " AS e" },
	}
	return forms[g.intn(len(forms))]()
}

func interval(n int) string        { return fmt.Sprintf("«INTERVAL '%d' SECOND¦%d»", n, n) }
func seconds(column string) string { return "«EXTRACT(EPOCH FROM " + column + ")¦" + column + "»" }

// stream returns an input, or a query that keeps its columns and its time. Times may then repeat.
func (c clocked) stream(name string) string {
	e := c.over("e")
	switch c.intn(8) {
	case 0:
		return e.text("(SELECT {value} AS x, y, z, n, ts FROM " + name + " AS e WHERE {test})")
	case 1:
		return "(SELECT * FROM l UNION ALL SELECT * FROM r)"
	case 2:
		return c.intervalJoin(" JOIN ")
	case 3:
		return "(SELECT x, SUM(y) OVER (PARTITION BY x ORDER BY ts) AS y, z, n, ts FROM " + name + ")"
	case 4:
		return "(SELECT x, y, z, n, ts FROM (SELECT *, ROW_NUMBER() OVER (PARTITION BY x, y ORDER BY ts) AS place FROM " + name + ") WHERE place = 1)"
	}
	return name
}

// windows returns a window function over a stream.
func (c clocked) windows(of string, kind int) string {
	name := []string{"TUMBLE", "HOP", "CUMULATE"}[kind]
	params := []string{interval(c.size), interval(c.size) + ", " + interval(3*c.size), interval(c.size) + ", " + interval(3*c.size)}[kind]
	bounds := []string{"step, step + 1", "step, step + 3", "step - (step + 3) % 3, step + 1"}[kind]
	start, end, _ := strings.Cut(bounds, ", ")
	return fmt.Sprintf("«TABLE(%s(%s, DESCRIPTOR(ts), %s))¦(SELECT s.*, (%s) * %d AS window_start, (%s) * %[5]d AS window_end "+
		"FROM %[7]s AS s, steps WHERE window_start <= ts AND ts < window_end)»", name, "(SELECT * FROM "+of+")", params, start, c.size, end, of)
}

func (c clocked) windowAggregate() string {
	e := c.over("e")
	return "SELECT " + seconds("window_start") + " * 100 + " + seconds("window_end") + e.text(" AS x, {aggregate} AS y, {aggregate} AS z FROM ") +
		c.windows(c.stream("l"), c.intn(3)) + " AS e" + e.where() + " GROUP BY window_start, window_end" + e.text("", ", {column}", ", e.x HAVING {aggregate} > 1")
}

// groupWindow sums small windows up in larger ones.
func (c clocked) groupWindow() string {
	e, small, large := c.over("e"), interval(c.size), interval(2*c.size)
	inner := "SELECT x, " + e.text("{aggregate}") + " AS y, «TUMBLE_ROWTIME(ts, " + small + ")¦MIN(ts)» AS ts FROM " + c.stream("l") +
		" AS e GROUP BY x, «TUMBLE(ts, " + small + ")¦ts / " + small + "»"
	return "SELECT " + seconds("«TUMBLE_END(ts, "+large+")¦(ts / "+large+" + 1) * "+large+"»") + " AS x, SUM(y) AS y, COUNT(*) AS z FROM (" + inner +
		") GROUP BY «TUMBLE(ts, " + large + ")¦ts / " + large + "»"
}

func (c clocked) windowRanking() string {
	return "SELECT * FROM (SELECT " + seconds("window_end") + " AS x, n AS y, ROW_NUMBER() OVER (PARTITION BY window_start, window_end" +
		c.pick("", ", x") + c.pick(" ORDER BY y DESC, n", " ORDER BY ts DESC") + ") AS z FROM " + c.windows(c.stream("l"), c.intn(3)) + " AS e) WHERE " + c.pick("z = 1", "z <= 2")
}

func (c clocked) windowJoin() string {
	kind := c.intn(3)
	left, right := "(SELECT * FROM "+c.windows(c.stream("l"), kind)+") AS a", "(SELECT * FROM "+c.windows("r", kind)+") AS b"
	on := "a.window_start = b.window_start AND a.window_end = b.window_end" + c.over("a", "b").text("", " AND a.x = b.x", " AND {test}")
	return c.pick(
		"SELECT a.n AS x, b.n AS y, "+seconds("b.window_end")+" AS z FROM "+left+c.joinKind()+right+" ON "+on,
		"SELECT x, n AS y, "+seconds("window_end")+" AS z FROM "+left+" WHERE "+c.pick("", "NOT ")+"EXISTS (SELECT * FROM "+right+" WHERE "+on+")")
}

// sessions are found among the rows that the WHERE keeps, as in Flink.
func (c clocked) sessions() string {
	e := c.over("e")
	in, gap, where := c.stream("l"), interval(c.size), e.where()
	numbered := "(SELECT *, MAX(ts) OVER (PARTITION BY x, session) + " + gap + " AS window_end FROM (" +
		"SELECT *, SUM(starts) OVER (PARTITION BY x ORDER BY ts) AS session FROM (SELECT *, " +
		"COALESCE(ts - LAG(ts) OVER (PARTITION BY x ORDER BY ts) > " + gap + ", 1) AS starts FROM " + in + " AS e" + where + ")))"
	return e.text("SELECT x, {aggregate} AS y, ") + seconds("window_end") + " AS z FROM «TABLE(SESSION((SELECT * FROM " + in +
		") PARTITION BY x, DESCRIPTOR(ts), " + gap + "))¦" + numbered + "» AS e" + where + " GROUP BY x, «window_start, ¦»window_end"
}

func (c clocked) overAggregate() string {
	e, over := c.over("e"), " OVER ("+c.pick("", "PARTITION BY x ")+"ORDER BY ts"
	calls := []string{"SUM({value})", "MIN({column})", "MAX({column})", "COUNT({column})"}
	in, frame := c.stream("l"), c.pick("", " RANGE BETWEEN "+interval(2*c.size)+" PRECEDING AND CURRENT ROW")
	if c.intn(2) == 0 {
		in, frame = "l", c.pick(" ROWS UNBOUNDED PRECEDING", fmt.Sprintf(" ROWS BETWEEN %d PRECEDING AND CURRENT ROW", c.size))
		calls = append(calls, "FIRST_VALUE(n)", "LAST_VALUE(n)")
	}
	last := e.text(calls...) + over + frame + ")"
	if in == "l" {
		last = c.pick(last, e.text("LAG({column})", "LAG({column}, {n}, 9)")+over+")")
	}
	return "SELECT * FROM (SELECT n AS x, " + e.text(calls...) + over + frame + ") AS y, " + last + " AS z FROM " + in + " AS e" + e.where() + ") AS e" + e.where()
}

func (c clocked) deduplication() string {
	e := c.over("e")
	return "SELECT x, y, n AS z FROM (SELECT *, ROW_NUMBER() OVER (PARTITION BY x ORDER BY ts" + c.pick("", " DESC") + ") AS place FROM l AS e" +
		e.where() + ") AS e WHERE place = 1" + e.text("", " AND {test}")
}

func (c clocked) temporalJoin() string {
	both := c.over("a", "b")
	return "«WITH v AS (SELECT x, y, z, n, ts FROM (SELECT *, ROW_NUMBER() OVER (PARTITION BY x ORDER BY ts DESC) AS place FROM r) WHERE place = 1) ¦»" +
		both.text("SELECT a.n AS x, b.n AS y, {value} AS z FROM ") + c.stream("l") + " AS a" + c.pick(" JOIN ", " LEFT JOIN ") +
		"«v FOR SYSTEM_TIME AS OF a.ts AS b ON¦r AS b ON b.ts = (SELECT MAX(ts) FROM r WHERE r.x = a.x AND r.ts <= a.ts) AND» a.x = b.x" +
		both.text("", " AND {test}") + both.where()
}

func (c clocked) intervalJoin(kind string) string {
	near := c.pick("a.ts BETWEEN b.ts - "+interval(c.size)+" AND b.ts + "+interval(1), "b.ts > a.ts AND b.ts < a.ts + "+interval(2*c.size),
		"a.ts + "+interval(c.size)+" = b.ts", "b.ts - "+interval(4)+" <= a.ts AND a.ts < b.ts - "+interval(1))
	both := c.over("a", "b")
	return both.text("(SELECT {column} AS x, b.n AS y, {value} AS z, a.n, a.ts FROM l AS a") + kind + "r AS b ON " + near +
		c.pick("", " AND a.x = b.x", " AND a.y = b.z") + both.text("", "", " AND {test}") + both.where() + ")"
}

func (g *generator) joinKind() string {
	return g.pick(" JOIN ", " LEFT JOIN ", " RIGHT JOIN ", " FULL JOIN ")
}

func TestWindowsAndTimeAgreeWithSQLiteAtTheEnd(t *testing.T) {
	const columns = " (x INTEGER, y INTEGER, z INTEGER, n INTEGER, ts AS (n));"
	db := openSQLite(t, "CREATE TABLE l"+columns+"CREATE TABLE r"+columns+
		"CREATE TABLE steps AS WITH RECURSIVE s(n) AS (SELECT -3 UNION ALL SELECT n + 1 FROM s WHERE n < 30) SELECT n AS step FROM s")
	tally := newTally(t)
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
			if got, want := tally.count(logs[i].at(math.MaxInt)), ask(t, db, query); !maps.Equal(got, want) {
				t.Fatalf("%s\nover%s\nhas  %v\nwant %v", dialect(query, "$1"), all, got, want)
			}
		}
	})
}
