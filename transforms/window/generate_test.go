package window_test

import (
	"fmt"
	"slices"
	"testing"
	"time"

	"pgregory.net/rapid"

	"github.com/penstock-go/penstock/internal/testing/proptest"
	"github.com/penstock-go/penstock/runners/direct"
	"github.com/penstock-go/penstock/sdk"
	"github.com/penstock-go/penstock/sdk/sdktest"
	"github.com/penstock-go/penstock/transforms/window"
)

func TestMain(m *testing.M) { proptest.Main(m) }

func ms(t sdk.Time) time.Duration { return time.Duration(t) * time.Millisecond }

func drawTime(t *rapid.T, label string, low, high sdk.Time) sdk.Time {
	return sdk.Time(rapid.Int64Range(int64(low), int64(high)).Draw(t, label))
}

// situation is what the model's triggers look at.
type situation struct {
	rows            int
	waited          sdk.Time
	passed, passing bool
}

// trigger is a trigger with its meaning for the model.
type trigger struct {
	real    window.Trigger
	ready   func(situation) bool
	repeats bool
}

// early reports whether the trigger can fire before the watermark.
func (t trigger) early() bool { return t.ready(situation{rows: 100, waited: 100}) }

// timed reports whether the clock can decide when the trigger fires.
func (t trigger) timed() bool {
	for rows := 1; rows <= 4; rows++ {
		for _, passed := range []bool{false, true} {
			if t.ready(situation{rows: rows, passed: passed}) != t.ready(situation{rows: rows, passed: passed, waited: 100}) {
				return true
			}
		}
	}
	return false
}

func atWatermark() trigger {
	return trigger{window.AtWatermark(), func(s situation) bool { return s.passed }, true}
}

func afterCount(n int) trigger {
	return trigger{real: window.AfterCount(n), ready: func(s situation) bool { return s.rows >= n }}
}

func drawOnce(t *rapid.T, depth int) trigger {
	switch kind := rapid.IntRange(0, 2+2*depth).Draw(t, "condition"); kind {
	case 0:
		return afterCount(rapid.IntRange(1, 4).Draw(t, "count"))
	case 1:
		d := drawTime(t, "delay", 1, 6)
		return trigger{real: window.AfterDelay(ms(d)), ready: func(s situation) bool { return s.waited >= d }}
	case 2:
		return atWatermark()
	default:
		a, b := drawOnce(t, depth-1), drawOnce(t, depth-1)
		if kind%2 == 1 {
			return trigger{real: window.Any(a.real, b.real), ready: func(s situation) bool { return a.ready(s) || b.ready(s) }}
		}
		return trigger{real: window.All(a.real, b.real), ready: func(s situation) bool { return a.ready(s) && b.ready(s) }}
	}
}

func drawTrigger(t *rapid.T) trigger {
	switch rapid.SampledFrom([]string{"phases", "default", "repeatedly", "every", "once"}).Draw(t, "trigger") {
	case "default":
		return atWatermark()
	case "once":
		return drawOnce(t, 2)
	case "repeatedly":
		once := drawOnce(t, 2)
		return trigger{window.Repeatedly(once.real), once.ready, true}
	case "every":
		n, d := rapid.IntRange(1, 4).Draw(t, "count"), drawTime(t, "delay", 1, 6)
		return trigger{window.Every(n, ms(d)), func(s situation) bool { return s.rows >= n || s.waited >= d }, true}
	}
	whole, early, late := window.AtWatermark(), atWatermark(), atWatermark()
	if rapid.Bool().Draw(t, "early") {
		early = drawOnce(t, 1)
		whole = whole.Early(early.real)
	}
	if rapid.Bool().Draw(t, "late") {
		late = drawOnce(t, 1)
		whole = whole.Late(late.real)
	}
	return trigger{whole, func(s situation) bool {
		return s.passing || s.passed && late.ready(s) || !s.passed && early.ready(s)
	}, true}
}

// windowing is the arguments of window.Into, with their meaning for the model.
type windowing struct {
	windows window.Windows
	assign  func(row) []sdk.Window
	merge   func(a, b sdk.Window) (sdk.Window, bool)
	// ordered windows take every row in due order, and counted ones bring their own trigger.
	ordered, counted bool
	batchInterval    sdk.Time

	trigger      trigger
	accumulating bool
	lateness     sdk.Time
	offersLate   bool
	// paired says that rows get their keys before their windows, which are then ofPairs.
	paired  bool
	ofPairs window.Windows
	// mayRekey says that a step before the grouping could drop pairs or change their keys.
	mayRekey bool
}

type keyedRow = sdk.KV[string, row]

