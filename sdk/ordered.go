package sdk

import (
	"context"
	"time"

	"github.com/penstock-go/penstock/internal/engine/graph"
	"github.com/penstock-go/penstock/internal/engine/mem"
	"github.com/penstock-go/penstock/internal/engine/sink"
)

// OrderedSink describes output to a system that has transactions and no way to prepare one, such as a
// database or a log. The rows wait in the job's state until the watermark has passed their tick.
type OrderedSink[T any] struct {
	// Commit writes the rows of one or more whole ticks, which are in order of tick. It is called for one turn
	// at a time, in order, and where there are checkpoints, once one holds the turn. It may be called again
	// with the same turns after a failure: see [Turn.Mark]. It must not change the rows.
	// Bounded input is one tick, and a tick must fit in memory.
	Commit func(ctx context.Context, turn Turn, rows []T) error
	// Interval is the event time between turns, rounded up to whole ticks. The default is one tick.
	Interval time.Duration
	// Progress asks for turns as the watermark passes intervals, even if they have no rows.
	Progress bool
}

// WriteOrdered sends a collection to a sink through one task.
func WriteOrdered[T any](in PCollection[T], to OrderedSink[T], opts ...Option) {
	plain := sink.Ordered{Interval: to.Interval, Progress: to.Progress}
	if to.Commit != nil {
		plain.Commit = func(ctx context.Context, txn *sink.Transaction) error {
			return to.Commit(ctx, Turn{txn.Until, txn.Job, txn.First, txn.Run, txn.Number}, *(*[]T)(mem.Pointer(&txn.Rows)))
		}
	}
	sink.WriteOrdered(graph.Input[T](in), plain, opts)
}
