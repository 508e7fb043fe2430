package state

import (
	"encoding/binary"

	"github.com/penstock-go/penstock/internal/engine/batch"
	"github.com/penstock-go/penstock/internal/engine/wire"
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

func (o *operator) Save(all bool, put func(driver.Entry) error) (err error) {
	defer o.ctx.Conclude(&err)
	if err := o.unload(); err != nil {
		return err
	}
	return o.save(all, put)
}

func (o *operator) save(all bool, put func(driver.Entry) error) error {
	w := &entryWriter{put: put}
	store := &o.store
	for _, ref := range store.changed {
		cell := ref.cell()
		if !all {
			if err := o.saveCell(w, ref, false); err != nil {
				return err
			}
		}
		cell.dirty = false
		if cell.empty() {
			ref.remove()
		}
	}
	clear(store.changed)
	store.changed = store.changed[:0]
	if all {
		for _, table := range store.tables {
			for slot := range table.cells.Slots() {
				if err := o.saveCell(w, cellRef{table, slot}, true); err != nil {
					return err
				}
			}
		}
	}
	return o.saveHeld(w, all)
}

func (o *operator) saveCell(w *entryWriter, ref cellRef, all bool) (err error) {
	cell := ref.cell()
	if err := o.store.startEntry(w, cellEntry, ref); err != nil {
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
			err = o.store.entries[i].save(w, ref, data, all)
		}
	}
	return err
}

// appendCell appends the timers and state of a cell.
func (s *Store) appendCell(dst []byte, cell *keyCell) ([]byte, error) {
	dst = wire.AppendBool(appendTimers(dst, cell.timers()), cell.hasState)
	if !cell.hasState {
		return dst, nil
	}
	if s.form.Type == nil {
		return s.state.Append(dst, s.stateOf(cell))
	}
	defer s.state.Layout().Clear(s.savedForm)
	s.form.Save(s.stateOf(cell), s.savedForm)
	return s.state.Append(dst, s.savedForm)
}

// startEntry begins the key of an entry that belongs to a cell.
func (s *Store) startEntry(w *entryWriter, kind byte, ref cellRef) (err error) {
	w.Key, err = s.pair.Key.AppendCanonical(wire.AppendWindow(append(w.Key[:0], kind), ref.table.window), ref.key())
	w.Hash = s.pair.Hash(ref.key())
	return err
}

func appendTimers(dst []byte, timers []timer) []byte {
	dst = binary.AppendUvarint(dst, uint64(len(timers)))
	for _, t := range timers {
		dst = wire.AppendTime(wire.AppendTime(wire.AppendBool(binary.AppendVarint(dst, t.tag), t.clock), t.at), t.fires-t.at)
		if t.clock {
			dst = wire.AppendTimes(dst, t.origin, t.at)
		}
	}
	return dst
}

func (o *operator) heldKey(entry *driver.Entry, rows *batch.Batch, row int, serial uint64) (err error) {
	key := rows.Values().At(row)
	entry.Key, err = o.pair.Key.AppendCanonical(append(entry.Key[:0], heldEntry), key)
	entry.Key, entry.Hash = binary.AppendUvarint(entry.Key, serial), o.pair.Hash(key)
	return err
}

// forgetSaved deletes the entries of rows that are released.
func (o *operator) forgetSaved(held *dueRows) error {
	for row, serial := range held.serials {
		if serial == 0 {
			continue
		}
		var entry driver.Entry
		if err := o.heldKey(&entry, held.rows, row, serial); err != nil {
			return err
		}
		if stage := o.ctx.Env().Stage; stage == nil {
			o.held.released = append(o.held.released, entry)
		} else if err := stage(entry); err != nil {
			return err
		}
	}
	return nil
}

func (o *operator) saveHeld(w *entryWriter, all bool) error {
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
	h.unsaved, h.released = map[driver.Time]struct{}{}, nil
	return nil
}

func (o *operator) saveDueRows(w *entryWriter, held *dueRows, due driver.Time, all bool) error {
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
		value := wire.AppendFrame(wire.AppendTimes(w.scratch[:0], driver.Times{Event: stamps.TimesAt(row).Event, Due: max(stamps.TimesAt(row).Due, due)}, 0), stamps.FrameAt(row))
		value, err := o.pair.Value.Append(value, o.pair.ValueOf(held.rows.Values().At(row)))
		if err != nil {
			return err
		}
		if err := w.write(wire.AppendLastOrigin(value, stamps.OriginAt(row))); err != nil {
			return err
		}
	}
	return nil
}
