package lower

import (
	"reflect"
	"slices"
	"sync"
	"time"

	"github.com/penstock-go/penstock/internal/engine/graph"
	"github.com/penstock-go/penstock/internal/engine/intervaljoin"
	"github.com/penstock-go/penstock/internal/engine/mem"
	"github.com/penstock-go/penstock/internal/engine/relation"
	"github.com/penstock-go/penstock/internal/sql/raw"
	"github.com/penstock-go/penstock/sdk"
	"github.com/penstock-go/penstock/transforms/sql/internal/expr"
	"github.com/penstock-go/penstock/transforms/sql/internal/plan"
	"github.com/penstock-go/penstock/transforms/sql/row"
	"github.com/penstock-go/penstock/transforms/table"
)

type (
	packedPair  = sdk.KV[row.Key, packed]
	packedPairs = table.Table[packedPair]
	// joined is a row of a join. A side that is missing has NULLs.
	joined      = table.Pair[packed, packed]
	joinedPairs = table.Table[sdk.KV[row.Key, joined]]
)

// latePair is the type of the late rows of a join's side.
var latePair = reflect.TypeFor[table.Change[packedPair]]()

func shapeOf(kind plan.JoinKind, leftWidth, rightWidth int) relation.Shape {
	leftNulls, rightNulls := row.KeyOf(make(row.Row, leftWidth)...), row.KeyOf(make(row.Row, rightWidth)...)
	s := relation.Shape{
		Out:  relation.ChangeOf(reflect.TypeFor[sdk.KV[row.Key, joined]]()),
		Pair: func(out, l, r mem.Pointer) { *(*joined)(out) = joined{First: *(*packed)(l), Second: *(*packed)(r)} },
	}
	if kind.Keeps(0) {
		s.Left = func(out, l mem.Pointer) { *(*joined)(out) = joined{First: *(*packed)(l), Second: rightNulls} }
	}
	if kind.Keeps(1) {
		s.Right = func(out, r mem.Pointer) { *(*joined)(out) = joined{First: leftNulls, Second: *(*packed)(r)} }
	}
	return s
}

// joinKey returns the function that computes the key of a side's row in one task, and reports whether that can have a partner.
func joinKey(equal []plan.Equality, side int, p *packer) func(row.Row) (row.Key, bool, error) {
	evals := plan.Map(equal, func(e plan.Equality) expr.Eval { return e.Sides[side].Compile() })
	alone := aloneKey(side)
	return func(r row.Row) (row.Key, bool, error) {
		p.bytes = p.bytes[:0]
		for i, eval := range evals {
			v, err := eval(r)
			if err != nil || v.IsNull() && !equal[i].NullSafe {
				return alone, false, err
			}
			p.bytes = raw.AppendKey(p.bytes, v)
		}
		return p.cut(), true, nil
	}
}

// aloneKey is the key of a side's rows that can have no partner. No other key starts as it does.
func aloneKey(side int) row.Key { return row.Key([]byte{0, byte(side)}) }

func (l *Lowerer) keyed(t rows, equal []plan.Equality, side int, keepsAlone bool) packedPairs {
	return table.FlatMapWith(t, func(emit func(packedPair)) func(row.Row) error {
		p := new(packer)
		keyOf := joinKey(equal, side, p)
		return func(r row.Row) error {
			key, matches, err := keyOf(r)
			if matches || keepsAlone && err == nil {
				emit(packedPair{Key: key, Value: p.pack(r)})
			}
			return err
		}
	}, skipping(l, plainRows(l.current.Inputs[side].Columns), sdk.Named([]string{"LeftKey", "RightKey"}[side]), keying(equal, side, keepsAlone))...)
}

// on returns the options that make a join test a condition.
func on(cond *expr.Expr) []sdk.Option {
	if cond.IsTrue() {
		return nil
	}
	eval, spare := cond.Compile(), sync.Pool{New: func() any { return new(row.Row) }}
	return []sdk.Option{table.On(func(l, r packed) bool {
		both := spare.Get().(*row.Row)
		*both = r.AppendTo(l.AppendTo((*both)[:0]))
		holds, err := eval(*both)
		spare.Put(both)
		if err != nil {
			sdk.Fail(err)
		}
		return holds.Bool()
	})}
}

