package syntax

// How tightly operators bind, as in Flink, where || is level with *.
const (
	orLevel = iota + 1
	andLevel
	notLevel
	isLevel
	comparisonLevel
	predicateLevel
	sumLevel
	productLevel
)

var levels = map[string]int{
	"OR": orLevel, "AND": andLevel, "IS": isLevel,
	"=": comparisonLevel, "<>": comparisonLevel, "!=": comparisonLevel, "<": comparisonLevel,
	"<=": comparisonLevel, ">": comparisonLevel, ">=": comparisonLevel,
	"NOT": predicateLevel, "BETWEEN": predicateLevel, "IN": predicateLevel, "LIKE": predicateLevel, "SIMILAR": predicateLevel,
	"OVERLAPS": predicateLevel, "ILIKE": predicateLevel, "RLIKE": predicateLevel,
	"+": sumLevel, "-": sumLevel, "*": productLevel, "/": productLevel, "%": productLevel, "||": productLevel,
}

func call(pos Pos, name string, args ...Expr) *Call { return &Call{Pos: pos, Name: name, Args: args} }

func (p *parser) expr() Expr { return p.exprAbove(0) }

// exprAbove parses an expression whose operators bind more tightly than floor.
func (p *parser) exprAbove(floor int) Expr {
	defer p.descend()()
	left := p.unary()
	for levels[p.peek().key] > floor {
		left = p.operator(left)
		p.wrap()
	}
	return left
}

func (p *parser) operator(left Expr) Expr {
	pos, key := p.pos(), p.peek().key
	switch level := levels[key]; level {
	case orLevel, andLevel:
		chain := call(pos, key, left)
		for p.accept(key) {
			chain.Args = append(chain.Args, p.exprAbove(level))
		}
		return chain
	case isLevel:
		p.next()
		return p.negatable(pos, left, p.test)
	case comparisonLevel:
		return p.comparison(pos, left)
	case predicateLevel:
		return p.negatable(pos, left, p.predicate)
	default:
		p.next()
		return call(pos, key, left, p.exprAbove(level))
	}
}

func (p *parser) negatable(pos Pos, left Expr, plain func(Pos, Expr) Expr) Expr {
	if !p.accept("NOT") {
		return plain(pos, left)
	}
	defer p.wrap()
	return call(pos, "NOT", plain(pos, left))
}

// test parses what follows IS [NOT].
func (p *parser) test(pos Pos, left Expr) Expr {
	switch what := p.expectAny("NULL", "TRUE", "FALSE", "UNKNOWN", "DISTINCT FROM", "JSON"); what {
	case "UNKNOWN":
		return call(pos, "IS NULL", left)
	case "DISTINCT FROM":
		return call(pos, "IS DISTINCT FROM", left, p.exprAbove(comparisonLevel))
	case "JSON":
		return call(pos, "IS JSON", left, p.symbol("VALUE", "OBJECT", "ARRAY", "SCALAR"))
	default:
		return call(pos, "IS "+what, left)
	}
}

func (p *parser) comparison(pos Pos, left Expr) Expr {
	op := p.next().key
	if op == "!=" {
		op = "<>"
	}
	if !p.at("ALL (") && !p.at("ANY (") && !p.at("SOME (") {
		return call(pos, op, left, p.exprAbove(comparisonLevel))
	}
	all := p.next().key == "ALL"
	subquery := &Subquery{Pos: pos, Kind: In, Left: fieldsOf(left), Query: p.queryInParentheses()}
	switch {
	case all && op == "<>":
		p.wrap()
		return call(pos, "NOT", subquery)
	case all:
		subquery.Kind, subquery.Op = All, op
	case op != "=":
		subquery.Kind, subquery.Op = Any, op
	}
	return subquery
}

func (p *parser) predicate(pos Pos, left Expr) Expr {
	p.refuse("ILIKE", "RLIKE")
	switch name := p.expectAny("IN", "BETWEEN", "LIKE", "SIMILAR", "OVERLAPS"); name {
	case "IN":
		if p.atQueryInParentheses() {
			return &Subquery{Pos: pos, Kind: In, Left: fieldsOf(left), Query: p.queryInParentheses()}
		}
		return call(pos, name, append([]Expr{left}, list(p, p.expr)...)...)
	case "BETWEEN":
		if p.acceptAny("SYMMETRIC", "ASYMMETRIC") == "SYMMETRIC" {
			name = "BETWEEN SYMMETRIC"
		}
		low := p.exprAbove(predicateLevel)
		p.expect("AND")
		return call(pos, name, left, low, p.exprAbove(predicateLevel))
	case "OVERLAPS":
		first, second := fieldsOf(left), fieldsOf(p.exprAbove(predicateLevel))
		if len(first) != 2 || len(second) != 2 {
			panic(Errorf(pos, "OVERLAPS takes (start, end) on each side"))
		}
		return call(pos, name, first[0], first[1], second[0], second[1])
	default:
		if name == "SIMILAR" {
			p.expect("TO")
		}
		match := call(pos, name, left, p.exprAbove(predicateLevel))
		if p.accept("ESCAPE") {
			match.Args = append(match.Args, p.exprAbove(predicateLevel))
		}
		return match
	}
}

func (p *parser) unary() Expr {
	pos := p.pos()
	switch {
	case p.accept("NOT"):
		return call(pos, "NOT", p.exprAbove(notLevel))
	case p.accept("+"):
		return p.exprAbove(productLevel)
	case !p.accept("-"):
		return p.postfix()
	case p.peek().kind == numberToken:
		return &Literal{pos, Number, "-" + p.next().text}
	}
	return call(pos, "-", p.exprAbove(productLevel))
}

func (p *parser) postfix() Expr {
	e := p.primary()
	for {
		p.refuse("::", "AT TIME ZONE", "COLLATE")
		switch pos := p.pos(); {
		case p.accept("["):
			e = call(pos, "ITEM", e, p.expr())
			p.expect("]")
		case p.accept("."):
			e = &Field{pos, e, p.anyIdent()}
		default:
			return e
		}
		p.wrap()
	}
}
