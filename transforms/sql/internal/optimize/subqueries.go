package optimize

import (
	"slices"

	"github.com/penstock-go/penstock/transforms/sql/internal/expr"
	"github.com/penstock-go/penstock/transforms/sql/internal/plan"
)

// dropDomain simplifies the join with a correlated aggregate. The binder joins the aggregate's groups with the distinct
// values that the outer query asks about, and the outer query with the result. The outer query can take the place of those values.
func dropDomain(n *plan.Node, shared sharing) *plan.Node {
	outer, ok := n.Op.(plan.Join)
	if !ok || outer.Kind != plan.Inner && outer.Kind != plan.Left || outer.Method == plan.Symmetric || !outer.Cond.Deterministic() {
		return n
	}
	left := n.Inputs[0]
	answers, columns := projected(n.Inputs[1], shared)
	inner, ok := answers.Op.(plan.Join)
	if !ok || shared[answers] || inner.Method == plan.Symmetric || !harmless(answers) || inner.Kind != plan.Left && inner.Kind != outer.Kind {
		return n
	}
	domain, groups := answers.Inputs[0], answers.Inputs[1]
	asked, rest := askedOf(domain, left, outer.Cond.Substitute(append(left.Refs(), plan.Map(columns, func(e *expr.Expr) *expr.Expr { return plan.Shift(e, left.Width()) })...)))
	if asked == nil || outer.Kind == plan.Left && rest != nil {
		return n
	}
	moved := func(column int) int {
		if column < len(asked) {
			return asked[column]
		}
		return column - len(asked) + left.Width()
	}
	inner.Cond = inner.Cond.Remap(moved)
	joined := plan.New(inner, left, groups)
	filter := func(cond *expr.Expr) {
		joined = plan.Where(joined, cond.Remap(func(c int) int {
			if c < left.Width() {
				return c
			}
			return moved(c - left.Width())
		}))
	}
	// A condition that can fail sees only the rows that meet all which cannot, and the keys of the join come before the rest.
	isKey := func(cond *expr.Expr) bool {
		keys, _ := plan.SplitCond(cond, left.Width())
		return keys != nil
	}
	filter(expr.And(slices.DeleteFunc(slices.Clone(rest), plan.CanFail)...))
	for _, keys := range []bool{true, false} {
		for _, cond := range rest {
			if plan.CanFail(cond) && isKey(cond) == keys {
				filter(cond)
			}
		}
	}
	exprs := append(left.Refs(), plan.Map(columns, func(e *expr.Expr) *expr.Expr { return e.Remap(moved) })...)
	return plan.New(plan.Project{Exprs: exprs, Names: n.Names()}, joined)
}

// projected returns the node below any harmless projection at n, and what n's columns are there.
func projected(n *plan.Node, shared sharing) (*plan.Node, []*expr.Expr) {
	if p, ok := n.Op.(plan.Project); ok && !shared[n] && harmless(n) {
		return n.Inputs[0], p.Exprs
	}
	return n, n.Refs()
}

// askedOf checks that each row of left matches exactly one of domain by cond, which reads the columns of both. It returns the
// column of left for each of domain's, or else nil, and the rest of cond.
func askedOf(domain, left *plan.Node, cond *expr.Expr) (asked []int, rest []*expr.Expr) {
	distinct, ok := domain.Op.(plan.Aggregate)
	if !ok || len(distinct.Calls) > 0 || len(distinct.Keys) == 0 || distinct.Window != nil {
		return nil, nil
	}
	asked = slices.Repeat([]int{plan.None}, len(distinct.Keys))
	for _, part := range cond.Conjuncts() {
		sides, nullSafe := plan.Equated(part)
		if pair := expr.Columns(part); nullSafe && len(plan.Indexes(sides)) == 2 && len(pair) == 2 && pair[0] < left.Width() {
			if key := pair[1] - left.Width(); key >= 0 && key < len(asked) && asked[key] == plan.None && among(left, left.Ref(pair[0]), domain.Inputs[0], distinct.Keys[key]) {
				asked[key] = pair[0]
				continue
			}
		}
		rest = append(rest, part)
	}
	if slices.Contains(asked, plan.None) {
		return nil, nil
	}
	return asked, rest
}

// among reports whether each row of n is made from a row of all, for which other is what e is for that of n.
func among(n *plan.Node, e *expr.Expr, all *plan.Node, other *expr.Expr) bool {
	for n != all {
		own, isProject := n.Op.(plan.Project)
		_, isFilter := n.Op.(plan.Filter)
		switch others, ok := all.Op.(plan.Project); {
		case ok && all.Depth >= n.Depth && other.IsColumn():
			all, other = all.Inputs[0], others.Exprs[other.Index]
		case isProject && e.IsColumn():
			n, e = n.Inputs[0], own.Exprs[e.Index]
		case isFilter:
			n = n.Inputs[0]
		default:
			return false
		}
	}
	return e.Deterministic() && e.String() == other.String()
}

// An aggregate is restricted if that is estimated to leave at most this share of its input, by a table with at most as many rows.
const worthRestricting = 0.15

// restrictAggregates keeps each aggregate among a region's tables from making groups that a small table has no partners for.
func (o orderer) restrictAggregates(r *region, classes [][]int) {
	for _, t := range r.tables {
		for column := range t.node.Width() {
			a, by := o.aggregateBy(t.node, column)
			if a == nil {
				continue
			}
			in := o.of(a.Inputs[0])
			best, least := plan.None, worthRestricting
			for _, partner := range r.partnersOf(t.first+column, classes) {
				other := r.tables[r.owners[partner]]
				small := o.of(other.node)
				share := joinedRows(plan.Semi, in.rows, small.rows, []key{keyOf(valuesOf(by, in.columns), small.columns[partner-other.first])}, 1)
				if share = max(share, small.rows) / in.rows; share < 0.999*least && !in.guessed && !small.guessed {
					best, least = partner, share
				}
			}
			if best == plan.None {
				continue
			}
			other := r.tables[r.owners[best]]
			o.shared[other.node] = true
			cond := equate(by, plan.Shift(other.node.Ref(best-other.first), a.Inputs[0].Width()))
			t.node = withBelow(t.node, a, plan.New(plan.Join{Kind: plan.Semi, Cond: cond, Method: plan.BuildRight}, a.Inputs[0], other.node))
			break
		}
	}
}

// aggregateBy returns the aggregate at or below n that groups by a column of n, and that key. It returns nil if there is none, or if
// leaving groups out could change more than that they are missing.
func (o orderer) aggregateBy(n *plan.Node, column int) (*plan.Node, *expr.Expr) {
	if o.shared[n] || !harmless(n) {
		return nil, nil
	}
	switch op := n.Op.(type) {
	case plan.Filter:
		return o.aggregateBy(n.Inputs[0], column)
	case plan.Project:
		if op.Exprs[column].IsColumn() {
			return o.aggregateBy(n.Inputs[0], op.Exprs[column].Index)
		}
	case plan.Aggregate:
		// Statistics must not decide whether a group is made that fails the job.
		if column < len(op.Keys) && op.Window == nil && plan.WindowEndAmong(op.Keys, n.Inputs[0]) == nil && !slices.ContainsFunc(op.Calls, overflows) {
			return n, op.Keys[column]
		}
	}
	return nil, nil
}

// withBelow returns a chain of nodes from top down to bottom, with another input for bottom.
func withBelow(top, bottom, in *plan.Node) *plan.Node {
	if top != bottom {
		in = withBelow(top.Inputs[0], bottom, in)
	}
	return plan.New(top.Op, in)
}
