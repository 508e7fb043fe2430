package row

import (
	"errors"
	"fmt"
	"math"
	"strconv"
	"strings"
	"time"

	"github.com/penstock-go/penstock/internal/format/usual"
)

// ErrRange is wrapped by the error for a number that its type cannot hold.
var ErrRange = errors.New("out of range")

var errSyntax = errors.New("bad syntax")

// Parse reads the text of a value that is neither nested nor an interval. Strings and bytes are taken as they
// are, and share s's memory. Around other values space is ignored.
//
// A BOOLEAN is true, t, yes, y or 1, or their opposites, in any case. A decimal is rounded half up, and
// a time is cut to its precision. A timestamp is a date, then perhaps a space or a T and a time. A TIMESTAMP_LTZ
// is in UTC, unless it ends in an offset such as +01:00; it may end in Z.
func (t Type) Parse(s string) (Value, error) {
	switch t.Kind {
	case Int, BigInt:
		if n, ok := usual.Digits(s); ok && (t.Kind == BigInt || n <= math.MaxInt32) {
			return IntValue(n), nil
		}
	case Timestamp, TimestampLTZ:
		if millis, ok := new(usual.Timestamps).Read(s); ok && (t.Precision >= 3 || millis%1000 == 0) {
			return IntValue(millis), nil
		}
	default:
		if t.Kind.IsString() || t.Kind.IsBytes() {
			return TextValue(s), nil
		}
	}
	v, err := t.parse(strings.TrimSpace(s))
	switch {
	case err == nil:
		return v, nil
	case errors.Is(err, ErrRange) || errors.Is(err, strconv.ErrRange):
		return Value{}, fmt.Errorf("%.80q is %w for %v", s, ErrRange, t.WithNull(true))
	}
	return Value{}, fmt.Errorf("%.80q is not a valid %v", s, t.WithNull(true))
}

func (t Type) parse(s string) (Value, error) {
	switch t.Kind {
	case Boolean:
		switch strings.ToLower(s) {
		case "true", "t", "yes", "y", "1":
			return BoolValue(true), nil
		case "false", "f", "no", "n", "0":
			return BoolValue(false), nil
		}
	case TinyInt, SmallInt, Int, BigInt:
		n, err := strconv.ParseInt(s, 10, t.Kind.Bits())
		return IntValue(n), err
	case Decimal:
		return parseDecimal(s, t.Precision, t.Scale)
	case Float:
		return parseFloat(s, 32)
	case Double:
		return parseFloat(s, 64)
	case Date:
		in := scanner{rest: s}
		day := in.date()
		return IntValue(day.Unix() * 1e3 / millisPerDay), in.end()
	case Time:
		in := scanner{rest: s}
		clock := time.Unix(0, int64(in.clock()))
		return TimeValue(clock, min(t.Precision, 3)), in.end()
	case Timestamp, TimestampLTZ:
		in := scanner{rest: s}
		at := in.date()
		if in.skip(' ') || in.skip('T') {
			at = at.Add(in.clock())
		}
		if t.Kind == TimestampLTZ {
			at = at.Add(-in.offset())
		}
		return TimeValue(at, t.Precision), in.end()
	}
	return Value{}, errSyntax
}

// parseFloat, like Java, takes a number that is too large as infinite.
func parseFloat(s string, size int) (Value, error) {
	f, err := strconv.ParseFloat(s, size)
	if errors.Is(err, strconv.ErrRange) {
		err = nil
	}
	return FloatValue(f), err
}

// scanner reads dates and times, whose parts may lack leading zeros. A failure sticks.
type scanner struct {
	rest   string
	failed bool
}

func (in *scanner) end() error {
	if in.failed || in.rest != "" {
		return errSyntax
	}
	return nil
}

func (in *scanner) skip(c byte) bool {
	found := in.rest != "" && in.rest[0] == c
	if found {
		in.rest = in.rest[1:]
	}
	return found
}

func (in *scanner) need(ok bool) { in.failed = in.failed || !ok }

// number reads up to width digits.
func (in *scanner) number(width, least, most int) (n int) {
	i := 0
	for ; i < width && i < len(in.rest) && in.rest[i]-'0' <= 9; i++ {
		n = n*10 + int(in.rest[i]-'0')
	}
	in.rest = in.rest[i:]
	in.need(i > 0 && least <= n && n <= most)
	return n
}

func (in *scanner) date() time.Time {
	year := in.number(4, 0, 9999)
	in.need(in.skip('-'))
	month := in.number(2, 1, 12)
	in.need(in.skip('-'))
	day := in.number(2, 1, 31)
	t := time.Date(year, time.Month(month), day, 0, 0, 0, 0, time.UTC)
	in.need(day <= 28 || t.Day() == day)
	return t
}

func (in *scanner) hoursAndMinutes() time.Duration {
	hours := in.number(2, 0, 23)
	in.need(in.skip(':'))
	return time.Duration(hours*60+in.number(2, 0, 59)) * time.Minute
}

func (in *scanner) clock() time.Duration {
	d := in.hoursAndMinutes()
	if !in.skip(':') {
		return d
	}
	d += time.Duration(in.number(2, 0, 59)) * time.Second
	if in.skip('.') {
		before := len(in.rest)
		fraction := in.number(MaxFraction, 0, 999_999_999)
		d += time.Duration(int64(fraction) * powersOfTen[MaxFraction-(before-len(in.rest))])
	}
	return d
}

func (in *scanner) offset() time.Duration {
	switch {
	case in.skip('+'):
		return in.hoursAndMinutes()
	case in.skip('-'):
		return -in.hoursAndMinutes()
	}
	in.skip('Z')
	return 0
}
