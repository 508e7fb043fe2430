package expr

import (
	"fmt"
	"math"
	"time"

	"github.com/penstock-go/penstock/internal/sql/raw"
	"github.com/penstock-go/penstock/transforms/sql/row"
)

func calendarLibrary() library {
	l := library{
		"+": {
			{"tv", bindShift}, {"vv", bindIntervalSum},
			{"vt", func(c *call) (*Expr, error) { return c.Call("+", c.args[1], c.args[0]) }},
		},
		"-": {{"tv", bindShift}, {"vv", bindIntervalSum}},
		"*": {{"vn", bindScale}, {"nv", func(c *call) (*Expr, error) { return c.Call("*", c.args[1], c.args[0]) }}},
		"/": {{"vn", bindScale}},

		"EXTRACT":       {{"kt", bindExtract}, {"kv", bindIntervalPart}},
		"FLOOR":         {{"tk", bindCut}},
		"CEIL,CEILING":  {{"tk", bindCut}},
		"TIMESTAMPADD":  {{"kit", bindTimestampAdd}},
		"TIMESTAMPDIFF": {{"ktt", bindTimestampDiff}},
	}
	for name, unit := range map[string]string{
		"YEAR": "YEAR", "QUARTER": "QUARTER", "MONTH": "MONTH", "WEEK": "WEEK", "DAYOFYEAR": "DOY", "DAYOFMONTH": "DAY",
		"DAYOFWEEK": "DOW", "HOUR": "HOUR", "MINUTE": "MINUTE", "SECOND": "SECOND",
	} {
		extract := func(c *call) (*Expr, error) { return c.Call("EXTRACT", Symbol(unit), c.args[0]) }
		l[name] = []form{{"t", extract}, {"v", extract}}
	}
	return l
}

// A span is a unit of time, in months or else in milliseconds.
type span struct{ months, millis int64 }

var spans = map[string]span{
	"MILLENNIUM": {months: 12_000}, "CENTURY": {months: 1200}, "DECADE": {months: 120}, "YEAR": {months: 12}, "QUARTER": {months: 3}, "MONTH": {months: 1},
	"WEEK": {millis: 7 * millisPerDay}, "DAY": {millis: millisPerDay}, "HOUR": {millis: millisPerHour},
	"MINUTE": {millis: millisPerMinute}, "SECOND": {millis: millisPerSecond}, "MILLISECOND": {millis: 1},
}

func (c *call) unsupportedUnit(unit, arg int) error {
	return fmt.Errorf("%s does not support the unit %s for a %v", c.name, c.symbol(unit), c.kindOf(arg))
}

// span returns the unit that one argument names, for use on another.
func (c *call) span(unit, arg int) (span, error) {
	s, known := spans[c.symbol(unit)]
	if !known || c.kindOf(arg) == row.Time && (s.months > 0 || s.millis >= millisPerDay) {
		return s, c.unsupportedUnit(unit, arg)
	}
	return s, nil
}

// addMonths stops at the end of a month that is too short.
func addMonths(t time.Time, months int64) time.Time {
	moved := t.AddDate(0, int(months), 0)
	if moved.Day() != t.Day() {
		return moved.AddDate(0, 0, -moved.Day())
	}
	return moved
}

func bindShift(c *call) (*Expr, error) {
	t, sign := c.typeOf(0), int64(1)
	if c.name == "-" {
		sign = -1
	}
	var shift func(v row.Value, by int64) row.Value
	switch months := c.kindOf(1) == row.IntervalMonths; {
	case months && t.Kind == row.Time:
		return nil, c.mismatch()
	case months:
		read, write := Env{}.clockReader(t.Kind), Env{}.clockWriter(t)
		shift = func(v row.Value, by int64) row.Value { return write(addMonths(read(v), by)) }
	case t.Kind == row.Date:
		shift = func(v row.Value, by int64) row.Value { return row.IntValue(v.Int() + by/millisPerDay) }
	case t.Kind == row.Time:
		shift = func(v row.Value, by int64) row.Value { return row.IntValue(floorMod(v.Int()+by, millisPerDay)) }
	default:
		shift = raw.AddMillis[row.Value]
	}
	return c.total(t, binary(func(v, by row.Value) (row.Value, error) { return shift(v, sign*by.Int()), nil }))
}

func bindIntervalSum(c *call) (*Expr, error) {
	if c.kindOf(0) != c.kindOf(1) {
		return nil, c.mismatch()
	}
	if c.name == "-" {
		return c.total(c.typeOf(0), binary(func(a, b row.Value) (row.Value, error) { return row.IntValue(a.Int() - b.Int()), nil }))
	}
	return c.total(c.typeOf(0), binary(func(a, b row.Value) (row.Value, error) { return row.IntValue(a.Int() + b.Int()), nil }))
}

// bindScale works on the interval's count of months or milliseconds.
func bindScale(c *call) (*Expr, error) {
	scaled, err := c.Call(c.name, c.widen(c.args[0], typeBigInt), c.args[1])
	if err != nil {
		return nil, err
	}
	return c.Cast(c.widen(scaled, typeBigInt), c.typeOf(0))
}

var clockParts = map[string]func(time.Time) int{
	"HOUR": time.Time.Hour, "MINUTE": time.Time.Minute, "SECOND": time.Time.Second, "NANOSECOND": time.Time.Nanosecond,
	"MILLISECOND": func(t time.Time) int { return t.Nanosecond() / 1e6 },
	"MICROSECOND": func(t time.Time) int { return t.Nanosecond() / 1e3 },
}

