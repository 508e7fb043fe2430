package sdk

import (
	"cmp"
	"errors"
	"slices"
	"time"

	"github.com/penstock-go/penstock/internal/engine/timeline"
	"github.com/penstock-go/penstock/sdk/driver"
)

// keyedSpec is what a Keyed step's operators have in common.
type keyedSpec struct {
	maps      []mapHandle
	windowed  bool
	lateness  time.Duration
	ordered   bool
	holdUntil holdUntil
}

type keyedOperator struct {
	*keyedSpec
	ctx   *Context
	code  *keyedCode
	store keyedStore
	held  heldRows
	// restored is set from Load until the Advance that brings back the saved watermark.
	restored bool
}

func newKeyedOperator(ctx *Context, spec *keyedSpec, bind func(*keyedStore) *keyedCode) driver.Operator {
	o := &keyedOperator{keyedSpec: spec, ctx: ctx}
	o.held = heldRows{newBatch: ctx.step.Inputs[0].NewBatch, unsaved: map[Time]struct{}{}}
	o.store = keyedStore{ctx: ctx, maps: spec.maps, lateness: spec.lateness, holdUntil: spec.holdUntil, tables: map[Window]*windowTable{}, disk: newKeyedDisk()}
	o.code = bind(&o.store)
	o.store.code = o.code
	for i, handle := range spec.maps {
		ctx.maps = append(ctx.maps, handle.open(&o.store, i))
	}
	return o
}

func (o *keyedOperator) Open() (err error) {
	defer o.ctx.conclude(&err)
	if err := o.ctx.loadViews(); err != nil {
		return err
	}
	return o.code.open()
}

func (o *keyedOperator) Process(in driver.Batch) (err error) {
	ctx, stamps := o.ctx, in.Stamps()
	defer ctx.conclude(&err)
	if err := o.relieve(); err != nil {
		return err
	}
	if o.ordered || o.code.processDue != nil {
		o.hold(in, 0, in.Len())
		return nil
	}
	o.store.canHold = true
	defer func() { o.store.canHold = false }()
	// Only a clock timer upstream, on a runner that hides the watermark from it, can be behind ours.
	behind := ctx.watermark > stamps.EarliestDue()
	ctx.enterBatch(*stamps)
	for row := range in.Len() {
		if behind {
			times := stamps.TimesAt(row)
			times.Due = max(times.Due, min(ctx.watermark, MaxTime))
			ctx.enterStamp(times, stamps.FrameAt(row))
			ctx.enterOrigin(stamps.OriginAt(row))
		} else {
			ctx.row = row
		}
		if err := o.process(in, row); err != nil {
			return err
		}
		if o.store.held {
			o.store.held = false
			o.hold(in, row, row+1)
		}
	}
	o.store.dropStaleTimers()
	return ctx.Err()
}

// process hands the current element, which is a row of rows, to the user.
func (o *keyedOperator) process(rows driver.Batch, row int) error {
	window := GlobalWindow()
	if o.windowed {
		window = o.ctx.Window()
	}
	table := o.store.table(window)
	o.store.enter(cellRef{table, table.cells.insert(rows, row)})
	err := o.code.process(rows, row)
	o.store.leave()
	return err
}

func (o *keyedOperator) Advance(watermark Time) (_ Time, err error) {
	ctx, store := o.ctx, &o.store
	if o.restored && o.next() >= watermark {
		// This watermark has been passed on already, so ripe clock timers must not emit behind it.
		ctx.watermark = watermark
	}
	o.restored, ctx.reaching = false, watermark
	defer ctx.conclude(&err)
	if err := o.relieve(); err != nil {
		return watermark, err
	}
	now := MinTime
	if o.nextClock() < driver.Done {
		now = TimeOf(ctx.Now())
	}
	if o.next() >= watermark && o.nextClock() > now {
		ctx.watermark = watermark
		return watermark, nil
	}
	if store.disk.clockTimers.next() <= now {
		if err := store.fetchTimers(&store.disk.clockTimers, now); err != nil {
			return watermark, err
		}
	}
	// Clock timers go first: they came due before this watermark did, or with it. A round
	// leaves the timers that it sets for the next call, so that a loop of them cannot spin here.
	for _, bucket := range store.popRipe(now) {
		if ctx.paused {
			store.requeue(bucket.Items, bucket.Time, true)
		} else if err := o.fireBucket(bucket, true); err != nil {
			return watermark, err
		}
	}
	if err := o.runUntil(watermark); err != nil {
		return watermark, err
	}
	if ctx.paused {
		watermark, ctx.paused = max(min(watermark, o.next()), ctx.watermark), false
	}
	ctx.watermark = watermark
	store.dropStaleTimers()
	if o.nextClock() <= now {
		ctx.env.Wake()
	}
	return watermark, nil
}

func (o *keyedOperator) next() Time {
	s := &o.store
	return min(o.held.queue.Next(), s.eventTimers.Next(), s.expiries.Next(), s.disk.held.next(), s.disk.eventTimers.next(), driver.Done)
}

