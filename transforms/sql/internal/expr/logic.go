package expr

import (
	"fmt"
	"slices"

	"github.com/penstock-go/penstock/transforms/sql/row"
)

const (
	opAnd = "AND"
	opOr  = "OR"
)

func logicLibrary() library {
	return library{
		"AND,OR":         {{"b+", func(c *call) (*Expr, error) { return connect(c.name, c.args), nil }}},
		"NOT":            {{"b", func(c *call) (*Expr, error) { return Not(c.args[0]), nil }}},
		"IS NULL":        {{"*", func(c *call) (*Expr, error) { return IsNull(c.args[0]), nil }}},
		"IS TRUE":        {test(row.BoolValue(true))},
		"IS FALSE":       {test(row.BoolValue(false))},
		"CASE":           {{"***+", bindCase}},
		"IF":             {{"b**", bindCase}},
		"COALESCE":       {{"*+", bindCoalesce}},
		"IFNULL":         {{"**", bindCoalesce}},
		"NULLIF":         {{"**", bindNullIf}},
		"GREATEST,LEAST": {{"**+", bindExtreme}},
		"TYPEOF":         {{"*|b", func(c *call) (*Expr, error) { return Literal(row.TextValue(c.typeOf(0).String()), typeString), nil }}},
	}
}

// And joins conditions, flattening those that are ANDs and leaving out those that are TRUE. That of none is TRUE.
// A FALSE goes first, and the rest stay, since they can tell what kind of join a query has.
func And(conditions ...*Expr) *Expr { return connect(opAnd, conditions) }

// Or is like [And]. That of no conditions is FALSE.
func Or(conditions ...*Expr) *Expr { return connect(opOr, conditions) }

// Conjuncts undoes [And].
func (e *Expr) Conjuncts() []*Expr {
	switch {
	case e.Op == opAnd:
		return slices.Clone(e.Args)
	case e.IsTrue():
		return nil
	}
	return []*Expr{e}
}

func connect(op string, conditions []*Expr) *Expr {
	decisive, neutral := row.BoolValue(op == opOr), row.BoolValue(op == opAnd)
	var args []*Expr
	for _, e := range conditions {
		switch {
		case e.Op == op:
			args = append(args, e.Args...)
		case e.IsLiteral() && e.Value == decisive && op == opOr:
			return e
		case e.IsLiteral() && e.Value == decisive:
			args = slices.Insert(args, 0, e)
		case !e.IsLiteral() || e.Value != neutral:
			args = append(args, e)
		}
	}
	switch {
	case len(args) == 0:
		return Literal(neutral, typeBoolean)
	case len(args) == 1 || !slices.ContainsFunc(args, func(e *Expr) bool { return !e.IsLiteral() }):
		return args[0]
	}
	return &Expr{Op: op, Type: typeBoolean.WithNull(slices.ContainsFunc(args, isNullable)), Args: args, link: func(args []Eval) Eval {
		return func(r row.Row) (row.Value, error) {
			result := neutral
			for _, arg := range args {
				switch v, err := arg(r); {
				case err != nil:
					return null, err
				case v.IsNull():
					result = null
				case v.Bool() == decisive.Bool():
					return v, nil
				}
			}
			return result, nil
		}
	}}
}

// Not negates a condition.
func Not(e *Expr) *Expr {
	if e.Op == "NOT" {
		return e.Args[0]
	}
	link := unary(func(v row.Value) (row.Value, error) { return boolean(!v.Bool()) })
	return (&Expr{Op: "NOT", Type: typeBoolean.WithNull(isNullable(e)), Args: []*Expr{e}, link: link}).folded()
}

// IsNull is e IS NULL.
func IsNull(e *Expr) *Expr {
	return (&Expr{Op: "IS NULL", Type: typeBoolean.WithNull(false), Args: []*Expr{e}, link: isValue(null)}).folded()
}

func test(want row.Value) form {
	return form{"b", func(c *call) (*Expr, error) { return c.node(typeBoolean.WithNull(false), isValue(want)) }}
}

func isValue(want row.Value) linker {
	return func(args []Eval) Eval {
		return func(r row.Row) (row.Value, error) {
			v, err := args[0](r)
			if err != nil {
				return null, err
			}
			return boolean(v == want)
		}
	}
}

func bindCase(c *call) (*Expr, error) {
	if len(c.args)%2 == 0 {
		return nil, c.mismatch()
	}
	var results []int
	for i := range c.args {
		if i%2 == 1 || i == len(c.args)-1 {
			results = append(results, i)
		} else if k := c.kindOf(i); k != row.Boolean && k != row.Null {
			return nil, fmt.Errorf("a condition of CASE must be a BOOLEAN, not %v", c.typeOf(i).WithNull(true))
		}
	}
	t, err := c.unify(results...)
	if err != nil {
		return nil, err
	}
	return c.node(t, func(args []Eval) Eval {
		return func(r row.Row) (row.Value, error) {
			rest := args
			for ; len(rest) > 1; rest = rest[2:] {
				holds, err := rest[0](r)
				if err != nil {
					return null, err
				}
				if holds.Bool() {
					return rest[1](r)
				}
			}
			return rest[0](r)
		}
	})
}

func bindCoalesce(c *call) (*Expr, error) {
	t, err := c.unifyFrom(0)
	if err != nil {
		return nil, err
	}
	t.NotNull = slices.ContainsFunc(c.args, func(e *Expr) bool { return e.Type.NotNull })
	return c.node(t, func(args []Eval) Eval {
		return func(r row.Row) (row.Value, error) {
			for _, arg := range args {
				if v, err := arg(r); err != nil || !v.IsNull() {
					return v, err
				}
			}
			return null, nil
		}
	})
}

func bindNullIf(c *call) (*Expr, error) {
	equal, err := c.Call("=", c.args...)
	if err != nil {
		return nil, c.mismatch()
	}
	return c.Call("CASE", equal, Null(), c.args[0])
}

func bindExtreme(c *call) (*Expr, error) {
	t, err := c.unifyFrom(0)
	if err != nil {
		return nil, err
	}
	greatest := c.name == "GREATEST"
	return c.total(t, func(args []Eval) Eval {
		return func(r row.Row) (best row.Value, _ error) {
			for i, arg := range args {
				v, err := arg(r)
				if v.IsNull() {
					return null, err
				}
				if i == 0 || row.Compare(v, best) > 0 == greatest {
					best = v
				}
			}
			return best, nil
		}
	})
}
