package expr

import (
	"time"

	"github.com/penstock-go/penstock/transforms/sql/row"
)

func (env Env) timeConversion(from, to row.Type) conversion {
	isTime := paramKinds['t'].accepts
	if !isTime(from.Kind) || !isTime(to.Kind) || from.Kind != to.Kind && !from.Kind.IsTimestamp() && !to.Kind.IsTimestamp() {
		return nil
	}
	if from.Kind == to.Kind {
		return func(v row.Value) (row.Value, error) { return row.TimeValue(v.Time(), to.Precision), nil }
	}
	read, write := env.clockReader(from.Kind), env.clockWriter(to)
	return func(v row.Value) (row.Value, error) { return write(read(v)), nil }
}

const (
	millisPerSecond = 1000
	millisPerMinute = 60 * millisPerSecond
	millisPerHour   = 60 * millisPerMinute
	millisPerDay    = 24 * millisPerHour
)

// clockReader gives what a calendar and a clock on the wall show for a date, a time or a timestamp, as a time in UTC.
func (env Env) clockReader(k row.Kind) func(row.Value) time.Time {
	switch zone := env.zone(); {
	case k == row.Date:
		return func(v row.Value) time.Time { return time.UnixMilli(v.Int() * millisPerDay).UTC() }
	case k == row.TimestampLTZ && zone != time.UTC:
		return func(v row.Value) time.Time { return wallClock(v.Time(), zone) }
	}
	return row.Value.Time
}

// clockWriter undoes clockReader.
func (env Env) clockWriter(t row.Type) func(time.Time) row.Value {
	switch zone := env.zone(); {
	case t.Kind == row.Date:
		return func(wall time.Time) row.Value { return row.IntValue(floorDiv(wall.UnixMilli(), millisPerDay)) }
	case t.Kind == row.Time:
		return func(wall time.Time) row.Value {
			return row.IntValue(floorMod(row.TimeValue(wall, t.Precision).Int(), millisPerDay))
		}
	case t.Kind == row.TimestampLTZ && zone != time.UTC:
		return func(wall time.Time) row.Value { return row.TimeValue(instantOf(wall, zone), t.Precision) }
	}
	return func(wall time.Time) row.Value { return row.TimeValue(wall, t.Precision) }
}

func offsetAt(t time.Time, zone *time.Location) time.Duration {
	_, seconds := t.In(zone).Zone()
	return time.Duration(seconds) * time.Second
}

func wallClock(instant time.Time, zone *time.Location) time.Time {
	return instant.Add(offsetAt(instant, zone)).UTC()
}

// instantOf undoes wallClock. Where clocks change it takes the offset from before, as Java does.
func instantOf(wall time.Time, zone *time.Location) time.Time {
	const day = 24 * time.Hour
	before, after := wall.Add(-offsetAt(wall.Add(-day), zone)), wall.Add(-offsetAt(wall.Add(day), zone))
	if !wallClock(before, zone).Equal(wall) && wallClock(after, zone).Equal(wall) {
		return after
	}
	return before
}

func floorMod(n, unit int64) int64 { return (n%unit + unit) % unit }
func floorDiv(n, unit int64) int64 { return (n - floorMod(n, unit)) / unit }
