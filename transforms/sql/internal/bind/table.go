package bind

import (
	"errors"
	"maps"
	"slices"
	"time"

	"github.com/penstock-go/penstock/internal/format/sql/syntax"
	"github.com/penstock-go/penstock/transforms/sql/connector"
	"github.com/penstock-go/penstock/transforms/sql/internal/expr"
	"github.com/penstock-go/penstock/transforms/sql/internal/plan"
	"github.com/penstock-go/penstock/transforms/sql/internal/saved"
	"github.com/penstock-go/penstock/transforms/sql/row"
)

// CreateTable checks a table and adds it. For one that is made AS a query, it returns the INSERT that fills it.
func (b *Binder) CreateTable(t *syntax.CreateTable) (fill *syntax.Insert, err error) {
	if t.IfNotExists && b.Has(t.Name.Name) {
		return nil, nil
	}
	err = attempt(func() {
		if t.Like != nil {
			t = b.like(t)
		}
		if t.As != nil {
			t, fill = b.withColumnsOfQuery(t), &syntax.Insert{Pos: t.Pos, Table: t.Name, Query: t.As}
		}
		refuseRepeats("option", plan.Map(t.Options, func(o syntax.Option) syntax.Ident { return syntax.Ident{Pos: o.Pos, Name: o.Key} }))
		b.checker().source(t.Name, t, b.Params)
		b.add(t.Name, entry{table: t, params: b.Params})
	})
	return fill, err
}

func withOptions(t *syntax.CreateTable, options []syntax.Option) *syntax.CreateTable {
	changed := *t
	changed.Options = slices.Concat(t.Options, options)
	return &changed
}

func (b *Binder) like(t *syntax.CreateTable) *syntax.CreateTable {
	base, without, merged := b.lookUp(t.Like.Table, nil).table, t.Like.Excluding, *t
	if base == nil {
		fail(t.Like.Table, "LIKE takes a table that CREATE TABLE has made")
	}
	merged.Columns = append(slices.DeleteFunc(slices.Clone(base.Columns), func(c syntax.ColumnDef) bool {
		replaced := slices.ContainsFunc(t.Columns, func(own syntax.ColumnDef) bool { return own.Name.Name == c.Name.Name })
		return c.Computed != nil && (replaced || without["GENERATED"]) || c.Metadata != "" && (replaced || without["METADATA"])
	}), t.Columns...)
	if merged.PrimaryKey == nil && !without["CONSTRAINTS"] {
		merged.PrimaryKey = base.PrimaryKey
	}
	if merged.PartitionBy == nil && !without["PARTITIONS"] {
		merged.PartitionBy = base.PartitionBy
	}
	if merged.Watermark == nil && !without["WATERMARKS"] {
		merged.Watermark = base.Watermark
	}
	merged.Options = append(slices.DeleteFunc(slices.Clone(base.Options), func(o syntax.Option) bool {
		return without["OPTIONS"] || slices.ContainsFunc(t.Options, func(own syntax.Option) bool { return own.Key == o.Key })
	}), t.Options...)
	return &merged
}

func (b *Binder) withColumnsOfQuery(t *syntax.CreateTable) *syntax.CreateTable {
	if t.Columns != nil {
		panic(syntax.Unsupported(t.Columns[0].Name, "a list of columns in CREATE TABLE AS"))
	}
	filled, r := *t, b.checker().query(t.As, nil)
	for i, name := range distinctNames(r.names()) {
		filled.Columns = append(filled.Columns, syntax.ColumnDef{Name: syntax.Ident{Pos: t.As.Pos, Name: name}, Type: writtenType(t.As, r.node.Columns[i].Type)})
	}
	return &filled
}

