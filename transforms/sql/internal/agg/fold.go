package agg

import (
	"math/big"

	"github.com/penstock-go/penstock/internal/engine/exactsum"
	"github.com/penstock-go/penstock/internal/sql/raw"
	"github.com/penstock-go/penstock/transforms/sql/row"
)

// cell is the state of one call for one group, or a change to it.
type cell struct {
	Count int64
	Sum   int64
	Value row.Value
	More  *more
}

// more is what few functions need.
type more struct {
	// Wide is the part of an exact sum that did not fit the cell.
	Wide, WideSquares    *big.Int
	Floats, FloatSquares exactsum.Sum
	List                 []row.Value
	Counts               []row.Entry
	Listed               map[row.Value]bool
	Removed              string
}

func (c *cell) more() *more {
	if c.More == nil {
		c.More = new(more)
	}
	return c.More
}

// fold is a function's arithmetic. add and merge may be nil; they see the cell's Count from before.
type fold struct {
	add   func(c *cell, v row.Value, weight int64)
	merge func(c, other *cell)
	// result is not called for an empty group, whose result is empty.
	result func(c *cell) row.Value
	empty  row.Value
	// concat, if set, gives the result for two lists of values from theirs.
	concat func(first, second row.Value) row.Value
	// byRank, if set, gives the same result from the number of values and a few of them, by their ranks from 0.
	byRank func(total int64, at func(rank int64) row.Value) row.Value

	// invertible says that add takes negative weights.
	invertible bool
	// ordered says that the result depends on the order of the rows, and unique that only the first of equal values counts.
	ordered, unique bool
	keepsNulls      bool
	// sumsExactly says that add only keeps the sum of integers or decimals.
	sumsExactly bool
	needs       need
}

// A need is how much of a bag of values a function must read.
type need int

const (
	everything need = iota
	// sorted is everything, from a bag even if rows only append.
	sorted
	least
	greatest
	number
)

func (f *fold) take(c *cell, v row.Value, weight int64) {
	if f.add != nil {
		f.add(c, v, weight)
	}
	c.Count += weight
}

func (f *fold) read(c *cell) row.Value {
	if c.Count == 0 {
		return f.empty
	}
	return f.result(c)
}

func counting() fold {
	return fold{result: func(c *cell) row.Value { return row.IntValue(c.Count) }, empty: row.IntValue(0), invertible: true, needs: number}
}

// choosing keeps one value, which a later one replaces if it is better.
func choosing(needs need, better func(v, kept row.Value) bool) fold {
	offer := func(c *cell, v row.Value, n int64) {
		if n > 0 && (c.Count == 0 || better(v, c.Value)) {
			c.Value = v
		}
	}
	return fold{
		add:    offer,
		merge:  func(c, other *cell) { offer(c, other.Value.Clone(), other.Count) },
		result: func(c *cell) row.Value { return c.Value },
		needs:  needs,
	}
}

// listing keeps the values in order: all of them, or only the last so many.
func listing(keep int64, result func(values row.Row) row.Value) fold {
	extend := func(c *cell, v row.Value) {
		m := c.more()
		m.List = appendValue(m.List, v)
		if int64(len(m.List)) > keep {
			m.List = m.List[1:]
		}
	}
	return fold{
		add: func(c *cell, v row.Value, weight int64) {
			for range min(weight, keep) {
				extend(c, v)
			}
		},
		merge: func(c, other *cell) {
			if other.More != nil {
				for _, v := range other.More.List {
					extend(c, v.Clone())
				}
			}
		},
		result:  func(c *cell) row.Value { return result(c.More.List) },
		ordered: true,
	}
}

// withoutRepeats makes a listing keep only the first of equal values.
func withoutRepeats(f fold) fold {
	add := f.add
	f.unique = true
	f.add = func(c *cell, v row.Value, _ int64) {
		m := c.more()
		if m.Listed == nil {
			m.Listed = map[row.Value]bool{}
		}
		v = raw.Unsigned(v)
		if !m.Listed[v] {
			v = v.Clone()
			m.Listed[v] = true
			add(c, v, 1)
		}
	}
	f.merge = func(c, other *cell) {
		if other.More != nil {
			for _, v := range other.More.List {
				f.add(c, v, 1)
			}
		}
	}
	return f
}

// tallying gives result the different values in order, each with its count, and the sum of the counts.
func tallying(result func(counts []row.Entry, total int64) row.Value) fold {
	return fold{
		add: func(c *cell, v row.Value, weight int64) {
			c.more().Counts = appendEntry(c.more().Counts, row.Entry{Key: v, Value: row.IntValue(weight)})
		},
		result: func(c *cell) row.Value { return result(c.More.Counts, c.Count) },
		needs:  sorted,
	}
}
