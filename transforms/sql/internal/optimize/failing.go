package optimize

import (
	"slices"

	"github.com/penstock-go/penstock/transforms/sql/internal/expr"
	"github.com/penstock-go/penstock/transforms/sql/internal/plan"
	"github.com/penstock-go/penstock/transforms/sql/row"
)

// neverFailing are the operators that have a result for any arguments.
var neverFailing = []string{
	expr.OpColumn, expr.OpLiteral, expr.OpSymbol, expr.OpField, expr.OpTryCast, "AND", "OR", "NOT", "IS NULL", "IS TRUE", "IS FALSE",
	"IS DISTINCT FROM", "=", "<>", "<", "<=", ">", ">=", "IN", "CASE", "IF", "COALESCE", "IFNULL", "GREATEST", "LEAST", "+", "-", "*",
	"EXTRACT", "UPPER", "LOWER", "TRIM", "SUBSTRING", "SUBSTR", "CHAR_LENGTH", "ABS",
}

// movable reports whether it makes no difference for which rows e is computed, since it cannot fail and draws no random number.
func movable(e *expr.Expr) bool { return e.Deterministic() && !canFail(e) }

func canFail(e *expr.Expr) bool { return e.CallsUser() || builtinCanFail(e) }

func builtinCanFail(e *expr.Expr) bool {
	safe := slices.Contains(neverFailing, e.Op)
	switch e.Op {
	case "/", "%", "MOD":
		divisor := e.Args[1]
		safe = e.Type.Kind.IsFloat() || divisor.IsLiteral() && number(divisor.Value, divisor.Type) != 0
	case "LIKE":
		safe = e.Args[1].IsLiteral()
	case expr.OpCast:
		isDate := func(k row.Kind) bool { return k == row.Date || k.IsTimestamp() }
		from, to := e.Args[0].Type.Kind, e.Type.Kind
		safe = from.IsNumber() && to.IsNumber() && (to != row.Decimal || !from.IsFloat()) || to == row.VarChar || isDate(from) && isDate(to)
	}
	return !safe || slices.ContainsFunc(e.Args, builtinCanFail)
}

func allMovable(exprs []*expr.Expr) bool {
	return !slices.ContainsFunc(exprs, func(e *expr.Expr) bool { return !movable(e) })
}

// harmless reports whether giving n more rows, or fewer, changes nothing but which rows it has.
func harmless(n *plan.Node) bool {
	switch op := n.Op.(type) {
	case plan.Scan:
		// A time that is NULL is an error.
		computed := pick(op.Table.Exprs, op.Columns)
		return !slices.Contains(op.Columns, op.Table.Time) && !slices.Contains(computed, nil) && allMovable(computed)
	case plan.Join:
		return n.IsPlainJoin() && movable(op.Cond)
	case plan.Aggregate:
		return !slices.ContainsFunc(op.Calls, callCanFail) && allMovable(plan.Exprs(op))
	case plan.Over:
		return !slices.ContainsFunc(op.Calls, callCanFail) && allMovable(plan.Exprs(op))
	case plan.TemporalJoin, plan.Unnest:
		return false
	}
	return allMovable(plan.Exprs(n.Op))
}

func callCanFail(c plan.Call) bool {
	return c.User != nil || !slices.Contains([]string{"COUNT", "SUM", "AVG", "MIN", "MAX"}, c.Name) && !slices.Contains(plan.Placed, c.Name)
}
