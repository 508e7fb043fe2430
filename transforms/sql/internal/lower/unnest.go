package lower

import (
	"iter"
	"slices"

	"github.com/penstock-go/penstock/sdk"
	"github.com/penstock-go/penstock/transforms/sql/internal/expr"
	"github.com/penstock-go/penstock/transforms/sql/internal/plan"
	"github.com/penstock-go/penstock/transforms/sql/row"
	"github.com/penstock-go/penstock/transforms/table"
)

func (l *Lowerer) unnest(in *plan.Node, op plan.Unnest, t rows) rows {
	eval, first, width, on := op.Expr.Compile(), in.Width(), in.Width()+len(op.Added()), expr.Bool(true)
	if op.On != nil {
		on = op.On.Substitute(append(slices.Clip(op.Args), plan.New(op, in).Refs()[first:]...))
	}
	test := on.Compile()
	return table.FlatMapWith(t, func(emit func(row.Row)) func(row.Row) error {
		memory := new(slab)
		padded := func(r row.Row) row.Row { return append(memory.Take(width)[:0], r...)[:width] }
		return func(r row.Row) error {
			collection, err := eval(r)
			if err != nil {
				return err
			}
			count, alone := int64(0), true
			for item, value := range items(op.Expr.Type.Kind, collection) {
				out := padded(r)
				spread(op, out[first:], item, value)
				count++
				if op.Ordinality {
					out[width-1] = row.IntValue(count)
				}
				if holds, err := test(out); err != nil {
					return err
				} else if holds.Bool() {
					emit(out)
					alone = false
				}
			}
			if alone && op.Outer {
				emit(padded(r))
			}
			return nil
		}
	}, skipping(l, plainRows(in.Columns), sdk.Kind("Items"))...)
}

// spread puts an item into its columns.
func spread(op plan.Unnest, columns row.Row, item, value row.Value) {
	switch {
	case op.Expr.Type.Kind == row.Map:
		columns[0], columns[1] = item, value
	case op.Item().Kind == row.Struct:
		for i, field := range item.All() {
			columns[i] = field
		}
	default:
		columns[0] = item
	}
}

// items yields the elements of an ARRAY or a MULTISET, or the keys of a MAP with their values.
func items(kind row.Kind, collection row.Value) iter.Seq2[row.Value, row.Value] {
	if kind == row.Map {
		return collection.Entries()
	}
	return func(yield func(item, value row.Value) bool) {
		if kind == row.Array {
			collection.All()(func(_ int, item row.Value) bool { return yield(item, row.Value{}) })
			return
		}
		for item, copies := range collection.Entries() {
			for range copies.Int() {
				if !yield(item, row.Value{}) {
					return
				}
			}
		}
	}
}
