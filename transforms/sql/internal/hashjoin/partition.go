package hashjoin

import (
	"iter"
	"strings"

	"github.com/penstock-go/penstock/internal/engine/mem"
	"github.com/penstock-go/penstock/internal/engine/op"
	"github.com/penstock-go/penstock/internal/sql/vector"
	"github.com/penstock-go/penstock/sdk/driver"
)

// A key's partition is the first bits of its hash. That is part of the format of checkpoints.
const (
	partitionBits = 7
	partitions    = 1 << partitionBits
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
	stamps driver.Stamps
	keys   []*vector.Vector
	hashes []uint64
	order  []int32
}

func (j *Join) newPartitioner(ctx *op.Context, side int, out *op.Outlet) *partitioner {
	return &partitioner{Join: j, side: side, out: out, staged: block{Side: int8(side)}, limit: min(maxStagedBytes, tableBytes(ctx)/4)}
}

// add takes some rows of a batch.
func (p *partitioner) add(from rows, chosen []int32) error {
	if !p.Kind.Keeps(p.side) {
		p.keys = from.Columns(p.keys, p.Keys[p.side])
		chosen = p.joinable(&p.order, p.keys, chosen)
	}
	if len(chosen) == 0 {
		return nil
	}
	if p.stamped() {
		p.stamps.Times, p.stamps.Origins = vector.Gather(p.stamps.Times, from.stamps.Times, chosen), vector.Gather(p.stamps.Origins, from.stamps.Origins, chosen)
	}
	if len(chosen) < from.Len() {
		p.chosen.Select(from.Batch, chosen)
		from.Batch = &p.chosen
	}
	before := p.staged.Rows
	p.staged.add(rows{from.Batch, &p.stamps})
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
	ends := p.sort()
	sorted := p.staged.gather(p.order)
	for _, c := range sorted.Columns {
		copyTexts(c.Texts)
	}
	start := 0
	for key, end := range ends {
		if end > start {
			*(*partitioned)(p.out.Push()) = partitioned{int32(key), sorted.slice(start, end)}
			p.out.Inherit()
		}
		start = end
	}
	if p.observe != nil {
		p.observe([]block{sorted}, p.bytes)
	}
	p.staged.reset()
	p.bytes = 0
	return nil
}

// sort puts the staged rows in p.order by partition, and returns where each ends.
func (p *partitioner) sort() (ends [partitions]int) {
	p.keys = p.keys[:0]
	for _, key := range p.Keys[p.side] {
		p.keys = append(p.keys, p.staged.vector(key))
	}
	p.order = vector.Resize(p.order, p.staged.Rows)
	for i := range p.order {
		p.order[i] = int32(i)
	}
	p.hashes = hashKeys(p.hashes, p.keys, p.order, 0)
	var counts [partitions]int
	for _, hash := range p.hashes {
		counts[hash>>(64-partitionBits)]++
	}
	for key := 1; key < partitions; key++ {
		ends[key] = ends[key-1] + counts[key-1]
	}
	for i, hash := range p.hashes {
		end := &ends[hash>>(64-partitionBits)]
		p.order[*end] = int32(i)
		*end++
	}
	return ends
}

// copyTexts moves strings into one allocation of their own, so that they keep nothing else of their input alive.
func copyTexts(texts []string) {
	var all strings.Builder
	size := 0
	for _, text := range texts {
		size += len(text)
	}
	all.Grow(size)
	for i, text := range texts {
		all.WriteString(text)
		texts[i] = all.String()[all.Len()-len(text):]
	}
}

// partitionJoiner joins the blocks of each partition, for one task.
type partitionJoiner struct {
	*Join
	ctx *op.Context
	// matchers are indexed by the side that they have a table of.
	matchers [2]*matcher
	reader   blockReader
}

// join makes tables of the smaller side, as many as the memory asks for, and takes the other side past each.
func (p *partitionJoiner) join(blocks *op.Values) error {
	var bytes, counts [2]int
	for b := range each(blocks) {
		bytes[b.Side], counts[b.Side] = bytes[b.Side]+b.bytes(0), counts[b.Side]+b.Rows
	}
	built := one(bytes[1] <= bytes[0])
	// Probe has dealt with the other side, or there is none.
	if counts[built] == 0 && !p.Kind.Keeps(1-built) {
		return nil
	}
	m := p.matchers[built]
	matched := m.unmatched(counts[1-built])
	var part []block
	size, left := 0, counts[built]
	for b := range each(blocks) {
		if int(b.Side) != built {
			continue
		}
		part, size, left = append(part, *b), size+b.bytes(0), left-b.Rows
		if size >= tableBytes(p.ctx) && left > 0 {
			if err := p.pass(m, part, blocks, matched, false); err != nil {
				return err
			}
			part, size = nil, 0
		}
	}
	return p.pass(m, part, blocks, matched, true)
}

// pass joins the other side's blocks with a part of the matcher's own. matched has a mark for each of the other side's rows, if those are needed.
func (p *partitionJoiner) pass(m *matcher, part []block, blocks *op.Values, matched []bool, last bool) error {
	m.enter(p.newTable(m.built, part))
	defer m.enter(nil)
	start := 0
	for b := range each(blocks) {
		if int(b.Side) == m.built {
			continue
		}
		probe, marks := p.reader.read(b), vector.Part(matched, start, start+b.Rows)
		if err := m.match(probe, marks); err != nil {
			return err
		}
		if last {
			m.emitAlone(1-m.built, probe, marks)
		}
		start += b.Rows
	}
	if m.found != nil {
		m.emitAlone(m.built, p.reader.read(&m.table.block), m.found)
	}
	return nil
}

// each yields the blocks of a partition, in the same order each time. Each pointer is valid until the next.
func each(blocks *op.Values) iter.Seq[*block] {
	return func(yield func(*block) bool) {
		blocks.Each(func(value mem.Pointer) bool { return yield((*block)(value)) })
	}
}
