package optimize

import (
	"slices"

	"github.com/penstock-go/penstock/transforms/sql/internal/plan"
)

// orderer puts hash joins in the order that is estimated to cost least, and says which side of each is the smaller.
type orderer struct {
	*estimator
	shared sharing
	done   map[*plan.Node]*plan.Node
}

func orderJoins(roots []*plan.Node, statistics func(*plan.Table) *Statistics) []*plan.Node {
	o := orderer{&estimator{statistics, map[*plan.Node]estimate{}}, sharedBy(roots), map[*plan.Node]*plan.Node{}}
	return plan.Map(roots, o.node)
}

func (o orderer) node(n *plan.Node) *plan.Node {
	if o.done[n] == nil {
		o.done[n] = o.ordered(n)
	}
	return o.done[n]
}

func (o orderer) ordered(n *plan.Node) *plan.Node {
	r := newRegion(n, o.shared, true)
	if r == nil {
		inputs := plan.Map(n.Inputs, o.node)
		if join, ok := n.Op.(plan.Join); ok && join.Method != plan.Symmetric {
			join.Method = methodFor(o.of(inputs[0]).rows, o.of(inputs[1]).rows)
			return plan.New(join, inputs...)
		}
		return withInputs(n, inputs...)
	}
	r.pushConds()
	r.sharpenEqualities()
	classes := r.takeClasses()
	r.deriveFilters(classes)
	o.restrictAggregates(r, classes)
	var estimates []estimate
	for _, t := range r.tables {
		t.node = o.node(t.node)
		estimates = append(estimates, o.of(t.node))
	}
	g := newGraph(r, classes, estimates)
	written := g.asWritten(r.written)
	// The author of the query knows more about a table without statistics than we do.
	if written.keyless == 0 && slices.ContainsFunc(estimates, func(e estimate) bool { return e.guessed }) {
		return g.build(written)
	}
	if best := g.cheapest(); best.below(written.price) {
		return g.build(best)
	}
	return g.build(written)
}

// maxSearched is the most trees all of whose orders are compared, which takes 3 to that power steps.
const maxSearched = 9

// cheapest makes the joins that add the fewest rows until few trees are left, and then tries all orders of those.
func (g *graph) cheapest() *tree {
	trees := slices.Clone(g.leaves)
	for len(trees) > maxSearched {
		var best *tree
		for i, left := range trees {
			for _, right := range trees[i+1:] {
				if t := g.join(left, right); t != nil && (best == nil || t.added().below(best.added())) {
					best = t
				}
			}
		}
		trees[slices.Index(trees, best.left)] = best.complete()
		trees = slices.DeleteFunc(trees, func(t *tree) bool { return t == best.right })
	}
	return g.search(trees)
}

// search finds the best tree for each set of trees from those for its parts.
func (g *graph) search(trees []*tree) *tree {
	best := make([]*tree, 1<<len(trees))
	for i, t := range trees {
		best[1<<i] = t
	}
	for set := range best {
		// The left part has the first tree of the set, so that each way to cut it is tried once.
		others := set & (set - 1)
		for right := others; right > 0; right = (right - 1) & others {
			if best[set-right] == nil || best[right] == nil {
				continue
			}
			if t := g.join(best[set-right], best[right]); t != nil && (best[set] == nil || t.below(best[set].price)) {
				best[set] = t
			}
		}
		if others > 0 && best[set] != nil {
			best[set].complete()
		}
	}
	return best[len(best)-1]
}
