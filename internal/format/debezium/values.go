package debezium

import (
	"cmp"
	"encoding/base64"
	"errors"
	"fmt"
	"math"
	"math/big"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/penstock-go/penstock/internal/format/rawjson"
)

const withSchemas = "set value.converter.schemas.enable=true in Kafka Connect"

// plain returns a value as JSON that a reader of the shape understands. f is nil if the value has no schema.
func (e *Event) plain(value rawjson.Value, f *field, want *Shape) (_ rawjson.Value, err error) {
	if want == nil || want.Kind == Raw || value.IsNull() {
		return value, nil
	}
	var is logical
	if f != nil {
		is = f.logical
	}
	switch first := value[0]; {
	case first == '{' && want.fields != nil:
		text, _, err := want.fields.rewrite(value, func(name string, item rawjson.Value, shape *Shape) (rawjson.Value, error) {
			return e.plain(item, f.member(name), shape)
		})
		return rawjson.Value(text), err
	case first == '[' && want.Kind != Object, first == '{' && want.Kind == Object:
		return rewrite(value, func(name string, item rawjson.Value) rawjson.Value {
			inner, shape := f.member(name), cmp.Or(want.Item, want)
			if first == '{' {
				shape = want.Member(name)
			} else if f != nil {
				inner = f.Items
			}
			item, fault := e.plain(item, inner, shape)
			err = cmp.Or(err, fault)
			return item
		}), err
	case first == '{' && (is.kind == Number || f == nil && want.Kind <= Text):
		return variableDecimal(value, want)
	case first == '"' && is.kind == Number:
		return decimal(value.Text(), is.size, want)
	case first == '"' && is.kind == Bits && want.Kind == Text:
		return bits(value, is.size), nil
	case first == '"':
		return plainText(value, f != nil, want)
	case want.Kind < Text:
		return value, nil
	}
	n, err := strconv.ParseInt(string(value), 10, 64)
	if err != nil {
		return value, nil // It is no count, so the reader is the one to judge it.
	}
	if f == nil {
		if is, err = e.guessUnit(n, want.Kind); err != nil {
			return "", err
		}
	}
	if is.unit == 0 {
		return value, nil
	}
	return moment(n, is, want.Kind)
}

// plainText handles a string that is neither a decimal nor bits by its schema.
func plainText(value rawjson.Value, hasSchema bool, want *Shape) (rawjson.Value, error) {
	switch text := value.Text(); want.Kind {
	case Integer, Number, Float:
		_, notBase64 := base64.StdEncoding.DecodeString(text)
		_, notNumber := strconv.ParseFloat(text, 64)
		// With decimal.handling.mode=string a column of fractions has a point in each value, and one of whole numbers has none.
		if !hasSchema && text != "" && notBase64 == nil && text != "Infinity" && (notNumber != nil || !want.Whole && want.Kind != Integer) {
			return "", fmt.Errorf("%.40s can be a decimal in base64, whose scale only a schema tells; %s, or else set "+
				"decimal.handling.mode=string in the connector, read the column as a string and convert that", value, withSchemas)
		}
		if want.Kind == Float && notNumber == nil {
			return rawjson.Value(text), nil
		}
	case Date, Clock:
		if bare, ok := strings.CutSuffix(string(value), `Z"`); ok {
			return rawjson.Value(bare + `"`), nil
		}
	case Timestamp:
		if text == "infinity" || text == "-infinity" {
			return "", errInfinite
		}
		for _, layout := range []string{time.DateOnly + "Z", time.TimeOnly + "Z"} {
			if !strings.HasSuffix(text, "Z") || strings.Contains(text, "T") {
				break
			}
			if t, err := time.Parse(layout, text); err == nil {
				if t.Year() == 0 {
					t = t.AddDate(1970, 0, 0) // A time of day is on the day that its other forms count from.
				}
				return quoted(t, time.RFC3339Nano), nil
			}
		}
	}
	return value, nil
}

// The seconds of the years 1 to 9999.
const firstSecond, lastSecond = -62135596800, 253402300799

// guessUnit returns what a count without a schema stands for, if that is only one thing.
func (e *Event) guessUnit(n int64, want Kind) (logical, error) {
	// By default these connectors count in milliseconds or microseconds, so a count too large for the first is the second.
	noNanos := slices.Contains([]string{"postgresql", "mysql", "mariadb"}, e.Source.Connector)
	const year2200 = 7258118400
	switch size := math.Abs(float64(n)); {
	case want == Date:
		return logical{kind: Date, unit: day}, nil
	case want == Duration && e.Source.Connector != "" && n != 0: // Without a connector it is Go that has written the count.
	case want != Timestamp && want != Clock:
		return logical{}, nil
	case n == 0, want == Timestamp && size > (lastSecond+1)*1e6, want == Clock && n > day.Microseconds():
		return logical{kind: want, unit: time.Nanosecond}, nil
	case noNanos && (want == Timestamp && size > (lastSecond+1)*1e3 && size < year2200*1e6 || want == Clock && n > day.Milliseconds()):
		return logical{kind: want, unit: time.Microsecond}, nil
	}
	return logical{}, fmt.Errorf("%d can count days, milliseconds, microseconds or nanoseconds, and only a schema tells which; %s, "+
		"or time.precision.mode=isostring in the connector, or read the column as an integer", n, withSchemas)
}

