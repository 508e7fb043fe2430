//go:build linux

package main

import (
	"slices"
	"strings"
	"testing"

	"github.com/penstock-go/penstock/benchmarks/internal/measure"

	"github.com/penstock-go/penstock/internal/testing/nexmark"
	"github.com/penstock-go/penstock/io/sqlio"
	"github.com/penstock-go/penstock/transforms/sql"
)

func TestTheComparisonFindsEveryDifference(t *testing.T) {
	const a, b = `{"line":"a"}` + "\n", `{"line":"b"}` + "\n"
	for _, c := range []struct {
		theirs, ours string
		same         bool
	}{{"a\nb\n", b + a, true}, {"a\nb\n", a + a, false}, {"a\n", a + a, false}, {"a\na\n", a, false}, {"", "", false}} {
		if _, err := compare(c.theirs, c.ours); (err == nil) != c.same {
			t.Errorf("%q and %q give %v", c.theirs, c.ours, err)
		}
	}
}

func TestEveryScriptCanBeChecked(t *testing.T) {
	for _, query := range nexmark.Queries {
		script, _ := nexmark.Script(query)
		if jobs, err := sql.NewSession(sqlio.Connectors()...).Prepare(asLines(query, script)); err != nil || len(jobs) != 1 || len(jobs[0].Columns()) != 1 {
			t.Errorf("%s gives %d jobs: %v", query, len(jobs), err)
		}
	}
}

func TestDigestsIgnoreOrderAndNothingElse(t *testing.T) {
	digest := func(text string, writeSize int) nexmark.Digest {
		var d lineDigest
		for piece := range slices.Chunk([]byte(text), writeSize) {
			_, _ = d.Write(piece)
		}
		return d.Digest
	}
	want := digest("ab\nab\nc\n", 100)
	for text, same := range map[string]bool{
		"c\nab\nab\n": true, "ab\nc\n": false, "ab\nc\nc\n": false, "ab\nba\nc\n": false, "ab\na\nbc\n": false, "d\nd\nc\n": false,
	} {
		for writeSize := 1; writeSize <= len(text); writeSize++ {
			if got := digest(text, writeSize); (got == want) != same {
				t.Errorf("%q in writes of %d bytes gives %v, against %v", text, writeSize, got, want)
			}
		}
	}
}

func TestTheSummaryOnFlinkHasTheMeanAndTheLeastRatio(t *testing.T) {
	got := onFlinkTable([]result{
		{query: "q1", flink: measure.Cost{CPU: 16}, onFlink: measure.Cost{CPU: 2}},
		{query: "q2", flink: measure.Cost{CPU: 3}, onFlink: measure.Cost{CPU: 6}},
		{query: "q3", flink: measure.Cost{CPU: 1}, onFlink: measure.Cost{CPU: -0.1}},
	})
	const want = "Over 2 of 3 scripts, the geometric mean of the ratios of CPU time is 2.00, and the least is 0.50, of q2."
	if !strings.Contains(got, want) {
		t.Errorf("got\n%s\nwant it to say %q", got, want)
	}
}
