package table

import (
	"errors"
	"fmt"
	"math/rand/v2"
	"time"

	"github.com/penstock-go/penstock/internal/engine/graph"
	"github.com/penstock-go/penstock/sdk"
)

// FromStream returns the append-only table of all the elements of a collection, bounded or not.
// Their windows are ignored.
func FromStream[T any](in sdk.PCollection[T], opts ...sdk.Option) Table[T] {
	length := ticksOf(in.Pipeline(), in.Bounded())
	changes := sdk.ParDoWith(graph.Unwindowed(in), func(*sdk.Context) (sdk.DoFn[T, change[T]], error) {
		ticker := newTicker(length)
		return sdk.DoFn[T, change[T]]{ProcessBatch: func(ctx *sdk.Context, rows []T, out *sdk.Emitter[change[T]]) error {
			for i := range rows {
				ctx.Select(i)
				out.EmitStamped(change[T]{rows[i], 1}, ticker.enter(ctx))
			}
			return nil
		}}, nil
	}, withKind(opts, "FromStream")...)
	return Table[T]{changes: changes, appendOnly: true, endless: !in.Bounded()}
}

type retention time.Duration

func (retention) OptionName() string { return "Retention" }

// Retention makes an updating input delete and forget a row d after the tick in which it was last inserted
// or updated, and forget a deletion after as long. See also [Retain].
func Retention(d time.Duration) sdk.Option { return retention(d) }

// takeRetention returns 0 if nothing expires.
func takeRetention(p *sdk.Pipeline, bounded bool, opts []sdk.Option) (time.Duration, []sdk.Option) {
	given, opts := sdk.TakeOptions[retention](opts)
	if len(given) == 0 {
		return 0, opts
	}
	d := time.Duration(given[len(given)-1])
	if checkRetention(p, d); bounded {
		return 0, opts
	}
	return d, opts
}

func checkRetention(p *sdk.Pipeline, d time.Duration) {
	if d < time.Millisecond {
		p.Errorf("the retention is %v, and must be at least 1ms", d)
	}
}

// Retain deletes each row in the tick that holds its time plus d, which bounds the state of the queries
// that follow. A row that comes in that tick or later never enters, and is late: see [LateRows].
// When a stream ends, time runs out and every row is deleted; a drain deletes none. A bounded table stays as it is.
func Retain[T any](t Table[T], at func(T) time.Time, d time.Duration, opts ...sdk.Option) Table[T] {
	p := t.Pipeline()
	opts, leave := p.Composite("Retain", meaning(opts, "a retention of %v", d))
	defer leave()
	checkRetention(p, d)
	late, opts := takeLateRows[T](p, opts)
	length, bounded := t.ticks(), t.changes.Bounded()
	// Each change is undone by one that is due later.
	undoing := sdk.NewOutput[sdk.KV[sdk.Slot, change[T]]]()
	changes := sdk.ParDo(t.changes, func(ctx *sdk.Context, c change[T], out *sdk.Emitter[change[T]]) error {
		if expiry := length.last(sdk.TimeOf(at(c.Row)).Add(d)); bounded {
			out.Emit(c)
		} else if ctx.Due() < expiry {
			out.Emit(c)
			undoing.Emitter(ctx).EmitStamped(sdk.KV[sdk.Slot, change[T]]{Key: sdk.Slot(rand.IntN(expirySlots)), Value: change[T]{c.Row, -c.Weight}}, tickStamp(expiry))
		} else if c.Weight > 0 {
			late.add(ctx, c)
		}
		return nil
	}, append(append(opts, late.options()...), undoing, sdk.Named("Admit"))...)
	expired := sdk.KeyedWith(undoing.Collection(), func(*sdk.Context) (sdk.KeyedFn[sdk.Slot, change[T], struct{}, change[T]], error) {
		return sdk.KeyedFn[sdk.Slot, change[T], struct{}, change[T]]{ProcessDue: func(ctx *sdk.Context, _ *sdk.Key[sdk.Slot, struct{}], due []change[T], out *sdk.Emitter[change[T]]) error {
			if !ctx.Draining() {
				out.EmitAll(due)
			}
			return nil
		}}, nil
	}, sdk.Named("Expire"))
	return Table[T]{changes: sdk.Flatten(changes, expired), key: t.key, appendOnly: bounded && t.appendOnly}
}

// expirySlots is enough to spread the changes that wait for their expiry over the workers.
const expirySlots = 256

var errNeverThere = errors.New("a row is deleted that the table does not have")

// reportUnmatched does not fail the run, since the table is right without the delete.
func reportUnmatched[T any](ctx *sdk.Context, count sdk.Counter, deleted T) {
	count.Add(ctx, 1)
	_ = sdk.Reject(ctx, deleted, errNeverThere) // the error says only that there are no dead letters
}

// FromRetractions returns the table that a stream of inserts and deletes describes. Their order within a
// tick does not matter. A delete that finds no row by the end of its tick changes nothing: it counts in
// sdk.MetricUnmatchedDeletes, and goes to the sdk.DeadLetters if they are among the options. It also takes [Retention].
func FromRetractions[T any](in sdk.PCollection[Change[T]], opts ...sdk.Option) Table[T] {
	p := in.Pipeline()
	opts, leave := p.Composite("FromRetractions", opts)
	defer leave()
	keep, opts := takeRetention(p, in.Bounded(), opts)
	length, unmatched, endless := ticksOf(p, in.Bounded()), sdk.NewCounter(p, sdk.MetricUnmatchedDeletes), !in.Bounded() && keep == 0
	weights := inTicks(in, withKind(nil, "ByRow"), func(_ *sdk.Context, c Change[T], tick sdk.Stamp, out *sdk.Emitter[sdk.KV[T, int64]]) error {
		if c.Op != Insert && c.Op != Delete {
			return fmt.Errorf("a retract stream has the operation %v, and takes only Insert and Delete; for updates by key use FromUpserts", c.Op)
		}
		out.EmitStamped(sdk.KV[T, int64]{Key: c.Row, Value: 2*int64(c.Op) + 1}, tick)
		return nil
	})
	apply := func(ctx *sdk.Context, row *sdk.Key[T, int64], weights []int64, out *sdk.Emitter[change[T]]) error {
		before := *row.State()
		after := before + total(weights)
		for ; after < 0; after++ {
			reportUnmatched(ctx, unmatched, row.Key())
		}
		if after != before {
			out.Emit(change[T]{row.Key(), after - before})
		}
		if *row.State() = after; after == 0 {
			row.Clear()
			row.ClearTimer(0)
		} else if inserted := total(weights) > -int64(len(weights)); inserted && keep > 0 {
			row.SetTimer(0, length.last(ctx.Due().Add(keep)))
		}
		return nil
	}
	expire := func(ctx *sdk.Context, row *sdk.Key[T, int64], _ sdk.Timer, out *sdk.Emitter[change[T]]) error {
		if ctx.Draining() {
			return nil
		}
		out.Emit(change[T]{row.Key(), -*row.State()})
		row.Clear()
		return nil
	}
	changes := sdk.KeyedWith(weights, func(*sdk.Context) (sdk.KeyedFn[T, int64, int64, change[T]], error) {
		return sdk.KeyedFn[T, int64, int64, change[T]]{ProcessDue: apply, OnTimer: expire}, nil
	}, applyOptions(opts, endless, "every row; see table.Retention")...)
	return Table[T]{changes: changes, endless: endless}
}

func total(weights []int64) (sum int64) {
	for _, weight := range weights {
		sum += weight
	}
	return sum
}
