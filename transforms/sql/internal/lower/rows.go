package lower

import (
	"slices"

	"github.com/penstock-go/penstock/internal/engine/relation"
	"github.com/penstock-go/penstock/internal/format/arena"
	"github.com/penstock-go/penstock/internal/sql/raw"
	"github.com/penstock-go/penstock/sdk"
	"github.com/penstock-go/penstock/transforms/sql/internal/expr"
	"github.com/penstock-go/penstock/transforms/sql/internal/plan"
	"github.com/penstock-go/penstock/transforms/sql/row"
	"github.com/penstock-go/penstock/transforms/table"
)

// slab makes rows for one task. Operators copy the rows that they keep for long.
type slab = arena.Slices[row.Value]

// A value of largeValueBytes ends its slab, which would otherwise keep many such values alive.
const largeValueBytes = 16 << 10

// projector returns the function that computes a row of exprs, for one task.
func projector(exprs []*expr.Expr) func(row.Row) (row.Row, error) {
	width := len(exprs)
	if slices.Equal(plan.Indexes(exprs), plan.Span(0, width)) {
		return func(in row.Row) (row.Row, error) { return in[:width:width], nil }
	}
	type column struct {
		// eval is nil for a copy of the input's column from.
		eval expr.Eval
		from int
	}
	columns, memory := make([]column, width), new(slab)
	for i, e := range exprs {
		columns[i].from = e.Index
		if !e.IsColumn() {
			columns[i].eval = e.Compile()
		}
	}
	return func(in row.Row) (_ row.Row, err error) {
		out := memory.Take(width)
		for i, c := range columns {
			if c.eval == nil {
				out[i] = in[c.from]
			} else if out[i], err = c.eval(in); err != nil {
				return nil, err
			}
			if len(out[i].Text()) > largeValueBytes {
				*memory = slab{}
			}
		}
		return out, nil
	}
}

func (l *Lowerer) project(t rows, exprs []*expr.Expr) rows {
	return l.projectOf(l.current.Inputs[0].Columns, t, exprs)
}

// projectOf is project for a table that need not be the first input of the current node.
func (l *Lowerer) projectOf(columns []plan.Column, t rows, exprs []*expr.Expr) rows {
	return table.FlatMapWith(t, func(emit func(row.Row)) func(row.Row) error {
		compute := projector(exprs)
		return func(in row.Row) error {
			out, err := compute(in)
			if err == nil {
				emit(out)
			}
			return err
		}
	}, append(computing(l, plainRows(columns), "Compute", exprs...), projecting(exprs), relation.RowBytes{Func: textBytes})...)
}

// textBytes returns the size of the strings and nested values of a row.
func textBytes(r row.Row) (bytes int) {
	for _, v := range r {
		bytes += len(v.Text())
	}
	return bytes
}

func (l *Lowerer) filter(t rows, cond *expr.Expr) rows {
	return l.filterOf(l.current.Inputs[0].Columns, t, cond)
}

func (l *Lowerer) filterOf(columns []plan.Column, t rows, cond *expr.Expr) rows {
	eval := cond.Compile()
	return table.FlatMapWith(t, func(emit func(row.Row)) func(row.Row) error {
		return func(in row.Row) error {
			holds, err := eval(in)
			if holds.Bool() {
				emit(in)
			}
			return err
		}
	}, append(computing(l, plainRows(columns), "Test", cond), filtering(cond))...)
}

// reshape makes a row of so many values from each element of a table. fill appends them.
func reshape[T any](t table.Table[T], width int, fill func(dst row.Row, from T) row.Row) rows {
	return table.FlatMapWith(t, func(emit func(row.Row)) func(T) error {
		memory := new(slab)
		return func(from T) error {
			emit(fill(memory.Take(width)[:0], from))
			return nil
		}
	}, sdk.Kind("Rows"))
}

// unsignedZeros is for an operator that compares whole rows, which have the columns of n. It makes -0 and +0 one value, as keys do.
func unsignedZeros(n *plan.Node, t rows) rows {
	if !slices.ContainsFunc(n.Columns, func(c plan.Column) bool { return c.Type.Kind == row.Float || c.Type.Kind == row.Double }) {
		return t
	}
	return reshape(t, n.Width(), func(dst, r row.Row) row.Row {
		for _, v := range r {
			dst = append(dst, raw.Unsigned(v))
		}
		return dst
	})
}
