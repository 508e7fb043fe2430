package row

import (
	"encoding/base64"
	"fmt"
	"math"
	"strconv"
	"strings"
	"time"
	"unicode/utf8"

	"github.com/penstock-go/penstock/internal/format/rawjson"
)

// AppendJSON appends v as the results of a query are printed. Numbers keep their SQL text, and those that
// are not finite become strings. Times and timestamps have three digits after the second, or more if the
// value needs them, and a TIMESTAMP_LTZ is in UTC. Intervals are as in ISO 8601, and bytes
// in base64. A ROW, a MAP or a MULTISET is an object.
func (t Type) AppendJSON(dst []byte, v Value) []byte {
	switch k := t.Kind; {
	case v.IsNull():
		return append(dst, "null"...)
	case k == Boolean:
		return strconv.AppendBool(dst, v.Bool())
	case k.IsNumber() && (!k.IsFloat() || math.Abs(v.Float()) <= math.MaxFloat64):
		return t.AppendText(dst, v, time.UTC)
	case k.IsString():
		return appendQuoted(dst, v.Text())
	case k.IsBytes():
		return append(base64.StdEncoding.AppendEncode(append(dst, '"'), []byte(v.Text())), '"')
	case k == IntervalMonths:
		return fmt.Appendf(dst, `"P%dM"`, v.Int())
	case k == IntervalMillis:
		return appendDuration(dst, v.Int())
	case k == Struct:
		return AppendJSON(dst, t.Fields, v.Items())
	case k == Array:
		dst = append(dst, '[')
		for i, item := range v.All() {
			if i > 0 {
				dst = append(dst, ',')
			}
			dst = t.Elem.AppendJSON(dst, item)
		}
		return append(dst, ']')
	case k == Map || k == Multiset:
		dst, separator := append(dst, '{'), ""
		for key, value := range v.Entries() {
			name := t.Key.Format(key)
			if key.IsNull() || t.Key.Kind == Boolean {
				name = strings.ToLower(name)
			}
			dst = append(appendQuoted(append(dst, separator...), name), ':')
			dst, separator = t.Elem.AppendJSON(dst, value), ","
		}
		return append(dst, '}')
	case k == Time || k.IsTimestamp() && v.Text() == "":
		t.Precision = 3
	}
	return append(t.AppendText(append(dst, '"'), v, time.UTC), '"')
}

// AppendJSON appends r as an object keyed by the names of its columns. See [Type.AppendJSON].
func AppendJSON(dst []byte, columns []Column, r Row) []byte {
	dst = append(dst, '{')
	for i := range columns {
		if i > 0 {
			dst = append(dst, ',')
		}
		dst = columns[i].Type.AppendJSON(append(appendQuoted(dst, columns[i].Name), ':'), r[i])
	}
	return append(dst, '}')
}

// appendDuration writes as Java does, with no days and a sign on each part.
func appendDuration(dst []byte, millis int64) []byte {
	dst = append(dst, `"PT`...)
	if hours := millis / millisPerHour; hours != 0 {
		dst = append(strconv.AppendInt(dst, hours, 10), 'H')
	}
	if minutes := millis % millisPerHour / 60_000; minutes != 0 {
		dst = append(strconv.AppendInt(dst, minutes, 10), 'M')
	}
	if rest := millis % 60_000; rest != 0 || millis == 0 {
		dst = append(strconv.AppendFloat(dst, float64(rest)/1e3, 'f', -1, 64), 'S')
	}
	return append(dst, '"')
}

// appendQuoted escapes only what JSON must have escaped, as Flink does and encoding/json does not.
func appendQuoted(dst []byte, s string) []byte {
	dst = append(dst, '"')
	for {
		plain := rawjson.PlainPrefix(s)
		if dst = append(dst, s[:plain]...); plain == len(s) {
			return append(dst, '"')
		}
		r, size := utf8.DecodeRuneInString(s[plain:])
		s = s[plain+size:]
		switch {
		case r >= utf8.RuneSelf:
			dst = utf8.AppendRune(dst, r)
		case r == '\n':
			dst = append(dst, `\n`...)
		case r == '\r':
			dst = append(dst, `\r`...)
		case r == '\t':
			dst = append(dst, `\t`...)
		case r < ' ':
			dst = fmt.Appendf(dst, `\u%04x`, r)
		default:
			dst = append(dst, '\\', byte(r))
		}
	}
}
