package syntax

// Expr is one of *Literal, *Interval, *Parameter, *Name, *Star, *Field, *Call,
// *Case, *Cast, *Subquery and *Grouping. No tree is deeper than [MaxDepth], so
// it is safe to recurse.
type Expr interface {
	Node
	expr()
}

// LiteralKind says how to read the text of a [Literal].
type LiteralKind int

// The kinds of literal.
const (
	Null      LiteralKind = iota // NULL, or UNKNOWN
	Boolean                      // "TRUE" or "FALSE"
	Number                       // as written, with a minus sign if one stood before it: 1, -1.50, .5, 1e3
	String                       // with quotes and escapes resolved
	Binary                       // x'..', decoded
	Date                         // DATE '...'; the text is not checked
	Time                         // TIME '...'
	Timestamp                    // TIMESTAMP '...'
	// Symbol is a keyword among a call's arguments, in upper case: a time unit, BOTH, NULL ON NULL.
	Symbol
)

// Literal is a constant.
type Literal struct {
	Pos
	Kind LiteralKind
	Text string
}

// Interval is INTERVAL '...' unit [TO unit], worked out by the parser.
type Interval struct {
	Pos
	Months bool  // whether Value counts months (YEAR, QUARTER, MONTH) rather than milliseconds
	Value  int64 // may be negative
}

// Parameter is a question mark. Index counts them from 0, through the whole script.
type Parameter struct {
	Pos
	Index int
}

// Name is a, t.a or t.a.field...: the binder decides which part is what.
//
// CURRENT_DATE, CURRENT_TIME, CURRENT_TIMESTAMP, LOCALTIME and LOCALTIMESTAMP
// are calls without arguments, not names.
type Name struct {
	Pos
	Parts []Ident
}

// Star is * or t.*, as a [SelectItem] or, by mistake, as the one argument of a call. COUNT(*) is a call without arguments.
type Star struct {
	Pos
	Qualifier []Ident
}

// Field selects a field of something that is not a name, as in items[1].sku.
type Field struct {
	Pos
	Of   Expr
	Name Ident
}

// Call applies a function or an operator. Name is in upper case. The operators are
//
//	OR AND                        two or more arguments
//	NOT
//	= <> < <= > >= + - * / % ||   != is <>; "-" with one argument negates
//	IS NULL, IS TRUE, IS FALSE    IS UNKNOWN is IS NULL
//	IS DISTINCT FROM
//	IS JSON                       x, and the Symbol VALUE, OBJECT, ARRAY or SCALAR
//	BETWEEN, BETWEEN SYMMETRIC    x, low, high
//	IN                            x, then the list
//	LIKE, SIMILAR                 x, pattern [, escape]
//	OVERLAPS                      start, end, start, end
//	ITEM                          x[i]
//	ROW, ARRAY, MAP               ROW(a, b) or (a, b); ARRAY[a, b]; MAP[k, v, ...]
//
// Every negated form (IS NOT NULL, NOT IN, NOT LIKE, IS NOT TRUE ...) is NOT
// around the plain one. Functions with keywords among their arguments become
//
//	EXTRACT(unit, x)   FLOOR(x, unit)   CEIL(x, unit)   (CEILING is CEIL)
//	TIMESTAMPADD(unit, n, x)   TIMESTAMPDIFF(unit, a, b)
//	SUBSTRING(s, from [, length])   POSITION(needle, s [, from])
//	OVERLAY(s, replacement, from [, length])
//	TRIM(BOTH | LEADING | TRAILING, characters, s)     always three arguments
//	JSON_EXISTS(s, path, TRUE | FALSE | UNKNOWN | ERROR)
//	JSON_VALUE(s, path, onEmpty, onError)   each the Symbol NULL or ERROR, or else the DEFAULT expression
//	JSON_QUERY(s, path, WITHOUT | CONDITIONAL | UNCONDITIONAL, onEmpty, onError)
//	                                        each NULL, ERROR, EMPTY ARRAY or EMPTY OBJECT
//	JSON_OBJECT(onNull, key, value, ...)   JSON_OBJECTAGG(onNull, key, value)
//	JSON_ARRAY(onNull, value, ...)         JSON_ARRAYAGG(onNull, value)      onNull is NULL or ABSENT
//
// where units and other keywords are Symbol literals, with defaults filled in.
// Units are singular: YEAR, DAY, DOW, EPOCH and so on.
type Call struct {
	Pos
	Name      string
	Args      []Expr
	Distinct  bool
	Filter    Expr    // FILTER (WHERE ...), or nil
	Over      *Window // or nil
	Returning *Type   // of JSON_VALUE and JSON_QUERY, or nil
}

// Window is what follows OVER. Calls that name the same window get equal copies.
type Window struct {
	Pos
	PartitionBy []Expr
	OrderBy     []Order
	Frame       *Frame // or nil
}

// Frame is ROWS or RANGE BETWEEN Start AND End. Without BETWEEN, End is the current row.
type Frame struct {
	Pos
	Rows       bool
	Start, End Bound
}

// Bound is one end of a [Frame].
type Bound struct {
	Kind   BoundKind
	Offset Expr // for Preceding and Following
}

// BoundKind says where a [Bound] lies.
type BoundKind int

// The kinds of bound, in order.
const (
	UnboundedPreceding BoundKind = iota
	Preceding
	CurrentRow
	Following
	UnboundedFollowing
)

// Case is CASE [Operand] WHEN ... THEN ... [ELSE Else] END. WHEN a, b THEN r is two Whens.
type Case struct {
	Pos
	Operand Expr // or nil
	Whens   []When
	Else    Expr // or nil
}

// When is one branch of a [Case].
type When struct{ If, Then Expr }

// Cast is CAST or TRY_CAST.
type Cast struct {
	Pos
	Expr Expr
	Type *Type
	Try  bool
}

// SubqueryKind says how a [Subquery] becomes a value.
type SubqueryKind int

// x = ANY (query) is parsed as In, and x <> ALL (query) as NOT around In.
const (
	Scalar SubqueryKind = iota // (query)
	Exists                     // EXISTS (query)
	In                         // Left IN (query)
	Any                        // Left Op ANY (query), or SOME
	All                        // Left Op ALL (query)
)

// Subquery is a query in an expression.
type Subquery struct {
	Pos
	Kind  SubqueryKind
	Left  []Expr // several for (a, b) IN (query)
	Op    string // a comparison, for Any and All
	Query *Query
}

// Grouping is ROLLUP, CUBE, GROUPING SETS or a list in parentheses, and appears
// only directly in GROUP BY. The parser has spelt out the sets it stands for:
// ROLLUP (a, b) is {{a, b}, {a}, {}}, (a, b) is {{a, b}} and () is {{}}.
// The sets of a whole GROUP BY are the cross product of those of its items.
type Grouping struct {
	Pos
	Sets [][]Expr
}

func (*Literal) expr()   {}
func (*Interval) expr()  {}
func (*Parameter) expr() {}
func (*Name) expr()      {}
func (*Star) expr()      {}
func (*Field) expr()     {}
func (*Call) expr()      {}
func (*Case) expr()      {}
func (*Cast) expr()      {}
func (*Subquery) expr()  {}
func (*Grouping) expr()  {}
