package direct

import (
	"encoding/binary"
	"fmt"

	"github.com/penstock-go/penstock/sdk/driver"
)

// A Group, a view and a step that waits for its views keep their input and nothing else. A checkpoint has
// that input as a log of blocks, and a restart sends them again, to whichever workers own them then.

// log adds a block. Its key is the job's start, the worker and a count, so that a replay keeps the order.
func (w *worker) log(to *saved, of *driver.Collection, rows driver.Batch) (err error) {
	defer func() { err = of.Producer.Wrap(err) }()
	defer catchPanic(&err)
	if w.block.Value, err = rows.Encode(w.block.Value[:0]); err != nil {
		return err
	}
	w.logged++
	key := binary.BigEndian.AppendUint32(w.block.Key[:0], w.job.coordinator.Starts)
	w.block.Key = binary.BigEndian.AppendUint64(binary.BigEndian.AppendUint16(key, uint16(w.index)), w.logged)
	return w.changes.Put(to.Log, w.block)
}

// replay is the first thing that one worker does. Until it is done no watermark passes and no barrier is taken.
func (w *worker) replay() error {
	for _, v := range w.job.views {
		if err := w.replayLog(v.saved, v.of.Of, v.receive); err != nil {
			return err
		}
	}
	// Later steps go first, since what they have waited for is older than what earlier ones now pass on.
	for i := len(w.nodes) - 1; i >= 0; i-- {
		if n := w.nodes[i]; n.saved != nil && n.saved.LogSchema != "" {
			if err := w.replayLog(n.saved, n.step.Inputs[0], n.deliver); err != nil {
				return err
			}
		}
	}
	return nil
}

func (w *worker) replayLog(from *saved, of *driver.Collection, to driver.Receiver) error {
	rows := of.NewBatch()
	return w.job.coordinator.store.Scan(from.Log, func(block driver.Entry) error {
		rows.Reset()
		if err := decode(rows, block.Value); err != nil {
			return of.Producer.Wrap(fmt.Errorf("loading its saved output: %w", err))
		}
		if err := to(rows); err != nil {
			return err
		}
		return w.job.ctx.Err()
	})
}
