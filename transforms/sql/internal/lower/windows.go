package lower

import (
	"time"

	"github.com/penstock-go/penstock/internal/engine/graph"
	"github.com/penstock-go/penstock/internal/engine/windowing"
	"github.com/penstock-go/penstock/sdk"
	"github.com/penstock-go/penstock/transforms/sql/internal/expr"
	"github.com/penstock-go/penstock/transforms/sql/internal/plan"
	"github.com/penstock-go/penstock/transforms/sql/row"
	"github.com/penstock-go/penstock/transforms/table"
	"github.com/penstock-go/penstock/transforms/window"
)

// timed returns the rows of t that have a window.
func (l *Lowerer) timed(w plan.Window, in *plan.Node, t rows) rows {
	column := in.Columns[w.Time.Index]
	l.needTime(w.At, string(w.Kind), column, t)
	if column.IsTime() {
		return t
	}
	return l.filter(t, expr.Not(expr.IsNull(w.Time)))
}

// windower puts SQL's windows in the terms of package table. There a row's time is what the zone's clocks show, plus a constant.
// That of a session's row is an instant, plus a constant: the later one, if the clocks show the same twice.
type windower struct {
	plan.Window
	zone    *windowing.Zone
	clock   windowing.WallClock
	windows window.Windows
}

func newWindower(w plan.Window, in *plan.Node) *windower {
	made := &windower{Window: w, zone: windowing.NewZone(w.Zone), clock: w.WallClock(in)}
	switch offset := w.Offset + made.clock.Shift.Sub(0); w.Kind {
	case plan.Tumble:
		made.windows = window.Fixed(w.Size).Offset(offset)
	case plan.Hop:
		made.windows = window.Sliding(w.Size, w.Step).Offset(offset)
	case plan.Cumulate:
		made.windows = window.Cumulating(w.Size, w.Step).Offset(offset)
	case plan.Session:
		// In SQL, rows that are exactly one gap apart share a session.
		made.windows = window.Sessions(w.Size + time.Millisecond)
	}
	return made
}

func (w *windower) at(r row.Row) time.Time { return w.of(r[w.Time.Index].Int()) }

// of returns the time of a row with so many milliseconds in its time column.
func (w *windower) of(millis int64) time.Time {
	t := w.zone.Reading(sdk.Time(millis))
	if w.Kind == plan.Session {
		t = w.zone.Last(t)
	}
	return (t + w.clock.Shift).UTC()
}

// appendBounds appends window_start, window_end and window_time, which is the last instant of the window.
func (w *windower) appendBounds(dst row.Row, span sdk.Window) row.Row {
	start, end := span.Start-w.clock.Shift, span.End-w.clock.Shift
	var last sdk.Time
	if w.Kind == plan.Session {
		start, end, last = w.zone.Reading(start), w.zone.Reading(end-1), end-2
	} else {
		last = w.zone.Last(end - 1)
	}
	return append(dst, row.IntValue(int64(start)), row.IntValue(int64(end)), row.IntValue(int64(last)))
}

// loaded returns the window of an aggregate's result. One that overlaps no other comes as it was saved.
func (w *windower) loaded(span sdk.Window) sdk.Window {
	if !w.clock.SavesInstants || w.Kind != plan.Tumble && w.Size != w.Step {
		return span
	}
	offset := w.clock.Shift.Add(w.Offset)
	start := (w.clock.Load(span.Start) - offset).Truncate(w.Size) + offset
	return sdk.Window{Start: start, End: start.Add(w.Size)}
}

func (l *Lowerer) windows(in *plan.Node, op plan.Windows, t rows) rows {
	t = l.timed(op.Window, in, t)
	w, width := newWindower(op.Window, in), in.Width()+3
	if w.Kind == plan.Session {
		if t.AppendOnly() {
			t = withArrival(t)
		}
		sessions := table.AggregateWindows(t, keyOf(plan.Indexes(op.Partition)), w.at, w.windows, table.Combine(firstRows(nil, everything, in.Width())), l.lateWindowRows(in, w.clock)...)
		return inSequence(sessions, func(g windowed[[]row.Row]) []row.Row {
			return plan.Map(g.Value, func(r row.Row) row.Row { return w.appendBounds(append(make(row.Row, 0, width), r...), g.Key.Window) })
		})
	}
	assigner, err := windowing.Handle(w.windows).Spec().ByTime((*graph.Pipeline)(l.p))
	if err != nil {
		l.fail(w.At, "%w", err)
	}
	return table.FlatMapWith(t, func(emit func(row.Row)) func(row.Row) error {
		var spans []sdk.Window
		memory := new(slab)
		return func(r row.Row) error {
			spans = assigner.Assign(sdk.TimeOf(w.at(r)), spans[:0])
			for _, span := range spans {
				emit(w.appendBounds(append(memory.Take(width)[:0], r...), span))
			}
			return nil
		}
	}, sdk.Kind("Assign"))
}
