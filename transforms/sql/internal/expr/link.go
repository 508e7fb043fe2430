package expr

import (
	"sync/atomic"

	"github.com/penstock-go/penstock/transforms/sql/row"
)

var null row.Value

// unary links a function of one argument, which is NULL if that is.
func unary(fn func(row.Value) (row.Value, error)) linker {
	return func(args []Eval) Eval {
		arg := args[len(args)-1]
		return func(r row.Row) (row.Value, error) {
			v, err := arg(r)
			if v.IsNull() {
				return null, err
			}
			return fn(v)
		}
	}
}

// binary links a function of two arguments, which is NULL if either is.
func binary(fn func(a, b row.Value) (row.Value, error)) linker {
	return func(args []Eval) Eval {
		left, right := args[0], args[1]
		return func(r row.Row) (row.Value, error) {
			a, err := left(r)
			if a.IsNull() {
				return null, err
			}
			b, err := right(r)
			if b.IsNull() {
				return null, err
			}
			return fn(a, b)
		}
	}
}

// operands are passed by value, so that they stay off the heap. Those not given are NULL.
type operands [5]row.Value

func (a *operands) text(i int) string { return a[i].Text() }
func (a *operands) int(i int) int     { return int(a[i].Int()) }

// intOr and textOr read optional arguments.
func (a *operands) intOr(i, absent int) int {
	if a[i].IsNull() {
		return absent
	}
	return a.int(i)
}

func (a *operands) textOr(i int, absent string) string {
	if a[i].IsNull() {
		return absent
	}
	return a.text(i)
}

// strict links a function of a few arguments, which is NULL if any is.
func strict(fn func(a operands) (row.Value, error)) linker { return fixed(true, fn) }

// lenient links a function of a few arguments, which sees NULLs.
func lenient(fn func(a operands) (row.Value, error)) linker { return fixed(false, fn) }

func fixed(stopAtNull bool, fn func(a operands) (row.Value, error)) linker {
	return func(args []Eval) Eval {
		return func(r row.Row) (_ row.Value, err error) {
			var a operands
			for i, arg := range args {
				if a[i], err = arg(r); err != nil || stopAtNull && a[i].IsNull() {
					return null, err
				}
			}
			return fn(a)
		}
	}
}

// variadic links a function of any number of arguments, which sees NULLs.
func variadic(fn func(values row.Row) (row.Value, error)) linker {
	return func(args []Eval) Eval {
		return func(r row.Row) (row.Value, error) {
			values, err := appendAll(make(row.Row, 0, len(args)), args, r)
			if err != nil {
				return null, err
			}
			return fn(values)
		}
	}
}

func text(s string) (row.Value, error)    { return row.TextValue(s), nil }
func integer(n int) (row.Value, error)    { return row.IntValue(int64(n)), nil }
func boolean(b bool) (row.Value, error)   { return row.BoolValue(b), nil }
func double(f float64) (row.Value, error) { return row.FloatValue(f), nil }

// remembering keeps what compile made of the last pattern, which is nearly always a constant.
func remembering[T any](compile func(pattern string) (T, error)) func(pattern string) (T, error) {
	type entry struct {
		pattern  string
		compiled T
		err      error
	}
	var last atomic.Pointer[entry]
	return func(pattern string) (T, error) {
		e := last.Load()
		if e == nil || e.pattern != pattern {
			e = &entry{pattern: pattern}
			e.compiled, e.err = compile(pattern)
			last.Store(e)
		}
		return e.compiled, e.err
	}
}

// checked is [remembering] for a call's argument. A constant that does not compile is an error of the call.
func checked[T any](c *call, arg int, compile func(pattern string) (T, error)) (func(pattern string) (T, error), error) {
	compile = remembering(compile)
	if arg < len(c.args) && c.args[arg].IsLiteral() && !c.args[arg].Value.IsNull() {
		if _, err := compile(c.args[arg].Value.Text()); err != nil {
			return nil, err
		}
	}
	return compile, nil
}
