package state

import (
	"cmp"
	"errors"
	"fmt"

	"github.com/penstock-go/penstock/internal/engine/batch"
	"github.com/penstock-go/penstock/internal/engine/graph"
	"github.com/penstock-go/penstock/internal/engine/wire"
	"github.com/penstock-go/penstock/sdk/driver"
)

func (o *operator) Load(entry driver.Entry) (err error) {
	defer o.ctx.Conclude(&err)
	o.restored = true
	if err := cmp.Or(o.unload(), o.evictIfShort()); err != nil {
		return err
	}
	name, value := &wire.Reader{Rest: entry.Key}, &wire.Reader{Rest: entry.Value}
	switch kind := name.Byte(); kind {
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
		name.Fail(fmt.Errorf("an entry is of the unknown kind %q", kind))
	}
	if err := errors.Join(name.End(), value.End()); err != nil {
		return fmt.Errorf("loading saved state: %w", err)
	}
	return nil
}

// loadKey makes the cell that an entry belongs to current, without marking it as changed.
func (o *operator) loadKey(r *wire.Reader) {
	o.store.visit(o.store.decodeKey(o.store.table(r.Window()), r))
}

// readCell reads what appendCell wrote into the current cell.
func (s *Store) readCell(r *wire.Reader) {
	readTimers(r, s.setTimer)
	s.cell.hasState = r.Bool()
	switch {
	case !s.cell.hasState:
	case s.form.Type == nil:
		r.Value(s.state, s.stateOf(s.cell))
	default:
		r.Value(s.state, s.savedForm)
		s.form.Load(s.stateOf(s.cell), s.savedForm)
		s.state.Layout().Clear(s.savedForm)
	}
}

func readTimers(r *wire.Reader, each func(timer)) {
	for n := r.Uvarint(); n > 0 && r.Err == nil; n-- {
		t := timer{tag: r.Varint(), clock: r.Bool(), at: r.Time()}
		t.fires = t.at + r.Time()
		if t.clock {
			t.origin = r.Times(t.at)
		}
		each(t)
	}
}

func (o *operator) loadMapEntry(key, value *wire.Reader) {
	name := key.Name()
	for i, m := range o.maps {
		if m.name == name {
			o.store.entries[i].load(key, value)
			return
		}
	}
	key.Fail(fmt.Errorf("it has a sorted map %q, which the step does not", name))
}

func (o *operator) loadHeld(key, value *wire.Reader) {
	times, frame := value.Times(0), value.Frame()
	held := o.held.at(o.holdUntil.of(times.Due, frame.Window))
	stamp := driver.Stamps{Times: []driver.Times{times}}
	if frame != batch.Unframed {
		stamp.Frames = []driver.Frame{frame}
	}
	// The row is added even from a damaged entry, so that the columns stay equally long.
	pair := held.rows.Push()
	key.Value(o.pair.Key, pair)
	value.Value(o.pair.Value, o.pair.ValueOf(pair))
	if origin := value.LastOrigin(); origin != (driver.Origin{}) {
		stamp.Origins = []driver.Origin{origin}
	}
	batch.AppendStamps(held.rows.Stamps(), held.rows.Len()-1, &stamp, 1)
	serial := key.Uvarint()
	held.serials, o.held.serial = append(held.serials, serial), max(o.held.serial, serial)
}

func rewriteKeyedEntry(m graph.Migrations, key, value *wire.Reader) (newKey, newValue []byte) {
	kind := key.Byte()
	newKey = []byte{kind}
	if kind != heldEntry {
		newKey = wire.AppendWindow(newKey, key.Window())
	}
	newKey = m.Move(newKey, key, graph.KeyRole)
	switch kind {
	case cellEntry:
		newValue = value.Verbatim(nil, func() { readTimers(value, func(timer) {}); value.Bool() })
		if value.Err == nil && newValue[len(newValue)-1] != 0 {
			newValue = m.Move(newValue, value, graph.StateRole)
		}
	case mapEntry:
		name := key.Name()
		newKey = m.Move(wire.AppendName(newKey, name), key, graph.MapKeyRole(name))
		newValue = m.Move([]byte{value.Byte()}, value, graph.MapValueRole(name))
	case heldEntry:
		newKey = append(newKey, key.All()...)
		newValue = m.Move(value.Verbatim(nil, func() { value.Times(0); value.Frame() }), value, graph.ValueRole)
		newValue = append(newValue, value.All()...)
	}
	return newKey, newValue
}
