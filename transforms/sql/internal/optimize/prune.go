package optimize

import (
	"slices"

	"github.com/penstock-go/penstock/transforms/sql/internal/expr"
	"github.com/penstock-go/penstock/transforms/sql/internal/plan"
	"github.com/penstock-go/penstock/transforms/sql/row"
)

// pruned is a node that has lost the columns that nothing reads.
type pruned struct {
	node *plan.Node
	// kept says which column of the old node each of the new one's is.
	kept []int
}

// only returns the node that has just the given columns of the old one.
func (p pruned) only(columns []int) pruned {
	return pruned{plan.Pick(p.node, plan.Map(columns, func(c int) int { return slices.Index(p.kept, c) })), columns}
}

// prune drops the columns and the calls that no root depends on, so that sources do not parse them and operators do not keep them.
func prune(roots []*plan.Node) []*plan.Node {
	sorted, needed := plan.Sorted(roots...), map[*plan.Node][]int{}
	for _, root := range roots {
		needed[root] = plan.Span(0, root.Width())
	}
	for _, n := range slices.Backward(sorted) {
		_, _, reads := narrow(n, needed[n])
		for i, in := range n.Inputs {
			needed[in] = union(needed[in], reads[i])
		}
	}
	done := map[*plan.Node]pruned{}
	for _, n := range sorted {
		done[n] = rebuild(n, needed[n], plan.Map(n.Inputs, func(in *plan.Node) pruned { return done[in] }))
	}
	return plan.Map(roots, func(root *plan.Node) *plan.Node { return done[root].node })
}

func union(a, b []int) []int {
	return slices.Compact(slices.Sorted(slices.Values(slices.Concat(a, b))))
}

// within returns those of columns that are from first up to end, counted from first.
func within(columns []int, first, end int) (found []int) {
	for _, c := range columns {
		if first <= c && c < end {
			found = append(found, c-first)
		}
	}
	return found
}

func pick[T any](items []T, at []int) []T { return plan.Map(at, func(i int) T { return items[i] }) }

func shifted(columns []int, by int) []int {
	return plan.Map(columns, func(c int) int { return c + by })
}

// passed returns how many of the columns of n are those of its inputs, which come first.
func passed(n *plan.Node) (count int) {
	switch op := n.Op.(type) {
	case plan.Project, plan.Aggregate, plan.Union, plan.SetOp:
		return 0
	case plan.Join:
		if op.Kind.Sieves() {
			return n.Width()
		}
	}
	for _, in := range n.Inputs {
		count += in.Width()
	}
	return count
}

// narrow returns the operator of n without the work for columns that are not needed, which of its own columns
// that still makes, and the columns that it reads of each input.
func narrow(n *plan.Node, needed []int) (op plan.Op, made []int, reads [][]int) {
	first := passed(n)
	op, made = n.Op, plan.Span(first, n.Width())
	switch own := n.Op.(type) {
	case plan.Scan:
		if own.Versions {
			needed = union(needed, plan.Span(len(own.Columns), n.Width()))
		}
		own.Columns = pick(own.Columns, within(needed, 0, len(own.Columns)))
		op, made = own, needed
	case plan.Values:
		op, made = plan.Values{Columns: pick(own.Columns, needed), Rows: plan.Map(own.Rows, func(r row.Row) row.Row { return pick(r, needed) })}, needed
	case plan.Project:
		op, made = plan.Project{Exprs: pick(own.Exprs, needed), Names: pick(n.Names(), needed)}, needed
	case plan.Aggregate:
		keys, end := len(own.Keys), len(own.Keys)+len(own.Calls)
		calls := within(needed, keys, end)
		own.Calls = pick(own.Calls, calls)
		op, made = own, slices.Concat(made[:keys], shifted(calls, keys), made[end:])
		if own.Window != nil && own.Window.WholeRows {
			return op, made, [][]int{plan.Span(0, n.Inputs[0].Width())}
		}
	case plan.Over:
		calls := within(needed, first, n.Width())
		own.Calls = pick(own.Calls, calls)
		op, made = own, shifted(calls, first)
	case plan.TopN:
		own.Numbered = slices.Contains(needed, first)
		if !own.Numbered {
			op, made = own, nil
		}
	case plan.Union:
		return op, needed, slices.Repeat([][]int{needed}, len(n.Inputs))
	case plan.SetOp:
		return op, made, [][]int{made, made}
	}
	all, offset := union(within(needed, 0, first), expr.Columns(plan.Exprs(op)...)), 0
	for _, in := range n.Inputs {
		reads, offset = append(reads, within(all, offset, offset+in.Width())), offset+in.Width()
	}
	return op, made, reads
}

func rebuild(n *plan.Node, needed []int, inputs []pruned) pruned {
	op, made, reads := narrow(n, needed)
	var given []int
	offset := 0
	for i := range inputs {
		switch op.(type) {
		case plan.Project, plan.Aggregate, plan.Filter:
			// These keep no rows, so a column too many costs them nothing.
		default:
			inputs[i] = inputs[i].only(reads[i])
		}
		given, offset = append(given, shifted(inputs[i].kept, offset)...), offset+n.Inputs[i].Width()
	}
	if over, ok := op.(plan.Over); ok && len(over.Calls) == 0 {
		return inputs[0]
	}
	op = op.Rewrite(func(e *expr.Expr) *expr.Expr { return e.Remap(func(c int) int { return slices.Index(given, c) }) })
	return pruned{plan.New(op, plan.Map(inputs, func(in pruned) *plan.Node { return in.node })...), append(within(given, 0, passed(n)), made...)}
}
