package sdk

import (
	"context"
	"errors"
	"fmt"
	"runtime"
	"strings"
	"time"

	"github.com/penstock-go/penstock/sdk/driver"
)

// StepError is a failure of a step at run time. It wraps the cause.
type StepError = driver.StepError

// Context tells user code about the current element, and ends when the run does. Its own methods,
// and whatever takes a *Context, may be used only during the call that it was passed to, on that goroutine.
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
	ownOrigin [1]Origin
	// watermark is the last output watermark, so nothing emitted may be due before it.
	watermark Time

	// failure is the first error of a call that has no way to return it. It is fit to hand to the runner.
	failure error

	outlets      []*outlet
	extras       []extraOutput
	deadLetters  *Emitter[DeadLetter]
	letterCoders *letterCoders
	cells        []*driver.Cell
	views        []driver.ViewValue

	// shortages is the count of Env.Spill that the operator has answered.
	shortages uint64

	// The rest is for Keyed steps. keyCell is that of the current key.
	maps    []openMap
	keyCell *keyCell
	// due are the stamps of the rows that are being released, and dueRows those among them that ProcessDue has.
	due     *driver.Stamps
	dueRows []int32
	// reaching is the watermark that the timers are firing for.
	reaching Time
	// paused says that the runner wants the current Advance to end before that.
	paused bool
	// recordBytes is the size of the commits' records.
	commits     []driver.Commit
	recordBytes int
}

func newContext(env *driver.Env, step *driver.Step, extras []extraOutput) *Context {
	ctx := &Context{
		Context:   env.Context,
		env:       env,
		step:      step,
		watermark: MinTime,
		outlets:   make([]*outlet, len(step.Outputs)),
		extras:    extras,
		views:     make([]driver.ViewValue, len(step.Views)),
	}
	for _, extra := range extras {
		extra.open(ctx)
	}
	return ctx
}

// Time returns the event time of the current element, or MinTime if it has none.
func (c *Context) Time() Time { return c.stamps.TimesAt(c.row).Event }

// Due returns the due time of the current element: see [Stamp].
func (c *Context) Due() Time { return c.stamps.TimesAt(c.row).Due }

// Window returns the window of the current element.
func (c *Context) Window() Window { return c.stamps.FrameAt(c.row).Window }

// Pane returns the pane of the current element.
func (c *Context) Pane() Pane { return c.stamps.FrameAt(c.row).Pane }

// Stamp returns the times, window, pane and origin of the current element.
func (c *Context) Stamp() Stamp {
	times, frame := c.stamps.TimesAt(c.row), c.stamps.FrameAt(c.row)
	return Stamp{Time: times.Event, Due: times.Due, Window: frame.Window, Pane: frame.Pane, Origin: c.stamps.OriginAt(c.row)}
}

// StampOf returns the stamp of values[i], within [KeyedFn.ProcessDue]. i counts in the order in which the values were passed.
func (c *Context) StampOf(i int) Stamp {
	row := int(c.dueRows[i])
	frame := c.due.FrameAt(row)
	return Stamp{Time: c.due.TimesAt(row).Event, Due: c.Due(), Window: frame.Window, Pane: frame.Pane, Origin: c.due.OriginAt(row)}
}

// Select makes in[row] the current element, within [DoFn.ProcessBatch].
func (c *Context) Select(row int) { c.row = row }

// Now returns the processing time, which a test can control.
func (c *Context) Now() time.Time { return c.env.Clock.Now() }

// Step returns the full name of the step.
func (c *Context) Step() string { return c.step.Name }

// Worker returns a number that is the same for the steps that the direct runner runs on one
// goroutine. On other runners it has no such meaning.
func (c *Context) Worker() int { return c.env.Task }

// Draining reports that the job is being drained: its streams have not ended but were cut off, and the
// timers that fire from here on would not have fired yet.
func (c *Context) Draining() bool { return c.env.Draining != nil && c.env.Draining() }

// memoryShort reports, once, that memory has run short since the last call.
func (c *Context) memoryShort() bool { return c.env.Spill != nil && c.shortSince(&c.shortages) }

func (c *Context) shortSince(answered *uint64) bool {
	before := *answered
	*answered = c.env.Spill.Shortages()
	return *answered != before
}

