// Package intervaljoin joins the rows of two streams whose event times are near each other.
//
// A row is kept from its due time until its last partner that is on time can be due, and two rows meet if there is a
// moment at which both are kept. That follows from their stamps, so it does not matter which of them arrives first.
package intervaljoin

import (
	"time"

	"github.com/penstock-go/penstock/internal/engine/graph"
	"github.com/penstock-go/penstock/internal/engine/lineage"
	"github.com/penstock-go/penstock/sdk"
	"github.com/penstock-go/penstock/transforms"
)

// Spec describes a join. A left and a right row are partners if their keys are equal, the right's event
// time less the left's is from Lower to Upper, and On accepts them.
type Spec[K, L, R, Out any] struct {
	Lower, Upper time.Duration
	// On may be nil.
	On func(L, R) bool
	// LastDue returns the greatest due time at which a row with an event time is on time. It never falls.
	LastDue func(sdk.Time) sdk.Time
	// Pair makes the output for partners. It has the later of their times, and is due with the later.
	Pair func(L, R) Out
	// LoneLeft and LoneRight, if set, make the output for a row when it can no longer get a first partner.
	// It has the time of the last partner that it could have had.
	LoneLeft  func(L) Out
	LoneRight func(R) Out
	// LateLeft and LateRight are called when a row is dropped that came after partners of it could have been.
	LateLeft  func(*sdk.Context, Late[K, L])
	LateRight func(*sdk.Context, Late[K, R])
}

// Late is a row that may have missed partners.
type Late[K, T any] struct {
	Key  K
	Row  T
	Time sdk.Time
	// Used says that the row is in the output all the same.
	Used bool
}

// Planned is the option of a caller whose later steps allow for the join's lag by themselves.
type Planned bool

// OptionName implements sdk.Option.
func (Planned) OptionName() string { return "Planned" }

type either[L, R any] struct {
	IsLeft bool
	Left   L
	Right  R
}

// place orders the rows that wait. Serial keeps apart those of one time.
type place struct {
	Time   sdk.Time
	Serial int64
}

type waiting[T any] struct {
	Row     T
	Due     sdk.Time
	Matched bool
}

// side is one input's part of the state. A row's partners are from lower to upper after it.
type side[K, T, Out any] struct {
	rows         *sdk.SortedMap[place, waiting[T]]
	lower, upper time.Duration
	lastDue      func(sdk.Time) sdk.Time
	lone         func(T) Out
	late         func(*sdk.Context, Late[K, T])
	timerTag     int64
}

// Join emits each pair as soon as both rows have arrived. The inputs have no windows.
func Join[K, L, R, Out any](left sdk.PCollection[sdk.KV[K, L]], right sdk.PCollection[sdk.KV[K, R]], spec Spec[K, L, R, Out], opts ...sdk.Option) sdk.PCollection[sdk.KV[K, Out]] {
	p := left.Pipeline()
	if spec.Lower > spec.Upper || spec.Lower%time.Millisecond != 0 || spec.Upper%time.Millisecond != 0 {
		p.Errorf("the interval is from %v to %v; the first must not be greater, and both must be whole milliseconds", spec.Lower, spec.Upper)
	}
	lefts := side[K, L, Out]{sdk.NewSortedMap[place, waiting[L]](p, "left"), spec.Lower, spec.Upper, spec.LastDue, spec.LoneLeft, spec.LateLeft, 0}
	rights := side[K, R, Out]{sdk.NewSortedMap[place, waiting[R]](p, "right"), -spec.Upper, -spec.Lower, spec.LastDue, spec.LoneRight, spec.LateRight, 1}
	pair := func(l L, r R) (out Out, ok bool) {
		if spec.On != nil && !spec.On(l, r) {
			return out, false
		}
		return spec.Pair(l, r), true
	}
	swapped := func(r R, l L) (Out, bool) { return pair(l, r) }
	rows := sdk.Flatten(
		transforms.MapValues(left, func(l L) either[L, R] { return either[L, R]{IsLeft: true, Left: l} }, sdk.Named("Left")),
		transforms.MapValues(right, func(r R) either[L, R] { return either[L, R]{Right: r} }, sdk.Named("Right")))
	planned, opts := sdk.TakeOption(opts, Planned(false))
	joined := sdk.Keyed(rows,
		func(ctx *sdk.Context, key *sdk.Key[K, int64], row either[L, R], out *sdk.Emitter[sdk.KV[K, Out]]) error {
			if row.IsLeft {
				arrive(ctx, key, row.Left, &lefts, &rights, pair, out)
			} else {
				arrive(ctx, key, row.Right, &rights, &lefts, swapped, out)
			}
			return nil
		},
		func(ctx *sdk.Context, key *sdk.Key[K, int64], timer sdk.Timer, out *sdk.Emitter[sdk.KV[K, Out]]) error {
			if timer.Tag == lefts.timerTag {
				expire(ctx, key, &lefts, timer.At, out)
			} else {
				expire(ctx, key, &rights, timer.At, out)
			}
			if lefts.rows.Of(ctx).Len()+rights.rows.Of(ctx).Len() == 0 {
				key.Clear()
			}
			return nil
		}, append(opts, sdk.Named("Match"), lefts.rows, rights.rows)...)
	if !planned {
		lineage.AddLag(graph.Collection(joined), max(spec.Upper, -spec.Lower))
	}
	return joined
}

