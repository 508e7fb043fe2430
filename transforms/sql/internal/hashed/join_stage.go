package hashed

import (
	"github.com/penstock-go/penstock/internal/engine/op"
	"github.com/penstock-go/penstock/internal/sql/vector"
	"github.com/penstock-go/penstock/sdk/driver"
)

// maxStagedBytes gives each partition blocks of some hundred rows.
const maxStagedBytes = 4 << 20

// partitioner cuts the rows of one side into blocks, for one task.
type partitioner struct {
	*Join
	side int
	out  *op.Outlet
	// observe, if set, is also given the blocks.
	observe func(blocks []block, bytes int)

	staged       block
	bytes, limit int

	// The rest is memory to reuse.
	chosen vector.Batch
	times  []driver.Times
	keys   []*vector.Vector
	room   []int32
	sorter sorter
}

func (j *Join) newPartitioner(ctx *op.Context, side int, out *op.Outlet) *partitioner {
	return &partitioner{Join: j, side: side, out: out, staged: block{Side: int8(side)}, limit: min(maxStagedBytes, tableBytes(ctx)/4)}
}

// add takes some rows of a batch.
func (p *partitioner) add(from rows, chosen []int32) error {
	if !p.Kind.Keeps(p.side) {
		p.keys = from.Columns(p.keys, p.Keys[p.side])
		chosen = p.joinable(&p.room, p.keys, chosen)
	}
	if len(chosen) == 0 {
		return nil
	}
	if p.stamped() {
		p.times = vector.Gather(p.times, from.times, chosen)
	}
	if len(chosen) < from.Len() {
		p.chosen.Keep(from.Batch, chosen)
		from.Batch = &p.chosen
	}
	before := p.staged.Rows
	p.staged.add(rows{from.Batch, p.times})
	p.bytes += p.staged.bytes(before)
	if p.bytes < p.limit {
		return nil
	}
	return p.flush()
}

func (p *partitioner) flush() error {
	if p.staged.Rows == 0 {
		return nil
	}
	sorted := p.sorter.sort(&p.staged, p.Keys[p.side])
	p.sorter.each(func(key int32, start, end int) {
		*(*partitioned)(p.out.Push()) = partitioned{key, sorted.slice(start, end)}
		p.out.Inherit()
	})
	if p.observe != nil {
		p.observe([]block{sorted}, p.bytes)
	}
	p.staged.reset()
	p.bytes = 0
	return nil
}
