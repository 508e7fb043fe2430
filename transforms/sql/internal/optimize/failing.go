package optimize

import (
	"slices"

	"github.com/penstock-go/penstock/transforms/sql/internal/expr"
	"github.com/penstock-go/penstock/transforms/sql/internal/plan"
)

func allMovable(exprs []*expr.Expr) bool {
	return !slices.ContainsFunc(exprs, func(e *expr.Expr) bool { return !plan.Movable(e) })
}

// harmless reports whether giving n more rows, or fewer, changes nothing but which rows it has.
func harmless(n *plan.Node) bool {
	switch op := n.Op.(type) {
	case plan.Scan:
		// A time that is NULL is an error.
		computed := pick(op.Table.Exprs, op.Columns)
		return !slices.Contains(op.Columns, op.Table.Time) && !slices.Contains(computed, nil) && allMovable(computed)
	case plan.Join:
		return n.IsPlainJoin() && plan.Movable(op.Cond)
	case plan.Aggregate:
		return !slices.ContainsFunc(op.Calls, callCanFail) && allMovable(plan.Exprs(op))
	case plan.Over:
		return !slices.ContainsFunc(op.Calls, callCanFail) && allMovable(plan.Exprs(op))
	case plan.TemporalJoin, plan.Unnest:
		return false
	}
	return allMovable(plan.Exprs(n.Op))
}

// overflows reports whether c is a SUM of integers. That can fail for a group, though no rewrite gives it one that the first plan does not.
func overflows(c plan.Call) bool { return c.Name == "SUM" && c.Type.Kind.IsInteger() }

func callCanFail(c plan.Call) bool {
	return c.User != nil || !slices.Contains([]string{"COUNT", "SUM", "AVG", "MIN", "MAX"}, c.Name) && !slices.Contains(plan.Placed, c.Name)
}
