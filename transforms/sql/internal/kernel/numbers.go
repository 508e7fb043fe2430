package kernel

import (
	"math"
	"math/bits"

	"github.com/penstock-go/penstock/internal/sql/raw"
	"github.com/penstock-go/penstock/internal/sql/vector"
	"github.com/penstock-go/penstock/transforms/sql/internal/decimal"
	"github.com/penstock-go/penstock/transforms/sql/internal/expr"
	"github.com/penstock-go/penstock/transforms/sql/row"
)

// isExact reports whether v has integers, times or decimals that are each one word.
func isExact(v *vector.Vector) bool { return v.Plain() && (v.Tag == raw.Int || v.Tag >= raw.Decimal) }

func isFloat(v *vector.Vector) bool { return v.Tag == raw.Float }

func scaleOf(v *vector.Vector) int { return int(max(v.Tag, raw.Decimal) - raw.Decimal) }

// product returns a × b, and a word that is 0 only if that has not overflowed.
func product(a, b int64) (low, overflow int64) {
	high, _ := bits.Mul64(uint64(a), uint64(b))
	low = a * b
	return low, (int64(high) - a>>63&b - b>>63&a) ^ low>>63
}

// rescaled returns the digits of exact numbers at a scale no less than their own, and whether those fit. It may use *room.
func rescaled(room *[]int64, v *vector.Vector, scale int) ([]int64, bool) {
	if scale == scaleOf(v) {
		return v.Words, true
	}
	factor, fits := decimal.Power(scale - scaleOf(v))
	*room = vector.Resize(*room, len(v.Words))
	digits, overflows := *room, int64(0)
	for i, word := range v.Words {
		low, overflow := product(word, factor)
		digits[i], overflows = low, overflows|overflow
	}
	return digits, fits && overflows == 0
}

// fit reports whether a decimal of a precision holds all the digits, each in one word.
func fit(digits []int64, precision int) bool {
	limit, ok := decimal.Power(precision)
	if !ok {
		limit = math.MaxInt64
	}
	for _, n := range digits {
		if uint64(n+limit-1) >= 2*uint64(limit)-1 {
			return false
		}
	}
	return true
}

// wrap keeps as many low bits of each integer as a kind has.
func wrap(words []int64, k row.Kind) {
	for i, unused := 0, 64-k.Bits(); unused > 0 && i < len(words); i++ {
		words[i] = words[i] << unused >> unused
	}
}

func arithmetic(e *expr.Expr) loop {
	if len(e.Args) != 2 {
		return nil
	}
	switch t, op := e.Type, e.Op[0]; {
	case t.Kind.IsInteger():
		return onIntegers(op, t.Kind)
	case t.Kind.IsTimestamp() && e.Args[1].Type.Kind == row.IntervalMillis:
		return onIntegers(op, row.BigInt)
	case t.Kind.IsFloat() && op != '%' && op != 'M':
		return onFloats(op, t.Kind)
	case t.Kind == row.Decimal && op == '*':
		return decimalProduct(t)
	case t.Kind == row.Decimal && (op == '+' || op == '-'):
		return decimalSum(op == '-', t)
	case t.Kind == row.Decimal && op == '/':
		return decimalQuotient(t)
	}
	return nil
}

// onIntegers takes the first letter of an operator.
func onIntegers(op byte, k row.Kind) loop {
	return func(out, a, b *vector.Vector) bool {
		if a.Tag != raw.Int || b.Tag != raw.Int || !a.Plain() {
			return false
		}
		out.Reset(raw.Int, a.Len())
		words := out.Words
		x, y := a.Words[:len(words)], b.Words[:len(words)]
		switch op {
		case '+':
			for i := range words {
				words[i] = x[i] + y[i]
			}
		case '-':
			for i := range words {
				words[i] = x[i] - y[i]
			}
		case '*':
			for i := range words {
				words[i] = x[i] * y[i]
			}
		default:
			for i := range words {
				switch {
				case y[i] == 0 && !b.IsNull(i):
					return false
				case y[i] == 0:
				case op == '/':
					words[i] = x[i] / y[i]
				default:
					words[i] = x[i] % y[i]
				}
			}
		}
		wrap(words, k)
		inheritNulls(out, a, b)
		return true
	}
}

func floatIn(word int64) float64 { return row.Value(raw.Of(raw.Float, word, "")).Float() }

// wordOf rounds a float to a kind.
func wordOf(f float64, k row.Kind) int64 {
	if k == row.Float {
		f = float64(float32(f))
	}
	return row.FloatValue(f).Int()
}

