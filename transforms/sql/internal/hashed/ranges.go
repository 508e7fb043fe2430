package hashed

import (
	"cmp"

	"github.com/penstock-go/penstock/internal/engine/index"
	"github.com/penstock-go/penstock/internal/engine/mem"
	"github.com/penstock-go/penstock/internal/sql/vector"
	"github.com/penstock-go/penstock/transforms/sql/internal/expr"
	"github.com/penstock-go/penstock/transforms/sql/row"
)

// longChain is the least number of rows that are worth an index. Kernels test fewer sooner.
const longChain = 128

// ranger gives the rows of one side their ranges by the join's Band.
type ranger struct {
	rangeOf func(row.Row) index.Range
	// row has the values of columns, which are those that the band reads.
	row     row.Row
	columns []int
}

func (j *Join) newRanger(side int) *ranger {
	r := &ranger{rangeOf: j.Band.Ranger(side), row: make(row.Row, j.Widths[side])}
	for _, q := range j.Band {
		r.columns = append(r.columns, expr.Columns(q.Sides[side])...)
	}
	return r
}

func (r *ranger) of(column func(int) *vector.Vector, i int32) index.Range {
	for _, c := range r.columns {
		r.row[c] = column(c).Value(int(i))
	}
	return r.rangeOf(r.row)
}

// indexRanges gives each long chain an index, whose values point at the numbers of its rows.
func (t *table) indexRanges(j *Join, side int) {
	lengths, followed := make([]int32, t.Rows), make([]bool, t.Rows)
	for i, next := range t.next {
		if next != none {
			lengths[i], followed[next] = lengths[next]+1, true
		}
	}
	t.ranges = map[int32]*index.Ranges{}
	ranger := j.newRanger(side)
	for first, length := range lengths {
		if followed[first] || length < longChain {
			continue
		}
		ranges := index.NewRanges(func(a, b mem.Pointer) int { return cmp.Compare(*(*int32)(a), *(*int32)(b)) })
		for at := int32(first); at != none; at = t.next[at] {
			ranges.Insert(ranger.of(t.vector, at), mem.Pointer(new(at)))
		}
		t.ranges[int32(first)] = ranges
	}
}

// matchRanges is match for the rows whose chains have an index, and takes them from the cursors.
func (m *matcher) matchRanges(probe rows, matched []bool) error {
	c, left := &m.cursors, 0
	for i, first := range c.built {
		if ranges := m.table.ranges[first]; ranges == nil {
			c.probed[left], c.built[left] = c.probed[i], first
			left++
		} else if err := m.matchRange(probe, matched, c.probed[i], ranges); err != nil {
			return err
		}
	}
	c.truncate(left)
	return m.settle(probe, matched)
}

func (m *matcher) matchRange(probe rows, matched []bool, looked int32, ranges *index.Ranges) error {
	// A row that is only tested for a partner is done at the first, and one of the table then leaves the index.
	done, leave, tried := m.Kind.Sieves() && matched != nil, m.Kind.Sieves() && m.found != nil, 0
	type entry struct {
		bounds index.Range
		row    mem.Pointer
	}
	var met []entry
	for bounds, at := range ranges.Meeting(m.ranger.of(probe.Column, looked)) {
		m.pairs.probed, m.pairs.built = append(m.pairs.probed, looked), append(m.pairs.built, *(*int32)(at))
		tried++
		if leave {
			met = append(met, entry{bounds, at})
		}
		if len(m.pairs.probed) < m.ctx.Env().BatchSize && (!done || tried&(tried-1) != 0) {
			continue
		}
		if err := m.settle(probe, matched); err != nil || done && matched[looked] {
			return err
		}
	}
	if len(met) == 0 {
		return nil
	}
	err := m.settle(probe, matched)
	for _, e := range met {
		if m.found[*(*int32)(e.row)] {
			ranges.Delete(e.bounds, e.row)
		}
	}
	return err
}
