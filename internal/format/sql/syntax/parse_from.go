package syntax

import (
	"slices"
	"strings"
)

// windowIntervals names the arguments of each window table function after DATA and TIMECOL.
var windowIntervals = map[string][]string{
	"TUMBLE":   {"SIZE", "OFFSET"},
	"HOP":      {"SLIDE", "SIZE", "OFFSET"},
	"CUMULATE": {"STEP", "SIZE", "OFFSET"},
	"SESSION":  {"GAP"},
}

var outerJoins = map[string]JoinKind{"LEFT": Left, "RIGHT": Right, "FULL": Full}

// from parses relations and the joins between them. As in Flink, a comma binds as tightly as JOIN.
func (p *parser) from() Relation {
	defer p.descend()()
	left := p.relation()
	for {
		p.refuse("CROSS APPLY", "OUTER APPLY", "LEFT SEMI JOIN", "LEFT ANTI JOIN", "ASOF JOIN")
		join := &Join{Pos: p.pos(), Left: left}
		switch p.peek().key {
		case ",", "CROSS":
			if p.next().key == "CROSS" {
				p.expect("JOIN")
			}
			join.Right = p.relation()
		case "NATURAL", "INNER", "LEFT", "RIGHT", "FULL", "JOIN":
			p.join(join)
		default:
			return left
		}
		p.wrap()
		left = join
	}
}

func (p *parser) join(join *Join) {
	join.Natural = p.accept("NATURAL")
	join.Kind = outerJoins[p.acceptAny("INNER", "LEFT", "RIGHT", "FULL")]
	if join.Kind != Inner {
		p.accept("OUTER")
	}
	p.expect("JOIN")
	join.Right = p.relation()
	switch {
	case join.Natural:
	case p.expectAny("ON", "USING") == "ON":
		join.On = p.joinCondition(join)
	default:
		join.Using = list(p, p.ident)
	}
}

// maxOuterOns is small, since the binder tries such a condition against each side of its join, which multiplies.
const maxOuterOns = 4

func (p *parser) joinCondition(join *Join) Expr {
	if table, named := join.Right.(*TableName); join.Kind != Inner || named && table.AsOf != nil {
		p.outerOns++
		if p.outerOns > maxOuterOns {
			panic(Errorf(join, "outer and temporal joins are nested more than %d deep in one another's ON; move a subquery to WITH", maxOuterOns))
		}
		defer func() { p.outerOns-- }()
	}
	return p.expr()
}

func (p *parser) relation() Relation {
	relation := p.plainRelation()
	p.refuse("MATCH_RECOGNIZE", "TABLESAMPLE", "PIVOT", "UNPIVOT")
	return relation
}

func (p *parser) plainRelation() Relation {
	pos := p.pos()
	lateral := p.accept("LATERAL")
	switch {
	case p.atQueryInParentheses():
		return &Derived{pos, p.queryInParentheses(), lateral, p.alias()}
	case p.accept("UNNEST ("):
		unnest := &Unnest{Pos: pos, Expr: p.expr()}
		if p.at(",") {
			panic(Unsupported(pos, "UNNEST of several collections"))
		}
		p.expect(")")
		unnest.Ordinality = p.accept("WITH ORDINALITY")
		unnest.Alias = p.alias()
		return unnest
	case p.accept("TABLE ("):
		window := p.windowTable()
		p.expect(")")
		window.Alias = p.alias()
		return window
	case p.atIdent() && p.ahead(1).key == "(":
		window := p.windowTable()
		window.Alias = p.alias()
		return window
	case lateral:
		panic(p.expected("a query in parentheses or UNNEST"))
	case p.accept("("):
		joins := p.from()
		p.expect(")")
		return joins
	}
	table := &TableName{Ident: p.tableIdent(), Options: p.hints()}
	if p.accept("FOR") {
		p.expect("SYSTEM_TIME AS OF")
		table.AsOf = p.expr()
	}
	table.Alias = p.alias()
	return table
}

func (p *parser) alias() Alias {
	alias := Alias{Name: p.aliasName()}
	if alias.Name.Name != "" {
		alias.Columns = p.columnNames()
	}
	return alias
}

func (p *parser) windowTable() *WindowTable {
	name := p.ident()
	window := &WindowTable{Pos: name.Pos, Function: strings.ToUpper(name.Name)}
	intervals, ok := windowIntervals[window.Function]
	if !ok {
		err := Unsupported(name, "the table function "+name.Name)
		err.Suggestion = Closest(name.Name, []string{"TUMBLE", "HOP", "CUMULATE", "SESSION", "UNNEST"})
		panic(err)
	}
	window.Intervals = make([]Expr, len(intervals))
	parameters := append([]string{"DATA", "TIMECOL"}, intervals...)
	given := make([]bool, len(parameters))
	p.expect("(")
	for i, more := 0, true; more; i, more = i+1, p.accept(",") {
		pos, place := p.pos(), p.argumentPlace(parameters, i)
		if place >= len(parameters) || given[place] {
			panic(Errorf(pos, "%s takes %s, each once", window.Function, strings.Join(parameters, ", ")))
		}
		given[place] = true
		p.windowArgument(window, place)
	}
	p.expectAny(")", ",")
	if missing := slices.Index(given, false); missing >= 0 {
		if parameters[missing] != "OFFSET" {
			panic(Errorf(name, "%s lacks its argument %s", window.Function, parameters[missing]))
		}
		window.Intervals = window.Intervals[:len(intervals)-1]
	}
	return window
}

// argumentPlace parses "NAME =>" if it comes next, and returns which parameter the i-th argument is for.
func (p *parser) argumentPlace(parameters []string, i int) int {
	if p.ahead(1).key != "=>" {
		return i
	}
	name := p.anyIdent()
	p.next()
	place := slices.Index(parameters, strings.ToUpper(name.Name))
	if place < 0 {
		panic(Unknown("argument", name, parameters))
	}
	return place
}

func (p *parser) windowArgument(window *WindowTable, place int) {
	switch place {
	case 0:
		p.windowInput(window)
	case 1:
		p.expect("DESCRIPTOR (")
		window.Time = p.ident()
		p.expect(")")
	default:
		window.Intervals[place-2] = p.expr()
	}
}

func (p *parser) windowInput(window *WindowTable) {
	if pos := p.pos(); p.accept("TABLE") && !p.at("(") {
		window.Input = &TableName{Ident: p.tableIdent(), Options: p.hints()}
	} else if p.at("(") {
		window.Input = &Derived{Pos: pos, Query: p.queryInParentheses()}
	} else {
		panic(p.expected("TABLE and a name, or a query in parentheses"))
	}
	if window.Function != "SESSION" || !p.accept("PARTITION BY") {
		return
	}
	window.PartitionBy = p.columnNames()
	if window.PartitionBy != nil {
		return
	}
	window.PartitionBy = []Ident{p.ident()}
	for !p.at(", DESCRIPTOR") && p.ahead(2).key != "=>" && p.accept(",") {
		window.PartitionBy = append(window.PartitionBy, p.ident())
	}
}
