package sdk

import (
	"errors"
	"slices"
	"time"

	"github.com/penstock-go/penstock/internal/engine/timeline"
	"github.com/penstock-go/penstock/sdk/driver"
)

// keyCell is all that a Keyed step keeps for a key in a window, beside its state.
type keyCell struct {
	// extras is nil until the key has a timer or a sorted map, which most never do.
	extras   *cellExtras
	hasState bool
	// dirty says that the cell is listed in keyedStore.changed, and saved that it has a saved entry.
	dirty, saved bool
	place        cellPlace
	// lastDue is 0, or while rows are being grouped by key, 1 more than the index of the key's last.
	lastDue int32
}

type cellExtras struct {
	// timers are sorted by kind and tag. They start in firstTimer, which saves an allocation.
	timers     []timer
	firstTimer [1]timer
	// maps is nil or has one place for each of the step's sorted maps.
	maps []mapData
}

func (c *keyCell) timers() []timer {
	if c.extras == nil {
		return nil
	}
	return c.extras.timers
}

func (c *keyCell) maps() []mapData {
	if c.extras == nil {
		return nil
	}
	return c.extras.maps
}

func (c *keyCell) withExtras() *cellExtras {
	if c.extras == nil {
		c.extras = new(cellExtras)
		c.extras.timers = c.extras.firstTimer[:0]
	}
	return c.extras
}

type timer struct {
	tag int64
	// at is the time asked for, and fires the time at which it is to fire.
	at, fires Time
	// queued is the time of the timer's reference in its queue. It lags fires when the timer has been
	// moved later, which thereby costs nothing until the old time comes.
	queued Time
	// origin is the element that set a clock timer.
	origin driver.Times
	clock  bool
}

func (c *keyCell) findTimer(tag int64, clock bool) (at int, found bool) {
	timers := c.timers()
	low, high := 0, len(timers)
	for low < high {
		middle := (low + high) / 2
		switch t := &timers[middle]; {
		case t.clock == clock && t.tag == tag:
			return middle, true
		case t.clock == clock && t.tag < tag, clock && !t.clock:
			low = middle + 1
		default:
			high = middle
		}
	}
	return low, false
}

func (c *keyCell) empty() bool {
	if c.hasState || len(c.timers()) > 0 {
		return false
	}
	for _, data := range c.maps() {
		if data != nil && data.len() > 0 {
			return false
		}
	}
	return true
}

// windowTable holds one window's keys, so that they expire together.
type windowTable struct {
	window Window
	cells  cells
	// expired tables are still pointed at by queued references, and have nothing for them.
	expired bool
	// spilled says that cells may be on disk, and needsVisit that they cannot just be deleted there.
	spilled, needsVisit bool
}

func (t *windowTable) inMemory() bool { return t.cells.visit != nil }

type cellRef struct {
	table *windowTable
	index int32
}

// timerRef is stale unless its cell has a timer with the tag that is queued for the reference's time.
type timerRef struct {
	cellRef
	tag int64
}

// keyedStore holds the state and timers of one Keyed operator.
type keyedStore struct {
	ctx      *Context
	code     *keyedCode
	maps     []mapHandle
	lateness time.Duration

	// current is the key that user code is called for, and cell its cell.
	current cellRef
	cell    *keyCell
	// canHold says that the current element has come as it arrived, and held that it is to come again.
	canHold, held bool
	holdUntil     holdUntil

	tables   map[Window]*windowTable
	recent   *windowTable
	expiries timeline.Queue[*windowTable]

	eventTimers, clockTimers timeline.Queue[timerRef]
	liveTimers               int

	// changed lists the cells touched since the last save, if the run is durable.
	changed []cellRef
	disk    keyedDisk
}

func (s *keyedStore) table(w Window) *windowTable {
	if s.recent != nil && s.recent.window == w {
		return s.recent
	}
	s.recent = s.tables[w]
	if s.recent == nil {
		s.recent = &windowTable{window: w}
		s.tables[w] = s.recent
		// A row that is due after its window's expiry still gets a table, which lasts until it is due.
		s.expiries.Add(max(expiry(w, s.lateness), s.ctx.Due()), s.recent)
	}
	if !s.recent.inMemory() {
		s.recent.cells = s.code.newCells()
	}
	return s.recent
}

func (s *keyedStore) visit(ref cellRef) {
	s.current, s.cell = ref, ref.table.cells.visit(ref.index)
	if s.ctx.keyCell = s.cell; ref.table.spilled && s.cell.place == notLookedUp {
		s.fetch()
	}
}

// enter makes a key current for a call of user code, which may change it.
func (s *keyedStore) enter(ref cellRef) {
	if s.visit(ref); s.ctx.env.Durable && !s.cell.dirty {
		s.cell.dirty = true
		s.changed = append(s.changed, ref)
	}
}

// leave frees a cell that holds nothing, unless the next save has to see it.
func (s *keyedStore) leave() {
	if s.cell.hasState || !s.cell.empty() {
		return
	}
	if s.cell.place == staleOnDisk {
		s.dropDiskCopy()
	}
	if !s.cell.dirty {
		s.current.table.cells.remove(s.current.index)
	}
}

