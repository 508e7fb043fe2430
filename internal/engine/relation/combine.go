package relation

import (
	"reflect"

	"github.com/penstock-go/penstock/internal/engine/agg"
	"github.com/penstock-go/penstock/internal/engine/mem"
	"github.com/penstock-go/penstock/internal/engine/op"
)

// Combine is the aggregator of a user's combiner, which knows nothing of weights. Its accumulator has three fields.
// Added has the rows that have come. Removed points at those that are still to be subtracted, which wait until a result is
// read, when Added has them all. Rows is a bag that takes the place of both if rows can leave and c cannot subtract.
func Combine(row reflect.Type, c agg.Combiner) Aggregator {
	state := mem.StructOf(field("Added", c.Acc), field("Removed", reflect.PointerTo(c.Acc)), field("Rows", BagOf(row)))
	user := weighing{c, mem.LayoutOf(c.Acc)}
	return Aggregator{func(q *query) opener {
		c.Check(q.p)
		if !q.retracts || c.Subtract != nil {
			return func(*op.Context) agg.Combiner { return user.subtracting(state) }
		}
		open := q.plan(Gather(row, c.Result, func(result mem.Pointer, rows, counts mem.View) {
			acc := []mem.Pointer{user.accs.New()}
			for i := range rows.Len() {
				user.addCopies(acc, rows.At(i), *(*int64)(counts.At(i)))
			}
			c.Extract(result, acc[0])
		}))
		return func(ctx *op.Context) agg.Combiner { return inField(open(ctx), state, 2) }
	}}
}

// weighing gives a user's combiner rows with weights.
type weighing struct {
	agg.Combiner
	accs *mem.Layout
}

// addCopies adds a row n times to the one accumulator in acc. It goes by doubling, since a join of duplicates can make n huge.
func (w *weighing) addCopies(acc []mem.Pointer, row mem.Pointer, n int64) {
	if n == 1 {
		w.Add(acc, mem.One(row))
		return
	}
	copies := w.accs.New()
	w.Add([]mem.Pointer{copies}, mem.One(row))
	for ; n > 0; n /= 2 {
		if n%2 == 1 {
			w.Merge(acc[0], copies)
		}
		if n > 1 {
			twice := w.accs.New()
			w.Merge(twice, copies)
			w.Merge(twice, copies)
			copies = twice
		}
	}
}

// subtracting returns the functions for a state whose fields Added and Removed are used.
func (w *weighing) subtracting(state reflect.Type) agg.Combiner {
	removedAt := state.Field(1).Offset
	removed := func(acc mem.Pointer) *mem.Pointer { return (*mem.Pointer)(mem.Add(acc, removedAt)) }
	removing := func(acc mem.Pointer) mem.Pointer {
		if *removed(acc) == nil {
			*removed(acc) = w.accs.New()
		}
		return *removed(acc)
	}
	one := make([]mem.Pointer, 1)
	return agg.Combiner{
		Acc: state, Result: w.Result,
		Change: func(accs []mem.Pointer, rows, weights mem.View) {
			// Runs of plain inserts go to the user's function in one call.
			start := 0
			for i, acc := range accs {
				weight := *(*int64)(weights.At(i))
				if weight == 1 {
					continue
				}
				w.Add(accs[start:i], rows.Range(start, i))
				one[0], start = acc, i+1
				if weight < 0 {
					one[0], weight = removing(acc), -weight
				}
				w.addCopies(one, rows.At(i), weight)
			}
			w.Add(accs[start:], rows.Range(start, len(accs)))
			one[0] = nil
		},
		Merge: func(acc, other mem.Pointer) {
			w.Merge(acc, other)
			if theirs := *removed(other); theirs != nil {
				w.Merge(removing(acc), theirs)
			}
		},
		Extract: func(result, acc mem.Pointer) {
			if gone := removed(acc); *gone != nil {
				w.Subtract(acc, *gone)
				*gone = nil
			}
			w.Extract(result, acc)
		},
	}
}
