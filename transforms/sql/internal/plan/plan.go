// Package plan is SQL's relational algebra. A plan is a graph of immutable nodes, each of which knows what
// follows from its inputs: its columns, its keys, and whether its rows are only ever added.
package plan

import (
	"slices"

	"github.com/penstock-go/penstock/transforms/sql/internal/expr"
	"github.com/penstock-go/penstock/transforms/sql/row"
)

// Node is an operator with its inputs. Only [New] makes one.
type Node struct {
	Op      Op
	Inputs  []*Node
	Columns []Column
	// Keys are sets of columns in which no two rows are alike. An empty set says that there is at most one row.
	Keys [][]int
	// AppendOnly says that no row is ever taken back, even if the input is a stream.
	AppendOnly bool
	// Depth is the length of the longest path to a leaf.
	Depth int
}

// Op is an operator. Its expressions read the columns of all its inputs, numbered one input after another.
type Op interface {
	// Rewrite returns the operator with each expression passed through fn.
	Rewrite(fn func(*expr.Expr) *expr.Expr) Op
	// derive fills in a node, whose Columns start as those of its inputs.
	derive(n *Node)
	// describe tells all that sets the operator apart, given names for the columns of its inputs. It is for EXPLAIN
	// and for finding equal nodes. The names of steps come from package saved, which must be told of a new operator or field.
	describe(names []string) string
}

// Column is a column of a node.
type Column struct {
	row.Column
	Role Role
	// Delay is for a column with a Role. It is in milliseconds, and is added to the column's times where they are saved, so it
	// is part of the names of steps. [Column.Wait] and [Column.WallClock] say when rows are due.
	Delay int64
	// lag is for a time attribute whose rows can be due later than Delay says.
	lag int64
	// closing is for the bounds of a window.
	closing closing
	// Clock says that the column is a PROCTIME().
	Clock bool
	// disorder is that of the source, in milliseconds, unless Delay includes it.
	disorder int64
}

// Role is what a column says about when its row comes.
type Role int8

// The roles. Those of a window are kept only as long as a row comes by its window's end.
const (
	Plain Role = iota
	EventTime
	WindowTime
	WindowStart
	WindowEnd
)

// IsTime reports whether the watermark bounds c, which Flink calls being a time attribute.
func (c Column) IsTime() bool { return c.Role == EventTime || c.Role == WindowTime }

func (c Column) plain() Column {
	c.Role, c.Delay, c.lag, c.closing = Plain, 0, 0, closing{}
	return c
}

// replaceable returns a time column of rows that are taken back when a later one is due. As in Flink, that is
// on time until the source's watermark has caught up.
func (c Column) replaceable() Column {
	c.Delay, c.lag, c.disorder = c.Delay+c.disorder, c.lag+c.disorder, 0
	return c
}

func newColumn(name string, t row.Type) Column {
	return Column{Column: row.Column{Name: name, Type: t}}
}

// New returns the node that applies op to inputs.
func New(op Op, inputs ...*Node) *Node {
	n := &Node{Op: op, Inputs: inputs, AppendOnly: true}
	for _, in := range inputs {
		n.Depth, n.AppendOnly = max(n.Depth, in.Depth+1), n.AppendOnly && in.AppendOnly
		n.Columns = append(n.Columns, in.Columns...)
	}
	op.derive(n)
	return n
}

// Ref returns the expression that reads a column of n.
func (n *Node) Ref(column int) *expr.Expr { return expr.Column(column, n.Columns[column].Type) }

// Refs returns an expression for each column of n.
func (n *Node) Refs() []*expr.Expr {
	refs := make([]*expr.Expr, len(n.Columns))
	for i := range refs {
		refs[i] = n.Ref(i)
	}
	return refs
}

// Names returns the names of n's columns.
func (n *Node) Names() []string {
	names := make([]string, len(n.Columns))
	for i, c := range n.Columns {
		names[i] = c.Name
	}
	return names
}

// Width returns the number of n's columns.
func (n *Node) Width() int { return len(n.Columns) }

// UniqueIn reports whether no two rows of n are alike in the given columns.
func (n *Node) UniqueIn(columns ...int) bool {
	return slices.ContainsFunc(n.Keys, func(key []int) bool {
		return !slices.ContainsFunc(key, func(c int) bool { return !slices.Contains(columns, c) })
	})
}

// maxKeys keeps the keys of a chain of joins from multiplying.
const maxKeys = 8

func (n *Node) addKeys(keys ...[]int) {
	for _, key := range keys {
		if len(n.Keys) < maxKeys && !n.UniqueIn(key...) {
			n.Keys = append(n.Keys, key)
		}
	}
}

// columnOf returns the column that e reads if it does nothing else, and otherwise a plain one. While a
// subquery is being bound, e may read a column of the query around it, which is not among columns.
func columnOf(e *expr.Expr, columns []Column) Column {
	if e.IsColumn() && e.Index < len(columns) {
		return columns[e.Index]
	}
	return newColumn("", e.Type)
}

// Exprs returns the expressions of op.
func Exprs(op Op) (all []*expr.Expr) {
	op.Rewrite(func(e *expr.Expr) *expr.Expr {
		all = append(all, e)
		return e
	})
	return all
}

// Indexes returns the columns that those of exprs read which do nothing else.
func Indexes(exprs []*expr.Expr) []int {
	columns := []int{}
	for _, e := range exprs {
		if e.IsColumn() {
			columns = append(columns, e.Index)
		}
	}
	return columns
}

// Shift returns e reading columns that are further on by so many.
func Shift(e *expr.Expr, by int) *expr.Expr { return e.Remap(func(i int) int { return i + by }) }

// Span returns the numbers from first up to end.
func Span(first, end int) []int {
	span := make([]int, end-first)
	for i := range span {
		span[i] = first + i
	}
	return span
}

// Map returns what fn makes of each item.
func Map[In, Out any](items []In, fn func(In) Out) []Out {
	mapped := make([]Out, len(items))
	for i, item := range items {
		mapped[i] = fn(item)
	}
	return mapped
}

// Sorted returns the nodes that roots depend on, and roots themselves, each once and after its inputs.
func Sorted(roots ...*Node) (sorted []*Node) {
	seen := map[*Node]bool{}
	var visit func(*Node)
	visit = func(n *Node) {
		if !seen[n] {
			seen[n] = true
			for _, in := range n.Inputs {
				visit(in)
			}
			sorted = append(sorted, n)
		}
	}
	for _, root := range roots {
		visit(root)
	}
	return sorted
}

// Uses counts how often each node is an input or a root.
func Uses(roots ...*Node) map[*Node]int {
	uses := map[*Node]int{}
	for _, root := range roots {
		uses[root]++
	}
	for _, n := range Sorted(roots...) {
		for _, in := range n.Inputs {
			uses[in]++
		}
	}
	return uses
}
