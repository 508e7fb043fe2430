package decimal

import (
	"math"
	"math/big"
	"testing"

	"pgregory.net/rapid"

	"github.com/penstock-go/penstock/internal/testing/proptest"
	"github.com/penstock-go/penstock/transforms/sql/row"
)

func TestMain(m *testing.M) { proptest.Main(m) }

func draw(t *rapid.T) (row.Value, *big.Rat) {
	edges := rapid.SampledFrom([]int64{math.MinInt64, math.MaxInt64, math.MinInt64 + 1, 5, -5, 15, 1e18, 999})
	n := big.NewInt(rapid.OneOf(rapid.Int64(), edges).Draw(t, "digits"))
	if rapid.IntRange(0, 4).Draw(t, "integer") == 0 {
		return row.IntValue(n.Int64()), new(big.Rat).SetInt(n)
	}
	n.Mul(n, big.NewInt(rapid.SampledFrom([]int64{1, 1, 1, 3, 1e18 + 7}).Draw(t, "factor")))
	scale := rapid.IntRange(0, row.MaxPrecision).Draw(t, "scale")
	return row.BigDecimalValue(n, scale), new(big.Rat).SetFrac(n, bigPowers[scale])
}

func cut(x *big.Rat) *big.Rat { return new(big.Rat).SetInt(new(big.Int).Quo(x.Num(), x.Denom())) }

func TestArithmeticAgreesWithRationals(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		for range 50 {
			a, x := draw(t)
			b, y := draw(t)
			s := Size{Precision: row.MaxPrecision - rapid.IntRange(0, row.MaxPrecision-1).Draw(t, "precision")}
			s.Scale = rapid.IntRange(0, s.Precision).Draw(t, "scale")
			check := func(name string, got row.Value, exact *big.Rat) {
				rounded, _ := new(big.Rat).SetString(exact.FloatString(s.Scale))
				want := rounded.FloatString(s.Scale)
				if rounded.Abs(rounded).Cmp(new(big.Rat).SetInt(bigPowers[s.Precision-s.Scale])) >= 0 {
					want = "NULL"
				}
				if text := row.Of(row.Decimal).Format(got); text != want {
					t.Fatalf("%s of %v and %v in %v is %s, not %s", name, x, y, s, text, want)
				}
			}
			check("Fit", s.Fit(a), x)
			check("Add", s.Add(a, b), new(big.Rat).Add(x, y))
			check("Subtract", s.Subtract(a, b), new(big.Rat).Sub(x, y))
			check("Multiply", s.Multiply(a, b), new(big.Rat).Mul(x, y))
			check("TowardZero", s.Round(a, 0, TowardZero), cut(x))
			check("Floor", s.Round(a, 0, Floor), new(big.Rat).SetInt(new(big.Int).Div(x.Num(), x.Denom())))
			nearest, _ := new(big.Rat).SetString(x.FloatString(2))
			check("Nearest", s.Round(a, 2, Nearest), nearest)
			if y.Sign() != 0 {
				quotient := new(big.Rat).Quo(x, y)
				check("Divide", s.Divide(a, b), quotient)
				check("Remainder", s.Remainder(a, b), quotient.Sub(x, quotient.Mul(cut(quotient), y)))
			}
			if f, _ := x.Float64(); Float(a) != f || Compare(a, b) != x.Cmp(y) {
				t.Fatalf("%v is the float %v, and compares with %v as %d", x, Float(a), y, Compare(a, b))
			}
		}
	})
}