func (s *keyedStore) queue(clock bool) *timeline.Queue[timerRef] {
	if clock {
		return &s.clockTimers
	}
	return &s.eventTimers
}

func (s *keyedStore) setEventTimer(tag int64, t Time) {
	s.setTimer(timer{tag: tag, at: t, fires: max(t, s.ctx.Due())})
}

func (s *keyedStore) setClockTimer(tag int64, t time.Time) {
	if !s.ctx.step.Needs.ClockTimers {
		s.ctx.fail(errors.New("SetClockTimer needs the option sdk.WithClockTimers"))
		return
	}
	at := TimeOf(t)
	s.setTimer(timer{tag: tag, clock: true, at: at, fires: at, origin: s.ctx.stamps.TimesAt(s.ctx.row)})
}

func (s *keyedStore) eventTimer(tag int64) (t Time, set bool) {
	if at, found := s.cell.findTimer(tag, false); found {
		return s.cell.timers()[at].at, true
	}
	return 0, false
}

func (s *keyedStore) setTimer(t timer) {
	cell := s.cell
	at, found := cell.findTimer(t.tag, t.clock)
	if found && cell.timers()[at].queued <= t.fires {
		t.queued = cell.timers()[at].queued
	} else {
		t.queued = t.fires
		s.queue(t.clock).Add(t.fires, timerRef{s.current, t.tag})
	}
	if found {
		cell.timers()[at] = t
	} else {
		extras := cell.withExtras()
		extras.timers = slices.Insert(extras.timers, at, t)
		s.liveTimers++
	}
}

func (s *keyedStore) clearTimer(tag int64, clock bool) {
	if at, found := s.cell.findTimer(tag, clock); found {
		s.removeTimer(s.cell, at)
	}
}

func (s *keyedStore) removeTimer(cell *keyCell, at int) {
	if extras := cell.extras; at == 0 && len(extras.timers) > 8 {
		extras.timers = extras.timers[1:]
	} else {
		extras.timers = slices.Delete(extras.timers, at, at+1)
	}
	s.liveTimers--
}

// resolve finds the timer of a reference popped at a time, if it is to fire then. If the timer has
// been moved later, it queues the reference again.
func (s *keyedStore) resolve(ref timerRef, clock bool, now Time) (cell *keyCell, at int, fires bool) {
	if ref.table.expired {
		return nil, 0, false
	}
	cell = ref.table.cells.visit(ref.index)
	at, found := cell.findTimer(ref.tag, clock)
	if !found || cell.timers()[at].queued != now {
		return nil, 0, false
	}
	t := &cell.timers()[at]
	if t.fires > now {
		t.queued = t.fires
		s.queue(clock).Add(t.fires, ref)
		return nil, 0, false
	}
	return cell, at, true
}

// claimTimer is resolve that unsets and returns the timer.
func (s *keyedStore) claimTimer(ref timerRef, clock bool, now Time) (timer, bool) {
	cell, at, fires := s.resolve(ref, clock, now)
	if !fires {
		return timer{}, false
	}
	claimed := cell.timers()[at]
	s.removeTimer(cell, at)
	return claimed, true
}

// popRipe takes the clock timers up to now off their queue. Those that were moved come in their new place.
func (s *keyedStore) popRipe(now Time) (ripe []*timeline.Bucket[timerRef]) {
	for s.clockTimers.Next() <= now {
		bucket := s.clockTimers.Pop()
		bucket.Items = slices.DeleteFunc(bucket.Items, func(ref timerRef) bool {
			_, _, fires := s.resolve(ref, true, bucket.Time)
			return !fires
		})
		ripe = append(ripe, bucket)
	}
	return ripe
}

// dropStaleTimers rebuilds the queues once most of their references are to cleared timers.
func (s *keyedStore) dropStaleTimers() {
	if s.eventTimers.Len()+s.clockTimers.Len() < 2*s.liveTimers+4096 {
		return
	}
	for _, clock := range []bool{false, true} {
		var kept timeline.Queue[timerRef]
		seen := map[timerRef]bool{}
		for bucket := range s.queue(clock).Buckets() {
			for _, ref := range bucket.Items {
				if ref.table.expired || seen[ref] {
					continue
				}
				cell := ref.table.cells.visit(ref.index)
				if at, found := cell.findTimer(ref.tag, clock); found && cell.timers()[at].queued == bucket.Time {
					seen[ref] = true
					kept.Add(bucket.Time, ref)
				}
			}
		}
		*s.queue(clock) = kept
	}
}

// dropTable forgets a window.
func (s *keyedStore) dropTable(table *windowTable) {
	delete(s.tables, table.window)
	s.recent, table.expired = nil, true
	if !s.ctx.env.Durable {
		table.cells = cells{}
	}
}

// wipe empties the cell of an expiring window.
func (s *keyedStore) wipe() {
	if extras := s.cell.extras; extras != nil {
		s.liveTimers -= len(extras.timers)
		extras.timers = nil
	}
	s.code.clearState()
	for i, data := range s.cell.maps() {
		if data != nil {
			s.ctx.maps[i].Clear()
		}
	}
}
