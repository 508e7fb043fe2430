package livetable

import (
	"regexp"

	"github.com/penstock-go/penstock/internal/engine/codec"
	"github.com/penstock-go/penstock/internal/engine/graph"
	"github.com/penstock-go/penstock/internal/engine/mem"
	"github.com/penstock-go/penstock/internal/engine/op"
	"github.com/penstock-go/penstock/sdk/driver"
)

var tableName = regexp.MustCompile(`^\w[\w.-]{0,199}$`)

// Expose adds the step that keeps a table under a name. Each change is a struct of a pair and an int64 weight.
// On a runner that is distributed it adds no step, and the table stays empty.
func Expose(changes graph.Collection, name string, format Format, opts []graph.Option) *Table {
	p := changes.Pipeline()
	g := graph.Shared[group](p)
	if !tableName.MatchString(name) || g.names[name] {
		p.Errorf("an exposed table needs a name of its own, of up to 200 letters, digits and the characters _ . -, and %q is not one", name)
	}
	if g.names == nil {
		g.names = map[string]bool{}
	}
	g.names[name] = true
	rows := p.KeyType(changes.Elem().Field(0).Type)
	t := newTable(g, rows, p.KeyType(rows.Go().Field(0).Type), nil)
	if format.Compare != nil {
		t.shown = func(a, b mem.Pointer) int {
			if sign := format.Compare(a, b); sign != 0 {
				return sign
			}
			return rows.Compare(a, b)
		}
	}
	if p.Settings().Distributed {
		return t
	}
	b := op.NewStep(p, driver.Keyed, "Expose", opts)
	b.AddInput(changes)
	b.Step.Table = &jsonTable{t, name, format.orJSON(rows.Go())}
	b.Step.Hash = func(rows driver.Batch, dst []uint32) ([]uint32, error) {
		return append(dst, make([]uint32, rows.Len())...), nil
	}
	b.Saves(map[string]*codec.Type{graph.ValueRole: rows}, rewriteEntry)
	unmatched := op.NewMetric(p, op.MetricUnmatchedDeletes, driver.Counter)
	b.Finish(func(ctx *op.Context) driver.Operator {
		return &operator{
			ctx: ctx, rows: rows, writer: t.newWriter(), tick: p.Tick(), bounded: changes.Bounded(),
			changed: driver.MinTime, unmatchedDeletes: unmatched, unsaved: map[uint64]Change{},
		}
	})
	return t
}
