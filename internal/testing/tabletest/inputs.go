package tabletest

import (
	"cmp"
	"fmt"
	"slices"

	"github.com/penstock-go/penstock/sdk"
	"github.com/penstock-go/penstock/sdk/sdktest"
	"github.com/penstock-go/penstock/transforms"
	"github.com/penstock-go/penstock/transforms/table"
)

type event[T any] struct {
	value     T
	time, due int
}

// feed is an input: two splits with disorder, late events and watermarks that leap, or else bounded.
type feed[T any] struct {
	events  []event[T]
	scripts []*sdktest.Script[T]
	bounded bool
}

func drawFeed[T any](q *Query, draw func(t int) T) *feed[T] {
	f := &feed[T]{scripts: []*sdktest.Script[T]{{}, {}}, bounded: q.intn(6) == 5}
	for _, script := range f.scripts {
		watermark := earliest
		for range q.intn([]int{8, 16, 50}[q.intn(3)]) {
			watermark = min(watermark+[]int{0, 0, 0, 1, 1, 2, 9}[q.intn(7)], earliest+span-1)
			t := min(max(watermark+q.intn(12)-4, earliest), earliest+span-1)
			f.add(script, watermark, t, draw(t))
		}
	}
	return f
}

func (f *feed[T]) add(script *sdktest.Script[T], watermark, t int, value T) {
	f.events = append(f.events, event[T]{value, t, max(t, watermark)})
	script.Watermark(sdk.Time(watermark)).Add(sdk.Time(t), value)
}

// drawTides gives one key runs of nearly consecutive values, each inserted and then deleted in any order. They
// outgrow the state that is kept inline, empty it again, and leave holes in sessions.
func (q *Query) drawTides() *feed[table.Change[row]] {
	const tides = 2
	f := &feed[table.Change[row]]{scripts: []*sdktest.Script[table.Change[row]]{{}}}
	for tide := range tides {
		start, length := earliest+tide*span/tides, 18+q.intn(12)
		first := earliest + q.intn(span-length)
		for phase, op := range []table.Op{table.Insert, table.Delete}[:2-tide*q.intn(2)] {
			for value := first; value < first+length; value++ {
				f.add(f.scripts[0], start, start+phase*span/tides/2+q.intn(span/tides/2), table.Change[row]{Op: op, Row: row{Value: value}})
			}
		}
	}
	return f
}

// drawCrowd gives one key a row at nearly every time.
func (q *Query) drawCrowd() *feed[row] {
	f := &feed[row]{scripts: []*sdktest.Script[row]{{}}}
	for t := earliest; t < earliest+span; t++ {
		for range []int{0, 1, 1, 1, 1, 1, 1, 2}[q.intn(8)] {
			f.add(f.scripts[0], t, t, row{Value: t})
		}
	}
	return f
}

func (f *feed[T]) read(p *sdk.Pipeline) sdk.PCollection[T] {
	if !f.bounded {
		return sdktest.Streams(p, f.scripts)
	}
	var indexes []int
	for i := range f.events {
		indexes = append(indexes, i)
	}
	return sdk.ParDo(transforms.Create(p, indexes...), func(_ *sdk.Context, i int, out *sdk.Emitter[T]) error {
		out.EmitAt(f.events[i].value, sdk.Time(f.events[i].time))
		return nil
	})
}

func (f *feed[T]) in(n *node, tick int) (events []event[T]) {
	for _, e := range f.events {
		if n.tickOf(e.due) == tick {
			events = append(events, e)
		}
	}
	return events
}

// added calls fn with each row of an append-only table, in the order of its source if that is known.
func (n *node) added(fn func(tick int, r row)) {
	for _, e := range n.source {
		fn(n.tickOf(e.due), e.value)
	}
	if n.source == nil {
		n.changed(ticks-1, func(tick int, r row, weight int) {
			for range weight {
				fn(tick, r)
			}
		})
	}
}

// arrived lists each key's values up to a tick: as they came if that is known, and otherwise by tick and then by value.
func (n *node) arrived(tick int) map[int][]int {
	values := map[int][]int{}
	if n.source != nil {
		events := slices.Clone(n.source)
		if !n.bounded {
			slices.SortStableFunc(events, func(a, b event[row]) int { return cmp.Or(n.tickOf(a.due)-n.tickOf(b.due), a.time-b.time) })
		}
		for _, e := range events {
			if n.tickOf(e.due) <= tick {
				values[e.value.Key] = append(values[e.value.Key], e.value.Value)
			}
		}
		return values
	}
	var added [ticks][]row
	n.changed(tick, func(at int, r row, weight int) { added[at] = append(added[at], slices.Repeat([]row{r}, weight)...) })
	for _, rows := range added {
		slices.SortFunc(rows, func(a, b row) int { return a.Value - b.Value })
		for _, r := range rows {
			values[r.Key] = append(values[r.Key], r.Value)
		}
	}
	return values
}

