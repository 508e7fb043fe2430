package direct

import (
	"errors"

	"github.com/penstock-go/penstock/sdk/driver"
)

// waitingRows is the input of a step whose views are not ready: blocks in a file, and then batches in memory.
type waitingRows struct {
	file      driver.DiskFile
	sizes     []int
	batches   []driver.Batch
	shortages uint64
}

func (w *waitingRows) add(rows driver.Batch, step *driver.Step, spill driver.Spill) error {
	kept := step.Inputs[0].NewBatch()
	kept.Append(rows)
	w.batches = append(w.batches, kept)
	before := w.shortages
	w.shortages = spill.Shortages()
	if w.shortages == before {
		return nil
	}
	return step.Wrap(w.write(spill))
}

func (w *waitingRows) write(spill driver.Spill) (err error) {
	if w.file == nil {
		if w.file, err = spill.NewFile(); err != nil {
			return err
		}
	}
	for _, rows := range w.batches {
		block, err := encode(rows)
		if err != nil {
			return err
		}
		if _, err := w.file.Write(block); err != nil {
			return err
		}
		w.sizes = append(w.sizes, len(block))
	}
	w.batches = nil
	return nil
}

func (w *waitingRows) drain(step *driver.Step, to driver.Receiver) error {
	var offset int64
	for _, size := range w.sizes {
		block, rows := make([]byte, size), step.Inputs[0].NewBatch()
		_, err := w.file.ReadAt(block, offset)
		if err := errors.Join(err, decode(rows, block)); err != nil {
			return step.Wrap(err)
		}
		if err := to(rows); err != nil {
			return err
		}
		offset += int64(size)
	}
	for i, rows := range w.batches {
		w.batches[i] = nil
		if err := to(rows); err != nil {
			return err
		}
	}
	if w.file == nil {
		return nil
	}
	return step.Wrap(w.file.Close())
}
