package optimize

import (
	"slices"

	"github.com/penstock-go/penstock/transforms/sql/internal/expr"
	"github.com/penstock-go/penstock/transforms/sql/internal/plan"
)

// fuseWindows lets an aggregate by window find the windows itself, so that it folds each row once and keeps none.
// A filter between the two then comes first. As in Flink, the rows that it drops do not hold a session together.
func fuseWindows(n *plan.Node, _ sharing) *plan.Node {
	a, ok := n.Op.(plan.Aggregate)
	if !ok || plan.WindowEndAmong(a.Keys, n.Inputs[0]) == nil {
		return n
	}
	in, cond := n.Inputs[0], expr.Bool(true)
	for {
		if p, ok := in.Op.(plan.Project); ok && inlinable(append(plan.Exprs(a), cond), p.Exprs, false) {
			a, cond = a.Rewrite(func(e *expr.Expr) *expr.Expr { return e.Substitute(p.Exprs) }).(plan.Aggregate), cond.Substitute(p.Exprs)
		} else if f, ok := in.Op.(plan.Filter); ok {
			cond = expr.And(f.Cond, cond)
		} else {
			break
		}
		in = in.Inputs[0]
	}
	windows, ok := in.Op.(plan.Windows)
	if !ok {
		return n
	}
	width := in.Inputs[0].Width()
	ofWindow := func(e *expr.Expr) bool { return e.IsColumn() && e.Index >= width }
	fused := plan.Aggregate{Keys: slices.DeleteFunc(slices.Clone(a.Keys), ofWindow), Calls: a.Calls}
	if read := expr.Columns(append(plan.Exprs(fused), cond)...); len(read) > 0 && read[len(read)-1] >= width ||
		windows.Window.Kind == plan.Session && !sameColumns(fused.Keys, windows.Partition) {
		return n
	}
	fused.Window = &windows.Window
	keys, calls := len(fused.Keys), len(fused.Calls)
	columns := plan.Map(a.Keys, func(key *expr.Expr) int {
		if ofWindow(key) {
			return keys + calls + key.Index - width
		}
		return slices.Index(fused.Keys, key)
	})
	return plan.Pick(plan.New(fused, plan.Where(in.Inputs[0], cond)), append(columns, plan.Span(keys, keys+calls)...))
}

func sameColumns(exprs, columns []*expr.Expr) bool {
	return len(plan.Indexes(exprs)) == len(exprs) && slices.Equal(expr.Columns(exprs...), expr.Columns(columns...))
}

// joinWithinWindows makes a semi join within windows an inner join with the right side's distinct keys,
// which can forget each window when it ends.
func joinWithinWindows(n *plan.Node, _ sharing) *plan.Node {
	join, ok := n.Op.(plan.Join)
	if !ok || join.Kind != plan.Semi {
		return n
	}
	left, right := n.Inputs[0], n.Inputs[1]
	equal, rest := plan.SplitCond(join.Cond, left.Width())
	keys := plan.Map(equal, func(e plan.Equality) *expr.Expr { return e.Sides[1] })
	columns := plan.Indexes(keys)
	if !rest.IsTrue() || len(columns) < len(keys) || plan.WindowEndAmong(keys, right) == nil {
		return n
	}
	inner := plan.New(plan.Join{Cond: join.Cond.Remap(func(c int) int {
		if c < left.Width() {
			return c
		}
		return left.Width() + slices.Index(columns, c-left.Width())
	})}, left, plan.New(plan.Aggregate{Keys: keys}, right))
	if plan.IntervalOf(inner) == nil {
		return n
	}
	return plan.Pick(inner, plan.Span(0, left.Width()))
}
