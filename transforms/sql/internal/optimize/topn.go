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
		limited := limit(in, column, nil, func(op plan.Over, call plan.Call) plan.Op {
			if len(op.Calls) != 1 || call.Name != plan.RowNumber {
				return nil
			}
			return plan.TopN{Ordering: op.Ordering, Limit: int(most), Numbered: true}
		})
		if limited != nil {
			in = limited
		}
		return limited != nil && implied
	})
	return plan.Where(in, rest...)
}

// refineOver makes an OVER incremental unless its results are final, and tells it of a filter that bounds its ranks.
func refineOver(n *plan.Node, shared sharing) *plan.Node {
	switch op := n.Op.(type) {
	case plan.Over:
		in := n.Inputs[0]
		op.Incremental = !op.Streams(in) && !op.PerWindow(in)
		return plan.New(op, in)
	case plan.Filter:
		for _, cond := range op.Cond.Conjuncts() {
			column, most, _ := upperBound(cond)
			if column == plan.None || most < 1 || most > math.MaxInt32 {
				continue
			}
			limited := limit(n.Inputs[0], column, shared, func(over plan.Over, call plan.Call) plan.Op {
				if over.Limit.Most > 0 || slices.ContainsFunc(over.Calls, func(c plan.Call) bool { return c.Name != plan.Rank && c.Name != plan.DenseRank }) {
					return nil
				}
				over.Limit = plan.RankLimit{Function: call.Name, Most: int(most)}
				return over
			})
			if limited != nil {
				n = plan.New(op, limited)
			}
		}
	}
	return n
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

// limit finds the call of an OVER that gives a column of n, and returns n over what replace makes of that operator. It returns
// nil if there is no such call, if replace does, or if a node on the way is shared.
func limit(n *plan.Node, column int, shared sharing, replace func(plan.Over, plan.Call) plan.Op) *plan.Node {
	if shared[n] {
		return nil
	}
	switch op := n.Op.(type) {
	case plan.Filter:
	case plan.Project:
		if !op.Exprs[column].IsColumn() {
			return nil
		}
		column = op.Exprs[column].Index
	case plan.Over:
		if call := column - n.Inputs[0].Width(); call >= 0 {
			if limited := replace(op, op.Calls[call]); limited != nil {
				return plan.New(limited, n.Inputs[0])
			}
		}
		return nil
	default:
		return nil
	}
	if in := limit(n.Inputs[0], column, shared, replace); in != nil {
		return plan.New(n.Op, in)
	}
	return nil
}
