package sdk_test

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"time"

	"pgregory.net/rapid"

	"github.com/penstock-go/penstock/sdk"
	"github.com/penstock-go/penstock/sdk/driver"
	"github.com/penstock-go/penstock/sdk/sdktest"
)

// The tests of Keyed send it commands, which a step carries out and modelKey imitates. Each call
// emits a report of all that the key holds.

type verb int

const (
	remember verb = iota
	forget
	setTimer
	clearTimer
	setClockTimer
	clearClockTimer
	put
	remove
	hold
	verbs
)

type command struct {
	Verb     verb
	Tag, Arg int64
}

// The tags of timers that do something when they fire.
const (
	clearsTheNext = 1
	setsTheFirst  = 2
	clearsTheMap  = 3
)

type report = sdk.KV[string, string]

func interpreter(in sdk.PCollection[sdk.KV[string, command]], ordered bool) sdk.PCollection[report] {
	type key = sdk.Key[string, []int64]
	entries := sdk.NewSortedMap[int64, int64](in.Pipeline(), "entries")
	tell := func(ctx *sdk.Context, k *key, cause any, out *sdk.Emitter[report]) {
		state := *k.State()
		if len(state) == 0 {
			k.Clear()
		}
		first, _ := k.Timer(0)
		out.Emit(report{Key: k.Key(), Value: fmt.Sprint(cause, state, maps.Collect(entries.Of(ctx).All()), first)})
	}
	opts := []sdk.Option{entries, sdk.WithClockTimers()}
	if ordered {
		opts = append(opts, sdk.InDueOrder())
	}
	return sdk.Keyed(in, func(ctx *sdk.Context, k *key, c command, out *sdk.Emitter[report]) error {
		switch c.Verb {
		case remember:
			*k.State() = append(*k.State(), c.Arg)
		case forget:
			k.Clear()
		case setTimer:
			k.SetTimer(c.Tag, ctx.Time()+sdk.Time(c.Arg))
		case clearTimer:
			k.ClearTimer(c.Tag)
		case setClockTimer:
			k.SetClockTimer(c.Tag, ctx.Now().Add(time.Duration(c.Arg+1)*time.Millisecond))
		case clearClockTimer:
			k.ClearClockTimer(c.Tag)
		case put:
			entries.Of(ctx).Put(c.Tag, c.Arg)
		case remove:
			entries.Of(ctx).Delete(c.Tag)
		case hold:
			if k.Hold() {
				return nil
			}
		}
		tell(ctx, k, c, out)
		return nil
	}, func(ctx *sdk.Context, k *key, timer sdk.Timer, out *sdk.Emitter[report]) error {
		switch timer.Tag {
		case clearsTheNext:
			k.ClearTimer(timer.Tag + 1)
		case setsTheFirst:
			k.SetTimer(0, ctx.Time()+3)
		case clearsTheMap:
			entries.Of(ctx).Clear()
		}
		tell(ctx, k, timer, out)
		return nil
	}, opts...)
}

// event is one of: a command for a key at a time, a watermark, or a pause.
type event struct {
	key     string
	command command
	time    sdk.Time
	pause   time.Duration
}

func drawEvents(t *rapid.T) (events []event) {
	watermark := sdk.Time(-10)
	for range rapid.SampledFrom([]int{3, 20, 80}).Draw(t, "events") {
		switch rapid.Uint32().Draw(t, "kind") % 8 {
		case 7:
			watermark += sdk.Time(rapid.IntRange(0, 9).Draw(t, "step"))
			events = append(events, event{time: watermark})
		case 6:
			events = append(events, event{pause: time.Duration(rapid.IntRange(1, 15).Draw(t, "pause")) * time.Millisecond})
		default:
			events = append(events, event{
				key:     rapid.SampledFrom([]string{"a", "b", "c"}).Draw(t, "key"),
				command: command{verb(rapid.Uint32().Draw(t, "verb") % uint32(verbs)), rapid.Int64Range(0, 3).Draw(t, "tag"), rapid.Int64Range(0, 12).Draw(t, "arg")},
				time:    watermark + sdk.Time(rapid.IntRange(-4, 8).Draw(t, "lead")),
			})
		}
	}
	return events
}

type modelTimer struct {
	at, fires sdk.Time
	origin    sdk.Stamp
}

type modelKey struct {
	name string
	// hasOrigins says that elements which tie go in the order of the events, and not by value.
	hasOrigins     bool
	watermark, now sdk.Time
	state          []int64
	entries        map[int64]int64
	timers, clocks map[int64]modelTimer
	held           []sdktest.Stamped[command]
	reports        []sdktest.Stamped[report]
}

func modelReports(events []event, name string, ordered, hasOrigins bool) []sdktest.Stamped[report] {
	m := &modelKey{
		name: name, hasOrigins: hasOrigins, watermark: sdk.MinTime, now: sdk.TimeOf(sdktest.Epoch()),
		entries: map[int64]int64{}, timers: map[int64]modelTimer{}, clocks: map[int64]modelTimer{},
	}
	for _, e := range events {
		switch row := at(e.command, e.time, max(e.time, m.watermark)); {
		case e.pause > 0:
			m.now = m.now.Add(e.pause)
			m.fireClocks()
		case e.key == "":
			m.advance(e.time)
		case e.key != name:
		case ordered || e.command.Verb == hold:
			m.held = append(m.held, row)
		default:
			m.obey(row)
		}
	}
	m.advance(driver.Done)
	m.watermark, m.now = sdk.MaxTime, sdk.MaxTime
	m.fireClocks()
	return m.reports
}

