package route

import (
	"time"

	"github.com/penstock-go/penstock/internal/engine/graph"
	"github.com/penstock-go/penstock/internal/engine/lineage"
	"github.com/penstock-go/penstock/sdk"
	"github.com/penstock-go/penstock/transforms"
)

// MetricDuplicates counts the elements that Deduplicate has dropped.
const MetricDuplicates = "penstock_duplicates"

// Deduplicate keeps the first element with each id, in due order, and drops those with that id that are
// due less than span after it. The id is then forgotten, so memory is bounded. An element waits until the
// watermark has passed it. The input must not be windowed; within windows, use transforms.Distinct.
func Deduplicate[T, K any](in sdk.PCollection[T], id func(T) K, span time.Duration, opts ...sdk.Option) sdk.PCollection[T] {
	p := in.Pipeline()
	opts, leave := p.Composite("Deduplicate", opts)
	defer leave()
	refuseWindows(p, graph.Collection(in).Windows())
	lineage.NeedTimes(graph.Collection(in), "Deduplicate")
	if span < time.Millisecond {
		p.Errorf("the span is %v, and must be at least 1ms", span)
	}
	dropped := sdk.NewCounter(p, MetricDuplicates)
	// The timer is all the state: an id is remembered while it has one.
	return sdk.Keyed(transforms.KeyBy(in, id),
		func(ctx *sdk.Context, key *sdk.Key[K, struct{}], v T, out *sdk.Emitter[T]) error {
			if _, seen := key.Timer(0); seen {
				dropped.Add(ctx, 1)
				return nil
			}
			key.SetTimer(0, min(ctx.Due().Add(span)-1, sdk.MaxTime))
			out.Emit(v)
			return nil
		},
		func(*sdk.Context, *sdk.Key[K, struct{}], sdk.Timer, *sdk.Emitter[T]) error { return nil },
		append(opts, sdk.Named("First"), sdk.InDueOrder())...)
}
