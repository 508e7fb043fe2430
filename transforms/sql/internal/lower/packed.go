package lower

import (
	"encoding/binary"

	"github.com/penstock-go/penstock/internal/format/arena"
	"github.com/penstock-go/penstock/internal/sql/raw"
	"github.com/penstock-go/penstock/internal/sql/vector"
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

func (p *packer) cut() packed { return packed(p.texts.Copy(p.bytes)) }

// ranked is a packed row behind its sort keys, so that rows sort as their bytes do. The length of the sort keys ends it.
type ranked string

const lengthBytes = 4

// rank ranks row i of some vectors. arrival may be empty. Otherwise it is from [appendArrival], and breaks ties, if
// reversed for the last to come.
func (p *packer) rank(columns []*vector.Vector, i int, order []plan.SortKey, arrival []byte, reversed bool) ranked {
	p.bytes = p.bytes[:0]
	for _, k := range order {
		p.bytes = k.Append(p.bytes, columns[k.Column.Index].Value(i))
	}
	if len(arrival) > 0 {
		// No packed row starts with this byte or its inverse, so a row that was saved without an arrival counts as the earlier.
		start := len(p.bytes)
		p.bytes = append(append(p.bytes, 0xff), arrival...)
		for i := start; reversed && i < len(p.bytes); i++ {
			p.bytes[i] = ^p.bytes[i]
		}
	}
	length := len(p.bytes)
	p.bytes = binary.BigEndian.AppendUint32(vector.AppendKey(p.bytes, columns, i, true), uint32(length))
	return ranked(p.cut())
}

func (r ranked) keys() string {
	return string(r[:binary.BigEndian.Uint32([]byte(r[len(r)-lengthBytes:]))])
}

func (r ranked) row() packed { return packed(r[len(r.keys()) : len(r)-lengthBytes]) }
