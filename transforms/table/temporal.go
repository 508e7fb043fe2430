package table

import (
	"reflect"
	"time"

	"github.com/penstock-go/penstock/internal/engine/graph"
	"github.com/penstock-go/penstock/internal/engine/relation"
	"github.com/penstock-go/penstock/sdk"
	"github.com/penstock-go/penstock/transforms"
)

// Versions is a versioned table: for each key, the values that it has had and the time from which each held.
type Versions[K, V any] relation.Versions

// VersionsOf reads each row of an append-only table as a version of its key, which holds from the time that
// at gives it. Of two with the same time, the later to come holds.
func VersionsOf[K, V any](t Table[sdk.KV[K, V]], at func(V) time.Time, opts ...sdk.Option) Versions[K, V] {
	return Versions[K, V](relation.VersionsOf(checked(t), relation.NewFunc(at), opts))
}

// VersionsFromUpserts reads each upsert as a version that holds from its event time. From that of a delete
// on, the key has no value. Of two with the same time, [Upsert.Version] says which holds, and then the order of the source.
func VersionsFromUpserts[K, V any](in sdk.PCollection[Upsert[K, V]], opts ...sdk.Option) Versions[K, V] {
	return Versions[K, V](relation.VersionsFromUpserts(graph.Input[Upsert[K, V]](in), opts))
}

// TemporalJoin pairs each value of an append-only table with the version that its key had at the value's
// time, in the tick that holds that time. The result is append-only, so a version that comes after that tick
// serves only later rows, and counts in sdk.MetricExpiredWindows. It also takes [On].
//
// Whenever a key has a row or a version, those before its current version are dropped. A left row that comes after its
// tick gets its version if that is still kept, and is otherwise late: see [LateRows].
func TemporalJoin[K, L, R any](left Table[sdk.KV[K, L]], at func(L) time.Time, versions Versions[K, R], opts ...sdk.Option) Table[sdk.KV[K, transforms.Joined[L, R]]] {
	type row = sdk.KV[K, transforms.Joined[L, R]]
	return Table[row](relation.TemporalJoin(checked(left), relation.NewFunc(at), relation.Versions(versions), relation.Inner.Shape(reflect.TypeFor[change[row]]()),
		reflect.TypeFor[Change[sdk.KV[K, L]]](), opts))
}

// LeftTemporalJoin is [TemporalJoin] that also adds each left value that has no partner. It does so with one
// whose version may have been dropped too, and counts that in sdk.MetricExpiredWindows.
func LeftTemporalJoin[K, L, R any](left Table[sdk.KV[K, L]], at func(L) time.Time, versions Versions[K, R], opts ...sdk.Option) Table[sdk.KV[K, transforms.Joined[L, transforms.Optional[R]]]] {
	type row = sdk.KV[K, transforms.Joined[L, transforms.Optional[R]]]
	return Table[row](relation.TemporalJoin(checked(left), relation.NewFunc(at), relation.Versions(versions), relation.LeftOuter.Shape(reflect.TypeFor[change[row]]()),
		reflect.TypeFor[Change[sdk.KV[K, L]]](), opts))
}
