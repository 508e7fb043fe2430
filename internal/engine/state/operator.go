package state

import (
	"errors"
	"slices"
	"time"

	"github.com/penstock-go/penstock/internal/engine/batch"
	"github.com/penstock-go/penstock/internal/engine/mem"
	"github.com/penstock-go/penstock/internal/engine/op"
	"github.com/penstock-go/penstock/sdk/driver"
)

type operator struct {
	*spec
	ctx   *op.Context
	fn    Fn
	store Store
	held  heldRows
	// restored is set from Load until the Advance that brings back the saved watermark.
	restored bool
}

func newOperator(ctx *op.Context, s *spec) *operator {
	o := &operator{spec: s, ctx: ctx}
	o.held = heldRows{typ: batch.Of(ctx.Node().Inputs[0].NewBatch()).Type(), unsaved: map[driver.Time]struct{}{}}
	o.store = Store{spec: s, ctx: ctx, tables: map[driver.Window]*windowTable{}, disk: newDiskState(), decoded: s.pair.Key.Layout().New(), savedForm: s.state.Layout().New()}
	for i, m := range s.maps {
		o.store.entries = append(o.store.entries, &Entries{of: m, store: &o.store, index: i, sought: m.keys.Layout().New()})
	}
	ctx.SetStore(mem.Pointer(&o.store))
	return o
}

func (o *operator) Open() (err error) {
	defer o.ctx.Conclude(&err)
	if err := o.ctx.LoadViews(); err != nil {
		return err
	}
	o.fn, err = o.setup(o.ctx, &o.store)
	if err == nil && (o.fn.Process == nil) == (o.fn.ProcessDue == nil && o.fn.ProcessAllDue == nil) {
		return errors.New("a KeyedFn needs either Process or ProcessDue")
	}
	if err == nil && (o.restored || o.store.durable()) {
		return o.unload()
	}
	return err
}

