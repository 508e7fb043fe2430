package agg

import (
	"reflect"

	"github.com/penstock-go/penstock/internal/engine/graph"
	"github.com/penstock-go/penstock/internal/engine/lineage"
	"github.com/penstock-go/penstock/internal/engine/mem"
	"github.com/penstock-go/penstock/internal/engine/op"
	"github.com/penstock-go/penstock/internal/engine/state"
	"github.com/penstock-go/penstock/internal/engine/windowing"
	"github.com/penstock-go/penstock/sdk/driver"
)

// Fold is sdk.Fold. Its results are of the type out, a pair of a key and c's result.
func Fold(in graph.Collection, c Combiner, out reflect.Type, opts []graph.Option) graph.Collection {
	opts, leave := in.Pipeline().Composite("Fold", opts)
	defer leave()
	c.Check(in.Pipeline())
	results := resultsOf(out)
	return op.Group(foldWhole(in, c), out, append(opts, graph.Named("Merge")), op.GroupFn{
		Merge: c.Merge,
		Finish: func(ctx *op.Context) func(mem.Pointer, *op.Values) error {
			return func(key mem.Pointer, values *op.Values) error {
				c.Extract(results.push(ctx.Out(), key), values.Merged())
				ctx.Out().Inherit()
				return nil
			}
		},
	})
}

// results describes the pairs that a step emits.
type results struct {
	keys    *mem.Layout
	valueAt uintptr
}

func resultsOf(pair reflect.Type) results {
	return results{mem.LayoutOf(pair.Field(0).Type), pair.Field(1).Offset}
}

// push adds a pair with a key, and returns its value to fill in. The caller then stamps it.
func (r results) push(out *op.Outlet, key mem.Pointer) mem.Pointer {
	pair := out.Push()
	r.keys.Copy(pair, key)
	return mem.Add(pair, r.valueAt)
}

// PerKey is transforms.CombinePerKey. Its results are of the type out, a pair of a key and c's result.
func PerKey(in graph.Collection, c Combiner, out reflect.Type, opts []graph.Option) graph.Collection {
	opts = graph.With(opts, graph.Kind("CombinePerKey"))
	if in.Whole() {
		return Fold(in, c, out, opts)
	}
	p := in.Pipeline()
	opts, leave := p.Composite("", opts)
	defer leave()
	windowing.CheckGroupable(in)
	s, windowed := windowing.Of(in)
	if !windowed {
		return op.Empty(p, out)
	}
	c.Check(p)
	opts = append(opts, graph.Named("Merge"), graph.Note(s.String()), graph.StateMeaning(s.String()))
	if len(s.Trigger.Delays()) > 0 {
		opts = append(opts, state.ClockTimers{})
	}
	if s.Ordered {
		opts = append(opts, state.InDueOrder{})
	} else if s.Merging() {
		opts = append(opts, mergeOrder(s))
	}
	if s.IsGlobal() && !in.Bounded() {
		opts = append(opts, graph.Note("state grows without bound: it keeps a pane for every key"))
	}
	slicer, sliced := s.Assigner.(windowing.Slicer)
	rules := newFiring(p, s, c, out)
	var result graph.Collection
	switch {
	case s.Merging():
		result = fireSessions(accumulateEach(in, c), rules, opts)
	case !s.Trigger.WaitsForWatermark():
		result = firePanes(accumulateEach(in, c), rules, opts)
	case !sliced || in.Windows().Assigned:
		result = firePanes(foldSlices(op.AssignWindows(in), nil, c, false), rules, opts)
	case slicer.Overlaps() && s.OnePane():
		result = fireSlices(in, slicer, c, out, opts)
	default:
		result = firePanes(foldSlices(in, slicer, c, false), rules, opts)
	}
	lineage.Retimes(result)
	return result.WithWindows(s.Downstream())
}

// Globally is transforms.CombineGlobally.
func Globally(in graph.Collection, c Combiner, opts []graph.Option) graph.Collection {
	p := in.Pipeline()
	opts, leave := p.Composite("CombineGlobally", opts)
	defer leave()
	if !in.Whole() {
		return All(in, c, opts)
	}
	c.Check(p)
	accs := All(in, c.Identity(), opts)
	return All(op.Flatten(accs, op.Create(p, c.Acc, mem.LayoutOf(c.Acc).Make(1))), c.ofAccumulators(), nil)
}

// All is [Globally] with no result for empty input, and no scope of its own.
func All(in graph.Collection, c Combiner, opts []graph.Option) graph.Collection {
	slot := reflect.TypeFor[driver.Slot]()
	pair := mem.PairOf(slot, in.Elem())
	keyed := op.Rearrange(in, pair, "KeyBy", nil, op.Move{Type: in.Elem(), To: pair.Field(1).Offset})
	return op.Field(PerKey(keyed, c, mem.PairOf(slot, c.Result), opts), 1, "Values", nil)
}
