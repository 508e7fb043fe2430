package table

import (
	"reflect"
	"time"

	"github.com/penstock-go/penstock/internal/engine/relation"
	"github.com/penstock-go/penstock/sdk"
)

// Take keeps the first n values that each key of an append-only table gets: those of earlier ticks, and
// within a tick the least by compare, which may be nil, and then those that came first. The result is append-only,
// and only a count is stored for each key.
func Take[K, V any](t Table[sdk.KV[K, V]], n int, compare func(a, b V) int, opts ...sdk.Option) Table[sdk.KV[K, V]] {
	return Table[sdk.KV[K, V]](relation.Take(checked(t), n, orderOf(compare), opts))
}

// Earliest keeps the first value of each key of an append-only table, by the time that at gives it and then
// in the order of the source. It is added in the tick that holds that time, so the result is append-only, unlike that of
// [First]. A row that comes after that tick is late only if its key has put out a later one: see [LateRows].
func Earliest[K, V any](t Table[sdk.KV[K, V]], at func(V) time.Time, opts ...sdk.Option) Table[sdk.KV[K, V]] {
	return Table[sdk.KV[K, V]](relation.Earliest(checked(t), relation.NewFunc(at), reflect.TypeFor[Change[sdk.KV[K, V]]](), opts))
}
