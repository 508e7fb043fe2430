package lower

import (
	"encoding/binary"

	"github.com/penstock-go/penstock/internal/format/arena"
	"github.com/penstock-go/penstock/internal/sql/raw"
	"github.com/penstock-go/penstock/transforms/sql/internal/plan"
	"github.com/penstock-go/penstock/transforms/sql/row"
)

// Operators that keep rows keep them packed: each is one string, which takes a fraction of the memory, is
// compared at once, and has nothing for the collector to follow.
type packed = row.Key

// packer makes packed rows for one task.
type packer struct {
	bytes []byte
	texts arena.Strings
}

func (p *packer) pack(r row.Row) packed {
	p.bytes = p.bytes[:0]
	p.add(r)
	return p.cut()
}

func (p *packer) add(r row.Row) {
	for _, v := range r {
		p.bytes = raw.AppendExactKey(p.bytes, raw.Value(v))
	}
}

func (p *packer) key(r row.Row, columns []int) row.Key {
	p.bytes = p.bytes[:0]
	for _, column := range columns {
		p.bytes = raw.AppendKey(p.bytes, r[column])
	}
	return p.cut()
}

func (p *packer) cut() packed { return packed(p.texts.Copy(p.bytes)) }

// ranked is a packed row behind its sort keys, so that rows sort as their bytes do. The length of the sort keys ends it.
type ranked string

const lengthBytes = 4

// rank keeps the first width columns. A further one is that of [withArrival], and breaks ties, if reversed for the last to come.
func (p *packer) rank(r row.Row, order []plan.SortKey, width int, reversed bool) ranked {
	p.bytes = plan.AppendSortKeys(p.bytes[:0], order, r)
	if len(r) > width {
		// No packed row starts with this byte or its inverse, so a row that was saved without an arrival counts as the earlier.
		start := len(p.bytes)
		p.bytes = append(append(p.bytes, 0xff), r[width].Text()...)
		for i := start; reversed && i < len(p.bytes); i++ {
			p.bytes[i] = ^p.bytes[i]
		}
	}
	length := len(p.bytes)
	p.add(r[:width])
	p.bytes = binary.BigEndian.AppendUint32(p.bytes, uint32(length))
	return ranked(p.cut())
}

func (r ranked) keys() string {
	return string(r[:binary.BigEndian.Uint32([]byte(r[len(r)-lengthBytes:]))])
}

func (r ranked) row() packed { return packed(r[len(r.keys()) : len(r)-lengthBytes]) }
