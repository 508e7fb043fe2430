package hashed

import (
	"reflect"

	"github.com/penstock-go/penstock/internal/engine/batch"
	"github.com/penstock-go/penstock/internal/engine/graph"
	"github.com/penstock-go/penstock/internal/engine/lineage"
	"github.com/penstock-go/penstock/internal/engine/mem"
	"github.com/penstock-go/penstock/internal/engine/op"
	"github.com/penstock-go/penstock/internal/engine/relation"
	"github.com/penstock-go/penstock/internal/sql/vector"
	"github.com/penstock-go/penstock/sdk/driver"
	"github.com/penstock-go/penstock/transforms/sql/internal/agg"
	"github.com/penstock-go/penstock/transforms/sql/internal/plan"
)

// Aggregate describes an aggregate that has keys, and whose calls each keep one cell.
type Aggregate struct {
	Keys  []int
	Calls []agg.Call
}

// partial is groups of one partition, each with a cell for each call. Its fields are part of the format of checkpoints.
type partial struct {
	Keys  block
	Cells []agg.Cell
}

type partialPair struct {
	Key   int32
	Value partial
}

// Of adds the steps that aggregate a bounded table of rows. Fold sums up what each task sees, and Partitions merges that.
func (a Aggregate) Of(in relation.Table) relation.Table {
	partials := op.ParDo(in.Changes(), reflect.TypeFor[partialPair](), named("Fold"), func(ctx *op.Context) (op.DoFn, error) {
		f := &folder{Aggregate: &a, ctx: ctx, groups: newGroups(), cells: agg.NewCells(a.Calls), room: firstRoom}
		return op.DoFn{Process: f.add, Flush: f.flush}, nil
	})
	lineage.KeepsOnly(partials, lineage.NoStamps)
	return relation.New(op.Group(partials, changeType, named("Partitions", graph.LargeElements{}), op.GroupFn{
		Finish: func(ctx *op.Context) func(mem.Pointer, *op.Values) error {
			return (&merger{ctx: ctx, width: len(a.Keys), calls: len(a.Calls), groups: newGroups(), cells: agg.NewCells(a.Calls)}).merge
		},
	}), relation.Traits{AppendOnly: true})
}

// firstRoom is how many groups a fold takes before it asks whether more are worth their memory.
const firstRoom = 1 << 16

// folder sums up the rows of one task.
type folder struct {
	*Aggregate
	ctx    *op.Context
	groups *groups
	cells  *agg.Cells
	// hits counts the rows that have found a group of an earlier batch.
	room, hits int

	// The rest is memory to reuse.
	reader          vector.Reader
	repeats         vector.Repeats
	keys, distinct  vector.Batch
	firsts, numbers []int32
	ofFirsts        []int32
	sorter          sorter
}

func (f *folder) add(_ *op.Context, changes *batch.Batch, _ *op.Outlet) error {
	in := f.reader.Read(changes)
	earlier := f.repeats.Earlier(in, f.Keys)
	f.firsts = f.repeats.Firsts(f.firsts)
	f.distinct.Select(in, f.firsts)
	f.keys.Reset(len(f.Keys), len(f.firsts))
	for i, key := range f.Keys {
		f.keys.Share(i, &f.distinct, key)
	}
	f.ofFirsts, f.numbers = vector.Resize(f.ofFirsts, len(f.firsts)), vector.Resize(f.numbers, in.Len())
	f.hits += f.groups.number(f.ofFirsts, &f.keys, vector.All(len(f.firsts)))
	for i, row := range f.firsts {
		f.numbers[row] = f.ofFirsts[i]
	}
	for i, row := range earlier {
		f.numbers[i] = f.numbers[row]
	}
	f.cells.Add(in, f.numbers, f.groups.keys.Rows)

	// Input that is sorted by its keys, or has each once, finds no old groups however many there are.
	if f.groups.keys.Rows >= f.room && f.hits > f.room/64 {
		f.room *= 2
	}
	if f.groups.keys.Rows < f.room && f.groups.bytes+f.cells.Bytes() < tableBytes(f.ctx) {
		return nil
	}
	return f.flush()
}

func (f *folder) flush() error {
	if f.groups.keys.Rows == 0 {
		return nil
	}
	keys, calls, out := f.sorter.sort(&f.groups.keys, plan.Span(0, len(f.Keys))), len(f.Calls), f.ctx.Out()
	cells := f.cells.Take(f.sorter.order)
	f.sorter.each(func(key int32, start, end int) {
		*(*partialPair)(out.Push()) = partialPair{key, partial{keys.slice(start, end), cells[start*calls : end*calls]}}
		out.Inherit()
	})
	f.groups.reset()
	f.hits = 0
	return nil
}

// merger gives the results of each partition, for one task.
type merger struct {
	ctx          *op.Context
	width, calls int
	groups       *groups
	cells        *agg.Cells

	// The rest is memory to reuse.
	reader        blockReader
	keys          []*vector.Vector
	hashes        []uint64
	rows, numbers []int32
	result        vector.Batch
}

func (m *merger) merge(_ mem.Pointer, partials *op.Values) error {
	bytes := 0
	for p := range each[partial](partials) {
		bytes += p.Keys.bytes(0) + len(p.Cells)*agg.CellBytes
	}
	passes := 1 + bytes/tableBytes(m.ctx)
	for pass := 0; pass < passes && m.ctx.Failure() == nil && m.ctx.Err() == nil; pass++ {
		for p := range each[partial](partials) {
			rows := m.choose(&p.Keys, pass, passes)
			m.numbers = vector.Resize(m.numbers, p.Keys.Rows)
			m.groups.number(m.numbers, m.reader.read(&p.Keys).Batch, rows)
			m.cells.Merge(p.Cells, rows, m.numbers, m.groups.keys.Rows)
		}
		m.emit()
	}
	return m.ctx.Err()
}

// choose returns the rows that belong to a pass. It goes by the lower half of their hash, which their partition leaves open.
func (m *merger) choose(keys *block, pass, passes int) []int32 {
	all := vector.All(keys.Rows)
	if passes == 1 {
		return all
	}
	m.keys = keys.vectors(m.keys, plan.Span(0, m.width))
	m.hashes, m.rows = hashKeys(m.hashes, m.keys, all, 0), m.rows[:0]
	for i, hash := range m.hashes {
		if int(uint64(uint32(hash))*uint64(passes)>>32) == pass {
			m.rows = append(m.rows, int32(i))
		}
	}
	return m.rows
}

func (m *merger) emit() {
	for start, n, size := 0, m.groups.keys.Rows, m.ctx.Env().BatchSize; start < n; start += size {
		keys := m.groups.keys.slice(start, min(start+size, n))
		m.result.Reset(m.width+m.calls, keys.Rows)
		for i := range m.width {
			m.result.Set(i, keys.vector(i))
		}
		m.cells.Results(&m.result, m.width, start)
		m.ctx.Out().EmitColumns(&m.result, driver.Stamps{})
	}
	m.groups.reset()
	m.cells.Take(nil)
}
