package table

import (
	"github.com/penstock-go/penstock/sdk"
	"github.com/penstock-go/penstock/sdk/driver"
	"github.com/penstock-go/penstock/transforms"
)

// Map applies fn to each row. The result has no key: see [MapValues] and [WithKey].
func Map[In, Out any](t Table[In], fn func(In) Out, opts ...sdk.Option) Table[Out] {
	changes := transforms.Map(t.changes, func(c change[In]) change[Out] { return change[Out]{fn(c.Row), c.Weight} }, opts...)
	return Table[Out]{changes: changes, appendOnly: t.appendOnly, endless: t.endless}
}

// TryMap is [Map] for a function that can fail. An error fails the run, unless sdk.DeadLetters are among
// the options. Those get the row when it is inserted; its deletion then changes nothing.
func TryMap[In, Out any](t Table[In], fn func(In) (Out, error), opts ...sdk.Option) Table[Out] {
	dead, _ := sdk.TakeOption[*sdk.DeadLetters](opts, nil)
	changes := sdk.ParDo(t.changes, func(ctx *sdk.Context, c change[In], out *sdk.Emitter[change[Out]]) error {
		row, err := fn(c.Row)
		if err == nil {
			out.Emit(change[Out]{row, c.Weight})
		}
		if dead == nil || driver.IsTransient(err) {
			return err
		}
		for n := c.Weight; n > 0 && err != nil; n-- {
			if err := sdk.Reject(ctx, c.Row, err); err != nil {
				return err
			}
		}
		return nil
	}, withKind(opts, "TryMap")...)
	return Table[Out]{changes: changes, appendOnly: t.appendOnly, endless: t.endless}
}

// MapValues applies fn to the value of each pair, and keeps the table's key.
func MapValues[K, In, Out any](t Table[sdk.KV[K, In]], fn func(In) Out, opts ...sdk.Option) Table[sdk.KV[K, Out]] {
	mapped := Map(t, func(row sdk.KV[K, In]) sdk.KV[K, Out] {
		return sdk.KV[K, Out]{Key: row.Key, Value: fn(row.Value)}
	}, withKind(opts, "MapValues")...)
	mapped.key = keyIf[K, Out](t.Pipeline(), t.HasKey())
	return mapped
}

// KeyBy pairs each row with a key to join or rank it by, which need not be unique.
func KeyBy[K, T any](t Table[T], key func(T) K, opts ...sdk.Option) Table[sdk.KV[K, T]] {
	return Map(t, func(row T) sdk.KV[K, T] { return sdk.KV[K, T]{Key: key(row), Value: row} }, withKind(opts, "KeyBy")...)
}

// AssumeKey is [KeyBy] for a key that follows from the query, such as the columns that it groups by. The
// result has a key at no cost, since nothing checks that it is unique; [WithKey] does.
func AssumeKey[K, T any](t Table[T], key func(T) K, opts ...sdk.Option) Table[sdk.KV[K, T]] {
	keyed := KeyBy(t, key, opts...)
	keyed.key = keyIf[K, T](t.Pipeline(), true)
	return keyed
}

// Values returns the value of each pair.
func Values[K, V any](t Table[sdk.KV[K, V]], opts ...sdk.Option) Table[V] {
	return Map(t, func(row sdk.KV[K, V]) V { return row.Value }, withKind(opts, "Values")...)
}

// Filter keeps the rows that keep accepts, and the table's key.
func Filter[T any](t Table[T], keep func(T) bool, opts ...sdk.Option) Table[T] {
	t.changes = transforms.Filter(t.changes, func(c change[T]) bool { return keep(c.Row) }, opts...)
	return t
}

// FlatMap replaces each row by those that fn returns for it.
func FlatMap[In, Out any](t Table[In], fn func(In) []Out, opts ...sdk.Option) Table[Out] {
	changes := sdk.ParDo(t.changes, func(_ *sdk.Context, c change[In], out *sdk.Emitter[change[Out]]) error {
		for _, row := range fn(c.Row) {
			out.Emit(change[Out]{row, c.Weight})
		}
		return nil
	}, withKind(opts, "FlatMap")...)
	return Table[Out]{changes: changes, appendOnly: t.appendOnly, endless: t.endless}
}

// UnionAll returns the rows of all the tables, each as often as they have it between them.
func UnionAll[T any](first Table[T], others ...Table[T]) Table[T] {
	union, parts := Table[T]{appendOnly: first.appendOnly, endless: first.endless}, []sdk.PCollection[change[T]]{first.changes}
	for _, t := range others {
		union.appendOnly, union.endless, parts = union.appendOnly && t.appendOnly, union.endless || t.endless, append(parts, t.changes)
	}
	union.changes = sdk.Flatten(parts...)
	return union
}
