package sql_test

import (
	_ "embed"
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/penstock-go/penstock/internal/testing/sqltest"
	"github.com/penstock-go/penstock/io/sqlio"
	"github.com/penstock-go/penstock/runners/direct"
	"github.com/penstock-go/penstock/sdk"
	"github.com/penstock-go/penstock/sdk/sdktest"
	"github.com/penstock-go/penstock/transforms"
	"github.com/penstock-go/penstock/transforms/sql"
	"github.com/penstock-go/penstock/transforms/sql/row"
	"github.com/penstock-go/penstock/transforms/table"
)

var (
	//go:embed testdata/tables.sql
	caseTables string
	// Each paragraph has a name, a script, and the rows that Apache Flink 2.2.0 gave for it: in streaming
	// mode, unless the name starts with "batch".
	//go:embed testdata/queries.txt
	answered string
)

func TestQueriesGiveFlinksAnswers(t *testing.T) {
	dir := t.TempDir()
	sqltest.Install(t, dir)
	t.Chdir(dir)
	for paragraph := range strings.SplitSeq(strings.TrimSpace(answered), "\n\n") {
		lines := strings.Split(paragraph, "\n")
		end := slices.IndexFunc(append(lines, "{"), func(line string) bool { return strings.HasPrefix(line, "{") })
		for _, mode := range []string{"streaming", "batch"} {
			t.Run(strings.TrimPrefix(lines[0], "-- ")+"/"+mode, func(t *testing.T) {
				script := fmt.Sprintf("SET 'execution.runtime-mode' = '%s'; %s %s", mode, caseTables, strings.Join(lines[:end], "\n"))
				jobs, err := sql.NewSession(sqlio.Connectors()...).Prepare(script)
				if err != nil {
					t.Fatal(err)
				}
				columns := jobs[0].Columns()
				sdktest.Run(t, func(p *sdk.Pipeline) {
					sdktest.Equal(transforms.Map(table.ToFinal(jobs[0].Table(p)), func(r row.Row) string { return string(row.AppendJSON(nil, columns, r)) }), lines[end:]...)
				}, direct.Parallelism(2))
			})
		}
	}
}
