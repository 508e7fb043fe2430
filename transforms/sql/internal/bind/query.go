package bind

import (
	"fmt"
	"maps"
	"math"
	"slices"

	"github.com/penstock-go/penstock/internal/format/sql/syntax"
	"github.com/penstock-go/penstock/transforms/sql/internal/agg"
	"github.com/penstock-go/penstock/transforms/sql/internal/expr"
	"github.com/penstock-go/penstock/transforms/sql/internal/plan"
	"github.com/penstock-go/penstock/transforms/sql/row"
)

// result is a bound query. Its node has a column for each name, and then any that only order reads.
type result struct {
	node  *plan.Node
	names []string
	order []plan.SortKey
}

// query binds a query within another, where the order of its rows is of no account.
func (b *Binder) query(q *syntax.Query, outer *scope) relation {
	r := b.ordered(q, outer)
	return relationOf(plan.Pick(r.node, plan.Span(0, len(r.names))), r.names)
}

func (b *Binder) ordered(q *syntax.Query, outer *scope) (r result) {
	if q.With != nil {
		outer = b.with(q.With, outer)
	}
	if s, ok := q.Body.(*syntax.Select); ok {
		r = b.selection(s, q.OrderBy, outer)
	} else if inner, ok := q.Body.(*syntax.Query); ok && q.OrderBy == nil {
		r = b.ordered(inner, outer)
	} else {
		body := b.body(q.Body, outer)
		k := b.newBlock(body, outer)
		r = k.project(body.fields, q.OrderBy, k.sortValues(q.OrderBy, body.fields))
	}
	if q.Limit != nil || q.Offset != nil {
		r.node = b.limited(r, q)
	}
	if r.node.Depth > maxDepth || r.node.Width() > maxColumns {
		fail(q, "the query has more than %d operators in a row, or more than %d columns", maxDepth, maxColumns)
	}
	return r
}

const maxColumns = 1 << 14

func (b *Binder) with(entries []syntax.CommonTable, outer *scope) *scope {
	refuseRepeats("table", plan.Map(entries, func(e syntax.CommonTable) syntax.Ident { return e.Name }))
	s := outer.nest(nil)
	s.tables = map[string]relation{}
	for _, e := range entries {
		r := b.query(e.Query, s)
		s.tables[e.Name.Name] = relationOf(r.node, renamed(r.names(), e.Columns))
	}
	return s
}

func (b *Binder) tableNames(s *scope) []string {
	names := slices.Collect(maps.Keys(b.entries))
	for ; s != nil; s = s.outer {
		names = slices.AppendSeq(names, maps.Keys(s.tables))
	}
	return names
}

func (b *Binder) limited(r result, q *syntax.Query) *plan.Node {
	offset, limit := int64(0), int64(math.MaxInt32)
	if q.Offset != nil {
		offset = min(b.count(q.Offset, "OFFSET"), limit)
	}
	if q.Limit != nil {
		limit = min(b.count(q.Limit, "LIMIT"), limit)
	}
	if limit == 0 {
		return plan.New(plan.Values{Columns: plan.Map(r.node.Columns, func(c plan.Column) row.Column { return c.Column })})
	}
	top := plan.New(plan.TopN{Ordering: plan.Ordering{Order: r.order}, Limit: int(min(offset+limit, math.MaxInt32)), Numbered: offset > 0, TakesLate: true}, r.node)
	if offset > 0 {
		top = plan.Where(top, b.call(q, ">", top.Ref(r.node.Width()), expr.Int(offset)))
	}
	return plan.Pick(top, plan.Span(0, r.node.Width()))
}

func (b *Binder) body(body syntax.Body, outer *scope) relation {
	switch body := body.(type) {
	case *syntax.SetOperation:
		return b.setOperation(body, outer)
	case *syntax.Values:
		return b.values(body, outer)
	case *syntax.Query:
		return b.query(body, outer)
	}
	return b.query(&syntax.Query{Pos: body.Position(), Body: body}, outer)
}

