package expr

import (
	"errors"
	"math"

	"github.com/penstock-go/penstock/transforms/sql/internal/decimal"
	"github.com/penstock-go/penstock/transforms/sql/row"
)

var errDivisionByZero = errors.New("division by zero")

// An operator is arithmetic on each family of numbers. Integers wrap around, as Java's do.
type operator struct {
	integers func(a, b int64) int64
	floats   func(a, b float64) float64
	decimals func(size decimal.Size, a, b row.Value) row.Value
	// size gives the digits before and after the point that a decimal result could need.
	size    func(a, b row.Type) (whole, scale int)
	divides bool
}

func wholeDigits(t row.Type) int { return t.Precision - t.Scale }

func sumSize(a, b row.Type) (whole, scale int) {
	return max(wholeDigits(a), wholeDigits(b)) + 1, max(a.Scale, b.Scale)
}

// minScale is the least that a decimal's scale is cut to, to make room for its whole part.
const minScale = 6

func arithmeticLibrary() library {
	remainder := operator{
		func(a, b int64) int64 { return a % b }, math.Mod, decimal.Size.Remainder,
		func(a, b row.Type) (int, int) { return min(wholeDigits(a), wholeDigits(b)), max(a.Scale, b.Scale) }, true,
	}
	return library{
		"+": {
			{"nn", operator{func(a, b int64) int64 { return a + b }, func(a, b float64) float64 { return a + b }, decimal.Size.Add, sumSize, false}.bind},
			{"n", func(c *call) (*Expr, error) { return c.args[0], nil }},
		},
		"-": {
			{"nn", operator{func(a, b int64) int64 { return a - b }, func(a, b float64) float64 { return a - b }, decimal.Size.Subtract, sumSize, false}.bind},
			{"n", bindNegate}, {"v", bindNegate},
		},
		"*": {{"nn", operator{
			func(a, b int64) int64 { return a * b }, func(a, b float64) float64 { return a * b }, decimal.Size.Multiply,
			func(a, b row.Type) (int, int) { return wholeDigits(a) + wholeDigits(b) + 1, a.Scale + b.Scale }, false,
		}.bind}},
		"/": {{"nn", operator{
			func(a, b int64) int64 { return a / b }, func(a, b float64) float64 { return a / b }, decimal.Size.Divide,
			func(a, b row.Type) (int, int) { return wholeDigits(a) + b.Scale, max(minScale, a.Scale+b.Precision+1) }, true,
		}.bind}},
		"%,MOD": {{"nn", remainder.bind}},
	}
}

func (op operator) bind(c *call) (*Expr, error) {
	t, _ := common(c.typeOf(0), c.typeOf(1))
	k := t.Kind
	switch {
	case k.IsFloat():
		// Of a FLOAT and a DOUBLE, Flink gives the result the type of the first.
		if c.kindOf(0).IsFloat() && c.kindOf(1).IsFloat() {
			t, k = c.typeOf(0), c.kindOf(0)
		} else {
			c.args[0], c.args[1] = c.widen(c.args[0], t), c.widen(c.args[1], t)
		}
		return c.total(t, binary(func(a, b row.Value) (row.Value, error) { return rounded(op.floats(a.Float(), b.Float()), k), nil }))
	case k.IsInteger():
		if c.name == "%" || c.name == "MOD" {
			t = c.typeOf(1)
		}
		return c.total(t, binary(func(a, b row.Value) (row.Value, error) {
			if op.divides && b.Int() == 0 {
				return null, errDivisionByZero
			}
			return wrap(op.integers(a.Int(), b.Int()), k), nil
		}))
	}
	whole, scale := op.size(asDecimal(c.typeOf(0)), asDecimal(c.typeOf(1)))
	node := c.total
	if whole+scale > row.MaxPrecision {
		scale = max(row.MaxPrecision-whole, min(scale, minScale))
		whole, node = row.MaxPrecision-scale, c.partial
	}
	size := decimal.Size{Precision: whole + scale, Scale: scale}
	return node(row.DecimalOf(size.Precision, size.Scale), binary(func(a, b row.Value) (row.Value, error) {
		if op.divides && decimal.Sign(b) == 0 {
			return null, errDivisionByZero
		}
		return op.decimals(size, a, b), nil
	}))
}

func bindNegate(c *call) (*Expr, error) {
	k := c.kindOf(0)
	return c.total(c.typeOf(0), unary(func(v row.Value) (row.Value, error) { return negate(v, k), nil }))
}

func negate(v row.Value, k row.Kind) row.Value {
	switch {
	case k.IsFloat():
		return row.FloatValue(-v.Float())
	case k == row.Decimal:
		return decimal.Negate(v)
	case k.IsInteger():
		return wrap(-v.Int(), k)
	}
	return row.IntValue(-v.Int())
}