var dateParts = map[string]func(time.Time) int{
	"YEAR": time.Time.Year, "DAY": time.Time.Day, "DOY": time.Time.YearDay,
	"MILLENNIUM": func(t time.Time) int { return (t.Year() + 999) / 1000 },
	"CENTURY":    func(t time.Time) int { return (t.Year() + 99) / 100 },
	"DECADE":     func(t time.Time) int { return t.Year() / 10 },
	"QUARTER":    func(t time.Time) int { return (int(t.Month()) + 2) / 3 },
	"MONTH":      func(t time.Time) int { return int(t.Month()) },
	"WEEK":       func(t time.Time) int { _, week := t.ISOWeek(); return week },
	"ISOYEAR":    func(t time.Time) int { year, _ := t.ISOWeek(); return year },
	"DOW":        func(t time.Time) int { return int(t.Weekday()) + 1 },
	"ISODOW":     func(t time.Time) int { return (int(t.Weekday())+6)%7 + 1 },
	"EPOCH":      func(t time.Time) int { return int(t.Unix()) },
}

func bindExtract(c *call) (*Expr, error) {
	part := clockParts[c.symbol(0)]
	if part == nil && c.kindOf(1) != row.Time {
		part = dateParts[c.symbol(0)]
	}
	if part == nil {
		return nil, c.unsupportedUnit(0, 1)
	}
	read := c.clockReader(c.kindOf(1))
	return c.total(typeBigInt, unary(func(v row.Value) (row.Value, error) { return integer(part(read(v))) }))
}

func bindIntervalPart(c *call) (*Expr, error) {
	unit := spans[c.symbol(0)].millis
	if c.kindOf(1) == row.IntervalMonths {
		unit = spans[c.symbol(0)].months
	}
	cycle := map[string]int64{"YEAR": math.MaxInt64, "MONTH": 12, "DAY": math.MaxInt64, "HOUR": 24, "MINUTE": 60, "SECOND": 60, "MILLISECOND": 1000}[c.symbol(0)]
	if unit == 0 || cycle == 0 {
		return nil, c.unsupportedUnit(0, 1)
	}
	return c.total(typeBigInt, unary(func(v row.Value) (row.Value, error) { return row.IntValue(v.Int() / unit % cycle), nil }))
}

// floor starts weeks on Sunday, and centuries and millennia in their year 1.
func (s span) floor(t time.Time) time.Time {
	if s.months == 0 {
		const firstSunday = 3 * millisPerDay
		return time.UnixMilli(t.UnixMilli() - floorMod(t.UnixMilli()-firstSunday, s.millis)).UTC()
	}
	month := int64(t.Year())*12 + int64(t.Month()) - 1
	origin := int64(0)
	if s.months > spans["DECADE"].months {
		origin = 12
	}
	return time.Date(0, time.Month(month-floorMod(month-origin, s.months)+1), 1, 0, 0, 0, 0, time.UTC)
}

// bindCut is FLOOR or CEIL to a unit.
func bindCut(c *call) (*Expr, error) {
	unit, err := c.span(1, 0)
	if err != nil {
		return nil, err
	}
	read, write, up := c.clockReader(c.kindOf(0)), c.clockWriter(c.typeOf(0)), c.name != "FLOOR"
	// For a unit longer than a day, Flink does not look at the time of day.
	byDate := unit.months > 0 || unit.millis > millisPerDay
	return c.total(c.typeOf(0), binary(func(v, _ row.Value) (row.Value, error) {
		t := read(v)
		if byDate {
			t = midnight(t)
		}
		cut := unit.floor(t)
		if up && cut.Before(t) {
			cut = addMonths(cut, unit.months).Add(time.Duration(unit.millis) * time.Millisecond)
		}
		return write(cut), nil
	}))
}

func bindTimestampAdd(c *call) (*Expr, error) {
	unit, err := c.span(0, 2)
	if err != nil {
		return nil, err
	}
	to := c.args[2]
	switch t := to.Type; {
	case t.Kind == row.Date && unit.millis%millisPerDay != 0:
		to = c.widen(to, row.Of(row.Timestamp))
	case t.Kind.IsTimestamp() && unit.millis == 1:
		to = c.widen(to, row.Type{Kind: t.Kind, Precision: max(t.Precision, 3)})
	}
	b := composer{Env: c.Env}
	e := b.call("+", to, b.call("*", Interval(unit.months > 0, unit.months+unit.millis), c.args[1]))
	return e, b.err
}

func bindTimestampDiff(c *call) (*Expr, error) {
	unit, err := c.span(0, 1)
	if err != nil {
		return nil, err
	}
	t, err := c.unify(1, 2)
	if err != nil {
		return nil, err
	}
	read := Env{}.clockReader(t.Kind)
	return c.total(typeInt, strict(func(a operands) (row.Value, error) {
		from, to := read(a[1]), read(a[2])
		if unit.months > 0 {
			return wrap(monthsBetween(from, to)/unit.months, row.Int), nil
		}
		// Flink counts whole seconds, even for a finer unit.
		seconds := (to.UnixMilli() - from.UnixMilli()) / millisPerSecond
		return wrap(seconds*millisPerSecond/unit.millis, row.Int), nil
	}))
}

// monthsBetween is the most months that can be added to the earlier date without passing the later. As in Flink, a month
// is taken off if that lands on the day of to and after its time, even when counting backward.
func monthsBetween(from, to time.Time) int64 {
	months := int64(to.Year()-from.Year())*12 + int64(to.Month()-from.Month())
	switch {
	case months > 0 && addMonths(from, months).Day() > to.Day():
		months--
	case months < 0 && addMonths(to, -months).Day() > from.Day():
		months++
	}
	if moved := addMonths(from, months); moved.After(to) && midnight(moved).Equal(midnight(to)) {
		months--
	}
	return months
}

func midnight(t time.Time) time.Time { return t.Truncate(24 * time.Hour) }
