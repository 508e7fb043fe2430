package plan

import (
	"fmt"
	"slices"
	"strings"

	"github.com/penstock-go/penstock/internal/sql/raw"
	"github.com/penstock-go/penstock/transforms/sql/internal/agg"
	"github.com/penstock-go/penstock/transforms/sql/internal/expr"
	"github.com/penstock-go/penstock/transforms/sql/row"
)

// SortKey orders rows by a column.
type SortKey struct {
	Column                 *expr.Expr
	Descending, NullsFirst bool
}

// Ordering cuts rows into partitions by some columns, and orders those of each.
type Ordering struct {
	Partition []*expr.Expr
	Order     []SortKey
}

// Rewrite returns the ordering with each column passed through fn.
func (o Ordering) Rewrite(fn func(*expr.Expr) *expr.Expr) Ordering {
	return Ordering{Map(o.Partition, fn), Map(o.Order, func(k SortKey) SortKey { return SortKey{fn(k.Column), k.Descending, k.NullsFirst} })}
}

// Format is like expr.Expr.Format.
func (o Ordering) Format(names []string) string {
	keys := Map(o.Order, func(k SortKey) string {
		return k.Column.Format(names) + onlyIf(k.Descending, " DESC") + onlyIf(k.NullsFirst && k.Descending, " NULLS FIRST") + onlyIf(!k.NullsFirst && !k.Descending, " NULLS LAST")
	})
	return list(" per ", o.Partition, names) + onlyIf(len(keys) > 0, " ordered by "+strings.Join(keys, ", "))
}

// Time returns the column of in that the rows are ordered by, if that is its time and rises, and otherwise None.
func (o Ordering) Time(in *Node) int {
	if len(o.Order) == 1 && !o.Order[0].Descending && columnOf(o.Order[0].Column, in.Columns).IsTime() {
		return o.Order[0].Column.Index
	}
	return None
}

// Compare returns the function that compares rows by the keys.
func Compare(keys []SortKey) func(a, b row.Row) int {
	return func(a, b row.Row) int {
		for _, k := range keys {
			x, y := a[k.Column.Index], b[k.Column.Index]
			if order := row.Compare(x, y); order != 0 {
				if withNull := x.IsNull() || y.IsNull(); withNull && !k.NullsFirst || !withNull && k.Descending {
					return -order
				}
				return order
			}
		}
		return 0
	}
}

// Append appends bytes that sort as the key's values do. Those of one value never start those of another. Checkpoints hold them.
func (k SortKey) Append(dst []byte, v row.Value) []byte {
	const nullFirst, notNull, nullLast = 1, 2, 3
	switch {
	case v.IsNull() && k.NullsFirst:
		return append(dst, nullFirst)
	case v.IsNull():
		return append(dst, nullLast)
	}
	start := len(dst) + 1
	// The last byte keeps a value from being the start of a longer one, which inverting would not reorder.
	dst = append(raw.AppendKey(append(dst, notNull), v), 1)
	for i := start; k.Descending && i < len(dst); i++ {
		dst[i] = ^dst[i]
	}
	return dst
}

// AppendSortKeys appends bytes that sort as [Compare] sorts rows.
func AppendSortKeys(dst []byte, keys []SortKey, r row.Row) []byte {
	for _, k := range keys {
		dst = k.Append(dst, r[k.Column.Index])
	}
	return dst
}

// keepTime leaves a role only to the column by whose time the rows are held.
func (n *Node) keepTime(column int) {
	for i, c := range n.Columns {
		if i == column {
			n.Columns[i].Role = EventTime
		} else {
			n.Columns[i] = c.plain()
		}
	}
}

// TopN keeps the first rows of each partition.
type TopN struct {
	Ordering
	Limit int
	// Numbered adds a column with each row's place, from 1.
	Numbered bool
	// TakesLate is for an ORDER BY with LIMIT, in which a row counts however late it is.
	TakesLate bool
}

// Method is how a [TopN] is kept.
type Method int8

// The methods. All but Ranking only append.
const (
	Ranking Method = iota
	// PerWindow ranks the rows of a window when it ends.
	PerWindow
	// Earliest keeps the one row with the least time.
	Earliest
	// FirstCome keeps rows in no order, as they come.
	FirstCome
)

// Method returns the best method for an input.
func (t TopN) Method(in *Node) Method {
	switch {
	case !in.AppendOnly:
	case WindowEndAmong(t.Partition, in) != nil:
		return PerWindow
	case t.Limit == 1 && t.Time(in) != None && !t.TakesLate:
		return Earliest
	case len(t.Order) == 0 && (!t.Numbered || t.Limit == 1):
		return FirstCome
	}
	return Ranking
}

// Latest returns the time column of in if t keeps just the latest row by that, and otherwise None.
func (t TopN) Latest(in *Node) int {
	if in.AppendOnly && t.Limit == 1 && len(t.Order) == 1 && t.Order[0].Descending && columnOf(t.Order[0].Column, in.Columns).IsTime() {
		return t.Order[0].Column.Index
	}
	return None
}

// Rewrite implements Op.
func (t TopN) Rewrite(fn func(*expr.Expr) *expr.Expr) Op {
	t.Ordering = t.Ordering.Rewrite(fn)
	return t
}

func (t TopN) describe(names []string) string {
	return fmt.Sprint("Top ", t.Limit, t.Format(names), onlyIf(t.Numbered, ", numbered"), onlyIf(t.TakesLate && t.Limit == 1 && len(t.Order) == 1, ", late rows too"))
}

