package bind

import (
	"slices"
	"strings"

	"github.com/penstock-go/penstock/internal/format/sql/syntax"
	"github.com/penstock-go/penstock/transforms/sql/internal/expr"
	"github.com/penstock-go/penstock/transforms/sql/internal/plan"
	"github.com/penstock-go/penstock/transforms/sql/row"
)

// While a query is being bound, the number of a column can stand for more than a column of its input.
const (
	// firstDeferred and the numbers after it stand for the values in [block.deferred].
	firstDeferred = 1 << 19
	// perLevel times a scope's level, plus a column's number, is that column as a subquery sees it.
	perLevel = 1 << 20
	// firstSettled is added to that for a column of the block's node as it stands, and not of its FROM.
	firstSettled = 1 << 19
)

// field is a name that an expression can use.
type field struct {
	table, name string
	value       *expr.Expr
	// shadowed is for a column that USING has merged with another, and that only its table's name still reaches.
	shadowed bool
}

// relation is what FROM gives.
type relation struct {
	node   *plan.Node
	fields []field
}

func relationOf(node *plan.Node, names []string) relation {
	r := relation{node: node}
	for i, name := range names {
		r.fields = append(r.fields, field{name: name, value: node.Ref(i)})
	}
	return r
}

// unit is one row with no columns.
func unit() relation { return relation{node: plan.New(plan.Values{Rows: []row.Row{{}}})} }

func (r relation) names() []string { return plan.Map(r.fields, func(f field) string { return f.name }) }

func (r relation) aliased(alias syntax.Alias, fallback string) relation {
	if alias.Name.Name != "" {
		fallback = alias.Name.Name
	}
	names := renamed(r.names(), alias.Columns)
	r.fields = slices.Clone(r.fields)
	for i := range r.fields {
		r.fields[i].table, r.fields[i].name = fallback, names[i]
	}
	return r
}

// scope is the names that a part of a query sees. Those of a nil scope are none.
type scope struct {
	outer *scope
	// level counts the scopes from the outermost, which is 1.
	level  int
	fields []field
	// tables are the entries of a WITH.
	tables map[string]relation
}

func (s *scope) nest(fields []field) *scope {
	inner := &scope{outer: s, level: 1, fields: fields}
	if s != nil {
		inner.level += s.level
	}
	return inner
}

func (s *scope) table(name string) (relation, bool) {
	for ; s != nil; s = s.outer {
		if r, ok := s.tables[name]; ok {
			return r, true
		}
	}
	return relation{}, false
}

// fromInside returns an expression over the scope's columns as its subqueries see it.
func (s *scope) fromInside(e *expr.Expr) *expr.Expr {
	return e.Remap(func(column int) int {
		if column < perLevel {
			column += s.level * perLevel
		}
		return column
	})
}

// find returns the one field of this very scope that has a name, and a table unless that is empty.
func (s *scope) find(table string, name syntax.Ident) (found *expr.Expr) {
	for _, f := range s.fields {
		if f.name == name.Name && (f.table == table && table != "" || table == "" && !f.shadowed) {
			if found != nil {
				fail(name, "the column %q is ambiguous; give the name of its table, or rename one of the columns", name.Name)
			}
			found = f.value
		}
	}
	return found
}

// resolve returns a new expression for a column, or for a field within one.
func (s *scope) resolve(parts []syntax.Ident) *expr.Expr {
	for at := s; at != nil; at = at.outer {
		var e *expr.Expr
		rest := parts[1:]
		if len(parts) > 1 {
			e = at.find(parts[0].Name, parts[1])
			if e != nil {
				rest = parts[2:]
			}
		}
		if e == nil {
			e = at.find("", parts[0])
		}
		if e == nil {
			continue
		}
		e = plan.Shift(e, 0)
		if at != s {
			e = at.fromInside(e)
		}
		for _, name := range rest {
			e = fieldOf(e, name)
		}
		return e
	}
	if len(parts) == 1 && strings.EqualFold(parts[0].Name, "PI") {
		return expr.Pi()
	}
	panic(s.unknown(parts))
}

func (s *scope) unknown(parts []syntax.Ident) *syntax.Error {
	var columns, tables, ofTable []string
	for ; s != nil; s = s.outer {
		for _, f := range s.fields {
			columns, tables = append(columns, f.name), append(tables, f.table)
			if f.table == parts[0].Name {
				ofTable = append(ofTable, f.name)
			}
		}
	}
	switch {
	case len(parts) == 1:
		return syntax.Unknown("column", parts[0], columns)
	case ofTable != nil:
		return syntax.Unknown("column", parts[1], ofTable)
	}
	return syntax.Unknown("table", parts[0], append(tables, columns...))
}

func fieldOf(e *expr.Expr, name syntax.Ident) *expr.Expr {
	if e.Type.Kind != row.Struct {
		fail(name, "only a ROW has fields, and this is a %v", e.Type.WithNull(true))
	}
	return expr.Field(e, indexIn(plan.Map(e.Type.Fields, columnName), "field", name))
}

func columnName(c row.Column) string { return c.Name }

// expand returns the fields that * or t.* stands for. The latter may also be those of a ROW.
func (s *scope) expand(star *syntax.Star) (fields []field) {
	for _, f := range s.fields {
		if len(star.Qualifier) == 0 && !f.shadowed || len(star.Qualifier) == 1 && f.table == star.Qualifier[0].Name {
			fields = append(fields, f)
		}
	}
	switch {
	case fields != nil:
		return fields
	case len(star.Qualifier) == 0:
		fail(star, "* needs a FROM")
	case len(star.Qualifier) == 1 && s.find("", star.Qualifier[0]) == nil:
		panic(syntax.Unknown("table", star.Qualifier[0], plan.Map(s.fields, func(f field) string { return f.table })))
	}
	of := s.resolve(star.Qualifier)
	if of.Type.Kind != row.Struct {
		fail(star, "only a table or a ROW has a *, and this is a %v", of.Type.WithNull(true))
	}
	for i, c := range of.Type.Fields {
		fields = append(fields, field{name: c.Name, value: expr.Field(of, i)})
	}
	return fields
}
