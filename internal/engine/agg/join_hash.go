package agg

import (
	"reflect"
	"slices"

	"github.com/penstock-go/penstock/internal/engine/batch"
	"github.com/penstock-go/penstock/internal/engine/graph"
	"github.com/penstock-go/penstock/internal/engine/index"
	"github.com/penstock-go/penstock/internal/engine/lineage"
	"github.com/penstock-go/penstock/internal/engine/mem"
	"github.com/penstock-go/penstock/internal/engine/op"
	"github.com/penstock-go/penstock/internal/engine/state"
	"github.com/penstock-go/penstock/internal/engine/windowing"
	"github.com/penstock-go/penstock/sdk/driver"
)

// gathered is the join for windows that fire once and do not overlap. The rows wait together, for the end of their window,
// and are then joined by hash. That costs much less than a list for each key.
func (j joiner) gathered(both graph.Collection, s windowing.Strategy, opts []graph.Option) graph.Collection {
	lateness, pair := op.NewLateness(both.Pipeline(), false), both.Pair()
	shape := index.NewShape(pair.Key, reflect.TypeFor[struct{}]())
	opts = graph.With(opts, lateness, graph.Named("Gather"), graph.Note(s.String()))
	joined := state.Keyed(dueAtEnd(both, s), reflect.TypeFor[struct{}](), j.out, opts, func(ctx *op.Context, _ *state.Store) (state.Fn, error) {
		task := &hashJoiner{joiner: j.inTask(ctx), ctx: ctx, lateness: lateness, pair: pair, keys: shape.NewTable()}
		return state.Fn{ProcessAllDue: task.joinDue}, nil
	})
	lineage.Retimes(joined)
	return joined.WithWindows(s.Downstream())
}

// maxIdleRows bounds the rows that a hash join keeps room for between windows.
const maxIdleRows = 1 << 20

// hashJoiner joins the rows of one window at a time, in one task.
type hashJoiner struct {
	*joiner
	ctx      *op.Context
	lateness *op.Lateness
	pair     graph.Pair

	// The rest is memory to reuse. slots has the key of each row.
	keys  *index.Table
	slots []int32
	// lastLeft has the last left row of each key, and earlier the one before each left row, or -1. hasRight is by key.
	lastLeft, earlier []int32
	hasRight          []bool
	// The matches that wait to be emitted are rows of the input, or -1 for an absent side.
	leftRows, rightRows []int32
}

func (j *hashJoiner) joinDue(rows *batch.Batch) error {
	stamps := rows.Stamps()
	first := stamps.FrameAt(0).Window
	if !slices.ContainsFunc(stamps.Frames, func(frame driver.Frame) bool { return frame.Window != first }) {
		return j.joinWindow(first, rows.Values())
	}
	var windows []driver.Window
	rowsOf := map[driver.Window][]int32{}
	for row, frame := range stamps.Frames {
		if rowsOf[frame.Window] == nil {
			windows = append(windows, frame.Window)
		}
		rowsOf[frame.Window] = append(rowsOf[frame.Window], int32(row))
	}
	part := batch.New(rows.Type())
	for _, window := range windows {
		part.Reset()
		part.Gather(rows, rowsOf[window])
		if err := j.joinWindow(window, part.Values()); err != nil {
			return err
		}
	}
	return nil
}

func (j *hashJoiner) joinWindow(window driver.Window, pairs mem.View) error {
	due := j.ctx.Due()
	stamp := &driver.Stamp{Time: windowing.ResultTime(window, due), Due: due, Window: window, Pane: driver.Pane{Last: true}}
	if due > windowing.LastOnTime(window) {
		// A step after window.Into has delayed these rows, so they are apart from the rest of their window.
		stamp.Pane = driver.Pane{Timing: driver.Late}
		j.lateness.Missed(j.ctx, int64(pairs.Len()))
	}
	defer j.reset()
	values := pairs.Field(j.pair.ValueAt)
	j.chainLefts(pairs, values)
	room := j.outlet.Room()
	// match reports whether to go on.
	match := func(left, right int32) bool {
		j.leftRows, j.rightRows = append(j.leftRows, left), append(j.rightRows, right)
		return len(j.leftRows) < room || j.emitMatches(values, stamp)
	}
	for row, slot := range j.slots {
		if !j.isRight(values.At(row)) {
			if j.LoneLeft && !j.hasRight[slot] && !match(int32(row), -1) {
				return j.ctx.Err()
			}
			continue
		}
		if j.LoneRight && j.lastLeft[slot] < 0 && !match(-1, int32(row)) {
			return j.ctx.Err()
		}
		for left := j.lastLeft[slot]; left >= 0; left = j.earlier[left] {
			if !match(left, int32(row)) {
				return j.ctx.Err()
			}
		}
	}
	j.emitMatches(values, stamp)
	return nil
}

