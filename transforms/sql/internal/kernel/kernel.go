// Package kernel computes expressions a vector at a time.
//
// The row evaluator of package expr defines what an expression means, and a kernel gives exactly its values. Common operators
// have a loop of their own for values that fit a word. For any other operator or value, the kernel calls the row evaluator.
// A kernel reports no errors: it gives up on a batch in which a row fails, and its step then takes that batch row by row.
//
// AND, OR, CASE and COALESCE compute an argument only for the rows that reach it. An expression of one column that has a
// dictionary is computed once for each of the dictionary's values.
package kernel

import (
	"github.com/penstock-go/penstock/internal/sql/vector"
	"github.com/penstock-go/penstock/transforms/sql/internal/expr"
	"github.com/penstock-go/penstock/transforms/sql/row"
)

// Kernel returns the values of an expression for a batch that has rows, or nil if it gives up. They are valid until its next call.
// It is for one task.
type Kernel func(in *vector.Batch) *vector.Vector

// maxNodes bounds the memory of a kernel, which has a vector for each node of its expression.
const maxNodes = 512

// Compile returns the kernel of e. It always gives up on an expression that is volatile or calls the user, since
// a batch may be computed twice, and an argument where the row evaluator would skip it.
func Compile(e *expr.Expr) Kernel {
	if !e.Deterministic() || e.CallsUser() {
		return func(*vector.Batch) *vector.Vector { return nil }
	}
	nodes := 0
	e.Walk(func(*expr.Expr) { nodes++ })
	if nodes > maxNodes {
		return byRows(e)
	}
	return compiler{}.compile(e)
}

// compiler makes the kernels of an expression's nodes.
type compiler struct {
	// coded says that a node above is computed by the dictionary of the one column that it reads.
	coded bool
}

func (c compiler) compile(e *expr.Expr) Kernel {
	switch {
	case e.IsColumn():
		return func(in *vector.Batch) *vector.Vector { return in.Column(e.Index) }
	case e.IsLiteral():
		return constant(e.Value)
	}
	if read := expr.Columns(e); len(read) == 1 && !c.coded {
		return byDictionary(read[0], func() Kernel { return compiler{coded: true}.compile(e) })
	}
	switch e.Op {
	case "AND", "OR":
		return c.connective(e).values
	case "CASE", "IF":
		return c.choice(e)
	case "COALESCE", "IFNULL":
		return c.coalesce(e)
	}
	if loop := loopOf(e); loop != nil {
		return c.looping(e, loop)
	}
	return byRows(e)
}

func (c compiler) compileAll(exprs []*expr.Expr) []Kernel {
	kernels := make([]Kernel, len(exprs))
	for i, e := range exprs {
		kernels[i] = c.compile(e)
	}
	return kernels
}

// A loop sets out from the values of a node's first two arguments, or twice its only one. It reports false for values that it cannot take.
type loop func(out, a, b *vector.Vector) bool

// loopOf returns nil for a node that has no loop.
func loopOf(e *expr.Expr) loop {
	switch e.Op {
	case "=", "<>", "<", "<=", ">", ">=":
		return comparison(e.Op)
	case "IN":
		return membership(e.Args[1:])
	case "+", "-", "*", "/", "%", "MOD":
		return arithmetic(e)
	case expr.OpCast, expr.OpTryCast:
		return conversion(e.Args[0].Type, e.Type)
	case "NOT", "IS NULL", "IS TRUE", "IS FALSE":
		return test(e.Op)
	}
	return nil
}

func (c compiler) looping(e *expr.Expr, run loop) Kernel {
	args, slow, out := c.compileAll(e.Args[:min(len(e.Args), 2)]), byRows(e), new(vector.Vector)
	return func(in *vector.Batch) *vector.Vector {
		a := args[0](in)
		b := a
		if len(args) > 1 && a != nil {
			b = args[1](in)
		}
		switch {
		case b == nil:
			return nil
		case run(out, a, b):
			return out
		}
		return slow(in)
	}
}

// inheritNulls makes out NULL wherever an argument is.
func inheritNulls(out, a, b *vector.Vector) {
	for _, nulls := range [...][]bool{a.Nulls, b.Nulls} {
		if len(nulls) == 0 {
			continue
		}
		marks := out.NullsToSet()
		for i, null := range nulls {
			marks[i] = marks[i] || null
			out.Words[i] &= one(null) - 1
		}
	}
}

func one(holds bool) int64 {
	if holds {
		return 1
	}
	return 0
}

func constant(value row.Value) Kernel {
	var all, first vector.Vector
	return func(in *vector.Batch) *vector.Vector {
		if all.Len() < in.Len() {
			all.Repeat(value, in.Len())
		}
		first = all.Range(0, in.Len())
		return &first
	}
}