func (c *Context) enterBatch(stamps driver.Stamps) {
	c.stamps, c.row = stamps, 0
	c.stamped = len(stamps.Times) > 0 || len(stamps.Frames) > 0 || len(stamps.Origins) > 0
}

// enterStamp makes a lone element current.
func (c *Context) enterStamp(times driver.Times, frame driver.Frame) {
	var stamps driver.Stamps
	if times != untimed {
		c.ownTimes[0] = times
		stamps.Times = c.ownTimes[:]
	}
	if frame != unframed {
		c.ownFrame[0] = frame
		stamps.Frames = c.ownFrame[:]
	}
	c.enterBatch(stamps)
}

// enterOrigin gives the lone element that is current an origin.
func (c *Context) enterOrigin(origin Origin) {
	if origin != (Origin{}) {
		c.ownOrigin[0] = origin
		c.stamps.Origins, c.stamped = c.ownOrigin[:], true
	}
}

// enterNone is for calls that have no element. What they emit is due at the watermark.
func (c *Context) enterNone() {
	now := min(c.watermark, MaxTime)
	c.enterStamp(driver.Times{Event: now, Due: now}, unframed)
}

// fail records an error of this step.
func (c *Context) fail(err error) {
	if c.failure == nil {
		c.failure = c.step.Wrap(err)
	}
}

// must ends the operator's call on an error that the code in between has no way to return.
func (c *Context) must(err error) {
	if err != nil {
		// User code in between might recover.
		c.fail(err)
		Fail(err)
	}
}

// conclude is deferred by each operator method that runs user code or emits. It passes on what was
// emitted, and turns *err or a panic into the error that the runner expects.
func (c *Context) conclude(err *error) {
	if cause := recover(); cause != nil {
		*err = panicError(cause)
	}
	c.fail(*err)
	c.flush()
	*err = c.failure
}

// concludeClose is conclude for Close, which reports only its own error.
func (c *Context) concludeClose(err *error) {
	if cause := recover(); cause != nil {
		*err = panicError(cause)
	}
	*err = c.step.Wrap(*err)
}

func (c *Context) flush() {
	for _, out := range c.outlets {
		out.flush()
	}
}

// protect calls user code on a goroutine of our own.
func protect(call func() error) (err error) {
	defer func() {
		if cause := recover(); cause != nil {
			err = panicError(cause)
		}
	}()
	return call()
}

// retry is protect for a call that is repeated after a transient failure. Any goroutine may call it.
func (c *Context) retry(ctx context.Context, call func() error) error {
	return c.env.Retry.Do(ctx, c.step.Name, func() error { return protect(call) })
}

// panicked is the error of a panic. It never goes to dead letters, since it is a fault of the
// program and not of a record.
type panicked struct{ error }

func (p panicked) Unwrap() error { return p.error }

// Fail ends the current call and fails its step with err. It is for a function that has no way to return an
// error, such as a Combiner's. The record does not go to dead letters.
func Fail(err error) { panic(panicked{err}) }

// errGoexit is what is left if user code ends its goroutine, as testing.T.Fatal does.
var errGoexit error = panicked{errors.New("the step called runtime.Goexit")}

// panicError must be called from the deferred function, while the panicking frames are on the stack.
func panicError(cause any) error {
	if deliberate, ok := cause.(panicked); ok {
		return deliberate
	}
	var callers [32]uintptr
	var trace strings.Builder
	frames := runtime.CallersFrames(callers[:runtime.Callers(3, callers[:])])
	for more := true; more; {
		var frame runtime.Frame
		frame, more = frames.Next()
		if strings.HasPrefix(frame.Function, modulePrefix+"sdk.") && trace.Len() > 0 {
			break
		}
		if !strings.HasPrefix(frame.Function, "runtime.") {
			fmt.Fprintf(&trace, "\n\t%s (%s:%d)", frame.Function, frame.File, frame.Line)
		}
	}
	if err, ok := cause.(error); ok {
		return panicked{fmt.Errorf("panic: %w%s", err, trace.String())}
	}
	return panicked{fmt.Errorf("panic: %v%s", cause, trace.String())}
}
