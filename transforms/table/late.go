package table

import (
	"reflect"
	"time"

	"github.com/penstock-go/penstock/internal/engine/graph"
	"github.com/penstock-go/penstock/internal/engine/lineage"
	"github.com/penstock-go/penstock/internal/engine/op"
	"github.com/penstock-go/penstock/sdk"
)

// LateRows sends to an output the changes that come too late for an operator that finishes its results
// in time. For a table of T, the output is of [Change][T]. Such changes are counted in sdk.MetricLateRows in any case.
// A join takes those of its left table. It is the same option as window.LateRows and route.LateRows.
func LateRows[C any](output *sdk.Output[C]) sdk.Option {
	return op.LateRows{Output: (*op.Output)(output)}
}

// LateRightRows is [LateRows] for the right table of an interval join. It is the same option as route.LateRightRows.
func LateRightRows[C any](output *sdk.Output[C]) sdk.Option {
	return op.LateRightRows{Output: (*op.Output)(output)}
}

// lateRows takes the changes that one step sets aside.
type lateRows[T any] struct {
	// judge is nil if no change can be late.
	judge  *sdk.Lateness
	output *sdk.Output[Change[T]]
}

func takeLateRows[T any](p *sdk.Pipeline, opts []sdk.Option) (lateRows[T], []sdk.Option) {
	output, opts := op.TakeLateRows((*graph.Pipeline)(p), reflect.TypeFor[Change[T]](), opts)
	return lateRows[T]{sdk.NewLateness(p, output != nil), (*sdk.Output[Change[T]])(output)}, opts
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

// reportLate is for a row that came after state that it may have needed was dropped. It is set aside unless it was used.
func reportLate[K, V any](ctx *sdk.Context, l lateRows[sdk.KV[K, V]], key K, c change[timed[V]], used bool) {
	if used {
		l.judge.Missed(ctx, c.Weight)
	} else {
		l.add(ctx, change[sdk.KV[K, V]]{sdk.KV[K, V]{Key: key, Value: c.Row.Value}, c.Weight})
	}
}

// timetable says in which tick an operator handles the rows of a time.
type timetable struct {
	ticks ticks
	// lag is how long interval joins before the operator can hold a row.
	lag time.Duration
}

// timetableOf also keeps batches before the operator from moving rows into later ticks.
func timetableOf(inputs ...graph.Collection) timetable {
	var t timetable
	for _, in := range inputs {
		if !in.Bounded() {
			lineage.NeedTicks(in)
		}
		t = timetable{max(t.ticks, ticksOf((*sdk.Pipeline)(in.Pipeline()), in.Bounded())), max(t.lag, lineage.Lag(in))}
	}
	return t
}

// due returns the last tick in which a row with a time is on time.
func (t timetable) due(at sdk.Time) sdk.Time { return t.ticks.last(at.Add(t.lag)) }

// timed is a value with its time, so that it sorts by that.
type timed[V any] struct {
	Time  sdk.Time
	Value V
}

// byTime makes rows due in the ticks for their times. A row that comes after its tick stays due when it is, since only
// its key's state can tell whether it is too late. With restamp, those times become their event times. Otherwise
// a row keeps its own unless it has to wait for a later tick, in which that would make it late.
func byTime[K, V any](t Table[sdk.KV[K, V]], at func(V) time.Time, when timetable, restamp bool) sdk.PCollection[sdk.KV[K, change[timed[V]]]] {
	return sdk.ParDo(t.changes, func(ctx *sdk.Context, c change[sdk.KV[K, V]], out *sdk.Emitter[sdk.KV[K, change[timed[V]]]]) error {
		row := timed[V]{sdk.TimeOf(at(c.Row.Value)), c.Row.Value}
		stamp := ctx.Stamp()
		if due := when.due(row.Time); due > stamp.Due {
			stamp.Time, stamp.Due = row.Time.Add(when.lag), due
		}
		if restamp {
			stamp.Time = row.Time
		}
		out.EmitStamped(sdk.KV[K, change[timed[V]]]{Key: c.Row.Key, Value: change[timed[V]]{row, c.Weight}}, stamp)
		return nil
	}, sdk.Kind("OnTime"))
}

// rememberTime fits a time into a count of a key's state. It is above 1, so that it differs from what counts of
// rows leave there. recallTime reads 1 as the end of time, which every row is before.
func rememberTime(t sdk.Time) int64 { return int64(sdk.MaxTime-t) + 1 }

func recallTime(count int64) sdk.Time { return sdk.MaxTime - sdk.Time(count-1) }
