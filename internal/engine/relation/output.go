package relation

import (
	"iter"
	"reflect"

	"github.com/penstock-go/penstock/internal/engine/batch"
	"github.com/penstock-go/penstock/internal/engine/codec"
	"github.com/penstock-go/penstock/internal/engine/graph"
	"github.com/penstock-go/penstock/internal/engine/lineage"
	"github.com/penstock-go/penstock/internal/engine/mem"
	"github.com/penstock-go/penstock/internal/engine/op"
	"github.com/penstock-go/penstock/internal/engine/spool"
	"github.com/penstock-go/penstock/internal/engine/state"
	"github.com/penstock-go/penstock/sdk/driver"
)

// ToAppend returns the rows of an append-only table as they are added, each with its own event time.
func ToAppend(t Table, opts []graph.Option) graph.Collection {
	if !t.traits.AppendOnly {
		t.Pipeline().Errorf("ToAppend needs an append-only table, and this one's rows can be updated or deleted, which a stream " +
			"of rows cannot say; use ToRetractions or ToUpserts, or ToFinal for what the table holds at the end")
	}
	lineage.ReadStamps(t.changes)
	opts = graph.With(opts, graph.Kind("ToAppend"))
	if !t.Bounded() {
		opts = append(opts, graph.InWholeTicks{})
	}
	length, rows, weight := t.Ticks(), t.Pipeline().Type(t.Row()), weightIn(t.changes.Elem())
	return op.ParDo(t.changes, t.Row(), opts, func(*op.Context) (op.DoFn, error) {
		ticker, made := newTicker(length), batch.New(rows)
		var times []driver.Times
		return op.DoFn{Process: func(ctx *op.Context, in *batch.Batch, out *op.Outlet) error {
			own, floor := in.Stamps(), min(ctx.Watermark(), driver.MaxTime)
			if (len(own.Times) > 0 || floor == driver.MinTime) && weight.allOne(in) {
				times = times[:0]
				for _, t := range own.Times {
					t = ticker.leave(t)
					times = append(times, driver.Times{Event: t.Event, Due: max(t.Due, floor)})
				}
				stamps := driver.Stamps{Times: times, Origins: own.Origins}
				if in.Columns() != nil {
					out.EmitColumns(in.Columns(), stamps)
					return nil
				}
				defer made.Reset()
				rows.Layout().CopyEach(made.Extend(in.Len()), in.Values())
				out.Restamp(made, stamps)
				return nil
			}
			changes := in.Values()
			for i := range changes.Len() {
				ctx.Select(i)
				stamp := ctx.Stamp()
				stamp.Due = ticker.leave(own.TimesAt(i)).Due
				for range *weight.of(changes.At(i)) {
					out.PushCopy(changes.At(i))
					out.Stamp(&stamp)
				}
			}
			return nil
		}}, nil
	})
}

func (at weightAt) allOne(in *batch.Batch) bool {
	if in.Columns() != nil {
		return in.Columns().AllInserts()
	}
	changes := in.Values()
	for i := range changes.Len() {
		if *at.of(changes.At(i)) != 1 {
			return false
		}
	}
	return true
}

// InOrder is the option table.InOrder.
type InOrder struct{}

// OptionName implements [graph.Option].
func (InOrder) OptionName() string { return "InOrder" }

// ToRetractions returns each tick's net changes as elements of the type out, a table.Change. Deletes come first.
func ToRetractions(t Table, out reflect.Type, opts []graph.Option) graph.Collection {
	rows, rowAt := mem.LayoutOf(t.Row()), offsetOf(out, "Row")
	return publish(t, out, "ToRetractions", opts, func(ctx *op.Context, changes []Change) {
		for _, c := range changes {
			emitCopies(ctx.Out(), rows, rowAt, Delete, c.Row, -c.Weight)
		}
		for _, c := range changes {
			emitCopies(ctx.Out(), rows, rowAt, Insert, c.Row, c.Weight)
		}
	})
}

// emitCopies emits a table.Change n times.
func emitCopies(out *op.Outlet, rows *mem.Layout, rowAt uintptr, o Op, row mem.Pointer, n int64) {
	for range n {
		change := out.Push()
		*(*Op)(change) = o
		rows.Copy(mem.Add(change, rowAt), row)
		out.Inherit()
	}
}

