package op

import (
	"github.com/penstock-go/penstock/internal/engine/batch"
	"github.com/penstock-go/penstock/internal/engine/mem"
	"github.com/penstock-go/penstock/sdk/driver"
)

// Outlet gathers the values that an operator emits to one output, and sends them on in batches. To emit, add
// a value to the batch, by [Outlet.Push] or as typed code would, and then call one method that stamps it.
type Outlet struct {
	rows    *batch.Batch
	values  *mem.Slice
	stamps  *driver.Stamps
	ctx     *Context
	limit   int
	index   int
	bounded bool
	// aligned says that the batch has one row for each of the input batch, and shares its stamps.
	aligned bool
	// bytes adds up what CountBytes has been given for this batch.
	bytes   int
	emitted *driver.Cell
}

func newOutlet(ctx *Context, index int) *Outlet {
	edge := ctx.step.Outputs[index]
	rows := batch.Of(edge.NewBatch())
	return &Outlet{
		rows: rows, values: rows.Slice(), stamps: rows.Stamps(), ctx: ctx, limit: ctx.env.BatchSize, index: index, bounded: edge.Bounded,
		emitted: ctx.env.Metrics.NewCell(ctx.step.Name, MetricEmitted, driver.Counter),
	}
}

// Slice points at the []T to which typed code appends.
func (o *Outlet) Slice() mem.Pointer { return mem.Pointer(o.values) }

// Push adds a zero value, to be filled in and then stamped. Nothing else may be emitted in between.
func (o *Outlet) Push() mem.Pointer { return o.rows.Push() }

// Extend is [Outlet.Push] for n values.
func (o *Outlet) Extend(n int) mem.View { return o.rows.Extend(n) }

// PushCopy adds a shallow copy of *p, to be stamped.
func (o *Outlet) PushCopy(p mem.Pointer) { o.rows.Type().Layout().Copy(o.Push(), p) }

// Room returns how many values may be added before the next stamping. It is at least one.
func (o *Outlet) Room() int { return max(o.limit-o.values.Len(), 1) }

// Inherit gives the last value the stamp of the current element.
func (o *Outlet) Inherit() {
	if o.ctx.stamped || o.values.Len() >= o.limit {
		o.InheritAll(1)
	}
}

// InheritAll is [Outlet.Inherit] for the last n values.
func (o *Outlet) InheritAll(n int) {
	from, row, length := &o.ctx.stamps, o.ctx.row, o.values.Len()
	if len(from.Times) > 0 {
		o.stamps.Times = stamped(o.stamps.Times, length, n, batch.Untimed, from.Times[row])
	}
	if len(from.Frames) > 0 {
		o.stamps.Frames = stamped(o.stamps.Frames, length, n, batch.Unframed, from.Frames[row])
	}
	if len(from.Origins) > 0 {
		o.stamps.Origins = stamped(o.stamps.Origins, length, n, driver.Origin{}, from.Origins[row])
	}
	if length >= o.limit {
		o.flush()
	}
}

// stamped brings a column up to a length, with a stamp in its last n places.
func stamped[C any](column []C, length, n int, absent, stamp C) []C {
	if len(column) == length-1 {
		return append(column, stamp)
	}
	return batch.Pad(batch.Pad(column, length-n, absent), length, stamp)
}

// StampAt gives the last value an event time of its own, and the rest of the current element's stamp.
func (o *Outlet) StampAt(t driver.Time) {
	stamp := o.ctx.Stamp()
	stamp.Time = batch.ClampTime(t)
	// A time past the end of its window must not make the element late there.
	due := min(stamp.Time, stamp.Window.End-1)
	if o.bounded || stamp.Due < due {
		stamp.Due = due
	}
	o.StampAll(1, &stamp)
}

// Stamp gives the last value a whole stamp of its own.
func (o *Outlet) Stamp(stamp *driver.Stamp) { o.StampAll(1, stamp) }

