package windowing

import (
	"time"

	"github.com/penstock-go/penstock/sdk"
	"github.com/penstock-go/penstock/sdk/coder"
)

// paneState is one key's progress in one window.
type paneState[A any] struct {
	Acc A
	// Rows counts the rows since the last firing, and Since is the processing time of the first.
	Rows  int64
	Since sdk.Time
	// Due is the greatest due time of the rows, so that a later pane is never due before an earlier one.
	Due   sdk.Time
	Index int32
	// Passed says that the watermark has passed the window.
	Passed bool
	// OnTimeRows says that some of Rows were on time.
	OnTimeRows bool
	// Spent says that a trigger that fires once has fired. What comes then is emitted when the window expires.
	Spent bool
}

// firing applies a strategy's trigger to panes.
type firing[K, V, A, R any] struct {
	Strategy
	combiner sdk.Combiner[V, A, R]
	accs     *coder.Coder[A]
	delays   []time.Duration
}

func newFiring[K, V, A, R any](p *sdk.Pipeline, s Strategy, combiner sdk.Combiner[V, A, R]) *firing[K, V, A, R] {
	return &firing[K, V, A, R]{Strategy: s, combiner: combiner, accs: sdk.CoderFor[A](p), delays: s.Trigger.delays()}
}

// site is a pane with all that firing it takes.
type site[K, A, R any] struct {
	ctx *sdk.Context
	// due is that of the element or the timer in hand.
	due    sdk.Time
	key    K
	window sdk.Window
	state  *paneState[A]
	out    *sdk.Emitter[sdk.KV[K, R]]
}

// add takes the current element, whose value is acc.
func (f *firing[K, V, A, R]) add(at *site[K, A, R], acc A) {
	state, due := at.state, at.due
	if state.Rows == 0 && state.Index == 0 {
		state.Due = due
	}
	if state.Rows == 0 && len(f.delays) > 0 {
		state.Since = sdk.TimeOf(at.ctx.Now())
	}
	f.combiner.Merge(&state.Acc, acc)
	state.Rows++
	state.Due, state.Passed = max(state.Due, due), due > LastOnTime(at.window)
	state.OnTimeRows = state.OnTimeRows || !state.Passed
}

// absorb merges the pane of another window into state.
func (f *firing[K, V, A, R]) absorb(state *paneState[A], other paneState[A]) {
	if state.Rows == 0 && state.Index == 0 {
		*state = other
		return
	}
	// Merging the smaller into the larger keeps a session that grows backwards from being copied each time.
	if other.Rows > state.Rows {
		*state, other = other, *state
	}
	f.combiner.Merge(&state.Acc, other.Acc)
	if other.Rows > 0 && (state.Rows == 0 || other.Since < state.Since) {
		state.Since = other.Since
	}
	state.Rows += other.Rows
	state.Due, state.Index = max(state.Due, other.Due), max(state.Index, other.Index)
	state.OnTimeRows, state.Spent = state.OnTimeRows || other.OnTimeRows, state.Spent || other.Spent
}

func (f *firing[K, V, A, R]) progress(at *site[K, A, R]) progress {
	p := progress{rows: at.state.Rows, passed: at.state.Passed}
	if len(f.delays) > 0 && p.rows > 0 {
		p.waited = sdk.TimeOf(at.ctx.Now()).Sub(at.state.Since)
	}
	return p
}

// consider fires the pane if the trigger is ready.
func (f *firing[K, V, A, R]) consider(at *site[K, A, R]) {
	if at.state.Rows > 0 && !at.state.Spent && f.Trigger.ready(f.progress(at)) {
		f.fire(at, false, false)
	}
}

// now reads the clock if the trigger needs it.
func (f *firing[K, V, A, R]) now(ctx *sdk.Context) sdk.Time {
	if len(f.delays) == 0 {
		return sdk.MinTime
	}
	return sdk.TimeOf(ctx.Now())
}

// wakeAt returns the next processing time at which the trigger may become ready. now must be from
// before the trigger was last considered, or a delay that has run out in between would be missed.
func (f *firing[K, V, A, R]) wakeAt(state *paneState[A], now sdk.Time) (next sdk.Time, ok bool) {
	next = sdk.MaxTime
	for _, delay := range f.delays {
		if t := state.Since.Add(delay); t > now {
			next = min(next, t)
		}
	}
	return next, next < sdk.MaxTime && state.Rows > 0 && !state.Spent
}

// pass is called when the watermark passes the window.
func (f *firing[K, V, A, R]) pass(at *site[K, A, R]) {
	state := at.state
	state.Passed = true
	p := f.progress(at)
	p.passing = true
	last := f.Expiry(at.window) == LastOnTime(at.window)
	// An accumulating window repeats its result on time, so that a reader need not piece it together.
	if ready := !state.Spent && f.Trigger.ready(p); ready && (state.Rows > 0 || f.Accumulating) || last && state.Rows > 0 {
		f.fire(at, true, last)
	}
}

// expire emits the rows that the trigger has not, so that none is lost.
func (f *firing[K, V, A, R]) expire(at *site[K, A, R]) {
	if at.state.Rows > 0 {
		f.fire(at, false, true)
	}
}

func (f *firing[K, V, A, R]) fire(at *site[K, A, R], passing, last bool) {
	state := at.state
	pane := sdk.Pane{Index: state.Index, Last: last}
	switch {
	case !state.Passed:
		pane.Timing = sdk.Early
	case !passing && !state.OnTimeRows:
		pane.Timing = sdk.Late
	}
	acc := state.Acc
	if f.Accumulating && !last {
		acc = f.accs.Clone(&state.Acc)
	} else {
		state.Acc = *new(A)
	}
	due := max(state.Due, at.due)
	at.out.EmitStamped(sdk.KV[K, R]{Key: at.key, Value: f.combiner.Result(acc)},
		sdk.Stamp{Time: ResultTime(at.window, due), Due: due, Window: at.window, Pane: pane})
	state.Rows, state.OnTimeRows, state.Spent = 0, false, !f.Trigger.repeats()
	state.Index++
}
