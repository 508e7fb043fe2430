package sdk

import (
	"time"

	"github.com/penstock-go/penstock/internal/engine/fault"
	"github.com/penstock-go/penstock/internal/engine/op"
	"github.com/penstock-go/penstock/internal/engine/state"
	"github.com/penstock-go/penstock/sdk/driver"
)

// StepError is a failure of a step at run time. It wraps the cause.
type StepError = driver.StepError

// Context tells user code about the current element, and ends when the run does. Its own methods,
// and whatever takes a *Context, may be used only during the call that it was passed to, on that goroutine.
type Context op.Context

func (c *Context) engine() *op.Context { return (*op.Context)(c) }

// Time returns the event time of the current element, or MinTime if it has none.
func (c *Context) Time() Time { return c.engine().Time() }

// Due returns the due time of the current element: see [Stamp].
func (c *Context) Due() Time { return c.engine().Due() }

// Window returns the window of the current element.
func (c *Context) Window() Window { return c.engine().Window() }

// Pane returns the pane of the current element.
func (c *Context) Pane() Pane { return c.engine().Frame().Pane }

// Stamp returns the times, window, pane and origin of the current element.
func (c *Context) Stamp() Stamp { return c.engine().Stamp() }

// StampOf returns the stamp of values[i], within [KeyedFn.ProcessDue]. i counts in the order in which the values were passed.
func (c *Context) StampOf(i int) Stamp { return state.StoreOf(c.engine()).StampOf(i) }

// Select makes in[row] the current element, within [DoFn.ProcessBatch].
func (c *Context) Select(row int) { c.engine().Select(row) }

// Now returns the processing time, which a test can control.
func (c *Context) Now() time.Time { return c.engine().Env().Clock.Now() }

// Step returns the full name of the step.
func (c *Context) Step() string { return c.engine().Node().Name }

// Worker returns a number that is the same for the steps that the direct runner runs on one
// goroutine. On other runners it has no such meaning.
func (c *Context) Worker() int { return c.engine().Env().Task }

// Draining reports that the job is being drained: its streams have not ended but were cut off, and the
// timers that fire from here on would not have fired yet.
func (c *Context) Draining() bool { return c.engine().Draining() }

// Fail ends the current call and fails its step with err. It is for a function that has no way to return an
// error, such as a Combiner's. The record does not go to dead letters.
func Fail(err error) { fault.Fail(err) }
