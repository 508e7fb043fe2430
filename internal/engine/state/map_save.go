package state

import (
	"github.com/penstock-go/penstock/internal/engine/index"
	"github.com/penstock-go/penstock/internal/engine/mem"
	"github.com/penstock-go/penstock/internal/engine/wire"
)

// save writes the changed entries of a cell's map, or all of them.
func (e *Entries) save(w *entryWriter, ref cellRef, data *mapData, all bool) error {
	if err := e.store.startEntry(w, mapEntry, ref); err != nil {
		return err
	}
	w.Key = wire.AppendName(w.Key, e.of.name)
	prefix, changed := len(w.Key), e.of.keys.Layout().View(&data.changed)
	data.changed = mem.Slice{}
	if all {
		for at := (index.Cursor{}); data.items.At(at) != nil; at = data.items.Next(at) {
			if err := e.saveEntry(w, prefix, data.items.At(at), data.items.At(at)); err != nil {
				return err
			}
		}
		return nil
	}
	for i := range changed.Len() {
		var entry mem.Pointer
		if at, found := data.items.Seek(changed.At(i), e.of.compare); found {
			entry = data.items.At(at)
		}
		if err := e.saveEntry(w, prefix, changed.At(i), entry); err != nil {
			return err
		}
	}
	return nil
}

// saveEntry writes a deletion if entry is nil.
func (e *Entries) saveEntry(w *entryWriter, prefix int, key, entry mem.Pointer) (err error) {
	if w.Key, err = e.of.keys.AppendCanonical(w.Key[:prefix], key); err != nil {
		return err
	}
	if entry == nil {
		return w.remove()
	}
	*e.of.markOf(entry) = 0
	// The leading byte keeps the entry of an empty value from reading as a deletion.
	value, err := e.of.values.Append(append(w.scratch[:0], 1), e.of.valueOf(entry))
	if err != nil {
		return err
	}
	return w.write(value)
}

func (e *Entries) load(key, value *wire.Reader) {
	key.Value(e.of.keys, e.sought)
	_, entry := e.insert(e.sought)
	value.Skip(1)
	value.Value(e.of.values, e.of.valueOf(entry))
}
