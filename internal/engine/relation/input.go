package relation

import (
	"errors"
	"fmt"
	"reflect"
	"time"

	"github.com/penstock-go/penstock/internal/engine/batch"
	"github.com/penstock-go/penstock/internal/engine/graph"
	"github.com/penstock-go/penstock/internal/engine/mem"
	"github.com/penstock-go/penstock/internal/engine/op"
	"github.com/penstock-go/penstock/internal/engine/state"
	"github.com/penstock-go/penstock/sdk/driver"
)

// Op has the values of table.Op. It is the first field of the elements of retract and upsert streams.
type Op int8

// The operations.
const (
	Delete Op = iota - 1
	Insert
	Update
)

// String returns "-", "+" or "*".
func (o Op) String() string {
	if o < Delete || o > Update {
		return fmt.Sprintf("Op(%d)", int8(o))
	}
	return "-+*"[o-Delete : o-Delete+1]
}

// inTicks adds a step that makes one element of each, which is due at the end of its tick and has no window.
// fill sets those of a batch. lag is added to their event times. The step takes [asInserts].
func inTicks(in graph.Collection, out reflect.Type, lag time.Duration, opts []graph.Option, fill func(made mem.View, in *batch.Batch) error) graph.Collection {
	inserts, opts := graph.TakeFlag[asInserts](opts)
	length, typ := TicksOf(in), in.Pipeline().Type(out)
	return op.ParDo(in.Unwindowed(), out, opts, func(*op.Context) (op.DoFn, error) {
		ticker, made := newTicker(length), batch.New(typ)
		var times []driver.Times
		return op.DoFn{Process: func(ctx *op.Context, in *batch.Batch, out *op.Outlet) error {
			own, floor := in.Stamps(), min(ctx.Watermark(), driver.MaxTime)
			times = times[:0]
			if len(own.Times) > 0 || floor > driver.MinTime {
				for row := range in.Len() {
					t := own.TimesAt(row)
					if lag != 0 {
						t.Event = t.Event.Add(lag)
					}
					times = append(times, driver.Times{Event: t.Event, Due: max(ticker.at(t.Due).last, floor)})
				}
			}
			stamps := driver.Stamps{Times: times, Origins: own.Origins}
			if inserts && in.Columns() != nil {
				out.EmitColumns(in.Columns(), stamps)
				return nil
			}
			defer made.Reset()
			if err := fill(made.Extend(in.Len()), in); err != nil {
				return err
			}
			out.Restamp(made, stamps)
			return nil
		}}, nil
	})
}

// asInserts tells [inTicks] that it makes an insert of each element, for which the elements' columns can stand too.
type asInserts struct{}

func (asInserts) OptionName() string { return "asInserts" }

// FromStream returns the append-only table of all the elements of a collection.
func FromStream(in graph.Collection, out reflect.Type, opts []graph.Option) Table {
	rows, weight := in.Type().Layout(), weightIn(out)
	changes := inTicks(in, out, 0, graph.With(opts, graph.Kind("FromStream"), asInserts{}), func(made mem.View, in *batch.Batch) error {
		rows.CopyEach(made, in.Values())
		for i := range made.Len() {
			*weight.of(made.At(i)) = 1
		}
		return nil
	})
	return Table{changes, Traits{AppendOnly: true, Endless: !in.Bounded()}}
}

// Retention is the option table.Retention.
type Retention time.Duration

// OptionName implements [graph.Option].
func (Retention) OptionName() string { return "Retention" }

// TakeRetention returns the [Retention] of an input, or 0 if its rows do not expire, and the other options.
func TakeRetention(in graph.Collection, opts []graph.Option) (time.Duration, []graph.Option) {
	given, opts := graph.TakeOptions[Retention](opts)
	if len(given) == 0 {
		return 0, opts
	}
	d := time.Duration(given[len(given)-1])
	checkRetention(in.Pipeline(), d)
	if in.Bounded() {
		return 0, opts
	}
	return d, opts
}

func checkRetention(p *graph.Pipeline, d time.Duration) {
	if d < time.Millisecond {
		p.Errorf("the retention is %v, and must be at least 1ms", d)
	}
}

// updating is what the inputs that can delete rows have in common.
type updating struct {
	ticks Ticks
	// keep is the retention, or 0.
	keep      time.Duration
	endless   bool
	unmatched op.Metric
}

