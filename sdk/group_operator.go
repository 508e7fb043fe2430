package sdk

import (
	"cmp"
	"fmt"

	"github.com/penstock-go/penstock/internal/engine/runs"
	"github.com/penstock-go/penstock/sdk/driver"
)

// groupCode is the table and the user's code of a Group step without their types, so that the
// operator is compiled only once. The table's entries are numbered from 0.
type groupCode struct {
	add   func(driver.Batch)
	len   func() int
	reset func()

	appendKey func(dst []byte, entry int32) ([]byte, error)
	// spill and finish let go of their entry.
	spill         func(entry int32, w *runs.Writer)
	finish        func(entry int32) error
	finishSpilled func(*runs.Group) error
}

// groupOperator gathers its input in a table, which it writes out whenever memory is short.
type groupOperator struct {
	inert
	ctx  *Context
	code groupCode
	// spilled is nil while nothing is on disk.
	spilled *runs.Store
}

func (o *groupOperator) Open() error { return o.ctx.step.Wrap(o.ctx.loadViews()) }

func (o *groupOperator) Process(rows driver.Batch) (err error) {
	defer o.ctx.conclude(&err)
	o.code.add(rows)
	return o.spillIfShort()
}

func (o *groupOperator) spillIfShort() error {
	if !o.ctx.memoryShort() || o.code.len() == 0 {
		return nil
	}
	if o.spilled == nil {
		file, err := o.ctx.env.Spill.NewFile()
		if err != nil {
			return fmt.Errorf("spilling to disk: %w", err)
		}
		o.spilled = runs.New(o.ctx.Context, file)
	}
	return o.spill()
}

func (o *groupOperator) spill() error {
	defer o.code.reset()
	return o.spilled.Write(runs.Table{Len: o.code.len(), AppendKey: o.code.appendKey, Values: o.code.spill})
}

func (o *groupOperator) Advance(watermark Time) (_ Time, err error) {
	defer o.ctx.conclude(&err)
	switch {
	case watermark < driver.Done:
		// A step that gets no input for a while still has to make room for the others.
		return MinTime, o.spillIfShort()
	case o.spilled != nil:
		return watermark, o.finishSpilled()
	default:
		return watermark, o.finishTable()
	}
}

func (o *groupOperator) finishTable() error {
	defer o.code.reset()
	for entry := range int32(o.code.len()) {
		if o.ctx.failure != nil || entry%cancelCheckRows == 0 && o.ctx.Err() != nil {
			return o.ctx.Err()
		}
		if err := o.code.finish(entry); err != nil {
			return err
		}
	}
	return nil
}

func (o *groupOperator) finishSpilled() error {
	if err := o.spill(); err != nil {
		return err
	}
	err := o.spilled.Merge(func(g *runs.Group) error {
		err := o.code.finishSpilled(g)
		return cmp.Or(o.ctx.failure, err, o.ctx.Err())
	})
	return cmp.Or(err, o.removeSpilled())
}

func (o *groupOperator) removeSpilled() error {
	spilled := o.spilled
	if o.spilled = nil; spilled == nil {
		return nil
	}
	return spilled.Close()
}

func (o *groupOperator) Close() error { return o.ctx.step.Wrap(o.removeSpilled()) }
