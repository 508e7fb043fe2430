package transforms

import (
	"fmt"
	"iter"

	"github.com/penstock-go/penstock/internal/engine/windowing"
	"github.com/penstock-go/penstock/sdk"
)

// Groups are the values that two collections have for one key, in no order.
type Groups[L, R any] struct {
	Left  []L
	Right []R
}

func (g *Groups[L, R]) add(v either[L, R]) {
	if v.IsRight {
		g.Right = append(g.Right, v.Right)
	} else {
		g.Left = append(g.Left, v.Left)
	}
}

// Joined is a row of a join.
type Joined[L, R any] struct {
	Left  L
	Right R
}

// either is a value of one of two collections.
type either[L, R any] struct {
	Left    L
	Right   R
	IsRight bool
}

func unite[K, L, R any](left sdk.PCollection[sdk.KV[K, L]], right sdk.PCollection[sdk.KV[K, R]]) sdk.PCollection[sdk.KV[K, either[L, R]]] {
	return sdk.Flatten(
		MapValues(left, func(v L) either[L, R] { return either[L, R]{Left: v} }, sdk.Named("Left")),
		MapValues(right, func(v R) either[L, R] { return either[L, R]{Right: v, IsRight: true} }, sdk.Named("Right")))
}

// CoGroupByKey gathers the values that two collections, windowed alike, have for each key.
func CoGroupByKey[K, L, R any](left sdk.PCollection[sdk.KV[K, L]], right sdk.PCollection[sdk.KV[K, R]], opts ...sdk.Option) sdk.PCollection[sdk.KV[K, Groups[L, R]]] {
	opts, leave := left.Pipeline().Composite("CoGroupByKey", opts)
	defer leave()
	both := unite(left, right)
	if !isWhole(both) {
		return coGroupWindows(both, opts)
	}
	return sdk.Group(both, func(_ *sdk.Context, key K, values iter.Seq[either[L, R]], out *sdk.Emitter[sdk.KV[K, Groups[L, R]]]) error {
		var g Groups[L, R]
		values(func(v either[L, R]) bool {
			g.add(v)
			return true
		})
		out.Emit(sdk.KV[K, Groups[L, R]]{Key: key, Value: g})
		return nil
	}, opts...)
}

func coGroupWindows[K, L, R any](both sdk.PCollection[sdk.KV[K, either[L, R]]], opts []sdk.Option) sdk.PCollection[sdk.KV[K, Groups[L, R]]] {
	return CombinePerKey(both, sdk.Combiner[either[L, R], Groups[L, R], Groups[L, R]]{
		Add: (*Groups[L, R]).add,
		Merge: func(g *Groups[L, R], other Groups[L, R]) {
			g.Left, g.Right = append(g.Left, other.Left...), append(g.Right, other.Right...)
		},
		Result: identity[Groups[L, R]],
	}, withKind(opts, "Group")...)
}

// Join pairs each left value with each right value of the same key and window. Every pair comes exactly
// once: when the window closes or, if it has a trigger or allows lateness, as soon as both rows are due.
// For bounded input without windows, the values of a key need not fit in memory.
func Join[K, L, R any](left sdk.PCollection[sdk.KV[K, L]], right sdk.PCollection[sdk.KV[K, R]], opts ...sdk.Option) sdk.PCollection[sdk.KV[K, Joined[L, R]]] {
	return join(left, right, withKind(opts, "Join"), joining[L, R, Joined[L, R]]{
		row: func(l Optional[L], r Optional[R]) Joined[L, R] { return Joined[L, R]{l.Value, r.Value} },
	})
}

// LeftJoin is Join that also gives each left value that has no partner, when its window expires.
func LeftJoin[K, L, R any](left sdk.PCollection[sdk.KV[K, L]], right sdk.PCollection[sdk.KV[K, R]], opts ...sdk.Option) sdk.PCollection[sdk.KV[K, Joined[L, Optional[R]]]] {
	return join(left, right, withKind(opts, "LeftJoin"), joining[L, R, Joined[L, Optional[R]]]{
		loneLeft: true,
		row:      func(l Optional[L], r Optional[R]) Joined[L, Optional[R]] { return Joined[L, Optional[R]]{l.Value, r} },
	})
}

