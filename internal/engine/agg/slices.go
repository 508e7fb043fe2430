package agg

import (
	"iter"
	"reflect"

	"github.com/penstock-go/penstock/internal/engine/graph"
	"github.com/penstock-go/penstock/internal/engine/index"
	"github.com/penstock-go/penstock/internal/engine/mem"
	"github.com/penstock-go/penstock/internal/engine/op"
	"github.com/penstock-go/penstock/internal/engine/state"
	"github.com/penstock-go/penstock/internal/engine/windowing"
	"github.com/penstock-go/penstock/sdk/driver"
)

// slice is what a shard keeps for one slice: pairs of a key and an accumulator. A key can be among them more than once,
// after the first so many that have been compacted. It is laid out as the saved struct.
type slice struct {
	rows      mem.Slice
	compacted int
}

// slicing computes overlapping windows that fire once, from an accumulator for each key and slice. Each task has a copy of its own.
type slicing struct {
	slicer   windowing.Slicer
	combiner Combiner
	pair     graph.Pair
	pairs    *mem.Layout
	results  results
	// sums is the shape of the totals' table, whose values have an accumulator first and a count at countAt.
	sums    *index.Shape
	countAt uintptr
	// keySet is the shape of a table of keys alone.
	keySet *index.Shape

	ctx *op.Context
	key *state.Store
	// slices are by their starts.
	slices *state.Entries
	// scratch has room for an accumulator.
	scratch mem.Pointer
}

func fireSlices(in graph.Collection, slicer windowing.Slicer, c Combiner, out reflect.Type, opts []graph.Option) graph.Collection {
	p, pairType := in.Pipeline(), mem.PairOf(in.KeyOnly().Key.Go(), c.Acc)
	pair, sum := p.Pair(pairType), mem.StructOf(mem.Field{Name: "Acc", Type: c.Acc}, mem.Field{Name: "Count", Type: reflect.TypeFor[int32]()})
	shared := slicing{
		slicer: slicer, combiner: c, pair: pair, pairs: mem.LayoutOf(pairType), results: resultsOf(out),
		sums: index.NewShape(pair.Key, sum), countAt: sum.Field(1).Offset, keySet: index.NewShape(pair.Key, reflect.TypeFor[struct{}]()),
	}
	saved := mem.StructOf(mem.Field{Name: "Rows", Type: reflect.SliceOf(pairType)}, mem.Field{Name: "Compacted", Type: reflect.TypeFor[int]()})
	slices := state.NewMap(p, "slices", reflect.TypeFor[driver.Time](), saved, nil)
	blocks := foldSlices(in, slicer, c, true).Unwindowed()
	return state.Keyed(blocks, reflect.TypeFor[totals](), out, append(opts, slices), func(ctx *op.Context, key *state.Store) (state.Fn, error) {
		s := shared
		s.ctx, s.key, s.slices, s.scratch = ctx, key, slices.Of(ctx), pair.Value.Layout().New()
		return state.Fn{Process: s.add, OnTimer: s.fire}, nil
	})
}

// slicesFrom yields the rows of the current shard's slices, from a start on.
func (s *slicing) slicesFrom(first driver.Time) iter.Seq2[driver.Time, mem.View] {
	return func(yield func(driver.Time, mem.View) bool) {
		for at := s.slices.From(mem.Pointer(&first)); at.Key != nil; {
			start := *(*driver.Time)(at.Key)
			if !yield(start, s.pairs.View(&(*slice)(at.Value).rows)) {
				return
			}
			at.Step(mem.Pointer(&start))
		}
	}
}

func (s *slicing) add(value mem.Pointer) error {
	span := s.slicer.Slice(s.ctx.Time())
	// A late row waits until the windows that it has missed have fired.
	if s.ctx.Due() >= span.End && s.key.Hold() {
		return nil
	}
	first, ok := s.slicer.FirstAfter(span.Start, s.ctx.Due())
	if !ok {
		return nil
	}
	s.key.SetTimerBy(0, first.End-1)
	kept := (*slice)(s.slices.Put(mem.Pointer(&span.Start)))
	s.reopen((*totals)(s.key.State()), span.Start, s.pairs.View(&kept.rows))

	rows := s.pairs.View((*mem.Slice)(value))
	added := s.pairs.Extend(&kept.rows, rows.Len())
	s.pairs.CopyEach(added, rows)
	for i := 0; i < added.Len() && s.pair.Value.Mutable(); i++ {
		s.pair.Value.Detach(s.pair.ValueOf(added.At(i)))
	}
	if kept.compacted == 0 {
		kept.compacted = rows.Len()
	} else if kept.rows.Len() > 2*kept.compacted {
		s.compact(kept)
	}
	return nil
}

// compact merges the rows of each key.
func (s *slicing) compact(kept *slice) {
	rows, n := s.pairs.View(&kept.rows), 0
	for i, slot := range s.keySet.NewTable().InsertEach(nil, rows) {
		if int(slot) < n {
			s.combiner.Merge(s.pair.ValueOf(rows.At(int(slot))), s.pair.ValueOf(rows.At(i)))
		} else {
			s.pairs.Copy(rows.At(n), rows.At(i))
			n++
		}
	}
	s.pairs.Truncate(&kept.rows, n)
	kept.compacted = n
}

func (s *slicing) fire(timer state.Timer) error {
	sums, end := (*totals)(s.key.State()), timer.At+1
	s.extend(sums, end)
	window, _ := s.slicer.FirstAfter(*(*driver.Time)(s.slices.First().Key), timer.At)
	s.emit(sums.keys, &driver.Stamp{Time: timer.At, Due: s.ctx.Due(), Window: window, Pane: driver.Pane{Last: true}})

	for start, rows := range s.slicesFrom(beforeAll) {
		if next, ok := s.slicer.FirstAfter(start, end); ok {
			s.key.SetTimer(0, next.End-1)
			return nil
		}
		s.remove(sums, start, rows)
		s.slices.Delete(mem.Pointer(&start))
	}
	s.key.Clear()
	return nil
}

// emit gives the result of each key.
func (s *slicing) emit(sums *index.Table, stamp *driver.Stamp) {
	out, accs := s.ctx.Out(), s.pair.Value
	room, unstamped := out.Room(), 0
	for slot := range sums.Slots() {
		acc := sums.Value(slot)
		if accs.Mutable() {
			// The result may share memory with the accumulator, which goes on changing.
			accs.Layout().Copy(s.scratch, acc)
			accs.Detach(s.scratch)
			acc = s.scratch
		}
		s.combiner.Extract(s.results.push(out, sums.Key(slot)), acc)
		unstamped++
		if unstamped == room {
			out.StampAll(unstamped, stamp)
			room, unstamped = out.Room(), 0
		}
	}
	if unstamped > 0 {
		out.StampAll(unstamped, stamp)
	}
}
