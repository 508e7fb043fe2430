package expr

import (
	"math"
	"strconv"

	"github.com/penstock-go/penstock/transforms/sql/internal/decimal"
	"github.com/penstock-go/penstock/transforms/sql/row"
)

func mathLibrary() library {
	l := library{
		"ABS":          {{"n", bindAbs}, {"v", bindAbs}},
		"SIGN":         {{"n", bindSign}},
		"FLOOR":        {whole(decimal.Floor, math.Floor)},
		"CEIL,CEILING": {whole(decimal.Ceiling, math.Ceil)},
		"ROUND":        {rounding(decimal.Nearest)},
		"TRUNCATE":     {rounding(decimal.TowardZero)},
		"POWER":        {ofTwoFloats(math.Pow)},
		"ATAN2":        {ofTwoFloats(math.Atan2)},
		"LOG":          {ofFloat(math.Log), ofTwoFloats(func(base, x float64) float64 { return math.Log(x) / math.Log(base) })},
		"PI":           {constant(math.Pi)},
		"E":            {constant(math.E)},
		"RAND":         {{"|i", bindRand}},
		"RAND_INTEGER": {{"i|i", bindRandInteger}},
	}
	for name, fn := range map[string]func(float64) float64{
		"SQRT": math.Sqrt, "EXP": math.Exp, "LN": math.Log, "LOG2": math.Log2, "LOG10": log10,
		"SIN": math.Sin, "COS": math.Cos, "TAN": math.Tan, "ASIN": math.Asin, "ACOS": math.Acos, "ATAN": math.Atan,
		"SINH": math.Sinh, "COSH": math.Cosh, "TANH": math.Tanh,
		"COT":     func(x float64) float64 { return 1 / math.Tan(x) },
		"DEGREES": func(x float64) float64 { return x * (180 / math.Pi) },
		"RADIANS": func(x float64) float64 { return x * (math.Pi / 180) },
	} {
		l[name] = []form{ofFloat(fn)}
	}
	return l
}

// log10 is exact for powers of ten, so that its floor counts digits.
func log10(x float64) float64 {
	log := math.Log10(x)
	if n := math.Round(log); math.Abs(n) < 400 && math.Pow10(int(n)) == x {
		return n
	}
	return log
}

// Pi is PI, which needs no parentheses.
func Pi() *Expr { return Literal(row.FloatValue(math.Pi), typeDouble) }

func constant(f float64) form {
	return form{"", func(*call) (*Expr, error) { return Literal(row.FloatValue(f), typeDouble), nil }}
}

func ofFloat(fn func(float64) float64) form {
	return total("f", typeDouble, unary(func(v row.Value) (row.Value, error) { return double(fn(v.Float())) }))
}

func ofTwoFloats(fn func(a, b float64) float64) form {
	return total("ff", typeDouble, binary(func(a, b row.Value) (row.Value, error) { return double(fn(a.Float(), b.Float())) }))
}

func bindAbs(c *call) (*Expr, error) {
	k := c.kindOf(0)
	return c.total(c.typeOf(0), unary(func(v row.Value) (row.Value, error) {
		switch {
		case k.IsFloat():
			return double(math.Abs(v.Float()))
		case decimal.Sign(v) < 0:
			return negate(v, k), nil
		}
		return v, nil
	}))
}

func bindSign(c *call) (*Expr, error) {
	t := c.typeOf(0)
	if t.Kind == row.Decimal && t.Precision == t.Scale && t.Precision < row.MaxPrecision {
		t.Precision++
	}
	return c.partial(t, unary(func(v row.Value) (row.Value, error) {
		switch {
		case t.Kind == row.Decimal:
			return decimal.SizeOf(t).Of(int64(decimal.Sign(v)), 0), nil
		case t.Kind.IsInteger():
			return integer(decimal.Sign(v))
		case v.Float() == 0 || math.IsNaN(v.Float()):
			return v, nil
		}
		return double(math.Copysign(1, v.Float()))
	}))
}

// whole is FLOOR or CEIL of a number.
func whole(d decimal.Direction, ofFloat func(float64) float64) form {
	return form{"n", func(c *call) (*Expr, error) {
		t := c.typeOf(0)
		t.Scale = 0
		switch {
		case t.Kind.IsInteger():
			return c.args[0], nil
		case t.Kind.IsFloat():
			return c.total(t, unary(func(v row.Value) (row.Value, error) { return double(ofFloat(v.Float())) }))
		}
		return c.total(t, unary(func(v row.Value) (row.Value, error) { return decimal.SizeOf(t).Round(v, 0, d), nil }))
	}}
}

// rounding is ROUND or TRUNCATE. A constant number of places gives a decimal its scale.
func rounding(d decimal.Direction) form {
	return form{"n|i", func(c *call) (*Expr, error) {
		if len(c.args) == 1 {
			c.args = append(c.args, Int(0))
		}
		t, node := c.typeOf(0), c.total
		if places := c.args[1].Value.Int(); t.Kind == row.Decimal && !c.args[1].IsLiteral() {
			node = c.partial
		} else if t.Kind == row.Decimal && places < int64(t.Scale) {
			scale := int(max(places, 0))
			t = row.DecimalOf(min(wholeDigits(t)+1+scale, row.MaxPrecision), scale)
			if places < 0 {
				node = c.partial
			}
		}
		return node(t, binary(func(v, places row.Value) (row.Value, error) {
			n := int(min(max(places.Int(), -maxPlaces), maxPlaces))
			switch {
			case t.Kind == row.Decimal:
				return decimal.SizeOf(t).Round(v, n, d), nil
			case t.Kind.IsInteger():
				return wrap(decimal.Int(decimal.Size{Precision: row.MaxPrecision}.Round(v, n, d)), t.Kind), nil
			}
			return rounded(roundFloat(v.Float(), n, d), t.Kind), nil
		}))
	}}
}

// maxPlaces is beyond the digits of any number.
const maxPlaces = 400

// roundFloat rounds the shortest decimal that reads back as f, as Java does: 1.005 becomes 1.01.
func roundFloat(f float64, places int, d decimal.Direction) float64 {
	if math.IsNaN(f) || math.IsInf(f, 0) {
		return f
	}
	const digits = 17
	shortest, exponent := decimal.Digits(f)
	dropped := -exponent - places
	switch {
	case dropped <= 0 && f != 0:
		return f
	case dropped > digits || f == 0:
		return 0
	}
	kept := decimal.Size{Precision: digits}.Round(row.DecimalValue(shortest, dropped), 0, d)
	f, _ = strconv.ParseFloat(strconv.FormatInt(decimal.Int(kept), 10)+"e"+strconv.Itoa(-places), 64)
	return f
}
