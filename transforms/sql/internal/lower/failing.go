package lower

import (
	"slices"

	"github.com/penstock-go/penstock/internal/engine/op"
	"github.com/penstock-go/penstock/internal/engine/relation"
	"github.com/penstock-go/penstock/sdk"
	"github.com/penstock-go/penstock/transforms/sql/internal/expr"
	"github.com/penstock-go/penstock/transforms/sql/internal/plan"
	"github.com/penstock-go/penstock/transforms/sql/row"
	"github.com/penstock-go/penstock/transforms/table"
)

// history is what the nodes below a node, and the node itself, say about its rows.
type history struct {
	// endless says that a source is a live stream.
	endless bool
	// initial says that there may be a row that stands for no input yet, such as a COUNT of 0.
	initial bool
	// timed has the tables whose time columns can be checked.
	timed []*plan.Table
}

// inherited returns the history that n has from its inputs.
func (l *Lowerer) inherited(n *plan.Node) (h history) {
	for _, in := range n.Inputs {
		past := l.histories[in]
		h.endless, h.initial = h.endless || past.endless, h.initial || past.initial
		for _, t := range past.timed {
			if !slices.Contains(h.timed, t) {
				h.timed = append(h.timed, t)
			}
		}
	}
	return h
}

// with adds what a node that has been built says itself.
func (h history) with(n *plan.Node, t rows) history {
	switch op := n.Op.(type) {
	case plan.Scan:
		h.endless = !t.Bounded() && !op.Table.Source.Finite && !op.Table.Finite
		h.initial = op.Table.Rows != nil && !t.AppendOnly()
		if op.Table.CheckTime != nil && slices.Contains(op.Columns, op.Table.Time) {
			h.timed = []*plan.Table{op.Table}
		}
	case plan.Aggregate:
		h.initial = h.initial || len(op.Keys) == 0 && op.Window == nil && !t.Bounded()
	}
	return h
}

var infallible = []string{expr.OpColumn, expr.OpLiteral, expr.OpField, "AND", "OR", "NOT", "IS NULL", "IS TRUE", "IS FALSE",
	"IS DISTINCT FROM", "=", "<>", "<", "<=", ">", ">=", "IN", "CASE", "COALESCE"}

func canFail(e *expr.Expr) bool {
	return !slices.Contains(infallible, e.Op) || slices.ContainsFunc(e.Args, canFail)
}

// computing returns the options of a step that computes exprs.
func computing[T any](l *Lowerer, in layout[T], kind string, exprs ...*expr.Expr) []sdk.Option {
	if slices.ContainsFunc(exprs, canFail) {
		return skipping(l, in, sdk.Kind(kind), l.patience(l.current))
	}
	return []sdk.Option{sdk.Kind(kind)}
}

// patience says when a row fails the run. Rows in order of event time pass through states, such as a divisor of 0,
// that they would not in another order, so only the last state of input that ends counts.
func (l *Lowerer) patience(n *plan.Node) sdk.Option {
	switch h := l.histories[n]; {
	case !h.endless:
		return relation.FailAtEnd{Until: sdk.MaxTime}
	case h.initial:
		// The rows from before the first tick, such as the total of no rows, may stay.
		return relation.FailAtEnd{Until: sdk.MinTime}
	}
	return relation.FailAtEnd{Until: sdk.MinTime - 1}
}

// Reading returns the options of a step that reads the rows of a plan, and can fail on one.
func (l *Lowerer) Reading(n *plan.Node) []sdk.Option {
	l.current = n
	return skipping(l, plainRows(n.Columns), l.patience(n))
}

// skipping adds to a step's options the one that skips failing rows, if the job asks for that.
func skipping[T any](l *Lowerer, in layout[T], opts ...sdk.Option) []sdk.Option {
	if !l.SkipFailedRows {
		return opts
	}
	return append(opts, relation.SkipFailed{Output: (*op.Output)(failedRows(l, in))})
}

// failedRows returns an output for a step's skipped rows and their errors.
func failedRows[T any](l *Lowerer, in layout[T]) *sdk.Output[table.Pair[T, string]] {
	failed, record, place := sdk.NewOutput[table.Pair[T, string]](), in.recorder(), l.current.String()
	addLetters(l, failed.Collection, func(_ *sdk.Context, f table.Pair[T, string]) row.Row {
		return letter("failed", record(f.First), f.Second, place)
	})
	return failed
}
