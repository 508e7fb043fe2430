package oracle

import (
	"fmt"
	"regexp"
	"strings"

	"pgregory.net/rapid"
)

// A generator draws queries whose columns are the BIGINTs x, y and z. Where the dialects differ, their
// text is «ours¦SQLite's».
type generator struct {
	*rapid.T
	tables  []string
	aliases int
}

var choice = regexp.MustCompile(`«([^«¦»]*)¦([^«¦»]*)»`)

// dialect takes "$1" for ours and "$2" for SQLite's.
func dialect(query, side string) string {
	for strings.Contains(query, "«") {
		query = choice.ReplaceAllString(query, side)
	}
	return query
}

// intn is uniform, where rapid's own draws favour the ends of a range, and still shrinks toward 0.
func (g *generator) intn(n int) int {
	bits := 0
	for range 8 {
		if bits *= 2; rapid.Bool().Draw(g.T, "bit") {
			bits++
		}
	}
	return bits % n
}

func (g *generator) pick(options ...string) string { return options[g.intn(len(options))] }

func (g *generator) alias() string {
	g.aliases++
	return fmt.Sprint("t", g.aliases)
}

var hole = regexp.MustCompile(`\{\w+}`)

// fill draws one of the templates, and fills each hole with what part returns for its name.
func (g *generator) fill(part func(name string) string, templates ...string) string {
	return hole.ReplaceAllStringFunc(g.pick(templates...), func(name string) string { return part(strings.Trim(name, "{}")) })
}

// scope draws the parts of expressions over the columns of some tables.
type scope struct {
	*generator
	tables []string
	depth  int
}

func (s scope) part(name string) string {
	s.depth--
	switch name {
	case "column":
		return s.pick(s.tables...) + "." + s.pick("x", "y", "z")
	case "n":
		return s.pick("0", "1", "2", "3")
	case "op":
		return s.pick("=", "<", ">=", "<>", ">", "<=")
	case "value":
		if s.depth < 0 {
			return s.part("column")
		}
		return s.fill(s.part, "{column}", "{column}", "{column}", "{column}", "{column}", "CAST({n} AS BIGINT)", "({value} + {value})",
			"({value} - {n})", "({value} / 2)", "COALESCE({column}, {value})", "NULLIF({column}, {n})",
			"CASE WHEN {test} THEN {value} ELSE {value} END", "CASE WHEN {test} THEN CAST(1 AS BIGINT) END", "CAST({other} AS BIGINT)")
	case "other":
		return s.fill(s.part, "CAST({column} AS INT)", "CAST({column} AS DECIMAL(4, 1))", "({column} * 1e0)", "({column} * 1.50)")
	case "test":
		if s.depth < 0 {
			return s.fill(s.part, "{column} {op} {n}", "{column} {op} {column}")
		}
		return s.fill(s.part, "{value} {op} {n}", "{value} {op} {value}", "{column} IS NULL", "{column} IS NOT NULL", "({test} AND {test})",
			"({test} OR {test})", "({test} OR {test})", "NOT ({test})", "{column} IN ({n}, {n})", "{column} BETWEEN 1 AND {value}",
			"{column} IS DISTINCT FROM {column}", "({test}) IS NOT TRUE", "{other} {op} {column}", "{n} {op} {n}", "{column} NOT IN ({n}, NULL)")
	case "aggregate":
		filter := s.fill(s.part, "", "", "", " FILTER (WHERE {test})")
		return s.fill(s.part, "COUNT(*)", "COUNT({value})", "SUM({value})", "MIN({value})", "MAX({value})",
			"COUNT(DISTINCT {column})", "SUM(DISTINCT {column})") + filter
	}
	panic("no such hole: " + name)
}

func (g *generator) over(tables ...string) scope { return scope{g, tables, 2} }

func (s scope) text(templates ...string) string { return s.fill(s.part, templates...) }

