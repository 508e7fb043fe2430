package pgio

import (
	"slices"
	"strings"
	"testing"

	"github.com/penstock-go/penstock/sdk"
	"github.com/penstock-go/penstock/sdk/sdktest"
	"github.com/penstock-go/penstock/transforms/sql"
	"github.com/penstock-go/penstock/transforms/sql/connector"
	"github.com/penstock-go/penstock/transforms/table"
)

// observed returns the connector "jdbc", which collects the records that it reads. Unless it pushes, it is given no filters.
func observed(pushes bool, read *sdktest.Collector[connector.Record]) connector.Connector {
	return connector.Connector{Name: "jdbc", Source: func(t connector.Table) (connector.Source, error) {
		source, err := jdbcSource(t)
		inner := source.Read
		source.Read = func(p *sdk.Pipeline, scan connector.Scan) sdk.PCollection[connector.Record] {
			if !pushes {
				scan.Filters = nil
			}
			records := inner(p, scan)
			read.Collect(records)
			return records
		}
		return source, err
	}}
}

func TestSQLFiltersInPostgresLeaveTheResultAsItIs(t *testing.T) {
	db := newDatabase(t, `CREATE TABLE t (id int, ok bool, price numeric, f float4, d float8, s text COLLATE "und-x-icu", c char(4), u uuid,
			born date, naive timestamp, zoned timestamptz);
		INSERT INTO t VALUES
			(1, true, 1.005, 0.1, 'NaN', 'a', 'ab', NULL, '2020-01-01', '2020-01-01 00:00:00.0009', '2020-01-01 05:30:00+05:30'),
			(2, false, 1.004, '-0', '-0', 'B', 'abcd', gen_random_uuid(), '0001-01-01', '2020-01-01 00:00:00.001', '2020-01-01 05:30:00+00'),
			(3, false, 7, 'NaN', 'Infinity', $$é'); --$$, '', NULL, '2021-01-01', '2021-01-01', '2021-01-01');
		INSERT INTO t VALUES (4); CREATE INDEX ON t (price)`)
	const columns = `id INT, ok BOOLEAN, price DECIMAL(9, 2), f FLOAT, d DOUBLE, s STRING, c STRING, u STRING, born DATE, naive TIMESTAMP(3), zoned TIMESTAMP_LTZ(3)`
	for _, test := range []struct {
		where string
		ids   []int32
		read  int
	}{
		{"id > 1 AND id <= 3", []int32{2, 3}, 2},
		{"id IN (1, 4, 9)", []int32{1, 4}, 2},
		{"id < 1.5", []int32{1}, 4},
		{"ok = TRUE", []int32{1}, 1},
		{"price = 1.01", []int32{1}, 2},
		{"price <= 1", []int32{2}, 2},
		{"price >= 1.01", []int32{1, 3}, 3},
		{"f = CAST(0.1 AS FLOAT)", []int32{1}, 1},
		{"d = 0", []int32{2}, 1},
		{"d > 1e308", []int32{1, 3}, 2},
		{"d = CAST('NaN' AS DOUBLE)", []int32{1}, 1},
		{"s < 'a'", []int32{2}, 4},
		{"s = 'é''); --'", []int32{3}, 1},
		{"s = CHR(0)", nil, 4},
		{"c = 'ab  '", []int32{1}, 1},
		{"c = 'ab'", nil, 1},
		{"u = 'no uuid'", nil, 4},
		{"born < DATE '2020-06-01'", []int32{1, 2}, 2},
		{"born > DATE '0001-01-01' - INTERVAL '1' DAY", []int32{1, 2, 3}, 4},
		{"naive <= TIMESTAMP '2020-01-01 00:00:00'", []int32{1}, 2},
		{"zoned = '2020-01-01 05:30:00'", []int32{1}, 1},
	} {
		for _, more := range []string{"", ", 'scan.partition.column' = 'id', 'scan.partition.num' = '2', 'scan.partition.lower-bound' = '1'"} {
			for _, pushes := range []bool{true, false} {
				if more != "" && !pushes {
					continue
				}
				var read sdktest.Collector[connector.Record]
				var ids sdktest.Collector[int32]
				sdktest.Run(t, func(p *sdk.Pipeline) {
					script := "SET 'table.local-time-zone' = 'Asia/Kolkata';" + jdbc(db, "t", columns, more) + "SELECT id FROM t WHERE " + test.where
					ids.Collect(table.ToFinal(sql.Query[int32](p, sql.NewSession(observed(pushes, &read)), script)))
				})
				if got := slices.Sorted(slices.Values(ids.Values())); !slices.Equal(got, test.ids) || pushes && len(read.Values()) != test.read {
					t.Errorf("%s, pushed %t: %v from %d rows, want %v from %d", test.where, pushes, got, len(read.Values()), test.ids, test.read)
				}
			}
		}
	}
}

func TestSQLFiltersKeepTheOrderOfATable(t *testing.T) {
	db := newDatabase(t, `CREATE TABLE t AS SELECT 20000 - i AS id FROM generate_series(1, 20000) i; CREATE INDEX ON t (id); ANALYZE t`)
	sdktest.Run(t, func(p *sdk.Pipeline) {
		script := jdbc(db, "t", "id INT", "") + "SELECT LISTAGG(CAST(id AS STRING)) FROM t WHERE id < 3"
		sdktest.Equal(table.ToFinal(sql.Query[string](p, sql.NewSession(Connectors()...), script)), "2,1,0")
	})
}

func TestSQLHashesTheSmallerTable(t *testing.T) {
	db := newDatabase(t, `CREATE TABLE few AS SELECT generate_series(1, 5) AS id; CREATE TABLE many AS SELECT generate_series(1, 5000) AS id; ANALYZE`)
	declared := jdbc(db, "few", "id INT", "") + jdbc(db, "many", "id INT", "") + jdbc(db, "missing", "id INT", "")
	for from, want := range map[string]string{"few JOIN many": "hashing the left", "many JOIN few": "hashing the right", "few JOIN missing": "hashing the left"} {
		jobs, err := sql.NewSession(Connectors()...).Prepare(declared + "SELECT * FROM " + from + " USING (id)")
		if err != nil {
			t.Fatal(err)
		}
		if plan := jobs[0].Explain(); !strings.Contains(plan, want) {
			t.Errorf("%s is not %s:\n%s", from, want, plan)
		}
	}
}
