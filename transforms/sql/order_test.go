package sql_test

import (
	"fmt"
	"math/rand/v2"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/penstock-go/penstock/io/sqlio"
	"github.com/penstock-go/penstock/runners/direct"
	"github.com/penstock-go/penstock/sdk"
	"github.com/penstock-go/penstock/sdk/sdktest"
	"github.com/penstock-go/penstock/transforms"
	"github.com/penstock-go/penstock/transforms/sql"
	"github.com/penstock-go/penstock/transforms/sql/row"
	"github.com/penstock-go/penstock/transforms/table"
)

// Each query gives one text for each key, or several, which must follow from the key's values in the order of the files.
func TestTiesGoInSourceOrder(t *testing.T) {
	const keys, files, perFile = 3, 3, 20
	dir, random := t.TempDir(), rand.New(rand.NewPCG(1, 0))
	values := make([][]string, keys)
	for file := range files {
		var text string
		for i := range perFile {
			// A second holds half a file and half of the next.
			key, v := random.IntN(keys), fmt.Sprint("v", random.IntN(30))
			text += fmt.Sprintf("%d,%s,2025-01-01 00:00:0%d\n", key, v, (file*perFile+i+perFile/2)/perFile)
			values[key] = append(values[key], v)
		}
		if err := os.WriteFile(filepath.Join(dir, fmt.Sprint(file, ".csv")), []byte(text), 0o600); err != nil {
			t.Fatal(err)
		}
	}
	type texts = []string
	first, last := func(all texts) texts { return all[:1] }, func(all texts) texts { return all[len(all)-1:] }
	list := func(all texts) texts { return texts{strings.Join(all, ",")} }
	each := func(text func(sofar texts) string) func(texts) texts {
		return func(all texts) (out texts) {
			for i := range all {
				out = append(out, text(all[:i+1]))
			}
			return out
		}
	}
	ranked := func(from, clause, keep string) string {
		return "SELECT k, v FROM (SELECT *, ROW_NUMBER() OVER (PARTITION BY " + clause + ") AS n FROM " + from + ") WHERE " + keep
	}
	const tumble = "TABLE(TUMBLE(TABLE t, DESCRIPTOR(ts), INTERVAL '1' MINUTE))"
	const hop = "TABLE(HOP(TABLE t, DESCRIPTOR(ts), INTERVAL '1' SECOND, INTERVAL '1' MINUTE))"
	const session = "TABLE(SESSION(TABLE t PARTITION BY k, DESCRIPTOR(ts), INTERVAL '1' MINUTE))"
	const asOf = `WITH latest AS (SELECT k, v, ts FROM (SELECT *, ROW_NUMBER() OVER (PARTITION BY k ORDER BY ts DESC) AS n FROM t) WHERE n = 1)
		SELECT t.k, LAST_VALUE(latest.v) FROM t JOIN latest FOR SYSTEM_TIME AS OF t.ts ON t.k = latest.k GROUP BY t.k`
	queries := map[string]func(texts) texts{
		asOf: last,

		ranked("t", "k ORDER BY ts DESC", "n = 1"):                              last,
		ranked("t", "k ORDER BY ts", "n = 1"):                                   first,
		ranked("t", "k ORDER BY CAST(ts AS DATE) DESC", "n = 1"):                last,
		ranked("t", "k ORDER BY CAST(ts AS DATE)", "n = 1"):                     first,
		ranked("t", "k ORDER BY ts DESC", "n <= 3"):                             func(all texts) texts { return all[len(all)-3:] },
		ranked("t", "k ORDER BY CHAR_LENGTH(v) / 9 DESC", "n <= 3"):             func(all texts) texts { return all[:3] },
		ranked("t", "k ORDER BY ts DESC", "n * 2 = 2"):                          last,
		ranked(tumble, "k, window_start, window_end ORDER BY ts DESC", "n = 1"): last,

		"SELECT k, FIRST_VALUE(v) FROM t GROUP BY k":                                                                                       first,
		"SELECT k, LAST_VALUE(v) FROM t GROUP BY k":                                                                                        last,
		"SELECT k, LISTAGG(v) FROM t GROUP BY k":                                                                                           list,
		"SELECT k, ARRAY_JOIN(ARRAY_AGG(v), ',') FROM t GROUP BY k":                                                                        list,
		"SELECT k, LISTAGG(v) FROM " + tumble + " GROUP BY k, window_start, window_end":                                                    list,
		"SELECT k, LISTAGG(v) FROM " + session + " GROUP BY k, window_start, window_end":                                                   list,
		"SELECT k, LISTAGG(v) FROM " + hop + " GROUP BY k, window_start, window_end HAVING window_start = TIMESTAMP '2025-01-01 00:00:00'": list,
		"SELECT k, LISTAGG(v) FROM t JOIN (VALUES (0), (1), (2)) AS d (id) ON k = id GROUP BY k":                                           list,
		"SELECT k, LISTAGG(DISTINCT v) FROM t GROUP BY k": func(all texts) (seen texts) {
			for _, v := range all {
				if !slices.Contains(seen, v) {
					seen = append(seen, v)
				}
			}
			return list(seen)
		},

		"SELECT k, v || LAG(v, 1, '') OVER (PARTITION BY k ORDER BY ts) FROM t": each(func(sofar texts) string {
			return sofar[len(sofar)-1] + append(texts{""}, sofar...)[len(sofar)-1]
		}),
		"SELECT k, LISTAGG(v) OVER (PARTITION BY k ORDER BY ts ROWS 2 PRECEDING) FROM t": each(func(sofar texts) string {
			return strings.Join(sofar[max(len(sofar)-3, 0):], ",")
		}),
	}
	for _, c := range []struct{ mode, watermark string }{{"streaming", ", WATERMARK FOR ts AS ts"}, {"batch", ", WATERMARK FOR ts AS ts"}, {"streaming", ""}} {
		setup := fmt.Sprintf(`SET 'execution.runtime-mode' = '%s';
			CREATE TABLE t (k INT, v STRING, ts TIMESTAMP(3)%s) WITH ('connector' = 'filesystem', 'path' = '%s', 'format' = 'csv');`, c.mode, c.watermark, dir)
		if c.watermark == "" {
			delete(queries, asOf)
		}
		sdktest.Run(t, func(p *sdk.Pipeline) {
			for query, answer := range queries {
				jobs, err := sql.NewSession(sqlio.Connectors()...).Prepare(setup + query)
				if err != nil {
					t.Fatal(query, err)
				}
				var want texts
				for key := range keys {
					for _, text := range answer(values[key]) {
						want = append(want, fmt.Sprint(c, query, key, " ", text))
					}
				}
				sdktest.Equal(transforms.Map(table.ToFinal(jobs[0].Table(p)), func(r row.Row) string { return fmt.Sprint(c, query, r[0].Int(), " ", r[1].Text()) }), want...)
			}
		}, direct.Parallelism(3), direct.BatchSize(4))
	}
}

