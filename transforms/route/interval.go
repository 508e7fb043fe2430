package route

import (
	"errors"
	"fmt"
	"reflect"
	"time"

	"github.com/penstock-go/penstock/internal/engine/batch"
	"github.com/penstock-go/penstock/internal/engine/graph"
	"github.com/penstock-go/penstock/internal/engine/intervaljoin"
	"github.com/penstock-go/penstock/internal/engine/lineage"
	"github.com/penstock-go/penstock/internal/engine/mem"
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
	type row = sdk.KV[K, transforms.Joined[L, R]]
	return sdk.PCollection[row](intervalJoin(graph.Input[sdk.KV[K, L]](left), graph.Input[sdk.KV[K, R]](right), reflect.TypeFor[row](), lower, upper, opts))
}

func intervalJoin(left, right graph.Collection, out reflect.Type, lower, upper time.Duration, opts []sdk.Option) graph.Collection {
	p := left.Pipeline()
	opts, leave := p.Composite("IntervalJoin", graph.With(opts, sdk.StateMeaning(fmt.Sprintf("from %v to %v", lower, upper))))
	defer leave()
	refuseWindows((*sdk.Pipeline)(p), left.Windows(), right.Windows())
	lateness, _, opts := op.TakeAllowedLateness(p, opts)
	lateLefts, opts := op.TakeLateRows(p, left.Elem(), opts)
	lateRights, opts := op.TakeLateRightRows(p, right.Elem(), opts)
	judge := op.NewLateness(p, lateness > 0 || lateLefts != nil || lateRights != nil)
	opts = append(opts, judge)
	if lateLefts != nil {
		opts = append(opts, lateLefts)
	}
	if lateRights != nil {
		opts = append(opts, lateRights)
	}
	joined, bounded := out.Field(1).Type, left.Bounded() && right.Bounded()
	lefts, rights, rightAt := mem.LayoutOf(joined.Field(0).Type), mem.LayoutOf(joined.Field(1).Type), joined.Field(1).Offset
	return intervaljoin.Join(timed(left, bounded, "LeftOnTime"), timed(right, bounded, "RightOnTime"), out, intervaljoin.Spec{
		Lower: lower, Upper: upper,
		LastDue: func(t sdk.Time) sdk.Time { return min(t.Add(lateness), sdk.MaxTime) },
		Pair: func(out, l, r mem.Pointer) {
			lefts.Copy(out, l)
			rights.Copy(mem.Add(out, rightAt), r)
		},
		LateLeft: reportLate(judge, left.Pair(), lateLefts), LateRight: reportLate(judge, right.Pair(), lateRights),
	}, opts)
}

var errNoTime = errors.New("an element has no event time to be joined by; give the source sdk.EventTime, or use transforms.WithEventTime")

// timed fails on an element that has no event time. In a bounded join, it makes each due at that time, so that none is late.
func timed(in graph.Collection, bounded bool, name string) graph.Collection {
	lineage.NeedTimes(in, "an interval join")
	return op.EachBatch(in, in.Elem(), []sdk.Option{sdk.Named(name)}, func(ctx *op.Context, in *batch.Batch, out *op.Outlet) error {
		for i := range in.Len() {
			ctx.Select(i)
			if ctx.Time() == sdk.MinTime {
				return errNoTime
			}
			if bounded {
				out.PushCopy(in.Values().At(i))
				out.StampAt(ctx.Time())
			}
		}
		if !bounded {
			out.Forward(in)
		}
		return nil
	})
}

// reportLate returns the function that counts a late row, and sends it to an output if it was not used. output may be nil.
func reportLate(judge *op.Lateness, pair graph.Pair, output *op.Output) func(*op.Context, intervaljoin.Late) {
	return func(ctx *op.Context, late intervaljoin.Late) {
		if late.Used {
			judge.Missed(ctx, 1)
			return
		}
		judge.SetAside(ctx, 1)
		if output != nil {
			out := output.Of(ctx)
			row := out.Push()
			pair.Key.Layout().Copy(row, late.Key)
			pair.Value.Layout().Copy(pair.ValueOf(row), late.Row)
			out.StampAt(late.Time)
		}
	}
}