func (q *Query) drawInput() *node {
	return []func() *node{q.drawAppends, q.drawRetractions, q.drawUpserts}[q.intn(3)]()
}

func (q *Query) drawAppends() *node {
	f := drawFeed(q, func(t int) row { return row{Key: q.intn(3) / 2, Value: t} })
	if q.intn(4) == 0 {
		f = q.drawCrowd()
	}
	n := &node{name: "appends", bounded: f.bounded, appendOnly: true, build: func(p *sdk.Pipeline, _ []rows) rows { return table.FromStream(f.read(p)) }}
	n.source = append([]event[row]{}, f.events...)
	return n.evaluate(func(n *node, tick int, out state) {
		for _, e := range f.events {
			if n.tickOf(e.due) <= tick {
				out[e.value]++
			}
		}
	})
}

// drawRetention returns 0 for none.
func (q *Query) drawRetention() (int, []sdk.Option) {
	if keep := q.intn(30) - 20; keep > 0 {
		return keep, []sdk.Option{table.Retention(millis(keep))}
	}
	return 0, nil
}

func (n *node) expired(since, keep, tick int) bool {
	return !n.bounded && keep > 0 && n.tickOf(int(lastOf(since))+keep) <= tick
}

func (q *Query) drawRetractions() *node {
	var inserted []row
	f := drawFeed(q, func(t int) table.Change[row] {
		if len(inserted) > 0 && q.intn(3) == 0 {
			return table.Change[row]{Op: table.Delete, Row: inserted[len(inserted)-1-q.intn(min(len(inserted), 8))]}
		}
		inserted = append(inserted, row{Key: q.intn(3) / 2, Value: t})
		return table.Change[row]{Op: table.Insert, Row: inserted[len(inserted)-1]}
	})
	if q.intn(2) == 0 {
		f = q.drawTides()
	}
	keep, opts := q.drawRetention()
	n := &node{name: fmt.Sprint("retractions kept ", keep), bounded: f.bounded, build: func(p *sdk.Pipeline, _ []rows) rows { return table.FromRetractions(f.read(p), opts...) }}
	counts, since := state{}, map[row]int{}
	return n.evaluate(func(n *node, tick int, out state) {
		for _, e := range f.in(n, tick) {
			if e.value.Op == table.Delete {
				counts[e.value.Row]--
			} else {
				counts[e.value.Row]++
				since[e.value.Row] = tick
			}
		}
		for r, count := range counts {
			if count < 0 || n.expired(since[r], keep, tick) {
				counts[r] = 0
			}
			out[r] = counts[r]
		}
	})
}

type upsert = table.Upsert[int, int]

func (q *Query) drawUpsertFeed() *feed[upsert] {
	return drawFeed(q, func(t int) upsert {
		u := upsert{Op: table.Op(q.intn(3) - 1), Key: q.intn(4), Version: int64(t / 3), Sequence: int64(q.intn(2))}
		if u.Op != table.Delete {
			u.Row = min(t+q.intn(3), earliest+span-1)
		}
		return u
	})
}

func byVersion(a, b event[upsert]) int {
	return int(cmp.Or(a.value.Version-b.value.Version, a.value.Sequence-b.value.Sequence))
}

// withinTick is for a stable sort, which leaves ties in the order of the source.
func withinTick(a, b event[upsert]) int { return cmp.Or(byVersion(a, b), a.time-b.time) }

func (q *Query) drawUpserts() *node {
	f := q.drawUpsertFeed()
	keep, opts := q.drawRetention()
	n := &node{name: fmt.Sprint("upserts kept ", keep), bounded: f.bounded, build: func(p *sdk.Pipeline, _ []rows) rows { return table.FromUpserts(f.read(p), opts...) }}
	latest, since := map[int]event[upsert]{}, map[int]int{}
	return n.evaluate(func(n *node, tick int, out state) {
		for _, e := range slices.SortedStableFunc(slices.Values(f.in(n, tick)), withinTick) {
			if old, ok := latest[e.value.Key]; !ok || byVersion(e, old) >= 0 {
				latest[e.value.Key], since[e.value.Key] = e, tick
			}
		}
		for key, e := range latest {
			if n.expired(since[key], keep, tick) {
				delete(latest, key)
			} else if e.value.Op != table.Delete {
				out[row{Key: key, Value: e.value.Row}]++
			}
		}
	})
}
