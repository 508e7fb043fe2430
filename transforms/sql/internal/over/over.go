// Package over computes window functions with any order and frame, over rows that may come and go.
//
// A partition is a B-tree of its rows, each beside the results that it was last shown with. Inner nodes count the rows
// below them and keep their partial aggregates, so a row's place, its peers and the aggregate of its frame each take
// logarithmic time. The nodes are entries of a sorted map, so they are saved one by one and can go to disk.
//
// A tick applies its changes to the tree, and notes the spans of rows that they can have reached. It then computes those
// rows again, goes on past a span for as long as results differ, and emits the rows whose results do.
package over

import (
	"reflect"
	"slices"

	"github.com/penstock-go/penstock/internal/engine/graph"
	"github.com/penstock-go/penstock/internal/engine/lineage"
	"github.com/penstock-go/penstock/internal/engine/op"
	"github.com/penstock-go/penstock/internal/engine/relation"
	"github.com/penstock-go/penstock/internal/engine/spool"
	"github.com/penstock-go/penstock/internal/engine/state"
	"github.com/penstock-go/penstock/sdk"
	"github.com/penstock-go/penstock/transforms/sql/internal/plan"
	"github.com/penstock-go/penstock/transforms/sql/internal/saved"
	"github.com/penstock-go/penstock/transforms/sql/row"
	"github.com/penstock-go/penstock/transforms/table"
)

// Query is an operator with what it needs to know of its input.
type Query struct {
	plan.Over
	// Width is that of the input. Rows may have one more column, which breaks ties. Without it they tie by their values.
	Width int
	// LastFirst reverses the order of that column.
	LastFirst bool
}

// change adds copies of a row to its partition, or takes them away.
type change struct {
	Row    item
	Weight int64
}

// result has the layout of a change of a table of rows.
type result struct {
	Row    row.Row
	Weight int64
}

// Table returns the rows of t with the query's results. Those of a bounded table count as having come in their order.
func (q Query) Table(t table.Table[row.Row]) table.Table[row.Row] {
	traits, nodes := relation.Table(t).Traits(), sdk.NewSortedMap[int64, node](t.Pipeline(), "nodes")
	opts := []graph.Option{graph.Named(saved.Partitions), (*state.Map)(nodes)}
	if traits.Endless {
		opts = append(opts, graph.Note("state grows without bound: it keeps the rows of every partition"))
	}
	changes := state.Keyed(q.byPartition(t), reflect.TypeFor[partition](), reflect.TypeFor[result](), opts, func(ctx *op.Context, key *state.Store) (state.Fn, error) {
		o := &operator{
			evaluator: newEvaluator(q, nodes.Of((*sdk.Context)(ctx))), ctx: ctx, key: key, out: (*sdk.Emitter[result])(ctx.Out()),
			bounded: t.Bounded(), forgets: traits.AppendOnly && q.Limit.Most > 0,
		}
		return state.Fn{ProcessDue: o.applyAll, ProcessMany: o.applyMany, Order: spool.Order{Compare: func(a, b spool.Row) int {
			return compareChanges(*(*change)(a.Value), *(*change)(b.Value))
		}}}, nil
	})
	lineage.KeepsOnly(changes, lineage.NoStamps)
	return table.Table[row.Row](relation.New(changes, relation.Traits{Endless: traits.Endless}))
}

func (q Query) byPartition(t table.Table[row.Row]) graph.Collection {
	type pair = sdk.KV[row.Key, item]
	columns := plan.Indexes(q.Partition)
	packed := relation.Table(table.FlatMapWith(t, func(emit func(pair)) func(row.Row) error {
		p := new(packer)
		return func(r row.Row) error {
			emit(pair{Key: p.key(r, columns), Value: p.item(&q, r)})
			return nil
		}
	}, sdk.Kind("Pack"))).Changes()
	// A change of a pair is laid out as a pair of a key and a change.
	keyed := reflect.TypeFor[sdk.KV[row.Key, change]]()
	return op.Rearrange(packed, keyed, "ByKey", nil, op.Move{Type: keyed})
}

// Whole returns the rows of one partition, which are in order, with the query's results.
func (q Query) Whole(sorted []row.Row) []row.Row {
	e, p, out := newEvaluator(q, nodesInMemory{}), new(packer), make([]row.Row, 0, len(sorted))
	e.open(new(partition))
	for i, r := range sorted {
		e.insert(p.numbered(&q, r, i))
	}
	for i, r := range sorted {
		if results := e.results(i); results != nil {
			out = append(out, slices.Concat(r, results))
		}
	}
	return out
}
