package buildcost

import (
	"bytes"
	"encoding/json"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	// The cache of test results must know that this test depends on these.
	_ "github.com/penstock-go/penstock/io/textio"
	_ "github.com/penstock-go/penstock/transforms/table"
)

// program is where the programs of this package seem to be. Examples need that place, since they share an internal package.
const program = "../../../examples/rebuilt"

// goCommand runs the go command in the module, with files added to the folder of program. Nothing is written there.
func goCommand(tb testing.TB, files map[string]string, verb string, args ...string) (output string, _ *os.ProcessState) {
	dir, err := filepath.Abs(program)
	if err != nil {
		tb.Fatal(err)
	}
	scratch, replace := tb.TempDir(), map[string]string{}
	write := func(name string, data []byte) string {
		if err := os.WriteFile(filepath.Join(scratch, name), data, 0o600); err != nil {
			tb.Fatal(err)
		}
		return filepath.Join(scratch, name)
	}
	for name, text := range files {
		replace[filepath.Join(dir, name)] = write(name, []byte(text))
	}
	overlay, err := json.Marshal(map[string]any{"Replace": replace})
	if err != nil {
		tb.Fatal(err)
	}
	var stderr bytes.Buffer
	cmd := exec.CommandContext(tb.Context(), "go", append([]string{verb, "-overlay", write("overlay.json", overlay)}, append(args, program)...)...)
	cmd.Stderr = &stderr
	out, err := cmd.Output()
	if err != nil {
		tb.Fatalf("go %s: %v\n%s", verb, err, &stderr)
	}
	return strings.TrimSpace(string(out)), cmd.ProcessState
}

// step is a package that has its inputs already, and adds one step to them.
const step = `package rebuilt

import (
	"time"

	"github.com/penstock-go/penstock/io/textio"
	"github.com/penstock-go/penstock/sdk"
	"github.com/penstock-go/penstock/transforms"
	"github.com/penstock-go/penstock/transforms/table"
	"github.com/penstock-go/penstock/transforms/window"
)

type (
	user  struct{ Name, Team string }
	score struct {
		User   user
		Points int32
		At     time.Time
	}
	total struct{ Sum, Rows int64 }
)

var _, _, _ = textio.Read, transforms.Optional[int]{}, window.Fixed

func Add(p *sdk.Pipeline, scores sdk.PCollection[score], pairs sdk.PCollection[sdk.KV[user, score]], rows table.Table[score], keyed table.Table[sdk.KV[user, score]]) {
	%s
}
`

// symbols lists those of a package with a statement.
func symbols(t *testing.T, statement string) string {
	archive, _ := goCommand(t, map[string]string{"step.go": fmt.Sprintf(step, statement)}, "list", "-export", "-f", "{{.Export}}")
	list, err := exec.CommandContext(t.Context(), "go", "tool", "nm", archive).Output()
	if err != nil {
		t.Fatalf("go tool nm: %v", err)
	}
	return string(list)
}

func emitted(t *testing.T, statement string) int { return strings.Count(symbols(t, statement), " T ") }

func TestSkinsInlineWhatTheyCallForEachElement(t *testing.T) {
	list := symbols(t, `sdk.Keyed(transforms.Filter(pairs, func(sdk.KV[user, score]) bool { return true }),
		func(*sdk.Context, *sdk.Key[user, total], score, *sdk.Emitter[total]) error { return nil }, nil)`)
	for name, wantCall := range map[string]bool{
		"op.(*Outlet).InheritAll": true, "op.(*Outlet).Slice": false, "op.(*Context).Stopping": false, "state.(*Store).State": false,
	} {
		if called := strings.Contains(list, " U github.com/penstock-go/penstock/internal/engine/"+name+"\n"); called != wantCall {
			t.Errorf("%s is called: %t, want %t; see sdk/inline.go", name, called, wantCall)
		}
	}
}

func TestAStepEmitsFewFunctions(t *testing.T) {
	const limit = 300
	inputs := emitted(t, "")
	for name, statement := range map[string]string{
		"Map": `transforms.Map(scores, func(s score) total { return total{int64(s.Points), 1} })`,
		"CombinePerKey": `transforms.CombinePerKey(pairs, sdk.Combiner[score, total, float64]{
			Add:    func(t *total, s score) { t.Sum, t.Rows = t.Sum+int64(s.Points), t.Rows+1 },
			Merge:  func(t *total, other total) { t.Sum, t.Rows = t.Sum+other.Sum, t.Rows+other.Rows },
			Result: func(t total) float64 { return float64(t.Sum) / float64(t.Rows) },
		})`,
		"Join":  `transforms.LeftJoin(pairs, pairs)`,
		"Keyed": `sdk.Keyed(pairs, func(*sdk.Context, *sdk.Key[user, total], score, *sdk.Emitter[total]) error { return nil }, nil, sdk.NewSortedMap[int, score](p, "kept"))`,
		"Parse": `textio.Parse(p, "scores", func(string) (total, error) { return total{}, nil })`,
		"AggregateWindows": `table.AggregateWindows(rows, func(s score) user { return s.User }, func(s score) time.Time { return s.At },
			window.Fixed(time.Minute), table.Sum(func(s score) int32 { return s.Points }))`,
		"table.Join": `table.Join(keyed, keyed)`,
		"table.IntervalJoin": `at := func(s score) time.Time { return s.At }
			table.IntervalJoin(keyed, keyed, table.Between(at, at, 0, time.Minute))`,
		"table.Expose": `table.Expose(table.Top(keyed, 3, func(a, b score) int { return int(a.Points - b.Points) }), "top").Read()`,
	} {
		t.Run(name, func(t *testing.T) {
			n := emitted(t, statement) - inputs
			t.Logf("%d functions", n)
			if n < 1 || n > limit {
				t.Errorf("the step emits %d functions, want 1 to %d; its skin may name a generic type of the engine", n, limit)
			}
		})
	}
}
