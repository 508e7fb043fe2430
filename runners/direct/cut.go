package direct

import (
	"context"
	"time"

	"github.com/penstock-go/penstock/runners/direct/internal/checkpoint"
	"github.com/penstock-go/penstock/sdk/driver"
)

// cut is a moment at which no row is between two steps, and the operators of each Keyed step have the
// same watermark. To reach it, the workers stop reading and empty the steps in graph order.
type cut struct {
	job *execution
	// last makes the workers end, and drain cuts the streams off.
	last, drain bool

	// Each worker sends on arrived when it has emptied the steps, and again when it has saved its keys.
	arrived chan struct{}

	// The rest is what the cut has found.
	started  time.Time
	pause    time.Duration
	finished bool
	changes  []*checkpoint.Changes
}

func newCut(j *execution) *cut { return &cut{job: j, arrived: make(chan struct{}, len(j.workers))} }

// take leads the workers through the cut.
func (c *cut) take() error {
	j := c.job
	c.started, c.changes = time.Now(), make([]*checkpoint.Changes, len(j.workers))
	j.cut.Store(c)
	j.wakeAll()
	for {
		if err := c.await(); err != nil {
			return err
		}
		if !j.anyAboutToOpen() {
			break
		}
		c.tell(true)
	}
	j.cut.Store(nil)
	if c.finished = j.watermark() == driver.Done; c.drain {
		j.cutOff.Store(true)
	}
	if j.keeper == nil {
		j.commits.acknowledge(c.finished)
	} else if err := j.keeper.observe(c); err != nil {
		return err
	}
	c.tell(false)
	err := c.await()
	c.pause = time.Since(c.started)
	return err
}

func (c *cut) await() error {
	for range c.job.workers {
		if _, err := receive(c.job.ctx, c.arrived); err != nil {
			return err
		}
	}
	return nil
}

func (c *cut) tell(again bool) {
	for _, w := range c.job.workers {
		w.again <- again
	}
}

func receive[T any](ctx context.Context, from <-chan T) (v T, err error) {
	select {
	case v = <-from:
		return v, nil
	case <-ctx.Done():
		return v, ctx.Err()
	}
}

// anyAboutToOpen finds a step whose views became ready during the cut. At a cut a step is open on all
// workers or on none.
func (j *execution) anyAboutToOpen() bool {
	for _, w := range j.workers {
		for _, n := range w.nodes {
			if !n.opened && !n.finished && !anyUnready(n.needs) {
				return true
			}
		}
	}
	return false
}

// join is a worker's part in a cut.
func (w *worker) join(c *cut) (err error) {
	for again := true; again; {
		if err := w.emptySteps(); err != nil {
			return err
		}
		c.arrived <- struct{}{}
		if again, err = receive(w.job.ctx, w.again); err != nil {
			return err
		}
	}
	if keeper := w.job.keeper; keeper != nil {
		for _, n := range w.nodes {
			if n.step.Kind != driver.Keyed || n.finished {
				continue
			}
			if err := n.operator.(driver.Stateful).Save(false, n.put); err != nil {
				return err
			}
		}
		c.changes[w.index], w.changes = w.changes, keeper.store.NewChanges()
	}
	c.arrived <- struct{}{}
	return nil
}

func (w *worker) emptySteps() error {
	least := driver.Done
	for _, n := range w.nodes {
		if n.port != nil {
			if err := n.port.align(n.localInput()); err != nil {
				return err
			}
		}
		if _, err := n.advance(); err != nil {
			return err
		}
		// A source has nothing but what it saves, and its Flush would read on.
		if n.opened && n.puller == nil && n.watermark < driver.Done {
			before := w.meter.enter(n)
			err := n.operator.Flush()
			if w.meter.enter(before); err != nil {
				return err
			}
		}
		least = min(least, n.watermark)
	}
	w.watermark.Store(int64(least))
	return nil
}
