// Package capabilities keeps the table in docs/runners.md true.
package capabilities

import (
	"context"
	"errors"
	"io"
	"os"
	"strings"
	"testing"
	"time"

	"github.com/penstock-go/penstock/runners/dataflow"
	"github.com/penstock-go/penstock/runners/direct"
	"github.com/penstock-go/penstock/runners/flink"
	"github.com/penstock-go/penstock/runners/internal/beamtest"
	"github.com/penstock-go/penstock/runners/portable"
	"github.com/penstock-go/penstock/sdk"
)

type pair = sdk.KV[int, int]

// oneRow ends after its row, whatever its source says.
type oneRow struct{}

func (oneRow) Read(_ context.Context, fetch *sdk.Fetch[pair]) error {
	fetch.Add(pair{})
	return io.EOF
}
func (oneRow) Position() int { return 1 }
func (oneRow) Close() error  { return nil }

func read(p *sdk.Pipeline, source sdk.Source[int, int, pair]) sdk.PCollection[pair] {
	source.Splits = func(context.Context) ([]int, error) { return []int{0}, nil }
	source.Open = func(context.Context, int, int) (sdk.Reader[int, pair], error) { return oneRow{}, nil }
	return sdk.Read(p, source)
}

func bounded(p *sdk.Pipeline) sdk.PCollection[pair] { return read(p, sdk.Source[int, int, pair]{}) }
func stream(p *sdk.Pipeline) sdk.PCollection[pair] {
	return read(p, sdk.Source[int, int, pair]{Unbounded: true})
}

func parDo(in sdk.PCollection[pair], opts ...sdk.Option) {
	sdk.ParDo(in, func(*sdk.Context, pair, *sdk.Emitter[int]) error { return nil }, opts...)
}

func keyed(in sdk.PCollection[pair], opts ...sdk.Option) {
	sdk.Keyed(in, func(*sdk.Context, *sdk.Key[int, int], int, *sdk.Emitter[int]) error { return nil }, nil, opts...)
}

func view(p *sdk.Pipeline) sdk.Option {
	return sdk.NewView(bounded(p), func(all []pair) (int, error) { return len(all), nil })
}

// features has a pipeline for each row of the table.
var features = map[string]func(*sdk.Pipeline){
	"Bounded input, with side inputs":      func(p *sdk.Pipeline) { keyed(bounded(p), view(p)) },
	"Streams, state and event-time timers": func(p *sdk.Pipeline) { keyed(stream(p)) },
	"Processing-time timers":               func(p *sdk.Pipeline) { keyed(stream(p), sdk.WithClockTimers()) },
	"Side inputs in a streaming job":       func(p *sdk.Pipeline) { parDo(stream(p), view(p)) },
	"A job whose streams all end":          func(p *sdk.Pipeline) { read(p, sdk.Source[int, int, pair]{Unbounded: true, Finite: true}) },
	"Standard input and output":            func(p *sdk.Pipeline) { parDo(bounded(p), sdk.InLauncher()) },
	"Local files":                          func(p *sdk.Pipeline) { parDo(bounded(p), sdk.LocalFiles()) },
	"A source that acknowledges":           func(p *sdk.Pipeline) { read(p, acknowledging) },
	"The same before state or a commit":    func(p *sdk.Pipeline) { keyed(read(p, acknowledging)) },
}

var acknowledging = sdk.Source[int, int, pair]{Unbounded: true, Commit: func(context.Context, int, int) error { return nil }}

// columns returns a runner for each column of the table. Those that need a service get none, so a job that
// they accept fails when it is submitted.
func columns(nobody, environment, feature string) map[string]sdk.Runner {
	opts := portable.Options{EnvironmentType: environment, Args: []string{feature}}
	return map[string]sdk.Runner{
		"direct":                 direct.New(),
		"Prism":                  portable.NewPrism(opts),
		"portable":               portable.New(nobody, opts),
		"Flink":                  flink.New(flink.Options{Options: opts, Endpoint: nobody}),
		"Flink with checkpoints": flink.New(flink.Options{Options: opts, Endpoint: nobody, CheckpointInterval: time.Second, CheckpointDir: "file:///unused"}),
		"Dataflow":               dataflow.New(dataflow.Options{Project: "shop", Region: "europe-west1", StagingLocation: "gs://shop/staging", DryRun: io.Discard}),
	}
}

func accepts(t *testing.T, runner sdk.Runner, build func(*sdk.Pipeline)) bool {
	t.Helper()
	_, err := runner.Run(t.Context(), build)
	if _, refused := errors.AsType[*sdk.BuildError](err); refused && strings.Contains(err.Error(), "cannot run ") {
		return false
	}
	if err != nil && !strings.Contains(err.Error(), "no Beam job service answers") {
		t.Fatal(err)
	}
	return true
}

// table returns the cells of the table whose first is "Feature".
func table(t *testing.T) (rows [][]string) {
	text, err := os.ReadFile("../../../docs/runners.md")
	if err != nil {
		t.Fatal(err)
	}
	_, rest, _ := strings.Cut(string(text), "\n| Feature |")
	rest, _, _ = strings.Cut("| Feature |"+rest, "\n\n")
	for line := range strings.Lines(rest) {
		if !strings.HasPrefix(line, "|-") {
			rows = append(rows, strings.Split(strings.Trim(line, "| \r\n"), " | "))
		}
	}
	return rows
}

func TestMain(m *testing.M) {
	// A worker builds the feature that its one argument names.
	rebuild := func(args []string) (func(*sdk.Pipeline), error) { return features[args[0]], nil }
	if served, _ := portable.Serve(context.Background(), os.Args[1:], rebuild); !served {
		m.Run()
	}
}

func TestTableSaysWhatEachRunnerRefuses(t *testing.T) {
	nobody, rows := beamtest.ClosedPort(t), table(t)
	if len(rows)-1 != len(features) || len(rows[0])-1 != len(columns(nobody, "", "")) {
		t.Fatalf("the table has %d rows and %d columns, which is not one for each feature and runner", len(rows)-1, len(rows[0])-1)
	}
	for _, row := range rows[1:] {
		feature := row[0]
		here, elsewhere := columns(nobody, portable.Loopback, feature), columns(nobody, portable.Process, feature)
		for i, runner := range rows[0][1:] {
			if features[feature] == nil || here[runner] == nil {
				t.Fatalf("the test does not know the row %q or the column %q", feature, runner)
			}
			got := "no"
			if accepts(t, elsewhere[runner], features[feature]) {
				got = "yes"
			} else if accepts(t, here[runner], features[feature]) {
				got = "LOOPBACK"
			}
			if row[i+1] != got {
				t.Errorf("%s on %s: the table says %s, and the runner says %s", feature, runner, row[i+1], got)
			}
		}
	}
}
