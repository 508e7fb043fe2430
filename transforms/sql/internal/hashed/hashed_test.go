package hashed

import (
	"fmt"
	"math/rand/v2"
	"reflect"
	"sync"
	"testing"

	"github.com/penstock-go/penstock/internal/engine/batch"
	"github.com/penstock-go/penstock/internal/engine/graph"
	"github.com/penstock-go/penstock/internal/engine/op"
	"github.com/penstock-go/penstock/internal/engine/relation"
	"github.com/penstock-go/penstock/internal/sql/vector"
	"github.com/penstock-go/penstock/internal/testing/vectortest"
	"github.com/penstock-go/penstock/runners/direct"
	"github.com/penstock-go/penstock/sdk"
	"github.com/penstock-go/penstock/transforms/sql/internal/plan"
	"github.com/penstock-go/penstock/transforms/sql/row"
)

// bag counts rows by their text.
type bag map[string]int64

func (b bag) add(r row.Row, weight int64) { b[fmt.Sprint(r)] += weight }

// run returns the result of an operator over some tables, under random settings.
func run(t *testing.T, r *rand.Rand, tables [][]row.Row, build func([]relation.Table) relation.Table) (bag, error) {
	defer func(most int64) { maxTableBytes = most }(maxTableBytes)
	// The least limits leave no side input, and make several tables of a partition.
	maxTableBytes = vectortest.Pick[int64](r, 1<<20, 1<<20, 500, 50)
	opts := []direct.Option{direct.Parallelism(1 + r.IntN(3)), direct.BatchSize(vectortest.Pick(r, 3, 64, 1024))}
	if r.IntN(4) == 0 {
		opts = append(opts, direct.Checked())
	}
	var mu sync.Mutex
	got := bag{}
	_, err := direct.New(opts...).Run(t.Context(), func(p *sdk.Pipeline) {
		result := build(plan.Map(tables, func(rows []row.Row) relation.Table {
			return relation.FromStream(graph.Collection(sdk.Create(p, rows)), changeType, nil)
		}))
		op.EachBatch(result.Changes(), reflect.TypeFor[struct{}](), nil, func(_ *op.Context, in *batch.Batch, _ *op.Outlet) error {
			mu.Lock()
			defer mu.Unlock()
			vectors := new(vector.Reader).Read(in)
			for i, made := range vectortest.RowsOf(vectors) {
				got.add(made, vectors.Weight(i))
			}
			return nil
		})
	})
	return got, err
}
