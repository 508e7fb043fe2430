package sdk_test

import (
	"errors"
	"fmt"
	"maps"
	"slices"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
	"github.com/google/go-cmp/cmp/cmpopts"
	"pgregory.net/rapid"

	"github.com/penstock-go/penstock/internal/testing/proptest"
	"github.com/penstock-go/penstock/sdk"
	"github.com/penstock-go/penstock/sdk/driver"
	"github.com/penstock-go/penstock/sdk/sdktest"
	"github.com/penstock-go/penstock/transforms/window"
)

func matchModel(t rapid.TB, got []sdktest.Stamped[report], events []event, ordered, hasOrigins bool) {
	t.Helper()
	for _, name := range []string{"a", "b", "c"} {
		own := slices.DeleteFunc(slices.Clone(got), func(r sdktest.Stamped[report]) bool { return r.Value.Key != name })
		if want := modelReports(events, name, ordered, hasOrigins); !slices.Equal(own, want) {
			t.Fatalf("key %s (-model +step):\n%s", name, cmp.Diff(want, own, cmpopts.EquateEmpty()))
		}
	}
}

func TestKeyedFollowsTheModel(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		events, ordered := drawEvents(t), rapid.Bool().Draw(t, "ordered")
		var script sdktest.Script[sdk.KV[string, command]]
		for _, e := range events {
			switch {
			case e.pause > 0:
				script.Pause(e.pause)
			case e.key == "":
				script.Watermark(e.time)
			default:
				script.Add(e.time, kv(e.key, e.command))
			}
		}
		var got sdktest.Collector[report]
		proptest.Run(t, func(p *sdk.Pipeline) { got.Collect(interpreter(script.Stream(p), ordered)) })
		matchModel(t, got.Stamped(), events, ordered, ordered)
	})
}

func TestSavingAndRestartingChangeNothing(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		events, ordered := drawEvents(t), rapid.Bool().Draw(t, "ordered")
		d := newDrivenKeyed(t, ordered)
		d.env.Durable = rapid.Bool().Draw(t, "durable")
		must(t, d.Open())
		for _, e := range events {
			d.play(e)
			if rapid.IntRange(0, 2).Draw(t, "save") != 1 {
				continue
			}
			d.save(!d.env.Durable || rapid.Bool().Draw(t, "all"))
			if sum := d.saved; rapid.Bool().Draw(t, "compare") {
				if d.save(true); !cmp.Equal(sum, d.saved) {
					t.Fatalf("the changes add up to %q, and a full save gives %q", sum, d.saved)
				}
			}
			if rapid.Bool().Draw(t, "restart") {
				d.restart(d.watermark)
			}
		}
		d.advance(driver.Done)
		matchModel(t, d.emitted, events, ordered, false)
		if d.save(!d.env.Durable); len(d.saved) > 0 {
			t.Fatalf("state is left after the end: %q", d.saved)
		}
	})
}

func TestSavePutsOnlyWhatChanged(t *testing.T) {
	d := newDrivenKeyed(t, false)
	must(t, d.Open())
	for i := range int64(50) {
		d.play(event{key: fmt.Sprint(i), command: command{Verb: remember}}, event{key: "big", command: command{Verb: put, Tag: i}})
	}
	first, idle := d.save(false), d.save(false)
	d.play(event{key: "7", command: command{Verb: forget}}, event{key: "big", command: command{Verb: put, Tag: 9, Arg: 1}})
	if second := d.save(false); first != 100 || idle != 0 || second != 2 || len(d.saved) != 99 {
		t.Errorf("saves of %d, %d and %d entries leave %d, want 100, 0, 2 and 99", first, idle, second, len(d.saved))
	}
}

func TestClockTimerThatRipensWhileDownIsDueAtTheWatermark(t *testing.T) {
	d := newDrivenKeyed(t, false)
	must(t, d.Open())
	d.play(event{key: "a", command: command{Verb: setClockTimer}, time: 1}, event{time: 50})
	d.save(false)
	d.clock.Advance(time.Hour)
	d.restart(50)
	if want := at(0, 1, 50).Stamp; len(d.emitted) != 2 || d.emitted[1].Stamp != want {
		t.Errorf("got %v, want a second report at %v", d.emitted, want)
	}
}

func TestTimersInSetCases(t *testing.T) {
	set := func(v verb, tag, arg int64) event { return event{key: "a", command: command{v, tag, arg}} }
	var churn []event
	for i := range int64(5000) {
		churn = append(churn, set(setTimer, 9, 20+i), set(clearTimer, 9, 0))
	}
	for name, c := range map[string]struct {
		events []event
		fired  int
	}{
		"one clears the next": {[]event{set(setTimer, clearsTheNext, 10), set(setTimer, clearsTheNext+1, 11), {time: 20}}, 1},
		"a clock timer is moved later": {[]event{
			set(setClockTimer, 5, 10), set(setClockTimer, 5, 30), set(setClockTimer, 6, 35), {pause: time.Second},
		}, 2},
		"thousands are cleared": {append([]event{set(setTimer, 5, 10), set(setTimer, 5, 15), set(setClockTimer, 6, 1)}, churn...), 2},
	} {
		t.Run(name, func(t *testing.T) {
			d := newDrivenKeyed(t, false)
			must(t, d.Open())
			d.play(c.events...)
			d.advance(driver.Done)
			matchModel(t, d.emitted, c.events, false, false)
			commands := slices.DeleteFunc(slices.Clone(c.events), func(e event) bool { return e.key == "" })
			if fired := len(d.emitted) - len(commands); fired != c.fired {
				t.Errorf("%d timers fired, want %d", fired, c.fired)
			}
		})
	}
}

