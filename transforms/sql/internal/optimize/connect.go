package optimize

import (
	"slices"

	"github.com/penstock-go/penstock/transforms/sql/internal/plan"
)

// avoidCrossProducts gives joins another order wherever that leaves fewer of them without a condition, or without a key.
// It goes by the text of the query alone. Plans that have no such joins are returned as they are.
func avoidCrossProducts(roots []*plan.Node) []*plan.Node {
	c := connecter{sharedBy(roots), map[*plan.Node]*plan.Node{}, map[*plan.Node]bool{}}
	return plan.Map(roots, c.node)
}

type connecter struct {
	shared sharing
	done   map[*plan.Node]*plan.Node
	// kept has the nodes of the regions that stay as they are.
	kept map[*plan.Node]bool
}

func (c connecter) node(n *plan.Node) *plan.Node {
	if c.done[n] == nil && !c.kept[n] {
		c.done[n] = c.reordered(n)
	}
	if c.done[n] == nil {
		c.done[n] = withInputs(n, plan.Map(n.Inputs, c.node)...)
	}
	return c.done[n]
}

// reordered returns nil unless n is the root of a region that is better off in another order.
func (c connecter) reordered(n *plan.Node) *plan.Node {
	r := newRegion(n, c.shared, false)
	if r == nil {
		return nil
	}
	for _, t := range r.tables {
		t.node = c.node(t.node)
	}
	r.pushConds()
	g := newGraph(r, nil, nil)
	if written := g.asWritten(r.written); written.keyless > 0 {
		if best := g.connected(); best.below(written.price) {
			return g.build(best)
		}
	}
	for _, inside := range r.inside {
		c.kept[inside] = true
	}
	return nil
}

// connected starts with the first table, and always adds the first that has a key in common with those so far, or else a condition.
func (g *graph) connected() *tree {
	joined, rest := g.leaves[0], slices.Clone(g.leaves[1:])
	for len(rest) > 0 {
		var best *tree
		for _, leaf := range rest {
			if t := g.join(joined, leaf); t != nil && (best == nil || t.below(best.price)) {
				best = t
			}
			if best != nil && best.keyless == joined.keyless {
				break
			}
		}
		joined, rest = best.complete(), slices.DeleteFunc(rest, func(leaf *tree) bool { return leaf == best.right })
	}
	return joined
}
