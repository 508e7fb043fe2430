package row

import (
	"math"
	"math/big"
	"strconv"
	"strings"

	"github.com/penstock-go/penstock/internal/sql/raw"
)

var powersOfTen = [...]int64{1, 1e1, 1e2, 1e3, 1e4, 1e5, 1e6, 1e7, 1e8, 1e9, 1e10, 1e11, 1e12, 1e13, 1e14, 1e15, 1e16, 1e17, 1e18}

// A decimal too wide for a word has an extreme Int, and in Text so many bytes of its sum with wideBias.
const wideBytes = 17

var wideBias = new(big.Int).Lsh(big.NewInt(1), 8*wideBytes-1)

// DecimalValue returns the DECIMAL unscaled × 10^-scale.
func DecimalValue(unscaled int64, scale int) Value {
	if isWide(unscaled) {
		return BigDecimalValue(big.NewInt(unscaled), scale)
	}
	return valueOf(raw.Decimal+raw.Tag(scale), unscaled, "")
}

func isWide(n int64) bool { return n == math.MinInt64 || n == math.MaxInt64 }

// BigDecimalValue is [DecimalValue] for up to [MaxPrecision] digits.
func BigDecimalValue(unscaled *big.Int, scale int) Value {
	if unscaled.IsInt64() && !isWide(unscaled.Int64()) {
		return DecimalValue(unscaled.Int64(), scale)
	}
	extreme := int64(math.MaxInt64)
	if unscaled.Sign() < 0 {
		extreme = math.MinInt64
	}
	var biased [wideBytes]byte
	new(big.Int).Add(unscaled, wideBias).FillBytes(biased[:])
	return valueOf(raw.Decimal+raw.Tag(scale), extreme, string(biased[:]))
}

// Scale returns how many of a decimal's digits follow the point. That of an integer is 0.
func (v Value) Scale() int { return int(max(v.tag(), raw.Decimal) - raw.Decimal) }

// Unscaled returns the digits of a decimal or an integer. If they do not fit, n has only the right sign.
func (v Value) Unscaled() (n int64, fits bool) { return v.Int(), v.Text() == "" }

// BigUnscaled returns the digits of a decimal or an integer, in a new big.Int.
func (v Value) BigUnscaled() *big.Int {
	if n, fits := v.Unscaled(); fits {
		return big.NewInt(n)
	}
	n := new(big.Int).SetBytes([]byte(v.Text()))
	return n.Sub(n, wideBias)
}

func compareDecimals(a, b Value) int {
	x, y := a.BigUnscaled(), b.BigUnscaled()
	power := func(n int) *big.Int { return new(big.Int).Exp(big.NewInt(10), big.NewInt(int64(n)), nil) }
	return x.Mul(x, power(b.Scale())).Cmp(y.Mul(y, power(a.Scale())))
}

func appendDecimal(dst []byte, v Value) []byte {
	var buffer [MaxPrecision + 2]byte
	var digits []byte
	if n, fits := v.Unscaled(); fits {
		digits = strconv.AppendInt(buffer[:0], n, 10)
	} else {
		digits = append(buffer[:0], v.BigUnscaled().String()...)
	}
	if digits[0] == '-' {
		dst, digits = append(dst, '-'), digits[1:]
	}
	whole := len(digits) - v.Scale()
	switch {
	case v.Scale() == 0:
		return append(dst, digits...)
	case whole > 0:
		return append(append(append(dst, digits[:whole]...), '.'), digits[whole:]...)
	}
	return append(append(append(dst, "0."...), zeros[:-whole]...), digits...)
}

const zeros = "00000000000000000000000000000000000000"

// parseDecimal rounds half up.
func parseDecimal(s string, precision, scale int) (Value, error) {
	s, negative := strings.CutPrefix(s, "-")
	if !negative {
		s = strings.TrimPrefix(s, "+")
	}
	var exponent int64
	if at := strings.IndexAny(s, "eE"); at >= 0 {
		var err error
		if exponent, err = strconv.ParseInt(s[at+1:], 10, 31); err != nil {
			return Value{}, errSyntax
		}
		s = s[:at]
	}
	whole, fraction, _ := strings.Cut(s, ".")
	if len(whole)+len(fraction) == 0 || !allDigits(whole) || !allDigits(fraction) {
		return Value{}, errSyntax
	}
	var buffer [2 * MaxPrecision]byte
	digits := append(append(buffer[:0], whole...), fraction...)
	for len(digits) > 0 && digits[0] == '0' {
		digits = digits[1:]
	}
	kept := len(digits) - len(fraction) + int(exponent) + scale
	switch {
	case kept < 0 || len(digits) == 0:
		return DecimalValue(0, scale), nil
	case kept > precision:
		return Value{}, ErrRange
	case kept > len(digits):
		digits = append(digits, zeros[:kept-len(digits)]...)
	}
	var carry int64
	if kept < len(digits) && digits[kept] >= '5' {
		carry = 1
		if kept == precision && strings.Trim(string(digits[:kept]), "9") == "" {
			return Value{}, ErrRange
		}
	}
	if kept >= len(powersOfTen) {
		n, _ := new(big.Int).SetString(string(digits[:kept]), 10)
		n.Add(n, big.NewInt(carry))
		if negative {
			n.Neg(n)
		}
		return BigDecimalValue(n, scale), nil
	}
	var n int64
	for _, digit := range digits[:kept] {
		n = n*10 + int64(digit-'0')
	}
	n += carry
	if negative {
		n = -n
	}
	return DecimalValue(n, scale), nil
}

func allDigits(s string) bool {
	for i := range len(s) {
		if s[i]-'0' > 9 {
			return false
		}
	}
	return true
}
