// Package op has what all operators share, and the operators that keep no state in a checkpoint: ParDo, Flatten and Group.
//
// Each operator has a [Context], which knows the current element, and an [Outlet] for each output, which gathers
// emitted values into batches and stamps them. Package sdk's Context and Emitter are conversions of those two.
// An operator reaches user code through a few closures that a typed skin gives it, and each of those loops over a batch.
//
// Every method of an operator that runs user code defers [Context.Conclude]. That sends on what was emitted and turns a
// panic into an error, so code in between may end the call with [Context.Must].
package op

import (
	"context"

	"github.com/penstock-go/penstock/internal/engine/batch"
	"github.com/penstock-go/penstock/internal/engine/fault"
	"github.com/penstock-go/penstock/internal/engine/mem"
	"github.com/penstock-go/penstock/sdk/driver"
)

// Context is the state of one operator that user code can ask about. It is for one goroutine, and ends when the run does.
type Context struct {
	context.Context
	env  *driver.Env
	step *driver.Step

	// The current element is row of stamps. stamped caches whether stamps has any column.
	stamps  driver.Stamps
	row     int
	stamped bool
	// ownTimes, ownFrame and ownOrigin back stamps when the current element is in no batch, as for a timer.
	ownTimes  [1]driver.Times
	ownFrame  [1]driver.Frame
	ownOrigin [1]driver.Origin
	// watermark is the last output watermark, so nothing emitted may be due before it.
	watermark driver.Time

	// failure is the first error of a call that has no way to return it. It is fit to hand to the runner.
	failure error

	outlets []*Outlet
	// outputs has the Output option of each outlet that has one.
	outputs []*Output
	letters *letterBox
	cells   []*driver.Cell
	views   []driver.ViewValue

	// shortages is the count of Env.Spill that the operator has answered.
	shortages uint64
	// store is the state of a Keyed operator. It has no type here because package state imports this one.
	store mem.Pointer
}

// Env returns what the runner has given the operator.
func (c *Context) Env() *driver.Env { return c.env }

// Node returns the operator's step.
func (c *Context) Node() *driver.Step { return c.step }

// Out returns the step's main output.
func (c *Context) Out() *Outlet { return c.outlets[0] }

// Store returns what [Context.SetStore] was given, or nil.
func (c *Context) Store() mem.Pointer { return c.store }

// SetStore lets the handles of a Keyed step's sorted maps find its state.
func (c *Context) SetStore(store mem.Pointer) { c.store = store }

// Times returns the event time and the due time of the current element.
func (c *Context) Times() driver.Times { return c.stamps.TimesAt(c.row) }

// Frame returns the window and the pane of the current element.
func (c *Context) Frame() driver.Frame { return c.stamps.FrameAt(c.row) }

// Time returns the event time of the current element.
func (c *Context) Time() driver.Time { return c.Times().Event }

// Due returns the due time of the current element.
func (c *Context) Due() driver.Time { return c.Times().Due }

// Window returns the window of the current element.
func (c *Context) Window() driver.Window { return c.Frame().Window }

// Stamp returns the times, window, pane and origin of the current element.
func (c *Context) Stamp() driver.Stamp {
	times, frame := c.Times(), c.Frame()
	return driver.Stamp{Time: times.Event, Due: times.Due, Window: frame.Window, Pane: frame.Pane, Origin: c.stamps.OriginAt(c.row)}
}

// Select makes a row of the current batch the current element.
func (c *Context) Select(row int) { c.row = row }

// Now returns the processing time.
func (c *Context) Now() driver.Time { return driver.TimeOf(c.env.Clock.Now()) }

// Draining reports that the job's streams have been cut off.
func (c *Context) Draining() bool { return c.env.Draining != nil && c.env.Draining() }

// Watermark returns the operator's last output watermark.
func (c *Context) Watermark() driver.Time { return c.watermark }

// SetWatermark records the watermark that the operator is about to pass on.
func (c *Context) SetWatermark(w driver.Time) { c.watermark = w }