func (s scope) selection() string {
	return s.text("SELECT {column} AS x, {column} AS y, {column} AS z", "SELECT {column} AS x, {value} AS y, {value} AS z")
}

func (s scope) where() string { return s.text("", "", " WHERE {test}") }

// from returns a table or a subquery with an alias, and the scope of that.
func (g *generator) from(depth int) (string, scope) {
	alias := g.alias()
	if depth <= 0 || g.intn(4) == 0 {
		return g.pick(g.tables...) + " AS " + alias, g.over(alias)
	}
	return "(" + g.query(depth-1) + ") AS " + alias, g.over(alias)
}

func (g *generator) query(depth int) string {
	forms := []func(int) string{g.projection, g.join, g.join, g.grouping, g.grouping, g.groupingSets, g.setOperation, g.subquery, g.subquery, g.ranking, g.shared, g.unnesting, g.framing}
	if depth < 0 {
		return g.projection(depth)
	}
	return forms[g.intn(len(forms))](depth)
}

// shared reads one subquery in several places.
func (g *generator) shared(depth int) string {
	name, body, tables := g.alias(), g.query(depth-1), g.tables
	defer func() { g.tables = tables }()
	g.tables = []string{name, name, name, g.pick(tables...), "(«SELECT * FROM (VALUES (1, 2, 3), (2, NULL, 0)) AS v (x, y, z) UNION ALL ¦SELECT 1 AS x, 2 AS y, 3 AS z UNION ALL SELECT 2, NULL, 0 UNION ALL »SELECT * FROM " + name + ")"}
	return "WITH " + name + " AS (" + body + ") " + g.pick(g.join(depth-1), g.subquery(depth-1), g.setOperation(depth-1))
}

func (g *generator) unnesting(depth int) string {
	from, s := g.from(depth)
	first, second, u := s.part("value"), s.part("column"), g.alias()
	rest := s.text(" AS x, {column} AS y, {column} AS z FROM ") + from
	return "SELECT * FROM («SELECT " + u + ".item" + rest + " CROSS JOIN UNNEST(ARRAY[" + first + ", " + second + "]) AS " + u + " (item)" +
		"¦SELECT " + first + rest + " UNION ALL SELECT " + second + rest + "») AS " + u + g.over(u).where()
}

func (g *generator) projection(depth int) string {
	from, s := g.from(depth)
	return strings.Replace(s.selection(), "SELECT", g.pick("SELECT", "SELECT DISTINCT"), 1) + " FROM " + from + s.where()
}

func (g *generator) join(depth int) string {
	from, left := g.from(depth)
	for range 1 + g.intn(5)/4 {
		next, right := g.from(depth - 1)
		both := g.over(append(left.tables, right.tables...)...)
		equal := func() string { return left.part("column") + " = " + right.part("column") }
		on := g.pick(equal(), equal(), equal()+" AND "+equal(), equal()+" AND "+both.part("test"), equal()+" AND "+right.part("test"),
			left.part("other")+" = "+right.part("other"), equal()+" AND "+left.part("test"),
			left.part("value")+" IS NOT DISTINCT FROM "+right.part("value"), both.part("test"))
		from, left = from+g.pick(" JOIN ", " LEFT JOIN ", " LEFT JOIN ", " RIGHT JOIN ", " FULL JOIN ")+next+" ON "+on, both
	}
	return left.selection() + " FROM " + from + left.where()
}

func (g *generator) grouping(depth int) string {
	from, s := g.from(depth)
	from = " FROM " + from + s.where()
	first, second, having := s.text("{column}", "{column}", "({column} / 2)"), s.part("column"), s.text("", "", " HAVING {aggregate} {op} {n}")
	argument := s.part("value")
	last := g.pick(s.part("aggregate"), s.part("aggregate"), s.text("{aggregate} - {aggregate}"), "«AVG("+argument+")¦CAST(AVG("+argument+") AS INT)»") + " AS z"
	return g.pick(
		s.text("SELECT "+first+" AS x, {aggregate} AS y, ")+last+from+" GROUP BY "+first+having,
		"SELECT "+first+" AS x, "+second+" AS y, "+last+from+" GROUP BY "+first+", "+second+having,
		"SELECT "+last[:len(last)-1]+"x, "+s.part("aggregate")+" AS y, COUNT(*) AS z"+from+" GROUP BY "+first,
		s.text("SELECT {aggregate} AS x, {aggregate} AS y, ")+last+from+having)
}

