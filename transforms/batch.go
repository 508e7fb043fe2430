package transforms

import (
	"math/rand/v2"
	"reflect"
	"slices"
	"time"

	"github.com/penstock-go/penstock/internal/engine/agg"
	"github.com/penstock-go/penstock/internal/engine/batch"
	"github.com/penstock-go/penstock/internal/engine/graph"
	"github.com/penstock-go/penstock/internal/engine/lineage"
	"github.com/penstock-go/penstock/internal/engine/mem"
	"github.com/penstock-go/penstock/internal/engine/op"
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

// openBatch is laid out as the state of a key, whose Values are a []V.
type openBatch struct {
	Values mem.Slice
	// Time and Due are the greatest of the values'.
	Time, Due sdk.Time
}

func openBatchOf(values reflect.Type) reflect.Type {
	timeType := reflect.TypeFor[sdk.Time]()
	return mem.StructOf(mem.Field{Name: "Values", Type: values}, mem.Field{Name: "Time", Type: timeType}, mem.Field{Name: "Due", Type: timeType})
}

// batcher holds what the steps of one call of [Batch] or [BatchPerKey] share.
type batcher struct {
	size int
	// add appends a value to a batch. Typed code grows a slice much faster than package reflect.
	add   func(values *mem.Slice, v mem.Pointer)
	later *lineage.Batches
}

func appendValue[V any](values *mem.Slice, v mem.Pointer) {
	typed := (*[]V)(mem.Pointer(values))
	*typed = append(*typed, *(*V)(v))
}

// BatchPerKey gathers the values of each key and window into slices of size, as they arrive. Some
// may be shorter: see [MaxWait]. A batch has the greatest event time of its values.
//
// What is made of a batch has that time too. So a batch ends at each boundary of the windows that later steps put it in, and of
// a tick if tables go by time after it. Where that is not enough, as before sessions or an interval join, the pipeline is refused: see [MixTimes].
func BatchPerKey[K, V any](in sdk.PCollection[sdk.KV[K, V]], size int, opts ...sdk.Option) sdk.PCollection[sdk.KV[K, []V]] {
	b := batcher{size, appendValue[V], new(lineage.Batches)}
	return sdk.PCollection[sdk.KV[K, []V]](b.perKey(graph.Input[sdk.KV[K, V]](in), reflect.TypeFor[sdk.KV[K, []V]](), opts))
}

// perKey returns elements of type out, which are pairs of a key and a batch.
func (b batcher) perKey(in graph.Collection, out reflect.Type, opts []sdk.Option) graph.Collection {
	p, bounded, size, later := in.Pipeline(), in.Bounded(), b.size, b.later
	s, windowed := windowing.Of(in)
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
	keys, valuesAt := mem.LayoutOf(out.Field(0).Type), out.Field(1).Offset
	emit := func(ctx *op.Context, k *state.Store) {
		batch, pair := (*openBatch)(k.State()), ctx.Out().Push()
		keys.Copy(pair, k.Key())
		*(*mem.Slice)(mem.Add(pair, valuesAt)) = batch.Values
		ctx.Out().Stamp(&sdk.Stamp{Time: batch.Time, Due: batch.Due, Window: ctx.Window()})
		k.Clear()
		k.ClearTimer(0)
		k.ClearClockTimer(0)
	}
	add := func(ctx *op.Context, k *state.Store, v mem.Pointer) error {
		if later.Refusal != nil && ctx.Time() > sdk.MinTime {
			return later.Refusal
		}
		batch, last := (*openBatch)(k.State()), sdk.MaxTime
		if later.Sliced() {
			slice := later.Slice(ctx.Time())
			last = lastDue(slice, ctx.Due())
			if batch.Values.Len() > 0 && (batch.Time < slice.Start || batch.Time >= slice.End || lastDue(slice, batch.Due) != last) {
				// Bounded input can be in any order, and comes again in order of time.
				if bounded && k.Hold() {
					return nil
				}
				emit(ctx, k)
				batch = (*openBatch)(k.State())
			}
		}
		if batch.Values.Len() == 0 {
			batch.Time, batch.Due = ctx.Time(), ctx.Due()
			k.SetTimer(0, min(last, batchDeadline(ctx, s, time.Duration(wait))))
			if byClock {
				k.SetClockTimer(0, ctx.Env().Clock.Now().Add(time.Duration(wait)))
			}
		}
		b.add(&batch.Values, v)
		batch.Time, batch.Due = max(batch.Time, ctx.Time()), max(batch.Due, ctx.Due())
		if batch.Values.Len() == size {
			emit(ctx, k)
		}
		return nil
	}
	batches := agg.Keyed(in, openBatchOf(out.Field(1).Type), out, graph.With(opts, sdk.Kind("BatchPerKey")), func(ctx *op.Context, k *state.Store) (state.Fn, error) {
		onTimer := func(state.Timer) error {
			if batch := (*openBatch)(k.State()); !bounded {
				batch.Due = max(batch.Due, ctx.Due())
			}
			emit(ctx, k)
			return nil
		}
		return state.Fn{Process: func(v mem.Pointer) error { return add(ctx, k, v) }, OnTimer: onTimer}, nil
	})
	if !mix {
		lineage.Gathers(batches, later)
	}
	return batches
}

// lastDue returns how long an element of a slice can wait and be no later for the steps that follow.
func lastDue(slice sdk.Window, due sdk.Time) sdk.Time { return max(windowing.LastOnTime(slice), due) }

// batchDeadline never makes an on-time row late.
func batchDeadline(ctx *op.Context, s windowing.Strategy, wait time.Duration) sdk.Time {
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
	return sdk.PCollection[[]T](batcher{size, appendValue[T], new(lineage.Batches)}.keyless(graph.Input[T](in), opts))
}

func (b batcher) keyless(in graph.Collection, opts []sdk.Option) graph.Collection {
	p := in.Pipeline()
	opts, leave := p.Composite("Batch", opts)
	defer leave()
	slots := max(p.Settings().Parallelism, 1)
	s, _ := windowing.Of(in)
	if s.Merging() {
		// Windows merge by key, so they need all elements under one.
		slots = 1
	}
	slotType := reflect.TypeFor[sdk.Slot]()
	pair := mem.PairOf(slotType, in.Elem())
	valueAt := pair.Field(1).Offset
	dealt := op.ParDo(in.Unwindowed(), pair, []sdk.Option{sdk.Named("Deal")}, func(*op.Context) (op.DoFn, error) {
		// A whole batch's worth goes to each slot in turn.
		slot, dealt := rand.IntN(slots), 0
		return op.DoFn{Process: func(_ *op.Context, rows *batch.Batch, out *op.Outlet) error {
			pairs, sliced := out.OneEach(rows.Len()).Values(), b.later.Sliced() && !s.Merging()
			rows.Type().Layout().CopyEach(pairs.Field(valueAt), rows.Values())
			for i := range pairs.Len() {
				key := slot
				if sliced {
					// Each slice has slots of its own, so that elements out of order do not end each other's batches.
					times := rows.Stamps().TimesAt(i)
					key += slots * int(lastDue(b.later.Slice(times.Event), times.Due))
				}
				*(*sdk.Slot)(pairs.At(i)) = sdk.Slot(key)
				dealt++
				if dealt == b.size {
					slot, dealt = (slot+1)%slots, 0
				}
			}
			return nil
		}}, nil
	})
	return op.Field(b.perKey(dealt.WithWindows(in.Windows()), mem.PairOf(slotType, reflect.SliceOf(in.Elem())), opts), 1, "Values", nil)
}
