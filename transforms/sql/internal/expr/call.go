package expr

import (
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/penstock-go/penstock/transforms/sql/row"
)

// Env is the settings that the meaning of an expression depends on. The zero value is ready for use.
type Env struct {
	// Zone is table.local-time-zone, in which a TIMESTAMP_LTZ is read. Nil is UTC.
	Zone *time.Location
}

func (env Env) zone() *time.Location {
	if env.Zone == nil {
		return time.UTC
	}
	return env.Zone
}

// ErrUnknown is wrapped by the error for a name that is no function. [Names] has those to suggest.
var ErrUnknown = errors.New("unknown function")

// A form is one way to call a function.
type form struct {
	// params has a letter for each parameter: see paramKinds. Those after a "|" are optional, and a final "+" repeats the last.
	params string
	// bind is given arguments that fit params.
	bind func(c *call) (*Expr, error)
}

// library holds the forms of functions, by name. Names of one function are separated by commas.
type library map[string][]form

var functions = map[string][]form{}

// The libraries call Env.Call, so a variable's initializer cannot name them.
func init() {
	for _, l := range []library{
		logicLibrary(), comparisonLibrary(), arithmeticLibrary(), mathLibrary(), stringLibrary(), likeLibrary(), regexpLibrary(),
		encodingLibrary(), calendarLibrary(), clockLibrary(), collectionLibrary(), jsonReadLibrary(), jsonWriteLibrary(),
	} {
		for names, forms := range l {
			for name := range strings.SplitSeq(names, ",") {
				functions[name] = append(functions[name], forms...)
			}
		}
	}
}

// Names returns the names of all functions and operators, sorted.
func Names() []string { return slices.Sorted(maps.Keys(functions)) }

// Call applies a function or an operator, named and with arguments as in syntax.Call. Two more are
//
//	CASE    condition, result, ..., else       (always with an else, which may be [Null])
//	JSON_VALUE and JSON_QUERY with RETURNING   take a further argument, a NULL literal of that type
func (env Env) Call(name string, args ...*Expr) (*Expr, error) {
	forms := functions[name]
	if forms == nil {
		return nil, fmt.Errorf("%w %s", ErrUnknown, name)
	}
	for _, f := range forms {
		if fitted, ok := env.fit(f.params, args); ok {
			e, err := f.bind(&call{env, name, fitted})
			if err == nil && e.spend(maxNodes) < 0 {
				return nil, fmt.Errorf("the expression has more than %d parts when it is spelt out", maxNodes)
			}
			if err == nil && spendOnType(e.Type, maxTypeParts) < 0 {
				return nil, fmt.Errorf("the type of this %s has more than %d parts", name, maxTypeParts)
			}
			return e, err
		}
	}
	usage := make([]string, len(forms))
	for i, f := range forms {
		usage[i] = describeParams(f.params)
	}
	return nil, fmt.Errorf("%w; it takes %s", (&call{env, name, args}).mismatch(), strings.Join(usage, " or "))
}

// maxNodes stops forms such as BETWEEN, which use an argument twice, from doubling a tree at each level.
const maxNodes = 1 << 18

// spend returns what is left of a budget of nodes after e's, and stops counting below 0.
func (e *Expr) spend(budget int) int {
	budget--
	for i := 0; i < len(e.Args) && budget >= 0; i++ {
		budget = e.Args[i].spend(budget)
	}
	return budget
}

// maxTypeParts stops ROW(x, x) from doubling a type at each level.
const maxTypeParts = 1 << 14

// spendOnType is [Expr.spend] for the parts of a type.
func spendOnType(t row.Type, budget int) int {
	budget--
	parts := partsOf(t)
	if t.Kind != row.Struct {
		// ARRAY[x, x] doubles a value as ROW(x, x) does, though its type shows x once.
		parts = slices.Repeat(parts, 2)
	}
	for _, part := range parts {
		budget = spendOnType(part, budget)
		if budget < 0 {
			break
		}
	}
	return budget
}

// call is a call that is being bound.
type call struct {
	Env
	name string
	args []*Expr
}

