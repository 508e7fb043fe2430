package op

import (
	"context"
	"reflect"
	"sync"
	"sync/atomic"

	"github.com/penstock-go/penstock/internal/engine/batch"
	"github.com/penstock-go/penstock/internal/engine/fault"
	"github.com/penstock-go/penstock/internal/engine/graph"
	"github.com/penstock-go/penstock/internal/engine/mem"
	"github.com/penstock-go/penstock/sdk/driver"
)

// ParDoAsync adds a step that sets each zero *out by a call on another goroutine. Up to concurrency calls run at once
// in each process. Each task emits its results in the order of its input.
func ParDoAsync(in graph.Collection, out reflect.Type, concurrency int, opts []graph.Option, call func(ctx context.Context, in, out mem.Pointer) error) graph.Collection {
	// The call cannot see windows, so it is made once however many an element will be in.
	b := NewStep(in.Pipeline(), driver.ParDo, "ParDoAsync", opts)
	if concurrency < 1 {
		b.P.Errorf("concurrency is %d, and must be at least 1", concurrency)
	}
	b.AddInput(in)
	result := b.AddOutput(out)
	b.AttachDeadLetters()
	permits := make(chan struct{}, max(concurrency, 1))
	b.Finish(func(ctx *Context) driver.Operator {
		return &asyncOperator{
			ctx: ctx, in: in.Type().Layout(), out: result.Type().Layout(), call: call, permits: permits,
			input: driver.MinTime, finished: make(chan struct{}, 1),
		}
	})
	return result
}

type asyncCall struct {
	in, out mem.Pointer
	times   driver.Times
	frame   driver.Frame
	origin  driver.Origin
	// hold is the input watermark when the element came.
	hold driver.Time
	err  error
	done atomic.Bool
}

type asyncOperator struct {
	ctx     *Context
	in, out *mem.Layout
	call    func(ctx context.Context, in, out mem.Pointer) error
	permits chan struct{}
	input   driver.Time
	// pending are the calls not yet emitted, oldest first.
	pending  []*asyncCall
	finished chan struct{}

	calls  context.Context
	cancel context.CancelFunc
	group  sync.WaitGroup

	mu      sync.Mutex
	waiting []*asyncCall
	callers int
}

func (o *asyncOperator) Open() error {
	o.calls, o.cancel = context.WithCancel(o.ctx.Context)
	return nil
}

func (o *asyncOperator) Process(rows driver.Batch) error {
	in, calls := batch.Of(rows), make([]asyncCall, rows.Len())
	var ins, outs mem.Slice
	o.in.Append(&ins, in.Values())
	o.out.Extend(&outs, in.Len())
	o.mu.Lock()
	defer o.mu.Unlock()
	for row := range calls {
		call := &calls[row]
		call.in, call.out, call.hold = o.in.View(&ins).At(row), o.out.View(&outs).At(row), o.input
		call.times, call.frame, call.origin = in.Stamps().TimesAt(row), in.Stamps().FrameAt(row), in.Stamps().OriginAt(row)
		o.pending, o.waiting = append(o.pending, call), append(o.waiting, call)
		if o.callers < cap(o.permits) {
			o.callers++
			o.group.Go(o.makeCalls)
		}
	}
	return nil
}

func (o *asyncOperator) makeCalls() {
	for {
		select {
		case o.permits <- struct{}{}:
		case <-o.calls.Done():
			return
		}
		call := o.nextCall()
		if call == nil {
			<-o.permits
			return
		}
		o.makeCall(call)
	}
}

// makeCall gives back the permit.
func (o *asyncOperator) makeCall(call *asyncCall) {
	defer func() {
		<-o.permits
		call.done.Store(true)
		select {
		case o.finished <- struct{}{}:
		default:
		}
		o.ctx.env.Wake()
	}()
	call.err = fault.ErrGoexit
	call.err = fault.Protect(func() error { return o.call(o.calls, call.in, call.out) })
}

// nextCall returns nil to retire its caller.
func (o *asyncOperator) nextCall() *asyncCall {
	o.mu.Lock()
	defer o.mu.Unlock()
	if len(o.waiting) == 0 || o.calls.Err() != nil {
		o.callers--
		return nil
	}
	call := o.waiting[0]
	o.waiting[0], o.waiting = nil, o.waiting[1:]
	return call
}

func (o *asyncOperator) emitFinished() (err error) {
	defer o.ctx.Conclude(&err)
	for len(o.pending) > 0 && o.pending[0].done.Load() {
		call := o.pending[0]
		o.pending[0], o.pending = nil, o.pending[1:]
		o.ctx.EnterStamp(call.times, call.frame)
		o.ctx.EnterOrigin(call.origin)
		if call.err == nil {
			o.ctx.Out().PushCopy(call.out)
			o.ctx.Out().Inherit()
		} else if err := o.ctx.Reject(o.in.Type(), call.in, call.err); err != nil {
			return err
		}
	}
	return nil
}

func (o *asyncOperator) Advance(watermark driver.Time) (driver.Time, error) {
	o.input = watermark
	err := o.emitFinished()
	if len(o.pending) > 0 {
		watermark = o.pending[0].hold
	}
	o.ctx.SetWatermark(watermark)
	return watermark, err
}

// Saturated leaves room for several rounds of calls, so that one slow call does not idle the rest.
func (o *asyncOperator) Saturated() bool {
	return len(o.pending) >= max(4*cap(o.permits), driver.DefaultBatchSize)
}

func (o *asyncOperator) Flush() error {
	for {
		if err := o.emitFinished(); err != nil || len(o.pending) == 0 {
			return err
		}
		select {
		case <-o.finished:
		case <-o.calls.Done():
			return o.ctx.step.Wrap(o.calls.Err())
		}
	}
}

func (o *asyncOperator) Close() error {
	o.cancel()
	o.group.Wait()
	return nil
}
