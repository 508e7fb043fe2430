package lower

import (
	"reflect"
	"slices"
	"time"

	"github.com/penstock-go/penstock/internal/engine/relation"
	"github.com/penstock-go/penstock/internal/engine/windowing"
	"github.com/penstock-go/penstock/internal/sql/raw"
	"github.com/penstock-go/penstock/sdk"
	"github.com/penstock-go/penstock/transforms/sql/internal/agg"
	"github.com/penstock-go/penstock/transforms/sql/internal/expr"
	"github.com/penstock-go/penstock/transforms/sql/internal/hashed"
	"github.com/penstock-go/penstock/transforms/sql/internal/plan"
	"github.com/penstock-go/penstock/transforms/sql/row"
	"github.com/penstock-go/penstock/transforms/table"
)

type windowed[R any] = sdk.KV[table.Windowed[row.Key], R]

// onColumns returns the aggregate with bare columns for its expressions, and a table that has those.
func (l *Lowerer) onColumns(a plan.Aggregate, in *plan.Node, t rows) (plan.Aggregate, *plan.Node, rows) {
	computed := func(e *expr.Expr) bool { return !e.IsColumn() }
	if !slices.ContainsFunc(a.Keys, computed) && (a.Window == nil || a.Window.Time.IsColumn()) && !slices.ContainsFunc(a.Calls, func(c plan.Call) bool {
		return slices.ContainsFunc(c.Args, computed) || computed(c.Filter) && !c.Filter.IsTrue()
	}) {
		return a, in, t
	}
	var exprs []*expr.Expr
	places := map[string]int{}
	column := func(e *expr.Expr) *expr.Expr {
		text := e.String()
		if _, ok := places[text]; !ok {
			places[text], exprs = len(exprs), append(exprs, e)
		}
		return expr.Column(places[text], e.Type)
	}
	if a.Window != nil && a.Window.WholeRows {
		plan.Map(in.Refs(), column)
	}
	a = a.Rewrite(column).(plan.Aggregate)
	return a, plan.New(plan.Project{Exprs: exprs}, in), l.project(t, exprs)
}

// inOrderFor adds the column of [withArrival] to the rows of in, and tells the calls of it, if any of them depends on the order.
func inOrderFor(calls []agg.Call, in *plan.Node, t rows) rows {
	if !slices.ContainsFunc(calls, agg.Call.Ordered) {
		return t
	}
	for i := range calls {
		calls[i].Arrival = in.Width()
	}
	return withArrival(t)
}

func (l *Lowerer) aggregate(in *plan.Node, a plan.Aggregate, t rows) rows {
	if a.Hashed && t.Bounded() {
		a, _, t = l.onColumns(a, in, t)
		return rows(hashed.Aggregate{Keys: plan.Indexes(a.Keys), Calls: plan.Map(a.Calls, plan.Call.OnColumns)}.Of(relation.Table(t)))
	}
	if a.Window == nil && len(a.Calls) == 0 && len(a.Keys) > 0 && plan.WindowEndAmong(a.Keys, in) == nil {
		return table.Distinct(unsignedZeros(l.current, l.project(t, a.Keys)))
	}
	a, in, t = l.onColumns(a, in, t)
	if a.Window != nil {
		t = l.timed(*a.Window, in, t)
	}
	calls := plan.Map(a.Calls, plan.Call.OnColumns)
	if t.AppendOnly() {
		t = inOrderFor(calls, in, t)
	}
	width, vectors := len(a.Keys)+len(a.Calls), agg.Vectors(calls, plan.Indexes(a.Keys))
	q := relation.WindowQuery{
		In: relation.Table(t), Key: agg.Key(), Aggregator: relation.Aggregator(agg.Aggregator(calls)),
		Out: relation.ChangeOf(reflect.TypeFor[windowed[row.Row]]()), Late: reflect.TypeFor[table.Change[row.Row]](),
	}
	switch end := plan.WindowEndAmong(a.Keys, in); {
	case a.Window != nil:
		w := newWindower(*a.Window, in)
		q.At = agg.Time(w.Time.Index, w.of)
		groups := q.Windows(windowing.Handle(w.windows).Spec(), append(l.lateWindowRows(l.current.Inputs[0], w.clock), vectors))
		return unpacked(table.Table[windowed[row.Row]](groups), width+3, func(u *unpacker) {
			unpackGroups(u, a)
			w.unpackBounds(u, width)
		})
	case end != nil:
		column := in.Columns[end.Index]
		q.At = agg.Time(end.Index, func(millis int64) time.Time { return time.UnixMilli(millis + column.Delay - 1) })
		groups := q.Instants(append(l.lateWindowRows(in, column.WallClock()), vectors))
		return unpacked(table.Table[windowed[row.Row]](groups), width, func(u *unpacker) { unpackGroups(u, a) })
	case len(a.Keys) == 0:
		return table.Total(t, agg.Aggregator(calls), vectors)
	}
	groups := relation.Aggregate(q.In, q.Key, q.Aggregator, relation.ChangeOf(reflect.TypeFor[pair]()), []sdk.Option{vectors})
	return reshape(pairs(groups), width, func(dst row.Row, g pair) row.Row { return append(g.Key.AppendTo(dst), g.Value...) })
}

// unpackGroups sets the columns of the keys and the calls, from the results of windows.
func unpackGroups(u *unpacker, a plan.Aggregate) {
	cut(u, 0, len(a.Keys), func(g *windowed[row.Row]) packed { return g.Key.Key })
	for call := range a.Calls {
		u.Make(len(a.Keys)+call, raw.Null).Assign(u.Len(), func(i int) row.Value {
			g, _ := changeAt[windowed[row.Row]](u.changes, i)
			return g.Value[call]
		})
	}
}

// unpackBounds sets the columns of [windower.appendBounds], from a first one on.
func (w *windower) unpackBounds(u *unpacker, first int) {
	columns := [...][]int64{u.Make(first, raw.Int).Words, u.Make(first+1, raw.Int).Words, u.Make(first+2, raw.Int).Words}
	var last sdk.Window
	var bounds row.Row
	for i := range u.Len() {
		if g, _ := changeAt[windowed[row.Row]](u.changes, i); i == 0 || g.Key.Window != last {
			last, bounds = g.Key.Window, w.appendBounds(bounds[:0], w.loaded(g.Key.Window))
		}
		for c, words := range columns {
			words[i] = bounds[c].Int()
		}
	}
}
