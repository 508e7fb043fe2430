package sdk

import (
	"iter"
	"reflect"

	"github.com/penstock-go/penstock/internal/engine/agg"
	"github.com/penstock-go/penstock/internal/engine/graph"
	"github.com/penstock-go/penstock/internal/engine/mem"
	"github.com/penstock-go/penstock/internal/engine/op"
)

// Group calls process once for each key of a bounded collection that has no windows, with the key's
// values in no order. The sequence can be read more than once, during the call only. What process
// emits has no event time. It takes [Output], [View] and [DeadLetters] as options; a dead letter holds
// a KV[K, []V], and a key with over 100 values gets several.
//
// On a runner that spills to disk the values of a key need not fit in memory.
//
// transforms.GroupByKey is the form that also takes windows and streams.
func Group[K, V, Out any](in PCollection[KV[K, V]], process func(ctx *Context, key K, values iter.Seq[V], out *Emitter[Out]) error, opts ...Option) PCollection[Out] {
	return PCollection[Out](op.Group(graph.Input[KV[K, V]](in), reflect.TypeFor[Out](), opts, op.GroupFn{Finish: func(ctx *op.Context) func(mem.Pointer, *op.Values) error {
		var current *op.Values
		typed := func(yield func(V) bool) {
			current.Each(func(v mem.Pointer) bool { return yield(*(*V)(v)) })
		}
		return func(key mem.Pointer, values *op.Values) error {
			current = values
			return process((*Context)(ctx), *(*K)(key), typed, (*Emitter[Out])(ctx.Out()))
		}
	}}))
}

// Combiner folds values into an accumulator A, whose zero value stands for no values. The result must
// not depend on the order of the values or on how they are shared among accumulators.
type Combiner[V, A, R any] struct {
	Add func(acc *A, v V)
	// Merge adds the values of other to acc. It must not change other, nor leave acc sharing memory
	// with it that a later Add or Merge would change.
	Merge func(acc *A, other A)
	// Result must not change acc. The result may share memory with it.
	Result func(acc A) R
	// Subtract, which is optional, undoes a Merge of other. It makes overlapping windows cheaper.
	Subtract func(acc *A, other A)
}

// Fold combines the values of each key of a bounded collection that has no windows. Each task folds
// what it sees first, so only accumulators are exchanged. The results have no event time.
//
// transforms.CombinePerKey is the form that also takes windows and streams.
func Fold[K, V, A, R any](in PCollection[KV[K, V]], combiner Combiner[V, A, R], opts ...Option) PCollection[KV[K, R]] {
	c := agg.NewCombiner(combiner.Add, combiner.Merge, combiner.Subtract, combiner.Result)
	return PCollection[KV[K, R]](agg.Fold(graph.Input[KV[K, V]](in), c, reflect.TypeFor[KV[K, R]](), opts))
}
