package windowing

import "github.com/penstock-go/penstock/sdk"

// WallClock is an option of package table's windows, for rows whose times are not instants: each is the reading of a zone's
// clocks plus Shift. It says when the rows of such a time have all come. The zero WallClock is for times that are instants.
type WallClock struct {
	// Zones has more than one zone if rows by different clocks meet.
	Zones []*Zone
	Shift sdk.Time
	// Lag is how long after its instant a row can be due.
	Lag sdk.Time
	// Hold lets a time be due up to so much later, as long as the time, taken as an instant, has not come. Checkpoints have
	// rows that wait until then, and to close their windows sooner would split those in two.
	Hold sdk.Time

	// SavesInstants says that slices are saved by their instants plus SavedShift, and not by their times.
	SavesInstants bool
	SavedShift    sdk.Time

	// Sessions, if set, is the zone of sessions. Their times are instants plus Shift, and Zones is empty.
	Sessions *Zone
}

// OptionName implements sdk.Option.
func (WallClock) OptionName() string { return "WallClock" }

// Due returns the instant by which all rows up to a time have come.
func (c *WallClock) Due(t sdk.Time) sdk.Time {
	if len(c.Zones) == 0 {
		return t - c.Shift + c.Lag
	}
	due := sdk.MinTime
	for _, z := range c.Zones {
		due = max(due, z.Last(t-c.Shift)+c.Lag)
	}
	return min(max(t, due), due+c.Hold)
}

// Open returns the least time that is [WallClock.Due] at an instant or later.
func (c *WallClock) Open(at sdk.Time) sdk.Time {
	if at <= sdk.MinTime {
		return at
	}
	if len(c.Zones) == 0 {
		return at + c.Shift - c.Lag
	}
	return min(c.least(at), max(at, c.least(at-c.Hold)))
}

func (c *WallClock) least(at sdk.Time) sdk.Time {
	least := c.Zones[0].Least(at - c.Lag)
	for _, z := range c.Zones[1:] {
		least = min(least, z.Least(at-c.Lag))
	}
	return least + c.Shift
}

// Save returns a slice as it is saved.
func (c *WallClock) Save(slice sdk.Window) sdk.Window {
	if !c.SavesInstants {
		return slice
	}
	instant := func(t sdk.Time) sdk.Time { return c.Zones[0].Last(t-c.Shift-1) + 1 + c.SavedShift }
	return sdk.Window{Start: instant(slice.Start), End: instant(slice.End)}
}

// Load returns a time in the slice that is saved with a start.
func (c *WallClock) Load(start sdk.Time) sdk.Time {
	if !c.SavesInstants {
		return start
	}
	return c.Zones[0].Least(start-c.SavedShift) + c.Shift
}

// SessionEnd returns the end of the session of one row. It lasts for the gap, and longer if the clocks are put back meanwhile,
// since the hour that repeats counts as one.
func (c *WallClock) SessionEnd(t, gap sdk.Time) sdk.Time {
	z := c.Sessions
	if z == nil {
		return t + gap
	}
	return max(t+gap, z.Last(z.Reading(t-c.Shift)+gap-1)+1+c.Shift)
}
