package row

import (
	"cmp"
	"math"
	"slices"
	"strings"
	"time"

	"github.com/penstock-go/penstock/internal/sql/raw"
)

// Row is the values of a row, by column.
type Row []Value

// Value is one SQL value. The zero Value is NULL. Two values of one type are == exactly when they are the
// same value; all NaNs are the same, and -0 is not +0 (as it is for [Compare] and in a [Key]).
//
// A method that reads a value expects one of the matching [Kind], and gives a zero for NULL.
type Value raw.Value

func valueOf(tag raw.Tag, n int64, text string) Value { return Value(raw.Of(tag, n, text)) }

func (v Value) tag() raw.Tag { return raw.Value(v).IsNull }

// IsNull reports whether v is NULL.
func (v Value) IsNull() bool { return v.tag() == raw.Null }

// BoolValue returns a BOOLEAN.
func BoolValue(b bool) Value {
	if b {
		return IntValue(1)
	}
	return IntValue(0)
}

// Bool reports whether v is TRUE.
func (v Value) Bool() bool { return v.Int() != 0 }

// IntValue returns an integer, or a date, time, timestamp or interval in the unit that its [Kind] names.
func IntValue(n int64) Value { return valueOf(raw.Int, n, "") }

// Int undoes [IntValue]. It rounds a timestamp down to the millisecond.
func (v Value) Int() int64 { return raw.Value(v).Int }

// FloatValue returns a DOUBLE, or a FLOAT if f is a float32.
func FloatValue(f float64) Value {
	if math.IsNaN(f) {
		f = math.NaN()
	}
	return valueOf(raw.Float, flipNegative(int64(math.Float64bits(f))), "")
}

// Float undoes [FloatValue].
func (v Value) Float() float64 { return math.Float64frombits(uint64(flipNegative(v.Int()))) }

// flipNegative makes the bits of floats sort as the floats do, and is its own inverse.
func flipNegative(bits int64) int64 { return bits ^ int64(uint64(bits>>63)>>1) }

// TextValue returns a string of characters, in UTF-8, or of bytes.
func TextValue(s string) Value { return valueOf(raw.Text, 0, s) }

// Text undoes [TextValue].
func (v Value) Text() string { return raw.Value(v).Text }

// TimeValue returns the TIMESTAMP_LTZ of t's instant, which is also the TIMESTAMP of its reading in UTC.
// It keeps the given number of digits after the second.
func TimeValue(t time.Time, precision int) Value {
	nanos := int64(t.Nanosecond())
	nanos -= nanos % powersOfTen[MaxFraction-precision]
	var finer string
	if rest := nanos % 1e6; rest != 0 {
		finer = string([]byte{byte(rest >> 16), byte(rest >> 8), byte(rest)})
	}
	return valueOf(raw.Int, t.Unix()*1e3+nanos/1e6, finer)
}

// Time returns a timestamp, in UTC.
func (v Value) Time() time.Time {
	t := time.UnixMilli(v.Int()).UTC()
	if rest := v.Text(); rest != "" {
		return t.Add(time.Duration(rest[0])<<16 | time.Duration(rest[1])<<8 | time.Duration(rest[2]))
	}
	return t
}

// Clone returns v with memory of its own. A value may be cut from a larger block, which keeping it would keep too.
func (v Value) Clone() Value { return valueOf(v.tag(), v.Int(), strings.Clone(v.Text())) }

// Clone returns a copy of r that shares no memory with it: see [Value.Clone].
func (r Row) Clone() Row {
	copied := make(Row, len(r))
	for i, v := range r {
		copied[i] = v.Clone()
	}
	return copied
}

// Compare orders two values of one type, or two decimals. NULL comes first and NaN last, strings go by their
// bytes, and nested values item by item.
func Compare(a, b Value) int {
	if a.tag() != b.tag() {
		if a.tag() >= raw.Decimal && b.tag() >= raw.Decimal {
			return compareDecimals(a, b)
		}
		return cmp.Compare(a.tag(), b.tag())
	}
	if a.Int() != b.Int() {
		return cmp.Compare(raw.Unsigned(a).Int(), raw.Unsigned(b).Int())
	}
	return strings.Compare(a.Text(), b.Text())
}

// Compare orders rows column by column.
func (r Row) Compare(other Row) int { return slices.CompareFunc(r, other, Compare) }
