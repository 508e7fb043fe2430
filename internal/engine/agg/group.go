package agg

import (
	"reflect"

	"github.com/penstock-go/penstock/internal/engine/batch"
	"github.com/penstock-go/penstock/internal/engine/graph"
	"github.com/penstock-go/penstock/internal/engine/mem"
	"github.com/penstock-go/penstock/internal/engine/op"
	"github.com/penstock-go/penstock/internal/engine/windowing"
)

// GroupByKey is transforms.GroupByKey. Its results are of the type out, a pair of a key and a slice.
func GroupByKey(in graph.Collection, out reflect.Type, opts []graph.Option) graph.Collection {
	opts = graph.With(opts, graph.Kind("GroupByKey"))
	values, results := in.Pair().Value.Layout(), resultsOf(out)
	if in.Whole() {
		return op.Group(in, out, opts, op.GroupFn{Finish: func(ctx *op.Context) func(mem.Pointer, *op.Values) error {
			return func(key mem.Pointer, group *op.Values) error {
				all := (*mem.Slice)(results.push(ctx.Out(), key))
				values.Grow(all, group.Len())
				for value := range group.Each {
					values.Copy(values.Push(all), value)
				}
				ctx.Out().Inherit()
				return nil
			}
		}})
	}
	list := out.Field(1).Type
	return PerKey(in, Combiner{
		Acc: list, Result: list,
		Add: func(accs []mem.Pointer, added mem.View) {
			for i, acc := range accs {
				values.Copy(values.Push((*mem.Slice)(acc)), added.At(i))
			}
		},
		Merge: func(acc, other mem.Pointer) { values.Append((*mem.Slice)(acc), values.View((*mem.Slice)(other))) },
		Extract: func(result, acc mem.Pointer) {
			*(*mem.Slice)(result) = *(*mem.Slice)(acc)
			(*mem.Slice)(result).Clip()
		},
	}, out, opts)
}

// Distinct is transforms.Distinct.
func Distinct(in graph.Collection, opts []graph.Option) graph.Collection {
	opts, leave := in.Pipeline().Composite("Distinct", opts)
	defer leave()
	keys, elem := op.AsKeys(in), in.Type().Layout()
	nothing := Combiner{Acc: reflect.TypeFor[struct{}](), Add: func([]mem.Pointer, mem.View) {}, Merge: func(_, _ mem.Pointer) {}}
	groups := PerKey(keys, nothing.Identity(), keys.Elem(), opts)
	firsts := op.EachBatch(groups, in.Elem(), []graph.Option{graph.Named("First")}, func(ctx *op.Context, in *batch.Batch, out *op.Outlet) error {
		for row := range in.Len() {
			ctx.Select(row)
			if ctx.Frame().Pane.Index == 0 {
				elem.Copy(out.Push(), in.Values().At(row))
				out.Inherit()
			}
		}
		return nil
	})
	if s, windowed := windowing.Of(in); windowed {
		s.Accumulating = false
		return firsts.WithWindows(s.Downstream())
	}
	return firsts
}