// RightJoin is Join that also gives each right value that has no partner, when its window expires.
func RightJoin[K, L, R any](left sdk.PCollection[sdk.KV[K, L]], right sdk.PCollection[sdk.KV[K, R]], opts ...sdk.Option) sdk.PCollection[sdk.KV[K, Joined[Optional[L], R]]] {
	return join(left, right, withKind(opts, "RightJoin"), joining[L, R, Joined[Optional[L], R]]{
		loneRight: true,
		row:       func(l Optional[L], r Optional[R]) Joined[Optional[L], R] { return Joined[Optional[L], R]{l, r.Value} },
	})
}

// FullJoin is Join that also gives each value of either side that has no partner, when its window expires.
func FullJoin[K, L, R any](left sdk.PCollection[sdk.KV[K, L]], right sdk.PCollection[sdk.KV[K, R]], opts ...sdk.Option) sdk.PCollection[sdk.KV[K, Joined[Optional[L], Optional[R]]]] {
	type row = Joined[Optional[L], Optional[R]]
	return join(left, right, withKind(opts, "FullJoin"), joining[L, R, row]{
		loneLeft: true, loneRight: true,
		row: func(l Optional[L], r Optional[R]) row { return row{l, r} },
	})
}

// joining is a kind of join.
type joining[L, R, Row any] struct {
	loneLeft, loneRight bool
	row                 func(Optional[L], Optional[R]) Row
}

func (j joining[L, R, Row]) rows(g Groups[L, R], emit func(Row)) {
	for _, l := range g.Left {
		for _, r := range g.Right {
			emit(j.row(Optional[L]{l, true}, Optional[R]{r, true}))
		}
		if j.loneLeft && len(g.Right) == 0 {
			emit(j.row(Optional[L]{l, true}, Optional[R]{}))
		}
	}
	if j.loneRight && len(g.Left) == 0 {
		for _, r := range g.Right {
			emit(j.row(Optional[L]{}, Optional[R]{r, true}))
		}
	}
}

// joinBlock is the most values of each side that a join holds for one key. It reads the key's values
// once for each block of the smaller side, which is little beside the pairs that a block gives.
const joinBlock = 256

// rowsInBlocks is rows for values that need not fit in memory.
func (j joining[L, R, Row]) rowsInBlocks(ctx *sdk.Context, values iter.Seq[either[L, R]], emit func(Row)) error {
	var held Groups[L, R]
	var lefts, rights int
	values(func(v either[L, R]) bool {
		count := &lefts
		if v.IsRight {
			count = &rights
		}
		if *count++; *count <= joinBlock {
			held.add(v)
		}
		return true
	})
	if max(lefts, rights) <= joinBlock {
		j.rows(held, emit)
		return nil
	}
	holdsRight, smaller := rights <= lefts, min(lefts, rights)
	// meet pairs the held values of the smaller side with each value of the larger.
	meet := func(v either[L, R]) bool {
		if v.IsRight == holdsRight {
			return true
		}
		if holdsRight {
			held.Left = held.Left[:0]
		} else {
			held.Right = held.Right[:0]
		}
		held.add(v)
		j.rows(held, emit)
		return ctx.Err() == nil
	}
	if smaller <= joinBlock {
		values(meet)
		return ctx.Err()
	}
	taken := 0
	values(func(v either[L, R]) bool {
		if v.IsRight != holdsRight {
			return true
		}
		if taken%joinBlock == 0 {
			held.Left, held.Right = held.Left[:0], held.Right[:0]
		}
		held.add(v)
		if taken++; taken%joinBlock == 0 || taken == smaller {
			values(meet)
		}
		return taken < smaller && ctx.Err() == nil
	})
	return ctx.Err()
}

func join[K, L, R, Row any](left sdk.PCollection[sdk.KV[K, L]], right sdk.PCollection[sdk.KV[K, R]], opts []sdk.Option, j joining[L, R, Row]) sdk.PCollection[sdk.KV[K, Row]] {
	opts, leave := left.Pipeline().Composite("", opts)
	defer leave()
	both := unite(left, right)
	if isWhole(both) {
		return sdk.Group(both, func(ctx *sdk.Context, key K, values iter.Seq[either[L, R]], out *sdk.Emitter[sdk.KV[K, Row]]) error {
			return j.rowsInBlocks(ctx, values, func(row Row) { out.Emit(sdk.KV[K, Row]{Key: key, Value: row}) })
		}, opts...)
	}
	switch s, windowed := windowing.Of(both); {
	case windowed && !s.OnePane():
		windowing.CheckGroupable(both)
		return joinAsRowsCome(both, s, j, opts)
	case windowed && s.CanGather():
		return joinGathered(both, j, opts)
	}
	return FlatMapEmit(coGroupWindows(both, opts), func(group sdk.KV[K, Groups[L, R]], emit func(sdk.KV[K, Row])) {
		j.rows(group.Value, func(row Row) { emit(sdk.KV[K, Row]{Key: group.Key, Value: row}) })
	}, sdk.Named("Pair"))
}

