package runnertest_test

import (
	"cmp"
	"regexp"
	"strings"
	"testing"
	"time"

	"github.com/penstock-go/penstock/internal/testing/staterecord"
	"github.com/penstock-go/penstock/io/parquetio"
	"github.com/penstock-go/penstock/runners"
	"github.com/penstock-go/penstock/runners/direct"
	"github.com/penstock-go/penstock/runners/runnertest"
	"github.com/penstock-go/penstock/sdk"
	"github.com/penstock-go/penstock/sdk/sdktest"
	"github.com/penstock-go/penstock/transforms"
	"github.com/penstock-go/penstock/transforms/table"
	"github.com/penstock-go/penstock/transforms/window"
)

// planHash ends the name of a SQL step. Here it follows from a temporary path, so the command's test records those.
var planHash = regexp.MustCompile(` [0-9a-f]{8}/`)

func TestStateIsSavedAsRecorded(t *testing.T) {
	lines := describe(t, variants, sdk.Settings{})
	runnertest.Run(t, func(t *testing.T, launch runners.Launch) sdk.Runner {
		build, err := runnertest.Rebuild(launch.Args)
		if err != nil {
			t.Fatal(err)
		}
		_, dir, _ := strings.Cut(launch.Args[1], "=")
		for _, line := range describe(t, build, launch.Settings) {
			lines = append(lines, planHash.ReplaceAllString(strings.ReplaceAll(line, dir, "DIR"), "/"))
		}
		return direct.New(direct.BatchInterval(launch.Settings.BatchInterval))
	})
	staterecord.Check(t, "testdata/state.txt", lines)
}

func describe(t *testing.T, build func(*sdk.Pipeline), settings sdk.Settings) []string {
	t.Helper()
	graph, err := sdk.Build(build, settings)
	if err != nil {
		t.Fatal(err)
	}
	return staterecord.Describe(graph)
}

// variants has the stateful steps that no case of the suite has.
func variants(p *sdk.Pipeline) {
	pairs := new(sdktest.Script[sdk.KV[int, int]]).Stream(p)
	for _, windowed := range []sdk.PCollection[sdk.KV[int, int]]{
		window.Into(pairs, window.Fixed(time.Minute)),
		window.Into(pairs, window.Fixed(time.Minute), window.AllowedLateness(time.Hour)),
		window.Into(pairs, window.Sliding(time.Hour, time.Minute)),
		window.Into(pairs, window.Cumulating(time.Hour, time.Minute)),
		window.Into(pairs, window.Sessions(time.Minute)),
		window.Into(pairs, window.Months(time.UTC)),
		transforms.Create(p, sdk.KV[int, int]{}),
	} {
		transforms.LeftJoin(windowed, windowed)
		transforms.CoGroupByKey(windowed, windowed)
		transforms.MeanPerKey(windowed)
		transforms.MinPerKey(windowed)
	}
	transforms.SumPerKey(window.Into(pairs, window.Count(10)))
	transforms.BatchPerKey(pairs, 10)
	transforms.Batch(pairs, 10)

	rows := table.FromStream(pairs)
	table.SemiJoin(rows, rows)
	table.AntiJoin(rows, rows)
	table.Distinct(rows)
	table.Intersect(rows, rows)
	table.ExceptAll(rows, rows)
	table.Rank(rows, 3, cmp.Compare[int])
	table.Expose(table.Last(rows, cmp.Compare[int]), "last")

	parquetio.Write(parquetio.Read[sdk.KV[int, int]](p, "in.parquet"), "out")
}
