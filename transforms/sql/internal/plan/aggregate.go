package plan

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/penstock-go/penstock/internal/engine/windowing"
	"github.com/penstock-go/penstock/internal/format/sql/syntax"
	"github.com/penstock-go/penstock/sdk"
	"github.com/penstock-go/penstock/transforms/sql/internal/agg"
	"github.com/penstock-go/penstock/transforms/sql/internal/expr"
	"github.com/penstock-go/penstock/transforms/sql/row"
)

// Call is a call of an aggregate function.
type Call struct {
	agg.Function
	// Filter is TRUE if there is none.
	Filter *expr.Expr
}

// Rewrite returns the call with each expression passed through fn.
func (c Call) Rewrite(fn func(*expr.Expr) *expr.Expr) Call {
	c.Args, c.Filter = Map(c.Args, fn), fn(c.Filter)
	return c
}

// Format is like expr.Expr.Format.
func (c Call) Format(names []string) string {
	name := c.Name
	if c.Constant != nil {
		name += "[" + c.Constant.String() + "]"
	}
	return fmt.Sprintf("%s%s(%s%s)%s", name, onlyIf(c.DistinctInOrder, "[DISTINCT]"), onlyIf(c.Distinct, "DISTINCT "), list("", c.Args, names),
		onlyIf(!c.Filter.IsTrue(), " FILTER "+c.Filter.Format(names)))
}

// Aggregate has a row for each group: its keys, the results of its calls, and then the columns of its window if it has one.
// With neither keys nor a window it always has one row.
type Aggregate struct {
	Keys   []*expr.Expr
	Calls  []Call
	Window *Window
	// Hashed asks for the hash aggregate of bounded tables.
	Hashed bool
}

// Distinct returns the node that has each row of in once.
func Distinct(in *Node) *Node { return New(Aggregate{Keys: in.Refs()}, in) }

// Rewrite implements Op.
func (a Aggregate) Rewrite(fn func(*expr.Expr) *expr.Expr) Op {
	a.Keys, a.Calls = Map(a.Keys, fn), Map(a.Calls, func(c Call) Call { return c.Rewrite(fn) })
	if a.Window != nil {
		a.Window = new(a.Window.rewrite(fn))
	}
	return a
}

func (a Aggregate) describe(names []string) string {
	text := "Aggregate" + onlyIf(len(a.Calls) > 0, " ") + strings.Join(Map(a.Calls, func(c Call) string { return c.Format(names) }), ", ") + list(" by ", a.Keys, names)
	if a.Window != nil {
		text += " in " + a.Window.describe(names)
	}
	return text + onlyIf(a.Hashed, ", by hash")
}

// WindowEndAmong returns the one of exprs that reads the end of the windows of in, provided that
// another reads their start, and otherwise nil. Rows that are alike in exprs are then complete when their window is.
func WindowEndAmong(exprs []*expr.Expr, in *Node) *expr.Expr {
	find := func(role Role) int {
		return slices.IndexFunc(exprs, func(e *expr.Expr) bool { return columnOf(e, in.Columns).Role == role })
	}
	if end := find(WindowEnd); end != None && find(WindowStart) != None {
		return exprs[end]
	}
	return nil
}

func (a Aggregate) derive(n *Node) {
	in := n.Inputs[0]
	windowed := a.Window == nil && WindowEndAmong(a.Keys, in) != nil
	n.Columns = nil
	var key []int
	for i, e := range a.Keys {
		c := columnOf(e, in.Columns)
		c.Name, c.Type = cmp.Or(c.Name, fmt.Sprint("$f", i)), e.Type
		if !windowed {
			c = c.plain()
		}
		n.Columns = append(n.Columns, c)
		if !e.IsLiteral() {
			key = append(key, i)
		}
	}
	if windowed {
		n.holdByWindow(a.Keys)
	}
	for _, c := range a.Calls {
		n.Columns = append(n.Columns, newColumn(c.Format(in.Names()), c.Type))
	}
	if a.Window != nil {
		key = append(key, n.Width(), n.Width()+1)
		n.Columns = append(n.Columns, a.Window.columns(in, true)...)
	}
	n.addKeys(append([]int{}, key...))
	n.AppendOnly = windowed || a.Window != nil || n.AppendOnly && len(a.Calls) == 0 && len(a.Keys) > 0
}

// WindowKind is the name of a window function.
type WindowKind string

// The kinds.
const (
	Tumble   WindowKind = "TUMBLE"
	Hop      WindowKind = "HOP"
	Cumulate WindowKind = "CUMULATE"
	Session  WindowKind = "SESSION"
)

