package row

import (
	"cmp"
	"math"
	"slices"
	"strings"
	"time"
)

// Row is the values of a row, by column.
type Row []Value

// Value is one SQL value. The zero Value is NULL. Two values of one type are == exactly when they are the
// same value; all NaNs are the same, and -0 is not +0 (as it is for [Compare] and in a [Key]).
//
// A method that reads a value expects one of the matching [Kind], and gives a zero for NULL.
type Value struct{ cell }

// cell has exported fields so that a coder can be derived from it. Value's methods of the same names hide
// them. Within one type, field-by-field order is SQL's order.
type cell struct {
	IsNull tag
	Int    int64
	Text   string
}

// A tag tells how a value is held. A decimal's tag includes its scale.
type tag uint8

const (
	tagNull tag = iota
	tagInt
	tagFloat
	tagText
	tagNested
	tagDecimal
)

func (v Value) tag() tag { return v.cell.IsNull }

// IsNull reports whether v is NULL.
func (v Value) IsNull() bool { return v.tag() == tagNull }

// BoolValue returns a BOOLEAN.
func BoolValue(b bool) Value {
	if b {
		return IntValue(1)
	}
	return IntValue(0)
}

// Bool reports whether v is TRUE.
func (v Value) Bool() bool { return v.cell.Int != 0 }

// IntValue returns an integer, or a date, time, timestamp or interval in the unit that its [Kind] names.
func IntValue(n int64) Value { return Value{cell{IsNull: tagInt, Int: n}} }

// Int undoes [IntValue]. It rounds a timestamp down to the millisecond.
func (v Value) Int() int64 { return v.cell.Int }

// FloatValue returns a DOUBLE, or a FLOAT if f is a float32.
func FloatValue(f float64) Value {
	if math.IsNaN(f) {
		f = math.NaN()
	}
	return Value{cell{IsNull: tagFloat, Int: flipNegative(int64(math.Float64bits(f)))}}
}

// Float undoes [FloatValue].
func (v Value) Float() float64 { return math.Float64frombits(uint64(flipNegative(v.cell.Int))) }

// flipNegative makes the bits of floats sort as the floats do, and is its own inverse.
func flipNegative(bits int64) int64 { return bits ^ int64(uint64(bits>>63)>>1) }

// Unsigned turns -0 into +0, so that == agrees with [Compare]. It leaves any other value as it is.
func (v Value) Unsigned() Value {
	if v.tag() == tagFloat && v.cell.Int == -1 {
		v.cell.Int = 0
	}
	return v
}

// TextValue returns a string of characters, in UTF-8, or of bytes.
func TextValue(s string) Value { return Value{cell{IsNull: tagText, Text: s}} }

// Text undoes [TextValue].
func (v Value) Text() string { return v.cell.Text }

// TimeValue returns the TIMESTAMP_LTZ of t's instant, which is also the TIMESTAMP of its reading in UTC.
// It keeps the given number of digits after the second.
func TimeValue(t time.Time, precision int) Value {
	nanos := int64(t.Nanosecond())
	nanos -= nanos % powersOfTen[MaxFraction-precision]
	v := IntValue(t.Unix()*1e3 + nanos/1e6)
	if rest := nanos % 1e6; rest != 0 {
		v.cell.Text = string([]byte{byte(rest >> 16), byte(rest >> 8), byte(rest)})
	}
	return v
}

// Time returns a timestamp, in UTC.
func (v Value) Time() time.Time {
	t := time.UnixMilli(v.cell.Int).UTC()
	if rest := v.cell.Text; rest != "" {
		return t.Add(time.Duration(rest[0])<<16 | time.Duration(rest[1])<<8 | time.Duration(rest[2]))
	}
	return t
}

// AddMillis returns a timestamp that is later by so many milliseconds.
func (v Value) AddMillis(millis int64) Value {
	v.cell.Int += millis
	return v
}

// Clone returns v with memory of its own. A value may be cut from a larger block, which keeping it would keep too.
func (v Value) Clone() Value {
	v.cell.Text = strings.Clone(v.cell.Text)
	return v
}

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
		if a.tag() >= tagDecimal && b.tag() >= tagDecimal {
			return compareDecimals(a, b)
		}
		return cmp.Compare(a.tag(), b.tag())
	}
	if a.cell.Int != b.cell.Int {
		return cmp.Compare(a.Unsigned().cell.Int, b.Unsigned().cell.Int)
	}
	return strings.Compare(a.cell.Text, b.cell.Text)
}

// Compare orders rows column by column.
func (r Row) Compare(other Row) int { return slices.CompareFunc(r, other, Compare) }
