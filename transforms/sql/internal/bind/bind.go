// Package bind resolves the names in a statement, checks its types, and makes a plan of it.
package bind

import (
	"fmt"
	"slices"

	"github.com/penstock-go/penstock/internal/format/sql/syntax"
	"github.com/penstock-go/penstock/transforms/sql/internal/expr"
	"github.com/penstock-go/penstock/transforms/sql/internal/plan"
	"github.com/penstock-go/penstock/transforms/sql/row"
)

// maxDepth is the most operators on one path through a plan, views included.
const maxDepth = 2000

// Binder binds the statements of one job, which share the tables and views that they read.
type Binder struct {
	*Catalog
	Params *Params

	// checking binds a definition only to find its mistakes, so it leaves connectors alone.
	checking  bool
	bound     map[string]relation
	viewDepth int
}

// Params are the values of a script's question marks.
type Params struct {
	Values []*expr.Expr
	// Used is the number of the last that has been asked for, from 1.
	Used int
}

// Query is a bound SELECT.
type Query struct {
	// Node has a column for each of Columns, and then any that only Order reads.
	Node    *plan.Node
	Columns []row.Column
	Order   []plan.SortKey
}

// Query binds a SELECT.
func (b *Binder) Query(q *syntax.Query) (bound Query, err error) {
	err = attempt(func() {
		r := b.ordered(q, nil)
		bound = Query{Node: r.node, Order: r.order}
		for i, name := range distinctNames(r.names) {
			bound.Columns = append(bound.Columns, row.Column{Name: name, Type: r.node.Columns[i].Type})
		}
	})
	return bound, err
}

// Condition binds an expression that tests a row with these columns.
func (b *Binder) Condition(e syntax.Expr, columns []row.Column) (bound *expr.Expr, err error) {
	var from relation
	for i, c := range columns {
		from.fields = append(from.fields, field{name: c.Name, value: expr.Column(i, c.Type)})
	}
	err = attempt(func() {
		bound = b.newBlock(from, nil).bindIn(clause{name: "a condition"}, e)
		if k := bound.Type.Kind; k != row.Boolean && k != row.Null {
			fail(e, "a condition must be a BOOLEAN, and this is a %v", bound.Type.WithNull(true))
		}
	})
	return bound, err
}

// attempt returns the mistake that bind finds. Mistakes are thrown, since none can be worked around.
func attempt(bind func()) (err error) {
	defer func() {
		switch thrown := recover().(type) {
		case nil:
		case *syntax.Error:
			err = thrown
		default:
			panic(thrown)
		}
	}()
	bind()
	return nil
}

func fail(at syntax.Node, format string, args ...any) { panic(syntax.Errorf(at, format, args...)) }

func check(at syntax.Node, err error) {
	if err != nil {
		fail(at, "%w", err)
	}
}

// call is expr.Env.Call for a call that stands at a place.
func (b *Binder) call(at syntax.Node, name string, args ...*expr.Expr) *expr.Expr {
	e, err := b.Env.Call(name, args...)
	check(at, err)
	return e
}

func (b *Binder) cast(at syntax.Node, e *expr.Expr, to row.Type) *expr.Expr {
	e, err := b.Env.Cast(e, to)
	check(at, err)
	return e
}

// distinctNames adds a number to each name that an earlier column has.
func distinctNames(names []string) []string {
	distinct, taken := slices.Clone(names), map[string]bool{}
	for i, name := range names {
		for n := 0; taken[distinct[i]]; n++ {
			distinct[i] = fmt.Sprint(name, n)
		}
		taken[distinct[i]] = true
	}
	return distinct
}

func nameOf(id syntax.Ident) string { return id.Name }

// renamed returns the names that a list after an alias gives to columns.
func renamed(names []string, given []syntax.Ident) []string {
	if given == nil {
		return names
	}
	if len(given) != len(names) {
		fail(given[0], "this lists %d columns, and the table has %d", len(given), len(names))
	}
	refuseRepeats("column", given)
	return plan.Map(given, nameOf)
}

func refuseRepeats(kind string, names []syntax.Ident) {
	seen := map[string]bool{}
	for _, name := range names {
		if seen[name.Name] {
			fail(name, "the %s %q is named twice", kind, name.Name)
		}
		seen[name.Name] = true
	}
}

// indexIn returns where a name is among names.
func indexIn(names []string, kind string, name syntax.Ident) int {
	at := slices.Index(names, name.Name)
	if at < 0 {
		panic(syntax.Unknown(kind, name, names))
	}
	return at
}
