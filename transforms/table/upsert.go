package table

import (
	"cmp"
	"fmt"

	"github.com/penstock-go/penstock/internal/engine/graph"
	"github.com/penstock-go/penstock/internal/engine/lineage"
	"github.com/penstock-go/penstock/sdk"
	"github.com/penstock-go/penstock/sdk/coder"
)

// revision is an upsert without its key. The order of the fields decides between two that nothing else tells apart.
type revision[T any] struct {
	Version, Sequence int64
	Time              sdk.Time
	Deleted           bool
	Row               T
}

// compareRevisions says which of two is later. They are the values i and j of a ProcessDue.
func compareRevisions[T any](ctx *sdk.Context, order *coder.Coder[revision[T]], a, b *revision[T], i, j int) int {
	sign := cmp.Or(cmp.Compare(a.Version, b.Version), cmp.Compare(a.Sequence, b.Sequence), cmp.Compare(a.Time, b.Time))
	if sign == 0 {
		sign = ctx.StampOf(i).Origin.Compare(ctx.StampOf(j).Origin)
	}
	if sign == 0 {
		sign = order.Compare(a, b)
	}
	return sign
}

func revisions[K, T any](in sdk.PCollection[Upsert[K, T]]) sdk.PCollection[sdk.KV[K, revision[T]]] {
	return inTicks(in, withKind(nil, "ByKey"), func(ctx *sdk.Context, u Upsert[K, T], tick sdk.Stamp, out *sdk.Emitter[sdk.KV[K, revision[T]]]) error {
		r := revision[T]{Version: u.Version, Sequence: u.Sequence, Time: ctx.Time()}
		switch u.Op {
		case Insert, Update:
			r.Row = u.Row
		case Delete:
			r.Deleted = true
		default:
			return fmt.Errorf("an upsert has the unknown operation %v", u.Op)
		}
		out.EmitStamped(sdk.KV[K, revision[T]]{Key: u.Key, Value: r}, tick)
		return nil
	})
}

// hasRival reports whether another of a tick's revisions has the version of newest, and says something else.
func hasRival[T any](rows *coder.Coder[T], newest *revision[T], due []revision[T]) bool {
	for i := range due {
		r := &due[i]
		if r.Version == newest.Version && r.Sequence == newest.Sequence && (r.Deleted != newest.Deleted || !rows.Equal(&r.Row, &newest.Row)) {
			return true
		}
	}
	return false
}

// latest is the state of a key of an upsert stream. It outlives the row, so that an older version cannot
// bring that back.
type latest[T any] struct {
	Version, Sequence int64
	Seen, Live        bool
	Row               T
}

// FromUpserts returns the table that has the latest row of each key, by [Upsert.Version]. Upserts may come
// in any order, and more than once. The delete of a key that has never had a row counts in
// sdk.MetricUnmatchedDeletes, and goes to the sdk.DeadLetters if they are among the options. It also takes [Retention].
//
// Upserts that were made from batches have lost their order, so two of a key and tick that differ and have one version fail the run.
func FromUpserts[K, T any](in sdk.PCollection[Upsert[K, T]], opts ...sdk.Option) Table[sdk.KV[K, T]] {
	type changed = change[sdk.KV[K, T]]
	p := in.Pipeline()
	opts, leave := p.Composite("FromUpserts", opts)
	defer leave()
	keep, opts := takeRetention(p, in.Bounded(), opts)
	length, unmatched, endless := ticksOf(p, in.Bounded()), sdk.NewCounter(p, sdk.MetricUnmatchedDeletes), !in.Bounded() && keep == 0
	rows, order := sdk.KeyCoderFor[T](p), sdk.CoderFor[revision[T]](p)
	batcher, batched := lineage.Batched(graph.Collection(in))
	if !in.Bounded() {
		lineage.NeedTicks(graph.Collection(in))
	}
	apply := func(ctx *sdk.Context, key *sdk.Key[K, latest[T]], due []revision[T], out *sdk.Emitter[changed]) error {
		state, at, onlyDeletes := key.State(), 0, due[0].Deleted
		for i := 1; i < len(due); i++ {
			onlyDeletes = onlyDeletes && due[i].Deleted
			if compareRevisions(ctx, order, &due[i], &due[at], i, at) > 0 {
				at = i
			}
		}
		newest := &due[at]
		if onlyDeletes && !state.Seen {
			reportUnmatched(ctx, unmatched, key.Key())
		}
		if state.Seen && cmp.Or(cmp.Compare(newest.Version, state.Version), cmp.Compare(newest.Sequence, state.Sequence)) < 0 {
			return nil
		}
		if batched && hasRival(rows, newest, due) {
			// A returned error could become a dead letter, and leave the key with either row.
			sdk.Fail(fmt.Errorf("the key %+v has two rows in one tick, and their order was lost in the batches of %s; use transforms.MapAsync "+
				"on single elements, or give each upsert a Version, such as its row's time (in SQL, keep the last row by that column with "+
				"ROW_NUMBER), or, if either row will do, give the batches the option transforms.MixTimes", key.Key(), batcher))
		}
		state.Version, state.Sequence, state.Seen = newest.Version, newest.Sequence, true
		next := &newest.Row
		if newest.Deleted {
			next = nil
		}
		replaceRow(out, rows, key.Key(), &state.Row, &state.Live, next, ctx.StampOf(at))
		if keep > 0 {
			key.SetTimer(0, length.last(ctx.Due().Add(keep)))
		}
		return nil
	}
	expire := func(ctx *sdk.Context, key *sdk.Key[K, latest[T]], _ sdk.Timer, out *sdk.Emitter[changed]) error {
		if ctx.Draining() {
			return nil
		}
		replaceRow(out, rows, key.Key(), &key.State().Row, &key.State().Live, nil, ctx.Stamp())
		key.Clear()
		return nil
	}
	changes := sdk.KeyedWith(revisions(in), func(*sdk.Context) (sdk.KeyedFn[K, revision[T], latest[T], changed], error) {
		return sdk.KeyedFn[K, revision[T], latest[T], changed]{ProcessDue: apply, OnTimer: expire}, nil
	}, applyOptions(append(opts, sdk.WithOrigins()), endless, "every key, deleted ones too; see table.Retention")...)
	return Table[sdk.KV[K, T]]{changes: changes, key: keyIf[K, T](p, true), endless: endless}
}

