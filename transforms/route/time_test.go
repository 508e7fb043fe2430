package route_test

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"pgregory.net/rapid"

	"github.com/penstock-go/penstock/internal/testing/proptest"
	"github.com/penstock-go/penstock/sdk"
	"github.com/penstock-go/penstock/sdk/sdktest"
	"github.com/penstock-go/penstock/transforms"
	"github.com/penstock-go/penstock/transforms/route"
	"github.com/penstock-go/penstock/transforms/window"
)

type pair = sdk.KV[int, int]

type event struct {
	pair
	time, due sdk.Time
}

// drawStream returns a disordered stream whose values are distinct, and its events in due order.
func drawStream(t *rapid.T, name string) (*sdktest.Script[pair], []event) {
	script, watermark := new(sdktest.Script[pair]), sdk.Time(-10)
	var events []event
	script.Watermark(watermark)
	for i := range rapid.IntRange(0, 20).Draw(t, name) {
		e := event{pair: pair{Key: rapid.IntRange(0, 2).Draw(t, "key"), Value: i}}
		e.time = watermark + sdk.Time(rapid.IntRange(-3, 8).Draw(t, "ahead"))
		e.due = max(e.time, watermark)
		watermark += sdk.Time(rapid.IntRange(0, 3).Draw(t, "advance"))
		script.Add(e.time, e.pair).Watermark(watermark)
		events = append(events, e)
	}
	slices.SortFunc(events, dueOrder)
	return script, events
}

func dueOrder(a, b event) int {
	return cmp.Or(cmp.Compare(a.due, b.due), cmp.Compare(a.time, b.time), cmp.Compare(a.Value, b.Value))
}

func TestDeduplicate(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		script, events := drawStream(t, "events")
		span := sdk.Time(rapid.IntRange(1, 12).Draw(t, "span"))
		var want []pair
		kept := map[int]sdk.Time{}
		for _, e := range events {
			if since, ok := kept[e.Key]; !ok || e.due-since >= span {
				kept[e.Key], want = e.due, append(want, e.pair)
			}
		}
		result := proptest.Run(t, func(p *sdk.Pipeline) {
			sdktest.Equal(route.Deduplicate(script.Stream(p), func(v pair) int { return v.Key }, span.Sub(0)), want...)
		})
		if got := result.Counter(route.MetricDuplicates); got != int64(len(events)-len(want)) {
			t.Errorf("%d duplicates counted, of %d", got, len(events)-len(want))
		}
	})
}

func TestBroadcast(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		rowScript, rows := drawStream(t, "rows")
		changeScript, changes := drawStream(t, "changes")
		amend := func(rules *map[int]int, change pair) {
			if *rules == nil {
				*rules = map[int]int{}
			}
			(*rules)[change.Key] = change.Value
		}
		// The state returns to zero now and then.
		judge := func(rules map[int]int, state *int, row pair) string {
			*state = (*state + 1) % 3
			return fmt.Sprint(row, rules, *state)
		}
		var want []string
		states := make([]int, 3)
		for _, row := range rows {
			var rules map[int]int
			for _, change := range changes {
				if change.due < row.due || change.due == row.due && change.time <= row.time {
					amend(&rules, change.pair)
				}
			}
			want = append(want, judge(rules, &states[row.Key], row.pair))
		}
		copies := route.Copies(rapid.IntRange(1, 4).Draw(t, "copies"))
		proptest.Run(t, func(p *sdk.Pipeline) {
			sdktest.Equal(route.Broadcast(rowScript.Stream(p), changeScript.Stream(p), amend,
				func(_ *sdk.Context, rules map[int]int, state *int, row pair, out *sdk.Emitter[string]) error {
					out.Emit(judge(rules, state, row))
					return nil
				}, copies), want...)
		})
	})
}

