package sdk

import (
	"encoding/binary"

	"github.com/penstock-go/penstock/sdk/driver"
)

// The key of a saved entry starts with one of these, and goes on as noted.
const (
	// cellEntry: window, key. The value is the timers, and then the state if there is any.
	cellEntry = 'c'
	// mapEntry: window, key, map name, the entry's key.
	mapEntry = 'm'
	// heldEntry: key, serial. The value is the element's stamp and value, and then its origin if it has one.
	heldEntry = 'h'
)

// entryWriter builds entries in reused memory.
type entryWriter struct {
	put func(driver.Entry) error
	driver.Entry
	scratch []byte
}

// write puts the entry with a value that was appended to w.scratch[:0].
func (w *entryWriter) write(value []byte) error {
	w.Value, w.scratch = value, value
	return w.put(w.Entry)
}

func (w *entryWriter) remove() error {
	w.Value = nil
	return w.put(w.Entry)
}

func (o *keyedOperator) Save(all bool, put func(driver.Entry) error) (err error) {
	defer o.ctx.conclude(&err)
	return o.save(all, put)
}

func (o *keyedOperator) save(all bool, put func(driver.Entry) error) error {
	w := &entryWriter{put: put}
	store := &o.store
	for _, ref := range store.changed {
		cell := ref.table.cells.visit(ref.index)
		if !all {
			if err := o.saveCell(w, ref, false); err != nil {
				return err
			}
		}
		if cell.dirty = false; cell.empty() {
			ref.table.cells.remove(ref.index)
		}
	}
	clear(store.changed)
	store.changed = store.changed[:0]
	if all {
		for _, table := range store.tables {
			for index := range table.cells.indexes {
				if err := o.saveCell(w, cellRef{table, index}, true); err != nil {
					return err
				}
			}
		}
	}
	return o.saveHeld(w, all)
}

func (o *keyedOperator) saveCell(w *entryWriter, ref cellRef, all bool) (err error) {
	cell := ref.table.cells.visit(ref.index)
	if w.Key, w.Hash, err = o.code.appendKey(appendWindow(append(w.Key[:0], cellEntry), ref.table.window)); err != nil {
		return err
	}
	wasSaved := cell.saved && !all
	cell.saved = cell.hasState || len(cell.timers()) > 0
	switch {
	case cell.saved:
		if w.scratch, err = o.store.appendCell(w.scratch[:0], cell); err == nil {
			err = w.write(w.scratch)
		}
	case wasSaved:
		err = w.remove()
	}
	for i, data := range cell.maps() {
		if data != nil && err == nil {
			err = o.store.saveMap(w, ref.table, i, data, all)
		}
	}
	return err
}

// appendCell appends the timers and state of the cell that was visited last.
func (s *keyedStore) appendCell(dst []byte, cell *keyCell) ([]byte, error) {
	if dst = appendBool(appendTimers(dst, cell.timers()), cell.hasState); !cell.hasState {
		return dst, nil
	}
	return s.code.appendState(dst)
}

// saveMap saves a map of the cell that was visited last.
func (s *keyedStore) saveMap(w *entryWriter, table *windowTable, index int, data mapData, all bool) (err error) {
	if w.Key, w.Hash, err = s.code.appendKey(appendWindow(append(w.Key[:0], mapEntry), table.window)); err != nil {
		return err
	}
	w.Key = appendName(w.Key, s.maps[index].mapName())
	return s.ctx.maps[index].save(w, data, all)
}

func appendTimers(dst []byte, timers []timer) []byte {
	dst = binary.AppendUvarint(dst, uint64(len(timers)))
	for _, t := range timers {
		dst = appendTime(appendTime(appendBool(binary.AppendVarint(dst, t.tag), t.clock), t.at), t.fires-t.at)
		if t.clock {
			dst = appendTimes(dst, t.origin, t.at)
		}
	}
	return dst
}

func (o *keyedOperator) heldKey(entry *driver.Entry, rows driver.Batch, row int, serial uint64) (err error) {
	entry.Key, entry.Hash, err = o.code.appendRowKey(append(entry.Key[:0], heldEntry), rows, row)
	entry.Key = binary.AppendUvarint(entry.Key, serial)
	return err
}

// forgetSaved deletes the entries of rows that are released.
func (o *keyedOperator) forgetSaved(held *dueRows) error {
	for row, serial := range held.serials {
		if serial == 0 {
			continue
		}
		var entry driver.Entry
		if err := o.heldKey(&entry, held.rows, row, serial); err != nil {
			return err
		}
		if stage := o.ctx.env.Stage; stage == nil {
			o.held.released = append(o.held.released, entry)
		} else if err := stage(entry); err != nil {
			return err
		}
	}
	return nil
}

func (o *keyedOperator) saveHeld(w *entryWriter, all bool) error {
	h := &o.held
	if all {
		h.released = nil
		for bucket := range h.queue.Buckets() {
			h.unsaved[bucket.Time] = struct{}{}
		}
	}
	for _, entry := range h.released {
		if err := w.put(entry); err != nil {
			return err
		}
	}
	for due := range h.unsaved {
		for _, held := range h.queue.At(due) {
			if err := o.saveDueRows(w, held, due, all); err != nil {
				return err
			}
		}
	}
	h.unsaved, h.released = map[Time]struct{}{}, nil
	return nil
}

func (o *keyedOperator) saveDueRows(w *entryWriter, held *dueRows, due Time, all bool) error {
	row, stamps := len(held.serials), held.rows.Stamps()
	if all {
		row = 0
	}
	for ; row < held.rows.Len(); row++ {
		if row == len(held.serials) {
			o.held.serial++
			held.serials = append(held.serials, o.held.serial)
		}
		if err := o.heldKey(&w.Entry, held.rows, row, held.serials[row]); err != nil {
			return err
		}
		value := appendFrame(appendTimes(w.scratch[:0], driver.Times{Event: stamps.TimesAt(row).Event, Due: max(stamps.TimesAt(row).Due, due)}, 0), stamps.FrameAt(row))
		value, err := o.code.appendRowValue(value, held.rows, row)
		if err != nil {
			return err
		}
		if err := w.write(appendLastOrigin(value, stamps.OriginAt(row))); err != nil {
			return err
		}
	}
	return nil
}
