package sdk

import (
	"encoding/binary"

	"github.com/penstock-go/penstock/internal/engine/sorted"
)

// When memory is short, a stretch of a large map's entries goes to disk as a page. One entry stays in
// its place, the stub, with the first key and the page's number.
const (
	pageEntries  = 64
	maxPageBytes = 64 << 10
)

func (v *mapValue[V]) isStub() bool { return v.mark > 0 }

// relieve pages out the current key's entries if memory is short. It lets one call of user code read or
// write more than fits.
func (e *Entries[K, V]) relieve(data *mapEntries[K, V]) {
	if data.len() <= pageEntries || e.ctx.env.Spill == nil || !e.ctx.shortSince(&e.shortages) {
		return
	}
	if len(data.changed) > 0 {
		e.ctx.must(e.store.saveMap(&entryWriter{put: e.ctx.env.Stage}, e.store.current.table, e.index, data, false))
	}
	e.pageOut(data)
}

func (e *Entries[K, V]) pageOut(data *mapEntries[K, V]) {
	var kept sorted.Map[K, mapValue[V]]
	var page []byte
	for at := (sorted.Cursor{}); data.items.At(at) != nil; {
		first, count := *data.items.At(at), 0
		page = page[:0]
		for item := data.items.At(at); item != nil && !item.Value.isStub(); item = data.items.At(at) {
			page, at = e.appendItem(page, item), data.items.Next(at)
			if count++; count == pageEntries || count > 1 && len(page) >= maxPageBytes {
				break
			}
		}
		if count == 0 {
			at = data.items.Next(at)
		} else if count > 1 {
			first.Value = mapValue[V]{mark: e.store.writePage(page)}
			data.paged += count - 1
		}
		kept.Insert(kept.End(), first)
	}
	data.items = kept
	data.version++
}

// pageIn replaces a stub by its entries, and returns the place of the last.
func (e *Entries[K, V]) pageIn(data *mapEntries[K, V], stub sorted.Item[K, mapValue[V]]) sorted.Cursor {
	e.relieve(data)
	at, _ := data.items.Seek(&stub.Key, e.compare)
	data.items.Delete(at)
	data.paged++
	data.version++
	for r := e.store.takePage(stub.Value.mark); len(r.rest) > 0; data.paged-- {
		e.readItem(r, &stub)
		at, _ = data.items.Seek(&stub.Key, e.compare)
		data.items.Insert(at, stub)
	}
	at, _ = data.items.Seek(&stub.Key, e.compare)
	return at
}

// dropPages deletes entries from the end until no stub is left.
func (e *Entries[K, V]) dropPages(data *mapEntries[K, V]) {
	for data.paged > 0 {
		at := data.items.Previous(data.items.End())
		if last := data.items.At(at); last.Value.isStub() {
			at = e.pageIn(data, *last)
		}
		e.delete(data, at)
	}
}

func (e *Entries[K, V]) appendItem(dst []byte, item *sorted.Item[K, mapValue[V]]) []byte {
	dst, err := e.of.keys.AppendCanonical(binary.AppendVarint(dst, item.Value.mark), &item.Key)
	if err == nil && !item.Value.isStub() {
		dst, err = e.of.values.Append(dst, &item.Value.value)
	}
	e.ctx.must(err)
	return dst
}

func (e *Entries[K, V]) readItem(r *wireReader, item *sorted.Item[K, mapValue[V]]) {
	item.Value = mapValue[V]{mark: r.varint()}
	if r.resume(e.of.keys.Decode(r.rest, &item.Key)); !item.Value.isStub() {
		r.resume(e.of.values.Decode(r.rest, &item.Value.value))
	}
	e.ctx.must(r.err)
}

func (e *Entries[K, V]) spill(dst []byte, of mapData) []byte {
	data := of.(*mapEntries[K, V])
	if data.len() > pageEntries {
		e.pageOut(data)
	}
	dst = binary.AppendUvarint(binary.AppendUvarint(dst, uint64(data.paged)), uint64(data.items.Len()))
	for at := (sorted.Cursor{}); data.items.At(at) != nil; at = data.items.Next(at) {
		dst = e.appendItem(dst, data.items.At(at))
	}
	return dst
}

func (e *Entries[K, V]) unspill(r *wireReader) {
	data := e.writable()
	data.paged = int(r.uvarint())
	var item sorted.Item[K, mapValue[V]]
	for n := r.uvarint(); n > 0; n-- {
		e.readItem(r, &item)
		data.items.Insert(data.items.End(), item)
	}
}
