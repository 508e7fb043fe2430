package optimize

import (
	"math"
	"slices"

	"github.com/penstock-go/penstock/transforms/sql/connector"
	"github.com/penstock-go/penstock/transforms/sql/internal/expr"
)

// The shares of rows that are taken to meet a condition of which nothing better is known: an equality or a pattern, and any other.
const fewRows, someRows = 0.05, 0.2

// shareOf estimates the share of rows for which cond holds, and narrows columns to the values that are then left.
func shareOf(cond *expr.Expr, columns []column) float64 {
	switch {
	case cond.IsTrue():
		return 1
	case cond.IsLiteral():
		return 0
	case cond.Op == "AND":
		share := 1.0
		for _, part := range cond.Args {
			share *= shareOf(part, columns)
		}
		return share
	case cond.Op == "OR":
		failing := 1.0
		for _, part := range cond.Args {
			failing *= 1 - shareOf(part, slices.Clone(columns))
		}
		return 1 - failing
	case cond.Op == "NOT":
		return max(1-shareOf(cond.Args[0], slices.Clone(columns)), fewRows)
	case cond.Op == "<>":
		return 1 - fewRows
	case cond.Op == "IS NULL", cond.Op == "LIKE":
		return fewRows
	}
	op, tested, constants := comparison(cond)
	if op == "" {
		return 2 * someRows
	}
	c := valuesOf(tested, columns)
	share := c.narrow(op, constants)
	if tested.IsColumn() {
		columns[tested.Index] = c
	}
	return share
}

// narrow leaves the values that compare so with constants, and returns the share of rows that have those.
func (c *column) narrow(op connector.Comparison, constants []*expr.Expr) (share float64) {
	bound, count := number(constants[0].Value, constants[0].Type), float64(len(constants))
	switch {
	case op == connector.Equal:
		share = min(count*fewRows, 0.5)
		if c.counted {
			share = min(count/c.distinct, 1)
		}
		c.distinct, c.counted = min(c.distinct, count), true
		return share
	case c.low >= c.high || math.IsNaN(bound):
		share = someRows
	default:
		// A range of whole numbers has one more than its width.
		step := 0.0
		if c.whole {
			step = 1
		}
		before := c.high - c.low + step
		switch op {
		case connector.Less:
			c.high = min(c.high, bound-step)
		case connector.LessOrEqual:
			c.high = min(c.high, bound)
		case connector.Greater:
			c.low = max(c.low, bound+step)
		default:
			c.low = max(c.low, bound)
		}
		share = max((c.high-c.low+step)/before, 1/c.tableRows)
	}
	c.distinct = max(c.distinct*share, 1)
	return share
}

// joinShare is shareOf for a condition between tables. What an OR says of single tables has been used to filter them already.
func joinShare(cond *expr.Expr, columns []column) float64 {
	share := 1.0
	for _, part := range cond.Conjuncts() {
		if part.Op == "OR" {
			share *= 2 * someRows
		} else {
			share *= shareOf(part, slices.Clone(columns))
		}
	}
	return share
}
