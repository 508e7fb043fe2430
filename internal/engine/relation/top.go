package relation

import (
	"reflect"

	"github.com/penstock-go/penstock/internal/engine/graph"
	"github.com/penstock-go/penstock/internal/engine/lineage"
	"github.com/penstock-go/penstock/internal/engine/mem"
	"github.com/penstock-go/penstock/internal/engine/op"
	"github.com/penstock-go/penstock/internal/engine/spool"
	"github.com/penstock-go/penstock/internal/engine/state"
)

// Top keeps the n greatest values of each key by compare.
func Top(t Table, n int, compare Order, opts []graph.Option) Table {
	if n == 1 && t.Settled().traits.AppendOnly {
		return keepOne(t, compare, false, opts)
	}
	changes := lead("Top", t, t.changes.Elem(), n, compare, opts, (*leaders).emitDifference)
	return Table{changes, Traits{Keyed: n == 1 || t.traits.Keyed, Endless: t.traits.Endless}}
}

// Last keeps the greatest value of each key. Of values that tie it keeps the last to come, if no row is ever deleted.
func Last(t Table, compare Order, opts []graph.Option) Table {
	opts = graph.With(opts, graph.Kind("Last"))
	if t.Settled().traits.AppendOnly {
		return keepOne(t, compare, true, opts)
	}
	return Top(t, 1, compare, opts)
}

// First keeps the least value of each key.
func First(t Table, compare Order, opts []graph.Option) Table {
	return Top(t, 1, reversed(compare), append(withMeaning(opts, "the least"), graph.Kind("First")))
}

// Rank is [Top] with each value under a table.Place.
func Rank(t Table, out reflect.Type, n int, compare Order, opts []graph.Option) Table {
	return Table{lead("Rank", t, out, n, compare, opts, (*leaders).emitPlaces), Traits{Keyed: true, Endless: t.traits.Endless}}
}

func reversed(compare Order) Order {
	if compare == nil {
		return nil
	}
	return func(a, b mem.Pointer) int { return compare(b, a) }
}

// beginRanking enters the scope of a ranking. It returns the store of its rows, the greatest first, and the options of the step that has that.
func beginRanking(kind string, t Table, n int, compare Order, opts []graph.Option) (_ *bagStore, _ []graph.Option, leave func()) {
	p := t.Pipeline()
	opts, leave = p.Composite(kind, withMeaning(opts, "%s of %d, of a table that only grows: %t", kind, n, t.traits.AppendOnly))
	if n < 1 || compare == nil {
		p.Errorf("this needs a function that compares, and at least one place; it has %d", n)
	}
	store, keeps := newBagStore(p, "rows", t.value(), reversed(compare)), "every row; see table.Retain"
	if t.traits.AppendOnly {
		keeps = "the leading rows of every key; see table.Retain"
	}
	return store, applyOptions(opts, t.traits.Endless, keeps, store.Map), leave
}

// keepOne keeps the greatest value of each key of a table from which no row is deleted. Of equal ones it keeps the first or
// the last to come. A row of a later tick came later, so the state needs no origin.
func keepOne(t Table, compare Order, last bool, opts []graph.Option) Table {
	store, opts, leave := beginRanking("Top", t, 1, compare, opts)
	defer leave()
	lineage.ReadStamps(t.changes)
	length, out := t.Ticks(), t.changes.Elem()
	changes := state.Keyed(t.byKey(), BagOf(t.value()), out, append(opts, graph.WithOrigins{}, store.alone()), func(ctx *op.Context, key *state.Store) (state.Fn, error) {
		emitter := newPairEmitter(ctx.Out(), out)
		order := func(a, b spool.Row) int {
			if sign := compare(b.Value, a.Value); sign != 0 {
				return sign
			}
			sign := length.compareRows(key, a, b)
			if last {
				sign = -sign
			}
			if sign == 0 {
				sign = store.Rows.Compare(a.Value, b.Value)
			}
			return sign
		}
		apply := func(values *mem.Slice) error {
			due, at := store.change.View(values), 0
			for i := 1; i < due.Len(); i++ {
				if order(key.Row(due, i), key.Row(due, at)) < 0 {
					at = i
				}
			}
			kept, winner := key.State(), due.At(at)
			if store.Weight(kept) != 0 {
				if !outranks(compare(winner, kept), last) || store.Rows.Equal(winner, kept) {
					return nil
				}
				emitter.Emit(key.Key(), kept, -1, nil)
			}
			stamp := key.StampOf(at)
			store.Rows.Canonicalize(winner)
			store.set(kept, winner, 1)
			emitter.Emit(key.Key(), winner, 1, &stamp)
			return nil
		}
		return state.Fn{ProcessDue: apply, ProcessMany: onlyFirst(key, apply), Order: spool.Order{Compare: order}}, nil
	})
	return Table{changes, Traits{Keyed: true, Endless: t.traits.Endless}}
}

