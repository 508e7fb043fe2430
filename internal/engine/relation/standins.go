package relation

import (
	"reflect"
	"slices"

	"github.com/penstock-go/penstock/internal/engine/agg"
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
	// Open returns, for each task, the function that gives such a change for each change of a batch. earlier may be
	// empty. If not, it has for each change an earlier one that is likely to get the very same key, bit for bit, or else itself.
	Open func() func(in *batch.Batch) (changes mem.View, earlier []int32)
	// Aggregator is the aggregate's own, with the same accumulators, but takes stand-ins.
	Aggregator Aggregator
}

// OptionName implements [graph.Option].
func (*StandIns) OptionName() string { return "StandIns" }

// planFolding is [planAggregation] for an operator with a local fold. Without [StandIns], the changes of t stand for themselves.
func planFolding(t Table, a Aggregator, result reflect.Type, opts []graph.Option) (*aggregation, []graph.Option) {
	g := planAggregation(t.Pipeline(), a, !t.traits.AppendOnly, result)
	themselves := func(in *batch.Batch) (mem.View, []int32) { return in.Values(), nil }
	g.local, opts = graph.TakeOption(opts, &StandIns{t.changes.Elem(), func() func(*batch.Batch) (mem.View, []int32) { return themselves }, a})
	return g, opts
}

// finder finds the accumulators of a run of changes, and looks a key that repeats up only once. It is for one task.
type finder struct {
	partials *agg.Partials
	keys     *column
	// firsts are the changes whose keys are looked up, and places has the index there for each change.
	firsts, places []int32
	accs           []mem.Pointer
}

// find takes the keys of a batch's changes from start on, and earlier for the same changes, which is as [StandIns.Open] gives it.
func (f *finder) find(bucket agg.Bucket, keys mem.View, start int, earlier []int32) []mem.Pointer {
	if len(earlier) == 0 {
		return f.partials.Accumulators(bucket, keys)
	}
	f.firsts, f.places, f.accs = f.firsts[:0], slices.Grow(f.places[:0], keys.Len())[:keys.Len()], resize(f.accs, keys.Len())
	for i := range f.places {
		if guess := int(earlier[i]) - start; uint(guess) < uint(i) && f.keys.layout.Identical(keys.At(guess), keys.At(i)) {
			f.places[i] = f.places[guess]
		} else {
			f.places[i], f.firsts = int32(len(f.firsts)), append(f.firsts, int32(i))
		}
	}
	distinct := f.keys.take(len(f.firsts))
	f.keys.layout.Pick(distinct, keys, f.firsts)
	found := f.partials.Accumulators(bucket, distinct)
	for i, place := range f.places {
		f.accs[i] = found[place]
	}
	return f.accs
}
