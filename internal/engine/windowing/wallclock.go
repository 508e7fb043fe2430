package windowing

import (
	"github.com/penstock-go/penstock/sdk/driver"
)

// WallClock is an option of package table's windows, for rows whose times are not instants: each is the reading of a zone's
// clocks plus Shift. It says when the rows of such a time have all come. The zero WallClock is for times that are instants.
type WallClock struct {
	// Zones has more than one zone if rows by different clocks meet.
	Zones []*Zone
	Shift driver.Time
	// Lag is how long after its instant a row can be due.
	Lag driver.Time
	// Hold lets a time be due up to so much later, as long as the time, taken as an instant, has not come. Checkpoints have
	// rows that wait until then, and to close their windows sooner would split those in two.
	Hold driver.Time

	// SavesInstants says that slices are saved by their instants plus SavedShift, and not by their times.
	SavesInstants bool
	SavedShift    driver.Time

	// Sessions, if set, is the zone of sessions. Their times are instants plus Shift, and Zones is empty.
	Sessions *Zone
}

// OptionName implements graph.Option.
func (WallClock) OptionName() string { return "WallClock" }

// Due returns the instant by which all rows up to a time have come.
func (c *WallClock) Due(t driver.Time) driver.Time {
	if len(c.Zones) == 0 {
		return t - c.Shift + c.Lag
	}
	due := driver.MinTime
	for _, z := range c.Zones {
		due = max(due, z.Last(t-c.Shift)+c.Lag)
	}
	return min(max(t, due), due+c.Hold)
}

// Open returns the least time that is [WallClock.Due] at an instant or later.
func (c *WallClock) Open(at driver.Time) driver.Time {
	if at <= driver.MinTime {
		return at
	}
	if len(c.Zones) == 0 {
		return at + c.Shift - c.Lag
	}
	return min(c.least(at), max(at, c.least(at-c.Hold)))
}

func (c *WallClock) least(at driver.Time) driver.Time {
	least := c.Zones[0].Least(at - c.Lag)
	for _, z := range c.Zones[1:] {
		least = min(least, z.Least(at-c.Lag))
	}
	return least + c.Shift
}

// Save returns a slice as it is saved.
func (c *WallClock) Save(slice driver.Window) driver.Window {
	if !c.SavesInstants {
		return slice
	}
	instant := func(t driver.Time) driver.Time { return c.Zones[0].Last(t-c.Shift-1) + 1 + c.SavedShift }
	return driver.Window{Start: instant(slice.Start), End: instant(slice.End)}
}

// Load returns a time in the slice that is saved with a start.
func (c *WallClock) Load(start driver.Time) driver.Time {
	if !c.SavesInstants {
		return start
	}
	return c.Zones[0].Least(start-c.SavedShift) + c.Shift
}

// SessionEnd returns the end of the session of one row. It lasts for the gap, and longer if the clocks are put back meanwhile,
// since the hour that repeats counts as one.
func (c *WallClock) SessionEnd(t, gap driver.Time) driver.Time {
	z := c.Sessions
	if z == nil {
		return t + gap
	}
	return max(t+gap, z.Last(z.Reading(t-c.Shift)+gap-1)+1+c.Shift)
}
