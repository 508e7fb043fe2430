package flink_test

import (
	"context"
	"fmt"
	"path/filepath"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/penstock-go/penstock/internal/testing/nexmark"
	"github.com/penstock-go/penstock/io/sqlio"
	"github.com/penstock-go/penstock/runners/direct"
	"github.com/penstock-go/penstock/runners/flink/internal/flinktest"
	"github.com/penstock-go/penstock/runners/portable"
	"github.com/penstock-go/penstock/sdk"
	"github.com/penstock-go/penstock/sdk/sdktest"
	"github.com/penstock-go/penstock/transforms"
	"github.com/penstock-go/penstock/transforms/sql"
	"github.com/penstock-go/penstock/transforms/sql/row"
	"github.com/penstock-go/penstock/transforms/table"
)

// The jobs in this file give one bundle more output than the engine queues, which is 100 messages of up to 4 MB.
// They run on the shared job server, which the runner has had no chance to configure.

// finish fails the test if the job hangs.
func finish(t *testing.T, runner sdk.Runner, build func(*sdk.Pipeline)) {
	t.Helper()
	const patience = 4 * time.Minute
	ctx, cancel := context.WithTimeoutCause(t.Context(), patience, fmt.Errorf("the job has not ended in %v", patience))
	defer cancel()
	if _, err := runner.Run(ctx, build); err != nil {
		t.Fatal(err)
	}
}

func TestNexmarkAtAMillionEvents(t *testing.T) {
	flinktest.Require(t)
	dir := t.TempDir()
	must(t, nexmark.WriteCSV(dir, 1_000_000))
	settings := sdk.Settings{BatchInterval: 2 * time.Second, Parallelism: 2}
	for _, query := range []string{"q5", "q17", "q19"} {
		t.Run(query, func(t *testing.T) {
			script, err := nexmark.Script(query)
			must(t, err)
			script = strings.ReplaceAll(nexmark.AsQuery(script), "'data/", "'"+strings.ReplaceAll(filepath.ToSlash(dir), "'", "''")+"/")
			want := digestOf(t, direct.New(direct.BatchInterval(settings.BatchInterval), direct.Parallelism(settings.Parallelism)), script)
			got := digestOf(t, shared(t)(portable.Options{Settings: settings}), script)
			if got != want || want.Rows == 0 {
				t.Errorf("Flink gives %v, and the direct runner %v", got, want)
			}
		})
	}
}

// digestOf returns that of a query's final rows. The runner's workers must be in this process.
func digestOf(t *testing.T, runner sdk.Runner, script string) (digest nexmark.Digest) {
	t.Helper()
	jobs, err := sql.NewSession(sqlio.Connectors()...).Prepare(script)
	must(t, err)
	var mu sync.Mutex
	columns := jobs[0].Columns()
	finish(t, runner, func(p *sdk.Pipeline) {
		sdk.ParDo(table.ToFinal(jobs[0].Table(p)), func(_ *sdk.Context, r row.Row, _ *sdk.Emitter[struct{}]) error {
			mu.Lock()
			defer mu.Unlock()
			digest.Add(row.AppendJSON(nil, columns, r))
			return nil
		})
	})
	mu.Lock()
	defer mu.Unlock()
	return digest
}

// inBothModes runs a test on one element, as a stream and as bounded input. All that follows from it is in one bundle.
func inBothModes(t *testing.T, test func(t *testing.T, one func(*sdk.Pipeline) sdk.PCollection[reading])) {
	t.Run("stream", func(t *testing.T) {
		test(t, func(p *sdk.Pipeline) sdk.PCollection[reading] {
			var script sdktest.Script[reading]
			return script.Add(0, reading{}).Stream(p)
		})
	})
	t.Run("bounded", func(t *testing.T) {
		test(t, func(p *sdk.Pipeline) sdk.PCollection[reading] { return transforms.Create(p, reading{}) })
	})
}

// tally counts how often each of some numbers has come.
type tally []atomic.Int32

func (c tally) wantEachOnce(t *testing.T) {
	t.Helper()
	for n := range c {
		if times := c[n].Load(); times != 1 {
			t.Fatalf("number %d of %d has come %d times", n, len(c), times)
		}
	}
}

func TestOneBundleSetsVeryManyTimers(t *testing.T) {
	flinktest.Require(t)
	inBothModes(t, func(t *testing.T, one func(*sdk.Pipeline) sdk.PCollection[reading]) {
		fired := make(tally, 200_000)
		// The engine has timers for each key group, so there are many of those too.
		runner := shared(t)(portable.Options{KeyGroups: 256, Settings: sdk.Settings{Parallelism: 2}})
		finish(t, runner, func(p *sdk.Pipeline) {
			keys := transforms.FlatMapEmit(one(p), func(_ reading, emit func(reading)) {
				for n := range fired {
					emit(reading{Key: n, Value: 1 + 37*n})
				}
			})
			sdk.Keyed(keys,
				func(_ *sdk.Context, key *sdk.Key[int, int], at int, _ *sdk.Emitter[reading]) error {
					key.SetTimer(0, sdk.Time(at))
					return nil
				},
				func(_ *sdk.Context, key *sdk.Key[int, int], _ sdk.Timer, _ *sdk.Emitter[reading]) error {
					fired[key.Key()].Add(1)
					return nil
				})
		})
		fired.wantEachOnce(t)
	})
}

func TestOneBundleEmitsMoreThanTheEngineQueues(t *testing.T) {
	flinktest.Require(t)
	const pages, pageBytes = 7500, 64 << 10 // 490 MB
	type page = sdk.KV[int, string]
	text := func(n int) string { return strings.Repeat(fmt.Sprintf("%8d", n), pageBytes/8) }
	flood := func(emit func(page)) {
		for n := range pages {
			emit(page{Key: n, Value: text(n)})
		}
	}
	floods := map[string]func(sdk.PCollection[reading]) sdk.PCollection[page]{
		"after the source": func(in sdk.PCollection[reading]) sdk.PCollection[page] {
			return transforms.FlatMapEmit(in, func(_ reading, emit func(page)) { flood(emit) })
		},
		"in a timer": func(in sdk.PCollection[reading]) sdk.PCollection[page] {
			return sdk.Keyed(in,
				func(_ *sdk.Context, key *sdk.Key[int, int], _ int, _ *sdk.Emitter[page]) error {
					key.SetTimer(0, 1)
					return nil
				},
				func(_ *sdk.Context, _ *sdk.Key[int, int], _ sdk.Timer, out *sdk.Emitter[page]) error {
					flood(out.Emit)
					return nil
				})
		},
	}
	for name, add := range floods {
		t.Run(name, func(t *testing.T) {
			inBothModes(t, func(t *testing.T, one func(*sdk.Pipeline) sdk.PCollection[reading]) {
				arrived := make(tally, pages)
				finish(t, shared(t)(portable.Options{Settings: sdk.Settings{Parallelism: 2}}), func(p *sdk.Pipeline) {
					sdk.Keyed(add(one(p)), func(_ *sdk.Context, key *sdk.Key[int, int], got string, _ *sdk.Emitter[page]) error {
						if got != text(key.Key()) {
							return fmt.Errorf("page %d is damaged", key.Key())
						}
						arrived[key.Key()].Add(1)
						return nil
					}, nil)
				})
				arrived.wantEachOnce(t)
			})
		})
	}
}
