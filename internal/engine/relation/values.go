package relation

import (
	"fmt"
	"math/bits"
	"math/rand/v2"
	"reflect"

	"github.com/penstock-go/penstock/internal/engine/agg"
	"github.com/penstock-go/penstock/internal/engine/codec"
	"github.com/penstock-go/penstock/internal/engine/mem"
	"github.com/penstock-go/penstock/internal/engine/op"
	"github.com/penstock-go/penstock/internal/engine/spool"
	"github.com/penstock-go/penstock/internal/engine/state"
)

// Unsaved lets package table declare a type with the fields of a [Bag].
type Unsaved = unsaved

// CountDistinct counts the different values of a type, in an int64.
func CountDistinct(value reflect.Type) Aggregator {
	return inBag(value, int64Type, func(values *keyBags, result mem.Pointer, b *Bag) { *(*int64)(result) = int64(values.Distinct(b)) })
}

// Gather keeps values of a type. read sets a result from the different ones, which are in order, and their int64 counts.
func Gather(value, result reflect.Type, read func(result mem.Pointer, values, counts mem.View)) Aggregator {
	return inBag(value, result, func(values *keyBags, result mem.Pointer, b *Bag) {
		all := values.All(b)
		read(result, all, all.Field(uintptr(values.weight)))
	})
}

// Extreme gives the least or the greatest value of a type, or the zero value if there are none.
func Extreme(typ reflect.Type, greatest bool) Aggregator {
	return Aggregator{func(q *query) opener {
		if !q.retracts {
			return q.plan(Linear(keepBest(q.p.KeyType(typ), greatest)))
		}
		return q.plan(inBag(typ, typ, func(values *keyBags, result mem.Pointer, b *Bag) {
			switch layout := values.Rows.Layout(); {
			case values.Distinct(b) == 0:
				layout.Clear(result)
			case greatest:
				layout.Copy(result, values.Greatest(b).Row)
			case b.Moved:
				layout.Copy(result, values.large.First().Key)
			default:
				layout.Copy(result, values.Leading(b, 1).At(0))
			}
		}))
	}}
}

// keepBest is [Extreme] for rows that never leave. Its bag has only the best value.
func keepBest(values *codec.Type, greatest bool) agg.Combiner {
	change, better := ChangeOf(values.Go()), -1
	if greatest {
		better = 1
	}
	changes, weight, layout := mem.LayoutOf(change), weightIn(change), values.Layout()
	best := func(acc mem.Pointer) mem.Pointer {
		if all := &(*Bag)(acc).Inline; all.Len() > 0 {
			return changes.View(all).At(0)
		}
		return nil
	}
	// offer returns the copy that it has kept of a value, or nil.
	offer := func(acc, v mem.Pointer) mem.Pointer {
		kept := best(acc)
		if kept == nil {
			kept = changes.Push(&(*Bag)(acc).Inline)
			*weight.of(kept) = 1
		} else if values.Compare(v, kept) != better {
			return nil
		}
		layout.Copy(kept, v)
		return kept
	}
	return agg.Combiner{
		Acc: BagOf(values.Go()), Result: values.Go(),
		Change: func(accs []mem.Pointer, offered, _ mem.View) {
			for i, acc := range accs {
				offer(acc, offered.At(i))
			}
		},
		Merge: func(acc, other mem.Pointer) {
			if theirs := best(other); theirs != nil {
				if kept := offer(acc, theirs); kept != nil {
					values.Canonicalize(kept)
				}
			}
		},
		Extract: func(result, acc mem.Pointer) {
			if kept := best(acc); kept != nil {
				layout.Copy(result, kept)
			} else {
				layout.Clear(result)
			}
		},
	}
}

// inBag is the aggregator that keeps its values in a bag, and reads its result from that.
func inBag(value, result reflect.Type, read func(values *keyBags, result mem.Pointer, b *Bag)) Aggregator {
	return Aggregator{func(q *query) opener {
		store := newBagStore(q.p, fmt.Sprint("values", len(q.maps)+1), value, nil)
		q.maps = append(q.maps, store.Map)
		return func(ctx *op.Context) agg.Combiner {
			values := &bagFolder{keyBags: &keyBags{bagStore: *store}, row: store.Rows.Layout().New()}
			c := agg.Combiner{Acc: BagOf(value), Result: result, Change: values.collect, Merge: values.mergeWhole}
			c.Extract = func(result, acc mem.Pointer) {
				values.settle((*Bag)(acc))
				read(values.keyBags, result, (*Bag)(acc))
			}
			if ctx != nil {
				values.ctx, values.keyBags, c.Merge, c.Release = ctx, store.Open(ctx), values.mergeIntoState, values.release
			}
			return c
		}
	}}
}

// bagFolder works on the bags of an aggregate, in one task. A bag that is not a key's state never moves. It may grow past
// maxInline, and takes changes at its end, where they stay out of order until it is read or has doubled.
type bagFolder struct {
	*keyBags
	ctx *op.Context
	// postponed has the changes to the current key's bag that wait to be sorted, or is nil.
	postponed *spool.Spool
	// The rest is memory to reuse. seen has indexes plus one, by hash.
	row    mem.Pointer
	spare  mem.Slice
	netted []Change
	seen   []int32
}

