package optimize

import (
	"slices"

	"github.com/penstock-go/penstock/transforms/sql/internal/expr"
	"github.com/penstock-go/penstock/transforms/sql/internal/plan"
)

// chooseHashAggregates marks the aggregates of a bounded job that the hash aggregate can compute.
func chooseHashAggregates(roots []*plan.Node, inOrder []int) []*plan.Node {
	shows, timed := orderShows(roots, inOrder), map[*plan.Node]bool{}
	return replace(roots, func(old *plan.Node, inputs []*plan.Node) *plan.Node {
		scan, isScan := old.Op.(plan.Scan)
		timed[old] = isScan && (scan.Table.Time != plan.None || scan.Table.Rows != nil) || slices.ContainsFunc(old.Inputs, func(in *plan.Node) bool { return timed[in] })
		a, ok := old.Op.(plan.Aggregate)
		// Without calls, a group has the place and the time of its first row.
		if !ok || a.Window != nil || plan.WindowEndAmong(a.Keys, inputs[0]) != nil || len(a.Calls) == 0 && (shows[old] || timed[old]) {
			return withInputs(old, inputs...)
		}
		a, in := distinctFirst(a, inputs[0])
		a.Hashed = len(a.Keys) > 0 && !slices.ContainsFunc(a.Calls, func(c plan.Call) bool { return !c.InCell() })
		return plan.New(a, in)
	})
}

// distinctFirst takes the repeats out of an aggregate's input, if all its calls are for the distinct values of the same arguments.
func distinctFirst(a plan.Aggregate, in *plan.Node) (plan.Aggregate, *plan.Node) {
	same := func(x, y *expr.Expr) bool { return x.String() == y.String() }
	if len(a.Calls) == 0 || slices.ContainsFunc(a.Calls, func(c plan.Call) bool {
		return !c.Distinct || !c.Filter.IsTrue() || !slices.EqualFunc(c.Args, a.Calls[0].Args, same)
	}) {
		return a, in
	}
	in = plan.New(plan.Aggregate{Keys: slices.Concat(a.Keys, a.Calls[0].Args), Hashed: true}, in)
	keys, args := in.Refs()[:len(a.Keys)], in.Refs()[len(a.Keys):]
	return plan.Aggregate{Keys: keys, Calls: plan.Map(a.Calls, func(c plan.Call) plan.Call {
		c.Distinct, c.Args = false, args
		return c
	})}, in
}
