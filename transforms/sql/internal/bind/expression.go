package bind

import (
	"errors"
	"maps"
	"slices"

	"github.com/penstock-go/penstock/internal/format/sql/syntax"
	"github.com/penstock-go/penstock/transforms/sql/internal/agg"
	"github.com/penstock-go/penstock/transforms/sql/internal/expr"
	"github.com/penstock-go/penstock/transforms/sql/internal/plan"
	"github.com/penstock-go/penstock/transforms/sql/row"
)

// block binds the expressions of one SELECT, or of some other clause that reads one relation.
//
// An expression is bound in two steps. bind checks it against the columns of FROM, and puts a placeholder for each
// aggregate, window function and subquery. settle adds the operators that compute those to the block's node.
type block struct {
	*Binder
	scope *scope
	// node only ever gains columns at its end, except when it is grouped.
	node     *plan.Node
	deferred []*deferred
	// operators counts those of deferred that may each take an operator.
	operators int
	clause    clause
	// aliases are the names of the select list, in a clause that may use them.
	aliases *scope
	// named says where each column in a bound expression was written.
	named map[*expr.Expr]*syntax.Name
	// sizes has the number of nodes below each.
	sizes map[*expr.Expr]int
	// groups is set once node has been grouped.
	groups *groups
	window *groupWindow
}

// clause is where an expression stands.
type clause struct {
	name                            string
	aggregates, windows, subqueries bool
}

// deferred is a value that takes an operator of its own. One of the pointers to what it is is set.
type deferred struct {
	at        syntax.Node
	aggregate *plan.Call
	grouping  []*expr.Expr
	over      *over
	subquery  *subquery
	// value is over the block's node, once that has what it takes.
	value *expr.Expr
}

func (b *Binder) newBlock(from relation, outer *scope) *block {
	return &block{Binder: b, scope: outer.nest(from.fields), node: from.node, named: map[*expr.Expr]*syntax.Name{}, sizes: map[*expr.Expr]int{}}
}

// constant binds an expression that can read no column.
func (b *Binder) constant(e syntax.Expr, what string) *expr.Expr {
	bound := b.newBlock(relation{}, nil).bindIn(clause{name: what}, e)
	if !bound.IsLiteral() || bound.Value.IsNull() {
		fail(e, "%s must be a constant", what)
	}
	return bound
}

// count binds a constant that is a whole number and not negative.
func (b *Binder) count(e syntax.Expr, what string) int64 {
	n := b.constant(e, what)
	if !n.Type.Kind.IsInteger() || n.Value.Int() < 0 {
		fail(e, "%s must be a whole number, and not negative", what)
	}
	return n.Value.Int()
}

func (k *block) bindIn(c clause, e syntax.Expr) *expr.Expr {
	defer func(outer clause) { k.clause = outer }(k.clause)
	k.clause = c
	return k.bind(e)
}

func (k *block) condition(c clause, e syntax.Expr) *expr.Expr {
	cond := k.bindIn(c, e)
	if kind := cond.Type.Kind; kind != row.Boolean && kind != row.Null {
		fail(e, "the condition of %s must be a BOOLEAN, not %v", c.name, cond.Type.WithNull(true))
	}
	return k.cast(e, cond, row.Of(row.Boolean))
}

// maxSize is the most nodes of an expression. CASE, BETWEEN and others repeat an operand, so nesting can double it.
const maxSize = 1 << 18

func (k *block) bind(e syntax.Expr) *expr.Expr {
	bound := k.bindAny(e)
	if k.size(bound) > maxSize {
		fail(e, "the expression has more than %d parts, counting those that it repeats", maxSize)
	}
	return bound
}

func (k *block) size(e *expr.Expr) int {
	if len(e.Args) > 0 && k.sizes[e] == 0 {
		for _, arg := range e.Args {
			k.sizes[e] += k.size(arg)
		}
	}
	return 1 + k.sizes[e]
}

