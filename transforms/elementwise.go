package transforms

import (
	"fmt"
	"slices"
	"time"

	"github.com/penstock-go/penstock/internal/engine/lineage"
	"github.com/penstock-go/penstock/sdk"
)

func withKind(opts []sdk.Option, kind string) []sdk.Option {
	return append(slices.Clip(opts), sdk.Kind(kind))
}

// perBatch adds a step whose function cannot see windows, so they need not be assigned before it.
func perBatch[In, Out any](in sdk.PCollection[In], opts []sdk.Option, process func(*sdk.Context, []In, *sdk.Emitter[Out]) error) sdk.PCollection[Out] {
	return sdk.ParDoWith(in.WithWindows(sdk.Windows{}), func(*sdk.Context) (sdk.DoFn[In, Out], error) {
		return sdk.DoFn[In, Out]{ProcessBatch: process}, nil
	}, opts...).WithWindows(in.Windows())
}

// stopping looks now and then whether the run has ended, so that a batch of slow calls does not delay that.
func stopping(ctx *sdk.Context, row int) bool { return row%32 == 31 && ctx.Err() != nil }

// Create returns a bounded collection of values.
func Create[T any](p *sdk.Pipeline, values ...T) sdk.PCollection[T] {
	return sdk.Create(p, slices.Clone(values))
}

// Flatten returns the union of one or more collections, which must be windowed alike.
func Flatten[T any](ins ...sdk.PCollection[T]) sdk.PCollection[T] { return sdk.Flatten(ins...) }

// Map applies fn to each element.
func Map[In, Out any](in sdk.PCollection[In], fn func(In) Out, opts ...sdk.Option) sdk.PCollection[Out] {
	return perBatch(in, withKind(opts, "Map"), func(ctx *sdk.Context, in []In, out *sdk.Emitter[Out]) error {
		results := out.OneEach(len(in))
		for i, v := range in {
			if stopping(ctx, i) {
				return ctx.Err()
			}
			results[i] = fn(v)
		}
		return nil
	})
}

// TryMap applies fn to each element. An error fails the run, unless sdk.DeadLetters are among the options.
func TryMap[In, Out any](in sdk.PCollection[In], fn func(In) (Out, error), opts ...sdk.Option) sdk.PCollection[Out] {
	return perBatch(in, withKind(opts, "TryMap"), func(ctx *sdk.Context, in []In, out *sdk.Emitter[Out]) error {
		for i, v := range in {
			if stopping(ctx, i) {
				return ctx.Err()
			}
			ctx.Select(i)
			if result, err := fn(v); err == nil {
				out.Emit(result)
			} else if err := sdk.Reject(ctx, v, err); err != nil {
				return err
			}
		}
		return nil
	})
}

// Filter keeps the elements that keep accepts.
func Filter[T any](in sdk.PCollection[T], keep func(T) bool, opts ...sdk.Option) sdk.PCollection[T] {
	return perBatch(in, withKind(opts, "Filter"), func(ctx *sdk.Context, in []T, out *sdk.Emitter[T]) error {
		for i, v := range in {
			if stopping(ctx, i) {
				return ctx.Err()
			}
			if keep(v) {
				ctx.Select(i)
				out.Emit(v)
			}
		}
		return nil
	})
}

// FlatMap emits the elements of the slice that fn returns for each element.
func FlatMap[In, Out any](in sdk.PCollection[In], fn func(In) []Out, opts ...sdk.Option) sdk.PCollection[Out] {
	return perBatch(in, withKind(opts, "FlatMap"), func(ctx *sdk.Context, in []In, out *sdk.Emitter[Out]) error {
		for i, v := range in {
			if stopping(ctx, i) {
				return ctx.Err()
			}
			ctx.Select(i)
			out.EmitAll(fn(v))
		}
		return nil
	})
}

// FlatMapEmit is FlatMap with no slice: fn calls emit for each result, before it returns.
func FlatMapEmit[In, Out any](in sdk.PCollection[In], fn func(v In, emit func(Out)), opts ...sdk.Option) sdk.PCollection[Out] {
	return sdk.ParDoWith(in.WithWindows(sdk.Windows{}), func(*sdk.Context) (sdk.DoFn[In, Out], error) {
		var emit func(Out)
		return sdk.DoFn[In, Out]{ProcessBatch: func(ctx *sdk.Context, in []In, out *sdk.Emitter[Out]) error {
			if emit == nil {
				emit = out.Emit
			}
			for i, v := range in {
				if stopping(ctx, i) {
					return ctx.Err()
				}
				ctx.Select(i)
				fn(v, emit)
			}
			return nil
		}}, nil
	}, withKind(opts, "FlatMap")...).WithWindows(in.Windows())
}

