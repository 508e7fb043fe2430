package lower

import (
	"context"
	"encoding/binary"
	"fmt"
	"time"

	"github.com/apache/beam/sdks/v2/go/pkg/beam"
	"github.com/apache/beam/sdks/v2/go/pkg/beam/core/state"
	"github.com/apache/beam/sdks/v2/go/pkg/beam/core/timers"

	"github.com/penstock-go/penstock/sdk/driver"
)

// gateFn stands between a source and the steps after it, where the reader cannot know the stream's watermark. Each
// key is a gate with a watermark of its own. It holds the engine's watermark there, and makes every row that is
// behind it due at it, so no step ever gets a row behind the watermark.
//
// The gate of a share takes its watermark from the reports of all shares. That of a source which the engine reads
// follows the engine's watermark.
type gateFn struct {
	stageFn
	State  state.Value[[]byte]
	Timers timers.EventTime

	// open are the gates that the bundle has used.
	open map[int64]*gate
}

func newGateFn(fn stageFn) *gateFn {
	return &gateFn{stageFn: fn, State: state.MakeValueState[[]byte]("gate"), Timers: timers.InEventTime(timerFamily)}
}

// gateHead is saved as its fields in big-endian order, and is followed by a report for each share.
type gateHead struct {
	Watermark driver.Time
	// Held is where the engine's watermark is held. It is Done before the first call and after the last row.
	Held driver.Time

	// Received counts the messages of the gate's own share, and Highest is their greatest serial. Latest is the share's
	// latest report, which counts once no message is missing.
	Received, Highest uint64
	Latest            report
	// Polls counts the reports of the gate's own share that have taken effect.
	Polls int64
	// Candidate, if it is ahead of the watermark, is what the reports allowed at CandidateAt, by the shares' clocks.
	Candidate   driver.Time
	CandidateAt int64
	// RunOn is how far the watermark may have run on while all shares are idle, or MinTime.
	RunOn driver.Time

	Pace pace

	// Laddered is the watermark from which the timers have been set that follow the engine's, or Done.
	Laddered driver.Time
}

type gate struct {
	gateHead
	// reports has the latest of each share. That of one which has not reported has a Serial of 0.
	reports []report

	// These last for a bundle. setNow has the times of the timers that it has set.
	cells  state.Provider
	setNow map[driver.Time]bool
}

// ProcessElement takes a message, or an empty element that opens the gate.
func (f *gateFn) ProcessElement(ctx context.Context, cells state.Provider, alarms timers.Provider, key int64, message []byte, emit emitter) error {
	return f.call(ctx, nil, emit, func(t *task) error {
		g, err := f.enter(t, cells, key)
		switch {
		case err != nil:
		case len(message) == 0:
		case message[0] == reportKind:
			err = g.hear(t, int(key%(1<<gateIndexBits)), message[1:])
		default:
			if t.root.Needs.Spread {
				defer t.throttle().measure(time.Now())()
			}
			g.count(binary.BigEndian.Uint64(message[1:]))
			err = t.pass(int(message[0]), message[blocksStart:], g.Watermark)
		}
		if err != nil {
			return err
		}
		if t.part == afterNative {
			g.follow(t, alarms)
		} else {
			g.settle(t, int(key%(1<<gateIndexBits)))
		}
		g.hold(t, alarms)
		return nil
	})
}

func (f *gateFn) OnTimer(ctx context.Context, cells state.Provider, alarms timers.Provider, key int64, timer timers.Context, emit emitter) error {
	return f.call(ctx, nil, emit, func(t *task) error {
		told, _, err := t.readTag(timer.Tag)
		if err != nil {
			return err
		}
		g, err := f.enter(t, cells, key)
		if err != nil {
			return err
		}
		g.Watermark = max(g.Watermark, told)
		// Beam's SDK fires a timer at once if the bundle has a later one. If those set more, they would walk all the way to it.
		if t.part == afterNative && !g.setNow[told] {
			g.follow(t, alarms)
			if g.Watermark < driver.Done {
				t.heartbeat(g.Watermark, int(key), t.job.streamGroups(), int(key))
			}
		}
		g.hold(t, alarms)
		return nil
	})
}