// Window is a way to give rows windows of time.
type Window struct {
	At   syntax.Pos
	Kind WindowKind
	Time *expr.Expr
	// Size is also the gap of sessions, and Step the slide of hopping windows.
	Size, Step, Offset time.Duration
	// Zone is that of the clocks by which windows start and end, and nil if they are those of Time.
	Zone *time.Location
	// WholeRows keeps the columns that an aggregate does not read, since its late rows are written out.
	WholeRows bool
}

// seasons returns the offset of the zone in the winter of 2025, and how much more that is in summer. They decide how windows
// are saved, and how long one may be held, but never which rows it has.
func (w Window) seasons() (winter, swing time.Duration) {
	offset := func(month time.Month) time.Duration {
		_, seconds := time.Date(2025, month, 1, 0, 0, 0, 0, cmp.Or(w.Zone, time.UTC)).Zone()
		return time.Duration(seconds) * time.Second
	}
	winter = min(offset(time.January), offset(time.July))
	return winter, max(offset(time.January), offset(time.July)) - winter
}

// moves reports whether summer time moves the bounds of the windows. They are then held until winter time has passed them too.
func (w Window) moves() bool {
	_, swing := w.seasons()
	period := w.Size
	if w.Kind == Hop {
		period = w.Step
	}
	return w.Kind != Session && swing%period != 0
}

func (w Window) rewrite(fn func(*expr.Expr) *expr.Expr) Window {
	w.Time = fn(w.Time)
	return w
}

func (w Window) describe(names []string) string {
	return fmt.Sprintf("%s(%s, %s%v%s%s)", w.Kind, w.Time.Format(names), onlyIf(w.Kind == Hop || w.Kind == Cumulate, w.Step.String()+", "), w.Size,
		onlyIf(w.Offset != 0, ", offset "+w.Offset.String()), onlyIf(w.Zone != nil, ", zone "+w.Zone.String()))
}

// WallClock returns the clock by which the windows of in are found and closed.
func (w Window) WallClock(in *Node) windowing.WallClock {
	of, zone := columnOf(w.Time, in.Columns), windowing.NewZone(w.Zone)
	clock := windowing.WallClock{Shift: sdk.Time(of.Delay), Lag: sdk.Time(of.Wait())}
	switch winter, swing := w.seasons(); {
	case w.Kind == Session:
		clock.Sessions = zone
	case w.moves():
		clock.Zones, clock.Shift, clock.Hold = []*windowing.Zone{zone}, clock.Shift.Add(-winter), sdk.Time(swing.Milliseconds())
	case zone != nil:
		clock.Zones, clock.Shift, clock.SavesInstants, clock.SavedShift = []*windowing.Zone{zone}, clock.Shift.Add(-winter), true, clock.Shift
	}
	return clock
}

// columns returns window_start, window_end and window_time. together says that all the rows of a window come in one tick.
func (w Window) columns(in *Node, together bool) []Column {
	winter, swing := w.seasons()
	of := columnOf(w.Time, in.Columns)
	closes := closing{zones: []*time.Location{w.Zone}, lag: of.Wait()}
	if w.Kind == Session {
		closes.reach = 1
	}
	if w.moves() {
		closes.hold = swing.Milliseconds()
	}
	column := func(name string, kind row.Kind, role Role, delay int64) Column {
		return Column{Column: row.Column{Name: name, Type: row.Type{Kind: kind, Precision: 3, NotNull: true}}, Role: role, Delay: of.Delay + closes.reach + delay}
	}
	start, end := column("window_start", row.Timestamp, WindowStart, -winter.Milliseconds()), column("window_end", row.Timestamp, WindowEnd, -winter.Milliseconds())
	last := column("window_time", w.Time.Type.Kind, WindowTime, closes.hold)
	last.lag = closes.wait()
	if !together {
		closes.hold = swing.Milliseconds()
	}
	start.closing, end.closing = closes, closes
	return []Column{start, end, last}
}

// Windows repeats each row for each of its windows, with window_start, window_end and window_time added.
type Windows struct {
	Window Window
	// Partition has the columns whose rows share sessions.
	Partition []*expr.Expr
}

// Rewrite implements Op.
func (w Windows) Rewrite(fn func(*expr.Expr) *expr.Expr) Op {
	return Windows{w.Window.rewrite(fn), Map(w.Partition, fn)}
}

func (w Windows) describe(names []string) string {
	return "Windows " + w.Window.describe(names) + list(" by ", w.Partition, names)
}

func (w Windows) derive(n *Node) {
	in, sessions := n.Inputs[0], w.Window.Kind == Session
	for i, c := range n.Columns {
		if sessions || !c.IsTime() {
			n.Columns[i] = c.plain()
		} else {
			n.Columns[i].Role = EventTime
		}
	}
	n.Columns, n.AppendOnly = append(n.Columns, w.Window.columns(in, sessions)...), n.AppendOnly || sessions
	if sessions || w.Window.Kind == Tumble {
		n.Keys = in.Keys
	}
}
