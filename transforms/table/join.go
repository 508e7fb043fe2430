package table

import (
	"fmt"

	"github.com/penstock-go/penstock/internal/engine/graph"
	"github.com/penstock-go/penstock/internal/engine/lineage"
	"github.com/penstock-go/penstock/sdk"
	"github.com/penstock-go/penstock/transforms"
)

type condition[L, R any] func(L, R) bool

func (condition[L, R]) OptionName() string { return "On, with these types," }

// On gives a join a condition that partners must meet beside having equal keys.
func On[L, R any](match func(L, R) bool) sdk.Option { return condition[L, R](match) }

func joined[L, R any](left L, right R) transforms.Joined[L, R] {
	return transforms.Joined[L, R]{Left: left, Right: right}
}

// Join pairs each left value with each right value of its key. Like the other joins, it takes [On] as
// an option, and the result has a key if both tables do. A stream's rows that meet a bounded table are not stored.
func Join[K, L, R any](left Table[sdk.KV[K, L]], right Table[sdk.KV[K, R]], opts ...sdk.Option) Table[sdk.KV[K, transforms.Joined[L, R]]] {
	return join("Join", left, right, opts, JoinShape[L, R, transforms.Joined[L, R]]{Pair: joined[L, R]})
}

func leftOuter[L, R any]() JoinShape[L, R, transforms.Joined[L, transforms.Optional[R]]] {
	type row = transforms.Joined[L, transforms.Optional[R]]
	return JoinShape[L, R, row]{
		Pair: func(l L, r R) row { return joined(l, present(r)) },
		Left: func(l L) row { return row{Left: l} },
	}
}

func rightOuter[L, R any]() JoinShape[L, R, transforms.Joined[transforms.Optional[L], R]] {
	type row = transforms.Joined[transforms.Optional[L], R]
	return JoinShape[L, R, row]{
		Pair:  func(l L, r R) row { return joined(present(l), r) },
		Right: func(r R) row { return row{Right: r} },
	}
}

func fullOuter[L, R any]() JoinShape[L, R, transforms.Joined[transforms.Optional[L], transforms.Optional[R]]] {
	type row = transforms.Joined[transforms.Optional[L], transforms.Optional[R]]
	return JoinShape[L, R, row]{
		Pair:  func(l L, r R) row { return joined(present(l), present(r)) },
		Left:  func(l L) row { return row{Left: present(l)} },
		Right: func(r R) row { return row{Right: present(r)} },
	}
}

// LeftJoin is [Join] that also has each left value while it has no partner.
func LeftJoin[K, L, R any](left Table[sdk.KV[K, L]], right Table[sdk.KV[K, R]], opts ...sdk.Option) Table[sdk.KV[K, transforms.Joined[L, transforms.Optional[R]]]] {
	return join("LeftJoin", left, right, opts, leftOuter[L, R]())
}

// RightJoin is [Join] that also has each right value while it has no partner.
func RightJoin[K, L, R any](left Table[sdk.KV[K, L]], right Table[sdk.KV[K, R]], opts ...sdk.Option) Table[sdk.KV[K, transforms.Joined[transforms.Optional[L], R]]] {
	return join("RightJoin", left, right, opts, rightOuter[L, R]())
}

// FullJoin is [Join] that also has each value of either side while it has no partner. With [On] the
// result has no key, since two values of one key may both be alone.
func FullJoin[K, L, R any](left Table[sdk.KV[K, L]], right Table[sdk.KV[K, R]], opts ...sdk.Option) Table[sdk.KV[K, transforms.Joined[transforms.Optional[L], transforms.Optional[R]]]] {
	return join("FullJoin", left, right, opts, fullOuter[L, R]())
}

// SemiJoin keeps the left rows that have a partner, and the left table's key.
func SemiJoin[K, L, R any](left Table[sdk.KV[K, L]], right Table[sdk.KV[K, R]], opts ...sdk.Option) Table[sdk.KV[K, L]] {
	return sieve("SemiJoin", left, right, true, opts)
}

// AntiJoin keeps the left rows that have no partner, and the left table's key.
func AntiJoin[K, L, R any](left Table[sdk.KV[K, L]], right Table[sdk.KV[K, R]], opts ...sdk.Option) Table[sdk.KV[K, L]] {
	return sieve("AntiJoin", left, right, false, opts)
}

func sieve[K, L, R any](kind string, left Table[sdk.KV[K, L]], right Table[sdk.KV[K, R]], matched bool, opts []sdk.Option) (kept Table[sdk.KV[K, L]]) {
	opts, leave := left.Pipeline().Composite(kind, meaning(opts, "%s", kind))
	defer leave()
	itself := func(l L) L { return l }
	if on, _ := sdk.TakeOption[condition[L, R]](opts, nil); on != nil {
		kept = join("Match", left, right, opts, JoinShape[L, R, L]{Left: itself, leftIfMatched: matched})
	} else {
		// Only a key's first and last right row matter, so the others need not visit the left rows.
		keys := Distinct(MapValues(right, func(R) struct{} { return struct{}{} }))
		kept = join("Match", left, keys, opts, JoinShape[L, struct{}, L]{Left: itself, leftIfMatched: matched})
	}
	kept.key = left.key
	return kept
}

