package bind

import (
	"math"
	"slices"
	"strings"
	"time"

	"github.com/penstock-go/penstock/internal/engine/windowing"
	"github.com/penstock-go/penstock/internal/format/sql/syntax"
	"github.com/penstock-go/penstock/transforms/sql/internal/expr"
	"github.com/penstock-go/penstock/transforms/sql/internal/plan"
	"github.com/penstock-go/penstock/transforms/sql/row"
)

// windowOf checks the arguments of a window function, which come in the same order in both of its forms.
func (b *Binder) windowOf(at syntax.Node, kind plan.WindowKind, of *expr.Expr, lengths []syntax.Expr) plan.Window {
	w := plan.Window{At: at.Position(), Kind: kind, Time: of, WholeRows: b.WritesLetters && !b.Batch}
	if !of.Type.Kind.IsTimestamp() {
		fail(at, "the time of %s must be a TIMESTAMP or a TIMESTAMP_LTZ, not %v", kind, of.Type.WithNull(true))
	}
	wanted := []*time.Duration{&w.Step, &w.Size, &w.Offset}
	switch kind {
	case plan.Tumble:
		wanted = wanted[1:]
	case plan.Session:
		wanted = wanted[1:2]
	}
	if len(lengths) > len(wanted) || len(lengths) < max(1, len(wanted)-1) {
		fail(at, "%s cannot take %d intervals", kind, len(lengths))
	}
	for i, written := range lengths {
		length := b.constant(written, "the length of a window")
		switch isOffset, n := wanted[i] == &w.Offset, length.Value.Int(); {
		case length.Type.Kind == row.IntervalMonths:
			panic(syntax.Unsupported(written, "a window of months or years"))
		case length.Type.Kind != row.IntervalMillis && (!isOffset || length.Type.Kind != row.Time):
			fail(written, "the length of a window must be an interval, such as INTERVAL '10' SECOND")
		case n <= 0 && !isOffset || max(n, -n) > math.MaxInt64/int64(4*time.Millisecond):
			fail(written, "the length of a window must be positive, and under 70 years")
		}
		*wanted[i] = time.Duration(length.Value.Int()) * time.Millisecond
	}
	switch {
	case kind == plan.Cumulate && w.Size%w.Step != 0:
		fail(at, "the size of CUMULATE, %v, must be a multiple of its step, %v", w.Size, w.Step)
	case w.Step > 0 && w.Size/w.Step > windowing.MaxOverlap:
		fail(at, "each row would be in more than %d windows", windowing.MaxOverlap)
	}
	if of.Type.Kind == row.TimestampLTZ {
		w.Zone = b.Env.Zone
	}
	return w
}

func (b *Binder) windowTable(t *syntax.WindowTable, outer *scope) relation {
	in := b.relation(t.Input, outer)
	column := func(name syntax.Ident) *expr.Expr { return (&scope{fields: in.fields}).resolve([]syntax.Ident{name}) }
	node := plan.New(plan.Windows{Window: b.windowOf(t, plan.WindowKind(t.Function), column(t.Time), t.Intervals), Partition: plan.Map(t.PartitionBy, column)}, in.node)
	return relationOf(node, append(in.names(), node.Names()[in.node.Width():]...)).aliased(t.Alias, "")
}

// groupWindow is the window in a GROUP BY.
type groupWindow struct {
	kind plan.WindowKind
	// args are as written, and bounds its start, end and time.
	args, bounds []*expr.Expr
}

func isGroupWindow(name string) bool {
	return slices.Contains([]plan.WindowKind{plan.Tumble, plan.Hop, plan.Session}, plan.WindowKind(name))
}

// groupWindow adds the columns of a window to the block's node, and returns them.
func (k *block) groupWindow(c *syntax.Call, keys []*expr.Expr) []*expr.Expr {
	if len(c.Args) == 0 {
		fail(c, "%s takes a time and its intervals", c.Name)
	}
	k.window = &groupWindow{kind: plan.WindowKind(c.Name), args: k.windowArgs(c)}
	windows := plan.Windows{Window: k.windowOf(c, k.window.kind, k.column(k.window.args[0]), c.Args[1:])}
	if k.window.kind == plan.Session {
		windows.Partition = plan.Map(keys, k.column)
	}
	k.node = plan.New(windows, k.node)
	k.window.bounds = k.node.Refs()[k.node.Width()-3:]
	return k.window.bounds
}

func (k *block) windowArgs(c *syntax.Call) []*expr.Expr {
	return plan.Map(c.Args, func(e syntax.Expr) *expr.Expr { return k.bindIn(clause{name: c.Name}, e) })
}

// windowBound binds TUMBLE_START and its like, and returns nil for any other function.
func (k *block) windowBound(c *syntax.Call) *expr.Expr {
	kind, suffix, _ := strings.Cut(c.Name, "_")
	bound := slices.Index([]string{"START", "END", "ROWTIME", "PROCTIME"}, suffix)
	switch {
	case isGroupWindow(c.Name):
		fail(c, "%s can stand only in GROUP BY or in FROM; its bounds are %[1]s_START and %[1]s_END", c.Name)
	case !isGroupWindow(kind) || bound < 0:
		return nil
	case k.window == nil || string(k.window.kind) != kind ||
		!slices.EqualFunc(k.window.args, k.windowArgs(c), func(a, b *expr.Expr) bool { return a.String() == b.String() }):
		fail(c, "%s needs a %s with the same arguments in GROUP BY", c.Name, kind)
	}
	return k.window.bounds[min(bound, 2)]
}
