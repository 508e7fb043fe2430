package state

import (
	"errors"
	"time"

	"github.com/penstock-go/penstock/internal/engine/mem"
	"github.com/penstock-go/penstock/internal/engine/op"
	"github.com/penstock-go/penstock/internal/engine/spool"
	"github.com/penstock-go/penstock/sdk/driver"
)

// StoreOf returns the store of the Keyed operator that has ctx, or nil if it is another kind of operator.
func StoreOf(ctx *op.Context) *Store { return (*Store)(ctx.Store()) }

// Key returns the key in its canonical form. It must not be changed.
func (s *Store) Key() mem.Pointer { return s.key }

// State returns the state, which is kept from then on until [Store.Clear].
func (s *Store) State() mem.Pointer {
	s.cell.hasState = true
	return s.stateOf(s.cell)
}

// Clear drops the state, and leaves timers and sorted maps.
func (s *Store) Clear() {
	s.kept.Clear(s.stateOf(s.cell))
	s.cell.hasState = false
}

// SetTimer sets an event-time timer, in place of any with that tag.
func (s *Store) SetTimer(tag int64, t driver.Time) {
	s.setTimer(timer{tag: tag, at: t, fires: max(t, s.ctx.Due())})
}

// ClearTimer unsets an event-time timer, if it is set.
func (s *Store) ClearTimer(tag int64) { s.clearTimer(tag, false) }

// Timer returns the time that an event-time timer is set for.
func (s *Store) Timer(tag int64) (t driver.Time, set bool) {
	if at, found := s.cell.findTimer(tag, false); found {
		return s.cell.timers()[at].at, true
	}
	return 0, false
}

// SetTimerBy sets an event-time timer, unless it is set for an earlier time.
func (s *Store) SetTimerBy(tag int64, t driver.Time) {
	if at, set := s.Timer(tag); !set || t < at {
		s.SetTimer(tag, t)
	}
}

// SetClockTimer sets a processing-time timer, in place of any with that tag.
func (s *Store) SetClockTimer(tag int64, t time.Time) {
	if !s.ctx.Node().Needs.ClockTimers {
		s.ctx.Fail(errors.New("SetClockTimer needs the option sdk.WithClockTimers"))
		return
	}
	at := driver.TimeOf(t)
	s.setTimer(timer{tag: tag, clock: true, at: at, fires: at, origin: s.ctx.Times()})
}

// ClearClockTimer unsets a processing-time timer, if it is set.
func (s *Store) ClearClockTimer(tag int64) { s.clearTimer(tag, true) }

// Hold reports whether the current element is to come again in due order. If so, Process must return.
func (s *Store) Hold() bool {
	s.held = s.canHold && s.holdUntil.of(s.ctx.Due(), s.ctx.Window()) >= min(s.ctx.Watermark(), driver.MaxTime)
	return s.held
}

// StampOf returns the stamp of values[i], within [Fn.ProcessDue].
func (s *Store) StampOf(i int) driver.Stamp {
	return s.StampOfRow(spool.Row{Stamps: s.due, Index: int(s.dueRows[i])})
}

// Reaching returns the watermark for which timers are firing. It may be far past the current one's time.
func (s *Store) Reaching() driver.Time { return s.reaching }

// Pausing tells the runner of work that has been done, and reports whether it wants the operator to pause. Code
// that can go on for long then sets a timer for the rest, and returns.
func (s *Store) Pausing(work int) bool {
	if pause := s.ctx.Env().Pause; pause != nil && !s.paused {
		s.paused = pause(work) || s.commits.full()
	}
	return s.paused
}

// Commits returns the operator's queue of commits.
func (s *Store) Commits() *Commits { return &s.commits }
