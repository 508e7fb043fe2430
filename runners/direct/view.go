package direct

import (
	"errors"
	"sync"
	"sync/atomic"

	"github.com/penstock-go/penstock/sdk/driver"
)

// view gathers a side input from all workers.
type view struct {
	job *execution
	of  *driver.View
	// saved is nil without checkpoints.
	saved *saved
	// missing counts the workers that have not yet given all their rows.
	missing atomic.Int32
	value   func() (driver.ViewValue, error)

	mu   sync.Mutex
	rows driver.Batch
	// builtCode is the encoding of rows just after the view was built, in a checked run.
	builtCode []byte
}

func newView(j *execution, of *driver.View) *view {
	v := &view{job: j, of: of, rows: of.Of.NewBatch()}
	if j.coordinator != nil {
		v.saved = j.coordinator.Holders[viewName(j.graph, of)]
	}
	v.missing.Store(int32(len(j.workers)))
	v.value = sync.OnceValues(v.build)
	return v
}

func (v *view) build() (driver.ViewValue, error) {
	value, err := v.of.Build(v.rows)
	if err == nil && v.job.config.checked {
		v.builtCode, err = encode(v.rows)
	}
	return value, err
}

func (v *view) receive(rows driver.Batch) error {
	v.mu.Lock()
	defer v.mu.Unlock()
	v.rows.Append(rows)
	return nil
}

// receiverOn returns the view's receiver for one worker.
func (v *view) receiverOn(w *worker) driver.Receiver {
	if v.saved == nil {
		return v.receive
	}
	return func(rows driver.Batch) error { return errors.Join(w.log(v.saved, v.of.Of, rows), v.receive(rows)) }
}

// complete is called once by each worker.
func (v *view) complete() {
	if v.missing.Add(-1) == 0 {
		v.job.wakeAll()
	}
}

func anyUnready(views []*view) bool {
	for _, v := range views {
		if v.missing.Load() > 0 {
			return true
		}
	}
	return false
}
