package window_test

import (
	"cmp"
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/penstock-go/penstock/runners/direct"
	"github.com/penstock-go/penstock/sdk"
	"github.com/penstock-go/penstock/sdk/sdktest"
	"github.com/penstock-go/penstock/transforms"
	"github.com/penstock-go/penstock/transforms/window"
)

const second = time.Second

// counted describes the count of each pane, with its window in milliseconds.
func counted[T any](in sdk.PCollection[T]) sdk.PCollection[string] {
	return sdk.ParDo(transforms.Count(in), func(ctx *sdk.Context, n int64, out *sdk.Emitter[string]) error {
		out.Emit(fmt.Sprintf("[%d,%d) %d", ctx.Window().Start, ctx.Window().End, n))
		return nil
	})
}

// at returns a script of rows at these times, each with its time for its value.
func at(times ...sdk.Time) *sdktest.Script[sdk.Time] {
	script := new(sdktest.Script[sdk.Time])
	for _, t := range times {
		script.Add(t, t)
	}
	return script
}

func TestKnownPitfalls(t *testing.T) {
	for name, c := range map[string]struct {
		script  *sdktest.Script[sdk.Time]
		windows window.Windows
		want    []string
		tooLate []sdk.Time
	}{
		"fixed before 1970": {at(-15_000, -10_000, -1, 0), window.Fixed(10 * second), []string{"[-20000,-10000) 1", "[-10000,0) 2", "[0,10000) 1"}, nil},
		"sliding before 1970": {at(-15_000, -10_000, -1, 0), window.Sliding(10*second, 5*second),
			[]string{"[-20000,-10000) 1", "[-15000,-5000) 2", "[-10000,0) 2", "[-5000,5000) 2", "[0,10000) 1"}, nil},
		"length no multiple of slide":  {at(16*60_000, 25*60_000), window.Sliding(20*time.Minute, 15*time.Minute), []string{"[0,1200000) 1", "[900000,2100000) 2"}, nil},
		"watermark between sessions":   {at(1).Watermark(3).Add(3, 3), window.Sessions(ms(2)), []string{"[1,3) 1", "[3,5) 1"}, nil},
		"watermark after sessions":     {at(1, 3).Watermark(3), window.Sessions(ms(2)), []string{"[1,3) 1", "[3,5) 1"}, nil},
		"late row by a closed session": {at(0).Watermark(6).Add(3, 3), window.Sessions(ms(5)), []string{"[0,5) 1", "[3,8) 1"}, nil},
		"late row in a closed session": {at(0).Watermark(6).Add(1, 1), window.Sessions(ms(5)), []string{"[0,5) 1"}, []sdk.Time{1}},
		// The checked runner restores the step from its saved state between rows.
		"session across a restore": {at(0, 15).Watermark(0).Pause(0).Add(8, 8), window.Sessions(ms(10)), []string{"[0,25) 3"}, nil},
		"late row is seen":         {at(1000).Watermark(20_000).Add(3000, 3000), window.Fixed(10 * second), []string{"[0,10000) 1"}, []sdk.Time{3000}},
	} {
		t.Run(name, func(t *testing.T) {
			result := sdktest.Run(t, func(p *sdk.Pipeline) {
				tooLate := sdk.NewOutput[sdk.Time]()
				sdktest.Equal(counted(window.Into(c.script.Stream(p), c.windows, window.LateRows(tooLate))), c.want...)
				sdktest.Equal(tooLate.Collection(), c.tooLate...)
			})
			if got := result.Counter(sdk.MetricLateRows); got != int64(len(c.tooLate)) {
				t.Errorf("%d rows are counted as too late, want %d", got, len(c.tooLate))
			}
		})
	}
}

func TestClockTimerFiresOnceWhileItsStateExists(t *testing.T) {
	type key = sdk.Key[bool, string]
	sdktest.Run(t, func(p *sdk.Pipeline) {
		in := window.Into(at(1).Watermark(20_000).Pause(time.Minute).Stream(p), window.Fixed(10*second))
		sdktest.Equal(sdk.Keyed(transforms.KeyBy(in, func(sdk.Time) bool { return true }),
			func(ctx *sdk.Context, k *key, _ sdk.Time, _ *sdk.Emitter[string]) error {
				*k.State() = "kept"
				k.SetClockTimer(0, ctx.Now().Add(30*second))
				return nil
			},
			func(ctx *sdk.Context, k *key, _ sdk.Timer, out *sdk.Emitter[string]) error {
				out.Emit(fmt.Sprint(*k.State(), " after ", ctx.Now().Sub(sdktest.Epoch())))
				return nil
			}, sdk.WithClockTimers()), "kept after 0s")
	})
}

