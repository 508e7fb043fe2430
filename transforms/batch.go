package transforms

import (
	"math/rand/v2"
	"slices"
	"time"

	"github.com/penstock-go/penstock/internal/engine/graph"
	"github.com/penstock-go/penstock/internal/engine/lineage"
	"github.com/penstock-go/penstock/internal/engine/state"
	"github.com/penstock-go/penstock/internal/engine/windowing"
	"github.com/penstock-go/penstock/sdk"
)

type maxWait time.Duration

func (maxWait) OptionName() string { return "MaxWait" }

// MaxWait lets a batch that is not full go once the watermark is d past its first element or, in a stream, once it has waited d
// by the clock. The default for a stream without windows is the pipeline's tick, and otherwise a batch waits for its window to expire.
func MaxWait(d time.Duration) sdk.Option { return maxWait(d) }

type mixTimes bool

func (mixTimes) OptionName() string { return "MixTimes" }

// MixTimes lets a batch hold elements of any times, whatever steps follow. Use it if those go by the time of the whole batch,
// or if you give each element its own time again with EmitAt. An element that has waited in a batch can then be late.
func MixTimes() sdk.Option { return mixTimes(true) }

type openBatch[V any] struct {
	Values []V
	// Time and Due are the greatest of the values'.
	Time, Due sdk.Time
}

// BatchPerKey gathers the values of each key and window into slices of size, as they arrive. Some
// may be shorter: see [MaxWait]. A batch has the greatest event time of its values.
//
// What is made of a batch has that time too. So a batch ends at each boundary of the windows that later steps put it in, and of
// a tick if tables go by time after it. Where that is not enough, as before sessions or an interval join, the pipeline is refused: see [MixTimes].
func BatchPerKey[K, V any](in sdk.PCollection[sdk.KV[K, V]], size int, opts ...sdk.Option) sdk.PCollection[sdk.KV[K, []V]] {
	return batchPerKey(in, size, new(lineage.Batches), opts)
}

func batchPerKey[K, V any](in sdk.PCollection[sdk.KV[K, V]], size int, later *lineage.Batches, opts []sdk.Option) sdk.PCollection[sdk.KV[K, []V]] {
	p, bounded := in.Pipeline(), in.Bounded()
	s, windowed := windowing.Of(graph.Collection(in))
	var wait maxWait
	if !bounded && (!windowed || s.IsGlobal()) {
		wait = maxWait(p.Tick())
	}
	mix, opts := sdk.TakeOption(opts, mixTimes(false))
	wait, opts = sdk.TakeOption(opts, wait)
	if size < 1 || wait < 0 {
		p.Errorf("a batch needs a size of at least 1 and a wait that is not negative, and has %d and %v", size, time.Duration(wait))
	}
	// The watermark of a quiet stream may stand still.
	byClock := !bounded && wait > 0
	if byClock {
		opts = append(slices.Clip(opts), state.ClockTimers{Backup: true})
	}
	type key = sdk.Key[K, openBatch[V]]
	emit := func(ctx *sdk.Context, k *key, out *sdk.Emitter[sdk.KV[K, []V]]) {
		batch := k.State()
		out.EmitStamped(sdk.KV[K, []V]{Key: k.Key(), Value: batch.Values}, sdk.Stamp{Time: batch.Time, Due: batch.Due, Window: ctx.Window()})
		k.Clear()
		k.ClearTimer(0)
		k.ClearClockTimer(0)
	}
	add := func(ctx *sdk.Context, k *key, v V, out *sdk.Emitter[sdk.KV[K, []V]]) error {
		if later.Refusal != nil && ctx.Time() > sdk.MinTime {
			return later.Refusal
		}
		batch, last := k.State(), sdk.MaxTime
		if later.Sliced() {
			slice := later.Slice(ctx.Time())
			last = lastDue(slice, ctx.Due())
			if len(batch.Values) > 0 && (batch.Time < slice.Start || batch.Time >= slice.End || lastDue(slice, batch.Due) != last) {
				// Bounded input can be in any order, and comes again in order of time.
				if bounded && k.Hold() {
					return nil
				}
				emit(ctx, k, out)
				batch = k.State()
			}
		}
		if len(batch.Values) == 0 {
			batch.Time, batch.Due = ctx.Time(), ctx.Due()
			k.SetTimer(0, min(last, batchDeadline(ctx, s, time.Duration(wait))))
			if byClock {
				k.SetClockTimer(0, ctx.Now().Add(time.Duration(wait)))
			}
		}
		batch.Values, batch.Time, batch.Due = append(batch.Values, v), max(batch.Time, ctx.Time()), max(batch.Due, ctx.Due())
		if len(batch.Values) == size {
			emit(ctx, k, out)
		}
		return nil
	}
	batches := sdk.Keyed(in, add, func(ctx *sdk.Context, k *key, _ sdk.Timer, out *sdk.Emitter[sdk.KV[K, []V]]) error {
		if !bounded {
			k.State().Due = max(k.State().Due, ctx.Due())
		}
		emit(ctx, k, out)
		return nil
	}, withKind(opts, "BatchPerKey")...)
	if !mix {
		lineage.Gathers(graph.Collection(batches), later)
	}
	return batches
}

// lastDue returns how long an element of a slice can wait and be no later for the steps that follow.
func lastDue(slice sdk.Window, due sdk.Time) sdk.Time { return max(windowing.LastOnTime(slice), due) }

// batchDeadline never makes an on-time row late.
func batchDeadline(ctx *sdk.Context, s windowing.Strategy, wait time.Duration) sdk.Time {
	deadline := windowing.LastOnTime(ctx.Window())
	if ctx.Due() > deadline {
		deadline = s.Expiry(ctx.Window())
	}
	if wait > 0 {
		return min(deadline, ctx.Due().Add(wait))
	}
	return deadline
}

// Batch is BatchPerKey for elements that have no key. The workers each fill batches, so several may be short.
func Batch[T any](in sdk.PCollection[T], size int, opts ...sdk.Option) sdk.PCollection[[]T] {
	p := in.Pipeline()
	opts, leave := p.Composite("Batch", opts)
	defer leave()
	slots, later := max(p.Settings().Parallelism, 1), new(lineage.Batches)
	s, _ := windowing.Of(graph.Collection(in))
	if s.Merging() {
		// Windows merge by key, so they need all elements under one.
		slots = 1
	}
	dealt := sdk.ParDoWith(graph.Unwindowed(in), func(*sdk.Context) (sdk.DoFn[T, sdk.KV[sdk.Slot, T]], error) {
		// A whole batch's worth goes to each slot in turn.
		slot, dealt := rand.IntN(slots), 0
		return sdk.DoFn[T, sdk.KV[sdk.Slot, T]]{Process: func(ctx *sdk.Context, v T, out *sdk.Emitter[sdk.KV[sdk.Slot, T]]) error {
			key := slot
			if later.Sliced() && !s.Merging() {
				// Each slice has slots of its own, so that elements out of order do not end each other's batches.
				key += slots * int(lastDue(later.Slice(ctx.Time()), ctx.Due()))
			}
			out.Emit(sdk.KV[sdk.Slot, T]{Key: sdk.Slot(key), Value: v})
			dealt++
			if dealt == size {
				slot, dealt = (slot+1)%slots, 0
			}
			return nil
		}}, nil
	}, sdk.Named("Deal"))
	return Values(batchPerKey(sdk.PCollection[sdk.KV[sdk.Slot, T]](graph.Collection(dealt).WithWindows(graph.Collection(in).Windows())), size, later, opts))
}
