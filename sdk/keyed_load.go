package sdk

import (
	"errors"
	"fmt"

	"github.com/penstock-go/penstock/sdk/driver"
)

func (o *keyedOperator) Load(entry driver.Entry) (err error) {
	defer o.ctx.conclude(&err)
	o.restored = true
	if err := o.relieve(); err != nil {
		return err
	}
	name, value := &wireReader{rest: entry.Key}, &wireReader{rest: entry.Value}
	switch kind := name.byte(); kind {
	case cellEntry:
		o.loadKey(name)
		o.store.cell.saved = true
		o.store.readCell(value)
	case mapEntry:
		o.loadKey(name)
		o.loadMapEntry(name, value)
	case heldEntry:
		o.loadHeld(name, value)
	default:
		name.fail(fmt.Errorf("an entry is of the unknown kind %q", kind))
	}
	if err := errors.Join(name.end(), value.end()); err != nil {
		return fmt.Errorf("loading saved state: %w", err)
	}
	return nil
}

// loadKey makes the cell that an entry belongs to current, without marking it as changed.
func (o *keyedOperator) loadKey(r *wireReader) {
	table := o.store.table(r.window())
	index, rest, err := table.cells.decode(r.rest)
	r.resume(rest, err)
	o.store.visit(cellRef{table, index})
}

// readCell reads what appendCell wrote into the current cell.
func (s *keyedStore) readCell(r *wireReader) {
	readTimers(r, s.setTimer)
	if s.cell.hasState = r.bool(); s.cell.hasState {
		r.read(s.code.decodeState)
	}
}

func readTimers(r *wireReader, each func(timer)) {
	for n := r.uvarint(); n > 0 && r.err == nil; n-- {
		t := timer{tag: r.varint(), clock: r.bool(), at: r.time()}
		t.fires = t.at + r.time()
		if t.clock {
			t.origin = r.times(t.at)
		}
		each(t)
	}
}

func (o *keyedOperator) loadMapEntry(key, value *wireReader) {
	name := key.name()
	for i, handle := range o.maps {
		if handle.mapName() == name {
			o.ctx.maps[i].load(key, value)
			return
		}
	}
	key.fail(fmt.Errorf("it has a sorted map %q, which the step does not", name))
}

func (o *keyedOperator) loadHeld(key, value *wireReader) {
	times, frame := value.times(0), value.frame()
	held := o.held.at(o.holdUntil.of(times.Due, frame.Window))
	stamp := driver.Stamps{Times: []driver.Times{times}}
	if frame != unframed {
		stamp.Frames = []driver.Frame{frame}
	}
	// The row is added even from a damaged entry, so that the columns stay equally long.
	rest, err := o.code.decodeRowKey(held.rows, key.rest)
	key.resume(rest, err)
	value.read(func(src []byte) ([]byte, error) { return o.code.decodeRowValue(held.rows, src) })
	if origin := value.lastOrigin(); origin != (Origin{}) {
		stamp.Origins = []Origin{origin}
	}
	appendStamps(held.rows.Stamps(), held.rows.Len()-1, &stamp, 1)
	serial := key.uvarint()
	held.serials, o.held.serial = append(held.serials, serial), max(o.held.serial, serial)
}

func rewriteKeyedEntry(m migrations, key, value *wireReader) (newKey, newValue []byte) {
	kind := key.byte()
	if newKey = []byte{kind}; kind != heldEntry {
		newKey = appendWindow(newKey, key.window())
	}
	newKey = m.move(newKey, key, keyRole)
	switch kind {
	case cellEntry:
		newValue = verbatim(nil, value, func() { readTimers(value, func(timer) {}); value.bool() })
		if value.err == nil && newValue[len(newValue)-1] != 0 {
			newValue = m.move(newValue, value, stateRole)
		}
	case mapEntry:
		name := key.name()
		newKey = m.move(appendName(newKey, name), key, mapKeyRole(name))
		newValue = m.move([]byte{value.byte()}, value, mapValueRole(name))
	case heldEntry:
		newKey = append(newKey, key.all()...)
		newValue = m.move(verbatim(nil, value, func() { value.times(0); value.frame() }), value, valueRole)
		newValue = append(newValue, value.all()...)
	}
	return newKey, newValue
}
