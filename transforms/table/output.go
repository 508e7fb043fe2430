package table

import (
	"github.com/penstock-go/penstock/internal/engine/graph"
	"github.com/penstock-go/penstock/internal/engine/lineage"
	"github.com/penstock-go/penstock/sdk"
	"github.com/penstock-go/penstock/transforms"
)

// ToAppend returns the rows of an append-only table as they are added, each with its own event time. That of
// a joined pair is the later of its rows' times, and that of a window's result is the window's last millisecond.
// The steps downstream see the watermark move in whole ticks, so the wait for the end of a tick makes no row late.
func ToAppend[T any](t Table[T], opts ...sdk.Option) sdk.PCollection[T] {
	if !t.appendOnly {
		t.Pipeline().Errorf("ToAppend needs an append-only table, and this one's rows can be updated or deleted, which a stream " +
			"of rows cannot say; use ToRetractions or ToUpserts, or ToFinal for what the table holds at the end")
	}
	lineage.ReadStamps(graph.Collection(t.changes))
	length := t.ticks()
	opts = withKind(opts, "ToAppend")
	if !t.Bounded() {
		opts = append(opts, graph.InWholeTicks{})
	}
	return sdk.ParDoWith(t.changes, func(*sdk.Context) (sdk.DoFn[change[T], T], error) {
		ticker := newTicker(length)
		return sdk.DoFn[change[T], T]{ProcessBatch: func(ctx *sdk.Context, in []change[T], out *sdk.Emitter[T]) error {
			for i := range in {
				ctx.Select(i)
				stamp := ticker.leave(ctx)
				for range in[i].Weight {
					out.EmitStamped(in[i].Row, stamp)
				}
			}
			return nil
		}}, nil
	}, opts...)
}

type inOrder bool

func (inOrder) OptionName() string { return "InOrder" }

// InOrder makes one task put out all the changes of [ToRetractions] or [ToUpserts], by tick and then by row.
func InOrder() sdk.Option { return inOrder(true) }

// outputSlots is the most tasks that can put out one table's changes.
const outputSlots = 1 << 10

// ToRetractions returns each tick's net changes as deletes and inserts. An update is the delete of the old
// row and then the insert of the new. A change has the last millisecond of its tick for its event time.
//
// One task puts out the changes of a key, in order. A table that has no key is put out by one task, with
// each tick's deletes before its inserts. After a further shuffle, sdk.InDueOrder restores the order.
func ToRetractions[T any](t Table[T], opts ...sdk.Option) sdk.PCollection[Change[T]] {
	return publish(t, "ToRetractions", opts, func(_ *sdk.Context, changes []change[T], out *sdk.Emitter[Change[T]]) {
		for _, c := range changes {
			for range -c.Weight {
				out.Emit(Change[T]{Delete, c.Row})
			}
		}
		for _, c := range changes {
			for range c.Weight {
				out.Emit(Change[T]{Insert, c.Row})
			}
		}
	})
}

// ToUpserts returns at most one insert, update or delete for each key and tick, with the tick's last
// millisecond for its Version. One task puts out the upserts of a key, in order. The table must have a key.
func ToUpserts[K, V any](t Table[sdk.KV[K, V]], opts ...sdk.Option) sdk.PCollection[Upsert[K, V]] {
	if !t.HasKey() {
		t.Pipeline().Errorf("ToUpserts needs a table whose keys are known to be unique, since an upsert replaces the one row of its key; " +
			"Aggregate, First, Last and FromUpserts give such a table, and WithKey declares one; or use ToRetractions")
	}
	return publish(t, "ToUpserts", opts, func(ctx *sdk.Context, changes []change[sdk.KV[K, V]], out *sdk.Emitter[Upsert[K, V]]) {
		op, row := Update, changes[0].Row
		switch first := changes[0]; {
		case len(changes) == 1 && first.Weight > 0:
			op = Insert
		case len(changes) == 1:
			op = Delete
		case first.Weight < 0:
			row = changes[1].Row
		}
		out.Emit(Upsert[K, V]{Op: op, Key: row.Key, Row: row.Value, Version: int64(ctx.Due())})
	})
}

// publish calls emit with the net changes of each key in each tick, or with all of a tick's if there is no key.
func publish[T, Out any](t Table[T], kind string, opts []sdk.Option, emit func(*sdk.Context, []change[T], *sdk.Emitter[Out])) sdk.PCollection[Out] {
	opts, leave := t.Pipeline().Composite(kind, opts)
	defer leave()
	ordered, opts := sdk.TakeOption(opts, inOrder(false))
	rows := sdk.KeyCoderFor[T](t.Pipeline())
	return sdk.KeyedWith(bySlot(t, t.HasKey() && !bool(ordered)), func(*sdk.Context) (sdk.KeyedFn[sdk.Slot, change[T], struct{}, Out], error) {
		n := newNetter(rows)
		return sdk.KeyedFn[sdk.Slot, change[T], struct{}, Out]{ProcessDue: func(ctx *sdk.Context, _ *sdk.Key[sdk.Slot, struct{}], due []change[T], out *sdk.Emitter[Out]) error {
			for due = n.net(due); len(due) > 0; {
				run := 1
				for run < len(due) && (t.key == nil || t.key.equal(&due[0].Row, &due[run].Row)) {
					run++
				}
				emit(ctx, due[:run], out)
				due = due[run:]
			}
			return nil
		}}, nil
	}, applyOptions(opts, false, "")...)
}