func (b *Binder) selection(s *syntax.Select, order []syntax.Order, outer *scope) result {
	from := unit()
	if s.From != nil {
		from = b.relation(s.From, outer)
	}
	k := b.newBlock(from, outer)
	if s.Where != nil {
		k.filter(k.condition(clause{name: "WHERE", subqueries: true}, s.Where))
	}
	keys, sets := k.groupBy(s.GroupBy)
	items := k.items(s.Items)
	having, qualify := expr.Bool(true), expr.Bool(true)
	if s.Having != nil {
		having = k.condition(clause{name: "HAVING", aggregates: true, subqueries: true}, s.Having)
	}
	if s.Qualify != nil {
		k.aliases = &scope{fields: slices.DeleteFunc(slices.Clone(items), func(f field) bool { return slices.Contains(from.names(), f.name) })}
		qualify = k.condition(anywhere("QUALIFY"), s.Qualify)
	}
	sorts := k.sortValues(order, items)
	if s.GroupBy != nil || s.Having != nil || slices.ContainsFunc(k.deferred, func(d *deferred) bool { return d.aggregate != nil || d.grouping != nil }) {
		k.group(s, keys, sets)
	}
	k.filter(having)
	k.attachOvers()
	k.filter(qualify)
	r := k.project(items, order, sorts)
	if s.Distinct {
		for i, key := range r.order {
			if key.Column.Index >= len(items) {
				fail(order[i].Expr, "with SELECT DISTINCT, ORDER BY can use only what is selected")
			}
		}
		r.node = plan.Distinct(r.node)
	}
	return r
}

func anywhere(name string) clause {
	return clause{name: name, aggregates: true, windows: true, subqueries: true}
}

func (k *block) items(written []syntax.SelectItem) (items []field) {
	starred := false
	for _, item := range written {
		if star, ok := item.Expr.(*syntax.Star); ok {
			items, starred = append(items, k.scope.expand(star)...), true
			continue
		}
		f := field{name: item.Alias.Name, value: k.bindIn(anywhere("the select list"), item.Expr)}
		if name, ok := item.Expr.(*syntax.Name); ok && f.name == "" {
			f.name = name.Parts[len(name.Parts)-1].Name
		} else if f.name == "" {
			f.name = fmt.Sprint("EXPR$", len(items))
		}
		items = append(items, f)
	}
	names := relation{fields: items}.names()
	if starred {
		names = distinctNames(names)
	}
	for i := range items {
		items[i] = field{name: names[i], value: items[i].value}
	}
	return items
}

// sortValues binds an ORDER BY, in which a number or a name of the select list stands for that item.
func (k *block) sortValues(order []syntax.Order, items []field) []*expr.Expr {
	k.aliases = &scope{fields: items}
	return plan.Map(order, func(o syntax.Order) *expr.Expr {
		e := k.bindIn(anywhere("ORDER BY"), o.Expr)
		if _, written := o.Expr.(*syntax.Literal); !written || !e.Type.Kind.IsInteger() {
			return e
		}
		if n := e.Value.Int(); n < 1 || n > int64(len(items)) {
			fail(o.Expr, "ORDER BY %d names no column; there are %d", n, len(items))
		}
		return items[e.Value.Int()-1].value
	})
}

func (k *block) project(items []field, order []syntax.Order, sorts []*expr.Expr) result {
	r := result{names: relation{fields: items}.names()}
	exprs := plan.Map(items, func(f field) *expr.Expr { return k.settle(f.value) })
	for i, e := range plan.Map(sorts, k.settle) {
		text := e.String()
		at := slices.IndexFunc(exprs, func(item *expr.Expr) bool { return item.Op == e.Op && item.Index == e.Index && item.String() == text })
		if at < 0 {
			at, exprs = len(exprs), append(exprs, e)
		}
		r.order = append(r.order, plan.SortKey{Column: expr.Column(at, e.Type), Descending: order[i].Descending, NullsFirst: order[i].NullsFirst})
	}
	r.node = plan.New(plan.Project{Exprs: exprs, Names: r.names}, k.node)
	return r
}

