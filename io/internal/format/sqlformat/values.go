package sqlformat

import (
	"encoding/base64"
	"errors"
	"fmt"
	"strconv"
	"strings"
	"time"
	"unicode/utf8"

	"github.com/penstock-go/penstock/internal/format/usual"
	"github.com/penstock-go/penstock/io/internal/format"
	"github.com/penstock-go/penstock/transforms/sql/row"
)

// scalar reads the text of a value that is not nested.
func (b *rowBuilder) scalar(t *row.Type, text string) row.Value {
	switch {
	case t.Kind.IsString() && !utf8.ValidString(text):
		return b.spoil(b.remedies.NotUTF8())
	case t.Kind.IsString():
		return row.TextValue(text)
	case t.Kind.IsBytes():
		decoded, err := base64.StdEncoding.DecodeString(text)
		if err != nil {
			return b.spoil(fmt.Errorf("%s is not base64", format.Quote(text)))
		}
		return row.TextValue(string(decoded))
	}
	text = strings.TrimSpace(text)
	kind, spelled := format.Text, text
	switch {
	case t.Kind == row.Date || t.Kind == row.Time || t.Kind.IsTimestamp():
		return b.moment(t, text)
	case t.Kind == row.IntervalMillis || t.Kind == row.IntervalMonths:
		if v, ok := interval(t, text); ok {
			return v
		}
	case t.Kind == row.Boolean:
		kind = format.Boolean
	case t.Kind.IsInteger():
		kind = format.Integer
		spelled, _ = b.notation.Whole(text)
	default:
		kind = format.Fraction
		spelled, _ = b.notation.Number(text)
	}
	v, err := t.Parse(spelled)
	switch {
	case err == nil:
		return v
	case kind == format.Text || errors.Is(err, row.ErrRange):
		return b.spoil(err)
	}
	return b.spoil(fmt.Errorf("%s is not a valid %v: it is %s", format.Quote(text), t.WithNull(true), b.remedies.Explain(text, kind, b.notation)))
}

// moment reads a date, a time of day or a timestamp.
func (b *rowBuilder) moment(t *row.Type, text string) row.Value {
	at, ok := b.layouts.parse(t.Kind, text)
	if !ok {
		if v, usual := usualMoment(t, text); usual {
			return v
		} else if t.Kind != row.Time {
			at, ok = format.Time(text, time.UTC)
		}
	}
	const day = 24 * 60 * 60
	var advice string
	switch _, offset := at.Zone(); {
	case !ok && b.layouts[t.Kind] != nil:
		advice = "not a date or time that fits the table's pattern, in which yyyy takes four digits; " + b.remedies.NotData()
	case !ok && t.Kind == row.Time:
		advice = "not a time of day such as 15:04:05; " + b.remedies.TimeLayout
	case !ok:
		advice = b.remedies.Explain(text, format.Moment, b.notation)
	case offset != 0 && t.Kind != row.TimestampLTZ:
		advice = "a time with an offset; declare the column TIMESTAMP_LTZ"
	case t.Kind != row.Date:
		return row.TimeValue(at, t.Precision)
	case at.Unix()%day != 0 || at.Nanosecond() != 0:
		advice = "a date with a time of day; declare the column TIMESTAMP"
	default:
		return row.IntValue(at.Unix() / day)
	}
	return b.spoil(fmt.Errorf("%s is not a valid %v: it is %s", format.Quote(text), t.WithNull(true), advice))
}

// usualMoment reads the forms that Type.Parse is quick for. It must not get others: it takes 01-02-24 for a day of the year 1.
func usualMoment(t *row.Type, text string) (v row.Value, ok bool) {
	if n := len(text); t.Kind == row.Time || (n == len(time.DateOnly) || n == len(time.DateTime) || n == len(time.DateTime+".000")) && text[4] == '-' {
		v, err := t.Parse(text)
		return v, err == nil
	}
	return v, false
}

// interval reads the forms of ISO 8601 that intervals are written in.
func interval(t *row.Type, text string) (row.Value, bool) {
	if t.Kind == row.IntervalMonths {
		months, err := strconv.ParseInt(strings.Trim(text, "PM"), 10, 32)
		return row.IntValue(months), err == nil && text == fmt.Sprintf("P%dM", months)
	}
	// Each part has the sign, as in PT-1M-5S.
	parts, iso := strings.CutPrefix(text, "PT")
	d, err := time.ParseDuration(strings.ToLower(strings.ReplaceAll(parts, "-", "")))
	if strings.HasPrefix(parts, "-") {
		d = -d
	}
	return row.IntValue(d.Milliseconds()), iso && err == nil
}

// AppendStored writes a value that is not nested or NULL as files and the names of folders hold it. between parts the date from the time.
func AppendStored(text []byte, t *row.Type, v row.Value, between string) []byte {
	switch {
	case t.Kind.IsInteger():
		return strconv.AppendInt(text, v.Int(), 10)
	case t.Kind == row.Boolean:
		return t.AppendJSON(text, v)
	case t.Kind.IsBytes():
		return base64.StdEncoding.AppendEncode(text, []byte(v.Text()))
	case t.Kind == row.Time:
		return usual.AppendFraction(usual.AppendClock(text, v.Time()), v.Time())
	case t.Kind.IsTimestamp():
		at := v.Time()
		text = usual.AppendFraction(usual.AppendClock(append(usual.AppendDate(text, at), between...), at), at)
		if t.Kind == row.TimestampLTZ {
			text = append(text, 'Z')
		}
		return text
	}
	return t.AppendText(text, v, time.UTC)
}