// A ranking drops the rows of a batch that others of that batch beat, and joins read a batch as vectors. Batches of one row do neither.
func TestRankingsAndJoinsDoNotDependOnBatches(t *testing.T) {
	dir, random := t.TempDir(), rand.New(rand.NewPCG(2, 0))
	pick := func(among ...string) string { return among[random.IntN(len(among))] }
	var text strings.Builder
	for i := range 400 {
		fmt.Fprintf(&text, "%s,%d,%s,%s,%d,2025-01-01 00:00:0%d\n", pick("", "1", "1", "1", "-300"), random.IntN(40)-20, pick("0.0", "-0.0", "-0.0", "-1.5"),
			pick("", "1.5", "-2", "123456789012345678901234567890"), i, i/50)
	}
	if err := os.WriteFile(filepath.Join(dir, "t.csv"), []byte(text.String()), 0o600); err != nil {
		t.Fatal(err)
	}
	setup := fmt.Sprintf(`CREATE TABLE t (k INT, n INT, f DOUBLE, d DECIMAL(38, 2), id INT, ts TIMESTAMP(3), WATERMARK FOR ts AS ts)
		WITH ('connector' = 'filesystem', 'path' = '%s', 'format' = 'csv');`, dir)
	queries := []string{
		"SELECT * FROM t a JOIN t b ON a.k = b.k AND a.n = b.n AND a.id > b.id + 300",
		"SELECT * FROM (SELECT * FROM t WHERE id < 30) a FULL JOIN (SELECT * FROM t WHERE id > 380) b ON a.d = b.d AND a.f = b.f",
	}
	for _, order := range []string{"n", "n DESC, id", "f DESC", "d", "ts DESC"} {
		for _, places := range []string{"= 1", "<= 7"} {
			queries = append(queries, "SELECT * FROM (SELECT *, ROW_NUMBER() OVER (PARTITION BY k ORDER BY "+order+") AS place FROM t) WHERE place "+places)
		}
	}
	for _, query := range queries {
		changes := func(batchSize int) []string {
			var all sdktest.Collector[table.Change[row.Row]]
			_, err := direct.New(direct.BatchSize(batchSize), direct.BatchInterval(time.Second)).Run(t.Context(), func(p *sdk.Pipeline) {
				jobs, err := sql.NewSession(sqlio.Connectors()...).Prepare(setup + query)
				if err != nil {
					t.Fatal(query, err)
				}
				all.Collect(table.ToRetractions(jobs[0].Table(p)))
			})
			if err != nil {
				t.Fatal(query, err)
			}
			var lines []string
			for _, c := range all.Stamped() {
				lines = append(lines, fmt.Sprint(c.Value, c.Stamp.Due))
			}
			return slices.Sorted(slices.Values(lines))
		}
		if got, want := changes(1000), changes(1); len(got) == 0 || !slices.Equal(got, want) {
			t.Errorf("%s gives %d changes in large batches, and %d others row by row", query, len(got), len(want))
		}
	}
}

