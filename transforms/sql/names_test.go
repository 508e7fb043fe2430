package sql_test

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/penstock-go/penstock/io/sqlio"
	"github.com/penstock-go/penstock/sdk"
	"github.com/penstock-go/penstock/sdk/sdktest"
	"github.com/penstock-go/penstock/transforms"
	"github.com/penstock-go/penstock/transforms/sql"
	"github.com/penstock-go/penstock/transforms/sql/row"
	"github.com/penstock-go/penstock/transforms/table"
)

// Each line has the name that the first release gave the last step of a query, and then the query.
func TestExpressionsKeepTheirSavedNames(t *testing.T) {
	text, err := os.ReadFile("testdata/names.txt")
	if err != nil {
		t.Fatal(err)
	}
	for line := range strings.Lines(string(text)) {
		want, query, _ := strings.Cut(strings.TrimSpace(line), "\t")
		jobs, err := sql.NewSession(sqlio.Connectors()...).Prepare(
			"CREATE TABLE t (n BIGINT, s STRING, r ROW<x INT>, twice AS 2 * n) WITH ('connector' = 'datagen');" + query)
		if err != nil {
			t.Fatal(err)
		}
		graph, err := sdk.Build(func(p *sdk.Pipeline) { jobs[0].Table(p) }, sdk.Settings{})
		if err != nil {
			t.Fatal(err)
		}
		if got, _, _ := strings.Cut(graph.Steps[len(graph.Steps)-1].Name, "/"); got != want {
			t.Errorf("%s\nsaves its state as %q, and checkpoints have it as %q", query, got, want)
		}
	}
}

// An option that is no part of the names of state still tells two reads of a table apart.
func TestAHintIsNotLostToAnotherReadOfItsTable(t *testing.T) {
	file := filepath.Join(t.TempDir(), "numbers.csv")
	if err := os.WriteFile(file, []byte("1\n2\n"), 0o600); err != nil {
		t.Fatal(err)
	}
	jobs, err := sql.NewSession(sqlio.Connectors()...).Prepare(`
		CREATE TABLE t (n INT) WITH ('connector' = 'filesystem', 'format' = 'csv', 'path' = '` + strings.ReplaceAll(file, "'", "''") + `');
		SELECT n FROM t UNION ALL SELECT n FROM t /*+ OPTIONS('csv.skip-lines' = '1') */`)
	if err != nil {
		t.Fatal(err)
	}
	sdktest.Run(t, func(p *sdk.Pipeline) {
		sdktest.Equal(transforms.Map(table.ToFinal(jobs[0].Table(p)), func(r row.Row) int64 { return r[0].Int() }), 1, 2, 2)
	})
}
