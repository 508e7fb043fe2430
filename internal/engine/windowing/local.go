package windowing

import (
	"github.com/penstock-go/penstock/internal/engine/keytable"
	"github.com/penstock-go/penstock/internal/engine/timeline"
	"github.com/penstock-go/penstock/sdk"
	"github.com/penstock-go/penstock/sdk/coder"
)

const (
	// A local fold passes everything on once it holds this many accumulators or slices.
	maxLocalAccs   = 1 << 18
	maxLocalSlices = 1 << 12
	maxSpareSlices = 4
	// minRun is the fewest rows that are worth looking up together.
	minRun = 16
)

type localSlice[K, A any] struct {
	span sdk.Window
	accs *keytable.Table[K, A]
}

// packer emits the accumulators of a slice.
type packer[K, A, Out any] func(accs *keytable.Table[K, A], stamp sdk.Stamp, out *sdk.Emitter[Out])

func packEach[K, A any](accs *keytable.Table[K, A], stamp sdk.Stamp, out *sdk.Emitter[sdk.KV[K, A]]) {
	for index := range accs.Indexes() {
		out.EmitStamped(sdk.KV[K, A]{Key: *accs.Key(index), Value: *accs.Value(index)}, stamp)
	}
}

// localFold folds the rows of each key and slice that one task sees, until the watermark passes the slice.
type localFold[K, V, A, Out any] struct {
	keys *coder.Coder[K]
	add  func(*A, V)
	pack packer[K, A, Out]
	// slicer is nil if rows carry their windows, which then serve as slices.
	slicer Slicer
	// framed says that the output is to carry its slice as its window.
	framed bool
	// missed, if set, counts the windows that late rows miss, where no later step assigns windows and would.
	missed *sdk.Lateness

	open    map[sdk.Window]*localSlice[K, A]
	closing timeline.Queue[*localSlice[K, A]]
	// recent are the last two slices used, which is all that disorder around a boundary needs.
	recent [2]*localSlice[K, A]
	spare  []*localSlice[K, A]
	// budget falls by one for each row, and the accumulators are counted when it has run out.
	budget int
	// single takes one late row at a time.
	single  *keytable.Table[K, A]
	indexes []int32
}

// foldLocally returns accumulators of in's rows. Each has a time within its slice. Late rows stay apart,
// since each has its own due time.
func foldLocally[K, V, A, R any](in sdk.PCollection[sdk.KV[K, V]], slicer Slicer, combiner sdk.Combiner[V, A, R]) sdk.PCollection[sdk.KV[K, A]] {
	return foldLocallyWith(in, slicer, false, combiner, packEach[K, A])
}

func foldLocallyWith[K, V, A, R, Out any](in sdk.PCollection[sdk.KV[K, V]], slicer Slicer, countMissed bool, combiner sdk.Combiner[V, A, R], pack packer[K, A, Out]) sdk.PCollection[Out] {
	p, windows := in.Pipeline(), in.Windows()
	shared := localFold[K, V, A, Out]{keys: sdk.KeyCoderFor[K](p), add: combiner.Add, pack: pack, slicer: slicer, budget: maxLocalAccs}
	shared.framed = slicer == nil || !slicer.Overlaps()
	windows.Assigned = shared.framed
	opts := []sdk.Option{sdk.Named("Local")}
	if countMissed {
		shared.missed = sdk.NewLateness(p, false)
		opts = append(opts, shared.missed)
	}
	return sdk.ParDoWith(in.WithWindows(sdk.Windows{}), func(*sdk.Context) (sdk.DoFn[sdk.KV[K, V], Out], error) {
		f := shared
		f.open, f.single = map[sdk.Window]*localSlice[K, A]{}, keytable.New[K, A](f.keys)
		return sdk.DoFn[sdk.KV[K, V], Out]{ProcessBatch: f.process, OnWatermark: f.emitBefore, Flush: f.flush, Held: f.held}, nil
	}, opts...).WithWindows(windows)
}

func (f *localFold[K, V, A, Out]) process(ctx *sdk.Context, in []sdk.KV[K, V], out *sdk.Emitter[Out]) error {
	for i := 0; i < len(in); {
		ctx.Select(i)
		span := f.sliceOf(ctx)
		if ctx.Due() > LastOnTime(span) {
			f.passLate(ctx, &in[i], span, out)
			i++
			continue
		}
		end := f.endOfRun(ctx, span, i+1, len(in))
		f.fold(f.table(span), in[i:end])
		i = end
	}
	if f.budget -= len(in); f.budget <= 0 {
		accs, _ := f.held()
		f.budget = maxLocalAccs - accs
	}
	if len(f.open) >= maxLocalSlices || f.budget <= 0 {
		return f.flush(ctx, out)
	}
	return nil
}

