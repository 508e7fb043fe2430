package table

import (
	"github.com/penstock-go/penstock/internal/engine/graph"
	"github.com/penstock-go/penstock/internal/engine/lineage"
	"github.com/penstock-go/penstock/sdk"
	"github.com/penstock-go/penstock/sdk/coder"
)

// Top keeps the n greatest values of each key by compare. Of values that compare equal, the one that sorts
// first as a key goes first, so the result is the same in every run; but with one place, and rows that only append, the one
// that came first. Over append-only rows it stores n values for each key, and otherwise all.
// A tick costs up to n steps for each key that it changes.
// For the least values, swap the arguments of compare.
func Top[K, V any](t Table[sdk.KV[K, V]], n int, compare func(a, b V) int, opts ...sdk.Option) Table[sdk.KV[K, V]] {
	if n == 1 && (t.appendOnly || t.Bounded()) {
		return keepOne(t, compare, false, opts)
	}
	changes := lead("Top", t, n, compare, opts, func(key K, l *leaders[V], out *sdk.Emitter[change[sdk.KV[K, V]]]) {
		// Both lists are in order, so one pass finds what only one of them has.
		for b, a := 0, 0; b < len(l.before) || a < len(l.after); {
			order := 1
			if a == len(l.after) {
				order = -1
			} else if b < len(l.before) {
				order = l.rows.compare(&l.before[b], &l.after[a])
			}
			switch {
			case order < 0:
				emitPair(out, key, l.before[b], -1)
				b++
			case order > 0:
				emitPairAs(out, key, l.after[a], 1, l.stampAt(a))
				a++
			default:
				b, a = b+1, a+1
			}
		}
	})
	return Table[sdk.KV[K, V]]{changes: changes, key: keyIf[K, V](t.Pipeline(), n == 1 || t.HasKey()), endless: t.endless}
}

// Last keeps the greatest value of each key by compare, such as the latest. Of values that compare equal
// it keeps the last to come, if the table is append-only or bounded. The result has a key.
func Last[K, V any](t Table[sdk.KV[K, V]], compare func(a, b V) int, opts ...sdk.Option) Table[sdk.KV[K, V]] {
	if t.appendOnly || t.Bounded() {
		return keepOne(t, compare, true, withKind(opts, "Last"))
	}
	return Top(t, 1, compare, withKind(opts, "Last")...)
}

// First keeps the least value of each key by compare. Of values that compare equal it keeps the first
// to come, if the table is append-only or bounded. The result has a key.
func First[K, V any](t Table[sdk.KV[K, V]], compare func(a, b V) int, opts ...sdk.Option) Table[sdk.KV[K, V]] {
	return Top(t, 1, swapped(compare), withKind(meaning(opts, "the least"), "First")...)
}

// Place is a rank, from 1, among the values of a key.
type Place[K any] struct {
	Key  K
	Rank int
}

// Rank is [Top] with each value under its place, which is the result's key. A value that moves up
// updates every place that it passes.
func Rank[K, V any](t Table[sdk.KV[K, V]], n int, compare func(a, b V) int, opts ...sdk.Option) Table[sdk.KV[Place[K], V]] {
	changes := lead("Rank", t, n, compare, opts, func(key K, l *leaders[V], out *sdk.Emitter[change[sdk.KV[Place[K], V]]]) {
		for i := range max(len(l.before), len(l.after)) {
			was, is := i < len(l.before), i < len(l.after)
			if was && is && l.values.Equal(&l.before[i], &l.after[i]) {
				continue
			}
			if was {
				emitPair(out, Place[K]{key, i + 1}, l.before[i], -1)
			}
			if is {
				emitPairAs(out, Place[K]{key, i + 1}, l.after[i], 1, l.stampAt(i))
			}
		}
	})
	return Table[sdk.KV[Place[K], V]]{changes: changes, key: keyIf[Place[K], V](t.Pipeline(), true), endless: t.endless}
}

// leaders finds a key's first n values before and after a tick, in one task.
type leaders[V any] struct {
	n                   int
	appendOnly, bounded bool
	values              *coder.Coder[V]
	rows                *bags[V]
	before, after       []V
	evicted             change[V]
	// bar is a value that has lost already.
	bar V
	// tick is the stamp of the current tick.
	tick sdk.Stamp
}

// stampAt returns the stamp of the value at an index. The rows of a bounded ranking count as having come in their order.
func (l *leaders[V]) stampAt(index int) sdk.Stamp {
	stamp := l.tick
	if l.bounded {
		stamp.Origin.Position = uint64(index) + 1
	}
	return stamp
}

// beginRanking enters the scope of a ranking. It returns the store of its rows, and the options of the step that has that.
func beginRanking[K, V any](kind string, t Table[sdk.KV[K, V]], n int, compare func(a, b V) int, opts []sdk.Option) (_ bagStore[V], _ []sdk.Option, leave func()) {
	p := t.Pipeline()
	opts, leave = p.Composite(kind, meaning(opts, "%s of %d, of a table that only grows: %t", kind, n, t.appendOnly))
	if n < 1 || compare == nil {
		p.Errorf("this needs a function that compares, and at least one place; it has %d", n)
	}
	store, keeps := newBagStore(p, "rows", swapped(compare)), "every row; see table.Retain"
	if t.appendOnly {
		keeps = "the leading rows of every key; see table.Retain"
	}
	return store, applyOptions(opts, t.endless, keeps, store.large), leave
}

