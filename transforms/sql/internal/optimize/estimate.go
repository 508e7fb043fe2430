package optimize

import (
	"math"
	"slices"

	"github.com/penstock-go/penstock/transforms/sql/connector"
	"github.com/penstock-go/penstock/transforms/sql/internal/decimal"
	"github.com/penstock-go/penstock/transforms/sql/internal/expr"
	"github.com/penstock-go/penstock/transforms/sql/internal/plan"
	"github.com/penstock-go/penstock/transforms/sql/row"
)

// Statistics are what the optimizer uses of a connector's. They are saved as JSON, so that a job that resumes gets the same plan.
type Statistics struct {
	Rows int64
	// Columns is empty, or has an entry for each stored column.
	Columns []ColumnStatistics `json:",omitempty"`
}

// ColumnStatistics are those of a column. Distinct is 0 if it is not known, and Range is nil or the least and the greatest value.
type ColumnStatistics struct {
	Distinct int64     `json:",omitempty"`
	Range    []float64 `json:",omitempty"`
}

// NewStatistics converts those that a table's connector has given.
func NewStatistics(t *plan.Table, given connector.Statistics) *Statistics {
	s := &Statistics{Rows: max(given.Rows, 0)}
	for i, c := range given.Columns[:min(len(given.Columns), len(t.Stored)-t.Metadata)] {
		own := ColumnStatistics{Distinct: max(c.Distinct, 0)}
		if of := t.StoredType(i); !c.Min.IsNull() && !c.Max.IsNull() {
			if low, high := number(c.Min, of), number(c.Max, of); low <= high && !math.IsInf(high-low, 0) && !math.IsNaN(high-low) {
				own.Range = []float64{low, high}
			}
		}
		s.Columns = append(s.Columns, own)
	}
	return s
}

// number returns where a value lies on a scale, or NaN if its type has none.
func number(v row.Value, t row.Type) float64 {
	switch k := t.Kind; {
	case v.IsNull() || k.IsString() || k.IsBytes() || k.IsNested():
		return math.NaN()
	case k.IsFloat():
		return v.Float()
	case k == row.Decimal:
		return decimal.Float(v)
	}
	return float64(v.Int())
}

// An estimate is of a node's rows.
type estimate struct {
	rows    float64
	columns []column
	// guessed says that a table has no statistics.
	guessed bool
}

// A column is an estimate of the values that a column's are drawn from. Only a filter on the column itself narrows those.
type column struct {
	// distinct counts them. Unless counted, it is only tableRows, which is the size of the table that they are from.
	distinct, tableRows float64
	counted             bool
	// low is less than high if the range is known. whole says that only whole numbers lie in it.
	low, high float64
	whole     bool
}

func unknownColumn(rows float64) column { return column{distinct: rows, tableRows: rows} }

// guessedRows is the size of a table without statistics, and itemsPerRow that of a collection.
const guessedRows, itemsPerRow = 1e6, 5

// maxRows keeps products finite.
const maxRows = 1e30

type estimator struct {
	statistics func(*plan.Table) *Statistics
	known      map[*plan.Node]estimate
}

func (m *estimator) of(n *plan.Node) estimate {
	e, ok := m.known[n]
	if !ok {
		e = m.derive(n)
		e.rows = min(max(e.rows, 1), maxRows)
		if n.UniqueIn() {
			e.rows = 1
		}
		for len(e.columns) < n.Width() {
			e.columns = append(e.columns, unknownColumn(e.rows))
		}
		e.columns = e.columns[:n.Width()]
		m.known[n] = e
	}
	return e
}

// derive may leave out the last columns of n, or add some.
func (m *estimator) derive(n *plan.Node) (e estimate) {
	inputs := plan.Map(n.Inputs, m.of)
	for _, in := range inputs {
		e.rows, e.columns, e.guessed = e.rows+in.rows, append(e.columns, in.columns...), e.guessed || in.guessed
	}
	valuesOfAll := func(exprs []*expr.Expr) []column {
		return plan.Map(exprs, func(of *expr.Expr) column { return valuesOf(of, e.columns) })
	}
	switch op := n.Op.(type) {
	case plan.Scan:
		return m.scan(op)
	case plan.Values:
		e.rows = float64(len(op.Rows))
	case plan.Project:
		e.columns = valuesOfAll(op.Exprs)
	case plan.Filter:
		e.rows *= shareOf(op.Cond, e.columns)
	case plan.Unnest:
		e.rows *= itemsPerRow
	case plan.Aggregate:
		e.columns = valuesOfAll(op.Keys)
		if op.Window == nil {
			e.rows = min(e.rows, combinations(e.columns))
		}
	case plan.TopN:
		e.rows = min(e.rows, float64(op.Limit)*combinations(valuesOfAll(op.Partition)))
	case plan.SetOp, plan.TemporalJoin:
		e.rows = inputs[0].rows
	case plan.Join:
		equal, rest := plan.SplitCond(op.Cond, n.Inputs[0].Width())
		keys := plan.Map(equal, func(equal plan.Equality) key {
			return keyOf(valuesOf(equal.Sides[0], inputs[0].columns), valuesOf(equal.Sides[1], inputs[1].columns))
		})
		e.rows = joinedRows(op.Kind, inputs[0].rows, inputs[1].rows, keys, joinShare(rest, e.columns))
	}
	return e
}