func (b *Binder) values(v *syntax.Values, outer *scope) relation {
	k := b.newBlock(unit(), outer)
	rows := plan.Map(v.Rows, func(r []syntax.Expr) []*expr.Expr {
		return plan.Map(r, func(e syntax.Expr) *expr.Expr { return k.settle(k.bindIn(clause{name: "VALUES", subqueries: true}, e)) })
	})
	names := plan.Map(plan.Span(0, len(rows[0])), func(i int) string { return fmt.Sprint("EXPR$", i) })
	constant := plan.Values{Columns: b.unify(v, names, rows)}
	var parts []*plan.Node
	for _, r := range rows {
		if slices.ContainsFunc(r, func(e *expr.Expr) bool { return !e.IsLiteral() }) {
			parts = append(parts, plan.New(plan.Project{Exprs: r}, k.node))
		} else {
			constant.Rows = append(constant.Rows, plan.Map(r, func(e *expr.Expr) row.Value { return e.Value }))
		}
	}
	if constant.Rows != nil {
		parts = append(parts, plan.New(constant))
	}
	if len(parts) == 1 {
		return relationOf(parts[0], names)
	}
	return relationOf(plan.New(plan.Union{}, parts...), names)
}

// unify casts each column of rows to the type that all can have.
func (b *Binder) unify(at syntax.Node, names []string, rows [][]*expr.Expr) (columns []row.Column) {
	for i, name := range names {
		t, err := expr.CommonType(plan.Map(rows, func(r []*expr.Expr) row.Type { return r[i].Type })...)
		if err != nil {
			fail(at, "in column %d, %w", i+1, err)
		}
		for _, r := range rows {
			r[i] = b.cast(at, r[i], t)
		}
		columns = append(columns, row.Column{Name: name, Type: t})
	}
	return columns
}

func (b *Binder) setOperation(s *syntax.SetOperation, outer *scope) relation {
	operands := []syntax.Body{s.Right}
	first := s.Left
	for left, ok := first.(*syntax.SetOperation); ok && s.Op == "UNION" && left.Op == s.Op && (left.All || !s.All); left, ok = first.(*syntax.SetOperation) {
		first, operands = left.Left, append(operands, left.Right)
	}
	operands = append(operands, first)
	slices.Reverse(operands)
	parts := plan.Map(operands, func(body syntax.Body) relation { return b.body(body, outer) })
	names := parts[0].names()
	for i, part := range parts {
		if len(part.fields) != len(names) {
			fail(operands[i], "this has %d columns, and the first query of the %s has %d", len(part.fields), s.Op, len(names))
		}
	}
	rows := plan.Map(parts, func(r relation) []*expr.Expr { return r.node.Refs() })
	b.unify(s, names, rows)
	inputs := make([]*plan.Node, len(parts))
	for i, part := range parts {
		inputs[i] = plan.New(plan.Project{Exprs: rows[i], Names: names}, part.node)
	}
	switch {
	case s.Op != "UNION":
		return relationOf(plan.New(plan.SetOp{Except: s.Op == "EXCEPT", All: s.All}, inputs...), names)
	case s.All:
		return relationOf(plan.New(plan.Union{}, inputs...), names)
	}
	return relationOf(plan.Distinct(plan.New(plan.Union{}, inputs...)), names)
}

// builtin returns the call of an aggregate function that the binder has use for itself.
func (b *Binder) builtin(at syntax.Node, name string, args ...*expr.Expr) plan.Call {
	f, err := agg.Bind(b.Env, name, false, args)
	check(at, err)
	return plan.Call{Function: *f, Filter: expr.Bool(true)}
}
