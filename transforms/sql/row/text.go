package row

import (
	"bytes"
	"math"
	"strconv"
	"time"

	"github.com/penstock-go/penstock/internal/format/usual"
)

const (
	millisPerHour = 3_600_000
	millisPerDay  = 24 * millisPerHour
)

// Format is [Type.AppendText] to a new string, in UTC.
func (t Type) Format(v Value) string { return string(t.AppendText(nil, v, time.UTC)) }

// AppendText appends v as CAST(v AS STRING) writes it, and NULL as that word. A TIMESTAMP_LTZ is read in zone.
func (t Type) AppendText(dst []byte, v Value, zone *time.Location) []byte {
	if v.IsNull() {
		return append(dst, "NULL"...)
	}
	switch t.Kind {
	case Boolean:
		if v.Bool() {
			return append(dst, "TRUE"...)
		}
		return append(dst, "FALSE"...)
	case TinyInt, SmallInt, Int, BigInt:
		return strconv.AppendInt(dst, v.Int(), 10)
	case Decimal:
		return appendDecimal(dst, v)
	case Float:
		return appendFloat(dst, v.Float(), 32)
	case Double:
		return appendFloat(dst, v.Float(), 64)
	case Date:
		return usual.AppendDate(dst, time.UnixMilli(v.Int()*millisPerDay).UTC())
	case Time:
		return appendClock(dst, v.Time(), t.Precision)
	case Timestamp:
		return appendTimestamp(dst, v.Time(), t.Precision)
	case TimestampLTZ:
		return appendTimestamp(dst, v.Time().In(zone), t.Precision)
	case IntervalMonths:
		dst, n := appendSign(dst, v.Int())
		return appendPadded(append(strconv.AppendInt(dst, n/12, 10), '-'), int(n%12), 2)
	case IntervalMillis:
		dst, n := appendSign(dst, v.Int())
		return appendClock(append(strconv.AppendInt(dst, n/millisPerDay, 10), ' '), time.UnixMilli(n).UTC(), 3)
	case Array, Struct:
		return t.appendItems(dst, v, zone)
	case Map, Multiset:
		dst, separator := append(dst, '{'), ""
		for key, value := range v.Entries() {
			dst = append(t.Key.AppendText(append(dst, separator...), key, zone), '=')
			dst, separator = t.Elem.AppendText(dst, value, zone), ", "
		}
		return append(dst, '}')
	}
	return append(dst, v.Text()...)
}

// ItemType returns the type of an ARRAY's elements, or of a ROW's field.
func (t Type) ItemType(index int) Type {
	if t.Kind == Array {
		return *t.Elem
	}
	return t.Fields[index].Type
}

func (t Type) appendItems(dst []byte, v Value, zone *time.Location) []byte {
	brackets := "[]"
	if t.Kind == Struct {
		brackets = "()"
	}
	dst = append(dst, brackets[0])
	for i, item := range v.All() {
		if i > 0 {
			dst = append(dst, ", "...)
		}
		dst = t.ItemType(i).AppendText(dst, item, zone)
	}
	return append(dst, brackets[1])
}

func appendSign(dst []byte, n int64) (_ []byte, magnitude int64) {
	if n < 0 {
		return append(dst, '-'), -n
	}
	return append(dst, '+'), n
}

func appendPadded(dst []byte, n, width int) []byte {
	if n < 0 {
		dst, n = append(dst, '-'), -n
	}
	for ; width > 1 && int64(n) < powersOfTen[width-1]; width-- {
		dst = append(dst, '0')
	}
	return strconv.AppendInt(dst, int64(n), 10)
}

func appendClock(dst []byte, t time.Time, precision int) []byte {
	dst = usual.AppendClock(dst, t)
	if precision == 0 {
		return dst
	}
	return appendPadded(append(dst, '.'), t.Nanosecond()/int(powersOfTen[MaxFraction-precision]), precision)
}

func appendTimestamp(dst []byte, t time.Time, precision int) []byte {
	return appendClock(append(usual.AppendDate(dst, t), ' '), t, precision)
}

// appendFloat writes as Java does: always a fraction, and an exponent outside [0.001, 10,000,000).
func appendFloat(dst []byte, f float64, size int) []byte {
	switch {
	case math.IsNaN(f):
		return append(dst, "NaN"...)
	case math.IsInf(f, 1):
		return append(dst, "Infinity"...)
	case math.IsInf(f, -1):
		return append(dst, "-Infinity"...)
	}
	format := byte('f')
	if magnitude := math.Abs(f); f != 0 && (magnitude < 1e-3 || magnitude >= 1e7) {
		format = 'E'
	}
	var buffer [32]byte
	digits, exponent, hasExponent := bytes.Cut(strconv.AppendFloat(buffer[:0], f, format, -1, size), []byte("E"))
	dst = append(dst, digits...)
	if bytes.IndexByte(digits, '.') < 0 {
		dst = append(dst, ".0"...)
	}
	if !hasExponent {
		return dst
	}
	dst = append(dst, 'E')
	if exponent[0] == '-' {
		dst = append(dst, '-')
	}
	return append(dst, bytes.TrimLeft(exponent[1:], "0")...)
}
