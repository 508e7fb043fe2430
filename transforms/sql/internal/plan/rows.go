package plan

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/penstock-go/penstock/transforms/sql/internal/expr"
	"github.com/penstock-go/penstock/transforms/sql/row"
)

// Project computes new columns from each row.
type Project struct {
	Exprs []*expr.Expr
	// Names may be fewer than Exprs, or empty. They serve only to explain the plan.
	Names []string
}

// Pick returns the node that has some columns of in.
func Pick(in *Node, columns []int) *Node {
	if slices.Equal(columns, Span(0, in.Width())) {
		return in
	}
	return New(Project{Exprs: Map(columns, in.Ref)}, in)
}

// Extend returns the node that has the columns of in and then more.
func Extend(in *Node, more ...*expr.Expr) *Node {
	return New(Project{Exprs: append(in.Refs(), more...)}, in)
}

// Rewrite implements Op.
func (p Project) Rewrite(fn func(*expr.Expr) *expr.Expr) Op {
	return Project{Map(p.Exprs, fn), p.Names}
}

func (p Project) derive(n *Node) {
	in := n.Inputs[0]
	n.Columns = make([]Column, len(p.Exprs))
	read := slices.Repeat([]int{None}, len(p.Exprs))
	for i, e := range p.Exprs {
		c := columnOf(e, in.Columns)
		if e.IsColumn() && e.Index < in.Width() {
			read[i] = e.Index
		}
		if i < len(p.Names) && p.Names[i] != "" {
			c.Name = p.Names[i]
		}
		c.Name, c.Type = cmp.Or(c.Name, fmt.Sprint("$f", i)), e.Type
		n.Columns[i] = c
	}
	for _, key := range in.Keys {
		if at, ok := positions(key, read); ok {
			n.addKeys(at)
		}
	}
}

func (p Project) describe(names []string) string {
	items := Map(p.Exprs, func(e *expr.Expr) string { return e.Format(names) })
	for i, name := range p.Names {
		if names != nil && name != "" && name != items[i] {
			items[i] += " AS " + name
		}
	}
	return strings.TrimSpace("Project " + strings.Join(items, ", "))
}

// Filter keeps the rows for which a condition holds.
type Filter struct{ Cond *expr.Expr }

// Where returns the node that has the rows of in for which all the conditions hold.
func Where(in *Node, conditions ...*expr.Expr) *Node {
	if cond := expr.And(conditions...); !cond.IsTrue() {
		return New(Filter{cond}, in)
	}
	return in
}

// Rewrite implements Op.
func (f Filter) Rewrite(fn func(*expr.Expr) *expr.Expr) Op { return Filter{fn(f.Cond)} }
func (f Filter) derive(n *Node)                            { n.Keys = n.Inputs[0].Keys }
func (f Filter) describe(names []string) string            { return "Filter " + f.Cond.Format(names) }

// Unnest repeats each row for each item of an ARRAY, a MAP or a MULTISET, with the item's columns added.
type Unnest struct {
	Expr *expr.Expr
	// Outer keeps a row that has no items.
	Outer, Ordinality bool
	// On, if set, says which items count. It reads the values of Args and then the item's columns.
	On   *expr.Expr
	Args []*expr.Expr
}

// Rewrite implements Op.
func (u Unnest) Rewrite(fn func(*expr.Expr) *expr.Expr) Op {
	u.Expr, u.Args = fn(u.Expr), Map(u.Args, fn)
	return u
}

// Added returns the columns that an item gives.
func (u Unnest) Added() (added []row.Column) {
	switch t := u.Expr.Type; {
	case t.Kind == row.Map:
		added = []row.Column{{Name: "KEY", Type: *t.Key}, {Name: "VALUE", Type: *t.Elem}}
	case u.Item().Kind == row.Struct:
		added = slices.Clone(u.Item().Fields)
	default:
		added = []row.Column{{Name: "EXPR$0", Type: u.Item()}}
	}
	if u.Ordinality {
		added = append(added, row.Column{Name: "ORDINALITY", Type: row.Of(row.Int)})
	}
	for i := range added {
		added[i].Type.NotNull = false
	}
	return added
}

// Item returns the type of the elements of an ARRAY or a MULTISET.
func (u Unnest) Item() row.Type {
	if u.Expr.Type.Kind == row.Multiset {
		return *u.Expr.Type.Key
	}
	return *u.Expr.Type.Elem
}

func (u Unnest) derive(n *Node) {
	for _, c := range u.Added() {
		n.Columns = append(n.Columns, Column{Column: c})
	}
}

func (u Unnest) describe(names []string) string {
	text := "Unnest " + u.Expr.Format(names) + onlyIf(u.Ordinality, " with ordinality") + onlyIf(u.Outer, ", outer")
	if u.On != nil {
		text += " on " + u.On.Format(Map(u.Args, func(e *expr.Expr) string { return e.Format(names) }))
	}
	return text
}

func onlyIf(holds bool, text string) string {
	if holds {
		return text
	}
	return ""
}

// list writes expressions after a word, or nothing if there are none.
func list(word string, exprs []*expr.Expr, names []string) string {
	return onlyIf(len(exprs) > 0, word+strings.Join(Map(exprs, func(e *expr.Expr) string { return e.Format(names) }), ", "))
}

// Union has all the rows of its inputs, whose columns have the same types.
type Union struct{}

// Rewrite implements Op.
func (u Union) Rewrite(func(*expr.Expr) *expr.Expr) Op { return u }
func (Union) describe([]string) string                 { return "Union all" }

func (Union) derive(n *Node) {
	n.Columns = slices.Clone(n.Inputs[0].Columns)
	for _, in := range n.Inputs[1:] {
		for i, other := range in.Columns {
			c := &n.Columns[i]
			c.Type.NotNull, c.Delay = c.Type.NotNull && other.Type.NotNull, max(c.Delay, other.Delay)
			c.lag, c.closing = max(c.lag, other.lag), c.closing.or(other.closing)
			switch {
			case c.Role == other.Role:
			case c.IsTime() && other.IsTime():
				c.Role = EventTime
			default:
				*c = c.plain()
			}
		}
	}
}

// SetOp is INTERSECT or EXCEPT of two inputs, whose columns have the same types.
type SetOp struct{ Except, All bool }

// Rewrite implements Op.
func (s SetOp) Rewrite(func(*expr.Expr) *expr.Expr) Op { return s }

func (s SetOp) describe([]string) string {
	return onlyIf(s.Except, "Except") + onlyIf(!s.Except, "Intersect") + onlyIf(s.All, " all")
}

func (s SetOp) derive(n *Node) {
	left := n.Inputs[0]
	n.Columns, n.AppendOnly = Map(left.Columns, Column.plain), n.AppendOnly && !s.Except
	n.addKeys(left.Keys...)
	if !s.All {
		n.addKeys(Span(0, left.Width()))
	}
}
