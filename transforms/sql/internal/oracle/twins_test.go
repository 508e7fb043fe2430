package oracle

import (
	"cmp"
	"maps"
	"slices"
	"testing"

	"pgregory.net/rapid"

	"github.com/penstock-go/penstock/sdk"
	"github.com/penstock-go/penstock/sdk/sdktest"
	"github.com/penstock-go/penstock/transforms"
	"github.com/penstock-go/penstock/transforms/sql"
	"github.com/penstock-go/penstock/transforms/table"
)

type rows = table.Table[triple]

func orZero(n *int64) int64 { return *cmp.Or(n, new(int64)) }

func keyed(t rows) table.Table[sdk.KV[int64, triple]] {
	return table.KeyBy(t, func(r triple) int64 { return orZero(r.X) })
}

func value(r triple) int64 { return orZero(r.Y) }

// twins are queries over the tables a and b, each in SQL and in Go.
var twins = []struct {
	sql   string
	typed func(a, b rows) rows
}{
	{"SELECT DISTINCT * FROM a WHERE y > 0", func(a, _ rows) rows {
		return table.Distinct(table.Filter(a, func(r triple) bool { return value(r) > 0 }))
	}},
	{"SELECT * FROM a EXCEPT ALL SELECT * FROM b", func(a, b rows) rows { return table.ExceptAll(a, b) }},
	{"SELECT COALESCE(x, 0) AS x, SUM(COALESCE(y, 0)) AS y, MAX(COALESCE(y, 0)) AS z FROM a GROUP BY COALESCE(x, 0)", func(a, _ rows) rows {
		sums := table.Aggregate(a, func(r triple) int64 { return orZero(r.X) }, table.And(table.Sum(value), table.Max(value)))
		return table.Map(sums, func(r sdk.KV[int64, table.Pair[int64, int64]]) triple {
			return triple{&r.Key, &r.Value.First, &r.Value.Second}
		})
	}},
	{"SELECT a.x, a.y, b.z FROM a LEFT JOIN b ON COALESCE(a.x, 0) = COALESCE(b.x, 0)", func(a, b rows) rows {
		return table.Map(table.Values(table.LeftJoin(keyed(a), keyed(b))), func(r transforms.Joined[triple, transforms.Optional[triple]]) triple {
			return triple{r.Left.X, r.Left.Y, r.Right.Value.Z}
		})
	}},
	{"SELECT * FROM a WHERE NOT EXISTS (SELECT * FROM b WHERE COALESCE(a.x, 0) = COALESCE(b.x, 0))", func(a, b rows) rows {
		return table.Values(table.AntiJoin(keyed(a), keyed(b)))
	}},
	{"SELECT x, y, z FROM (SELECT *, ROW_NUMBER() OVER (PARTITION BY COALESCE(x, 0) ORDER BY COALESCE(y, 0) DESC, x, y, z) AS n FROM a) WHERE n <= 2", func(a, _ rows) rows {
		return table.Values(table.Top(keyed(a), 2, func(r, s triple) int {
			return cmp.Or(cmp.Compare(value(r), value(s)), -cmp.Compare(nullFirst(r.X), nullFirst(s.X)),
				-cmp.Compare(nullFirst(r.Y), nullFirst(s.Y)), -cmp.Compare(nullFirst(r.Z), nullFirst(s.Z)))
		}))
	}},
}

func nullFirst(n *int64) int64 { return *cmp.Or(n, new(int64(-1))) }

func TestAQueryAndItsTypedTwinGiveOneChangelog(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		g := &generator{T: t}
		h, a, b := g.history(), g.pick(inputs...), g.pick(inputs...)
		logs, err := changelogs(t, func(p *sdk.Pipeline) (results []rows) {
			tables := h.tables(p)
			s := h.session(tables)
			for _, twin := range twins {
				query := "WITH a AS (SELECT * FROM " + a + "), b AS (SELECT * FROM " + b + ") " + twin.sql
				results = append(results, sql.Query[triple](p, s, query), twin.typed(tables[a], tables[b]))
			}
			return results
		})
		if err != nil {
			t.Fatal(err)
		}
		for i, twin := range twins {
			if got, want := logs[2*i], logs[2*i+1]; !slices.Equal(got, want) {
				t.Fatalf("%s over %s and %s\ngives %v\nwant  %v", twin.sql, a, b, got, want)
			}
		}
	})
}

// The aggregates that SQLite lacks or rounds are checked against themselves over one tick's rows, inserted at once.
func TestAggregatesUndoTheirDeletes(t *testing.T) {
	const decimal, float = "CAST(y * 1e25 - z AS DECIMAL(36, 2))", "(y * 1e300 + z / 3e0)"
	calls := []string{
		"SUM(" + decimal + ")", "AVG(" + decimal + ")", "SUM(" + float + ")", "AVG(" + float + ")", "AVG(y * 3000000000000000000)",
		"VAR_POP(y / 3e0)", "STDDEV(y / 3.0)", "VAR_SAMP(y * 7)", "PERCENTILE(y, 0.3)", "COLLECT(y)", "LISTAGG(CAST(y AS STRING))",
		"ARRAY_AGG(y)", "ARRAY_AGG(DISTINCT y)", "FIRST_VALUE(y)", "LAST_VALUE(y)", "JSON_ARRAYAGG(y)", "COUNT(DISTINCT y, z)", "squares(y)", "product(y + 1)",
	}
	rapid.Check(t, func(t *rapid.T) {
		g := &generator{T: t}
		h, call := g.history(), g.pick(calls...)
		query := func(p *sdk.Pipeline, in rows) rows {
			s := sql.NewSession()
			sql.RegisterTable(s, "a", in)
			add := func(sum *int64, n int64) { *sum += n }
			sql.RegisterAggregate(s, "squares", sdk.Combiner[int64, int64, int64]{
				Add: func(sum *int64, n int64) { *sum += n * n }, Merge: add, Subtract: func(sum *int64, n int64) { *sum -= n }, Result: func(sum int64) int64 { return sum },
			})
			sql.RegisterAggregate(s, "product", sdk.Combiner[int64, int64, int64]{
				Add:    func(less *int64, n int64) { *less = (*less+1)*n - 1 },
				Merge:  func(less *int64, other int64) { *less = (*less+1)*(other+1) - 1 },
				Result: func(less int64) int64 { return less + 1 },
			})
			return sql.Query[triple](p, s, "SELECT x / 2 AS x, COUNT(*) AS y, HASH_CODE(CAST("+call+" AS STRING)) AS z FROM a GROUP BY x / 2")
		}
		last := g.intn(ticks)
		logs, err := changelogs(t, func(p *sdk.Pipeline) []rows {
			var inserts sdktest.Script[table.Change[triple]]
			for _, r := range h.states[last]["churn"] {
				inserts.Add(0, table.Change[triple]{Op: table.Insert, Row: r})
			}
			return []rows{query(p, h.tables(p)["churn"]), query(p, table.FromRetractions(inserts.Stream(p)))}
		})
		if err != nil {
			t.Fatal(err)
		}
		if got, want := logs[0].at(last), logs[1].at(last); !maps.Equal(got, want) {
			t.Fatalf("%s after tick %d, over %s\nhas  %v\nwant %v", call, last, h.describe(last), got, want)
		}
	})
}
