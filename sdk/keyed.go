package sdk

import (
	"slices"
	"time"

	"github.com/penstock-go/penstock/sdk/driver"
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
// It takes [Output], [View], [DeadLetters], [SortedMap], [InDueOrder], [HoldUntil], [WithClockTimers] and [StateMeaning]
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
	in, opts = settleWindows(in, opts)
	b := newStep(in.Pipeline(), driver.Keyed, "Keyed", opts)
	keys, values, states := addKeyedInput(b, in), CoderFor[V](b.p), CoderFor[S](b.p)
	types := map[string]savedType{keyRole: savedTypeOf(keys), valueRole: savedTypeOf(values), stateRole: savedTypeOf(states)}
	out := addOutput[Out](b)
	b.finishKeyed(types, func(store *keyedStore) *keyedCode { return bindKeyed(store, keys, values, states, setup) })
	return out
}

func (b *stepBuilder) finishKeyed(types map[string]savedType, bind func(*keyedStore) *keyedCode) {
	spec := new(keyedSpec)
	if windowing := b.windows.Windowing; windowing != nil {
		spec.windowed, spec.lateness = true, windowing.Lateness()
	}
	var ordered inDueOrder
	var clocked withClockTimers
	ordered, b.opts = TakeOption(b.opts, ordered)
	spec.holdUntil, b.opts = TakeOption(b.opts, spec.holdUntil)
	clocked, b.opts = TakeOption(b.opts, clocked)
	spec.maps, b.opts = TakeOptions[mapHandle](b.opts)
	spec.ordered, b.step.Needs.ClockTimers, b.step.Needs.ClockIsBackup = bool(ordered), clocked.set, clocked.backup
	b.step.Needs.Origins = b.step.Needs.Origins || spec.ordered
	checkMapNames(b, spec.maps)
	for _, m := range spec.maps {
		types[mapKeyRole(m.mapName())], types[mapValueRole(m.mapName())] = m.types()
	}
	b.saves(types, rewriteKeyedEntry)
	if spec.windowed {
		b.step.State.Meaning = append(slices.Clip(b.step.State.Meaning), b.windows.describe())
	}
	if tick := b.p.Tick(); tick != DefaultTick && !b.bounded {
		b.step.State.Meaning = append(slices.Clip(b.step.State.Meaning), "a batch interval of "+tick.String())
	}
	attach[attachment](b)
	b.finish(func(ctx *Context) driver.Operator { return newKeyedOperator(ctx, spec, bind) })
}

type inDueOrder bool

func (inDueOrder) OptionName() string { return "InDueOrder" }

// InDueOrder makes a Keyed step hold each element until the watermark has passed it, and hand a
// key's elements and timers over in order of due time. Elements due together come by event time and then in the order of
// their source, before the timers of that time. Those that still tie come by value, so the order is the same in every run.
func InDueOrder() Option { return inDueOrder(true) }

type holdUntil func(due Time, window Window) Time

func (holdUntil) OptionName() string { return "HoldUntil" }

// HoldUntil makes [Key.Hold] keep an element only until the watermark has passed the time that until returns, if that
// is before its due time. It then comes after the elements and before the timers of that time, and keeps its due time.
// An element that arrives when that time has passed is not held at all. The option does not go with [InDueOrder] or ProcessDue.
func HoldUntil(until func(due Time, window Window) Time) Option { return holdUntil(until) }

type withClockTimers struct{ set, backup bool }

func (withClockTimers) OptionName() string { return "WithClockTimers" }

// WithClockTimers lets a Keyed step call [Key.SetClockTimer]. Runners have to know beforehand.
func WithClockTimers() Option { return withClockTimers{set: true} }

// WithBackupClockTimers is [WithClockTimers] for a step whose clock timers only stand in for event-time timers while the
// watermark is still. It may follow a source that the engine reads itself, where nothing wakes clock timers.
func WithBackupClockTimers() Option { return withClockTimers{set: true, backup: true} }

// Key is the state and timers of one key in one window. It is valid only during the call that it
// was passed to.
type Key[K, S any] struct {
	store *keyedStore
	key   *K
	state *S
}

// Key returns the key in its canonical form. It must not be changed.
func (k *Key[K, S]) Key() K { return *k.key }

// State returns the key's state, which starts as the zero S, to read and change. From then on it is
// kept until Clear. What is emitted must not share memory with it that is changed later.
func (k *Key[K, S]) State() *S {
	k.store.cell.hasState = true
	return k.state
}

// Clear drops the state, and leaves timers and sorted maps. A key with none of the three takes no memory.
func (k *Key[K, S]) Clear() {
	var zero S
	*k.state, k.store.cell.hasState = zero, false
}

// SetTimer sets the event-time timer with that tag, in place of any that has it. It fires once the
// watermark has passed both t and the current element. A key's timers fire in order of the later of those
// two times, then of tag.
func (k *Key[K, S]) SetTimer(tag int64, t Time) { k.store.setEventTimer(tag, t) }

// ClearTimer unsets an event-time timer, if it is set.
func (k *Key[K, S]) ClearTimer(tag int64) { k.store.clearTimer(tag, false) }

// Timer returns the time that an event-time timer is set for.
func (k *Key[K, S]) Timer(tag int64) (t Time, set bool) { return k.store.eventTimer(tag) }

// SetClockTimer sets the processing-time timer with that tag, in place of any that has it. It fires
// once the clock has reached t. What it emits has the event time of the current element, and is due
// with that element or at the watermark, whichever is later. The step needs [WithClockTimers].
func (k *Key[K, S]) SetClockTimer(tag int64, t time.Time) { k.store.setClockTimer(tag, t) }

// ClearClockTimer unsets a processing-time timer, if it is set.
func (k *Key[K, S]) ClearClockTimer(tag int64) { k.store.clearTimer(tag, true) }

// Hold treats the current element as [InDueOrder] treats all. If it reports true, Process should
// return, and gets the element again in due order; Hold then reports false.
func (k *Key[K, S]) Hold() bool { return k.store.hold() }
