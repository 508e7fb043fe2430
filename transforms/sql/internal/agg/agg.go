// Package agg has SQL's aggregate functions. [Bind] checks a call and picks its arithmetic, and [Aggregator] makes one
// aggregator of the engine from all the calls of a query.
//
// Most calls keep a small cell for each group, to which rows are added with their weights. A call that must see its values
// again, because they are to be distinct or in order, or because it cannot take one away, keeps them in a bag.
package agg

import (
	"reflect"

	engine "github.com/penstock-go/penstock/internal/engine/agg"
	"github.com/penstock-go/penstock/internal/engine/mem"
	"github.com/penstock-go/penstock/internal/engine/relation"
	"github.com/penstock-go/penstock/internal/format/arena"
	"github.com/penstock-go/penstock/internal/sql/raw"
	"github.com/penstock-go/penstock/transforms/sql/internal/expr"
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

// State stands for what a group keeps in the type of an [Aggregator]. That is a pair of the calls' cells and their bags.
type State struct{}

var valueType = reflect.TypeFor[row.Value]()

// Aggregator computes a row with a column for each call. A result that cannot be, such as a SUM that overflows,
// fails the step by a panic with an error.
func Aggregator(calls []Call) table.Aggregator[row.Row, State, row.Row] {
	return table.Aggregator[row.Row, State, row.Row](aggregator(calls, byRows{}))
}

// changeFunc adds rows with their weights to accumulators.
type changeFunc = func(accs []mem.Pointer, rows, weights mem.View)

// input is a form in which an aggregator takes its rows. Its methods return a function for one task.
type input interface {
	// adding adds rows to cells.
	adding(s *cells) changeFunc
	// selecting gives change a value of each row that a call takes.
	selecting(c *Call, value func(row.Row) row.Value, change changeFunc) changeFunc
}

func aggregator(calls []Call, in input) relation.Aggregator {
	return relation.ByInput(func(retracts bool) relation.Aggregator {
		var inline cells
		var bags []relation.Aggregator
		var bagPlaces []int
		for i, c := range calls {
			if c.Distinct || c.needs == sorted || retracts && !c.invertible || c.ordered && len(c.Order) > 0 {
				bags, bagPlaces = append(bags, c.bagged(in)), append(bagPlaces, i)
			} else {
				inline.calls, inline.places = append(inline.calls, c), append(inline.places, i)
			}
		}
		inCells := relation.Linear(inline.combiner()).Adapt(func(c engine.Combiner) engine.Combiner {
			var memory arena.Slices[row.Value]
			var long lists
			c.Change = in.adding(&inline)
			c.Extract = func(result, acc mem.Pointer) {
				*(*row.Row)(result) = inline.result((*[]cell)(acc), memory.Take(len(calls)), &long)
			}
			return c
		})
		both := relation.And(inCells, relation.Each(relation.BagOf(valueType), valueType, bags))
		return both.Finish(relation.NewFunc(func(results table.Pair[row.Row, []row.Value]) row.Row {
			for i, place := range bagPlaces {
				results.First[place] = results.Second[i]
			}
			return results.First
		})).Adapt(func(c engine.Combiner) engine.Combiner {
			c.Canonical = true
			return c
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
	// places are the calls' columns in a result.
	places []int
}

func (s *cells) combiner() engine.Combiner {
	return engine.Combiner{
		Acc: reflect.TypeFor[[]cell](), Result: reflect.TypeFor[row.Row](),
		Merge: func(acc, other mem.Pointer) { s.merge((*[]cell)(acc), (*[]cell)(other)) },
	}
}

func (s *cells) of(acc *[]cell) []cell {
	if len(*acc) < len(s.calls) {
		*acc = make([]cell, len(s.calls))
	}
	return *acc
}

// addRow adds a row that the call takes.
func (c *Call) addRow(to *cell, r row.Row, weight int64) {
	if c.byArrival() {
		c.addArrived(to, r[c.Arrival], c.value(r), weight)
	} else {
		c.take(to, c.value(r), weight)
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

func (s *cells) result(acc *[]cell, out row.Row, long *lists) row.Row {
	for i := range s.of(acc) {
		out[s.places[i]] = long.read(&s.calls[i], &(*acc)[i])
	}
	return out
}

// bagged keeps the call's values, each behind those that order it.
func (c Call) bagged(in input) relation.Aggregator {
	stored := c.value
	if c.ordered && len(c.Order) > 0 {
		stored = func(r row.Row) row.Value {
			items := pick(make(row.Row, 0, 8), r, c.Order)
			if 0 < c.Arrival && c.Arrival < len(r) {
				items = append(items, r[c.Arrival])
			}
			return row.ListValue(append(items, c.value(r))...)
		}
	}
	var bag relation.Aggregator
	switch c.needs {
	case least, greatest:
		bag = relation.Extreme(valueType, c.needs == greatest).Finish(relation.NewFunc(c.unwrap))
	case number:
		bag = relation.CountDistinct(valueType).Finish(relation.NewFunc(row.IntValue))
	default:
		bag = relation.Digested(valueType, valueType, c.readSmall, func() relation.Digest { return &digest{call: &c} })
	}
	return bag.Adapt(func(inner engine.Combiner) engine.Combiner {
		inner.Change = in.selecting(&c, stored, inner.Change)
		return inner
	})
}

// unwrap returns a value of the call's bag without those that order it.
func (c *Call) unwrap(v row.Value) row.Value {
	if c.ordered && len(c.Order) > 0 {
		for _, v = range v.All() {
		}
	}
	return v
}
