package state

import (
	"slices"

	"github.com/penstock-go/penstock/internal/engine/timeline"
	"github.com/penstock-go/penstock/sdk/driver"
)

type timer struct {
	tag int64
	// at is the time asked for, and fires the time at which it is to fire.
	at, fires driver.Time
	// queued is the time of the timer's reference in its queue. It lags fires when the timer has been
	// moved later, which thereby costs nothing until the old time comes.
	queued driver.Time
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

// timerRef is stale unless its cell has a timer with the tag that is queued for the reference's time.
type timerRef struct {
	cellRef
	tag int64
}

func (s *Store) queue(clock bool) *timeline.Queue[timerRef] {
	if clock {
		return &s.clockTimers
	}
	return &s.eventTimers
}

func (s *Store) setTimer(t timer) {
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

func (s *Store) clearTimer(tag int64, clock bool) {
	if at, found := s.cell.findTimer(tag, clock); found {
		s.removeTimer(s.cell, at)
	}
}

func (s *Store) removeTimer(cell *keyCell, at int) {
	if extras := cell.extras; at == 0 && len(extras.timers) > 8 {
		extras.timers = extras.timers[1:]
	} else {
		extras.timers = slices.Delete(extras.timers, at, at+1)
	}
	s.liveTimers--
}

// resolve finds the timer of a reference popped at a time, if it is to fire then. If the timer has
// been moved later, it queues the reference again.
func (s *Store) resolve(ref timerRef, clock bool, now driver.Time) (cell *keyCell, at int, fires bool) {
	if ref.table.expired {
		return nil, 0, false
	}
	cell = ref.cell()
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
func (s *Store) claimTimer(ref timerRef, clock bool, now driver.Time) (timer, bool) {
	cell, at, fires := s.resolve(ref, clock, now)
	if !fires {
		return timer{}, false
	}
	claimed := cell.timers()[at]
	s.removeTimer(cell, at)
	return claimed, true
}

// popRipe takes the clock timers up to now off their queue. Those that were moved come in their new place.
func (s *Store) popRipe(now driver.Time) (ripe []*timeline.Bucket[timerRef]) {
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
func (s *Store) dropStaleTimers() {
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
				cell := ref.cell()
				if at, found := cell.findTimer(ref.tag, clock); found && cell.timers()[at].queued == bucket.Time {
					seen[ref] = true
					kept.Add(bucket.Time, ref)
				}
			}
		}
		*s.queue(clock) = kept
	}
}
