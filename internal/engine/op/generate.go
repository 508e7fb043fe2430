package op

import (
	"context"
	"encoding/binary"
	"fmt"
	"hash/crc32"
	"reflect"
	"sync"
	"sync/atomic"

	"github.com/penstock-go/penstock/internal/engine/batch"
	"github.com/penstock-go/penstock/internal/engine/codec"
	"github.com/penstock-go/penstock/internal/engine/graph"
	"github.com/penstock-go/penstock/internal/engine/mem"
	"github.com/penstock-go/penstock/internal/engine/wire"
	"github.com/penstock-go/penstock/sdk/driver"
)

// Generate adds a source of the elements that one call of list gives. They must not be changed afterwards.
func Generate(p *graph.Pipeline, elem reflect.Type, opts []graph.Option, list func(context.Context) (mem.View, error)) graph.Collection {
	b := NewStep(p, driver.Source, "Generate", opts)
	out := b.AddOutput(elem)
	b.FinishShared(func([]*driver.Env) func(*Context) driver.Operator {
		shared := &generation{list: list, typ: out.Type()}
		return func(ctx *Context) driver.Operator { return &generateOperator{generation: shared, ctx: ctx} }
	})
	return out
}

// Create is [Generate] for the elements of a slice.
func Create(p *graph.Pipeline, elem reflect.Type, values mem.Slice, opts ...graph.Option) graph.Collection {
	all := mem.LayoutOf(elem).View(&values)
	return Generate(p, elem, graph.With(opts, graph.Kind("Create")), func(context.Context) (mem.View, error) { return all, nil })
}

// Empty returns a bounded collection with no elements. A transform can return it after it has recorded a mistake.
func Empty(p *graph.Pipeline, elem reflect.Type) graph.Collection {
	return Create(p, elem, mem.Slice{}, graph.Kind("Empty"))
}

// generation is what the operators of a Generate step share.
type generation struct {
	list func(context.Context) (mem.View, error)
	typ  *codec.Type

	once   sync.Once
	listed mem.View
	err    error
	// taken may run past the end of the list.
	taken atomic.Int64
	// saved is the progress in the step's one entry.
	saved progress
}

// progress says how much of a list has been emitted. If that is not all, the checksum of that much tells
// whether a later run has the same list.
type progress struct {
	complete bool
	count    int
	checksum uint32
}

func (g *generation) start(ctx *Context) {
	if g.saved.complete {
		return
	}
	g.err = ctx.Retry(ctx.Context, func() (err error) {
		g.listed, err = g.list(ctx.Context)
		return err
	})
	if g.err != nil || g.saved.count == 0 {
		return
	}
	var again progress
	g.err = g.extend(&again, min(g.saved.count, g.listed.Len()))
	if g.err == nil && again != g.saved {
		g.err = fmt.Errorf("its first %d elements are not those that it gave before the checkpoint, so it cannot go on from there", g.saved.count)
	}
}

func (g *generation) extend(p *progress, count int) (err error) {
	for encoded := []byte(nil); p.count < count && err == nil; p.count++ {
		encoded, err = g.typ.Append(encoded[:0], g.listed.At(p.count))
		p.checksum = crc32.Update(p.checksum, crc32.IEEETable, encoded)
	}
	return err
}

type generateOperator struct {
	Inert
	*generation
	ctx   *Context
	ended bool
}

func (o *generateOperator) Process(driver.Batch) error { return nil }
func (o *generateOperator) Backlog() driver.Time       { return driver.Done }

func (o *generateOperator) Pull(driver.Time) (_ bool, err error) {
	if o.ended {
		return false, nil
	}
	defer o.ctx.Conclude(&err)
	o.once.Do(func() { o.start(o.ctx) })
	if o.err != nil {
		return false, o.err
	}
	size := o.ctx.env.BatchSize
	end := int(o.taken.Add(int64(size)))
	o.emit(min(end-size, o.listed.Len()), min(end, o.listed.Len()))
	o.ended = end >= o.listed.Len()
	return true, nil
}

func (o *generateOperator) emit(start, end int) {
	out := o.ctx.Out()
	if o.ctx.step.Needs.Origins {
		out.stamps.Origins = batch.AppendOrigins(out.stamps.Origins, &driver.Origin{Position: uint64(start)}, end-start)
	}
	o.typ.Layout().Append(out.values, o.listed.Range(start, end))
}

func (o *generateOperator) Advance(driver.Time) (driver.Time, error) {
	if o.ended {
		return driver.Done, nil
	}
	return driver.MinTime, nil
}

func (o *generateOperator) Save(all bool, put func(driver.Entry) error) (err error) {
	defer o.ctx.Conclude(&err)
	switch taken := int(o.taken.Load()); {
	case o.saved.complete || taken == o.saved.count:
		if !all || o.saved == (progress{}) {
			return nil
		}
	case taken >= o.listed.Len():
		o.saved = progress{complete: true}
	default:
		if err := o.extend(&o.saved, taken); err != nil {
			return err
		}
	}
	value := binary.AppendUvarint(binary.AppendUvarint(wire.AppendBool(nil, o.saved.complete), uint64(o.saved.count)), uint64(o.saved.checksum))
	return put(driver.Entry{Key: []byte{'n'}, Value: value})
}

func (o *generateOperator) Load(entry driver.Entry) error {
	r := &wire.Reader{Rest: entry.Value}
	o.saved = progress{complete: r.Bool(), count: int(r.Uvarint()), checksum: uint32(r.Uvarint())}
	o.taken.Store(int64(o.saved.count))
	return o.ctx.step.Wrap(r.End())
}
