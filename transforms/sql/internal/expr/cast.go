package expr

import (
	"errors"
	"fmt"
	"math"
	"strings"
	"unicode/utf8"

	"github.com/penstock-go/penstock/internal/sql/raw"
	"github.com/penstock-go/penstock/transforms/sql/internal/decimal"
	"github.com/penstock-go/penstock/transforms/sql/row"
)

// Cast is CAST(e AS to). It ignores the nullability of to, and returns e itself if that has the type already.
func (env Env) Cast(e *Expr, to row.Type) (*Expr, error) {
	convert, err := env.checkedConversion(e.Type, to)
	if err != nil {
		return nil, err
	}
	return converted(OpCast, e, to, convert), nil
}

// TryCast is [Env.Cast] that gives NULL for a value that does not convert.
func (env Env) TryCast(e *Expr, to row.Type) (*Expr, error) {
	convert, err := env.checkedConversion(e.Type, to)
	if err != nil {
		return nil, err
	}
	return converted(OpTryCast, e, to, trying(convert)), nil
}

func trying(convert conversion) conversion {
	return func(v row.Value) (row.Value, error) {
		if v, err := convert(v); err == nil || errors.Is(err, raw.ErrTooLarge) {
			return v, err
		}
		return null, nil
	}
}

// A conversion is given no NULL.
type conversion func(row.Value) (row.Value, error)

func unchanged(v row.Value) (row.Value, error) { return v, nil }

func converted(op string, e *Expr, to row.Type, convert conversion) *Expr {
	if e.Type.WithNull(true).String() == to.WithNull(true).String() {
		return e
	}
	to.NotNull = e.Type.NotNull && op != OpTryCast && (to.Kind != row.Decimal || holdsAll(to, e.Type))
	return (&Expr{Op: op, Type: to, Args: []*Expr{e}, link: unary(convert)}).folded()
}

// holdsAll reports whether no value of a type overflows a decimal.
func holdsAll(to, from row.Type) bool {
	from = asDecimal(from)
	return from.Kind == row.Decimal && from.Scale <= to.Scale && from.Precision-from.Scale <= to.Precision-to.Scale
}

func (env Env) checkedConversion(from, to row.Type) (conversion, error) {
	if convert := env.conversion(from, to); convert != nil {
		return convert, nil
	}
	hint := ""
	switch {
	case from.Kind.IsNumber() && to.Kind.IsTimestamp():
		hint = "; use TO_TIMESTAMP_LTZ(number, precision)"
	case from.Kind.IsTimestamp() && to.Kind.IsNumber():
		hint = "; use EXTRACT(EPOCH FROM timestamp)"
	}
	return nil, fmt.Errorf("cannot cast %v to %v%s", from.WithNull(true), to.WithNull(true), hint)
}

// conversion returns nil if there is none.
func (env Env) conversion(from, to row.Type) conversion {
	switch source, target := from.Kind, to.Kind; {
	case source == row.Null || from.Same(to), target == row.VarChar && source.IsString() && from.Precision <= to.Precision:
		return unchanged
	case target.IsString():
		return env.toString(from, to)
	case target.IsBytes() && (source.IsString() || source.IsBytes()):
		return func(v row.Value) (row.Value, error) { return fitBytes(v.Text(), to) }
	case source.IsString() && !target.IsNested() && !target.IsInterval():
		return env.fromString(to)
	case target == row.Boolean && source.IsNumber():
		toDouble := toNumber(source, typeDouble)
		return func(v row.Value) (row.Value, error) {
			v, err := toDouble(v)
			return row.BoolValue(v.Float() != 0), err
		}
	case target.IsNumber() && (source.IsNumber() || source == row.Boolean), target.IsInteger() && source.IsInterval():
		return toNumber(source, to)
	case target.IsInterval() && source.IsInteger():
		return unchanged
	case source == target && source.IsNested():
		return env.nestedConversion(from, to)
	}
	return env.timeConversion(from, to)
}

func (env Env) toString(from, to row.Type) conversion {
	zone := env.zone()
	switch {
	case from.Kind.IsString():
		return func(v row.Value) (row.Value, error) { return fitString(v.Text(), to) }
	case from.Kind.IsBytes():
		return func(v row.Value) (row.Value, error) { return fitString(validUTF8(v.Text()), to) }
	}
	return func(v row.Value) (row.Value, error) {
		written := from.AppendText(make([]byte, 0, 32), v, zone)
		if err := raw.CheckSize(len(written)); err != nil {
			return null, err
		}
		return fitString(string(written), to)
	}
}