func TestTimersFireWithTheirStateWhenAWindowExpires(t *testing.T) {
	var script sdktest.Script[sdk.KV[string, int]]
	script.Add(1, kv("k", 7)).Add(12, kv("k", 8)).Watermark(10).Pause(time.Minute)
	rapid.Check(t, func(t *rapid.T) {
		proptest.Run(t, func(p *sdk.Pipeline) {
			sdktest.Equal(sdk.Keyed(window.Into(script.Stream(p), window.Fixed(10*time.Millisecond)),
				func(ctx *sdk.Context, k *sdk.Key[string, int], v int, _ *sdk.Emitter[string]) error {
					*k.State() += v
					k.SetClockTimer(0, ctx.Now().Add(30*time.Second))
					return nil
				},
				func(ctx *sdk.Context, k *sdk.Key[string, int], _ sdk.Timer, out *sdk.Emitter[string]) error {
					out.Emit(fmt.Sprintf("%d due %d after %v", *k.State(), ctx.Due(), ctx.Now().Sub(sdktest.Epoch())))
					return nil
				}, sdk.WithClockTimers()), "7 due 9 after 0s", "8 due 12 after 1m0s")
		})
	})
}

func TestKeyedSendsFailedElementsAndTimersToDeadLetters(t *testing.T) {
	sdktest.Run(t, func(p *sdk.Pipeline) {
		dead := sdk.NewDeadLetters(p)
		sdk.Keyed(sdk.Create(p, []sdk.KV[string, int]{kv("k", 7)}),
			func(_ *sdk.Context, k *sdk.Key[string, int], v int, _ *sdk.Emitter[int]) error {
				*k.State() = v
				k.SetTimer(3, 0)
				return errors.New("no")
			},
			func(_ *sdk.Context, k *sdk.Key[string, int], _ sdk.Timer, _ *sdk.Emitter[int]) error {
				return fmt.Errorf("still %d", *k.State())
			}, dead)
		sdktest.Equal(dead.Collection(), sdk.DeadLetter{Step: "Keyed", Record: `{"Key":"k","Value":7}`, Cause: "no"},
			sdk.DeadLetter{Step: "Keyed", Record: `{"Key":"k","Value":{"Tag":3,"At":0,"Clock":false}}`, Cause: "still 7"})
	})
}

func TestSortedMapMayChangeWhileItIsRangedOver(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		size, start := rapid.SampledFrom([]int{0, 1, 9, 300}).Draw(t, "size"), rapid.IntRange(-1, 40).Draw(t, "start")
		// Each visit toggles the key at one of these offsets.
		offsets := rapid.SliceOfN(rapid.IntRange(-3, 3), 1, 5).Draw(t, "offsets")
		walk := func(entries *sdk.Entries[int, int], way int) error {
			model := map[int]int{}
			entries.Clear()
			for i := range size {
				entries.Put(2*i, i)
				model[2*i] = i
			}
			sequence := []func(func(int, int) bool){entries.All(), entries.From(start), entries.Backward(), entries.Before(start)}[way]
			last, direction := []int{-9, start - 1, 999, start}[way], 1-way/2*2
			next := func() (key int, ok bool) {
				for key = last + direction; key >= -9 && key < 999 && !ok; key += direction {
					_, ok = model[key]
				}
				return key - direction, ok
			}
			for key, value := range sequence {
				if want, ok := next(); !ok || key != want || value != model[key] {
					return fmt.Errorf("way %d: after %d comes %d: %d, want %d, %t", way, last, key, value, want, ok)
				}
				last = key
				toggled := key + offsets[(key+9)%len(offsets)]
				if _, present := entries.Get(toggled); present {
					entries.Delete(toggled)
					delete(model, toggled)
				} else if toggled >= 0 && toggled < 700 {
					entries.Put(toggled, key)
					model[toggled] = key
				}
			}
			keys := slices.Sorted(maps.Keys(model))
			first, _, some := entries.First()
			final, _, _ := entries.Last()
			if _, more := next(); more || entries.Len() != len(keys) || some != (len(keys) > 0) || some && (first != keys[0] || final != keys[len(keys)-1]) {
				return fmt.Errorf("way %d ended at %d with %d keys from %d to %d, want %v", way, last, entries.Len(), first, final, keys)
			}
			return nil
		}
		proptest.Run(t, func(p *sdk.Pipeline) {
			entries := sdk.NewSortedMap[int, int](p, "entries")
			ways := sdk.Create(p, []sdk.KV[int, int]{kv(0, 0), kv(0, 1), kv(1, 2), kv(1, 3)})
			sdktest.Equal(sdk.Keyed(ways, func(ctx *sdk.Context, _ *sdk.Key[int, int], way int, out *sdk.Emitter[int]) error {
				out.Emit(way)
				return walk(entries.Of(ctx), way)
			}, nil, entries), 0, 1, 2, 3)
		})
	})
}