// outranks reports whether a new row takes the place of an old one, given how the two compare.
func outranks(sign int, last bool) bool { return sign > 0 || sign == 0 && last }

// lead adds a ranking, which calls emit for each key that a tick may have changed.
func lead(kind string, t Table, out reflect.Type, n int, compare Order, opts []graph.Option, emit func(*leaders)) graph.Collection {
	store, opts, leave := beginRanking(kind, t, n, compare, opts)
	defer leave()
	return state.Keyed(t.byKey(), BagOf(t.value()), out, opts, func(ctx *op.Context, key *state.Store) (state.Fn, error) {
		l := &leaders{keyBags: store.Open(ctx), n: n, appendOnly: t.traits.AppendOnly, bounded: t.Bounded(), ctx: ctx, key: key, out: newPairEmitter(ctx.Out(), out), emit: emit}
		if place := l.out.key; place.Type() != t.key() {
			l.keys, l.place, l.rankAt = mem.LayoutOf(t.key()), place.New(), offsetOf(place.Type(), "Rank")
		}
		return state.Fn{ProcessDue: l.apply, ProcessMany: l.applyMany, Order: byValue(store.Compare)}, nil
	})
}

// leaders finds a key's first n values before and after a tick, in one task.
type leaders struct {
	*keyBags
	n                   int
	appendOnly, bounded bool
	ctx                 *op.Context
	key                 *state.Store
	out                 *pairEmitter
	emit                func(*leaders)

	due []Change
	// before and after have a row for each place. Those of before lie in former, since the bag changes.
	before, after []mem.Pointer
	former, tail  mem.Slice
	evicted       mem.Pointer
	// place is a table.Place to fill in, if the results have those for keys.
	place  mem.Pointer
	keys   *mem.Layout
	rankAt uintptr
}

func (l *leaders) apply(values *mem.Slice) error {
	bag := (*Bag)(l.key.State())
	if bag.Moved && l.n > fewPlaces {
		return l.applyAtEdge(bag, l.change.View(values))
	}
	leading := l.Leading(bag, l.n)
	if l.appendOnly {
		l.due = l.contenders(l.change.View(values), leading)
	} else {
		l.due = net(l.weight.refer(l.due[:0], l.change.View(values)), l.Compare)
	}
	if len(l.due) > 0 {
		l.change.Truncate(&l.former, 0)
		l.change.Append(&l.former, leading)
		l.before = l.places(l.before[:0], l.change.View(&l.former))
		if err := l.admit(bag); err != nil {
			return err
		}
		l.after = l.places(l.after[:0], l.Leading(bag, l.n))
		l.emit(l)
	}
	if bag.Empty() {
		l.key.Clear()
	}
	l.due = reusable(l.due)
	return nil
}