// StampAll is [Outlet.Stamp] for the last n values.
func (o *Outlet) StampAll(n int, stamp *driver.Stamp) {
	length := o.values.Len()
	if times := (driver.Times{Event: stamp.Time, Due: min(max(stamp.Due, o.ctx.watermark), driver.MaxTime)}); times != batch.Untimed {
		o.stamps.Times = stamped(o.stamps.Times, length, n, batch.Untimed, times)
	}
	if !stamp.Window.IsGlobal() || stamp.Pane != (driver.Pane{}) {
		o.stamps.Frames = stamped(o.stamps.Frames, length, n, batch.Unframed, driver.Frame{Window: stamp.Window, Pane: stamp.Pane})
	}
	if stamp.Origin != (driver.Origin{}) {
		o.stamps.Origins = stamped(o.stamps.Origins, length, n, driver.Origin{}, stamp.Origin)
	}
	if length >= o.limit {
		o.flush()
	}
}

// EmitAll emits shallow copies of values, all with one stamp.
func (o *Outlet) EmitAll(values mem.View, stamp *driver.Stamp) {
	for start := 0; start < values.Len(); {
		n := min(o.Room(), values.Len()-start)
		o.rows.Type().Layout().Append(o.values, values.Range(start, start+n))
		o.StampAll(n, stamp)
		start += n
	}
}

// OneEach returns a batch of n zero values to fill in, where n is the length of the input. Each gets the stamp of the
// input at its index. Nothing else may be emitted in that call.
func (o *Outlet) OneEach(n int) *batch.Batch {
	o.flush()
	o.aligned = true
	o.rows.Extend(n)
	return o.rows
}

// Forward passes on a whole batch of the output's type.
func (o *Outlet) Forward(whole *batch.Batch) {
	o.flush()
	switch {
	case whole.Len() == 0:
	case whole.Type() == o.rows.Type():
		o.send(whole)
	default:
		// A coder has been added since the input was made. A runner encodes a batch by its own, and decodes it by the output's.
		o.Restamp(whole, *whole.Stamps())
	}
}

// Restamp passes on the values of a batch of the output's type with other stamps, and copies nothing.
func (o *Outlet) Restamp(whole *batch.Batch, stamps driver.Stamps) {
	o.flush()
	*o.values, *o.stamps = *whole.Slice(), stamps
	defer func() { *o.values, *o.stamps = mem.Slice{}, driver.Stamps{} }()
	o.send(o.rows)
}

// EmitColumns passes on values that are given as columns, with stamps for all of them, and copies neither.
func (o *Outlet) EmitColumns(columns batch.Columns, stamps driver.Stamps) {
	o.flush()
	if columns.Len() == 0 {
		return
	}
	own := *o.stamps
	defer func() {
		*o.stamps = own
		o.rows.Reset()
	}()
	*o.stamps = stamps
	o.rows.SetColumns(columns, nil)
	o.send(o.rows)
}

// ForwardRows passes on some rows of a batch of the output's type, which are listed in order.
func (o *Outlet) ForwardRows(from *batch.Batch, rows []int32) {
	if len(rows) == from.Len() {
		o.Forward(from)
		return
	}
	o.rows.Gather(from, rows)
	o.flush()
}

// maxBatchBytes ends a batch of values whose sizes are known, so that the memory they need does not depend on the batch size.
const maxBatchBytes = 4 << 20

// CountBytes takes the size of the value that has just been stamped, and passes on a batch that has grown large.
func (o *Outlet) CountBytes(n int) {
	o.bytes += n
	if o.bytes > maxBatchBytes {
		o.flush()
	}
}

func (o *Outlet) flush() {
	o.bytes = 0
	length := o.values.Len()
	if length == 0 {
		return
	}
	own := *o.stamps
	if o.aligned {
		*o.stamps = o.ctx.stamps
	}
	batch.SquareUp(o.stamps, length)
	o.send(o.rows)
	if o.aligned {
		*o.stamps, o.aligned = own, false
	}
	o.rows.Reset()
}

func (o *Outlet) send(rows *batch.Batch) {
	if ctx := o.ctx; ctx.failure == nil {
		o.emitted.Add(int64(rows.Len()))
		ctx.failure = ctx.env.Outputs[o.index](rows)
	}
}
