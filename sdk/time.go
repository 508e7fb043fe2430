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
	// Stamp is all that travels with an element beside its value: its event time, due time, window, pane and origin.
	Stamp = driver.Stamp
	// Slot is a key for spreading work: slots 0 to n-1 fall evenly on the workers even when n is small, which hashed keys do not.
	Slot = driver.Slot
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
func TimeOf(t time.Time) Time { return driver.TimeOf(t) }

// GlobalWindow returns the window that holds all of time.
func GlobalWindow() Window { return driver.GlobalWindow() }
