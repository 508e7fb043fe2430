package parquetio

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/parquet-go/parquet-go"

	"github.com/penstock-go/penstock/io/internal/filetest"
	"github.com/penstock-go/penstock/io/sqlio"
	"github.com/penstock-go/penstock/sdk"
	"github.com/penstock-go/penstock/sdk/sdktest"
	"github.com/penstock-go/penstock/transforms/sql"
	"github.com/penstock-go/penstock/transforms/sql/connector"
	"github.com/penstock-go/penstock/transforms/sql/row"
	"github.com/penstock-go/penstock/transforms/table"
)

// query returns the rows of a script's last SELECT as JSON, in order.
func query(script string) (lines []string, _ error) {
	jobs, err := sql.NewSession(sqlio.Connectors(Format())...).Prepare(script)
	for i := 0; i < len(jobs) && err == nil; i++ {
		var rows sdktest.Collector[row.Row]
		job, build := jobs[i], jobs[i].Build
		if job.Kind() == sql.QueryJob {
			build = func(p *sdk.Pipeline) { rows.Collect(table.ToFinal(job.Table(p))) }
		}
		err = filetest.Run(build)
		for _, r := range rows.Values() {
			lines = append(lines, string(row.AppendJSON(nil, job.Columns(), r)))
		}
	}
	slices.Sort(lines)
	return lines, err
}

func create(name, columns, path, options string) string {
	return fmt.Sprintf("CREATE TABLE %s (%s) WITH ('connector' = 'filesystem', 'format' = 'parquet', 'path' = '%s'%s);", name, columns, path, options)
}

const sqlTypes = "flag BOOLEAN, tiny TINYINT, big BIGINT, u64 DECIMAL(21, 1), single FLOAT, wide DOUBLE, full_name STRING, `raw` BYTES, price DECIMAL(9, 2), " +
	"huge DECIMAL(38, 10), born DATE, clock TIME(3), millis TIMESTAMP(3), micros TIMESTAMP_LTZ(6), nanos TIMESTAMP(9), numbers ARRAY<INT>, " +
	"grid ARRAY<ARRAY<STRING>>, place ROW<label STRING>, route ARRAY<ROW<x INT, label STRING>>, counts MAP<STRING, BIGINT>, nothing INT"

func TestSQLReadsAndWritesEachType(t *testing.T) {
	const first = `{"flag":true,"tiny":-128,"big":-9223372036854775808,"u64":0.0,"single":1.5,"wide":0.1,"full_name":"Zoë\n","raw":"/wA=","price":1234567.89,` +
		`"huge":9999999999999999999999999999.9999999999,"born":"2024-02-29","clock":"12:30:45.123","millis":"2024-02-29 12:30:45.123",` +
		`"micros":"2024-02-29 12:30:45.123456","nanos":"2024-02-29 12:30:45.123456789","numbers":[1,null,3],"grid":[["a","b"],[],null,["c"]],` +
		`"place":{"label":"one"},"route":[{"x":1,"label":"a"},null,{"x":3,"label":null}],"counts":{"a":1,"b":null},"nothing":null}`
	for writer, compression := range map[string]string{"pyarrow": "snappy", "int96": "gzip", "v2": "zstd", "duckdb": "uncompressed"} {
		source := create("t", sqlTypes, "testdata/types-"+writer+".parquet", "")
		read, err := query(source + "SELECT * FROM t")
		must(t, err)
		filetest.Same(t, first, read[2])
		filetest.Same(t, true, strings.Contains(read[0], `"u64":18446744073709551615.0`))
		copied, err := query(source + create("copied", sqlTypes, t.TempDir(), ", 'parquet.compression' = '"+compression+"'") + "INSERT INTO copied SELECT * FROM t; SELECT * FROM copied")
		must(t, err)
		filetest.Same(t, read, copied)
	}
}

