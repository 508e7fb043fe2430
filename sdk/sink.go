package sdk

import (
	"context"
	"reflect"
	"time"

	"github.com/penstock-go/penstock/internal/engine/batch"
	"github.com/penstock-go/penstock/internal/engine/graph"
	"github.com/penstock-go/penstock/internal/engine/mem"
	"github.com/penstock-go/penstock/internal/engine/sink"
)

// Part is a piece of a sink's output that is committed as one. It follows from the data alone, so a
// retry makes the same parts again. Bounded input has one part for each window, or one in all.
type Part struct {
	// Window is that of the elements.
	Window Window
	// Timing tells a window's early and late output from the rest. It is OnTime in the global window.
	Timing Timing
	// Until is the watermark at which the part is complete: the end of its window or of its stretch
	// of due time, or MaxTime for bounded input without windows.
	Until Time
}

// Sink describes output that is written in two phases. Writers prepare their share of a part where no
// reader looks, and return a receipt of type R. Commit then makes the part visible.
type Sink[T, R any] struct {
	// Open returns a writer for a share of a part. A part may have many, also in one task.
	// runID is unique to the run, and safe in a file name.
	Open func(ctx context.Context, runID string, part Part) (Writer[T, R], error)
	// Commit gets all the receipts of a part, in no order. It must be safe to repeat, with the same
	// receipts or with others for the same rows. Bounded input without windows is committed even if it
	// is empty. Parts may be committed in any order.
	// If Commit is nil, what writers write counts at once, and may be written again after a failure.
	Commit func(ctx context.Context, part Part, receipts []R) error
	// Discard, if set, removes what a run that has ended prepared and did not commit.
	Discard func(ctx context.Context, runID string) error
	// Interval is the stretch of due time that one part of a stream covers, where no window end
	// completes it. The default is the pipeline's tick, and math.MaxInt64 lasts until the stream ends.
	Interval time.Duration
}

// Writer writes one share of a part. Exactly one of Prepare and Abort ends it.
type Writer[T, R any] interface {
	// Write must not keep or change the slice.
	Write(ctx context.Context, rows []T) error
	// Prepare makes what was written durable, and releases the writer even if it fails.
	Prepare(ctx context.Context) (R, error)
	Abort()
}

// Write sends a collection to a sink.
func Write[T, R any](in PCollection[T], to Sink[T, R], opts ...Option) {
	plain := sink.Sink{Receipt: reflect.TypeFor[R](), Discard: to.Discard, Interval: to.Interval}
	if to.Open != nil {
		plain.Open = func(ctx context.Context, runID string, part sink.Part) (*sink.Writer, error) {
			writer, err := to.Open(ctx, runID, Part(part))
			if err != nil {
				return nil, err
			}
			return &sink.Writer{
				Write: func(ctx context.Context, rows *batch.Batch, start, end int) error {
					return writer.Write(ctx, (*rows.Typed().(*[]T))[start:end])
				},
				Prepare: func(ctx context.Context, receipt mem.Pointer) (err error) {
					*(*R)(receipt), err = writer.Prepare(ctx)
					return err
				},
				Abort: writer.Abort,
			}, nil
		}
	}
	if to.Commit != nil {
		plain.Commit = func(ctx context.Context, part sink.Part, receipts *mem.Slice) error {
			return to.Commit(ctx, Part(part), *(*[]R)(mem.Pointer(receipts)))
		}
	}
	sink.Write(graph.Input[T](in), plain, opts)
}
