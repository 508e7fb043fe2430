package route

import (
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/penstock-go/penstock/internal/engine/graph"
	"github.com/penstock-go/penstock/internal/engine/intervaljoin"
	"github.com/penstock-go/penstock/internal/engine/lineage"
	"github.com/penstock-go/penstock/internal/engine/op"
	"github.com/penstock-go/penstock/sdk"
	"github.com/penstock-go/penstock/transforms"
)

// AllowedLateness makes [IntervalJoin] keep each row d longer, so that rows up to d behind the watermark miss no partner.
// It is the same option as window.AllowedLateness and table.AllowedLateness.
func AllowedLateness(d time.Duration) sdk.Option { return op.AllowedLateness(d) }

// LateRows sends the rows of the left input that are too late for [IntervalJoin] to an output, which has the type of that input.
// It is the same option as window.LateRows and table.LateRows.
func LateRows[T any](output *sdk.Output[T]) sdk.Option {
	return op.LateRows{Output: (*op.Output)(output)}
}

// LateRightRows is [LateRows] for the right input. It is the same option as table.LateRightRows.
func LateRightRows[T any](output *sdk.Output[T]) sdk.Option {
	return op.LateRightRows{Output: (*op.Output)(output)}
}

// IntervalJoin pairs each left value with the right values of its key whose event times are from lower
// to upper after its own, both included. Either may be negative. A pair comes as soon as both rows have,
// with the later of their times, and a row is kept only while a partner can still come.
//
// A row that is behind the watermark by more than the [AllowedLateness] meets the partners that are still kept. If others
// may have gone, it counts in sdk.MetricExpiredWindows or, if it meets none, in sdk.MetricLateRows, and is then offered
// by [LateRows] or [LateRightRows]. Neither input may be windowed.
func IntervalJoin[K, L, R any](left sdk.PCollection[sdk.KV[K, L]], right sdk.PCollection[sdk.KV[K, R]], lower, upper time.Duration, opts ...sdk.Option) sdk.PCollection[sdk.KV[K, transforms.Joined[L, R]]] {
	p := left.Pipeline()
	opts, leave := p.Composite("IntervalJoin", append(slices.Clip(opts), sdk.StateMeaning(fmt.Sprintf("from %v to %v", lower, upper))))
	defer leave()
	refuseWindows(p, graph.Collection(left).Windows(), graph.Collection(right).Windows())
	lateness, _, opts := op.TakeAllowedLateness((*graph.Pipeline)(p), opts)
	lateLefts, opts := op.TakeLateRows((*graph.Pipeline)(p), graph.Collection(left).Elem(), opts)
	lateRights, opts := op.TakeLateRightRows((*graph.Pipeline)(p), graph.Collection(right).Elem(), opts)
	judge := sdk.NewLateness(p, lateness > 0 || lateLefts != nil || lateRights != nil)
	opts = append(opts, judge)
	if lateLefts != nil {
		opts = append(opts, lateLefts)
	}
	if lateRights != nil {
		opts = append(opts, lateRights)
	}
	bounded := left.Bounded() && right.Bounded()
	return intervaljoin.Join(timed(left, bounded, "LeftOnTime"), timed(right, bounded, "RightOnTime"),
		intervaljoin.Spec[K, L, R, transforms.Joined[L, R]]{
			Lower: lower, Upper: upper,
			LastDue:  func(t sdk.Time) sdk.Time { return min(t.Add(lateness), sdk.MaxTime) },
			Pair:     func(l L, r R) transforms.Joined[L, R] { return transforms.Joined[L, R]{Left: l, Right: r} },
			LateLeft: reportLate(judge, (*sdk.Output[sdk.KV[K, L]])(lateLefts)), LateRight: reportLate(judge, (*sdk.Output[sdk.KV[K, R]])(lateRights)),
		}, opts...)
}

// timed fails on an element that has no event time. In a bounded join, it makes each due at that time, so that none is late.
func timed[T any](in sdk.PCollection[T], bounded bool, name string) sdk.PCollection[T] {
	lineage.NeedTimes(graph.Collection(in), "an interval join")
	return sdk.ParDo(in, func(ctx *sdk.Context, v T, out *sdk.Emitter[T]) error {
		switch {
		case ctx.Time() == sdk.MinTime:
			return errors.New("an element has no event time to be joined by; give the source sdk.EventTime, or use transforms.WithEventTime")
		case bounded:
			out.EmitAt(v, ctx.Time())
		default:
			out.Emit(v)
		}
		return nil
	}, sdk.Named(name))
}

func reportLate[K, V any](judge *sdk.Lateness, output *sdk.Output[sdk.KV[K, V]]) func(*sdk.Context, intervaljoin.Late[K, V]) {
	return func(ctx *sdk.Context, late intervaljoin.Late[K, V]) {
		if late.Used {
			judge.Missed(ctx, 1)
			return
		}
		judge.SetAside(ctx, 1)
		if output != nil {
			output.Emitter(ctx).EmitAt(sdk.KV[K, V]{Key: late.Key, Value: late.Row}, late.Time)
		}
	}
}
