package table

import (
	"reflect"

	"github.com/penstock-go/penstock/internal/engine/mem"
	"github.com/penstock-go/penstock/internal/engine/relation"
	"github.com/penstock-go/penstock/sdk"
	"github.com/penstock-go/penstock/transforms"
)

// On gives a join a condition that partners must meet beside having equal keys.
func On[L, R any](match func(L, R) bool) sdk.Option {
	on := relation.On{Left: reflect.TypeFor[L](), Right: reflect.TypeFor[R]()}
	if match != nil {
		on.Match = func(left, right mem.Pointer) bool { return match(*(*L)(left), *(*R)(right)) }
	}
	return on
}

// Join pairs each left value with each right value of its key. Like the other joins, it takes [On] as
// an option, and the result has a key if both tables do. A stream's rows that meet a bounded table are not stored.
func Join[K, L, R any](left Table[sdk.KV[K, L]], right Table[sdk.KV[K, R]], opts ...sdk.Option) Table[sdk.KV[K, transforms.Joined[L, R]]] {
	type row = sdk.KV[K, transforms.Joined[L, R]]
	return Table[row](relation.Join(checked(left), checked(right), relation.Inner.Shape(reflect.TypeFor[change[row]]()), opts))
}

// LeftJoin is [Join] that also has each left value while it has no partner.
func LeftJoin[K, L, R any](left Table[sdk.KV[K, L]], right Table[sdk.KV[K, R]], opts ...sdk.Option) Table[sdk.KV[K, transforms.Joined[L, transforms.Optional[R]]]] {
	type row = sdk.KV[K, transforms.Joined[L, transforms.Optional[R]]]
	return Table[row](relation.Join(checked(left), checked(right), relation.LeftOuter.Shape(reflect.TypeFor[change[row]]()), opts))
}

// RightJoin is [Join] that also has each right value while it has no partner.
func RightJoin[K, L, R any](left Table[sdk.KV[K, L]], right Table[sdk.KV[K, R]], opts ...sdk.Option) Table[sdk.KV[K, transforms.Joined[transforms.Optional[L], R]]] {
	type row = sdk.KV[K, transforms.Joined[transforms.Optional[L], R]]
	return Table[row](relation.Join(checked(left), checked(right), relation.RightOuter.Shape(reflect.TypeFor[change[row]]()), opts))
}

// FullJoin is [Join] that also has each value of either side while it has no partner. With [On] the
// result has no key, since two values of one key may both be alone.
func FullJoin[K, L, R any](left Table[sdk.KV[K, L]], right Table[sdk.KV[K, R]], opts ...sdk.Option) Table[sdk.KV[K, transforms.Joined[transforms.Optional[L], transforms.Optional[R]]]] {
	type row = sdk.KV[K, transforms.Joined[transforms.Optional[L], transforms.Optional[R]]]
	return Table[row](relation.Join(checked(left), checked(right), relation.FullOuter.Shape(reflect.TypeFor[change[row]]()), opts))
}

// SemiJoin keeps the left rows that have a partner, and the left table's key.
func SemiJoin[K, L, R any](left Table[sdk.KV[K, L]], right Table[sdk.KV[K, R]], opts ...sdk.Option) Table[sdk.KV[K, L]] {
	return Table[sdk.KV[K, L]](relation.SemiJoin(checked(left), checked(right), opts))
}

// AntiJoin keeps the left rows that have no partner, and the left table's key.
func AntiJoin[K, L, R any](left Table[sdk.KV[K, L]], right Table[sdk.KV[K, R]], opts ...sdk.Option) Table[sdk.KV[K, L]] {
	return Table[sdk.KV[K, L]](relation.AntiJoin(checked(left), checked(right), opts))
}

// JoinShape says which rows [JoinInto] has, and makes them. A nil function stands for none of its kind.
type JoinShape[L, R, Out any] struct {
	Pair func(L, R) Out
	// Left and Right make the row for a value that has no partner.
	Left  func(L) Out
	Right func(R) Out
}

// JoinInto is any of the joins, with rows of the caller's making.
func JoinInto[K, L, R, Out any](left Table[sdk.KV[K, L]], right Table[sdk.KV[K, R]], shape JoinShape[L, R, Out], opts ...sdk.Option) Table[sdk.KV[K, Out]] {
	plain := relation.Shape{Out: reflect.TypeFor[change[sdk.KV[K, Out]]]()}
	if shape.Pair != nil {
		plain.Pair = func(out, l, r mem.Pointer) { *(*Out)(out) = shape.Pair(*(*L)(l), *(*R)(r)) }
	}
	if shape.Left != nil {
		plain.Left = func(out, l mem.Pointer) { *(*Out)(out) = shape.Left(*(*L)(l)) }
	}
	if shape.Right != nil {
		plain.Right = func(out, r mem.Pointer) { *(*Out)(out) = shape.Right(*(*R)(r)) }
	}
	return Table[sdk.KV[K, Out]](relation.Join(checked(left), checked(right), plain, opts))
}