// bySlot spreads changes by their key, or puts all in one slot.
func bySlot[T any](t Table[T], spread bool) sdk.PCollection[sdk.KV[sdk.Slot, change[T]]] {
	type slotted = sdk.KV[sdk.Slot, change[T]]
	return sdk.ParDoWith(t.changes, func(*sdk.Context) (sdk.DoFn[change[T], slotted], error) {
		return sdk.DoFn[change[T], slotted]{ProcessBatch: func(_ *sdk.Context, in []change[T], out *sdk.Emitter[slotted]) error {
			pairs := out.OneEach(len(in))
			for i := range in {
				if pairs[i].Value = in[i]; spread {
					pairs[i].Key = sdk.Slot(t.key.hash(&in[i].Row) % outputSlots)
				}
			}
			return nil
		}}, nil
	}, sdk.Named("BySlot"))
}

// ToSnapshots returns all the rows of a small table, sorted, for each tick that changes it.
func ToSnapshots[T any](t Table[T], opts ...sdk.Option) sdk.PCollection[[]T] {
	opts, leave := t.Pipeline().Composite("ToSnapshots", opts)
	defer leave()
	store := newBagStore[T](t.Pipeline(), "rows", nil)
	return sdk.KeyedWith(bySlot(t, false), func(*sdk.Context) (sdk.KeyedFn[sdk.Slot, change[T], bag[T], []T], error) {
		rows := store.open()
		return sdk.KeyedFn[sdk.Slot, change[T], bag[T], []T]{ProcessDue: func(ctx *sdk.Context, key *sdk.Key[sdk.Slot, bag[T]], due []change[T], out *sdk.Emitter[[]T]) error {
			due = canonicalize(store.rows, rows.net(due))
			for i := range due {
				if rows.add(ctx, key.State(), &due[i]) < 0 {
					return errImpure
				}
			}
			if len(due) > 0 {
				out.Emit(expand(nil, rows.all(ctx, key.State()), -1))
			}
			return nil
		}}, nil
	}, applyOptions(opts, t.endless, "every row; see table.Retain", store.large)...)
}

// expand appends each row as often as its weight says, until dst has limit rows, unless that is negative.
func expand[T any](dst []T, changes []change[T], limit int) []T {
	for _, c := range changes {
		for n := c.Weight; n > 0 && len(dst) != limit; n-- {
			dst = append(dst, c.Row)
		}
	}
	return dst
}

// ToFinal returns the rows that a table has when its input has ended. It is for bounded input and for
// streams that end, such as a replay.
func ToFinal[T any](t Table[T], opts ...sdk.Option) sdk.PCollection[T] {
	if t.appendOnly {
		return ToAppend(t, withKind(opts, "ToFinal")...)
	}
	end := t.ticks().last(sdk.MaxTime)
	return rowsAt(t, func(sdk.Time) sdk.Time { return end }, opts)
}

// rowsAt returns each row that is still there at its deadline, which follows from the tick of its last change.
func rowsAt[T any](t Table[T], deadline func(tick sdk.Time) sdk.Time, opts []sdk.Option) sdk.PCollection[T] {
	opts, leave := t.Pipeline().Composite("ToFinal", opts)
	defer leave()
	weights := transforms.Map(t.changes, func(c change[T]) sdk.KV[T, int64] { return sdk.KV[T, int64]{Key: c.Row, Value: c.Weight} }, sdk.Named("ByRow"))
	count := func(ctx *sdk.Context, row *sdk.Key[T, int64], weights []int64, _ *sdk.Emitter[T]) error {
		switch *row.State() += total(weights); {
		case *row.State() < 0:
			return errImpure
		case *row.State() == 0:
			row.Clear()
			row.ClearTimer(0)
		default:
			row.SetTimer(0, deadline(ctx.Due()))
		}
		return nil
	}
	finish := func(ctx *sdk.Context, row *sdk.Key[T, int64], _ sdk.Timer, out *sdk.Emitter[T]) error {
		for range *row.State() {
			out.Emit(row.Key())
		}
		// Before the end, the row may yet be deleted.
		if ctx.Due() == t.ticks().last(sdk.MaxTime) {
			row.Clear()
		}
		return nil
	}
	return sdk.KeyedWith(weights, func(*sdk.Context) (sdk.KeyedFn[T, int64, int64, T], error) {
		return sdk.KeyedFn[T, int64, int64, T]{ProcessDue: count, OnTimer: finish}, nil
	}, applyOptions(opts, t.endless, "every row until the input ends")...)
}