func (k *block) bindAny(e syntax.Expr) *expr.Expr {
	switch e := e.(type) {
	case *syntax.Literal:
		return literal(e)
	case *syntax.Interval:
		return expr.Interval(e.Months, e.Value)
	case *syntax.Parameter:
		if e.Index >= len(k.Params.Values) {
			fail(e, "this is parameter %d, and only %d are given", e.Index+1, len(k.Params.Values))
		}
		k.Params.Used = max(k.Params.Used, e.Index+1)
		return k.Params.Values[e.Index]
	case *syntax.Name:
		return k.name(e)
	case *syntax.Field:
		return fieldOf(k.bind(e.Of), e.Name)
	case *syntax.Call:
		return k.function(e)
	case *syntax.Case:
		return k.cases(e)
	case *syntax.Cast:
		convert := k.Env.Cast
		if e.Try {
			convert = k.Env.TryCast
		}
		converted, err := convert(k.bind(e.Expr), typeOf(e.Type))
		check(e, err)
		return converted
	case *syntax.Subquery:
		return k.subquery(e)
	}
	panic(syntax.Errorf(e, "this cannot stand in %s", k.clause.name))
}

func literal(l *syntax.Literal) (e *expr.Expr) {
	var err error
	switch l.Kind {
	case syntax.Null:
		e = expr.Null()
	case syntax.Boolean:
		e = expr.Bool(l.Text == "TRUE")
	case syntax.Number:
		e, err = expr.Number(l.Text)
	case syntax.String:
		e = expr.String(l.Text)
	case syntax.Binary:
		e = expr.Bytes(l.Text)
	case syntax.Date, syntax.Time, syntax.Timestamp:
		e, err = expr.DateTime(row.Date+row.Kind(l.Kind-syntax.Date), l.Text)
	case syntax.Symbol:
		e = expr.Symbol(l.Text)
	}
	check(l, err)
	return e
}

func (k *block) name(name *syntax.Name) *expr.Expr {
	ofTable := len(name.Parts) > 1 && k.scope.find(name.Parts[0].Name, name.Parts[1]) != nil
	if !ofTable && k.aliases != nil && k.aliases.find("", name.Parts[0]) != nil {
		return k.aliases.resolve(name.Parts)
	}
	e := k.scope.resolve(name.Parts)
	e.Walk(func(node *expr.Expr) { k.named[node] = name })
	return e
}

func (k *block) cases(c *syntax.Case) *expr.Expr {
	var operand *expr.Expr
	if c.Operand != nil {
		operand = k.bind(c.Operand)
	}
	var args []*expr.Expr
	for _, when := range c.Whens {
		cond := k.bind(when.If)
		if operand != nil {
			cond = k.call(when.If, "=", operand, cond)
		}
		args = append(args, cond, k.bind(when.Then))
	}
	otherwise := expr.Null()
	if c.Else != nil {
		otherwise = k.bind(c.Else)
	}
	return k.call(c, "CASE", append(args, otherwise)...)
}

func (k *block) function(c *syntax.Call) *expr.Expr {
	k.refuseStar(c)
	switch {
	case c.Over != nil:
		return k.overCall(c)
	case k.isAggregate(c.Name):
		return k.aggregate(c)
	case c.Distinct || c.Filter != nil:
		fail(c, "DISTINCT and FILTER are for aggregate functions, and %s is not one", c.Name)
	case c.Name == "GROUPING" || c.Name == "GROUPING_ID":
		return k.grouping(c)
	case c.Name == "PROCTIME" && len(c.Args) == 0:
		return k.processingTime(c)
	case c.Name == "CURRENT_WATERMARK" || c.Name == "SOURCE_WATERMARK" || c.Name == "GROUP_ID":
		panic(syntax.Unsupported(c, c.Name))
	case c.Name == plan.Lag || slices.Contains(plan.Placed, c.Name):
		fail(c, "%s needs an OVER clause", c.Name)
	}
	if bound := k.windowBound(c); bound != nil {
		return bound
	}
	args := plan.Map(c.Args, k.bind)
	if c.Returning != nil {
		args = append(args, expr.Literal(row.Value{}, typeOf(c.Returning)))
	}
	apply, own := k.Scalars[c.Name]
	if !own {
		apply = func(env expr.Env, args []*expr.Expr) (*expr.Expr, error) { return env.Call(c.Name, args...) }
	}
	e, err := apply(k.Env, args)
	k.checkCall(c, err)
	return e
}

