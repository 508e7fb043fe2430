package relation

import (
	"reflect"

	"github.com/penstock-go/penstock/internal/engine/batch"
	"github.com/penstock-go/penstock/internal/engine/graph"
	"github.com/penstock-go/penstock/internal/engine/mem"
	"github.com/penstock-go/penstock/internal/engine/op"
	"github.com/penstock-go/penstock/internal/engine/state"
	"github.com/penstock-go/penstock/sdk/driver"
)

// resultIn returns the type of the values in a type of changes of pairs.
func resultIn(change reflect.Type) reflect.Type { return change.Field(0).Type.Field(1).Type }

// Aggregate is table.Aggregate.
func Aggregate(t Table, key Func, a Aggregator, out reflect.Type, opts []graph.Option) Table {
	p := t.Pipeline()
	opts, leave := p.Composite("Aggregate", opts)
	defer leave()
	g, opts := planFolding(t, a, resultIn(out), opts)
	keeps := "a result for every key; see table.Retain"
	if len(g.maps) > 0 {
		keeps = "the distinct values of every key; see table.Retain"
	}
	groups := g.foldLocally(t, key.Result, func(*op.Context) placer {
		return func(_ *batch.Batch, changes, keys mem.View, _ []driver.Time) { key.Apply(keys, changes) }
	})
	return New(g.reduce(groups, reduction{}, out, applyOptions(opts, t.traits.Endless, keeps, g.maps...)), Traits{Keyed: true, Endless: t.traits.Endless})
}

// Total is table.Total.
func Total(t Table, a Aggregator, out reflect.Type, opts []graph.Option) Table {
	p, result := t.Pipeline(), out.Field(0).Type
	opts, leave := p.Composite("Total", opts)
	defer leave()
	g, opts := planFolding(t, a, result, opts)

	// The group has one row more than the table, so it is never empty. The key takes no room, so a pair is laid out as its group.
	pairs := mem.LayoutOf(mem.PairOf(emptyType, g.group))
	var first mem.Slice
	*rowsIn(pairs.Push(&first)) = 1
	seed := op.Create(p, pairs.Type(), first, graph.Named("Seed"))
	groups := g.foldLocally(t, emptyType, func(*op.Context) placer { return func(*batch.Batch, mem.View, mem.View, []driver.Time) {} })

	keyed := ChangeOf(mem.PairOf(emptyType, result))
	opts = applyOptions(opts, t.traits.Endless && len(g.maps) > 0, "every distinct value; see table.Retain", g.maps...)
	changes := g.reduce(op.Flatten(groups, seed), reduction{}, keyed, opts)
	return New(op.Rearrange(changes, out, "Values", nil, op.Move{Type: result}, op.Move{Type: int64Type, From: keyed.Field(1).Offset, To: out.Field(1).Offset}), Traits{})
}

// reduction says when a group's result is shown, and how long its state is kept.
type reduction struct {
	// closes, if set, returns the last tick that can change a key's group. Its state is dropped then, and its result stays.
	closes func(key mem.Pointer) driver.Time
	// final, if set, holds the result back until then, and gives its stamp.
	final func(ctx *op.Context, key mem.Pointer) driver.Stamp
}

// reducer keeps a group for each key, in one task.
type reducer struct {
	reduction
	*accumulator
	ctx *op.Context
	key *state.Store
	out *pairEmitter
	// before and after have room for a result.
	before, after mem.Pointer
}

// reduce adds the step that applies the folded changes of groups, and emits the changes of their results.
func (g *aggregation) reduce(groups graph.Collection, how reduction, out reflect.Type, opts []graph.Option) graph.Collection {
	return state.Keyed(groups, g.group, out, opts, func(ctx *op.Context, key *state.Store) (state.Fn, error) {
		r := &reducer{how, g.open(ctx), ctx, key, newPairEmitter(ctx.Out(), out), g.results.Layout().New(), g.results.Layout().New()}
		return state.Fn{ProcessDue: r.apply, ProcessMany: r.applyMany, OnTimer: r.close}, nil
	})
}

func (r *reducer) apply(values *mem.Slice) error {
	group, due := r.key.State(), r.groups.View(values)
	had := r.begin(group)
	for i := range due.Len() {
		r.absorb(group, due.At(i))
	}
	return r.end(group, had)
}

func (r *reducer) applyMany(rows state.Rows) error {
	group := r.key.State()
	had := r.begin(group)
	for row := range rows {
		r.absorb(group, row.Value)
	}
	return r.end(group, had)
}

// begin reports whether a group has rows before a tick, and reads its result.
func (r *reducer) begin(group mem.Pointer) (had bool) {
	had = *rowsIn(group) > 0
	if had && r.final == nil {
		r.read(r.before, accIn(group))
	}
	r.key.Gather()
	return had
}

// end emits what the tick has done to a group's result.
func (r *reducer) end(group mem.Pointer, had bool) error {
	r.key.CatchUp()
	has := *rowsIn(group) > 0
	switch {
	case *rowsIn(group) < 0:
		return errImpure
	case !has:
		r.forget()
		r.key.ClearTimer(0)
	case !had && r.final != nil && r.closes(r.key.Key()) <= r.ctx.Due():
		// The rows of a window mostly all come in the tick that closes it, and then need no timer.
		return r.close(state.Timer{})
	case !had && r.closes != nil:
		r.key.SetTimer(0, r.closes(r.key.Key()))
	}
	if r.final != nil {
		return nil
	}
	if has {
		r.read(r.after, accIn(group))
	}
	if had && has && r.results.Equal(r.before, r.after) {
		return nil
	}
	if had {
		r.out.Emit(r.key.Key(), r.before, -1, nil)
	}
	if has {
		r.out.Emit(r.key.Key(), r.after, 1, nil)
	}
	return nil
}

func (r *reducer) close(state.Timer) error {
	if r.final != nil {
		r.read(r.after, accIn(r.key.State()))
		r.out.Emit(r.key.Key(), r.after, 1, new(r.final(r.ctx, r.key.Key())))
	}
	r.forget()
	return nil
}

func (r *reducer) forget() {
	release(&r.Combiner, accIn(r.key.State()))
	r.key.Clear()
}
