package lower

import (
	"errors"
	"fmt"
	"math"
	"slices"

	"github.com/penstock-go/penstock/internal/engine/graph"
	"github.com/penstock-go/penstock/sdk"
	"github.com/penstock-go/penstock/transforms/sql/connector"
	"github.com/penstock-go/penstock/transforms/sql/internal/plan"
	"github.com/penstock-go/penstock/transforms/sql/internal/saved"
	"github.com/penstock-go/penstock/transforms/sql/row"
	"github.com/penstock-go/penstock/transforms/table"
)

type records = sdk.PCollection[connector.Record]

// CheckAppend returns an error unless a plan's rows can be told by inserts alone.
func (s Settings) CheckAppend(n *plan.Node) error {
	if n.AppendOnly || s.Batch {
		return nil
	}
	for at := 0; at >= 0; {
		at = slices.IndexFunc(n.Inputs, func(in *plan.Node) bool { return !in.AppendOnly })
		if at >= 0 {
			n = n.Inputs[at]
		}
	}
	return fmt.Errorf("the query is not append-only: its rows can be updated or deleted, by %s%s", n, whyUpdating(n))
}

// whyUpdating explains the one case in which Flink's result only appends.
func whyUpdating(n *plan.Node) string {
	top, ok := n.Op.(plan.TopN)
	if !ok || top.Limit != 1 || len(top.Order) != 1 || top.Order[0].Descending || !top.Order[0].Column.IsColumn() {
		return ""
	}
	if by := n.Inputs[0].Columns[top.Order[0].Column.Index]; by.Clock && !by.IsTime() {
		return " (with a WATERMARK rows are taken in order of event time, so the first by PROCTIME() can change; ORDER BY the WATERMARK's column)"
	}
	return ""
}

// Changes returns the changes of a plan's table, in order and on one task. They have its first columns, up to width.
func (l *Lowerer) Changes(n *plan.Node, width int, order []plan.SortKey, changelog connector.Changelog) sdk.PCollection[connector.Record] {
	n, order = l.sortable(n, width, order, changelog)
	t := l.Table(n)
	defer saved.Scope(l.p, l.names.Changes(n))()
	if err := l.CheckAppend(n); err != nil && changelog == connector.Append {
		l.p.Errorf("%w; ask for a retract or an upsert changelog", err)
	}
	if len(n.Keys) == 0 && changelog == connector.Upsert {
		l.p.Errorf("%w", errNoKey)
		changelog = connector.Retract
	}
	return sorted(publish(byOwnKey(n, t), changelog, table.InOrder()), order, width)
}

var errNoKey = errors.New("an upsert changelog needs a unique key, and the query has none among its columns; select all that it groups by, or ask for a retract changelog")

func byOwnKey(n *plan.Node, t rows) pairs {
	if len(n.Keys) == 0 {
		return table.KeyBy(t, keyOf(nil))
	}
	return table.AssumeKey(t, keyOf(n.Keys[0]))
}

func publish(t pairs, changelog connector.Changelog, opts ...sdk.Option) records {
	if changelog == connector.Upsert {
		return toRecords(table.ToUpserts(t, opts...), func(u upsert) (table.Op, row.Row) { return u.Op, u.Row })
	}
	return toRecords(table.ToRetractions(t, opts...), func(c table.Change[pair]) (table.Op, row.Row) { return c.Op, c.Row.Value })
}

// endOfTick returns the last millisecond of the tick that holds a due time in a collection.
func endOfTick[T any](in sdk.PCollection[T], due sdk.Time) sdk.Time {
	if in.Bounded() || due == sdk.MinTime {
		return sdk.MinTime
	}
	tick := in.Pipeline().Tick()
	return graph.LastOf(due, tick)
}

