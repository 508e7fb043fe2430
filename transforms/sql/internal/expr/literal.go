package expr

import (
	"fmt"
	"math"
	"strconv"
	"strings"
	"unicode/utf8"

	"github.com/penstock-go/penstock/transforms/sql/row"
)

// Literal is the constant v of type t. It is NOT NULL unless it is NULL.
func Literal(v row.Value, t row.Type) *Expr {
	return &Expr{Op: OpLiteral, Type: t.WithNull(v.IsNull()), Value: v}
}

// Null is a NULL with no type, which takes that of its context.
func Null() *Expr { return Literal(row.Value{}, row.Of(row.Null)) }

// Bool is TRUE or FALSE.
func Bool(b bool) *Expr { return Literal(row.BoolValue(b), typeBoolean) }

// Int is an INT, or a BIGINT if it must be.
func Int(n int64) *Expr {
	if n == int64(int32(n)) {
		return Literal(row.IntValue(n), typeInt)
	}
	return Literal(row.IntValue(n), typeBigInt)
}

// String is a CHAR as long as s.
func String(s string) *Expr {
	return Literal(row.TextValue(s), row.Type{Kind: row.Char, Precision: utf8.RuneCountInString(s)})
}

// Bytes is a BINARY as long as s.
func Bytes(s string) *Expr {
	return Literal(row.TextValue(s), row.Type{Kind: row.Binary, Precision: len(s)})
}

// Interval is so many months, or else milliseconds.
func Interval(months bool, n int64) *Expr {
	if months {
		return Literal(row.IntValue(n), row.Of(row.IntervalMonths))
	}
	return Literal(row.IntValue(n), row.Of(row.IntervalMillis))
}

// Symbol is a keyword among the arguments of a call, in upper case, as the parser gives it.
func Symbol(word string) *Expr { return &Expr{Op: OpSymbol, Value: row.TextValue(word)} }

// Number reads a numeric literal, which may have a sign: a DOUBLE if it has an exponent, a DECIMAL of just its digits if
// it has a fraction, and otherwise an integer.
func Number(text string) (*Expr, error) {
	if n, err := strconv.ParseInt(strings.TrimSuffix(text, "."), 10, 64); err == nil {
		return Int(n), nil
	}
	t := typeDouble
	if !strings.ContainsAny(text, "eE") {
		whole, fraction, _ := strings.Cut(strings.TrimLeft(text, "+-"), ".")
		t = row.DecimalOf(max(len(whole)+len(fraction), 1), len(fraction))
	}
	v, err := t.Parse(text)
	if err != nil {
		return nil, err
	}
	if t.Precision > row.MaxPrecision || t.Kind == row.Double && math.IsInf(v.Float(), 0) {
		return nil, fmt.Errorf("the number %.80s is out of range", text)
	}
	return Literal(v, t), nil
}

// DateTime reads the text of a literal of kind Date, Time or Timestamp. Its precision is that of the text.
func DateTime(kind row.Kind, text string) (*Expr, error) {
	_, fraction, _ := strings.Cut(strings.TrimSpace(text), ".")
	t := row.Type{Kind: kind, Precision: min(len(fraction), row.MaxFraction)}
	v, err := t.Parse(text)
	if err != nil {
		return nil, err
	}
	return Literal(v, t), nil
}

// literalText is SQL for v that tells its type.
func literalText(v row.Value, t row.Type) string {
	text := t.Format(v)
	switch k := t.Kind; {
	case v.IsNull() && k != row.Null:
	case k == row.Null || k == row.Boolean || k == row.Int:
		return text
	case k.IsString():
		return "'" + strings.ReplaceAll(text, "'", "''") + "'"
	case k.IsBytes():
		return fmt.Sprintf("x'%x'", text)
	case k == row.Date || k == row.Time || k == row.Timestamp:
		return fmt.Sprintf("%v '%s'", k, text)
	case k.IsInterval():
		return fmt.Sprintf("INTERVAL '%s'%s", text, strings.TrimPrefix(k.String(), "INTERVAL"))
	case k.IsNested():
		text = string(t.AppendJSON(nil, v))
	}
	return fmt.Sprintf("CAST(%s AS %v)", text, t.WithNull(true))
}
