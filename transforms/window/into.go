package window

import (
	"errors"
	"fmt"
	"reflect"
	"slices"
	"time"

	"github.com/penstock-go/penstock/internal/engine/lineage"
	"github.com/penstock-go/penstock/internal/engine/windowing"
	"github.com/penstock-go/penstock/sdk"
)

type accumulating bool

func (accumulating) OptionName() string { return "Accumulating" }

// Accumulating makes each pane cover all of its window's rows so far, and the pane on time come even
// with no new rows. By default a pane covers the rows since the one before, and is never empty.
func Accumulating() sdk.Option { return accumulating(true) }

type allowedLateness time.Duration

func (allowedLateness) OptionName() string { return "AllowedLateness" }

// AllowedLateness keeps a window open for d after the watermark has passed its end. The default is 0.
func AllowedLateness(d time.Duration) sdk.Option { return allowedLateness(d) }

type lateRows struct {
	output sdk.Option
	of     reflect.Type
	// pairs is a pairsGate of that type.
	pairs any
}

func (lateRows) OptionName() string { return "LateRows" }

// LateRows sends the rows that are too late for all their windows to an output, with no window.
//
// With windows that merge, give [Into] [sdk.KV] pairs that have the key of the sessions. The output then gets only the rows that are
// too late for the session that they join or make, once the watermark has passed their due time. Of other elements, and of
// pairs that may be filtered or get another key before they are grouped, it gets each one whose own window has expired.
func LateRows[T any](output *sdk.Output[T]) sdk.Option {
	return lateRows{output, reflect.TypeFor[T](), pairsGate[T](gatePairs[T])}
}

// Into puts each element of in into windows by its event time, in place of those that it was in.
// It takes a [Trigger], [Accumulating], [AllowedLateness] and [LateRows] as options.
// An element with no event time fails the run.
func Into[T any](in sdk.PCollection[T], windows Windows, opts ...sdk.Option) sdk.PCollection[T] {
	p := in.Pipeline()
	in = sdk.AssignWindows(in)
	strategy, opts, err := windows.strategy(p, opts)
	g := gate[T]{Strategy: strategy, rewindow: in.Windows().Windowing != nil, bounded: in.Bounded()}
	if sliding, ok := strategy.Assigner.(windowing.Sliding); ok {
		g.gaps = sliding.Period > sliding.Size
	}
	g.windowless = sdk.NewCounter(p, sdk.MetricWindowlessRows)
	if err == nil {
		g.assign, err = assignerFor[T](windows.assign)
	}
	late, opts := sdk.TakeOption(opts, lateRows{})
	g.lateness = sdk.NewLateness(p, late.output != nil || strategy.AllowedLateness > 0)
	if err == nil && !g.IsGlobal() {
		opts = append(opts, g.lateness)
	}
	if late.output != nil {
		if g.late, _ = late.output.(*sdk.Output[T]); g.late == nil {
			err = errors.Join(err, fmt.Errorf("the output of LateRows is of %v, and the collection has %v", late.of, reflect.TypeFor[T]()))
		}
	}
	if err != nil {
		p.Errorf("window.Into: %w", err)
		// Any valid windows will do, so that the steps after this one report only their own mistakes.
		g.Strategy = windowing.Strategy{Assigner: windowing.Preassigned("invalid windows")}
	}
	if slicer, sliced := g.Assigner.(windowing.Slicer); sliced && !g.IsGlobal() {
		lineage.NeedSlices(in, slicer.Slice)
	} else if err == nil && !g.IsGlobal() {
		lineage.NeedTimes(in, g.Assigner.String())
	}
	in, opts = in.WithWindows(sdk.Windows{}), append(opts, sdk.Kind("Window"), sdk.Note(g.String()))
	if g.late != nil && g.Merging() && !g.bounded {
		if out, ok := late.pairs.(pairsGate[T])(in, g, opts); ok {
			return out.WithWindows(sdk.Windows{Windowing: g.Strategy, Assigned: true})
		}
	}
	if late.output != nil {
		opts = append(opts, late.output)
	}
	out := sdk.ParDoWith(in, func(*sdk.Context) (sdk.DoFn[T, T], error) {
		task := g
		return sdk.DoFn[T, T]{ProcessBatch: task.process}, nil
	}, opts...)
	if g.IsGlobal() && g.Trigger.WaitsForWatermark() {
		return out
	}
	return out.WithWindows(sdk.Windows{Windowing: g.Strategy, Assigned: g.assign != nil || g.IsGlobal()})
}

func (w Windows) strategy(p *sdk.Pipeline, opts []sdk.Option) (s windowing.Strategy, rest []sdk.Option, err error) {
	triggers, opts := sdk.TakeOptions[Trigger](opts)
	accumulate, opts := sdk.TakeOption(opts, accumulating(false))
	lateness, opts := sdk.TakeOption(opts, allowedLateness(0))
	if w.resolve == nil {
		return s, opts, errors.New("the windows are the zero value; use a function such as window.Fixed")
	}
	s, err = w.resolve(p, w.offset)
	s.Accumulating, s.AllowedLateness = bool(accumulate), time.Duration(lateness).Truncate(time.Millisecond)
	switch {
	case err != nil:
	case w.offset != 0 && !w.periodic:
		err = errors.New("only fixed, sliding and cumulating windows take an offset")
	case lateness < 0:
		err = fmt.Errorf("the allowed lateness is %v, and must not be negative", time.Duration(lateness))
	case len(triggers) > 1:
		err = errors.New("there are several triggers; join them with window.Any or window.All")
	case len(triggers) == 1 && s.Ordered:
		err = errors.New("count windows take no trigger; use window.Global with window.Every")
	case len(triggers) == 1:
		s.Trigger = triggers[0].trigger
		err = s.Trigger.Validate()
	}
	return s, opts, err
}

