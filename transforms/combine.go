package transforms

import (
	"iter"
	"slices"

	"github.com/penstock-go/penstock/internal/engine/windowing"
	"github.com/penstock-go/penstock/sdk"
)

// isWhole reports whether in is handled as one piece: it is bounded and has no windows.
func isWhole[T any](in sdk.PCollection[T]) bool { return in.Bounded() && in.Windows().Windowing == nil }

// CombinePerKey combines the values of each key. Each task combines what it sees before the exchange,
// unless a trigger has to count rows, so a key with very many values is no burden.
func CombinePerKey[K, V, A, R any](in sdk.PCollection[sdk.KV[K, V]], combiner sdk.Combiner[V, A, R], opts ...sdk.Option) sdk.PCollection[sdk.KV[K, R]] {
	opts = withKind(opts, "CombinePerKey")
	if isWhole(in) {
		return sdk.Fold(in, combiner, opts...)
	}
	p := in.Pipeline()
	opts, leave := p.Composite("", opts)
	defer leave()
	if windowing.CheckGroupable(in); in.Windows().Windowing == nil {
		return sdk.Empty[sdk.KV[K, R]](p)
	}
	return windowing.Combine(in, combiner, opts)
}

// CombineGlobally combines all the elements. Bounded input without windows gives one result even if it
// is empty: that of the zero accumulator.
func CombineGlobally[V, A, R any](in sdk.PCollection[V], combiner sdk.Combiner[V, A, R], opts ...sdk.Option) sdk.PCollection[R] {
	p := in.Pipeline()
	opts, leave := p.Composite("CombineGlobally", opts)
	defer leave()
	if !isWhole(in) {
		return combineAll(in, combiner, opts)
	}
	combiner.Check(p)
	accs := combineAll(in, sdk.Combiner[V, A, A]{Add: combiner.Add, Merge: combiner.Merge, Result: identity[A]}, opts)
	return combineAll(sdk.Flatten(accs, sdk.Create(p, make([]A, 1))),
		sdk.Combiner[A, A, R]{Add: combiner.Merge, Merge: combiner.Merge, Result: combiner.Result}, nil)
}

// combineAll is CombineGlobally with no result for empty input.
func combineAll[V, A, R any](in sdk.PCollection[V], combiner sdk.Combiner[V, A, R], opts []sdk.Option) sdk.PCollection[R] {
	return Values(CombinePerKey(KeyBy(in, func(V) sdk.Slot { return 0 }), combiner, opts...))
}

func identity[T any](v T) T { return v }

// GroupByKey gathers the values of each key, in no order. To read a bounded group without holding it
// as one slice, use sdk.Group.
func GroupByKey[K, V any](in sdk.PCollection[sdk.KV[K, V]], opts ...sdk.Option) sdk.PCollection[sdk.KV[K, []V]] {
	opts = withKind(opts, "GroupByKey")
	if isWhole(in) {
		return sdk.Group(in, func(_ *sdk.Context, key K, values iter.Seq[V], out *sdk.Emitter[sdk.KV[K, []V]]) error {
			out.Emit(sdk.KV[K, []V]{Key: key, Value: slices.Collect(values)})
			return nil
		}, opts...)
	}
	return CombinePerKey(in, sdk.Combiner[V, []V, []V]{
		Add:    func(values *[]V, v V) { *values = append(*values, v) },
		Merge:  func(values *[]V, other []V) { *values = append(*values, other...) },
		Result: slices.Clip[[]V],
	}, opts...)
}

// Distinct keeps one of each set of equal elements, in its canonical form. Where a window fires several
// panes, an element comes in the first that has it, and not again. Windows that merge, and triggers, work for
// each distinct element by itself, so a trigger that counts rows counts an element's copies.
func Distinct[T any](in sdk.PCollection[T], opts ...sdk.Option) sdk.PCollection[T] {
	opts, leave := in.Pipeline().Composite("Distinct", opts)
	defer leave()
	type none = struct{}
	groups := CombinePerKey(asKeys(in), sdk.Combiner[none, none, none]{Add: func(*none, none) {}, Merge: func(*none, none) {}, Result: identity[none]}, opts...)
	firsts := sdk.ParDo(groups, func(ctx *sdk.Context, group sdk.KV[T, none], out *sdk.Emitter[T]) error {
		if ctx.Pane().Index == 0 {
			out.Emit(group.Key)
		}
		return nil
	}, sdk.Named("First"))
	if s, windowed := windowing.Of(in); windowed {
		s.Accumulating = false
		return firsts.WithWindows(s.Downstream())
	}
	return firsts
}
