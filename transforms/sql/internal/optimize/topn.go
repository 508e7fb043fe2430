package optimize

import (
	"math"
	"slices"

	"github.com/penstock-go/penstock/transforms/sql/internal/expr"
	"github.com/penstock-go/penstock/transforms/sql/internal/plan"
)

// findTopN turns a ROW_NUMBER that a filter bounds into a top-N.
func findTopN(n *plan.Node, _ sharing) *plan.Node {
	filter, ok := n.Op.(plan.Filter)
	if !ok {
		return n
	}
	in := n.Inputs[0]
	rest := slices.DeleteFunc(filter.Cond.Conjuncts(), func(cond *expr.Expr) bool {
		column, most, implied := upperBound(cond)
		if column == plan.None || most < 1 || most > math.MaxInt32 {
			return false
		}
		limited := limit(in, column, int(most))
		if limited != nil {
			in = limited
		}
		return limited != nil && implied
	})
	return plan.Where(in, rest...)
}

// upperBound returns the column that cond keeps from exceeding a number, or plan.None, and whether cond holds
// for all numbers from 1 to that.
func upperBound(cond *expr.Expr) (column int, most int64, implied bool) {
	if len(cond.Args) != 2 {
		return plan.None, 0, false
	}
	op, left, right := cond.Op, cond.Args[0], cond.Args[1]
	if left.IsLiteral() {
		op, left, right = map[string]string{"=": "=", ">": "<", ">=": "<="}[op], right, left
	}
	if !left.IsColumn() || !right.IsLiteral() || !right.Type.Kind.IsInteger() {
		return plan.None, 0, false
	}
	most = right.Value.Int()
	switch op {
	case "<":
		return left.Index, most - 1, true
	case "<=", "=":
		return left.Index, most, op == "<=" || most == 1
	}
	return plan.None, 0, false
}

// limit returns n with only the rows whose column is at most a number, if that column numbers rows, and otherwise nil.
func limit(n *plan.Node, column, most int) *plan.Node {
	switch op := n.Op.(type) {
	case plan.Filter:
	case plan.Project:
		if !op.Exprs[column].IsColumn() {
			return nil
		}
		column = op.Exprs[column].Index
	case plan.Over:
		if len(op.Calls) != 1 || op.Calls[0].Name != plan.RowNumber || column != n.Width()-1 {
			return nil
		}
		return plan.New(plan.TopN{Ordering: op.Ordering, Limit: most, Numbered: true}, n.Inputs[0])
	default:
		return nil
	}
	if in := limit(n.Inputs[0], column, most); in != nil {
		return plan.New(n.Op, in)
	}
	return nil
}
