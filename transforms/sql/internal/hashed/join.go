package hashed

import (
	"reflect"

	"github.com/penstock-go/penstock/internal/engine/batch"
	"github.com/penstock-go/penstock/internal/engine/graph"
	"github.com/penstock-go/penstock/internal/engine/lineage"
	"github.com/penstock-go/penstock/internal/engine/mem"
	"github.com/penstock-go/penstock/internal/engine/op"
	"github.com/penstock-go/penstock/internal/engine/relation"
	"github.com/penstock-go/penstock/internal/sql/vector"
	"github.com/penstock-go/penstock/transforms/sql/internal/expr"
	"github.com/penstock-go/penstock/transforms/sql/internal/plan"
)

// Join describes a join. Its arrays are indexed by side, 0 for the left.
type Join struct {
	Kind plan.JoinKind
	// Small is the side that is expected to be the smaller.
	Small int
	// Widths count the columns that are in the result. The rows may have more, for keys.
	Widths [2]int
	// Keys are the columns that must be equal, and NullSafe says of each pair whether NULL equals NULL there.
	Keys     [2][]int
	NullSafe []bool
	// Rest is the further condition on a pair of rows. MayFail says that it can fail, so that it has to be
	// computed for every pair, or the order of the rows would decide whether the job does.
	Rest    *expr.Expr
	MayFail bool
	// Band, unless it is empty, has inequalities that the pairs which are wanted meet, and without which Rest cannot fail. Keys with many rows are indexed by them.
	Band plan.Band

	// stamped reports whether later steps read the rows' times.
	stamped func() bool
}

// showsAlone reports whether the result has rows of a side by themselves: those without a partner or, in a semi-join, with one.
func (j *Join) showsAlone(side int) bool {
	return j.Kind.Keeps(side) || j.Kind == plan.Semi && side == 0
}

// Of adds the steps that join two bounded tables of rows.
//
// The step Partition cuts the small side into blocks, and Gather makes a side input of them if it does turn out to be small.
// Probe then looks the other side's rows up as they pass, and keeps none of them. Otherwise Probe cuts that side too, and
// Partitions joins each partition by a table of whichever side is the smaller there.
//
// Partitions also serves a join that shows rows of the small side by themselves, since only one task can tell whether such
// a row has found a partner. The side input then keeps the other side's rows that have none from going there.
func (j Join) Of(left, right relation.Table) relation.Table {
	sides := [2]graph.Collection{left.Changes(), right.Changes()}
	smallBlocks, view := j.gatherSmall(sides[j.Small])
	otherBlocks := op.NewOutput(reflect.TypeFor[partitioned]())
	direct := op.ParDo(sides[1-j.Small], changeType, named("Probe", view, otherBlocks), func(ctx *op.Context) (op.DoFn, error) {
		return j.probing(ctx, (*table)(view.Get(ctx)), otherBlocks.Of(ctx)), nil
	})
	rest := op.Group(op.Flatten(smallBlocks, otherBlocks.Collection()), changeType, named("Partitions", graph.LargeElements{}), op.GroupFn{
		Finish: func(ctx *op.Context) func(mem.Pointer, *op.Values) error {
			p := &partitionJoiner{Join: &j, ctx: ctx, matchers: [2]*matcher{j.newMatcher(ctx, 0), j.newMatcher(ctx, 1)}}
			return func(_ mem.Pointer, blocks *op.Values) error { return p.join(blocks) }
		},
	})
	result := op.Flatten(direct, rest)
	read := lineage.StampsRead(result)
	j.stamped = func() bool { return read() != lineage.NoStamps }
	return relation.New(result, relation.Traits{AppendOnly: true})
}

// gathered has the blocks of the small side while it is small. Its fields are part of the format of checkpoints.
type gathered struct {
	// Blocks is empty once Bytes have passed Limit.
	Blocks       []block
	Bytes, Limit int64
}

type gatheredPair struct {
	Key   struct{}
	Value gathered
}

func (g *gathered) add(more *gathered) {
	dropped := g.Bytes > 0 && len(g.Blocks) == 0 || len(more.Blocks) == 0
	g.Blocks, g.Bytes, g.Limit = append(g.Blocks, more.Blocks...), g.Bytes+more.Bytes, max(g.Limit, more.Limit)
	if dropped || g.Bytes > g.Limit {
		g.Blocks = nil
	}
}

// gatherSmall returns the blocks of the small side, and the side input that has its table, or nil if it is too large.
func (j *Join) gatherSmall(small graph.Collection) (graph.Collection, *op.View) {
	copies := op.NewOutput(reflect.TypeFor[gatheredPair]())
	blocks := op.ParDo(small, reflect.TypeFor[partitioned](), named("Partition", copies), func(ctx *op.Context) (op.DoFn, error) {
		p, out, sent, limit := j.newPartitioner(ctx, j.Small, ctx.Out()), copies.Of(ctx), 0, tableBytes(ctx)
		p.observe = func(blocks []block, bytes int) {
			if sent > limit {
				return
			}
			sent += bytes
			if sent > limit {
				blocks = nil
			}
			(*gatheredPair)(out.Push()).Value = gathered{blocks, int64(bytes), int64(limit)}
			out.Inherit()
		}
		var reader vector.Reader
		return op.DoFn{Flush: p.flush, Process: func(_ *op.Context, in *batch.Batch, _ *op.Outlet) error {
			return p.add(rows{reader.Read(in), in.Stamps().Times}, vector.All(in.Len()))
		}}, nil
	})
	all := op.Group(copies.Collection(), reflect.TypeFor[gathered](), named("Gather", graph.LargeElements{}), op.GroupFn{
		Merge: func(into, value mem.Pointer) { (*gathered)(into).add((*gathered)(value)) },
		Finish: func(ctx *op.Context) func(mem.Pointer, *op.Values) error {
			return func(_ mem.Pointer, values *op.Values) error {
				ctx.Out().PushCopy(values.Merged())
				ctx.Out().Inherit()
				return nil
			}
		},
	})
	return blocks, op.NewView(all, func(all *batch.Batch) (mem.Pointer, error) {
		var whole gathered
		if all.Len() > 0 {
			whole = *(*gathered)(all.Values().At(0))
		}
		if all.Len() > 0 && len(whole.Blocks) == 0 {
			return nil, nil
		}
		return mem.Pointer(j.newTable(j.Small, whole.Blocks)), nil
	})
}

// probing returns one task's code for the side that is expected to be the larger. small may be nil.
func (j *Join) probing(ctx *op.Context, small *table, blocks *op.Outlet) op.DoFn {
	other := 1 - j.Small
	p, m := j.newPartitioner(ctx, other, blocks), j.newMatcher(ctx, j.Small)
	m.table = small
	var reader vector.Reader
	return op.DoFn{Flush: p.flush, Process: func(_ *op.Context, in *batch.Batch, _ *op.Outlet) error {
		probe := rows{reader.Read(in), in.Stamps().Times}
		switch {
		case small == nil || j.Kind == plan.Full:
			return p.add(probe, vector.All(in.Len()))
		case j.showsAlone(j.Small):
			return p.add(probe, m.candidates(probe.Batch))
		}
		matched := m.unmatched(probe.Len())
		if err := m.match(probe, matched); err != nil {
			return err
		}
		m.emitAlone(other, probe, matched)
		return nil
	}}
}
