package lower

import (
	"slices"
	"sync"
	"time"

	"github.com/penstock-go/penstock/sdk"
	"github.com/penstock-go/penstock/transforms/sql/internal/expr"
	"github.com/penstock-go/penstock/transforms/sql/internal/plan"
	"github.com/penstock-go/penstock/transforms/sql/row"
	"github.com/penstock-go/penstock/transforms/table"
)

type shape = table.JoinShape[row.Row, row.Row, row.Row]

func shapeOf(kind plan.JoinKind, leftWidth, rightWidth int) shape {
	leftNulls, rightNulls := make(row.Row, leftWidth), make(row.Row, rightWidth)
	s := shape{Pair: func(l, r row.Row) row.Row { return slices.Concat(l, r) }}
	if kind.Keeps(0) {
		s.Left = func(l row.Row) row.Row { return slices.Concat(l, rightNulls) }
	}
	if kind.Keeps(1) {
		s.Right = func(r row.Row) row.Row { return slices.Concat(leftNulls, r) }
	}
	return s
}

// joinKey returns the function that computes the key of a side's row, and reports whether that can have a partner.
func joinKey(equal []plan.Equality, side int) func(row.Row) (row.Key, bool, error) {
	evals := plan.Map(equal, func(e plan.Equality) expr.Eval { return e.Sides[side].Compile() })
	// No key starts as this one does, which is the side's own.
	alone := row.Key([]byte{0, byte(side)})
	return func(r row.Row) (row.Key, bool, error) {
		key := make([]byte, 0, 128)
		for i, eval := range evals {
			v, err := eval(r)
			if err != nil || v.IsNull() && !equal[i].NullSafe {
				return alone, false, err
			}
			key = row.AppendKey(key, v)
		}
		return row.Key(key), true, nil
	}
}

func keyed(t rows, equal []plan.Equality, side int, keepsAlone bool) pairs {
	keyOf := joinKey(equal, side)
	return table.FlatMapWith(t, func(emit func(pair)) func(row.Row) error {
		return func(r row.Row) error {
			key, matches, err := keyOf(r)
			if matches || keepsAlone && err == nil {
				emit(pair{Key: key, Value: r})
			}
			return err
		}
	}, sdk.Named([]string{"LeftKey", "RightKey"}[side]))
}

// on returns the options that make a join test a condition.
func on(cond *expr.Expr) []sdk.Option {
	if cond.IsTrue() {
		return nil
	}
	eval, spare := cond.Compile(), sync.Pool{New: func() any { return new(row.Row) }}
	return []sdk.Option{table.On(func(l, r row.Row) bool {
		both := spare.Get().(*row.Row)
		*both = append(append((*both)[:0], l...), r...)
		holds, err := eval(*both)
		if spare.Put(both); err != nil {
			sdk.Fail(err)
		}
		return holds.Bool()
	})}
}

func (l *Lowerer) join(n *plan.Node, j plan.Join, left, right rows) rows {
	if j.Lookup.Source != nil && !right.Bounded() {
		l.fail(j.Lookup, "a join as of the time of processing is not supported with a table that is a stream; use the time column of the left table, or a plain join")
	}
	width := n.Inputs[0].Width()
	equal, rest := plan.SplitCond(j.Cond, width)
	lefts, rights := keyed(left, equal, 0, j.Kind.Keeps(0)), keyed(right, equal, 1, j.Kind.Keeps(1))
	rows, opts := shapeOf(j.Kind, width, n.Inputs[1].Width()), on(rest)
	switch interval := plan.IntervalOf(n); {
	case interval != nil && j.Kind == plan.Anti:
		rows.Pair, rows.Left = func(_, _ row.Row) row.Row { return nil }, func(l row.Row) row.Row { return l }
		return table.Filter(table.Values(table.IntervalJoinInto(lefts, rights, between(interval), rows, opts...)), func(r row.Row) bool { return len(r) > 0 })
	case interval != nil:
		return table.Values(table.IntervalJoinInto(lefts, rights, between(interval), rows, opts...))
	case j.Kind == plan.Semi:
		return table.Values(table.SemiJoin(lefts, rights, opts...))
	case j.Kind == plan.Anti:
		return table.Values(table.AntiJoin(lefts, rights, opts...))
	case j.Kind == plan.Inner && !n.AppendOnly && canFail(rest):
		return filter(table.Values(table.JoinInto(lefts, rights, rows, on(expr.And(slices.DeleteFunc(rest.Conjuncts(), canFail)...))...)), rest)
	}
	return table.Values(table.JoinInto(lefts, rights, rows, opts...))
}

func between(i *plan.Interval) table.Interval[row.Row, row.Row] {
	delay := i.Delay
	if i.Windows {
		delay--
	}
	return table.Between(timeAt(i.Times[0], delay), timeAt(i.Times[1], delay), time.Duration(i.Lower)*time.Millisecond, time.Duration(i.Upper)*time.Millisecond)
}

func (l *Lowerer) temporalJoin(n *plan.Node, j plan.TemporalJoin, left, right rows) rows {
	width, versioned := n.Inputs[0].Width(), n.Inputs[1]
	asked := n.Inputs[0].Columns[j.Time.Index]
	if l.needTime(j.At, "a temporal join", asked, left); !left.AppendOnly() {
		l.fail(j.At, "a temporal join is not supported for a left table whose rows can be updated or deleted")
		return left
	}
	columns := plan.Map(j.Versions, func(e *expr.Expr) int { return e.Index - width })
	equal, _ := plan.SplitCond(j.Cond, width)
	equal = plan.Map(columns[plan.VersionKey:], func(key int) plan.Equality {
		return equal[slices.IndexFunc(equal, func(e plan.Equality) bool { return e.Reads(versioned, versioned.Columns[key]) })]
	})
	delay, keyOf := max(asked.Delay, versioned.Columns[columns[plan.VersionTime]].Delay), joinKey(equal, 1)
	versions := sdk.ParDo(table.ToAppend(right), func(ctx *sdk.Context, r row.Row, out *sdk.Emitter[upsert]) error {
		key, matches, err := keyOf(r)
		u := upsert{Key: key, Row: r, Version: r[columns[plan.VersionNumber]].Int(), Sequence: r[columns[plan.VersionSequence]].Int()}
		if !r[columns[plan.VersionLive]].Bool() {
			u.Op = table.Delete
		}
		// A delete that does not tell its time holds from when it came.
		stamp := sdk.Stamp{Time: ctx.Time(), Due: ctx.Due(), Window: sdk.GlobalWindow()}
		if from := r[columns[plan.VersionTime]]; !from.IsNull() {
			stamp.Time = sdk.Time(from.Int() + delay)
		}
		if matches {
			out.EmitStamped(u, stamp)
		}
		return err
	}, sdk.Named("Versions"))
	kind := plan.Inner
	if j.Outer {
		kind = plan.Left
	}
	return table.Values(table.TemporalJoinInto(keyed(left, equal, 0, j.Outer), timeAt(j.Time.Index, delay), table.VersionsFromUpserts(versions),
		shapeOf(kind, width, versioned.Width()), on(j.Cond)...))
}
