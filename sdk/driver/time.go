package driver

import (
	"fmt"
	"time"
)

// Time is an instant in milliseconds since the Unix epoch. It may be negative.
type Time int64

const (
	// MinTime is the time of elements that have none, and the first watermark.
	MinTime Time = -(1 << 52)
	// MaxTime is the end of the global window. No element is due later.
	MaxTime Time = 1 << 52
	// Done is the watermark of a collection that has ended.
	Done = MaxTime + 1
)

// Add returns t+d, with d cut to whole milliseconds.
func (t Time) Add(d time.Duration) Time { return t + Time(d.Milliseconds()) }

// Sub returns t-u. The result is undefined beyond the 292 years that a Duration holds.
func (t Time) Sub(u Time) time.Duration { return time.Duration(t-u) * time.Millisecond }

// Truncate rounds t down, also before 1970, to a multiple of d, which is at least a millisecond.
func (t Time) Truncate(d time.Duration) Time {
	step := Time(d.Milliseconds())
	rest := t % step
	if rest < 0 {
		rest += step
	}
	return t - rest
}

// UTC returns t as a time.Time.
func (t Time) UTC() time.Time { return time.UnixMilli(int64(t)).UTC() }

// TimeOf rounds t down to a millisecond that an element can have.
func TimeOf(t time.Time) Time { return min(max(Time(t.UnixMilli()), MinTime), MaxTime-1) }

// String formats t as RFC 3339, and the ends of time as "-inf" and "+inf".
func (t Time) String() string {
	switch {
	case t <= MinTime:
		return "-inf"
	case t >= MaxTime-1:
		return "+inf"
	}
	return t.UTC().Format("2006-01-02T15:04:05.999Z")
}

// Window is the half-open span of event time [Start, End).
type Window struct{ Start, End Time }

// GlobalWindow returns the window that holds all of time.
func GlobalWindow() Window { return Window{MinTime, MaxTime} }

// IsGlobal reports whether w holds all of time.
func (w Window) IsGlobal() bool { return w == GlobalWindow() }

func (w Window) String() string { return fmt.Sprintf("[%v, %v)", w.Start, w.End) }

// Timing places a pane against the moment when the watermark passed the end of its window.
type Timing uint8

// The timings of a pane. An element that no trigger has fired is OnTime.
const (
	OnTime Timing = iota
	Early
	Late
)

func (t Timing) String() string {
	switch t {
	case Early:
		return "early"
	case Late:
		return "late"
	default:
		return "on-time"
	}
}

// Pane says which firing of its key and window produced an element.
type Pane struct {
	// Index counts the firings from 0.
	Index  int32
	Timing Timing
	// Last is set when no firing can follow.
	Last bool
}

// Clock tells processing time. It is safe for concurrent use.
type Clock interface {
	Now() time.Time
}

// SystemClock is the machine's clock.
type SystemClock struct{}

// Now returns time.Now().
func (SystemClock) Now() time.Time { return time.Now() }

// ManualClock is a clock that a test moves.
type ManualClock interface {
	Clock
	// Attach is called by a runner when it starts. settle returns once the run has handled all that
	// it has read and has seen the clock's time, or has ended.
	Attach(settle func()) (detach func())
}
