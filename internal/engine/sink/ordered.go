package sink

import (
	"context"
	"reflect"
	"time"

	"github.com/penstock-go/penstock/internal/engine/batch"
	"github.com/penstock-go/penstock/internal/engine/graph"
	"github.com/penstock-go/penstock/internal/engine/mem"
	"github.com/penstock-go/penstock/internal/engine/op"
	"github.com/penstock-go/penstock/internal/engine/state"
	"github.com/penstock-go/penstock/sdk/driver"
)

// Ordered is an sdk.OrderedSink without its type.
type Ordered struct {
	Commit   func(ctx context.Context, txn *Transaction) error
	Interval time.Duration
	Progress bool
}

// Transaction is one commit of an [Ordered] sink, which users know as an sdk.Turn. It is laid out as its saved record, whose Rows are a []T.
type Transaction struct {
	Until driver.Time
	Job   string
	First bool
	// Run and Number identify it. One that is made anew after a failure may have other rows, so each task numbers its own.
	Run    string
	Number uint64
	Rows   mem.Slice
}

func transactionOf(rows reflect.Type) reflect.Type {
	var fields []mem.Field
	for field := range reflect.TypeFor[Transaction]().Fields() {
		fields = append(fields, mem.Field{Name: field.Name, Type: field.Type})
	}
	fields[len(fields)-1].Type = rows
	return mem.StructOf(fields...)
}

const (
	// transactionRows is the size from which a transaction takes no further tick.
	transactionRows = 1 << 16

	// The timer with rowsTag is set for the first rows that wait, and that with progressTag for the next interval.
	rowsTag, progressTag = 0, 1
)

// chunkKey orders the chunks of rows that wait: by due time, and then by arrival.
type chunkKey struct {
	Key   driver.Time
	Value uint64
}

type orderedState struct {
	// Chunks counts the chunks that have come, which keeps those of one due time in order.
	Chunks uint64
	// Job is set by the first transaction.
	Job string
}

// WriteOrdered is sdk.WriteOrdered.
func WriteOrdered(in graph.Collection, sink Ordered, opts []graph.Option) {
	p := in.Pipeline()
	opts, leave := p.Composite("WriteOrdered", opts)
	defer leave()
	if sink.Commit == nil {
		p.Errorf("an OrderedSink needs Commit")
	}
	if sink.Interval < 0 {
		p.Errorf("the sink's interval is %v, and must not be negative", sink.Interval)
	}
	tick, rows := p.Tick(), reflect.SliceOf(in.Elem())
	sink.Interval = max((sink.Interval + tick - 1).Truncate(tick), tick)
	chunks := chunkByTick(in, append(opts, graph.Named("Chunk")))
	waiting := state.NewMap(p, "waiting", reflect.TypeFor[chunkKey](), rows, nil)
	commitOpts := []graph.Option{waiting}
	if sink.Progress {
		chunks = op.Flatten(chunks, op.Create(p, chunks.Elem(), chunks.Type().Layout().Make(1), graph.Named("Start")))
		commitOpts = append(commitOpts, state.ProgressTag(progressTag))
	}
	c := newCommitter(p, transactionOf(rows), func(ctx context.Context, txn mem.Pointer) error { return sink.Commit(ctx, (*Transaction)(txn)) })
	c.keyed(chunks, reflect.TypeFor[orderedState](), commitOpts, func(ctx *op.Context, key *state.Store) (state.Fn, error) {
		t := &orderedTask{Ordered: sink, ctx: ctx, key: key, waiting: waiting.Of(ctx), committer: c, row: in.Type().Layout(), run: driver.NewRunID()}
		return state.Fn{Process: t.keep, OnTimer: t.commitDue}, nil
	})
}

// chunkByTick puts the rows of a batch that share a tick in one element, which is due at the tick's end. All have one key, which takes no room.
func chunkByTick(in graph.Collection, opts []graph.Option) graph.Collection {
	tick, bounded, row := in.Pipeline().Tick(), in.Bounded(), in.Type().Layout()
	chunk := mem.PairOf(reflect.TypeFor[struct{}](), reflect.SliceOf(in.Elem()))
	return op.EachBatch(in, chunk, opts, func(_ *op.Context, rows *batch.Batch, out *op.Outlet) error {
		dueOf := func(row int) driver.Time {
			if bounded {
				return driver.MaxTime
			}
			return graph.LastOf(rows.Stamps().TimesAt(row).Due, tick)
		}
		for start, end := 0, 0; start < rows.Len(); start = end {
			due := dueOf(start)
			for end < rows.Len() && dueOf(end) == due {
				end++
			}
			row.Append((*mem.Slice)(out.Push()), rows.Values().Range(start, end))
			out.Stamp(&driver.Stamp{Time: batch.ClampTime(due), Due: due, Window: driver.GlobalWindow()})
		}
		return nil
	}).Unwindowed()
}

// orderedTask is the one task of an ordered sink.
type orderedTask struct {
	Ordered
	ctx       *op.Context
	key       *state.Store
	waiting   *state.Entries
	committer *committer
	row       *mem.Layout

	run    string
	number uint64
	// idle says that the last transaction has told only of progress.
	idle bool
}

func (t *orderedTask) state() *orderedState { return (*orderedState)(t.key.State()) }

func (t *orderedTask) keep(chunk mem.Pointer) error {
	rows, last := (*mem.Slice)(chunk), graph.LastOf(t.ctx.Due(), t.Interval)
	if rows.Len() == 0 {
		t.key.SetTimer(progressTag, last)
		return nil
	}
	t.state().Chunks++
	*(*mem.Slice)(t.waiting.Put(mem.Pointer(&chunkKey{t.ctx.Due(), t.state().Chunks}))) = *rows
	t.key.SetTimerBy(rowsTag, last)
	return nil
}

// commitDue commits what the watermark has passed, which may be many intervals. After a full transaction it fires again for the rest.
func (t *orderedTask) commitDue(state.Timer) error {
	until := t.key.Reaching()
	if until <= driver.MaxTime {
		until = until.Truncate(t.Interval)
	}
	t.key.ClearTimer(rowsTag)
	var rows mem.Slice
	var last driver.Time
	for first := t.waiting.First(); first.Key != nil; first = t.waiting.First() {
		at := *(*chunkKey)(first.Key)
		if at.Key >= until {
			t.key.SetTimer(rowsTag, graph.LastOf(at.Key, t.Interval))
			break
		}
		if full := t.key.Pausing(1) || rows.Len() >= transactionRows; full && rows.Len() > 0 && at.Key != last {
			t.key.SetTimer(rowsTag, graph.LastOf(at.Key, t.Interval))
			return t.offer(last+1, rows)
		}
		t.row.Append(&rows, t.row.View((*mem.Slice)(first.Value)))
		last = at.Key
		t.waiting.Delete(mem.Pointer(&at))
	}
	t.key.ClearTimer(progressTag)
	if t.Progress && until <= driver.MaxTime {
		t.key.SetTimer(progressTag, graph.LastOf(until, t.Interval))
	}
	return t.offer(min(until, driver.MaxTime), rows)
}

func (t *orderedTask) offer(until driver.Time, rows mem.Slice) error {
	// An idle transaction that the runner has not taken yet gives way to the next, so there is about one for each checkpoint.
	if replaced := t.idle && t.key.Commits().Withdraw(); !replaced {
		t.number++
	}
	first := t.state().Job == ""
	if first {
		t.state().Job = t.run
	}
	t.idle = rows.Len() == 0 && !first
	return t.committer.offer(t.ctx, t.key, mem.Pointer(&Transaction{until, t.state().Job, first, t.run, t.number, rows}))
}