// ToUpserts returns at most one element of the type out, a table.Upsert, for each key and tick.
func ToUpserts(t Table, out reflect.Type, opts []graph.Option) graph.Collection {
	if !t.traits.Keyed {
		t.Pipeline().Errorf("ToUpserts needs a table whose keys are known to be unique, since an upsert replaces the one row of its key; " +
			"Aggregate, First, Last and FromUpserts give such a table, and WithKey declares one; or use ToRetractions")
	}
	keys, values, valueAt := mem.LayoutOf(t.key()), mem.LayoutOf(t.value()), offsetOf(t.Row(), "Value")
	keyAt, rowAt, versionAt := offsetOf(out, "Key"), offsetOf(out, "Row"), offsetOf(out, "Version")
	return publish(t, out, "ToUpserts", opts, func(ctx *op.Context, changes []Change) {
		o, pair := Update, changes[0].Row
		switch first := changes[0]; {
		case len(changes) == 1 && first.Weight > 0:
			o = Insert
		case len(changes) == 1:
			o = Delete
		case first.Weight < 0:
			pair = changes[1].Row
		}
		upsert := ctx.Out().Push()
		*(*Op)(upsert), *(*int64)(mem.Add(upsert, versionAt)) = o, int64(ctx.Due())
		keys.Copy(mem.Add(upsert, keyAt), pair)
		values.Copy(mem.Add(upsert, rowAt), mem.Add(pair, valueAt))
		ctx.Out().Inherit()
	})
}

// publish calls emit with the net changes of each key in each tick, or with all of a tick's if the table has no key.
func publish(t Table, out reflect.Type, kind string, opts []graph.Option, emit func(*op.Context, []Change)) graph.Collection {
	p := t.Pipeline()
	opts, leave := p.Composite(kind, opts)
	defer leave()
	ordered, opts := graph.TakeFlag[InOrder](opts)
	compare, layout, weight := p.KeyType(t.Row()).Compare, t.changes.Type().Layout(), weightIn(t.changes.Elem())
	var keys, spreadBy *codec.Type
	if t.traits.Keyed {
		keys = p.KeyType(t.key())
	}
	if !ordered {
		spreadBy = keys
	}
	return state.Keyed(bySlot(t, spreadBy), emptyType, out, applyOptions(opts, false, ""), func(ctx *op.Context, _ *state.Store) (state.Fn, error) {
		var changes []Change
		many := func(rows state.Rows) error {
			publishMany(ctx, netted(weight.changes(rows), compare), t, keys, emit)
			return nil
		}
		return state.Fn{Order: byValue(compare), ProcessMany: many, ProcessDue: func(values *mem.Slice) error {
			changes = weight.refer(changes[:0], layout.View(values))
			for due := net(changes, compare); len(due) > 0; {
				run := 1
				for run < len(due) && (keys == nil || keys.Equal(due[0].Row, due[run].Row)) {
					run++
				}
				emit(ctx, due[:run])
				due = due[run:]
			}
			changes = reusable(changes)
			return nil
		}}, nil
	})
}

// publishMany calls emit with the net changes of each key. If the table has none, it does for each delete, and then for each insert.
func publishMany(ctx *op.Context, changes iter.Seq[Change], t Table, keys *codec.Type, emit func(*op.Context, []Change)) {
	var run []Change
	inserts, weight := spool.New(ctx, t.changes.Type(), spool.Order{}), weightIn(t.changes.Elem())
	take := func(c Change) {
		if len(run) > 0 && (keys == nil || !keys.Equal(run[0].Row, c.Row)) {
			emit(ctx, run)
			run = run[:0]
		}
		run = append(run, c)
	}
	for c := range changes {
		if keys == nil && c.Weight > 0 && !t.Settled().traits.AppendOnly {
			weight.keep(inserts, c)
		} else {
			take(c)
		}
	}
	for c := range weight.changes(inserts.All()) {
		take(c)
	}
	if len(run) > 0 {
		emit(ctx, run)
	}
}

