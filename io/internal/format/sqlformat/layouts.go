package sqlformat

import (
	"fmt"
	"strings"
	"time"

	"github.com/penstock-go/penstock/internal/format/javatime"
	"github.com/penstock-go/penstock/transforms/sql/row"
)

// timeLayouts has the pattern, if one is given, of each kind of time.
type timeLayouts map[row.Kind]javatime.Layout

func newTimeLayouts(d declaration) timeLayouts {
	layouts := timeLayouts{}
	for _, option := range []struct {
		name  string
		kinds []row.Kind
		// probe must come back from the pattern.
		probe time.Time
	}{
		{"date-format", []row.Kind{row.Date}, time.Date(2024, 12, 30, 0, 0, 0, 0, time.UTC)},
		{"time-format", []row.Kind{row.Time}, time.Date(1970, 1, 1, 17, 45, 0, 0, time.UTC)},
		{"timestamp-format", []row.Kind{row.Timestamp, row.TimestampLTZ}, time.Date(2024, 12, 30, 17, 45, 0, 0, time.UTC)},
	} {
		pattern, given := d.Options.Lookup(d.prefix + option.name)
		if !given {
			continue
		}
		layout, err := javatime.Compile(pattern)
		if err != nil {
			d.Options.Refuse(d.prefix+option.name, "is wrong: %v", err)
			continue
		}
		// A pattern of whole days or hours gives back no more than those.
		probe := option.probe.Truncate(layout.Resolution())
		if back, _ := layout.Parse(layout.Format(probe)); !back.Wall.Equal(probe) {
			d.Options.Refuse(d.prefix+option.name, "does not tell all times apart; yyyy is the year, MM the month, dd the day, HH the hour and mm the minute")
		}
		for _, kind := range option.kinds {
			layouts[kind] = layout
		}
	}
	return layouts
}

func (l timeLayouts) parse(kind row.Kind, text string) (at time.Time, ok bool) {
	if l[kind] == nil {
		return at, false
	}
	parsed, ok := l[kind].Parse(text)
	at = parsed.Wall
	if parsed.Zone != nil {
		at = time.Date(at.Year(), at.Month(), at.Day(), at.Hour(), at.Minute(), at.Second(), at.Nanosecond(), parsed.Zone)
	}
	// A pattern with yyyy would take the 24 of 01/02/24 for the year 24.
	return at, ok && parsed.Rest == "" && !parsed.Clamped && (at.Year() >= 100 || strings.Contains(text, fmt.Sprintf("%04d", at.Year())))
}

func (l timeLayouts) format(kind row.Kind, v row.Value) (string, error) {
	at := time.Unix(v.Int()*24*60*60, 0).UTC()
	if kind != row.Date {
		at = v.Time().UTC()
	}
	text := l[kind].Format(at)
	if at.Year()/100 != 20 {
		if back, _ := l.parse(kind, text); back.Year() != at.Year() {
			return "", fmt.Errorf("%s would not be read as a day of %d; give the pattern yyyy", text, at.Year())
		}
	}
	return text, nil
}
