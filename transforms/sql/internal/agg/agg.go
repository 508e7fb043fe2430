// Package agg is SQL's aggregate functions, as aggregators of package table.
package agg

import (
	"iter"

	"github.com/penstock-go/penstock/transforms/sql/internal/expr"
	"github.com/penstock-go/penstock/transforms/sql/internal/raw"
	"github.com/penstock-go/penstock/transforms/sql/row"
	"github.com/penstock-go/penstock/transforms/table"
)

// Function is an aggregate function with its arguments checked.
type Function struct {
	// Name is the function's name in SQL, in upper case.
	Name string
	// User is nil for a built-in function.
	User *User
	// Constant, if set, is an argument that is the same for all rows, such as the separator of LISTAGG. It is not among Args.
	Constant *expr.Expr
	// Distinct takes each value once. DistinctInOrder does so in its place for a function that depends on the order of the rows.
	Distinct, DistinctInOrder bool
	// Args are to be computed for each row, and named in [Call.Columns].
	Args []*expr.Expr
	// Type is the result's. It is nullable if the result for no rows is NULL.
	Type row.Type
	fold
}

// NoFilter is the [Call.Filter] of a call without FILTER.
const NoFilter = -1

// Call applies a function to columns of the input.
type Call struct {
	*Function
	// Columns hold the values of the function's Args.
	Columns []int
	// Filter is a BOOLEAN column, or NoFilter.
	Filter int
	// Order is columns that put the rows in order for a function such as LISTAGG.
	Order []int
	// Arrival, unless it is 0, is a last column that sorts as the rows came, and breaks the ties of Order. Rows from
	// older checkpoints lack it. With neither, rows that only append are taken as they are passed, and others by value.
	Arrival int
}

// State is what a group keeps for all its calls.
type State = table.Pair[[]cell, []table.Bag[row.Value]]

type bagged = table.Aggregator[row.Row, table.Bag[row.Value], row.Value]

// Aggregator computes a row with a column for each call. A result that cannot be, such as a SUM that overflows,
// fails the step by a panic with an error.
func Aggregator(calls []Call) table.Aggregator[row.Row, State, row.Row] {
	return table.ByInput(func(retracts bool) table.Aggregator[row.Row, State, row.Row] {
		var inline cells
		var bags []bagged
		var bagPlaces []int
		for i, c := range calls {
			if c.Distinct || c.needs == sorted || retracts && !c.invertible || c.ordered && len(c.Order) > 0 {
				bags, bagPlaces = append(bags, c.bagged()), append(bagPlaces, i)
			} else {
				inline.calls, inline.places = append(inline.calls, c), append(inline.places, i)
			}
		}
		inline.width = len(calls)
		both := table.And(table.Linear(inline.add, inline.merge, inline.result), table.Each(bags...))
		return table.Finish(both, func(results table.Pair[row.Row, []row.Value]) row.Row {
			for i, place := range bagPlaces {
				results.First[place] = results.Second[i]
			}
			return results.First
		})
	})
}

func (c *Call) takes(r row.Row) bool {
	if c.Filter != NoFilter && !r[c.Filter].Bool() {
		return false
	}
	for _, column := range c.Columns {
		if r[column].IsNull() {
			return c.keepsNulls
		}
	}
	return true
}

// value makes one value of any number of arguments.
func (c *Call) value(r row.Row) row.Value {
	switch len(c.Columns) {
	case 0:
		return row.Value{}
	case 1:
		if c.Distinct || c.needs == sorted {
			return raw.Unsigned(r[c.Columns[0]])
		}
		return r[c.Columns[0]]
	}
	return row.ListValue(pick(make(row.Row, 0, 8), r, c.Columns)...)
}

func pick(dst, r row.Row, columns []int) row.Row {
	for _, column := range columns {
		dst = append(dst, r[column])
	}
	return dst
}

// cells computes the calls that need no bag.
type cells struct {
	calls []Call
	// places are the calls' columns in a result, which has width columns.
	places []int
	width  int
}

func (s *cells) of(acc *[]cell) []cell {
	if len(*acc) < len(s.calls) {
		*acc = make([]cell, len(s.calls))
	}
	return *acc
}

func (s *cells) add(acc *[]cell, r row.Row, weight int64) {
	for i := range s.of(acc) {
		switch c := &s.calls[i]; {
		case !c.takes(r):
		case c.byArrival():
			c.addArrived(&(*acc)[i], r[c.Arrival], c.value(r), weight)
		default:
			c.take(&(*acc)[i], c.value(r), weight)
		}
	}
}

func (s *cells) merge(acc, other *[]cell) {
	for i := range *other {
		into, from := &s.of(acc)[i], &(*other)[i]
		if c := &s.calls[i]; c.byArrival() {
			c.mergeArrived(into, from)
		} else if c.merge != nil {
			c.merge(into, from)
		}
		into.Count += from.Count
	}
}

func (s *cells) result(acc *[]cell) row.Row {
	out := make(row.Row, s.width)
	for i := range s.of(acc) {
		if c := &s.calls[i]; c.byArrival() {
			out[s.places[i]] = c.readArrived(&(*acc)[i])
		} else {
			out[s.places[i]] = c.read(&(*acc)[i])
		}
	}
	return out
}

// bagged keeps the call's values, each behind those that order it.
func (c Call) bagged() bagged {
	stored, unwrap := c.value, func(v row.Value) row.Value { return v }
	if c.ordered && len(c.Order) > 0 {
		stored = func(r row.Row) row.Value {
			items := pick(make(row.Row, 0, 8), r, c.Order)
			if 0 < c.Arrival && c.Arrival < len(r) {
				items = append(items, r[c.Arrival])
			}
			return row.ListValue(append(items, c.value(r))...)
		}
		unwrap = func(v row.Value) (last row.Value) {
			for _, last = range v.All() {
			}
			return last
		}
	}
	switch c.needs {
	case least:
		return table.Where(c.takes, table.Finish(table.Min(stored), unwrap))
	case greatest:
		return table.Where(c.takes, table.Finish(table.Max(stored), unwrap))
	case number:
		return table.Where(c.takes, table.Finish(table.CountDistinct(stored), row.IntValue))
	}
	return table.Where(c.takes, table.Gather(stored, func(values iter.Seq2[row.Value, int64]) row.Value {
		var acc cell
		for v, weight := range values {
			if c.Distinct {
				weight = 1
			}
			c.take(&acc, unwrap(v), weight)
		}
		return c.read(&acc)
	}))
}
