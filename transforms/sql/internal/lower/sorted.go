package lower

import (
	"cmp"
	"slices"

	"github.com/penstock-go/penstock/sdk"
	"github.com/penstock-go/penstock/transforms/sql/connector"
	"github.com/penstock-go/penstock/transforms/sql/internal/plan"
	"github.com/penstock-go/penstock/transforms/sql/internal/saved"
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
	type fn = sdk.KeyedFn[sdk.Slot, connector.Record, struct{}, connector.Record]
	compare := plan.Compare(order)
	bounded, tick := changes.Bounded(), changes.Pipeline().Tick()
	sort := func(ctx *sdk.Context, _ *sdk.Key[sdk.Slot, struct{}], due []connector.Record, out *sdk.Emitter[connector.Record]) error {
		indexes := plan.Span(0, len(due))
		slices.SortFunc(indexes, func(i, j int) int { return cmp.Or(compare(due[i].Row, due[j].Row), due[i].Row.Compare(due[j].Row)) })
		for _, i := range indexes {
			record, stamp := due[i], ctx.StampOf(i)
			record.Row = slices.Clip(record.Row[:width])
			if !bounded && sdk.MinTime < stamp.Due && stamp.Due < sdk.MaxTime {
				stamp.Due = max(stamp.Time, stamp.Due.Truncate(tick))
			}
			out.EmitStamped(record, stamp)
		}
		return nil
	}
	together := sdk.ParDo(changes, func(ctx *sdk.Context, record connector.Record, out *sdk.Emitter[sdk.KV[sdk.Slot, connector.Record]]) error {
		stamp := ctx.Stamp()
		stamp.Due = sdk.Time(record.Version) // the end of its tick
		out.EmitStamped(sdk.KV[sdk.Slot, connector.Record]{Value: record}, stamp)
		return nil
	}, sdk.Named("Together"))
	return sdk.KeyedWith(together, func(*sdk.Context) (fn, error) { return fn{ProcessDue: sort}, nil }, sdk.Named(saved.Sort))
}
