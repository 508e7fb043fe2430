package tabletest

import (
	"cmp"
	"fmt"
	"maps"
	"math"
	"slices"
	"time"

	"github.com/penstock-go/penstock/sdk"
	"github.com/penstock-go/penstock/transforms/table"
	"github.com/penstock-go/penstock/transforms/window"
)

func drawRetain(q *Query) *node {
	in, keep := q.pick(), 1+q.intn(12)
	return derive(fmt.Sprint("Retain", keep), in.bounded && in.appendOnly, []*node{in},
		func(_ *sdk.Pipeline, in []rows) rows { return table.Retain(in[0], rowTime, millis(keep)) },
		func(n *node, tick int, out state) {
			for r, count := range in.states[tick] {
				if n.bounded || tick < n.tickOf(r.Value+keep) {
					out[r] = count
				}
			}
		})
}

// form is one of the ways to run a windowed aggregate.
type form struct {
	quiet    bool
	lateness int
	opts     []sdk.Option
}

func (q *Query) drawForm() form {
	switch lateness := q.intn(9); q.intn(3) {
	case 0:
		return form{quiet: true}
	case 1:
		return form{lateness: lateness, opts: []sdk.Option{table.Updating(), table.AllowedLateness(millis(lateness))}}
	}
	return form{lateness: 1000, opts: []sdk.Option{table.Updating()}}
}

func (f form) String() string { return fmt.Sprintf("quiet %t, lateness %d", f.quiet, f.lateness) }

func (f form) show(n *node, tick int, out state, key, start, end int, values []int) {
	if len(values) > 0 && (!f.quiet || n.tickFor(end-1) <= tick) {
		out[row{Key: key, Value: mix(start, end, summary(values))}]++
	}
}

func drawWindows(q *Query) *node {
	in, f := q.pick(), q.drawForm()
	size, step, offset, cumulate := []int{4, 8, 12, 24}[q.intn(4)], 4*(1+q.intn(3)), q.intn(4), q.intn(3) == 0
	windows := window.Sliding(millis(size), millis(step))
	if cumulate {
		windows, step = window.Cumulating(millis(size), Tick), size
	}
	var spans [][2]int
	for start := offset - 48; start < earliest+span; start += step {
		for end := start + size; end > start && (cumulate || end == start+size); end -= 4 {
			spans = append(spans, [2]int{start, end})
		}
	}
	return derive(fmt.Sprint("Windows ", size, step, offset, cumulate, f), f.quiet, []*node{in},
		func(_ *sdk.Pipeline, in []rows) rows {
			return everything.windows(in[0], windows.Offset(millis(offset)), f.opts)
		},
		func(n *node, tick int, out state) {
			for _, s := range spans {
				if s[1] <= earliest {
					continue
				}
				for key, values := range groups(in.states[min(tick, n.tickFor(s[1]-1+f.lateness))]) {
					f.show(n, tick, out, key, s[0], s[1], slices.DeleteFunc(values, func(v int) bool { return v < s[0] || v >= s[1] }))
				}
			}
		})
}

func drawSessions(q *Query) *node {
	in, f, gap := q.pick(), q.drawForm(), 1+q.intn(6)
	return derive(fmt.Sprint("Sessions ", gap, f), f.quiet, []*node{in},
		func(_ *sdk.Pipeline, in []rows) rows {
			return everything.windows(in[0], window.Sessions(millis(gap)), f.opts)
		},
		func(n *node, tick int, out state) {
			open, closedEnd := state{}, map[int]int{}
			for now := range tick + 1 {
				closes := func(end int) bool { return n.tickFor(end-1+f.lateness) <= now }
				before := groups(open)
				in.changed(now, func(at int, r row, weight int) {
					end, anyClosed := closedEnd[r.Key]
					inOpen := len(before[r.Key]) > 0 && before[r.Key][0] <= r.Value
					if at == now && (!anyClosed || r.Value >= end) && (inOpen || now <= n.tickFor(r.Value+gap-1+f.lateness)) {
						open[r] += weight
					}
				})
				for key, values := range groups(open) {
					for _, session := range sessions(values, gap) {
						end := session[len(session)-1] + gap
						if closes(end) || now == tick {
							f.show(n, tick, out, key, session[0], end, session)
						}
						if closes(end) {
							closedEnd[key] = end
							maps.DeleteFunc(open, func(r row, _ int) bool { return r.Key == key && r.Value < end })
						}
					}
				}
			}
		})
}

// sessions cuts sorted times at their gaps.
func sessions(times []int, gap int) (cut [][]int) {
	for first, i := 0, 0; i < len(times); i++ {
		if i+1 == len(times) || times[i+1] >= times[i]+gap {
			cut, first = append(cut, times[first:i+1]), i+1
		}
	}
	return cut
}