var errNoEventTime = errors.New("an element has no event time, so it is in no window; give the source sdk.EventTime, " +
	"or use transforms.WithEventTime (the result of an aggregate over all of time has none either, nor has what a table holds before its first tick)")

// gate keeps out the rows that are too late. It leaves windows that follow from the time for a later
// step to assign.
type gate[T any] struct {
	windowing.Strategy
	assign     assignFunc[T]
	late       *sdk.Output[T]
	lateness   *sdk.Lateness
	windowless sdk.Counter
	// rewindow says that rows carry windows that must go, and gaps that some times are in no window.
	rewindow, gaps, bounded bool
	windows                 []sdk.Window
}

func (g *gate[T]) process(ctx *sdk.Context, in []T, out *sdk.Emitter[T]) error {
	if g.assign == nil && !g.rewindow && !g.gaps && (g.IsGlobal() || allPunctual(ctx, len(in))) {
		copy(out.OneEach(len(in)), in)
		return nil
	}
	for i, v := range in {
		ctx.Select(i)
		stamp := g.stamp(ctx)
		switch {
		case g.IsGlobal():
			out.EmitStamped(v, stamp)
		case g.isLeftOver(stamp):
			g.setAside(ctx, v, stamp)
		case g.assign != nil:
			if err := g.emitAssigned(ctx, v, stamp, out); err != nil {
				return err
			}
		case !hasTime(stamp.Time):
			return errNoEventTime
		case g.gaps && !g.hasWindowAfter(stamp.Time, stamp.Time):
			g.windowless.Add(ctx, 1)
		case stamp.Due > stamp.Time && !g.hasWindowAfter(stamp.Time, stamp.Due.Add(-g.AllowedLateness)):
			g.setAside(ctx, v, stamp)
		default:
			out.EmitStamped(v, stamp)
		}
	}
	return nil
}

// stamp returns that of the current element, out of its old window.
func (g *gate[T]) stamp(ctx *sdk.Context) sdk.Stamp {
	stamp := sdk.Stamp{Time: ctx.Time(), Due: ctx.Due(), Window: sdk.GlobalWindow(), Origin: ctx.Stamp().Origin}
	if g.bounded || stamp.Due < stamp.Time {
		// An earlier step's pane or timer may have made the row due later, but bounded input is never late.
		// EmitAt may have left it due earlier, within its old window.
		stamp.Due = stamp.Time
	}
	return stamp
}

// isLeftOver reports that a row is what the global window had left when the stream ended, which comes after every other window.
func (g *gate[T]) isLeftOver(stamp sdk.Stamp) bool { return !g.bounded && stamp.Time >= sdk.MaxTime-1 }

func hasTime(t sdk.Time) bool { return t > sdk.MinTime && t < sdk.MaxTime-1 }

func allPunctual(ctx *sdk.Context, rows int) bool {
	for i := range rows {
		if ctx.Select(i); ctx.Due() > ctx.Time() || !hasTime(ctx.Time()) {
			return false
		}
	}
	return true
}

// hasWindowAfter reports whether a window that holds t ends after a time.
func (g *gate[T]) hasWindowAfter(t, after sdk.Time) bool {
	_, ok := g.Assigner.(windowing.Slicer).FirstAfter(t, after)
	return ok
}

// assignWindows sets g.windows to those of v, and counts v if it has none.
func (g *gate[T]) assignWindows(ctx *sdk.Context, v T, t sdk.Time) error {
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
		g.windowless.Add(ctx, 1)
	}
	return nil
}

func (g *gate[T]) emitAssigned(ctx *sdk.Context, v T, stamp sdk.Stamp, out *sdk.Emitter[T]) error {
	if err := g.assignWindows(ctx, v, stamp.Time); err != nil || len(g.windows) == 0 {
		return err
	}
	// A window that has expired may still merge with an open one of its key. With no key here, only the step that
	// merges can tell, and that cannot reach the output for late rows.
	if !g.Merging() || g.late != nil {
		g.windows = g.openWindows(ctx, g.windows, stamp.Due)
	}
	for _, w := range g.windows {
		out.EmitStamped(v, sdk.Stamp{Time: stamp.Time, Due: stamp.Due, Window: w, Origin: stamp.Origin})
	}
	if len(g.windows) == 0 {
		g.setAside(ctx, v, stamp)
	}
	return nil
}

// openWindows removes those of a row's windows that have expired when it is due, and counts them if others remain.
func (g *gate[T]) openWindows(ctx *sdk.Context, windows []sdk.Window, due sdk.Time) []sdk.Window {
	open := slices.DeleteFunc(windows, func(w sdk.Window) bool { return due > g.Expiry(w) })
	if len(open) > 0 && len(open) < len(windows) {
		g.lateness.Missed(ctx, int64(len(windows)-len(open)))
	}
	return open
}

func (g *gate[T]) setAside(ctx *sdk.Context, v T, stamp sdk.Stamp) {
	g.lateness.SetAside(ctx, 1)
	if g.late != nil {
		g.late.Emitter(ctx).EmitStamped(v, stamp)
	}
}