// processingTime is the clock. Its digits after the millisecond keep rows in the order in which they came.
func (b *Binder) processingTime(at syntax.Node) *expr.Expr {
	now, count := b.call(at, "CURRENT_ROW_TIMESTAMP"), new(plan.Arrivals)
	e, err := b.Env.Apply("PROCTIME", []row.Type{now.Type}, now.Type, func(args row.Row) (row.Value, error) { return count.Stamp(args[0].Int()), nil }, now)
	check(at, err)
	return e
}

func (b *Binder) checkCall(c *syntax.Call, err error) {
	if errors.Is(err, expr.ErrUnknown) {
		panic(b.unknownFunction(c))
	}
	check(c, err)
}

func (b *Binder) functionNames() []string {
	return slices.Concat(expr.Names(), agg.Names(), plan.Placed, slices.Collect(maps.Keys(b.Scalars)), slices.Collect(maps.Keys(b.Aggregates)))
}

func (b *Binder) unknownFunction(c *syntax.Call) *syntax.Error {
	return syntax.Unknown("function", syntax.Ident{Pos: c.Pos, Name: c.Name}, b.functionNames())
}

// refuseStar blames the name first, which may be a misspelt COUNT.
func (b *Binder) refuseStar(c *syntax.Call) {
	for _, arg := range c.Args {
		if _, star := arg.(*syntax.Star); star && slices.Contains(b.functionNames(), c.Name) {
			fail(arg, "only COUNT takes a *")
		} else if star {
			panic(b.unknownFunction(c))
		}
	}
}

const maxOperators = 256

// put returns the placeholder of a value.
func (k *block) put(d *deferred, t row.Type) *expr.Expr {
	if d.over != nil || d.subquery != nil {
		k.operators++
		if k.operators > maxOperators {
			fail(d.at, "one SELECT can have at most %d subqueries and window functions", maxOperators)
		}
	}
	k.deferred = append(k.deferred, d)
	return expr.Column(firstDeferred+len(k.deferred)-1, t)
}

// standsFor returns what e is the placeholder of, or nil.
func (k *block) standsFor(e *expr.Expr) *deferred {
	if e.IsColumn() && firstDeferred <= e.Index && e.Index < perLevel {
		return k.deferred[e.Index-firstDeferred]
	}
	return nil
}

func (k *block) hasPlaceholder(e *expr.Expr) (has bool) {
	e.Walk(func(node *expr.Expr) { has = has || k.standsFor(node) != nil })
	return has
}

// settle returns a bound expression as one over the block's node.
func (k *block) settle(e *expr.Expr) *expr.Expr {
	return e.Replace(func(node *expr.Expr) *expr.Expr {
		if d := k.standsFor(node); d != nil {
			if d.value == nil {
				d.value = k.attach(d)
			}
			return d.value
		}
		if k.groups != nil {
			return k.asKey(node)
		}
		return nil
	})
}

// column settles e, and makes it a column of the block's node.
func (k *block) column(e *expr.Expr) *expr.Expr { return k.asColumn(k.settle(e)) }

func (k *block) asColumn(settled *expr.Expr) *expr.Expr {
	if settled.IsColumn() && settled.Index < firstDeferred {
		return settled
	}
	k.node = plan.Extend(k.node, settled)
	return k.node.Ref(k.node.Width() - 1)
}

// filter keeps the rows for which a bound condition holds. What needs no subquery is tested first.
func (k *block) filter(cond *expr.Expr) {
	var plain, later []*expr.Expr
	for _, part := range cond.Conjuncts() {
		if k.awaitsSubquery(part) {
			later = append(later, part)
		} else {
			plain = append(plain, k.settle(part))
		}
	}
	k.node = plan.Where(k.node, plain...)
	for _, part := range later {
		if !k.sieve(part) {
			part = k.settle(part)
			k.node = plan.Where(k.node, part)
		}
	}
}

func (k *block) awaitsSubquery(e *expr.Expr) (awaits bool) {
	e.Walk(func(node *expr.Expr) {
		d := k.standsFor(node)
		awaits = awaits || d != nil && d.value == nil
	})
	return awaits
}
