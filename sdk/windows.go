package sdk

import (
	"time"

	"github.com/penstock-go/penstock/sdk/driver"
)

// Windowing is the little that the kernel knows of how a collection is windowed. Package
// transforms/window implements it.
type Windowing interface {
	// Assign appends the windows that hold t.
	Assign(t Time, dst []Window) []Window
	// Merging reports that windows are provisional until they have been merged by key.
	Merging() bool
	// Merge returns the window that two windows of one key become, if they merge.
	Merge(a, b Window) (merged Window, ok bool)
	// MergesByOverlap reports that windows merge exactly when they overlap, so only neighbours need be tried.
	MergesByOverlap() bool
	// Merged returns the windowing of elements whose windows have been merged and are final.
	Merged() Windowing
	// Lateness is how long a window takes rows after the watermark has passed its end.
	Lateness() time.Duration
	// String describes the windowing. Collections can be flattened if their descriptions are equal.
	String() string
}

// Windows describes the windows of a collection. It is for authors of transforms.
type Windows struct {
	// Windowing is nil for a collection that is not windowed.
	Windowing Windowing
	// Assigned says that each element carries its window. Assignment is put off until a step can
	// see windows, so that an aggregate over overlapping windows need not copy its input.
	Assigned bool
}

func (w Windows) describe() string {
	if w.Windowing == nil {
		return "no windows"
	}
	return w.Windowing.String()
}

// Windows returns the description of c's windows.
func (c PCollection[T]) Windows() Windows { return c.windows }

// WithWindows returns the same elements under another description, and adds no step. With the zero
// Windows, steps neither assign windows nor keep them apart, and stamps pass through untouched.
func (c PCollection[T]) WithWindows(w Windows) PCollection[T] {
	c.windows = w
	return c
}

// expiry returns the last due time at which a window takes rows.
func expiry(w Window, lateness time.Duration) Time {
	if w.IsGlobal() {
		return MaxTime
	}
	return min(w.End.Add(lateness)-1, MaxTime)
}

// AssignWindows returns in with each element in each of its windows. The primitives call it on
// their input. A late element is left out of those of its windows that have expired, and each time
// adds to the counter MetricExpiredWindows.
func AssignWindows[T any](in PCollection[T]) PCollection[T] {
	windowing := in.windows.Windowing
	if windowing == nil || in.windows.Assigned {
		return in
	}
	return PCollection[T]{p: in.p, edge: assignWindows(in.p, in.edge, windowing), windows: Windows{Windowing: windowing, Assigned: true}}
}

func assignWindows(p *Pipeline, in *driver.Collection, windowing Windowing) *driver.Collection {
	expired, lateness, merging := NewLateness(p, false), windowing.Lateness(), windowing.Merging()
	b := newStep(p, driver.ParDo, "AssignWindows", []Option{Note(windowing.String()), expired})
	b.addEdge(p, in, Windows{})
	edge := b.newEdge(in.Type, in.Schema, in.NewBatch)
	edge.Upgrade = in.Upgrade
	b.finishParDo(func(ctx *Context) func() (parDoCode, error) {
		out := new(outlet)
		out.open(ctx, 0)
		var assigned []Window
		var rows []int32
		var frames []driver.Frame
		emit := func(in driver.Batch) {
			out.rows.Gather(in, rows)
			out.stamps.Frames = append(out.stamps.Frames[:0], frames...)
			out.flush()
			rows, frames = rows[:0], frames[:0]
		}
		process := func(in driver.Batch) error {
			for row := range in.Len() {
				times := ctx.stamps.TimesAt(row)
				assigned = windowing.Assign(times.Event, assigned[:0])
				for _, w := range assigned {
					if !merging && times.Due > expiry(w, lateness) {
						expired.Missed(ctx, 1)
					} else if rows, frames = append(rows, int32(row)), append(frames, driver.Frame{Window: w}); len(rows) >= out.limit {
						if emit(in); ctx.failure != nil || ctx.Err() != nil {
							return ctx.Err()
						}
					}
				}
			}
			if len(rows) > 0 {
				emit(in)
			}
			return nil
		}
		return func() (parDoCode, error) { return parDoCode{process: process}, nil }
	})
	return edge
}