func TestSQLLooksOnlyAtTheColumnsOfTheQuery(t *testing.T) {
	source := create("t", "id INT, padding INT, absent INT, name STRING METADATA FROM 'file.name'", "testdata/groups.parquet", "")
	for text, want := range map[string]string{
		"SELECT COUNT(*) AS n FROM t": `{"n":1000}`, "SELECT name, SUM(id) AS n FROM t GROUP BY name": `{"name":"groups.parquet","n":499500}`,
	} {
		got, err := query(source + text)
		must(t, err)
		filetest.Same(t, []string{want}, got)
	}
}

func TestSQLRefusesWhatDoesNotFit(t *testing.T) {
	for columns, says := range map[string]string{
		"absent INT": `no column "absent"`, "full_name INT": `"full_name" has strings, which do not fit INT`, "price DECIMAL(9, 1)": "decimals(9, 2)",
		"price DECIMAL(8, 2)": "1234567.89 does not fit", "big INT": "does not fit 32 bits", "tiny INT NOT NULL": `row 3: column "tiny"`, "`raw` STRING": "not UTF-8",
	} {
		_, err := query(create("t", columns, "testdata/types-pyarrow.parquet", "") + "SELECT * FROM t")
		filetest.Says(t, err, "types-pyarrow.parquet", says)
	}
	_, err := query(create("t", "id INT", "in", ", 'parquet.block.size' = '1'") + "SELECT * FROM t")
	filetest.Says(t, err, "parquet.block.size")
	_, err = sql.NewSession(sqlio.Connectors()...).Prepare(create("t", "id INT", "in", "") + "SELECT * FROM t")
	filetest.Says(t, err, "parquetio.Format()")
}

// sorted saves a file whose ids count up from first, in row groups of 100. Those of the second group do not fit an INT.
func sorted(t *testing.T, dir, name string, first int64) {
	type row struct{ ID, Small int64 }
	var rows []row
	for i := range int64(300) {
		rows = append(rows, row{first + i, i / 100 % 2 << 40})
	}
	var file strings.Builder
	must(t, parquet.Write(&file, rows, parquet.MaxRowsPerRowGroup(100)))
	filetest.Save(t, dir, name, file.String())
}

func TestSQLPassesOverRowGroups(t *testing.T) {
	dir := t.TempDir()
	sorted(t, dir, "k=7/a.parquet", 0)
	source := strings.Replace(create("t", "k INT, small INT, id BIGINT", dir, ""), "WITH", "PARTITIONED BY (k) WITH", 1)
	got, err := query(source + "SELECT * FROM t WHERE id IN (99, 200) AND k = 7")
	must(t, err)
	filetest.Same(t, []string{`{"k":7,"small":0,"id":200}`, `{"k":7,"small":0,"id":99}`}, got)
	_, err = query(source + "SELECT * FROM t WHERE id >= 199")
	filetest.Says(t, err, "a.parquet, row 101", "does not fit 32 bits")
}

func TestEstimatesComeFromAFewFooters(t *testing.T) {
	dir := t.TempDir()
	for i := range int64(30) {
		sorted(t, dir, fmt.Sprintf("%d.parquet", i), 300*i)
	}
	filetest.Save(t, dir, "1.parquet", strings.Repeat("?", len(filetest.Contents(t, dir)["1.parquet"])))
	files := sqlio.Filesystem(Format())
	var got connector.Statistics
	spy := connector.Connector{Name: files.Name, Source: func(table connector.Table) (connector.Source, error) {
		source, err := files.Source(table)
		must(t, err)
		got, err = source.Estimate(t.Context())
		return source, err
	}}
	_, err := sql.NewSession(spy).Prepare(create("t", "id BIGINT", dir, "") + "SELECT * FROM t")
	must(t, err)
	if id := got.Columns[0]; got.Rows < 8900 || got.Rows > 9100 || id.Min != row.IntValue(0) || id.Max != row.IntValue(8999) {
		t.Errorf("got %v", got)
	}
}
