package optimize

import (
	"slices"

	"github.com/penstock-go/penstock/transforms/sql/internal/expr"
	"github.com/penstock-go/penstock/transforms/sql/internal/plan"
)

// A region is a tree of joins taken apart into tables and conditions, so that it can be put together in another order.
// Its expressions read the columns of all its tables, numbered one table after another.
type region struct {
	shared sharing
	// byCost limits the region to hash joins in which nothing can fail.
	byCost bool

	tables []*member
	// owners has the table of each column.
	owners []int
	// conds hold for all rows. So do checks, which can fail, and are therefore tested last and in turn.
	conds, checks []*expr.Expr
	// root is the node that the region stands for, inside has those that were taken apart, and columns has what root's are.
	root    *plan.Node
	inside  []*plan.Node
	columns []*expr.Expr
	written *tree
}

// A member is a table of a region.
type member struct {
	node *plan.Node
	// first is the number of its first column.
	first int
	// kind is Inner, or else that of the one join that can take the table in: as its right side, and by the conditions in on.
	kind plan.JoinKind
	on   []*expr.Expr
}

// maxCosted is the most joins and other nodes that are ordered by cost together. Those below them make further regions.
const maxCosted = 200

// newRegion returns the region that starts at n, or nil.
func newRegion(n *plan.Node, shared sharing, byCost bool) *region {
	r := &region{shared: shared, byCost: byCost, root: n}
	if !r.opens(n) {
		return nil
	}
	r.columns, r.written = r.open(n)
	return r
}

// opens reports whether n can be taken apart, down to a join.
func (r *region) opens(n *plan.Node) bool {
	if r.shared[n] && n != r.root {
		return false
	}
	switch op := n.Op.(type) {
	case plan.Project:
		return r.opens(n.Inputs[0]) && allMovable(op.Exprs) && small(op.Exprs, n.Inputs[0])
	case plan.Filter:
		return r.opens(n.Inputs[0]) && (plan.Movable(op.Cond) || !r.byCost && op.Cond.Deterministic())
	case plan.Join:
		if op.Kind == plan.Full || !n.IsPlainJoin() || r.byCost && op.Method == plan.Symmetric {
			return false
		}
		return plan.Movable(op.Cond) || !r.byCost && op.Kind == plan.Inner && op.Cond.Deterministic()
	}
	return false
}

// small reports whether exprs, which read in, stay small when those of the projections below are put into them.
// That is so if each is a column or reads only columns that none of those computes.
func small(exprs []*expr.Expr, in *plan.Node) bool {
	return !slices.ContainsFunc(exprs, func(e *expr.Expr) bool {
		return !e.IsColumn() && slices.ContainsFunc(expr.Columns(e), func(c int) bool { return computed(in, c) })
	})
}

func computed(n *plan.Node, column int) bool {
	switch op := n.Op.(type) {
	case plan.Project:
		return !op.Exprs[column].IsColumn() || computed(n.Inputs[0], op.Exprs[column].Index)
	case plan.Filter, plan.Join:
		if width := n.Inputs[0].Width(); column >= width {
			return computed(n.Inputs[1], column-width)
		}
		return computed(n.Inputs[0], column)
	}
	return false
}

// add takes n into the region, and returns what its columns are there, and how its tables are joined.
func (r *region) add(n *plan.Node) ([]*expr.Expr, *tree) {
	if r.byCost && len(r.inside) >= maxCosted || !r.opens(n) {
		return r.addTable(n, plan.Inner)
	}
	return r.open(n)
}

func (r *region) addTable(n *plan.Node, kind plan.JoinKind) ([]*expr.Expr, *tree) {
	first, table := len(r.owners), len(r.tables)
	r.tables, r.owners = append(r.tables, &member{node: n, first: first, kind: kind}), append(r.owners, slices.Repeat([]int{table}, n.Width())...)
	return plan.Map(n.Refs(), func(e *expr.Expr) *expr.Expr {
		return expr.Column(first+e.Index, e.Type.WithNull(!e.Type.NotNull || kind == plan.Left))
	}), &tree{table: table}
}

