package optimize

import (
	"cmp"
	"math/big"
	"slices"

	"github.com/penstock-go/penstock/transforms/sql/internal/expr"
	"github.com/penstock-go/penstock/transforms/sql/internal/plan"
)

// A tree is an order in which to join some of a region's tables.
type tree struct {
	// table is for a leaf, which has no left and right.
	table       int
	left, right *tree
	// tables has a bit for each table, and links the numbers of the links that read any of them.
	tables big.Int
	links  []int
	// checks are those of the region that are tested on the tree's rows, in turn.
	checks []*expr.Expr
	price
	rows float64
}

// price is what a tree is judged by, in this order.
type price struct {
	// crosses counts the joins with no condition, and keyless those with no equality.
	crosses, keyless int
	work             float64
}

// below reports whether p is the better price. Work must be clearly less, so that no choice hangs on how a machine rounds.
func (p price) below(other price) bool {
	if order := cmp.Or(cmp.Compare(p.crosses, other.crosses), cmp.Compare(p.keyless, other.keyless)); order != 0 {
		return order < 0
	}
	return p.work < 0.999*other.work
}

// added returns the price of t's last join, whose work is taken to be how much it multiplies the rows of its larger side.
func (t *tree) added() price {
	return price{t.crosses - t.left.crosses - t.right.crosses, t.keyless - t.left.keyless - t.right.keyless, t.rows / max(t.left.rows, t.right.rows, 1)}
}

func (t *tree) eachTable(visit func(int)) {
	if t.left == nil {
		visit(t.table)
		return
	}
	t.left.eachTable(visit)
	t.right.eachTable(visit)
}

func (t *tree) has(table int) bool { return t.tables.Bit(table) == 1 }

func (t *tree) hasAll(tables []int) bool {
	return !slices.ContainsFunc(tables, func(table int) bool { return !t.has(table) })
}

// A link is a condition between tables, or a class of columns that are all equal.
type link struct {
	// cond is nil for a class.
	cond   *expr.Expr
	class  []int
	tables []int
	// sides has the tables that each side of an equality reads.
	sides [][]int
	// key is for an equality or a class. share is the part of the rows for which a condition holds.
	key   key
	share float64
}

// A graph is a region whose tables are ready to be joined.
type graph struct {
	*region
	links []link
	// required has the links of each table's on.
	required [][]link
	leaves   []*tree
}

// newGraph takes an estimate for each table, or none.
func newGraph(r *region, classes [][]int, estimates []estimate) *graph {
	g := &graph{region: r}
	columns := make([]column, len(r.owners))
	for i, e := range estimates {
		copy(columns[r.tables[i].first:], e.columns)
	}
	linkOf := func(cond *expr.Expr) link {
		l := link{cond: cond, tables: r.tablesOf(cond), share: joinShare(cond, columns)}
		if sides, _ := plan.Equated(cond); sides != nil {
			l.sides = plan.Map(sides, func(side *expr.Expr) []int { return r.tablesOf(side) })
			l.key = keyOf(valuesOf(sides[0], columns), valuesOf(sides[1], columns))
		}
		return l
	}
	g.links = plan.Map(r.conds, linkOf)
	for _, class := range classes {
		g.links = append(g.links, link{class: class, tables: slices.Compact(pick(r.owners, class)), key: keyOf(pick(columns, class)...)})
	}
	for i, t := range r.tables {
		leaf := &tree{table: i}
		leaf.tables.SetBit(&leaf.tables, i, 1)
		if estimates != nil {
			leaf.rows = estimates[i].rows
		}
		g.leaves, g.required = append(g.leaves, leaf), append(g.required, plan.Map(t.on, linkOf))
	}
	for i, l := range g.links {
		for _, table := range l.tables {
			g.leaves[table].links = append(g.leaves[table].links, i)
		}
	}
	return g
}

// kindOf returns the kind of the join whose right side is t.
func (g *graph) kindOf(t *tree) plan.JoinKind {
	if t.left != nil {
		return plan.Inner
	}
	return g.tables[t.table].kind
}

// between returns the links that are the condition of a join, and those that filter its rows. It reports whether there can be such a join.
func (g *graph) between(left, right *tree) (on, after []*link, ok bool) {
	covered := func(l *link) bool {
		return !slices.ContainsFunc(l.tables, func(table int) bool { return !left.has(table) && !right.has(table) })
	}
	if g.kindOf(left) != plan.Inner {
		return nil, nil, false
	}
	outer := g.kindOf(right) != plan.Inner
	for i := 0; outer && i < len(g.required[right.table]); i++ {
		l := &g.required[right.table][i]
		if !covered(l) {
			return nil, nil, false
		}
		on = append(on, l)
	}
	for _, i := range right.links {
		switch l := &g.links[i]; {
		case outer && covered(l):
			after = append(after, l)
		case !outer && slices.ContainsFunc(l.tables, left.has) && (l.cond == nil || covered(l)):
			on = append(on, l)
		}
	}
	return on, after, true
}

