// Package decimal is the arithmetic of DECIMAL values. It stays in machine words when it can.
//
// Operands are decimals or integers. Each result has the precision and scale asked for, is rounded half
// away from zero, and is NULL if it needs more digits.
package decimal

import (
	"cmp"
	"math"
	"math/big"
	"math/bits"
	"strconv"
	"strings"

	"github.com/penstock-go/penstock/transforms/sql/row"
)

// Size is the precision and scale of a result.
type Size struct{ Precision, Scale int }

// SizeOf returns the size of a DECIMAL type.
func SizeOf(t row.Type) Size { return Size{t.Precision, t.Scale} }

var powers = [...]int64{1, 1e1, 1e2, 1e3, 1e4, 1e5, 1e6, 1e7, 1e8, 1e9, 1e10, 1e11, 1e12, 1e13, 1e14, 1e15, 1e16, 1e17, 1e18}

// bigPowers reach past the scale of any product or quotient.
var bigPowers = func() (all [3*row.MaxPrecision + 1]*big.Int) {
	all[0] = big.NewInt(1)
	for i := 1; i < len(all); i++ {
		all[i] = new(big.Int).Mul(all[i-1], big.NewInt(10))
	}
	return all
}()

// Power returns 10^n, and whether that fits a word.
func Power(n int) (int64, bool) { return powers[min(n, len(powers)-1)], n < len(powers) }

func magnitude(n int64) uint64 { return uint64(max(n, -n)) }

// multiply reports whether the product fits.
func multiply(a, b int64) (int64, bool) {
	high, low := bits.Mul64(magnitude(a), magnitude(b))
	return a * b, high == 0 && low <= math.MaxInt64
}

// at returns the digits of v at a scale no less than its own, if they fit a word.
func at(v row.Value, scale int) (int64, bool) {
	n, fits := v.Unscaled()
	if shift := scale - v.Scale(); fits && shift < len(powers) {
		return multiply(n, powers[shift])
	}
	return 0, false
}

func bigAt(v row.Value, scale int) *big.Int {
	n := v.BigUnscaled()
	return n.Mul(n, bigPowers[scale-v.Scale()])
}

// ratio returns the decimal with the digits a × b / c.
func (s Size) ratio(a, b, c int64) (_ row.Value, ok bool) {
	high, low := bits.Mul64(magnitude(a), magnitude(b))
	divisor := magnitude(c)
	if high >= divisor {
		return row.Value{}, false
	}
	quotient, rest := bits.Div64(high, low, divisor)
	if quotient >= math.MaxInt64 {
		return row.Value{}, false
	}
	if rest >= divisor-rest {
		quotient++
	}
	if a^b^c < 0 {
		return s.exactly(-int64(quotient)), true
	}
	return s.exactly(int64(quotient)), true
}

func (s Size) exactly(digits int64) row.Value {
	if s.Precision < len(powers) && magnitude(digits) >= uint64(powers[s.Precision]) {
		return row.Value{}
	}
	return row.DecimalValue(digits, s.Scale)
}

// bigRatio returns the decimal with the digits a / b, and changes a.
func (s Size) bigRatio(a, b *big.Int) row.Value {
	sign := int64(a.Sign() * b.Sign())
	a, rest := a.QuoRem(a, b, new(big.Int))
	if rest.Lsh(rest, 1).CmpAbs(b) >= 0 {
		a.Add(a, big.NewInt(sign))
	}
	if a.CmpAbs(bigPowers[s.Precision]) >= 0 {
		return row.Value{}
	}
	return row.BigDecimalValue(a, s.Scale)
}

// Of returns digits × 10^-scale.
func (s Size) Of(digits int64, scale int) row.Value {
	if scale == s.Scale {
		return s.exactly(digits)
	}
	if up, down := max(s.Scale-scale, 0), max(scale-s.Scale, 0); up+down < len(powers) {
		if v, ok := s.ratio(digits, powers[up], powers[down]); ok {
			return v
		}
	}
	return s.OfBig(big.NewInt(digits), scale)
}

// OfBig is [Size.Of] for any digits, which it changes.
func (s Size) OfBig(digits *big.Int, scale int) row.Value {
	return s.bigRatio(digits.Mul(digits, bigPowers[s.Scale]), bigPowers[scale])
}

// OfFloat returns the shortest decimal that reads back as f, and NULL if f is not finite.
func (s Size) OfFloat(f float64) row.Value {
	t := row.DecimalOf(s.Precision, s.Scale)
	v, _ := t.Parse(strconv.FormatFloat(f, 'g', -1, 64))
	return v
}

// Fit returns v.
func (s Size) Fit(v row.Value) row.Value {
	if n, fits := v.Unscaled(); fits {
		return s.Of(n, v.Scale())
	}
	return s.OfBig(v.BigUnscaled(), v.Scale())
}

// Add returns a + b.
func (s Size) Add(a, b row.Value) row.Value {
	scale := max(a.Scale(), b.Scale())
	x, xFits := at(a, scale)
	y, yFits := at(b, scale)
	if sum := x + y; xFits && yFits && (sum > x) == (y > 0) {
		return s.Of(sum, scale)
	}
	sum := bigAt(a, scale)
	return s.OfBig(sum.Add(sum, bigAt(b, scale)), scale)
}

// Subtract returns a - b.
func (s Size) Subtract(a, b row.Value) row.Value { return s.Add(a, Negate(b)) }