func (c *call) mismatch() error {
	types := make([]string, len(c.args))
	for i, arg := range c.args {
		types[i] = arg.Type.WithNull(true).String()
		if arg.Op == OpSymbol {
			types[i] = arg.Value.Text()
		}
	}
	return fmt.Errorf("cannot apply %s to (%s)", c.name, strings.Join(types, ", "))
}

func (c *call) typeOf(i int) row.Type { return c.args[i].Type }
func (c *call) kindOf(i int) row.Kind { return c.args[i].Type.Kind }
func (c *call) symbol(i int) string   { return c.args[i].Value.Text() }

// node makes the call's node, with the nullability of t.
func (c *call) node(t row.Type, link linker) (*Expr, error) {
	return (&Expr{Op: c.name, Type: t, Args: c.args, link: link}).folded(), nil
}

// total makes a node that is NULL only if an argument is.
func (c *call) total(t row.Type, link linker) (*Expr, error) {
	return c.node(t.WithNull(slices.ContainsFunc(c.args, isNullable)), link)
}

// partial makes a node that can be NULL for any arguments.
func (c *call) partial(t row.Type, link linker) (*Expr, error) { return c.node(t.WithNull(true), link) }

// changing makes a node that is not deterministic.
func (c *call) changing(t row.Type, link linker) (*Expr, error) {
	t = t.WithNull(slices.ContainsFunc(c.args, isNullable))
	return &Expr{Op: c.name, Type: t, Args: c.args, link: link, volatile: true}, nil
}

func isNullable(e *Expr) bool { return !e.Type.NotNull && e.Op != OpSymbol }

// total is the form of a function that always has type t, and is NULL only if an argument is.
func total(params string, t row.Type, link linker) form {
	return form{params, func(c *call) (*Expr, error) { return c.total(t, link) }}
}

// partial is the form of a function that always has type t, and can be NULL for any arguments.
func partial(params string, t row.Type, link linker) form {
	return form{params, func(c *call) (*Expr, error) { return c.partial(t, link) }}
}

// Apply calls a user's function, whose parameters and result have the given types. Arguments are converted as
// by [Env.Assign], and one that is NULL for a NOT NULL parameter makes the result NULL without a call.
// fn must be pure and safe for concurrent use.
func (env Env) Apply(name string, params []row.Type, result row.Type, fn func(args row.Row) (row.Value, error), args ...*Expr) (*Expr, error) {
	args, err := env.AssignAll(name, params, args)
	if err != nil {
		return nil, err
	}
	result = result.WithNull(!result.NotNull || slices.ContainsFunc(args, isNullable))
	return &Expr{Op: name, Type: result, Args: args, user: true, link: variadic(func(values row.Row) (row.Value, error) {
		for i, v := range values {
			if v.IsNull() && params[i].NotNull {
				return null, nil
			}
		}
		v, err := fn(values)
		if err != nil {
			return null, fmt.Errorf("%s: %w", name, err)
		}
		return v, nil
	})}, nil
}

// AssignAll converts the arguments of the named function to the types of its parameters, as by [Env.Assign].
func (env Env) AssignAll(name string, params []row.Type, args []*Expr) ([]*Expr, error) {
	if len(args) != len(params) {
		return nil, fmt.Errorf("%w; it takes %d arguments", (&call{env, name, args}).mismatch(), len(params))
	}
	assigned := make([]*Expr, len(args))
	for i, arg := range args {
		var err error
		if assigned[i], err = env.Assign(arg, params[i]); err != nil {
			return nil, fmt.Errorf("argument %d of %s: %w", i+1, name, err)
		}
	}
	return assigned, nil
}

// Field reads a field of a ROW.
func Field(e *Expr, index int) *Expr {
	if e.Op == opRow {
		return e.Args[index]
	}
	t := e.Type.Fields[index].Type
	t.NotNull = t.NotNull && e.Type.NotNull
	link := unary(func(v row.Value) (row.Value, error) { return v.Item(index), nil })
	return (&Expr{Op: OpField, Type: t, Args: []*Expr{e}, Index: index, link: link}).folded()
}
