package lower

import (
	"reflect"
	"slices"

	"github.com/penstock-go/penstock/internal/engine/batch"
	"github.com/penstock-go/penstock/internal/engine/mem"
	"github.com/penstock-go/penstock/internal/engine/op"
	"github.com/penstock-go/penstock/internal/engine/relation"
	"github.com/penstock-go/penstock/internal/sql/vector"
	"github.com/penstock-go/penstock/sdk"
	"github.com/penstock-go/penstock/sdk/driver"
	"github.com/penstock-go/penstock/transforms/sql/internal/expr"
	"github.com/penstock-go/penstock/transforms/sql/internal/kernel"
	"github.com/penstock-go/penstock/transforms/sql/internal/plan"
	"github.com/penstock-go/penstock/transforms/sql/row"
	"github.com/penstock-go/penstock/transforms/table"
)

// changeAt returns change i of a table of T.
func changeAt[T any](changes mem.View, i int) (_ *T, weight *int64) {
	c := (*struct {
		row    T
		weight int64
	})(changes.At(i))
	return &c.row, &c.weight
}

// packing emits a change of a pair of strings for some rows of a batch, for one task. It stands for those as batch.Columns.
type packing struct {
	packer
	// pair returns the key and the value of a row, whose vectors are in columns.
	pair    func(i int) packedPair
	columns []*vector.Vector

	from   *vector.Batch
	rows   []int32
	stamps driver.Stamps
}

func (p *packing) Len() int             { return len(p.rows) }
func (p *packing) AllInserts() bool     { return p.from.AllInserts() }
func (p *packing) Clone() batch.Columns { return nil }

func (p *packing) Fill(changes mem.View, _ reflect.Type) {
	for at, i := range p.rows {
		made, weight := changeAt[packedPair](changes, at)
		*made, *weight = p.pair(int(i)), p.from.Weight(int(i))
	}
}

func (p *packing) emit(out *op.Outlet, from *vector.Batch, stamps *driver.Stamps, rows []int32) {
	p.from, p.rows, p.columns = from, rows, p.columns[:0]
	for i := range from.Width() {
		p.columns = append(p.columns, from.Column(i))
	}
	if len(rows) < from.Len() {
		p.stamps.Times, p.stamps.Origins = vector.Gather(p.stamps.Times, stamps.Times, rows), vector.Gather(p.stamps.Origins, stamps.Origins, rows)
		stamps = &p.stamps
	}
	out.EmitColumns(p, *stamps)
}

// cutAt returns the key, or the packed row if exact, of row i of some vectors.
func (p *packer) cutAt(columns []*vector.Vector, i int, exact bool) packed {
	p.bytes = vector.AppendKey(p.bytes[:0], columns, i, exact)
	return p.cut()
}

// keying returns the option by which the step of [Lowerer.keyed] reads vectors.
func keying(equal []plan.Equality, side int, keepsAlone bool) sdk.Option {
	return onVectors(func() vectorFunc {
		kernels := plan.Map(equal, func(e plan.Equality) kernel.Kernel { return kernel.Compile(e.Sides[side]) })
		p, keys, alone := new(packing), make([]*vector.Vector, len(equal)), aloneKey(side)
		// doubtful are the keys that have a NULL which matches nothing.
		var doubtful []*vector.Vector
		var rows []int32
		isAlone := func(i int32) bool {
			return slices.ContainsFunc(doubtful, func(v *vector.Vector) bool { return v.Nulls[i] })
		}
		p.pair = func(i int) packedPair {
			if isAlone(int32(i)) {
				return packedPair{Key: alone, Value: p.cutAt(p.columns, i, true)}
			}
			return packedPair{Key: p.cutAt(keys, i, false), Value: p.cutAt(p.columns, i, true)}
		}
		return func(in *batch.Batch, vectors *vector.Batch, out *op.Outlet) bool {
			if in.Columns() == nil {
				return false
			}
			doubtful = doubtful[:0]
			for i, compute := range kernels {
				if keys[i] = compute(vectors); keys[i] == nil {
					return false
				}
				if len(keys[i].Nulls) > 0 && !equal[i].NullSafe {
					doubtful = append(doubtful, keys[i])
				}
			}
			rows = append(rows[:0], vector.All(in.Len())...)
			if len(doubtful) > 0 && !keepsAlone {
				rows = slices.DeleteFunc(rows, isAlone)
			}
			p.emit(out, vectors, in.Stamps(), rows)
			return true
		}
	})
}

// unpacker turns changes that hold packed rows into vectors, for one task.
type unpacker struct {
	vector.Batch
	changes mem.View
	rest    []string
}

// begin turns to a batch of the changes of a table of T. The caller must then set each column.
func begin[T any](u *unpacker, in *batch.Batch, width int) {
	u.changes, u.rest = in.Values(), vector.Resize(u.rest, in.Len())
	u.Reset(width, in.Len())
	for i := range in.Len() {
		_, weight := changeAt[T](u.changes, i)
		u.Weigh(i, *weight)
	}
}

// cut sets the columns from start to before end to the values of one packed row of each change.
func cut[T any](u *unpacker, start, end int, rowOf func(*T) packed) {
	for i := range u.rest {
		element, _ := changeAt[T](u.changes, i)
		u.rest[i] = string(rowOf(element))
	}
	u.Cut(start, end, u.rest)
}

// unpacked makes a row of each element of a table. fill sets the columns.
func unpacked[T any](t table.Table[T], width int, fill func(*unpacker)) rows {
	return inBatches[row.Row](relation.Table(t), func() op.BatchFunc {
		u := new(unpacker)
		return func(_ *op.Context, in *batch.Batch, out *op.Outlet) error {
			begin[T](u, in, width)
			fill(u)
			out.EmitColumns(&u.Batch, *in.Stamps())
			return nil
		}
	}, sdk.Kind("Rows"))
}

// inBatches adds a step that cannot fail, and makes changes of T by the function that setup returns for each task.
func inBatches[T any](t relation.Table, setup func() op.BatchFunc, opts ...sdk.Option) table.Table[T] {
	return table.Table[T](relation.FlatMap(t, relation.ChangeOf(reflect.TypeFor[T]()), opts, func(*op.Context, relation.FailedFunc) op.BatchFunc { return setup() }))
}

// unpackingPairs returns the option by which the step of [Lowerer.unpack] emits vectors.
func unpackingPairs(leftWidth, width int, conds []*expr.Expr) sdk.Option {
	type pair = sdk.KV[row.Key, joined]
	return op.Shortcut(func() func(*batch.Batch, *op.Outlet) bool {
		u, kept := new(unpacker), new(selection)
		choose := func(all *vector.Batch) ([]int32, bool) { return vector.All(all.Len()), true }
		if len(conds) > 0 {
			choose = kernel.CompileFilter(expr.And(conds...))
		}
		return func(in *batch.Batch, out *op.Outlet) bool {
			begin[pair](u, in, width)
			cut(u, 0, leftWidth, func(p *pair) packed { return p.Value.First })
			cut(u, leftWidth, width, func(p *pair) packed { return p.Value.Second })
			rows, ok := choose(&u.Batch)
			if ok {
				kept.emit(out, &u.Batch, in.Stamps(), rows)
			}
			return ok
		}
	})
}