func (l *link) isKey(left, right *tree) bool {
	within := func(t *tree, side int) bool { return len(l.sides[side]) > 0 && t.hasAll(l.sides[side]) }
	return l.cond == nil || l.sides != nil && (within(left, 0) && within(right, 1) || within(left, 1) && within(right, 0))
}

// buildCost is the work for a row of a hash table, where that for a row that is looked up or put out is 1.
const buildCost = 3

// join returns the tree that joins two others, or nil if none can. It must be given to [tree.complete] before further use.
func (g *graph) join(left, right *tree) *tree {
	if g.kindOf(left) != plan.Inner {
		left, right = right, left
	}
	on, after, ok := g.between(left, right)
	if !ok {
		return nil
	}
	t := &tree{left: left, right: right, price: price{crosses: left.crosses + right.crosses, keyless: left.keyless + right.keyless}}
	var keys []key
	share := 1.0
	for _, l := range on {
		if l.isKey(left, right) {
			keys = append(keys, l.key)
		} else {
			share *= l.share
		}
	}
	if on == nil {
		t.crosses++
	}
	if keys == nil {
		t.keyless++
	}
	if !g.byCost {
		return t
	}
	t.rows = joinedRows(g.kindOf(right), left.rows, right.rows, keys, share)
	t.work = left.work + right.work + max(left.rows, right.rows) + buildCost*min(left.rows, right.rows) + t.rows
	if keys == nil {
		t.work += left.rows * right.rows
	}
	for _, l := range after {
		t.rows *= l.share
	}
	return t
}

func (t *tree) complete() *tree {
	t.tables.Or(&t.left.tables, &t.right.tables)
	t.links = union(t.left.links, t.right.links)
	return t
}

// asWritten returns the tree that has the shape of one of the region's.
func (g *graph) asWritten(shape *tree) *tree {
	if shape.left == nil {
		return g.leaves[shape.table]
	}
	return g.join(g.asWritten(shape.left), g.asWritten(shape.right)).complete()
}

// build returns the node that takes the place of the region's root.
func (g *graph) build(t *tree) *plan.Node {
	t.checks = append(t.checks, g.checks...)
	n, at := g.buildChecked(t)
	return plan.New(plan.Project{Exprs: plan.Map(g.columns, at.reading), Names: g.root.Names()}, n)
}

// places says which of a region's columns each of a node's is.
type places []int

func (p places) reading(e *expr.Expr) *expr.Expr {
	return e.Remap(func(c int) int { return slices.Index(p, c) })
}

func (g *graph) buildChecked(t *tree) (*plan.Node, places) {
	n, at := g.buildJoins(t)
	for _, check := range t.checks {
		n = plan.Where(n, at.reading(check))
	}
	return n, at
}

func (g *graph) buildJoins(t *tree) (*plan.Node, places) {
	if t.left == nil {
		m := g.tables[t.table]
		return m.node, plan.Span(m.first, m.first+m.node.Width())
	}
	left, lefts := g.buildChecked(t.left)
	right, rights := g.buildChecked(t.right)
	at := slices.Concat(lefts, rights)
	condOf := func(l *link) *expr.Expr {
		if l.cond != nil {
			return at.reading(l.cond)
		}
		in := func(side *tree) *expr.Expr {
			return g.ref(l.class[slices.IndexFunc(l.class, func(c int) bool { return side.has(g.owners[c]) })])
		}
		return at.reading(equate(in(t.left), in(t.right)))
	}
	on, after, _ := g.between(t.left, t.right)
	join := plan.Join{Kind: g.kindOf(t.right), Cond: expr.And(plan.Map(on, condOf)...)}
	if g.byCost {
		join.Method = methodFor(t.left.rows, t.right.rows)
	}
	n := plan.New(join, left, right)
	if !n.IsPlainJoin() {
		join.Untimed = true
		n = plan.New(join, left, right)
	}
	return plan.Where(n, plan.Map(after, condOf)...), at[:n.Width()]
}

func methodFor(leftRows, rightRows float64) plan.JoinMethod {
	if leftRows < 0.999*rightRows {
		return plan.BuildLeft
	}
	return plan.BuildRight
}

// equate returns a = b, for types that [plan.SameValues] accepts.
func equate(a, b *expr.Expr) *expr.Expr {
	equal, _ := expr.Env{}.Call("=", a, b) // Such types compare.
	return equal
}