// chainLefts links each left row to the earlier ones of its key.
func (j *hashJoiner) chainLefts(pairs, values mem.View) {
	j.slots = j.keys.InsertEach(j.slots, pairs)
	j.lastLeft, j.hasRight = batch.Pad(j.lastLeft[:0], j.keys.Len(), -1), batch.Pad(j.hasRight[:0], j.keys.Len(), false)
	j.earlier = slices.Grow(j.earlier[:0], len(j.slots))[:len(j.slots)]
	for row, slot := range j.slots {
		if j.isRight(values.At(row)) {
			j.hasRight[slot] = true
		} else {
			j.earlier[row], j.lastLeft[slot] = j.lastLeft[slot], int32(row)
		}
	}
}

// emitMatches makes the rows of the waiting matches a column at a time, and reports whether the run goes on.
func (j *hashJoiner) emitMatches(values mem.View, stamp *driver.Stamp) bool {
	if len(j.leftRows) == 0 {
		return true
	}
	pairs := j.outlet.Extend(len(j.leftRows))
	rows := pairs.Field(j.results.valueAt)
	j.left.Pick(rows, values, j.leftRows)
	j.right.Pick(rows.Field(j.rowRightAt), values.Field(j.rightAt), j.rightRows)
	for i, left := range j.leftRows {
		right := j.rightRows[i]
		j.results.keys.Copy(pairs.At(i), j.keys.Key(j.slots[max(left, right)]))
		j.mark(rows.At(i), left >= 0, right >= 0)
	}
	j.outlet.StampAll(pairs.Len(), stamp)
	j.leftRows, j.rightRows = j.leftRows[:0], j.rightRows[:0]
	return j.ctx.Failure() == nil && j.ctx.Err() == nil
}

func (j *hashJoiner) reset() {
	j.keys.Reset()
	if len(j.slots) > maxIdleRows {
		j.keys, j.slots, j.lastLeft, j.earlier, j.hasRight = j.keys.NewTable(), nil, nil, nil, nil
	}
}

// dueAtEnd puts each row in its window, and makes it due when that ends.
func dueAtEnd(in graph.Collection, s windowing.Strategy) graph.Collection {
	slicer, sliced := s.Assigner.(windowing.Slicer)
	if !sliced {
		in = op.AssignWindows(in)
	}
	assigned, bounded := in.Windows().Assigned, in.Bounded()
	return op.ParDo(in.Unwindowed(), in.Elem(), []graph.Option{graph.Named("Wait")}, func(*op.Context) (op.DoFn, error) {
		var window driver.Window
		var stamps driver.Stamps
		return op.DoFn{Process: func(ctx *op.Context, in *batch.Batch, out *op.Outlet) error {
			times, frames := slices.Grow(stamps.Times[:0], in.Len())[:in.Len()], slices.Grow(stamps.Frames[:0], in.Len())[:in.Len()]
			floor := min(ctx.Watermark(), driver.MaxTime)
			for row := range times {
				own := in.Stamps().TimesAt(row)
				if assigned {
					window = in.Stamps().FrameAt(row).Window
				} else if own.Event < window.Start || own.Event >= window.End {
					window = slicer.Slice(own.Event)
				}
				due := max(windowing.LastOnTime(window), floor)
				if !bounded {
					due = max(due, own.Due)
				}
				times[row] = driver.Times{Event: own.Event, Due: due}
				frames[row].Window = window
			}
			stamps.Times, stamps.Frames = times, frames
			out.Restamp(in, stamps)
			return nil
		}}, nil
	}).WithWindows(graph.Windows{Windowing: s, Assigned: true})
}
