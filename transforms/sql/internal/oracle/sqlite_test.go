package oracle

import (
	database "database/sql"
	"maps"
	"strings"
	"testing"

	_ "modernc.org/sqlite"
	"pgregory.net/rapid"

	"github.com/penstock-go/penstock/sdk"
	"github.com/penstock-go/penstock/transforms/sql"
	"github.com/penstock-go/penstock/transforms/table"
)

func openSQLite(t *testing.T, schema string) *database.DB {
	db, err := database.Open("sqlite", ":memory:")
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = db.Close() })
	db.SetMaxOpenConns(1) // Each connection has a database of its own.
	if _, err := db.Exec(schema); err != nil {
		t.Fatal(err)
	}
	return db
}

func execute(t *rapid.T, db *database.DB, statement string, args ...any) {
	if _, err := db.Exec(statement, args...); err != nil {
		t.Fatal(err)
	}
}

// ask returns how often SQLite's result has each row.
func ask(t *rapid.T, db *database.DB, query string) map[string]int {
	rows, err := db.Query(dialect(query, "$2"))
	if err != nil {
		t.Fatalf("%v\n%s", err, dialect(query, "$2"))
	}
	counts := map[string]int{}
	for rows.Next() {
		var r triple
		if err := rows.Scan(&r.X, &r.Y, &r.Z); err != nil {
			t.Fatal(err)
		}
		counts[r.String()]++
	}
	if err := rows.Err(); err != nil {
		t.Fatal(err)
	}
	return counts
}

// tally fails a test whose results are mostly empty, and so prove little.
type tally struct{ results, withRows int }

func newTally(t *testing.T) *tally {
	seen := new(tally)
	t.Cleanup(func() {
		if t.Logf("%d of %d results have rows", seen.withRows, seen.results); !t.Failed() && 3*seen.withRows < seen.results {
			t.Fail()
		}
	})
	return seen
}

func (t *tally) count(result map[string]int) map[string]int {
	t.results, t.withRows = t.results+1, t.withRows+min(len(result), 1)
	return result
}

func isKey(columns []int, result map[string]int) bool {
	seen := map[string]int{}
	for r, count := range result {
		values, key := strings.Split(strings.Trim(r, "[]"), ","), ""
		for _, column := range columns {
			key += values[column] + ","
		}
		if seen[key] += count; seen[key] > 1 {
			return false
		}
	}
	return true
}

func (h *history) session(tables map[string]table.Table[triple]) *sql.Session {
	s := sql.NewSession()
	for _, name := range inputs {
		if name == "keyed" {
			sql.RegisterTable(s, name, tables[name], sql.PrimaryKey("x"))
		} else {
			sql.RegisterTable(s, name, tables[name])
		}
	}
	return s
}

// fill replaces the rows of SQLite's tables.
func fill(t *rapid.T, db *database.DB, state map[string][]triple) {
	for name, rows := range state {
		execute(t, db, "DELETE FROM "+name)
		for _, r := range rows {
			execute(t, db, "INSERT INTO "+name+" VALUES (?, ?, ?)", r.X, r.Y, r.Z)
		}
	}
}

func TestRandomQueriesAgreeWithSQLiteAtEveryTick(t *testing.T) {
	schema := ""
	for _, name := range inputs {
		schema += "CREATE TABLE " + name + " (x INTEGER, y INTEGER, z INTEGER);"
	}
	db := openSQLite(t, schema)
	tally := newTally(t)
	rapid.Check(t, func(t *rapid.T) {
		g := &generator{T: t, tables: inputs}
		queries := []string{g.query(0), g.query(1), g.query(1), g.query(2)}
		h, keys := g.history(), make([][]int, len(queries))
		logs, err := changelogs(t, func(p *sdk.Pipeline) (results []table.Table[triple]) {
			s := h.session(h.tables(p))
			for i, query := range queries {
				results = append(results, sql.Query[triple](p, s, dialect(query, "$1")))
				if jobs, err := s.Prepare(dialect(query, "$1")); err == nil {
					keys[i] = jobs[0].Key()
				}
			}
			return results
		})
		if err != nil {
			t.Fatalf("%v\n%s", err, dialect(strings.Join(queries, ";\n"), "$1"))
		}
		for tick, state := range h.states {
			fill(t, db, state)
			for i, query := range queries {
				want := ask(t, db, query)
				if got := tally.count(logs[i].at(tick)); !maps.Equal(got, want) {
					t.Fatalf("%s\nafter tick %d, over %s\nhas  %v\nwant %v", dialect(query, "$1"), tick, h.describe(tick), got, want)
				}
				if keys[i] != nil && !isKey(keys[i], want) {
					t.Fatalf("%s\nis said to have the key %v, and has %v", dialect(query, "$1"), keys[i], want)
				}
			}
		}
	})
}