func drawTake(q *Query) *node {
	in, count := q.pickAppendOnly(), q.intn(4)
	if count == 0 {
		return derive("Earliest", true, []*node{in},
			func(_ *sdk.Pipeline, in []rows) rows { return table.Earliest(in[0], timeOf) },
			func(n *node, tick int, out state) {
				taken := map[int]bool{}
				for _, r := range arrivals(n, in, tick) {
					if !taken[r.Key] {
						out[r.row], taken[r.Key] = 1, true
					}
				}
			})
	}
	var compare func(a, b int) int
	if in.source == nil {
		compare = cmp.Compare[int]
	}
	return derive(fmt.Sprint("Take", count), true, []*node{in},
		func(_ *sdk.Pipeline, in []rows) rows { return table.Take(in[0], count, compare) },
		func(_ *node, tick int, out state) {
			for key, values := range in.arrived(tick) {
				for _, value := range values[:min(len(values), count)] {
					out[row{Key: key, Value: value}]++
				}
			}
		})
}

// arrival is a row of an append-only table, with the tick in which an operator by time handles it.
type arrival struct {
	row
	tick int
}

// arrivals returns the rows that n has handled by a tick, in order.
func arrivals(n, in *node, through int) []arrival {
	return arrivalsBy(n, in, through, func(value int) int { return value })
}

func arrivalsBy(n, in *node, through int, timeOf func(value int) int) (all []arrival) {
	in.added(func(tick int, r row) {
		tick = max(tick, n.tickFor(timeOf(r.Value)))
		if tick <= through {
			all = append(all, arrival{r, tick})
		}
	})
	slices.SortStableFunc(all, func(a, b arrival) int { return cmp.Or(a.tick-b.tick, timeOf(a.Value)-timeOf(b.Value)) })
	return all
}

func drawOver(q *Query) *node {
	in, kind, limit := q.pickAppendOnly(), q.intn(4), q.intn(28)
	// Different rows can share a time, which is in the same tick as their values.
	grain := 1 << q.intn(3)
	if in.source == nil && kind%2 == 1 {
		grain = 1
	}
	coarse := func(value int) int { return value &^ (grain - 1) }
	frame := []table.Frame{table.Running(), table.RunningRows(), table.Preceding(millis(limit)), table.PrecedingRows(limit)}[kind]
	if kind < 2 {
		limit = 1000
	}
	return derive(fmt.Sprint("Over ", kind, limit, grain), true, []*node{in},
		func(_ *sdk.Pipeline, in []rows) rows {
			return everything.over(in[0], func(value int) time.Time { return timeOf(coarse(value)) }, frame)
		},
		func(n *node, tick int, out state) {
			// Each key's rows that were not late, since it was last forgotten.
			kept := map[int][]arrival{}
			all := arrivalsBy(n, in, tick, coarse)
			for _, r := range all {
				before := kept[r.Key]
				if len(before) > 0 {
					last := before[len(before)-1]
					if kind == 2 && r.tick > n.tickOf(int(lastOf(last.tick))+limit+limit/2) {
						before = nil
					} else if last.tick < r.tick && coarse(r.Value) < coarse(last.Value)+1-kind%2 {
						continue
					}
				}
				kept[r.Key] = append(before, r)
				var framed []int
				for i, other := range kept[r.Key] {
					if kind%2 == 1 && i >= len(before)-limit || kind%2 == 0 && coarse(other.Value) >= coarse(r.Value)-limit && coarse(other.Value) < coarse(r.Value) {
						framed = append(framed, other.Value)
					}
				}
				for _, peer := range all {
					if kind%2 == 0 && peer.Key == r.Key && peer.tick == r.tick && coarse(peer.Value) == coarse(r.Value) {
						framed = append(framed, peer.Value)
					}
				}
				out[row{Key: r.Key, Value: mix(r.Value, summary(framed))}]++
			}
		})
}

