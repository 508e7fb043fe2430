package sdk

import (
	"github.com/penstock-go/penstock/internal/engine/sorted"
)

func (e *Entries[K, V]) save(w *entryWriter, of mapData, all bool) error {
	data, prefix := of.(*mapEntries[K, V]), len(w.Key)
	changed := data.changed
	data.changed = nil
	if all {
		for at := (sorted.Cursor{}); data.items.At(at) != nil; at = data.items.Next(at) {
			item := data.items.At(at)
			if err := e.saveItem(w, prefix, &item.Key, item); err != nil {
				return err
			}
		}
		return nil
	}
	for i := range changed {
		var item *sorted.Item[K, mapValue[V]]
		if at, found := data.items.Seek(&changed[i], e.compare); found {
			item = data.items.At(at)
		}
		if err := e.saveItem(w, prefix, &changed[i], item); err != nil {
			return err
		}
	}
	return nil
}

// saveItem writes a deletion if item is nil.
func (e *Entries[K, V]) saveItem(w *entryWriter, prefix int, key *K, item *sorted.Item[K, mapValue[V]]) (err error) {
	if w.Key, err = e.of.keys.AppendCanonical(w.Key[:prefix], key); err != nil {
		return err
	}
	if item == nil {
		return w.remove()
	}
	item.Value.mark = 0
	// The leading byte keeps the entry of an empty value from reading as a deletion.
	value, err := e.of.values.Append(append(w.scratch[:0], 1), &item.Value.value)
	if err != nil {
		return err
	}
	return w.write(value)
}

func (e *Entries[K, V]) load(key, value *wireReader) {
	entry := new(KV[K, V])
	key.resume(e.of.keys.Decode(key.rest, &entry.Key))
	value.skip(1)
	value.resume(e.of.values.Decode(value.rest, &entry.Value))
	e.put(entry.Key, entry.Value, false)
}