func validUTF8(s string) string {
	if utf8.ValidString(s) {
		return s
	}
	return string([]rune(s))
}

// fitString cuts s to the length of t, and pads a CHAR.
func fitString(s string, t row.Type) (row.Value, error) {
	s = s[:offsetOf(s, t.Precision)]
	if t.Kind == row.Char {
		return padded(s, " ", t.Precision-utf8.RuneCountInString(s))
	}
	return text(s)
}

func padded(s, pad string, missing int) (row.Value, error) {
	if missing == 0 {
		return text(s)
	}
	if err := checkLength("padding a CHAR or a BINARY", len(s)+missing); err != nil {
		return null, err
	}
	return text(s + strings.Repeat(pad, missing))
}

// offsetOf returns where in s its first n characters end.
func offsetOf(s string, n int) int {
	if n < len(s) {
		for offset := range s {
			n--
			if n < 0 {
				return offset
			}
		}
	}
	return len(s)
}

func fitBytes(s string, t row.Type) (row.Value, error) {
	s = s[:min(len(s), t.Precision)]
	if t.Kind == row.Binary {
		return padded(s, "\x00", t.Precision-len(s))
	}
	return text(s)
}

func then(first, second conversion) conversion {
	return func(v row.Value) (row.Value, error) {
		v, err := first(v)
		if v.IsNull() {
			return null, err
		}
		return second(v)
	}
}

// wrap keeps as many of n's low bits as an integer kind has, as Java does.
func wrap(n int64, k row.Kind) row.Value {
	unused := 64 - k.Bits()
	return row.IntValue(n << unused >> unused)
}

// rounded keeps as many of f's bits as a float kind has.
func rounded(f float64, k row.Kind) row.Value {
	if k == row.Float {
		f = float64(float32(f))
	}
	return row.FloatValue(f)
}

// saturate converts as Java does: to the nearest int or long, and NaN to 0.
func saturate(f float64, k row.Kind) int64 {
	most := int64(math.MaxInt32)
	if k == row.BigInt {
		most = math.MaxInt64
	}
	switch {
	case math.IsNaN(f):
		return 0
	case f >= float64(most):
		return most
	case f <= float64(-most-1):
		return -most - 1
	}
	return int64(f)
}

func toNumber(from row.Kind, to row.Type) conversion {
	k, size := to.Kind, decimal.SizeOf(to)
	switch {
	case from.IsFloat() && k.IsFloat():
		return func(v row.Value) (row.Value, error) { return rounded(v.Float(), k), nil }
	case from.IsFloat() && k.IsInteger():
		return func(v row.Value) (row.Value, error) { return wrap(saturate(v.Float(), k), k), nil }
	case from.IsFloat():
		return func(v row.Value) (row.Value, error) {
			if f := v.Float(); math.IsNaN(f) || math.IsInf(f, 0) {
				return invalid(typeDouble.Format(v), &to)
			}
			return size.OfFloat(v.Float()), nil
		}
	case k == row.Decimal:
		return func(v row.Value) (row.Value, error) { return size.Fit(v), nil }
	case k.IsInteger():
		return func(v row.Value) (row.Value, error) { return wrap(decimal.Int(v), k), nil }
	case from == row.Decimal:
		return func(v row.Value) (row.Value, error) { return rounded(decimal.Float(v), k), nil }
	}
	return func(v row.Value) (row.Value, error) { return rounded(float64(v.Int()), k), nil }
}

// partsOf returns the types that the items of a nested value have in turn.
func partsOf(t row.Type) (parts []row.Type) {
	for _, part := range []*row.Type{t.Key, t.Elem} {
		if part != nil {
			parts = append(parts, *part)
		}
	}
	for _, f := range t.Fields {
		parts = append(parts, f.Type)
	}
	return parts
}

func (env Env) nestedConversion(from, to row.Type) conversion {
	sources, targets := partsOf(from), partsOf(to)
	if len(sources) != len(targets) {
		return nil
	}
	parts := make([]conversion, len(sources))
	for i := range parts {
		parts[i] = env.conversion(sources[i], targets[i])
		if parts[i] == nil {
			return nil
		}
	}
	collect := listOf
	if to.Key != nil {
		collect = mapOf
	}
	return func(v row.Value) (row.Value, error) {
		var failure error
		whole, err := collect(func(yield func(row.Value) bool) {
			for i, item := range v.All() {
				if !item.IsNull() {
					item, failure = parts[i%len(parts)](item)
				}
				if failure != nil || !yield(item) {
					return
				}
			}
		})
		if failure != nil {
			return null, failure
		}
		return whole, err
	}
}