var errInfinite = errors.New("it is infinite, which no date or timestamp can be; read the column as a string")

// moment writes a count of units as a date, time or duration.
func moment(n int64, is logical, want Kind) (rawjson.Value, error) {
	// Postgres has no finite value near the end of the counts' range.
	const infiniteDays, infiniteCount = 2146e6, 9223372036825200000
	if size := math.Abs(float64(n)); is.kind == Date && size > infiniteDays && size <= -math.MinInt32 || is.kind == Timestamp && size >= infiniteCount {
		if want != Text {
			return "", errInfinite
		}
		return rawjson.Value(`"` + strings.Repeat("-", int(uint64(n)>>63)) + `infinity"`), nil
	}
	perSecond := max(int64(time.Second/is.unit), 1)
	seconds, nanos := n/perSecond, n%perSecond*int64(is.unit)
	if is.kind == Date {
		seconds = max(min(n, math.MaxInt32), math.MinInt32) * int64(day/time.Second)
	}
	t := time.Unix(seconds, nanos).UTC()
	switch {
	case want == Duration && (is.kind == Duration || is.kind == Clock):
		if max(seconds, -seconds) >= math.MaxInt64/int64(time.Second) {
			return "", errors.New("it is too long for a time.Duration; read the column as an integer")
		}
		return rawjson.Value(strconv.FormatInt(n*int64(is.unit), 10)), nil
	case is.kind == Duration:
		return rawjson.Value(`"PT` + withPoint(big.NewInt(n), len(strconv.FormatInt(perSecond, 10))-1) + `S"`), nil
	case is.kind == Clock && want != Timestamp:
		// A time of MySQL can be negative or span days, and one of Postgres can be 24:00.
		sign, t := strings.Repeat("-", int(uint64(n)>>63)), time.Unix(max(seconds, -seconds), max(nanos, -nanos)).UTC()
		return rawjson.Value(fmt.Sprintf(`"%s%02d:%s"`, sign, t.Unix()/3600, t.Format("04:05.999999999"))), nil
	case want != Text && (t.Unix() < firstSecond || t.Unix() > lastSecond):
		return "", fmt.Errorf("%d stands for a time outside the years 1 to 9999; read the column as a string or an integer", n)
	case want == Timestamp:
		return quoted(t, time.RFC3339Nano), nil
	case is.kind == Date:
		return quoted(t, time.DateOnly), nil
	}
	return quoted(t, time.DateTime+".999999999"), nil
}

func quoted(t time.Time, layout string) rawjson.Value {
	return rawjson.Value(append(t.AppendFormat(append(make([]byte, 0, 40), '"'), layout), '"'))
}

// variableDecimal reads a decimal that brings its own scale, and leaves any other object as it is.
func variableDecimal(object rawjson.Value, want *Shape) (rawjson.Value, error) {
	var scale, digits rawjson.Value
	for name, value := range object.Members() {
		switch name {
		case "scale":
			scale = value
		case "value":
			digits = value
		}
	}
	if scale == "" || digits == "" {
		return object, nil
	}
	return decimal(digits.Text(), int(integer(scale)), want)
}

// maxDigits is above what Postgres allows on either side of the point.
const maxDigits = 1 << 18

// decimal reads an integer in two's complement, with so many of its digits after the point.
func decimal(encoded string, scale int, want *Shape) (rawjson.Value, error) {
	data, err := base64.StdEncoding.DecodeString(encoded)
	if err != nil || len(data) > maxDigits || scale > maxDigits || scale < -maxDigits {
		return "", fmt.Errorf("%.40q is not a decimal in base64, with a scale that a database can have", encoded)
	}
	n := new(big.Int).SetBytes(data)
	if len(data) > 0 && data[0] >= 0x80 {
		n.Sub(n, new(big.Int).Lsh(big.NewInt(1), uint(8*len(data))))
	}
	text := withPoint(n, scale)
	if whole, fraction, _ := strings.Cut(text, "."); want.Kind == Integer && strings.Trim(fraction, "0") == "" {
		text = whole
	} else if want.Kind == Integer {
		return "", fmt.Errorf("%.40s is not a whole number; read the column as a decimal, a float or a string", text)
	}
	if want.Kind >= Numeral {
		text = `"` + text + `"`
	}
	return rawjson.Value(text), nil
}

// withPoint writes n × 10^-scale.
func withPoint(n *big.Int, scale int) string {
	if scale <= 0 {
		return n.String() + strings.Repeat("0", -scale*n.Sign()*n.Sign())
	}
	digits, _ := strings.CutPrefix(n.String(), "-")
	digits = strings.Repeat("0", max(scale+1-len(digits), 0)) + digits
	return strings.Repeat("-", -min(n.Sign(), 0)) + digits[:len(digits)-scale] + "." + digits[len(digits)-scale:]
}

// bits writes a string of bits, which comes as a little-endian number without its leading zeros.
func bits(value rawjson.Value, length int) rawjson.Value {
	data, err := base64.StdEncoding.DecodeString(value.Text())
	if err != nil {
		return value
	}
	if length > maxDigits { // It varies.
		length = 0
	}
	slices.Reverse(data)
	return rawjson.Value(fmt.Sprintf(`"%0*b"`, max(length, 0), new(big.Int).SetBytes(data)))
}
