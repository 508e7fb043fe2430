package sink

import (
	"fmt"

	"github.com/penstock-go/penstock/internal/engine/batch"
	"github.com/penstock-go/penstock/internal/engine/mem"
	"github.com/penstock-go/penstock/internal/engine/op"
	"github.com/penstock-go/penstock/sdk/driver"
)

// maxOpenWriters bounds the parts that one task writes at once.
const maxOpenWriters = 64

type openWriter struct {
	part   Part
	writer *Writer
}

// preparer is the operator of the first phase.
type preparer struct {
	ctx      *op.Context
	sink     Sink
	parts    partitioner
	receipts receipts
	// open is in order of opening.
	open []openWriter
}

func (o *preparer) Open() error { return nil }

func (o *preparer) Process(rows driver.Batch) (err error) {
	defer o.ctx.Conclude(&err)
	in := batch.Of(rows)
	// A source that an upgrade has added starts behind the watermark, where the parts are committed.
	floor := min(o.ctx.Watermark(), driver.MaxTime)
	partAt := func(row int) Part {
		return o.parts.partOf(max(in.Stamps().TimesAt(row).Due, floor), in.Stamps().FrameAt(row))
	}
	if o.parts.bounded && !o.parts.windowed {
		return o.write(partAt(0), in, 0, in.Len())
	}
	start, part := 0, partAt(0)
	for row := 1; row < in.Len(); row++ {
		if next := partAt(row); next != part {
			if err := o.write(part, in, start, row); err != nil {
				return err
			}
			start, part = row, next
		}
	}
	return o.write(part, in, start, in.Len())
}

func (o *preparer) write(part Part, rows *batch.Batch, start, end int) error {
	if o.sink.Commit == nil && !o.parts.windowed {
		// With nothing to commit, parts would only break up the order of the rows.
		part = wholePart
	}
	for i := len(o.open) - 1; i >= 0; i-- {
		if o.open[i].part == part {
			return o.open[i].writer.Write(o.ctx.Context, rows, start, end)
		}
	}
	if len(o.open) == maxOpenWriters {
		if err := o.prepare(0); err != nil {
			return err
		}
	}
	writer, err := o.sink.Open(o.ctx.Context, o.ctx.Env().RunID, part)
	if err != nil {
		return err
	}
	o.open = append(o.open, openWriter{part, writer})
	return writer.Write(o.ctx.Context, rows, start, end)
}

func (o *preparer) prepare(index int) error {
	open := o.open[index]
	o.open = append(o.open[:index], o.open[index+1:]...)
	receipt := o.receipts.value.New()
	if err := open.writer.Prepare(o.ctx.Context, receipt); err != nil {
		return fmt.Errorf("preparing output: %w", err)
	}
	if o.sink.Commit != nil {
		due, pair := open.part.lastDue(), o.ctx.Out().Push()
		optional := mem.Add(pair, o.receipts.valueAt)
		*(*Part)(pair), *(*bool)(mem.Add(optional, o.receipts.presentAt)) = open.part, true
		o.receipts.value.Copy(optional, receipt)
		o.ctx.Out().Stamp(&driver.Stamp{Time: batch.ClampTime(due), Due: due, Window: driver.GlobalWindow()})
	}
	return nil
}

func (o *preparer) prepareBefore(watermark driver.Time) (err error) {
	defer o.ctx.Conclude(&err)
	for i := 0; i < len(o.open) && err == nil; {
		if o.open[i].part.lastDue() < watermark {
			err = o.prepare(i)
		} else {
			i++
		}
	}
	return err
}

func (o *preparer) Advance(watermark driver.Time) (driver.Time, error) {
	var err error
	if watermark != o.ctx.Watermark() {
		err = o.prepareBefore(watermark)
	}
	o.ctx.SetWatermark(watermark)
	return watermark, err
}

func (o *preparer) Flush() error { return o.prepareBefore(driver.Done) }

func (o *preparer) Close() error {
	return o.ctx.Teardown(func() error {
		for _, open := range o.open {
			open.writer.Abort()
		}
		o.open = nil
		return nil
	})
}
