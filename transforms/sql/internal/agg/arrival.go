package agg

import (
	"cmp"
	"slices"

	"github.com/penstock-go/penstock/transforms/sql/row"
)

// Parts of a group are folded in several tasks and merged in any order. So a function that depends on the order of its rows
// keeps each value in the cell's Counts, under its row's arrival, and folds them only for a result. The cell's Sum counts those rows.
// The rest of the cell is what an older checkpoint had folded, and goes first.

// Ordered reports whether the result depends on the order of the rows.
func (f *Function) Ordered() bool { return f.ordered }

func (c *Call) byArrival() bool { return c.ordered && c.Arrival > 0 }

func compareArrived(a, b row.Entry) int {
	return cmp.Or(row.Compare(a.Key, b.Key), row.Compare(a.Value, b.Value))
}

func (f *fold) addArrived(c *cell, arrival, v row.Value, weight int64) {
	c.Count, c.Sum = c.Count+weight, c.Sum+weight
	if f.needs != everything || f.unique {
		weight = 1
	}
	for range weight {
		f.keep(c.more(), row.Entry{Key: arrival, Value: v})
	}
}

// keep adds an entry, and drops those that cannot show in a result.
func (f *fold) keep(m *more, e row.Entry) {
	switch {
	case f.needs != everything && len(m.Counts) > 0:
		if compareArrived(e, m.Counts[0]) > 0 == (f.needs == greatest) {
			m.Counts[0] = e
		}
		return
	case f.unique && len(m.Counts) == cap(m.Counts):
		slices.SortFunc(m.Counts, compareArrived)
		seen := make(map[row.Value]bool, len(m.Counts))
		m.Counts = slices.DeleteFunc(m.Counts, func(e row.Entry) bool {
			repeated := seen[e.Value]
			seen[e.Value] = true
			return repeated
		})
		m.Counts = slices.Grow(m.Counts, len(m.Counts))
	}
	m.Counts = appendEntry(m.Counts, e)
}

func (f *fold) mergeArrived(c, other *cell) {
	f.mergeFolded(c, other)
	c.Sum += other.Sum
	if other.More != nil {
		for _, e := range other.More.Counts {
			f.keep(c.more(), row.Entry{Key: e.Key.Clone(), Value: e.Value.Clone()})
		}
	}
}

// mergeFolded merges only what has been folded already.
func (f *fold) mergeFolded(c, other *cell) {
	if other.Count == other.Sum {
		return
	}
	from := *other
	from.Count -= other.Sum
	c.Count -= c.Sum
	f.merge(c, &from)
	c.Count += c.Sum
}

func (f *fold) readArrived(c *cell) row.Value {
	var whole cell
	f.mergeFolded(&whole, c)
	whole.Count = c.Count - c.Sum
	if c.More != nil {
		slices.SortFunc(c.More.Counts, compareArrived)
		for _, e := range c.More.Counts {
			f.take(&whole, e.Value, 1)
		}
	}
	return f.read(&whole)
}