const (
	// outputSlots is the most tasks that can put out one table's changes.
	outputSlots = 1 << 10
	// keySeed decides which task puts out a key's changes, so it is part of the meaning of saved state.
	keySeed = 0x7461626c65
)

// bySlot spreads changes over slots by their keys, or puts all in one slot if keys is nil.
func bySlot(t Table, keys *codec.Type) graph.Collection {
	pair := mem.PairOf(slotType, t.changes.Elem())
	copyChanges := copier(t.changes.Elem(), pair, copied{"", "Value"})
	return op.EachBatch(t.changes, pair, named("BySlot"), func(_ *op.Context, in *batch.Batch, out *op.Outlet) error {
		pairs, changes := out.OneEach(in.Len()).Values(), in.Values()
		copyChanges(pairs, changes)
		for i := 0; keys != nil && i < pairs.Len(); i++ {
			*(*driver.Slot)(pairs.At(i)) = driver.Slot(keys.Hash(changes.At(i), keySeed) % outputSlots)
		}
		return nil
	})
}

// ToSnapshots returns a sorted slice of all the rows, for each tick that changes the table.
func ToSnapshots(t Table, opts []graph.Option) graph.Collection {
	opts, leave := t.Pipeline().Composite("ToSnapshots", opts)
	defer leave()
	store := newBagStore(t.Pipeline(), "rows", t.Row(), nil)
	opts = applyOptions(opts, t.traits.Endless, "every row; see table.Retain", store.Map)
	return state.Keyed(bySlot(t, nil), BagOf(t.Row()), reflect.SliceOf(t.Row()), opts, func(ctx *op.Context, key *state.Store) (state.Fn, error) {
		bags, rows := store.Open(ctx), store.Rows.Layout()
		var due []Change
		return state.Fn{ProcessDue: func(values *mem.Slice) error {
			due = net(store.weight.refer(due[:0], store.change.View(values)), store.Compare)
			if len(due) == 0 {
				return nil
			}
			bag := (*Bag)(key.State())
			if err := bags.apply(bag, due); err != nil {
				return err
			}
			var snapshot mem.Slice
			all := bags.All(bag)
			rows.Grow(&snapshot, all.Len())
			for i := range all.Len() {
				for range store.Weight(all.At(i)) {
					rows.Copy(rows.Push(&snapshot), all.At(i))
				}
			}
			ctx.Out().PushCopy(mem.Pointer(&snapshot))
			ctx.Out().Inherit()
			return nil
		}}, nil
	})
}

// ToFinal returns the rows that a table has when its input has ended.
func ToFinal(t Table, opts []graph.Option) graph.Collection {
	if t.traits.AppendOnly {
		return ToAppend(t, graph.With(opts, graph.Kind("ToFinal")))
	}
	end := t.Ticks().Last(driver.MaxTime)
	return rowsAt(t, opts, func(driver.Time) driver.Time { return end })
}

// rowsAt returns each row that is still there at its deadline, which follows from the tick of its last change.
func rowsAt(t Table, opts []graph.Option, deadline func(tick driver.Time) driver.Time) graph.Collection {
	opts, leave := t.Pipeline().Composite("ToFinal", opts)
	defer leave()
	end := t.Ticks().Last(driver.MaxTime)
	opts = applyOptions(opts, t.traits.Endless, "every row until the input ends")
	return state.Keyed(t.byRow("Map", named("ByRow")), int64Type, t.Row(), opts, func(ctx *op.Context, row *state.Store) (state.Fn, error) {
		apply := func(sum int64, _ bool) error {
			count := (*int64)(row.State())
			*count += sum
			switch {
			case *count < 0:
				return errImpure
			case *count == 0:
				row.Clear()
				row.ClearTimer(0)
			default:
				row.SetTimer(0, deadline(ctx.Due()))
			}
			return nil
		}
		finish := func(state.Timer) error {
			for range *(*int64)(row.State()) {
				ctx.Out().PushCopy(row.Key())
				ctx.Out().Inherit()
			}
			// Before the end, the row may yet be deleted.
			if ctx.Due() == end {
				row.Clear()
			}
			return nil
		}
		return summing(apply, finish), nil
	})
}
