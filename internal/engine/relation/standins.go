package relation

import (
	"reflect"

	"github.com/penstock-go/penstock/internal/engine/batch"
	"github.com/penstock-go/penstock/internal/engine/graph"
	"github.com/penstock-go/penstock/internal/engine/mem"
)

// StandIns is the option by which an aggregate's local fold reads a batch that has columns, without making its rows.
// The functions that give a row's key and its time then take a stand-in, such as a row's number. A key need last
// only until the next batch, since whatever keeps one makes it canonical, which copies its strings.
type StandIns struct {
	// Change is the type of a change whose row is a stand-in.
	Change reflect.Type
	// Open returns, for each task, the function that gives such a change for each change of a batch.
	Open func() func(in *batch.Batch) mem.View
	// Aggregator is the aggregate's own, with the same accumulators, but takes stand-ins.
	Aggregator Aggregator
}

// OptionName implements [graph.Option].
func (*StandIns) OptionName() string { return "StandIns" }

// planFolding is [planAggregation] for an operator with a local fold. Without [StandIns], the changes of t stand for themselves.
func planFolding(t Table, a Aggregator, result reflect.Type, opts []graph.Option) (*aggregation, []graph.Option) {
	g := planAggregation(t.Pipeline(), a, !t.traits.AppendOnly, result)
	g.local, opts = graph.TakeOption(opts, &StandIns{t.changes.Elem(), func() func(*batch.Batch) mem.View { return (*batch.Batch).Values }, a})
	return g, opts
}
