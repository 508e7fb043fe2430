package transforms

import (
	"fmt"
	"reflect"
	"slices"
	"time"

	"github.com/penstock-go/penstock/internal/engine/batch"
	"github.com/penstock-go/penstock/internal/engine/graph"
	"github.com/penstock-go/penstock/internal/engine/lineage"
	"github.com/penstock-go/penstock/internal/engine/op"
	"github.com/penstock-go/penstock/sdk"
)

func withKind(opts []sdk.Option, kind string) []sdk.Option {
	return append(slices.Clip(opts), sdk.Kind(kind))
}

// Create returns a bounded collection of values.
func Create[T any](p *sdk.Pipeline, values ...T) sdk.PCollection[T] {
	return sdk.Create(p, slices.Clone(values))
}

// Flatten returns the union of one or more collections, which must be windowed alike.
func Flatten[T any](ins ...sdk.PCollection[T]) sdk.PCollection[T] { return sdk.Flatten(ins...) }

// Map applies fn to each element.
func Map[In, Out any](in sdk.PCollection[In], fn func(In) Out, opts ...sdk.Option) sdk.PCollection[Out] {
	return sdk.PCollection[Out](op.Transform(graph.Input[In](in), reflect.TypeFor[Out](), "Map", opts, func(ctx *op.Context, in *batch.Batch, out *op.Outlet) error {
		results := *out.OneEach(in.Len()).Typed().(*[]Out)
		for i, v := range *in.Typed().(*[]In) {
			if ctx.Stopping(i) {
				return ctx.Err()
			}
			results[i] = fn(v)
		}
		return nil
	}))
}

// TryMap applies fn to each element. An error fails the run, unless sdk.DeadLetters are among the options.
func TryMap[In, Out any](in sdk.PCollection[In], fn func(In) (Out, error), opts ...sdk.Option) sdk.PCollection[Out] {
	return sdk.PCollection[Out](op.Transform(graph.Input[In](in), reflect.TypeFor[Out](), "TryMap", opts, func(ctx *op.Context, in *batch.Batch, out *op.Outlet) error {
		results := (*[]Out)(out.Slice())
		for i, v := range *in.Typed().(*[]In) {
			if ctx.Stopping(i) {
				return ctx.Err()
			}
			ctx.Select(i)
			if result, err := fn(v); err == nil {
				*results = append(*results, result)
				out.Inherit()
			} else if err := ctx.RejectRow(in, i, err); err != nil {
				return err
			}
		}
		return nil
	}))
}

// Filter keeps the elements that keep accepts.
//
//go:noinline
func Filter[T any](in sdk.PCollection[T], keep func(T) bool, opts ...sdk.Option) sdk.PCollection[T] {
	return sdk.PCollection[T](filter(graph.Input[T](in), opts, func(ctx *op.Context, in *batch.Batch, kept []int32) []int32 {
		for i, v := range *in.Typed().(*[]T) {
			if ctx.Stopping(i) {
				break
			}
			if keep(v) {
				kept = append(kept, int32(i))
			}
		}
		return kept
	}))
}

// filter adds a step that passes on the rows that choose appends.
func filter(in graph.Collection, opts []sdk.Option, choose func(ctx *op.Context, in *batch.Batch, kept []int32) []int32) graph.Collection {
	return op.ParDo(in, in.Elem(), graph.With(opts, sdk.Kind("Filter"), graph.PassesWindows{}), func(*op.Context) (op.DoFn, error) {
		var kept []int32
		return op.DoFn{Process: func(ctx *op.Context, in *batch.Batch, out *op.Outlet) error {
			kept = choose(ctx, in, kept[:0])
			if err := ctx.Err(); err != nil {
				return err
			}
			out.ForwardRows(in, kept)
			return nil
		}}, nil
	})
}

// FlatMap emits the elements of the slice that fn returns for each element.
func FlatMap[In, Out any](in sdk.PCollection[In], fn func(In) []Out, opts ...sdk.Option) sdk.PCollection[Out] {
	return sdk.PCollection[Out](op.Transform(graph.Input[In](in), reflect.TypeFor[Out](), "FlatMap", opts, func(ctx *op.Context, in *batch.Batch, out *op.Outlet) error {
		for i, v := range *in.Typed().(*[]In) {
			if ctx.Stopping(i) {
				return ctx.Err()
			}
			ctx.Select(i)
			(*sdk.Emitter[Out])(out).EmitAll(fn(v))
		}
		return nil
	}))
}

// FlatMapEmit is FlatMap with no slice: fn calls emit for each result, before it returns.
func FlatMapEmit[In, Out any](in sdk.PCollection[In], fn func(v In, emit func(Out)), opts ...sdk.Option) sdk.PCollection[Out] {
	opts = graph.With(opts, sdk.Kind("FlatMap"), graph.PassesWindows{})
	return sdk.PCollection[Out](op.ParDo(graph.Input[In](in), reflect.TypeFor[Out](), opts, func(ctx *op.Context) (op.DoFn, error) {
		out := ctx.Out()
		results := (*[]Out)(out.Slice())
		emit := func(v Out) {
			*results = append(*results, v)
			out.Inherit()
		}
		return op.DoFn{Process: func(ctx *op.Context, in *batch.Batch, _ *op.Outlet) error {
			for i, v := range *in.Typed().(*[]In) {
				if ctx.Stopping(i) {
					return ctx.Err()
				}
				ctx.Select(i)
				fn(v, emit)
			}
			return nil
		}}, nil
	}))
}

