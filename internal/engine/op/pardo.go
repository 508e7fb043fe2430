package op

import (
	"errors"
	"reflect"

	"github.com/penstock-go/penstock/internal/engine/batch"
	"github.com/penstock-go/penstock/internal/engine/graph"
	"github.com/penstock-go/penstock/sdk/driver"
)

// DoFn is one task's code for a ParDo step, as sdk.DoFn describes it. All but Process may be nil.
type DoFn struct {
	Process                        BatchFunc
	StartBatch, FinishBatch, Flush func() error
	OnWatermark                    func(watermark driver.Time) error
	Held                           func() (elements int, due driver.Time)
	Teardown                       func() error
}

// BatchFunc handles a batch, which it must not keep or change. out is the step's main output.
type BatchFunc func(ctx *Context, in *batch.Batch, out *Outlet) error

// Shortcut is the option that gives a ParDo a quicker way to handle most batches. It makes that for each task. The
// way reports false, having emitted nothing, for a batch that it leaves to the DoFn.
type Shortcut func() func(in *batch.Batch, out *Outlet) bool

// OptionName implements [graph.Option].
func (Shortcut) OptionName() string { return "Shortcut" }

// ParDo adds a step that runs the DoFn which setup makes for each task. It takes [graph.PassesWindows], a [Shortcut], and what [Builder.Attach] does.
func ParDo(in graph.Collection, out reflect.Type, opts []graph.Option, setup func(*Context) (DoFn, error)) graph.Collection {
	passes, opts := graph.TakeFlag[graph.PassesWindows](opts)
	if !passes {
		in = AssignWindows(in)
	}
	shortcut, opts := graph.TakeOption(opts, Shortcut(nil))
	if shortcut != nil {
		setup = shortcut.before(setup)
	}
	b := NewStep(in.Pipeline(), driver.ParDo, "ParDo", opts)
	b.AddInput(in)
	result := b.AddOutput(out)
	b.finishParDo(setup)
	return result
}

func (s Shortcut) before(setup func(*Context) (DoFn, error)) func(*Context) (DoFn, error) {
	return func(ctx *Context) (DoFn, error) {
		fn, err := setup(ctx)
		handled, process := s(), fn.Process
		fn.Process = func(ctx *Context, in *batch.Batch, out *Outlet) error {
			if handled(in, out) {
				return nil
			}
			return process(ctx, in, out)
		}
		return fn, err
	}
}

// EachBatch is [ParDo] for a function that keeps nothing between batches.
func EachBatch(in graph.Collection, out reflect.Type, opts []graph.Option, process BatchFunc) graph.Collection {
	return ParDo(in, out, opts, func(*Context) (DoFn, error) { return DoFn{Process: process}, nil })
}

// Transform is [EachBatch] for a function that cannot see windows. kind names the step, unless the options do.
func Transform(in graph.Collection, out reflect.Type, kind string, opts []graph.Option, process BatchFunc) graph.Collection {
	return EachBatch(in, out, graph.With(opts, graph.Kind(kind), graph.PassesWindows{}), process)
}

func (b *Builder) finishParDo(setup func(*Context) (DoFn, error)) {
	b.Attach()
	b.Finish(func(ctx *Context) driver.Operator { return &parDoOperator{ctx: ctx, setup: setup} })
}

type parDoOperator struct {
	ctx   *Context
	setup func(*Context) (DoFn, error)
	fn    DoFn
}

func (o *parDoOperator) Open() (err error) {
	defer o.ctx.Conclude(&err)
	if err := o.ctx.LoadViews(); err != nil {
		return err
	}
	o.fn, err = o.setup(o.ctx)
	if err == nil && o.fn.Process == nil {
		return errors.New("a DoFn needs either Process or ProcessBatch")
	}
	return err
}

func (o *parDoOperator) Process(in driver.Batch) (err error) {
	ctx := o.ctx
	defer ctx.Conclude(&err)
	ctx.EnterBatch(*in.Stamps())
	if o.fn.StartBatch != nil {
		if err := o.fn.StartBatch(); err != nil {
			return err
		}
	}
	err = o.fn.Process(ctx, batch.Of(in), ctx.Out())
	if err == nil && o.fn.FinishBatch != nil {
		ctx.flush()
		ctx.row = in.Len() - 1
		err = o.fn.FinishBatch()
	}
	if err != nil || o.fn.Flush == nil || !ctx.MemoryShort() {
		return err
	}
	ctx.flush()
	return o.Flush()
}

func (o *parDoOperator) Advance(watermark driver.Time) (driver.Time, error) {
	if watermark == o.ctx.watermark {
		return watermark, nil
	}
	var err error
	if o.fn.OnWatermark != nil {
		err = o.onWatermark(watermark)
	}
	if err == nil && (o.fn.OnWatermark == nil || watermark == driver.Done) {
		err = o.Flush()
	}
	o.ctx.watermark = watermark
	return watermark, err
}

func (o *parDoOperator) onWatermark(watermark driver.Time) (err error) {
	defer o.ctx.Conclude(&err)
	o.ctx.enterNone()
	return o.fn.OnWatermark(watermark)
}

func (o *parDoOperator) Flush() (err error) {
	if o.fn.Flush == nil {
		return nil
	}
	defer o.ctx.Conclude(&err)
	o.ctx.enterNone()
	return o.fn.Flush()
}

func (o *parDoOperator) Close() error { return o.ctx.Teardown(o.fn.Teardown) }

func (o *parDoOperator) Size() driver.StateSize {
	if o.fn.Held == nil {
		return driver.StateSize{Next: driver.Done}
	}
	rows, next := o.fn.Held()
	return driver.StateSize{Waiting: int64(rows), Next: min(next, driver.Done)}
}
