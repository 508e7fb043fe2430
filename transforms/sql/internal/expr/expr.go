// Package expr is SQL's typed scalar expressions. It checks and coerces arguments by Flink's rules, folds
// constants, and compiles a tree to a closure over a row.
//
// An [Expr] is immutable, and only this package's functions make one. Errors carry no position: the
// binder knows it.
package expr

import (
	"maps"
	"slices"
	"strconv"
	"strings"

	"github.com/penstock-go/penstock/transforms/sql/row"
)

// The values of [Expr.Op] that are not the name of a function or an operator.
const (
	OpColumn  = "$column"
	OpLiteral = "$literal"
	OpSymbol  = "$symbol"
	OpField   = "$field"
	OpCast    = "CAST"
	OpTryCast = "TRY_CAST"
)

// Expr is a node of an expression.
type Expr struct {
	// Op is one of the constants above, or a name given to [Env.Call]. BETWEEN becomes AND, >= and <=.
	Op   string
	Type row.Type
	// Args include the casts that coercion added. Integers, strings, decimals or timestamps of different
	// widths are compared and added without one, so cast both sides to their [CommonType] to make keys of them.
	Args []*Expr
	// Index is the number of a column or a field, from 0.
	Index int
	// Value is that of a literal, or the text of a symbol.
	Value row.Value

	// link makes the node's closure from those of its Args.
	link linker
	// direct, if set, does the work of link and of Args that are a column and a column or a literal.
	direct   func(a, b *Expr) Eval
	volatile bool
	user     bool
	json     bool
}

// Eval computes an expression. It is safe for concurrent use, and does not keep the row.
type Eval func(row.Row) (row.Value, error)

type linker func(args []Eval) Eval

// Column reads a column of the row.
func Column(index int, t row.Type) *Expr { return &Expr{Op: OpColumn, Type: t, Index: index} }

// IsColumn reports whether e is a bare column.
func (e *Expr) IsColumn() bool { return e.Op == OpColumn }

// IsLiteral reports whether e is a constant. Every deterministic expression that reads no column is one, unless it fails.
func (e *Expr) IsLiteral() bool { return e.Op == OpLiteral }

// IsTrue reports whether e is the constant TRUE.
func (e *Expr) IsTrue() bool { return e.IsLiteral() && e.Type.Kind == row.Boolean && e.Value.Bool() }

// IsJSON reports whether e makes JSON text, which goes into other JSON as it is, without quotes.
func (e *Expr) IsJSON() bool { return e.json }

func (e *Expr) isConstant() bool { return e.Op == OpLiteral || e.Op == OpSymbol }

// Deterministic reports whether e always gives the same value for the same row. One that reads a clock or
// draws a random number does not, and so must not be computed for a row that can be deleted.
func (e *Expr) Deterministic() bool {
	return !e.volatile && !slices.ContainsFunc(e.Args, func(arg *Expr) bool { return !arg.Deterministic() })
}

// CallsUser reports whether e calls a function of the user's.
func (e *Expr) CallsUser() bool { return e.user || slices.ContainsFunc(e.Args, (*Expr).CallsUser) }

// Walk calls visit for e and all below it, parents first.
func (e *Expr) Walk(visit func(*Expr)) {
	visit(e)
	for _, arg := range e.Args {
		arg.Walk(visit)
	}
}

// Columns returns the columns that the expressions read, in order and each once.
func Columns(exprs ...*Expr) []int {
	read := map[int]bool{}
	for _, e := range exprs {
		e.Walk(func(node *Expr) {
			if node.IsColumn() {
				read[node.Index] = true
			}
		})
	}
	return slices.Sorted(maps.Keys(read))
}

// Replace returns e with each node, parents first, replaced by what with returns for it. For nil it goes on to
// the node's arguments. A replacement must have the node's type, but may differ in nullability. Constants are folded anew.
func (e *Expr) Replace(with func(*Expr) *Expr) *Expr {
	if replaced := with(e); replaced != nil {
		return replaced
	}
	if len(e.Args) == 0 {
		return e
	}
	out := *e
	out.Args = make([]*Expr, len(e.Args))
	for i, arg := range e.Args {
		out.Args[i] = arg.Replace(with)
		if arg.Type.NotNull && !out.Args[i].Type.NotNull {
			out.Type.NotNull = false
		}
	}
	return out.folded()
}

