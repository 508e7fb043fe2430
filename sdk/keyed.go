package sdk

import (
	"reflect"
	"time"

	"github.com/penstock-go/penstock/internal/engine/agg"
	"github.com/penstock-go/penstock/internal/engine/graph"
	"github.com/penstock-go/penstock/internal/engine/mem"
	"github.com/penstock-go/penstock/internal/engine/op"
	"github.com/penstock-go/penstock/internal/engine/state"
)

// KeyedFn is one task's code for a Keyed step, with state of type S for each key and window.
type KeyedFn[K, V, S, Out any] struct {
	// Process handles one element.
	Process func(ctx *Context, key *Key[K, S], v V, out *Emitter[Out]) error
	// ProcessDue, in place of Process, handles all the elements of a key that are due at one time, once
	// the watermark has passed it and before the timers of that time. The current element then has that
	// time. The values are in no order, and the slice may be changed but not kept. [Context.StampOf] gives their own stamps.
	// An error fails the run.
	ProcessDue func(ctx *Context, key *Key[K, S], values []V, out *Emitter[Out]) error
	// OnTimer handles a timer, and may be nil if none is set. The current element is then the timer:
	// it has the timer's time and window, and is due when the timer fired.
	OnTimer func(ctx *Context, key *Key[K, S], timer Timer, out *Emitter[Out]) error
	// Teardown, if set, is called once, after success or failure.
	Teardown func() error
}

// Timer is a timer that has fired.
type Timer struct {
	Tag int64
	// At is the time that the timer was set for.
	At Time
	// Clock says that it was set with SetClockTimer.
	Clock bool
}

// Keyed runs code with state and timers for each key, and each window if in is windowed. One key's
// calls never overlap. Its elements come as they arrive, or [InDueOrder]. onTimer may be nil.
//
// Windows that merge, such as sessions, are known only when they expire, so their elements come then,
// in order of event time.
//
// When a window expires or the input ends, the timers still set fire once, and the state is dropped.
// Timers set during those last calls are dropped with it. A timer that always sets another never
// lets the watermark pass, so it must stop by itself.
//
// It takes [Output], [View], [DeadLetters], [SortedMap], [InDueOrder], [WithClockTimers] and [StateMeaning]
// as options. Changes to state that Process makes before it returns an error stay.
func Keyed[K, V, S, Out any](
	in PCollection[KV[K, V]],
	process func(ctx *Context, key *Key[K, S], v V, out *Emitter[Out]) error,
	onTimer func(ctx *Context, key *Key[K, S], timer Timer, out *Emitter[Out]) error,
	opts ...Option,
) PCollection[Out] {
	return KeyedWith(in, func(*Context) (KeyedFn[K, V, S, Out], error) {
		return KeyedFn[K, V, S, Out]{Process: process, OnTimer: onTimer}, nil
	}, opts...)
}

// KeyedWith is Keyed with a KeyedFn that setup makes for each task, where the task runs.
func KeyedWith[K, V, S, Out any](in PCollection[KV[K, V]], setup func(ctx *Context) (KeyedFn[K, V, S, Out], error), opts ...Option) PCollection[Out] {
	return PCollection[Out](agg.Keyed(graph.Input[KV[K, V]](in), reflect.TypeFor[S](), reflect.TypeFor[Out](), opts, func(task *op.Context, store *state.Store) (state.Fn, error) {
		ctx, key, out := (*Context)(task), (*Key[K, S])(store), (*Emitter[Out])(task.Out())
		fn, err := setup(ctx)
		if err != nil {
			return state.Fn{}, err
		}
		plain := state.Fn{Teardown: fn.Teardown}
		if fn.Process != nil {
			plain.Process = func(v mem.Pointer) error { return fn.Process(ctx, key, *(*V)(v), out) }
		}
		if fn.ProcessDue != nil {
			plain.ProcessDue = func(values *mem.Slice) error { return fn.ProcessDue(ctx, key, *(*[]V)(mem.Pointer(values)), out) }
		}
		if fn.OnTimer != nil {
			plain.OnTimer = func(timer state.Timer) error { return fn.OnTimer(ctx, key, Timer(timer), out) }
		}
		return plain, nil
	}))
}

// InDueOrder makes a Keyed step hold each element until the watermark has passed it, and hand a
// key's elements and timers over in order of due time. Elements due together come by event time and then in the order of
// their source, before the timers of that time. Those that still tie come by value, so the order is the same in every run.
func InDueOrder() Option { return state.InDueOrder{} }

// WithClockTimers lets a Keyed step call [Key.SetClockTimer]. Runners have to know beforehand.
func WithClockTimers() Option { return state.ClockTimers{} }

// Key is the state and timers of one key in one window. It is valid only during the call that it
// was passed to.
type Key[K, S any] state.Store

// Key returns the key in its canonical form. It must not be changed.
func (k *Key[K, S]) Key() K { return *(*K)((*state.Store)(k).Key()) }

// State returns the key's state, which starts as the zero S, to read and change. From then on it is
// kept until Clear. What is emitted must not share memory with it that is changed later.
func (k *Key[K, S]) State() *S { return (*S)((*state.Store)(k).State()) }

// Clear drops the state, and leaves timers and sorted maps. A key with none of the three takes no memory.
func (k *Key[K, S]) Clear() { (*state.Store)(k).Clear() }

// SetTimer sets the event-time timer with that tag, in place of any that has it. It fires once the
// watermark has passed both t and the current element. A key's timers fire in order of the later of those
// two times, then of tag.
func (k *Key[K, S]) SetTimer(tag int64, t Time) { (*state.Store)(k).SetTimer(tag, t) }

// ClearTimer unsets an event-time timer, if it is set.
func (k *Key[K, S]) ClearTimer(tag int64) { (*state.Store)(k).ClearTimer(tag) }

// Timer returns the time that an event-time timer is set for.
func (k *Key[K, S]) Timer(tag int64) (t Time, set bool) { return (*state.Store)(k).Timer(tag) }

// SetClockTimer sets the processing-time timer with that tag, in place of any that has it. It fires
// once the clock has reached t. What it emits has the event time of the current element, and is due
// with that element or at the watermark, whichever is later. The step needs [WithClockTimers].
func (k *Key[K, S]) SetClockTimer(tag int64, t time.Time) { (*state.Store)(k).SetClockTimer(tag, t) }

// ClearClockTimer unsets a processing-time timer, if it is set.
func (k *Key[K, S]) ClearClockTimer(tag int64) { (*state.Store)(k).ClearClockTimer(tag) }

// Hold treats the current element as [InDueOrder] treats all. If it reports true, Process should
// return, and gets the element again in due order; Hold then reports false.
func (k *Key[K, S]) Hold() bool { return (*state.Store)(k).Hold() }
