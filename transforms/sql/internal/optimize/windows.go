package optimize

import (
	"slices"

	"github.com/penstock-go/penstock/transforms/sql/internal/expr"
	"github.com/penstock-go/penstock/transforms/sql/internal/plan"
)

// fuseWindows lets an aggregate by window find the windows itself, so that it folds each row once and keeps none.
func fuseWindows(n *plan.Node, _ sharing) *plan.Node {
	a, ok := n.Op.(plan.Aggregate)
	if !ok || plan.WindowEndAmong(a.Keys, n.Inputs[0]) == nil {
		return n
	}
	in := n.Inputs[0]
	for p, ok := in.Op.(plan.Project); ok && inlinable(plan.Exprs(a), p.Exprs, false); p, ok = in.Op.(plan.Project) {
		a, in = a.Rewrite(func(e *expr.Expr) *expr.Expr { return e.Substitute(p.Exprs) }).(plan.Aggregate), in.Inputs[0]
	}
	windows, ok := in.Op.(plan.Windows)
	if !ok {
		return n
	}
	width := in.Inputs[0].Width()
	ofWindow := func(e *expr.Expr) bool { return e.IsColumn() && e.Index >= width }
	fused := plan.Aggregate{Keys: slices.DeleteFunc(slices.Clone(a.Keys), ofWindow), Calls: a.Calls}
	if read := expr.Columns(plan.Exprs(fused)...); len(read) > 0 && read[len(read)-1] >= width ||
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
	return plan.Pick(plan.New(fused, in.Inputs[0]), append(columns, plan.Span(keys, keys+calls)...))
}

func sameColumns(exprs, columns []*expr.Expr) bool {
	return len(plan.Indexes(exprs)) == len(exprs) && slices.Equal(expr.Columns(exprs...), expr.Columns(columns...))
}
