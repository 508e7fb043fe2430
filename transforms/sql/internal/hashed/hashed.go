// Package hashed has the hash join and the hash aggregate of bounded tables, which work a vector at a time and keep no state for later rows.
//
// Both cut rows into partitions by the hash of their keys. The rows of a partition cross the exchange as blocks of
// columns, each of which is one element, to a Group step. That keeps them on disk if it must, and gives one partition at
// a time. A partition that is too large for one hash table is read several times, for a part of its rows each time.
//
// Neither keeps the order of its rows, so the planner uses them only where that does not show.
package hashed

import (
	"cmp"
	"reflect"

	"github.com/penstock-go/penstock/internal/engine/graph"
	"github.com/penstock-go/penstock/internal/engine/op"
	"github.com/penstock-go/penstock/internal/engine/relation"
	"github.com/penstock-go/penstock/transforms/sql/row"
)

// tableBytes returns the most bytes of rows that go into one hash table. A job may have many at once.
func tableBytes(ctx *op.Context) int {
	return int(min(cmp.Or(ctx.Env().MemoryLimit, usualMemory)/32, maxTableBytes))
}

// usualMemory stands for the limit of a worker whose runner does not tell it.
const usualMemory = 1 << 30

// maxTableBytes is a variable for tests.
var maxTableBytes int64 = 256 << 20

var changeType = relation.ChangeOf(reflect.TypeFor[row.Row]())

func named(name string, opts ...graph.Option) []graph.Option { return append(opts, graph.Named(name)) }
