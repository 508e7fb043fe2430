package optimize

import (
	"slices"

	"github.com/penstock-go/penstock/transforms/sql/internal/plan"
)

// planBounded makes the best plan of a job whose input is all bounded from its first.
func planBounded(roots []*plan.Node, s Settings) []*plan.Node {
	// The joins that stay symmetric have their final order from here on, whatever the formats and the sizes of the tables.
	roots = chooseHashJoins(avoidCrossProducts(roots), s.InOrder)
	roots = rewrite(scanForEach(rewrite(rewrite(roots, testNulls), dropDomain)), pushGently)
	roots = tidy(scanForEach(orderJoins(roots, s.Statistics)))
	return chooseHashAggregates(filterScans(roots, s.InOrder), s.InOrder)
}

// chooseHashJoins makes a hash join of each plain join, unless the order of its rows shows in a result. The rows of a symmetric
// join keep their places in their sources. Those of a hash join have none, since they would depend on which side is built.
func chooseHashJoins(roots []*plan.Node, inOrder []int) []*plan.Node {
	shows := orderShows(roots, inOrder)
	return replace(roots, func(old *plan.Node, inputs []*plan.Node) *plan.Node {
		if join, ok := old.Op.(plan.Join); ok && old.IsPlainJoin() && !shows[old] {
			join.Method, join.Untimed = plan.BuildRight, false
			return plan.New(join, inputs...)
		}
		return withInputs(old, inputs...)
	})
}

// orderShows marks the nodes on the order of whose rows a result can depend.
func orderShows(roots []*plan.Node, inOrder []int) map[*plan.Node]bool {
	shows := map[*plan.Node]bool{}
	for _, root := range pick(roots, inOrder) {
		shows[root] = true
	}
	for _, n := range slices.Backward(plan.Sorted(roots...)) {
		for i, in := range n.Inputs {
			shows[in] = shows[in] || readsOrder(n) || shows[n] && passesOrder(n, i)
		}
	}
	return shows
}

// readsOrder reports whether the rows of n can depend on the order in which those of its inputs come.
func readsOrder(n *plan.Node) bool {
	ordered := func(c plan.Call) bool {
		return c.Ordered() || c.Name == plan.RowNumber || c.Name == plan.NTile || c.Name == plan.Lead
	}
	switch op := n.Op.(type) {
	case plan.Aggregate:
		return slices.ContainsFunc(op.Calls, ordered)
	case plan.Over:
		return slices.ContainsFunc(op.Calls, ordered) || op.Frame.Rows && (!op.Frame.Start.Unbounded || !op.Frame.End.Unbounded)
	case plan.TopN:
		// The ties of an ORDER BY with a LIMIT may go by value, as those of an ORDER BY alone do.
		return !op.TakesLate || len(op.Order) == 0
	case plan.TemporalJoin:
		return true
	}
	return false
}

// passesOrder reports whether the order of n's rows depends on that of an input's.
func passesOrder(n *plan.Node, input int) bool {
	switch op := n.Op.(type) {
	case plan.Aggregate:
		return len(op.Calls) == 0
	case plan.Join:
		return input == 0 || !op.Kind.Sieves()
	}
	return true
}
