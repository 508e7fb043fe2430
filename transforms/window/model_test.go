package window_test

import (
	"cmp"
	"slices"

	"github.com/penstock-go/penstock/sdk"
)

// row is an input. Each has a bit of its own, so that a sum says which rows it covers.
type row struct {
	Key  string
	Bit  uint64
	Time sdk.Time
}

// dueRow is a row with the due time that its split gives it.
type dueRow struct {
	row
	due sdk.Time
}

// pane is an output, with a bit for each of its rows.
type pane struct {
	Key    string
	Window sdk.Window
	Pane   sdk.Pane
	Rows   uint64
}

// modelPane is what the model keeps for a key and window.
type modelPane struct {
	key    string
	window sdk.Window
	all    uint64
	// fresh are the rows since the last firing.
	fresh         []freshRow
	fired         int32
	passed, spent bool
}

type freshRow struct {
	bit     uint64
	arrived sdk.Time
	onTime  bool
}

type heldRow struct {
	dueRow
	window sdk.Window
}

// model windows rows one at a time, and moves its watermark a millisecond at a time.
type model struct {
	windowing
	watermark, clock sdk.Time
	held             []heldRow
	open             []*modelPane

	panes []pane
	// totals has all the rows of each key's final windows.
	totals  []pane
	tooLate uint64
	// missed counts expired windows, and windowless the rows with none.
	missed, windowless int64
	// unmerged has the rows that were too late for what they merged into. hasLate says that there may be a late pane.
	unmerged uint64
	hasLate  bool
}

// The model's time runs over these bounds, which hold every window of the generated rows.
const firstTick, lastTick sdk.Time = -200, 400

func newModel(w windowing) *model { return &model{windowing: w, watermark: firstTick} }

func lastOnTime(w sdk.Window) sdk.Time {
	if w.IsGlobal() {
		return lastTick
	}
	return w.End - 1
}

func (m *model) expiry(w sdk.Window) sdk.Time { return min(lastOnTime(w)+m.lateness, lastTick) }

// arrive takes a row at once if it may, and otherwise holds it until it is due.
func (m *model) arrive(r dueRow, atOnce bool) {
	windows := m.assign(r.row)
	open := slices.DeleteFunc(slices.Clone(windows), func(w sdk.Window) bool {
		return r.due > m.expiry(w) && (m.merge == nil || m.offersLate && (!m.paired || m.mayRekey))
	})
	if len(windows) == 0 {
		m.windowless++
		return
	}
	if len(open) == 0 {
		m.tooLate |= r.Bit
		return
	}
	m.missed += int64(len(windows) - len(open))
	for _, w := range open {
		m.hasLate = m.hasLate || r.due > lastOnTime(w) && m.lateness > 0
		if atOnce && !m.ordered {
			m.add(heldRow{r, w})
		} else {
			m.held = append(m.held, heldRow{r, w})
		}
	}
}

func (m *model) add(r heldRow) {
	p := &modelPane{key: r.Key, window: r.window}
	for i := 0; i < len(m.open); i++ {
		other := m.open[i]
		merged, ok := p.window, other.window == p.window
		if !ok && m.merge != nil {
			merged, ok = m.merge(other.window, p.window)
		}
		if ok && other.key == p.key {
			if m.offersLate && m.expiry(other.window) < m.watermark {
				// Rows that might have gone to LateRows reach their pane only now, so a delay runs from here.
				for j := range other.fresh {
					other.fresh[j].arrived = m.clock
				}
			}
			p.window, p.all, p.fresh = merged, p.all|other.all, append(p.fresh, other.fresh...)
			p.fired, p.spent = max(p.fired, other.fired), p.spent || other.spent
			m.open, i = slices.Delete(m.open, i, i+1), -1
		}
	}
	p.passed = r.due > lastOnTime(p.window)
	p.all, p.fresh = p.all|r.Bit, append(p.fresh, freshRow{r.Bit, m.clock, !p.passed})
	m.open = append(m.open, p)
	m.consider(p)
}

func (m *model) ready(p *modelPane, passing bool) bool {
	s := situation{rows: len(p.fresh), passed: p.passed, passing: passing}
	for _, r := range p.fresh {
		s.waited = max(s.waited, m.clock-r.arrived)
	}
	return !p.spent && m.trigger.ready(s)
}

func (m *model) consider(p *modelPane) {
	if len(p.fresh) > 0 && m.expiry(p.window) >= m.watermark && m.ready(p, false) {
		m.fire(p, false, false)
	}
}

func (m *model) fire(p *modelPane, passing, last bool) {
	out := pane{Key: p.key, Window: p.window, Pane: sdk.Pane{Index: p.fired, Timing: sdk.Late, Last: last}}
	for _, r := range p.fresh {
		out.Rows |= r.bit
	}
	switch {
	case !p.passed:
		out.Pane.Timing = sdk.Early
	case passing || slices.ContainsFunc(p.fresh, func(r freshRow) bool { return r.onTime }):
		out.Pane.Timing = sdk.OnTime
	}
	if m.accumulating {
		out.Rows = p.all
	}
	m.panes = append(m.panes, out)
	p.fresh, p.fired, p.spent = nil, p.fired+1, !m.trigger.repeats
}

func (m *model) pause(d sdk.Time) {
	m.clock += d
	for _, p := range m.open {
		m.consider(p)
	}
}

func (m *model) advance(watermark sdk.Time) {
	slices.SortFunc(m.held, func(a, b heldRow) int {
		return cmp.Or(cmp.Compare(a.due, b.due), cmp.Compare(a.Time, b.Time), cmp.Compare(a.Bit, b.Bit))
	})
	for ; m.watermark < watermark; m.watermark++ {
		for ; len(m.held) > 0 && m.held[0].due == m.watermark; m.held = m.held[1:] {
			m.add(m.held[0])
		}
		m.open = slices.DeleteFunc(m.open, m.tick)
	}
}

// tick handles a pane as the watermark leaves a millisecond, and reports whether it has expired.
func (m *model) tick(p *modelPane) bool {
	if m.expiry(p.window) < m.watermark {
		m.unmerged |= p.all
		return true
	}
	expires := m.expiry(p.window) == m.watermark
	if lastOnTime(p.window) == m.watermark {
		p.passed = true
		if m.ready(p, true) && (len(p.fresh) > 0 || m.accumulating) {
			m.fire(p, true, expires)
		}
	}
	if expires {
		if len(p.fresh) > 0 {
			m.fire(p, false, true)
		}
		m.totals = append(m.totals, pane{Key: p.key, Window: p.window, Rows: p.all})
	}
	return expires
}

func (m *model) finish() { m.advance(lastTick + 1) }