// endOfRun returns the first row, from one on, that is not on time in a slice.
func (f *localFold[K, V, A, Out]) endOfRun(ctx *sdk.Context, span sdk.Window, row, rows int) int {
	for ; row < rows; row++ {
		ctx.Select(row)
		if t := ctx.Time(); t < span.Start || max(t, ctx.Due()) >= span.End || f.slicer == nil && ctx.Window() != span {
			break
		}
	}
	return row
}

func (f *localFold[K, V, A, Out]) fold(accs *keytable.Table[K, A], rows []sdk.KV[K, V]) {
	if len(rows) < minRun {
		for i := range rows {
			f.add(accs.Value(accs.Insert(&rows[i].Key)), rows[i].Value)
		}
		return
	}
	f.indexes = keytable.InsertEach(accs, f.indexes, rows, func(row *sdk.KV[K, V]) *K { return &row.Key })
	for i, index := range f.indexes {
		f.add(accs.Value(index), rows[i].Value)
	}
}

func (f *localFold[K, V, A, Out]) sliceOf(ctx *sdk.Context) sdk.Window {
	if f.slicer == nil {
		return ctx.Window()
	}
	t := ctx.Time()
	for _, slice := range f.recent {
		if slice != nil && slice.span.Start <= t && t < slice.span.End {
			return slice.span
		}
	}
	return f.slicer.Slice(t)
}

func (f *localFold[K, V, A, Out]) table(span sdk.Window) *keytable.Table[K, A] {
	for _, slice := range f.recent {
		if slice != nil && slice.span == span {
			return slice.accs
		}
	}
	slice := f.open[span]
	if slice == nil {
		if last := len(f.spare) - 1; last >= 0 {
			slice, f.spare = f.spare[last], f.spare[:last]
		} else {
			slice = &localSlice[K, A]{accs: keytable.New[K, A](f.keys)}
		}
		slice.span, f.open[span] = span, slice
		f.closing.Add(LastOnTime(span), slice)
	}
	f.recent = [2]*localSlice[K, A]{slice, f.recent[0]}
	return slice.accs
}

func (f *localFold[K, V, A, Out]) stamp(t, due sdk.Time, span sdk.Window) sdk.Stamp {
	if !f.framed {
		span = sdk.GlobalWindow()
	}
	return sdk.Stamp{Time: t, Due: due, Window: span}
}

func (f *localFold[K, V, A, Out]) passLate(ctx *sdk.Context, row *sdk.KV[K, V], span sdk.Window, out *sdk.Emitter[Out]) {
	t, due := ctx.Time(), ctx.Due()
	if f.missed != nil {
		for w, ok := f.slicer.FirstAfter(t, t); ok && w.End <= due; w, ok = f.slicer.FirstAfter(t, w.End) {
			f.missed.Missed(ctx, 1)
		}
	}
	f.add(f.single.Value(f.single.Insert(&row.Key)), row.Value)
	f.pack(f.single, f.stamp(t, due, span), out)
	f.single.Reset()
}

func (f *localFold[K, V, A, Out]) emitBefore(_ *sdk.Context, watermark sdk.Time, out *sdk.Emitter[Out]) error {
	for f.closing.Len() > 0 && f.closing.Next() < watermark {
		bucket := f.closing.Pop()
		for _, slice := range bucket.Items {
			f.pack(slice.accs, f.stamp(slice.span.Start, bucket.Time, slice.span), out)
			if delete(f.open, slice.span); len(f.spare) < maxSpareSlices {
				slice.accs.Reset()
				f.spare = append(f.spare, slice)
			}
		}
		f.closing.Recycle(bucket)
		f.recent = [2]*localSlice[K, A]{}
	}
	return nil
}

func (f *localFold[K, V, A, Out]) flush(ctx *sdk.Context, out *sdk.Emitter[Out]) error {
	f.budget = maxLocalAccs
	return f.emitBefore(ctx, 2*sdk.MaxTime, out)
}

func (f *localFold[K, V, A, Out]) held() (accs int, due sdk.Time) {
	for _, slice := range f.open {
		accs += slice.accs.Len()
	}
	return accs, f.closing.Next()
}
