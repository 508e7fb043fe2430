package hashed

import (
	"cmp"
	"math"
	"slices"

	"github.com/penstock-go/penstock/internal/engine/batch"
	"github.com/penstock-go/penstock/internal/engine/op"
	"github.com/penstock-go/penstock/internal/sql/vector"
	"github.com/penstock-go/penstock/sdk/driver"
	"github.com/penstock-go/penstock/transforms/sql/internal/expr"
	"github.com/penstock-go/penstock/transforms/sql/internal/kernel"
	"github.com/penstock-go/penstock/transforms/sql/internal/plan"
	"github.com/penstock-go/penstock/transforms/sql/row"
)

// matcher looks the rows of one side up in a table of the other, and emits the result. It is for one task.
type matcher struct {
	*Join
	ctx *op.Context
	// built is the side that table has.
	built int
	table *table
	// found marks the table's rows that have a partner. It is nil unless the result shows that, and the table is then the task's own.
	found []bool
	// filter and eval compute Rest. They are nil if it always holds.
	filter kernel.Filter
	eval   expr.Eval
	// ranger is for the rows that are looked up.
	ranger *ranger

	// cursors have the rows that are being looked up, each with the next row of its chain.
	cursors, pairs pairs
	// The rest is memory to reuse.
	keys           []*vector.Vector
	hashes         []uint64
	rows           []int32
	marks          []bool
	chosen, result vector.Batch
	times          []driver.Times
}

func (j *Join) newMatcher(ctx *op.Context, built int) *matcher {
	m := &matcher{Join: j, ctx: ctx, built: built, ranger: j.newRanger(1 - built)}
	if !j.Rest.IsTrue() {
		m.filter, m.eval = kernel.CompileFilter(j.Rest), j.Rest.Compile()
	}
	return m
}

// enter turns to a table of the task's own, or lets go of the last.
func (m *matcher) enter(t *table) {
	m.table, m.found = t, nil
	if t != nil && t.Rows > 0 && m.showsAlone(m.built) {
		m.found = make([]bool, t.Rows)
	}
}

// unmatched returns room to mark which of n rows that are looked up have a partner, or none if the result does not show that.
func (m *matcher) unmatched(n int) []bool {
	if !m.showsAlone(1 - m.built) {
		return nil
	}
	m.marks = vector.Resize(m.marks, n)
	clear(m.marks)
	return m.marks
}

// candidates returns the rows of a batch that may have a partner, and sets the cursors to them.
func (m *matcher) candidates(probe *vector.Batch) []int32 {
	m.keys = probe.Columns(m.keys, m.Keys[1-m.built])
	m.table.lookUp(&m.cursors, &m.hashes, m.keys, m.joinable(&m.rows, m.keys, vector.All(probe.Len())))
	return m.cursors.probed
}

// match emits the pairs that some rows make, and marks the rows that have a partner.
func (m *matcher) match(probe rows, matched []bool) error {
	m.candidates(probe.Batch)
	if len(m.table.ranges) > 0 {
		if err := m.matchRanges(probe, matched); err != nil {
			return err
		}
	}
	// A row that is only tested for a partner is done at the first, so the rows take turns, of more and more steps.
	settles, steps := m.Kind.Sieves() && !m.MayFail, math.MaxInt
	if settles && matched != nil {
		steps = 1
	}
	for c := &m.cursors; len(c.probed) > 0; steps = max(steps, 2*steps) {
		left := 0
		for i, at := range c.built {
			looked := c.probed[i]
			if settles && matched != nil && matched[looked] {
				continue
			}
			for taken := 0; at != none && taken < steps; taken++ {
				if settles && m.found != nil {
					m.unlinkFound(at)
				}
				m.pairs.probed, m.pairs.built, at = append(m.pairs.probed, looked), append(m.pairs.built, at), m.table.next[at]
				if len(m.pairs.probed) < m.ctx.Env().BatchSize {
					continue
				}
				if err := m.settle(probe, matched); err != nil {
					return err
				}
			}
			c.probed[left], c.built[left] = looked, at
			left += one(at != none)
		}
		c.truncate(left)
		if err := m.settle(probe, matched); err != nil {
			return err
		}
	}
	return nil
}

// unlinkFound takes the rows that have their partner out of a chain, from after a row on.
func (m *matcher) unlinkFound(at int32) {
	next := &m.table.next[at]
	for *next != none && m.found[*next] {
		*next = m.table.next[*next]
	}
}

