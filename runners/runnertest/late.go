package runnertest

import (
	"testing"
	"time"

	"github.com/penstock-go/penstock/sdk"
	"github.com/penstock-go/penstock/sdk/sdktest"
	"github.com/penstock-go/penstock/transforms"
	"github.com/penstock-go/penstock/transforms/window"
)

func init() {
	cases = append(cases, testCase{name: "rows stay in their windows and sessions", build: buildStragglers, check: func(t *testing.T, _ string, result *sdk.Result) {
		wantCounter(t, result, sdk.MetricLateRows, 3)
		wantCounter(t, result, sdk.MetricExpiredWindows, 3)
	}})
}

func buildStragglers(p *sdk.Pipeline, _ string) {
	type pair = sdk.KV[string, int]
	var visits sdktest.Script[pair]
	visits.Add(0, kv("a", 1)).Add(20_000, kv("a", 2)).Add(40_000, kv("a", 4)).Watermark(45_000)
	// The first is in an open session, the second has none, and the third begins one.
	visits.Add(5000, kv("a", 8), kv("b", 16)).Add(30_000, kv("c", 32))
	in := visits.Stream(p)
	sessions := window.Into(in, window.Sessions(30*time.Second))
	sdktest.Equal(inWindows(transforms.SumPerKey(sessions)), "a [0,70) 15", "c [30,60) 32")
	sdktest.Equal(inWindows(totalAtExpiry(sessions)), "a [0,70) 15", "c [30,60) 32")
	tooLate := sdk.NewOutput[pair]()
	sessions = window.Into(in, window.Sessions(30*time.Second), window.LateRows(tooLate), sdk.Named("Visits"))
	sdktest.Equal(inWindows(transforms.SumPerKey(sessions)), "a [0,70) 15", "c [30,60) 32")
	sdktest.Equal(tooLate.Collection(), kv("b", 16))

	var calls sdktest.Script[pair]
	calls.Add(59_900, kv("a", 1)).Add(60_100, kv("a", 2)).Add(59_950, kv("a", 4))
	in = calls.Stream(p)
	unbatched := transforms.FlatMap(transforms.BatchPerKey(in, 10), func(batch sdk.KV[string, []int]) (rows []pair) {
		for _, v := range batch.Value {
			rows = append(rows, kv(batch.Key, v))
		}
		return rows
	})
	sdktest.Equal(inWindows(transforms.SumPerKey(window.Into(unbatched, window.Fixed(time.Minute)))), "a [0,60) 5", "a [60,120) 2")

	moved := sdk.ParDo(window.Into(in, window.Fixed(time.Minute)), func(ctx *sdk.Context, row pair, out *sdk.Emitter[pair]) error {
		out.EmitAt(row, ctx.Time().Add(time.Hour))
		return nil
	})
	sdktest.Equal(inPanes(transforms.SumPerKey(moved)), "a [0,60) #0 on-time 5 last", "a [60,120) #0 on-time 2 last")
}
