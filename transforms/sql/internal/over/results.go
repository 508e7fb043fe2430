package over

import (
	"math"
	"strings"

	"github.com/penstock-go/penstock/internal/sql/raw"
	"github.com/penstock-go/penstock/transforms/sql/internal/agg"
	"github.com/penstock-go/penstock/transforms/sql/internal/decimal"
	"github.com/penstock-go/penstock/transforms/sql/internal/plan"
	"github.com/penstock-go/penstock/transforms/sql/row"
)

// span is the rows from start up to end.
type span struct{ start, end int }

// kept has, by call, the frames that are too costly to find again in each tick, since the tree has no sums for them. It is not saved.
type kept struct{ frames []*agg.Frames }

// MarshalBinary implements encoding.BinaryMarshaler.
func (kept) MarshalBinary() ([]byte, error) { return nil, nil }

// UnmarshalBinary implements encoding.BinaryUnmarshaler.
func (*kept) UnmarshalBinary([]byte) error { return nil }

// evaluator computes the results of any row of a tree, and fastest those of the row after the last.
type evaluator struct {
	Query
	tree
	functions []function
	// byPeers says that peers have the same results.
	byPeers bool

	// last are the results of the row lastAt, and peers and frame the spans that were found last.
	last, next   row.Row
	lastAt       int
	peers, frame span
	frameAt      int
	edge         []byte
}

// function is a call, with the frames of an aggregate.
type function struct {
	agg.Call
	// own serves any partition that has not kept frames for itself.
	own, frames *agg.Frames
}

func newEvaluator(q Query, nodes nodeStore) *evaluator {
	e := &evaluator{Query: q, tree: tree{nodes: nodes}, byPeers: true}
	for _, c := range q.Calls {
		f := function{Call: c.OnColumns()}
		switch c.Name {
		case plan.RowNumber, plan.NTile, plan.Lead, plan.Lag:
			e.byPeers = false
		case plan.Rank, plan.DenseRank, plan.PercentRank, plan.CumeDist:
		default:
			f.own, e.byPeers = f.Frames(callRows{&e.tree, len(e.merging)}), e.byPeers && !q.Frame.Rows
			if f.Merges() {
				e.merging = append(e.merging, f.Call)
			}
		}
		e.functions = append(e.functions, f)
	}
	return e
}

// open turns to a partition. Its rows must not change until the next call.
func (e *evaluator) open(p *partition) {
	e.enter(p)
	e.lastAt, e.frameAt, e.peers = plan.None, plan.None, span{}
	for i := range e.functions {
		switch f := &e.functions[i]; {
		case f.own == nil:
		case f.Merges() || len(p.Root.Children) == 0:
			f.frames = f.own
			f.frames.Reset()
		default:
			if p.Kept.frames == nil {
				p.Kept.frames = make([]*agg.Frames, len(e.functions))
			}
			if p.Kept.frames[i] == nil {
				p.Kept.frames[i] = f.Frames(callRows{tree: &e.tree})
			}
			f.frames = p.Kept.frames[i]
		}
	}
}

// results returns those of a row, or nil if it is past the limit. They are valid until the next call. For DENSE_RANK,
// the row before must be the last that was computed, or be shown with its results.
func (e *evaluator) results(i int) row.Row {
	results := e.next[:0]
	for k := range e.functions {
		results = append(results, e.result(k, i))
	}
	e.last, e.next, e.lastAt = results, e.last, i
	for k, f := range e.functions {
		if f.Name == e.Limit.Function && results[k].Int() > int64(e.Limit.Most) {
			return nil
		}
	}
	return results
}

func (e *evaluator) result(k, i int) row.Value {
	f := &e.functions[k]
	if f.frames != nil {
		frame := e.frameOf(i)
		return f.frames.Of(frame.start, frame.end)
	}
	switch f.Name {
	case plan.RowNumber:
		return number(i + 1)
	case plan.Rank:
		return number(e.peersOf(i).start + 1)
	case plan.DenseRank:
		return e.denseRank(k, i)
	case plan.PercentRank:
		return row.FloatValue(float64(e.peersOf(i).start) / float64(max(e.Rows-1, 1)))
	case plan.CumeDist:
		return row.FloatValue(float64(e.peersOf(i).end) / float64(e.Rows))
	case plan.NTile:
		tiles := min(e.tiles(f), e.Rows)
		size, larger := e.Rows/tiles, e.Rows%tiles
		return number(max(i/(size+1), (i-larger)/size) + 1)
	}
	// The last argument of LEAD and LAG is the default.
	r := e.Row(i)
	if other := i + f.reach(r); 0 <= other && other < e.Rows {
		return e.Row(other)[f.Columns[0]]
	}
	return r[f.Columns[len(f.Columns)-1]]
}

