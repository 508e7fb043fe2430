package saved

import (
	"encoding/base64"
	"encoding/hex"
	"math"
	"strconv"
	"strings"
	"time"

	"github.com/penstock-go/penstock/transforms/sql/row"
)

const (
	millisPerHour = 3_600_000
	millisPerDay  = 24 * millisPerHour
)

// plain encodes a value without its type.
func plain(v row.Value, t row.Type) string {
	n, sign := max(v.Int(), -v.Int()), either(v.Int() < 0, "-", "+")
	switch k := t.Kind; {
	case v.IsNull():
		return "NULL"
	case k == row.Boolean:
		return either(v.Bool(), "TRUE", "FALSE")
	case k.IsInteger():
		return decimal(v.Int())
	case k == row.Decimal:
		digits, negative := strings.CutPrefix(v.BigUnscaled().Text(10), "-")
		digits = padded(digits, v.Scale()+1)
		point := len(digits) - v.Scale()
		return onlyIf(negative, "-") + digits[:point] + onlyIf(v.Scale() > 0, ".") + digits[point:]
	case k == row.Float:
		return float(v.Float(), 32)
	case k == row.Double:
		return float(v.Float(), 64)
	case k == row.Date:
		return instant(time.UnixMilli(v.Int()*millisPerDay), time.DateOnly, 0)
	case k == row.Time:
		return instant(v.Time(), time.TimeOnly, t.Precision)
	case k.IsTimestamp():
		return instant(v.Time(), time.DateTime, t.Precision)
	case k == row.IntervalMonths:
		return sign + decimal(n/12) + "-" + padded(decimal(n%12), 2)
	case k == row.IntervalMillis:
		return sign + decimal(n/millisPerDay) + " " + instant(time.UnixMilli(n), time.TimeOnly, 3)
	case k == row.Array || k == row.Struct:
		var items []string
		for i, item := range v.All() {
			items = append(items, plain(item, t.ItemType(i)))
		}
		return either(k == row.Array, "[", "(") + strings.Join(items, ", ") + either(k == row.Array, "]", ")")
	case k.IsNested():
		var entries []string
		for key, value := range v.Entries() {
			entries = append(entries, plain(key, *t.Key)+"="+plain(value, *t.Elem))
		}
		return "{" + strings.Join(entries, ", ") + "}"
	}
	return v.Text()
}

func padded(digits string, width int) string {
	return strings.Repeat("0", max(width-len(digits), 0)) + digits
}

// instant writes t in UTC, with so many digits after the second.
func instant(t time.Time, layout string, digits int) string {
	return t.UTC().Format(layout + onlyIf(digits > 0, "."+strings.Repeat("0", digits)))
}

// float writes the fewest digits that tell f, always with a fraction, and with an exponent outside [0.001, 10,000,000).
func float(f float64, bits int) string {
	format := byte('f')
	switch magnitude := math.Abs(f); {
	case math.IsNaN(f):
		return "NaN"
	case math.IsInf(f, 0):
		return onlyIf(f < 0, "-") + "Infinity"
	case f != 0 && (magnitude < 1e-3 || magnitude >= 1e7):
		format = 'E'
	}
	digits, exponent, hasExponent := strings.Cut(strconv.FormatFloat(f, format, -1, bits), "E")
	digits += onlyIf(!strings.Contains(digits, "."), ".0")
	if hasExponent {
		digits += "E" + onlyIf(exponent[0] == '-', "-") + strings.TrimLeft(exponent[1:], "0")
	}
	return digits
}

// nested encodes an ARRAY, a ROW, a MAP or a MULTISET, or a value within one, as JSON.
func nested(v row.Value, t row.Type) string {
	var items []string
	switch k := t.Kind; {
	case v.IsNull() || k == row.Boolean:
		return strings.ToLower(plain(v, t))
	case k.IsNumber() && (!k.IsFloat() || math.Abs(v.Float()) <= math.MaxFloat64):
		return plain(v, t)
	case k.IsBytes():
		return quoted(base64.StdEncoding.EncodeToString([]byte(v.Text())))
	case k == row.IntervalMonths:
		return quoted("P" + decimal(v.Int()) + "M")
	case k == row.IntervalMillis:
		hours, minutes, millis := v.Int()/millisPerHour, v.Int()%millisPerHour/60_000, v.Int()%60_000
		return quoted("PT" + onlyIf(hours != 0, decimal(hours)+"H") + onlyIf(minutes != 0, decimal(minutes)+"M") +
			onlyIf(millis != 0 || v.Int() == 0, strconv.FormatFloat(float64(millis)/1e3, 'f', -1, 64)+"S"))
	case k == row.Array:
		for _, item := range v.All() {
			items = append(items, nested(item, *t.Elem))
		}
		return "[" + strings.Join(items, ",") + "]"
	case k == row.Struct:
		for i, item := range v.All() {
			items = append(items, quoted(t.Fields[i].Name)+":"+nested(item, t.Fields[i].Type))
		}
		return "{" + strings.Join(items, ",") + "}"
	case k.IsNested():
		for key, value := range v.Entries() {
			name := plain(key, *t.Key)
			if key.IsNull() || t.Key.Kind == row.Boolean {
				name = strings.ToLower(name)
			}
			items = append(items, quoted(name)+":"+nested(value, *t.Elem))
		}
		return "{" + strings.Join(items, ",") + "}"
	case k == row.Time || k.IsTimestamp() && v.Time().Nanosecond()%1e6 == 0:
		t.Precision = 3
	}
	return quoted(plain(v, t))
}

var escapes = map[rune]string{'\n': `\n`, '\r': `\r`, '\t': `\t`, '"': `\"`, '\\': `\\`}

// quoted escapes only what a string of JSON must have escaped.
func quoted(s string) string {
	out := []byte(`"`)
	for _, r := range s {
		switch {
		case escapes[r] != "":
			out = append(out, escapes[r]...)
		case r < ' ':
			out = hex.AppendEncode(append(out, `\u00`...), []byte{byte(r)})
		default:
			out = append(out, string(r)...)
		}
	}
	return string(out) + `"`
}
