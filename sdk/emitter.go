package sdk

import (
	"slices"

	"github.com/penstock-go/penstock/sdk/driver"
)

// Emitter takes the output of a step. It is valid only during the call that it was passed to.
// An element must not be changed once it has been emitted. After the run has failed, an Emitter
// discards what it is given, so code that emits without end should watch its Context.
type Emitter[T any] struct {
	batch  *batch[T]
	outlet outlet
}

func newEmitter[T any](ctx *Context, index int) *Emitter[T] {
	e := new(Emitter[T])
	e.outlet.open(ctx, index)
	e.batch, e.outlet.typed = e.outlet.rows.(*batch[T]), e
	return e
}

// Emit outputs v with the stamp of the current element.
func (e *Emitter[T]) Emit(v T) {
	b := e.batch
	b.values = append(b.values, v)
	if e.outlet.ctx.stamped || len(b.values) >= e.outlet.limit {
		e.outlet.inheritStamp(len(b.values))
	}
}

// EmitAll is Emit for each of values.
func (e *Emitter[T]) EmitAll(values []T) {
	for b := e.batch; len(values) > 0; {
		taken := min(len(values), max(e.outlet.limit-len(b.values), 1))
		b.values, values = append(b.values, values[:taken]...), values[taken:]
		if e.outlet.ctx.stamped || len(b.values) >= e.outlet.limit {
			e.outlet.inheritStamps(len(b.values), taken)
		}
	}
}

// EmitAt outputs v with an event time of its own. In a stream it is due no earlier than the current
// element, so a time in the past can make it late; declare a stream's times at its source.
// v stays in the current window, whatever its time, until the output is put in windows anew.
func (e *Emitter[T]) EmitAt(v T, t Time) {
	e.batch.values = append(e.batch.values, v)
	e.outlet.setTime(len(e.batch.values), t)
}

// EmitStamped outputs v with a whole stamp of its own. It is for authors of transforms, who must not
// make v due before the elements that it comes from. The global window is GlobalWindow(), not zero.
func (e *Emitter[T]) EmitStamped(v T, stamp Stamp) {
	e.batch.values = append(e.batch.values, v)
	e.outlet.setStamp(len(e.batch.values), &stamp)
}

// OneEach returns n zero outputs to fill in, within [DoFn.ProcessBatch], where n is the length of
// the input. Each gets the stamp of the input at its index. Emit nothing else in that call.
func (e *Emitter[T]) OneEach(n int) []T {
	e.outlet.flush()
	e.outlet.aligned = true
	e.batch.values = slices.Grow(e.batch.values, n)[:n]
	return e.batch.values
}

// outlet is the part of an Emitter that does not depend on the type. Its methods that take a length
// stamp the row that has brought the batch to it.
type outlet struct {
	ctx    *Context
	limit  int
	rows   driver.Batch
	stamps *driver.Stamps
	// typed is the Emitter.
	typed   any
	index   int
	bounded bool
	// aligned says that the batch has one row for each of the input batch, and shares its stamps.
	aligned bool
	emitted *driver.Cell
}

func (o *outlet) open(ctx *Context, index int) {
	edge := ctx.step.Outputs[index]
	o.ctx, o.limit, o.index, o.bounded = ctx, ctx.env.BatchSize, index, edge.Bounded
	o.rows = edge.NewBatch()
	o.stamps = o.rows.Stamps()
	o.emitted = ctx.env.Metrics.NewCell(ctx.step.Name, MetricEmitted, driver.Counter)
	ctx.outlets[index] = o
}

func (o *outlet) inheritStamp(length int) {
	from, row := &o.ctx.stamps, o.ctx.row
	if len(from.Times) > 0 {
		o.stamps.Times = append(pad(o.stamps.Times, length-1, untimed), from.Times[row])
	}
	if len(from.Frames) > 0 {
		o.stamps.Frames = append(pad(o.stamps.Frames, length-1, unframed), from.Frames[row])
	}
	if len(from.Origins) > 0 {
		o.stamps.Origins = append(pad(o.stamps.Origins, length-1, Origin{}), from.Origins[row])
	}
	if length >= o.limit {
		o.flush()
	}
}

// inheritStamps is inheritStamp for the last n rows.
func (o *outlet) inheritStamps(length, n int) {
	for before := length - n; before < length; before++ {
		o.inheritStamp(before + 1)
	}
}

func (o *outlet) setTime(length int, t Time) {
	stamp := o.ctx.Stamp()
	stamp.Time = clampTime(t)
	// A time past the end of its window must not make the element late there.
	due := min(stamp.Time, stamp.Window.End-1)
	if o.bounded || stamp.Due < due {
		stamp.Due = due
	}
	o.setStamp(length, &stamp)
}

func (o *outlet) setStamp(length int, stamp *Stamp) {
	if times := (driver.Times{Event: stamp.Time, Due: min(max(stamp.Due, o.ctx.watermark), MaxTime)}); times != untimed {
		o.stamps.Times = append(pad(o.stamps.Times, length-1, untimed), times)
	}
	if !stamp.Window.IsGlobal() || stamp.Pane != (Pane{}) {
		o.stamps.Frames = append(pad(o.stamps.Frames, length-1, unframed), driver.Frame{Window: stamp.Window, Pane: stamp.Pane})
	}
	if stamp.Origin != (Origin{}) {
		o.stamps.Origins = append(pad(o.stamps.Origins, length-1, Origin{}), stamp.Origin)
	}
	if length >= o.limit {
		o.flush()
	}
}

func (o *outlet) flush() {
	length := o.rows.Len()
	if length == 0 {
		return
	}
	own := *o.stamps
	if o.aligned {
		*o.stamps = o.ctx.stamps
	}
	squareUp(o.stamps, length)
	o.send(o.rows)
	if o.aligned {
		*o.stamps, o.aligned = own, false
	}
	o.rows.Reset()
}

// forward passes on a whole batch of the output's type.
func (o *outlet) forward(whole driver.Batch) {
	if o.flush(); whole.Len() > 0 {
		o.send(whole)
	}
}

func (o *outlet) send(rows driver.Batch) {
	if ctx := o.ctx; ctx.failure == nil {
		o.emitted.Add(int64(rows.Len()))
		ctx.failure = ctx.env.Outputs[o.index](rows)
	}
}
