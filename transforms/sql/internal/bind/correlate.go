package bind

import (
	"maps"
	"slices"

	"github.com/penstock-go/penstock/internal/format/sql/syntax"
	"github.com/penstock-go/penstock/transforms/sql/internal/expr"
	"github.com/penstock-go/penstock/transforms/sql/internal/plan"
)

// decorrelated returns a subquery of the block as one that can be joined with its node, and the condition to join on.
func (k *block) decorrelated(at syntax.Node, sub *plan.Node) (*plan.Node, *expr.Expr) {
	free, asked := k.withoutOuter(at, sub)
	return free, k.sameAs(at, asked, free.Refs()[sub.Width():], k.node.Width())
}

// withoutOuter returns the rows that a subquery has for any values of the block's columns that it reads, with those
// values added. asked are those columns.
func (k *block) withoutOuter(at syntax.Node, sub *plan.Node) (free *plan.Node, asked []*expr.Expr) {
	d := &decorrelator{Binder: k.Binder, at: at, level: k.scope.level, correlated: map[*plan.Node]bool{}, done: map[*plan.Node]*plan.Node{}}
	refs := map[int]*expr.Expr{}
	for _, n := range plan.Sorted(sub) {
		d.correlated[n] = slices.ContainsFunc(n.Inputs, func(in *plan.Node) bool { return d.correlated[in] })
		for _, e := range plan.Exprs(n.Op) {
			e.Walk(func(node *expr.Expr) {
				if d.isOuter(node) {
					d.correlated[n], refs[node.Index] = true, node
				}
			})
		}
	}
	if len(refs) == 0 {
		return sub, nil
	}
	d.refs = slices.Sorted(maps.Keys(refs))
	asked = plan.Map(d.refs, func(ref int) *expr.Expr {
		if ref%perLevel >= firstSettled {
			return k.node.Ref(ref%perLevel - firstSettled)
		}
		return k.settle(expr.Column(ref%perLevel, refs[ref].Type))
	})
	d.domain = plan.New(plan.Aggregate{Keys: asked}, k.node)
	return d.free(sub), asked
}

// decorrelator rewrites a subquery that runs once for each row around it into one that runs once for all. It follows
// Neumann and Kemper's "Unnesting Arbitrary Queries": the values that are asked about are joined in at the leaves, and each
// operator above treats them as part of its keys.
type decorrelator struct {
	*Binder
	at    syntax.Node
	level int
	// refs are the outer columns that the subquery reads, and domain has each combination of their values once.
	refs       []int
	domain     *plan.Node
	correlated map[*plan.Node]bool
	done       map[*plan.Node]*plan.Node
}

func (d *decorrelator) isOuter(e *expr.Expr) bool { return e.IsColumn() && e.Index/perLevel == d.level }

// free returns the node that has the columns of n and then one for each of the refs. It may have rows for values
// that are not in the domain.
func (d *decorrelator) free(n *plan.Node) *plan.Node {
	if d.done[n] == nil {
		d.done[n] = d.rewrite(n)
	}
	return d.done[n]
}

func (d *decorrelator) outerOf(freed *plan.Node) []*expr.Expr {
	return freed.Refs()[freed.Width()-len(d.refs):]
}

// reading returns op with values in place of the refs.
func (d *decorrelator) reading(op plan.Op, values []*expr.Expr) plan.Op {
	return op.Rewrite(func(e *expr.Expr) *expr.Expr {
		return e.Replace(func(node *expr.Expr) *expr.Expr {
			if d.isOuter(node) {
				return values[slices.Index(d.refs, node.Index)]
			}
			return nil
		})
	})
}

// outerLast moves the columns of the refs, which start at first, to the end.
func (d *decorrelator) outerLast(n *plan.Node, first int) *plan.Node {
	end := first + len(d.refs)
	return plan.Pick(n, slices.Concat(plan.Span(0, first), plan.Span(end, n.Width()), plan.Span(first, end)))
}

// afterInserting returns e reading the same values once so many columns have been inserted at a place.
func afterInserting(e *expr.Expr, at, count int) *expr.Expr {
	return e.Remap(func(column int) int {
		if at <= column && column < perLevel {
			column += count
		}
		return column
	})
}

