package plan

import (
	"slices"

	"github.com/penstock-go/penstock/transforms/sql/internal/expr"
	"github.com/penstock-go/penstock/transforms/sql/row"
)

// neverFailing are the operators that have a result for any arguments.
var neverFailing = []string{
	expr.OpColumn, expr.OpLiteral, expr.OpSymbol, expr.OpField, expr.OpTryCast, "AND", "OR", "NOT", "IS NULL", "IS TRUE", "IS FALSE",
	"IS DISTINCT FROM", "=", "<>", "<", "<=", ">", ">=", "IN", "CASE", "IF", "COALESCE", "IFNULL", "GREATEST", "LEAST", "+", "-", "*",
	"EXTRACT", "UPPER", "LOWER", "TRIM", "SUBSTRING", "SUBSTR", "CHAR_LENGTH", "ABS",
	"CHARACTER_LENGTH", "LEFT", "RIGHT", "BTRIM", "LTRIM", "RTRIM", "POSITION", "LOCATE", "STARTSWITH", "ENDSWITH", "TIMESTAMPDIFF",
	"SIGN", "FLOOR", "CEIL", "CEILING", "ROUND", "TRUNCATE", "POWER", "SQRT", "EXP", "LN", "LOG", "LOG2", "LOG10",
	"SIN", "COS", "TAN", "COT", "ASIN", "ACOS", "ATAN", "ATAN2", "SINH", "COSH", "TANH", "DEGREES", "RADIANS",
}

// Movable reports whether it makes no difference for which rows e is computed, since it cannot fail and draws no random number.
func Movable(e *expr.Expr) bool { return e.Deterministic() && !CanFail(e) }

// CanFail reports whether there may be a row for which e gives an error.
func CanFail(e *expr.Expr) bool { return e.CallsUser() || builtinCanFail(e) }

func builtinCanFail(e *expr.Expr) bool {
	safe := slices.Contains(neverFailing, e.Op)
	switch e.Op {
	case "/", "%", "MOD":
		divisor := e.Args[1]
		safe = e.Type.Kind.IsFloat() || divisor.IsLiteral() && divisor.Value.Int() != 0
	case "LIKE":
		safe = e.Args[1].IsLiteral()
	case expr.OpCast:
		isDate := func(k row.Kind) bool { return k == row.Date || k.IsTimestamp() }
		from, to := e.Args[0].Type.Kind, e.Type.Kind
		safe = from.IsNumber() && to.IsNumber() && (to != row.Decimal || !from.IsFloat()) || to == row.VarChar || isDate(from) && isDate(to)
	}
	return !safe || slices.ContainsFunc(e.Args, builtinCanFail)
}
