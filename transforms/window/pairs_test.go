package window_test

import (
	"fmt"
	"slices"
	"testing"
	"time"

	"github.com/penstock-go/penstock/internal/testing/proptest"
	"github.com/penstock-go/penstock/runners/direct"
	"github.com/penstock-go/penstock/sdk"
	"github.com/penstock-go/penstock/sdk/sdktest"
	"github.com/penstock-go/penstock/transforms"
	"github.com/penstock-go/penstock/transforms/window"
)

type visit = sdk.KV[string, uint64]

func TestPairIsTooLateOnlyForAllItsWindows(t *testing.T) {
	// Each row has a window as long as its value, and one around its time. Only the late [11, 13) merges, into the open [12, 52).
	windows := window.CustomMerging("two", func(v visit, t sdk.Time, dst []sdk.Window) []sdk.Window {
		return append(dst, sdk.Window{Start: t, End: t + sdk.Time(v.Value)}, sdk.Window{Start: t - 1, End: t + 1})
	}, func(a, b sdk.Window) (sdk.Window, bool) {
		return sdk.Window{Start: min(a.Start, b.Start), End: a.End + 50}, a.Start == 12 && b.End == 13 && a.End > b.End
	})
	var script sdktest.Script[visit]
	script.Add(12, visit{Key: "a", Value: 40}).Watermark(30).Add(11, visit{Key: "a", Value: 2}, visit{Key: "b", Value: 4})
	sdktest.Run(t, func(p *sdk.Pipeline) {
		tooLate := sdk.NewOutput[visit]()
		sums := transforms.SumPerKey(window.Into(script.Stream(p), windows, window.LateRows(tooLate)))
		sdktest.Equal(transforms.Values(sums), 40, 42)
		sdktest.Equal(tooLate.Collection(), visit{Key: "b", Value: 4})
	})
}

// A checkpoint that was taken without LateRows has the same state as one from before pairs were judged by key.
func TestSessionsResumeWithoutTheStateOfLateRows(t *testing.T) {
	var sums, late sdktest.Collector[visit]
	program := func(pause time.Duration, offersLate bool) func(*sdk.Pipeline) {
		var script sdktest.Script[visit]
		script.Add(0, visit{Key: "first", Value: 1}).Add(40, visit{Key: "a", Value: 2}).Watermark(45).Pause(pause)
		script.Add(30, visit{Key: "a", Value: 4}).Add(5, visit{Key: "a", Value: 8}, visit{Key: "b", Value: 16})
		return func(p *sdk.Pipeline) {
			history := transforms.WithEventTime(transforms.Create(p, visit{Key: "a", Value: 32}), func(visit) time.Time { return time.UnixMilli(41) })
			in, output := transforms.Flatten(history, script.Stream(p)), sdk.NewOutput[visit]()
			var opts []sdk.Option
			if offersLate {
				opts = append(opts, window.LateRows(output))
			}
			sessions := window.Into(in, window.Sessions(ms(30)), opts...)
			sums.Collect(transforms.SumPerKey(sessions))
			// The names of unnamed siblings are counts, which a new step must not disturb.
			transforms.SumPerKey(sessions)
			if offersLate {
				late.Collect(output.Collection())
			}
		}
	}
	ctx, runner := proptest.Context(t), direct.New(direct.Checkpoints(t.TempDir(), time.Hour))
	job, err := runner.Start(ctx, program(time.Hour, false))
	if err != nil {
		t.Fatal(err)
	}
	wantError(t, sums.Wait(ctx, 1), "")
	job.Stop()
	_, err = job.Wait()
	wantError(t, err, "")

	_, err = runner.Run(ctx, program(0, true))
	wantError(t, err, "")
	if got, want := sums.Values(), []visit{{Key: "first", Value: 1}, {Key: "a", Value: 46}}; !slices.Equal(got, want) {
		t.Errorf("the sessions are %v, want %v", got, want)
	}
	if got, want := late.Values(), []visit{{Key: "b", Value: 16}}; !slices.Equal(got, want) {
		t.Errorf("the rows too late are %v, want %v", got, want)
	}
}

func TestALatePairIsInOneOutputWhateverHappensToItsKey(t *testing.T) {
	type visits = sdk.PCollection[visit]
	first, second := visit{Key: "a", Value: 1}, visit{Key: "a", Value: 2}
	for name, c := range map[string]struct {
		between func(visits) visits
		sums    []uint64
		late    []visit
	}{
		"new values": {func(in visits) visits { return transforms.MapValues(in, func(v uint64) uint64 { return 2 * v }) }, []uint64{6}, nil},
		"a branch that groups nothing": {func(in visits) visits {
			transforms.Values(in)
			return in
		}, []uint64{3}, nil},
		"new keys": {func(in visits) visits {
			return transforms.Map(in, func(v visit) visit { return visit{Key: fmt.Sprint(v.Value), Value: v.Value} })
		}, []uint64{1}, []visit{second}},
		"a filter": {func(in visits) visits { return transforms.Filter(in, func(v visit) bool { return v != first }) }, nil, []visit{second}},
	} {
		t.Run(name, func(t *testing.T) {
			sdktest.Run(t, func(p *sdk.Pipeline) {
				in, tooLate := new(sdktest.Script[visit]).Add(40, first).Watermark(60).Add(20, second).Stream(p), sdk.NewOutput[visit]()
				sessions := window.Into(in, window.Sessions(ms(30)), window.LateRows(tooLate))
				sdktest.Equal(transforms.Values(transforms.SumPerKey(c.between(sessions))), c.sums...)
				sdktest.Equal(tooLate.Collection(), c.late...)
			})
		})
	}
}
