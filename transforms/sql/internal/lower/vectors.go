package lower

import (
	"reflect"

	"github.com/penstock-go/penstock/internal/engine/batch"
	"github.com/penstock-go/penstock/internal/engine/mem"
	"github.com/penstock-go/penstock/internal/engine/op"
	"github.com/penstock-go/penstock/internal/engine/relation"
	"github.com/penstock-go/penstock/internal/sql/vector"
	"github.com/penstock-go/penstock/sdk"
	"github.com/penstock-go/penstock/sdk/driver"
	"github.com/penstock-go/penstock/transforms/sql/connector"
	"github.com/penstock-go/penstock/transforms/sql/internal/expr"
	"github.com/penstock-go/penstock/transforms/sql/internal/kernel"
	"github.com/penstock-go/penstock/transforms/sql/internal/plan"
)

// vectorFunc emits what a step makes of a whole batch, which it gets in both forms. It reports false, having emitted nothing,
// if the batch has to be taken row by row.
type vectorFunc func(in *batch.Batch, vectors *vector.Batch, out *op.Outlet) bool

// onVectors returns the option of a ParDo that tries a function of whole batches first. setup makes that for each task.
func onVectors(setup func() vectorFunc) sdk.Option {
	return op.Shortcut(func() func(*batch.Batch, *op.Outlet) bool {
		var reader vector.Reader
		fn := setup()
		return func(in *batch.Batch, out *op.Outlet) bool { return fn(in, reader.Read(in), out) }
	})
}

// projection computes a batch of expressions, for one task.
type projection struct {
	exprs   []*expr.Expr
	kernels []kernel.Kernel
	made    vector.Batch
	// rearranges says that all the expressions are bare columns.
	rearranges bool
}

func newProjection(exprs []*expr.Expr) *projection {
	return &projection{exprs: exprs, kernels: plan.Map(exprs, kernel.Compile), rearranges: len(plan.Indexes(exprs)) == len(exprs)}
}

// pays reports false for rows that would become vectors only to be rearranged.
func (p *projection) pays(in *batch.Batch) bool { return in.Columns() != nil || !p.rearranges }

// emit reports false if a kernel gives up.
func (p *projection) emit(out *op.Outlet, in *vector.Batch, stamps *driver.Stamps) bool {
	p.made.Reset(len(p.exprs), in.Len())
	p.made.Weights = append(p.made.Weights, in.Weights...)
	for i, e := range p.exprs {
		if e.IsColumn() {
			p.made.Share(i, in, e.Index)
		} else if v := p.kernels[i](in); v != nil {
			p.made.Set(i, v)
		} else {
			return false
		}
	}
	out.EmitColumns(&p.made, *stamps)
	return true
}

func projecting(exprs []*expr.Expr) sdk.Option {
	return onVectors(func() vectorFunc {
		compute := newProjection(exprs)
		return func(in *batch.Batch, vectors *vector.Batch, out *op.Outlet) bool {
			return compute.pays(in) && compute.emit(out, vectors, in.Stamps())
		}
	})
}

// selection emits some rows of a batch of vectors, for one task.
type selection struct {
	chosen vector.Batch
	stamps driver.Stamps
}

func (s *selection) emit(out *op.Outlet, vectors *vector.Batch, stamps *driver.Stamps, rows []int32) {
	if len(rows) == vectors.Len() {
		out.EmitColumns(vectors, *stamps)
		return
	}
	s.chosen.Keep(vectors, rows)
	s.stamps.Times, s.stamps.Origins = vector.Gather(s.stamps.Times, stamps.Times, rows), vector.Gather(s.stamps.Origins, stamps.Origins, rows)
	out.EmitColumns(&s.chosen, s.stamps)
}

func filtering(cond *expr.Expr) sdk.Option {
	return onVectors(func() vectorFunc {
		choose, kept := kernel.CompileFilter(cond), new(selection)
		return func(in *batch.Batch, vectors *vector.Batch, out *op.Outlet) bool {
			rows, ok := choose(vectors)
			if ok {
				kept.emit(out, vectors, in.Stamps(), rows)
			}
			return ok
		}
	})
}

// inserts are vectors that stand for a sink's records.
type inserts struct {
	*vector.Batch
	stamps *driver.Stamps
	ticks  relation.Ticks
}

// Clone implements batch.Columns.
func (r *inserts) Clone() batch.Columns { return nil }

// Fill implements batch.Columns. The values are records, or changes that start with one.
func (r *inserts) Fill(values mem.View, typ reflect.Type) {
	r.Batch.Fill(values, typ)
	for i := range values.Len() {
		(*connector.Record)(values.At(i)).Version = int64(r.ticks.Last(r.stamps.TimesAt(i).Due))
	}
}

// inserting returns the option that makes a sink's records from the vectors of an append-only table's rows.
func inserting(t rows) sdk.Option {
	return onVectors(func() vectorFunc {
		made := &inserts{ticks: relation.Table(t).Ticks()}
		return func(in *batch.Batch, vectors *vector.Batch, out *op.Outlet) bool {
			if in.Columns() == nil {
				return false
			}
			made.Batch, made.stamps = vectors, in.Stamps()
			out.EmitColumns(made, *in.Stamps())
			return true
		}
	})
}
