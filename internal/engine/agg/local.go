package agg

import (
	"github.com/penstock-go/penstock/internal/engine/batch"
	"github.com/penstock-go/penstock/internal/engine/graph"
	"github.com/penstock-go/penstock/internal/engine/index"
	"github.com/penstock-go/penstock/internal/engine/mem"
	"github.com/penstock-go/penstock/internal/engine/op"
	"github.com/penstock-go/penstock/internal/engine/windowing"
	"github.com/penstock-go/penstock/sdk/driver"
)

// foldWhole returns accumulators of the pairs of a bounded collection that has no windows.
func foldWhole(in graph.Collection, c Combiner) graph.Collection {
	pair, accs := in.KeyOnly(), in.Pipeline().Type(c.Acc)
	all := Bucket{driver.MinTime, driver.MinTime, driver.GlobalWindow()}
	return op.ParDo(in, mem.PairOf(pair.Key.Go(), c.Acc), []graph.Option{graph.Named("Local")}, func(ctx *op.Context) (op.DoFn, error) {
		partials := NewPartials(pair.Key, accs, ctx.Out())
		fn := partials.DoFn(func(_ *op.Context, in *batch.Batch) {
			c.Add(partials.Accumulators(all, in.Values()), in.Values().Field(pair.ValueAt))
		})
		fn.Held, fn.Flush = nil, func() error {
			// The input has most likely ended, and the merge needs the memory.
			defer func() { partials.spare = nil }()
			return partials.flush()
		}
		return fn, nil
	})
}

// sliceFold folds the rows of each key and slice that one task sees, until the watermark passes the slice.
type sliceFold struct {
	pair graph.Pair
	add  func(accs []mem.Pointer, values mem.View)
	// slicer is nil if rows carry their windows, which then serve as slices.
	slicer windowing.Slicer
	// framed says that the output is to carry its slice as its window.
	framed bool
	// missed, if set, counts the windows that late rows miss, where no later step assigns windows and would.
	missed *op.Lateness

	partials *Partials
	// recent are the last two slices that rows were in.
	recent [2]driver.Window
	// single takes one late row at a time.
	single *index.Table
}

// foldSlices returns accumulators of in's rows. Each has a time within its slice. Late rows stay apart, since each has
// its own due time. With sharded, the accumulators of a slice travel in one block for each shard.
func foldSlices(in graph.Collection, slicer windowing.Slicer, c Combiner, sharded bool) graph.Collection {
	p, windows := in.Pipeline(), in.Windows()
	shared := sliceFold{pair: in.KeyOnly(), add: c.Add, slicer: slicer, framed: slicer == nil || !slicer.Overlaps()}
	windows.Assigned = shared.framed
	accs, out, opts := p.Type(c.Acc), mem.PairOf(shared.pair.Key.Go(), c.Acc), []graph.Option{graph.Named("Local")}
	pairs := mem.LayoutOf(out)
	if sharded {
		shared.missed = op.NewLateness(p, false)
		out, opts = blockOf(out), append(opts, shared.missed)
	}
	return op.ParDo(in.Unwindowed(), out, opts, func(ctx *op.Context) (op.DoFn, error) {
		f := shared
		f.partials = NewPartials(f.pair.Key, accs, ctx.Out())
		f.single = f.partials.shape.NewTable()
		if sharded {
			f.partials.emit = (&sharder{keys: f.pair.Key, pairs: pairs, out: ctx.Out()}).emit
		}
		return f.partials.DoFn(f.fold), nil
	}).WithWindows(windows)
}

func (f *sliceFold) fold(ctx *op.Context, in *batch.Batch) {
	stamps := in.Stamps()
	for start, end := 0, 0; start < in.Len(); start = end {
		times, span := stamps.TimesAt(start), f.sliceOf(stamps, start)
		if times.Due > windowing.LastOnTime(span) {
			ctx.Select(start)
			f.passLate(ctx, in.Values().At(start), span)
			end++
			continue
		}
		end = f.endOfRun(stamps, span, start+1, in.Len())
		pairs := in.Values().Range(start, end)
		f.add(f.partials.Accumulators(f.bucket(span.Start, windowing.LastOnTime(span), span), pairs), pairs.Field(f.pair.ValueAt))
	}
}

// endOfRun returns the first row, from one on, that is not on time in a slice.
func (f *sliceFold) endOfRun(stamps *driver.Stamps, span driver.Window, row, rows int) int {
	for ; row < rows; row++ {
		if t := stamps.TimesAt(row); t.Event < span.Start || max(t.Event, t.Due) >= span.End || f.slicer == nil && stamps.FrameAt(row).Window != span {
			break
		}
	}
	return row
}

func (f *sliceFold) sliceOf(stamps *driver.Stamps, row int) driver.Window {
	if f.slicer == nil {
		return stamps.FrameAt(row).Window
	}
	t := stamps.TimesAt(row).Event
	for _, span := range f.recent {
		if span.Start <= t && t < span.End {
			return span
		}
	}
	f.recent = [2]driver.Window{f.slicer.Slice(t), f.recent[0]}
	return f.recent[0]
}

func (f *sliceFold) bucket(t, due driver.Time, span driver.Window) Bucket {
	if !f.framed {
		span = driver.GlobalWindow()
	}
	return Bucket{t, due, span}
}

func (f *sliceFold) passLate(ctx *op.Context, pair mem.Pointer, span driver.Window) {
	t, due := ctx.Time(), ctx.Due()
	if f.missed != nil {
		for w, ok := f.slicer.FirstAfter(t, t); ok && w.End <= due; w, ok = f.slicer.FirstAfter(t, w.End) {
			f.missed.Missed(ctx, 1)
		}
	}
	f.add([]mem.Pointer{f.single.Value(f.single.Insert(pair))}, mem.One(f.pair.ValueOf(pair)))
	f.partials.emit(f.single, f.bucket(t, due, span).stamp())
	f.single.Reset()
}

// accumulateEach makes an accumulator of each row, for triggers that have to see rows one by one.
func accumulateEach(in graph.Collection, c Combiner) graph.Collection {
	pair := in.KeyOnly()
	out := mem.PairOf(pair.Key.Go(), c.Acc)
	accAt := out.Field(1).Offset
	return op.ParDo(in, out, []graph.Option{graph.Named("Local"), graph.KeepsKeys{}, graph.PassesWindows{}}, func(*op.Context) (op.DoFn, error) {
		var accs []mem.Pointer
		return op.DoFn{Process: func(_ *op.Context, in *batch.Batch, out *op.Outlet) error {
			results := out.OneEach(in.Len()).Values()
			pair.Key.Layout().CopyEach(results, in.Values())
			accs = accs[:0]
			for i := range results.Len() {
				accs = append(accs, mem.Add(results.At(i), accAt))
			}
			c.Add(accs, in.Values().Field(pair.ValueAt))
			return nil
		}}, nil
	})
}
