// Package sqltest runs SQL scripts and compares their results with Apache Flink's, on any runner.
package sqltest

import (
	"embed"
	"fmt"
	"io/fs"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/penstock-go/penstock/io/sqlio"
	"github.com/penstock-go/penstock/sdk"
	"github.com/penstock-go/penstock/sdk/sdktest"
	"github.com/penstock-go/penstock/transforms"
	"github.com/penstock-go/penstock/transforms/sql"
	"github.com/penstock-go/penstock/transforms/sql/row"
	"github.com/penstock-go/penstock/transforms/table"
)

//go:embed testdata/cases
var embedded embed.FS

const casesDir = "testdata/cases"

// Names returns the names of all the cases.
func Names() []string {
	names, _ := fs.Glob(embedded, casesDir+"/*.sql") // The pattern is well formed.
	for i, name := range names {
		names[i] = strings.TrimSuffix(path.Base(name), ".sql")
	}
	return names
}

// Spread returns cases that between them use each kind of source and operator.
func Spread() []string {
	return []string{
		"aggregate_of_aggregate", "cdc_join_full", "cdc_min_max", "dedup_first_last", "group_rollup", "interval_join_left",
		"json_unnest_rows", "over_range", "set_except", "subquery_not_in", "temporal_join_cdc", "top_n_updating",
		"window_hop", "window_join", "window_session",
	}
}

// Install puts the files that the cases read into dir.
func Install(t *testing.T, dir string) {
	t.Helper()
	data, err := fs.Sub(embedded, casesDir+"/data")
	if err == nil {
		err = os.CopyFS(filepath.Join(dir, "data"), data)
	}
	if err != nil {
		t.Fatal(err)
	}
}

// Build adds cases, each with the assertion that it gives Flink's result. settings are statements to run before each.
func Build(p *sdk.Pipeline, dir, settings string, names ...string) {
	for _, name := range names {
		leave := p.Scope(name)
		if err := build(p, dir, settings, name); err != nil {
			p.Errorf("%w", err)
		}
		leave()
	}
}

func build(p *sdk.Pipeline, dir, settings, name string) error {
	script, err := embedded.ReadFile(casesDir + "/" + name + ".sql")
	if err != nil {
		return err
	}
	expected, err := embedded.ReadFile(casesDir + "/" + name + ".expected.jsonl")
	if err != nil {
		return err
	}
	job, err := prepare(dir, settings+string(script))
	if err != nil {
		return err
	}
	sdktest.Satisfies(finalLines(p, job), func(got []string) error {
		if diff := cmp.Diff(sorted(slices.Collect(strings.Lines(string(expected)))), sorted(got)); diff != "" {
			return fmt.Errorf("%s differs (-Flink +ours):\n%s", name, diff)
		}
		return nil
	})
	return nil
}

// prepare plans a script of one job, whose files are under dir.
func prepare(dir, script string) (*sql.Job, error) {
	prefix := strings.ReplaceAll(filepath.ToSlash(dir), "'", "''")
	jobs, err := sql.NewSession(sqlio.Connectors()...).Prepare(strings.ReplaceAll(script, "'data/", "'"+prefix+"/data/"))
	if err != nil {
		return nil, err
	}
	if len(jobs) != 1 {
		return nil, fmt.Errorf("the script has %d jobs, and not one", len(jobs))
	}
	return jobs[0], nil
}

func finalLines(p *sdk.Pipeline, job *sql.Job) sdk.PCollection[string] {
	columns := job.Columns()
	return transforms.Map(table.ToFinal(job.Table(p)), func(r row.Row) string { return string(row.AppendJSON(nil, columns, r)) + "\n" })
}

func sorted(lines []string) []string { return slices.Sorted(slices.Values(lines)) }
