package sdk

import (
	"context"
	"slices"
	"time"

	"github.com/penstock-go/penstock/sdk/driver"
)

// OrderedSink describes output to a system that has transactions and no way to prepare one, such as a
// database or a log. The rows wait in the job's state until the watermark has passed their tick.
type OrderedSink[T any] struct {
	// Commit writes the rows of one or more whole ticks, which are in order of tick. It is called for one turn
	// at a time, in order, and where there are checkpoints, once one holds the turn. It may be called again
	// with the same turns after a failure: see [Turn.Mark]. It must not change the rows.
	// Bounded input is one tick, and a tick must fit in memory.
	Commit func(ctx context.Context, turn Turn, rows []T) error
	// Interval is the event time between turns, rounded up to whole ticks. The default is one tick.
	Interval time.Duration
	// Progress asks for turns as the watermark passes intervals, even if they have no rows.
	Progress bool
}

// turnRows is the size from which a turn takes no further tick.
const turnRows = 1 << 16

// WriteOrdered sends a collection to a sink through one task.
func WriteOrdered[T any](in PCollection[T], sink OrderedSink[T], opts ...Option) {
	p := in.Pipeline()
	opts, leave := p.Composite("WriteOrdered", opts)
	defer leave()
	if sink.Commit == nil {
		p.Errorf("an OrderedSink needs Commit")
	}
	if sink.Interval < 0 {
		p.Errorf("the sink's interval is %v, and must not be negative", sink.Interval)
	}
	tick := p.Tick()
	interval := max((sink.Interval + tick - 1).Truncate(tick), tick)
	chunks := chunkByTick(in, append(opts, Named("Chunk")))
	if sink.Progress {
		chunks = Flatten(chunks, Create(p, []KV[struct{}, []T]{{}}, Named("Start")))
	}
	waiting := NewSortedMap[KV[Time, uint64], []T](p, "waiting")
	commits := newCommits(p, func(ctx context.Context, t *savedTurn[T]) error {
		return sink.Commit(ctx, Turn{Until: t.Until, Job: t.Job, First: t.First, run: t.Run, number: t.Number}, t.Rows)
	})
	turns := KeyedWith(chunks, func(*Context) (KeyedFn[struct{}, []T, orderedState, struct{}], error) {
		t := &turnTaker[T]{waiting: waiting, commits: commits, interval: interval, progress: sink.Progress, run: driver.NewRunID()}
		return KeyedFn[struct{}, []T, orderedState, struct{}]{Process: t.keep, OnTimer: t.take}, nil
	}, waiting, Named("Commit"))
	commits.belongTo(turns.edge.Producer)
	turns.edge.Producer.Needs.Progress = sink.Progress
}

// chunkByTick puts the rows of a batch that share a tick in one element, which is due at the tick's end.
func chunkByTick[T any](in PCollection[T], opts []Option) PCollection[KV[struct{}, []T]] {
	tick, bounded := in.p.Tick(), in.Bounded()
	chunk := func(ctx *Context, rows []T, out *Emitter[KV[struct{}, []T]]) error {
		dueOf := func(row int) Time {
			if bounded {
				return MaxTime
			}
			return lastOf(ctx.stamps.TimesAt(row).Due, tick)
		}
		for start, end := 0, 0; start < len(rows); start = end {
			due := dueOf(start)
			for end++; end < len(rows) && dueOf(end) == due; {
				end++
			}
			out.EmitStamped(KV[struct{}, []T]{Value: slices.Clone(rows[start:end])}, Stamp{Time: clampTime(due), Due: due, Window: GlobalWindow()})
		}
		return nil
	}
	return ParDoWith(in, func(*Context) (DoFn[T, KV[struct{}, []T]], error) {
		return DoFn[T, KV[struct{}, []T]]{ProcessBatch: chunk}, nil
	}, opts...).WithWindows(Windows{})
}

// lastOf returns the last millisecond of the stretch of that length that holds t.
func lastOf(t Time, length time.Duration) Time { return min(t.Truncate(length).Add(length)-1, MaxTime) }

type savedTurn[T any] struct {
	Until  Time
	Job    string
	First  bool
	Run    string
	Number uint64
	Rows   []T
}

type orderedState struct {
	// Chunks counts them, to keep them in order.
	Chunks uint64
	// Job is set by the first turn.
	Job string
}

// turnTaker is the one task of an ordered sink.
type turnTaker[T any] struct {
	waiting  *SortedMap[KV[Time, uint64], []T]
	commits  *commits[savedTurn[T]]
	interval time.Duration
	progress bool
	// A turn that is made anew after a failure may have other rows, so each task numbers its own.
	run   string
	turns uint64
	// idle says that the last turn has told only of progress.
	idle bool
}

func (t *turnTaker[T]) keep(ctx *Context, key *Key[struct{}, orderedState], rows []T, _ *Emitter[struct{}]) error {
	last := lastOf(ctx.Due(), t.interval)
	if len(rows) == 0 {
		key.SetTimer(progressTag, last)
		return nil
	}
	key.State().Chunks++
	t.waiting.Of(ctx).Put(KV[Time, uint64]{ctx.Due(), key.State().Chunks}, rows)
	if set, ok := key.Timer(0); !ok || last < set {
		key.SetTimer(0, last)
	}
	return nil
}

// take commits what the watermark has passed, which may be many intervals. After a full turn it fires again for the rest.
func (t *turnTaker[T]) take(ctx *Context, key *Key[struct{}, orderedState], _ Timer, _ *Emitter[struct{}]) error {
	until, waiting := ctx.reaching, t.waiting.Of(ctx)
	if until <= MaxTime {
		until = until.Truncate(t.interval)
	}
	var rows []T
	at, chunk, more := waiting.First()
	for last := at.Key; more && at.Key < until; at, chunk, more = waiting.First() {
		if full := ctx.pausing(1) || len(rows) >= turnRows; full && at.Key != last {
			key.SetTimer(0, lastOf(at.Key, t.interval))
			return t.offer(ctx, key.State(), last+1, rows)
		}
		rows, last = append(rows, chunk...), at.Key
		waiting.Delete(at)
	}
	if key.ClearTimer(progressTag); t.progress && until <= MaxTime {
		key.SetTimer(progressTag, lastOf(until, t.interval))
	}
	if key.ClearTimer(0); more {
		key.SetTimer(0, lastOf(at.Key, t.interval))
	}
	return t.offer(ctx, key.State(), min(until, MaxTime), rows)
}

func (t *turnTaker[T]) offer(ctx *Context, state *orderedState, until Time, rows []T) error {
	first := state.Job == ""
	// Such a turn that the runner has not taken yet gives way to the next, so there is about one for each checkpoint.
	if t.idle && len(ctx.commits) > 0 {
		ctx.commits = ctx.commits[:len(ctx.commits)-1]
	} else {
		t.turns++
	}
	if t.idle = len(rows) == 0 && !first; first {
		state.Job = t.run
	}
	return t.commits.offer(ctx, &savedTurn[T]{until, state.Job, first, t.run, t.turns, rows})
}