func TestPanesComeBeforeTheStreamEnds(t *testing.T) {
	for name, c := range map[string]struct {
		windows window.Windows
		trigger window.Trigger
		want    []string
	}{
		"fixed":    {window.Fixed(ms(10)), window.AtWatermark(), []string{"3 after 0s"}},
		"sliding":  {window.Sliding(ms(10), ms(5)), window.AtWatermark(), []string{"3 after 0s", "3 after 0s"}},
		"sessions": {window.Sessions(ms(5)), window.AtWatermark(), []string{"3 after 0s"}},
		"forced":   {window.Global(), window.Every(2, 5*second), []string{"2 after 0s", "1 after 5s"}},
	} {
		t.Run(name, func(t *testing.T) {
			sdktest.Run(t, func(p *sdk.Pipeline) {
				in := at(1, 2, 3).Watermark(10).Pause(4 * second).Pause(second).Pause(time.Hour).Stream(p)
				sdktest.Equal(sdk.ParDo(transforms.Count(window.Into(in, c.windows, c.trigger)), func(ctx *sdk.Context, n int64, out *sdk.Emitter[string]) error {
					out.Emit(fmt.Sprint(n, " after ", ctx.Now().Sub(sdktest.Epoch())))
					return nil
				}), c.want...)
			})
		})
	}
}

func TestResultsGoIntoLargerWindows(t *testing.T) {
	sdktest.Run(t, func(p *sdk.Pipeline) {
		counts := transforms.Count(window.Into(at(1, 12).Watermark(20).Add(25, 25).Stream(p), window.Fixed(ms(10))))
		sdktest.Equal(counted(window.Into(counts, window.Fixed(ms(20)))), "[0,20) 2", "[20,40) 1")

		// This pane fires when its window expires, long after its event time.
		leftOver := transforms.Count(window.Into(stamped(p, []row{{Time: 1}}), window.Fixed(ms(10)), window.AfterCount(2), window.AllowedLateness(time.Hour)))
		sdktest.Equal(counted(window.Into(leftOver, window.Fixed(ms(20)))), "[0,20) 1")
	})
}

// With this many windows open at once, a task passes its partial sums on before the input ends.
func TestABoundedRowWithANewTimeMeetsItsWindowsPartners(t *testing.T) {
	sdktest.Run(t, func(p *sdk.Pipeline) {
		timed := transforms.WithEventTime(transforms.Create(p, sdk.KV[int, int]{Key: 1, Value: 2}), func(sdk.KV[int, int]) time.Time { return time.Unix(0, 0) })
		rows := window.Into(timed, window.Fixed(second))
		moved := sdk.ParDo(rows, func(ctx *sdk.Context, row sdk.KV[int, int], out *sdk.Emitter[sdk.KV[int, int]]) error {
			out.EmitAt(row, ctx.Time().Add(time.Minute))
			return nil
		})
		sdktest.Equal(transforms.Values(transforms.Join(rows, moved)), transforms.Joined[int, int]{Left: 2, Right: 2})
	})
}

func TestManyWindowsInNoOrder(t *testing.T) {
	const windows = 5000
	var rows []row
	for i := range sdk.Time(4 * windows) {
		rows = append(rows, row{Time: i * 7919 % windows})
	}
	_, err := sdktest.Check(t.Context(), direct.New(), func(p *sdk.Pipeline) {
		sizes := func(w window.Windows) sdk.PCollection[sdk.KV[int64, int64]] {
			return transforms.CountPerElement(window.Into(transforms.Count(window.Into(stamped(p, rows), w)), window.Global()))
		}
		type size = sdk.KV[int64, int64]
		sdktest.Equal(sizes(window.Fixed(ms(1))), size{Key: 4, Value: windows})
		sdktest.Equal(sizes(window.Sliding(ms(2), ms(1))), size{Key: 4, Value: 2}, size{Key: 8, Value: windows - 1})
	})
	wantError(t, err, "")
}

func wantError(t *testing.T, err error, want string) {
	t.Helper()
	if (err == nil) != (want == "") || err != nil && !strings.Contains(err.Error(), want) {
		t.Errorf("the error is %v, want %q", err, want)
	}
}

func TestLengthAndSlideAreMultiplesOfTheBatchInterval(t *testing.T) {
	for pair, want := range map[[2]time.Duration]string{
		{4}: "", {4, 2}: "", {10, 4}: "", {10, 10}: "", {2, 2}: "",
		{11, 2}: "length 11s is not a multiple of the batch interval 2s",
		{4, 1}:  "slide 1s is not a multiple of the batch interval 2s",
	} {
		for _, windows := range []window.Windows{window.OverBatches(pair[0]*second, pair[1]*second), window.Sliding(pair[0]*second, cmp.Or(pair[1], 2)*second)} {
			_, err := sdk.Build(func(p *sdk.Pipeline) { counted(window.Into(at().Stream(p), windows)) }, sdk.Settings{BatchInterval: 2 * second})
			wantError(t, err, want)
		}
	}
}

