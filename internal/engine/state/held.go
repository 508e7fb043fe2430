package state

import (
	"cmp"
	"slices"

	"github.com/penstock-go/penstock/internal/engine/batch"
	"github.com/penstock-go/penstock/internal/engine/codec"
	"github.com/penstock-go/penstock/internal/engine/mem"
	"github.com/penstock-go/penstock/internal/engine/op"
	"github.com/penstock-go/penstock/internal/engine/spool"
	"github.com/penstock-go/penstock/internal/engine/timeline"
	"github.com/penstock-go/penstock/sdk/driver"
)

const (
	// maxIdleRows bounds the rows that a buffer keeps room for once it has been used.
	maxIdleRows = 1 << 20
	maxSpareDue = 64
	// A due time starts in a spare batch if fewer than nearTimes are waiting, or if that has room for at most smallRoom rows.
	nearTimes, smallRoom = 8, 256
	// groupedTogether rows are sorted to their keys between two looks at memory.
	groupedTogether = 1 << 14
)

// dueRows are the elements that wait for one due time.
type dueRows struct {
	rows *batch.Batch
	// serials name the saved entries of the first rows. The others, and those with 0, have none.
	serials []uint64
	// room is the most rows that the batch has had.
	room int
}

// heldRows are the elements that wait for their due times.
type heldRows struct {
	typ   *codec.Type
	queue timeline.Queue[*dueRows]
	spare []*dueRows

	// unsaved are the due times that may have rows without a serial, if the run is durable, and released the
	// entries of saved rows that have gone since.
	unsaved  map[driver.Time]struct{}
	released []driver.Entry
	serial   uint64

	// The rest is memory to reuse. previous chains each key's rows backwards from keyCell.lastDue.
	order, previous []int32
	cells           []cellRef
	// values are those of one key, for ProcessDue.
	values mem.Slice
}

func (h *heldRows) at(due driver.Time) *dueRows {
	if held := h.queue.At(due); len(held) > 0 {
		return held[0]
	}
	held := new(dueRows)
	// A time that is far ahead may have few rows for long, so it gets much room only when it needs that.
	if last := len(h.spare) - 1; last >= 0 && (h.queue.Len() < nearTimes || h.spare[last].room <= smallRoom) {
		held, h.spare = h.spare[last], h.spare[:last]
	} else {
		held.rows = batch.New(h.typ)
	}
	h.queue.Add(due, held)
	return held
}

// reserve moves rows that are about to outgrow their memory into a spare batch, if they will then fill a good part of that.
func (h *heldRows) reserve(held *dueRows, more int) {
	need, last := held.rows.Len()+more, len(h.spare)-1
	if need <= held.rows.Slice().Cap() || last < 0 || need > h.spare[last].room || need < h.spare[last].room/8 {
		return
	}
	spare := h.spare[last]
	spare.rows.Append(held.rows)
	h.spare[last], h.spare = nil, h.spare[:last]
	held.rows, held.room = spare.rows, spare.room
}

func (h *heldRows) recycle(bucket *timeline.Bucket[*dueRows]) {
	held := bucket.Items[0]
	held.room = max(held.room, held.rows.Len())
	if len(h.spare) < maxSpareDue && held.rows.Len() >= held.room/8 && held.room <= maxIdleRows {
		held.rows.Reset()
		held.serials = held.serials[:0]
		h.spare = append(h.spare, held)
	}
	h.queue.Recycle(bucket)
	if cap(h.order) > maxIdleRows || cap(h.previous) > maxIdleRows {
		h.order, h.previous, h.cells, h.values = nil, nil, nil, mem.Slice{}
	}
}

// of returns the time that an element waits for.
func (until HoldUntil) of(due driver.Time, window driver.Window) driver.Time {
	if until == nil {
		return due
	}
	return min(due, until(due, window))
}

// hold keeps the rows of in from start to before end.
func (o *operator) hold(in *batch.Batch, start, end int) {
	h, stamps, floor := &o.held, in.Stamps(), min(o.ctx.Watermark(), driver.MaxTime)
	for start < end {
		due := max(stamps.TimesAt(start).Due, floor)
		// With holdUntil, rows come one at a time.
		until := max(o.holdUntil.of(due, stamps.FrameAt(start).Window), floor)
		first := start
		for start < end && max(stamps.TimesAt(start).Due, floor) == due {
			start++
		}
		held := h.at(until)
		h.reserve(held, start-first)
		held.rows.AppendRange(in, first, start)
		if o.store.durable() {
			h.unsaved[until] = struct{}{}
		}
	}
}

func (o *operator) releaseBucket(bucket *timeline.Bucket[*dueRows]) error {
	if o.ctx.Env().Pause != nil {
		return o.releaseInParts(bucket)
	}
	defer o.held.recycle(bucket)
	return o.release(bucket.Items[0], bucket.Time, true)
}

// release hands rows to the user. If it may stop, it leaves the rest on disk when memory is short.
func (o *operator) release(held *dueRows, due driver.Time, mayStop bool) error {
	if err := o.forgetSaved(held); err != nil {
		return err
	}
	switch {
	case o.fn.Process != nil:
		return o.releaseInOrder(held.rows, due, mayStop)
	case o.fn.ProcessDue != nil:
		return o.releaseByKey(held.rows, due, mayStop)
	case mayStop && held.rows.Len() > groupedTogether && o.ctx.MemoryShort():
		return o.leaveOnDisk(held.rows, nil, due)
	}
	o.ctx.EnterStamp(driver.Times{Event: batch.ClampTime(due), Due: due}, batch.Unframed)
	return o.fn.ProcessAllDue(held.rows)
}

