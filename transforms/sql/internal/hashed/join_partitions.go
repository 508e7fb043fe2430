package hashed

import (
	"github.com/penstock-go/penstock/internal/engine/batch"
	"github.com/penstock-go/penstock/internal/engine/op"
)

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
	for b := range each[block](blocks) {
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
	for b := range each[block](blocks) {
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
	for b := range each[block](blocks) {
		if int(b.Side) == m.built {
			continue
		}
		probe, marks := p.reader.read(b), batch.Part(matched, start, start+b.Rows)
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
