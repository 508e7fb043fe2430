package windowing

import (
	"fmt"
	"time"

	"github.com/penstock-go/penstock/sdk/driver"
)

// Global assigns the global window.
type Global struct{}

// Assign implements Assigner.
func (Global) Assign(_ driver.Time, dst []driver.Window) []driver.Window {
	return append(dst, driver.GlobalWindow())
}

func (Global) String() string { return "the global window" }

// Preassigned describes windows that do not follow from the time alone, and that elements carry already.
type Preassigned string

// Assign implements Assigner, and is never needed.
func (Preassigned) Assign(_ driver.Time, dst []driver.Window) []driver.Window { return dst }

func (p Preassigned) String() string { return string(p) }

func millis(d time.Duration) driver.Time { return driver.Time(d.Milliseconds()) }

func floor(t driver.Time, period, offset time.Duration) driver.Time {
	return t.Add(-offset).Truncate(period).Add(offset)
}

func describeOffset(offset time.Duration) string {
	if offset == 0 {
		return ""
	}
	return fmt.Sprintf(", offset by %v", offset)
}

// assignAll is Assign for any Slicer.
func assignAll[S Slicer](s S, t driver.Time, dst []driver.Window) []driver.Window {
	for w, ok := s.FirstAfter(t, t); ok; w, ok = s.FirstAfter(t, w.End) {
		dst = append(dst, w)
	}
	return dst
}

// Sliding assigns the windows of Size that start at Offset plus a multiple of Period. Fixed windows
// have Size for their Period.
type Sliding struct{ Size, Period, Offset time.Duration }

// Assign implements Assigner.
func (s Sliding) Assign(t driver.Time, dst []driver.Window) []driver.Window {
	return assignAll(s, t, dst)
}

// Slice implements Slicer: each period has one window start and one window end.
func (s Sliding) Slice(t driver.Time) driver.Window {
	start := floor(t, s.Period, s.Offset)
	end := start.Add(s.Size % s.Period)
	if t < end {
		return driver.Window{Start: start, End: end}
	}
	return driver.Window{Start: end, End: start.Add(s.Period)}
}

// FirstAfter implements Slicer.
func (s Sliding) FirstAfter(t, after driver.Time) (driver.Window, bool) {
	start := floor(max(t, after)-millis(s.Size), s.Period, s.Offset).Add(s.Period)
	return driver.Window{Start: start, End: start.Add(s.Size)}, start <= t
}

// Overlaps implements Slicer.
func (s Sliding) Overlaps() bool { return s.Size != s.Period }

func (s Sliding) String() string {
	if !s.Overlaps() {
		return fmt.Sprintf("fixed windows of %v%s", s.Size, describeOffset(s.Offset))
	}
	return fmt.Sprintf("windows of %v sliding by %v%s", s.Size, s.Period, describeOffset(s.Offset))
}

// Cumulating assigns windows that start together once each Size, and end a Step apart. Size is a multiple of Step.
type Cumulating struct{ Size, Step, Offset time.Duration }

// Assign implements Assigner.
func (c Cumulating) Assign(t driver.Time, dst []driver.Window) []driver.Window {
	return assignAll(c, t, dst)
}

// Slice implements Slicer.
func (c Cumulating) Slice(t driver.Time) driver.Window {
	start := floor(t, c.Step, c.Offset)
	return driver.Window{Start: start, End: start.Add(c.Step)}
}

// FirstAfter implements Slicer.
func (c Cumulating) FirstAfter(t, after driver.Time) (driver.Window, bool) {
	w := driver.Window{Start: floor(t, c.Size, c.Offset), End: c.Slice(max(t, after)).End}
	return w, w.End <= w.Start.Add(c.Size)
}

// Overlaps implements Slicer.
func (c Cumulating) Overlaps() bool { return c.Size != c.Step }

func (c Cumulating) String() string {
	return fmt.Sprintf("windows growing by %v to %v%s", c.Step, c.Size, describeOffset(c.Offset))
}

// Calendar assigns the days or months of a time zone.
type Calendar struct {
	Months bool
	Zone   *time.Location
}

// Assign implements Assigner.
func (c Calendar) Assign(t driver.Time, dst []driver.Window) []driver.Window {
	return append(dst, c.Slice(t))
}

// Slice implements Slicer.
func (c Calendar) Slice(t driver.Time) driver.Window {
	year, month, day := t.UTC().In(c.Zone).Date()
	months, days := 0, 1
	if c.Months {
		day, months, days = 1, 1, 0
	}
	date := time.Date(year, month, day, 0, 0, 0, 0, time.UTC)
	w := driver.Window{Start: c.firstInstant(date), End: c.firstInstant(date.AddDate(0, months, days))}
	if t >= w.End {
		// The clocks have been put back across midnight, into a date whose window has ended.
		w = driver.Window{Start: w.End, End: c.firstInstant(date.AddDate(0, 2*months, 2*days))}
	}
	return w
}

// firstInstant returns when the zone's clocks first show a date, or a later one. time.Date would not
// do, since a change of the clocks can skip midnight or repeat it.
func (c Calendar) firstInstant(date time.Time) driver.Time {
	for at := date.Add(-24 * time.Hour).In(c.Zone); ; {
		_, offset := at.Zone()
		midnight := date.Add(-time.Duration(offset) * time.Second)
		_, change := at.ZoneBounds()
		if !change.IsZero() && !change.After(at) {
			// Beyond its table of changes, package time can give bounds that end with a year it has left.
			change = at.Add(time.Hour)
		}
		switch {
		case midnight.Before(at):
			return driver.TimeOf(at)
		case change.IsZero() || midnight.Before(change):
			return driver.TimeOf(midnight)
		}
		at = change
	}
}

// FirstAfter implements Slicer.
func (c Calendar) FirstAfter(t, after driver.Time) (driver.Window, bool) {
	w := c.Slice(t)
	return w, w.End > after
}

// Overlaps implements Slicer.
func (Calendar) Overlaps() bool { return false }

func (c Calendar) String() string {
	if c.Months {
		return fmt.Sprintf("months in %v", c.Zone)
	}
	return fmt.Sprintf("days in %v", c.Zone)
}