// replaceRow sets the one row of a key to next, or to none if that is nil, and emits the difference. stamp is that of next.
func replaceRow[K, T any](out *sdk.Emitter[change[sdk.KV[K, T]]], rows *coder.Coder[T], key K, row *T, live *bool, next *T, stamp sdk.Stamp) {
	if *live {
		if next != nil && rows.Equal(row, next) {
			return
		}
		emitPair(out, key, *row, -1)
	}
	if *row, *live = *new(T), next != nil; *live {
		*row = rows.Canonical(next)
		emitPairAs(out, key, *row, 1, stamp)
	}
}

type onlyRow[T any] struct {
	Live bool
	Row  T
}

// WithKey pairs each row with a key that the caller knows to be unique, such as an order's id after a
// join, so that the table can become upserts. If a key has two rows at the end of a tick, the run fails.
func WithKey[K, T any](t Table[T], key func(T) K, opts ...sdk.Option) Table[sdk.KV[K, T]] {
	type changed = change[sdk.KV[K, T]]
	p := t.Pipeline()
	opts, leave := p.Composite("WithKey", opts)
	defer leave()
	rows := sdk.KeyCoderFor[T](p)
	changes := sdk.KeyedWith(byKey(KeyBy(t, key)), func(*sdk.Context) (sdk.KeyedFn[K, change[T], onlyRow[T], changed], error) {
		n := newNetter(rows)
		return sdk.KeyedFn[K, change[T], onlyRow[T], changed]{ProcessDue: func(ctx *sdk.Context, key *sdk.Key[K, onlyRow[T]], due []change[T], out *sdk.Emitter[changed]) error {
			state, count := key.State(), int64(0)
			var next *T
			if state.Live {
				count, next = 1, &state.Row
			}
			stamp := ctx.Stamp()
			if len(due) == 1 {
				stamp = ctx.StampOf(0)
			}
			due = n.net(due)
			for i := range due {
				if count += due[i].Weight; due[i].Weight > 0 {
					next = &due[i].Row
				}
			}
			switch {
			case count > 1:
				return fmt.Errorf("the key %+v is not unique: it has %d rows, one of them %+v", key.Key(), count, *next)
			case count < 0:
				return errImpure
			case count == 0:
				next = nil
			}
			replaceRow(out, rows, key.Key(), &state.Row, &state.Live, next, stamp)
			if !state.Live {
				key.Clear()
			}
			return nil
		}}, nil
	}, applyOptions(opts, t.endless, "every row; see table.Retain")...)
	return Table[sdk.KV[K, T]]{changes: changes, key: keyIf[K, T](p, true), appendOnly: t.appendOnly, endless: t.endless}
}
