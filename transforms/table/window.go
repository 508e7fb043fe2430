package table

import (
	"reflect"
	"time"

	"github.com/penstock-go/penstock/internal/engine/op"
	"github.com/penstock-go/penstock/internal/engine/relation"
	"github.com/penstock-go/penstock/internal/engine/windowing"
	"github.com/penstock-go/penstock/sdk"
	"github.com/penstock-go/penstock/transforms/window"
)

// Windowed is a key within a window.
type Windowed[K any] struct {
	Window sdk.Window
	Key    K
}

// Updating makes [AggregateWindows] show each window's result from its first row on, and amend it when
// late rows come, for ever or for the [AllowedLateness].
func Updating() sdk.Option { return relation.Updating{} }

// AllowedLateness makes [Updating] windows final, and drops their state, d after they end. Their results stay.
// It is the same option as window.AllowedLateness and route.AllowedLateness.
func AllowedLateness(d time.Duration) sdk.Option { return op.AllowedLateness(d) }

// AggregateWindows returns a row for each key and window that has rows, by the time that at gives them.
// The windows are window.Fixed, Sliding, Cumulating, Days, Months or Sessions. Where they overlap, rows are
// folded by slice, and a window then costs a few merges of slices; with [Updating], each key's slice costs
// a step, and some memory, for each of its windows.
//
// A result is added once, in the tick in which its window ends, so the table is append-only; see also
// [Updating]. A change that comes after that misses the window, and one that misses all its windows is
// late: see [LateRows]. For sessions, a change is late if its row would touch a closed session, or if it
// lies in no open one and a session of its own would have closed.
func AggregateWindows[T, K, A, R any](t Table[T], key func(T) K, at func(T) time.Time, windows window.Windows, aggregator Aggregator[T, A, R], opts ...sdk.Option) Table[sdk.KV[Windowed[K], R]] {
	return Table[sdk.KV[Windowed[K], R]](windowQuery[T, K, R](t, key, at, relation.Aggregator(aggregator)).Windows(windowing.Handle(windows).Spec(), opts))
}

// AggregateInstants is [AggregateWindows] with a window for each millisecond. It serves rows that have been
// given their windows already, by the last millisecond of those: a query over the results of a windowed one.
func AggregateInstants[T, K, A, R any](t Table[T], key func(T) K, at func(T) time.Time, aggregator Aggregator[T, A, R], opts ...sdk.Option) Table[sdk.KV[Windowed[K], R]] {
	return Table[sdk.KV[Windowed[K], R]](windowQuery[T, K, R](t, key, at, relation.Aggregator(aggregator)).Instants(opts))
}

func windowQuery[T, K, R any](t Table[T], key func(T) K, at func(T) time.Time, a relation.Aggregator) relation.WindowQuery {
	return relation.WindowQuery{
		In: checked(t), Key: relation.NewFunc(key), At: relation.NewFunc(at), Aggregator: a,
		Out: reflect.TypeFor[change[sdk.KV[Windowed[K], R]]](), Late: reflect.TypeFor[Change[T]](),
	}
}
