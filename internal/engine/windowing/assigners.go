package windowing

import (
	"fmt"
	"time"

	"github.com/penstock-go/penstock/sdk"
)

// Global assigns the global window.
type Global struct{}

// Assign implements Assigner.
func (Global) Assign(_ sdk.Time, dst []sdk.Window) []sdk.Window {
	return append(dst, sdk.GlobalWindow())
}

func (Global) String() string { return "the global window" }

// Preassigned describes windows that do not follow from the time alone, and that elements carry already.
type Preassigned string

// Assign implements Assigner, and is never needed.
func (Preassigned) Assign(_ sdk.Time, dst []sdk.Window) []sdk.Window { return dst }

func (p Preassigned) String() string { return string(p) }

func millis(d time.Duration) sdk.Time { return sdk.Time(d.Milliseconds()) }

func floor(t sdk.Time, period, offset time.Duration) sdk.Time {
	return t.Add(-offset).Truncate(period).Add(offset)
}

func describeOffset(offset time.Duration) string {
	if offset == 0 {
		return ""
	}
	return fmt.Sprintf(", offset by %v", offset)
}

// assignAll is Assign for any Slicer.
func assignAll[S Slicer](s S, t sdk.Time, dst []sdk.Window) []sdk.Window {
	for w, ok := s.FirstAfter(t, t); ok; w, ok = s.FirstAfter(t, w.End) {
		dst = append(dst, w)
	}
	return dst
}

// Sliding assigns the windows of Size that start at Offset plus a multiple of Period. Fixed windows
// have Size for their Period.
type Sliding struct{ Size, Period, Offset time.Duration }

// Assign implements Assigner.
func (s Sliding) Assign(t sdk.Time, dst []sdk.Window) []sdk.Window { return assignAll(s, t, dst) }

// Slice implements Slicer: each period has one window start and one window end.
func (s Sliding) Slice(t sdk.Time) sdk.Window {
	start := floor(t, s.Period, s.Offset)
	end := start.Add(s.Size % s.Period)
	if t < end {
		return sdk.Window{Start: start, End: end}
	}
	return sdk.Window{Start: end, End: start.Add(s.Period)}
}

// FirstAfter implements Slicer.
func (s Sliding) FirstAfter(t, after sdk.Time) (sdk.Window, bool) {
	start := floor(max(t, after)-millis(s.Size), s.Period, s.Offset).Add(s.Period)
	return sdk.Window{Start: start, End: start.Add(s.Size)}, start <= t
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
func (c Cumulating) Assign(t sdk.Time, dst []sdk.Window) []sdk.Window { return assignAll(c, t, dst) }

// Slice implements Slicer.
func (c Cumulating) Slice(t sdk.Time) sdk.Window {
	start := floor(t, c.Step, c.Offset)
	return sdk.Window{Start: start, End: start.Add(c.Step)}
}

// FirstAfter implements Slicer.
func (c Cumulating) FirstAfter(t, after sdk.Time) (sdk.Window, bool) {
	w := sdk.Window{Start: floor(t, c.Size, c.Offset), End: c.Slice(max(t, after)).End}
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
func (c Calendar) Assign(t sdk.Time, dst []sdk.Window) []sdk.Window { return append(dst, c.Slice(t)) }

// Slice implements Slicer.
func (c Calendar) Slice(t sdk.Time) sdk.Window {
	year, month, day := t.UTC().In(c.Zone).Date()
	months, days := 0, 1
	if c.Months {
		day, months, days = 1, 1, 0
	}
	date := time.Date(year, month, day, 0, 0, 0, 0, time.UTC)
	w := sdk.Window{Start: c.firstInstant(date), End: c.firstInstant(date.AddDate(0, months, days))}
	if t >= w.End {
		// The clocks have been put back across midnight, into a date whose window has ended.
		w = sdk.Window{Start: w.End, End: c.firstInstant(date.AddDate(0, 2*months, 2*days))}
	}
	return w
}

// firstInstant returns when the zone's clocks first show a date, or a later one. time.Date would not
// do, since a change of the clocks can skip midnight or repeat it.
func (c Calendar) firstInstant(date time.Time) sdk.Time {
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
			return sdk.TimeOf(at)
		case change.IsZero() || midnight.Before(change):
			return sdk.TimeOf(midnight)
		}
		at = change
	}
}

// FirstAfter implements Slicer.
func (c Calendar) FirstAfter(t, after sdk.Time) (sdk.Window, bool) {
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