// settle tests the pairs that have been gathered, and marks and emits those that are partners.
func (m *matcher) settle(probe rows, matched []bool) error {
	p := &m.pairs
	defer p.truncate(0)
	for k, probed := range m.keys {
		if built := m.Keys[m.built][k]; len(p.probed) > 0 && (m.table.direct == nil || !probed.Plain()) {
			p.keepEqual(probed, m.table.vector(built))
		}
	}
	if m.filter != nil && len(p.probed) > 0 {
		partners, err := m.test(m.pairUp(probe.Batch))
		if err != nil {
			return err
		}
		p.probed, p.built = vector.Gather(p.probed, p.probed, partners), vector.Gather(p.built, p.built, partners)
	}
	for i := 0; matched != nil && i < len(p.probed); i++ {
		matched[p.probed[i]] = true
	}
	for i := 0; m.found != nil && i < len(p.built); i++ {
		m.found[p.built[i]] = true
	}
	if !m.Kind.Sieves() && len(p.probed) > 0 {
		m.ctx.Out().EmitColumns(m.weigh(m.pairUp(probe.Batch)), m.stampPairs(probe.times))
	}
	return cmp.Or(m.ctx.Failure(), m.ctx.Err())
}

// test returns the rows that meet the join's further condition.
func (m *matcher) test(both *vector.Batch) ([]int32, error) {
	if rows, ok := m.filter(both); ok {
		return rows, nil
	}
	var rows []int32
	r, read := make(row.Row, both.Width()), expr.Columns(m.Rest)
	for i := range both.Len() {
		for _, c := range read {
			r[c] = both.Column(c).Value(i)
		}
		if holds, err := m.eval(r); err != nil {
			return nil, err
		} else if holds.Bool() {
			rows = append(rows, int32(i))
		}
	}
	return rows, nil
}

// firstOf returns where the columns of a side start in a pair.
func (j *Join) firstOf(side int) int { return side * j.Widths[0] }

// pairUp returns the rows of the pairs. The table serves as the dictionary of its columns, so only those that are read are gathered.
func (m *matcher) pairUp(probe *vector.Batch) *vector.Batch {
	m.result.Reset(m.Widths[0]+m.Widths[1], len(m.pairs.probed))
	m.share(1-m.built, probe, m.pairs.probed)
	for i := range m.Widths[m.built] {
		m.result.SetCoded(m.firstOf(m.built)+i, m.table.vector(i), m.pairs.built)
	}
	return &m.result
}

// share gives the result the columns and the weights of some rows of a side.
func (m *matcher) share(side int, from *vector.Batch, rows []int32) {
	m.chosen.Keep(from, rows)
	m.result.Weights = append(m.result.Weights, m.chosen.Weights...)
	for i := range m.Widths[side] {
		m.result.Share(m.firstOf(side)+i, &m.chosen, i)
	}
}

// weigh multiplies the weights of pairs by those of the table's rows.
func (m *matcher) weigh(result *vector.Batch) *vector.Batch {
	if len(m.table.Weights) > 0 {
		result.Weights = batch.Pad(result.Weights, result.Len(), 1)
		for i, built := range m.pairs.built {
			result.Weights[i] *= m.table.Weights[built]
		}
	}
	return result
}

// stampPairs gives each pair the time of the row that an outer join keeps, or else the later of the two.
func (m *matcher) stampPairs(probed []driver.Times) driver.Stamps {
	m.times = m.times[:0]
	sides := [2]driver.Stamps{{Times: probed}, {Times: m.table.Times}}
	for i := 0; len(probed)+len(m.table.Times) > 0 && m.stamped() && i < len(m.pairs.built); i++ {
		times, built := sides[0].TimesAt(int(m.pairs.probed[i])), sides[1].TimesAt(int(m.pairs.built[i]))
		if m.Kind == plan.Inner && built.Event > times.Event || m.Kind != plan.Inner && m.built == one(m.Kind == plan.Right) {
			times = built
		}
		m.times = append(m.times, times)
	}
	return driver.Stamps{Times: m.times}
}

// emitAlone emits the rows of a side that the result shows by themselves. matched is empty if it shows none.
func (m *matcher) emitAlone(side int, from rows, matched []bool) {
	m.rows = m.rows[:0]
	for i, has := range matched {
		if has == (m.Kind == plan.Semi) {
			m.rows = append(m.rows, int32(i))
		}
	}
	width := m.Widths[0]
	if !m.Kind.Sieves() {
		width += m.Widths[1]
	}
	var nulls vector.Vector
	for run := range slices.Chunk(m.rows, m.ctx.Env().BatchSize) {
		m.result.Reset(width, len(run))
		m.share(side, from.Batch, run)
		if width > m.Widths[side] {
			nulls.Repeat(row.Value{}, len(run))
		}
		for i := range width - m.Widths[side] {
			m.result.Set(m.firstOf(1-side)+i, &nulls)
		}
		m.times = vector.Gather(m.times, from.times, run)
		m.ctx.Out().EmitColumns(&m.result, driver.Stamps{Times: m.times})
	}
}
