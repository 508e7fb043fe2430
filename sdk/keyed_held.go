package sdk

import (
	"cmp"
	"slices"

	"github.com/penstock-go/penstock/internal/engine/timeline"
	"github.com/penstock-go/penstock/sdk/driver"
)

const (
	// maxIdleRows bounds the rows that a buffer keeps room for once it has been used.
	maxIdleRows = 1 << 20
	maxSpareDue = 64
	// groupedTogether rows are sorted to their keys between two looks at memory.
	groupedTogether = 1 << 14
)

// dueRows are the elements that wait for one due time.
type dueRows struct {
	rows driver.Batch
	// serials name the saved entries of the first rows. The others, and those with 0, have none.
	serials []uint64
	// room is the most rows that the batch has had.
	room int
}

// heldRows are the elements that wait for their due times.
type heldRows struct {
	newBatch func() driver.Batch
	queue    timeline.Queue[*dueRows]
	spare    []*dueRows

	// unsaved are the due times that may have rows without a serial, if the run is durable, and released the
	// entries of saved rows that have gone since.
	unsaved  map[Time]struct{}
	released []driver.Entry
	serial   uint64

	// The rest is memory to reuse. previous chains each key's rows backwards from keyCell.lastDue.
	order, previous []int32
	cells           []cellRef
}

func (h *heldRows) at(due Time) *dueRows {
	if held := h.queue.At(due); len(held) > 0 {
		return held[0]
	}
	held := new(dueRows)
	if last := len(h.spare) - 1; last >= 0 {
		held, h.spare = h.spare[last], h.spare[:last]
	} else {
		held.rows = h.newBatch()
	}
	h.queue.Add(due, held)
	return held
}

func (h *heldRows) recycle(bucket *timeline.Bucket[*dueRows]) {
	held := bucket.Items[0]
	if held.room = max(held.room, held.rows.Len()); len(h.spare) < maxSpareDue && held.rows.Len() >= held.room/8 && held.room <= maxIdleRows {
		held.rows.Reset()
		held.serials = held.serials[:0]
		h.spare = append(h.spare, held)
	}
	h.queue.Recycle(bucket)
	if cap(h.order) > maxIdleRows || cap(h.previous) > maxIdleRows {
		h.order, h.previous, h.cells = nil, nil, nil
	}
}

// of returns the time that an element waits for.
func (until holdUntil) of(due Time, window Window) Time {
	if until == nil {
		return due
	}
	return min(due, until(due, window))
}

// hold reports whether the current element is to come again.
func (s *keyedStore) hold() bool {
	s.held = s.canHold && s.holdUntil.of(s.ctx.Due(), s.ctx.Window()) >= min(s.ctx.watermark, MaxTime)
	return s.held
}

// hold keeps the rows of in from start to before end.
func (o *keyedOperator) hold(in driver.Batch, start, end int) {
	h, stamps, floor := &o.held, in.Stamps(), min(o.ctx.watermark, MaxTime)
	for start < end {
		due := max(stamps.TimesAt(start).Due, floor)
		// With holdUntil, rows come one at a time.
		until := max(o.holdUntil.of(due, stamps.FrameAt(start).Window), floor)
		for h.order = h.order[:0]; start < end && max(stamps.TimesAt(start).Due, floor) == due; start++ {
			h.order = append(h.order, int32(start))
		}
		h.at(until).rows.Gather(in, h.order)
		if o.ctx.env.Durable {
			h.unsaved[until] = struct{}{}
		}
	}
}

func (o *keyedOperator) releaseBucket(bucket *timeline.Bucket[*dueRows]) error {
	if o.ctx.env.Pause != nil {
		return o.releaseInParts(bucket)
	}
	defer o.held.recycle(bucket)
	return o.release(bucket.Items[0], bucket.Time, true)
}

// release hands rows to the user. If it may stop, it leaves the rest on disk when memory is short.
func (o *keyedOperator) release(held *dueRows, due Time, mayStop bool) error {
	if err := o.forgetSaved(held); err != nil {
		return err
	}
	if o.code.processDue != nil {
		return o.releaseByKey(held.rows, due, mayStop)
	}
	return o.releaseInOrder(held.rows, due, mayStop)
}