// admit applies the changes that are due. If no row can leave the table, a row that has lost its place is forgotten.
func (l *leaders) admit(bag *Bag) error {
	if !l.appendOnly {
		return l.keyBags.apply(bag, l.due)
	}
	if bag.Empty() && len(l.due) <= min(l.n, maxInline) {
		return l.fill(bag, l.due)
	}
	if l.evicted == nil {
		l.evicted = l.Rows.Layout().New()
	}
	for _, c := range canonicalize(l.Rows, l.due) {
		if l.Add(bag, c.Row, c.Weight) < 0 {
			return errImpure
		}
		if l.Distinct(bag) > l.n {
			last := l.Greatest(bag)
			l.Rows.Layout().Copy(l.evicted, last.Row)
			l.Add(bag, l.evicted, -last.Weight)
		}
	}
	return nil
}

// places appends each row as often as its weight says, until there are n.
func (l *leaders) places(dst []mem.Pointer, changes mem.View) []mem.Pointer {
	for i := range changes.Len() {
		for copies := l.Weight(changes.At(i)); copies > 0 && len(dst) < l.n; copies-- {
			dst = append(dst, changes.At(i))
		}
	}
	return dst
}

// contenders returns those of a tick's inserts that can take a place from the leading rows.
func (l *leaders) contenders(due, leading mem.View) []Change {
	// Whatever does not come before bar has lost already.
	var bar mem.Pointer
	for i, taken := 0, int64(0); i < leading.Len() && bar == nil; i++ {
		taken += l.Weight(leading.At(i))
		if taken >= int64(l.n) {
			bar = leading.At(i)
		}
	}
	kept := l.due[:0]
	for i := range due.Len() {
		row := due.At(i)
		if bar != nil && l.Compare(row, bar) >= 0 {
			continue
		}
		kept = append(kept, Change{row, l.Weight(row)})
		if len(kept)/2 <= l.n {
			continue
		}
		// Sorting a few at a time raises the bar early, so most rows cost one comparison.
		kept = net(kept, l.Compare)
		if len(kept) > l.n {
			kept, bar = kept[:l.n], kept[l.n].Row
		}
	}
	kept = net(kept, l.Compare)
	return kept[:min(len(kept), l.n)]
}

// insert emits the row at an index of after.
func (l *leaders) insert(key mem.Pointer, index int) { l.insertRow(key, l.after[index], index) }

// insertRow emits the row of a place. The rows of a bounded ranking count as having come in their order.
func (l *leaders) insertRow(key, row mem.Pointer, index int) {
	if !l.bounded {
		l.out.Emit(key, row, 1, nil)
		return
	}
	stamp := l.ctx.Stamp()
	stamp.Origin.Position = uint64(index) + 1
	l.out.Emit(key, row, 1, &stamp)
}

// emitDifference emits the rows that only one of the two lists has. Both are in order, so one pass finds them.
func (l *leaders) emitDifference() {
	for b, a := 0, 0; b < len(l.before) || a < len(l.after); {
		order := 1
		if a == len(l.after) {
			order = -1
		} else if b < len(l.before) {
			order = l.Compare(l.before[b], l.after[a])
		}
		switch {
		case order < 0:
			l.out.Emit(l.key.Key(), l.before[b], -1, nil)
			b++
		case order > 0:
			l.insert(l.key.Key(), a)
			a++
		default:
			b, a = b+1, a+1
		}
	}
}

// emitPlaces updates each place whose row has changed.
func (l *leaders) emitPlaces() { l.emitPlacesFrom(0) }

// emitPlacesFrom is emitPlaces for lists that start after so many places.
func (l *leaders) emitPlacesFrom(first int) {
	l.keys.Copy(l.place, l.key.Key())
	for i := range max(len(l.before), len(l.after)) {
		was, is := i < len(l.before), i < len(l.after)
		if was && is && l.Rows.Equal(l.before[i], l.after[i]) {
			continue
		}
		*(*int)(mem.Add(l.place, l.rankAt)) = first + i + 1
		if was {
			l.out.Emit(l.place, l.before[i], -1, nil)
		}
		if is {
			l.insert(l.place, i)
		}
	}
}
