package sdk

import (
	"reflect"
	"time"

	"github.com/penstock-go/penstock/internal/engine/mem"
	"github.com/penstock-go/penstock/internal/engine/source"
	"github.com/penstock-go/penstock/sdk/driver"
)

const (
	// DefaultIdleAfter is how long a split that has caught up may stay quiet before it is idle, where the clock
	// may move the watermark and [IdleAfter] is not given.
	DefaultIdleAfter = source.DefaultIdleAfter
	// MaxFuture is how far ahead of the clock a stream's record may be dated. One beyond it does not
	// move the watermark, counts in MetricFutureRows, and goes to the dead letters if there are any.
	MaxFuture = source.MaxFuture
)

// EventTime tells a source when each record happened. In a stream, a split's watermark follows the
// greatest time that it has seen, less disorder; a record behind that is due at the watermark. A leap of
// over an hour counts only once later records confirm it.
// Without it a stream's event time is the time of arrival.
//
//go:noinline
func EventTime[T any](of func(T) time.Time, disorder time.Duration) Option {
	option := &source.EventTime{Record: reflect.TypeFor[T](), Disorder: disorder, Func: of}
	if of != nil {
		option.Each = func(times []driver.Times, records mem.View) {
			for i := range times {
				times[i].Event = TimeOf(of(*(*T)(records.At(i))))
			}
		}
	}
	return option
}

// TakeEventTime is for a connector that wraps its records, and so applies [EventTime] itself. It returns that
// option's arguments, with a nil function if there is none, and the other options.
func TakeEventTime[T any](p *Pipeline, opts []Option) (of func(T) time.Time, disorder time.Duration, rest []Option) {
	option, rest := source.TakeEventTime(p.engine(), reflect.TypeFor[T](), opts)
	if option == nil {
		return nil, 0, rest
	}
	return option.Func.(func(T) time.Time), option.Disorder, rest
}

// IdleAfter sets how long a split of a stream that has caught up may stay quiet before it stops holding
// the watermark back. When all are idle, the watermark runs on at the clock's pace, so records that
// a producer has held up for longer than d can be late. A negative d means never.
//
// Without it, a stream that a later step can find late waits for its records: the clock never moves its watermark, and a
// quiet split is passed over only after others have been busy for a minute. Any other stream has [DefaultIdleAfter].
func IdleAfter(d time.Duration) Option { return source.IdleAfter(d) }

// IdleToClock is for a live stream that is mostly quiet, such as rules or a slowly changing table. When all
// its splits are idle, its watermark moves up to the clock, less its disorder. Without it the watermark waits
// for the next record, or runs on from the last, and holds back every stream that this one meets.
func IdleToClock() Option { return source.IdleToClock{} }

// AcknowledgeEarly lets a job without checkpoints acknowledge a stream while its rows are still in the job, as in
// an open window. A crash or a stop then loses those rows. With checkpoints the option changes nothing.
func AcknowledgeEarly() Option { return source.AcknowledgeEarly{} }
