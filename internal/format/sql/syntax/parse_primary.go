package syntax

var (
	typedLiterals = map[string]LiteralKind{"DATE": Date, "TIME": Time, "TIMESTAMP": Timestamp}
	clockWords    = setOf("CURRENT_DATE CURRENT_TIME CURRENT_TIMESTAMP LOCALTIME LOCALTIMESTAMP")
)

func (p *parser) primary() Expr {
	if literal := p.literal(); literal != nil {
		return literal
	}
	pos, key := p.pos(), p.peek().key
	switch {
	case p.accept("?"):
		p.parameters++
		return &Parameter{pos, p.parameters - 1}
	case p.atQueryInParentheses():
		return &Subquery{Pos: pos, Kind: Scalar, Query: p.queryInParentheses()}
	case key == "(":
		items := list(p, p.expr)
		if len(items) == 1 {
			return items[0]
		}
		return call(pos, "ROW", items...)
	case p.accept("EXISTS"):
		return &Subquery{Pos: pos, Kind: Exists, Query: p.queryInParentheses()}
	case p.accept("CASE"):
		return p.caseExpr(pos)
	case p.atInterval():
		return p.interval()
	case p.acceptAny("ARRAY [", "MAP [") != "":
		return p.collection(pos, key)
	case p.ahead(1).key == "(" && (p.atIdent() || key == "LEFT" || key == "RIGHT"):
		return p.function()
	case clockWords[key]:
		return call(pos, p.next().key)
	case !p.atIdent():
		panic(p.expected("an expression"))
	}
	name := &Name{pos, []Ident{p.ident()}}
	for p.accept(".") {
		name.Parts = append(name.Parts, p.anyIdent())
		p.wrap()
	}
	return name
}

// literal parses a constant, or returns nil.
func (p *parser) literal() *Literal {
	pos, t := p.pos(), p.peek()
	switch kind, typed := typedLiterals[t.key]; {
	case t.kind == numberToken:
		return &Literal{pos, Number, p.next().text}
	case t.kind == stringToken:
		return &Literal{pos, String, p.text()}
	case t.kind == binaryToken:
		return &Literal{pos, Binary, p.next().text}
	case p.acceptAny("TRUE", "FALSE") != "":
		return &Literal{pos, Boolean, t.key}
	case p.acceptAny("NULL", "UNKNOWN") != "":
		return &Literal{Pos: pos, Kind: Null}
	case typed && p.ahead(1).kind == stringToken:
		p.next()
		return &Literal{pos, kind, p.text()}
	}
	return nil
}

func (p *parser) collection(pos Pos, name string) Expr {
	if p.at("]") {
		panic(Errorf(pos, "%s[] needs at least one element", name))
	}
	items := commas(p, p.expr)
	p.expectAny("]", ",")
	return call(pos, name, items...)
}

func (p *parser) caseExpr(pos Pos) Expr {
	c := &Case{Pos: pos}
	if !p.at("WHEN") {
		c.Operand = p.expr()
	}
	p.expect("WHEN")
	for more := true; more; more = p.accept("WHEN") {
		conditions := commas(p, p.expr)
		p.expect("THEN")
		start := p.size()
		then := p.expr()
		p.repeat(pos, (len(conditions)-1)*(p.size()-start))
		for _, condition := range conditions {
			c.Whens = append(c.Whens, When{condition, then})
		}
	}
	c.Else = p.clause("ELSE")
	p.expect("END")
	return c
}
