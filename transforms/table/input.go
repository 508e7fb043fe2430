package table

import (
	"reflect"
	"time"

	"github.com/penstock-go/penstock/internal/engine/graph"
	"github.com/penstock-go/penstock/internal/engine/relation"
	"github.com/penstock-go/penstock/sdk"
)

// FromStream returns the append-only table of all the elements of a collection, bounded or not.
// Their windows are ignored.
func FromStream[T any](in sdk.PCollection[T], opts ...sdk.Option) Table[T] {
	return Table[T](relation.FromStream(graph.Input[T](in), reflect.TypeFor[change[T]](), opts))
}

// Retention makes an updating input delete and forget a row d after the tick in which it was last inserted
// or updated, and forget a deletion after as long. See also [Retain].
func Retention(d time.Duration) sdk.Option { return relation.Retention(d) }

// Retain deletes each row in the tick that holds its time plus d, which bounds the state of the queries
// that follow. A row that comes in that tick or later never enters, and is late: see [LateRows].
// When a stream ends, time runs out and every row is deleted; a drain deletes none. A bounded table stays as it is.
func Retain[T any](t Table[T], at func(T) time.Time, d time.Duration, opts ...sdk.Option) Table[T] {
	return Table[T](relation.Retain(checked(t), relation.NewFunc(at), d, reflect.TypeFor[Change[T]](), opts))
}

// FromRetractions returns the table that a stream of inserts and deletes describes. Their order within a
// tick does not matter. A delete that finds no row by the end of its tick changes nothing: it counts in
// sdk.MetricUnmatchedDeletes, and goes to the sdk.DeadLetters if they are among the options. It also takes [Retention].
func FromRetractions[T any](in sdk.PCollection[Change[T]], opts ...sdk.Option) Table[T] {
	return Table[T](relation.FromRetractions(graph.Input[Change[T]](in), reflect.TypeFor[change[T]](), opts))
}
