package transforms

import (
	"math/rand/v2"
	"reflect"

	"github.com/penstock-go/penstock/internal/engine/batch"
	"github.com/penstock-go/penstock/internal/engine/graph"
	"github.com/penstock-go/penstock/internal/engine/mem"
	"github.com/penstock-go/penstock/internal/engine/op"
	"github.com/penstock-go/penstock/internal/engine/state"
	"github.com/penstock-go/penstock/sdk"
)

// reshuffleSlots is enough to keep a large cluster busy.
const reshuffleSlots = 1 << 12

// Reshuffle spreads the elements evenly over the workers. Use it before costly work on elements that
// few tasks have made.
func Reshuffle[T any](in sdk.PCollection[T], opts ...sdk.Option) sdk.PCollection[T] {
	return sdk.PCollection[T](reshuffle(graph.Input[T](in), opts))
}

func reshuffle(in graph.Collection, opts []sdk.Option) graph.Collection {
	opts, leave := in.Pipeline().Composite("Reshuffle", opts)
	defer leave()
	pair, elem := mem.PairOf(reflect.TypeFor[sdk.Slot](), in.Elem()), in.Type().Layout()
	valueAt := pair.Field(1).Offset
	dealt := op.ParDo(in, pair, []sdk.Option{sdk.Named("Deal"), graph.PassesWindows{}}, func(*op.Context) (op.DoFn, error) {
		next := sdk.Slot(rand.IntN(reshuffleSlots))
		return op.DoFn{Process: func(_ *op.Context, in *batch.Batch, out *op.Outlet) error {
			pairs := out.OneEach(in.Len()).Values()
			elem.CopyEach(pairs.Field(valueAt), in.Values())
			for i := range pairs.Len() {
				next = (next + 1) % reshuffleSlots
				*(*sdk.Slot)(pairs.At(i)) = next
			}
			return nil
		}}, nil
	})
	opts = append(opts, sdk.Named("Take"), graph.PassesWindows{})
	return state.Keyed(dealt, reflect.TypeFor[struct{}](), in.Elem(), opts, func(ctx *op.Context, _ *state.Store) (state.Fn, error) {
		return state.Fn{Process: func(v mem.Pointer) error {
			ctx.Out().PushCopy(v)
			ctx.Out().Inherit()
			return nil
		}}, nil
	})
}