// stored returns what a connector is told of a table, and the definitions of its columns and then of its metadata.
func (b *Binder) stored(t *syntax.CreateTable, writing bool) (spec connector.Table, defs []syntax.ColumnDef) {
	refuseRepeats("column", plan.Map(t.Columns, func(c syntax.ColumnDef) syntax.Ident { return c.Name }))
	refuseRepeats("column", t.PrimaryKey)
	refuseRepeats("column", t.PartitionBy)
	spec = connector.Table{Name: t.Name.Name, Batch: b.Batch}
	var metadata []syntax.ColumnDef
	for _, c := range t.Columns {
		switch {
		case c.Computed != nil || c.Virtual && writing:
		case c.Metadata != "":
			spec.Metadata, metadata = append(spec.Metadata, connector.Metadata{Key: c.Metadata, Type: typeOf(c.Type)}), append(metadata, c)
		default:
			spec.Columns, defs = append(spec.Columns, row.Column{Name: c.Name.Name, Type: typeOf(c.Type)}), append(defs, c)
		}
	}
	for _, name := range t.PrimaryKey {
		at := indexIn(plan.Map(spec.Columns, columnName), "stored column", name)
		spec.Key, spec.Columns[at].Type.NotNull = append(spec.Key, at), true
	}
	for _, name := range t.PartitionBy {
		spec.PartitionBy = append(spec.PartitionBy, indexIn(plan.Map(spec.Columns, columnName), "stored column", name))
	}
	return spec, append(defs, metadata...)
}

// connect calls open with a table's connector and options, and refuses the options that it has no use for.
func (b *Binder) connect(t *syntax.CreateTable, spec *connector.Table, open func(connector.Connector) error) {
	places := map[string]syntax.Pos{}
	for _, o := range t.Options {
		places[o.Key] = o.Pos
	}
	spec.Options = connector.NewOptions(valuesOf(t.Options))
	name, given := spec.Options.Lookup("connector")
	if !given {
		fail(t.Name, "the table %q needs the option 'connector'", t.Name.Name)
	}
	c, known := b.Connectors[name]
	if !known {
		panic(syntax.Unknown("connector", syntax.Ident{Pos: places["connector"], Name: name}, slices.Collect(maps.Keys(b.Connectors))))
	}
	if t.PartitionBy != nil && !c.Partitioned {
		fail(t.PartitionBy[0], "PARTITIONED BY is not supported by the connector '%s'", name)
	}
	err := open(c)
	if spec.Options.Err() != nil {
		err = spec.Options.Err()
	}
	bad, inOption := errors.AsType[*connector.OptionError](err)
	if inOption && places[bad.Key].Source != nil {
		check(places[bad.Key], err)
	}
	// A misspelt option is the likely cause of a missing one.
	asked := spec.Options.Asked()
	for _, o := range t.Options {
		if !slices.Contains(asked, o.Key) && (err == nil || inOption && syntax.Closest(o.Key, asked) == bad.Key) {
			refusal := syntax.Errorf(o, "the option '%s' is not supported by the connector '%s'", o.Key, name)
			refusal.Suggestion = syntax.Closest(o.Key, asked)
			panic(refusal)
		}
	}
	if err != nil {
		fail(t.Name, "the table %q: %w", t.Name.Name, err)
	}
}

// metadataType returns the type in which a connector gives or takes a METADATA column.
func metadataType(def syntax.ColumnDef, offered map[string]row.Type) row.Type {
	t, ok := offered[def.Metadata]
	if !ok {
		panic(syntax.Unknown("metadata", syntax.Ident{Pos: def.Name.Pos, Name: def.Metadata}, slices.Collect(maps.Keys(offered))))
	}
	return t
}

