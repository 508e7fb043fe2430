package gotype

import (
	"errors"
	"fmt"
	"reflect"

	"github.com/penstock-go/penstock/sdk"
	"github.com/penstock-go/penstock/sdk/coder"
	"github.com/penstock-go/penstock/transforms/sql/internal/agg"
	"github.com/penstock-go/penstock/transforms/sql/internal/expr"
	"github.com/penstock-go/penstock/transforms/sql/row"
)

// codec converts one Go type to and from its own SQL type.
type codec[T any] struct {
	typ   row.Type
	write writer
	read  reader
}

// codecOf adds what goes wrong to *errs.
func codecOf[T any](errs *error) (c codec[T]) {
	t := reflect.TypeFor[T]()
	var err error
	if c.typ, c.write, err = (deriver{}).derive(t); err == nil {
		c.read, err = newReader(c.typ, t)
	}
	*errs = errors.Join(*errs, err)
	return c
}

func (c codec[T]) value(v T) row.Value { return c.write(address(&v)) }

// get adds what goes wrong to *errs.
func (c codec[T]) get(v row.Value, errs *error) (out T) {
	*errs = errors.Join(*errs, c.read(v, address(&out)))
	return out
}

// Literal returns a Go value as a constant, for a parameter.
func Literal[T any](v T) (_ *expr.Expr, err error) {
	c := codecOf[T](&err)
	if err != nil {
		return nil, err
	}
	return expr.Literal(c.value(v), c.typ), nil
}

// Function is a Go function as a scalar function. A NULL for a parameter that is no pointer makes the result NULL.
type Function struct {
	name   string
	params []row.Type
	result row.Type
	call   func(args row.Row) (row.Value, error)
}

// Bind checks a call.
func (f *Function) Bind(env expr.Env, args []*expr.Expr) (*expr.Expr, error) {
	return env.Apply(f.name, f.params, f.result, f.call, args...)
}

// newFunction takes the error of deriving the parameters.
func newFunction[R any](name string, err error, params []row.Type, call func(row.Row) (R, error)) (*Function, error) {
	result := codecOf[R](&err)
	if err != nil {
		return nil, fmt.Errorf("function %s: %w", name, err)
	}
	return &Function{name, params, result.typ, func(args row.Row) (row.Value, error) {
		r, err := call(args)
		return result.value(r), err
	}}, nil
}

// Scalar1 makes a function of one argument.
func Scalar1[A, R any](name string, fn func(A) (R, error)) (_ *Function, err error) {
	a := codecOf[A](&err)
	return newFunction(name, err, []row.Type{a.typ}, func(args row.Row) (r R, err error) {
		if x := a.get(args[0], &err); err == nil {
			return fn(x)
		}
		return r, err
	})
}

// Scalar2 makes a function of two arguments.
func Scalar2[A, B, R any](name string, fn func(A, B) (R, error)) (_ *Function, err error) {
	a, b := codecOf[A](&err), codecOf[B](&err)
	return newFunction(name, err, []row.Type{a.typ, b.typ}, func(args row.Row) (r R, err error) {
		if x, y := a.get(args[0], &err), b.get(args[1], &err); err == nil {
			return fn(x, y)
		}
		return r, err
	})
}

// Scalar3 makes a function of three arguments.
func Scalar3[A, B, C, R any](name string, fn func(A, B, C) (R, error)) (_ *Function, err error) {
	a, b, c := codecOf[A](&err), codecOf[B](&err), codecOf[C](&err)
	return newFunction(name, err, []row.Type{a.typ, b.typ, c.typ}, func(args row.Row) (r R, err error) {
		if x, y, z := a.get(args[0], &err), b.get(args[1], &err), c.get(args[2], &err); err == nil {
			return fn(x, y, z)
		}
		return r, err
	})
}

// Aggregate makes an aggregate function of one argument, which may be a ROW.
func Aggregate[V, A, R any](name string, combiner sdk.Combiner[V, A, R]) (*agg.User, error) {
	states, err := coder.For[A]()
	if combiner.Add == nil || combiner.Merge == nil || combiner.Result == nil {
		err = errors.New("a Combiner needs Add, Merge and Result")
	}
	param, result := codecOf[V](&err), codecOf[R](&err)
	if err != nil {
		return nil, fmt.Errorf("function %s: %w", name, err)
	}
	check := func(err error) {
		if err != nil {
			sdk.Fail(fmt.Errorf("%s: %w", name, err))
		}
	}
	decode := func(state string) (acc A) {
		if state != "" {
			_, err := states.Decode([]byte(state), &acc)
			check(err)
		}
		return acc
	}
	update := func(state string, change func(*A)) string {
		acc := decode(state)
		change(&acc)
		encoded, err := states.Append(nil, &acc)
		check(err)
		return string(encoded)
	}
	with := func(combine func(*A, A)) func(state, other string) string {
		if combine == nil {
			return nil
		}
		return func(state, other string) string { return update(state, func(acc *A) { combine(acc, decode(other)) }) }
	}
	return &agg.User{
		Name: name, Param: param.typ, Result: result.typ, Schema: states.Schema(),
		Merge: with(combiner.Merge), Subtract: with(combiner.Subtract),
		Value: func(state string) row.Value { return result.value(combiner.Result(decode(state))) },
		Add: func(state string, v row.Value, times int64) string {
			var err error
			x := param.get(v, &err)
			check(err)
			return update(state, func(acc *A) {
				for range times {
					combiner.Add(acc, x)
				}
			})
		},
	}, nil
}
