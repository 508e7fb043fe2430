package optimize

import (
	"fmt"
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
		if slices.ContainsFunc(a.Calls, func(c plan.Call) bool { return c.Distinct }) {
			if split := splitDistinct(a, inputs[0], old.Names()); split != nil {
				return split
			}
		}
		return hashedIfAble(a, inputs[0])
	})
}

func hashedIfAble(a plan.Aggregate, in *plan.Node) *plan.Node {
	a.Hashed = len(a.Keys) > 0 && !slices.ContainsFunc(a.Calls, func(c plan.Call) bool { return !c.InCell() })
	return plan.New(a, in)
}

// splitDistinct computes an aggregate without a bag of values for each group. The calls for the distinct values of the
// same arguments get an aggregate of their own, over input without repeats, and the results are joined by their keys.
// It returns nil if that cannot be done.
func splitDistinct(a plan.Aggregate, in *plan.Node, names []string) *plan.Node {
	// A row that fails would be skipped by only some of the parts, and an argument computed for rows that its filter leaves out.
	if !allMovable(plan.Exprs(a)) {
		return nil
	}
	// parts has the numbers of the calls of each aggregate.
	var parts [][]int
	partOf := map[string]int{}
	for i, c := range a.Calls {
		reads := ""
		if c.Distinct {
			reads = fmt.Sprint(c.Args, c.Filter)
		}
		if _, known := partOf[reads]; !known {
			partOf[reads], parts = len(parts), append(parts, nil)
		}
		parts[partOf[reads]] = append(parts[partOf[reads]], i)
	}
	var joined *plan.Node
	keys, columns := len(a.Keys), plan.Span(0, len(names))
	for _, part := range parts {
		own, first := withoutRepeats(plan.Aggregate{Keys: a.Keys, Calls: pick(a.Calls, part)}, in), 0
		if joined == nil {
			joined = own
		} else {
			first = joined.Width()
			var equal []*expr.Expr
			for key := range keys {
				differ, err := expr.Env{}.Call("IS DISTINCT FROM", joined.Ref(key), plan.Shift(own.Ref(key), first))
				if err != nil {
					return nil
				}
				equal = append(equal, expr.Not(differ))
			}
			joined = plan.New(plan.Join{Kind: plan.Inner, Cond: expr.And(equal...), Method: plan.BuildRight}, joined, own)
		}
		for place, call := range part {
			columns[keys+call] = first + keys + place
		}
	}
	return plan.New(plan.Project{Exprs: plan.Map(columns, joined.Ref), Names: names}, joined)
}

// withoutRepeats takes an aggregate whose calls are all plain, or all for the distinct values of the same arguments and rows.
func withoutRepeats(a plan.Aggregate, in *plan.Node) *plan.Node {
	first, keys := a.Calls[0], len(a.Keys)
	if !first.Distinct {
		return hashedIfAble(a, in)
	}
	distinct := slices.Concat(a.Keys, first.Args)
	if !first.Filter.IsTrue() {
		distinct = append(distinct, first.Filter)
	}
	in = hashedIfAble(plan.Aggregate{Keys: distinct}, in)
	refs := in.Refs()
	return hashedIfAble(plan.Aggregate{Keys: refs[:keys], Calls: plan.Map(a.Calls, func(c plan.Call) plan.Call {
		c.Distinct, c.Args = false, refs[keys:][:len(c.Args)]
		if !c.Filter.IsTrue() {
			c.Filter = refs[len(refs)-1]
		}
		return c
	})}, in)
}
