package table

import (
	"github.com/penstock-go/penstock/internal/engine/graph"
	"github.com/penstock-go/penstock/internal/engine/lineage"
	"github.com/penstock-go/penstock/sdk"
	"github.com/penstock-go/penstock/transforms"
)

// Distinct returns each row of t once.
func Distinct[T any](t Table[T], opts ...sdk.Option) Table[T] {
	distinct := recount("Distinct", opts, func(c counts) int64 { return min(c.Left, 1) }, t)
	distinct.appendOnly, distinct.key = t.appendOnly, t.key
	return distinct
}

// Union returns once each row that either table has.
func Union[T any](left, right Table[T], opts ...sdk.Option) Table[T] {
	return Distinct(UnionAll(left, right), withKind(opts, "Union")...)
}

// Intersect returns once each row that both tables have.
func Intersect[T any](left, right Table[T], opts ...sdk.Option) Table[T] {
	both := recount("Intersect", opts, func(c counts) int64 { return min(c.Left, c.Right, 1) }, left, right)
	both.appendOnly, both.key = left.appendOnly && right.appendOnly, left.key
	return both
}

// IntersectAll returns each row as often as the table that has it less often.
func IntersectAll[T any](left, right Table[T], opts ...sdk.Option) Table[T] {
	both := recount("IntersectAll", opts, func(c counts) int64 { return min(c.Left, c.Right) }, left, right)
	both.appendOnly, both.key = left.appendOnly && right.appendOnly, left.key
	return both
}

// Except returns once each row that left has and right has not.
func Except[T any](left, right Table[T], opts ...sdk.Option) Table[T] {
	rest := recount("Except", opts, func(c counts) int64 { return max(min(c.Left, 1)-c.Right, 0) }, left, right)
	rest.key = left.key
	return rest
}

// ExceptAll returns each row as many times more as left has it than right.
func ExceptAll[T any](left, right Table[T], opts ...sdk.Option) Table[T] {
	rest := recount("ExceptAll", opts, func(c counts) int64 { return max(c.Left-c.Right, 0) }, left, right)
	rest.key = left.key
	return rest
}

// counts says how often two tables have a row.
type counts struct{ Left, Right int64 }

// recount returns each row of one or two tables as often as copies says.
func recount[T any](kind string, opts []sdk.Option, copies func(counts) int64, tables ...Table[T]) Table[T] {
	opts, leave := tables[0].Pipeline().Composite(kind, meaning(opts, "%s", kind))
	defer leave()
	var parts []sdk.PCollection[sdk.KV[T, counts]]
	endless, bounded := false, true
	// With a right table that takes copies away, even rows that only append can delete.
	adds, grows := copies(counts{1, 1}) > 0, true
	for i, t := range tables {
		endless, bounded, grows = endless || t.endless, bounded && t.Bounded(), grows && t.appendOnly
		parts = append(parts, transforms.Map(t.changes, func(c change[T]) sdk.KV[T, counts] {
			if i == 0 {
				return sdk.KV[T, counts]{Key: c.Row, Value: counts{Left: c.Weight}}
			}
			return sdk.KV[T, counts]{Key: c.Row, Value: counts{Right: c.Weight}}
		}, sdk.Kind("ByRow")))
	}
	apply := func(ctx *sdk.Context, s *sorter, row *sdk.Key[T, counts], due []counts, out *sdk.Emitter[change[T]]) error {
		state := row.State()
		before := *state
		for _, c := range due {
			state.Left, state.Right = state.Left+c.Left, state.Right+c.Right
		}
		if state.Left < 0 || state.Right < 0 {
			return errImpure
		}
		switch gained := copies(*state) - copies(before); {
		case gained == 0:
		case !bounded && (!grows || !adds):
			out.Emit(change[T]{row.Key(), gained})
		default:
			if !adds {
				before.Right = state.Right // what is taken away counts first, so that no copy is taken back
			}
			// Each copy gets the stamp of the row that brings it about.
			byTime := func(i, j int) int {
				a, b := ctx.StampOf(i), ctx.StampOf(j)
				return compareTimes(&a, &b)
			}
			for _, i := range s.sort(len(due), byTime) {
				after := counts{before.Left + due[i].Left, min(before.Right+due[i].Right, state.Right)}
				if gained := copies(after) - copies(before); gained > 0 {
					out.EmitStamped(change[T]{row.Key(), gained}, ctx.StampOf(i))
				}
				before = after
			}
		}
		if *state == (counts{}) {
			row.Clear()
		}
		return nil
	}
	changes := sdk.KeyedWith(sdk.Flatten(parts...), func(*sdk.Context) (sdk.KeyedFn[T, counts, counts, change[T]], error) {
		s := new(sorter)
		return sdk.KeyedFn[T, counts, counts, change[T]]{ProcessDue: func(ctx *sdk.Context, row *sdk.Key[T, counts], due []counts, out *sdk.Emitter[change[T]]) error {
			return apply(ctx, s, row, due, out)
		}}, nil
	}, applyOptions(opts, endless, "every distinct row; see table.Retain")...)
	if max(copies(counts{2, 0}), copies(counts{2, 2})) == 1 {
		lineage.KeepsOnly(graph.Collection(changes), lineage.FirstStamps)
	}
	return Table[T]{changes: changes, endless: endless}
}
