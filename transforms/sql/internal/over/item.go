package over

import (
	"encoding/binary"

	"github.com/penstock-go/penstock/internal/format/arena"
	"github.com/penstock-go/penstock/internal/sql/raw"
	"github.com/penstock-go/penstock/transforms/sql/internal/plan"
	"github.com/penstock-go/penstock/transforms/sql/row"
)

// item is a packed row that sorts as its Key does.
type item struct {
	// Key has the sort keys, up to Sorted, then what breaks ties, and from Values on the row.
	Key            string
	Sorted, Values int32
}

// sortKeys returns what the item has in common with its peers, and with no other.
func (it item) sortKeys() string { return it.Key[:it.Sorted] }

// appendTo appends the row's values, which share the item's memory.
func (it item) appendTo(r row.Row) row.Row { return row.Key(it.Key[it.Values:]).AppendTo(r) }

// packer makes items for one task.
type packer struct {
	bytes []byte
	texts arena.Strings
}

func (p *packer) key(r row.Row, columns []int) row.Key {
	p.bytes = p.bytes[:0]
	for _, column := range columns {
		p.bytes = raw.AppendKey(p.bytes, r[column])
	}
	return row.Key(p.texts.Copy(p.bytes))
}

// pack returns the values of a row, in bytes that are valid until the next call.
func (p *packer) pack(r row.Row) []byte {
	p.bytes = p.bytes[:0]
	p.add(r)
	return p.bytes
}

func (p *packer) add(r row.Row) {
	for _, v := range r {
		p.bytes = raw.AppendExactKey(p.bytes, raw.Value(v))
	}
}

func (p *packer) item(q *Query, r row.Row) item {
	p.bytes = plan.AppendSortKeys(p.bytes[:0], q.Order, r)
	sorted := len(p.bytes)
	if len(r) > q.Width {
		p.bytes = append(p.bytes, r[q.Width].Text()...)
		for i := sorted; q.LastFirst && i < len(p.bytes); i++ {
			p.bytes[i] = ^p.bytes[i]
		}
	}
	return p.finish(sorted, r[:q.Width])
}

// numbered returns an item that ties by a number.
func (p *packer) numbered(q *Query, r row.Row, number int) item {
	p.bytes = plan.AppendSortKeys(p.bytes[:0], q.Order, r)
	sorted := len(p.bytes)
	p.bytes = binary.BigEndian.AppendUint64(p.bytes, uint64(number))
	return p.finish(sorted, r)
}

func (p *packer) finish(sorted int, r row.Row) item {
	values := len(p.bytes)
	p.add(r)
	return item{p.texts.Copy(p.bytes), int32(sorted), int32(values)}
}
