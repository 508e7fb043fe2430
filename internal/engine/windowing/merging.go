package windowing

import "github.com/penstock-go/penstock/sdk"

// byEnd is a window as the key of a sorted map.
type byEnd struct{ End, Start sdk.Time }

func (b byEnd) window() sdk.Window { return sdk.Window{Start: b.Start, End: b.End} }

// mergeOrder returns the option that says how long rows wait in a step that merges their windows.
func (s Strategy) mergeOrder() sdk.Option {
	if s.CustomMerge != nil {
		return sdk.InDueOrder()
	}
	// A row waits only for the sessions that pass or expire before it is due.
	return sdk.HoldUntil(func(due sdk.Time, _ sdk.Window) sdk.Time { return due - 1 })
}

// merging keeps the panes of a key's windows, which merge as rows come. One timer of each sort serves
// them all; it may fire with nothing to do, after the window that it was set for has grown.
//
// A row that comes after its own window has expired is kept until its due time has passed, since it may yet
// merge with an open one. Otherwise its pane never fires, and is set aside then.
type merging[K, V, A, R any] struct {
	firing   *firing[K, V, A, R]
	panes    *sdk.SortedMap[byEnd, paneState[A]]
	lateness *sdk.Lateness
	// state is the pane in hand, kept here so that it is not allocated for each row.
	state paneState[A]
}

// mergingState uses only Since, for the time of the clock timer, or 0 if it is not set. It has the type
// that firePanes uses so that the compiler makes one Keyed step for both, since each costs seconds.
type mergingState[A any] = paneState[A]

func fireMerging[K, V, A, R any](accs sdk.PCollection[sdk.KV[K, A]], f *firing[K, V, A, R], opts []sdk.Option) sdk.PCollection[sdk.KV[K, R]] {
	panes := sdk.NewSortedMap[byEnd, paneState[A]](accs.Pipeline(), "panes")
	lateness := sdk.NewLateness(accs.Pipeline(), f.AllowedLateness > 0)
	return sdk.KeyedWith(sdk.AssignWindows(accs).WithWindows(sdk.Windows{}), func(*sdk.Context) (sdk.KeyedFn[K, A, mergingState[A], sdk.KV[K, R]], error) {
		task := &merging[K, V, A, R]{firing: f, panes: panes, lateness: lateness}
		return sdk.KeyedFn[K, A, mergingState[A], sdk.KV[K, R]]{Process: task.add, OnTimer: task.onTimer}, nil
	}, append(opts, panes, lateness)...)
}

func (m *merging[K, V, A, R]) add(ctx *sdk.Context, key *sdk.Key[K, mergingState[A]], acc A, out *sdk.Emitter[sdk.KV[K, R]]) error {
	// A row behind the watermark may touch windows that fire before it is due.
	due, own := ctx.Due(), ctx.Window()
	if due > own.Start {
		if key.Hold() {
			return nil
		}
		// It may have been released just before the timer.
		if t, set := key.Timer(0); set && t < due {
			key.ClearTimer(0)
			m.reach(key, &site[K, A, R]{ctx: ctx, due: t, key: key.Key(), state: &m.state, out: out}, t)
		}
	}
	panes, now := m.panes.Of(ctx), m.firing.now(ctx)
	merged, live := m.merge(panes, own, due)
	at := site[K, A, R]{ctx, due, key.Key(), merged, &m.state, out}
	m.firing.add(&at, acc)
	if !m.tooLate(merged) {
		m.firing.consider(&at)
		// A row that begins its window may also belong to one that has expired.
		if merged.Start < live && due > max(own.Start, ctx.Time()).Add(m.firing.AllowedLateness) {
			m.lateness.Missed(ctx, 1)
		}
	}
	panes.Put(byEnd{at.window.End, at.window.Start}, m.state)

	next := LastOnTime(at.window)
	if m.state.Passed {
		next = max(m.firing.Expiry(at.window), due)
	}
	if set, ok := key.Timer(0); !ok || next < set {
		key.SetTimer(0, next)
	}
	m.wake(key, now)
	return nil
}

