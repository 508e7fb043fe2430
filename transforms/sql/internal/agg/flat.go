package agg

import (
	"slices"

	"github.com/penstock-go/penstock/internal/sql/raw"
	"github.com/penstock-go/penstock/internal/sql/vector"
	"github.com/penstock-go/penstock/transforms/sql/row"
)

// Cell is what a call keeps for a group. Its fields are part of the format of checkpoints.
type Cell = cell

// InCell reports whether one cell of a bounded size holds a group of rows that only append.
func (f *Function) InCell() bool { return !f.Distinct && f.needs != sorted && !f.ordered }

// Cells has the cells of many groups in one slice, for calls that are [Function.InCell]. Groups are numbered from 0. It is for one task.
type Cells struct {
	calls []Call
	all   []cell
	run   run
	// owned counts the bytes of the cells' strings when they were last copied, and added the rows since.
	owned, added int
}

// The cells' strings are copied after at least leastAdded rows, and at a cost of at most copiedPerRow bytes for each.
const leastAdded, copiedPerRow = 1 << 13, 16

// NewCells returns the cells of no groups.
func NewCells(calls []Call) *Cells { return &Cells{calls: calls} }

// Bytes returns about how much memory the cells take.
func (s *Cells) Bytes() int { return len(s.all)*CellBytes + s.owned }

// grow makes room for so many groups in all.
func (s *Cells) grow(groups int) {
	if n := groups * len(s.calls); n > cap(s.all) {
		s.all = slices.Grow(s.all, 2*n-len(s.all))
	}
	s.all = s.all[:groups*len(s.calls)]
}

// Add adds each row of a batch to its group, of which there are now so many.
func (s *Cells) Add(in *vector.Batch, numbers []int32, groups int) {
	if len(s.calls) == 0 {
		return
	}
	s.grow(groups)
	r := &s.run
	r.in, r.length, r.groups = in, in.Len(), vector.Resize(r.groups, in.Len())
	for i, group := range numbers {
		r.groups[i] = &s.all[int(group)*len(s.calls)]
	}
	r.add(s.calls)
	// A cell that has chosen a string keeps the input alive that it was cut from.
	s.added += in.Len()
	if s.added > leastAdded+s.Bytes()/copiedPerRow && slices.ContainsFunc(s.calls, Call.givesText) {
		s.owned, s.added = cloneTexts(s.all), 0
	}
}

func (c Call) givesText() bool {
	tag := vector.TagOf(c.Type)
	return tag == raw.Text || tag == raw.Nested
}

// cloneTexts gives cells copies of their strings, and returns the size of those.
func cloneTexts(cells []cell) (bytes int) {
	for i := range cells {
		if v := &cells[i].Value; v.Text() != "" {
			*v = v.Clone()
			bytes += len(v.Text())
		}
	}
	return bytes
}

// Merge is [Cells.Add] for some of the groups that [Cells.Take] has returned.
func (s *Cells) Merge(taken []Cell, rows, numbers []int32, groups int) {
	s.grow(groups)
	for place := range s.calls {
		merge := s.calls[place].merge
		for _, row := range rows {
			into, from := &s.all[int(numbers[row])*len(s.calls)+place], &taken[int(row)*len(s.calls)+place]
			if merge != nil {
				merge(into, from)
			}
			into.Count += from.Count
		}
	}
}

// Take returns the cells of some groups in new memory, and drops all.
func (s *Cells) Take(groups []int32) []Cell {
	taken := make([]cell, 0, len(groups)*len(s.calls))
	for _, group := range groups {
		taken = append(taken, s.all[int(group)*len(s.calls):][:len(s.calls)]...)
	}
	cloneTexts(taken)
	clear(s.all)
	s.all, s.owned, s.added = s.all[:0], 0, 0
	return taken
}

// Results sets a column of a batch for each call, from a first column on, to the results of the groups from a first one on.
func (s *Cells) Results(out *vector.Batch, column, group int) {
	for place := range s.calls {
		c := &s.calls[place]
		out.Make(column+place, raw.Null).Assign(out.Len(), func(i int) row.Value { return c.read(&s.all[(group+i)*len(s.calls)+place]) })
	}
}
