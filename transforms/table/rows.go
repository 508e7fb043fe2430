package table

import (
	"reflect"

	"github.com/penstock-go/penstock/internal/engine/batch"
	"github.com/penstock-go/penstock/internal/engine/mem"
	"github.com/penstock-go/penstock/internal/engine/op"
	"github.com/penstock-go/penstock/internal/engine/relation"
	"github.com/penstock-go/penstock/sdk"
)

// Map applies fn to each row. The result has no key: see [MapValues] and [WithKey].
func Map[In, Out any](t Table[In], fn func(In) Out, opts ...sdk.Option) Table[Out] {
	return Table[Out](relation.Map(checked(t), reflect.TypeFor[change[Out]](), "Map", opts, func(ctx *op.Context, in, made mem.Pointer) {
		results := *(*[]change[Out])(made)
		for i, c := range *(*[]change[In])(in) {
			if ctx.Stopping(i) {
				return
			}
			results[i] = change[Out]{fn(c.Row), c.Weight}
		}
	}))
}

// TryMap is [Map] for a function that can fail. An error fails the run, unless sdk.DeadLetters are among
// the options. Those get the row when it is inserted; its deletion then changes nothing.
func TryMap[In, Out any](t Table[In], fn func(In) (Out, error), opts ...sdk.Option) Table[Out] {
	return Table[Out](relation.Transform(checked(t), reflect.TypeFor[change[Out]](), "TryMap", opts, func(ctx *op.Context, in *batch.Batch, out *op.Outlet) error {
		results := (*[]change[Out])(out.Slice())
		for i, c := range *(*[]change[In])(mem.Pointer(in.Slice())) {
			if ctx.Stopping(i) {
				return ctx.Err()
			}
			ctx.Select(i)
			if row, err := fn(c.Row); err == nil {
				*results = append(*results, change[Out]{row, c.Weight})
				out.Inherit()
			} else if err := relation.RejectCopies(ctx, in, i, err); err != nil {
				return err
			}
		}
		return nil
	}))
}

// MapValues applies fn to the value of each pair, and keeps the table's key.
func MapValues[K, In, Out any](t Table[sdk.KV[K, In]], fn func(In) Out, opts ...sdk.Option) Table[sdk.KV[K, Out]] {
	type row = sdk.KV[K, Out]
	return Table[row](relation.Map(checked(t), reflect.TypeFor[change[row]](), "MapValues", opts, func(ctx *op.Context, in, made mem.Pointer) {
		results := *(*[]change[row])(made)
		for i, c := range *(*[]change[sdk.KV[K, In]])(in) {
			if ctx.Stopping(i) {
				return
			}
			results[i] = change[row]{row{Key: c.Row.Key, Value: fn(c.Row.Value)}, c.Weight}
		}
	}).WithKey(relation.Table(t).Traits().Keyed))
}

// KeyBy pairs each row with a key to join or rank it by, which need not be unique.
func KeyBy[K, T any](t Table[T], key func(T) K, opts ...sdk.Option) Table[sdk.KV[K, T]] {
	type row = sdk.KV[K, T]
	return Table[row](relation.Map(checked(t), reflect.TypeFor[change[row]](), "KeyBy", opts, func(ctx *op.Context, in, made mem.Pointer) {
		results := *(*[]change[row])(made)
		for i, c := range *(*[]change[T])(in) {
			if ctx.Stopping(i) {
				return
			}
			results[i] = change[row]{row{Key: key(c.Row), Value: c.Row}, c.Weight}
		}
	}))
}

// AssumeKey is [KeyBy] for a key that follows from the query, such as the columns that it groups by. The
// result has a key at no cost, since nothing checks that it is unique; [WithKey] does.
func AssumeKey[K, T any](t Table[T], key func(T) K, opts ...sdk.Option) Table[sdk.KV[K, T]] {
	return Table[sdk.KV[K, T]](relation.Table(KeyBy(t, key, opts...)).WithKey(true))
}

// Values returns the value of each pair.
func Values[K, V any](t Table[sdk.KV[K, V]], opts ...sdk.Option) Table[V] {
	return Table[V](relation.Values(checked(t), reflect.TypeFor[change[V]](), opts))
}

// Filter keeps the rows that keep accepts, and the table's key.
//
//go:noinline
func Filter[T any](t Table[T], keep func(T) bool, opts ...sdk.Option) Table[T] {
	return Table[T](relation.Filter(checked(t), opts, func(ctx *op.Context, in mem.Pointer, kept []int32) []int32 {
		for i, c := range *(*[]change[T])(in) {
			if ctx.Stopping(i) {
				break
			}
			if keep(c.Row) {
				kept = append(kept, int32(i))
			}
		}
		return kept
	}))
}

// FlatMap replaces each row by those that fn returns for it.
func FlatMap[In, Out any](t Table[In], fn func(In) []Out, opts ...sdk.Option) Table[Out] {
	return Table[Out](relation.Transform(checked(t), reflect.TypeFor[change[Out]](), "FlatMap", opts, func(ctx *op.Context, in *batch.Batch, out *op.Outlet) error {
		results := (*[]change[Out])(out.Slice())
		for i, c := range *(*[]change[In])(mem.Pointer(in.Slice())) {
			if ctx.Stopping(i) {
				return ctx.Err()
			}
			ctx.Select(i)
			for _, row := range fn(c.Row) {
				*results = append(*results, change[Out]{row, c.Weight})
				out.Inherit()
			}
		}
		return nil
	}))
}

// UnionAll returns the rows of all the tables, each as often as they have it between them.
func UnionAll[T any](first Table[T], others ...Table[T]) Table[T] {
	all := []relation.Table{checked(first)}
	for _, t := range others {
		all = append(all, checked(t))
	}
	return Table[T](relation.UnionAll(all...))
}