func (o *keyedOperator) nextClock() Time {
	return min(o.store.clockTimers.Next(), o.store.disk.clockTimers.next())
}

// runUntil handles what is due before a watermark. At one time, elements go before timers, and
// timers before expiry.
func (o *keyedOperator) runUntil(watermark Time) (err error) {
	s := &o.store
	for t := o.next(); t < watermark && err == nil && !o.ctx.paused; t = o.next() {
		switch t {
		case s.disk.held.next():
			err = o.releaseFromDisk(t)
		case o.held.queue.Next():
			err = o.releaseBucket(o.held.queue.Pop())
		case s.eventTimers.Next():
			err = o.fireBucket(s.eventTimers.Pop(), false)
		case s.disk.eventTimers.next():
			if err = s.fetchTimers(&s.disk.eventTimers, t); err == nil && s.eventTimers.Next() == t {
				err = o.fireBucket(s.eventTimers.Pop(), false)
			}
		default:
			err = o.expire(s.expiries.Pop())
		}
		if err == nil {
			err = o.proceed()
		}
	}
	return err
}

// proceed stands between two pieces of a long job. It returns an error if the job is to end.
func (o *keyedOperator) proceed() error {
	switch {
	case o.ctx.failure != nil:
		return o.ctx.failure
	case stopped(o.ctx.Done()):
		return o.ctx.Err()
	}
	return o.relieve()
}

func (o *keyedOperator) fireBucket(bucket *timeline.Bucket[timerRef], clock bool) error {
	byTag := func(a, b timerRef) int { return cmp.Compare(a.tag, b.tag) }
	if !slices.IsSortedFunc(bucket.Items, byTag) {
		slices.SortFunc(bucket.Items, byTag)
	}
	// A shed queues the timers that are left anew, which keeps a key's order only if it has one here.
	canShed := !clock && len(bucket.Items) > 0 && bucket.Items[0].tag == bucket.Items[len(bucket.Items)-1].tag
	for i, ref := range bucket.Items {
		if canShed && (i+1)%cancelCheckRows == 0 && o.ctx.memoryShort() {
			return o.shed()
		}
		// Timers that have been set for this time meanwhile must fire after the rest, and would mix with them.
		if o.ctx.paused && (clock || o.store.eventTimers.Next() > bucket.Time) {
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
			due = max(t.origin.Due, min(o.ctx.watermark, MaxTime))
		}
		err := o.fire(t, due)
		o.store.leave()
		if err != nil {
			return err
		}
		o.ctx.pausing(1)
	}
	o.store.queue(clock).Recycle(bucket)
	return nil
}

// fire calls the user for a timer of the current key.
func (o *keyedOperator) fire(t timer, due Time) error {
	if o.code.onTimer == nil {
		return errors.New("a timer was set, and the step has no function to handle it")
	}
	times := driver.Times{Event: clampTime(t.at), Due: max(due, o.ctx.watermark)}
	if t.clock {
		times.Event = t.origin.Event
	}
	o.ctx.enterStamp(times, driver.Frame{Window: o.store.current.table.window})
	return o.code.onTimer(Timer{Tag: t.tag, At: t.at, Clock: t.clock})
}

func (o *keyedOperator) expire(bucket *timeline.Bucket[*windowTable]) error {
	for i, table := range bucket.Items {
		if table.inMemory() && (o.store.liveTimers > 0 || o.ctx.env.Durable || o.store.disk.DiskMap != nil) {
			for index := range table.cells.indexes {
				if err := o.expireCell(cellRef{table, index}, bucket.Time); err != nil {
					return err
				}
				if o.ctx.pausing(1) {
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

func (o *keyedOperator) expireCell(ref cellRef, due Time) error {
	o.store.enter(ref)
	err := o.fireLast(due)
	o.store.wipe()
	o.store.leave()
	return err
}

// fireLast fires the timers that the current key has when its window expires, event time first.
func (o *keyedOperator) fireLast(due Time) error {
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

func (o *keyedOperator) NextTimer() (Time, bool) {
	t := o.next()
	if o.ctx.step.Needs.Progress {
		t = o.nextBesidesProgress()
	}
	return t, t <= MaxTime
}

// progressTag is that of a timer which a step that needs progress sets again and again. A runner that learns of the watermark
// only from timers must not be asked for it, or it would follow a leap of the watermark tick by tick, at the end for ever.
const progressTag = 1

func (o *keyedOperator) nextBesidesProgress() Time {
	next := min(o.held.queue.Next(), o.store.expiries.Next(), driver.Done)
	for bucket := range o.store.eventTimers.Buckets() {
		if slices.ContainsFunc(bucket.Items, func(ref timerRef) bool { return ref.tag != progressTag }) {
			next = min(next, bucket.Time)
		}
	}
	return next
}

func (o *keyedOperator) NextClockTimer() (time.Time, bool) {
	return o.nextClock().UTC(), o.nextClock() < driver.Done
}

func (o *keyedOperator) Flush() error { return nil }

func (o *keyedOperator) Close() (err error) {
	if o.code.teardown == nil {
		return nil
	}
	defer o.ctx.concludeClose(&err)
	return o.code.teardown()
}