func drawIntervalJoin(q *Query) *node {
	left, right, kind := q.pickAppendOnly(), q.pickAppendOnly(), q.intn(4)
	if left.lag > maxLag {
		left = q.addAppends()
	}
	if right.lag > maxLag {
		right = q.addAppends()
	}
	lower := q.intn(12) - 8
	upper := lower + q.intn(8)
	on, opts := q.drawCondition()
	interval := table.Between(timeOf, timeOf, millis(lower), millis(upper))
	n := derive(fmt.Sprint("Interval", joinNames[kind], lower, upper, len(opts)), true, []*node{left, right}, func(_ *sdk.Pipeline, in []rows) rows {
		switch kind {
		case 0:
			return table.MapValues(table.IntervalJoin(in[0], in[1], interval, opts...), inner)
		case 1:
			return table.MapValues(table.LeftIntervalJoin(in[0], in[1], interval, opts...), leftOuter)
		case 2:
			return table.MapValues(table.RightIntervalJoin(in[0], in[1], interval, opts...), rightOuter)
		}
		return table.MapValues(table.FullIntervalJoin(in[0], in[1], interval, opts...), fullOuter)
	}, func(n *node, tick int, out state) {
		lefts, rights := arrivals(n, left, tick), arrivals(n, right, tick)
		leftUntil := func(l arrival) int { return max(l.tick, n.tickFor(l.Value+upper)) }
		rightUntil := func(r arrival) int { return max(r.tick, n.tickFor(r.Value-lower)) }
		show := func(key, l, r int) {
			if shows(kind, l, r) {
				out[row{Key: key, Value: both(l, r)}]++
			}
		}
		matched := map[arrival]bool{}
		for _, l := range lefts {
			alone := true
			for _, r := range rights {
				near := l.Key == r.Key && r.Value >= l.Value+lower && r.Value <= l.Value+upper && on(l.Value, r.Value)
				if near && max(l.tick, r.tick) <= min(leftUntil(l), rightUntil(r)) {
					show(l.Key, l.Value, r.Value)
					alone, matched[r] = false, true
				}
			}
			if alone && leftUntil(l) <= tick {
				show(l.Key, l.Value, absent)
			}
		}
		for _, r := range rights {
			if !matched[r] && rightUntil(r) <= tick {
				show(r.Key, absent, r.Value)
			}
		}
	})
	if !n.bounded {
		n.lag += max(upper, -lower)
	}
	return n
}

func drawTemporalJoin(q *Query) *node {
	left, outer := q.pickAppendOnly(), q.intn(2)
	on, opts := q.drawCondition()
	n := &node{name: fmt.Sprint("Temporal", joinNames[outer], len(opts)), inputs: []*node{left}, appendOnly: true}
	// A table's row is a version from the start of the tick that holds its value.
	from := func(value int) int { return value &^ 3 }
	f, right := q.drawUpsertFeed(), new(node)
	if q.intn(2) == 0 {
		right, f.events = q.pickAppendOnly(), nil
		n.inputs = append(n.inputs, right)
		if right.source == nil {
			from = func(value int) int { return value }
		}
		right.added(func(tick int, r row) {
			f.events = append(f.events, event[upsert]{upsert{Key: r.Key, Row: r.Value}, from(r.Value), int(lastOf(tick))})
		})
	} else {
		right.bounded = f.bounded
	}
	n.bounded, n.lag = left.bounded && right.bounded, max(left.lag, right.lag)
	n.build = func(p *sdk.Pipeline, in []rows) rows {
		var versions table.Versions[int, int]
		if len(in) == 2 {
			versions = table.VersionsOf(in[1], func(value int) time.Time { return timeOf(from(value)) })
		} else {
			versions = table.VersionsFromUpserts(f.read(p))
		}
		if outer == 0 {
			return table.MapValues(table.TemporalJoin(in[0], timeOf, versions, opts...), inner)
		}
		return table.MapValues(table.LeftTemporalJoin(in[0], timeOf, versions, opts...), leftOuter)
	}
	slices.SortStableFunc(f.events, func(a, b event[upsert]) int {
		return cmp.Or(a.time-b.time, byVersion(a, b), right.tickOf(a.due)-right.tickOf(b.due))
	})
	return n.evaluate(func(n *node, tick int, out state) {
		lefts := arrivals(n, left, tick)
		for _, l := range lefts {
			// The key's last tick before this one dropped the versions before the one that held then.
			pruned := -1
			for _, other := range lefts {
				if other.Key == l.Key && other.tick < l.tick {
					pruned = max(pruned, other.tick)
				}
			}
			for _, e := range f.events {
				if came := right.tickOf(e.due); e.value.Key == l.Key && came < l.tick {
					pruned = max(pruned, came)
				}
			}
			oldest := math.MinInt
			for _, e := range f.events {
				if e.value.Key == l.Key && right.tickOf(e.due) <= pruned && e.time <= int(lastOf(pruned))-n.lag {
					oldest = e.time
				}
			}
			version := upsert{Op: table.Delete}
			for _, e := range f.events {
				came := right.tickOf(e.due)
				if e.value.Key == l.Key && e.time <= l.Value && (came == l.tick || came < l.tick && e.time >= oldest) {
					version = e.value
				}
			}
			if version.Op == table.Delete || !on(l.Value, version.Row) {
				version.Row = absent
			}
			if shows(outer, l.Value, version.Row) {
				out[row{Key: l.Key, Value: both(l.Value, version.Row)}]++
			}
		}
	})
}