func number(n int) row.Value { return row.IntValue(int64(n)) }

// farthest is past the end of any partition, and leaves room to add to it.
const farthest = math.MaxInt / 4

func clamp(n int64) int { return int(min(max(n, -farthest), farthest)) }

// tiles returns the argument of NTILE, which is the same in all rows.
func (e *evaluator) tiles(f *function) int { return clamp(e.Row(0)[f.Columns[0]].Int()) }

// reach returns how many rows ahead LEAD or LAG looks, which is the same for all rows, and 0 for any other function.
func (f *function) reach(r row.Row) int {
	switch {
	case f.Name == plan.Lead:
		return clamp(r[f.Columns[1]].Int())
	case f.Name != plan.Lag:
		return 0
	case f.Constant == nil:
		return -1
	}
	return -clamp(f.Constant.Value.Int())
}

func (e *evaluator) denseRank(k, i int) row.Value {
	if i == 0 {
		return number(1)
	}
	before, results := e.at(i-1), e.last
	if e.lastAt != i-1 {
		if before.Shown == "" {
			return number(farthest) // The row before is past the limit.
		}
		e.decoded = before.Shown.AppendTo(e.decoded[:0])
		results = e.decoded
	}
	if before.Row.sortKeys() == e.at(i).Row.sortKeys() {
		return results[k]
	}
	return row.IntValue(results[k].Int() + 1)
}

// peersOf returns the rows that sort like row i.
func (e *evaluator) peersOf(i int) span {
	if e.peers.start <= i && i < e.peers.end {
		return e.peers
	}
	keys, found := e.at(i).Row.sortKeys(), span{i, i + 1}
	if i != e.peers.end && i > 0 && e.at(i-1).Row.sortKeys() == keys {
		found.start = e.find(keys, false)
	}
	if i+1 < e.Rows && e.at(i+1).Row.sortKeys() == keys {
		found.end = e.find(keys, true)
	}
	e.peers = found
	return found
}

// find returns where the rows with some sort keys start, or with past, where they have ended.
func (e *evaluator) find(keys string, past bool) int {
	return e.search(func(key string) bool { return key >= keys && (!past || !strings.HasPrefix(key, keys)) })
}

func (e *evaluator) frameOf(i int) span {
	if e.frameAt != i {
		start := e.bound(i, e.Frame.Start, 0)
		e.frame, e.frameAt = span{start, max(start, e.bound(i, e.Frame.End, 1))}, i
	}
	return e.frame
}

// bound returns where a row's frame starts, or with past at 1, where it has ended.
func (e *evaluator) bound(i int, b plan.Bound, past int) int {
	switch {
	case b.Unbounded:
		return past * e.Rows
	case e.Frame.Rows:
		return min(max(i+past+clamp(b.Offset), 0), e.Rows)
	case b.Offset != 0:
		return e.findNear(e.at(i).Row, b, past == 1)
	case past == 1:
		return e.peersOf(i).end
	}
	return e.peersOf(i).start
}

// findNear is find for the sort key that is as far from that of an item as a bound says. NULL is at no distance from any value.
func (e *evaluator) findNear(it item, b plan.Bound, past bool) int {
	if b.Offset == 0 {
		return e.find(it.sortKeys(), past)
	}
	order, r, forward := e.Order[0], e.decode(it), b.Offset > 0
	if v := &r[order.Column.Index]; !v.IsNull() {
		*v = shifted(*v, order.Column.Type, b, forward != order.Descending)
		if v.IsNull() {
			// The edge is beyond all values, so it is at an end of the partition or where its NULLs begin or end.
			switch {
			case forward && order.NullsFirst:
				return e.Rows
			case !forward && !order.NullsFirst:
				return 0
			}
			past = !forward
		}
	}
	e.edge = plan.AppendSortKeys(e.edge[:0], e.Order, r)
	return e.find(string(e.edge), past)
}

// shifted returns a sort key that is greater or less by the size of a bound, or NULL if there is no such value.
func shifted(v row.Value, t row.Type, b plan.Bound, greater bool) row.Value {
	size := b.Distance
	if size.IsNull() {
		size = row.DecimalValue(max(b.Offset, -b.Offset), v.Scale())
	}
	if t.Kind == row.Decimal {
		if !greater {
			size = decimal.Negate(size)
		}
		return decimal.Size{Precision: row.MaxPrecision, Scale: v.Scale()}.Add(v, size)
	}
	// Whatever the type of the sort key, AddMillis adds to the units that it counts in.
	switch n, by := v.Int(), size.Int(); {
	case greater && n <= math.MaxInt64-by:
		return raw.AddMillis(v, by)
	case !greater && n >= math.MinInt64+by:
		return raw.AddMillis(v, -by)
	}
	return row.Value{}
}