// KeyBy pairs each element with the key that key gives it.
func KeyBy[K, V any](in sdk.PCollection[V], key func(V) K, opts ...sdk.Option) sdk.PCollection[sdk.KV[K, V]] {
	return sdk.PCollection[sdk.KV[K, V]](op.Transform(graph.Input[V](in), reflect.TypeFor[sdk.KV[K, V]](), "KeyBy", opts, func(_ *op.Context, in *batch.Batch, out *op.Outlet) error {
		pairs := *out.OneEach(in.Len()).Typed().(*[]sdk.KV[K, V])
		for i, v := range *in.Typed().(*[]V) {
			pairs[i] = sdk.KV[K, V]{Key: key(v), Value: v}
		}
		return nil
	}))
}

// Keys returns the key of each pair.
func Keys[K, V any](in sdk.PCollection[sdk.KV[K, V]], opts ...sdk.Option) sdk.PCollection[K] {
	return sdk.PCollection[K](op.Field(graph.Input[sdk.KV[K, V]](in), 0, "Keys", opts))
}

// Values returns the value of each pair.
func Values[K, V any](in sdk.PCollection[sdk.KV[K, V]], opts ...sdk.Option) sdk.PCollection[V] {
	return sdk.PCollection[V](op.Field(graph.Input[sdk.KV[K, V]](in), 1, "Values", opts))
}

// MapValues applies fn to the value of each pair.
func MapValues[K, In, Out any](in sdk.PCollection[sdk.KV[K, In]], fn func(In) Out, opts ...sdk.Option) sdk.PCollection[sdk.KV[K, Out]] {
	opts = graph.With(opts, graph.KeepsKeys{})
	return sdk.PCollection[sdk.KV[K, Out]](op.Transform(graph.Input[sdk.KV[K, In]](in), reflect.TypeFor[sdk.KV[K, Out]](), "MapValues", opts, func(ctx *op.Context, in *batch.Batch, out *op.Outlet) error {
		pairs, results := *in.Typed().(*[]sdk.KV[K, In]), *out.OneEach(in.Len()).Typed().(*[]sdk.KV[K, Out])
		for i := range pairs {
			if ctx.Stopping(i) {
				return ctx.Err()
			}
			results[i] = sdk.KV[K, Out]{Key: pairs[i].Key, Value: fn(pairs[i].Value)}
		}
		return nil
	}))
}

// WithEventTime gives each element of a bounded collection an event time, before it is windowed.
// A stream's times are declared at its source, with sdk.EventTime.
func WithEventTime[T any](in sdk.PCollection[T], at func(T) time.Time, opts ...sdk.Option) sdk.PCollection[T] {
	if !in.Bounded() {
		in.Pipeline().Errorf("WithEventTime takes bounded input, since a watermark can only be made at a source; give the source sdk.EventTime")
	}
	if graph.Collection(in).Windows().Windowing != nil {
		in.Pipeline().Errorf("WithEventTime would move elements out of their windows; call it before window.Into")
	}
	timed := sdk.ParDo(in, func(_ *sdk.Context, v T, out *sdk.Emitter[T]) error {
		out.EmitAt(v, sdk.TimeOf(at(v)))
		return nil
	}, withKind(opts, "WithEventTime")...)
	lineage.Retimes(graph.Collection(timed))
	return timed
}

// Partition splits a collection in n by the index that part gives each element. An index out of range
// fails the run, unless sdk.DeadLetters are among the options.
func Partition[T any](in sdk.PCollection[T], n int, part func(T) int, opts ...sdk.Option) []sdk.PCollection[T] {
	if n < 1 {
		in.Pipeline().Errorf("Partition into %d parts: there must be at least one", n)
		n = 1
	}
	opts = graph.With(opts, sdk.Kind("Partition"), graph.PassesWindows{})
	others := make([]*sdk.Output[T], n-1)
	for i := range others {
		others[i] = sdk.NewOutput[T]()
		opts = append(opts, others[i])
	}
	first := sdk.ParDoWith(in, func(ctx *sdk.Context) (sdk.DoFn[T, T], error) {
		emitters := make([]*sdk.Emitter[T], n)
		for i, other := range others {
			emitters[i+1] = other.Emitter(ctx)
		}
		return sdk.DoFn[T, T]{Process: func(_ *sdk.Context, v T, out *sdk.Emitter[T]) error {
			index := part(v)
			if index < 0 || index >= n {
				return fmt.Errorf("the function gave part %d, and the parts are 0 to %d", index, n-1)
			}
			emitters[0] = out
			emitters[index].Emit(v)
			return nil
		}}, nil
	}, opts...)
	parts := []sdk.PCollection[T]{first}
	for _, other := range others {
		parts = append(parts, other.Collection())
	}
	return parts
}
