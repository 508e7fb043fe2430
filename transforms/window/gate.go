package window

import (
	"errors"
	"fmt"
	"slices"

	"github.com/penstock-go/penstock/internal/engine/batch"
	"github.com/penstock-go/penstock/internal/engine/mem"
	"github.com/penstock-go/penstock/internal/engine/op"
	"github.com/penstock-go/penstock/internal/engine/windowing"
	"github.com/penstock-go/penstock/sdk"
	"github.com/penstock-go/penstock/sdk/driver"
)

var errNoEventTime = errors.New("an element has no event time, so it is in no window; give the source sdk.EventTime, " +
	"or use transforms.WithEventTime (the result of an aggregate over all of time has none either, nor has what a table holds before its first tick)")

// gate keeps out the rows that are too late. It leaves windows that follow from the time for a later
// step to assign.
type gate struct {
	windowing.Strategy
	assign     func(v mem.Pointer, t sdk.Time, dst []sdk.Window) []sdk.Window
	late       *op.Output
	lateness   *op.Lateness
	windowless op.Metric
	// rewindow says that rows carry windows that must go, and gaps that some times are in no window.
	rewindow, gaps, bounded bool
	windows                 []sdk.Window
}

func (g *gate) process(ctx *op.Context, in *batch.Batch, out *op.Outlet) error {
	if g.assign == nil && !g.rewindow && !g.gaps && (g.IsGlobal() || allPunctual(in.Stamps().Times)) {
		out.Forward(in)
		return nil
	}
	for i := range in.Len() {
		ctx.Select(i)
		v, stamp := in.Values().At(i), g.stamp(ctx)
		switch {
		case g.IsGlobal():
			emit(out, v, stamp)
		case g.isLeftOver(stamp):
			g.setAside(ctx, v, stamp)
		case g.assign != nil:
			if err := g.emitAssigned(ctx, v, stamp, out); err != nil {
				return err
			}
		case !hasTime(stamp.Time):
			return errNoEventTime
		case g.gaps && !g.hasWindowAfter(stamp.Time, stamp.Time):
			g.windowless.Cell(ctx).Add(1)
		case stamp.Due > stamp.Time && !g.hasWindowAfter(stamp.Time, stamp.Due.Add(-g.AllowedLateness)):
			g.setAside(ctx, v, stamp)
		default:
			emit(out, v, stamp)
		}
	}
	return nil
}

// stamp returns the stamp of the current element, without its old window.
func (g *gate) stamp(ctx *op.Context) sdk.Stamp {
	stamp := sdk.Stamp{Time: ctx.Time(), Due: ctx.Due(), Window: sdk.GlobalWindow(), Origin: ctx.Stamp().Origin}
	if g.bounded || stamp.Due < stamp.Time {
		// An earlier step's pane or timer may have made the row due later, but bounded input is never late.
		// EmitAt may have left it due earlier, within its old window.
		stamp.Due = stamp.Time
	}
	return stamp
}

// isLeftOver reports that a row is what the global window had left when the stream ended, which comes after every other window.
func (g *gate) isLeftOver(stamp sdk.Stamp) bool { return !g.bounded && stamp.Time >= sdk.MaxTime-1 }

func hasTime(t sdk.Time) bool { return t > sdk.MinTime && t < sdk.MaxTime-1 }

func allPunctual(all []driver.Times) bool {
	for _, times := range all {
		if times.Due > times.Event || !hasTime(times.Event) {
			return false
		}
	}
	return len(all) > 0
}

func emit(out *op.Outlet, v mem.Pointer, stamp sdk.Stamp) {
	out.PushCopy(v)
	out.Stamp(&stamp)
}

// hasWindowAfter reports whether a window that holds t ends after a time.
func (g *gate) hasWindowAfter(t, after sdk.Time) bool {
	_, ok := g.Assigner.(windowing.Slicer).FirstAfter(t, after)
	return ok
}

// assignWindows sets g.windows to those of v, and counts v if it has none.
func (g *gate) assignWindows(ctx *op.Context, v mem.Pointer, t sdk.Time) error {
	if !hasTime(t) {
		return errNoEventTime
	}
	g.windows = g.assign(v, t, g.windows[:0])
	for i, w := range g.windows {
		if w.Start > t || w.End <= t {
			return fmt.Errorf("%v: the window %v does not hold its element's time, %v", g.Assigner, w, t)
		}
		g.windows[i] = sdk.Window{Start: max(w.Start, sdk.MinTime), End: min(w.End, sdk.MaxTime)}
	}
	if len(g.windows) == 0 {
		g.windowless.Cell(ctx).Add(1)
	}
	return nil
}

func (g *gate) emitAssigned(ctx *op.Context, v mem.Pointer, stamp sdk.Stamp, out *op.Outlet) error {
	if err := g.assignWindows(ctx, v, stamp.Time); err != nil || len(g.windows) == 0 {
		return err
	}
	// A window that has expired may still merge with an open one of its key. With no key here, only the step that
	// merges can tell, and that cannot reach the output for late rows.
	if !g.Merging() || g.late != nil {
		g.windows = g.openWindows(ctx, g.windows, stamp.Due)
	}
	for _, w := range g.windows {
		emit(out, v, sdk.Stamp{Time: stamp.Time, Due: stamp.Due, Window: w, Origin: stamp.Origin})
	}
	if len(g.windows) == 0 {
		g.setAside(ctx, v, stamp)
	}
	return nil
}

// openWindows removes those of a row's windows that have expired when it is due, and counts them if others remain.
func (g *gate) openWindows(ctx *op.Context, windows []sdk.Window, due sdk.Time) []sdk.Window {
	open := slices.DeleteFunc(windows, func(w sdk.Window) bool { return due > g.Expiry(w) })
	if len(open) > 0 && len(open) < len(windows) {
		g.lateness.Missed(ctx, int64(len(windows)-len(open)))
	}
	return open
}

func (g *gate) setAside(ctx *op.Context, v mem.Pointer, stamp sdk.Stamp) {
	g.lateness.SetAside(ctx, 1)
	if g.late != nil {
		emit(g.late.Of(ctx), v, stamp)
	}
}
