package bind

import (
	"fmt"
	"slices"
	"time"

	"github.com/penstock-go/penstock/internal/format/sql/syntax"
	"github.com/penstock-go/penstock/transforms/sql/internal/agg"
	"github.com/penstock-go/penstock/transforms/sql/internal/expr"
	"github.com/penstock-go/penstock/transforms/sql/internal/plan"
	"github.com/penstock-go/penstock/transforms/sql/row"
)

// over is a bound call of a window function.
type over struct {
	plan.Ordering
	frame plan.Frame
	call  plan.Call
}

func (k *block) overCall(c *syntax.Call) *expr.Expr {
	if !k.clause.windows {
		fail(c, "a window function cannot stand in %s", k.clause.name)
	}
	within := clause{name: "another window function", aggregates: true, subqueries: true}
	bind := func(e syntax.Expr) *expr.Expr { return k.bindIn(within, e) }
	o := &over{Ordering: plan.Ordering{
		Partition: plan.Map(c.Over.PartitionBy, bind),
		Order: plan.Map(c.Over.OrderBy, func(o syntax.Order) plan.SortKey {
			return plan.SortKey{Column: bind(o.Expr), Descending: o.Descending, NullsFirst: o.NullsFirst}
		}),
	}}
	if c.Name == plan.Lag || slices.Contains(plan.Placed, c.Name) {
		if c.Distinct || c.Filter != nil || c.Over.Frame != nil {
			fail(c, "%s takes no DISTINCT, FILTER, ROWS or RANGE", c.Name)
		}
		o.frame, o.call = plan.Frame{Rows: true, Start: plan.Bound{Unbounded: true}}, k.placedCall(c, plan.Map(c.Args, bind))
	} else {
		o.frame, o.call = k.frame(c.Over.Frame, o.Order), k.aggregateCall(c, within)
	}
	return k.put(&deferred{at: c, over: o}, o.call.Type)
}

func (k *block) placedCall(c *syntax.Call, args []*expr.Expr) plan.Call {
	f := agg.Function{Name: c.Name, Type: plan.PlaceType, Args: args}
	least, most := 0, 0
	switch c.Name {
	case plan.Lag:
		return k.builtin(c, plan.Lag, args...)
	case plan.Lead:
		least, most = 1, 3
	case plan.NTile:
		least, most = 1, 1
	case plan.PercentRank, plan.CumeDist:
		f.Type.Kind = row.Double
	}
	if len(args) < least || len(args) > most {
		fail(c, "%s cannot take %d arguments", c.Name, len(args))
	}
	if c.Name == plan.NTile && k.count(c.Args[0], "the argument of NTILE") == 0 {
		fail(c.Args[0], "the argument of NTILE must be positive")
	}
	if c.Name == plan.Lead {
		f.Type, f.Args = args[0].Type.WithNull(true), append(args, []*expr.Expr{expr.Int(1), expr.Null()}[len(args)-1:]...)
		if len(args) > 1 {
			k.count(c.Args[1], "the offset of LEAD")
		}
		fallback, err := k.Env.Assign(f.Args[2], f.Type)
		check(c, err)
		f.Args[2] = fallback
	}
	return plan.Call{Function: f, Filter: expr.Bool(true)}
}

func (k *block) frame(written *syntax.Frame, order []plan.SortKey) plan.Frame {
	if written == nil {
		return plan.Frame{Start: plan.Bound{Unbounded: true}}
	}
	if written.Start.Kind > written.End.Kind || written.Start.Kind == syntax.UnboundedFollowing || written.End.Kind == syntax.UnboundedPreceding {
		fail(written, "the frame starts after its end")
	}
	bound := func(b syntax.Bound) plan.Bound {
		const maxOffset = 1 << 61
		var bound plan.Bound
		switch {
		case b.Offset == nil:
			return plan.Bound{Unbounded: b.Kind != syntax.CurrentRow}
		case written.Rows:
			bound.Offset = k.count(b.Offset, "the bound of a frame")
		case len(order) != 1:
			fail(written, "a RANGE with a distance needs exactly one key in ORDER BY")
		default:
			distance := k.distance(b.Offset, order[0].Column.Type)
			bound.Offset = distance.Int()
			if bound.Offset > maxOffset {
				bound.Distance = distance
			}
		}
		bound.Offset = min(bound.Offset, maxOffset)
		if b.Kind == syntax.Preceding {
			bound.Offset = -bound.Offset
		}
		return bound
	}
	return plan.Frame{Rows: written.Rows, Start: bound(written.Start), End: bound(written.End)}
}

// distance returns the bound of a RANGE in the units that values of the sort key count.
func (k *block) distance(written syntax.Expr, key row.Type) row.Value {
	e := k.constant(written, "the bound of a frame")
	n, given := e.Value, e.Type.Kind
	switch {
	case given == row.IntervalMillis && (key.Kind.IsTimestamp() || key.Kind == row.Time), given.IsInteger() && key.Kind.IsInteger():
	case given == row.IntervalMillis && key.Kind == row.Date:
		n = row.IntValue(n.Int() / (24 * time.Hour).Milliseconds())
	case key.Kind == row.Decimal && (given.IsInteger() || given == row.Decimal) && e.Type.Scale <= key.Scale:
		n = k.cast(written, e, row.DecimalOf(row.MaxPrecision, key.Scale)).Value
		if n.IsNull() {
			fail(written, "the bound of the frame has more digits than a DECIMAL with the scale of the sort key can hold")
		}
	default:
		panic(syntax.Unsupported(written, fmt.Sprintf("a RANGE of %v over a sort key of %v", given, key.Kind)))
	}
	if n.Int() < 0 {
		fail(written, "the bound of a frame must not be negative")
	}
	return n
}

// attachOvers adds an operator for each window and frame. A ROW_NUMBER has its own, after the others, so that
// a filter can make a top-N of it.
func (k *block) attachOvers() {
	pending := slices.DeleteFunc(slices.Clone(k.deferred), func(d *deferred) bool { return d.over == nil })
	var numbers, others [][]*deferred
	batches := map[string]int{}
	for _, d := range pending {
		list := &others
		if d.over.call.Name == plan.RowNumber {
			list = &numbers
		}
		window := fmt.Sprint(d.over.Format(nil), d.over.frame, list == &numbers)
		if _, ok := batches[window]; !ok {
			batches[window], *list = len(*list), append(*list, nil)
		}
		(*list)[batches[window]] = append((*list)[batches[window]], d)
	}
	for _, batch := range append(others, numbers...) {
		k.attachOver(batch)
	}
}

func (k *block) attachOver(batch []*deferred) {
	op := plan.Over{Ordering: batch[0].over.Rewrite(k.column), Frame: batch[0].over.frame}
	places := plan.Map(batch, func(d *deferred) int {
		call := d.over.call.Rewrite(func(e *expr.Expr) *expr.Expr {
			if e == d.over.call.Filter && e.IsTrue() {
				return e
			}
			return k.column(e)
		})
		at := slices.IndexFunc(op.Calls, func(other plan.Call) bool { return other.Format(nil) == call.Format(nil) })
		if at < 0 {
			at, op.Calls = len(op.Calls), append(op.Calls, call)
		}
		return at
	})
	width := k.node.Width()
	k.node = plan.New(op, k.node)
	for i, d := range batch {
		d.value = k.node.Ref(width + places[i])
	}
}