// JoinShape says which rows a join has, and makes them. A nil function stands for none of its kind.
type JoinShape[L, R, Out any] struct {
	Pair func(L, R) Out
	// Left and Right make the row for a value that has no partner.
	Left  func(L) Out
	Right func(R) Out
	// leftIfMatched makes Left serve the values that have a partner.
	leftIfMatched bool
}

// sides returns the word that starts the name of a join with this shape.
func (s JoinShape[L, R, Out]) sides() string {
	switch {
	case s.Left != nil && s.Right != nil:
		return "Full"
	case s.Left != nil:
		return "Left"
	case s.Right != nil:
		return "Right"
	}
	return ""
}

func (s JoinShape[L, R, Out]) needPair(p *sdk.Pipeline, needed bool) {
	if needed && s.Pair == nil {
		p.Errorf("the shape of this join needs Pair")
	}
}

func (s JoinShape[L, R, Out]) describe() string {
	return fmt.Sprintf("a join with pairs: %t, left rows alone: %t, right rows alone: %t", s.Pair != nil, s.Left != nil, s.Right != nil)
}

// JoinInto is any of the joins, with rows of the caller's making.
func JoinInto[K, L, R, Out any](left Table[sdk.KV[K, L]], right Table[sdk.KV[K, R]], shape JoinShape[L, R, Out], opts ...sdk.Option) Table[sdk.KV[K, Out]] {
	return join(shape.sides()+"Join", left, right, opts, shape)
}

func join[K, L, R, Out any](kind string, left Table[sdk.KV[K, L]], right Table[sdk.KV[K, R]], opts []sdk.Option, shape JoinShape[L, R, Out]) Table[sdk.KV[K, Out]] {
	type input = sdk.KV[K, joinChange[L, R]]
	p := left.Pipeline()
	growing, endless := left.appendOnly && right.appendOnly, left.endless || right.endless
	leftFixed, rightFixed := left.changes.Bounded(), right.changes.Bounded()
	// A left row that is only tested for partners is settled by its first, if neither can leave.
	forgetMatched := growing && shape.Pair == nil && shape.Right == nil
	opts, leave := p.Composite(kind, meaning(opts, "%v; bounded: %t and %t; forgets matched rows: %t", shape.describe(), leftFixed, rightFixed, forgetMatched))
	defer leave()
	shape.needPair(p, shape.Left == nil && shape.Right == nil)
	on, opts := sdk.TakeOption[condition[L, R]](opts, nil)
	stateGrows := left.endless && !rightFixed || right.endless && !leftFixed
	lefts, rights := newBagStore[tallied[L]](p, "left", nil), newBagStore[tallied[R]](p, "right", nil)
	both := sdk.Flatten(
		transforms.Map(left.changes, func(c change[sdk.KV[K, L]]) input {
			return input{Key: c.Row.Key, Value: joinChange[L, R]{Left: change[L]{c.Row.Value, c.Weight}}}
		}, sdk.Named("Left")),
		transforms.Map(right.changes, func(c change[sdk.KV[K, R]]) input {
			return input{Key: c.Row.Key, Value: joinChange[L, R]{Right: change[R]{c.Row.Value, c.Weight}}}
		}, sdk.Named("Right")))
	enriches := left.appendOnly && rightFixed && shape.Right == nil || right.appendOnly && leftFixed && shape.Left == nil
	appendOnly := enriches || growing && shape.Right == nil && (shape.Left == nil || shape.leftIfMatched)
	var stampsRead func() lineage.Stamps
	changes := sdk.KeyedWith(both, func(*sdk.Context) (sdk.KeyedFn[K, joinChange[L, R], joinState[L, R], change[sdk.KV[K, Out]]], error) {
		j := newJoiner[K](shape, on, lefts, rights)
		j.left.forgetMatched = forgetMatched
		j.left.otherFixed, j.right.otherFixed = rightFixed, leftFixed
		apply := j.apply
		// Rows that keep their stamps cannot be netted, so each of many equal ones would visit all its partners.
		if (appendOnly || leftFixed && rightFixed) && stampsRead() != lineage.NoStamps {
			apply, j.firstStamps = j.applyInserts, stampsRead() == lineage.FirstStamps
		}
		return sdk.KeyedFn[K, joinChange[L, R], joinState[L, R], change[sdk.KV[K, Out]]]{ProcessDue: apply}, nil
	}, applyOptions(opts, stateGrows, "the rows of both tables; see table.Retain and table.IntervalJoin", lefts.large, rights.large)...)
	stampsRead = lineage.StampsRead(graph.Collection(changes))
	bothAlone := on != nil && shape.Left != nil && shape.Right != nil
	return Table[sdk.KV[K, Out]]{
		changes:    changes,
		key:        keyIf[K, Out](p, left.HasKey() && right.HasKey() && !bothAlone),
		appendOnly: appendOnly,
		endless:    endless,
	}
}
