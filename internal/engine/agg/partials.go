package agg

import (
	"math"
	"runtime/debug"

	"github.com/penstock-go/penstock/internal/engine/batch"
	"github.com/penstock-go/penstock/internal/engine/codec"
	"github.com/penstock-go/penstock/internal/engine/index"
	"github.com/penstock-go/penstock/internal/engine/mem"
	"github.com/penstock-go/penstock/internal/engine/op"
	"github.com/penstock-go/penstock/internal/engine/timeline"
	"github.com/penstock-go/penstock/sdk/driver"
)

const (
	// A local fold passes everything on once it holds this many accumulators or buckets, or has taken
	// this many rows into accumulators that may grow with them.
	maxLocalAccs    = 1 << 18
	maxLocalBuckets = 1 << 12
	maxGrowingRows  = 1 << 22
	maxSpareBuckets = 4
	// Under a low memory limit it takes only one such row for so many bytes of that.
	limitPerGrowingRow = 2 << 10
	limitPerKeptRow    = 16 << 10
)

// Bucket names the rows that a local fold may sum up, by the stamp that their accumulators will have. It is emitted
// when the watermark passes Due.
type Bucket struct {
	Time, Due driver.Time
	Window    driver.Window
}

func (b Bucket) stamp() *driver.Stamp {
	return &driver.Stamp{Time: b.Time, Due: b.Due, Window: b.Window}
}

type partial struct {
	Bucket
	accs *index.Table
}

// Partials is the local fold of one task: an accumulator for each key and bucket, emitted as pairs of key and accumulator.
// Its caller decides which bucket each row goes to, and adds the rows.
type Partials struct {
	shape *index.Shape
	// mostRows is how many rows the fold takes before it passes everything on.
	mostRows int
	// emit is given each table in the end.
	emit func(accs *index.Table, stamp *driver.Stamp)

	open    map[Bucket]*partial
	closing timeline.Queue[*partial]
	// recent are the last two buckets used, which is all that disorder around a boundary needs.
	recent     [2]*partial
	spare      []*partial
	held, rows int

	slots []int32
	accs  []mem.Pointer
}

// NewPartials returns an empty fold that emits to out.
func NewPartials(keys, accs *codec.Type, out *op.Outlet) *Partials {
	mostRows := math.MaxInt
	if accs.Mutable() {
		mostRows = growingRows(limitPerGrowingRow)
	}
	return &Partials{
		shape: index.NewShape(keys, accs.Go()), mostRows: mostRows, open: map[Bucket]*partial{},
		emit: func(accs *index.Table, stamp *driver.Stamp) {
			for pairs := range accs.Pairs() {
				out.EmitAll(pairs, stamp)
			}
		},
	}
}

// KeepsRows says that the accumulators grow with each row. They then cross the exchange and move to disk whole, so each
// must stay a small part of the memory.
func (p *Partials) KeepsRows() { p.mostRows = growingRows(limitPerKeptRow) }

func growingRows(limitPerRow int64) int {
	return int(min(debug.SetMemoryLimit(-1)/limitPerRow, maxGrowingRows))
}

// DoFn returns the code of the step, in which add adds each batch.
func (p *Partials) DoFn(add func(ctx *op.Context, in *batch.Batch)) op.DoFn {
	return op.DoFn{
		Process: func(ctx *op.Context, in *batch.Batch, _ *op.Outlet) error {
			add(ctx, in)
			p.rows += in.Len()
			if p.held >= maxLocalAccs || len(p.open) >= maxLocalBuckets || p.rows >= p.mostRows {
				return p.flush()
			}
			return nil
		},
		OnWatermark: p.emitBefore,
		Flush:       p.flush,
		Held:        func() (int, driver.Time) { return p.held, p.closing.Next() },
	}
}

// Accumulators returns the accumulator of each key in a bucket. They are valid until the next call.
func (p *Partials) Accumulators(bucket Bucket, keys mem.View) []mem.Pointer {
	table := p.table(bucket)
	before := table.Len()
	p.slots = table.InsertEach(p.slots, keys)
	p.held += table.Len() - before
	p.accs = table.Values(p.accs, p.slots)
	return p.accs
}

func (p *Partials) table(bucket Bucket) *index.Table {
	for _, recent := range p.recent {
		if recent != nil && recent.Bucket == bucket {
			return recent.accs
		}
	}
	found := p.open[bucket]
	if found == nil {
		if last := len(p.spare) - 1; last >= 0 {
			found, p.spare = p.spare[last], p.spare[:last]
		} else {
			found = &partial{accs: p.shape.NewTable()}
		}
		found.Bucket, p.open[bucket] = bucket, found
		p.closing.Add(bucket.Due, found)
	}
	p.recent = [2]*partial{found, p.recent[0]}
	return found.accs
}

func (p *Partials) emitBefore(watermark driver.Time) error {
	for p.closing.Len() > 0 && p.closing.Next() < watermark {
		due := p.closing.Pop()
		for _, done := range due.Items {
			p.emit(done.accs, done.stamp())
			p.held -= done.accs.Len()
			delete(p.open, done.Bucket)
			if len(p.spare) < maxSpareBuckets {
				done.accs.Reset()
				p.spare = append(p.spare, done)
			}
		}
		p.closing.Recycle(due)
		p.recent = [2]*partial{}
		clear(p.accs[:cap(p.accs)])
	}
	return nil
}

func (p *Partials) flush() error {
	p.rows = 0
	return p.emitBefore(2 * driver.MaxTime)
}
