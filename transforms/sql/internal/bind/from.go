package bind

import (
	"slices"

	"github.com/penstock-go/penstock/internal/format/sql/syntax"
	"github.com/penstock-go/penstock/transforms/sql/internal/expr"
	"github.com/penstock-go/penstock/transforms/sql/internal/plan"
	"github.com/penstock-go/penstock/transforms/sql/row"
)

func (b *Binder) relation(r syntax.Relation, outer *scope) relation {
	switch r := r.(type) {
	case *syntax.TableName:
		if r.AsOf != nil {
			panic(syntax.Unsupported(r.AsOf, "FOR SYSTEM_TIME AS OF, other than on the right of a join,"))
		}
		return b.named(r, outer)
	case *syntax.Derived:
		return b.query(r.Query, outer).aliased(r.Alias, "")
	case *syntax.WindowTable:
		return b.windowTable(r, outer)
	case *syntax.Unnest:
		return b.unnest(unit(), r, false, outer)
	}
	return b.join(r.(*syntax.Join), outer)
}

func (b *Binder) named(t *syntax.TableName, outer *scope) relation {
	r, ok := outer.table(t.Name)
	if !ok {
		r = b.read(t, outer)
	} else if t.Options != nil {
		fail(t.Options[0], "only a table has options, and %q is defined by WITH", t.Name)
	}
	return r.aliased(t.Alias, t.Name)
}

func (b *Binder) unnest(left relation, u *syntax.Unnest, keepEmpty bool, outer *scope) relation {
	k := b.newBlock(left, outer)
	op := plan.Unnest{Expr: k.settle(k.bindIn(clause{name: "UNNEST", subqueries: true}, u.Expr)), Outer: keepEmpty, Ordinality: u.Ordinality}
	if t := op.Expr.Type; !t.Kind.IsNested() || t.Kind == row.Struct {
		fail(u.Expr, "UNNEST takes an ARRAY, a MAP or a MULTISET, not %v", t.WithNull(true))
	}
	items := relation{node: plan.New(op, k.node)}
	for i, c := range op.Added() {
		items.fields = append(items.fields, field{name: c.Name, value: items.node.Ref(k.node.Width() + i)})
	}
	if len(items.fields) == 1 && u.Alias.Name.Name != "" && op.Item().Kind != row.Struct {
		items.fields[0].name = u.Alias.Name.Name
	}
	return relation{items.node, slices.Concat(left.fields, items.aliased(u.Alias, "").fields)}
}

func (b *Binder) join(j *syntax.Join, outer *scope) relation {
	left, kind := b.relation(j.Left, outer), plan.JoinKind(j.Kind)
	leftOnly := func(what string) {
		if kind.Keeps(1) {
			panic(syntax.Unsupported(j, "a RIGHT or FULL join with "+what))
		}
	}
	var right relation
	var asOf syntax.Expr
	lateral := expr.Bool(true)
	switch r := j.Right.(type) {
	case *syntax.Unnest:
		leftOnly("UNNEST")
		return b.joinItems(j, left, r, outer)
	case *syntax.TableName:
		right, asOf = b.named(r, outer), r.AsOf
		if asOf != nil {
			leftOnly("FOR SYSTEM_TIME AS OF")
		}
	case *syntax.Derived:
		if !r.Lateral {
			right = b.relation(r, outer)
			break
		}
		leftOnly("LATERAL")
		k := b.newBlock(left, outer)
		right = b.relation(r, k.scope)
		right.node, lateral = k.decorrelated(r, right.node)
	default:
		right = b.relation(r, outer)
	}
	for _, table := range slices.Compact(plan.Map(right.fields, func(f field) string { return f.table })) {
		if table != "" && slices.ContainsFunc(left.fields, func(f field) bool { return f.table == table }) {
			fail(j.Right, "two tables are called %q; give one another name with AS", table)
		}
	}
	if kind == plan.Inner && asOf == nil {
		return b.innerJoin(j, left, right, lateral, outer)
	}
	width := left.node.Width()
	cond := b.joinCond(j, &left, &right, outer)
	lateral = afterInserting(lateral, width, left.node.Width()-width)
	var op plan.Op = plan.Join{Kind: kind, Cond: expr.And(cond, lateral)}
	if asOf != nil {
		op = b.temporalJoin(op.(plan.Join), asOf, left, outer)
	}
	return b.joined(j, plan.New(op, left.node, right.node), left, right)
}

func (b *Binder) joinItems(j *syntax.Join, left relation, u *syntax.Unnest, outer *scope) relation {
	r := b.unnest(left, u, j.Kind == syntax.Left, outer)
	if j.Natural || j.Using != nil {
		panic(syntax.Unsupported(j, "NATURAL or USING with UNNEST"))
	}
	if j.On == nil {
		return r
	}
	k := b.newBlock(r, outer)
	cond := k.condition(clause{name: "ON", subqueries: j.Kind == syntax.Inner}, j.On)
	if j.Kind == syntax.Inner || cond.IsTrue() {
		k.filter(cond)
		return relation{k.node, r.fields}
	}
	op, in := r.node.Op.(plan.Unnest), r.node.Inputs[0]
	ofItem := func(column int) bool { return in.Width() <= column && column < perLevel }
	cond.Walk(func(e *expr.Expr) {
		if e.IsColumn() && !ofItem(e.Index) {
			op.Args = append(op.Args, e)
		}
	})
	op.On = cond.Remap(func(column int) int {
		if ofItem(column) {
			return len(op.Args) + column - in.Width()
		}
		return slices.Index(plan.Indexes(op.Args), column)
	})
	return relation{plan.New(op, in), r.fields}
}

