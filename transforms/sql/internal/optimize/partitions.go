package optimize

import (
	"slices"

	"github.com/penstock-go/penstock/transforms/sql/connector"
	"github.com/penstock-go/penstock/transforms/sql/internal/expr"
	"github.com/penstock-go/penstock/transforms/sql/internal/plan"
)

// skipPartitions tells each scan that only filters read which partitions they can use. The filters stay.
func skipPartitions(roots []*plan.Node) []*plan.Node {
	uses, wanted := plan.Uses(roots...), map[*plan.Node][]*expr.Expr{}
	for _, n := range plan.Sorted(roots...) {
		if filter, ok := n.Op.(plan.Filter); ok {
			if scan, ok := n.Inputs[0].Op.(plan.Scan); ok && canSkip(scan.Table) {
				wanted[n.Inputs[0]] = append(wanted[n.Inputs[0]], onPartitions(filter.Cond, scan))
			}
		}
	}
	return rewrite(roots, func(n *plan.Node, _ sharing) *plan.Node {
		scan, ok := n.Op.(plan.Scan)
		if !ok || len(wanted[n]) < uses[n] {
			return n
		}
		scan.Partitions = expr.Or(wanted[n]...)
		if scan.Partitions.IsTrue() {
			return n
		}
		return plan.New(scan)
	})
}

// canSkip is false for changes, which may move a row between partitions, and for a live stream with a WATERMARK, whose
// time the rows of every partition move on.
func canSkip(t *plan.Table) bool {
	return t.PartitionBy != nil && t.Source.Changelog == connector.Append && (t.Source.Finite || t.Time == plan.None)
}

// onPartitions returns a condition on the stored partition columns that holds wherever cond does.
func onPartitions(cond *expr.Expr, scan plan.Scan) *expr.Expr {
	t := scan.Table
	if cond.Op == "AND" || cond.Op == "OR" {
		parts := plan.Map(cond.Args, func(part *expr.Expr) *expr.Expr { return onPartitions(part, scan) })
		if cond.Op == "AND" {
			return expr.And(parts...)
		}
		return expr.Or(parts...)
	}
	columns := pick(t.Exprs, scan.Columns)
	if slices.Contains(pick(columns, expr.Columns(cond)), nil) {
		return expr.And()
	}
	cond = cond.Substitute(columns)
	if !cond.Deterministic() || slices.ContainsFunc(expr.Columns(cond), func(c int) bool { return !slices.Contains(t.PartitionBy, c) }) {
		return expr.And()
	}
	return cond
}
