package table

import (
	"time"

	"github.com/penstock-go/penstock/sdk"
)

type lateOutput[T any] struct{ output *sdk.Output[Change[T]] }

func (lateOutput[T]) OptionName() string { return "LateRows, with this type," }

// LateRows sends to an output the changes that come too late for an operator that finishes its results
// in time. They are counted in sdk.MetricLateRows in any case. A join takes those of its left table.
func LateRows[T any](output *sdk.Output[Change[T]]) sdk.Option { return lateOutput[T]{output} }

type lateRightOutput[T any] struct{ output *sdk.Output[Change[T]] }

func (lateRightOutput[T]) OptionName() string { return "LateRightRows, with this type," }

// LateRightRows is [LateRows] for the right table of an interval join.
func LateRightRows[T any](output *sdk.Output[Change[T]]) sdk.Option {
	return lateRightOutput[T]{output}
}

// lateRows takes the changes that one step sets aside.
type lateRows[T any] struct {
	// judge is nil if no change can be late.
	judge  *sdk.Lateness
	output *sdk.Output[Change[T]]
}

func takeLateRows[T any](p *sdk.Pipeline, opts []sdk.Option) (lateRows[T], []sdk.Option) {
	given, opts := sdk.TakeOption(opts, lateOutput[T]{})
	return lateRows[T]{sdk.NewLateness(p, given.output != nil), given.output}, opts
}

// options are for the step that calls add.
func (l lateRows[T]) options() (opts []sdk.Option) {
	if l.judge != nil {
		opts = append(opts, l.judge)
	}
	if l.output != nil {
		opts = append(opts, l.output)
	}
	return opts
}

func (l lateRows[T]) add(ctx *sdk.Context, c change[T]) {
	op, n := Insert, c.Weight
	if n < 0 {
		op, n = Delete, -n
	}
	l.judge.SetAside(ctx, n)
	for ; l.output != nil && n > 0; n-- {
		l.output.Emit(ctx, Change[T]{op, c.Row})
	}
}

// timed is a value with its time, so that it sorts by that.
type timed[V any] struct {
	Time  sdk.Time
	Value V
}

// onTime sets aside the rows that come after the tick that holds their time. The others get that time for
// their event time, and are due in that tick.
func onTime[K, V any](t Table[sdk.KV[K, V]], at func(V) time.Time, length ticks, late lateRows[sdk.KV[K, V]]) sdk.PCollection[sdk.KV[K, change[timed[V]]]] {
	return sdk.ParDo(t.changes, func(ctx *sdk.Context, c change[sdk.KV[K, V]], out *sdk.Emitter[sdk.KV[K, change[timed[V]]]]) error {
		row := timed[V]{sdk.TimeOf(at(c.Row.Value)), c.Row.Value}
		if tick := length.last(row.Time); ctx.Due() > tick {
			late.add(ctx, c)
		} else {
			out.EmitStamped(sdk.KV[K, change[timed[V]]]{Key: c.Row.Key, Value: change[timed[V]]{row, c.Weight}},
				sdk.Stamp{Time: row.Time, Due: tick, Window: sdk.GlobalWindow()})
		}
		return nil
	}, withKind(late.options(), "OnTime")...)
}
