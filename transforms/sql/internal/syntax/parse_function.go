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
	p.arguments(c)
	p.refuse("IGNORE NULLS", "RESPECT NULLS", "ORDER BY", "=>")
	p.expectAny(")", ",")
	p.refuse("IGNORE NULLS", "RESPECT NULLS", "WITHIN GROUP")
	if p.accept("FILTER (") {
		p.expect("WHERE")
		c.Filter = p.expr()
		p.expect(")")
	}
	if p.accept("OVER") {
		c.Over = p.over()
	}
	return c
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
		if c.Args = []Expr{p.expr()}; p.accept("TO") {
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
	if c.Args = append(c.Args, p.expr()); p.accept("FROM") {
		c.Args[1], c.Args[2] = c.Args[2], p.expr()
	}
}

func (p *parser) jsonPathArguments(c *Call) {
	c.Args = []Expr{p.expr()}
	p.expect(",")
	c.Args = append(c.Args, p.expr())
	if c.Name == "JSON_EXISTS" {
		if c.Args = append(c.Args, p.symbol("FALSE", "TRUE", "UNKNOWN", "ERROR")); !p.at(")") {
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
