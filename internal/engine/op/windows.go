package op

import (
	"github.com/penstock-go/penstock/internal/engine/batch"
	"github.com/penstock-go/penstock/internal/engine/graph"
	"github.com/penstock-go/penstock/sdk/driver"
)

// AssignWindows returns in with each element in each of its windows. The primitives call it on
// their input. A late element is left out of those of its windows that have expired, and each time
// adds to the counter [MetricExpiredWindows].
func AssignWindows(in graph.Collection) graph.Collection {
	windowing := in.Windows().Windowing
	if windowing == nil || in.Windows().Assigned {
		return in
	}
	expired := NewLateness(in.Pipeline(), false)
	b := NewStep(in.Pipeline(), driver.ParDo, "AssignWindows", []graph.Option{graph.Note(windowing.String()), expired})
	b.AddInput(in)
	b.Windows.Assigned = true
	out := b.AddOutputOf(in.Type())
	b.finishParDo(func(*Context) (DoFn, error) {
		return DoFn{Process: (&assigner{windowing: windowing, expired: expired}).process}, nil
	})
	return out
}

// assigner copies rows into their windows, in one task.
type assigner struct {
	windowing graph.Windowing
	expired   *Lateness
	windows   []driver.Window
	// rows and frames are the copies that have not been emitted yet.
	rows   []int32
	frames []driver.Frame
}

func (a *assigner) process(ctx *Context, in *batch.Batch, out *Outlet) error {
	lateness, merging := a.windowing.Lateness(), a.windowing.Merging()
	for row := range in.Len() {
		times := in.Stamps().TimesAt(row)
		a.windows = a.windowing.Assign(times.Event, a.windows[:0])
		for _, w := range a.windows {
			if !merging && times.Due > graph.Expiry(w, lateness) {
				a.expired.Missed(ctx, 1)
				continue
			}
			a.rows, a.frames = append(a.rows, int32(row)), append(a.frames, driver.Frame{Window: w})
			if len(a.rows) < out.limit {
				continue
			}
			a.emit(in, out)
			if ctx.failure != nil || ctx.Err() != nil {
				return ctx.Err()
			}
		}
	}
	a.emit(in, out)
	return nil
}

func (a *assigner) emit(in *batch.Batch, out *Outlet) {
	out.rows.Gather(in, a.rows)
	out.stamps.Frames = append(out.stamps.Frames[:0], a.frames...)
	out.flush()
	a.rows, a.frames = a.rows[:0], a.frames[:0]
}