// collect adds many rows that may have few different values, to bags that are only to be merged into others.
func (f *bagFolder) collect(accs []mem.Pointer, values, weights mem.View) {
	for i, acc := range accs {
		b := (*Bag)(acc)
		if n := b.Inline.Len(); n == b.Inline.Cap() && n >= maxInline {
			f.dedupe(&b.Inline)
			b.Tidy.n = 0
			// The rows that are left will be hashed again, so the next time had better be far off.
			f.change.Grow(&b.Inline, 2*b.Inline.Len())
		}
		f.set(f.change.Push(&b.Inline), values.At(i), *(*int64)(weights.At(i)))
	}
}

// dedupeSeed is random so that no input can be made to collide.
var dedupeSeed = rand.Uint64()

// dedupe sums the weights of equal rows in place, as net does, but in no order and without a sort.
func (f *bagFolder) dedupe(changes *mem.Slice) {
	all, distinct := f.change.View(changes), 0
	size := 2 << bits.Len(uint(all.Len()))
	f.seen = append(f.seen[:0], make([]int32, size)...)
	for i := range all.Len() {
		c := all.At(i)
		at := int(f.Rows.Hash(c, dedupeSeed)) & (size - 1)
		for f.seen[at] != 0 && !f.Rows.Equal(all.At(int(f.seen[at]-1)), c) {
			at = (at + 1) & (size - 1)
		}
		if f.seen[at] != 0 {
			*f.weight.of(all.At(int(f.seen[at] - 1))) += f.Weight(c)
			continue
		}
		if distinct < i {
			f.change.Copy(all.At(distinct), c)
		}
		distinct++
		f.seen[at] = int32(distinct)
	}
	kept := 0
	for i := range distinct {
		if f.Weight(all.At(i)) != 0 {
			if kept < i {
				f.change.Copy(all.At(kept), all.At(i))
			}
			kept++
		}
	}
	f.change.Truncate(changes, kept)
}

func (f *bagFolder) mergeWhole(acc, other mem.Pointer) {
	b := (*Bag)(acc)
	f.change.Append(&b.Inline, f.change.View(&(*Bag)(other).Inline))
	if b.Inline.Len() > 2*int(b.Tidy.n)+maxInline {
		f.settle(b)
	}
}

// settle nets and sorts a bag, in its own memory.
func (f *bagFolder) settle(b *Bag) {
	tidy, all := int(b.Tidy.n), f.change.View(&b.Inline)
	if tidy == all.Len() {
		return
	}
	if all.Len()-tidy > maxInline || tidy <= maxInline {
		tidy = 0
	}
	f.change.Append(&f.spare, all.Range(tidy, all.Len()))
	f.change.Truncate(&b.Inline, tidy)
	f.netted = net(f.weight.refer(f.netted[:0], f.change.View(&f.spare)), f.Compare)
	for _, c := range f.netted {
		if tidy == 0 {
			f.set(f.change.Push(&b.Inline), c.Row, c.Weight)
		} else {
			// A few changes to many rows, as in a long session, are not worth a sort of them all.
			f.addInline(b, c.Row, c.Weight)
		}
	}
	b.Tidy.n = int32(b.Inline.Len())
	f.change.Truncate(&f.spare, 0)
}

func (f *bagFolder) mergeIntoState(acc, other mem.Pointer) {
	b, changes := (*Bag)(acc), &(*Bag)(other).Inline
	if changes.Len() > maxInline {
		f.change.Append(&f.spare, f.change.View(changes))
		changes = &f.spare
		f.dedupe(changes)
	}
	all := f.change.View(changes)
	for i := range all.Len() {
		row, weight := all.At(i), f.Weight(all.At(i))
		if b.Moved && f.large.Paged() && f.postpone(b) {
			f.postponed.Add(spool.Row{Value: row})
			continue
		}
		if weight > 0 && !b.Moved {
			f.Rows.Layout().Copy(f.row, row)
			row = f.row
			f.Rows.Canonicalize(row)
		}
		f.Add(b, row, weight)
	}
	if changes == &f.spare {
		f.change.Truncate(changes, 0)
	}
}

// postpone reports whether changes to a bag can wait in f.postponed. One by one, each would fetch a page from disk.
func (f *bagFolder) postpone(b *Bag) bool {
	if f.postponed == nil && state.StoreOf(f.ctx).Postpone(func() {
		for c := range netted(f.weight.changes(f.postponed.All()), f.Compare) {
			f.Add(b, c.Row, c.Weight)
		}
		f.postponed = nil
	}) {
		f.postponed = spool.New(f.ctx, f.changes, byValue(f.Compare))
	}
	return f.postponed != nil
}

func (f *bagFolder) release(acc mem.Pointer) {
	if (*Bag)(acc).Moved {
		f.large.Clear()
	}
	*(*Bag)(acc) = Bag{}
}
