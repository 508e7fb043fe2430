package optimize

import (
	"slices"

	"github.com/penstock-go/penstock/transforms/sql/internal/expr"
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
		// The tree takes a join whose only conditions are checks for a cross product.
		written.crosses = min(written.crosses, r.crossProducts())
		if best := g.connected(); best.below(written.price) {
			return g.build(best)
		}
	}
	for _, inside := range r.inside {
		c.kept[inside] = true
	}
	return nil
}

// crossProducts counts the joins without a condition, as they are written.
func (r *region) crossProducts() (count int) {
	for _, n := range r.inside {
		if join, ok := n.Op.(plan.Join); ok && join.Cond.IsTrue() {
			count++
		}
	}
	return count
}

// connected joins the first two trees that have a key in common, or else a condition, or else a check, until one is left.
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
		if best.added().crosses > 0 && g.linkByCheck(trees) {
			continue
		}
		trees[at[0]] = best.complete()
		trees = slices.Delete(trees, at[1], at[1]+1)
	}
	return trees[0]
}

// placesOf returns the function that tells which of the trees have some tables, in order.
func (g *graph) placesOf(trees []*tree) func(tables []int) []int {
	places := make([]int, len(g.leaves))
	for i, t := range trees {
		t.eachTable(func(table int) { places[table] = i })
	}
	return func(tables []int) []int {
		at := pick(places, tables)
		slices.Sort(at)
		return slices.Compact(at)
	}
}

// linkByCheck makes a link of the first check that reads several trees, and gives each earlier check to its tree. It reports false
// if there is none, or if a condition or an outer join has yet to be applied. So a check sees no rows that would be kept from it,
// unless a tree that it does not read is empty.
func (g *graph) linkByCheck(trees []*tree) bool {
	placesOf := g.placesOf(trees)
	first := slices.IndexFunc(g.checks, func(check *expr.Expr) bool { return len(placesOf(g.tablesOf(check))) > 1 })
	if first < 0 || slices.ContainsFunc(g.links, func(l link) bool { return len(placesOf(l.tables)) > 1 }) ||
		slices.ContainsFunc(trees, func(t *tree) bool { return g.kindOf(t) != plan.Inner }) {
		return false
	}
	for _, check := range g.checks[:first] {
		t := trees[append(placesOf(g.tablesOf(check)), 0)[0]] // The first tree takes one that reads nothing.
		t.checks = append(t.checks, check)
	}
	l := link{cond: g.checks[first], tables: g.tablesOf(g.checks[first])}
	for _, at := range placesOf(l.tables) {
		trees[at].links = append(trees[at].links, len(g.links))
	}
	g.links, g.checks = append(g.links, l), g.checks[first+1:]
	return true
}

// neighbours returns the pairs of trees that a condition may be between, in order, and then the first tree with each other.
func (g *graph) neighbours(trees []*tree) (pairs [][2]int) {
	placesOf := g.placesOf(trees)
	add := func(l link) {
		if at := placesOf(l.tables); len(at) > 1 {
			pairs = append(pairs, [2]int{at[0], at[len(at)-1]})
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