func (d *decorrelator) rewrite(n *plan.Node) *plan.Node {
	if !d.correlated[n] {
		return plan.New(plan.Join{Cond: expr.Bool(true)}, n, d.domain)
	}
	switch op := n.Op.(type) {
	case plan.Union, plan.SetOp:
		return plan.New(op, plan.Map(n.Inputs, d.free)...)
	case plan.Join:
		return d.join(op, n.Inputs[0], n.Inputs[1])
	case plan.TemporalJoin:
		panic(syntax.Unsupported(d.at, "a temporal join that reads a column of the query around it"))
	case plan.Filter:
		if values := d.equated(op.Cond); values != nil && !d.correlated[n.Inputs[0]] {
			conds := slices.DeleteFunc(d.reading(op, values).(plan.Filter).Cond.Conjuncts(), equatesItself)
			return plan.Extend(plan.Where(n.Inputs[0], conds...), values...)
		}
	}
	in := d.free(n.Inputs[0])
	outer := d.outerOf(in)
	op := d.reading(n.Op, outer)
	switch own := op.(type) {
	case plan.Project:
		return plan.New(plan.Project{Exprs: append(own.Exprs, outer...), Names: own.Names}, in)
	case plan.Aggregate:
		return d.aggregate(own, in)
	case plan.TopN:
		own.Partition = append(own.Partition, outer...)
		op = own
	case plan.Over:
		own.Partition = append(own.Partition, outer...)
		op = own
	case plan.Windows:
		own.Partition = append(own.Partition, outer...)
		op = own
	}
	return d.outerLast(plan.New(op, in), n.Inputs[0].Width())
}

// equated returns what cond equates each of the refs with, if it does so for all. The domain is then not needed.
func (d *decorrelator) equated(cond *expr.Expr) []*expr.Expr {
	values := make([]*expr.Expr, len(d.refs))
	for _, part := range cond.Conjuncts() {
		sides, _ := plan.Equated(part)
		for i, ref := range sides {
			other := sides[1-i]
			if d.isOuter(ref) && plan.SameValues(ref.Type, other.Type) && other.Deterministic() &&
				!slices.ContainsFunc(expr.Columns(other), func(c int) bool { return c >= perLevel }) {
				values[slices.Index(d.refs, ref.Index)] = other
			}
		}
	}
	if slices.Contains(values, nil) {
		return nil
	}
	return values
}

func equatesItself(cond *expr.Expr) bool {
	sides, nullSafe := plan.Equated(cond)
	return sides != nil && (nullSafe || sides[0].Type.NotNull) && cond.Deterministic() && sides[0].String() == sides[1].String()
}

func (d *decorrelator) aggregate(a plan.Aggregate, in *plan.Node) *plan.Node {
	keys, count := len(a.Keys), len(d.refs)
	a.Keys = append(a.Keys, d.outerOf(in)...)
	if keys > 0 {
		return d.outerLast(plan.New(a, in), keys)
	}
	// An aggregate with no keys has its row also for the values that have no rows.
	grouped := plan.New(a, in)
	all := plan.New(plan.Join{Kind: plan.Left, Cond: d.sameAs(d.at, d.domain.Refs(), grouped.Refs(), count)}, d.domain, grouped)
	results := all.Refs()[2*count:]
	for i, call := range a.Calls {
		if empty := call.Empty(); !empty.IsNull() {
			results[i] = d.call(d.at, "COALESCE", results[i], expr.Literal(empty, call.Type))
		}
	}
	return plan.New(plan.Project{Exprs: append(results, all.Refs()[:count]...)}, all)
}

func (d *decorrelator) join(j plan.Join, left, right *plan.Node) *plan.Node {
	width, count := left.Width(), len(d.refs)
	both := d.correlated[right] || j.Kind.Keeps(1)
	left = d.free(left)
	if both {
		right = d.free(right)
	}
	j.Cond = afterInserting(j.Cond, width, count)
	j = d.reading(j, d.outerOf(left)).(plan.Join)
	if both {
		j.Cond = expr.And(j.Cond, d.sameAs(d.at, d.outerOf(left), d.outerOf(right), left.Width()))
	}
	n := plan.New(j, left, right)
	if !both || j.Kind.Sieves() {
		return d.outerLast(n, width)
	}
	refs, end := n.Refs(), n.Width()-count
	outer := refs[width : width+count]
	for i := 0; i < count && j.Kind.Keeps(1); i++ {
		outer[i] = d.call(d.at, "COALESCE", outer[i], refs[end+i])
	}
	return plan.New(plan.Project{Exprs: slices.Concat(refs[:width], refs[width+count:end], outer)}, n)
}
