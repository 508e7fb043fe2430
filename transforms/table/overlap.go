package table

import (
	"cmp"
	"slices"

	"github.com/penstock-go/penstock/internal/engine/windowing"
	"github.com/penstock-go/penstock/sdk"
	"github.com/penstock-go/penstock/sdk/coder"
	"github.com/penstock-go/penstock/transforms"
)

// sliceQueue is a key's slices, as a queue made of two stacks. A window then costs a few merges on average,
// however many slices it has and whether or not they can be subtracted.
type sliceQueue[A any] struct {
	// Slices are in order of their starts. Each of the first Summed also holds those after it among these.
	Slices []timed[group[A]]
	Summed int
	// Back holds the slices from Summed up to Taken. Those after that are in no window that has closed.
	Taken int
	Back  group[A]
}

// overlapper closes the overlapping windows of keys, in one task. Accumulators stay whole, so that they can merge.
type overlapper[T, K, A, R any] struct {
	closing
	accumulator[T, A, R]
	slicer  windowing.Slicer
	results *coder.Coder[R]
	whole   group[A]
	value   R
}

// overlapping gives the result of each window once, from the groups of slices.
func (w *windowQuery[T, K, A, R]) overlapping(groups sdk.PCollection[sdk.KV[Windowed[K], group[A]]], slicer windowing.Slicer, opts []sdk.Option) sdk.PCollection[change[sdk.KV[Windowed[K], R]]] {
	type output = change[sdk.KV[Windowed[K], R]]
	results := sdk.KeyCoderFor[R](groups.Pipeline())
	byKey := transforms.Map(groups, func(g sdk.KV[Windowed[K], group[A]]) sdk.KV[K, timed[group[A]]] {
		return sdk.KV[K, timed[group[A]]]{Key: g.Key.Key, Value: timed[group[A]]{g.Key.Window.Start, g.Value}}
	}, sdk.Named("ByKey"))
	return sdk.KeyedWith(byKey, func(*sdk.Context) (sdk.KeyedFn[K, timed[group[A]], sliceQueue[A], output], error) {
		o := &overlapper[T, K, A, R]{closing: w.closing, accumulator: w.open(), slicer: slicer, results: results}
		return sdk.KeyedFn[K, timed[group[A]], sliceQueue[A], output]{ProcessDue: o.apply, OnTimer: o.close}, nil
	}, opts...)
}

// absorb merges groups whose accumulators stay whole.
func (a *accumulator[T, A, R]) absorb(into, from *group[A]) {
	into.Rows += from.Rows
	a.merge(nil, &into.Acc, &from.Acc)
}

func (o *overlapper[T, K, A, R]) apply(ctx *sdk.Context, key *sdk.Key[K, sliceQueue[A]], due []timed[group[A]], _ *sdk.Emitter[change[sdk.KV[Windowed[K], R]]]) error {
	q := key.State()
	slices.SortFunc(due, func(a, b timed[group[A]]) int { return cmp.Compare(a.Time, b.Time) })
	for i := range due {
		at, changed := o.place(q, due[i].Time), &due[i].Value
		o.absorb(&q.Slices[at].Value, changed)
		// Only a change that has missed a window finds its slice in a stack.
		for earlier := 0; at < q.Summed && earlier < at; earlier++ {
			o.absorb(&q.Slices[earlier].Value, changed)
		}
		if q.Summed <= at && at < q.Taken {
			o.absorb(&q.Back, changed)
		}
	}
	next, _ := o.slicer.FirstAfter(o.clock.Load(q.Slices[0].Time), o.closedBy(ctx.Due()))
	key.SetTimer(0, o.lastTick(next.End-1))
	return nil
}

// place returns where the slice with a start is, and adds it if it is not there.
func (o *overlapper[T, K, A, R]) place(q *sliceQueue[A], start sdk.Time) int {
	at, found := slices.BinarySearchFunc(q.Slices, start, func(s timed[group[A]], t sdk.Time) int { return cmp.Compare(s.Time, t) })
	if found {
		return at
	}
	if q.Slices = slices.Insert(q.Slices, at, timed[group[A]]{Time: start}); at < q.Taken {
		q.Taken++
	}
	if at < q.Summed {
		q.Summed++
		o.absorb(&q.Slices[at].Value, &q.Slices[at+1].Value)
	}
	return at
}

func (o *overlapper[T, K, A, R]) close(ctx *sdk.Context, key *sdk.Key[K, sliceQueue[A]], _ sdk.Timer, out *sdk.Emitter[change[sdk.KV[Windowed[K], R]]]) error {
	q := key.State()
	for after := o.closedBy(ctx.Due()); ; {
		next, ok := o.dropUpTo(q, after)
		if !ok {
			key.Clear()
			return nil
		}
		if last := o.lastTick(next.End - 1); last > ctx.Due() {
			key.SetTimer(0, last)
			return nil
		}
		switch whole := o.sumUpTo(q, next.End); {
		case whole.Rows < 0:
			return errImpure
		case whole.Rows > 0:
			o.read(nil, o.results, &whole.Acc, &o.value)
			emitPairAs(out, Windowed[K]{next, key.Key()}, o.value, 1, o.resultStamp(ctx, next.End))
		}
		after = next.End
	}
}

// dropUpTo drops the slices whose windows all end by a time, and returns the next window of the rest.
func (o *overlapper[T, K, A, R]) dropUpTo(q *sliceQueue[A], end sdk.Time) (next sdk.Window, ok bool) {
	gone := 0
	for ; gone < len(q.Slices); gone++ {
		if next, ok = o.slicer.FirstAfter(o.clock.Load(q.Slices[gone].Time), end); ok {
			break
		}
	}
	clear(q.Slices[:gone])
	if q.Slices, q.Summed, q.Taken = q.Slices[gone:], q.Summed-gone, max(q.Taken-gone, 0); q.Summed < 0 {
		q.Summed, q.Back = q.Taken, group[A]{}
		for i := q.Summed - 2; i >= 0; i-- {
			o.absorb(&q.Slices[i].Value, &q.Slices[i+1].Value)
		}
	}
	return next, ok
}

// sumUpTo returns the merge of the slices that start before a time. It is valid until the next call.
func (o *overlapper[T, K, A, R]) sumUpTo(q *sliceQueue[A], end sdk.Time) *group[A] {
	for ; q.Taken < len(q.Slices) && o.clock.Load(q.Slices[q.Taken].Time) < end; q.Taken++ {
		o.absorb(&q.Back, &q.Slices[q.Taken].Value)
	}
	if q.Summed == 0 {
		return &q.Back
	}
	o.whole = group[A]{}
	o.absorb(&o.whole, &q.Slices[0].Value)
	o.absorb(&o.whole, &q.Back)
	return &o.whole
}
