package table

import (
	"reflect"

	"github.com/penstock-go/penstock/internal/engine/graph"
	"github.com/penstock-go/penstock/internal/engine/relation"
	"github.com/penstock-go/penstock/sdk"
)

// FromUpserts returns the table that has the latest row of each key, by [Upsert.Version]. Upserts may come
// in any order, and more than once. The delete of a key that has never had a row counts in
// sdk.MetricUnmatchedDeletes, and goes to the sdk.DeadLetters if they are among the options. It also takes [Retention].
//
// Upserts that were made from batches have lost their order, so two of a key and tick that differ and have one version fail the run.
func FromUpserts[K, T any](in sdk.PCollection[Upsert[K, T]], opts ...sdk.Option) Table[sdk.KV[K, T]] {
	return Table[sdk.KV[K, T]](relation.FromUpserts(graph.Input[Upsert[K, T]](in), reflect.TypeFor[change[sdk.KV[K, T]]](), opts))
}

// WithKey pairs each row with a key that the caller knows to be unique, such as an order's id after a
// join, so that the table can become upserts. If a key has two rows at the end of a tick, the run fails.
func WithKey[K, T any](t Table[T], key func(T) K, opts ...sdk.Option) Table[sdk.KV[K, T]] {
	opts, leave := relation.Table(t).Pipeline().Composite("WithKey", opts)
	defer leave()
	return Table[sdk.KV[K, T]](relation.CheckKey(relation.Table(KeyBy(t, key)), opts))
}
