package optimize

import (
	"slices"

	"github.com/penstock-go/penstock/transforms/sql/internal/expr"
	"github.com/penstock-go/penstock/transforms/sql/internal/plan"
)

// pusher moves conditions towards the leaves. None enters a node that others read too.
type pusher struct {
	uses map[*plan.Node]int
	done map[*plan.Node]*plan.Node
	// gentle is set in place of those to move only conditions that cannot fail, and only through nodes that cannot. It has
	// the shared nodes, which are left as they are.
	gentle sharing
}

func pushFilters(roots []*plan.Node) []*plan.Node {
	p := pusher{uses: plan.Uses(roots...), done: map[*plan.Node]*plan.Node{}}
	return plan.Map(roots, func(root *plan.Node) *plan.Node { return p.filter(root, nil) })
}

// pushGently moves a filter on, now that what held it back may be gone.
func pushGently(n *plan.Node, shared sharing) *plan.Node {
	if _, ok := n.Op.(plan.Filter); !ok || !harmless(n) {
		return n
	}
	return pusher{gentle: shared}.into(n, nil)
}

// filter returns the rows of n for which conds hold.
func (p pusher) filter(n *plan.Node, conds []*expr.Expr) *plan.Node {
	switch {
	case p.gentle != nil && (len(conds) == 0 || p.gentle[n] || !harmless(n)):
		return plan.Where(n, conds...)
	case p.gentle != nil || p.uses[n] == 1:
		return p.into(n, conds)
	case p.done[n] == nil:
		p.done[n] = p.into(n, nil)
	}
	return plan.Where(p.done[n], conds...)
}

func (p pusher) into(n *plan.Node, conds []*expr.Expr) *plan.Node {
	switch op := n.Op.(type) {
	case plan.Filter:
		own := factored(op.Cond)
		if !op.Cond.Deterministic() {
			return plan.Where(p.filter(n.Inputs[0], conds), own...)
		}
		return p.filter(n.Inputs[0], append(own, conds...))
	case plan.Join:
		return p.intoJoin(op, n.Inputs[0], n.Inputs[1], conds)
	case plan.Union, plan.SetOp:
		return plan.New(op, plan.Map(n.Inputs, func(in *plan.Node) *plan.Node { return p.filter(in, slices.Clip(conds)) })...)
	case plan.Scan, plan.Values:
		return plan.Where(n, conds...)
	}
	var below, above []*expr.Expr
	passing := passingColumns(n)
	for _, cond := range conds {
		read := expr.Columns(cond)
		if len(read) > 0 && !slices.ContainsFunc(read, func(c int) bool { return passing[c] == nil }) && inlinable([]*expr.Expr{cond}, passing, false) {
			below = append(below, cond.Substitute(passing).Conjuncts()...)
		} else {
			above = append(above, cond)
		}
	}
	inputs := []*plan.Node{p.filter(n.Inputs[0], below)}
	for _, in := range n.Inputs[1:] {
		inputs = append(inputs, p.filter(in, nil))
	}
	return plan.Where(withInputs(n, inputs...), above...)
}

// passingColumns returns, for each column of n that may as well be tested in its first input, what it is there.
func passingColumns(n *plan.Node) []*expr.Expr {
	passing := make([]*expr.Expr, n.Width())
	columns := n.Inputs[0].Refs()
	switch op := n.Op.(type) {
	case plan.Project:
		return op.Exprs
	case plan.Aggregate:
		copy(passing, op.Keys)
		return passing
	case plan.TopN:
		columns = op.Partition
	case plan.Over:
		columns = op.Partition
	case plan.Windows:
		if op.Window.Kind == plan.Session {
			columns = op.Partition
		}
	}
	for _, c := range columns {
		passing[c.Index] = c
	}
	return passing
}

func (p pusher) intoJoin(join plan.Join, left, right *plan.Node, conds []*expr.Expr) *plan.Node {
	width := left.Width()
	join.Kind = narrowed(join.Kind, conds, width)
	var sides [2][]*expr.Expr
	var on, above []*expr.Expr
	for _, cond := range factored(join.Cond) {
		if side := plan.Side(cond, width); side != plan.None && !join.Kind.Keeps(side) && cond.Deterministic() {
			sides[side] = append(sides[side], plan.Shift(cond, -side*width))
		} else {
			on = append(on, cond)
		}
	}
	for _, cond := range conds {
		switch side := plan.Side(cond, width); {
		case side != plan.None && !join.Kind.Keeps(1-side):
			sides[side] = append(sides[side], plan.Shift(cond, -side*width))
		case join.Kind == plan.Inner:
			on = append(on, cond)
		default:
			above = append(above, cond)
		}
	}
	join.Cond = expr.And(on...)
	return plan.Where(plan.New(join, p.filter(left, sides[0]), p.filter(right, sides[1])), above...)
}

// narrowed returns the kind of join that is enough, if conds drop the rows that are padded with NULL.
func narrowed(kind plan.JoinKind, conds []*expr.Expr, leftWidth int) plan.JoinKind {
	if kind.Sieves() {
		return kind
	}
	keeps := func(side int) bool {
		padded := func(column int) bool { return column >= leftWidth == (side == 0) }
		return kind.Keeps(side) && !slices.ContainsFunc(conds, func(cond *expr.Expr) bool { return rejectsNull(cond, padded) })
	}
	switch left, right := keeps(0), keeps(1); {
	case left && right:
		return plan.Full
	case left:
		return plan.Left
	case right:
		return plan.Right
	}
	return plan.Inner
}

// rejectsNull reports whether cond cannot hold when the padded columns are NULL.
func rejectsNull(cond *expr.Expr, padded func(int) bool) bool {
	if cond.Op == "NOT" && cond.Args[0].Op == "IS NULL" {
		cond = cond.Args[0].Args[0]
	}
	return becomesNull(cond, padded)
}

var strictOps = []string{"=", "<>", "<", "<=", ">", ">=", "+", "-", "*", "/", "NOT", "LIKE", expr.OpCast, expr.OpField}

func becomesNull(e *expr.Expr, padded func(int) bool) bool {
	return e.IsColumn() && padded(e.Index) ||
		slices.Contains(strictOps, e.Op) && slices.ContainsFunc(e.Args, func(arg *expr.Expr) bool { return becomesNull(arg, padded) })
}

// factored returns the conjuncts of cond, and takes out of each OR what all its branches have in common,
// which may be the key of a join.
func factored(cond *expr.Expr) (conds []*expr.Expr) {
	for _, part := range cond.Conjuncts() {
		if part.Op != "OR" || !part.Deterministic() {
			conds = append(conds, part)
			continue
		}
		branches := plan.Map(part.Args, (*expr.Expr).Conjuncts)
		shared, taken := inEvery(branches), map[string]bool{}
		for i := range branches {
			branches[i] = slices.DeleteFunc(branches[i], func(e *expr.Expr) bool {
				text := e.String()
				if shared[text] && !taken[text] {
					conds, taken[text] = append(conds, e), true
				}
				return shared[text]
			})
		}
		conds = append(conds, expr.Or(plan.Map(branches, func(branch []*expr.Expr) *expr.Expr { return expr.And(branch...) })...).Conjuncts()...)
	}
	return conds
}

// inEvery returns the texts of the conditions that all branches have.
func inEvery(branches [][]*expr.Expr) (shared map[string]bool) {
	for i, branch := range branches {
		kept := map[string]bool{}
		for _, e := range branch {
			if text := e.String(); i == 0 || shared[text] {
				kept[text] = true
			}
		}
		shared = kept
	}
	return shared
}