func (o *operator) releaseInOrder(rows *batch.Batch, due driver.Time, mayStop bool) error {
	h, stamps, pairs := &o.held, rows.Stamps(), rows.Values()
	h.order = h.order[:0]
	for row := range rows.Len() {
		h.order = append(h.order, int32(row))
	}
	slices.SortFunc(h.order, func(i, j int32) int {
		a, b := spool.Row{Value: pairs.At(int(i)), Stamps: stamps, Index: int(i)}, spool.Row{Value: pairs.At(int(j)), Stamps: stamps, Index: int(j)}
		return cmp.Or(o.compareInOrder(a, b, due), int(i-j))
	})
	for i, row := range h.order {
		if mayStop && (i+1)%op.CheckEvery == 0 && o.ctx.MemoryShort() {
			return o.leaveOnDisk(rows, h.order[i:], due)
		}
		times := stamps.TimesAt(int(row))
		o.ctx.EnterStamp(driver.Times{Event: times.Event, Due: max(times.Due, due)}, stamps.FrameAt(int(row)))
		o.ctx.EnterOrigin(stamps.OriginAt(int(row)))
		if err := o.process(rows, int(row)); err != nil {
			return err
		}
	}
	return nil
}

// compareInOrder orders pairs that are released at one time for Process.
func (o *operator) compareInOrder(x, y spool.Row, due driver.Time) int {
	a, b := x.Times(), y.Times()
	// Those that come before they are due go in the order of their split, as they would if they were not held.
	if a, b := max(a.Due, due), max(b.Due, due); max(a, b) > due {
		return cmp.Or(cmp.Compare(a, b), x.Origin().Compare(y.Origin()))
	}
	if a.Event != b.Event {
		return cmp.Compare(a.Event, b.Event)
	}
	if order := x.Origin().Compare(y.Origin()); order != 0 {
		return order
	}
	if order := o.pair.Value.Compare(o.pair.ValueOf(x.Value), o.pair.ValueOf(y.Value)); order != 0 {
		return order
	}
	p, q := x.Frame(), y.Frame()
	return cmp.Or(cmp.Compare(p.Window.Start, q.Window.Start), cmp.Compare(p.Window.End, q.Window.End), cmp.Compare(p.Pane.Index, q.Pane.Index))
}

func (o *operator) releaseByKey(rows *batch.Batch, due driver.Time, mayStop bool) error {
	h, times := &o.held, driver.Times{Event: batch.ClampTime(due), Due: due}
	o.ctx.EnterStamp(times, batch.Unframed)
	if o.fn.Buffer != nil {
		rows = o.sift(rows)
	}
	h.cells, h.previous = h.cells[:0], slices.Grow(h.previous[:0], rows.Len())
	for start := 0; start < rows.Len(); start += groupedTogether {
		if mayStop && start > 0 && o.ctx.MemoryShort() {
			return o.leaveOnDisk(rows, nil, due)
		}
		o.chainByKey(rows, start, min(start+groupedTogether, rows.Len()))
	}
	defer clear(h.cells)
	values, layout := rows.Values().Field(o.pair.ValueAt), o.pair.Value.Layout()
	for i, ref := range h.cells {
		look := (i+1)%op.CheckEvery == 0
		if o.ctx.Failure() != nil || look && o.ctx.Err() != nil {
			return o.ctx.Err()
		}
		h.order = h.order[:0]
		if look && mayStop && o.ctx.MemoryShort() {
			for _, left := range h.cells[i:] {
				h.unchain(left.cell())
			}
			return o.leaveOnDisk(rows, h.order, due)
		}
		o.store.enter(ref)
		h.unchain(o.store.cell)
		if o.windowed {
			o.ctx.EnterStamp(times, driver.Frame{Window: ref.table.window})
		}
		// The order of arrival is mostly that of the source, which makes sorting cheap.
		slices.Reverse(h.order)
		o.store.due, o.store.dueRows = rows.Stamps(), h.order
		layout.Gather(&h.values, values, h.order)
		err := o.fn.ProcessDue(&h.values)
		layout.Truncate(&h.values, 0)
		o.store.leave()
		if err != nil {
			return err
		}
	}
	return nil
}

// chainByKey links each row from start to before end to the earlier ones of its key.
func (o *operator) chainByKey(rows *batch.Batch, start, end int) {
	h, stamps := &o.held, rows.Stamps()
	for start < end {
		window, stop := driver.GlobalWindow(), end
		if o.windowed {
			window = stamps.FrameAt(start).Window
			for stop = start + 1; stop < end && stamps.FrameAt(stop).Window == window; {
				stop++
			}
		}
		table := o.store.table(window)
		h.order = table.cells.InsertEach(h.order, rows.Values().Range(start, stop))
		for _, slot := range h.order {
			cell := cellRef{table, slot}.cell()
			if cell.lastDue == 0 {
				h.cells = append(h.cells, cellRef{table, slot})
			}
			start++
			h.previous, cell.lastDue = append(h.previous, cell.lastDue), int32(start)
		}
	}
}

// unchain adds a cell's rows to h.order.
func (h *heldRows) unchain(cell *keyCell) {
	for ; cell.lastDue != 0; cell.lastDue = h.previous[cell.lastDue-1] {
		h.order = append(h.order, cell.lastDue-1)
	}
}
