package hashed

import (
	"maps"
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/penstock-go/penstock/internal/engine/lineage"
	"github.com/penstock-go/penstock/internal/engine/relation"
	"github.com/penstock-go/penstock/internal/testing/vectortest"
	"github.com/penstock-go/penstock/transforms/sql/internal/expr"
	"github.com/penstock-go/penstock/transforms/sql/internal/plan"
	"github.com/penstock-go/penstock/transforms/sql/row"
)

// nestedLoops is the model of a join.
func nestedLoops(j Join, sides [2][]row.Row) bag {
	want, rest := bag{}, j.Rest.Compile()
	matched := [2][]bool{make([]bool, len(sides[0])), make([]bool, len(sides[1]))}
	for l, left := range sides[0] {
		for r, right := range sides[1] {
			both := slices.Concat(left[:j.Widths[0]], right[:j.Widths[1]])
			holds, _ := rest(both)
			partners := holds.Bool()
			for k, nullSafe := range j.NullSafe {
				a, b := left[j.Keys[0][k]], right[j.Keys[1][k]]
				partners = partners && row.Compare(a, b) == 0 && (nullSafe || !a.IsNull())
			}
			matched[0][l], matched[1][r] = matched[0][l] || partners, matched[1][r] || partners
			if partners && !j.Kind.Sieves() {
				want.add(both, 1)
			}
		}
	}
	for side, all := range sides {
		for i, r := range all {
			parts := [2]row.Row{make(row.Row, j.Widths[0]), make(row.Row, j.Widths[1])}
			parts[side] = r[:j.Widths[side]]
			if j.Kind.Sieves() {
				parts[1] = nil
			}
			if j.Kind == plan.Semi && side == 0 && matched[0][i] || j.Kind.Keeps(side) && !matched[side][i] {
				want.add(slices.Concat(parts[:]...), 1)
			}
		}
	}
	return want
}

func randomJoin(r *rand.Rand) (j Join, sides [2][]row.Row) {
	j = Join{Kind: plan.JoinKind(r.IntN(6)), Small: r.IntN(2), Rest: expr.And(), MayFail: r.IntN(4) == 0}
	types := []row.Type{row.Of(row.Int), vectortest.Pick(r, vectortest.Types...)}
	for range vectortest.Pick(r, 0, 1, 1, 1, 2) {
		j.Keys[0], j.NullSafe = append(j.Keys[0], len(types)), append(j.NullSafe, r.IntN(4) == 0)
		types = append(types, vectortest.Pick(r, row.Of(row.BigInt), vectortest.Pick(r, vectortest.Types...)))
	}
	j.Keys[1] = j.Keys[0]
	for side := range sides {
		j.Widths[side] = 1 + r.IntN(len(types))
		// Some tables have few different rows.
		sides[side] = slices.Repeat(vectortest.Rows(r, types, vectortest.Pick(r, 0, 1, 5, 5, 30)), vectortest.Pick(r, 1, 1, 1, 1, 2, 70*side+1))
	}
	if r.IntN(2) == 0 {
		j.Rest, _ = expr.Env{}.Call("<", expr.Column(0, types[0]), expr.Column(j.Widths[0], types[0]))
	}
	return j, sides
}

func TestJoinsAgreeWithNestedLoops(t *testing.T) {
	for seed := range uint64(400) {
		r := rand.New(rand.NewPCG(seed, 0))
		j, sides := randomJoin(r)
		got, err := run(t, r, sides[:], func(in []relation.Table) relation.Table {
			result := j.Of(in[0], in[1])
			if seed%3 == 0 {
				lineage.ReadStamps(result.Changes())
			}
			return result
		})
		if want := nestedLoops(j, sides); err != nil || !maps.Equal(got, want) {
			t.Fatalf("seed %d: %+v gives %v (error %v), want %v", seed, j, got, err, want)
		}
	}
}
