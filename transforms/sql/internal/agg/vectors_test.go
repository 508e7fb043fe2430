package agg

import (
	"context"
	"fmt"
	"math/rand/v2"
	"reflect"
	"slices"
	"sync"
	"testing"

	"github.com/penstock-go/penstock/internal/engine/relation"
	"github.com/penstock-go/penstock/internal/testing/vectortest"
	"github.com/penstock-go/penstock/runners/direct"
	"github.com/penstock-go/penstock/sdk"
	"github.com/penstock-go/penstock/transforms/sql/internal/expr"
	"github.com/penstock-go/penstock/transforms/sql/row"
	"github.com/penstock-go/penstock/transforms/table"
)

type group = sdk.KV[row.Key, row.Row]

// results returns the text of each group of a table of random changes, or the error of the run.
func results(changes []table.Change[row.Row], retracts bool, aggregate func(table.Table[row.Row]) table.Table[group]) (texts []string) {
	var mu sync.Mutex
	_, err := direct.New(direct.Parallelism(1), direct.BatchSize(16)).Run(context.Background(), func(p *sdk.Pipeline) {
		in := table.FromRetractions(sdk.Create(p, changes))
		if !retracts {
			in = table.Settled(in)
		}
		sdk.ParDo(table.ToFinal(aggregate(in)), func(_ *sdk.Context, g group, _ *sdk.Emitter[struct{}]) error {
			mu.Lock()
			defer mu.Unlock()
			texts = append(texts, fmt.Sprint(g))
			return nil
		})
	})
	if err != nil {
		return []string{"failed"}
	}
	slices.Sort(texts)
	return texts
}

func TestVectorsFoldAsRowsDo(t *testing.T) {
	types, compared := vectortest.Types, 0
	for seed := range uint64(300) {
		r := rand.New(rand.NewPCG(seed, 0))
		var calls []Call
		for len(calls) < 3 {
			column := r.IntN(len(types))
			name := vectortest.Pick(r, "COUNT", "SUM", "AVG", "MIN", "MAX", "VAR_POP", "COLLECT")
			if f, err := Bind(expr.Env{}, name, r.IntN(4) == 0, []*expr.Expr{expr.Column(column, types[column])}); err == nil {
				calls = append(calls, Call{Function: f, Columns: []int{column}, Filter: vectortest.Pick(r, NoFilter, 0)})
			}
		}
		var changes []table.Change[row.Row]
		for _, made := range slices.Concat(vectortest.Rows(r, types, 20), vectortest.Rows(r, types, 20)) {
			// Equal rows become one with a weight.
			changes = append(changes, slices.Repeat([]table.Change[row.Row]{{Row: made}}, 1+r.IntN(30)/29)...)
		}
		keys, retracts := r.Perm(len(types))[:r.IntN(3)], r.IntN(3) == 0
		want := results(changes, retracts, func(in table.Table[row.Row]) table.Table[group] {
			return table.Aggregate(in, func(r row.Row) row.Key { return r.Key(keys) }, Aggregator(calls))
		})
		got := results(changes, retracts, func(in table.Table[row.Row]) table.Table[group] {
			out := relation.ChangeOf(reflect.TypeFor[group]())
			return table.Table[group](relation.Aggregate(relation.Table(in), Key(), relation.Aggregator(Aggregator(calls)), out, []sdk.Option{Vectors(calls, keys)}))
		})
		if !slices.Equal(got, want) {
			t.Fatalf("seed %d: vectors give %v, and rows %v", seed, got, want)
		}
		if want[0] != "failed" {
			compared++
		}
	}
	if compared < 200 {
		t.Errorf("only %d of the runs had a result", compared)
	}
}
