package syntax

import (
	"errors"
	"math"
	"slices"
	"strconv"
	"strings"
)

var timeUnits = strings.Fields(`MILLENNIUM CENTURY DECADE YEAR ISOYEAR QUARTER MONTH WEEK DAY DOW ISODOW DOY
	HOUR MINUTE SECOND MILLISECOND MICROSECOND NANOSECOND EPOCH`)

var unitSynonyms = map[string]string{"DAYOFWEEK": "DOW", "DAYOFYEAR": "DOY"}

// intervalField is a unit as part of an interval's text, such as '1 02:03:04.5'.
type intervalField struct {
	months    bool
	size      int64  // in months or milliseconds
	separator string // before the next field
	next      string
}

var intervalFields = map[string]intervalField{
	"YEAR":        {true, 12, "-", "MONTH"},
	"QUARTER":     {months: true, size: 3},
	"MONTH":       {months: true, size: 1},
	"WEEK":        {size: 7 * 86_400_000},
	"DAY":         {false, 86_400_000, " ", "HOUR"},
	"HOUR":        {false, 3_600_000, ":", "MINUTE"},
	"MINUTE":      {false, 60_000, ":", "SECOND"},
	"SECOND":      {size: 1000},
	"MILLISECOND": {size: 1},
}

// unitOf returns the time unit that t spells, or "".
func unitOf(t token) string {
	if unit := unitSynonyms[t.key]; unit != "" {
		return unit
	}
	if unit := strings.TrimSuffix(strings.TrimPrefix(t.key, "SQL_TSI_"), "S"); slices.Contains(timeUnits, unit) {
		return unit
	}
	return ""
}

func (p *parser) timeUnit() *Literal {
	unit := &Literal{p.pos(), Symbol, unitOf(p.peek())}
	if unit.Text == "" {
		panic(p.expected("a unit of time", timeUnits...))
	}
	p.next()
	return unit
}

// atInterval tells an interval from a column that is named interval.
func (p *parser) atInterval() bool {
	if !p.at("INTERVAL") {
		return false
	}
	amount := p.ahead(1)
	if amount.key == "-" || amount.key == "+" {
		amount = p.ahead(2)
	}
	return amount.kind == stringToken || amount.kind == numberToken || amount.key == "(" || unitOf(p.ahead(2)) != ""
}

func (p *parser) interval() Expr {
	pos := p.pos()
	p.next()
	sign := int64(1)
	if p.acceptAny("-", "+") == "-" {
		sign = -1
	}
	if kind := p.peek().kind; kind != stringToken && kind != numberToken {
		defer p.wrap()
		count := p.exprAbove(productLevel)
		unit := intervalFields[p.intervalUnit()]
		return call(pos, "*", count, &Interval{pos, unit.months, sign * unit.size})
	}
	text := p.next().text
	first := p.intervalUnit()
	last, units := first, first
	// Any other TO belongs to a FLOOR or a CEIL around the interval.
	if slices.ContainsFunc(intervalEnds[first], func(unit string) bool { return p.at("TO " + unit) }) {
		p.next()
		last = p.intervalUnit()
		units += " TO " + last
	}
	value, err := intervalValue(text, first, last)
	if err != nil {
		panic(Errorf(pos, "%.40q is not an interval of %s: %w", text, units, err))
	}
	return &Interval{pos, intervalFields[first].months, sign * value}
}

var intervalEnds = map[string][]string{"YEAR": {"MONTH"}, "DAY": {"HOUR", "MINUTE", "SECOND"}, "HOUR": {"MINUTE", "SECOND"}, "MINUTE": {"SECOND"}}

func (p *parser) intervalUnit() string {
	unit := p.timeUnit()
	if _, ok := intervalFields[unit.Text]; !ok {
		panic(Unsupported(unit, "an interval of "+unit.Text))
	}
	if p.at("(") {
		list(p, p.integer) // a precision only limits the digits that Flink accepts
	}
	return unit.Text
}

// intervalValue reads the fields from the unit first down to last.
func intervalValue(text, first, last string) (int64, error) {
	text, negative := strings.CutPrefix(strings.TrimPrefix(strings.TrimSpace(text), "+"), "-")
	total, limit := int64(0), int64(math.MaxInt64/4)
	if intervalFields[first].months {
		limit = math.MaxInt32
	}
	for unit := first; ; {
		field, digits := intervalFields[unit], text
		if unit != last {
			var found bool
			if digits, text, found = strings.Cut(text, field.separator); field.next == "" || !found {
				return 0, errors.New("a field is missing")
			}
		}
		amount, err := fieldValue(digits, unit, limit)
		if err != nil {
			return 0, err
		}
		total += amount
		if unit == last {
			break
		}
		unit, limit = field.next, field.size
	}
	if negative {
		return -total, nil
	}
	return total, nil
}

// fieldValue is what a field adds to its interval, which must be less than limit.
func fieldValue(digits, unit string, limit int64) (int64, error) {
	whole, fraction, hasFraction := strings.Cut(digits, ".")
	if whole == "" || span(whole+fraction, isDigit) < len(whole+fraction) || hasFraction && unit != "SECOND" {
		return 0, errors.New("a field is not a whole number")
	}
	size := intervalFields[unit].size
	n, err := strconv.ParseInt(whole, 10, 64)
	if err != nil || n >= limit/size {
		return 0, errors.New("a field is out of range")
	}
	millis, err := strconv.ParseInt((fraction + "000")[:3], 10, 64)
	return n*size + millis, err
}
