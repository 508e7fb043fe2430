package lower

import (
	"reflect"
	"slices"

	"github.com/penstock-go/penstock/internal/engine/graph"
	"github.com/penstock-go/penstock/internal/engine/mem"
	"github.com/penstock-go/penstock/internal/engine/op"
	"github.com/penstock-go/penstock/internal/engine/spool"
	"github.com/penstock-go/penstock/internal/engine/state"
	"github.com/penstock-go/penstock/internal/sql/raw"
	"github.com/penstock-go/penstock/sdk"
	"github.com/penstock-go/penstock/transforms/sql/connector"
	"github.com/penstock-go/penstock/transforms/sql/internal/plan"
	"github.com/penstock-go/penstock/transforms/sql/internal/saved"
	"github.com/penstock-go/penstock/transforms/sql/row"
)

// canSort reports whether a plan's changes are all inserts, which may come in any order.
func (s Settings) canSort(n *plan.Node, changelog connector.Changelog) bool {
	return changelog != connector.Upsert && (n.AppendOnly || s.Batch)
}

// sortable gives up an order that the changes cannot have, and with it the columns after width.
func (s Settings) sortable(n *plan.Node, width int, order []plan.SortKey, changelog connector.Changelog) (*plan.Node, []plan.SortKey) {
	if order != nil && s.canSort(n, changelog) {
		return n, order
	}
	return plan.Pick(n, plan.Span(0, width)), nil
}

// Sorts reports whether all the changes of a plan are sure to come in an order.
func (s Settings) Sorts(n *plan.Node, changelog connector.Changelog, order []plan.SortKey) bool {
	return order == nil || s.canSort(n, changelog) && (s.Batch || plan.Ordering{Order: order[:1]}.Time(n) != plan.None)
}

// sorted puts out the records of each tick in an order, on one task, and cuts their rows to width.
func sorted(changes records, order []plan.SortKey, width int) records {
	if order == nil {
		return changes
	}
	bounded, tick := changes.Bounded(), changes.Pipeline().Tick()
	together := sdk.ParDo(changes, func(ctx *sdk.Context, record connector.Record, out *sdk.Emitter[sdk.KV[sdk.Slot, connector.Record]]) error {
		stamp := ctx.Stamp()
		stamp.Due = sdk.Time(record.Version) // the end of its tick
		out.EmitStamped(sdk.KV[sdk.Slot, connector.Record]{Value: record}, stamp)
		return nil
	}, sdk.Named("Together"))
	values := mem.LayoutOf(reflect.TypeFor[connector.Record]())
	return records(state.Keyed(graph.Collection(together), reflect.TypeFor[struct{}](), values.Type(), []graph.Option{graph.Named(saved.Sort)}, func(ctx *op.Context, key *state.Store) (state.Fn, error) {
		out, byKeys := (*sdk.Emitter[connector.Record])(ctx.Out()), recordOrder(order)
		emit := func(r spool.Row) {
			record, stamp := *(*connector.Record)(r.Value), key.StampOfRow(r)
			record.Row = slices.Clip(record.Row[:width])
			if !bounded && sdk.MinTime < stamp.Due && stamp.Due < sdk.MaxTime {
				stamp.Due = max(stamp.Time, stamp.Due.Truncate(tick))
			}
			out.EmitStamped(record, stamp)
		}
		return state.Fn{
			Order: byKeys,
			ProcessDue: func(all *mem.Slice) error {
				due := values.View(all)
				at := func(i int) spool.Row { return key.Row(due, i) }
				for _, i := range byKeys.Sort(due.Len(), at) {
					emit(at(int(i)))
				}
				return nil
			},
			ProcessMany: func(rows state.Rows) error {
				for r := range rows {
					emit(r)
				}
				return nil
			},
		}, nil
	}))
}

// recordOrder orders records by some keys, and then by their whole rows. It is for one task.
func recordOrder(order []plan.SortKey) spool.Order {
	compare := plan.Compare(order)
	rowOf := func(r spool.Row) row.Row { return (*connector.Record)(r.Value).Row }
	var key []byte
	return spool.Order{
		Compare: func(a, b spool.Row) int {
			if sign := compare(rowOf(a), rowOf(b)); sign != 0 {
				return sign
			}
			return rowOf(a).Compare(rowOf(b))
		},
		Prefix: func(of spool.Row) spool.Prefix {
			r := rowOf(of)
			key = key[:0]
			for i := 0; i < len(order) && len(key) < spool.PrefixBytes; i++ {
				key = order[i].Append(key, startOf(r[order[i].Column.Index]))
			}
			for i := 0; i < len(r) && len(key) < spool.PrefixBytes; i++ {
				key = raw.AppendKey(key, startOf(r[i]))
			}
			return spool.PrefixOf(key)
		},
	}
}

// startOf cuts a long text to what can be in a prefix.
func startOf(v row.Value) row.Value {
	if text := v.Text(); len(text) > spool.PrefixBytes && raw.Value(v).IsNull == raw.Text {
		return row.TextValue(text[:spool.PrefixBytes])
	}
	return v
}

// SortedAtEnd puts out rows of a width on one task once they have all come, by an order and then by their values.
func SortedAtEnd(final sdk.PCollection[row.Row], order []plan.SortKey, width int) sdk.PCollection[row.Row] {
	last := int64(endOfTick(final, sdk.MaxTime))
	changes := sdk.ParDo(final, func(_ *sdk.Context, r row.Row, out *sdk.Emitter[connector.Record]) error {
		out.Emit(connector.Record{Row: r, Version: last})
		return nil
	}, sdk.Named("Records"))
	return sdk.ParDo(sorted(changes, append([]plan.SortKey{}, order...), width), func(_ *sdk.Context, r connector.Record, out *sdk.Emitter[row.Row]) error {
		out.Emit(r.Row)
		return nil
	}, sdk.Named("Rows"))
}