// innerJoin leaves it to the optimizer to move ON into the join, as it does WHERE.
func (b *Binder) innerJoin(j *syntax.Join, left, right relation, lateral *expr.Expr, outer *scope) relation {
	r := b.joined(j, plan.New(plan.Join{Cond: expr.And(lateral, b.usingCond(j, left, right))}, left.node, right.node), left, right)
	if j.On != nil {
		k := b.newBlock(r, outer)
		k.filter(k.condition(clause{name: "ON", subqueries: true}, j.On))
		r.node = k.node
	}
	return r
}

// joinCond binds the condition of a join that may keep rows with no partner. A part of it that has a subquery is
// computed beforehand, as a further column of the one side that it reads.
func (b *Binder) joinCond(j *syntax.Join, left, right *relation, outer *scope) *expr.Expr {
	if j.On == nil {
		return b.usingCond(j, *left, *right)
	}
	on := clause{name: "ON", subqueries: true}
	both := func() *block { return b.newBlock(relation{fields: sideBySide(*left, *right)}, outer) }
	var plain []syntax.Expr
	var computed [2][]*expr.Expr
	for _, part := range writtenConjuncts(j.On) {
		if k := both(); !k.hasPlaceholder(k.condition(on, part)) {
			plain = append(plain, part)
			continue
		}
		fits := func(side int, r *relation) bool {
			return attempt(func() {
				k := b.newBlock(*r, outer)
				value := k.column(k.condition(on, part))
				r.node, computed[side] = k.node, append(computed[side], value)
			}) == nil
		}
		if !fits(1, right) && !fits(0, left) {
			panic(syntax.Unsupported(part, "a subquery in the condition of an outer join that reads both of its sides"))
		}
	}
	k := both()
	return expr.And(slices.Concat(
		plan.Map(plain, func(part syntax.Expr) *expr.Expr { return k.condition(on, part) }),
		computed[0],
		plan.Map(computed[1], func(e *expr.Expr) *expr.Expr { return plan.Shift(e, left.node.Width()) }))...)
}

func writtenConjuncts(e syntax.Expr) []syntax.Expr {
	if c, ok := e.(*syntax.Call); ok && c.Name == "AND" {
		return slices.Concat(plan.Map(c.Args, writtenConjuncts)...)
	}
	return []syntax.Expr{e}
}

func sideBySide(left, right relation) []field {
	return slices.Concat(left.fields, plan.Map(right.fields, func(f field) field {
		f.value = plan.Shift(f.value, left.node.Width())
		return f
	}))
}

// shared returns the names of the columns that NATURAL or USING equates.
func shared(j *syntax.Join, left, right relation) []syntax.Ident {
	names := j.Using
	refuseRepeats("column", names)
	for _, f := range left.fields {
		name := syntax.Ident{Pos: j.Pos, Name: f.name}
		if j.Natural && !f.shadowed && (&scope{fields: right.fields}).find("", name) != nil {
			names = append(names, name)
		}
	}
	return names
}

// bothCalled returns the field of each side that has a name.
func bothCalled(name syntax.Ident, fields []field, ofLeft int) (left, right *expr.Expr) {
	return (&scope{fields: fields[:ofLeft]}).resolve([]syntax.Ident{name}), (&scope{fields: fields[ofLeft:]}).resolve([]syntax.Ident{name})
}

func (b *Binder) usingCond(j *syntax.Join, left, right relation) *expr.Expr {
	return expr.And(plan.Map(shared(j, left, right), func(name syntax.Ident) *expr.Expr {
		l, r := bothCalled(name, sideBySide(left, right), len(left.fields))
		return b.call(name, "=", l, r)
	})...)
}

// joined gives the node of a join its names. The columns that it equates by name come first, and once.
func (b *Binder) joined(j *syntax.Join, node *plan.Node, left, right relation) relation {
	if node.Depth > maxDepth || node.Width() > maxColumns {
		fail(j, "the join has more than %d operators in a row, or more than %d columns", maxDepth, maxColumns)
	}
	fields, refs := sideBySide(left, right), node.Refs()
	for i := range fields {
		fields[i].value = fields[i].value.Substitute(refs)
	}
	merged := plan.Map(shared(j, left, right), func(name syntax.Ident) field {
		l, r := bothCalled(name, fields, len(left.fields))
		if j.Kind == syntax.Right || j.Kind == syntax.Full || !l.Type.Same(r.Type) {
			l = b.call(name, "COALESCE", l, r)
		}
		for i := range fields {
			fields[i].shadowed = fields[i].shadowed || fields[i].name == name.Name
		}
		return field{name: name.Name, value: l}
	})
	return relation{node, append(merged, fields...)}
}

// temporalJoin returns the join with a table as of a time. As of the time of processing, that is the table as it stands.
func (b *Binder) temporalJoin(join plan.Join, asOf syntax.Expr, left relation, outer *scope) plan.Op {
	at := b.newBlock(left, outer).bindIn(clause{name: "FOR SYSTEM_TIME AS OF"}, asOf)
	switch {
	case !at.Type.Kind.IsTimestamp():
	case !at.Deterministic() || at.IsColumn() && at.Index < firstDeferred && left.node.Columns[at.Index].Clock:
		join.Lookup = asOf.Position()
		return join
	case at.IsColumn() && at.Index < firstDeferred:
		return plan.TemporalJoin{At: asOf.Position(), Outer: join.Kind == plan.Left, Cond: join.Cond, Time: at}
	}
	panic(syntax.Errorf(asOf, "FOR SYSTEM_TIME AS OF takes the time column of the left table"))
}
