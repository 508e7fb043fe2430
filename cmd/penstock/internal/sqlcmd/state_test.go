package sqlcmd

import (
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/penstock-go/penstock/internal/memo"
	"github.com/penstock-go/penstock/internal/testing/staterecord"
	"github.com/penstock-go/penstock/sdk"
	"github.com/penstock-go/penstock/transforms/sql"
	"github.com/penstock-go/penstock/transforms/sql/connector"
)

// The scripts are only built, so they need none of their servers and files.
func TestStateIsSavedAsRecorded(t *testing.T) {
	var lines []string
	record := func(build func(*sdk.Pipeline)) {
		// A job that resumes from the state of its first plan keeps that plan.
		for _, resumes := range []bool{true, false} {
			m := &memo.Memo{Recall: func() memo.Past { return memo.Past{Saved: func(string) bool { return resumes }} }}
			graph, err := sdk.Build(m.Attach(build), sdk.Settings{})
			if err != nil {
				t.Fatal(err)
			}
			for _, line := range staterecord.Describe(graph) {
				lines = append(lines, strings.ReplaceAll(line, `\\`, "/")) // A path on Windows has backslashes.
			}
		}
	}
	record(func(p *sdk.Pipeline) { newSession("nats://127.0.0.1:1").Exec(p, textOf(t, "testdata/state.sql")) })
	for _, mode := range []string{"streaming", "batch"} {
		session := newSession("")
		sql.RegisterAggregate(session, "squares", sdk.Combiner[int64, int64, int64]{
			Add:    func(sum *int64, n int64) { *sum += n * n },
			Merge:  func(sum *int64, other int64) { *sum += other },
			Result: func(sum int64) int64 { return sum },
		})
		jobs, err := session.Prepare("SET 'execution.runtime-mode' = '" + mode + "';" + textOf(t, "testdata/operators.sql"))
		if err != nil {
			t.Fatal(err)
		}
		for _, job := range jobs {
			if job.Kind() == sql.InsertJob {
				record(job.Build)
			} else {
				record(func(p *sdk.Pipeline) { job.Table(p) })
			}
		}
		record(func(p *sdk.Pipeline) {
			jobs[0].Changes(p, connector.Upsert)
			jobs[0].Expose(p, "result")
		})
	}
	staterecord.Check(t, "testdata/state.txt", slices.Compact(slices.Sorted(slices.Values(lines))))
}

// Go cannot list the types that implement an interface, so the operators and the functions are found in the planner's source.
func TestStateIsSavedAsRecordedForEachOperator(t *testing.T) {
	stateless := []string{"Union", "Unnest"}
	recorded := "\n" + textOf(t, "testdata/state.txt")
	for _, operator := range declared(t, "plan/*.go", `(?m)^func \((?:\w+ )?\*?(\w+)\) derive\(`) {
		if has := strings.Contains(recorded, "\n"+operator+" "); has == slices.Contains(stateless, operator) {
			t.Errorf("the operator %s must either have a record, from a query in operators.sql, or be listed as stateless", operator)
		}
	}
	script := textOf(t, "testdata/operators.sql")
	aggregates, placed := declared(t, "agg/bind.go", `(?m)^\t"([A-Z_0-9]+)": `), declared(t, "plan/order.go", `(?m)^\t\w+ += "([A-Z_]+)"$`)
	for _, function := range append(aggregates, placed...) {
		if !strings.Contains(script, " "+function+"(") {
			t.Errorf("the function %s has no record; call it in operators.sql", function)
		}
	}
}

// declared returns what a pattern captures in some files of the SQL packages.
func declared(t *testing.T, glob, pattern string) (names []string) {
	t.Helper()
	files, _ := filepath.Glob("../../../../transforms/sql/internal/" + glob) // The pattern is well formed.
	for _, file := range files {
		for _, match := range regexp.MustCompile(pattern).FindAllStringSubmatch(textOf(t, file), -1) {
			names = append(names, match[1])
		}
	}
	if len(names) == 0 {
		t.Fatalf("nothing in %s matches %s", glob, pattern)
	}
	return names
}

func textOf(t *testing.T, file string) string {
	t.Helper()
	text, err := os.ReadFile(file)
	if err != nil {
		t.Fatal(err)
	}
	return strings.ReplaceAll(string(text), "\r\n", "\n")
}