// tooLate reports whether the pane in hand has only rows that came after its window had expired.
func (m *merging[K, V, A, R]) tooLate(w sdk.Window) bool { return m.state.Due > m.firing.Expiry(w) }

// merge takes the panes that merge with w out of the map and into m.state, and returns their window. live is
// the first start among those that are open at a due time.
func (m *merging[K, V, A, R]) merge(panes *sdk.Entries[byEnd, paneState[A]], w sdk.Window, due sdk.Time) (_ sdk.Window, live sdk.Time) {
	m.state, live = paneState[A]{}, sdk.MaxTime
	from := byEnd{End: sdk.MinTime, Start: sdk.MinTime}
	if m.firing.Sessions {
		from.End = w.Start + 1
	}
	for again := true; again; {
		again = false
		for other, state := range panes.From(from) {
			merged, ok := m.firing.Merge(other.window(), w)
			if !ok && m.firing.Sessions {
				break
			}
			if !ok {
				continue
			}
			w, again = merged, !m.firing.Sessions
			panes.Delete(other)
			m.firing.absorb(&m.state, state)
			if m.firing.Expiry(other.window()) >= due {
				live = min(live, other.Start)
			}
		}
	}
	return w, live
}

// wake makes sure that the clock timer fires in time for m.state.
func (m *merging[K, V, A, R]) wake(key *sdk.Key[K, mergingState[A]], now sdk.Time) {
	if next, ok := m.firing.wakeAt(&m.state, now); ok && (key.State().Since == 0 || next < key.State().Since) {
		key.State().Since = next
		key.SetClockTimer(0, next.UTC())
	}
}

func (m *merging[K, V, A, R]) onTimer(ctx *sdk.Context, key *sdk.Key[K, mergingState[A]], timer sdk.Timer, out *sdk.Emitter[sdk.KV[K, R]]) error {
	panes := m.panes.Of(ctx)
	at := site[K, A, R]{ctx: ctx, due: ctx.Due(), key: key.Key(), state: &m.state, out: out}
	if !timer.Clock {
		m.reach(key, &at, timer.At)
		return nil
	}
	key.Clear()
	now := m.firing.now(ctx)
	for window, state := range panes.All() {
		at.window, m.state = window.window(), state
		if !m.tooLate(at.window) {
			m.firing.consider(&at)
			panes.Put(window, m.state)
			m.wake(key, now)
		}
	}
	return nil
}

// reach handles the windows that pass or expire as the watermark passes t, and sets the timer for the next.
func (m *merging[K, V, A, R]) reach(key *sdk.Key[K, mergingState[A]], at *site[K, A, R], t sdk.Time) {
	panes := m.panes.Of(at.ctx)
	next := m.passWindows(at, panes, t)
	for window, state := range panes.All() {
		at.window, m.state = window.window(), state
		switch expiry := m.firing.Expiry(at.window); {
		case expiry > t:
			key.SetTimer(0, min(next, expiry))
			return
		case m.tooLate(at.window):
			m.lateness.SetAside(at.ctx, state.Rows)
		default:
			m.firing.expire(at)
		}
		panes.Delete(window)
	}
	key.Clear()
	key.ClearClockTimer(0)
}

// passWindows handles the windows whose last on-time moment is t, and returns that of the next.
func (m *merging[K, V, A, R]) passWindows(at *site[K, A, R], panes *sdk.Entries[byEnd, paneState[A]], t sdk.Time) sdk.Time {
	for window, state := range panes.From(byEnd{End: min(t+1, sdk.MaxTime), Start: sdk.MinTime}) {
		at.window, m.state = window.window(), state
		if last := LastOnTime(at.window); last > t {
			return last
		}
		if !state.Passed {
			m.firing.pass(at)
			panes.Put(window, m.state)
		}
	}
	return sdk.MaxTime
}
