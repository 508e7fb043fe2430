package agg

import (
	"github.com/penstock-go/penstock/internal/engine/graph"
	"github.com/penstock-go/penstock/internal/engine/mem"
	"github.com/penstock-go/penstock/internal/engine/op"
	"github.com/penstock-go/penstock/internal/engine/state"
	"github.com/penstock-go/penstock/internal/engine/windowing"
	"github.com/penstock-go/penstock/sdk/driver"
)

// sessions keeps the panes of a key's windows, which merge as rows come. One timer of each sort serves
// them all; it may fire with nothing to do, after the window that it was set for has grown.
//
// A row that comes after its own window has expired is kept until its due time has passed, since it may yet
// merge with an open one. Otherwise its pane never fires, and is set aside then.
//
// The key's state has the type of a pane, of which it uses only Since: the time of the clock timer, or 0 if that is not set.
type sessions struct {
	*firing
	rule     graph.Windowing
	open     OpenWindows
	lateness *op.Lateness
	// merged is the saved struct of the pane that the current row goes to.
	merged mem.Pointer
}

func fireSessions(accs graph.Collection, rules firing, opts []graph.Option) graph.Collection {
	p := accs.Pipeline()
	panes, lateness := newWindowMap(p, "panes", rules.saved.Type()), op.NewLateness(p, rules.AllowedLateness > 0)
	return state.Keyed(op.AssignWindows(accs).Unwindowed(), rules.saved.Type(), rules.out, append(opts, panes, lateness), func(ctx *op.Context, key *state.Store) (state.Fn, error) {
		s := &sessions{rules.inTask(ctx, key), rules.Strategy, OpenWindows{Entries: panes.Of(ctx)}, lateness, rules.saved.New()}
		return state.Fn{Process: s.process, OnTimer: s.onTimer}, nil
	})
}

func (s *sessions) process(acc mem.Pointer) error {
	due, own := s.ctx.Due(), s.ctx.Window()
	if waitForEarlier(s.ctx, s.key, own, func(t driver.Time) { s.reach(t, t) }) {
		return nil
	}
	now, live := s.now(), driver.MaxTime
	s.saved.Clear(s.merged)
	p := s.paneAt(s.merged, MergeWindows(s.open, s.rule, own, func(other driver.Window, saved mem.Pointer) {
		s.absorb(s.merged, saved)
		if s.Expiry(other) >= due {
			live = min(live, other.Start)
		}
	}), due)
	s.add(&p, acc)
	if !s.tooLate(&p) {
		s.consider(&p)
		if missesExpired(s.ctx, s.rule, p.window, live) {
			s.lateness.Missed(s.ctx, 1)
		}
	}
	s.saved.Copy(s.open.Put(p.window), s.merged)
	if p.Passed {
		s.key.SetTimerBy(0, max(s.Expiry(p.window), due))
	} else {
		s.key.SetTimerBy(0, windowing.LastOnTime(p.window))
	}
	s.wake(&p, now)
	return nil
}

// tooLate reports whether a pane has only rows that came after its window had expired.
func (s *sessions) tooLate(p *pane) bool { return p.Due > s.Expiry(p.window) }

// wake makes sure that the clock timer fires in time for a pane.
func (s *sessions) wake(p *pane, now driver.Time) {
	next, ok := s.wakeAt(p.progress, now)
	if !ok {
		return
	}
	if clock := s.progressOf(s.key.State()); clock.Since == 0 || next < clock.Since {
		clock.Since = next
		s.key.SetClockTimer(0, next.UTC())
	}
}

func (s *sessions) onTimer(timer state.Timer) error {
	if !timer.Clock {
		s.reach(timer.At, s.ctx.Due())
		return nil
	}
	s.key.Clear()
	now := s.now()
	for window, saved := range s.open.All() {
		if p := s.paneAt(saved, window, s.ctx.Due()); !s.tooLate(&p) {
			p = s.paneAt(s.open.Put(window), window, p.due)
			s.consider(&p)
			s.wake(&p, now)
		}
	}
	return nil
}

// reach handles the windows that pass or expire as the watermark passes t, and sets the timer for the next.
func (s *sessions) reach(t, due driver.Time) {
	next := s.passWindows(t, due)
	for window, saved := range s.open.All() {
		p := s.paneAt(saved, window, due)
		switch expiry := s.Expiry(window); {
		case expiry > t:
			s.key.SetTimer(0, min(next, expiry))
			return
		case s.tooLate(&p):
			s.lateness.SetAside(s.ctx, p.Rows)
		default:
			s.expire(&p)
		}
		s.open.Delete(window)
	}
	s.key.Clear()
	s.key.ClearClockTimer(0)
}

// passWindows handles the windows whose last on-time moment is t, and returns that of the next.
func (s *sessions) passWindows(t, due driver.Time) driver.Time {
	for window, saved := range s.open.endingFrom(min(t+1, driver.MaxTime)) {
		if last := windowing.LastOnTime(window); last > t {
			return last
		}
		if !s.progressOf(saved).Passed {
			p := s.paneAt(s.open.Put(window), window, due)
			s.pass(&p)
		}
	}
	return driver.MaxTime
}
