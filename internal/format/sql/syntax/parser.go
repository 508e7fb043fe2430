package syntax

import (
	"fmt"
	"slices"
	"strconv"
	"strings"
)

const (
	// MaxDepth is how deep a tree may be. Each link of a chain of operators,
	// joins or unions is a level, except those of AND and OR.
	MaxDepth = 1000
	// MaxSize is how long a script may be, in bytes.
	MaxSize = 4 << 20
)

// Parse parses the statements of a script. Its error is an [*Error].
func Parse(source *Source) ([]Statement, error) { return parse(source, (*parser).statements) }

// ParseExpr reads a text that is one expression.
func ParseExpr(source *Source) (Expr, error) {
	return parse(source, func(p *parser) Expr {
		e := p.expr()
		if p.peek().kind != endToken {
			panic(p.expected("the end of the expression"))
		}
		return e
	})
}

func parse[T any](source *Source, rule func(*parser) T) (parsed T, err error) {
	tokens, err := tokenize(source)
	if err != nil {
		return parsed, err
	}
	defer func() {
		switch failure := recover().(type) {
		case nil:
		case *Error:
			err = failure
		default:
			panic(failure)
		}
	}()
	return rule(&parser{source: source, tokens: tokens}), nil
}

func (p *parser) statements() (statements []Statement) {
	for p.peek().kind != endToken {
		if p.accept(";") {
			continue
		}
		statements = append(statements, p.statement())
		if p.peek().kind != endToken && !p.at(";") {
			panic(p.expected("the end of the statement", clauseWords...))
		}
	}
	return statements
}

// parser descends recursively, and gives up by panicking with an *Error.
type parser struct {
	source *Source
	tokens []token
	index  int

	depth      int // levels above the node being parsed
	height     int // levels below it, so far
	repeated   int // tokens that the tree holds more than once
	outerOns   int // conditions of outer or temporal joins around the node being parsed
	parameters int
	windowUses []windowUse // in the SELECT being parsed
}

var clauseWords = strings.Fields("FROM WHERE GROUP HAVING ORDER LIMIT UNION INTERSECT EXCEPT JOIN WITH")

// reserved words are names only in backticks. Flink reserves many more.
var reserved = setOf(`ALL AND AS BETWEEN BY CASE CREATE CROSS DISTINCT ELSE END EXCEPT EXISTS FALSE FETCH FOR FROM FULL
	GROUP HAVING IN INNER INSERT INTERSECT INTO IS JOIN LATERAL LEFT LIKE LIMIT MATCH_RECOGNIZE MINUS NATURAL NOT NULL OFFSET
	ON OR ORDER OUTER OVER PIVOT QUALIFY RIGHT SELECT TABLE TABLESAMPLE THEN TRUE UNION UNPIVOT USING VALUES WHEN WHERE WINDOW WITH`)

func setOf(words string) map[string]bool {
	set := map[string]bool{}
	for word := range strings.FieldsSeq(words) {
		set[word] = true
	}
	return set
}

func (p *parser) peek() token { return p.ahead(0) }

func (p *parser) ahead(n int) token { return p.tokens[min(p.index+n, len(p.tokens)-1)] }

func (p *parser) pos() Pos { return Pos{p.source, p.peek().offset} }

func (p *parser) next() token {
	t := p.peek()
	p.index++
	return t
}

// at reports whether the keywords and symbols of phrase, parted by spaces, come next.
func (p *parser) at(phrase string) bool {
	for i := 0; phrase != ""; i++ {
		var key string
		key, phrase, _ = strings.Cut(phrase, " ")
		if p.ahead(i).key != key {
			return false
		}
	}
	return true
}

func (p *parser) accept(phrase string) bool {
	if !p.at(phrase) {
		return false
	}
	p.index += 1 + strings.Count(phrase, " ")
	return true
}

// acceptAny takes the first of the phrases that comes next, and returns it or "".
func (p *parser) acceptAny(phrases ...string) string {
	if i := slices.IndexFunc(phrases, p.accept); i >= 0 {
		return phrases[i]
	}
	return ""
}

func (p *parser) expect(phrase string) {
	for key := range strings.SplitSeq(phrase, " ") {
		p.expectAny(key)
	}
}

func (p *parser) expectAny(phrases ...string) string {
	phrase := p.acceptAny(phrases...)
	if phrase == "" {
		panic(p.expected(`"`+strings.Join(phrases, `" or "`)+`"`, phrases...))
	}
	return phrase
}

