package relation

import (
	"reflect"

	"github.com/penstock-go/penstock/internal/engine/graph"
	"github.com/penstock-go/penstock/internal/engine/lineage"
	"github.com/penstock-go/penstock/internal/engine/mem"
	"github.com/penstock-go/penstock/internal/engine/op"
	"github.com/penstock-go/penstock/internal/engine/state"
)

// Join joins two tables of pairs by key. It takes [On]. A stream's rows that meet a bounded table are not stored.
func Join(left, right Table, shape Shape, opts []graph.Option) Table {
	return join(shape.name("Join"), left, right, shape, opts)
}

// SemiJoin keeps the left rows that have a partner. It takes [On].
func SemiJoin(left, right Table, opts []graph.Option) Table {
	return sieve("SemiJoin", left, right, true, opts)
}

// AntiJoin keeps the left rows that have no partner. It takes [On].
func AntiJoin(left, right Table, opts []graph.Option) Table {
	return sieve("AntiJoin", left, right, false, opts)
}

func sieve(kind string, left, right Table, matched bool, opts []graph.Option) Table {
	opts, leave := left.Pipeline().Composite(kind, withMeaning(opts, "%s", kind))
	defer leave()
	if on, rest := takeOn(left.value(), right.value(), opts); on == nil {
		// Only a key's first and last right row matter, so the others need not visit the left rows.
		keys := rearrange(right.changes, ChangeOf(mem.PairOf(right.key(), emptyType)), "MapValues", nil, copied{"Row.Key", "Row.Key"}, copied{"Weight", "Weight"})
		right, opts = Distinct(right.derive(keys), nil), rest
	}
	shape := Shape{Out: left.changes.Elem(), Left: mem.LayoutOf(left.value()).Copy, leftIfMatched: matched}
	return join("Match", left, right, shape, opts).WithKey(left.traits.Keyed)
}

// talliedOf returns the type of a value with its number of partners, which stays 0 unless the join shows values by
// themselves. It has the layout of the value's change, so a change that is due becomes a tallied value in place.
func talliedOf(value reflect.Type) reflect.Type {
	return mem.StructOf(field("Row", value), field("Partners", int64Type))
}

func join(kind string, left, right Table, shape Shape, opts []graph.Option) Table {
	p, l, r := left.Pipeline(), left.traits, right.traits
	growing, leftFixed, rightFixed := l.AppendOnly && r.AppendOnly, left.Bounded(), right.Bounded()
	// A left row that is only tested for partners is settled by its first, if neither can leave.
	forgetMatched := growing && shape.Pair == nil && shape.Right == nil
	opts, leave := p.Composite(kind, withMeaning(opts, "%v; bounded: %t and %t; forgets matched rows: %t", shape.describe(), leftFixed, rightFixed, forgetMatched))
	defer leave()
	if shape.Left == nil && shape.Right == nil {
		shape.needPair(p)
	}
	on, opts := takeOn(left.value(), right.value(), opts)
	within, opts := graph.TakeOption(opts, Within(nil))
	// An input has the change of one side, and the other has no weight.
	input := mem.StructOf(field("Left", ChangeOf(left.value())), field("Right", ChangeOf(right.value())))
	inputsOf := func(t Table, side string) graph.Collection {
		return rearrange(t.changes, mem.PairOf(t.key(), input), "Map", named(side),
			copied{"Row.Key", "Key"}, copied{"Row.Value", "Value." + side + ".Row"}, copied{"Weight", "Value." + side + ".Weight"})
	}
	both := op.Flatten(inputsOf(left, "Left"), inputsOf(right, "Right"))
	lefts, rights := newBagStore(p, "left", talliedOf(left.value()), nil), newBagStore(p, "right", talliedOf(right.value()), nil)
	bags := mem.StructOf(field("Left", BagOf(lefts.Rows.Go())), field("Right", BagOf(rights.Rows.Go())))
	enriches := l.AppendOnly && rightFixed && shape.Right == nil || r.AppendOnly && leftFixed && shape.Left == nil
	traits := Traits{
		// With a condition, a full join can have a value of each side alone under one key.
		Keyed:      l.Keyed && r.Keyed && (on == nil || shape.Left == nil || shape.Right == nil),
		AppendOnly: enriches || growing && shape.Right == nil && (shape.Left == nil || shape.leftIfMatched),
		Endless:    l.Endless || r.Endless,
	}
	shared := joiner{input: mem.LayoutOf(input), rightAt: offsetOf(input, "Right"), on: on, pair: shape.Pair}
	shared.left = joinSide{compare: p.KeyType(left.value()).Compare, partners: weightIn(lefts.Rows.Go()),
		single: shape.Left, ifMatched: shape.leftIfMatched, forgetMatched: forgetMatched, otherFixed: rightFixed}
	shared.right = joinSide{compare: p.KeyType(right.value()).Compare, partners: weightIn(rights.Rows.Go()), single: shape.Right, otherFixed: leftFixed}
	opts = applyOptions(opts, l.Endless && !rightFixed || r.Endless && !leftFixed, "the rows of both tables; see table.Retain and table.IntervalJoin", lefts.Map, rights.Map)
	// A side that meets a bounded table is not stored, and looks that table's keys up again and again.
	if leftFixed == rightFixed && isText(p.KeyType(left.key())) {
		shared.left.logged = l.AppendOnly && shape.Left == nil && isText(p.KeyType(left.value()))
		shared.right.logged = r.AppendOnly && shape.Right == nil && isText(p.KeyType(right.value()))
	}
	var stampsRead func() lineage.Stamps
	changes := state.Keyed(both, bags, shape.Out, opts, func(ctx *op.Context, key *state.Store) (state.Fn, error) {
		j := shared
		j.ctx, j.key, j.out, j.left.rows, j.right.rows = ctx, key, newPairEmitter(ctx.Out(), shape.Out), lefts.Open(ctx), rights.Open(ctx)
		if within != nil {
			rangeOf := within()
			j.left.rangeOf, j.right.rangeOf = rangeOf[0], rangeOf[1]
		}
		buffer := j.openLog()
		// Rows that keep their stamps cannot be netted, so each of many equal ones would visit all its partners.
		if (traits.AppendOnly || leftFixed && rightFixed) && stampsRead() != lineage.NoStamps {
			j.firstStamps = stampsRead() == lineage.FirstStamps
			return state.Fn{ProcessDue: j.applyInserts, ProcessMany: j.applyManyInserts, Buffer: buffer}, nil
		}
		return state.Fn{ProcessDue: j.apply, ProcessMany: j.applyMany, Order: byValue(j.bySide), Buffer: buffer}, nil
	})
	stampsRead = lineage.StampsRead(changes)
	return Table{changes, traits}
}