func (w windowing) options() []sdk.Option {
	opts := []sdk.Option{window.AllowedLateness(ms(w.lateness))}
	if !w.counted {
		opts = append(opts, w.trigger.real)
	}
	if w.accumulating {
		opts = append(opts, window.Accumulating())
	}
	return opts
}

// search assigns by trying every window near a row.
func search(longest sdk.Time, exists func(sdk.Window) bool) func(row) []sdk.Window {
	return func(r row) (windows []sdk.Window) {
		for start := r.Time - longest; start <= r.Time; start++ {
			for end := r.Time + 1; end <= start+longest; end++ {
				if w := (sdk.Window{Start: start, End: end}); exists(w) {
					windows = append(windows, w)
				}
			}
		}
		return windows
	}
}

func mergeWithin(distance sdk.Time) func(a, b sdk.Window) (sdk.Window, bool) {
	return func(a, b sdk.Window) (sdk.Window, bool) {
		return sdk.Window{Start: min(a.Start, b.Start), End: max(a.End, b.End)}, a.Start < b.End+distance && b.Start < a.End+distance
	}
}

var kinds = []string{"global", "fixed", "sliding", "batches", "cumulating", "sessions", "sessionsBy", "count", "custom", "customMerging"}

func drawWindowing(t *rapid.T, kind string) windowing {
	w := windowing{trigger: drawTrigger(t), accumulating: rapid.Bool().Draw(t, "accumulating"), offersLate: rapid.Bool().Draw(t, "offers")}
	if rapid.Bool().Draw(t, "lenient") {
		w.lateness = drawTime(t, "lateness", 1, 25)
	}
	length, period, offset := drawTime(t, "length", 1, 14), drawTime(t, "period", 1, 7), drawTime(t, "offset", -9, 9)
	gapOf := func(r row) sdk.Time { return 1 + sdk.Time(r.Bit%11) }
	custom := func(r row, _ sdk.Time, dst []sdk.Window) []sdk.Window { return append(dst, w.assign(r)...) }
	switch kind {
	case "global", "count":
		w.windows, w.assign = window.Global(), func(row) []sdk.Window { return []sdk.Window{sdk.GlobalWindow()} }
		if kind == "count" || !w.trigger.early() {
			w.trigger = trigger{window.Repeatedly(window.AfterCount(int(period))), afterCount(int(period)).ready, true}
		}
		if kind == "count" {
			w.windows, w.ordered, w.counted = window.Count(int(period)), true, true
		}
	case "fixed":
		w.windows = window.Fixed(ms(length)).Offset(ms(offset))
		w.assign = search(length, func(w sdk.Window) bool { return w.End-w.Start == length && (w.Start-offset)%length == 0 })
	case "sliding":
		w.windows = window.Sliding(ms(length), ms(period)).Offset(ms(offset))
		w.assign = search(length, func(w sdk.Window) bool { return w.End-w.Start == length && (w.Start-offset)%period == 0 })
	case "batches":
		w.windows, w.batchInterval = window.OverBatches(ms(2*length), ms(2*period)), 2
		w.assign = search(2*length, func(w sdk.Window) bool { return w.End-w.Start == 2*length && w.End%(2*period) == 0 })
	case "cumulating":
		length = period * (1 + length%4)
		w.windows = window.Cumulating(ms(length), ms(period)).Offset(ms(offset))
		w.assign = search(length, func(w sdk.Window) bool { return (w.Start-offset)%length == 0 && (w.End-w.Start)%period == 0 })
	case "sessions":
		w.windows, w.merge = window.Sessions(ms(length)), mergeWithin(0)
		w.ofPairs = w.windows
		w.assign = func(r row) []sdk.Window { return []sdk.Window{{Start: r.Time, End: r.Time + length}} }
	case "sessionsBy":
		w.windows, w.merge = window.SessionsBy(func(r row) time.Duration { return ms(gapOf(r)) }), mergeWithin(0)
		w.ofPairs = window.SessionsBy(func(r keyedRow) time.Duration { return ms(gapOf(r.Value)) })
		w.assign = func(r row) []sdk.Window { return []sdk.Window{{Start: r.Time, End: r.Time + gapOf(r)}} }
	case "custom":
		w.assign = func(r row) []sdk.Window {
			short, long := r.Time.Truncate(ms(period)), r.Time.Truncate(20*time.Millisecond)
			return []sdk.Window{{Start: long, End: long + 20}, {Start: short, End: short + period}}[:r.Bit%7%3]
		}
		w.windows = window.Custom("short and long", custom)
	case "customMerging":
		w.assign = func(r row) []sdk.Window { return []sdk.Window{{Start: r.Time - period, End: r.Time + length}} }
		w.merge, w.ordered = mergeWithin(2), true
		w.windows = window.CustomMerging("neighbourhoods", custom, w.merge)
		w.ofPairs = window.CustomMerging("neighbourhoods", func(r keyedRow, t sdk.Time, dst []sdk.Window) []sdk.Window { return custom(r.Value, t, dst) }, w.merge)
	}
	w.paired = w.merge != nil && rapid.Bool().Draw(t, "paired")
	w.mayRekey = w.paired && rapid.IntRange(0, 3).Draw(t, "steps between") == 3
	return w
}