// CheckEvery is how many rows a loop over user code handles between two looks at whether the run has ended, or memory is short.
const CheckEvery = 16

// stopEvery takes the place of CheckEvery in the loops of the cheapest steps, which look only at whether the run has ended.
const stopEvery = 2 * CheckEvery

// Stopping looks now and then whether the run has ended, so that a batch of slow calls does not delay that.
func (c *Context) Stopping(row int) bool {
	return uint(row)%stopEvery == stopEvery-1 && c.Err() != nil
}

// MemoryShort reports, once, that memory has run short since the last call.
func (c *Context) MemoryShort() bool { return c.env.Spill != nil && c.ShortSince(&c.shortages) }

// ShortSince is [Context.MemoryShort] for a caller that keeps its own count of the shortages that it has answered.
func (c *Context) ShortSince(answered *uint64) bool {
	before := *answered
	*answered = c.env.Spill.Shortages()
	return *answered != before
}

// EnterBatch makes the first row of a batch the current element.
func (c *Context) EnterBatch(stamps driver.Stamps) {
	c.stamps, c.row = stamps, 0
	c.stamped = len(stamps.Times) > 0 || len(stamps.Frames) > 0 || len(stamps.Origins) > 0
}

// EnterStamp makes a lone element current.
func (c *Context) EnterStamp(times driver.Times, frame driver.Frame) {
	var stamps driver.Stamps
	if times != batch.Untimed {
		c.ownTimes[0] = times
		stamps.Times = c.ownTimes[:]
	}
	if frame != batch.Unframed {
		c.ownFrame[0] = frame
		stamps.Frames = c.ownFrame[:]
	}
	c.EnterBatch(stamps)
}

// EnterOrigin gives the lone element that is current an origin.
func (c *Context) EnterOrigin(origin driver.Origin) {
	if origin != (driver.Origin{}) {
		c.ownOrigin[0] = origin
		c.stamps.Origins, c.stamped = c.ownOrigin[:], true
	}
}

// enterNone is for calls that have no element. What they emit is due at the watermark.
func (c *Context) enterNone() {
	now := min(c.watermark, driver.MaxTime)
	c.EnterStamp(driver.Times{Event: now, Due: now}, batch.Unframed)
}

// Failure returns the error that will end the current call. Once there is one, nothing that is emitted leaves the step.
func (c *Context) Failure() error { return c.failure }

// Fail records an error of this step, unless err is nil.
func (c *Context) Fail(err error) {
	if c.failure == nil {
		c.failure = c.step.Wrap(err)
	}
}

// Must ends the operator's call on an error that the code in between has no way to return.
func (c *Context) Must(err error) {
	if err != nil {
		// User code in between might recover.
		c.Fail(err)
		fault.Fail(err)
	}
}

// Conclude is deferred by each operator method that runs user code or emits. It passes on what was
// emitted, and turns *err or a panic into the error that the runner expects.
func (c *Context) Conclude(err *error) {
	if cause := recover(); cause != nil {
		*err = fault.Recovered(cause)
	}
	c.Fail(*err)
	c.flush()
	*err = c.failure
}

// Teardown calls a function that releases the operator, if there is one. It reports only that function's error.
func (c *Context) Teardown(teardown func() error) error {
	if teardown == nil {
		return nil
	}
	return c.step.Wrap(fault.Protect(teardown))
}

func (c *Context) flush() {
	for _, out := range c.outlets {
		out.flush()
	}
}

// Retry calls user code, and again after a transient failure. Any goroutine may call it.
func (c *Context) Retry(ctx context.Context, call func() error) error {
	return c.env.Retry.Do(ctx, c.step.Name, func() error { return fault.Protect(call) })
}

// Inert gives an operator the methods that it has no use for.
type Inert struct{}

func (Inert) Open() error                                        { return nil }
func (Inert) Advance(watermark driver.Time) (driver.Time, error) { return watermark, nil }
func (Inert) Flush() error                                       { return nil }
func (Inert) Close() error                                       { return nil }
