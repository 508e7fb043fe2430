package table

import (
	"reflect"

	"github.com/penstock-go/penstock/internal/engine/relation"
	"github.com/penstock-go/penstock/sdk"
)

// ToAppend returns the rows of an append-only table as they are added, each with its own event time. That of
// a joined pair is the later of its rows' times, and that of a window's result is the window's last millisecond.
// The steps downstream see the watermark move in whole ticks, so the wait for the end of a tick makes no row late.
func ToAppend[T any](t Table[T], opts ...sdk.Option) sdk.PCollection[T] {
	return sdk.PCollection[T](relation.ToAppend(checked(t), opts))
}

// InOrder makes one task put out all the changes of [ToRetractions] or [ToUpserts], by tick and then by row.
func InOrder() sdk.Option { return relation.InOrder{} }

// ToRetractions returns each tick's net changes as deletes and inserts. An update is the delete of the old
// row and then the insert of the new. A change has the last millisecond of its tick for its event time.
//
// One task puts out the changes of a key, in order. A table that has no key is put out by one task, with
// each tick's deletes before its inserts. After a further shuffle, sdk.InDueOrder restores the order.
func ToRetractions[T any](t Table[T], opts ...sdk.Option) sdk.PCollection[Change[T]] {
	return sdk.PCollection[Change[T]](relation.ToRetractions(checked(t), reflect.TypeFor[Change[T]](), opts))
}

// ToUpserts returns at most one insert, update or delete for each key and tick, with the tick's last
// millisecond for its Version. One task puts out the upserts of a key, in order. The table must have a key.
func ToUpserts[K, V any](t Table[sdk.KV[K, V]], opts ...sdk.Option) sdk.PCollection[Upsert[K, V]] {
	return sdk.PCollection[Upsert[K, V]](relation.ToUpserts(checked(t), reflect.TypeFor[Upsert[K, V]](), opts))
}

// ToSnapshots returns all the rows of a small table, sorted, for each tick that changes it.
func ToSnapshots[T any](t Table[T], opts ...sdk.Option) sdk.PCollection[[]T] {
	return sdk.PCollection[[]T](relation.ToSnapshots(checked(t), opts))
}

// ToFinal returns the rows that a table has when its input has ended. It is for bounded input and for
// streams that end, such as a replay.
func ToFinal[T any](t Table[T], opts ...sdk.Option) sdk.PCollection[T] {
	return sdk.PCollection[T](relation.ToFinal(checked(t), opts))
}
