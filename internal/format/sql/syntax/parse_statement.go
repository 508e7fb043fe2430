package syntax

import "strings"

var (
	statementWords    = strings.Fields("SELECT INSERT CREATE DROP SET RESET EXPLAIN SHOW DESCRIBE WITH VALUES EXECUTE BEGIN")
	refusedStatements = setOf("ADD ALTER ANALYZE CALL COMMIT COMPILE DELETE LOAD MERGE REMOVE REPLACE ROLLBACK STOP TRUNCATE UNLOAD UPDATE UPSERT USE")
)

func (p *parser) statement() Statement {
	pos := p.pos()
	switch key := p.peek().key; {
	case refusedStatements[key]:
		panic(Unsupported(pos, key))
	case p.accept("CREATE"):
		return p.create(pos)
	case p.accept("DROP"):
		view := p.objectKind("DROP") == "VIEW"
		ifExists := p.accept("IF EXISTS")
		return &Drop{Pos: pos, View: view, IfExists: ifExists, Name: p.tableIdent()}
	case p.accept("SET"):
		return p.set(pos)
	case p.accept("RESET"):
		return &Reset{pos, p.setting(";")}
	case p.accept("EXPLAIN"):
		p.refuse("ESTIMATED_COST", "CHANGELOG_MODE", "JSON_EXECUTION_PLAN", "PLAN_ADVICE", "CREATE")
		p.accept("PLAN FOR")
		return &Explain{pos, p.job()}
	case p.accept("SHOW"):
		if p.peek().kind == wordToken && !p.at("TABLES") && !p.at("VIEWS") {
			panic(Unsupported(pos, "SHOW "+p.peek().key))
		}
		return &Show{pos, p.expectAny("TABLES", "VIEWS") == "VIEWS"}
	case p.acceptAny("DESCRIBE", "DESC") != "":
		return &Describe{pos, p.tableIdent()}
	}
	return p.job()
}

// job parses a statement that runs: a query, an INSERT or a set of them.
func (p *parser) job() Statement {
	pos := p.pos()
	p.refuse("EXECUTE PLAN")
	p.accept("EXECUTE")
	switch {
	case p.acceptAny("STATEMENT SET BEGIN", "BEGIN STATEMENT SET ;") != "":
		set := &StatementSet{Pos: pos}
		for len(set.Inserts) == 0 || !p.accept("END") {
			if !p.at("INSERT") {
				panic(p.expected("INSERT or, after one, END", "INSERT", "END"))
			}
			set.Inserts = append(set.Inserts, p.insert())
			p.expect(";")
		}
		return set
	case p.at("INSERT"):
		return p.insert()
	case p.at("(") || p.startsQuery(p.index):
		return p.query()
	}
	panic(p.expected("a statement", statementWords...))
}

func (p *parser) insert() *Insert {
	insert := &Insert{Pos: p.pos()}
	p.refuse("INSERT OVERWRITE")
	p.expect("INSERT INTO")
	insert.Table = p.tableIdent()
	insert.Options = p.hints()
	if p.accept("PARTITION") {
		insert.Partition = list(p, p.partitionValue)
	}
	insert.Columns = p.columnNames()
	insert.Query = p.query()
	p.refuse("ON CONFLICT")
	return insert
}

func (p *parser) partitionValue() PartitionValue {
	value := PartitionValue{Column: p.ident()}
	if p.accept("=") {
		value.Value = p.expr()
	}
	return value
}

func (p *parser) set(pos Pos) *Set {
	keyPos := p.pos()
	key := p.setting("=")
	if key == "" {
		panic(Unsupported(pos, "SET without a key"))
	}
	p.expect("=")
	return &Set{Option{keyPos, key, p.setting(";")}}
}

// setting parses a key or value of SET: a string or, as Flink's client allows, the bare text up to end.
func (p *parser) setting(end string) string {
	if p.peek().kind == stringToken {
		return p.text()
	}
	start := p.peek().offset
	for !p.at(end) && !p.at(";") && p.peek().kind != endToken {
		p.next()
	}
	return strings.TrimSpace(p.source.Text[start:p.peek().offset])
}

func (p *parser) option() Option {
	option := Option{Pos: p.pos(), Key: p.text()}
	p.expect("=")
	option.Value = p.text()
	return option
}

// hints parses /*+ OPTIONS(...) */ if it comes next, and refuses any other hint.
func (p *parser) hints() []Option {
	if !p.accept("/*+") {
		return nil
	}
	var options []Option
	for more := true; more; more = p.accept(",") {
		if name := p.anyIdent(); !strings.EqualFold(name.Name, "OPTIONS") {
			panic(Unsupported(name, "the hint "+name.Name))
		}
		options = append(options, list(p, p.option)...)
	}
	p.expect("*/")
	return options
}