func (m *estimator) scan(scan plan.Scan) estimate {
	t := scan.Table
	s := m.statistics(t)
	if s == nil {
		return estimate{rows: guessedRows, guessed: true}
	}
	e := estimate{rows: max(float64(s.Rows), 1)}
	for _, index := range scan.Columns {
		c, of := unknownColumn(e.rows), t.Exprs[index]
		if of != nil && of.IsColumn() && of.Index < len(s.Columns) {
			given, most := s.Columns[of.Index], math.Inf(1)
			if len(given.Range) == 2 {
				c.low, c.high, c.whole = given.Range[0], given.Range[1], of.Type.Kind.IsInteger() || of.Type.Kind == row.Date
			}
			if c.whole {
				most = c.high - c.low + 1
			}
			if given.Distinct > 0 {
				most = min(most, float64(given.Distinct), e.rows)
			}
			c.distinct, c.counted = min(most, e.rows), most <= e.rows
		}
		if slices.Equal(t.Key, []int{index}) {
			c.distinct, c.counted = e.rows, true
		}
		e.columns = append(e.columns, c)
	}
	return e
}

// valuesOf estimates the values of an expression.
func valuesOf(e *expr.Expr, columns []column) column {
	switch {
	case e.IsColumn():
		return columns[e.Index]
	case e.Op == expr.OpCast && e.Type.Kind.IsNumber() && e.Args[0].Type.Kind.IsNumber():
		return valuesOf(e.Args[0], columns)
	}
	read, c := pick(columns, expr.Columns(e)), unknownColumn(1)
	for _, from := range read {
		c.tableRows = max(c.tableRows, from.tableRows)
	}
	c.distinct = min(c.tableRows, combinations(read))
	return c
}

func combinations(columns []column) float64 {
	product := 1.0
	for _, c := range columns {
		product = min(product*max(c.distinct, 1), maxRows)
	}
	return product
}

// A key is an estimate of the values of columns that a join equates.
type key struct {
	distinct float64
	// sizes has those of the tables that they are from.
	sizes []float64
}

// keyOf goes by the most values that have been counted. Without a count it takes the smallest table to be the one that the others refer to.
func keyOf(columns ...column) key {
	least, counted := math.Inf(1), 1.0
	var k key
	for _, c := range columns {
		least, k.sizes = min(least, c.distinct), append(k.sizes, c.tableRows)
		if c.counted {
			counted = max(counted, c.distinct)
		}
	}
	k.distinct = max(least, counted)
	return k
}

// joinedRows estimates the rows of a join, given those of its sides, its keys, and the share of pairs that meet the rest of its condition.
func joinedRows(kind plan.JoinKind, left, right float64, keys []key, share float64) float64 {
	distinct, most := 1.0, 1.0
	for _, k := range keys {
		distinct, most = distinct*k.distinct, max(most, k.distinct)
	}
	// The columns of a compound key are not independent. If two tables have them all, the smaller has a row for each combination.
	if len(keys) > 1 {
		common := slices.DeleteFunc(slices.Clone(keys[0].sizes), func(size float64) bool {
			return slices.ContainsFunc(keys[1:], func(k key) bool { return !slices.Contains(k.sizes, size) })
		})
		if len(common) > 1 {
			distinct = max(most, min(distinct, slices.Min(common)))
		}
	}
	partners := right / distinct * share
	rows := left * partners
	switch kind {
	case plan.Semi:
		rows = left * min(partners, 1)
	case plan.Anti:
		rows = left * max(1-partners, someRows)
	}
	if kind == plan.Left || kind == plan.Full {
		rows = max(rows, left)
	}
	if kind.Keeps(1) {
		rows = max(rows, right)
	}
	return min(max(rows, 1), maxRows)
}
