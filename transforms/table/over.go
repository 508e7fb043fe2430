package table

import (
	"reflect"
	"time"

	"github.com/penstock-go/penstock/internal/engine/relation"
	"github.com/penstock-go/penstock/sdk"
)

// Frame says which of a key's rows, in order of time, [Over] aggregates for each.
type Frame struct{ frame relation.Frame }

// Running is all rows up to a row's time, those of that very time included.
func Running() Frame { return Frame{} }

// RunningRows is a row and all before it. Rows of one time are in the order of their source.
func RunningRows() Frame { return Frame{relation.Frame{ByRows: true}} }

// Preceding is the rows from d before a row's time up to that time, both included.
func Preceding(d time.Duration) Frame {
	return Frame{relation.Frame{Limited: true, Limit: d.Milliseconds()}}
}

// PrecedingRows is a row and the n before it.
func PrecedingRows(n int) Frame {
	return Frame{relation.Frame{ByRows: true, Limited: true, Limit: int64(n)}}
}

// Over pairs each value of an append-only table with the aggregate of its frame, in the tick that holds
// its time. The result is append-only. A row that comes after that tick is late only if it belongs in a frame that its key has
// put out already: see [LateRows]. [Preceding] forgets a key that has had no row for 1.5 times the frame's length, so a row
// that is over half of that length behind counts in sdk.MetricExpiredWindows.
// In a limited frame, a [Combine] that cannot subtract folds the whole frame again for each row.
func Over[K, V, A, R any](t Table[sdk.KV[K, V]], at func(V) time.Time, frame Frame, aggregator Aggregator[V, A, R], opts ...sdk.Option) Table[sdk.KV[K, Pair[V, R]]] {
	out, late := reflect.TypeFor[change[sdk.KV[K, Pair[V, R]]]](), reflect.TypeFor[Change[sdk.KV[K, V]]]()
	return Table[sdk.KV[K, Pair[V, R]]](relation.Over(checked(t), relation.NewFunc(at), frame.frame, relation.Aggregator(aggregator), out, late, opts))
}
