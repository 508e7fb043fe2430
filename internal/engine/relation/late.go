package relation

import (
	"reflect"
	"time"

	"github.com/penstock-go/penstock/internal/engine/batch"
	"github.com/penstock-go/penstock/internal/engine/graph"
	"github.com/penstock-go/penstock/internal/engine/lineage"
	"github.com/penstock-go/penstock/internal/engine/mem"
	"github.com/penstock-go/penstock/internal/engine/op"
	"github.com/penstock-go/penstock/sdk/driver"
)

// lateChanges takes the changes that one step sets aside.
type lateChanges struct {
	// judge is nil if no change can be late.
	judge *op.Lateness
	// output may be nil. Its elements have the type elem, a table.Change.
	output *op.Output
	elem   reflect.Type
}

// takeLateChanges takes LateRows from the options. elem is the table.Change of the operator's rows.
func takeLateChanges(p *graph.Pipeline, elem reflect.Type, opts []graph.Option) (lateChanges, []graph.Option) {
	output, opts := op.TakeLateRows(p, elem, opts)
	return lateChanges{op.NewLateness(p, output != nil), output, elem}, opts
}

// options are for the step that sets changes aside.
func (l lateChanges) options() (opts []graph.Option) {
	if l.judge != nil {
		opts = append(opts, l.judge)
	}
	if l.output != nil {
		opts = append(opts, l.output)
	}
	return opts
}

// add sets a change aside, with the stamp of the current element.
func (l lateChanges) add(ctx *op.Context, row mem.Pointer, weight int64) {
	l.emit(ctx, weight, func(typ reflect.Type, to mem.Pointer) { mem.LayoutOf(typ).Copy(to, row) })
}

// addPair is add for a row that is given as a key and a value.
func (l lateChanges) addPair(ctx *op.Context, key, value mem.Pointer, weight int64) {
	l.emit(ctx, weight, func(pair reflect.Type, to mem.Pointer) {
		mem.LayoutOf(pair.Field(0).Type).Copy(to, key)
		mem.LayoutOf(pair.Field(1).Type).Copy(mem.Add(to, pair.Field(1).Offset), value)
	})
}

func (l lateChanges) emit(ctx *op.Context, weight int64, setRow func(typ reflect.Type, to mem.Pointer)) {
	kind, n := Insert, weight
	if n < 0 {
		kind, n = Delete, -n
	}
	l.judge.SetAside(ctx, n)
	for ; l.output != nil && n > 0; n-- {
		out, row := l.output.Of(ctx), l.elem.Field(1)
		change := out.Push()
		*(*Op)(change) = kind
		setRow(row.Type, mem.Add(change, row.Offset))
		out.Inherit()
	}
}

// timetable says in which tick an operator handles the rows of a time.
type timetable struct {
	ticks Ticks
	// lag is how long interval joins before the operator can hold a row.
	lag time.Duration
}

// timetableOf returns the timetable of an operator with these inputs. It also keeps batches before the operator from
// moving rows into later ticks.
func timetableOf(inputs ...graph.Collection) timetable {
	var t timetable
	for _, in := range inputs {
		if !in.Bounded() {
			lineage.NeedTicks(in)
		}
		t = timetable{max(t.ticks, TicksOf(in)), max(t.lag, lineage.Lag(in))}
	}
	return t
}

// due returns the last tick in which a row with a time is on time.
func (t timetable) due(at driver.Time) driver.Time { return t.ticks.Last(at.Add(t.lag)) }

// timedOf returns the type of a value with its time. The time is the first field, so that such values sort by it.
func timedOf(value reflect.Type) reflect.Type {
	return mem.StructOf(field("Time", timeType), field("Value", value))
}

// timeOf returns the time of a value whose type is from timedOf.
func timeOf(timed mem.Pointer) driver.Time { return *(*driver.Time)(timed) }

// timeAt returns value i of the results of a Func that gives a time.Time.
func timeAt(times mem.View, i int) driver.Time { return driver.TimeOf(*(*time.Time)(times.At(i))) }

// byTime gives pairs of a key and a change of a timed value, each due in the tick for the time that at gives its value. A row
// that comes after that tick stays due when it is, since only its key's state can tell whether it is too late. With restamp, those
// times become the event times. Otherwise a row keeps its own, unless it has to wait for a later tick, in which that would make it late.
func byTime(t Table, at Func, when timetable, restamp bool) graph.Collection {
	timed := timedOf(t.value())
	pair := mem.PairOf(t.key(), ChangeOf(timed))
	keys, values, valueAt, weight := mem.LayoutOf(t.key()), mem.LayoutOf(t.value()), t.Row().Field(1).Offset, weightIn(t.changes.Elem())
	changeAt, timedAt, timedWeight := pair.Field(1).Offset, timed.Field(1).Offset, weightIn(pair.Field(1).Type)
	return op.ParDo(t.changes, pair, []graph.Option{graph.Kind("OnTime")}, func(*op.Context) (op.DoFn, error) {
		timesOf := at.open()
		return op.DoFn{Process: func(ctx *op.Context, in *batch.Batch, out *op.Outlet) error {
			changes := in.Values()
			times := timesOf(changes.Field(valueAt))
			for i := range changes.Len() {
				ctx.Select(i)
				own, stamp := timeAt(times, i), ctx.Stamp()
				if due := when.due(own); due > stamp.Due {
					stamp.Time, stamp.Due = own.Add(when.lag), due
				}
				if restamp {
					stamp.Time = own
				}
				from, to := changes.At(i), out.Push()
				keys.Copy(to, from)
				to = mem.Add(to, changeAt)
				*(*driver.Time)(to), *timedWeight.of(to) = own, *weight.of(from)
				values.Copy(mem.Add(to, timedAt), mem.Add(from, valueAt))
				out.Stamp(&stamp)
			}
			return nil
		}}, nil
	})
}

// rememberTime fits a time into a count of a key's state. It is above 1, so that it differs from what counts of
// rows leave there. recallTime reads 1 as the end of time, which every row is before.
func rememberTime(t driver.Time) int64 { return int64(driver.MaxTime-t) + 1 }

func recallTime(count int64) driver.Time { return driver.MaxTime - driver.Time(count-1) }
