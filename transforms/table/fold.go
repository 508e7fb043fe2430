package table

import (
	"reflect"
	"slices"

	"github.com/penstock-go/penstock/internal/engine/agg"
	"github.com/penstock-go/penstock/internal/engine/batch"
	"github.com/penstock-go/penstock/internal/engine/graph"
	"github.com/penstock-go/penstock/internal/engine/lineage"
	"github.com/penstock-go/penstock/internal/engine/mem"
	"github.com/penstock-go/penstock/internal/engine/op"
	"github.com/penstock-go/penstock/sdk"
)

// group is the rows of one key, or a change to them.
type group[A any] struct {
	Rows int64
	Acc  A
}

// placer sets the key of a change, and returns the tick to apply it in, or false to leave it out.
type placer[T, K any] func(ctx *sdk.Context, c *change[T], key *K) (tick sdk.Time, ok bool)

// foldLocally sums up the changes of each key and tick that one task sees, so that only those cross the exchange.
func foldLocally[T, K, A, R any](t Table[T], open func() accumulator[T, A, R], newPlacer func() placer[T, K], opts ...sdk.Option) sdk.PCollection[sdk.KV[K, group[A]]] {
	p := graph.Collection(t.changes).Pipeline()
	keys, accs := p.KeyType(reflect.TypeFor[K]()), p.Type(reflect.TypeFor[group[A]]())
	groups := op.ParDo(graph.Collection(t.changes), reflect.TypeFor[sdk.KV[K, group[A]]](), append(opts, sdk.Named("Local")), func(ctx *op.Context) (op.DoFn, error) {
		partials, place, add := agg.NewPartials(keys, accs, ctx.Out()), newPlacer(), open().add
		var placed []K
		return partials.DoFn(func(ctx *op.Context, rows *batch.Batch) {
			in := *rows.Typed().(*[]change[T])
			placed = slices.Grow(placed[:0], len(in))[:len(in)]
			first, current := 0, sdk.MinTime
			addRun := func(end int) {
				if end == first {
					return
				}
				stamp := tickStamp(current)
				for i, acc := range partials.Accumulators(agg.Bucket{Time: stamp.Time, Due: stamp.Due, Window: stamp.Window}, keys.Layout().Array(mem.Pointer(&placed[first]), end-first)) {
					g, c := (*group[A])(acc), &in[first+i]
					g.Rows += c.Weight
					add(&g.Acc, c.Row, c.Weight)
				}
			}
			for i := range in {
				ctx.Select(i)
				tick, ok := place((*sdk.Context)(ctx), &in[i], &placed[i])
				if !ok || tick != current {
					addRun(i)
					first, current = i, tick
				}
				if !ok {
					first++
				}
			}
			addRun(len(in))
			clear(placed)
		}), nil
	})
	lineage.KeepsOnly(groups, lineage.NoStamps)
	return sdk.PCollection[sdk.KV[K, group[A]]](groups)
}
