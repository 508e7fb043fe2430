// Package optimize rewrites plans into ones that give the same rows for less work.
package optimize

import (
	"fmt"
	"slices"

	"github.com/penstock-go/penstock/transforms/sql/internal/expr"
	"github.com/penstock-go/penstock/transforms/sql/internal/plan"
)

// Plans returns a plan for each root, with the same columns. What they have in common they share.
// The error is that of a temporal join with a table that has no versions.
func Plans(roots []*plan.Node) (_ []*plan.Node, err error) {
	roots = rewrite(rewrite(roots, findTopN), findTemporalCond)
	roots = rewrite(roots, func(n *plan.Node, _ sharing) *plan.Node {
		if err == nil {
			n, err = findVersions(n)
		}
		return n
	})
	if err != nil {
		return nil, err
	}
	roots = share(pushFilters(roots))
	roots = rewrite(rewrite(rewrite(roots, joinWithinWindows), mergeProjects), fuseWindows)
	return skipPartitions(share(rewrite(prune(roots), mergeProjects))), nil
}

// sharing holds the nodes that more than one other reads.
type sharing map[*plan.Node]bool

// rewrite replaces each node, inputs first, by what rule makes of it.
func rewrite(roots []*plan.Node, rule func(*plan.Node, sharing) *plan.Node) []*plan.Node {
	uses, shared, done := plan.Uses(roots...), sharing{}, map[*plan.Node]*plan.Node{}
	replacement := func(n *plan.Node) *plan.Node { return done[n] }
	for _, n := range plan.Sorted(roots...) {
		done[n] = rule(withInputs(n, plan.Map(n.Inputs, replacement)...), shared)
		shared[done[n]] = shared[done[n]] || uses[n] > 1
	}
	return plan.Map(roots, replacement)
}

func withInputs(n *plan.Node, inputs ...*plan.Node) *plan.Node {
	if slices.Equal(inputs, n.Inputs) {
		return n
	}
	return plan.New(n.Op, inputs...)
}

// share makes one node of those that compute the same.
func share(roots []*plan.Node) []*plan.Node {
	known, numbers := map[string]*plan.Node{}, map[*plan.Node]int{}
	return rewrite(roots, func(n *plan.Node, _ sharing) *plan.Node {
		key := fmt.Sprint(plan.Map(n.Inputs, func(in *plan.Node) int { return numbers[in] }), n.Signature())
		if known[key] == nil {
			known[key], numbers[n] = n, len(numbers)
		}
		return known[key]
	})
}

// maxInlined is the most nodes of an expression that is put together from the expressions of several operators.
const maxInlined = 200

// inlinable reports whether exprs can take the place of the columns that readers read, without a draw of a random number
// moving, or the result growing large. With once, no more than a column or a constant may be computed twice.
func inlinable(readers, exprs []*expr.Expr, once bool) bool {
	reads, ok := map[int]int{}, true
	for _, reader := range readers {
		size := 0
		reader.Walk(func(node *expr.Expr) {
			size++
			if !ok || !node.IsColumn() || len(exprs[node.Index].Args) == 0 && exprs[node.Index].Deterministic() {
				return
			}
			reads[node.Index]++
			exprs[node.Index].Walk(func(*expr.Expr) { size++ })
			ok = exprs[node.Index].Deterministic() && (!once || reads[node.Index] == 1) && (reader.IsColumn() || size <= maxInlined)
		})
	}
	return ok
}

// mergeProjects moves a projection into the projection or the aggregate that reads it, and drops one that changes nothing.
func mergeProjects(n *plan.Node, shared sharing) *plan.Node {
	switch n.Op.(type) {
	case plan.Project, plan.Aggregate:
	default:
		return n
	}
	for {
		in := n.Inputs[0]
		below, ok := in.Op.(plan.Project)
		if !ok || shared[in] && len(plan.Indexes(below.Exprs)) < len(below.Exprs) || !inlinable(plan.Exprs(n.Op), below.Exprs, true) {
			break
		}
		op := n.Op.Rewrite(func(e *expr.Expr) *expr.Expr { return e.Substitute(below.Exprs) })
		if project, ok := op.(plan.Project); ok {
			op = plan.Project{Exprs: project.Exprs, Names: n.Names()}
		}
		n = plan.New(op, in.Inputs[0])
	}
	if p, ok := n.Op.(plan.Project); ok && len(p.Exprs) == n.Inputs[0].Width() && slices.Equal(plan.Indexes(p.Exprs), plan.Span(0, len(p.Exprs))) {
		return n.Inputs[0]
	}
	return n
}
