package optimize

import (
	"slices"

	"github.com/penstock-go/penstock/transforms/sql/internal/expr"
	"github.com/penstock-go/penstock/transforms/sql/internal/plan"
)

// A subquery that compares its rows with those around it, other than by equality, is bound as a join with the distinct values that
// are asked about. If the question is only whether there is a row, the pairs of that join need not be made.

// findSieves makes a semi-join or an anti-join of such a join.
func findSieves(n *plan.Node, shared sharing) *plan.Node {
	switch op := n.Op.(type) {
	case plan.Join:
		if op.Kind.Sieves() && n.IsPlainJoin() && plan.Movable(op.Cond) {
			return sieveWithoutDomain(n, op, shared)
		}
	case plan.Aggregate:
		if len(op.Calls) == 0 && op.Window == nil && makesPairs(n.Inputs[0], shared) {
			return distinctOfSieve(n, op)
		}
	}
	return n
}

// makesPairs reports whether n is an inner join with a further condition, which another operator can take over.
func makesPairs(n *plan.Node, shared sharing) bool {
	join, ok := n.Op.(plan.Join)
	if !ok || shared[n] || join.Kind != plan.Inner || !n.IsPlainJoin() || !plan.Movable(join.Cond) {
		return false
	}
	_, rest := plan.SplitCond(join.Cond, n.Inputs[0].Width())
	return !rest.IsTrue()
}

// sieveWithoutDomain lets the left rows of a sieve take the place of the distinct values that they ask about.
func sieveWithoutDomain(n *plan.Node, sieve plan.Join, shared sharing) *plan.Node {
	left := n.Inputs[0]
	pairs, columns := projected(n.Inputs[1], shared)
	if !makesPairs(pairs, shared) {
		return n
	}
	// The conditions are first made to read the columns of left, then those of the domain, and then those of right.
	right, domain := pairs.Inputs[0], pairs.Inputs[1]
	lineUp := func(e *expr.Expr) *expr.Expr { return plan.Shift(swapSides(e, pairs), left.Width()) }
	asked, rest := askedOf(domain, left, sieve.Cond.Substitute(append(left.Refs(), plan.Map(columns, lineUp)...)))
	if asked == nil {
		return n
	}
	places := slices.Concat(plan.Span(0, left.Width()), asked, plan.Span(left.Width(), left.Width()+right.Width()))
	sieve.Cond = expr.And(append(rest, lineUp(pairs.Op.(plan.Join).Cond))...).Remap(func(c int) int { return places[c] })
	sieve.Untimed = !plan.New(sieve, left, right).IsPlainJoin()
	return plan.New(sieve, left, right)
}

// swapSides returns an expression on the rows of a join as one on those of a join with the inputs in the other order.
func swapSides(e *expr.Expr, join *plan.Node) *expr.Expr {
	return e.Remap(func(c int) int { return (c + join.Inputs[1].Width()) % join.Width() })
}

// distinctOfSieve is for an aggregate without calls over a join. If it reads only one side, that need only have a partner.
func distinctOfSieve(n *plan.Node, distinct plan.Aggregate) *plan.Node {
	pairs, read := n.Inputs[0], expr.Columns(distinct.Keys...)
	left, right, cond := pairs.Inputs[0], pairs.Inputs[1], pairs.Op.(plan.Join).Cond
	switch {
	case len(read) == 0 || read[len(read)-1] < left.Width():
	case read[0] >= left.Width():
		distinct.Keys = plan.Map(distinct.Keys, func(e *expr.Expr) *expr.Expr { return swapSides(e, pairs) })
		left, right, cond = right, left, swapSides(cond, pairs)
	default:
		return n
	}
	return plan.New(distinct, plan.New(plan.Join{Kind: plan.Semi, Cond: cond}, left, right))
}
