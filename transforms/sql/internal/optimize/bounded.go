package optimize

import (
	"slices"

	"github.com/penstock-go/penstock/transforms/sql/internal/plan"
)

// planBounded makes the best plan of a job whose input is all bounded from its first.
func planBounded(roots []*plan.Node, s Settings) []*plan.Node {
	roots = rewrite(scanForEach(rewrite(roots, dropDomain)), pushGently)
	roots = chooseHashJoins(avoidCrossProducts(roots), s.InOrder)
	roots = tidy(scanForEach(orderJoins(roots, s.Statistics)))
	return chooseHashAggregates(rewrite(breakTies(roots), filterScan), s.InOrder)
}

// chooseHashJoins makes a hash join of each plain join, unless the order of its rows shows in a result. The order of a hash
// join's rows depends on which side is built, and so on statistics, while that of a symmetric join follows from the data.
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
		return !isSortedLimit(op)
	case plan.TemporalJoin:
		return true
	}
	return false
}

func isSortedLimit(top plan.TopN) bool { return top.TakesLate && len(top.Order) > 0 }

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

// breakTies makes an ORDER BY with a LIMIT, whose rows come from a hash join, choose among those that tie by their values.
func breakTies(roots []*plan.Node) []*plan.Node {
	unordered := map[*plan.Node]bool{}
	return replace(roots, func(old *plan.Node, inputs []*plan.Node) *plan.Node {
		for i, in := range old.Inputs {
			unordered[old] = unordered[old] || unordered[in] && passesOrder(old, i)
		}
		switch op := old.Op.(type) {
		case plan.Join:
			unordered[old] = unordered[old] || op.Method != plan.Symmetric
		case plan.TopN:
			if !unordered[old] || !isSortedLimit(op) {
				break
			}
			for _, column := range inputs[0].Refs() {
				if !slices.ContainsFunc(op.Order, func(k plan.SortKey) bool { return k.Column.Index == column.Index }) {
					op.Order = append(slices.Clip(op.Order), plan.SortKey{Column: column, NullsFirst: true})
				}
			}
			return plan.New(op, inputs...)
		}
		return withInputs(old, inputs...)
	})
}
