package optimize

import (
	"slices"

	"github.com/penstock-go/penstock/transforms/sql/internal/expr"
	"github.com/penstock-go/penstock/transforms/sql/internal/plan"
)

// findThreshold gives the method plan.Threshold to a join that only compares left rows with right ones which can change. That may be an
// inner join with at most one right row for each, as for `x > (SELECT AVG(y) FROM t)`, if nothing reads the right columns.
func findThreshold(n *plan.Node, shared sharing) *plan.Node {
	switch op := n.Op.(type) {
	case plan.Join:
		if op.Kind.Sieves() && hasThreshold(n) {
			op.Method = plan.Threshold
			return plan.New(op, n.Inputs...)
		}
	case plan.Project, plan.Aggregate:
		in := n.Inputs[0]
		join, ok := in.Op.(plan.Join)
		if !ok || shared[in] || join.Kind != plan.Inner || !hasThreshold(in) {
			break
		}
		width := in.Inputs[0].Width()
		equal, _ := plan.SplitCond(join.Cond, width)
		unique := in.Inputs[1].UniqueIn(plan.Indexes(plan.Map(equal, func(e plan.Equality) *expr.Expr { return e.Sides[1] }))...)
		if unique && !slices.ContainsFunc(expr.Columns(plan.Exprs(op)...), func(c int) bool { return c >= width }) {
			join.Kind, join.Method = plan.Semi, plan.Threshold
			return plan.New(op, plan.New(join, in.Inputs...))
		}
	}
	return n
}

func hasThreshold(n *plan.Node) bool {
	join, left, right := n.Op.(plan.Join), n.Inputs[0], n.Inputs[1]
	_, rest := plan.SplitCond(join.Cond, left.Width())
	_, compares := plan.InequalityOf(rest, left.Width())
	return compares && plan.Movable(rest) && n.IsPlainJoin() && join.Method == plan.Symmetric && (!left.AppendOnly || !right.AppendOnly)
}
