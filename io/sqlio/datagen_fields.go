package sqlio

import (
	"math"
	"math/rand/v2"
	"strconv"
	"time"

	"github.com/penstock-go/penstock/transforms/sql/connector"
	"github.com/penstock-go/penstock/transforms/sql/row"
)

// maxGenerated bounds the bytes and items of one generated value.
const maxGenerated = 1 << 20

// field gives a column's value in the row of a number.
type field func(number int64, now time.Time) row.Value

// newField reads the options under prefix. It also returns how many rows the field has values for.
func newField(o *connector.Options, prefix string, t row.Type) (f field, rows int64) {
	if o.OneOf(prefix+".kind", "random", "random", "sequence") == "random" {
		return randomField(o, prefix, t, maxGenerated), endless
	}
	if !t.Kind.IsNumber() && !t.Kind.IsString() {
		o.Refuse(prefix+".kind", "is sequence, which is for numbers and strings, and the column is %v", t)
	}
	o.Required(prefix + ".start")
	o.Required(prefix + ".end")
	start, end := o.Int(prefix+".start", 0), o.Int(prefix+".end", 0)
	for _, bound := range []string{".start", ".end"} {
		parsedOption(o, prefix+bound, t, row.Value{})
	}
	if end < start {
		o.Refuse(prefix+".end", "is less than the start")
	}
	rows = end - start + 1
	if rows <= 0 {
		rows = endless
	}
	if t.Kind.IsInteger() {
		return func(number int64, _ time.Time) row.Value { return row.IntValue(start + number) }, rows
	}
	return func(number int64, _ time.Time) row.Value {
		v, _ := t.Parse(strconv.FormatInt(start+number, 10)) // Both ends fit.
		return v
	}, rows
}

func parsedOption(o *connector.Options, key string, t row.Type, fallback row.Value) row.Value {
	text, given := o.Lookup(key)
	if !given {
		return fallback
	}
	v, err := t.Parse(text)
	if err != nil {
		o.Refuse(key, "does not fit its column: %v", err)
		return fallback
	}
	return v
}

// randomField makes values of at most room bytes or items.
func randomField(o *connector.Options, prefix string, t row.Type, room int64) field {
	f := randomValues(o, prefix, t, room)
	if t.NotNull {
		return f
	}
	rate := parsedOption(o, prefix+".null-rate", row.Of(row.Double), row.FloatValue(0)).Float()
	if !(rate >= 0 && rate <= 1) {
		o.Refuse(prefix+".null-rate", "must be from 0 to 1")
	}
	if rate == 0 {
		return f
	}
	return func(number int64, now time.Time) row.Value {
		if randomFraction() < rate {
			return row.Value{}
		}
		return f(number, now)
	}
}

func randomFraction() float64 { return rand.Float64() }

// randomIn includes both ends.
func randomIn(least, most int64) int64 {
	if count := uint64(most-least) + 1; count != 0 {
		return least + int64(rand.Uint64N(count))
	}
	return int64(rand.Uint64())
}

func randomValues(o *connector.Options, prefix string, t row.Type, room int64) field {
	const day = 24 * time.Hour
	switch k := t.Kind; {
	case k == row.Boolean:
		return func(int64, time.Time) row.Value { return row.BoolValue(randomIn(0, 1) == 1) }
	case k.IsNumber():
		return randomNumbers(o, prefix, t)
	case k.IsString() || k.IsBytes():
		return randomText(o, prefix, t, room)
	case k == row.Date:
		return func(_ int64, now time.Time) row.Value { return row.IntValue(now.UnixMilli() / day.Milliseconds()) }
	case k == row.Time:
		return func(_ int64, now time.Time) row.Value {
			return row.IntValue(row.TimeValue(now, min(t.Precision, 3)).Int() % day.Milliseconds())
		}
	case k.IsTimestamp():
		past := int64(o.Duration(prefix+".max-past", 0))
		return func(_ int64, now time.Time) row.Value {
			return row.TimeValue(now.Add(-time.Duration(randomIn(0, past))), min(t.Precision, 3))
		}
	}
	return randomNested(o, prefix, t, room)
}