// PlaceType is the type of a row's number or rank.
var PlaceType = row.Type{Kind: row.BigInt, NotNull: true}

func (t TopN) derive(n *Node) {
	in, partition := n.Inputs[0], Indexes(t.Partition)
	method := t.Method(in)
	n.AppendOnly = method != Ranking
	switch method {
	case PerWindow:
		n.holdByWindow(t.Partition)
	case Earliest:
		n.keepTime(t.Time(in))
	default:
		latest := t.Latest(in)
		n.keepTime(latest)
		if latest != None {
			n.Columns[latest] = n.Columns[latest].replaceable()
		}
	}
	if t.Limit == 1 {
		n.addKeys(partition)
	}
	if t.Numbered {
		n.addKeys(append(slices.Clip(partition), n.Width()))
		n.Columns = append(n.Columns, newColumn("ROW_NUMBER()", PlaceType))
	}
	n.addKeys(in.Keys...)
}

// Frame is the rows of its partition that a function sees for a row.
type Frame struct {
	// Rows says that the bounds count rows, and not the distance in the one sort key.
	Rows       bool
	Start, End Bound
}

// Bound is an end of a [Frame].
type Bound struct {
	Unbounded bool
	// Offset is negative for what precedes. It counts rows, milliseconds, or the last digits of a number.
	Offset int64
	// Distance is NULL, or the size of a RANGE that is too large for Offset. Offset then has only the right sign.
	Distance row.Value
}

// DistanceText returns the digits of a Distance in parentheses, or nothing.
func (b Bound) DistanceText() string {
	if b.Distance.IsNull() {
		return ""
	}
	return "(" + b.Distance.BigUnscaled().String() + ")"
}

func (f Frame) String() string {
	text := func(b Bound) string {
		return onlyIf(b.Unbounded, "unbounded") + onlyIf(!b.Unbounded, fmt.Sprint(b.Offset)) + b.DistanceText()
	}
	return fmt.Sprintf("%s from %s to %s", onlyIf(f.Rows, "rows")+onlyIf(!f.Rows, "range"), text(f.Start), text(f.End))
}

// The functions that go by a row's place in its partition, and are not aggregates. A [Call] of one has only a
// name, arguments and a type.
const (
	RowNumber   = "ROW_NUMBER"
	Rank        = "RANK"
	DenseRank   = "DENSE_RANK"
	PercentRank = "PERCENT_RANK"
	CumeDist    = "CUME_DIST"
	NTile       = "NTILE"
	Lead        = "LEAD"
)

// Lag is bound like an aggregate function, but written like one that goes by a row's place.
const Lag = "LAG"

// OnColumns returns a call whose expressions are bare columns as package agg takes it.
func (c Call) OnColumns() agg.Call {
	call := agg.Call{Function: &c.Function, Columns: Indexes(c.Args), Filter: agg.NoFilter}
	if c.Filter.IsColumn() {
		call.Filter = c.Filter.Index
	}
	return call
}

// Placed lists the functions that go by a row's place.
var Placed = []string{RowNumber, Rank, DenseRank, PercentRank, CumeDist, NTile, Lead}

// Over adds to each row a column for each call, computed over its frame. The calls read bare columns.
type Over struct {
	Ordering
	Frame Frame
	Calls []Call
	// Incremental keeps a partition's rows one by one, and computes only the results that a tick can have changed.
	// Without it, an operator that does not stream keeps each partition as one value.
	Incremental bool
	Limit       RankLimit
}

// RankLimit drops the rows for which a call of RANK or DENSE_RANK gives more than Most. The zero value drops none.
type RankLimit struct {
	Function string
	Most     int
}

// PerWindow reports whether each partition is complete when a window ends.
func (o Over) PerWindow(in *Node) bool {
	return in.AppendOnly && WindowEndAmong(o.Partition, in) != nil
}

// Streams reports whether each row's results are known when its time has come, so that they are only appended.
func (o Over) Streams(in *Node) bool {
	return in.AppendOnly && o.Time(in) != None && o.Frame.End == Bound{} && o.Frame.Start.Offset <= 0 && o.Frame.Start.Offset > -maxReach &&
		!slices.ContainsFunc(o.Calls, func(c Call) bool { return c.Name != RowNumber && slices.Contains(Placed, c.Name) })
}

// Rewrite implements Op.
func (o Over) Rewrite(fn func(*expr.Expr) *expr.Expr) Op {
	o.Ordering, o.Calls = o.Ordering.Rewrite(fn), Map(o.Calls, func(c Call) Call { return c.Rewrite(fn) })
	return o
}

func (o Over) describe(names []string) string {
	return fmt.Sprintf("Over %s%s, %v", strings.Join(Map(o.Calls, func(c Call) string { return c.Format(names) }), ", "), o.Format(names), o.Frame) +
		onlyIf(o.Limit.Most > 0, fmt.Sprint(", while ", o.Limit.Function, " <= ", o.Limit.Most))
}

func (o Over) derive(n *Node) {
	in := n.Inputs[0]
	n.Keys = in.Keys
	switch {
	case o.Streams(in):
		n.keepTime(o.Time(in))
	case o.PerWindow(in):
		n.holdByWindow(o.Partition)
	default:
		n.keepTime(None)
		n.AppendOnly = false
	}
	for _, c := range o.Calls {
		n.Columns = append(n.Columns, newColumn(c.Format(in.Names()), c.Type))
	}
}
