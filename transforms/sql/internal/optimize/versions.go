package optimize

import (
	"slices"

	"github.com/penstock-go/penstock/internal/format/sql/syntax"
	"github.com/penstock-go/penstock/transforms/sql/internal/expr"
	"github.com/penstock-go/penstock/transforms/sql/internal/plan"
	"github.com/penstock-go/penstock/transforms/sql/internal/saved"
	"github.com/penstock-go/penstock/transforms/sql/row"
)

// findTemporalCond moves a WHERE into the inner temporal join below it, since that may hold the join's key.
func findTemporalCond(n *plan.Node, shared sharing) *plan.Node {
	if filter, ok := n.Op.(plan.Filter); ok && !shared[n.Inputs[0]] {
		if join, ok := n.Inputs[0].Op.(plan.TemporalJoin); ok && !join.Outer && join.Cond.IsTrue() {
			join.Cond = filter.Cond
			return plan.New(join, n.Inputs[0].Inputs...)
		}
	}
	return n
}

// findVersions gives a temporal join the versions of its right table in place of that table.
func findVersions(n *plan.Node) (*plan.Node, error) {
	join, ok := n.Op.(plan.TemporalJoin)
	if !ok {
		return n, nil
	}
	left, right := n.Inputs[0], n.Inputs[1]
	versions := versionsOf(right)
	if versions == nil {
		return n, syntax.Errorf(join.At, "FOR SYSTEM_TIME AS OF needs a versioned table: one with a PRIMARY KEY and a WATERMARK, "+
			"or a view that keeps the latest row of each key with ROW_NUMBER")
	}
	equal, _ := plan.SplitCond(join.Cond, left.Width())
	var names saved.Namer
	for key := right.Width() + plan.VersionKey; key < versions.Width(); key++ {
		if !slices.ContainsFunc(equal, func(e plan.Equality) bool { return names.SameValues(versions, e.RightColumn(), key) }) {
			return n, syntax.Errorf(join.At, "the condition of a temporal join must equate each column of the versioned table's key, and leaves out %q", versions.Columns[key].Name)
		}
	}
	join.Versions = plan.Map(versions.Refs()[right.Width():], func(e *expr.Expr) *expr.Expr { return plan.Shift(e, left.Width()) })
	return plan.Pick(plan.New(join, left, versions), plan.Span(0, n.Width())), nil
}

// versionsOf returns a row for each version of a row of n, with the columns of n and then those of
// plan.TemporalJoin.Versions. It returns nil if n has no versions.
func versionsOf(n *plan.Node) *plan.Node {
	switch op := n.Op.(type) {
	case plan.Scan:
		if op.Table.Key == nil || op.Table.Time == plan.None || op.Table.Rows != nil {
			return nil
		}
		op.Versions = true
		width := n.Width()
		return plan.Pick(plan.New(op), slices.Concat(plan.Span(0, width), []int{op.Table.Time}, plan.Span(width, width+3), op.Table.Key))
	case plan.TopN:
		in := n.Inputs[0]
		if !op.Numbered || op.Latest(in) == plan.None {
			return nil
		}
		one := expr.Literal(row.IntValue(1), plan.PlaceType)
		return plan.Extend(in, append([]*expr.Expr{one, op.Order[0].Column, expr.Bool(true), one, one}, op.Partition...)...)
	case plan.Project:
		if in := versionsOf(n.Inputs[0]); in != nil {
			return plan.New(plan.Project{Exprs: slices.Concat(op.Exprs, in.Refs()[n.Inputs[0].Width():]), Names: n.Names()}, in)
		}
	case plan.Filter:
		// A version that fails the filter still ends the one before it.
		if in := versionsOf(n.Inputs[0]); in != nil {
			exprs, live := in.Refs(), n.Width()+plan.VersionLive
			exprs[live] = expr.And(exprs[live], op.Cond)
			return plan.New(plan.Project{Exprs: exprs}, in)
		}
	}
	return nil
}
