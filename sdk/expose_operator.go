package sdk

import (
	"encoding/binary"
	"fmt"
	"time"

	"github.com/penstock-go/penstock/internal/engine/batch"
	"github.com/penstock-go/penstock/internal/engine/graph"
	"github.com/penstock-go/penstock/internal/engine/livetable"
	"github.com/penstock-go/penstock/internal/engine/op"
	"github.com/penstock-go/penstock/internal/engine/timeline"
	"github.com/penstock-go/penstock/internal/engine/wire"
	"github.com/penstock-go/penstock/sdk/coder"
	"github.com/penstock-go/penstock/sdk/driver"
)

// The key of an exposed table's saved entry is one of these. The last two go on with a number, and hold a tick, a weight and a row.
const (
	// changedEntry holds the last tick that has changed the table.
	changedEntry = 't'
	rowEntry     = 'r'
	waitingEntry = 'w'
)

// waitingTick is the changes of a tick that the watermark has not passed.
type waitingTick[T any] struct {
	changes []livetable.Change[T]
	// saved numbers the entries of the first changes.
	saved []uint64
}

// exposeOperator has all the rows if it is the first task, and otherwise none.
type exposeOperator[T any] struct {
	op.Inert
	ctx     *op.Context
	rows    *coder.Coder[T]
	writer  *livetable.Writer[T]
	tick    time.Duration
	bounded bool

	waiting timeline.Queue[*waitingTick[T]]
	// changed is the last tick that has been applied, and reached the last that has been published, if opened.
	changed, reached driver.Time
	opened           bool
	// unmatched counts the current tick's deletes that have met no row.
	unmatched        int64
	unmatchedDeletes Counter

	// Numbers up to savedNumber may have entries. unsaved are the rows that have changed since, and spent the waiting entries.
	number, savedNumber uint64
	unsaved             map[uint64]livetable.Change[T]
	spent               []uint64
}

func newExposeOperator[T any](ctx *op.Context, table *livetable.Table[T], rows *coder.Coder[T], tick time.Duration, bounded bool, unmatched Counter) driver.Operator {
	return &exposeOperator[T]{
		ctx: ctx, rows: rows, writer: table.NewWriter(), tick: tick, bounded: bounded, changed: driver.MinTime, unmatchedDeletes: unmatched,
		unsaved: map[uint64]livetable.Change[T]{},
	}
}

func (o *exposeOperator[T]) tickAt(last driver.Time) *waitingTick[T] {
	if o.waiting.At(last) == nil {
		o.waiting.Add(last, new(waitingTick[T]))
	}
	return o.waiting.At(last)[0]
}

func (o *exposeOperator[T]) Process(in driver.Batch) error {
	var tick *waitingTick[T]
	var due driver.Time
	for i, change := range *batch.Of(in).Typed().(*[]KV[T, int64]) {
		if next := in.Stamps().TimesAt(i).Due; tick == nil || next != due {
			if due = next; o.bounded || next == driver.MinTime {
				tick = o.tickAt(driver.MinTime)
			} else {
				tick = o.tickAt(graph.LastOf(next, o.tick))
			}
		}
		tick.changes = append(tick.changes, livetable.Change[T]{Row: change.Key, Weight: change.Value})
	}
	return nil
}

func (o *exposeOperator[T]) Advance(watermark driver.Time) (_ driver.Time, err error) {
	reached := driver.MinTime
	if watermark > driver.MaxTime {
		reached = driver.MaxTime
	} else if watermark > driver.MinTime && !o.bounded {
		reached = min(watermark.Truncate(o.tick), driver.MaxTime) - 1
	}
	if o.ctx.Env().Task > 0 || o.opened && reached <= o.reached {
		return watermark, nil
	}
	defer o.ctx.Conclude(&err)
	if !o.opened {
		o.writer.Seal(o.changed, nil)
	}
	for reached > driver.MinTime && o.waiting.Next() <= reached {
		bucket := o.waiting.Pop()
		tick := bucket.Items[0]
		for i := range tick.changes {
			o.number++
			o.add(&tick.changes[i], o.number)
		}
		if o.unmatched > 0 {
			o.unmatchedDeletes.Add((*Context)(o.ctx), o.unmatched)
		}
		o.unmatched, o.changed, o.spent = 0, bucket.Time, append(o.spent, tick.saved...)
		o.writer.Seal(bucket.Time, tick.changes)
	}
	o.opened, o.reached = true, max(reached, driver.MinTime)
	o.writer.Publish(o.reached)
	return watermark, nil
}