func (r *region) open(n *plan.Node) ([]*expr.Expr, *tree) {
	r.inside = append(r.inside, n)
	switch op := n.Op.(type) {
	case plan.Project:
		columns, written := r.add(n.Inputs[0])
		return substituted(op.Exprs, columns), written
	case plan.Filter:
		columns, written := r.add(n.Inputs[0])
		r.addConds(op.Cond, columns)
		return columns, written
	}
	join := n.Op.(plan.Join)
	if join.Kind == plan.Inner {
		return r.openInner(join.Cond, n.Inputs)
	}
	var columns [2][]*expr.Expr
	written, kept, kind := new(tree), 0, join.Kind
	if kind == plan.Right {
		kept, kind = 1, plan.Left
	}
	columns[kept], written.left = r.add(n.Inputs[kept])
	columns[1-kept], written.right = r.addTable(n.Inputs[1-kept], kind)
	both := slices.Concat(columns[:]...)
	r.tables[written.right.table].on = join.Cond.Substitute(both).Conjuncts()
	return both[:n.Width()], written
}

func (r *region) openInner(cond *expr.Expr, inputs []*plan.Node) ([]*expr.Expr, *tree) {
	equal, rest := plan.SplitCond(cond, inputs[0].Width())
	var columns []*expr.Expr
	var sides [2]*tree
	for side, in := range inputs {
		var more []*expr.Expr
		// A key that can fail must not be computed for the rows that an earlier join drops, so that join stays as it is.
		if slices.ContainsFunc(equal, func(e plan.Equality) bool { return plan.CanFail(e.Sides[side]) && !r.seesAll(e.Sides[side], in) }) {
			more, sides[side] = r.addTable(in, plan.Inner)
		} else {
			more, sides[side] = r.add(in)
		}
		columns = append(columns, more...)
	}
	for _, part := range cond.Conjuncts() {
		if keys, _ := plan.SplitCond(part, inputs[0].Width()); keys != nil {
			r.conds = append(r.conds, part.Substitute(columns))
		}
	}
	r.addConds(rest, columns)
	return columns, &tree{left: sides[0], right: sides[1]}
}

// seesAll reports whether e reads just one table of n, all of whose rows are in n since only cross products lie between.
func (r *region) seesAll(e *expr.Expr, n *plan.Node) bool {
	if !r.opens(n) {
		return true
	}
	switch op := n.Op.(type) {
	case plan.Project:
		return r.seesAll(e.Substitute(op.Exprs), n.Inputs[0])
	case plan.Join:
		width := n.Inputs[0].Width()
		side := plan.Side(e, width)
		return op.Kind == plan.Inner && op.Cond.IsTrue() && side != plan.None && r.seesAll(plan.Shift(e, -side*width), n.Inputs[side])
	}
	return false
}

func (r *region) addConds(cond *expr.Expr, columns []*expr.Expr) {
	for _, part := range cond.Substitute(columns).Conjuncts() {
		if plan.CanFail(part) {
			r.checks = append(r.checks, part)
		} else {
			r.conds = append(r.conds, part)
		}
	}
}

func substituted(exprs, columns []*expr.Expr) []*expr.Expr {
	return plan.Map(exprs, func(e *expr.Expr) *expr.Expr { return e.Substitute(columns) })
}

// tablesOf returns the tables that some expressions read, in order.
func (r *region) tablesOf(exprs ...*expr.Expr) []int {
	return slices.Compact(pick(r.owners, expr.Columns(exprs...)))
}

// ref returns the expression that reads a column, with the type that it has in its table.
func (r *region) ref(column int) *expr.Expr {
	t := r.tables[r.owners[column]]
	return expr.Column(column, t.node.Columns[column-t.first].Type)
}

// pushConds gives each condition on a single table to that table.
func (r *region) pushConds() {
	own := make([][]*expr.Expr, len(r.tables))
	r.conds = slices.DeleteFunc(r.conds, func(cond *expr.Expr) bool {
		read := append(r.tablesOf(cond), 0) // The first table takes one that reads nothing.
		if len(read) > 2 || r.tables[read[0]].kind != plan.Inner {
			return false
		}
		own[read[0]] = append(own[read[0]], cond)
		return true
	})
	for i, conds := range own {
		r.restrict(r.tables[i], conds...)
	}
}

// restrict leaves a table only the rows for which conditions on its columns hold.
func (r *region) restrict(t *member, conds ...*expr.Expr) {
	conds = plan.Map(conds, func(cond *expr.Expr) *expr.Expr { return plan.Shift(cond, -t.first) })
	if r.byCost {
		t.node = pusher{gentle: r.shared}.filter(t.node, conds)
	} else {
		// Which rows of a stream are late can depend on those that an operator has been given.
		t.node = plan.Where(t.node, conds...)
	}
}