func TestIntervalJoin(t *testing.T) {
	type joined = sdk.KV[int, transforms.Joined[int, int]]
	rapid.Check(t, func(t *rapid.T) {
		leftScript, lefts := drawStream(t, "left")
		rightScript, rights := drawStream(t, "right")
		lower := sdk.Time(rapid.IntRange(-6, 6).Draw(t, "lower"))
		upper, lateness := lower+sdk.Time(rapid.IntRange(0, 6).Draw(t, "width")), sdk.Time(rapid.IntRange(0, 2).Draw(t, "lateness"))
		var want []sdktest.Stamped[joined]
		matchedLeft, matchedRight := map[event]bool{}, map[event]bool{}
		for _, l := range lefts {
			for _, r := range rights {
				keptUntil := min(max(l.due, l.time+max(upper, 0)+lateness), max(r.due, r.time+max(-lower, 0)+lateness))
				if l.Key == r.Key && r.time >= l.time+lower && r.time <= l.time+upper && max(l.due, r.due) <= keptUntil {
					matchedLeft[l], matchedRight[r] = true, true
					want = append(want, sdktest.Stamped[joined]{
						Value: joined{Key: l.Key, Value: transforms.Joined[int, int]{Left: l.Value, Right: r.Value}},
						Stamp: sdk.Stamp{Time: max(l.time, r.time), Due: max(l.due, r.due), Window: sdk.GlobalWindow()},
					})
				}
			}
		}
		var incomplete int64
		lateOf := func(events []event, matched map[event]bool, firstPartner sdk.Time) (late []pair) {
			for _, e := range events {
				switch {
				case e.due <= e.time+max(firstPartner, 0)+lateness:
				case matched[e]:
					incomplete++
				default:
					late = append(late, e.pair)
				}
			}
			return late
		}
		lateLefts, lateRights := lateOf(lefts, matchedLeft, lower), lateOf(rights, matchedRight, -upper)
		result := proptest.Run(t, func(p *sdk.Pipeline) {
			lateLeft, lateRight := sdk.NewOutput[pair](), sdk.NewOutput[pair]()
			sdktest.Equal(sdktest.WithStamps(route.IntervalJoin(leftScript.Stream(p), rightScript.Stream(p), lower.Sub(0), upper.Sub(0),
				route.AllowedLateness(lateness.Sub(0)), route.LateRows(lateLeft), route.LateRightRows(lateRight))), want...)
			sdktest.Equal(lateLeft.Collection(), lateLefts...)
			sdktest.Equal(lateRight.Collection(), lateRights...)
		})
		if got := result.Counter(sdk.MetricLateRows); got != int64(len(lateLefts)+len(lateRights)) {
			t.Errorf("%d late rows counted, of %d", got, len(lateLefts)+len(lateRights))
		}
		if got := result.Counter(sdk.MetricExpiredWindows); got != incomplete {
			t.Errorf("%d rows counted that may have missed partners, of %d", got, incomplete)
		}
	})
}

func TestTimeMistakes(t *testing.T) {
	for want, build := range map[string]func(in sdk.PCollection[pair]){
		"the first must not be greater": func(in sdk.PCollection[pair]) { route.IntervalJoin(in, in, time.Second, 0) },
		"has no event time":             func(in sdk.PCollection[pair]) { route.IntervalJoin(in, in, 0, 0) },
		"must be at least 1ms":          func(in sdk.PCollection[pair]) { route.Deduplicate(in, func(v pair) int { return v.Key }, 0) },
		"put window.Into after it": func(in sdk.PCollection[pair]) {
			route.IntervalJoin(in, window.Into(in, window.Fixed(time.Second)), 0, 0)
		},
	} {
		err := sdktest.RunError(t, func(p *sdk.Pipeline) { build(transforms.Create(p, pair{})) })
		if !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want %q", err, want)
		}
	}
}

func TestStepsInDueOrderAreRefusedAfterBatches(t *testing.T) {
	type rows = sdk.PCollection[pair]
	broadcast := func(in, changes rows) {
		route.Broadcast(in, changes, func(*int, pair) {}, func(*sdk.Context, int, *int, pair, *sdk.Emitter[int]) error { return nil })
	}
	for name, step := range map[string]func(plain, batched rows){
		"Deduplicate":         func(_, batched rows) { route.Deduplicate(batched, func(row pair) int { return row.Key }, time.Second) },
		"Broadcast's rows":    func(plain, batched rows) { broadcast(batched, plain) },
		"Broadcast's changes": broadcast,
	} {
		build := func(opts ...sdk.Option) func(*sdk.Pipeline) {
			return func(p *sdk.Pipeline) {
				in := new(sdktest.Script[pair]).Add(1, pair{}).Stream(p)
				step(in, transforms.FlatMap(transforms.Batch(in, 2, opts...), func(batch []pair) []pair { return batch }))
			}
		}
		if err := sdktest.RunError(t, build()); !strings.Contains(err.Error(), "transforms.MixTimes") {
			t.Errorf("%s: the error does not name the way out: %v", name, err)
		}
		sdktest.Run(t, build(transforms.MixTimes()))
	}
}

func TestChangesFromABroadcastGoBeforeTheRowsOfTheirTime(t *testing.T) {
	apply := func(in, changes sdk.PCollection[pair]) sdk.PCollection[pair] {
		return route.Broadcast(in, changes, func(rule *int, change pair) { *rule = change.Value },
			func(_ *sdk.Context, rule int, _ *int, row pair, out *sdk.Emitter[pair]) error {
				out.Emit(pair{Key: row.Key, Value: rule})
				return nil
			})
	}
	sdktest.Run(t, func(p *sdk.Pipeline) {
		stream := func(rows ...pair) sdk.PCollection[pair] { return new(sdktest.Script[pair]).Add(1, rows...).Stream(p) }
		// The change is made from the third row of its source, and the row is the first of its own.
		changes := transforms.Filter(apply(stream(pair{}, pair{}, pair{Key: 1}), stream(pair{Value: 7})), func(change pair) bool { return change.Key == 1 })
		sdktest.Equal(apply(stream(pair{}), changes), pair{Value: 7})
	})
}