// unpack returns the rows of a join that meet each of the conditions, which are tested in turn.
func (l *Lowerer) unpack(t joinedPairs, width int, conds ...*expr.Expr) rows {
	conds = slices.DeleteFunc(slices.Clone(conds), (*expr.Expr).IsTrue)
	evals := plan.Map(conds, (*expr.Expr).Compile)
	return table.FlatMapWith(t, func(emit func(row.Row)) func(sdk.KV[row.Key, joined]) error {
		memory := new(slab)
		r := memory.Take(width)[:0]
		return func(j sdk.KV[row.Key, joined]) error {
			r = j.Value.Second.AppendTo(j.Value.First.AppendTo(r[:0]))
			for _, eval := range evals {
				if holds, err := eval(r); !holds.Bool() {
					return err
				}
			}
			emit(r)
			r = memory.Take(width)[:0]
			return nil
		}
	}, append(computing(l, joinedRows(l.current), "Rows", conds...), unpackingPairs(l.current.Inputs[0].Width(), width, conds))...)
}

func (l *Lowerer) join(n *plan.Node, j plan.Join, left, right rows) rows {
	if j.Lookup.Source != nil && !right.Bounded() {
		l.fail(j.Lookup, "a join as of the time of processing is not supported with a table that is a stream; use the time column of the left table, or a plain join")
	}
	width := n.Inputs[0].Width()
	equal, rest := plan.SplitCond(j.Cond, width)
	interval, indexable := plan.IntervalOf(n), rest
	if interval == nil {
		indexable, rest = plan.Indexable(j.Kind, rest, width)
	}
	lefts, rights := l.keyed(left, equal, 0, j.Kind.Keeps(0)), l.keyed(right, equal, 1, j.Kind.Keeps(1))
	rows, opts := shapeOf(j.Kind, width, n.Inputs[1].Width()), on(rest)
	leftRows := func(u *unpacker) { cut(u, 0, width, func(l *packedPair) packed { return l.Value }) }
	if interval != nil {
		opts = lateRows(l, packedRows(n.Inputs[0]), table.LateRows, opts...)
		opts = lateRows(l, packedRows(n.Inputs[1]), table.LateRightRows, opts...)
	}
	within := func() joinedPairs {
		return joinedPairs(relation.IntervalJoin(relation.Table(lefts), relation.Table(rights), between(interval), rows, latePair, latePair, append(opts, intervaljoin.Planned{})))
	}
	indexed := indexing(j.Kind, indexable, width)
	byKey := func(opts ...sdk.Option) joinedPairs {
		return joinedPairs(relation.Join(relation.Table(lefts), relation.Table(rights), rows, append(opts, indexed...)))
	}
	switch {
	case interval != nil && j.Kind == plan.Anti:
		// The second side tells whether the row has a partner.
		rows.Pair = func(out, _, _ mem.Pointer) { (*joined)(out).Second = "partner" }
		rows.Left = func(out, l mem.Pointer) { (*joined)(out).First = *(*packed)(l) }
		return l.unpack(table.Filter(within(), func(j sdk.KV[row.Key, joined]) bool { return j.Value.Second == "" }), width)
	case interval != nil:
		return l.unpack(within(), n.Width())
	case j.Kind == plan.Semi:
		return unpacked(table.SemiJoin(lefts, rights, append(opts, indexed...)...), width, leftRows)
	case j.Kind == plan.Anti:
		return unpacked(table.AntiJoin(lefts, rights, append(opts, indexed...)...), width, leftRows)
	case j.Kind == plan.Inner && !n.AppendOnly && canFail(rest):
		return l.unpack(byKey(), n.Width(), expr.And(slices.DeleteFunc(rest.Conjuncts(), canFail)...), rest)
	case j.Kind == plan.Inner:
		return l.unpack(byKey(), n.Width(), rest)
	}
	return l.unpack(byKey(opts...), n.Width())
}

