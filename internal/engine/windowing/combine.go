package windowing

import (
	"github.com/penstock-go/penstock/internal/engine/lineage"
	"github.com/penstock-go/penstock/sdk"
)

// Combine combines the values of each key in each window of a windowed collection. Its steps go in the
// caller's scope, and opts go to the one that has state.
func Combine[K, V, A, R any](in sdk.PCollection[sdk.KV[K, V]], combiner sdk.Combiner[V, A, R], opts []sdk.Option) sdk.PCollection[sdk.KV[K, R]] {
	p := in.Pipeline()
	combiner.Check(p)
	s, _ := Of(in)
	opts = append(append(opts[:len(opts):len(opts)], s.Trigger.keyedOptions()...), sdk.Named("Merge"), sdk.Note(s.String()), sdk.StateMeaning(s.String()))
	if s.Ordered {
		opts = append(opts, sdk.InDueOrder())
	} else if s.Merging() {
		opts = append(opts, s.mergeOrder())
	}
	if s.IsGlobal() && !in.Bounded() {
		opts = append(opts, sdk.Note("state grows without bound: it keeps a pane for every key"))
	}
	slicer, sliced := s.Assigner.(Slicer)
	sliced = sliced && !in.Windows().Assigned
	var out sdk.PCollection[sdk.KV[K, R]]
	switch {
	case s.Merging():
		out = fireMerging(accumulateEach(in, combiner), newFiring[K](p, s, combiner), opts)
	case !s.Trigger.WaitsForWatermark():
		out = firePanes(accumulateEach(in, combiner), newFiring[K](p, s, combiner), opts)
	case !sliced:
		out = firePanes(foldLocally(sdk.AssignWindows(in), nil, combiner), newFiring[K](p, s, combiner), opts)
	case slicer.Overlaps() && s.OnePane():
		out = fireSlices(in, slicer, combiner, opts)
	default:
		out = firePanes(foldLocally(in, slicer, combiner), newFiring[K](p, s, combiner), opts)
	}
	lineage.Retimes(out)
	return out.WithWindows(s.Downstream())
}

// accumulateEach makes an accumulator of each row, for triggers that have to see rows one by one.
func accumulateEach[K, V, A, R any](in sdk.PCollection[sdk.KV[K, V]], combiner sdk.Combiner[V, A, R]) sdk.PCollection[sdk.KV[K, A]] {
	return sdk.ParDoWith(in.WithWindows(sdk.Windows{}), func(*sdk.Context) (sdk.DoFn[sdk.KV[K, V], sdk.KV[K, A]], error) {
		return sdk.DoFn[sdk.KV[K, V], sdk.KV[K, A]]{ProcessBatch: func(_ *sdk.Context, in []sdk.KV[K, V], out *sdk.Emitter[sdk.KV[K, A]]) error {
			accs := out.OneEach(len(in))
			for i := range in {
				accs[i].Key = in[i].Key
				combiner.Add(&accs[i].Value, in[i].Value)
			}
			return nil
		}}, nil
	}, sdk.Named("Local"), sdk.KeepsKeys()).WithWindows(in.Windows())
}

// The tags of a pane's timers.
const (
	passTag = iota
	expireTag
)

// firePanes keeps a pane for each key and window.
func firePanes[K, V, A, R any](accs sdk.PCollection[sdk.KV[K, A]], f *firing[K, V, A, R], opts []sdk.Option) sdk.PCollection[sdk.KV[K, R]] {
	type key = sdk.Key[K, paneState[A]]
	setClock := func(k *key, now sdk.Time) {
		if next, ok := f.wakeAt(k.State(), now); ok {
			k.SetClockTimer(0, next.UTC())
		} else {
			k.ClearClockTimer(0)
		}
	}
	add := func(ctx *sdk.Context, k *key, acc A, out *sdk.Emitter[sdk.KV[K, R]]) error {
		window := ctx.Window()
		// A late row must not get into the pane on time just because it has overtaken the watermark.
		late := ctx.Due() > LastOnTime(window)
		if late && k.Hold() {
			return nil
		}
		at := site[K, A, R]{ctx, ctx.Due(), k.Key(), window, k.State(), out}
		if late {
			f.passFirst(k, at)
		}
		if at.state.Rows == 0 && at.state.Index == 0 {
			if !late {
				k.SetTimer(passTag, LastOnTime(window))
			}
			if expiry := f.Expiry(window); late || expiry > LastOnTime(window) {
				k.SetTimer(expireTag, expiry)
			}
		}
		now := f.now(ctx)
		f.add(&at, acc)
		f.consider(&at)
		if len(f.delays) > 0 {
			setClock(k, now)
		}
		return nil
	}
	onTimer := func(ctx *sdk.Context, k *key, timer sdk.Timer, out *sdk.Emitter[sdk.KV[K, R]]) error {
		at, now := site[K, A, R]{ctx, ctx.Due(), k.Key(), ctx.Window(), k.State(), out}, f.now(ctx)
		switch {
		case timer.Clock:
			f.consider(&at)
		case timer.Tag == passTag:
			f.pass(&at)
		default:
			f.expire(&at)
		}
		if len(f.delays) > 0 {
			setClock(k, now)
		}
		return nil
	}
	if !f.Ordered {
		// A late row waits only for the pane on time, since the watermark of a quiet stream may never pass its due time.
		opts = append(opts, sdk.HoldUntil(func(_ sdk.Time, w sdk.Window) sdk.Time { return LastOnTime(w) }))
	}
	return sdk.Keyed(accs, add, onTimer, opts...)
}

// passFirst does the work of the timer for a window's end, for a late row that has been released just before it.
func (f *firing[K, V, A, R]) passFirst(k *sdk.Key[K, paneState[A]], at site[K, A, R]) {
	if end, set := k.Timer(passTag); set {
		k.ClearTimer(passTag)
		at.due = end
		f.pass(&at)
	}
}
