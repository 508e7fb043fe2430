package bind

import (
	"errors"
	"slices"

	"github.com/penstock-go/penstock/internal/format/sql/syntax"
	"github.com/penstock-go/penstock/transforms/sql/internal/expr"
	"github.com/penstock-go/penstock/transforms/sql/internal/plan"
	"github.com/penstock-go/penstock/transforms/sql/row"
)

// subquery is a bound query in an expression. IN and ALL have become ANY.
type subquery struct {
	kind syntax.SubqueryKind
	node *plan.Node
	left []*expr.Expr
	op   string
}

var opposites = map[string]string{"=": "<>", "<>": "=", "<": ">=", "<=": ">", ">": "<=", ">=": "<"}

func (k *block) subquery(written *syntax.Subquery) *expr.Expr {
	if !k.clause.subqueries {
		fail(written, "a subquery cannot stand in %s", k.clause.name)
	}
	s := &subquery{kind: written.Kind, node: k.query(written.Query, k.scope).node, left: plan.Map(written.Left, k.bind), op: written.Op}
	if want := max(len(s.left), 1); s.kind != syntax.Exists && s.node.Width() != want {
		fail(written.Query, "the subquery has %d columns, and must have %d", s.node.Width(), want)
	}
	d, boolean := &deferred{at: written, subquery: s}, row.Of(row.Boolean)
	switch s.kind {
	case syntax.Scalar:
		return k.put(d, s.node.Columns[0].Type.WithNull(true))
	case syntax.Exists:
		return k.put(d, boolean.WithNull(false))
	case syntax.In:
		s.op = "="
	case syntax.All:
		s.op = opposites[s.op]
	}
	s.kind = syntax.Any
	if len(s.left) > 1 && s.op != "=" {
		panic(syntax.Unsupported(written, "ANY or ALL with several columns"))
	}
	if written.Kind == syntax.All {
		return expr.Not(k.put(d, boolean))
	}
	return k.put(d, boolean)
}

// matches compares settled values with the columns of the subquery, which start at first.
func (k *block) matches(d *deferred, values []*expr.Expr, first int) *expr.Expr {
	tests := make([]*expr.Expr, len(values))
	for i, value := range values {
		tests[i] = k.call(d.at, d.subquery.op, value, plan.Shift(d.subquery.node.Ref(i), first))
	}
	return expr.And(tests...)
}

// sieve applies a condition that is no more than an EXISTS, an IN or their opposite as a semi or an anti join, and reports whether it could.
func (k *block) sieve(cond *expr.Expr) bool {
	kind := plan.Semi
	if cond.Op == "NOT" {
		kind, cond = plan.Anti, cond.Args[0]
	}
	d := k.standsFor(cond)
	if d == nil || d.subquery.kind == syntax.Scalar {
		return false
	}
	values := plan.Map(d.subquery.left, k.settle)
	match := k.matches(d, values, k.node.Width())
	if kind == plan.Anti && !match.Type.NotNull {
		return false
	}
	sub, cond := k.decorrelated(d.at, d.subquery.node)
	k.node = plan.New(plan.Join{Kind: kind, Cond: expr.And(cond, match)}, k.node, sub)
	return true
}

// attach joins the block's node with what a subquery needs, and returns its value.
func (k *block) attach(d *deferred) *expr.Expr {
	switch s := d.subquery; {
	case s.kind == syntax.Exists:
		return k.exists(d.at, s.node)
	case s.kind == syntax.Any:
		return k.anyMatches(d)
	case s.node.UniqueIn():
		sub, cond := k.decorrelated(d.at, s.node)
		return k.leftJoin(sub, cond)[0]
	}
	// A second row is a mistake only for the rows that ask, so it is told after the join.
	sub := d.subquery.node
	results := k.summarize(d.at, sub, k.builtin(d.at, "MIN", sub.Ref(0)), k.builtin(d.at, "COUNT"))
	value, err := k.Env.Apply("a subquery that is used as a value", []row.Type{results[0].Type, results[1].Type}, results[0].Type, onlyValue, results...)
	check(d.at, err)
	return value
}

func onlyValue(args row.Row) (row.Value, error) {
	if args[1].Int() > 1 {
		return row.Value{}, errors.New("it has more than one row")
	}
	return args[0], nil
}

// leftJoin returns the columns that the join adds to the block's node.
func (k *block) leftJoin(right *plan.Node, cond *expr.Expr) []*expr.Expr {
	width := k.node.Width()
	k.node = plan.New(plan.Join{Kind: plan.Left, Cond: cond}, k.node, right)
	return k.node.Refs()[width:]
}

// summarize returns aggregates of the rows that a subquery has for each row of the block. Where it has none, they are NULL.
func (k *block) summarize(at syntax.Node, sub *plan.Node, calls ...plan.Call) []*expr.Expr {
	free, asked := k.withoutOuter(at, sub)
	grouped := plan.New(plan.Aggregate{Keys: append(free.Refs()[sub.Width():], expr.Bool(true)), Calls: calls}, free)
	added := k.leftJoin(grouped, k.sameAs(at, asked, grouped.Refs(), k.node.Width()))
	if calls == nil {
		return added[len(asked):]
	}
	return added[len(asked)+1:]
}

func (k *block) exists(at syntax.Node, sub *plan.Node) *expr.Expr {
	return expr.Not(expr.IsNull(k.summarize(at, sub)[0]))
}

// anyMatches is TRUE if a row matches, else NULL if one might, and else FALSE.
func (k *block) anyMatches(d *deferred) *expr.Expr {
	s := d.subquery
	values := plan.Map(s.left, k.column)
	match := k.matches(d, plan.Map(values, func(e *expr.Expr) *expr.Expr { return plan.Shift(e, k.scope.level*perLevel+firstSettled) }), 0)
	found := k.exists(d.at, plan.Where(s.node, match))
	var unknown *expr.Expr
	switch {
	case match.Type.NotNull:
		return found
	case len(values) > 1:
		unknown = k.exists(d.at, plan.Where(s.node, expr.IsNull(match)))
	default:
		hasNull := k.summarize(d.at, s.node, k.builtin(d.at, "MAX", expr.IsNull(s.node.Ref(0))))[0]
		unknown = expr.And(expr.Not(expr.IsNull(hasNull)), expr.Or(hasNull, expr.IsNull(values[0])))
	}
	return k.call(d.at, "CASE", found, expr.Bool(true), unknown, expr.Null(), expr.Bool(false))
}

// sameAs equates each of left with the one of right in the same place, whose columns start at first. NULL equals NULL.
func (b *Binder) sameAs(at syntax.Node, left, right []*expr.Expr, first int) *expr.Expr {
	tests := slices.Clone(left)
	for i, e := range left {
		tests[i] = expr.Not(b.call(at, "IS DISTINCT FROM", e, plan.Shift(right[i], first)))
	}
	return expr.And(tests...)
}
