package saved

import (
	"slices"

	"github.com/penstock-go/penstock/transforms/sql/internal/expr"
	"github.com/penstock-go/penstock/transforms/sql/internal/plan"
)

// origins are hashes of what decides a node's rows, whichever of its columns are asked for, and the values of each column.
type origins struct {
	rows    string
	columns []string
}

func (m *Namer) of(n *plan.Node) origins {
	if known, ok := m.origins[n]; ok {
		return known
	}
	own := m.derive(n)
	// A column that the operator makes is known by its place from the end, which pruning its input does not move.
	for i := len(own.columns); i < n.Width(); i++ {
		own.columns = append(own.columns, hash(text(own.rows), integer(n.Width()-i)))
	}
	if m.origins == nil {
		m.origins = map[*plan.Node]origins{}
	}
	m.origins[n] = own
	return own
}

// derive leaves out the last columns of n if its operator makes them.
func (m *Namer) derive(n *plan.Node) origins {
	inputs := plan.Map(n.Inputs, m.of)
	var sources, columns []string
	for i, in := range inputs {
		sources = append(sources, in.rows)
		for _, column := range in.columns {
			if len(inputs) > 1 {
				column = hash(integer(i), text(column))
			}
			columns = append(columns, column)
		}
	}
	_, encoded := operator(n.Op, columns)
	rows := hash(text(encoded), texts(sources))
	switch op := n.Op.(type) {
	case plan.Scan:
		return scanOrigins(op)
	case plan.Project:
		return origins{inputs[0].rows, plan.Map(op.Exprs, func(e *expr.Expr) string {
			if e.IsColumn() {
				return columns[e.Index]
			}
			return hash(text(expression(e, columns)))
		})}
	case plan.Union:
		columns = slices.Clone(inputs[0].columns)
		for _, in := range inputs[1:] {
			for i, other := range in.columns {
				columns[i] = hash(text(columns[i]), text(other))
			}
		}
	case plan.SetOp:
		// Whole rows are compared, so every column of both inputs decides which are kept.
		return origins{hash(part(encoded), text(m.fingerprint(n.Inputs[0])), text(m.fingerprint(n.Inputs[1]))), inputs[0].columns}
	case plan.Aggregate:
		columns = nil
	}
	return origins{rows, columns[:min(len(columns), n.Width())]}
}

func scanOrigins(scan plan.Scan) origins {
	t := scan.Table
	rows := hash(text(t.Identity), boolean(scan.Versions))
	return origins{rows, plan.Map(scan.Columns, func(i int) string {
		computed := "<nil>" // a PROCTIME() column
		if t.Exprs[i] != nil {
			computed = expression(t.Exprs[i], nil)
		}
		return hash(text(rows), text(t.Columns[i].Name), text(dataType(t.Columns[i].Type)), text(computed))
	})}
}
