package direct

import (
	"fmt"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/penstock-go/penstock/sdk"
	"github.com/penstock-go/penstock/sdk/driver"
)

var boot = time.Now()

// sinceBoot reads one clock where time.Now reads two.
func sinceBoot() time.Duration { return time.Since(boot) }

const (
	noStep       = -1
	measureEvery = time.Second / 2
)

// meter charges a worker's time to the step that it is in, once somebody has asked for the job's status.
type meter struct {
	on       bool
	inside   *node
	since    time.Duration
	measured time.Duration
	// published holds the step's ID plus 1 in its lowest bits, and above them since in milliseconds.
	published atomic.Int64
}

const stepBits = 20

// enter returns the step to go back to. nil stands for waiting, and for the runner's own work.
func (m *meter) enter(n *node) (before *node) {
	if !m.on {
		return nil
	}
	return m.change(n)
}

func (m *meter) change(n *node) (before *node) {
	now, id := sinceBoot(), noStep
	before = m.inside
	if before != nil {
		before.gauges.busy.Add(int64(now - m.since))
	}
	m.inside, m.since = n, now
	if n != nil {
		id = n.step.ID
	}
	m.published.Store(now.Milliseconds()<<stepBits | int64(id+1))
	return before
}

func (m *meter) shown() (step int, since time.Duration) {
	both := m.published.Load()
	return int(both&(1<<stepBits-1)) - 1, time.Duration(both>>stepBits) * time.Millisecond
}

// gauges are what any goroutine may read of a node.
type gauges struct {
	watermark, busy atomic.Int64
	held            atomic.Pointer[driver.StateSize]
}

func (g *gauges) addTo(s *StepStatus) {
	busy := time.Duration(g.busy.Load())
	s.Watermark, s.Busy, s.Busiest = min(s.Watermark, driver.Time(g.watermark.Load())), s.Busy+busy, max(s.Busiest, busy)
	if held, sum := g.held.Load(), &s.State; held != nil {
		sum.Keys, sum.Entries, sum.Waiting = sum.Keys+held.Keys, sum.Entries+held.Entries, sum.Waiting+held.Waiting
		sum.Spilled, sum.Next = sum.Spilled || held.Spilled, min(sum.Next, held.Next)
	}
}

// measure is called between two rounds.
func (w *worker) measure() {
	w.meter.on = w.job.watched.Load()
	if !w.meter.on || w.meter.measured > 0 && sinceBoot()-w.meter.measured < measureEvery {
		return
	}
	w.meter.measured = sinceBoot()
	for _, n := range w.nodes {
		if sized, ok := n.operator.(driver.Sized); ok && n.opened {
			n.gauges.held.Store(new(sized.Size()))
		}
	}
}

// tap copies what a step emits to those who have asked for samples.
type tap struct {
	wanted atomic.Bool
	mu     sync.Mutex
	takers []chan Sample
}

func (t *tap) open(taker chan Sample) {
	t.mu.Lock()
	defer t.mu.Unlock()
	t.takers = append(t.takers, taker)
	t.wanted.Store(true)
}

func (t *tap) close(taker chan Sample) {
	t.mu.Lock()
	defer t.mu.Unlock()
	t.takers = slices.DeleteFunc(t.takers, func(other chan Sample) bool { return other == taker })
	t.wanted.Store(len(t.takers) > 0)
}

func (t *tap) before(receive driver.Receiver) driver.Receiver {
	return func(rows driver.Batch) error {
		if t.wanted.Load() {
			t.copy(rows)
		}
		return receive(rows)
	}
}

func (t *tap) copy(rows driver.Batch) {
	t.mu.Lock()
	defer t.mu.Unlock()
	for _, taker := range t.takers {
		for row := range min(rows.Len(), cap(taker)-len(taker)) {
			times, frame := rows.Stamps().TimesAt(row), rows.Stamps().FrameAt(row)
			taker <- Sample{fmt.Sprintf("%.1000s", rows.Format(row)), sdk.Stamp{Time: times.Event, Due: times.Due, Window: frame.Window, Pane: frame.Pane}}
		}
	}
}
