package table

import (
	"cmp"
	"reflect"
	"time"

	"github.com/penstock-go/penstock/internal/engine/graph"
	"github.com/penstock-go/penstock/internal/engine/lineage"
	"github.com/penstock-go/penstock/sdk"
	"github.com/penstock-go/penstock/sdk/coder"
)

// Frame says which of a key's rows, in order of time, [Over] aggregates for each.
type Frame struct {
	// byRows takes rows of one time one by one, in the order of their source, and not together.
	byRows  bool
	limited bool
	// limit is in rows or in milliseconds.
	limit int64
}

// Running is all rows up to a row's time, those of that very time included.
func Running() Frame { return Frame{} }

// RunningRows is a row and all before it. Rows of one time are in the order of their source.
func RunningRows() Frame { return Frame{byRows: true} }

// Preceding is the rows from d before a row's time up to that time, both included.
func Preceding(d time.Duration) Frame { return Frame{limited: true, limit: d.Milliseconds()} }

// PrecedingRows is a row and the n before it.
func PrecedingRows(n int) Frame { return Frame{byRows: true, limited: true, limit: int64(n)} }

// Over pairs each value of an append-only table with the aggregate of its frame, in the tick that holds
// its time. The result is append-only. A row that comes after that tick is late only if it belongs in a frame that its key has
// put out already: see [LateRows]. [Preceding] forgets a key that has had no row for 1.5 times the frame's length, so a row
// that is over half of that length behind counts in sdk.MetricExpiredWindows.
// In a limited frame, a [Combine] that cannot subtract folds the whole frame again for each row.
func Over[K, V, A, R any](t Table[sdk.KV[K, V]], at func(V) time.Time, frame Frame, aggregator Aggregator[V, A, R], opts ...sdk.Option) Table[sdk.KV[K, Pair[V, R]]] {
	type output = change[sdk.KV[K, Pair[V, R]]]
	p := t.Pipeline()
	opts, leave := p.Composite("Over", meaning(opts, "a frame by rows: %t, limited: %t, to %d", frame.byRows, frame.limited, frame.limit))
	defer leave()
	t.needAppendOnly("the input of Over")
	if frame.limit < 0 {
		p.Errorf("a frame cannot reach back by a negative amount")
	}
	late, opts := takeLateRows[sdk.KV[K, V]](p, opts)
	q := &aggregation{p: p, retracts: frame.limited}
	open, rows := aggregator.planFor(q), sdk.KeyCoderFor[timed[V]](p)
	shared := framer[K, V, A, R]{Frame: frame, when: timetableOf(graph.Collection(t.changes)), late: late, rows: rows, results: sdk.KeyCoderFor[R](p), framed: sdk.NewSortedMap[int64, timed[V]](p, "frame")}
	lineage.ReadStamps(graph.Collection(t.changes))
	expires := frame.limited && !frame.byRows
	changes := sdk.KeyedWith(byTime(t, at, shared.when, false), func(*sdk.Context) (sdk.KeyedFn[K, change[timed[V]], frameState[A], output], error) {
		f := shared
		f.accumulator = open()
		return sdk.KeyedFn[K, change[timed[V]], frameState[A], output]{ProcessDue: f.apply, OnTimer: f.expire}, nil
	}, applyOptions(append(append(opts, sdk.WithOrigins()), late.options()...), t.endless && !expires, "a frame for every key; see table.Preceding", append(q.maps, shared.framed)...)...)
	return Table[sdk.KV[K, Pair[V, R]]]{changes: changes, key: keyIf[K, Pair[V, R]](p, t.HasKey()), appendOnly: true, endless: t.endless}
}

type frameState[A any] struct {
	// Entered counts the rows that have entered a limited frame, and numbers them. An unlimited frame keeps no
	// rows, and has the time of its last one here, from rememberTime.
	Entered int64
	Acc     A
}

// framer moves the frames of keys, in one task.
type framer[K, V, A, R any] struct {
	Frame
	accumulator[V, A, R]
	when    timetable
	late    lateRows[sdk.KV[K, V]]
	rows    *coder.Coder[timed[V]]
	results *coder.Coder[R]
	framed  *sdk.SortedMap[int64, timed[V]]
	sorter  sorter
	delta   A
	value   R
}

