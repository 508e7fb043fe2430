package tabletest

import (
	"cmp"
	"fmt"
	"slices"

	"github.com/penstock-go/penstock/sdk"
	"github.com/penstock-go/penstock/transforms"
	"github.com/penstock-go/penstock/transforms/table"
)

// catalog has a function for each family of operators.
var catalog = []func(*Query) *node{
	drawRowwise, drawSets, drawAggregate, drawJoin, drawTop, drawRetain, drawWindows, drawSessions, drawOver, drawIntervalJoin, drawTemporalJoin, drawTake,
}

func drawRowwise(q *Query) *node {
	in := q.pick()
	spread := func(r row) []row { return []row{r, {Key: r.Value & 1, Value: r.Value}}[:r.Value&3%3] }
	keep, rekey := func(r row) bool { return r.Value%3 != 0 }, func(r row) row { return row{Key: r.Value & 1, Value: r.Value &^ 1} }
	kind := q.intn(3)
	return derive([]string{"FlatMap", "Filter", "Map"}[kind], in.appendOnly, []*node{in}, func(_ *sdk.Pipeline, in []rows) rows {
		switch kind {
		case 0:
			return table.FlatMap(in[0], spread)
		case 1:
			return table.Filter(in[0], keep)
		}
		return table.Map(in[0], rekey)
	}, func(_ *node, tick int, out state) {
		for _, r := range expand(in.states[tick]) {
			switch {
			case kind == 0:
				for _, r := range spread(r) {
					out[r]++
				}
			case kind == 2:
				out[rekey(r)]++
			case keep(r):
				out[r]++
			}
		}
	})
}

func drawSets(q *Query) *node {
	left, right := q.pick(), q.pick()
	once := func(yes bool) int {
		if yes {
			return 1
		}
		return 0
	}
	op := []struct {
		name     string
		monotone bool
		build    func(left, right rows, opts ...sdk.Option) rows
		count    func(l, r int) int
	}{
		{"UnionAll", true, func(l, r rows, _ ...sdk.Option) rows { return table.UnionAll(l, r) }, func(l, r int) int { return l + r }},
		{"Union", true, table.Union[row], func(l, r int) int { return once(l+r > 0) }},
		{"Intersect", true, table.Intersect[row], func(l, r int) int { return once(l > 0 && r > 0) }},
		{"IntersectAll", true, table.IntersectAll[row], func(l, r int) int { return min(l, r) }},
		{"Except", false, table.Except[row], func(l, r int) int { return once(l > 0 && r == 0) }},
		{"ExceptAll", false, table.ExceptAll[row], func(l, r int) int { return max(l-r, 0) }},
	}[q.intn(6)]
	return derive(op.name, op.monotone && left.appendOnly && right.appendOnly, []*node{left, right},
		func(_ *sdk.Pipeline, in []rows) rows { return op.build(in[0], in[1]) },
		func(_ *node, tick int, out state) {
			for _, r := range slices.Concat(expand(left.states[tick]), expand(right.states[tick])) {
				out[r] = op.count(left.states[tick][r], right.states[tick][r])
			}
		})
}

func drawAggregate(q *Query) *node {
	in, kind := q.pick(), q.intn(4)
	return derive([]string{"Total", "WithKey", "Aggregate", "Aggregate"}[kind], false, []*node{in}, func(_ *sdk.Pipeline, in []rows) rows {
		switch kind {
		case 0:
			return table.KeyBy(everything.total(in[0]), func(int) int { return 0 })
		case 1:
			keyless := table.Map(everything.aggregate(in[0]), func(r row) row { return r })
			return table.MapValues(table.WithKey(keyless, rowKey), rowValue)
		}
		return everything.aggregate(in[0])
	}, func(_ *node, tick int, out state) {
		var all []int
		for key, values := range groups(in.states[tick]) {
			all = append(all, values...)
			if kind > 0 {
				out[row{Key: key, Value: summary(values)}]++
			}
		}
		if kind == 0 {
			out[row{Value: summary(all)}]++
		}
	})
}

const absent = 99

func orAbsent(v transforms.Optional[int]) int {
	if v.Present {
		return v.Value
	}
	return absent
}

type maybe = transforms.Optional[int]

// The functions that turn the rows of the four joins into values. The later time is kept, for the operators that follow.
func inner(j transforms.Joined[int, int]) int        { return both(j.Left, j.Right) }
func leftOuter(j transforms.Joined[int, maybe]) int  { return both(j.Left, orAbsent(j.Right)) }
func rightOuter(j transforms.Joined[maybe, int]) int { return both(orAbsent(j.Left), j.Right) }
func fullOuter(j transforms.Joined[maybe, maybe]) int {
	return both(orAbsent(j.Left), orAbsent(j.Right))
}

