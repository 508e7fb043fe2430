// Package microbatch handles a stream batch by batch, as Spark Streaming does. A batch is the elements
// that are due within one batch interval, so a late element joins the batch that is open when it comes,
// and none is lost. The pipeline must have a batch interval. For windows of several batches, see
// window.OverBatches.
//
// A batch with no elements does not exist. Bounded input is batched by its event times.
package microbatch

import (
	"errors"
	"slices"

	"github.com/penstock-go/penstock/internal/engine/graph"
	"github.com/penstock-go/penstock/internal/engine/lineage"
	"github.com/penstock-go/penstock/internal/engine/op"
	"github.com/penstock-go/penstock/sdk"
	"github.com/penstock-go/penstock/transforms"
	"github.com/penstock-go/penstock/transforms/window"
)

// Into puts each element in its batch as a window, so that every grouping transform and every sink then
// works batch by batch. A late element gets its due time for its event time.
func Into[T any](in sdk.PCollection[T], opts ...sdk.Option) sdk.PCollection[T] {
	p := in.Pipeline()
	opts, leave := p.Composite("Batches", opts)
	defer leave()
	return window.Into(stamp(in, func(due sdk.Time) sdk.Time { return due }), window.Fixed(p.Tick()), opts...)
}

// stamp takes elements out of their windows, and gives each the time that at makes of its due time.
func stamp[T any](in sdk.PCollection[T], at func(due sdk.Time) sdk.Time) sdk.PCollection[T] {
	if p := in.Pipeline(); p.Settings().BatchInterval == 0 {
		p.Errorf("package microbatch needs a batch interval; set one with --batch_interval or direct.BatchInterval")
	}
	lineage.NeedTicks(graph.Collection(in))
	return sdk.ParDo(sdk.PCollection[T](op.AssignWindows(graph.Collection(in)).Unwindowed()), func(ctx *sdk.Context, v T, out *sdk.Emitter[T]) error {
		if ctx.Due() == sdk.MinTime {
			return errors.New("an element has no event time, so it is in no batch; give the source sdk.EventTime, or use transforms.WithEventTime")
		}
		t := min(at(ctx.Due()), sdk.MaxTime-1)
		out.EmitStamped(v, sdk.Stamp{Time: t, Due: max(t, ctx.Due()), Window: sdk.GlobalWindow(), Origin: ctx.Stamp().Origin})
		return nil
	}, sdk.Named("Stamp"))
}

// perBatch calls process with the sorted values that a key has in a batch, when that is complete.
func perBatch[K, V, S, Out any](in sdk.PCollection[sdk.KV[K, V]], opts []sdk.Option, process func(*sdk.Context, *sdk.Key[K, S], sdk.Window, []V, *sdk.Emitter[Out]) error) sdk.PCollection[Out] {
	p := in.Pipeline()
	interval, values := p.Tick(), sdk.CoderFor[V](p)
	batchOf := func(due sdk.Time) sdk.Window {
		return sdk.Window{Start: due.Truncate(interval), End: due.Truncate(interval).Add(interval)}
	}
	return sdk.KeyedWith(stamp(in, func(due sdk.Time) sdk.Time { return batchOf(due).End - 1 }), func(*sdk.Context) (sdk.KeyedFn[K, V, S, Out], error) {
		left, right := new(V), new(V)
		return sdk.KeyedFn[K, V, S, Out]{ProcessDue: func(ctx *sdk.Context, key *sdk.Key[K, S], due []V, out *sdk.Emitter[Out]) error {
			sorted := slices.SortedFunc(slices.Values(due), func(a, b V) int {
				*left, *right = a, b
				return values.Compare(left, right)
			})
			return process(ctx, key, batchOf(ctx.Due()), sorted, out)
		}}, nil
	}, append(opts, sdk.Named("Apply"))...)
}

// UpdateStateByKey keeps running state for each key across batches. For each batch in which a key has
// values, in order, it calls update with them, sorted, and emits a copy of the state with the batch as
// its window. State starts as the zero S. If update reports false, the key is forgotten and nothing is emitted.
func UpdateStateByKey[K, V, S any](in sdk.PCollection[sdk.KV[K, V]], update func(state *S, values []V) (keep bool), opts ...sdk.Option) sdk.PCollection[sdk.KV[K, S]] {
	p := in.Pipeline()
	opts, leave := p.Composite("UpdateStateByKey", opts)
	defer leave()
	states := sdk.CoderFor[S](p)
	updated := perBatch(in, opts, func(_ *sdk.Context, key *sdk.Key[K, S], _ sdk.Window, values []V, out *sdk.Emitter[sdk.KV[K, S]]) error {
		if update(key.State(), values) {
			out.Emit(sdk.KV[K, S]{Key: key.Key(), Value: states.Clone(key.State())})
		} else {
			key.Clear()
		}
		return nil
	})
	return window.Into(updated, window.Fixed(p.Tick()))
}

// ForEach calls fn with each batch and its elements, sorted: one batch at a time, in order, in one task.
// After a failure it may be called again with the same batch, so the batch's span can serve as the id
// that makes a write safe to repeat. An error fails the run.
func ForEach[T any](in sdk.PCollection[T], fn func(ctx *sdk.Context, batch sdk.Window, elements []T) error, opts ...sdk.Option) {
	opts, leave := in.Pipeline().Composite("ForEachBatch", opts)
	defer leave()
	perBatch(transforms.KeyBy(in, func(T) sdk.Slot { return 0 }), opts,
		func(ctx *sdk.Context, _ *sdk.Key[sdk.Slot, struct{}], batch sdk.Window, elements []T, _ *sdk.Emitter[struct{}]) error {
			return fn(ctx, batch, elements)
		})
}
