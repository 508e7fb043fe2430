package saved

import (
	"time"

	"github.com/penstock-go/penstock/transforms/sql/internal/agg"
	"github.com/penstock-go/penstock/transforms/sql/internal/expr"
	"github.com/penstock-go/penstock/transforms/sql/internal/plan"
	"github.com/penstock-go/penstock/transforms/sql/row"
)

var (
	joinKinds   = map[plan.JoinKind]string{plan.Inner: "inner", plan.Left: "left", plan.Right: "right", plan.Full: "full", plan.Semi: "semi", plan.Anti: "anti"}
	joinMethods = map[plan.JoinMethod]string{plan.BuildLeft: ", build left", plan.BuildRight: ", build right", plan.Threshold: ", by threshold"}
	windowKinds = map[plan.WindowKind]string{plan.Tumble: "TUMBLE", plan.Hop: "HOP", plan.Cumulate: "CUMULATE", plan.Session: "SESSION"}
)

// operator returns the word that starts the names of an operator's steps, and the encoding of all that decides its rows,
// given the origins of its inputs' columns. Scans and projections have no encoding, since only their columns tell them apart.
func operator(op plan.Op, in columns) (word, encoded string) {
	switch op := op.(type) {
	case plan.Scan:
		return "Scan", ""
	case plan.Project:
		return "Project", ""
	case plan.Values:
		return "Values", "Values" + onlyIf(len(op.Rows) > 0, " ") + joined(op.Rows, func(r row.Row) string {
			return "(" + joined(plan.Span(0, len(r)), func(i int) string { return literal(r[i], op.Columns[i].Type) }) + ")"
		})
	case plan.Filter:
		return "Filter", "Filter " + in.one(op.Cond)
	case plan.Unnest:
		encoded = "Unnest " + in.one(op.Expr) + onlyIf(op.Ordinality, " with ordinality") + onlyIf(op.Outer, ", outer")
		if op.On != nil {
			encoded += " on " + expression(op.On, plan.Map(op.Args, in.one))
		}
		return "Unnest", encoded
	case plan.Union:
		return "Union", "Union all"
	case plan.SetOp:
		return "SetOp", "plan.SetOp{Except:" + string(boolean(op.Except)) + ", All:" + string(boolean(op.All)) + "}"
	case plan.Join:
		return "Join", "Join " + joinKinds[op.Kind] + onlyIf(op.Lookup.Source != nil, " lookup") + onlyIf(!op.Cond.IsTrue(), " on "+in.one(op.Cond)) +
			joinMethods[op.Method] + onlyIf(op.Untimed, ", untimed")
	case plan.TemporalJoin:
		return "TemporalJoin", "Temporal join" + onlyIf(op.Outer, " left") + " as of " + in.one(op.Time) + " on " + in.one(op.Cond) + in.after(", versions by ", op.Versions)
	case plan.Aggregate:
		encoded = "Aggregate" + onlyIf(len(op.Calls) > 0, " ") + joined(op.Calls, in.call) + in.after(" by ", op.Keys)
		if op.Window != nil {
			encoded += " in " + in.window(*op.Window)
		}
		return "Aggregate", encoded + onlyIf(op.Hashed, ", hashed")
	case plan.Windows:
		return "Windows", "Windows " + in.window(op.Window) + in.after(" by ", op.Partition)
	case plan.TopN:
		// Late rows make a difference only where the first row by time could otherwise be final.
		late := op.TakesLate && op.Limit == 1 && len(op.Order) == 1
		return "TopN", "Top " + decimal(op.Limit) + in.ordering(op.Ordering) + onlyIf(op.Numbered, ", numbered") + onlyIf(late, ", late rows too")
	case plan.Over:
		frame := either(op.Frame.Rows, "rows", "range") + " from " + bound(op.Frame.Start) + " to " + bound(op.Frame.End)
		return "Over", "Over " + joined(op.Calls, in.call) + in.ordering(op.Ordering) + ", " + frame +
			onlyIf(op.Incremental, ", incremental"+op.Frame.Start.DistanceText()+op.Frame.End.DistanceText()) +
			onlyIf(op.Limit.Most > 0, ", while "+op.Limit.Function+" <= "+decimal(op.Limit.Most))
	}
	panic("an operator has no saved name")
}

// columns has what stands for each column in the encoding of an expression.
type columns []string

func (in columns) one(e *expr.Expr) string { return expression(e, in) }

// after encodes expressions after a word, or nothing if there are none.
func (in columns) after(word string, exprs []*expr.Expr) string {
	return onlyIf(len(exprs) > 0, word+joined(exprs, in.one))
}

func (in columns) call(c plan.Call) string {
	return Function(&c.Function) + "(" + onlyIf(c.Distinct, "DISTINCT ") + joined(c.Args, in.one) + ")" + onlyIf(!c.Filter.IsTrue(), " FILTER "+in.one(c.Filter))
}

// Function returns what tells an aggregate function from all others with the same arguments.
func Function(f *agg.Function) string {
	name := f.Name
	if u := f.User; u != nil {
		// The hash keeps a checkpoint's states from being read as another type's.
		name += "[" + digest(u.Schema+string(boolean(u.Subtract != nil))+" "+dataType(u.Result), 4) + "]"
	}
	if f.Constant != nil {
		name += "[" + expression(f.Constant, nil) + "]"
	}
	return name + onlyIf(f.DistinctInOrder, "[DISTINCT]")
}

func (in columns) ordering(o plan.Ordering) string {
	return in.after(" per ", o.Partition) + onlyIf(len(o.Order) > 0, " ordered by ") + joined(o.Order, func(k plan.SortKey) string {
		return in.one(k.Column) + either(k.Descending, " DESC"+onlyIf(k.NullsFirst, " NULLS FIRST"), onlyIf(!k.NullsFirst, " NULLS LAST"))
	})
}

func bound(b plan.Bound) string { return either(b.Unbounded, "unbounded", decimal(b.Offset)) }

func (in columns) window(w plan.Window) string {
	return windowKinds[w.Kind] + "(" + in.one(w.Time) + ", " + onlyIf(w.Kind == plan.Hop || w.Kind == plan.Cumulate, duration(w.Step)+", ") + duration(w.Size) +
		onlyIf(w.Offset != 0, ", offset "+duration(w.Offset)) + onlyIf(w.Zone != nil, ", zone "+zoneName(w.Zone)) + ")"
}

// duration writes as in "1h0m0s" or "500ms", which package time documents.
func duration(d time.Duration) string { return d.String() }

// zoneName returns the name by which a zone was loaded, and "UTC" for nil.
func zoneName(zone *time.Location) string { return zone.String() }
