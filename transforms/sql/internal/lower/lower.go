// Package lower adds the table operators of a plan to a pipeline. All of them work on one type of row and one of key.
package lower

import (
	"slices"
	"time"

	"github.com/penstock-go/penstock/internal/format/sql/syntax"
	"github.com/penstock-go/penstock/sdk"
	"github.com/penstock-go/penstock/transforms/sql/internal/expr"
	"github.com/penstock-go/penstock/transforms/sql/internal/plan"
	"github.com/penstock-go/penstock/transforms/sql/internal/saved"
	"github.com/penstock-go/penstock/transforms/sql/row"
	"github.com/penstock-go/penstock/transforms/table"
)

type (
	rows  = table.Table[row.Row]
	pair  = sdk.KV[row.Key, row.Row]
	pairs = table.Table[pair]
)

// Settings are those of a job.
type Settings struct {
	Batch bool
	// IdleAfter is 0 to leave that of sources as it is.
	IdleAfter time.Duration
	// DropLateRows gives replayed files the lateness of a live stream.
	DropLateRows bool
	// SkipFailedRows goes on without a row on which an expression fails.
	SkipFailedRows bool
	// Letters is nil unless the job writes what it sets aside to a table.
	Letters *Letters
}

// Lowerer builds the plans of one job, and each node that they share once.
type Lowerer struct {
	Settings
	p         *sdk.Pipeline
	names     saved.Namer
	done      map[*plan.Node]rows
	histories map[*plan.Node]history
	// current is the node whose steps are being added.
	current *plan.Node
	// letters add the steps that describe what the other steps set aside.
	letters []func() sdk.PCollection[row.Row]
	checked map[*plan.Table]bool
}

// New returns a Lowerer that adds steps to p.
func New(p *sdk.Pipeline, settings Settings) *Lowerer {
	return &Lowerer{Settings: settings, p: p, done: map[*plan.Node]rows{}, histories: map[*plan.Node]history{}, checked: map[*plan.Table]bool{}}
}

// Table returns the table of a plan. Mistakes are reported to the pipeline.
func (l *Lowerer) Table(root *plan.Node) table.Table[row.Row] {
	for _, n := range plan.Sorted(root) {
		if _, ok := l.done[n]; !ok {
			leave := saved.Scope(l.p, l.names.Node(n))
			l.current, l.histories[n] = n, l.inherited(n)
			l.done[n] = table.Settled(l.node(n, plan.Map(n.Inputs, func(in *plan.Node) rows { return l.done[in] })))
			l.histories[n] = l.histories[n].with(n, l.done[n])
			leave()
		}
	}
	return l.done[root]
}

func (l *Lowerer) node(n *plan.Node, in []rows) rows {
	l.checkRepeatable(n, in)
	switch op := n.Op.(type) {
	case plan.Scan:
		return l.scan(op)
	case plan.Values:
		return table.FromStream(sdk.Create(l.p, op.Rows))
	case plan.Project:
		return l.project(in[0], op.Exprs)
	case plan.Filter:
		return l.filter(in[0], op.Cond)
	case plan.Unnest:
		return l.unnest(n.Inputs[0], op, in[0])
	case plan.Union:
		return table.UnionAll(in[0], in[1:]...)
	case plan.SetOp:
		return setOp(op)(unsignedZeros(n, in[0]), unsignedZeros(n, in[1]))
	case plan.Join:
		if op.Method == plan.Threshold && !in[1].Bounded() && (!in[0].AppendOnly() || !in[1].AppendOnly()) {
			return l.threshold(n, op, [2]rows(in))
		}
		if op.Method != plan.Symmetric && op.Method != plan.Threshold && in[0].Bounded() && in[1].Bounded() {
			return l.hashJoin(n, op, [2]rows(in))
		}
		return l.join(n, op, in[0], in[1])
	case plan.TemporalJoin:
		return l.temporalJoin(n, op, in[0], in[1])
	case plan.Aggregate:
		return l.aggregate(n.Inputs[0], op, in[0])
	case plan.Windows:
		return l.windows(n.Inputs[0], op, in[0])
	case plan.TopN:
		return l.topN(n.Inputs[0], op, in[0])
	}
	return l.over(n.Inputs[0], n.Op.(plan.Over), in[0])
}

func setOp(op plan.SetOp) func(left, right rows, opts ...sdk.Option) rows {
	switch {
	case op.Except && op.All:
		return table.ExceptAll[row.Row]
	case op.Except:
		return table.Except[row.Row]
	case op.All:
		return table.IntersectAll[row.Row]
	}
	return table.Intersect[row.Row]
}

// checkRepeatable refuses a clock or a random number for rows that can be deleted, since the delete would not find its row.
func (l *Lowerer) checkRepeatable(n *plan.Node, in []rows) {
	_, isJoin := n.Op.(plan.Join)
	updates := slices.ContainsFunc(in, func(t rows) bool { return !t.AppendOnly() || isJoin && !n.AppendOnly && !t.Bounded() })
	for _, e := range plan.Exprs(n.Op) {
		if updates && !e.Deterministic() {
			l.p.Errorf("%v is not supported on rows that can be updated or deleted, since it gives another value each time; "+
				"compute it before the step that updates, or use batch mode", volatilePart(e))
		}
	}
}

func volatilePart(e *expr.Expr) *expr.Expr {
	if at := slices.IndexFunc(e.Args, func(arg *expr.Expr) bool { return !arg.Deterministic() }); at >= 0 {
		return volatilePart(e.Args[at])
	}
	return e
}

func (l *Lowerer) fail(at syntax.Pos, format string, args ...any) {
	l.p.Errorf("%w", syntax.Errorf(at, format, args...))
}

// needTime checks that the watermark says when a stream's rows have all come by a column.
func (l *Lowerer) needTime(at syntax.Pos, what string, c plan.Column, t rows) {
	if !c.IsTime() && !t.Bounded() {
		l.fail(at, "%s over a stream needs a time attribute, and %q is not one; that is the column with a WATERMARK, or a window_time, "+
			"and it does not survive an expression, a plain join or a plain aggregate", what, c.Name)
	}
}

// timeAt returns the function that reads the time in a column, later by so many milliseconds.
func timeAt(column int, plus int64) func(row.Row) time.Time {
	return func(r row.Row) time.Time { return r[column].Time().Add(time.Duration(plus) * time.Millisecond) }
}

// windowEndAt returns the function that reads a window's time by the WallClock of its end.
func windowEndAt(end *expr.Expr, in *plan.Node) func(row.Row) time.Time {
	return timeAt(end.Index, in.Columns[end.Index].Delay-1)
}

func keyOf(columns []int) func(row.Row) row.Key {
	return func(r row.Row) row.Key { return r.Key(columns) }
}
