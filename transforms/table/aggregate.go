package table

import (
	"github.com/penstock-go/penstock/sdk"
	"github.com/penstock-go/penstock/sdk/coder"
)

// Aggregate returns a row for each key that has rows, with the aggregate of those. A tick that leaves a
// result as it was changes nothing.
func Aggregate[T, K, A, R any](t Table[T], key func(T) K, aggregator Aggregator[T, A, R], opts ...sdk.Option) Table[sdk.KV[K, R]] {
	p := t.Pipeline()
	opts, leave := p.Composite("Aggregate", opts)
	defer leave()
	q := &aggregation{p: p, retracts: !t.appendOnly}
	open := aggregator.planFor(q)
	keeps := "a result for every key; see table.Retain"
	if len(q.maps) > 0 {
		keeps = "the distinct values of every key; see table.Retain"
	}
	changes := reduce(foldLocally(t, open, placeBy(key)), open, reduction[K]{}, applyOptions(opts, t.endless, keeps, q.maps...))
	return Table[sdk.KV[K, R]]{changes: changes, key: keyIf[K, R](p, true), endless: t.endless}
}

func placeBy[T, K any](key func(T) K) func() placer[T, K] {
	return func() placer[T, K] {
		return func(ctx *sdk.Context, c *change[T], to *K) (sdk.Time, bool) {
			*to = key(c.Row)
			return ctx.Due(), true
		}
	}
}

// Total returns one row, with the aggregate of all the rows of t. It is there from before the first
// tick, and whenever t is empty.
func Total[T, A, R any](t Table[T], aggregator Aggregator[T, A, R], opts ...sdk.Option) Table[R] {
	p := t.Pipeline()
	opts, leave := p.Composite("Total", opts)
	defer leave()
	q := &aggregation{p: p, retracts: !t.appendOnly}
	open := aggregator.planFor(q)
	// The group has one row more than the table, so it is never empty.
	seed := sdk.Create(p, []sdk.KV[struct{}, group[A]]{{Value: group[A]{Rows: 1}}}, sdk.Named("Seed"))
	groups := sdk.Flatten(foldLocally(t, open, placeBy(func(T) struct{} { return struct{}{} })), seed)
	changes := reduce(groups, open, reduction[struct{}]{},
		applyOptions(opts, t.endless && len(q.maps) > 0, "every distinct value; see table.Retain", q.maps...))
	return Values(Table[sdk.KV[struct{}, R]]{changes: changes})
}

// reduction says when a group's result is shown, and how long its state is kept.
type reduction[K any] struct {
	// closes, if set, returns the last tick that can change a group. Its state is dropped then, and its result stays.
	closes func(key K) sdk.Time
	// final, if set, holds the result back until then, and gives its stamp.
	final func(ctx *sdk.Context, key K) sdk.Stamp
}

// reducer applies the folded changes of groups, in one task.
type reducer[T, K, A, R any] struct {
	reduction[K]
	accumulator[T, A, R]
	results       *coder.Coder[R]
	before, after R
}

func reduce[T, K, A, R any](groups sdk.PCollection[sdk.KV[K, group[A]]], open func() accumulator[T, A, R], how reduction[K], opts []sdk.Option) sdk.PCollection[change[sdk.KV[K, R]]] {
	results := sdk.KeyCoderFor[R](groups.Pipeline())
	return sdk.KeyedWith(groups, func(*sdk.Context) (sdk.KeyedFn[K, group[A], group[A], change[sdk.KV[K, R]]], error) {
		r := &reducer[T, K, A, R]{reduction: how, accumulator: open(), results: results}
		return sdk.KeyedFn[K, group[A], group[A], change[sdk.KV[K, R]]]{ProcessDue: r.apply, OnTimer: r.close}, nil
	}, opts...)
}

// read sets a result that shares no memory with the state.
func (a *accumulator[T, A, R]) read(ctx *sdk.Context, results *coder.Coder[R], acc *A, result *R) {
	*result = a.result(ctx, acc)
	*result = results.Canonical(result)
}

func (r *reducer[T, K, A, R]) apply(ctx *sdk.Context, key *sdk.Key[K, group[A]], due []group[A], out *sdk.Emitter[change[sdk.KV[K, R]]]) error {
	state := key.State()
	had := state.Rows > 0
	if had && r.final == nil {
		r.read(ctx, r.results, &state.Acc, &r.before)
	}
	for i := range due {
		state.Rows += due[i].Rows
		r.merge(ctx, &state.Acc, &due[i].Acc)
	}
	has := state.Rows > 0
	switch {
	case state.Rows < 0:
		return errImpure
	case !has:
		r.release(ctx, &state.Acc)
		key.Clear()
		key.ClearTimer(0)
	case !had && r.closes != nil:
		key.SetTimer(0, r.closes(key.Key()))
	}
	if r.final != nil {
		return nil
	}
	if has {
		r.read(ctx, r.results, &state.Acc, &r.after)
	}
	if had && has && r.results.Equal(&r.before, &r.after) {
		return nil
	}
	if had {
		emitPair(out, key.Key(), r.before, -1)
	}
	if has {
		emitPair(out, key.Key(), r.after, 1)
	}
	return nil
}

func (r *reducer[T, K, A, R]) close(ctx *sdk.Context, key *sdk.Key[K, group[A]], _ sdk.Timer, out *sdk.Emitter[change[sdk.KV[K, R]]]) error {
	if r.final != nil {
		r.read(ctx, r.results, &key.State().Acc, &r.after)
		emitPairAs(out, key.Key(), r.after, 1, r.final(ctx, key.Key()))
	}
	r.release(ctx, &key.State().Acc)
	key.Clear()
	return nil
}