// Neither the keys nor the distances need fit a word, and an edge of a frame may lie beyond all values.
func TestARangeOfLargeNumbersHasTheRowsWithinIt(t *testing.T) {
	sdktest.Run(t, func(p *sdk.Pipeline) {
		for _, c := range []struct{ of, values, distance string }{
			{"DECIMAL(38, 18)", "-30 -26 1 5 7 20 24 26", "5"},
			{"DECIMAL(38, 18)", "-30 -20 1 9 12 20 40 41", "10"},
			{"DECIMAL(38, 18)", "-99999999999999999999 -99999999999999999998 1 2 4 20 99999999999999999998 99999999999999999999", "1"},
			{"BIGINT", "-9223372036854775807 -9000000000000000000 -1 0 1 4000000000000000000 5000000000000000000 9223372036854775807", "5000000000000000000"},
		} {
			rows := mapped(append(strings.Fields(c.values), ""), func(v string) string { return "(TRY_CAST('" + v + "' AS " + c.of + "))" })
			for _, order := range []string{"ASC NULLS FIRST", "ASC NULLS LAST", "DESC NULLS FIRST", "DESC NULLS LAST"} {
				// The subquery counts the same rows, by differences that fit.
				query := fmt.Sprintf(`WITH t (v) AS (VALUES %s)
					SELECT COUNT(*) OVER (ORDER BY v %s RANGE BETWEEN %s PRECEDING AND %[3]s FOLLOWING) -
						(SELECT COUNT(*) FROM t u WHERE u.v IS NULL AND t.v IS NULL OR ABS(CAST(u.v AS DECIMAL(25)) - CAST(t.v AS DECIMAL(25))) <= %[3]s)
					FROM t`, strings.Join(rows, ", "), order, c.distance)
				sdktest.Equal(table.ToFinal(sql.Query[int64](p, sql.NewSession(), query)), make([]int64, len(rows))...)
			}
		}
	})
}
