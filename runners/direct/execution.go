package direct

import (
	"context"
	"errors"
	"sync"
	"sync/atomic"
	"time"

	"github.com/penstock-go/penstock/internal/remote/stall"
	"github.com/penstock-go/penstock/sdk/driver"
)

// execution is a job from a start or a restart until its workers end.
type execution struct {
	*plan
	runID string
	spill driver.Spill
	// A job with checkpoints has a coordinator, and any other has a queue of commits.
	coordinator *coordinator
	commits     *commitQueue

	ctx context.Context
	// fail ends ctx. The first cause is the job's error.
	fail context.CancelCauseFunc

	workers []*worker
	// stages and views are indexed like the graph's steps and views.
	stages []*stage
	views  []*view
	// activity counts the rounds in which a worker did something.
	activity atomic.Int64

	// barrier is set while the workers are to join it.
	barrier atomic.Pointer[barrier]
	// drainBegun says that the streams are no longer read, because the job is being drained.
	drainBegun atomic.Bool
	// ended gets a value from each worker whose steps have all ended.
	ended chan struct{}
	// crowded asks for a checkpoint before its time, because commits are piling up.
	crowded chan struct{}
	stopped bool
}

// run returns when the workers have ended and the last commits are made.
func (j *execution) run() error {
	defer j.fail(nil)
	if manual, ok := j.config.clock.(driver.ManualClock); ok {
		defer manual.Attach(j.settle)()
	}
	if j.coordinator == nil {
		j.commits = newCommitQueue(j)
	}
	var workers sync.WaitGroup
	for _, w := range j.workers {
		workers.Go(w.run)
	}
	last, err := j.coordinate()
	j.failOn(err)
	workers.Wait()
	if j.config.checked && j.ctx.Err() == nil {
		j.failOn(j.verify())
	}
	if j.coordinator == nil {
		j.commits.finish()
	} else if j.ctx.Err() == nil {
		j.failOn(j.coordinator.complete(last))
	}
	// A stream's readers have stayed open for the last acknowledgements.
	for _, w := range j.workers {
		w.close(isStream)
	}
	err = context.Cause(j.ctx)
	if j.coordinator != nil {
		return err
	}
	if cleanup := j.graph.Cleanup(stall.WithStop(context.WithoutCancel(j.ctx), j.ctx), j.runID); cleanup != nil {
		err = errors.Join(err, cleanup)
	}
	return err
}

func (j *execution) failOn(err error) {
	if err != nil {
		j.fail(err)
	}
}

// coordinate takes checkpoints until it is time for the last barrier, which it returns.
func (j *execution) coordinate() (*barrier, error) {
	// The timer starts anew after each checkpoint, so that slow ones leave time for work.
	interval := j.config.checkpointInterval
	if j.coordinator == nil {
		interval = j.commits.acknowledgeEvery()
	} else if err := j.coordinator.commit(); err != nil {
		return nil, err
	}
	timer := time.NewTimer(interval)
	defer timer.Stop()
	for running, drain := len(j.workers), j.draining.Done(); ; {
		var asked request
		b := newBarrier(j)
		select {
		case <-j.ended:
			running--
			if running > 0 {
				continue
			}
			b.last = true
		case <-j.stopping.Done():
			b.last = true
		case <-drain:
			b.drain, drain = true, nil
		case asked = <-j.requests:
		case <-timer.C:
		case <-j.crowded:
		case <-j.ctx.Done():
			return nil, j.ctx.Err()
		}
		err := b.take()
		if err == nil && b.last {
			j.stopped = !b.finished
			return b, nil
		}
		if err == nil && j.coordinator != nil {
			err = j.coordinator.complete(b)
		}
		timer.Reset(interval)
		asked.answer(j, err)
		if err != nil {
			return nil, err
		}
	}
}

// watermark returns the least output watermark of the steps.
func (j *execution) watermark() driver.Time {
	least := driver.Done
	for _, w := range j.workers {
		least = min(least, driver.Time(w.watermark.Load()))
	}
	return least
}

func (j *execution) wakeAll() {
	for _, w := range j.workers {
		w.wake()
	}
}

// settle returns when two visits to every worker have found nothing to do. One is not enough: a
// worker can be sent rows just after its visit.
func (j *execution) settle() {
	for before := int64(-1); before != j.activity.Load() && j.ctx.Err() == nil; {
		before = j.activity.Load()
		for range 2 {
			for _, w := range j.workers {
				w.visit()
			}
		}
	}
}