func onFloats(op byte, k row.Kind) loop {
	return func(out, a, b *vector.Vector) bool {
		if !isFloat(a) || !isFloat(b) {
			return false
		}
		out.Reset(raw.Float, a.Len())
		for i := range out.Words {
			x, y := floatIn(a.Words[i]), floatIn(b.Words[i])
			switch op {
			case '+':
				x += y
			case '-':
				x -= y
			case '*':
				x *= y
			default:
				x /= y
			}
			out.Words[i] = wordOf(x, k)
		}
		inheritNulls(out, a, b)
		return true
	}
}

// decimalProduct and decimalSum leave a result that has to be rounded to the row evaluator.
func decimalProduct(t row.Type) loop {
	return func(out, a, b *vector.Vector) bool {
		if !isExact(a) || !isExact(b) || scaleOf(a)+scaleOf(b) != t.Scale {
			return false
		}
		out.Reset(vector.TagOf(t), a.Len())
		words, overflows := out.Words, int64(0)
		x, y := a.Words[:len(words)], b.Words[:len(words)]
		for i := range words {
			low, overflow := product(x[i], y[i])
			words[i], overflows = low, overflows|overflow
		}
		inheritNulls(out, a, b)
		return overflows == 0 && fit(words, t.Precision)
	}
}

func decimalSum(subtracts bool, t row.Type) loop {
	var left, right []int64
	return func(out, a, b *vector.Vector) bool {
		if !isExact(a) || !isExact(b) || max(scaleOf(a), scaleOf(b)) != t.Scale {
			return false
		}
		x, xFits := rescaled(&left, a, t.Scale)
		y, yFits := rescaled(&right, b, t.Scale)
		out.Reset(vector.TagOf(t), a.Len())
		// A sum has overflowed if its sign is that of neither term. x - y is x + ^y + 1.
		words, flip, overflows := out.Words, -one(subtracts), int64(0)
		x, y = x[:len(words)], y[:len(words)]
		for i := range words {
			term := y[i] ^ flip
			sum := x[i] + term - flip
			words[i], overflows = sum, overflows|(x[i]^sum)&(term^sum)
		}
		inheritNulls(out, a, b)
		return xFits && yFits && overflows >= 0 && fit(words, t.Precision)
	}
}

func decimalQuotient(t row.Type) loop {
	size := decimal.SizeOf(t)
	return func(out, a, b *vector.Vector) bool {
		out.Reset(vector.TagOf(t), a.Len())
		for i := range a.Len() {
			switch x, y := a.Value(i), b.Value(i); {
			case x.IsNull() || y.IsNull():
				out.Set(i, row.Value{})
			case decimal.Sign(y) == 0:
				return false
			default:
				out.Set(i, size.Divide(x, y))
			}
		}
		return true
	}
}

// conversion has the casts of numbers that coercion adds, and those that change no value.
func conversion(from, to row.Type) loop {
	source, target := from.Kind, to.Kind
	exact := source.IsInteger() || source == row.Decimal
	switch {
	case target == row.VarChar && source.IsString() && from.Precision <= to.Precision, source == target && source.IsTimestamp() && from.Precision <= to.Precision:
		return func(out, a, _ *vector.Vector) bool {
			out.Reset(raw.Null, 0)
			out.Append(a)
			return true
		}
	case source.IsInteger() && target.IsInteger():
		return converting(to, func(out []int64, a *vector.Vector) bool {
			copy(out, a.Words)
			wrap(out, target)
			return true
		})
	case exact && target == row.Decimal && from.Scale <= to.Scale:
		var room []int64
		return converting(to, func(out []int64, a *vector.Vector) bool {
			if scaleOf(a) > to.Scale {
				return false
			}
			digits, fits := rescaled(&room, a, to.Scale)
			copy(out, digits)
			return fits && fit(out, to.Precision)
		})
	case exact && target.IsFloat():
		return converting(to, func(out []int64, a *vector.Vector) bool {
			for i, word := range a.Words {
				f := float64(word)
				if source == row.Decimal {
					f = decimal.Float(a.Value(i))
				}
				out[i] = wordOf(f, target)
			}
			return true
		})
	}
	return nil
}

// converting is the loop of a cast from exact numbers.
func converting(to row.Type, convert func(out []int64, a *vector.Vector) bool) loop {
	return func(out, a, _ *vector.Vector) bool {
		out.Reset(vector.TagOf(to), a.Len())
		if !isExact(a) || !convert(out.Words, a) {
			return false
		}
		inheritNulls(out, a, a)
		return true
	}
}