func (f *gateFn) FinishBundle(ctx context.Context, emit emitter) error {
	return f.finish(ctx, emit, func(t *task) error {
		defer clear(f.open)
		for _, g := range f.open {
			saved, _ := binary.Append(nil, binary.BigEndian, &g.gateHead) // both types have a fixed size
			saved, _ = binary.Append(saved, binary.BigEndian, g.reports)
			if err := f.State.Write(g.cells, saved); err != nil {
				return t.errWriting(err)
			}
		}
		return nil
	})
}

func (f *gateFn) enter(t *task, cells state.Provider, key int64) (*gate, error) {
	if g := f.open[key]; g != nil {
		return g, nil
	}
	saved, _, err := f.State.Read(cells)
	if err != nil {
		return nil, t.root.Wrap(fmt.Errorf("reading its state: %w", err))
	}
	g := &gate{gateHead: gateHead{Watermark: driver.MinTime, Held: driver.Done, Candidate: driver.MinTime, RunOn: driver.MinTime, Pace: newPace(), Laddered: driver.Done}, cells: cells}
	if len(saved) > 0 {
		n, err := binary.Decode(saved, binary.BigEndian, &g.gateHead)
		if err == nil {
			g.reports = make([]report, (len(saved)-n)/reportSize)
			_, err = binary.Decode(saved[n:], binary.BigEndian, g.reports)
		}
		if err != nil {
			return nil, t.root.Wrap(errDamagedState)
		}
	}
	if f.open == nil {
		f.open = map[int64]*gate{}
	}
	f.open[key] = g
	return g, nil
}

func (g *gate) hold(t *task, alarms timers.Provider) {
	at := g.Watermark
	if t.job.NeedsRests && at < driver.Done {
		at = g.Pace.Given
	}
	if g.Held != at {
		g.Held = at
		t.setHold(alarms, at)
	}
}

// pass gives the steps after a source the blocks of one of its outputs, with none of their rows due before floor.
func (t *task) pass(output int, blocks []byte, floor driver.Time) (err error) {
	if t.passing == nil {
		for _, out := range t.root.Outputs {
			t.passing = append(t.passing, out.NewBatch())
		}
	}
	rows, floor := t.passing[output], min(floor, driver.MaxTime)
	for len(blocks) > 0 {
		if blocks, err = rows.Decode(blocks); err != nil {
			return t.root.Wrap(fmt.Errorf("decoding its output: %w", err))
		}
		if len(blocks) > 0 && rows.Len() < driver.DefaultBatchSize {
			continue
		}
		stamps := rows.Stamps()
		for len(stamps.Times) < rows.Len() {
			stamps.Times = append(stamps.Times, driver.Times{Event: driver.MinTime, Due: driver.MinTime})
		}
		for i := range stamps.Times {
			stamps.Times[i].Due = max(stamps.Times[i].Due, floor)
		}
		if err := t.outputs[output](rows); err != nil {
			return err
		}
		rows.Reset()
	}
	return nil
}

// follow sets timers a step of the watermark ahead and ever further beyond, so that a gate sees a leap within a few
// bundles. They are at round times, so most are set already.
func (g *gate) follow(t *task, alarms timers.Provider) {
	if g.Laddered == g.Watermark || g.Watermark == driver.Done {
		return
	}
	pending := map[driver.Time]bool{}
	if g.Laddered != driver.Done {
		for _, rung := range t.rungsAbove(g.Laddered) {
			pending[rung] = true
		}
	}
	if g.setNow == nil {
		g.setNow = map[driver.Time]bool{}
	}
	for _, rung := range t.rungsAbove(g.Watermark) {
		if !pending[rung] {
			pending[rung], g.setNow[rung] = true, true
			t.setTimer(alarms, rung, "")
		}
	}
	g.Laddered = g.Watermark
}

func (t *task) rungsAbove(watermark driver.Time) (times []driver.Time) {
	const longestStep = 1000
	for step := min(driver.Time(t.tick.Milliseconds()), longestStep); step <= 2*driver.Done; step <<= rungBits {
		times = append(times, min(watermark-(watermark%step+step)%step+step, driver.Done))
	}
	return append(times, driver.Done)
}

// seedFn opens every gate of a source that the engine reads, before the watermark has moved.
type seedFn struct{ Gates int }

func (f *seedFn) ProcessElement(_ []byte, emit emitter) {
	for gate := range f.Gates {
		emit(beam.EventTime(driver.MinTime), int64(gate), []byte{})
	}
}
