package livetable

import (
	"encoding/binary"
	"fmt"
	"time"

	"github.com/penstock-go/penstock/internal/engine/batch"
	"github.com/penstock-go/penstock/internal/engine/codec"
	"github.com/penstock-go/penstock/internal/engine/graph"
	"github.com/penstock-go/penstock/internal/engine/mem"
	"github.com/penstock-go/penstock/internal/engine/op"
	"github.com/penstock-go/penstock/internal/engine/timeline"
	"github.com/penstock-go/penstock/internal/engine/wire"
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
type waitingTick struct {
	changes []Change
	// saved has the numbers of the entries of the first changes, which are those that have been saved.
	saved []uint64
}

// operator applies each tick to the table once the watermark has passed it. The first task has all the rows, and the others none.
type operator struct {
	op.Inert
	ctx     *op.Context
	rows    *codec.Type
	writer  *writer
	tick    time.Duration
	bounded bool

	waiting timeline.Queue[*waitingTick]
	// changed is the last tick that has been applied. Once opened is set, reached is the last that has been published.
	changed, reached driver.Time
	opened           bool
	// unmatched counts the current tick's deletes that have met no row.
	unmatched        int64
	unmatchedDeletes op.Metric

	// Each change gets a number, and those up to savedNumber may have saved entries. unsaved has the new counts of the
	// rows that have changed since the last save, and spent the entries of waiting changes that have been applied since.
	number, savedNumber uint64
	unsaved             map[uint64]Change
	spent               []uint64
}

func (o *operator) tickAt(last driver.Time) *waitingTick {
	if o.waiting.At(last) == nil {
		o.waiting.Add(last, new(waitingTick))
	}
	return o.waiting.At(last)[0]
}

func (o *operator) Process(in driver.Batch) error {
	var tick *waitingTick
	var due driver.Time
	// The changes outlive the batch, and watchers may hold them for longer still.
	var own mem.Slice
	layout := batch.Of(in).Type().Layout()
	layout.Append(&own, batch.Of(in).Values())
	changes, weightAt := layout.View(&own), layout.Type().Field(1).Offset
	for i := range changes.Len() {
		if next := in.Stamps().TimesAt(i).Due; tick == nil || next != due {
			due = next
			if o.bounded || next == driver.MinTime {
				tick = o.tickAt(driver.MinTime)
			} else {
				tick = o.tickAt(graph.LastOf(next, o.tick))
			}
		}
		tick.changes = append(tick.changes, Change{changes.At(i), *(*int64)(mem.Add(changes.At(i), weightAt))})
	}
	return nil
}

func (o *operator) Advance(watermark driver.Time) (_ driver.Time, err error) {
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
		o.writer.seal(o.changed, nil)
	}
	for reached > driver.MinTime && o.waiting.Next() <= reached {
		bucket := o.waiting.Pop()
		tick := bucket.Items[0]
		for i := range tick.changes {
			o.number++
			o.add(tick.changes[i], o.number)
		}
		if o.unmatched > 0 {
			o.unmatchedDeletes.Cell(o.ctx).Add(o.unmatched)
		}
		o.unmatched, o.changed, o.spent = 0, bucket.Time, append(o.spent, tick.saved...)
		o.writer.seal(bucket.Time, tick.changes)
	}
	o.opened, o.reached = true, max(reached, driver.MinTime)
	o.writer.publish(o.reached)
	return watermark, nil
}

func (o *operator) add(change Change, number uint64) {
	if change.Weight == 0 {
		return
	}
	e := o.writer.add(change, number)
	o.unmatched += max(-e.count, 0) - max(change.Weight-e.count, 0)
	switch {
	case !o.ctx.Env().Durable:
	case e.count == 0 && e.id > o.savedNumber:
		delete(o.unsaved, e.id)
	default:
		o.unsaved[e.id] = Change{e.row, e.count}
	}
}

func (o *operator) Size() driver.StateSize {
	size := driver.StateSize{Keys: o.writer.byKey.root.len(), Next: min(o.waiting.Next(), driver.Done)}
	for bucket := range o.waiting.Buckets() {
		size.Waiting += int64(len(bucket.Items[0].changes))
	}
	return size
}

func (o *operator) NextTimer() (driver.Time, bool) {
	return o.waiting.Next(), o.waiting.Len() > 0
}
func (o *operator) NextClockTimer() (time.Time, bool) { return time.Time{}, false }
func (o *operator) TakeCommits() []driver.Commit      { return nil }

func (o *operator) Save(all bool, put func(driver.Entry) error) (err error) {
	if o.ctx.Env().Task > 0 {
		return nil
	}
	defer o.ctx.Conclude(&err)
	var key, value []byte
	write := func(kind byte, number uint64, tick driver.Time, weight int64, row mem.Pointer) {
		entry := driver.Entry{Key: binary.BigEndian.AppendUint64(append(key[:0], kind), number)}
		key = entry.Key
		if weight != 0 && err == nil {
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
		o.writer.byKey.root.each(func(e entry) { write(rowEntry, e.id, 0, e.count, e.row) })
	}
	for number, change := range o.unsaved {
		write(rowEntry, number, 0, change.Weight, change.Row)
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
			write(waitingEntry, o.number, bucket.Time, tick.changes[i].Weight, tick.changes[i].Row)
		}
	}
	o.unsaved, o.spent, o.savedNumber = map[uint64]Change{}, nil, o.number
	return err
}

func (o *operator) Load(entry driver.Entry) (err error) {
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

func (o *operator) loadChange(kind byte, number uint64, last driver.Time, r *wire.Reader) {
	change := Change{o.rows.Layout().New(), r.Varint()}
	r.Value(o.rows, change.Row)
	o.number = max(o.number, number)
	o.savedNumber = o.number
	if kind == waitingEntry {
		tick := o.tickAt(last)
		tick.changes, tick.saved = append(tick.changes, change), append(tick.saved, number)
	} else if e := o.writer.add(change, number); e.id != number {
		// An upgrade has removed what told the two apart.
		o.unsaved[e.id], o.unsaved[number] = Change{e.row, e.count}, Change{}
	}
}

func rewriteEntry(m graph.Migrations, key, value *wire.Reader) (newKey, newValue []byte) {
	newKey = key.All()
	if len(newKey) == 1 {
		return newKey, value.All()
	}
	return newKey, m.Move(value.Verbatim(nil, func() { value.Time(); value.Varint() }), value, graph.ValueRole)
}