func (m *modelKey) tell(cause any, stamp sdk.Stamp) {
	m.reports = append(m.reports, at(report{Key: m.name, Value: fmt.Sprint(cause, m.state, m.entries, m.timers[0].at)}, stamp.Time, stamp.Due))
}

func (m *modelKey) obey(row sdktest.Stamped[command]) {
	switch c := row.Value; c.Verb {
	case remember:
		m.state = append(m.state, c.Arg)
	case forget:
		m.state = nil
	case setTimer:
		m.set(c.Tag, row.Stamp.Time+sdk.Time(c.Arg), row.Stamp)
	case clearTimer:
		delete(m.timers, c.Tag)
	case setClockTimer:
		when := m.now + sdk.Time(c.Arg+1)
		m.clocks[c.Tag] = modelTimer{when, when, row.Stamp}
	case clearClockTimer:
		delete(m.clocks, c.Tag)
	case put:
		m.entries[c.Tag] = c.Arg
	case remove:
		delete(m.entries, c.Tag)
	}
	m.tell(row.Value, row.Stamp)
}

func (m *modelKey) set(tag int64, when sdk.Time, current sdk.Stamp) {
	m.timers[tag] = modelTimer{at: when, fires: max(when, current.Due)}
}

func (m *modelKey) fire(timer sdk.Timer, stamp sdk.Stamp) {
	switch timer.Tag {
	case clearsTheNext:
		delete(m.timers, timer.Tag+1)
	case setsTheFirst:
		m.set(0, stamp.Time+3, stamp)
	case clearsTheMap:
		clear(m.entries)
	}
	m.tell(timer, stamp)
}

func tagsInOrder(timers map[int64]modelTimer) []int64 {
	return slices.SortedFunc(maps.Keys(timers), func(a, b int64) int {
		return cmp.Or(cmp.Compare(timers[a].fires, timers[b].fires), cmp.Compare(a, b))
	})
}

func (m *modelKey) fireClocks() {
	for _, tag := range tagsInOrder(m.clocks) {
		if timer := m.clocks[tag]; timer.fires <= m.now {
			delete(m.clocks, tag)
			m.fire(sdk.Timer{Tag: tag, At: timer.at, Clock: true}, sdk.Stamp{Time: timer.origin.Time, Due: max(timer.origin.Due, m.watermark)})
		}
	}
}

func (m *modelKey) advance(watermark sdk.Time) {
	slices.SortStableFunc(m.held, func(a, b sdktest.Stamped[command]) int {
		byTime := cmp.Or(cmp.Compare(a.Stamp.Due, b.Stamp.Due), cmp.Compare(a.Stamp.Time, b.Stamp.Time))
		if m.hasOrigins {
			return byTime
		}
		return cmp.Or(byTime, cmp.Compare(a.Value.Verb, b.Value.Verb), cmp.Compare(a.Value.Tag, b.Value.Tag), cmp.Compare(a.Value.Arg, b.Value.Arg))
	})
	for {
		tags, next := tagsInOrder(m.timers), driver.Done
		if len(tags) > 0 {
			next = m.timers[tags[0]].fires
		}
		if len(m.held) > 0 && m.held[0].Stamp.Due <= min(next, watermark-1) {
			m.obey(m.held[0])
			m.held = m.held[1:]
			continue
		}
		if next >= watermark {
			m.watermark = watermark
			return
		}
		// A timer that one of these sets for the same time fires after them all.
		for _, tag := range slices.DeleteFunc(tags, func(tag int64) bool { return m.timers[tag].fires != next }) {
			if timer, set := m.timers[tag]; set {
				delete(m.timers, tag)
				m.fire(sdk.Timer{Tag: tag, At: timer.at}, sdk.Stamp{Time: timer.at, Due: next})
			}
		}
	}
}

// drivenKeyed is the interpreter, with no runner.
type drivenKeyed struct {
	*harness[report]
	watermark sdk.Time
}

func newDrivenKeyed(t rapid.TB, ordered bool) *drivenKeyed {
	return &drivenKeyed{watermark: sdk.MinTime, harness: newHarness[report](t, func(p *sdk.Pipeline) {
		interpreter(new(sdktest.Script[sdk.KV[string, command]]).Stream(p), ordered)
	})}
}

func (d *drivenKeyed) play(events ...event) {
	for _, e := range events {
		switch {
		case e.pause > 0:
			d.clock.Advance(e.pause)
		case e.key == "":
			d.watermark = e.time
		default:
			rows := d.step.Inputs[0].NewBatch()
			sdk.AppendRow(rows, kv(e.key, e.command), at(0, e.time, max(e.time, d.watermark)).Stamp)
			must(d.t, d.Process(rows))
		}
		d.advance(d.watermark)
	}
}
