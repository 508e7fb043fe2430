package agg

import (
	"reflect"
	"time"

	"github.com/penstock-go/penstock/internal/engine/codec"
	"github.com/penstock-go/penstock/internal/engine/graph"
	"github.com/penstock-go/penstock/internal/engine/mem"
	"github.com/penstock-go/penstock/internal/engine/op"
	"github.com/penstock-go/penstock/internal/engine/state"
	"github.com/penstock-go/penstock/internal/engine/windowing"
	"github.com/penstock-go/penstock/sdk/driver"
)

// progress is how far one key has come in one window. It is saved after the accumulator, in one struct.
type progress struct {
	// Rows counts the rows since the last firing, and Since is the processing time of the first.
	Rows  int64
	Since driver.Time
	// Due is the greatest due time of the rows, so that a later pane is never due before an earlier one.
	Due   driver.Time
	Index int32
	// Passed says that the watermark has passed the window.
	Passed bool
	// OnTimeRows says that some of Rows were on time.
	OnTimeRows bool
	// Spent says that a trigger that fires once has fired. What comes then is emitted when the window expires.
	Spent bool
}

func (p *progress) fresh() bool { return p.Rows == 0 && p.Index == 0 }

// pane is an accumulator with its progress, and all that firing it takes.
type pane struct {
	*progress
	// acc is also the address of the whole saved struct.
	acc    mem.Pointer
	window driver.Window
	// due is that of the element or the timer in hand.
	due driver.Time
}

// firing applies a strategy's trigger to panes. Each task has a copy of its own.
type firing struct {
	windowing.Strategy
	combiner Combiner
	accs     *codec.Type
	delays   []time.Duration
	// saved is the struct of an accumulator and its progress, which is at progressAt.
	saved      *mem.Layout
	progressAt uintptr
	out        reflect.Type
	results    results

	ctx *op.Context
	key *state.Store
	// scratch has room for a saved struct.
	scratch mem.Pointer
}

func newFiring(p *graph.Pipeline, s windowing.Strategy, c Combiner, out reflect.Type) firing {
	fields := []mem.Field{{Name: "Acc", Type: c.Acc}}
	for field := range reflect.TypeFor[progress]().Fields() {
		fields = append(fields, mem.Field{Name: field.Name, Type: field.Type})
	}
	saved := mem.StructOf(fields...)
	return firing{
		Strategy: s, combiner: c, accs: p.Type(c.Acc), delays: s.Trigger.Delays(),
		saved: mem.LayoutOf(saved), progressAt: saved.Field(1).Offset, out: out, results: resultsOf(out),
	}
}

// inTask returns the copy for one task.
func (f firing) inTask(ctx *op.Context, key *state.Store) *firing {
	f.ctx, f.key, f.scratch = ctx, key, f.saved.New()
	return &f
}

func (f *firing) progressOf(saved mem.Pointer) *progress {
	return (*progress)(mem.Add(saved, f.progressAt))
}

func (f *firing) paneAt(saved mem.Pointer, window driver.Window, due driver.Time) pane {
	return pane{f.progressOf(saved), saved, window, due}
}

// add takes the current element, whose value is acc.
func (f *firing) add(p *pane, acc mem.Pointer) {
	if p.fresh() {
		p.Due = p.due
	}
	if p.Rows == 0 && len(f.delays) > 0 {
		p.Since = f.ctx.Now()
	}
	f.combiner.Merge(p.acc, acc)
	p.Rows++
	p.Due, p.Passed = max(p.Due, p.due), p.due > windowing.LastOnTime(p.window)
	p.OnTimeRows = p.OnTimeRows || !p.Passed
}

// absorb merges the saved pane of another window into one. It may change both.
func (f *firing) absorb(into, from mem.Pointer) {
	p, other := f.progressOf(into), f.progressOf(from)
	if p.fresh() {
		f.saved.Copy(into, from)
		return
	}
	// Merging the smaller into the larger keeps a session that grows backwards from being copied each time.
	if other.Rows > p.Rows {
		f.saved.Copy(f.scratch, into)
		f.saved.Copy(into, from)
		f.saved.Copy(from, f.scratch)
		f.saved.Clear(f.scratch)
	}
	f.combiner.Merge(into, from)
	if other.Rows > 0 && (p.Rows == 0 || other.Since < p.Since) {
		p.Since = other.Since
	}
	p.Rows += other.Rows
	p.Due, p.Index = max(p.Due, other.Due), max(p.Index, other.Index)
	p.OnTimeRows, p.Spent = p.OnTimeRows || other.OnTimeRows, p.Spent || other.Spent
}

// ready asks the trigger. passing says that the watermark passes the window at this moment.
func (f *firing) ready(p *pane, passing bool) bool {
	seen := windowing.Progress{Rows: p.Rows, Passed: p.Passed, Passing: passing}
	if len(f.delays) > 0 && p.Rows > 0 {
		seen.Waited = f.ctx.Now().Sub(p.Since)
	}
	return !p.Spent && f.Trigger.Ready(seen)
}

// consider fires the pane if the trigger is ready.
func (f *firing) consider(p *pane) {
	if p.Rows > 0 && f.ready(p, false) {
		f.fire(p, false, false)
	}
}

// now reads the clock if the trigger needs it.
func (f *firing) now() driver.Time {
	if len(f.delays) == 0 {
		return driver.MinTime
	}
	return f.ctx.Now()
}

// wakeAt returns the next processing time at which the trigger may become ready. now must be from
// before the trigger was last considered, or a delay that has run out in between would be missed.
func (f *firing) wakeAt(p *progress, now driver.Time) (next driver.Time, ok bool) {
	next = driver.MaxTime
	for _, delay := range f.delays {
		if t := p.Since.Add(delay); t > now {
			next = min(next, t)
		}
	}
	return next, next < driver.MaxTime && p.Rows > 0 && !p.Spent
}

// pass is called when the watermark passes the window.
func (f *firing) pass(p *pane) {
	p.Passed = true
	last := f.Expiry(p.window) == windowing.LastOnTime(p.window)
	// An accumulating window repeats its result on time, so that a reader need not piece it together.
	if last && p.Rows > 0 || (p.Rows > 0 || f.Accumulating) && f.ready(p, true) {
		f.fire(p, true, last)
	}
}

// expire emits the rows that the trigger has not, so that none is lost.
func (f *firing) expire(p *pane) {
	if p.Rows > 0 {
		f.fire(p, false, true)
	}
}

func (f *firing) fire(p *pane, passing, last bool) {
	fired := driver.Pane{Index: p.Index, Last: last}
	switch {
	case !p.Passed:
		fired.Timing = driver.Early
	case !passing && !p.OnTimeRows:
		fired.Timing = driver.Late
	}
	acc := p.acc
	if f.Accumulating && !last {
		// The result may share memory with the accumulator, which goes on changing.
		acc = f.scratch
		f.accs.Layout().Copy(acc, p.acc)
		f.accs.Detach(acc)
	}
	out, due := f.ctx.Out(), max(p.Due, p.due)
	f.combiner.Extract(f.results.push(out, f.key.Key()), acc)
	f.accs.Layout().Clear(acc)
	out.Stamp(&driver.Stamp{Time: windowing.ResultTime(p.window, due), Due: due, Window: p.window, Pane: fired})
	p.Rows, p.OnTimeRows, p.Spent = 0, false, !f.Trigger.Repeats()
	p.Index++
}
