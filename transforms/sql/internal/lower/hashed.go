package lower

import (
	"slices"

	"github.com/penstock-go/penstock/internal/engine/relation"
	"github.com/penstock-go/penstock/transforms/sql/internal/expr"
	"github.com/penstock-go/penstock/transforms/sql/internal/hashed"
	"github.com/penstock-go/penstock/transforms/sql/internal/plan"
)

// hashJoin joins bounded tables.
func (l *Lowerer) hashJoin(n *plan.Node, j plan.Join, sides [2]rows) rows {
	equal, rest := plan.SplitCond(j.Cond, n.Inputs[0].Width())
	indexable, rest := plan.Indexable(j.Kind, rest, n.Inputs[0].Width())
	join := hashed.Join{Kind: j.Kind, NullSafe: plan.Map(equal, func(e plan.Equality) bool { return e.NullSafe }), Rest: rest, MayFail: !plan.Movable(rest)}
	join.Band, _ = plan.BandOf(indexable, n.Inputs[0].Width())
	if j.Method == plan.BuildRight {
		join.Small = 1
	}
	for side, in := range n.Inputs {
		exprs := in.Refs()
		for i := range equal {
			key := keyExpr(equal[:i+1], side)
			if !key.IsColumn() {
				exprs, key = append(exprs, key), expr.Column(len(exprs), key.Type)
			}
			join.Keys[side] = append(join.Keys[side], key.Index)
		}
		join.Widths[side] = in.Width()
		if len(exprs) > in.Width() {
			sides[side] = l.projectOf(in.Columns, sides[side], exprs)
		}
	}
	if j.Kind != plan.Inner || !join.MayFail {
		return rows(join.Of(relation.Table(sides[0]), relation.Table(sides[1])))
	}
	// A filter can skip a pair that fails.
	join.Rest, join.MayFail = expr.And(), false
	return l.filterOf(n.Columns, rows(join.Of(relation.Table(sides[0]), relation.Table(sides[1]))), rest)
}

// keyExpr returns one side of the last of some equalities. If that can fail, it is not computed for a row which
// an earlier NULL has left without a partner.
func keyExpr(equal []plan.Equality, side int) *expr.Expr {
	key := equal[len(equal)-1].Sides[side]
	earlier := slices.DeleteFunc(slices.Clone(equal[:len(equal)-1]), func(e plan.Equality) bool { return e.NullSafe || e.Sides[side].Type.NotNull })
	if len(earlier) == 0 || !canFail(key) {
		return key
	}
	alone := expr.Or(plan.Map(earlier, func(e plan.Equality) *expr.Expr { return expr.IsNull(e.Sides[side]) })...)
	guarded, err := expr.Env{}.Call("CASE", alone, expr.Null(), key)
	if err != nil {
		return key // The expression is too large to grow.
	}
	return guarded
}
