package optimize

import (
	"slices"

	"github.com/penstock-go/penstock/transforms/sql/connector"
	"github.com/penstock-go/penstock/transforms/sql/internal/expr"
	"github.com/penstock-go/penstock/transforms/sql/internal/plan"
)

// maxScans is the most scans that one is replaced by. With more readers than that, sharing it is likely to cost less.
const maxScans = 32

// scanForEach gives each reader below a join its own scan of a table that is cheap to read, with the filters and projections
// on it. The rows of a shared scan would have to wait in memory until the join's other side has been built from the same.
func scanForEach(roots []*plan.Node) []*plan.Node {
	sorted := plan.Sorted(roots...)
	// scans has the scan that each cheap node is made from, and readers counts the other nodes that read those of a scan.
	scans, readers, joined := map[*plan.Node]*plan.Node{}, map[*plan.Node]int{}, map[*plan.Node]bool{}
	for _, n := range sorted {
		switch op := n.Op.(type) {
		case plan.Scan:
			if op.Table.Source.Cheap && harmless(n) {
				scans[n] = n
			}
		case plan.Filter, plan.Project:
			if harmless(n) {
				scans[n] = scans[n.Inputs[0]]
			}
		}
	}
	for _, n := range slices.Backward(sorted) {
		joined[n] = joined[n] || n.IsPlainJoin()
		for _, in := range n.Inputs {
			joined[in] = joined[in] || joined[n]
			if scans[n] == nil {
				readers[scans[in]]++
			}
		}
	}
	return replace(roots, func(old *plan.Node, inputs []*plan.Node) *plan.Node {
		for i, in := range old.Inputs {
			if joined[old] && scans[old] == nil && scans[in] != nil && readers[scans[in]] <= maxScans {
				inputs[i] = copied(in)
			}
		}
		return withInputs(old, inputs...)
	})
}

func copied(n *plan.Node) *plan.Node { return plan.New(n.Op, plan.Map(n.Inputs, copied)...) }

// filterScans tells each scan what the one filter that reads it asks of single columns. The filters stay.
func filterScans(roots []*plan.Node, inOrder []int) []*plan.Node {
	// A source that leaves rows out gives the rest other places, which shows where they are compared with those of another source.
	shows, shared, mixed := orderShows(roots, inOrder), sharedBy(roots), map[*plan.Node]bool{}
	for _, n := range slices.Backward(plan.Sorted(roots...)) {
		for _, in := range n.Inputs {
			mixed[in] = mixed[in] || shows[in] && (mixed[n] || len(n.Inputs) > 1)
		}
	}
	return replace(roots, func(old *plan.Node, inputs []*plan.Node) *plan.Node {
		if filter, ok := old.Op.(plan.Filter); ok && !mixed[old] && !shared[old.Inputs[0]] && harmless(old) {
			return plan.New(filter, filteredScan(inputs[0], filter))
		}
		return withInputs(old, inputs...)
	})
}

// filteredScan returns n itself unless it is a scan. Changes are not filtered, since one that fails may replace a row that has passed.
func filteredScan(n *plan.Node, filter plan.Filter) *plan.Node {
	scan, ok := n.Op.(plan.Scan)
	if !ok || scan.Table.Rows != nil || scan.Table.Source.Changelog != connector.Append || scan.Versions || !harmless(n) {
		return n
	}
	for _, cond := range filter.Cond.Substitute(pick(scan.Table.Exprs, scan.Columns)).Conjuncts() {
		if f, ok := filterOf(cond); ok && f.Column < len(scan.Table.Stored)-scan.Table.Metadata {
			scan.Filters = append(scan.Filters, f)
		}
	}
	return plan.New(scan)
}

// comparison returns cond as an operator between an expression and constants. The operator is empty if it is no such thing.
// IN is = with several constants.
func comparison(cond *expr.Expr) (op connector.Comparison, tested *expr.Expr, constants []*expr.Expr) {
	mirrored, ok := map[string]string{"=": "=", "IN": "", "<": ">", "<=": ">=", ">": "<", ">=": "<="}[cond.Op]
	switch {
	case !ok:
	case cond.Op == "IN":
		return connector.Equal, cond.Args[0], cond.Args[1:]
	case cond.Args[1].IsLiteral():
		return connector.Comparison(cond.Op), cond.Args[0], cond.Args[1:]
	case cond.Args[0].IsLiteral():
		return connector.Comparison(mirrored), cond.Args[1], cond.Args[:1]
	}
	return "", nil, nil
}

func filterOf(cond *expr.Expr) (f connector.Filter, ok bool) {
	op, column, constants := comparison(cond)
	if op == "" {
		return f, false
	}
	if column.Op == expr.OpCast && column.Type.Kind.IsInteger() && column.Args[0].Type.Kind.IsInteger() && column.Type.Kind >= column.Args[0].Type.Kind {
		column = column.Args[0]
	}
	if !column.IsColumn() || column.Type.Kind.IsNested() {
		return f, false
	}
	f = connector.Filter{Column: column.Index, Op: op}
	for _, constant := range constants {
		if k := column.Type.Kind; !k.IsString() && !k.IsBytes() {
			// The constant must be a value of the column's type.
			cast, err := expr.Env{}.Cast(constant, column.Type)
			if err != nil || !cast.IsLiteral() || !equate(cast, constant).IsTrue() {
				return f, false
			}
			constant = cast
		}
		if constant.Value.IsNull() {
			return f, false
		}
		f.Values = append(f.Values, constant.Value)
	}
	return f, true
}