// expiry returns when the last partner of a row that is on time is due.
func (s *side[K, T, Out]) expiry(t sdk.Time) sdk.Time {
	return s.lastDue(min(t.Add(max(s.upper, 0)), sdk.MaxTime))
}

// behind reports whether a row is due after its first possible partner has expired.
func (s *side[K, T, Out]) behind(t, due sdk.Time) bool {
	return due > s.lastDue(min(t.Add(max(s.lower, 0)), sdk.MaxTime))
}

func arrive[K, T, U, Out any](ctx *sdk.Context, key *sdk.Key[K, int64], row T, own *side[K, T, Out], other *side[K, U, Out], pair func(T, U) (Out, bool), out *sdk.Emitter[sdk.KV[K, Out]]) {
	t, due, matched := ctx.Time(), ctx.Due(), false
	expiry := own.expiry(t)
	// A row that expires before it is due waits, so that all that it can meet have come when it leaves.
	if due > expiry && key.Hold() {
		return
	}
	partners := other.rows.Of(ctx)
	for at, partner := range partners.From(place{Time: t.Add(own.lower)}) {
		if at.Time > t.Add(own.upper) {
			break
		}
		if partner.Due > max(due, expiry) || due > partner.Due && due > other.expiry(at.Time) {
			continue
		}
		joined, ok := pair(row, partner.Row)
		if !ok {
			continue
		}
		matched = true
		out.EmitStamped(sdk.KV[K, Out]{Key: key.Key(), Value: joined},
			sdk.Stamp{Time: max(t, at.Time), Due: max(due, partner.Due), Window: sdk.GlobalWindow()})
		if !partner.Matched && (other.lone != nil || other.behind(at.Time, partner.Due)) {
			partner.Matched = true
			partners.Put(at, partner)
		}
	}
	*key.State()++
	own.rows.Of(ctx).Put(place{t, *key.State()}, waiting[T]{row, due, matched})
	if set, ok := key.Timer(own.timerTag); !ok || expiry < set {
		key.SetTimer(own.timerTag, expiry)
	}
}

func expire[K, T, Out any](ctx *sdk.Context, key *sdk.Key[K, int64], s *side[K, T, Out], now sdk.Time, out *sdk.Emitter[sdk.KV[K, Out]]) {
	rows := s.rows.Of(ctx)
	for at, row := range rows.All() {
		if s.expiry(at.Time) > now {
			key.SetTimer(s.timerTag, s.expiry(at.Time))
			return
		}
		if s.lone != nil && !row.Matched {
			out.EmitStamped(sdk.KV[K, Out]{Key: key.Key(), Value: s.lone(row.Row)},
				sdk.Stamp{Time: min(at.Time.Add(max(s.upper, 0)), sdk.MaxTime-1), Due: ctx.Due(), Window: sdk.GlobalWindow()})
		}
		if s.behind(at.Time, row.Due) {
			s.late(ctx, Late[K, T]{key.Key(), row.Row, at.Time, row.Matched || s.lone != nil})
		}
		rows.Delete(at)
	}
}
