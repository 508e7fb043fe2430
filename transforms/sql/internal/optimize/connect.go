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

// connected joins the first two trees that have a key in common, or else a condition, until one is left.
func (g *graph) connected() *tree {
	trees := slices.Clone(g.leaves)
	for len(trees) > 1 {
		var best *tree
		var at [2]int
		for _, pair := range g.neighbours(trees) {
			if t := g.join(trees[pair[0]], trees[pair[1]]); t != nil && (best == nil || t.added().below(best.added())) {
				best, at = t, pair
			}
			if best != nil && best.added().keyless == 0 {
				break
			}
		}
		trees[at[0]] = best.complete()
		trees = slices.Delete(trees, at[1], at[1]+1)
	}
	return trees[0]
}

// neighbours returns the pairs of trees that a condition may be between, in order, and then the first tree with each other.
func (g *graph) neighbours(trees []*tree) (pairs [][2]int) {
	places := make([]int, len(g.leaves))
	for i, t := range trees {
		t.eachTable(func(table int) { places[table] = i })
	}
	add := func(l link) {
		if at := pick(places, l.tables); len(at) > 0 && slices.Min(at) < slices.Max(at) {
			pairs = append(pairs, [2]int{slices.Min(at), slices.Max(at)})
		}
	}
	for _, links := range append(slices.Clip(g.required), g.links) {
		for _, l := range links {
			add(l)
		}
	}
	slices.SortFunc(pairs, func(a, b [2]int) int { return slices.Compare(a[:], b[:]) })
	for i := 1; i < len(trees); i++ {
		pairs = append(pairs, [2]int{0, i})
	}
	return pairs
}