// groupingSets has no grand total for no rows, as in Flink.
func (g *generator) groupingSets(depth int) string {
	from, s := g.from(depth)
	t, result := s.tables[0], s.part("aggregate")
	set := func(x, y, grouping, by string) string {
		return fmt.Sprintf("SELECT %s AS x, %s AS y, %s * 2 + %s AS z FROM %s%s", x, y, result, grouping, from, by)
	}
	x, y := t+".x", t+".y"
	sets := []string{set(x, y, "0", " GROUP BY "+x+", "+y), set(x, "NULL", "1", " GROUP BY "+x), set("NULL", "NULL", "1", " GROUP BY NULL"), set("NULL", y, "0", " GROUP BY "+y)}
	kind := g.intn(3)
	by := []string{"GROUPING SETS ((" + x + ", " + y + "), (" + x + "))", "ROLLUP (" + x + ", " + y + ")", "CUBE (" + x + ", " + y + ")"}[kind]
	return "«" + set(x, y, "GROUPING("+y+")", " GROUP BY "+by) + "¦" + strings.Join(sets[:2+kind], " UNION ALL ") + "»"
}

func (g *generator) setOperation(depth int) string {
	left, _ := g.from(depth)
	right, _ := g.from(depth)
	columns := g.pick("x, y, z", "x, x AS y, y AS z", "x, x AS y, x AS z")
	left, right = "SELECT "+columns+" FROM "+left, "SELECT "+columns+" FROM "+right
	if g.intn(3) > 0 {
		return left + g.pick(" UNION ALL ", " UNION ", " EXCEPT ", " INTERSECT ") + right
	}
	// SQLite lacks the ALL forms, but numbered copies are all different.
	op := g.pick(" EXCEPT ", " INTERSECT ")
	numbered := func(side string) string {
		return "SELECT *, ROW_NUMBER() OVER (PARTITION BY x, y, z) FROM (" + side + ")"
	}
	return "«" + left + op + "ALL " + right + "¦SELECT x, y, z FROM (" + numbered(left) + op + numbered(right) + ")»"
}

func (g *generator) subquery(depth int) string {
	from, outer := g.from(depth)
	innerFrom, inner := g.from(depth - 1)
	both, equal := g.over(outer.tables[0], inner.tables[0]), inner.part("column")+" = "+outer.part("column")
	rest := " FROM " + innerFrom + g.pick("", " WHERE "+inner.part("test"), " WHERE "+equal, " WHERE "+equal+" AND "+inner.part("test"),
		" WHERE "+equal+" AND "+both.part("test")) + ")"
	scalar := "(SELECT " + inner.text("COUNT(*)", "SUM({column})", "MAX({column})", "COUNT({column}) + 1") + rest
	if g.intn(5) == 0 {
		// The correlation reaches through a further level, or past a LIMIT.
		deepFrom, deep := g.from(0)
		all := g.over(outer.tables[0], inner.tables[0], deep.tables[0])
		scalar = g.pick(
			"(SELECT COUNT(*) FROM "+innerFrom+" WHERE "+g.pick("", "NOT ")+"EXISTS (SELECT 1 FROM "+deepFrom+" WHERE "+all.part("test")+"))",
			"(SELECT COUNT(*) FROM "+innerFrom+g.joinKind()+deepFrom+" ON "+g.over(inner.tables[0], deep.tables[0]).part("test")+" WHERE "+all.part("test")+")",
			"(SELECT "+inner.part("column")+" AS v"+strings.TrimSuffix(rest, ")")+" ORDER BY v DESC LIMIT 1)")
	}
	left, right, op := outer.part("column"), inner.part("column"), outer.part("op")
	test := g.pick("EXISTS (SELECT *"+rest, "NOT EXISTS (SELECT 1"+rest, left+" IN (SELECT "+right+rest, left+" NOT IN (SELECT "+right+rest,
		outer.text("({column}, {column}) ")+g.pick("IN", "NOT IN")+inner.text(" (SELECT {column}, {column}")+rest, left+" "+op+" "+scalar,
		"«"+left+" "+op+" ANY (SELECT "+right+rest+"¦1 IN (SELECT "+left+" "+op+" "+right+rest+"»",
		"«"+left+" "+op+" ALL (SELECT "+right+rest+"¦0 NOT IN (SELECT "+left+" "+op+" "+right+rest+"»")
	some := outer.text("SELECT {column} AS x, {column} AS y, ")
	return g.pick(
		outer.selection()+" FROM "+from+" WHERE "+test,
		outer.selection()+" FROM "+from+" WHERE "+test+outer.text(" AND {test}", " OR {test}"),
		some+scalar+" AS z FROM "+from,
		some+"CAST(CASE WHEN "+test+" THEN 1 WHEN NOT ("+test+") THEN 0 END AS BIGINT) AS z FROM "+from)
}

