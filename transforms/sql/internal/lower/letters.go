package lower

import (
	"fmt"
	"slices"

	"github.com/penstock-go/penstock/sdk"
	"github.com/penstock-go/penstock/sdk/secret"
	"github.com/penstock-go/penstock/transforms/sql/internal/expr"
	"github.com/penstock-go/penstock/transforms/sql/internal/plan"
	"github.com/penstock-go/penstock/transforms/sql/internal/saved"
	"github.com/penstock-go/penstock/transforms/sql/row"
	"github.com/penstock-go/penstock/transforms/table"
)

// LetterTable returns the table of the rows that some plans set aside. Their Lowerer gives its rows.
func LetterTable(plans []*plan.Node) *plan.Table {
	t := &plan.Table{Name: "dead letters", Identity: saved.LetterTable(), Time: plan.None}
	t.Source.Finite = !slices.ContainsFunc(plan.Sorted(plans...), func(n *plan.Node) bool {
		scan, ok := n.Op.(plan.Scan)
		return ok && !scan.Table.Source.Finite
	})
	for i, name := range []string{"kind", "record", "cause", "place"} {
		text := row.Of(row.VarChar).WithNull(false)
		t.Columns, t.Exprs = append(t.Columns, row.Column{Name: name, Type: text}), append(t.Exprs, expr.Column(i, text))
	}
	return t
}

func letter(kind, record, cause, place string) row.Row {
	return plan.Map([]string{kind, record, secret.Redact(cause), place}, row.TextValue)
}

// Letters is the INSERT that writes a [LetterTable].
type Letters struct {
	// Plan is a projection of a scan.
	Plan   *plan.Node
	Target plan.Target
}

// WriteLetters adds the steps that write what the steps so far set aside, if the job has a table for that. Further calls do nothing.
func (l *Lowerer) WriteLetters() {
	insert := l.Letters
	if insert == nil {
		return
	}
	l.Letters, l.SkipFailedRows = nil, false
	if len(l.letters) == 0 {
		return
	}
	leave := saved.Scope(l.p, saved.Letters)
	parts := plan.Map(l.letters, func(part func() sdk.PCollection[row.Row]) sdk.PCollection[row.Row] { return part() })
	l.done[insert.Plan.Inputs[0]] = table.FromStream(sdk.Flatten(parts...))
	leave()
	l.Write(insert.Plan, insert.Target)
}

// addLetters makes a letter of each element of a collection, which need not exist until the last step has been added.
func addLetters[T any](l *Lowerer, from func() sdk.PCollection[T], describe func(*sdk.Context, T) row.Row) {
	l.letters = append(l.letters, func() sdk.PCollection[row.Row] {
		return sdk.ParDo(from(), func(ctx *sdk.Context, v T, out *sdk.Emitter[row.Row]) error {
			out.Emit(describe(ctx, v))
			return nil
		}, sdk.Kind("Describe"))
	})
}

// unreadable takes the records that a source could not read.
func (l *Lowerer) unreadable(letters sdk.PCollection[sdk.DeadLetter]) {
	addLetters(l, func() sdk.PCollection[sdk.DeadLetter] { return letters }, func(_ *sdk.Context, d sdk.DeadLetter) row.Row {
		return letter("unreadable", d.Record, d.Cause, d.Place)
	})
}

// layout says how the elements of a step's input are rows.
type layout[T any] struct {
	columns []plan.Column
	// row may give further values after those of the columns.
	row func(T) row.Row
}

func plainRows(columns []plan.Column) layout[row.Row] {
	return layout[row.Row]{columns, func(r row.Row) row.Row { return r }}
}

// keyedRows is for rows that start with so many values of the operator's own.
func keyedRows(in *plan.Node, lead int) layout[pair] {
	return layout[pair]{in.Columns, func(p pair) row.Row { return p.Value[lead:] }}
}

func packedRows(in *plan.Node) layout[packedPair] {
	return layout[packedPair]{in.Columns, func(p packedPair) row.Row { return p.Value.AppendTo(nil) }}
}

func joinedRows(n *plan.Node) layout[sdk.KV[row.Key, joined]] {
	columns := slices.Concat(n.Inputs[0].Columns, n.Inputs[1].Columns)
	return layout[sdk.KV[row.Key, joined]]{columns, func(j sdk.KV[row.Key, joined]) row.Row { return (j.Value.First + j.Value.Second).AppendTo(nil) }}
}

// recorder returns the function that writes an element as an object of JSON. A name that repeats gets a mark.
func (in layout[T]) recorder() func(T) string {
	columns := plan.Map(in.columns, func(c plan.Column) row.Column { return c.Column })
	taken := map[string]bool{}
	for i := range columns {
		for taken[columns[i].Name] {
			columns[i].Name += "'"
		}
		taken[columns[i].Name] = true
	}
	return func(v T) string { return string(row.AppendJSON(nil, columns, in.row(v))) }
}

// lateRows returns the options of an operator that can set rows aside as late. option is table.LateRows or its like.
func lateRows[T any](l *Lowerer, in layout[T], option func(*sdk.Output[table.Change[T]]) sdk.Option, more ...sdk.Option) []sdk.Option {
	l.checkTimes()
	if l.Letters == nil {
		return more
	}
	late, record, place := sdk.NewOutput[table.Change[T]](), in.recorder(), l.current.String()
	addLetters(l, late.Collection, func(ctx *sdk.Context, c table.Change[T]) row.Row {
		what := "the row"
		if c.Op == table.Delete {
			what = "the deletion of the row"
		}
		return letter("late", record(c.Row), fmt.Sprintf("%s came in the tick that ends at %v", what, ctx.Due()), place)
	})
	return append(more, option(late))
}

// lateWindowRows is lateRows for an operator on plain rows.
func (l *Lowerer) lateWindowRows(in *plan.Node, clock sdk.Option) []sdk.Option {
	return lateRows(l, plainRows(in.Columns), table.LateRows, clock)
}

// checkTimes is for a step that goes by time. It has the Go program's tables below that step check their time columns.
func (l *Lowerer) checkTimes() {
	for _, t := range l.histories[l.current].timed {
		if !l.checked[t] {
			l.checked[t] = true
			t.CheckTime(l.p)
		}
	}
}