// keepOne keeps the greatest value of each key of a table from which no row is deleted. Of equal ones it keeps the first or
// the last to come. A row of a later tick came later, so the state needs no origin.
func keepOne[K, V any](t Table[sdk.KV[K, V]], compare func(a, b V) int, last bool, opts []sdk.Option) Table[sdk.KV[K, V]] {
	type output = change[sdk.KV[K, V]]
	store, opts, leave := beginRanking("Top", t, 1, compare, opts)
	defer leave()
	lineage.ReadStamps(graph.Collection(t.changes))
	length := t.ticks()
	changes := sdk.KeyedWith(byKey(t), func(*sdk.Context) (sdk.KeyedFn[K, change[V], bag[V], output], error) {
		rows := store.open()
		beats := func(ctx *sdk.Context, due []change[V], i, j int) bool {
			if sign := compare(due[i].Row, due[j].Row); sign != 0 {
				return sign > 0
			}
			if sign := length.compareDue(ctx, i, j); sign != 0 {
				return sign > 0 == last
			}
			return store.rows.Compare(&due[i].Row, &due[j].Row) < 0
		}
		return sdk.KeyedFn[K, change[V], bag[V], output]{ProcessDue: func(ctx *sdk.Context, key *sdk.Key[K, bag[V]], due []change[V], out *sdk.Emitter[output]) error {
			at := 0
			for i := 1; i < len(due); i++ {
				if beats(ctx, due, i, at) {
					at = i
				}
			}
			state, winner := key.State(), &due[at].Row
			if kept := rows.leading(ctx, state, 1); len(kept) > 0 {
				if sign := compare(*winner, kept[0].Row); sign < 0 || sign == 0 && (!last || store.rows.Equal(winner, &kept[0].Row)) {
					return nil
				}
				emitPair(out, key.Key(), kept[0].Row, -1)
			}
			state.Inline, state.Tidy.n = append(state.Inline[:0], change[V]{store.rows.Canonical(winner), 1}), 1
			emitPairAs(out, key.Key(), state.Inline[0].Row, 1, ctx.StampOf(at))
			return nil
		}}, nil
	}, append(opts, sdk.WithOrigins())...)
	return Table[sdk.KV[K, V]]{changes: changes, key: keyIf[K, V](t.Pipeline(), true), endless: t.endless}
}

func lead[K, V, Out any](kind string, t Table[sdk.KV[K, V]], n int, compare func(a, b V) int, opts []sdk.Option, emit func(K, *leaders[V], *sdk.Emitter[Out])) sdk.PCollection[Out] {
	store, opts, leave := beginRanking(kind, t, n, compare, opts)
	defer leave()
	return sdk.KeyedWith(byKey(t), func(*sdk.Context) (sdk.KeyedFn[K, change[V], bag[V], Out], error) {
		l := &leaders[V]{n: n, appendOnly: t.appendOnly, bounded: t.Bounded(), values: store.rows, rows: store.open()}
		return sdk.KeyedFn[K, change[V], bag[V], Out]{ProcessDue: func(ctx *sdk.Context, key *sdk.Key[K, bag[V]], due []change[V], out *sdk.Emitter[Out]) error {
			if err := l.apply(ctx, key.State(), due); err != nil {
				return err
			}
			if emit(key.Key(), l, out); key.State().empty() {
				key.Clear()
			}
			return nil
		}}, nil
	}, opts...)
}

func (l *leaders[V]) apply(ctx *sdk.Context, b *bag[V], due []change[V]) error {
	l.tick = ctx.Stamp()
	l.before = expand(l.before[:0], l.rows.leading(ctx, b, l.n), l.n)
	if l.appendOnly {
		due = l.contenders(due)
	} else {
		due = l.rows.net(due)
	}
	for i := range canonicalize(l.values, due) {
		if l.rows.add(ctx, b, &due[i]) < 0 {
			return errImpure
		}
		if l.appendOnly && l.rows.distinct(ctx, b) > l.n {
			l.evicted = l.rows.end(ctx, b, true)
			l.evicted.Weight = -l.evicted.Weight
			l.rows.add(ctx, b, &l.evicted)
		}
	}
	l.after = expand(l.after[:0], l.rows.leading(ctx, b, l.n), l.n)
	return nil
}

// contenders returns those of a tick's inserts that can take a place.
func (l *leaders[V]) contenders(due []change[V]) []change[V] {
	var last *V
	if len(l.before) == l.n {
		last = &l.before[l.n-1]
	}
	kept := due[:0]
	for i := range due {
		if last != nil && l.rows.compare(&due[i].Row, last) >= 0 {
			continue
		}
		// Sorting a few at a time raises the bar early, so most rows cost one comparison.
		if kept = append(kept, due[i]); len(kept)/2 > l.n {
			if kept = l.rows.net(kept); len(kept) > l.n {
				kept, l.bar = kept[:l.n], kept[l.n].Row
				last = &l.bar
			}
		}
	}
	kept = l.rows.net(kept)
	return kept[:min(len(kept), l.n)]
}
