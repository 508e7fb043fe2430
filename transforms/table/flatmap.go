package table

import (
	"reflect"

	"github.com/penstock-go/penstock/internal/engine/batch"
	"github.com/penstock-go/penstock/internal/engine/graph"
	"github.com/penstock-go/penstock/internal/engine/mem"
	"github.com/penstock-go/penstock/internal/engine/op"
	"github.com/penstock-go/penstock/internal/engine/relation"
	"github.com/penstock-go/penstock/sdk"
)

// FailAtEnd is for [FlatMapWith] over a table whose rows pass through states that mean little, such as a sum that is 0 on
// its way. A row whose function fails gives nothing while it is there, and fails the run only if it is still there when
// the input ends. Such rows count in sdk.MetricFailedRows, and each task logs its first. If no row can leave, this does nothing.
func FailAtEnd() sdk.Option { return relation.FailAtEnd{Until: sdk.MaxTime} }

// FlatMapWith replaces each row by those that a function emits for it. setup makes that function for each
// task, so it may keep buffers. An error fails the run; see also [FailAtEnd].
func FlatMapWith[In, Out any](t Table[In], setup func(emit func(Out)) func(In) error, opts ...sdk.Option) Table[Out] {
	sized, opts := graph.TakeOption(opts, relation.RowBytes{})
	sizeOf, _ := sized.Func.(func(Out) int)
	return Table[Out](relation.FlatMap(checked(t), reflect.TypeFor[change[Out]](), opts, func(ctx *op.Context, failed relation.FailedFunc) op.BatchFunc {
		out, weight := ctx.Out(), int64(0)
		results := (*[]change[Out])(out.Slice())
		fn := setup(func(row Out) {
			*results = append(*results, change[Out]{row, weight})
			out.Inherit()
			if sizeOf != nil {
				out.CountBytes(sizeOf(row))
			}
		})
		return func(ctx *op.Context, in *batch.Batch, _ *op.Outlet) error {
			for i, c := range *(*[]change[In])(mem.Pointer(in.Slice())) {
				if ctx.Stopping(i) {
					return ctx.Err()
				}
				ctx.Select(i)
				weight = c.Weight
				if err := fn(c.Row); err != nil {
					if err := failed(in, i, err); err != nil {
						return err
					}
				}
			}
			return nil
		}
	}))
}