func randomNumbers(o *connector.Options, prefix string, t row.Type) field {
	var least, most row.Value
	switch k := t.Kind; {
	case k.IsInteger():
		least, most = row.IntValue(-1<<(k.Bits()-1)), row.IntValue(1<<(k.Bits()-1)-1)
	case k == row.Decimal:
		const wordDigits = 18
		least, most = row.DecimalValue(0, t.Scale), row.DecimalValue(int64(math.Pow10(min(t.Precision, wordDigits)))-1, t.Scale)
	case k == row.Float:
		least, most = row.FloatValue(0), row.FloatValue(math.MaxFloat32)
	default:
		least, most = row.FloatValue(0), row.FloatValue(math.MaxFloat64)
	}
	least, most = parsedOption(o, prefix+".min", t, least), parsedOption(o, prefix+".max", t, most)
	if row.Compare(least, most) > 0 {
		o.Refuse(prefix+".max", "is less than the least value, %s", t.Format(least))
	}
	if t.Kind.IsFloat() {
		return func(int64, time.Time) row.Value {
			share := randomFraction()
			f := min(max(least.Float()*(1-share)+most.Float()*share, least.Float()), most.Float())
			if t.Kind == row.Float {
				f = float64(float32(f))
			}
			return row.FloatValue(f)
		}
	}
	low, lowFits := least.Unscaled()
	high, highFits := most.Unscaled()
	if !lowFits || !highFits {
		o.Refuse(prefix+".max", "and the least value must have at most 18 digits, with those after the point")
	}
	if t.Kind == row.Decimal {
		return func(int64, time.Time) row.Value { return row.DecimalValue(randomIn(low, high), t.Scale) }
	}
	return func(int64, time.Time) row.Value { return row.IntValue(randomIn(low, high)) }
}

func randomText(o *connector.Options, prefix string, t row.Type, room int64) field {
	longest := int64(t.Precision)
	if t.Precision == row.MaxLength {
		longest = 100
	}
	longest = min(longest, room)
	shortest := longest
	if t.Kind == row.VarChar || t.Kind == row.VarBinary {
		longest = between(o, prefix+".length", longest, 0, min(int64(t.Precision), room))
		shortest = longest
		if o.Bool(prefix+".var-len", false) {
			shortest = min(1, longest)
		}
	}
	return func(int64, time.Time) row.Value {
		text := make([]byte, randomIn(shortest, longest))
		for i := range text {
			text[i] = byte(randomIn(0, math.MaxUint8))
			if t.Kind.IsString() {
				text[i] = "0123456789abcdef"[text[i]%16]
			}
		}
		return row.TextValue(string(text))
	}
}

func randomNested(o *connector.Options, prefix string, t row.Type, room int64) field {
	var parts []field
	length := int64(1)
	if t.Kind != row.Struct {
		length = between(o, prefix+".length", min(3, room), 0, room)
		room /= max(length, 1)
	}
	switch t.Kind {
	case row.Struct:
		for _, f := range t.Fields {
			parts = append(parts, randomField(o, prefix+"."+f.Name, f.Type, room))
		}
	case row.Array:
		parts = []field{randomField(o, prefix+".element", *t.Elem, room)}
	case row.Map:
		parts = []field{randomField(o, prefix+".key", *t.Key, room), randomField(o, prefix+".value", *t.Elem, room)}
	default:
		parts = []field{randomField(o, prefix+".element", *t.Key, room), func(int64, time.Time) row.Value { return row.IntValue(1) }}
	}
	return func(number int64, now time.Time) row.Value {
		var items row.Row
		for range length {
			for _, part := range parts {
				items = append(items, part(number, now))
			}
		}
		if t.Key == nil {
			return row.ListValue(items...)
		}
		entries := make([]row.Entry, length)
		for i := range entries {
			entries[i] = row.Entry{Key: items[2*i], Value: items[2*i+1]}
		}
		return row.MapValue(entries...)
	}
}
