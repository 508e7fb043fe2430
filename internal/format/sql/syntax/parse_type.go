package syntax

import (
	"maps"
	"slices"
)

// typeParams holds how many numbers each type may take.
var typeParams = map[string]int{
	"BOOLEAN": 0, "TINYINT": 0, "SMALLINT": 0, "INT": 0, "BIGINT": 0, "FLOAT": 0, "DOUBLE": 0, "DECIMAL": 2,
	"CHAR": 1, "VARCHAR": 1, "STRING": 0, "BINARY": 1, "VARBINARY": 1, "BYTES": 0,
	"DATE": 0, "TIME": 1, "TIMESTAMP": 1, "TIMESTAMP_LTZ": 1, "ARRAY": 0, "MULTISET": 0, "MAP": 0, "ROW": 0,
}

var typeSynonyms = map[string]string{"INTEGER": "INT", "DEC": "DECIMAL", "NUMERIC": "DECIMAL", "CHARACTER": "CHAR", "REAL": "FLOAT"}

func (p *parser) dataType() *Type {
	defer p.descend()()
	t := p.plainType()
	for {
		t.NotNull = p.acceptAny("NOT NULL", "NULL") == "NOT NULL"
		collection := p.acceptAny("ARRAY", "MULTISET")
		if collection == "" {
			return t
		}
		p.wrap()
		t = &Type{Pos: t.Pos, Name: collection, Elems: []*Type{t}}
	}
}

func (p *parser) plainType() *Type {
	t := &Type{Pos: p.pos(), Name: p.typeName()}
	switch t.Name {
	case "ARRAY", "MULTISET", "MAP":
		p.expect("<")
		t.Elems = []*Type{p.dataType()}
		if t.Name == "MAP" {
			p.expect(",")
			t.Elems = append(t.Elems, p.dataType())
		}
		p.expect(">")
	case "ROW":
		p.rowFields(t)
	default:
		if p.at("(") {
			t.Params = list(p, p.integer)
		}
		if len(t.Params) > typeParams[t.Name] {
			panic(Errorf(t, "%s takes %s", t.Name, []string{"no length or precision", "one number", "two numbers at most"}[typeParams[t.Name]]))
		}
	}
	if t.Name == "TIME" || t.Name == "TIMESTAMP" {
		p.refuse("WITH TIME ZONE")
		p.accept("WITHOUT TIME ZONE")
	}
	if t.Name == "TIMESTAMP" && p.accept("WITH LOCAL TIME ZONE") {
		t.Name = "TIMESTAMP_LTZ"
	}
	return t
}

func (p *parser) typeName() string {
	switch {
	case p.accept("DOUBLE PRECISION"):
		return "DOUBLE"
	case p.acceptAny("CHARACTER VARYING", "CHAR VARYING") != "":
		return "VARCHAR"
	case p.peek().kind != wordToken:
		panic(p.expected("a type"))
	}
	p.refuse("INTERVAL", "RAW", "VARIANT", "STRUCTURED")
	name := p.anyIdent()
	key := p.tokens[p.index-1].key
	if synonym, ok := typeSynonyms[key]; ok {
		return synonym
	}
	if _, ok := typeParams[key]; !ok {
		panic(Unknown("type", name, slices.Collect(maps.Keys(typeParams))))
	}
	return key
}

func (p *parser) rowFields(row *Type) {
	closing := map[string]string{"<": ">", "(": ")"}[p.expectAny("<", "(")]
	for more := true; more; more = p.accept(",") {
		row.Fields = append(row.Fields, p.ident())
		row.Elems = append(row.Elems, p.dataType())
		if p.peek().kind == stringToken {
			p.next() // the field's description
		}
	}
	p.expectAny(closing, ",")
}
