package syntax

import "slices"

// maxGroupingSets bounds what one ROLLUP, CUBE or GROUPING SETS, and a whole GROUP BY, may stand for.
const maxGroupingSets = 4096

var continuesQuery = setOf(") UNION INTERSECT EXCEPT MINUS ORDER LIMIT OFFSET FETCH")

// startsQuery reports whether a query starts at token i. After a parenthesis,
// what follows its partner tells ((SELECT 1) UNION ...) from ((SELECT 1) + 1).
func (p *parser) startsQuery(i int) bool {
	for ; i < len(p.tokens)-1; i++ {
		switch t := p.tokens[i]; t.key {
		case "SELECT", "WITH", "VALUES":
			return true
		case "TABLE":
			return p.tokens[i+1].key != "("
		case "(":
			if t.closing != 0 && !continuesQuery[p.tokens[t.closing+1].key] {
				return false
			}
		default:
			return false
		}
	}
	return false
}

func (p *parser) atQueryInParentheses() bool { return p.at("(") && p.startsQuery(p.index+1) }

func (p *parser) queryInParentheses() *Query {
	p.expect("(")
	query := p.query()
	if !p.accept(")") {
		panic(p.expected(`")"`, clauseWords...))
	}
	return query
}

func (p *parser) query() *Query {
	defer p.descend()()
	outerUses := p.windowUses
	p.windowUses = nil
	query := &Query{Pos: p.pos()}
	if p.accept("WITH") {
		p.refuse("RECURSIVE")
		query.With = commas(p, p.commonTable)
	}
	query.Body = p.setOperations(p.intersections, "UNION", "EXCEPT")
	query.OrderBy = p.orderBy()
	p.resolveWindows(nil)
	p.windowUses = outerUses
	p.limits(query)
	return query
}

func (p *parser) commonTable() CommonTable {
	table := CommonTable{Name: p.ident(), Columns: p.columnNames()}
	p.expect("AS")
	table.Query = p.queryInParentheses()
	return table
}

func (p *parser) intersections() Body { return p.setOperations(p.body, "INTERSECT") }

func (p *parser) setOperations(operand func() Body, operators ...string) Body {
	left := operand()
	for {
		p.refuse("MINUS")
		operation := &SetOperation{Pos: p.pos(), Left: left}
		operation.Op = p.acceptAny(operators...)
		if operation.Op == "" {
			return left
		}
		operation.All = p.acceptAny("ALL", "DISTINCT") == "ALL"
		operation.Right = operand()
		p.wrap()
		left = operation
	}
}

func (p *parser) body() Body {
	pos := p.pos()
	if p.at("(") {
		return p.queryInParentheses()
	}
	switch p.expectAny("SELECT", "VALUES", "TABLE") {
	case "VALUES":
		return p.values(pos)
	case "TABLE":
		return &Select{Pos: pos, Items: []SelectItem{{Expr: &Star{Pos: pos}}}, From: &TableName{Ident: p.tableIdent()}}
	}
	return p.selection(pos)
}

func (p *parser) values(pos Pos) *Values {
	values := &Values{Pos: pos}
	for _, e := range commas(p, p.expr) {
		row := fieldsOf(e)
		if len(values.Rows) > 0 && len(row) != len(values.Rows[0]) {
			panic(Errorf(e, "this row has %d values, and the first has %d", len(row), len(values.Rows[0])))
		}
		values.Rows = append(values.Rows, row)
	}
	return values
}

// fieldsOf takes (a, b) apart. Anything else is a row of one.
func fieldsOf(e Expr) []Expr {
	if call, ok := e.(*Call); ok && call.Name == "ROW" {
		return call.Args
	}
	return []Expr{e}
}

func (p *parser) selection(pos Pos) *Select {
	defer p.descend()()
	if options := p.hints(); options != nil {
		panic(Errorf(options[0], "an OPTIONS hint goes after the name of a table"))
	}
	s := &Select{Pos: pos, Distinct: p.acceptAny("DISTINCT", "ALL") == "DISTINCT"}
	s.Items = commas(p, p.selectItem)
	if p.accept("FROM") {
		s.From = p.from()
	}
	s.Where = p.clause("WHERE")
	if p.accept("GROUP") {
		p.expect("BY")
		s.GroupBy = p.groupBy()
	}
	s.Having = p.clause("HAVING")
	windows := p.windowClause()
	s.Qualify = p.clause("QUALIFY")
	p.resolveWindows(windows)
	return s
}

