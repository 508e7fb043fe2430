package agg

import (
	"reflect"

	"github.com/penstock-go/penstock/internal/engine/mem"
	"github.com/penstock-go/penstock/transforms/sql/row"
)

// byRows is the input of operators that add a row at a time.
type byRows struct{}

func (byRows) adding(s *cells) changeFunc {
	return func(accs []mem.Pointer, rows, weights mem.View) {
		for i, acc := range accs {
			r, own := *(*row.Row)(rows.At(i)), s.of((*[]cell)(acc))
			for place := range own {
				if c := &s.calls[place]; c.takes(r) {
					c.addRow(&own[place], r, *(*int64)(weights.At(i)))
				}
			}
		}
	}
}

func (byRows) selecting(c *Call, value func(row.Row) row.Value, change changeFunc) changeFunc {
	var taken selected
	return func(accs []mem.Pointer, rows, weights mem.View) {
		for i, acc := range accs {
			if r := *(*row.Row)(rows.At(i)); c.takes(r) {
				taken.add(acc, value(r), *(*int64)(weights.At(i)))
			}
		}
		taken.giveTo(change)
	}
}

// selected gathers the values that go into bags.
type selected struct {
	accs   []mem.Pointer
	values []weighted
}

type weighted struct {
	value  row.Value
	weight int64
}

var (
	weightedLayout = mem.LayoutOf(reflect.TypeFor[weighted]())
	weightAt       = weightedLayout.Type().Field(1).Offset
)

func (s *selected) add(acc mem.Pointer, v row.Value, weight int64) {
	s.accs, s.values = append(s.accs, acc), append(s.values, weighted{v, weight})
}

func (s *selected) giveTo(change changeFunc) {
	values := weightedLayout.View((*mem.Slice)(mem.Pointer(&s.values)))
	change(s.accs, values, values.Field(weightAt))
	clear(s.accs)
	s.accs, s.values = s.accs[:0], s.values[:0]
}
