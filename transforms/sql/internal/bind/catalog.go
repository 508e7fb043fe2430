package bind

import (
	"maps"
	"slices"

	"github.com/penstock-go/penstock/internal/format/sql/syntax"
	"github.com/penstock-go/penstock/transforms/sql/connector"
	"github.com/penstock-go/penstock/transforms/sql/internal/agg"
	"github.com/penstock-go/penstock/transforms/sql/internal/expr"
	"github.com/penstock-go/penstock/transforms/sql/internal/plan"
)

// maxViewDepth is the most views within one another.
const maxViewDepth = 200

// Catalog is what names stand for, and the settings that bear on binding.
type Catalog struct {
	Connectors map[string]connector.Connector
	// Scalars and Aggregates are the user's functions, by their names in upper case.
	Scalars    map[string]func(env expr.Env, args []*expr.Expr) (*expr.Expr, error)
	Aggregates map[string]func(env expr.Env, distinct bool, args []*expr.Expr) (*agg.Function, error)
	Env        expr.Env
	Batch      bool
	// WritesLetters says that jobs write the rows that they set aside to a table.
	WritesLetters bool

	entries map[string]entry
}

// entry is one of a table, a view and a table of the Go program's. The first two are kept as they were written, since
// their meaning depends on settings and on other entries.
type entry struct {
	table      *syntax.CreateTable
	view       *syntax.CreateView
	params     *Params
	registered *plan.Table
}

// Names returns the names of the views, or else of all tables and views, sorted.
func (c *Catalog) Names(views bool) []string {
	return slices.DeleteFunc(slices.Sorted(maps.Keys(c.entries)), func(name string) bool { return views && c.entries[name].view == nil })
}

// Register adds a table of the Go program's.
func (c *Catalog) Register(t *plan.Table) error {
	return attempt(func() { c.add(syntax.Ident{Name: t.Name}, entry{registered: t}) })
}

func (c *Catalog) add(name syntax.Ident, e entry) {
	if c.Has(name.Name) {
		fail(name, "there is a table or a view called %q already", name.Name)
	}
	if c.entries == nil {
		c.entries = map[string]entry{}
	}
	c.entries[name.Name] = e
}

// Has reports whether a name is that of a table or a view.
func (c *Catalog) Has(name string) bool {
	_, has := c.entries[name]
	return has
}

func (b *Binder) lookUp(name syntax.Ident, visible *scope) entry {
	e, ok := b.entries[name.Name]
	if !ok {
		panic(syntax.Unknown("table", name, b.tableNames(visible)))
	}
	return e
}

func (b *Binder) checker() *Binder {
	return &Binder{Catalog: b.Catalog, Params: b.Params, checking: true}
}

// CreateView checks a view and adds it.
func (b *Binder) CreateView(v *syntax.CreateView) error {
	if v.IfNotExists && b.Has(v.Name.Name) {
		return nil
	}
	return attempt(func() {
		e := entry{view: v, params: b.Params}
		b.checker().view(v.Name, e)
		b.add(v.Name, e)
	})
}

// Drop removes a table or a view.
func (b *Binder) Drop(d *syntax.Drop) error {
	if d.IfExists && !b.Has(d.Name.Name) {
		return nil
	}
	return attempt(func() {
		if isView := b.lookUp(d.Name, nil).view != nil; isView && !d.View {
			fail(d.Name, "%q is a view; use DROP VIEW", d.Name.Name)
		} else if !isView && d.View {
			fail(d.Name, "%q is a table; use DROP TABLE", d.Name.Name)
		}
		delete(b.entries, d.Name.Name)
	})
}

func (b *Binder) read(name *syntax.TableName, visible *scope) relation {
	e := b.lookUp(name.Ident, visible)
	if name.Options != nil {
		if e.table == nil {
			fail(name.Options[0], "only a table that CREATE TABLE has made has options")
		}
		return scan(b.source(name, withOptions(e.table, name.Options), e.params))
	}
	r, ok := b.bound[name.Name]
	switch {
	case ok:
	case e.view != nil:
		r = b.view(name.Ident, e)
	case e.table != nil:
		r = scan(b.source(name, e.table, e.params))
	default:
		r = scan(e.registered)
	}
	if b.bound == nil {
		b.bound = map[string]relation{}
	}
	b.bound[name.Name] = r
	return r
}

func scan(t *plan.Table) relation {
	node := plan.New(plan.Scan{Table: t, Columns: plan.Span(0, len(t.Columns))})
	return relationOf(node, node.Names())
}

func (b *Binder) view(name syntax.Ident, e entry) relation {
	if b.viewDepth == maxViewDepth {
		fail(name, "views are nested more than %d deep", maxViewDepth)
	}
	defer func(params *Params, depth int) { b.Params, b.viewDepth = params, depth }(b.Params, b.viewDepth)
	b.Params, b.viewDepth = e.params, b.viewDepth+1
	r := b.query(e.view.Query, nil)
	return relationOf(r.node, renamed(distinctNames(r.names()), e.view.Columns))
}
