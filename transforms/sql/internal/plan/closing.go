package plan

import (
	"slices"
	"time"

	"github.com/penstock-go/penstock/internal/engine/windowing"
	"github.com/penstock-go/penstock/sdk"
	"github.com/penstock-go/penstock/transforms/sql/internal/expr"
)

// closing says when the rows of a window have all come, given its window_end. The numbers are in milliseconds.
type closing struct {
	// zones are those by whose clocks the windows end. UTC is nil.
	zones []*time.Location
	// lag and hold are as in [windowing.WallClock].
	lag, hold int64
	// reach is 1 for sessions, which a row at their very end still joins.
	reach int64
}

// or returns the closing of windows that are either of two kinds.
func (c closing) or(other closing) closing {
	for _, zone := range other.zones {
		if !slices.Contains(c.zones, zone) {
			c.zones = append(slices.Clip(c.zones), zone)
		}
	}
	return closing{c.zones, max(c.lag, other.lag), max(c.hold, other.hold), max(c.reach, other.reach)}
}

// wait returns the most by which a window closes after its window_time.
func (c closing) wait() int64 { return c.lag + c.hold + c.reach }

// WallClock is for a window_end. Its times are the last milliseconds of windows, plus the column's Delay.
func (c Column) WallClock() windowing.WallClock {
	clock := windowing.WallClock{Shift: sdk.Time(c.Delay - c.closing.reach), Lag: sdk.Time(c.closing.lag), Hold: sdk.Time(c.closing.hold)}
	if slices.ContainsFunc(c.closing.zones, func(zone *time.Location) bool { return zone != nil }) {
		clock.Zones = Map(c.closing.zones, windowing.NewZone)
	}
	return clock
}

// Wait is for a time attribute: no row that is on time is due later than so many milliseconds after it.
func (c Column) Wait() int64 { return max(c.Delay, c.lag) }

// heldUntil returns what becomes of a column whose row is held until its window has closed.
func (c Column) heldUntil(end Column) Column {
	switch {
	case c.Role < WindowTime:
		return c.plain()
	case c.Role == WindowTime:
		c.lag = max(c.lag, end.closing.wait())
	}
	return c
}

// holdByWindow is for a node that holds each row until the window among exprs has closed.
func (n *Node) holdByWindow(exprs []*expr.Expr) {
	in := n.Inputs[0]
	end := columnOf(WindowEndAmong(exprs, in), in.Columns)
	n.Columns = Map(n.Columns, func(c Column) Column { return c.heldUntil(end) })
}
