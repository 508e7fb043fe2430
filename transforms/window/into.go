package window

import (
	"errors"
	"fmt"
	"time"

	"github.com/penstock-go/penstock/internal/engine/graph"
	"github.com/penstock-go/penstock/internal/engine/lineage"
	"github.com/penstock-go/penstock/internal/engine/op"
	"github.com/penstock-go/penstock/internal/engine/windowing"
	"github.com/penstock-go/penstock/sdk"
	"github.com/penstock-go/penstock/sdk/driver"
)

type accumulating bool

func (accumulating) OptionName() string { return "Accumulating" }

// Accumulating makes each pane cover all of its window's rows so far, and the pane on time come even
// with no new rows. By default a pane covers the rows since the one before, and is never empty.
func Accumulating() sdk.Option { return accumulating(true) }

// AllowedLateness keeps a window open for d after the watermark has passed its end. The default is 0.
// It is the same option as table.AllowedLateness and route.AllowedLateness.
func AllowedLateness(d time.Duration) sdk.Option { return op.AllowedLateness(d) }

// LateRows sends the rows that are too late for all their windows to an output, with no window. The output has the
// type of the collection. It is the same option as table.LateRows and route.LateRows.
//
// With windows that merge, give [Into] [sdk.KV] pairs that have the key of the sessions. The output then gets only the rows that are
// too late for the session that they join or make, once the watermark has passed their due time. Of other elements, and of
// pairs that may be filtered or get another key before they are grouped, it gets each one whose own window has expired.
func LateRows[T any](output *sdk.Output[T]) sdk.Option {
	return op.LateRows{Output: (*op.Output)(output)}
}

// Into puts each element of in into windows by its event time, in place of those that it was in.
// It takes a [Trigger], [Accumulating], [AllowedLateness] and [LateRows] as options.
// An element with no event time fails the run.
func Into[T any](in sdk.PCollection[T], windows Windows, opts ...sdk.Option) sdk.PCollection[T] {
	return sdk.PCollection[T](into(graph.Input[T](in), windows.spec(), opts))
}

func into(in graph.Collection, windows windowing.Spec, opts []sdk.Option) graph.Collection {
	p := in.Pipeline()
	in = op.AssignWindows(in)
	strategy, opts, err := strategyOf(p, windows, opts)
	g := gate{Strategy: strategy, assign: windows.Assign, rewindow: in.Windows().Windowing != nil, bounded: in.Bounded()}
	if sliding, ok := strategy.Assigner.(windowing.Sliding); ok {
		g.gaps = sliding.Period > sliding.Size
	}
	g.windowless = op.NewMetric(p, sdk.MetricWindowlessRows, driver.Counter)
	if elem := windows.Elem; err == nil && elem != nil && elem != in.Elem() {
		err = fmt.Errorf("the windows are for elements of type %v, and the collection has %v", elem, in.Elem())
	}
	g.late, opts = op.TakeLateRows(p, in.Elem(), opts)
	g.lateness = op.NewLateness(p, g.late != nil || strategy.AllowedLateness > 0)
	if err == nil && !g.IsGlobal() {
		opts = append(opts, g.lateness)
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
	in, opts = in.Unwindowed(), append(opts, sdk.Kind("Window"), sdk.Note(g.String()))
	if g.late != nil && g.Merging() && !g.bounded {
		if out, ok := gatePairs(in, g, opts); ok {
			return out.WithWindows(graph.Windows{Windowing: g.Strategy, Assigned: true})
		}
	}
	if g.late != nil {
		opts = append(opts, g.late)
	}
	out := op.ParDo(in, in.Elem(), opts, func(*op.Context) (op.DoFn, error) {
		task := g
		return op.DoFn{Process: task.process}, nil
	})
	if g.IsGlobal() && g.Trigger.WaitsForWatermark() {
		return out
	}
	return out.WithWindows(graph.Windows{Windowing: g.Strategy, Assigned: g.assign != nil || g.IsGlobal()})
}

// strategyOf returns the strategy that the windows and the options make together, and the other options.
func strategyOf(p *graph.Pipeline, windows windowing.Spec, opts []sdk.Option) (s windowing.Strategy, rest []sdk.Option, err error) {
	triggers, opts := sdk.TakeOptions[Trigger](opts)
	accumulate, opts := sdk.TakeOption(opts, accumulating(false))
	lateness, _, opts := op.TakeAllowedLateness(p, opts)
	s, err = windows.Strategy(p)
	s.Accumulating, s.AllowedLateness = bool(accumulate), lateness.Truncate(time.Millisecond)
	switch {
	case err != nil:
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
