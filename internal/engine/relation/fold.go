package relation

import (
	"reflect"
	"slices"

	"github.com/penstock-go/penstock/internal/engine/agg"
	"github.com/penstock-go/penstock/internal/engine/batch"
	"github.com/penstock-go/penstock/internal/engine/codec"
	"github.com/penstock-go/penstock/internal/engine/graph"
	"github.com/penstock-go/penstock/internal/engine/lineage"
	"github.com/penstock-go/penstock/internal/engine/mem"
	"github.com/penstock-go/penstock/internal/engine/op"
	"github.com/penstock-go/penstock/sdk/driver"
)

// A group is the rows of one key, or a change to them: an int64 that counts them, and then an accumulator.
const accInGroup = 8

func rowsIn(group mem.Pointer) *int64     { return (*int64)(group) }
func accIn(group mem.Pointer) mem.Pointer { return mem.Add(group, accInGroup) }

// aggregation is an aggregator as one operator has planned it.
type aggregation struct {
	query
	opener     opener
	acc, group reflect.Type
	results    *codec.Type
	// local is how the local fold, if there is one, reads its input.
	local *StandIns
}

// planAggregation takes the type of the results as the operator's output declares it.
func planAggregation(p *graph.Pipeline, a Aggregator, retracts bool, result reflect.Type) *aggregation {
	g := &aggregation{query: query{p: p, retracts: retracts}}
	g.opener = g.plan(a)
	g.acc, g.results = g.opener(nil).Acc, p.KeyType(result)
	g.group = mem.StructOf(field("Rows", int64Type), field("Acc", g.acc))
	p.Type(g.acc)
	return g
}

// accumulator is an aggregation's code in one task.
type accumulator struct {
	agg.Combiner
	results *codec.Type
	groups  *mem.Layout
	// one and weight are the arguments of add.
	one    [1]mem.Pointer
	weight int64
}

// open takes what an [opener] does.
func (g *aggregation) open(ctx *op.Context) *accumulator {
	return &accumulator{Combiner: g.opener(ctx), results: g.results, groups: mem.LayoutOf(g.group)}
}

// add applies one change to an accumulator.
func (a *accumulator) add(acc, row mem.Pointer, weight int64) {
	a.one[0], a.weight = acc, weight
	a.Change(a.one[:], mem.One(row), mem.One(mem.Pointer(&a.weight)))
}

// absorb merges one group into another.
func (a *accumulator) absorb(group, other mem.Pointer) {
	*rowsIn(group) += *rowsIn(other)
	a.Merge(accIn(group), accIn(other))
}

// read sets a result that shares no memory with the accumulator.
func (a *accumulator) read(result, acc mem.Pointer) {
	a.Extract(result, acc)
	if !a.Canonical {
		a.results.Canonicalize(result)
	}
}

// A placer sets the key of each change of a batch, and the tick to apply it in. The ticks start as the changes' own.
// changes are the [StandIns] of those that in has.
type placer func(in *batch.Batch, changes, keys mem.View, ticks []driver.Time)

// leftOut is the tick of a change that is in no group.
const leftOut = 2 * driver.MinTime

// foldLocally sums up the changes of each key and tick that one task sees, so that only those groups cross the exchange.
func (g *aggregation) foldLocally(t Table, key reflect.Type, newPlacer func(*op.Context) placer, opts ...graph.Option) graph.Collection {
	keyType, groupType, weight := g.p.KeyType(key), g.p.Type(g.group), weightIn(g.local.Change)
	open := (&query{p: g.p, retracts: g.retracts}).plan(g.local.Aggregator)
	groups := op.ParDo(t.changes, mem.PairOf(key, g.group), graph.With(opts, graph.Named("Local")), func(ctx *op.Context) (op.DoFn, error) {
		partials, place, change, room := agg.NewPartials(keyType, groupType, ctx.Out()), newPlacer(ctx), open(nil).Change, newColumn(key)
		if len(g.maps) > 0 {
			partials.KeepsRows()
		}
		changesIn, groups := g.local.Open(), &finder{partials: partials, keys: newColumn(key)}
		addRun := func(tick driver.Time, changes, keys mem.View, start int, earlier []int32) {
			stamp, weights := tickStamp(tick), changes.Field(uintptr(weight))
			accs := groups.find(agg.Bucket{Time: stamp.Time, Due: stamp.Due, Window: stamp.Window}, keys, start, earlier)
			for i, group := range accs {
				*rowsIn(group) += *(*int64)(weights.At(i))
				accs[i] = accIn(group)
			}
			change(accs, changes, weights)
			clear(accs)
		}
		var ticks []driver.Time
		return partials.DoFn(func(_ *op.Context, in *batch.Batch) {
			changes, earlier := changesIn(in)
			keys, stamps := room.take(in.Len()), in.Stamps()
			ticks = slices.Grow(ticks[:0], in.Len())[:in.Len()]
			for i := range ticks {
				ticks[i] = stamps.TimesAt(i).Due
			}
			place(in, changes, keys, ticks)
			for start, end := 0, 0; start < len(ticks); start = end {
				for end < len(ticks) && ticks[end] == ticks[start] {
					end++
				}
				if ticks[start] != leftOut {
					addRun(ticks[start], changes.Range(start, end), keys.Range(start, end), start, earlier[min(start, len(earlier)):])
				}
			}
		}), nil
	})
	lineage.KeepsOnly(groups, lineage.NoStamps)
	return groups
}