// Multiply returns a × b.
func (s Size) Multiply(a, b row.Value) row.Value {
	x, xFits := a.Unscaled()
	y, yFits := b.Unscaled()
	if product, fits := multiply(x, y); fits && xFits && yFits {
		return s.Of(product, a.Scale()+b.Scale())
	}
	product := a.BigUnscaled()
	return s.OfBig(product.Mul(product, b.BigUnscaled()), a.Scale()+b.Scale())
}

// Divide returns a / b. b must not be 0.
func (s Size) Divide(a, b row.Value) row.Value {
	x, xFits := a.Unscaled()
	y, yFits := b.Unscaled()
	if shift := s.Scale + b.Scale() - a.Scale(); xFits && yFits && 0 <= shift && shift < len(powers) {
		if v, ok := s.ratio(x, powers[shift], y); ok {
			return v
		}
	}
	return s.DivideBig(a.BigUnscaled(), a.Scale(), b)
}

// DivideBig is [Size.Divide] for digits × 10^-scale. It changes digits.
func (s Size) DivideBig(digits *big.Int, scale int, b row.Value) row.Value {
	return s.bigRatio(digits.Mul(digits, bigPowers[s.Scale+b.Scale()]), bigAt(b, scale+b.Scale()))
}

// Remainder returns a % b, which has the sign of a. b must not be 0.
func (s Size) Remainder(a, b row.Value) row.Value {
	scale := max(a.Scale(), b.Scale())
	x, xFits := at(a, scale)
	if y, yFits := at(b, scale); xFits && yFits {
		return s.Of(x%y, scale)
	}
	rest := bigAt(a, scale)
	return s.OfBig(rest.Rem(rest, bigAt(b, scale)), scale)
}

// Direction says which way [Size.Round] goes.
type Direction int

// The directions.
const (
	Nearest Direction = iota
	TowardZero
	Floor
	Ceiling
)

// step returns what to add to a quotient that was cut toward zero, given the sign of the rest.
func (d Direction) step(sign int, atLeastHalf bool) int64 {
	if d == Nearest && atLeastHalf || d == Floor && sign < 0 || d == Ceiling && sign > 0 {
		return int64(sign)
	}
	return 0
}

// Round returns v with so many digits after the point, which may be fewer than none.
func (s Size) Round(v row.Value, places int, d Direction) row.Value {
	places = max(places, -row.MaxPrecision-1)
	dropped := v.Scale() - places
	if dropped <= 0 {
		return s.Fit(v)
	}
	if n, fits := v.Unscaled(); fits && dropped < len(powers) && places >= 0 {
		unit := powers[dropped]
		rest := n % unit
		return s.Of(n/unit+d.step(cmp.Compare(rest, 0), 2*magnitude(rest) >= uint64(unit)), places)
	}
	unit := bigPowers[dropped]
	n, rest := new(big.Int).QuoRem(v.BigUnscaled(), unit, new(big.Int))
	n.Add(n, big.NewInt(d.step(rest.Sign(), rest.Lsh(rest, 1).CmpAbs(unit) >= 0)))
	return s.OfBig(n.Mul(n, unit), v.Scale())
}

// Negate returns -v.
func Negate(v row.Value) row.Value {
	if n, fits := v.Unscaled(); fits && n != math.MinInt64 {
		return row.DecimalValue(-n, v.Scale())
	}
	n := v.BigUnscaled()
	return row.BigDecimalValue(n.Neg(n), v.Scale())
}

// Sign returns -1, 0 or 1.
func Sign(v row.Value) int {
	n, _ := v.Unscaled()
	return cmp.Compare(n, 0)
}

// Compare orders two numbers of any scales.
func Compare(a, b row.Value) int {
	scale := max(a.Scale(), b.Scale())
	x, xFits := at(a, scale)
	if y, yFits := at(b, scale); xFits && yFits {
		return cmp.Compare(x, y)
	}
	return bigAt(a, scale).Cmp(bigAt(b, scale))
}

// Int returns the low 64 bits of v's whole part.
func Int(v row.Value) int64 {
	if n, fits := v.Unscaled(); fits && v.Scale() < len(powers) {
		return n / powers[v.Scale()]
	}
	n := v.BigUnscaled()
	n.Quo(n, bigPowers[v.Scale()])
	return int64(n.And(n, new(big.Int).SetUint64(math.MaxUint64)).Uint64())
}

// Float returns the float nearest to v.
func Float(v row.Value) float64 {
	// Both operands are exact, so the quotient is rounded once.
	if n, fits := v.Unscaled(); fits && magnitude(n) < 1<<53 && v.Scale() < len(powers) {
		return float64(n) / float64(powers[v.Scale()])
	}
	f, _ := strconv.ParseFloat(row.Of(row.Decimal).Format(v), 64)
	return f
}

// Digits returns the shortest digits × 10^exponent that reads back as f, which is finite.
func Digits(f float64) (digits int64, exponent int) {
	mantissa, power, _ := strings.Cut(strconv.FormatFloat(f, 'e', -1, 64), "e")
	whole, fraction, _ := strings.Cut(mantissa, ".")
	digits, _ = strconv.ParseInt(whole+fraction, 10, 64)
	exponent, _ = strconv.Atoi(power)
	return digits, exponent - len(fraction)
}
