package oracle

import (
	"maps"
	"strings"
	"testing"

	"pgregory.net/rapid"

	"github.com/penstock-go/penstock/internal/testing/proptest"
	"github.com/penstock-go/penstock/sdk"
	"github.com/penstock-go/penstock/sdk/sdktest"
	"github.com/penstock-go/penstock/transforms"
	"github.com/penstock-go/penstock/transforms/sql"
	"github.com/penstock-go/penstock/transforms/table"
)

func TestRandomBoundedQueriesAgreeWithSQLite(t *testing.T) {
	type counted struct{ X, Y, Z, N *int64 }
	schema, hashed := "", 0
	for _, name := range inputs {
		schema += "CREATE TABLE " + name + " (x INTEGER, y INTEGER, z INTEGER);"
	}
	db, tally := openSQLite(t, schema), newTally(t)
	rapid.Check(t, func(t *rapid.T) {
		g := &generator{T: t, tables: inputs}
		query, h := g.query(1+g.intn(2)), g.history()
		// Counting the rows hides their order, so that the joins below are hash joins.
		counting := "SELECT x, y, z, COUNT(*) AS n FROM (" + dialect(query, "$1") + ") GROUP BY x, y, z"
		var rows sdktest.Collector[counted]
		_, err := sdktest.Check(proptest.Context(t), proptest.Runner(t), func(p *sdk.Pipeline) {
			tables := map[string]table.Table[triple]{}
			for _, name := range inputs {
				tables[name] = table.FromStream(transforms.Create(p, h.states[ticks-1][name]...))
			}
			s := h.session(tables)
			rows.Collect(table.ToFinal(sql.Query[counted](p, s, counting)))
			if jobs, err := s.Prepare(counting); err == nil {
				hashed += strings.Count(jobs[0].Explain(), "hashing")
			}
		})
		got := map[string]int{}
		for _, r := range rows.Stamped() {
			got[triple{r.Value.X, r.Value.Y, r.Value.Z}.String()] += int(*r.Value.N)
		}
		fill(t, db, h.states[ticks-1])
		if want := ask(t, db, query); err != nil || !maps.Equal(tally.count(got), want) {
			t.Fatalf("%s\nover %s\nhas  %v (error %v)\nwant %v", counting, h.describe(ticks-1), got, err, want)
		}
	})
	if hashed == 0 {
		t.Error("no query had a hash join")
	}
}
