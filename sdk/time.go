package sdk

import (
	"time"

	"github.com/penstock-go/penstock/sdk/driver"
)

type (
	// Time is an instant in milliseconds since the Unix epoch. It may be negative.
	Time = driver.Time
	// Window is the half-open span of event time [Start, End).
	Window = driver.Window
	// Pane says which firing of its key and window produced an element.
	Pane = driver.Pane
	// Timing is Early, OnTime or Late.
	Timing = driver.Timing
	// Origin is the place in its source of the record that an element comes from. See [WithOrigins].
	Origin = driver.Origin
	// Clock tells processing time.
	Clock = driver.Clock
)

const (
	// MinTime is the time of elements that have none.
	MinTime = driver.MinTime
	// MaxTime is the end of the global window. A timer set for it fires when the input ends.
	MaxTime = driver.MaxTime
)

// The timings of a pane. An element that no trigger has fired is OnTime.
const (
	OnTime = driver.OnTime
	Early  = driver.Early
	Late   = driver.Late
)

// TimeOf rounds t down to a millisecond.
func TimeOf(t time.Time) Time { return clampTime(Time(t.UnixMilli())) }

func clampTime(t Time) Time { return min(max(t, MinTime), MaxTime-1) }

// GlobalWindow returns the window that holds all of time.
func GlobalWindow() Window { return driver.GlobalWindow() }

// Stamp is all that travels with an element beside its value.
type Stamp struct {
	// Time is the event time.
	Time Time
	// Due is Time, or the watermark of its source if the element came behind that. Lateness is
	// judged by Due, so it depends on the data alone.
	Due    Time
	Window Window
	Pane   Pane
	Origin Origin
}