func toRecords[T any](changes sdk.PCollection[T], open func(T) (table.Op, row.Row), opts ...sdk.Option) records {
	return sdk.ParDoWith(changes, func(*sdk.Context) (sdk.DoFn[T, connector.Record], error) {
		return sdk.DoFn[T, connector.Record]{ProcessBatch: func(ctx *sdk.Context, in []T, out *sdk.Emitter[connector.Record]) error {
			made := out.OneEach(len(in))
			for i := range in {
				ctx.Select(i)
				made[i].Op, made[i].Row = open(in[i])
				made[i].Version = int64(endOfTick(changes, ctx.Due()))
			}
			return nil
		}}, nil
	}, append(opts, sdk.Named("Records"))...)
}

// Write adds the steps that write a plan's table to a target.
func (l *Lowerer) Write(n *plan.Node, target plan.Target) {
	width := n.Width() - len(target.Order)
	n, order := l.sortable(n, width, target.Order, target.Sink.Changelog)
	t, sink := l.Table(n), target.Sink
	defer saved.Scope(l.p, l.names.Insert(target.Name, n))()
	t = l.withoutNulls(t, n, target)
	var opts []sdk.Option
	if sink.Ordered {
		opts = append(opts, table.InOrder())
	}
	var changes records
	switch {
	case sink.Changelog == connector.Upsert && !n.UniqueIn(target.Key...):
		changes = publish(onePerKey(t, keyOf(target.Key)), sink.Changelog, opts...)
	case t.AppendOnly() && !sink.Ordered:
		changes = toRecords(table.ToAppend(t), func(r row.Row) (table.Op, row.Row) { return table.Insert, r }, inserting(t))
	case sink.Changelog == connector.Upsert:
		changes = publish(table.AssumeKey(t, keyOf(target.Key)), sink.Changelog, opts...)
	default:
		changes = publish(byOwnKey(n, t), sink.Changelog, opts...)
	}
	changes = sorted(changes, order, width)
	defer l.p.Scope(saved.Sink)()
	endless := slices.ContainsFunc(plan.Sorted(n), func(n *plan.Node) bool {
		scan, ok := n.Op.(plan.Scan)
		return ok && !scan.Table.Source.Finite && !l.done[n].Bounded()
	})
	sink.Write(changes, connector.Insert{Finite: !endless})
}

// onePerKey settles which row a key has when the query may have several. Of rows that only append, it is the last to come.
func onePerKey(t rows, key func(row.Row) row.Key) pairs {
	if !t.AppendOnly() {
		return table.Last(table.KeyBy(t, key), row.Row.Compare)
	}
	return table.FromUpserts(sdk.ParDoWith(table.ToAppend(t), func(*sdk.Context) (sdk.DoFn[row.Row, upsert], error) {
		return sdk.DoFn[row.Row, upsert]{Process: func(ctx *sdk.Context, r row.Row, out *sdk.Emitter[upsert]) error {
			stamp := ctx.Stamp()
			if t.Bounded() && stamp.Origin != (sdk.Origin{}) {
				stamp.Time = sdk.MinTime // bounded input goes in the order of its source
			}
			// Equal versions go by arrival, and this one is beyond any in a checkpoint.
			out.EmitStamped(upsert{Key: key(r), Row: r, Version: math.MaxInt64}, stamp)
			return nil
		}}, nil
	}, sdk.Named("Number")))
}

// withoutNulls fails the run for a NULL in a column that is NOT NULL.
func (l *Lowerer) withoutNulls(t rows, n *plan.Node, target plan.Target) rows {
	doubtful := slices.DeleteFunc(plan.Span(0, len(target.Columns)), func(i int) bool { return !target.Columns[i].Type.NotNull || n.Columns[i].Type.NotNull })
	if len(doubtful) == 0 {
		return t
	}
	l.current = n
	return table.FlatMapWith(t, func(emit func(row.Row)) func(row.Row) error {
		return func(r row.Row) error {
			for _, i := range doubtful {
				if r[i].IsNull() {
					return fmt.Errorf("the column %q of %q is NOT NULL, and the query gives it a NULL", target.Columns[i].Name, target.Name)
				}
			}
			emit(r)
			return nil
		}
	}, skipping(l, plainRows(n.Columns), sdk.Named("NotNull"))...)
}
