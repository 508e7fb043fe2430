package agg

import (
	"reflect"
	"slices"

	"github.com/penstock-go/penstock/internal/engine/codec"
	"github.com/penstock-go/penstock/internal/engine/mem"
	"github.com/penstock-go/penstock/internal/engine/relation"
	"github.com/penstock-go/penstock/internal/format/arena"
	"github.com/penstock-go/penstock/internal/sql/raw"
	"github.com/penstock-go/penstock/internal/sql/vector"
	"github.com/penstock-go/penstock/transforms/sql/row"
)

// byVectors is the input of a local fold, which takes a run of rows through one call after another.
type byVectors struct{}

// run is the rows of a batch that one call is working on, in one task. Rows are numbered from the run's first.
type run struct {
	in            *vector.Batch
	start, length int
	// groups has the first cell of each row's group.
	groups []*cell
	// taken are the rows that the call takes, and arg has its argument if that is one column of words.
	taken []int32
	arg   vector.Vector

	room    []int32
	scratch row.Row
}

func (r *run) enter(standIns mem.View) {
	f, start := runOf(standIns)
	r.in, r.start, r.length = f.Batch, start, standIns.Len()
}

func (r *run) column(i int) vector.Vector { return r.in.Column(i).Range(r.start, r.start+r.length) }

func (r *run) weight(i int32) int64 { return r.in.Weight(r.start + int(i)) }

// choose is [Call.takes] for all the rows. It reports whether the call's argument is one column of words.
func (r *run) choose(c *Call) bool {
	r.taken, r.room = vector.All(r.length), vector.Resize(r.room, r.length)
	if c.Filter != NoFilter {
		n := 0
		for i, holds := range r.column(c.Filter).Words {
			r.room[n] = int32(i)
			n += int(holds & 1)
		}
		r.taken = r.room[:n]
	}
	for _, column := range c.Columns {
		r.arg = r.column(column)
		if len(r.arg.Nulls) > 0 && !c.keepsNulls {
			r.taken = slices.DeleteFunc(append(r.room[:0], r.taken...), func(i int32) bool { return r.arg.Nulls[i] })
		}
	}
	return len(c.Columns) == 1 && r.arg.Plain() && !c.keepsNulls
}

// row returns a row with the values that a call reads, which is valid until the next.
func (r *run) row(c *Call, i int32) row.Row {
	r.scratch = vector.Resize(r.scratch, r.in.Width())
	for _, columns := range [...][]int{c.Columns, c.Order, []int{c.Arrival}[:min(c.Arrival, 1)]} {
		for _, column := range columns {
			r.scratch[column] = r.in.Column(column).Value(r.start + int(i))
		}
	}
	return r.scratch
}

func (byVectors) adding(s *cells) changeFunc {
	var r run
	var memory arena.Slices[cell]
	return func(accs []mem.Pointer, standIns, _ mem.View) {
		if len(s.calls) == 0 {
			return
		}
		r.enter(standIns)
		r.groups = vector.Resize(r.groups, len(accs))
		for i, acc := range accs {
			own := (*[]cell)(acc)
			if len(*own) == 0 {
				*own = memory.Take(len(s.calls))
			}
			r.groups[i] = &(*own)[0]
		}
		r.add(s.calls)
	}
}

// add adds the rows to the cells of their groups.
func (r *run) add(calls []Call) {
	for place := range calls {
		switch c, words := &calls[place], r.choose(&calls[place]) && len(r.in.Weights) == 0; {
		case c.add == nil:
			r.count(place)
		case words && c.sumsExactly:
			r.sum(place)
		case words && !c.ordered && (c.needs == least || c.needs == greatest):
			r.keepBest(place, c.needs == greatest)
		default:
			for _, i := range r.taken {
				c.addRow(cellOf(r.groups[i], place), r.row(c, i), r.weight(i))
			}
		}
	}
	clear(r.groups)
}

// CellBytes is the size of a cell.
var CellBytes = int(reflect.TypeFor[cell]().Size())

// cellOf returns one of the cells that lie in a row from a group's first.
func cellOf(first *cell, place int) *cell {
	return (*cell)(mem.Add(mem.Pointer(first), uintptr(place*CellBytes)))
}

func (r *run) count(place int) {
	for _, i := range r.taken {
		cellOf(r.groups[i], place).Count += r.weight(i)
	}
}

func (r *run) sum(place int) {
	groups, words := r.groups, r.arg.Words
	for _, i := range r.taken {
		c, n := cellOf(groups[i], place), words[i]
		c.Count++
		if sum := c.Sum + n; (c.Sum^sum)&(n^sum) >= 0 {
			c.Sum = sum
		} else {
			c.addWord(n)
		}
	}
}

// keepBest goes by words, which sort as their values do. A kept value with a text beside its word is the greater of two with one word.
func (r *run) keepBest(place int, greatest bool) {
	groups, words, tag := r.groups, r.arg.Words, r.arg.Tag
	for _, i := range r.taken {
		c, n := cellOf(groups[i], place), words[i]
		if kept := c.Value.Int(); c.Count == 0 || greatest && n > kept || !greatest && (n < kept || n == kept && c.Value.Text() != "") {
			c.Value = row.Value(raw.Of(tag, n, ""))
		}
		c.Count++
	}
}

func (byVectors) selecting(c *Call, value func(row.Row) row.Value, change changeFunc) changeFunc {
	var r run
	var taken selected
	// recent guesses, by a hash, where a value is in its bag. That sums up most repeats for far less than the bag would spend.
	recent := new([1 << recentBits]int32)
	// The bag of a call that orders its values may keep only the best of them.
	piles := len(c.Order) == 0
	return func(accs []mem.Pointer, standIns, _ mem.View) {
		r.enter(standIns)
		words := r.choose(c) && r.arg.Tag != raw.Float && piles
		for _, i := range r.taken {
			var v row.Value
			weight, acc := r.weight(i), accs[i]
			if words {
				v = row.Value(raw.Of(r.arg.Tag, r.arg.Words[i], ""))
			} else {
				v = value(r.row(c, i))
			}
			bag, last := (*[]weighted)(mem.Pointer(&(*relation.Bag)(acc).Inline)), &recent[(hashOf(v)+uint64(uintptr(acc)))*golden>>(64-recentBits)]
			switch at := int(*last); {
			case piles && at < len(*bag) && (*bag)[at].value == v && min(weight, (*bag)[at].weight) > 0:
				(*bag)[at].weight += weight
				continue
			case piles && len(*bag) < cap(*bag):
				*bag = append(*bag, weighted{v, weight})
			default:
				// The bag takes out its repeats before it grows.
				taken.add(acc, v, weight)
				taken.giveTo(change)
			}
			*last = int32(max(len(*bag)-1, 0))
		}
	}
}

const (
	recentBits = 13
	// golden is the fractional part of the golden ratio.
	golden = 0x9e3779b97f4a7c15
)

func hashOf(v row.Value) uint64 {
	if v.Text() == "" {
		return uint64(v.Int())
	}
	return codec.HashText(v.Text(), 0)
}
