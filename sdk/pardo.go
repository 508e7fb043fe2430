package sdk

import (
	"errors"

	"github.com/penstock-go/penstock/sdk/driver"
)

// DoFn is one task's code for a ParDo step. It needs Process or ProcessBatch; the rest is optional.
// Its functions are called from one goroutine at a time, so what they close over needs no lock.
type DoFn[In, Out any] struct {
	// Process handles one element. An error fails the run, or sends the element to the step's
	// [DeadLetters]; what it emitted before the error stays emitted.
	Process func(ctx *Context, v In, out *Emitter[Out]) error
	// ProcessBatch handles several elements in place of Process. It calls [Context.Select] before it
	// emits for one. It must not keep or change the slice, whose length must not show in its results.
	ProcessBatch func(ctx *Context, in []In, out *Emitter[Out]) error
	// StartBatch and FinishBatch are called around each batch of elements. What FinishBatch emits
	// has the stamp of the batch's last element.
	StartBatch  func(ctx *Context) error
	FinishBatch func(ctx *Context, out *Emitter[Out]) error
	// Flush must emit all that the DoFn holds back, with [Emitter.EmitStamped]. It is called before a
	// checkpoint, when memory is short, at the end of a Beam bundle and at the end of the input, and also
	// whenever the watermark moves unless there is an OnWatermark.
	Flush func(ctx *Context, out *Emitter[Out]) error
	// OnWatermark must emit what the DoFn holds back that is due before the watermark. Some runners
	// never call it, and call Flush more often.
	OnWatermark func(ctx *Context, watermark Time, out *Emitter[Out]) error
	// Held tells a monitor how many elements the DoFn holds back, and when the first is due.
	Held func() (elements int, due Time)
	// Teardown is called once, after success or failure.
	Teardown func() error
}

// ParDo calls process on each element. It takes [Output], [View] and [DeadLetters] as options.
func ParDo[In, Out any](in PCollection[In], process func(ctx *Context, v In, out *Emitter[Out]) error, opts ...Option) PCollection[Out] {
	return ParDoWith(in, func(*Context) (DoFn[In, Out], error) { return DoFn[In, Out]{Process: process}, nil }, opts...)
}

// ParDoWith is ParDo with a DoFn that setup makes for each task, where the task runs.
func ParDoWith[In, Out any](in PCollection[In], setup func(ctx *Context) (DoFn[In, Out], error), opts ...Option) PCollection[Out] {
	in = AssignWindows(in)
	b := newStep(in.Pipeline(), driver.ParDo, "ParDo", opts)
	addInput(b, in)
	out := addOutput[Out](b)
	b.finishParDo(func(ctx *Context) func() (parDoCode, error) {
		out := newEmitter[Out](ctx, 0)
		return func() (parDoCode, error) {
			fn, err := setup(ctx)
			if err != nil {
				return parDoCode{}, err
			}
			return bindParDo(ctx, fn, out), nil
		}
	})
	return out
}

// parDoCode is a DoFn without its types, so that the operator is compiled only once. Any function may be nil.
type parDoCode struct {
	process            func(driver.Batch) error
	startBatch         func(*Context) error
	finishBatch, flush func() error
	onWatermark        func(Time) error
	held               func() (int, Time)
	teardown           func() error
}

func bindParDo[In, Out any](ctx *Context, fn DoFn[In, Out], out *Emitter[Out]) parDoCode {
	code := parDoCode{startBatch: fn.StartBatch, held: fn.Held, teardown: fn.Teardown}
	switch {
	case fn.Process == nil && fn.ProcessBatch != nil:
		code.process = func(rows driver.Batch) error { return fn.ProcessBatch(ctx, rows.(*batch[In]).values, out) }
	case fn.Process != nil && fn.ProcessBatch == nil:
		code.process = func(rows driver.Batch) error {
			process, done := fn.Process, ctx.Done()
			for row, v := range rows.(*batch[In]).values {
				ctx.row = row
				if err := process(ctx, v, out); err != nil {
					if err := Reject(ctx, v, err); err != nil {
						return err
					}
				}
				if row%cancelCheckRows == 0 && stopped(done) {
					return ctx.Err()
				}
			}
			return nil
		}
	}
	if fn.FinishBatch != nil {
		code.finishBatch = func() error { return fn.FinishBatch(ctx, out) }
	}
	if fn.Flush != nil {
		code.flush = func() error { return fn.Flush(ctx, out) }
	}
	if fn.OnWatermark != nil {
		code.onWatermark = func(watermark Time) error { return fn.OnWatermark(ctx, watermark, out) }
	}
	return code
}

// finishParDo takes the function that makes an operator's main output and returns its set-up.
func (b *stepBuilder) finishParDo(prepare func(*Context) func() (parDoCode, error)) {
	attach[attachment](b)
	b.finish(func(ctx *Context) driver.Operator { return &parDoOperator{ctx: ctx, setup: prepare(ctx)} })
}

type parDoOperator struct {
	ctx   *Context
	setup func() (parDoCode, error)
	code  parDoCode
}

func (o *parDoOperator) Open() (err error) {
	defer o.ctx.conclude(&err)
	if err := o.ctx.loadViews(); err != nil {
		return err
	}
	if o.code, err = o.setup(); err == nil && o.code.process == nil {
		return errors.New("a DoFn needs either Process or ProcessBatch")
	}
	return err
}

func (o *parDoOperator) Process(in driver.Batch) (err error) {
	ctx := o.ctx
	defer ctx.conclude(&err)
	ctx.enterBatch(*in.Stamps())
	if o.code.startBatch != nil {
		if err := o.code.startBatch(ctx); err != nil {
			return err
		}
	}
	if err = o.code.process(in); err == nil && o.code.finishBatch != nil {
		ctx.flush()
		ctx.row = in.Len() - 1
		err = o.code.finishBatch()
	}
	if err != nil || o.code.flush == nil || !ctx.memoryShort() {
		return err
	}
	ctx.flush()
	return o.Flush()
}

// cancelCheckRows is how often a loop over user code looks whether the run has ended.
const cancelCheckRows = 16

func stopped(done <-chan struct{}) bool {
	select {
	case <-done:
		return true
	default:
		return false
	}
}

func (o *parDoOperator) Advance(watermark Time) (Time, error) {
	if watermark == o.ctx.watermark {
		return watermark, nil
	}
	var err error
	if o.code.onWatermark != nil {
		err = o.onWatermark(watermark)
	}
	if err == nil && (o.code.onWatermark == nil || watermark == driver.Done) {
		err = o.Flush()
	}
	o.ctx.watermark = watermark
	return watermark, err
}

func (o *parDoOperator) onWatermark(watermark Time) (err error) {
	defer o.ctx.conclude(&err)
	o.ctx.enterNone()
	return o.code.onWatermark(watermark)
}

func (o *parDoOperator) Flush() (err error) {
	if o.code.flush == nil {
		return nil
	}
	defer o.ctx.conclude(&err)
	o.ctx.enterNone()
	return o.code.flush()
}

func (o *parDoOperator) Close() (err error) {
	if o.code.teardown == nil {
		return nil
	}
	defer o.ctx.concludeClose(&err)
	return o.code.teardown()
}
