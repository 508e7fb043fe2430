package table

import (
	"github.com/penstock-go/penstock/internal/engine/relation"
)

// Op is what a change does. Deletes sort first, so sdk.InDueOrder gives a tick's changes in their order.
type Op int8

// The operations.
const (
	Delete Op = iota - 1
	Insert
	// Update is for upserts only. A retract stream has a Delete and then an Insert in its place.
	Update
)

// String returns "-", "+" or "*".
func (op Op) String() string { return relation.Op(op).String() }

// Change is an element of a retract stream: one row inserted or deleted.
type Change[T any] struct {
	Op  Op
	Row T
}

// Upsert is an element of an upsert stream: the new row of a key, or its deletion.
type Upsert[K, T any] struct {
	// Op is exact on the way out of a table. On the way in, Insert and Update mean the same.
	Op  Op
	Key K
	// Row is the deleted row in a Delete that a table emits, and is ignored in one that it takes.
	Row T
	// Version, and then Sequence, order the upserts of a key. Of those equal in both, one in a later tick
	// wins, and within a tick a later event time, and then the later one in its source.
	Version, Sequence int64
}