// refuse fails if one of the phrases comes next.
func (p *parser) refuse(phrases ...string) {
	if i := slices.IndexFunc(phrases, p.at); i >= 0 {
		panic(Unsupported(p.pos(), phrases[i]))
	}
}

// expected is the error for a token that does not belong. It suggests one of keywords.
func (p *parser) expected(what string, keywords ...string) *Error {
	t := p.peek()
	found := fmt.Sprintf("%.40q", t.text)
	if t.kind == endToken {
		found = "the end of the script"
	}
	err := Errorf(p.pos(), "expected %s, found %s", what, found)
	if t.kind == wordToken && !reserved[t.key] {
		err.Suggestion = Closest(t.key, keywords)
	}
	// A misspelt keyword is often taken for an alias, so that the next token is the one to fail.
	if before := p.tokens[min(max(p.index-1, 0), len(p.tokens)-1)]; err.Suggestion == "" && before.kind == wordToken && !reserved[before.key] {
		err.Suggestion = Closest(before.key, keywords)
	}
	return err
}

// descend enters a level of the tree, and returns the function that leaves it.
func (p *parser) descend() (leave func()) {
	siblings := p.height
	p.depth, p.height = p.depth+1, 0
	p.checkDepth()
	return func() { p.depth, p.height = p.depth-1, max(siblings, p.height+1) }
}

// wrap notes that what this level has parsed becomes the child of a new node.
func (p *parser) wrap() {
	p.height++
	p.checkDepth()
}

func (p *parser) checkDepth() {
	if p.depth+p.height > MaxDepth {
		panic(tooDeep(p.pos()))
	}
}

func tooDeep(at Pos) *Error {
	return Errorf(at, "the statement is nested more than %d levels deep", MaxDepth)
}

// size is how many tokens the tree stands for so far.
func (p *parser) size() int { return p.index + p.repeated }

// repeat notes that the tree holds some tokens again. Nested repeats would
// otherwise make a short script exponentially long for whoever walks the tree.
func (p *parser) repeat(at Pos, tokens int) {
	p.repeated += tokens
	if p.repeated > MaxSize {
		panic(Errorf(at, "the statement is too large once this is written out"))
	}
}

// commas parses one or more items with commas between them.
func commas[T any](p *parser, item func() T) []T {
	items := []T{item()}
	for p.accept(",") {
		items = append(items, item())
	}
	return items
}

// list parses one or more items in parentheses.
func list[T any](p *parser, item func() T) []T {
	p.expect("(")
	items := commas(p, item)
	p.expectAny(")", ",")
	return items
}

func (p *parser) atIdent() bool {
	t := p.peek()
	return t.kind == quotedToken || t.kind == wordToken && !reserved[t.key]
}

func (p *parser) ident() Ident {
	if t := p.peek(); reserved[t.key] {
		panic(Errorf(p.pos(), "expected a name, found the keyword %s; as a name, write it `%s`", t.key, t.text))
	}
	return p.anyIdent()
}

// anyIdent takes a name where even a reserved word is one.
func (p *parser) anyIdent() Ident {
	if kind := p.peek().kind; kind != wordToken && kind != quotedToken {
		panic(p.expected("a name"))
	}
	pos := p.pos()
	return Ident{pos, p.next().text}
}

// columnNames parses a list of names in parentheses, if one comes next.
func (p *parser) columnNames() []Ident {
	if !p.at("(") || p.atQueryInParentheses() {
		return nil
	}
	return list(p, p.ident)
}

func (p *parser) tableIdent() Ident {
	name := p.ident()
	for _, implied := range []string{"default_catalog", "default_database"} {
		if name.Name == implied && p.accept(".") {
			name = p.ident()
		}
	}
	if p.at(".") {
		panic(Unsupported(name, fmt.Sprintf("a catalog or database (%q)", name.Name)))
	}
	return name
}

// text parses a string literal, which may be continued by others.
func (p *parser) text() string {
	if p.peek().kind != stringToken {
		panic(p.expected("a string in single quotes"))
	}
	var text strings.Builder
	text.WriteString(p.next().text)
	for p.peek().kind == stringToken && p.startsLine() {
		text.WriteString(p.next().text)
	}
	return text.String()
}

func (p *parser) startsLine() bool {
	before := strings.TrimRight(p.source.Text[:p.peek().offset], " \t")
	return strings.HasSuffix(before, "\n") || strings.HasSuffix(before, "\r")
}

func (p *parser) integer() int {
	n, err := strconv.ParseInt(p.peek().text, 10, 32)
	if err != nil || p.peek().kind != numberToken {
		panic(p.expected("a whole number below 2147483648"))
	}
	p.next()
	return int(n)
}
