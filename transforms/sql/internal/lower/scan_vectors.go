package lower

import (
	"slices"
	"sync"
	"time"

	"github.com/penstock-go/penstock/internal/engine/batch"
	"github.com/penstock-go/penstock/internal/engine/op"
	"github.com/penstock-go/penstock/internal/engine/source"
	"github.com/penstock-go/penstock/internal/sql/vector"
	"github.com/penstock-go/penstock/sdk"
	"github.com/penstock-go/penstock/sdk/driver"
	"github.com/penstock-go/penstock/transforms/sql/connector"
	"github.com/penstock-go/penstock/transforms/sql/internal/expr"
	"github.com/penstock-go/penstock/transforms/sql/internal/kernel"
)

// eventTime returns the option that takes a record's time from an expression. A record without one gets
// sdk.MinTime, and the next step reports that.
func eventTime(e *expr.Expr, disorder time.Duration) sdk.Option {
	eval := e.Compile()
	option := sdk.EventTime(func(record connector.Record) time.Time {
		if at, _ := eval(record.Row); !at.IsNull() {
			return at.Time()
		}
		return sdk.MinTime.UTC()
	}, disorder).(*source.EventTime)
	// The readers of all splits call this.
	kernels := sync.Pool{New: func() any { return kernel.Compile(e) }}
	option.OfColumns = func(times []driver.Times, records batch.Columns) bool {
		compute := kernels.Get().(kernel.Kernel)
		defer kernels.Put(compute)
		at := compute(records.(*vector.Batch))
		if at == nil || slices.Contains(at.Nulls, true) {
			return false
		}
		for i, millis := range at.Words {
			times[i].Event = batch.ClampTime(sdk.Time(millis))
		}
		return true
	}
	return option
}

// decoding returns the option that makes the rows of a scan by kernels, if its source's records are all inserts.
func (r *reading) decoding() sdk.Option {
	return onVectors(func() vectorFunc {
		compute := newProjection(r.exprs)
		return func(in *batch.Batch, vectors *vector.Batch, out *op.Outlet) bool {
			if !compute.pays(in) || r.Table.Source.Changelog != connector.Append || r.Versions || r.clocks != nil || !r.timed(in.Stamps()) {
				return false
			}
			return compute.emit(out, vectors, in.Stamps())
		}
	})
}

// timed reports whether records are known to have the times that they need.
func (r *reading) timed(stamps *driver.Stamps) bool {
	return r.time == nil || !r.Table.SourceWatermark && len(stamps.Times) > 0 &&
		!slices.ContainsFunc(stamps.Times, func(t driver.Times) bool { return t.Event == sdk.MinTime })
}