// clause parses the expression after keyword, or returns nil if the keyword does not come next.
func (p *parser) clause(keyword string) Expr {
	if !p.accept(keyword) {
		return nil
	}
	return p.expr()
}

func (p *parser) selectItem() SelectItem {
	length := 0
	for kind := p.peek().kind; (kind == wordToken || kind == quotedToken) && p.ahead(length+1).key == "."; kind = p.ahead(length).kind {
		length += 2
	}
	if p.ahead(length).key != "*" {
		return SelectItem{p.expr(), p.aliasName()}
	}
	star := &Star{Pos: p.pos()}
	for !p.accept("*") {
		star.Qualifier = append(star.Qualifier, p.ident())
		p.expect(".")
	}
	return SelectItem{Expr: star}
}

func (p *parser) aliasName() Ident {
	if p.accept("AS") || p.atIdent() {
		return p.ident()
	}
	return Ident{}
}

func (p *parser) groupBy() []Expr {
	p.refuse("ALL", "DISTINCT")
	total := 1
	return commas(p, func() Expr {
		pos := p.pos()
		sets := p.groupingSets()
		total *= len(sets)
		checkSets(pos, total)
		if len(sets) == 1 && len(sets[0]) == 1 {
			return sets[0][0]
		}
		return &Grouping{pos, sets}
	})
}

func checkSets(at Pos, count int) {
	if count > maxGroupingSets {
		panic(Errorf(at, "GROUP BY stands for more than %d grouping sets", maxGroupingSets))
	}
}

func (p *parser) groupingSets() [][]Expr {
	defer p.descend()()
	pos, start := p.pos(), p.size()
	sets := [][]Expr{{}}
	switch {
	case p.accept("GROUPING SETS"):
		sets = slices.Concat(list(p, p.groupingSets)...)
		checkSets(pos, len(sets))
	case p.at("ROLLUP (") || p.at("CUBE ("):
		cube := p.next().key == "CUBE"
		items := list(p, p.groupingList)
		size := p.size() - start
		for _, item := range items {
			extended := sets[:1]
			if cube {
				extended = sets
			}
			checkSets(pos, len(sets)+len(extended))
			p.repeat(pos, len(extended)*size)
			var longer [][]Expr
			for _, set := range extended {
				longer = append(longer, slices.Concat(set, item))
			}
			sets = append(longer, sets...)
		}
	default:
		sets[0] = p.groupingList()
	}
	return sets
}

func (p *parser) groupingList() []Expr {
	switch {
	case p.accept("( )"):
		return nil
	case p.at("("):
		return fieldsOf(p.expr())
	}
	return []Expr{p.expr()}
}

func (p *parser) orderBy() []Order {
	if !p.accept("ORDER") {
		return nil
	}
	p.expect("BY")
	return commas(p, func() Order {
		order := Order{Expr: p.expr(), Descending: p.acceptAny("ASC", "DESC") == "DESC"}
		order.NullsFirst = !order.Descending
		if p.accept("NULLS") {
			order.NullsFirst = p.expectAny("FIRST", "LAST") == "FIRST"
		}
		return order
	})
}

func (p *parser) limits(query *Query) {
	if !p.accept("LIMIT ALL") && p.accept("LIMIT") {
		query.Limit = p.rowCount()
	}
	if p.accept("OFFSET") {
		query.Offset = p.rowCount()
		p.acceptAny("ROWS", "ROW")
	}
	if query.Limit != nil || !p.accept("FETCH") {
		return
	}
	p.expectAny("FIRST", "NEXT")
	query.Limit = &Literal{p.pos(), Number, "1"}
	if p.acceptAny("ROWS", "ROW") == "" {
		query.Limit = p.rowCount()
		p.expectAny("ROWS", "ROW")
	}
	p.refuse("WITH TIES")
	p.expect("ONLY")
}

func (p *parser) rowCount() Expr {
	if t := p.peek(); t.key != "?" && (t.kind != numberToken || span(t.text, isDigit) < len(t.text)) {
		panic(p.expected("a number of rows"))
	}
	return p.primary()
}
