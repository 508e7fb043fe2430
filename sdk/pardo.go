package sdk

import (
	"context"
	"reflect"

	"github.com/penstock-go/penstock/internal/engine/batch"
	"github.com/penstock-go/penstock/internal/engine/graph"
	"github.com/penstock-go/penstock/internal/engine/mem"
	"github.com/penstock-go/penstock/internal/engine/op"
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
	return PCollection[Out](op.EachBatch(graph.Input[In](in), reflect.TypeFor[Out](), opts, eachElement(process)))
}

// eachElement returns the loop that calls process for each element of a batch, or nil if process is.
//
//go:noinline
func eachElement[In, Out any](process func(*Context, In, *Emitter[Out]) error) op.BatchFunc {
	if process == nil {
		return nil
	}
	return func(ctx *op.Context, in *batch.Batch, out *op.Outlet) error {
		for row, v := range *in.Typed().(*[]In) {
			ctx.Select(row)
			if err := process((*Context)(ctx), v, (*Emitter[Out])(out)); err != nil {
				if err := ctx.RejectRow(in, row, err); err != nil {
					return err
				}
			}
			if ctx.Stopping(row) {
				return ctx.Err()
			}
		}
		return nil
	}
}

// ParDoWith is ParDo with a DoFn that setup makes for each task, where the task runs.
func ParDoWith[In, Out any](in PCollection[In], setup func(ctx *Context) (DoFn[In, Out], error), opts ...Option) PCollection[Out] {
	return PCollection[Out](op.ParDo(graph.Input[In](in), reflect.TypeFor[Out](), opts, func(task *op.Context) (op.DoFn, error) {
		ctx, out := (*Context)(task), (*Emitter[Out])(task.Out())
		fn, err := setup(ctx)
		if err != nil {
			return op.DoFn{}, err
		}
		plain := op.DoFn{Held: fn.Held, Teardown: fn.Teardown}
		if fn.ProcessBatch == nil {
			plain.Process = eachElement(fn.Process)
		} else if fn.Process == nil {
			plain.Process = func(_ *op.Context, in *batch.Batch, _ *op.Outlet) error {
				return fn.ProcessBatch(ctx, *in.Typed().(*[]In), out)
			}
		}
		if fn.StartBatch != nil {
			plain.StartBatch = func() error { return fn.StartBatch(ctx) }
		}
		if fn.FinishBatch != nil {
			plain.FinishBatch = func() error { return fn.FinishBatch(ctx, out) }
		}
		if fn.Flush != nil {
			plain.Flush = func() error { return fn.Flush(ctx, out) }
		}
		if fn.OnWatermark != nil {
			plain.OnWatermark = func(watermark Time) error { return fn.OnWatermark(ctx, watermark, out) }
		}
		return plain, nil
	}))
}

// ParDoAsync is ParDo for a call that spends its time waiting. Up to concurrency calls run at once
// in each process, off the goroutines that run other steps. Each task emits its results in the order
// of its input. It takes [DeadLetters] as an option.
func ParDoAsync[In, Out any](in PCollection[In], call func(ctx context.Context, v In) (Out, error), concurrency int, opts ...Option) PCollection[Out] {
	return PCollection[Out](op.ParDoAsync(graph.Input[In](in), reflect.TypeFor[Out](), concurrency, opts, func(ctx context.Context, in, out mem.Pointer) (err error) {
		*(*Out)(out), err = call(ctx, *(*In)(in))
		return err
	}))
}
