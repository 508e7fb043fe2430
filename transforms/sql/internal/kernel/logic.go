package kernel

import (
	"github.com/penstock-go/penstock/internal/sql/raw"
	"github.com/penstock-go/penstock/internal/sql/vector"
	"github.com/penstock-go/penstock/transforms/sql/internal/expr"
	"github.com/penstock-go/penstock/transforms/sql/row"
)

// Filter returns the rows of a batch that meet a condition, in order, or false if it gives up. They are valid until its next call.
type Filter func(in *vector.Batch) (rows []int32, ok bool)

// CompileFilter is [Compile] for a condition.
func CompileFilter(cond *expr.Expr) Filter {
	all := &connective{args: []Kernel{Compile(cond)}}
	if cond.Op == "AND" && len(cond.Args) < maxNodes/8 {
		all.args = all.args[:0]
		for _, part := range cond.Args {
			all.args = append(all.args, Compile(part))
		}
	}
	return func(in *vector.Batch) ([]int32, bool) {
		rows, ok := all.undecided(in)
		if !ok || len(all.unknown) == 0 {
			return rows, ok
		}
		kept := rows[:0]
		for _, i := range rows {
			if !all.unknown[i] {
				kept = append(kept, i)
			}
		}
		return kept, true
	}
}

// narrower gives the arguments of a node the rows that reach them.
type narrower struct{ part vector.Batch }

func (n *narrower) of(in *vector.Batch, rows []int32) *vector.Batch {
	if len(rows) == in.Len() {
		return in
	}
	n.part.Select(in, rows)
	return &n.part
}

// connective is an AND or an OR.
type connective struct {
	args []Kernel
	// decisive is the value of an argument that settles the result.
	decisive int64
	narrower
	open []int32
	// unknown marks the rows for which an argument was NULL. It is empty if there are none.
	unknown []bool
	out     vector.Vector
}

func (c compiler) connective(e *expr.Expr) *connective {
	return &connective{args: c.compileAll(e.Args), decisive: one(e.Op == "OR")}
}

// undecided returns the rows for which no argument is decisive.
func (c *connective) undecided(in *vector.Batch) (rows []int32, ok bool) {
	rows, c.open, c.unknown = vector.All(in.Len()), vector.Resize(c.open, in.Len()), c.unknown[:0]
	for _, arg := range c.args {
		v := arg(c.of(in, rows))
		if v == nil {
			return nil, false
		}
		open, decisive, n := c.open, c.decisive, 0
		if len(v.Nulls) == 0 {
			for i, word := range v.Words[:len(rows)] {
				open[n] = rows[i]
				n += int(one(word != decisive))
			}
		} else {
			c.unknown = append(c.unknown, make([]bool, in.Len()-len(c.unknown))...)
			for i, null := range v.Nulls {
				at := rows[i]
				open[n], c.unknown[at] = at, c.unknown[at] || null
				n += int(one(null || v.Words[i] != decisive))
			}
		}
		rows = open[:n]
		if n == 0 {
			break
		}
	}
	return rows, true
}

func (c *connective) values(in *vector.Batch) *vector.Vector {
	rows, ok := c.undecided(in)
	if !ok {
		return nil
	}
	c.out.Reset(raw.Int, in.Len())
	for i := range c.out.Words {
		c.out.Words[i] = c.decisive
	}
	for _, i := range rows {
		c.out.Words[i] = 1 - c.decisive
		if len(c.unknown) > 0 && c.unknown[i] {
			c.out.Set(int(i), row.Value{})
		}
	}
	return &c.out
}

// choice is CASE, whose arguments are conditions and results in turn, and then the result for the other rows.
func (c compiler) choice(e *expr.Expr) Kernel {
	var (
		args, tag   = c.compileAll(e.Args), vector.TagOf(e.Type)
		part        narrower
		taken, left []int32
		out         vector.Vector
	)
	give := func(result Kernel, in *vector.Batch, rows []int32) bool {
		if len(rows) == 0 {
			return true
		}
		v := result(part.of(in, rows))
		if v != nil {
			out.Scatter(rows, v)
		}
		return v != nil
	}
	return func(in *vector.Batch) *vector.Vector {
		out.Reset(tag, in.Len())
		taken, left = vector.Resize(taken, in.Len()), vector.Resize(left, in.Len())
		rows := vector.All(in.Len())
		for rest := args; len(rest) > 1 && len(rows) > 0; rest = rest[2:] {
			holds := rest[0](part.of(in, rows))
			if holds == nil {
				return nil
			}
			yes := 0
			for i, word := range holds.Words {
				taken[yes], left[i-yes] = rows[i], rows[i]
				yes += int(one(word != 0))
			}
			rows = left[:len(rows)-yes]
			if !give(rest[1], in, taken[:yes]) {
				return nil
			}
		}
		if !give(args[len(args)-1], in, rows) {
			return nil
		}
		return &out
	}
}

func (c compiler) coalesce(e *expr.Expr) Kernel {
	var (
		args, tag = c.compileAll(e.Args), vector.TagOf(e.Type)
		part      narrower
		left      []int32
		out       vector.Vector
	)
	return func(in *vector.Batch) *vector.Vector {
		out.Reset(tag, in.Len())
		rows := vector.All(in.Len())
		for at := 0; at < len(args) && len(rows) > 0; at++ {
			v := args[at](part.of(in, rows))
			if v == nil || at == 0 && len(v.Nulls) == 0 {
				return v
			}
			left = left[:0]
			for i, row := range rows {
				out.Set(int(row), v.Value(i))
				if v.IsNull(i) {
					left = append(left, row)
				}
			}
			rows = left
		}
		return &out
	}
}

// test is NOT, IS NULL, IS TRUE or IS FALSE.
func test(op string) loop {
	return func(out, a, _ *vector.Vector) bool {
		out.Reset(raw.Int, a.Len())
		switch op {
		case "IS NULL":
			for i := range out.Words {
				out.Words[i] = one(a.IsNull(i))
			}
		case "IS TRUE":
			copy(out.Words, a.Words)
		default:
			for i, word := range a.Words {
				out.Words[i] = one(word == 0 && !a.IsNull(i))
			}
		}
		if op == "NOT" {
			inheritNulls(out, a, a)
		}
		return true
	}
}
