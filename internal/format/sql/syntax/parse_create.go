package syntax

import "strings"

var (
	refusedObjects = setOf("CATALOG DATABASE FUNCTION INDEX MATERIALIZED MODEL SCHEMA")
	likeParts      = strings.Fields("CONSTRAINTS GENERATED METADATA OPTIONS PARTITIONS WATERMARKS")
)

// objectKind parses what follows CREATE or DROP, and returns TABLE or VIEW.
func (p *parser) objectKind(verb string) string {
	p.refuse("OR REPLACE", "OR ALTER")
	p.acceptAny("TEMPORARY SYSTEM", "TEMPORARY")
	if key := p.peek().key; refusedObjects[key] {
		panic(Unsupported(p.pos(), verb+" "+key))
	}
	return p.expectAny("TABLE", "VIEW")
}

func (p *parser) create(pos Pos) Statement {
	kind := p.objectKind("CREATE")
	ifNotExists := p.accept("IF NOT EXISTS")
	name := p.tableIdent()
	if kind == "VIEW" {
		view := &CreateView{Pos: pos, Name: name, IfNotExists: ifNotExists, Columns: p.columnNames()}
		p.comment()
		p.expect("AS")
		view.Query = p.query()
		return view
	}
	table := &CreateTable{Pos: pos, Name: name, IfNotExists: ifNotExists}
	if p.accept("(") {
		for more := true; more; more = p.accept(",") {
			p.tableElement(table)
		}
		p.expectAny(")", ",")
	}
	p.comment()
	p.refuse("DISTRIBUTED")
	if p.accept("PARTITIONED BY") {
		table.PartitionBy = list(p, p.partitionColumn)
	}
	if !p.accept("WITH ( )") && p.accept("WITH") {
		table.Options = list(p, p.option)
	}
	switch {
	case p.accept("LIKE"):
		table.Like = p.like()
	case p.accept("AS"):
		table.As = p.query()
	}
	return table
}

func (p *parser) partitionColumn() Ident {
	name := p.ident()
	if !p.at(",") && !p.at(")") {
		panic(Errorf(p.pos(), "PARTITIONED BY takes only names; declare %q and its type among the table's columns", name.Name))
	}
	return name
}

func (p *parser) comment() {
	if p.accept("COMMENT") {
		p.text()
	}
}

func (p *parser) tableElement(table *CreateTable) {
	pos := p.pos()
	switch {
	case p.accept("WATERMARK FOR"):
		if table.Watermark != nil {
			panic(Errorf(pos, "a table has only one WATERMARK"))
		}
		table.Watermark = &Watermark{Pos: pos, Column: p.ident()}
		p.expect("AS")
		table.Watermark.Expr = p.expr()
	case p.atConstraint():
		p.primaryKey(table, func() []Ident { return list(p, p.ident) })
	default:
		table.Columns = append(table.Columns, p.column(table))
		p.comment()
	}
}

func (p *parser) column(table *CreateTable) ColumnDef {
	column := ColumnDef{Name: p.ident()}
	if p.accept("AS") {
		column.Computed = p.expr()
		return column
	}
	column.Type = p.dataType()
	if p.accept("METADATA") {
		column.Metadata = column.Name.Name
		if p.accept("FROM") {
			column.Metadata = p.text()
		}
		column.Virtual = p.accept("VIRTUAL")
	}
	p.refuse("DEFAULT", "REFERENCES")
	if p.atConstraint() {
		p.primaryKey(table, func() []Ident { return []Ident{column.Name} })
	}
	return column
}

func (p *parser) atConstraint() bool {
	return p.at("CONSTRAINT") || p.at("PRIMARY KEY") || p.at("UNIQUE") || p.at("FOREIGN KEY") || p.at("CHECK (")
}

func (p *parser) primaryKey(table *CreateTable, columns func() []Ident) {
	if p.accept("CONSTRAINT") {
		p.ident()
	}
	p.refuse("UNIQUE", "FOREIGN KEY", "CHECK")
	if table.PrimaryKey != nil {
		panic(Errorf(p.pos(), "a table has only one PRIMARY KEY"))
	}
	p.expect("PRIMARY KEY")
	table.PrimaryKey = columns()
	if !p.accept("NOT ENFORCED") {
		panic(p.expected("NOT ENFORCED after a primary key"))
	}
}

func (p *parser) like() *Like {
	like := &Like{Table: p.tableIdent(), Excluding: map[string]bool{}}
	if !p.accept("(") {
		return like
	}
	for !p.accept(")") {
		exclude := p.expectAny("INCLUDING", "EXCLUDING", "OVERWRITING") == "EXCLUDING"
		// No table has a distribution, so there is none to copy or leave.
		named := p.expectAny(append([]string{"ALL", "DISTRIBUTION"}, likeParts...)...)
		for _, part := range likeParts {
			if named == part || named == "ALL" {
				like.Excluding[part] = exclude
			}
		}
		p.accept(",")
	}
	return like
}