func joinGathered[K, L, R, Row any](both sdk.PCollection[sdk.KV[K, either[L, R]]], j joining[L, R, Row], opts []sdk.Option) sdk.PCollection[sdk.KV[K, Row]] {
	return windowing.Gather(both, func(emit func(sdk.KV[K, Row])) func(K, []either[L, R]) {
		var sides Groups[L, R]
		return func(key K, values []either[L, R]) {
			for _, v := range values {
				sides.add(v)
			}
			j.rows(sides, func(row Row) { emit(sdk.KV[K, Row]{Key: key, Value: row}) })
			if sides.Left, sides.Right = sides.Left[:0], sides.Right[:0]; len(values) > joinBlock {
				// A large key's rows must not outlive it.
				sides = Groups[L, R]{}
			}
		}
	}, opts)
}

// joinAsRowsCome is for windows with several panes, where a join of each pane by itself would lose
// the pairs that span two, or repeat them.
func joinAsRowsCome[K, L, R, Row any](both sdk.PCollection[sdk.KV[K, either[L, R]]], s windowing.Strategy, j joining[L, R, Row], opts []sdk.Option) sdk.PCollection[sdk.KV[K, Row]] {
	p := both.Pipeline()
	lefts, rights := sdk.NewSortedMap[int, L](p, "left"), sdk.NewSortedMap[int, R](p, "right")
	type key = sdk.Key[K, struct{}]
	emit := func(ctx *sdk.Context, k *key, out *sdk.Emitter[sdk.KV[K, Row]], l Optional[L], r Optional[R]) {
		stamp := sdk.Stamp{Time: windowing.ResultTime(ctx.Window(), ctx.Due()), Due: ctx.Due(), Window: ctx.Window()}
		if last := windowing.LastOnTime(stamp.Window); stamp.Due < last {
			stamp.Pane.Timing = sdk.Early
		} else if stamp.Due > last {
			stamp.Pane.Timing = sdk.Late
		}
		out.EmitStamped(sdk.KV[K, Row]{Key: k.Key(), Value: j.row(l, r)}, stamp)
	}
	add := func(ctx *sdk.Context, k *key, v either[L, R], out *sdk.Emitter[sdk.KV[K, Row]]) error {
		if left, right := lefts.Of(ctx), rights.Of(ctx); v.IsRight {
			right.Put(right.Len(), v.Right)
			for _, l := range left.All() {
				emit(ctx, k, out, Optional[L]{l, true}, Optional[R]{v.Right, true})
			}
		} else {
			left.Put(left.Len(), v.Left)
			for _, r := range right.All() {
				emit(ctx, k, out, Optional[L]{v.Left, true}, Optional[R]{r, true})
			}
		}
		if j.loneLeft || j.loneRight {
			k.SetTimer(0, s.Expiry(ctx.Window()))
		}
		return nil
	}
	expire := func(ctx *sdk.Context, k *key, _ sdk.Timer, out *sdk.Emitter[sdk.KV[K, Row]]) error {
		switch left, right := lefts.Of(ctx), rights.Of(ctx); {
		case j.loneLeft && right.Len() == 0:
			for _, l := range left.All() {
				emit(ctx, k, out, Optional[L]{l, true}, Optional[R]{})
			}
		case j.loneRight && left.Len() == 0:
			for _, r := range right.All() {
				emit(ctx, k, out, Optional[L]{}, Optional[R]{r, true})
			}
		}
		return nil
	}
	kind := sdk.StateMeaning(fmt.Sprintf("lone rows of the left: %t, and of the right: %t", j.loneLeft, j.loneRight))
	return sdk.Keyed(both, add, expire, append(opts, lefts, rights, kind, sdk.InDueOrder(), sdk.Named("Pair"))...)
}
