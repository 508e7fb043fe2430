package kernel

import (
	"maps"
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/penstock-go/penstock/internal/sql/vector"
	"github.com/penstock-go/penstock/internal/testing/vectortest"
	"github.com/penstock-go/penstock/transforms/sql/internal/expr"
	"github.com/penstock-go/penstock/transforms/sql/row"
)

// types has each type twice, so that two columns can meet.
var types = slices.Repeat(vectortest.Types, 2)

// arities has the operators that have a kernel, and a few that do not.
var arities = map[string]int{
	"=": 2, "<>": 2, "<": 2, "<=": 2, ">": 2, ">=": 2, "+": 2, "-": 2, "*": 2, "/": 2, "%": 2, "MOD": 2, "IN": 0, "CAST": 1, "TRY_CAST": 1,
	"AND": 3, "OR": 3, "NOT": 1, "IS NULL": 1, "IS TRUE": 1, "IS FALSE": 1, "CASE": 5, "IF": 3, "COALESCE": 3, "IFNULL": 2,
	"ABS": 1, "||": 2, "LIKE": 2, "GREATEST": 2,
}

func literal(r *rand.Rand, t row.Type) *expr.Expr {
	if r.IntN(20) == 0 {
		return expr.Literal(row.Value{}, t)
	}
	return expr.Literal(vectortest.Value(r, t, r.IntN(4) == 0), t)
}

// call applies an operator to expressions from a pool, and returns nil if they do not suit it.
func call(r *rand.Rand, op string, pool []*expr.Expr) *expr.Expr {
	args := []*expr.Expr{vectortest.Pick(r, pool...)}
	like := func(k row.Kind) *expr.Expr {
		return vectortest.Pick(r, slices.DeleteFunc(slices.Clone(pool), func(e *expr.Expr) bool { return e.Type.Kind != k })...)
	}
	first := args[0].Type
	for len(args) < arities[op] {
		args = append(args, vectortest.Pick(r, vectortest.Pick(r, pool...), like(first.Kind), literal(r, first)))
	}
	var e *expr.Expr
	switch env := (expr.Env{}); op {
	case "CAST":
		e, _ = env.Cast(args[0], vectortest.Pick(r, types...))
	case "TRY_CAST":
		e, _ = env.TryCast(args[0], vectortest.Pick(r, types...))
	case "IN":
		for range vectortest.Pick(r, 2, 3, 12) {
			args = append(args, literal(r, first))
		}
		e, _ = env.Call(op, args...)
	default:
		for i := range args {
			if op == "AND" || op == "OR" || (op == "CASE" || op == "IF") && i == 0 || op == "CASE" && i == 2 {
				args[i] = like(row.Boolean)
			}
		}
		e, _ = env.Call(op, args...)
	}
	return e
}

// failsSomewhere reports whether any part of e fails on any row, which lets a kernel give up.
func failsSomewhere(e *expr.Expr, rows []row.Row) (fails bool) {
	e.Walk(func(node *expr.Expr) {
		eval := node.Compile()
		for _, r := range rows {
			_, err := eval(r)
			fails = fails || err != nil
		}
	})
	return fails
}

func check(t *testing.T, e *expr.Expr, compute Kernel, choose Filter, rows []row.Row, in *vector.Batch) {
	t.Helper()
	got, eval := compute(in), e.Compile()
	if got == nil {
		if !failsSomewhere(e, rows) {
			t.Fatalf("the kernel of %v gave up on %v", e, rows)
		}
		return
	}
	var holds []int32
	for i, r := range rows {
		want, err := eval(r)
		if err != nil || got.Len() != len(rows) || got.Value(i) != want {
			t.Fatalf("%v is %v by its kernel, and %v (error %v) by the row evaluator, for %v", e, got.Value(i), want, err, r)
		}
		if want.Bool() {
			holds = append(holds, int32(i))
		}
	}
	if e.Type.Kind != row.Boolean {
		return
	}
	if chosen, ok := choose(in); !ok || !slices.Equal(chosen, holds) {
		t.Fatalf("the filter %v keeps %v (%t), want %v of %v", e, chosen, ok, holds, rows)
	}
}

func TestKernelsAgreeWithTheRowEvaluator(t *testing.T) {
	tried := map[string]int{}
	for seed := range uint64(150) {
		r := rand.New(rand.NewPCG(seed, 0))
		var pool []*expr.Expr
		for i, typ := range types {
			pool = append(pool, expr.Column(i, typ))
		}
		var rows [3][]row.Row
		for i := range rows {
			rows[i] = vectortest.Rows(r, types, 1+r.IntN(12))
		}
		for range 6 {
			for _, op := range slices.Sorted(maps.Keys(arities)) {
				e := call(r, op, pool)
				if e == nil || e.IsLiteral() || e.Type.Kind == row.Null || len(e.String()) > 600 {
					continue
				}
				pool, tried[e.Op] = append(pool, e), tried[e.Op]+1
				// One kernel takes all the batches, since it keeps its memory between them.
				compute, choose := Compile(e), CompileFilter(e)
				for _, batch := range rows {
					check(t, e, compute, choose, batch, vectortest.Batch(r, batch))
				}
			}
		}
	}
	for op := range arities {
		if tried[op] < 20 {
			t.Errorf("%s was tried only %d times", op, tried[op])
		}
	}
}

// The test above would pass if every loop left its work to the row evaluator.
func TestEverydayValuesStayInLoops(t *testing.T) {
	r, env := rand.New(rand.NewPCG(1, 0)), expr.Env{}
	for _, c := range []struct {
		ops  []string
		a, b row.Type
	}{
		{[]string{"+", "-", "*", "/", "%", "=", "<"}, row.Of(row.Int), row.Of(row.BigInt)},
		{[]string{"+", "-", "*", "/", ">="}, row.Of(row.Double), row.Of(row.Double)},
		{[]string{"+", "-", "*", "/", "<>"}, row.DecimalOf(15, 2), row.Of(row.Int)},
		{[]string{"+", "-"}, row.Of(row.Timestamp), row.Of(row.IntervalMillis)},
		{[]string{"=", "<="}, row.Of(row.VarChar), row.Of(row.VarChar)},
	} {
		var a, b, out vector.Vector
		a.Assign(8, func(int) row.Value { return vectortest.Value(r, c.a, false) })
		b.Assign(8, func(int) (v row.Value) {
			for v.Int() == 0 && v.Text() == "" {
				v = vectortest.Value(r, c.b, false)
			}
			return v
		})
		for _, op := range c.ops {
			e, err := env.Call(op, expr.Column(0, c.a), expr.Column(1, c.b))
			if err != nil || loopOf(e) == nil || !loopOf(e)(&out, &a, &b) {
				t.Errorf("%v %s %v has no loop (error %v)", c.a, op, c.b, err)
			}
		}
	}
}

func TestAGuardedDivisionIsNotGivenUp(t *testing.T) {
	env, x := expr.Env{}, expr.Column(0, row.Of(row.Int))
	number := func(n int64) *expr.Expr { return expr.Literal(row.IntValue(n), row.Of(row.Int)) }
	guard, _ := env.Call("<>", x, number(0))
	quotient, _ := env.Call("/", number(6), x)
	e, _ := env.Call("CASE", guard, quotient, number(-1))
	for seed := range uint64(10) {
		in := vectortest.Batch(rand.New(rand.NewPCG(seed, 0)), []row.Row{{row.IntValue(0)}, {row.IntValue(3)}})
		if got := Compile(e)(in); got == nil || !slices.Equal(got.Words, []int64{-1, 2}) {
			t.Fatalf("got %v, want -1 and 2", got)
		}
	}
}