// event is a row, or a move of the watermark and then of the clock.
type event struct {
	dueRow
	watermark, pause sdk.Time
}

func (e event) String() string {
	if e.Bit == 0 {
		return fmt.Sprintf("(watermark %d, pause %d)", e.watermark, e.pause)
	}
	return fmt.Sprintf("(%s %#x at %d)", e.Key, e.Bit, e.Time)
}

// drawSplits returns splits whose rows stray around a watermark that creeps and jumps.
func drawSplits(t *rapid.T, n int) [][]event {
	splits, bit := make([][]event, n), uint64(1)
	for i := range splits {
		watermark, around := sdk.MinTime, sdk.Time(-30)
		for range rapid.SampledFrom([]int{60, 30, 12, 4, 0}).Draw(t, "events") / n {
			if rapid.IntRange(0, 3).Draw(t, "sort") < 3 {
				r := row{rapid.SampledFrom([]string{"a", "b", "c"}).Draw(t, "key"), bit, around + drawTime(t, "stray", -25, 20)}
				splits[i], bit = append(splits[i], event{dueRow: dueRow{r, max(r.Time, watermark)}}), bit<<1
				continue
			}
			around = min(around+drawTime(t, "jump", 0, 40), 250)
			watermark = around
			splits[i] = append(splits[i], event{watermark: watermark, pause: drawTime(t, "pause", 0, 4)})
		}
	}
	t.Log(splits)
	return splits
}

// feeding is how rows reach a pipeline.
type feeding string

const (
	// A single split waits for the run after each watermark, so even the order of arrival is known.
	lockstep feeding = "lockstep"
	racing   feeding = "racing"
	bounded  feeding = "bounded"
)

// scenario is an input with what the model makes of it.
type scenario struct {
	*model
	feeding feeding
	splits  [][]event
	rows    []row
	runner  sdk.Runner
	// shuffled says that rows may arrive in another order than the model took them in.
	shuffled bool
}

func drawScenario(t *rapid.T, w windowing) scenario {
	s := scenario{model: newModel(w), feeding: rapid.SampledFrom([]feeding{lockstep, racing, bounded}).Draw(t, "feeding")}
	if s.shuffled = s.feeding != lockstep; !s.shuffled {
		s.splits = drawSplits(t, 1)
	} else {
		s.splits = drawSplits(t, rapid.IntRange(1, 3).Draw(t, "splits"))
	}
	for _, e := range slices.Concat(s.splits...) {
		switch {
		case e.Bit != 0:
			if s.feeding == bounded {
				e.due = e.Time
			}
			s.rows = append(s.rows, e.row)
			s.arrive(e.dueRow, s.feeding == lockstep)
		case s.feeding == lockstep:
			s.advance(e.watermark)
			s.pause(e.pause)
		}
	}
	s.finish()
	s.runner = proptest.Runner(t, direct.BatchInterval(ms(w.batchInterval)))
	return s
}

// exact reports whether the input decides which rows each pane has.
func (s scenario) exact() bool { return !s.shuffled || s.ordered || !s.trigger.early() && !s.hasLate }

func (s scenario) read(p *sdk.Pipeline) sdk.PCollection[row] {
	if s.feeding == bounded {
		return stamped(p, s.rows)
	}
	var scripts []*sdktest.Script[row]
	for _, events := range s.splits {
		script := new(sdktest.Script[row])
		for _, e := range events {
			if e.Bit != 0 {
				script.Add(e.Time, e.row)
			} else if script.Watermark(e.watermark); s.feeding == lockstep {
				script.Pause(ms(e.pause))
			}
		}
		scripts = append(scripts, script)
	}
	return sdktest.Streams(p, scripts)
}

func stamped(p *sdk.Pipeline, rows []row) sdk.PCollection[row] {
	return sdk.ParDo(sdk.Create(p, rows), func(_ *sdk.Context, r row, out *sdk.Emitter[row]) error {
		out.EmitAt(r, r.Time)
		return nil
	})
}