// packedTimeAt is timeAt for a packed row.
func packedTimeAt(column int, plus int64) func(packed) time.Time {
	return func(r packed) time.Time {
		v, rest := raw.Cut(string(r))
		for range column {
			v, rest = raw.Cut(rest)
		}
		return raw.AddMillis(row.Value(v), plus).Time()
	}
}

func between(i *plan.Interval) relation.Interval {
	at := func(column int) func(packed) time.Time {
		if !i.Windows {
			return packedTimeAt(column, i.Either.Wait())
		}
		clock, end := i.Either.WallClock(), packedTimeAt(column, i.Either.Delay-1)
		return func(r packed) time.Time { return clock.Due(sdk.TimeOf(end(r))).UTC() }
	}
	return relation.Interval{
		Left: relation.NewFunc(at(i.Times[0])), Right: relation.NewFunc(at(i.Times[1])),
		Lower: time.Duration(i.Lower) * time.Millisecond, Upper: time.Duration(i.Upper) * time.Millisecond,
	}
}

func (l *Lowerer) temporalJoin(n *plan.Node, j plan.TemporalJoin, left, right rows) rows {
	width, versioned := n.Inputs[0].Width(), n.Inputs[1]
	asked := n.Inputs[0].Columns[j.Time.Index]
	l.needTime(j.At, "a temporal join", asked, left)
	if !left.AppendOnly() {
		l.fail(j.At, "a temporal join is not supported for a left table whose rows can be updated or deleted")
		return left
	}
	columns := plan.Map(j.Versions, func(e *expr.Expr) int { return e.Index - width })
	equal, _ := plan.SplitCond(j.Cond, width)
	equal = plan.Map(columns[plan.VersionKey:], func(key int) plan.Equality {
		return equal[slices.IndexFunc(equal, func(e plan.Equality) bool { return l.names.SameValues(versioned, e.RightColumn(), key) })]
	})
	delay := max(asked.Wait(), versioned.Columns[columns[plan.VersionTime]].Wait())
	versions := sdk.ParDoWith(table.ToAppend(right), func(*sdk.Context) (sdk.DoFn[row.Row, version], error) {
		return sdk.DoFn[row.Row, version]{Process: versionMaker(equal, columns, delay)}, nil
	}, sdk.Named("Versions"))
	kind := plan.Inner
	if j.Outer {
		kind = plan.Left
	}
	probes, at := relation.Table(l.keyed(left, equal, 0, j.Outer)), relation.NewFunc(packedTimeAt(j.Time.Index, delay))
	answers := relation.TemporalJoin(probes, at, relation.VersionsFromUpserts(graph.Collection(versions), nil),
		shapeOf(kind, width, versioned.Width()), latePair, lateRows(l, packedRows(n.Inputs[0]), table.LateRows, on(j.Cond)...))
	return l.unpack(joinedPairs(answers), n.Width())
}

type version = table.Upsert[row.Key, packed]

// versionMaker returns the function that makes a row of the right table a version, for one task.
func versionMaker(equal []plan.Equality, columns []int, delay int64) func(*sdk.Context, row.Row, *sdk.Emitter[version]) error {
	p := new(packer)
	keyOf := joinKey(equal, 1, p)
	return func(ctx *sdk.Context, r row.Row, out *sdk.Emitter[version]) error {
		key, matches, err := keyOf(r)
		u := version{Key: key, Row: p.pack(r), Version: r[columns[plan.VersionNumber]].Int(), Sequence: r[columns[plan.VersionSequence]].Int()}
		if !r[columns[plan.VersionLive]].Bool() {
			u.Op = table.Delete
		}
		// A delete that does not tell its time holds from when it came.
		stamp := ctx.Stamp()
		if from := r[columns[plan.VersionTime]]; !from.IsNull() {
			stamp.Time = sdk.Time(from.Int() + delay)
		}
		if matches {
			out.EmitStamped(u, stamp)
		}
		return err
	}
}