// framing counts rows only in an order by every column, so that ties are between equal rows.
func (g *generator) framing(depth int) string {
	from, s := g.from(depth)
	over := " OVER (" + s.text("", "PARTITION BY {column} ")
	call := s.text("SUM({column})", "MIN({column})", "MAX({value})", "COUNT({column})")
	whole := over + strings.ReplaceAll("ORDER BY t.y"+g.pick("", " DESC")+", t.z, t.x", "t.", s.tables[0]+".")
	byValue := over + s.text("ORDER BY {column}", "ORDER BY {column} DESC", "ORDER BY {column} NULLS LAST")
	return "SELECT x, y, CAST(" + g.pick(
		call+over+")", call+byValue+")", g.pick("RANK()", "DENSE_RANK()")+byValue+")",
		call+byValue+s.text(" RANGE BETWEEN {n} PRECEDING AND {n} FOLLOWING)", " RANGE BETWEEN CURRENT ROW AND UNBOUNDED FOLLOWING)"),
		call+whole+s.text(" ROWS BETWEEN {n} PRECEDING AND {n} FOLLOWING)", " ROWS BETWEEN 3 PRECEDING AND 1 PRECEDING)"),
		s.text("LAG({column}, {n})", "LEAD({column}, {n}, 7)", "NTILE(3)", "ROW_NUMBER()")+whole+")") + " AS BIGINT) AS z FROM " + from + s.where()
}

// ranking orders by every column, so that ties are between equal rows.
func (g *generator) ranking(depth int) string {
	from, s := g.from(depth)
	order := g.fill(func(string) string { return g.pick("", " DESC", " NULLS LAST", " DESC NULLS FIRST") }, " ORDER BY y{way}, z{way}, x{way}", " ORDER BY z{way}, x{way}, y{way}")
	if g.intn(3) == 0 {
		return "SELECT * FROM (SELECT * FROM " + from + order + s.text(" LIMIT {n}", " LIMIT 2 OFFSET {n}") + ") AS " + g.alias()
	}
	rank := g.pick("ROW_NUMBER", "ROW_NUMBER", "ROW_NUMBER", "RANK", "DENSE_RANK") + "() OVER (" + g.pick("", "PARTITION BY x", "PARTITION BY x, z") + order + ")"
	return "SELECT " + g.pick("x, y, z", "x, y, place AS z") + " FROM (SELECT *, " + rank + " AS place FROM " + from + ") AS " + g.alias() +
		" WHERE " + g.pick("place = 1", "place <= 2", "place < 4", "place = 2", "place BETWEEN 2 AND 3", "place <= 2 AND y > 0")
}
