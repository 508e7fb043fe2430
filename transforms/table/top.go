package table

import (
	"reflect"

	"github.com/penstock-go/penstock/internal/engine/mem"
	"github.com/penstock-go/penstock/internal/engine/relation"
	"github.com/penstock-go/penstock/sdk"
)

// Top keeps the n greatest values of each key by compare. Of values that compare equal, the one that sorts
// first as a key goes first, so the result is the same in every run; but with one place, and rows that only append, the one
// that came first. Over append-only rows it stores n values for each key, and otherwise all.
// For the least values, swap the arguments of compare.
func Top[K, V any](t Table[sdk.KV[K, V]], n int, compare func(a, b V) int, opts ...sdk.Option) Table[sdk.KV[K, V]] {
	return Table[sdk.KV[K, V]](relation.Top(checked(t), n, orderOf(compare), opts))
}

// Last keeps the greatest value of each key by compare, such as the latest. Of values that compare equal
// it keeps the last to come, if the table is append-only or bounded. The result has a key.
func Last[K, V any](t Table[sdk.KV[K, V]], compare func(a, b V) int, opts ...sdk.Option) Table[sdk.KV[K, V]] {
	return Table[sdk.KV[K, V]](relation.Last(checked(t), orderOf(compare), opts))
}

// First keeps the least value of each key by compare. Of values that compare equal it keeps the first
// to come, if the table is append-only or bounded. The result has a key.
func First[K, V any](t Table[sdk.KV[K, V]], compare func(a, b V) int, opts ...sdk.Option) Table[sdk.KV[K, V]] {
	return Table[sdk.KV[K, V]](relation.First(checked(t), orderOf(compare), opts))
}

// Place is a rank, from 1, among the values of a key.
type Place[K any] struct {
	Key  K
	Rank int
}

// Rank is [Top] with each value under its place, which is the result's key. A value that moves up
// updates every place that it passes, and a tick visits the places from its first change on.
func Rank[K, V any](t Table[sdk.KV[K, V]], n int, compare func(a, b V) int, opts ...sdk.Option) Table[sdk.KV[Place[K], V]] {
	type row = sdk.KV[Place[K], V]
	return Table[row](relation.Rank(checked(t), reflect.TypeFor[change[row]](), n, orderOf(compare), opts))
}

// orderOf returns compare for values that are given by pointer, or nil if it is nil.
//
//go:noinline
func orderOf[V any](compare func(a, b V) int) relation.Order {
	if compare == nil {
		return nil
	}
	return func(a, b mem.Pointer) int { return compare(*(*V)(a), *(*V)(b)) }
}
