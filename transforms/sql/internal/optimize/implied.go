package optimize

import (
	"slices"

	"github.com/penstock-go/penstock/transforms/sql/internal/expr"
	"github.com/penstock-go/penstock/transforms/sql/internal/plan"
)

// holdsFor returns conditions that a column of n is known to meet. They read it as column 0.
func holdsFor(n *plan.Node, column int) (conds []*expr.Expr) {
	through := func(e *expr.Expr) []*expr.Expr {
		if !e.IsColumn() {
			return nil
		}
		return holdsFor(n.Inputs[0], e.Index)
	}
	switch op := n.Op.(type) {
	case plan.Project:
		return through(op.Exprs[column])
	case plan.Aggregate:
		if column < len(op.Keys) {
			return through(op.Keys[column])
		}
	case plan.Filter:
		for _, cond := range op.Cond.Conjuncts() {
			if slices.Equal(expr.Columns(cond), []int{column}) {
				conds = append(conds, plan.Shift(cond, -column))
			}
		}
		return append(conds, holdsFor(n.Inputs[0], column)...)
	case plan.Join:
		width := n.Inputs[0].Width()
		side := 0
		if column >= width {
			side = 1
		}
		if op.Kind.Keeps(1 - side) {
			return nil
		}
		conds = holdsFor(n.Inputs[side], column-side*width)
		if !op.Kind.Keeps(side) && slices.ContainsFunc(op.Cond.Conjuncts(), func(cond *expr.Expr) bool { return rejectsNull(cond, func(c int) bool { return c == column }) }) {
			conds = append(conds, expr.Not(expr.IsNull(expr.Column(0, n.Columns[column].Type))))
		}
	}
	return conds
}

// testNulls turns x = x, which is what is left of a subquery's correlation, into the cheaper x IS NOT NULL.
func testNulls(n *plan.Node, _ sharing) *plan.Node {
	filter, ok := n.Op.(plan.Filter)
	if !ok || !harmless(n) {
		return n
	}
	return plan.Where(n.Inputs[0], plan.Map(filter.Cond.Conjuncts(), func(cond *expr.Expr) *expr.Expr {
		if cond.Op == "=" && len(plan.Indexes(cond.Args)) == 2 && cond.Args[0].Index == cond.Args[1].Index && !cond.Args[0].Type.Kind.IsNested() {
			return expr.Not(expr.IsNull(cond.Args[0]))
		}
		return cond
	})...)
}

func (r *region) holdsFor(column int) []*expr.Expr {
	t := r.tables[r.owners[column]]
	return holdsFor(t.node, column-t.first)
}

// sharpenEqualities turns IS NOT DISTINCT FROM, by which subqueries are joined, into = where one side is never NULL.
func (r *region) sharpenEqualities() {
	sharpen := func(conds []*expr.Expr, own *member) {
		neverNull := func(e *expr.Expr) bool {
			if !e.IsColumn() || r.tables[r.owners[e.Index]].kind != plan.Inner && r.tables[r.owners[e.Index]] != own {
				return false
			}
			return r.ref(e.Index).Type.NotNull ||
				slices.ContainsFunc(r.holdsFor(e.Index), func(cond *expr.Expr) bool { return rejectsNull(cond, func(int) bool { return true }) })
		}
		for i, cond := range conds {
			if sides, nullSafe := plan.Equated(cond); nullSafe && plan.SameValues(sides[0].Type, sides[1].Type) && slices.ContainsFunc(sides, neverNull) {
				conds[i] = equate(sides[0], sides[1])
			}
		}
	}
	sharpen(r.conds, nil)
	for _, t := range r.tables {
		sharpen(t.on, t)
	}
}

// equalColumns returns the two columns that cond equates, in order, or nil.
func equalColumns(cond *expr.Expr) []int {
	if cond.Op != "=" || len(plan.Indexes(cond.Args)) < 2 || cond.Args[0].Index == cond.Args[1].Index ||
		!plan.SameValues(cond.Args[0].Type, cond.Args[1].Type) {
		return nil
	}
	return expr.Columns(cond)
}

