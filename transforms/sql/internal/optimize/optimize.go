// Package optimize rewrites plans into ones that give the same rows for less work.
//
// A job's first plan joins its tables as they are written. Saved state is named after a plan, so the rules that make the
// first plan never change. The best plan is made from it. There, joins take another order if that avoids a cross product, and
// if all input is bounded, they take the order that is estimated to cost least. An expression that can fail is never given
// a row that the first plan keeps from it, except by a cross product with no rows, and which rows it gets does not depend on statistics.
package optimize

import (
	"fmt"
	"slices"

	"github.com/penstock-go/penstock/transforms/sql/internal/expr"
	"github.com/penstock-go/penstock/transforms/sql/internal/plan"
)

// Settings are those of a job.
type Settings struct {
	// FirstPlan asks for the plan that the first release made, whose state a job may be resuming from. A rule that
	// changes any such plan must not be applied with it. The other settings are not read then.
	FirstPlan bool
	Batch     bool
	// Statistics returns those of a bounded table, or nil.
	Statistics func(*plan.Table) *Statistics
	// InOrder has the numbers of the roots whose readers depend on the order in which rows come.
	InOrder []int
}

// Plans returns a plan for each root, with the same columns. What they have in common they share.
// The error is that of a temporal join with a table that has no versions.
func Plans(roots []*plan.Node, s Settings) (_ []*plan.Node, err error) {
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
	roots = share(tidy(roots))
	if s.FirstPlan {
		return skipPartitions(roots), nil
	}
	if sieved := rewrite(roots, findSieves); !slices.Equal(sieved, roots) {
		roots = share(tidy(sieved))
	}
	if s.Bounded(roots) {
		roots = planBounded(roots, s)
	} else {
		if connected := avoidCrossProducts(roots); !slices.Equal(connected, roots) {
			roots = share(tidy(connected))
		}
		roots = rewrite(roots, findThreshold)
	}
	return skipPartitions(rewrite(roots, refineOver)), nil
}

// Bounded reports whether no table that the plans read is a stream.
func (s Settings) Bounded(roots []*plan.Node) bool {
	return !slices.ContainsFunc(plan.Sorted(roots...), func(n *plan.Node) bool {
		scan, ok := n.Op.(plan.Scan)
		if !ok {
			return false
		}
		t := scan.Table
		return !t.Bounded && (t.Rows != nil || !s.Batch && (!t.Source.Finite || t.Time != plan.None))
	})
}

func tidy(roots []*plan.Node) []*plan.Node { return rewrite(prune(roots), mergeProjects) }

// sharing holds the nodes that more than one other reads.
type sharing map[*plan.Node]bool

func sharedBy(roots []*plan.Node) sharing {
	shared := sharing{}
	for n, uses := range plan.Uses(roots...) {
		shared[n] = uses > 1
	}
	return shared
}

// rewrite replaces each node, inputs first, by what rule makes of it.
func rewrite(roots []*plan.Node, rule func(*plan.Node, sharing) *plan.Node) []*plan.Node {
	uses, shared := plan.Uses(roots...), sharing{}
	return replace(roots, func(old *plan.Node, inputs []*plan.Node) *plan.Node {
		n := rule(withInputs(old, inputs...), shared)
		shared[n] = shared[n] || uses[old] > 1
		return n
	})
}

// replace calls with for each node, inputs first, with what its inputs have become.
func replace(roots []*plan.Node, with func(old *plan.Node, inputs []*plan.Node) *plan.Node) []*plan.Node {
	done := map[*plan.Node]*plan.Node{}
	replacement := func(n *plan.Node) *plan.Node { return done[n] }
	for _, n := range plan.Sorted(roots...) {
		done[n] = with(n, plan.Map(n.Inputs, replacement))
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