// Substitute is [Expr.Replace] that puts columns[i] for column i.
func (e *Expr) Substitute(columns []*Expr) *Expr {
	return e.Replace(func(node *Expr) *Expr {
		if node.IsColumn() {
			return columns[node.Index]
		}
		return nil
	})
}

// Remap returns e reading column to(i) wherever it read column i.
func (e *Expr) Remap(to func(int) int) *Expr {
	return e.Replace(func(node *Expr) *Expr {
		if node.IsColumn() {
			return Column(to(node.Index), node.Type)
		}
		return nil
	})
}

// folded leaves a call that fails as it is, since no row may ever reach it.
func (e *Expr) folded() *Expr {
	if e.Op == opAnd || e.Op == opOr {
		return connect(e.Op, e.Args)
	}
	if e.volatile || slices.ContainsFunc(e.Args, func(arg *Expr) bool { return !arg.isConstant() }) {
		return e
	}
	v, err := e.Compile()(nil)
	if err != nil {
		return e
	}
	literal := Literal(v, e.Type)
	literal.json = e.json
	return literal
}

// Compile returns the closure that computes e. A condition holds if its value's Bool is true.
func (e *Expr) Compile() Eval {
	switch index, value := e.Index, e.Value; {
	case e.IsColumn():
		return func(r row.Row) (row.Value, error) { return r[index], nil }
	case e.isConstant():
		return func(row.Row) (row.Value, error) { return value, nil }
	case e.direct != nil && e.Args[0].IsColumn() && (e.Args[1].IsColumn() || e.Args[1].IsLiteral() && !e.Args[1].Value.IsNull()):
		return e.direct(e.Args[0], e.Args[1])
	}
	return e.link(compileAll(e.Args))
}

func compileAll(exprs []*Expr) []Eval {
	evals := make([]Eval, len(exprs))
	for i, e := range exprs {
		evals[i] = e.Compile()
	}
	return evals
}

func appendAll(out row.Row, evals []Eval, in row.Row) (row.Row, error) {
	for _, eval := range evals {
		v, err := eval(in)
		if err != nil {
			return nil, err
		}
		out = append(out, v)
	}
	return out, nil
}

// String is canonical: in one [Env], two expressions with the same string compute the same. Columns are $0, $1 and so on.
func (e *Expr) String() string { return e.Format(nil) }

// Format is [Expr.String] with names for the columns that have one.
func (e *Expr) Format(names []string) string {
	var b strings.Builder
	e.write(&b, names)
	return b.String()
}

var infix = []string{opAnd, opOr, "=", "<>", "<", "<=", ">", ">=", "+", "-", "*", "/", "%", "||", "IS DISTINCT FROM"}

func (e *Expr) write(b *strings.Builder, names []string) {
	opening, separator, closing := e.Op+"(", ", ", ")"
	switch {
	case e.IsColumn() && e.Index < len(names):
		opening, closing = names[e.Index], ""
	case e.IsColumn():
		opening, closing = "$"+strconv.Itoa(e.Index), ""
	case e.IsLiteral() && e.json:
		opening = "JSON(" + literalText(e.Value, e.Type)
	case e.IsLiteral():
		opening, closing = literalText(e.Value, e.Type), ""
	case e.Op == OpSymbol:
		opening, closing = e.Value.Text(), ""
	case e.Op == OpField:
		opening, closing = "", "."+e.Args[0].Type.Fields[e.Index].Name
	case e.Op == OpCast || e.Op == OpTryCast || e.Op == OpNarrow:
		closing = " AS " + e.Type.WithNull(true).String() + ")"
	case len(e.Args) > 1 && slices.Contains(infix, e.Op):
		opening, separator = "(", " "+e.Op+" "
	}
	b.WriteString(opening)
	for i, arg := range e.Args {
		if i > 0 {
			b.WriteString(separator)
		}
		arg.write(b, names)
	}
	b.WriteString(closing)
}
