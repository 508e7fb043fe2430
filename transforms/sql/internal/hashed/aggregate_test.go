package hashed

import (
	"maps"
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/penstock-go/penstock/internal/engine/fault"
	"github.com/penstock-go/penstock/internal/engine/relation"
	"github.com/penstock-go/penstock/internal/sql/raw"
	"github.com/penstock-go/penstock/internal/sql/vector"
	"github.com/penstock-go/penstock/internal/testing/vectortest"
	"github.com/penstock-go/penstock/transforms/sql/internal/agg"
	"github.com/penstock-go/penstock/transforms/sql/internal/expr"
	"github.com/penstock-go/penstock/transforms/sql/row"
)

// group is the rows of one key, as a call's frame.
type group struct {
	call *agg.Call
	rows []row.Row
}

func (g group) Row(i int) row.Row { return g.rows[i] }

func (g group) Fold(into *agg.Partial, start, end int) {
	for _, r := range g.rows[start:end] {
		g.call.Add(into, r)
	}
}

// groupByGroup is the model of an aggregate. It fails where a result overflows.
func groupByGroup(a Aggregate, rows []row.Row) (bag, error) {
	groups, want := map[row.Key][]row.Row{}, bag{}
	for _, r := range rows {
		groups[r.Key(a.Keys)] = append(groups[r.Key(a.Keys)], r)
	}
	return want, fault.Protect(func() error {
		for key, members := range groups {
			result := key.AppendTo(nil)
			for _, c := range a.Calls {
				result = append(result, c.Frames(group{&c, members}).Of(0, len(members)))
			}
			want.add(result, 1)
		}
		return nil
	})
}

func TestAggregatesAgreeWithAGroupAtATime(t *testing.T) {
	types := vectortest.Types
	for seed := range uint64(300) {
		r := rand.New(rand.NewPCG(seed, 0))
		a := Aggregate{Keys: r.Perm(len(types))[:1+r.IntN(2)]}
		for calls := r.IntN(4); len(a.Calls) < calls; {
			column, name := r.IntN(len(types)), vectortest.Pick(r, "COUNT", "SUM", "AVG", "MIN", "MAX", "VAR_POP")
			if f, err := agg.Bind(expr.Env{}, name, false, []*expr.Expr{expr.Column(column, types[column])}); err == nil {
				a.Calls = append(a.Calls, agg.Call{Function: f, Columns: []int{column}, Filter: vectortest.Pick(r, agg.NoFilter, 0)})
			}
		}
		rows := slices.Concat(vectortest.Rows(r, types, r.IntN(40)), vectortest.Rows(r, types, r.IntN(40)))
		got, err := run(t, r, [][]row.Row{rows}, func(in []relation.Table) relation.Table { return a.Of(in[0]) })
		if want, fails := groupByGroup(a, rows); (err == nil) != (fails == nil) || err == nil && !maps.Equal(got, want) {
			t.Fatalf("seed %d: got %v (error %v), want %v (error %v)", seed, got, err, want, fails)
		}
	}
}

// Among so many keys, some thirty pairs have the same half of a hash.
func TestKeysWithOneHashAreToldApart(t *testing.T) {
	const keys, size = 1 << 19, 1 << 10
	g, numbers, seen := newGroups(), make([]int32, size), make([]int32, keys)
	var in vector.Batch
	for start := 0; start < 2*keys; start += size {
		in.Reset(1, size)
		for i, words := 0, in.Make(0, raw.Int).Words; i < size; i++ {
			words[i] = int64((start + i) % keys)
		}
		g.number(numbers, &in, vector.All(size))
		if start < keys {
			copy(seen[start:], numbers)
		} else if !slices.Equal(numbers, seen[start-keys:][:size]) {
			t.Fatalf("the keys from %d on have got other groups", start-keys)
		}
	}
	slices.Sort(seen)
	if len(slices.Compact(seen)) != keys || g.keys.Rows != keys {
		t.Errorf("%d keys have %d groups", keys, g.keys.Rows)
	}
}