func both(l, r int) int {
	if l == absent || r == absent {
		return mix(l, r)
	}
	return max(l, r)&^3 | (l*2+r)&3
}

func (q *Query) drawCondition() (func(l, r int) bool, []sdk.Option) {
	if q.intn(2) == 0 {
		return func(int, int) bool { return true }, nil
	}
	on := func(l, r int) bool { return (l+2*r)%5 == 0 }
	return on, []sdk.Option{table.On(on)}
}

var joinNames = []string{"Join", "LeftJoin", "RightJoin", "FullJoin", "SemiJoin", "AntiJoin"}

// nestedLoops calls fn for each pair of partners, and with absent for each row that has none.
func nestedLoops(left, right state, on func(l, r int) bool, fn func(key, l, r int)) {
	lefts, rights, matched := expand(left), expand(right), state{}
	for _, l := range lefts {
		alone := true
		for _, r := range rights {
			if l.Key == r.Key && on(l.Value, r.Value) {
				alone, matched[r] = false, 1
				fn(l.Key, l.Value, r.Value)
			}
		}
		if alone {
			fn(l.Key, l.Value, absent)
		}
	}
	for _, r := range rights {
		if matched[r] == 0 {
			fn(r.Key, absent, r.Value)
		}
	}
}

// shows reports whether one of the first four kinds of join has a row.
func shows(kind, l, r int) bool { return (r != absent || kind&1 != 0) && (l != absent || kind&2 != 0) }

func drawJoin(q *Query) *node {
	left, right, kind := q.pick(), q.pick(), q.intn(6)
	on, opts := q.drawCondition()
	appendOnly := left.appendOnly && right.appendOnly && kind%4 == 0 ||
		left.appendOnly && right.bounded && kind != 2 && kind != 3 || right.appendOnly && left.bounded && (kind == 0 || kind == 2)
	return derive(fmt.Sprint(joinNames[kind], len(opts)), appendOnly, []*node{left, right}, func(_ *sdk.Pipeline, in []rows) rows {
		switch kind {
		case 0:
			return table.MapValues(table.Join(in[0], in[1], opts...), inner)
		case 1:
			return table.MapValues(table.LeftJoin(in[0], in[1], opts...), leftOuter)
		case 2:
			return table.MapValues(table.RightJoin(in[0], in[1], opts...), rightOuter)
		case 3:
			return table.MapValues(table.FullJoin(in[0], in[1], opts...), fullOuter)
		case 4:
			return table.SemiJoin(in[0], in[1], opts...)
		}
		return table.AntiJoin(in[0], in[1], opts...)
	}, func(_ *node, tick int, out state) {
		nestedLoops(left.states[tick], right.states[tick], on, func(key, l, r int) {
			switch own := (row{Key: key, Value: l}); {
			case kind < 4 && shows(kind, l, r):
				out[row{Key: key, Value: both(l, r)}]++
			case kind >= 4 && l != absent && (r == absent) == (kind == 5):
				out[own] = left.states[tick][own]
			}
		})
	})
}

func drawTop(q *Query) *node {
	in, kind, n := q.pick(), q.intn(4), []int{1, 2, 3, 20}[q.intn(4)]
	// This order has ties, and is not that of the values.
	compare := func(a, b int) int { return cmp.Compare(a&6, b&6) }
	if kind >= 2 {
		n = 1
	}
	byArrival := n == 1 && kind != 1 && (in.appendOnly || in.bounded)
	if byArrival && in.source == nil {
		compare, byArrival = func(a, b int) int { return cmp.Or(cmp.Compare(a&6, b&6), a-b) }, false
	}
	return derive(fmt.Sprint([]string{"Top", "Rank", "Last", "First"}[kind], n), false, []*node{in}, func(_ *sdk.Pipeline, in []rows) rows {
		switch kind {
		case 0:
			return table.Top(in[0], n, compare)
		case 1:
			return table.Map(table.Rank(in[0], n, compare), func(r sdk.KV[table.Place[int], int]) row {
				return row{Key: r.Key.Key, Value: mix(r.Key.Rank, r.Value)}
			})
		case 2:
			return table.Last(in[0], compare)
		}
		return table.First(in[0], compare)
	}, func(_ *node, tick int, out state) {
		all := groups(in.states[tick])
		if byArrival {
			all = in.arrived(tick)
		}
		for key, values := range all {
			if byArrival && kind == 2 {
				slices.Reverse(values)
			}
			slices.SortStableFunc(values, func(a, b int) int {
				if kind == 3 {
					return compare(a, b)
				}
				return compare(b, a)
			})
			for i, value := range values[:min(n, len(values))] {
				if kind == 1 {
					value = mix(i+1, value)
				}
				out[row{Key: key, Value: value}]++
			}
		}
	})
}
