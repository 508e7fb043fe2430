package state

import (
	"cmp"
	"errors"
	"reflect"
	"slices"

	"github.com/penstock-go/penstock/internal/engine/batch"
	"github.com/penstock-go/penstock/internal/engine/mem"
	"github.com/penstock-go/penstock/internal/engine/op"
	"github.com/penstock-go/penstock/internal/engine/timeline"
	"github.com/penstock-go/penstock/sdk/driver"
)

func (o *operator) fireBucket(bucket *timeline.Bucket[timerRef], clock bool) error {
	byTag := func(a, b timerRef) int { return cmp.Compare(a.tag, b.tag) }
	if !slices.IsSortedFunc(bucket.Items, byTag) {
		slices.SortFunc(bucket.Items, byTag)
	}
	// An eviction queues the timers that are left anew, which keeps a key's order only if it has one here.
	canEvict := !clock && len(bucket.Items) > 0 && bucket.Items[0].tag == bucket.Items[len(bucket.Items)-1].tag
	for i, ref := range bucket.Items {
		if canEvict && (i+1)%op.CheckEvery == 0 && o.ctx.MemoryShort() {
			return o.evict()
		}
		// Timers that have been set for this time meanwhile must fire after the rest, and would mix with them.
		if o.store.paused && (clock || o.store.eventTimers.Next() > bucket.Time) {
			o.store.requeue(bucket.Items[i:], bucket.Time, clock)
			break
		}
		t, ok := o.store.claimTimer(ref, clock, bucket.Time)
		if !ok {
			continue
		}
		o.store.enter(ref.cellRef)
		due := t.fires
		if clock {
			due = max(t.origin.Due, min(o.ctx.Watermark(), driver.MaxTime))
		}
		err := o.fire(t, due)
		o.store.leave()
		if err != nil {
			return err
		}
		o.store.Pausing(1)
	}
	o.store.queue(clock).Recycle(bucket)
	return nil
}

// fire calls the user for a timer of the current key.
func (o *operator) fire(t timer, due driver.Time) error {
	if o.fn.OnTimer == nil {
		return errors.New("a timer was set, and the step has no function to handle it")
	}
	times := driver.Times{Event: batch.ClampTime(t.at), Due: max(due, o.ctx.Watermark())}
	if t.clock {
		times.Event = t.origin.Event
	}
	o.ctx.EnterStamp(times, driver.Frame{Window: o.store.current.table.window})
	fired := Timer{Tag: t.tag, At: t.at, Clock: t.clock}
	if err := o.fn.OnTimer(fired); err != nil {
		return o.rejectTimer(fired, err)
	}
	return nil
}

// rejectTimer makes a dead letter of the current key and a timer.
func (o *operator) rejectTimer(fired Timer, cause error) error {
	typ := mem.PairOf(o.pair.Key.Go(), reflect.TypeFor[Timer]())
	letter := mem.LayoutOf(typ).New()
	o.pair.Key.Layout().Copy(letter, o.store.key)
	*(*Timer)(mem.Add(letter, typ.Field(1).Offset)) = fired
	return o.ctx.Reject(typ, letter, cause)
}

func (o *operator) expire(bucket *timeline.Bucket[*windowTable]) error {
	for i, table := range bucket.Items {
		if table.inMemory() && (o.store.liveTimers > 0 || o.store.durable() || o.store.disk.DiskMap != nil) {
			for slot := range table.cells.Slots() {
				if err := o.expireCell(cellRef{table, slot}, bucket.Time); err != nil {
					return err
				}
				if o.store.Pausing(1) {
					for _, left := range bucket.Items[i:] {
						o.store.expiries.Add(bucket.Time, left)
					}
					return nil
				}
			}
		}
		if table.spilled {
			if err := o.expireOnDisk(table, bucket.Time); err != nil {
				return err
			}
		}
		o.store.dropTable(table)
	}
	return nil
}

func (o *operator) expireCell(ref cellRef, due driver.Time) error {
	o.store.enter(ref)
	err := o.fireLast(due)
	o.store.wipe()
	o.store.leave()
	return err
}

// fireLast fires the timers that the current key has when its window expires, event time first.
func (o *operator) fireLast(due driver.Time) error {
	cell := o.store.cell
	if len(cell.timers()) == 0 {
		return nil
	}
	last := slices.Clone(cell.timers())
	slices.SortStableFunc(last, func(a, b timer) int {
		switch {
		case a.clock == b.clock:
			return cmp.Compare(a.fires, b.fires)
		case a.clock:
			return 1
		}
		return -1
	})
	for _, t := range last {
		at, found := cell.findTimer(t.tag, t.clock)
		if !found {
			continue
		}
		t = cell.timers()[at]
		o.store.removeTimer(cell, at)
		if err := o.fire(t, due); err != nil {
			return err
		}
	}
	return nil
}