// KeyBy pairs each element with the key that key gives it.
func KeyBy[K, V any](in sdk.PCollection[V], key func(V) K, opts ...sdk.Option) sdk.PCollection[sdk.KV[K, V]] {
	return perBatch(in, withKind(opts, "KeyBy"), func(_ *sdk.Context, in []V, out *sdk.Emitter[sdk.KV[K, V]]) error {
		pairs := out.OneEach(len(in))
		for i, v := range in {
			pairs[i] = sdk.KV[K, V]{Key: key(v), Value: v}
		}
		return nil
	})
}

// asKeys makes each element the key of a pair.
func asKeys[K any](in sdk.PCollection[K]) sdk.PCollection[sdk.KV[K, struct{}]] {
	return perBatch(in, withKind(nil, "AsKeys"), func(_ *sdk.Context, in []K, out *sdk.Emitter[sdk.KV[K, struct{}]]) error {
		pairs := out.OneEach(len(in))
		for i, key := range in {
			pairs[i].Key = key
		}
		return nil
	})
}

// Keys returns the key of each pair.
func Keys[K, V any](in sdk.PCollection[sdk.KV[K, V]], opts ...sdk.Option) sdk.PCollection[K] {
	return Map(in, func(pair sdk.KV[K, V]) K { return pair.Key }, withKind(opts, "Keys")...)
}

// Values returns the value of each pair.
func Values[K, V any](in sdk.PCollection[sdk.KV[K, V]], opts ...sdk.Option) sdk.PCollection[V] {
	return Map(in, func(pair sdk.KV[K, V]) V { return pair.Value }, withKind(opts, "Values")...)
}

// MapValues applies fn to the value of each pair.
func MapValues[K, In, Out any](in sdk.PCollection[sdk.KV[K, In]], fn func(In) Out, opts ...sdk.Option) sdk.PCollection[sdk.KV[K, Out]] {
	return perBatch(in, append(withKind(opts, "MapValues"), sdk.KeepsKeys()), func(ctx *sdk.Context, in []sdk.KV[K, In], out *sdk.Emitter[sdk.KV[K, Out]]) error {
		pairs := out.OneEach(len(in))
		for i := range in {
			if stopping(ctx, i) {
				return ctx.Err()
			}
			pairs[i] = sdk.KV[K, Out]{Key: in[i].Key, Value: fn(in[i].Value)}
		}
		return nil
	})
}

// WithEventTime gives each element of a bounded collection an event time, before it is windowed.
// A stream's times are declared at its source, with sdk.EventTime.
func WithEventTime[T any](in sdk.PCollection[T], at func(T) time.Time, opts ...sdk.Option) sdk.PCollection[T] {
	if !in.Bounded() {
		in.Pipeline().Errorf("WithEventTime takes bounded input, since a watermark can only be made at a source; give the source sdk.EventTime")
	}
	if in.Windows().Windowing != nil {
		in.Pipeline().Errorf("WithEventTime would move elements out of their windows; call it before window.Into")
	}
	timed := sdk.ParDo(in, func(_ *sdk.Context, v T, out *sdk.Emitter[T]) error {
		out.EmitAt(v, sdk.TimeOf(at(v)))
		return nil
	}, withKind(opts, "WithEventTime")...)
	lineage.Retimes(timed)
	return timed
}

// Partition splits a collection in n by the index that part gives each element. An index out of range
// fails the run, unless sdk.DeadLetters are among the options.
func Partition[T any](in sdk.PCollection[T], n int, part func(T) int, opts ...sdk.Option) []sdk.PCollection[T] {
	if n < 1 {
		in.Pipeline().Errorf("Partition into %d parts: there must be at least one", n)
		n = 1
	}
	opts = withKind(opts, "Partition")
	others := make([]*sdk.Output[T], n-1)
	for i := range others {
		others[i] = sdk.NewOutput[T]()
		opts = append(opts, others[i])
	}
	first := sdk.ParDoWith(in.WithWindows(sdk.Windows{}), func(ctx *sdk.Context) (sdk.DoFn[T, T], error) {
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
	parts := []sdk.PCollection[T]{first.WithWindows(in.Windows())}
	for _, other := range others {
		parts = append(parts, other.Collection().WithWindows(in.Windows()))
	}
	return parts
}
