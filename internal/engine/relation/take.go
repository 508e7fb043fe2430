package relation

import (
	"cmp"
	"reflect"
	"slices"
	"time"

	"github.com/penstock-go/penstock/internal/engine/graph"
	"github.com/penstock-go/penstock/internal/engine/lineage"
	"github.com/penstock-go/penstock/internal/engine/mem"
	"github.com/penstock-go/penstock/internal/engine/op"
	"github.com/penstock-go/penstock/internal/engine/spool"
	"github.com/penstock-go/penstock/internal/engine/state"
)

// Take keeps the first n values that each key of an append-only table gets. Within a tick they go by compare, which
// may be nil, and then as they came. Its state is a count for each key.
func Take(t Table, n int, compare Order, opts []graph.Option) Table {
	p, out := t.Pipeline(), t.changes.Elem()
	opts, leave := p.Composite("Take", withMeaning(opts, "the first %d", n))
	defer leave()
	t.needAppendOnly("the input")
	if n < 1 {
		p.Errorf("this needs to take at least one value; it takes %d", n)
	}
	lineage.ReadStamps(t.changes)
	change := ChangeOf(t.value())
	values, length, layout, weight := p.KeyType(t.value()), t.Ticks(), mem.LayoutOf(change), weightIn(change)
	opts = applyOptions(append(opts, graph.WithOrigins{}), t.traits.Endless, "a count for every key")
	changes := state.Keyed(t.byKey(), int64Type, out, opts, func(ctx *op.Context, key *state.Store) (state.Fn, error) {
		emitter := newPairEmitter(ctx.Out(), out)
		var s sorter
		order := func(a, b spool.Row) (sign int) {
			if compare != nil {
				sign = compare(a.Value, b.Value)
			}
			if sign == 0 {
				sign = length.compareRows(key, a, b)
			}
			if sign == 0 {
				sign = values.Compare(a.Value, b.Value)
			}
			return sign
		}
		apply := func(all *mem.Slice) error {
			due, taken := layout.View(all), (*int64)(key.State())
			if *taken == int64(n) {
				return nil
			}
			for _, i := range s.sort(due.Len(), func(i, j int) int { return order(key.Row(due, i), key.Row(due, j)) }) {
				if copies := min(*weight.of(due.At(i)), int64(n)-*taken); copies > 0 {
					*taken += copies
					stamp := key.StampOf(i)
					emitter.Emit(key.Key(), due.At(i), copies, &stamp)
				}
			}
			return nil
		}
		return state.Fn{ProcessDue: apply, ProcessMany: inPieces(key, apply), Order: spool.Order{Compare: order}}, nil
	})
	return Table{changes, Traits{Keyed: n == 1 || t.traits.Keyed, AppendOnly: true, Endless: t.traits.Endless}}
}

// Earliest keeps the first value of each key of an append-only table by its time, and adds it in the tick that holds
// that time. lateType is the type of the elements of [op.LateRows].
func Earliest(t Table, at Func, lateType reflect.Type, opts []graph.Option) Table {
	p, out, change := t.Pipeline(), t.changes.Elem(), ChangeOf(t.value())
	opts, leave := p.Composite("Earliest", opts)
	defer leave()
	t.needAppendOnly("the input")
	late, opts := takeLateChanges(p, lateType, opts)
	lineage.ReadStamps(t.changes)
	when := timetableOf(t.changes)
	rows := rearrange(byTime(t, at, when, false), mem.PairOf(t.key(), change), "MapValues", []graph.Option{graph.KeepsKeys{}},
		copied{"Key", "Key"}, copied{"Value.Row.Value", "Value.Row"}, copied{"Value.Weight", "Value.Weight"})
	// The state is saved as that of Take is, with the time of the row in place of a count.
	opts, leaveTake := p.Composite("Take", withMeaning(opts, "the first 1"))
	defer leaveTake()
	values, layout, weight := p.KeyType(t.value()), mem.LayoutOf(change), weightIn(change)
	opts = applyOptions(append(slices.Concat(opts, late.options()), graph.WithOrigins{}), t.traits.Endless, "a time for every key")
	changes := state.Keyed(rows, int64Type, out, opts, func(ctx *op.Context, key *state.Store) (state.Fn, error) {
		emitter, timesOf := newPairEmitter(ctx.Out(), out), at.open()
		tie := func(a, b spool.Row) int {
			return cmp.Or(Ticks(0).compareRows(key, a, b), values.Compare(a.Value, b.Value))
		}
		exactTime := func(r spool.Row) time.Time { return *(*time.Time)(timesOf(mem.One(r.Value)).At(0)) }
		order := func(a, b spool.Row) int { return cmp.Or(exactTime(a).Compare(exactTime(b)), tie(a, b)) }
		apply := func(all *mem.Slice) error {
			due, taken := layout.View(all), (*int64)(key.State())
			times := timesOf(due)
			if *taken != 0 {
				for i := range due.Len() {
					if own := timeAt(times, i); own < recallTime(*taken) && when.due(own) < ctx.Due() {
						late.addPair(ctx, key.Key(), due.At(i), *weight.of(due.At(i)))
					}
				}
				return nil
			}
			first := 0
			for i := 1; i < due.Len(); i++ {
				sign := (*time.Time)(times.At(i)).Compare(*(*time.Time)(times.At(first)))
				if sign == 0 {
					sign = tie(key.Row(due, i), key.Row(due, first))
				}
				if sign < 0 {
					first = i
				}
			}
			*taken = rememberTime(timeAt(times, first))
			stamp := key.StampOf(first)
			emitter.Emit(key.Key(), due.At(first), 1, &stamp)
			return nil
		}
		return state.Fn{ProcessDue: apply, ProcessMany: inPieces(key, apply), Order: spool.Order{Compare: order}}, nil
	})
	return Table{changes, Traits{Keyed: true, AppendOnly: true, Endless: t.traits.Endless}}
}
