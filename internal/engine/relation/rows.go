package relation

import (
	"reflect"

	"github.com/penstock-go/penstock/internal/engine/batch"
	"github.com/penstock-go/penstock/internal/engine/graph"
	"github.com/penstock-go/penstock/internal/engine/mem"
	"github.com/penstock-go/penstock/internal/engine/op"
	"github.com/penstock-go/penstock/sdk/driver"
)

// Transform adds a step that makes changes from each change by itself. kind names it, unless the options do.
func Transform(t Table, out reflect.Type, kind string, opts []graph.Option, process op.BatchFunc) Table {
	return t.derive(op.Transform(t.changes, out, kind, opts, process))
}

// Map adds a step that makes one change of each. fill gets two pointers to slices of changes of one length, and sets all of made.
func Map(t Table, out reflect.Type, kind string, opts []graph.Option, fill func(ctx *op.Context, in, made mem.Pointer)) Table {
	return Transform(t, out, kind, opts, func(ctx *op.Context, in *batch.Batch, out *op.Outlet) error {
		fill(ctx, mem.Pointer(in.Slice()), mem.Pointer(out.OneEach(in.Len()).Slice()))
		return ctx.Err()
	})
}

// Values returns the value of each pair.
func Values(t Table, out reflect.Type, opts []graph.Option) Table {
	return t.derive(rearrange(t.changes, out, "Values", opts, copied{"Row.Value", "Row"}, copied{"Weight", "Weight"}))
}

// Filter keeps the changes whose indexes choose appends to kept, and the table's key. in points at a slice of changes.
func Filter(t Table, opts []graph.Option, choose func(ctx *op.Context, in mem.Pointer, kept []int32) []int32) Table {
	t.changes = op.ParDo(t.changes, t.changes.Elem(), graph.With(opts, graph.Kind("Filter")), func(*op.Context) (op.DoFn, error) {
		var kept []int32
		return op.DoFn{Process: func(ctx *op.Context, in *batch.Batch, out *op.Outlet) error {
			kept = choose(ctx, mem.Pointer(in.Slice()), kept[:0])
			if err := ctx.Err(); err != nil {
				return err
			}
			out.ForwardRows(in, kept)
			return nil
		}}, nil
	})
	return t
}

// RejectCopies deals with a change on whose row a function has failed. If the step has dead letters, they get each
// inserted copy of the row, and a deletion is dropped. Otherwise it returns cause.
func RejectCopies(ctx *op.Context, in *batch.Batch, row int, cause error) error {
	if !ctx.HasDeadLetters() || driver.IsTransient(cause) {
		return cause
	}
	typ, change := in.Type().Go(), in.Values().At(row)
	for range *weightIn(typ).of(change) {
		if err := ctx.Reject(typ.Field(0).Type, change, cause); err != nil {
			return err
		}
	}
	return nil
}

// UnionAll returns the rows of one or more tables, each as often as they have it between them.
func UnionAll(tables ...Table) Table {
	traits, parts := Traits{AppendOnly: true}, make([]graph.Collection, len(tables))
	for i, t := range tables {
		traits.AppendOnly = traits.AppendOnly && t.traits.AppendOnly
		traits.Endless = traits.Endless || t.traits.Endless
		parts[i] = t.changes
		if typ := parts[0].Elem(); t.changes.Elem() != typ {
			// One type of changes is declared and the other composed, and a batch takes only rows of its own type.
			parts[i] = regroup(t.changes, typ, "Changes", nil, copied{"Row", "Row"}, copied{"Weight", "Weight"})
		}
	}
	return Table{op.Flatten(parts...), traits}
}

// RowBytes is the option that tells table.FlatMapWith the size of a row that it has made.
type RowBytes struct {
	// Func is a func(T) int.
	Func any
}

// OptionName implements [graph.Option].
func (RowBytes) OptionName() string { return "RowBytes" }
