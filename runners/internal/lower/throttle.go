package lower

import (
	"cmp"
	"sync/atomic"
	"time"
)

// throttle keeps the reader of a spread source from running far ahead of its gates, since a checkpoint waits for all that is
// on its way to them. Beam has no channel back, so it goes by how long a gate in this process has taken over a batch.
type throttle struct {
	// cost is in nanoseconds. It is 0 until a gate here gets a batch, and negative until it is through with that.
	// age counts the batches sent since cost was set. last and older are the two latest measurements.
	cost, age, last, older atomic.Int64
}

// firstCost stands for a cost that is unknown. Any cost halves with each costLife batches, as no gate here may get another.
const firstCost, costLife, gateLead = 250 * time.Millisecond, 64, 500 * time.Millisecond

func (t *task) throttle() *throttle {
	found, _ := t.harness.throttles.LoadOrStore(t.root.ID, new(throttle))
	return found.(*throttle)
}

// measure is called as a gate begins a batch, and done when it is through.
func (t *throttle) measure(began time.Time) (done func()) {
	t.cost.CompareAndSwap(0, -1)
	return func() {
		// The cost is the median of three batches, since one may have stalled or be the short end of a file.
		took := int64(time.Since(began)) + 1
		last := t.last.Swap(took)
		a, b := cmp.Or(last, took), cmp.Or(t.older.Swap(last), took)
		t.cost.Store(max(min(a, b), min(max(a, b), took)))
		t.age.Store(0)
	}
}

// holds reports whether the reader is to wait. Charges that have proved far too high are dropped, or an outage would be sat out twice.
func (t *throttle) holds(r *rootOperator, now time.Time) bool {
	if cost := time.Duration(t.cost.Load()); cost > 0 && cost < r.charged/16 {
		r.busy, r.resume, r.charged = [reportsPerPoll]time.Time{}, now, 0
	}
	return t.cost.Load() < 0 || now.Before(r.resume)
}

// charge notes a batch for a gate. The reader goes on gateLead before that gate should begin it, so the gate never runs dry.
func (t *throttle) charge(r *rootOperator, gate int, now time.Time) {
	start := now.Add(max(r.busy[gate].Sub(now), 0))
	cost := cmp.Or(time.Duration(t.cost.Load()), firstCost) >> (t.age.Add(1) / costLife)
	r.busy[gate], r.resume, r.charged = start.Add(cost), start.Add(-gateLead), max(r.charged, cost)
}
