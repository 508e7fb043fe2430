package windowing

import (
	"sync/atomic"
	"time"

	"github.com/penstock-go/penstock/sdk/driver"
)

// Zone converts between instants and readings, which are what a time zone's clocks show, counted as if in UTC.
// A reading can come twice, or never. A nil Zone is UTC. It is safe for concurrent use.
type Zone struct {
	location *time.Location
	// recent saves a search of the zone's rules, since one time is mostly near the last.
	recent atomic.Pointer[period]
}

// period is a span of instants in which the clocks keep one offset.
type period struct{ start, end, offset driver.Time }

const (
	hour = driver.Time(time.Hour / time.Millisecond)
	// maxOffset is more than any zone's offset, and than any change of its clocks.
	maxOffset = 25 * hour
)

// NewZone returns the zone of a location, which may be nil.
func NewZone(location *time.Location) *Zone {
	if location == nil {
		return nil
	}
	return &Zone{location: location}
}

func (z *Zone) periodAt(t driver.Time) *period {
	if p := z.recent.Load(); p != nil && p.start <= t && t < p.end {
		return p
	}
	at := t.UTC().In(z.location)
	_, seconds := at.Zone()
	p := &period{t - maxOffset, t + 100*maxOffset, driver.Time(seconds) * 1000}
	start, end := at.ZoneBounds()
	if !start.IsZero() {
		p.start = driver.TimeOf(start)
	}
	if !end.IsZero() {
		p.end = driver.TimeOf(end)
	}
	if p.end <= t {
		// Beyond its table of changes, package time can give bounds that end with a year it has left.
		p.end = t + hour
	}
	z.recent.Store(p)
	return p
}

// Reading returns what the clocks show at an instant.
func (z *Zone) Reading(t driver.Time) driver.Time {
	if z == nil {
		return t
	}
	return t + z.periodAt(t).offset
}

// Last returns the last instant at which the clocks show a reading, or an earlier one.
func (z *Zone) Last(reading driver.Time) (last driver.Time) {
	if z == nil {
		return reading
	}
	for t := reading - maxOffset; t < reading+maxOffset; {
		p := z.periodAt(t)
		if t+p.offset <= reading {
			last = min(p.end-1, reading-p.offset)
		}
		t = p.end
	}
	return last
}

// Least returns the least reading that the clocks show from an instant on.
func (z *Zone) Least(from driver.Time) driver.Time {
	if z == nil {
		return from
	}
	least := driver.Time(1<<63 - 1)
	for t := from; t < from+maxOffset; {
		p := z.periodAt(t)
		least, t = min(least, t+p.offset), p.end
	}
	return least
}
