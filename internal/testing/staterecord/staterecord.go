// Package staterecord keeps tests' pipelines to the names, types and meanings under which they have saved their state.
// A checkpoint fits a program by those three, so a change to one inside a transform would lock users out of theirs.
package staterecord

import (
	"flag"
	"fmt"
	"maps"
	"os"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/penstock-go/penstock/sdk/driver"
)

var record = flag.Bool("record", false, "add to the record of saved state what it lacks")

// count tells a test's own unnamed steps apart, and shifts when it gains one. Counts within a transform are part of the format.
var count = regexp.MustCompile(`^([^/]*)#\d+`)

// Describe returns a line for each step that has saved state.
func Describe(graph *driver.Graph) (lines []string) {
	for _, step := range graph.Steps {
		if step.Kind == driver.ParDo || step.Kind == driver.Flatten {
			continue
		}
		parts := []string{count.ReplaceAllString(step.Name, "$1"), fmt.Sprintf("%v %q", step.Kind, step.State.Meaning)}
		for _, role := range slices.Sorted(maps.Keys(step.State.Types)) {
			parts = append(parts, role+": "+step.State.Types[role])
		}
		if step.Kind == driver.Group {
			parts = append(parts, "rows: "+step.Inputs[0].Schema)
		}
		lines = append(lines, strings.Join(parts, " | "))
	}
	return lines
}

// Check fails unless the file has just these lines. With -record it first adds those that the file lacks.
func Check(t *testing.T, file string, lines []string) {
	t.Helper()
	text, err := os.ReadFile(file)
	if err != nil {
		t.Fatal(err)
	}
	recorded := strings.FieldsFunc(string(text), func(r rune) bool { return r == '\n' || r == '\r' })
	if *record {
		recorded = slices.Compact(slices.Sorted(slices.Values(append(recorded, lines...))))
		if err := os.WriteFile(file, []byte(strings.Join(recorded, "\n")+"\n"), 0o600); err != nil {
			t.Fatal(err)
		}
	}
	for _, line := range lines {
		if !slices.Contains(recorded, line) {
			t.Errorf("%s lacks this step; if it is new, run the test with -record:\n%s", file, line)
		}
	}
	for _, line := range recorded {
		if !slices.Contains(lines, line) {
			t.Errorf("no step saves its state like this any more, so checkpoints that have it need a migration:\n%s", line)
		}
	}
}