func TestMistakesAreBuildErrors(t *testing.T) {
	type stream = sdk.PCollection[sdk.Time]
	into := func(w window.Windows, opts ...sdk.Option) func(stream) {
		return func(in stream) { transforms.Count(window.Into(in, w, opts...)) }
	}
	fixed, once := window.Fixed(second), window.AfterCount(1)
	for _, c := range []struct {
		build func(stream)
		want  string
	}{
		{into(window.Fixed(0)), "length is 0s"},
		{into(window.Fixed(1500 * time.Microsecond)), "whole number of milliseconds"},
		{into(window.Sliding(-second, second)), "length is -1s"},
		{into(window.Sliding(second, 0)), "slide is 0s"},
		{into(window.Sliding(time.Hour, time.Millisecond)), "more than 1000000 windows"},
		{into(window.Cumulating(5*second, 2*second)), "not a multiple of its step 2s"},
		{into(window.Cumulating(5*second, 0)), "step is 0s"},
		{into(window.OverBatches(second, 0)), "needs a batch interval"},
		{into(window.Sessions(0)), "gap is 0s"},
		{into(window.Sessions(second).Offset(second)), "take an offset"},
		{into(window.SessionsBy(func(string) time.Duration { return second })), "for elements of type string"},
		{into(window.Custom[sdk.Time]("", nil)), "need a name"},
		{into(window.Days(nil)), "time zone is nil"},
		{into(window.Count(0)), "would be empty"},
		{into(window.Count(2), once), "take no trigger"},
		{into(window.Windows{}), "zero value"},
		{into(fixed, window.AllowedLateness(-second)), "must not be negative"},
		{into(fixed, window.LateRows(sdk.NewOutput[string]())), "LateRows is of string"},
		{into(fixed, once, once), "several triggers"},
		{into(fixed, window.AfterCount(0)), "count is 0"},
		{into(fixed, window.Every(1, 0)), "delay is 0s"},
		{into(fixed, window.Any()), "at least one trigger"},
		{into(fixed, window.All(window.Repeatedly(once))), "fires more than once"},
		{into(fixed, once.Early(once)), "only window.AtWatermark"},
		{func(in stream) { transforms.Count(in) }, "put window.Into before it"},
		{into(window.Global()), "would never emit"},
		{into(window.Global(), window.Repeatedly(window.All(once, window.AtWatermark()))), "would never emit"},
		{func(in stream) {
			transforms.Sum(transforms.Count(window.Into(in, fixed, window.Accumulating(), window.AllowedLateness(second))))
		}, "would count rows twice"},
		{func(in stream) { transforms.Flatten(window.Into(in, fixed), in) }, "windowed differently"},
	} {
		_, err := sdk.Build(func(p *sdk.Pipeline) { c.build(at().Stream(p)) }, sdk.Settings{})
		wantError(t, err, c.want)
		wantError(t, err, "window_test.go")
	}
}

func TestBadWindowsFailTheRun(t *testing.T) {
	own := func(_ sdk.Time, t sdk.Time, dst []sdk.Window) []sdk.Window {
		return append(dst, sdk.Window{Start: t, End: t + 1})
	}
	for want, windows := range map[string]window.Windows{
		"does not hold its element's time": window.SessionsBy(func(sdk.Time) time.Duration { return 0 }),
		"does not cover them":              window.CustomMerging("first", own, func(a, _ sdk.Window) (sdk.Window, bool) { return a, true }),
	} {
		wantError(t, sdktest.RunError(t, func(p *sdk.Pipeline) {
			counted(window.Into(at(1, 2).Stream(p), windows, window.AllowedLateness(second)))
		}), want)
	}
	wantError(t, sdktest.RunError(t, func(p *sdk.Pipeline) { window.Into(transforms.Create(p, 1), window.Fixed(second)) }), "has no event time")
}

func TestLatePaneComesWhileTheWatermarkIsStill(t *testing.T) {
	var script sdktest.Script[uint64]
	script.Add(0, 1).Watermark(70_000).Add(0, 2).Pause(time.Hour).Add(0, 4)
	for _, windows := range []window.Windows{window.Fixed(time.Minute), window.Sessions(time.Minute)} {
		sdktest.Run(t, func(p *sdk.Pipeline) {
			rows := window.Into(transforms.KeyBy(script.Stream(p), func(uint64) string { return "a" }), windows,
				window.AtWatermark().Late(window.AfterDelay(time.Minute)), window.AllowedLateness(time.Hour), window.Accumulating())
			sdktest.Equal(transforms.Values(transforms.SumPerKey(rows)), 1, 3, 7)
		})
	}
}

func TestJoinMeetsRowsThatEmitAtHasMoved(t *testing.T) {
	type pair = sdk.KV[string, uint64]
	var script sdktest.Script[pair]
	script.Add(0, pair{Key: "a", Value: 1})
	sdktest.Run(t, func(p *sdk.Pipeline) {
		rows := window.Into(script.Stream(p), window.Fixed(time.Minute))
		moved := sdk.ParDo(rows, func(_ *sdk.Context, row pair, out *sdk.Emitter[pair]) error {
			out.EmitAt(pair{Key: row.Key, Value: 2}, -90_000)
			out.EmitAt(pair{Key: row.Key, Value: 4}, 90_000)
			return nil
		})
		sums := transforms.MapValues(transforms.Join(rows, moved), func(j transforms.Joined[uint64, uint64]) uint64 { return j.Left + j.Right })
		sdktest.Equal(transforms.Values(sums), 3, 5)
	})
}
