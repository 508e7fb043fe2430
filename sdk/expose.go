package sdk

import (
	"cmp"
	"reflect"
	"regexp"

	"github.com/penstock-go/penstock/internal/engine/codec"
	"github.com/penstock-go/penstock/internal/engine/graph"
	"github.com/penstock-go/penstock/internal/engine/livetable"
	"github.com/penstock-go/penstock/internal/engine/op"
	"github.com/penstock-go/penstock/sdk/driver"
)

// exposures are those of a pipeline.
type exposures struct {
	group livetable.Group
	names map[string]bool
}

var tableName = regexp.MustCompile(`^\w[\w.-]{0,199}$`)

// Expose is table.Expose for rows with weights: 1 inserts a row, and -1 deletes it.
func Expose[K, V any](changes PCollection[KV[KV[K, V], int64]], name string, opts ...Option) *Exposed[K, V] {
	p := changes.Pipeline()
	all := PerPipeline[exposures](p)
	if all.names == nil {
		all.names = map[string]bool{}
	}
	if !tableName.MatchString(name) || all.names[name] {
		p.Errorf("an exposed table needs a name of its own, of up to 200 letters, digits and the characters _ . -, and %q is not one", name)
	}
	all.names[name] = true
	format, opts := TakeOption(opts, TableFormat[K, V]{})
	rows := KeyCoderFor[KV[K, V]](p)
	var shown func(a, b *KV[K, V]) int
	if format.Compare != nil {
		shown = func(a, b *KV[K, V]) int { return cmp.Or(format.Compare(*a, *b), rows.Compare(a, b)) }
	}
	e := &Exposed[K, V]{livetable.New(&all.group, rows.Compare, shown), KeyCoderFor[K](p)}
	if p.Settings().Distributed {
		return e
	}
	b := op.NewStep(p.engine(), driver.Keyed, "Expose", opts)
	b.AddInput(graph.Collection(changes))
	b.Step.Table = &jsonTable[K, V]{e, name, format.orJSON()}
	b.Step.Hash = func(rows driver.Batch, dst []uint32) ([]uint32, error) {
		return append(dst, make([]uint32, rows.Len())...), nil
	}
	b.Saves(map[string]*codec.Type{graph.ValueRole: p.engine().Type(reflect.TypeFor[KV[K, V]]())}, rewriteExposedEntry)
	tick, bounded, unmatched := p.Tick(), b.Bounded, NewCounter(p, MetricUnmatchedDeletes)
	b.Finish(func(ctx *op.Context) driver.Operator {
		return newExposeOperator(ctx, e.table, rows, tick, bounded, unmatched)
	})
	return e
}
