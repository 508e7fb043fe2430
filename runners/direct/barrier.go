package direct

import (
	"context"
	"time"

	"github.com/penstock-go/penstock/runners/direct/internal/checkpoint"
	"github.com/penstock-go/penstock/sdk/driver"
)

// barrier brings all workers to a consistent point, as an aligned checkpoint barrier does in Flink. The workers stop
// reading and empty the steps in graph order. Then no row is between two steps, and the operators of each Keyed step
// have the same watermark.
type barrier struct {
	job *execution
	// last makes the workers end after the barrier, and drain makes the streams end at it.
	last, drain bool

	// Each worker sends on arrived when it has emptied the steps, and again when it has saved its keys.
	arrived chan struct{}

	// The rest is filled in by take. finished says that every step has ended.
	started  time.Time
	pause    time.Duration
	finished bool
	changes  []*checkpoint.Changes
}

func newBarrier(j *execution) *barrier {
	return &barrier{job: j, arrived: make(chan struct{}, len(j.workers))}
}

// take leads the workers through the barrier, and returns when they have saved their keys and gone back to work.
func (b *barrier) take() error {
	j := b.job
	b.started, b.changes = time.Now(), make([]*checkpoint.Changes, len(j.workers))
	j.barrier.Store(b)
	j.wakeAll()
	for {
		if err := b.await(); err != nil {
			return err
		}
		if !j.anyAboutToOpen() {
			break
		}
		b.tell(true)
	}
	j.barrier.Store(nil)
	b.finished = j.watermark() == driver.Done
	if b.drain {
		j.drainBegun.Store(true)
	}
	if j.coordinator == nil {
		j.commits.acknowledge(b.finished)
	} else if err := j.coordinator.observe(b); err != nil {
		return err
	}
	b.tell(false)
	err := b.await()
	b.pause = time.Since(b.started)
	return err
}

// await returns when every worker has arrived.
func (b *barrier) await() error {
	for range b.job.workers {
		if _, err := receive(b.job.ctx, b.arrived); err != nil {
			return err
		}
	}
	return nil
}

// tell lets the workers go on: to empty the steps again, or else to save their keys.
func (b *barrier) tell(again bool) {
	for _, w := range b.job.workers {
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

// anyAboutToOpen reports whether the views of a step became ready while the steps were emptied. They are then emptied
// again, since a checkpoint needs each step to be open on all workers or on none.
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

// join is a worker's part in a barrier.
func (w *worker) join(b *barrier) (err error) {
	for again := true; again; {
		if err := w.emptySteps(); err != nil {
			return err
		}
		b.arrived <- struct{}{}
		if again, err = receive(w.job.ctx, w.again); err != nil {
			return err
		}
	}
	if coordinator := w.job.coordinator; coordinator != nil {
		for _, n := range w.nodes {
			if n.step.Kind != driver.Keyed || n.finished {
				continue
			}
			if err := n.operator.(driver.Stateful).Save(false, n.put); err != nil {
				return err
			}
		}
		b.changes[w.index], w.changes = w.changes, coordinator.store.NewChanges()
	}
	b.arrived <- struct{}{}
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
		// A source is not flushed. It holds no rows that its saved positions do not cover, and its Flush would read more.
		if n.opened && n.puller == nil && n.watermark < driver.Done {
			before := w.meter.enter(n)
			err := n.operator.Flush()
			w.meter.enter(before)
			if err != nil {
				return err
			}
		}
		least = min(least, n.watermark)
	}
	w.watermark.Store(int64(least))
	return nil
}