func (b *Binder) source(at syntax.Node, t *syntax.CreateTable, params *Params) *plan.Table {
	defer func(own *Params) { b.Params = own }(b.Params)
	b.Params = params
	spec, defs := b.stored(t, false)
	table := &plan.Table{Name: t.Name.Name, Time: plan.None, Stored: plan.Map(defs, definedName), Metadata: len(spec.Metadata), PartitionBy: spec.PartitionBy}
	if !b.checking {
		b.connect(t, &spec, func(c connector.Connector) (err error) {
			if c.Source == nil {
				fail(at, "the table %q cannot be read, since the connector '%s' only writes", t.Name.Name, c.Name)
			}
			table.Source, err = c.Source(spec)
			return err
		})
	}
	if table.Source.Changelog == connector.Upsert && spec.Key == nil {
		fail(t.Name, "the table %q holds upserts, and so needs a PRIMARY KEY", t.Name.Name)
	}
	var stored relation
	for i, def := range defs {
		f := field{name: def.Name.Name, value: expr.Column(i, typeOf(def.Type))}
		if def.Metadata == "" {
			f.value = expr.Column(i, spec.Columns[i].Type)
		} else if !b.checking {
			f.value = b.cast(def.Name, expr.Column(i, metadataType(def, table.Source.Metadata)), f.value.Type)
		}
		stored.fields = append(stored.fields, f)
	}
	b.computeColumns(table, t, b.newBlock(stored, nil))
	names := plan.Map(table.Columns, columnName)
	for _, name := range t.PrimaryKey {
		table.Key = append(table.Key, indexIn(names, "column", name))
	}
	if t.Watermark != nil {
		b.watermark(table, t.Watermark)
	}
	table.Options = valuesOf(t.Options)
	table.Identity = saved.Table(table.Name, t.Options, spec.Key, b.Env.Zone, plan.Map(t.PartitionBy, identName))
	return table
}

func identName(name syntax.Ident) string { return name.Name }

// valuesOf returns the value of each key. That of a hint comes later, and so wins.
func valuesOf(options []syntax.Option) map[string]string {
	values := map[string]string{}
	for _, o := range options {
		values[o.Key] = o.Value
	}
	return values
}

func (b *Binder) computeColumns(table *plan.Table, t *syntax.CreateTable, stored *block) {
	for _, def := range t.Columns {
		c := row.Column{Name: def.Name.Name, Type: row.Type{Kind: row.TimestampLTZ, Precision: 3, NotNull: true}}
		var e *expr.Expr
		if def.Computed == nil {
			e = stored.scope.resolve([]syntax.Ident{def.Name})
		} else if call, ok := def.Computed.(*syntax.Call); !ok || call.Name != "PROCTIME" || len(call.Args) > 0 {
			e = stored.bindIn(clause{name: "a computed column"}, def.Computed)
		}
		if e != nil {
			c.Type = e.Type
		}
		table.Columns, table.Exprs = append(table.Columns, c), append(table.Exprs, e)
	}
}

func (b *Binder) watermark(table *plan.Table, w *syntax.Watermark) {
	all := scan(table)
	table.Time = indexIn(all.names(), "column", w.Column)
	if t := table.Columns[table.Time].Type; !t.Kind.IsTimestamp() || t.Precision > 3 {
		fail(w.Column, "a WATERMARK needs a TIMESTAMP or TIMESTAMP_LTZ with a precision of at most 3, and %q is a %v", w.Column.Name, t.WithNull(true))
	}
	if table.Exprs[table.Time] == nil {
		fail(w.Column, "a PROCTIME() column cannot have a WATERMARK")
	}
	if call, ok := w.Expr.(*syntax.Call); ok && call.Name == "SOURCE_WATERMARK" && len(call.Args) == 0 {
		table.SourceWatermark = true
		if !b.checking && !table.Source.Watermarked {
			fail(call, "SOURCE_WATERMARK is not supported by the connector of %q, whose records come without watermarks", table.Name)
		}
		return
	}
	column, plus, _ := plan.Offset(b.newBlock(all, nil).bindIn(clause{name: "WATERMARK"}, w.Expr))
	table.Disorder = time.Duration(-plus) * time.Millisecond
	if !column.IsColumn() || column.Index != table.Time || plus > 0 || table.Disorder.Milliseconds() != -plus {
		panic(syntax.Unsupported(w.Expr, "a WATERMARK other than its column less a constant interval"))
	}
}