// takeClasses replaces the equalities of columns by classes of columns that are all equal, any two of which can be the key of a join.
func (r *region) takeClasses() (classes [][]int) {
	r.conds = slices.DeleteFunc(r.conds, func(cond *expr.Expr) bool {
		pair := equalColumns(cond)
		if pair == nil || slices.ContainsFunc(pair, func(c int) bool { return r.tables[r.owners[c]].kind != plan.Inner }) {
			return false
		}
		merged := union(classOf(classes, pair[0]), classOf(classes, pair[1]))
		classes = append(slices.DeleteFunc(classes, func(class []int) bool { return slices.Contains(merged, class[0]) }), merged)
		return true
	})
	for _, class := range classes {
		for i, c := range class[1:] {
			if r.owners[c] == r.owners[class[i]] {
				r.restrict(r.tables[r.owners[c]], equate(r.ref(class[i]), r.ref(c)))
			}
		}
	}
	return classes
}

func classOf(classes [][]int, column int) []int {
	if at := slices.IndexFunc(classes, func(class []int) bool { return slices.Contains(class, column) }); at >= 0 {
		return classes[at]
	}
	return []int{column}
}

// partnersOf returns the columns of other tables, in each of which a value of column must be found for its row to be of use.
func (r *region) partnersOf(column int, classes [][]int) (partners []int) {
	table := r.owners[column]
	inner := func(c int) bool { return r.tables[r.owners[c]].kind == plan.Inner }
	if inner(column) {
		partners = classOf(classes, column)
	}
	for _, cond := range r.tables[table].on {
		if pair := equalColumns(cond); pair != nil && pair[1] == column && inner(pair[0]) {
			partners = union(partners, classOf(classes, pair[0]))
		}
	}
	var sieves []int
	for i, t := range r.tables {
		for _, cond := range t.on {
			if pair := equalColumns(cond); pair != nil && t.kind == plan.Semi && r.owners[pair[1]] == i && slices.Contains(partners, pair[0]) {
				sieves = append(sieves, pair[1])
			}
		}
	}
	return slices.DeleteFunc(slices.Concat(partners, sieves), func(c int) bool { return r.owners[c] == table })
}

// deriveFilters gives each table the conditions that follow from those on other tables, and from those between tables.
func (r *region) deriveFilters(classes [][]int) {
	for i, t := range r.tables {
		conds := t.on
		if t.kind == plan.Inner {
			conds = r.conds
		}
		for _, cond := range conds {
			if cond.Op == "OR" {
				r.restrict(t, r.onlyOn(i, cond).Conjuncts()...)
			}
		}
	}
	for column := range r.owners {
		partners, own := r.partnersOf(column, classes), r.ref(column)
		if len(partners) == 0 {
			continue
		}
		known := plan.Map(r.holdsFor(column), (*expr.Expr).String)
		for _, partner := range partners {
			for _, cond := range r.holdsFor(partner) {
				if r.ref(partner).Type.Same(own.Type) && comparesWithConstants(cond) && !slices.Contains(known, cond.String()) {
					known = append(known, cond.String())
					r.restrict(r.tables[r.owners[column]], cond.Substitute([]*expr.Expr{own}))
				}
			}
		}
	}
}

// onlyOn returns a condition on one table that holds wherever cond does.
func (r *region) onlyOn(table int, cond *expr.Expr) *expr.Expr {
	parts := func() []*expr.Expr {
		return plan.Map(cond.Args, func(part *expr.Expr) *expr.Expr { return r.onlyOn(table, part) })
	}
	switch {
	case cond.Op == "AND":
		return expr.And(parts()...)
	case cond.Op == "OR":
		return expr.Or(parts()...)
	case slices.Equal(r.tablesOf(cond), []int{table}):
		return cond
	}
	return expr.And()
}

// comparesWithConstants reports whether cond does only that with a column, and so cannot tell equal values apart.
func comparesWithConstants(cond *expr.Expr) bool {
	return slices.Contains([]string{"=", "<>", "<", "<=", ">", ">=", "IN"}, cond.Op) && len(plan.Indexes(cond.Args)) == 1 &&
		!slices.ContainsFunc(cond.Args, func(arg *expr.Expr) bool { return !arg.IsColumn() && !arg.IsLiteral() })
}
