package sdk

import (
	"context"
	"encoding/binary"
	"fmt"
	"hash/crc32"
	"sync"
	"sync/atomic"

	"github.com/penstock-go/penstock/sdk/driver"
)

// Create returns a bounded collection of values, which must not be changed afterwards. On a cluster
// they come from the worker's own call of the build function.
func Create[T any](p *Pipeline, values []T, opts ...Option) PCollection[T] {
	return generate(p, func(context.Context) ([]T, error) { return values, nil }, append(opts[:len(opts):len(opts)], Kind("Create")))
}

// generate returns the collection that one call of list gives.
func generate[T any](p *Pipeline, list func(context.Context) ([]T, error), opts []Option) PCollection[T] {
	b := newStep(p, driver.Source, "Generate", opts)
	out := addOutput[T](b)
	values := CoderFor[T](p)
	b.finishShared(func([]*driver.Env) func(*Context) driver.Operator {
		var listed []T
		shared := &generation{
			list: func(ctx context.Context) (_ int, err error) {
				listed, err = list(ctx)
				return len(listed), err
			},
			appendValue: func(dst []byte, i int) ([]byte, error) { return values.Append(dst, &listed[i]) },
		}
		return func(ctx *Context) driver.Operator {
			out := newEmitter[T](ctx, 0)
			return &generateOperator{generation: shared, ctx: ctx, emit: func(start, end int) {
				if ctx.step.Needs.Origins {
					out.outlet.stamps.Origins = appendOrigins(out.outlet.stamps.Origins, &Origin{Position: uint64(start)}, end-start)
				}
				out.EmitAll(listed[start:end])
			}}
		}
	})
	return out
}

// generation is what the operators of a generate step share.
type generation struct {
	list        func(context.Context) (int, error)
	appendValue func(dst []byte, i int) ([]byte, error)

	once  sync.Once
	total int
	err   error
	// taken may run past total.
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
	g.err = ctx.retry(ctx.Context, func() (err error) {
		g.total, err = g.list(ctx.Context)
		return err
	})
	if g.err != nil || g.saved.count == 0 {
		return
	}
	var again progress
	if g.err = g.extend(&again, min(g.saved.count, g.total)); g.err == nil && again != g.saved {
		g.err = fmt.Errorf("its first %d elements are not those that it gave before the checkpoint, so it cannot go on from there", g.saved.count)
	}
}

func (g *generation) extend(p *progress, count int) (err error) {
	for encoded := []byte(nil); p.count < count && err == nil; p.count++ {
		encoded, err = g.appendValue(encoded[:0], p.count)
		p.checksum = crc32.Update(p.checksum, crc32.IEEETable, encoded)
	}
	return err
}

type generateOperator struct {
	inert
	*generation
	ctx   *Context
	emit  func(start, end int)
	ended bool
}

func (o *generateOperator) Process(driver.Batch) error { return nil }
func (o *generateOperator) Backlog() Time              { return driver.Done }

func (o *generateOperator) Pull(Time) (_ bool, err error) {
	if o.ended {
		return false, nil
	}
	defer o.ctx.conclude(&err)
	if o.once.Do(func() { o.start(o.ctx) }); o.err != nil {
		return false, o.err
	}
	size := o.ctx.env.BatchSize
	end := int(o.taken.Add(int64(size)))
	o.emit(min(end-size, o.total), min(end, o.total))
	o.ended = end >= o.total
	return true, nil
}

func (o *generateOperator) Advance(Time) (Time, error) {
	if o.ended {
		return driver.Done, nil
	}
	return MinTime, nil
}

func (o *generateOperator) Save(all bool, put func(driver.Entry) error) (err error) {
	defer o.ctx.conclude(&err)
	switch taken := int(o.taken.Load()); {
	case o.saved.complete || taken == o.saved.count:
		if !all || o.saved == (progress{}) {
			return nil
		}
	case taken >= o.total:
		o.saved = progress{complete: true}
	default:
		if err := o.extend(&o.saved, taken); err != nil {
			return err
		}
	}
	value := binary.AppendUvarint(binary.AppendUvarint(appendBool(nil, o.saved.complete), uint64(o.saved.count)), uint64(o.saved.checksum))
	return put(driver.Entry{Key: []byte{'n'}, Value: value})
}

func (o *generateOperator) Load(entry driver.Entry) error {
	r := &wireReader{rest: entry.Value}
	o.saved = progress{complete: r.bool(), count: int(r.uvarint()), checksum: uint32(r.uvarint())}
	o.taken.Store(int64(o.saved.count))
	return o.ctx.step.Wrap(r.end())
}
