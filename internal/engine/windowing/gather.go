package windowing

import (
	"github.com/penstock-go/penstock/internal/engine/lineage"
	"github.com/penstock-go/penstock/sdk"
)

// CanGather reports that [Gather] suits the windows: each fires once, when the watermark passes it, and no row has to
// be copied into several.
func (s Strategy) CanGather() bool {
	slicer, sliced := s.Assigner.(Slicer)
	return s.OnePane() && !s.Merging() && !s.IsGlobal() && (!sliced || !slicer.Overlaps())
}

// Gather calls a function on all the values of each key and window, which it must not keep. setup makes the function
// for each task. The rows wait together, for the end of their window, which costs much less than a list for each key.
func Gather[K, V, Out any](in sdk.PCollection[sdk.KV[K, V]], setup func(emit func(Out)) func(K, []V), opts []sdk.Option) sdk.PCollection[Out] {
	s, _ := Of(in)
	lateness := sdk.NewLateness(in.Pipeline(), false)
	opts = append(opts[:len(opts):len(opts)], lateness, sdk.Named("Gather"), sdk.Note(s.String()))
	gathered := sdk.KeyedWith(dueAtEnd(in, s), func(*sdk.Context) (sdk.KeyedFn[K, V, struct{}, Out], error) {
		var to *sdk.Emitter[Out]
		var stamp sdk.Stamp
		use := setup(func(result Out) { to.EmitStamped(result, stamp) })
		return sdk.KeyedFn[K, V, struct{}, Out]{ProcessDue: func(ctx *sdk.Context, key *sdk.Key[K, struct{}], values []V, out *sdk.Emitter[Out]) error {
			window, due := ctx.Window(), ctx.Due()
			to, stamp = out, sdk.Stamp{Time: ResultTime(window, due), Due: due, Window: window, Pane: sdk.Pane{Last: true}}
			if due > LastOnTime(window) {
				// A step after window.Into has delayed these values, so they are apart from the rest of their window.
				stamp.Pane = sdk.Pane{Timing: sdk.Late}
				lateness.Missed(ctx, int64(len(values)))
			}
			use(key.Key(), values)
			return nil
		}}, nil
	}, opts...)
	lineage.Retimes(gathered)
	return gathered.WithWindows(s.Downstream())
}

// dueAtEnd puts each row in its window, and makes it due when that ends.
func dueAtEnd[T any](in sdk.PCollection[T], s Strategy) sdk.PCollection[T] {
	slicer, sliced := s.Assigner.(Slicer)
	if !sliced {
		in = sdk.AssignWindows(in)
	}
	assigned, bounded := in.Windows().Assigned, in.Bounded()
	return sdk.ParDoWith(in.WithWindows(sdk.Windows{}), func(*sdk.Context) (sdk.DoFn[T, T], error) {
		var window sdk.Window
		return sdk.DoFn[T, T]{ProcessBatch: func(ctx *sdk.Context, rows []T, out *sdk.Emitter[T]) error {
			for i := range rows {
				ctx.Select(i)
				t := ctx.Time()
				if assigned {
					window = ctx.Window()
				} else if t < window.Start || t >= window.End {
					window = slicer.Slice(t)
				}
				due := LastOnTime(window)
				if !bounded {
					due = max(due, ctx.Due())
				}
				out.EmitStamped(rows[i], sdk.Stamp{Time: t, Due: due, Window: window})
			}
			return nil
		}}, nil
	}, sdk.Named("Wait")).WithWindows(sdk.Windows{Windowing: s, Assigned: true})
}