func takeUpdating(in graph.Collection, opts []graph.Option) (*updating, []graph.Option) {
	keep, opts := TakeRetention(in, opts)
	return &updating{TicksOf(in), keep, !in.Bounded() && keep == 0, op.NewMetric(in.Pipeline(), op.MetricUnmatchedDeletes, driver.Counter)}, opts
}

// renew makes the current key expire one retention after the current tick.
func (u *updating) renew(ctx *op.Context, key *state.Store) {
	if u.keep > 0 {
		key.SetTimer(0, u.ticks.Last(ctx.Due().Add(u.keep)))
	}
}

var errNeverThere = errors.New("a row is deleted that the table does not have")

// reportUnmatched does not fail the run, since the table is right without the delete.
func (u *updating) reportUnmatched(ctx *op.Context, typ reflect.Type, deleted mem.Pointer) {
	u.unmatched.Cell(ctx).Add(1)
	_ = ctx.Reject(typ, deleted, errNeverThere) // The error says only that there are no dead letters.
}

// FromRetractions returns the table that a stream of table.Change describes. Its state is a count for each row.
func FromRetractions(in graph.Collection, out reflect.Type, opts []graph.Option) Table {
	opts, leave := in.Pipeline().Composite("FromRetractions", opts)
	defer leave()
	input, opts := takeUpdating(in, opts)
	row := out.Field(0).Type
	pair := mem.PairOf(row, int64Type)
	copyRows, weight := copier(in.Elem(), pair, copied{"Row", "Key"}), weightIn(pair)
	weights := inTicks(in, pair, 0, []graph.Option{graph.Kind("ByRow")}, func(made mem.View, in *batch.Batch) error {
		changes := in.Values()
		copyRows(made, changes)
		for i := range made.Len() {
			o := *(*Op)(changes.At(i))
			if o != Insert && o != Delete {
				return fmt.Errorf("a retract stream has the operation %v, and takes only Insert and Delete; for updates by key use FromUpserts", o)
			}
			*weight.of(made.At(i)) = 2*int64(o) + 1
		}
		return nil
	})
	opts = applyOptions(opts, input.endless, "every row; see table.Retention")
	changes := state.Keyed(weights, int64Type, out, opts, func(ctx *op.Context, key *state.Store) (state.Fn, error) {
		emit := rowEmitter(ctx.Out(), out)
		apply := func(sum int64, inserted bool) error {
			count := (*int64)(key.State())
			after := *count + sum
			for ; after < 0; after++ {
				input.reportUnmatched(ctx, row, key.Key())
			}
			if after != *count {
				emit(key.Key(), after-*count, nil)
			}
			*count = after
			if after == 0 {
				key.Clear()
				key.ClearTimer(0)
			} else if inserted {
				input.renew(ctx, key)
			}
			return nil
		}
		expire := func(state.Timer) error {
			if !ctx.Draining() {
				emit(key.Key(), -*(*int64)(key.State()), nil)
				key.Clear()
			}
			return nil
		}
		return summing(apply, expire), nil
	})
	return Table{changes, Traits{Endless: input.endless}}
}

// summing returns the code of a step whose values are weights. apply gets the sum of those that are due, and whether any is positive.
func summing(apply func(sum int64, inserted bool) error, onTimer func(state.Timer) error) state.Fn {
	return state.Fn{
		ProcessDue: func(weights *mem.Slice) error {
			sum, inserted := int64(0), false
			for _, weight := range *(*[]int64)(mem.Pointer(weights)) {
				sum, inserted = sum+weight, inserted || weight > 0
			}
			return apply(sum, inserted)
		},
		ProcessMany: func(rows state.Rows) error {
			sum, inserted := int64(0), false
			for row := range rows {
				weight := *(*int64)(row.Value)
				sum, inserted = sum+weight, inserted || weight > 0
			}
			return apply(sum, inserted)
		},
		OnTimer: onTimer,
	}
}

// rowEmitter is [newPairEmitter] for rows that need not be pairs.
func rowEmitter(out *op.Outlet, change reflect.Type) func(row mem.Pointer, weight int64, stamp *driver.Stamp) {
	rows, at := mem.LayoutOf(change.Field(0).Type), weightIn(change)
	return func(row mem.Pointer, weight int64, stamp *driver.Stamp) {
		made := out.Push()
		rows.Copy(made, row)
		*at.of(made) = weight
		stampLast(out, stamp)
	}
}
