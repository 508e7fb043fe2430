package agg

import (
	"fmt"
	"math"
	"math/big"

	"github.com/penstock-go/penstock/sdk"
	"github.com/penstock-go/penstock/transforms/sql/internal/decimal"
	"github.com/penstock-go/penstock/transforms/sql/row"
)

func addBig(to **big.Int, n *big.Int) {
	if n == nil {
		return
	}
	if *to == nil {
		*to = new(big.Int)
	}
	(*to).Add(*to, n)
}

func (c *cell) addWord(n int64) {
	if sum := c.Sum + n; (sum > c.Sum) == (n > 0) {
		c.Sum = sum
		return
	}
	addBig(&c.more().Wide, big.NewInt(n))
}

func addExact(c *cell, v row.Value, weight int64) {
	if n, fits := v.Unscaled(); fits && (weight == 1 || weight == -1 && n != math.MinInt64) {
		c.addWord(n * weight)
		return
	}
	n := v.BigUnscaled()
	addBig(&c.more().Wide, n.Mul(n, big.NewInt(weight)))
}

func mergeSums(c, other *cell) {
	c.addWord(other.Sum)
	if other.More == nil {
		return
	}
	m := c.more()
	addBig(&m.Wide, other.More.Wide)
	addBig(&m.WideSquares, other.More.WideSquares)
	m.Floats.Merge(other.More.Floats)
	m.FloatSquares.Merge(other.More.FloatSquares)
}

// summing keeps the exact sum of values of kind k.
func summing(k row.Kind, result func(*cell) row.Value) fold {
	f := fold{add: addExact, merge: mergeSums, result: result, invertible: true, sumsExactly: !k.IsFloat()}
	if k.IsFloat() {
		f.add = func(c *cell, v row.Value, weight int64) { c.more().Floats.AddTimes(v.Float(), weight) }
	}
	return f
}

func (c *cell) bigSum() *big.Int {
	sum := big.NewInt(c.Sum)
	if c.More != nil {
		addBig(&sum, c.More.Wide)
	}
	return sum
}

func floatOf(f float64, k row.Kind) row.Value {
	if k == row.Float {
		f = float64(float32(f))
	}
	return row.FloatValue(f)
}

func integerOf(n *big.Int, name string, k row.Kind) row.Value {
	if !n.IsInt64() || !fitsKind(n.Int64(), k) {
		sdk.Fail(fmt.Errorf("%s is %v, which overflows %v; CAST its argument to a wider type", name, n, k))
	}
	return row.IntValue(n.Int64())
}

func fitsKind(n int64, k row.Kind) bool { return n>>(k.Bits()-1) == n>>63 }

func sum(t row.Type) (row.Type, fold) {
	switch k := t.Kind; {
	case k.IsFloat():
		return t, summing(k, func(c *cell) row.Value { return floatOf(c.More.Floats.Value(), k) })
	case k.IsInteger():
		return t, summing(k, func(c *cell) row.Value {
			if c.More == nil && fitsKind(c.Sum, k) {
				return row.IntValue(c.Sum)
			}
			return integerOf(c.bigSum(), "a SUM", k)
		})
	}
	t.Precision = row.MaxPrecision
	return t, summing(t.Kind, func(c *cell) row.Value { return c.decimalSum(t.Scale) })
}

func (c *cell) decimalSum(scale int) row.Value {
	if c.More == nil {
		return row.DecimalValue(c.Sum, scale)
	}
	return decimal.Size{Precision: row.MaxPrecision, Scale: scale}.OfBig(c.bigSum(), scale)
}

// meanType is the type of AVG, the variances and the deviations.
func meanType(t row.Type) row.Type {
	if t.Kind == row.Decimal {
		return row.DecimalOf(row.MaxPrecision, max(t.Scale, 6))
	}
	return t
}

func average(t row.Type) (row.Type, fold) {
	mean := meanType(t)
	return mean, summing(t.Kind, func(c *cell) row.Value {
		switch {
		case t.Kind.IsFloat():
			return floatOf(c.More.Floats.Over(c.Count), t.Kind)
		case t.Kind.IsInteger() && c.More == nil:
			return row.IntValue(c.Sum / c.Count)
		case t.Kind.IsInteger():
			sum := c.bigSum()
			return row.IntValue(sum.Quo(sum, big.NewInt(c.Count)).Int64())
		case c.More == nil:
			return decimal.SizeOf(mean).Divide(c.decimalSum(t.Scale), row.IntValue(c.Count))
		}
		return decimal.SizeOf(mean).DivideBig(c.bigSum(), t.Scale, row.IntValue(c.Count))
	})
}

// spread is a variance or a deviation: (Σx² − (Σx)²/n) / (n − lost). Integers and decimals are rounded at each
// division, as Flink rounds them.
type spread struct {
	lost int64
	root bool
}

func (s spread) of(t row.Type) (row.Type, fold) {
	f := summing(t.Kind, func(c *cell) row.Value {
		switch {
		case c.Count == s.lost:
			return row.Value{}
		case t.Kind.IsFloat():
			return floatOf(s.finish(s.floatVariance(c)), t.Kind)
		case t.Kind.IsInteger():
			return s.ofIntegers(c, t.Kind)
		}
		return s.ofDecimals(c, t)
	})
	addToSum := f.add
	f.sumsExactly = false
	f.add = func(c *cell, v row.Value, weight int64) {
		addToSum(c, v, weight)
		if !t.Kind.IsFloat() {
			n := v.BigUnscaled()
			addBig(&c.more().WideSquares, n.Mul(n.Mul(n, n), big.NewInt(weight)))
			return
		}
		x := v.Float()
		square := float64(x * x)
		c.More.FloatSquares.AddTimes(square, weight)
		c.More.FloatSquares.AddTimes(math.FMA(x, x, -square), weight)
	}
	return meanType(t), f
}

func (s spread) finish(variance float64) float64 {
	if s.root {
		return math.Sqrt(variance)
	}
	return variance
}

func (s spread) floatVariance(c *cell) float64 {
	if !(c.More.FloatSquares.Value() <= math.MaxFloat64) {
		return math.NaN()
	}
	sum, squares := c.More.Floats.Exact(), c.More.FloatSquares.Exact()
	n := new(big.Float).SetInt64(c.Count)
	squares.Sub(squares.Mul(squares, n), sum.Mul(sum, sum))
	variance, _ := squares.Quo(squares.Quo(squares, n), n.SetInt64(c.Count-s.lost)).Float64()
	return max(variance, 0)
}

func (s spread) ofIntegers(c *cell, k row.Kind) row.Value {
	n := c.bigSum()
	n.Sub(c.More.WideSquares, n.Quo(n.Mul(n, n), big.NewInt(c.Count)))
	n.Quo(n, big.NewInt(c.Count-s.lost))
	if s.root {
		n.Sqrt(n)
	}
	return integerOf(n, "a variance", k)
}

func (s spread) ofDecimals(c *cell, t row.Type) row.Value {
	mean := meanType(t)
	size, sum := decimal.SizeOf(mean), c.bigSum()
	squares := size.OfBig(new(big.Int).Set(c.More.WideSquares), 2*t.Scale)
	centre := size.DivideBig(sum.Mul(sum, sum), 2*t.Scale, row.IntValue(c.Count))
	if squares.IsNull() || centre.IsNull() {
		return row.Value{}
	}
	variance := size.Divide(size.Subtract(squares, centre), row.IntValue(c.Count-s.lost))
	if s.root {
		return size.OfFloat(math.Sqrt(decimal.Float(variance)))
	}
	return variance
}
