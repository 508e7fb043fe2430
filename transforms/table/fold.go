package table

import (
	"slices"

	"github.com/penstock-go/penstock/internal/engine/keytable"
	"github.com/penstock-go/penstock/internal/engine/lineage"
	"github.com/penstock-go/penstock/internal/engine/timeline"
	"github.com/penstock-go/penstock/sdk"
	"github.com/penstock-go/penstock/sdk/coder"
)

const (
	// A task's fold passes everything on once it holds this many groups, or has taken this many rows
	// into accumulators that grow with them.
	maxFoldedGroups = 1 << 18
	maxFoldedRows   = 1 << 22
	maxSpareTicks   = 4
)

// group is the rows of one key, or a change to them.
type group[A any] struct {
	Rows int64
	Acc  A
}

// placer sets the key of a change, and returns the tick to apply it in, or false to leave it out.
type placer[T, K any] func(ctx *sdk.Context, c *change[T], key *K) (tick sdk.Time, ok bool)

// fold sums up the changes of each key and tick that one task sees, so that only those cross the exchange.
type fold[T, K, A any] struct {
	keys  *coder.Coder[K]
	place placer[T, K]
	add   func(*A, T, int64)
	// placed and indexes are the keys of the current batch, and their places in a table.
	placed  []K
	indexes []int32

	open         map[sdk.Time]*keytable.Table[K, group[A]]
	closing      timeline.Queue[*keytable.Table[K, group[A]]]
	spare        []*keytable.Table[K, group[A]]
	groups, rows int
}

func foldLocally[T, K, A, R any](t Table[T], open func() accumulator[T, A, R], newPlacer func() placer[T, K], opts ...sdk.Option) sdk.PCollection[sdk.KV[K, group[A]]] {
	keys := sdk.KeyCoderFor[K](t.Pipeline())
	groups := sdk.ParDoWith(t.changes, func(*sdk.Context) (sdk.DoFn[change[T], sdk.KV[K, group[A]]], error) {
		f := &fold[T, K, A]{keys: keys, place: newPlacer(), add: open().add, open: map[sdk.Time]*keytable.Table[K, group[A]]{}}
		return sdk.DoFn[change[T], sdk.KV[K, group[A]]]{ProcessBatch: f.process, OnWatermark: f.emitBefore, Flush: f.flush, Held: f.held}, nil
	}, append(opts, sdk.Named("Local"))...)
	lineage.KeepsOnly(groups, lineage.NoStamps)
	return groups
}

func (f *fold[T, K, A]) process(ctx *sdk.Context, in []change[T], out *sdk.Emitter[sdk.KV[K, group[A]]]) error {
	f.placed = slices.Grow(f.placed[:0], len(in))[:len(in)]
	first, current := 0, sdk.MinTime
	for i := range in {
		ctx.Select(i)
		tick, ok := f.place(ctx, &in[i], &f.placed[i])
		if !ok || tick != current {
			f.addRun(current, f.placed[first:i], in[first:i])
			first, current = i, tick
		}
		if !ok {
			first++
		}
	}
	f.addRun(current, f.placed[first:], in[first:])
	clear(f.placed)
	if f.rows += len(in); f.groups >= maxFoldedGroups || f.rows >= maxFoldedRows {
		return f.flush(ctx, out)
	}
	return nil
}

// addRun takes changes of one tick, with their keys.
func (f *fold[T, K, A]) addRun(tick sdk.Time, keys []K, changes []change[T]) {
	if len(keys) == 0 {
		return
	}
	groups := f.table(tick)
	f.groups -= groups.Len()
	f.indexes = keytable.InsertEach(groups, f.indexes, keys, func(key *K) *K { return key })
	f.groups += groups.Len()
	for i, index := range f.indexes {
		g := groups.Value(index)
		g.Rows += changes[i].Weight
		f.add(&g.Acc, changes[i].Row, changes[i].Weight)
	}
}

func (f *fold[T, K, A]) table(tick sdk.Time) *keytable.Table[K, group[A]] {
	groups := f.open[tick]
	if groups != nil {
		return groups
	}
	if last := len(f.spare) - 1; last >= 0 {
		groups, f.spare = f.spare[last], f.spare[:last]
	} else {
		groups = keytable.New[K, group[A]](f.keys)
	}
	f.open[tick] = groups
	f.closing.Add(tick, groups)
	return groups
}

func (f *fold[T, K, A]) emitBefore(_ *sdk.Context, watermark sdk.Time, out *sdk.Emitter[sdk.KV[K, group[A]]]) error {
	for f.closing.Len() > 0 && f.closing.Next() < watermark {
		bucket := f.closing.Pop()
		groups, stamp := bucket.Items[0], tickStamp(bucket.Time)
		for index := range groups.Indexes() {
			out.EmitStamped(sdk.KV[K, group[A]]{Key: *groups.Key(index), Value: *groups.Value(index)}, stamp)
		}
		f.groups -= groups.Len()
		if delete(f.open, bucket.Time); len(f.spare) < maxSpareTicks {
			groups.Reset()
			f.spare = append(f.spare, groups)
		}
		f.closing.Recycle(bucket)
	}
	return nil
}

func (f *fold[T, K, A]) flush(ctx *sdk.Context, out *sdk.Emitter[sdk.KV[K, group[A]]]) error {
	f.rows = 0
	return f.emitBefore(ctx, sdk.MaxTime+1, out)
}

func (f *fold[T, K, A]) held() (int, sdk.Time) { return f.groups, f.closing.Next() }
