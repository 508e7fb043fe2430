package syntax

import (
	"cmp"
	"strings"
)

func (p *parser) function() Expr {
	c := call(p.pos(), strings.ToUpper(p.next().text))
	p.expect("(")
	if c.Name == "CAST" || c.Name == "TRY_CAST" {
		cast := &Cast{Pos: c.Pos, Expr: p.expr(), Try: c.Name == "TRY_CAST"}
		p.expect("AS")
		cast.Type = p.dataType()
		p.expect(")")
		return cast
	}
	if c.Name == "CEILING" {
		c.Name = "CEIL"
	}
	start := p.size()
	p.arguments(c)
	size := p.size() - start
	skipsNulls := p.nullTreatment(c)
	p.refuse("ORDER BY", "=>")
	p.expectAny(")", ",")
	skipsNulls = p.nullTreatment(c) || skipsNulls
	p.refuse("WITHIN GROUP")
	if p.accept("FILTER (") {
		p.expect("WHERE")
		c.Filter = p.expr()
		p.expect(")")
	}
	if skipsNulls && len(c.Args) == 1 {
		p.repeat(c.Pos, size)
		present := call(c.Pos, "NOT", call(c.Pos, "IS NULL", c.Args[0]))
		if c.Filter != nil {
			present = call(c.Pos, "AND", c.Filter, present)
		}
		c.Filter = present
		for range 3 {
			p.wrap()
		}
	}
	if p.accept("OVER") {
		c.Over = p.over()
	}
	return c
}

// nullTreatment parses IGNORE NULLS or RESPECT NULLS, and reports whether the call needs a filter for it.
func (p *parser) nullTreatment(c *Call) (skipsNulls bool) {
	switch c.Name {
	case "ARRAY_AGG":
		return p.acceptAny("IGNORE NULLS", "RESPECT NULLS") == "IGNORE NULLS"
	case "FIRST_VALUE", "LAST_VALUE":
		p.accept("IGNORE NULLS")
	case "LAG", "LEAD":
		p.accept("RESPECT NULLS")
	}
	if p.at("IGNORE NULLS") || p.at("RESPECT NULLS") {
		panic(Unsupported(p.pos(), p.peek().key+" NULLS in "+c.Name))
	}
	return false
}

func (p *parser) arguments(c *Call) {
	switch c.Name {
	case "EXTRACT":
		c.Args = []Expr{p.timeUnit()}
		p.expect("FROM")
		c.Args = append(c.Args, p.expr())
	case "TIMESTAMPADD", "TIMESTAMPDIFF":
		c.Args = []Expr{p.timeUnit()}
		p.moreArguments(c)
	case "FLOOR", "CEIL":
		c.Args = []Expr{p.expr()}
		if p.accept("TO") {
			c.Args = append(c.Args, p.timeUnit())
		}
	case "SUBSTRING":
		c.Args = []Expr{p.expr()}
		p.moreArguments(c, "FROM", "FOR")
	case "POSITION":
		c.Args = []Expr{p.exprAbove(predicateLevel)}
		p.moreArguments(c, "IN", "FROM")
	case "OVERLAY":
		c.Args = []Expr{p.expr()}
		p.moreArguments(c, "PLACING", "FROM", "FOR")
	case "TRIM":
		p.trimArguments(c)
	case "JSON_EXISTS", "JSON_VALUE", "JSON_QUERY":
		p.jsonPathArguments(c)
	case "JSON_OBJECT", "JSON_OBJECTAGG":
		p.jsonConstructorArguments(c, p.jsonMember, "NULL")
	case "JSON_ARRAY", "JSON_ARRAYAGG":
		p.jsonConstructorArguments(c, func() []Expr { return []Expr{p.expr()} }, "ABSENT")
	default:
		if p.at(")") || c.Name == "COUNT" && p.accept("*") {
			return
		}
		if pos := p.pos(); p.accept("*") {
			c.Args = []Expr{&Star{Pos: pos}}
			return
		}
		c.Distinct = p.acceptAny("DISTINCT", "ALL") == "DISTINCT"
		c.Args = commas(p, p.expr)
	}
}

