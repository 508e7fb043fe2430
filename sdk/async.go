package sdk

import (
	"context"
	"sync"
	"sync/atomic"

	"github.com/penstock-go/penstock/sdk/driver"
)

// ParDoAsync is ParDo for a call that spends its time waiting. Up to concurrency calls run at once
// in each process, off the goroutines that run other steps. Each task emits its results in the order
// of its input. It takes [DeadLetters] as an option.
func ParDoAsync[In, Out any](in PCollection[In], call func(ctx context.Context, v In) (Out, error), concurrency int, opts ...Option) PCollection[Out] {
	// The call cannot see windows, so it is made once however many an element will be in.
	b := newStep(in.Pipeline(), driver.ParDo, "ParDoAsync", opts)
	if concurrency < 1 {
		b.p.Errorf("concurrency is %d, and must be at least 1", concurrency)
	}
	addInput(b, in)
	out := addOutput[Out](b)
	attach[*DeadLetters](b)
	permits := make(chan struct{}, max(concurrency, 1))
	b.finish(func(ctx *Context) driver.Operator {
		return &asyncOperator[In, Out]{
			ctx: ctx, out: newEmitter[Out](ctx, 0), call: call, permits: permits,
			input: MinTime, finished: make(chan struct{}, 1),
		}
	})
	return out
}

type asyncCall[In, Out any] struct {
	in     In
	times  driver.Times
	frame  driver.Frame
	origin Origin
	// hold is the input watermark when the element came.
	hold Time
	out  Out
	err  error
	done atomic.Bool
}

type asyncOperator[In, Out any] struct {
	ctx     *Context
	out     *Emitter[Out]
	call    func(context.Context, In) (Out, error)
	permits chan struct{}
	input   Time
	// pending are the calls not yet emitted, oldest first.
	pending  []*asyncCall[In, Out]
	finished chan struct{}

	calls  context.Context
	cancel context.CancelFunc
	group  sync.WaitGroup

	mu      sync.Mutex
	waiting []*asyncCall[In, Out]
	callers int
}

func (o *asyncOperator[In, Out]) Open() error {
	o.calls, o.cancel = context.WithCancel(o.ctx.Context)
	return nil
}

func (o *asyncOperator[In, Out]) Process(rows driver.Batch) error {
	in := rows.(*batch[In])
	calls := make([]asyncCall[In, Out], len(in.values))
	o.mu.Lock()
	defer o.mu.Unlock()
	for row := range calls {
		call := &calls[row]
		call.in, call.times, call.frame, call.hold = in.values[row], in.stamps.TimesAt(row), in.stamps.FrameAt(row), o.input
		call.origin = in.stamps.OriginAt(row)
		o.pending, o.waiting = append(o.pending, call), append(o.waiting, call)
		if o.callers < cap(o.permits) {
			o.callers++
			o.group.Go(o.makeCalls)
		}
	}
	return nil
}

func (o *asyncOperator[In, Out]) makeCalls() {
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
func (o *asyncOperator[In, Out]) makeCall(call *asyncCall[In, Out]) {
	defer func() {
		<-o.permits
		call.done.Store(true)
		select {
		case o.finished <- struct{}{}:
		default:
		}
		o.ctx.env.Wake()
	}()
	call.err = errGoexit
	call.err = protect(func() (err error) {
		call.out, err = o.call(o.calls, call.in)
		return err
	})
}

// nextCall returns nil to retire its caller.
func (o *asyncOperator[In, Out]) nextCall() *asyncCall[In, Out] {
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

func (o *asyncOperator[In, Out]) emitFinished() (err error) {
	defer o.ctx.conclude(&err)
	for len(o.pending) > 0 && o.pending[0].done.Load() {
		call := o.pending[0]
		o.pending[0], o.pending = nil, o.pending[1:]
		o.ctx.enterStamp(call.times, call.frame)
		o.ctx.enterOrigin(call.origin)
		if call.err == nil {
			o.out.Emit(call.out)
		} else if err := Reject(o.ctx, call.in, call.err); err != nil {
			return err
		}
	}
	return nil
}

func (o *asyncOperator[In, Out]) Advance(watermark Time) (Time, error) {
	o.input = watermark
	err := o.emitFinished()
	if len(o.pending) > 0 {
		watermark = o.pending[0].hold
	}
	o.ctx.watermark = watermark
	return watermark, err
}

// Saturated leaves room for several rounds of calls, so that one slow call does not idle the rest.
func (o *asyncOperator[In, Out]) Saturated() bool {
	return len(o.pending) >= max(4*cap(o.permits), driver.DefaultBatchSize)
}

func (o *asyncOperator[In, Out]) Flush() error {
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

func (o *asyncOperator[In, Out]) Close() error {
	o.cancel()
	o.group.Wait()
	return nil
}
