package sql

import (
	"errors"
	"slices"

	"github.com/penstock-go/penstock/internal/format/sql/syntax"
	"github.com/penstock-go/penstock/transforms/sql/internal/bind"
	"github.com/penstock-go/penstock/transforms/sql/internal/expr"
	"github.com/penstock-go/penstock/transforms/sql/row"
)

// Condition is what may follow a WHERE, without subqueries. It lets a connector filter rows by itself.
type Condition struct{ parsed syntax.Expr }

// ParseCondition reads a condition. A mistake in it is an [*Error].
func ParseCondition(text string) (Condition, error) {
	parsed, err := syntax.ParseExpr(&syntax.Source{Text: text})
	return Condition{parsed}, err
}

// Bind checks the condition against a table's columns. It returns the numbers of those that it reads, in rising
// order, and a function, for one goroutine, that tests a row which has only those.
func (c Condition) Bind(columns []row.Column) (reads []int, holds func(row.Row) (bool, error), err error) {
	binder := bind.Binder{Catalog: new(bind.Catalog), Params: new(bind.Params)}
	bound, err := binder.Condition(c.parsed, columns)
	if err != nil {
		return nil, nil, err
	}
	if !bound.Deterministic() {
		return nil, nil, errors.New("the condition reads a clock or draws a random number, so it would not keep the same rows each time")
	}
	reads = expr.Columns(bound)
	eval := bound.Remap(func(column int) int { return slices.Index(reads, column) }).Compile()
	return reads, func(r row.Row) (bool, error) {
		v, err := eval(r)
		return v.Bool(), err
	}, nil
}