func (o *exposeOperator[T]) add(change *livetable.Change[T], number uint64) {
	if change.Weight == 0 {
		return
	}
	number, count := o.writer.Add(change, number)
	switch o.unmatched += max(-count, 0) - max(change.Weight-count, 0); {
	case !o.ctx.Env().Durable:
	case count == 0 && number > o.savedNumber:
		delete(o.unsaved, number)
	default:
		o.unsaved[number] = livetable.Change[T]{Row: change.Row, Weight: count}
	}
}

func (o *exposeOperator[T]) Size() driver.StateSize {
	size := driver.StateSize{Keys: o.writer.Len(), Next: min(o.waiting.Next(), driver.Done)}
	for bucket := range o.waiting.Buckets() {
		size.Waiting += int64(len(bucket.Items[0].changes))
	}
	return size
}

func (o *exposeOperator[T]) NextTimer() (driver.Time, bool) {
	return o.waiting.Next(), o.waiting.Len() > 0
}
func (o *exposeOperator[T]) NextClockTimer() (time.Time, bool) { return time.Time{}, false }
func (o *exposeOperator[T]) TakeCommits() []driver.Commit      { return nil }

func (o *exposeOperator[T]) Save(all bool, put func(driver.Entry) error) (err error) {
	if o.ctx.Env().Task > 0 {
		return nil
	}
	defer o.ctx.Conclude(&err)
	var key, value []byte
	write := func(kind byte, number uint64, tick driver.Time, weight int64, row *T) {
		entry := driver.Entry{Key: binary.BigEndian.AppendUint64(append(key[:0], kind), number)}
		if key = entry.Key; weight != 0 && err == nil {
			value, err = o.rows.Append(binary.AppendVarint(wire.AppendTime(value[:0], tick), weight), row)
			entry.Value = value
		}
		if err == nil {
			err = put(entry)
		}
	}
	err = put(driver.Entry{Key: []byte{changedEntry}, Value: wire.AppendTime(nil, o.changed)})
	if all {
		o.unsaved, o.spent = nil, nil
		o.writer.Each(func(number uint64, row *T, count int64) { write(rowEntry, number, 0, count, row) })
	}
	for number, change := range o.unsaved {
		write(rowEntry, number, 0, change.Weight, &change.Row)
	}
	for _, number := range o.spent {
		write(waitingEntry, number, 0, 0, nil)
	}
	for bucket := range o.waiting.Buckets() {
		tick := bucket.Items[0]
		if all {
			tick.saved = nil
		}
		for i := len(tick.saved); i < len(tick.changes); i++ {
			o.number++
			tick.saved = append(tick.saved, o.number)
			write(waitingEntry, o.number, bucket.Time, tick.changes[i].Weight, &tick.changes[i].Row)
		}
	}
	o.unsaved, o.spent, o.savedNumber = map[uint64]livetable.Change[T]{}, nil, o.number
	return err
}

func (o *exposeOperator[T]) Load(entry driver.Entry) (err error) {
	defer o.ctx.Conclude(&err)
	r := &wire.Reader{Rest: entry.Value}
	if tick := r.Time(); len(entry.Key) == 1+8 {
		o.loadChange(entry.Key[0], binary.BigEndian.Uint64(entry.Key[1:]), tick, r)
	} else {
		o.changed = tick
	}
	if err := r.End(); err != nil {
		return fmt.Errorf("loading saved rows: %w", err)
	}
	return nil
}

func (o *exposeOperator[T]) loadChange(kind byte, number uint64, last driver.Time, r *wire.Reader) {
	change := &livetable.Change[T]{Weight: r.Varint()}
	r.Read(func(src []byte) ([]byte, error) { return o.rows.Decode(src, &change.Row) })
	o.number = max(o.number, number)
	if o.savedNumber = o.number; kind == waitingEntry {
		tick := o.tickAt(last)
		tick.changes, tick.saved = append(tick.changes, *change), append(tick.saved, number)
	} else if other, count := o.writer.Add(change, number); other != number {
		// An upgrade has removed what told the two apart.
		o.unsaved[other], o.unsaved[number] = livetable.Change[T]{Row: change.Row, Weight: count}, livetable.Change[T]{}
	}
}

func rewriteExposedEntry(m graph.Migrations, key, value *wire.Reader) (newKey, newValue []byte) {
	if newKey = key.All(); len(newKey) == 1 {
		return newKey, value.All()
	}
	return newKey, m.Move(value.Verbatim(nil, func() { value.Time(); value.Varint() }), value, graph.ValueRole)
}