// moreArguments parses arguments that each follow a comma, or else the next of keywords.
func (p *parser) moreArguments(c *Call, keywords ...string) {
	for i := 0; p.accept(",") || i < len(keywords) && p.accept(keywords[i]); i++ {
		c.Args = append(c.Args, p.expr())
	}
}

// symbol takes one of the phrases if it comes next. The first is the default.
func (p *parser) symbol(phrases ...string) *Literal {
	pos := p.pos()
	return &Literal{pos, Symbol, cmp.Or(p.acceptAny(phrases...), phrases[0])}
}

func (p *parser) trimArguments(c *Call) {
	c.Args = []Expr{p.symbol("BOTH", "LEADING", "TRAILING"), &Literal{c.Pos, String, " "}}
	p.accept("FROM")
	c.Args = append(c.Args, p.expr())
	if p.accept("FROM") {
		c.Args[1], c.Args[2] = c.Args[2], p.expr()
	}
}

func (p *parser) jsonPathArguments(c *Call) {
	c.Args = []Expr{p.expr()}
	p.expect(",")
	c.Args = append(c.Args, p.expr())
	if c.Name == "JSON_EXISTS" {
		c.Args = append(c.Args, p.symbol("FALSE", "TRUE", "UNKNOWN", "ERROR"))
		if !p.at(")") {
			p.expect("ON ERROR")
		}
		return
	}
	if p.accept("RETURNING") {
		c.Returning = p.dataType()
	}
	behaviours := []string{"NULL", "ERROR", "DEFAULT"}
	if c.Name == "JSON_QUERY" {
		behaviours = []string{"NULL", "ERROR", "EMPTY ARRAY", "EMPTY OBJECT"}
		c.Args = append(c.Args, p.jsonWrapper())
	}
	null := &Literal{c.Pos, Symbol, "NULL"}
	on := map[string]Expr{"EMPTY": null, "ERROR": null}
	for !p.at(")") {
		pos := p.pos()
		word := p.expectAny(behaviours...)
		var behaviour Expr = &Literal{pos, Symbol, word}
		if word == "DEFAULT" {
			behaviour = p.expr()
		}
		p.expect("ON")
		on[p.expectAny("EMPTY", "ERROR")] = behaviour
	}
	c.Args = append(c.Args, on["EMPTY"], on["ERROR"])
}

func (p *parser) jsonWrapper() *Literal {
	wrapper := &Literal{p.pos(), Symbol, "WITHOUT"}
	switch p.acceptAny("WITH", "WITHOUT") {
	case "":
		return wrapper
	case "WITH":
		wrapper = p.symbol("UNCONDITIONAL", "CONDITIONAL")
	}
	p.accept("ARRAY")
	p.expect("WRAPPER")
	return wrapper
}

func (p *parser) jsonConstructorArguments(c *Call, item func() []Expr, onNull string) {
	onNullClauses := []string{"NULL ON NULL", "ABSENT ON NULL"}
	behaviour := &Literal{c.Pos, Symbol, onNull}
	c.Args = []Expr{behaviour}
	for more := !p.at(")") && !p.at(onNullClauses[0]) && !p.at(onNullClauses[1]); more; more = p.accept(",") {
		c.Args = append(c.Args, item()...)
	}
	if clause := p.acceptAny(onNullClauses...); clause != "" {
		behaviour.Text = strings.TrimSuffix(clause, " ON NULL")
	}
}

func (p *parser) jsonMember() []Expr {
	if !p.at("KEY VALUE") && !p.at("KEY :") {
		p.accept("KEY")
	}
	key := p.expr()
	p.expectAny("VALUE", ":", ",")
	return []Expr{key, p.expr()}
}
