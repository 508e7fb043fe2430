package bind

import (
	"slices"

	"github.com/penstock-go/penstock/internal/format/sql/syntax"
	"github.com/penstock-go/penstock/transforms/sql/connector"
	"github.com/penstock-go/penstock/transforms/sql/internal/expr"
	"github.com/penstock-go/penstock/transforms/sql/internal/plan"
	"github.com/penstock-go/penstock/transforms/sql/row"
)

// Insert binds an INSERT. The node has the columns that the sink is given, and then those of the target's order.
func (b *Binder) Insert(insert *syntax.Insert) (node *plan.Node, target plan.Target, err error) {
	err = attempt(func() {
		var t *syntax.CreateTable
		var defs []syntax.ColumnDef
		t, defs, target = b.target(insert)
		from := b.ordered(insert.Query, nil)
		values := givenValues(insert, t, b.staticPartition(insert, t), from.node, len(from.names))
		project := b.assignAll(insert, defs, target, values)
		for _, key := range from.order {
			project.Names, project.Exprs = append(project.Names, "order"), append(project.Exprs, key.Column)
		}
		node = plan.New(project, from.node)
		for i, key := range from.order {
			key.Column = node.Ref(len(defs) + i)
			target.Order = append(target.Order, key)
		}
	})
	return node, target, err
}

// target returns the table that an INSERT writes, and the columns that its sink is given.
func (b *Binder) target(insert *syntax.Insert) (_ *syntax.CreateTable, _ []syntax.ColumnDef, target plan.Target) {
	t := b.lookUp(insert.Table, nil).table
	if t == nil {
		fail(insert.Table, "%q cannot be written, since CREATE TABLE has not made it", insert.Table.Name)
	}
	t = withOptions(t, insert.Options)
	spec, defs := b.stored(t, true)
	target = plan.Target{At: insert.Table.Pos, Name: t.Name.Name, Columns: slices.Clone(spec.Columns), Key: spec.Key}
	b.connect(t, &spec, func(c connector.Connector) (err error) {
		if c.Sink == nil {
			fail(insert.Table, "the table %q cannot be written, since the connector '%s' only reads", t.Name.Name, c.Name)
		}
		target.Sink, err = c.Sink(spec)
		return err
	})
	if target.Sink.Changelog == connector.Upsert && spec.Key == nil {
		fail(t.Name, "the table %q takes upserts, and so needs a PRIMARY KEY", t.Name.Name)
	}
	return t, defs, target
}

// assignAll converts values, by name, to the columns of a target.
func (b *Binder) assignAll(insert *syntax.Insert, defs []syntax.ColumnDef, target plan.Target, values map[string]*expr.Expr) plan.Project {
	return plan.Project{Names: plan.Map(defs, definedName), Exprs: plan.Map(defs, func(def syntax.ColumnDef) *expr.Expr {
		e := b.assigned(insert, def, values[def.Name.Name])
		if def.Metadata != "" {
			e = b.cast(def.Name, e, metadataType(def, target.Sink.Metadata))
		}
		return e
	})}
}

// InsertLetters is [Binder.Insert] of the rows that a job sets aside. The table takes those of their columns whose names it has.
func (b *Binder) InsertLetters(into syntax.Ident, letters *plan.Table) (node *plan.Node, target plan.Target, err error) {
	err = attempt(func() {
		insert, from := &syntax.Insert{Table: into}, plan.New(plan.Scan{Table: letters, Columns: plan.Span(0, len(letters.Columns))})
		var defs []syntax.ColumnDef
		_, defs, target = b.target(insert)
		values := map[string]*expr.Expr{}
		for _, def := range defs {
			if at := slices.Index(from.Names(), def.Name.Name); at >= 0 && typeOf(def.Type).Kind.IsString() {
				values[def.Name.Name] = from.Ref(at)
			} else {
				fail(def.Name, "a table of dead letters has only STRING columns, among %q", from.Names())
			}
		}
		if values["record"] == nil {
			fail(into, "the table %q takes dead letters, and so needs the column record", into.Name)
		}
		node = plan.New(b.assignAll(insert, defs, target, values), from)
	})
	return node, target, err
}

func definedName(def syntax.ColumnDef) string { return def.Name.Name }

// staticPartition returns the constants that PARTITION gives. As in Flink, text is cast to its column's type.
func (b *Binder) staticPartition(insert *syntax.Insert, t *syntax.CreateTable) map[string]*expr.Expr {
	refuseRepeats("column", plan.Map(insert.Partition, func(p syntax.PartitionValue) syntax.Ident { return p.Column }))
	values := map[string]*expr.Expr{}
	for _, p := range insert.Partition {
		if t.PartitionBy == nil {
			fail(p.Column, "the table %q has no PARTITIONED BY", t.Name.Name)
		}
		indexIn(plan.Map(t.PartitionBy, identName), "partition column", p.Column)
		if p.Value == nil {
			continue
		}
		value := b.newBlock(relation{}, nil).bindIn(clause{name: "PARTITION"}, p.Value)
		if value.Type.Kind.IsString() {
			value = b.cast(p.Value, value, typeOf(t.Columns[indexIn(plan.Map(t.Columns, definedName), "column", p.Column)].Type))
		}
		values[p.Column.Name] = value
	}
	return values
}

// givenValues adds to values the column of the query that each other column of the table gets.
func givenValues(insert *syntax.Insert, t *syntax.CreateTable, values map[string]*expr.Expr, from *plan.Node, width int) map[string]*expr.Expr {
	names := plan.Map(slices.DeleteFunc(slices.Clone(t.Columns), func(c syntax.ColumnDef) bool { return c.Computed != nil || c.Virtual }), definedName)
	if insert.Columns != nil {
		refuseRepeats("column", insert.Columns)
		names = plan.Map(insert.Columns, func(name syntax.Ident) string { return names[indexIn(names, "stored column", name)] })
	}
	for _, name := range insert.Columns {
		if values[name.Name] != nil {
			fail(name, "the column %q has its value from PARTITION", name.Name)
		}
	}
	names = slices.DeleteFunc(names, func(name string) bool { return values[name] != nil })
	if len(names) != width {
		fail(insert.Query, "the query has %d columns, and %q takes %d: %q", width, t.Name.Name, len(names), names)
	}
	for i, name := range names {
		values[name] = from.Ref(i)
	}
	return values
}

func (b *Binder) assigned(insert *syntax.Insert, def syntax.ColumnDef, value *expr.Expr) *expr.Expr {
	t := typeOf(def.Type)
	if value == nil {
		if t.NotNull {
			fail(insert.Table, "the column %q is NOT NULL, and is given no value", def.Name.Name)
		}
		return expr.Literal(row.Value{}, t)
	}
	value, err := b.Env.Assign(value, t)
	if err != nil {
		fail(insert.Query, "for the column %q of %q, %w", def.Name.Name, insert.Table.Name, err)
	}
	return value
}

// Describe returns the columns of a table or a view, with its key and its time.
func (b *Binder) Describe(name syntax.Ident) (node *plan.Node, names []string, err error) {
	err = attempt(func() {
		r := b.checker().read(&syntax.TableName{Ident: name}, nil)
		node, names = r.node, r.names()
	})
	return node, names, err
}
