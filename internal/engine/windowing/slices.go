package windowing

import (
	"slices"

	"github.com/penstock-go/penstock/internal/engine/keytable"
	"github.com/penstock-go/penstock/sdk"
	"github.com/penstock-go/penstock/sdk/coder"
)

// Overlapping windows fire for every key at every slide, so a cell and a timer for each key would cost
// far more than the input does. Keys are dealt into shards, and a shard's keys travel, are saved and
// fire together. Both numbers are part of the format of saved state.
const (
	shards    = 128
	shardSeed = 0x736c69636573
)

// block is accumulators of one shard in one slice.
type block[K, A any] = sdk.KV[sdk.Slot, []sdk.KV[K, A]]

// packBlocks returns a packer that emits a block for each shard that has keys.
func packBlocks[K, A any](keys *coder.Coder[K]) packer[K, A, block[K, A]] {
	return func(accs *keytable.Table[K, A], stamp sdk.Stamp, out *sdk.Emitter[block[K, A]]) {
		var sizes [shards]int
		shardOf := make([]uint8, 0, accs.Len())
		for index := range accs.Indexes() {
			shard := keys.Hash(accs.Key(index), shardSeed) % shards
			shardOf = append(shardOf, uint8(shard))
			sizes[shard]++
		}
		var next [shards]int
		for shard := 1; shard < shards; shard++ {
			next[shard] = next[shard-1] + sizes[shard-1]
		}
		rows := make([]sdk.KV[K, A], accs.Len())
		for index := range accs.Indexes() {
			at := &next[shardOf[0]]
			rows[*at] = sdk.KV[K, A]{Key: *accs.Key(index), Value: *accs.Value(index)}
			*at, shardOf = *at+1, shardOf[1:]
		}
		for shard, end := range next {
			if sizes[shard] > 0 {
				out.EmitStamped(block[K, A]{Key: sdk.Slot(shard), Value: rows[end-sizes[shard] : end : end]}, stamp)
			}
		}
	}
}

// slice is what a shard keeps for one slice. A key can be in Rows more than once, after the first Compacted.
type slice[K, A any] struct {
	Rows      []sdk.KV[K, A]
	Compacted int
}

// slicing computes overlapping windows that fire once, from an accumulator for each key and slice.
type slicing[K, V, A, R any] struct {
	slicer   Slicer
	combiner sdk.Combiner[V, A, R]
	keys     *coder.Coder[K]
	accs     *coder.Coder[A]
	// slices are by their starts.
	slices *sdk.SortedMap[sdk.Time, slice[K, A]]
}

func fireSlices[K, V, A, R any](in sdk.PCollection[sdk.KV[K, V]], slicer Slicer, combiner sdk.Combiner[V, A, R], opts []sdk.Option) sdk.PCollection[sdk.KV[K, R]] {
	p := in.Pipeline()
	s := &slicing[K, V, A, R]{slicer, combiner, sdk.KeyCoderFor[K](p), sdk.CoderFor[A](p), sdk.NewSortedMap[sdk.Time, slice[K, A]](p, "slices")}
	blocks := foldLocallyWith(in, slicer, true, combiner, packBlocks[K, A](s.keys))
	return sdk.Keyed(blocks.WithWindows(sdk.Windows{}), s.add, s.fire, append(opts, s.slices)...)
}

func (s *slicing[K, V, A, R]) add(ctx *sdk.Context, shard *sdk.Key[sdk.Slot, totals[K, A]], rows []sdk.KV[K, A], _ *sdk.Emitter[sdk.KV[K, R]]) error {
	span := s.slicer.Slice(ctx.Time())
	// A late row waits until the windows that it has missed have fired.
	if ctx.Due() >= span.End && shard.Hold() {
		return nil
	}
	first, ok := s.slicer.FirstAfter(span.Start, ctx.Due())
	if !ok {
		return nil
	}
	if next, set := shard.Timer(0); !set || first.End-1 < next {
		shard.SetTimer(0, first.End-1)
	}
	entries := s.slices.Of(ctx)
	kept, _ := entries.Get(span.Start)
	shard.State().reopen(span.Start, kept.Rows)

	kept.Rows = slices.Grow(kept.Rows, len(rows))
	for i := range rows {
		kept.Rows = append(kept.Rows, sdk.KV[K, A]{Key: rows[i].Key, Value: s.accs.Clone(&rows[i].Value)})
	}
	if kept.Compacted == 0 {
		kept.Compacted = len(rows)
	} else if len(kept.Rows) > 2*kept.Compacted {
		s.compact(&kept)
	}
	entries.Put(span.Start, kept)
	return nil
}

// compact merges the rows of each key.
func (s *slicing[K, V, A, R]) compact(kept *slice[K, A]) {
	firsts, n := keytable.New[K, struct{}](s.keys), 0
	for i := range kept.Rows {
		if at := int(firsts.Insert(&kept.Rows[i].Key)); at < n {
			s.combiner.Merge(&kept.Rows[at].Value, kept.Rows[i].Value)
		} else {
			kept.Rows[n], n = kept.Rows[i], n+1
		}
	}
	kept.Rows, kept.Compacted = slices.Delete(kept.Rows, n, len(kept.Rows)), n
}

func (s *slicing[K, V, A, R]) fire(ctx *sdk.Context, shard *sdk.Key[sdk.Slot, totals[K, A]], timer sdk.Timer, out *sdk.Emitter[sdk.KV[K, R]]) error {
	sums, entries, end := shard.State(), s.slices.Of(ctx), timer.At+1
	if sums.keys == nil {
		*sums = newTotals(s.keys, s.combiner)
	}
	sums.extend(entries, end)

	oldest, _, _ := entries.First()
	window, _ := s.slicer.FirstAfter(oldest, timer.At)
	stamp := sdk.Stamp{Time: timer.At, Due: ctx.Due(), Window: window, Pane: sdk.Pane{Last: true}}
	for index := range sums.keys.Indexes() {
		result := s.combiner.Result(s.accs.Clone(&sums.keys.Value(index).acc))
		out.EmitStamped(sdk.KV[K, R]{Key: *sums.keys.Key(index), Value: result}, stamp)
	}

	for start, kept := range entries.All() {
		if next, ok := s.slicer.FirstAfter(start, end); ok {
			shard.SetTimer(0, next.End-1)
			return nil
		}
		sums.remove(start, kept.Rows)
		entries.Delete(start)
	}
	shard.Clear()
	return nil
}