func (o *operator) Process(rows driver.Batch) (err error) {
	ctx, in, stamps := o.ctx, batch.Of(rows), rows.Stamps()
	defer ctx.Conclude(&err)
	if err := o.evictIfShort(); err != nil {
		return err
	}
	if o.ordered || o.fn.Process == nil {
		o.hold(in, 0, in.Len())
		return nil
	}
	o.store.canHold = true
	defer func() { o.store.canHold = false }()
	// Only a clock timer upstream, on a runner that hides the watermark from it, can be behind ours.
	behind := ctx.Watermark() > stamps.EarliestDue()
	ctx.EnterBatch(*stamps)
	for row := range in.Len() {
		if behind {
			times := stamps.TimesAt(row)
			times.Due = max(times.Due, min(ctx.Watermark(), driver.MaxTime))
			ctx.EnterStamp(times, stamps.FrameAt(row))
			ctx.EnterOrigin(stamps.OriginAt(row))
		} else {
			ctx.Select(row)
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
func (o *operator) process(rows *batch.Batch, row int) error {
	window := driver.GlobalWindow()
	if o.windowed {
		window = o.ctx.Window()
	}
	table := o.store.table(window)
	pair := rows.Values().At(row)
	o.store.enter(cellRef{table, table.cells.Insert(pair)})
	err := o.fn.Process(o.pair.ValueOf(pair))
	if err != nil {
		err = o.ctx.RejectRow(rows, row, err)
	}
	o.store.leave()
	return err
}

func (o *operator) Advance(watermark driver.Time) (_ driver.Time, err error) {
	ctx, store := o.ctx, &o.store
	if o.restored && o.next() >= watermark {
		// This watermark has been passed on already, so ripe clock timers must not emit behind it.
		ctx.SetWatermark(watermark)
	}
	o.restored, store.reaching = false, watermark
	defer ctx.Conclude(&err)
	if err := o.evictIfShort(); err != nil {
		return watermark, err
	}
	now := driver.MinTime
	if o.nextClock() < driver.Done {
		now = ctx.Now()
	}
	if o.next() >= watermark && o.nextClock() > now {
		ctx.SetWatermark(watermark)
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
		if store.paused {
			store.requeue(bucket.Items, bucket.Time, true)
		} else if err := o.fireBucket(bucket, true); err != nil {
			return watermark, err
		}
	}
	if err := o.runUntil(watermark); err != nil {
		return watermark, err
	}
	if store.paused {
		watermark, store.paused = max(min(watermark, o.next()), ctx.Watermark()), false
	}
	ctx.SetWatermark(watermark)
	store.dropStaleTimers()
	if o.nextClock() <= now {
		ctx.Env().Wake()
	}
	return watermark, nil
}

func (o *operator) next() driver.Time {
	s := &o.store
	return min(o.held.queue.Next(), s.eventTimers.Next(), s.expiries.Next(), s.disk.held.next(), s.disk.eventTimers.next(), driver.Done)
}

func (o *operator) nextClock() driver.Time {
	return min(o.store.clockTimers.Next(), o.store.disk.clockTimers.next())
}

// runUntil handles what is due before a watermark. At one time, elements go before timers, and
// timers before expiry.
func (o *operator) runUntil(watermark driver.Time) (err error) {
	s := &o.store
	for t := o.next(); t < watermark && err == nil && !o.store.paused; t = o.next() {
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
		if err == nil && o.fn.Buffer != nil && o.fn.Buffer.Wasteful() {
			err = o.unload()
		}
		if err == nil {
			err = o.proceed()
		}
	}
	return err
}

// proceed stands between two pieces of a long job. It returns an error if the job is to end.
func (o *operator) proceed() error {
	switch {
	case o.ctx.Failure() != nil:
		return o.ctx.Failure()
	case o.ctx.Err() != nil:
		return o.ctx.Err()
	}
	return o.evictIfShort()
}

func (o *operator) NextTimer() (driver.Time, bool) {
	t := o.next()
	if o.ctx.Node().Needs.Progress {
		t = o.nextBesidesProgress()
	}
	return t, t <= driver.MaxTime
}

func (o *operator) nextBesidesProgress() driver.Time {
	next := min(o.held.queue.Next(), o.store.expiries.Next(), driver.Done)
	for bucket := range o.store.eventTimers.Buckets() {
		if slices.ContainsFunc(bucket.Items, func(ref timerRef) bool { return ref.tag != o.progressTag }) {
			next = min(next, bucket.Time)
		}
	}
	return next
}

func (o *operator) NextClockTimer() (time.Time, bool) {
	return o.nextClock().UTC(), o.nextClock() < driver.Done
}

func (o *operator) Flush() error { return nil }

func (o *operator) Close() error { return o.ctx.Teardown(o.fn.Teardown) }

// sampledKeys bounds the work of counting the entries of sorted maps.
const sampledKeys = 2048

func (o *operator) Size() driver.StateSize {
	size, sampled := driver.StateSize{Spilled: o.store.disk.DiskMap != nil, Next: o.next()}, int64(0)
	for _, table := range o.store.tables {
		if !table.inMemory() {
			continue
		}
		size.Keys += int64(table.cells.Len())
		for slot := range table.cells.Slots() {
			if len(o.maps) == 0 || sampled == sampledKeys {
				break
			}
			sampled++
			for _, data := range (cellRef{table, slot}).cell().maps() {
				if data != nil {
					size.Entries += int64(data.len())
				}
			}
		}
	}
	size.Entries = size.Entries * size.Keys / max(sampled, 1)
	if o.fn.Buffer != nil {
		keys, rows := o.fn.Buffer.Size()
		size.Keys, size.Entries = max(size.Keys, int64(keys)), size.Entries+int64(rows)
	}
	for bucket := range o.held.queue.Buckets() {
		size.Waiting += int64(bucket.Items[0].rows.Len())
	}
	return size
}