func (o *keyedOperator) releaseInOrder(rows driver.Batch, due Time, mayStop bool) error {
	h, stamps := &o.held, rows.Stamps()
	h.order = h.order[:0]
	for row := range rows.Len() {
		h.order = append(h.order, int32(row))
	}
	slices.SortFunc(h.order, func(i, j int32) int {
		// Those that come before they are due go in the order of their split, as they would if they were not held.
		if a, b := max(stamps.TimesAt(int(i)).Due, due), max(stamps.TimesAt(int(j)).Due, due); max(a, b) > due {
			return cmp.Or(cmp.Compare(a, b), stamps.OriginAt(int(i)).Compare(stamps.OriginAt(int(j))), cmp.Compare(i, j))
		}
		if a, b := stamps.TimesAt(int(i)).Event, stamps.TimesAt(int(j)).Event; a != b {
			return cmp.Compare(a, b)
		}
		if order := stamps.OriginAt(int(i)).Compare(stamps.OriginAt(int(j))); order != 0 {
			return order
		}
		if order := o.code.compareValues(rows, i, j); order != 0 {
			return order
		}
		a, b := stamps.FrameAt(int(i)), stamps.FrameAt(int(j))
		return cmp.Or(cmp.Compare(a.Window.Start, b.Window.Start), cmp.Compare(a.Window.End, b.Window.End), cmp.Compare(a.Pane.Index, b.Pane.Index))
	})
	for i, row := range h.order {
		if mayStop && (i+1)%cancelCheckRows == 0 && o.ctx.memoryShort() {
			return o.setAside(rows, h.order[i:], due)
		}
		times := stamps.TimesAt(int(row))
		o.ctx.enterStamp(driver.Times{Event: times.Event, Due: max(times.Due, due)}, stamps.FrameAt(int(row)))
		o.ctx.enterOrigin(stamps.OriginAt(int(row)))
		if err := o.process(rows, int(row)); err != nil {
			return err
		}
	}
	return nil
}

func (o *keyedOperator) releaseByKey(rows driver.Batch, due Time, mayStop bool) error {
	h, times := &o.held, driver.Times{Event: clampTime(due), Due: due}
	o.ctx.enterStamp(times, unframed)
	h.cells, h.previous = h.cells[:0], slices.Grow(h.previous[:0], rows.Len())
	for start := 0; start < rows.Len(); start += groupedTogether {
		if mayStop && start > 0 && o.ctx.memoryShort() {
			return o.setAside(rows, nil, due)
		}
		o.chainByKey(rows, start, min(start+groupedTogether, rows.Len()))
	}
	defer clear(h.cells)
	for i, ref := range h.cells {
		look := (i+1)%cancelCheckRows == 0
		if o.ctx.failure != nil || look && o.ctx.Err() != nil {
			return o.ctx.Err()
		}
		if h.order = h.order[:0]; look && mayStop && o.ctx.memoryShort() {
			for _, left := range h.cells[i:] {
				h.unchain(left.table.cells.visit(left.index))
			}
			return o.setAside(rows, h.order, due)
		}
		o.store.enter(ref)
		if h.unchain(o.store.cell); o.windowed {
			o.ctx.enterStamp(times, driver.Frame{Window: ref.table.window})
		}
		// The order of arrival is mostly that of the source, which makes sorting cheap.
		slices.Reverse(h.order)
		o.ctx.due, o.ctx.dueRows = rows.Stamps(), h.order
		err := o.code.processDue(rows, h.order)
		if o.store.leave(); err != nil {
			return err
		}
	}
	return nil
}

// chainByKey links each row from start to before end to the earlier ones of its key.
func (o *keyedOperator) chainByKey(rows driver.Batch, start, end int) {
	h, stamps := &o.held, rows.Stamps()
	for start < end {
		window, stop := GlobalWindow(), end
		if o.windowed {
			window = stamps.FrameAt(start).Window
			for stop = start + 1; stop < end && stamps.FrameAt(stop).Window == window; {
				stop++
			}
		}
		table := o.store.table(window)
		h.order = table.cells.insertEach(rows, start, stop, h.order)
		for _, index := range h.order {
			cell := table.cells.visit(index)
			if cell.lastDue == 0 {
				h.cells = append(h.cells, cellRef{table, index})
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