func (f *framer[K, V, A, R]) apply(ctx *sdk.Context, key *sdk.Key[K, frameState[A]], due []change[timed[V]], out *sdk.Emitter[change[sdk.KV[K, Pair[V, R]]]]) error {
	order := f.admit(ctx, key, canonicalize(f.rows, due), f.sorter.sort(len(due), func(i, j int) int {
		sign := cmp.Compare(due[i].Row.Time, due[j].Row.Time)
		if sign == 0 {
			sign = compareOrigins(ctx, i, j)
		}
		if sign == 0 {
			sign = f.rows.Compare(&due[i].Row, &due[j].Row)
		}
		return sign
	}))
	switch {
	case len(order) == 0:
	case !f.limited:
		key.State().Entered = rememberTime(due[order[len(order)-1]].Row.Time)
	case !f.byRows:
		key.SetTimer(0, f.when.ticks.last(ctx.Due()+sdk.Time(f.limit+f.limit/2)))
	}
	for len(order) > 0 {
		peers := 1
		for !f.byRows && peers < len(order) && due[order[peers]].Row.Time == due[order[0]].Row.Time {
			peers++
		}
		for _, i := range order[:peers] {
			for range due[i].Weight {
				f.enter(ctx, key.State(), due[i].Row)
				if f.byRows {
					f.read(ctx, f.results, &key.State().Acc, &f.value)
					emitPairAs(out, key.Key(), Pair[V, R]{due[i].Row.Value, f.value}, 1, ctx.StampOf(i))
				}
			}
		}
		if !f.byRows {
			f.read(ctx, f.results, &key.State().Acc, &f.value)
			for _, i := range order[:peers] {
				emitPairAs(out, key.Key(), Pair[V, R]{due[i].Row.Value, f.value}, due[i].Weight, ctx.StampOf(i))
			}
		}
		order = order[peers:]
	}
	return nil
}

// admit takes the indexes of rows in order of time, and returns those of the rows that no earlier result should have had in its frame.
func (f *framer[K, V, A, R]) admit(ctx *sdk.Context, key *sdk.Key[K, frameState[A]], due []change[timed[V]], order []int) []int {
	refused := 0
	for _, i := range order {
		c := due[i]
		if f.when.due(c.Row.Time) >= ctx.Due() {
			break
		}
		if last, ok := f.lastTime(ctx, key.State()); ok && (c.Row.Time < last || c.Row.Time == last && !f.byRows) {
			reportLate(ctx, f.late, key.Key(), c, false)
			refused++
		} else if f.limited && !f.byRows && f.when.due(c.Row.Time+sdk.Time(f.limit/2)) < ctx.Due() {
			reportLate(ctx, f.late, key.Key(), c, true)
		}
	}
	return order[refused:]
}

// lastTime returns the time of the last row that has entered a key's frame.
func (f *framer[K, V, A, R]) lastTime(ctx *sdk.Context, state *frameState[A]) (t sdk.Time, ok bool) {
	switch {
	case f.limited:
		row, ok := f.framed.Of(ctx).Get(state.Entered)
		return row.Time, ok
	case state.Entered == 0:
		// State from a checkpoint can have rows and no time.
		return sdk.MaxTime, !reflect.ValueOf(&state.Acc).Elem().IsZero()
	}
	return recallTime(state.Entered), true
}

// enter adds a row to the frame, and takes out those that are then too far back.
func (f *framer[K, V, A, R]) enter(ctx *sdk.Context, state *frameState[A], row timed[V]) {
	f.delta = *new(A)
	f.add(&f.delta, row.Value, 1)
	if f.limited {
		framed := f.framed.Of(ctx)
		state.Entered++
		framed.Put(state.Entered, row)
		for {
			number, oldest, _ := framed.First()
			if f.byRows && state.Entered-number <= f.limit || !f.byRows && int64(row.Time-oldest.Time) <= f.limit {
				break
			}
			f.add(&f.delta, oldest.Value, -1)
			framed.Delete(number)
		}
	}
	f.merge(ctx, &state.Acc, &f.delta)
}

// expire forgets a key whose rows are all too old for any frame to come.
func (f *framer[K, V, A, R]) expire(ctx *sdk.Context, key *sdk.Key[K, frameState[A]], _ sdk.Timer, _ *sdk.Emitter[change[sdk.KV[K, Pair[V, R]]]]) error {
	f.framed.Of(ctx).Clear()
	f.release(ctx, &key.State().Acc)
	key.Clear()
	return nil
}
