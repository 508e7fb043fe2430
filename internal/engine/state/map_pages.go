package state

import (
	"encoding/binary"

	"github.com/penstock-go/penstock/internal/engine/index"
	"github.com/penstock-go/penstock/internal/engine/mem"
	"github.com/penstock-go/penstock/internal/engine/wire"
)

// When memory is short, a stretch of a large map's entries goes to disk as a page. One entry stays in
// its place, the stub, with the first key and the page's number.
const (
	pageEntries  = 64
	maxPageBytes = 64 << 10
)

func (e *Entries) isStub(entry mem.Pointer) bool { return entry != nil && *e.of.markOf(entry) > 0 }

// evictIfShort pages out the current key's entries if memory is short. It lets one call of user code read or
// write more than fits.
func (e *Entries) evictIfShort(data *mapData) {
	ctx := e.store.ctx
	if data.len() <= pageEntries || ctx.Env().Spill == nil || !ctx.ShortSince(&e.shortages) {
		return
	}
	if data.changed.Len() > 0 {
		ctx.Must(e.save(&entryWriter{put: ctx.Env().Stage}, e.store.current, data, false))
	}
	e.pageOut(data)
}

func (e *Entries) pageOut(data *mapData) {
	kept := index.NewSorted(e.of.entry)
	var page []byte
	for at := (index.Cursor{}); data.items.At(at) != nil; {
		first, count := kept.Insert(kept.End()), 0
		e.of.entry.Copy(first, data.items.At(at))
		page = page[:0]
		for entry := data.items.At(at); entry != nil && !e.isStub(entry); entry = data.items.At(at) {
			page, at = e.appendEntry(page, entry), data.items.Next(at)
			count++
			if count == pageEntries || count > 1 && len(page) >= maxPageBytes {
				break
			}
		}
		if count == 0 {
			at = data.items.Next(at)
		} else if count > 1 {
			e.of.values.Layout().Clear(e.of.valueOf(first))
			*e.of.markOf(first) = e.store.writePage(page)
			data.paged += count - 1
		}
	}
	data.items = kept
	data.version++
}

// pageIn replaces a stub by its entries, and returns the place of the last.
func (e *Entries) pageIn(data *mapData, stub mem.Pointer) index.Cursor {
	entry := e.of.entry.Box(stub)
	e.evictIfShort(data)
	at, _ := data.items.Seek(entry, e.of.compare)
	data.items.Delete(at)
	data.paged++
	data.version++
	for r := e.store.takePage(*e.of.markOf(entry)); len(r.Rest) > 0; data.paged-- {
		e.readEntry(r, entry)
		at, _ = data.items.Seek(entry, e.of.compare)
		e.of.entry.Copy(data.items.Insert(at), entry)
	}
	at, _ = data.items.Seek(entry, e.of.compare)
	return at
}

// dropPages deletes entries from the end until no stub is left.
func (e *Entries) dropPages(data *mapData) {
	for data.paged > 0 {
		at := data.items.Previous(data.items.End())
		if last := data.items.At(at); e.isStub(last) {
			at = e.pageIn(data, last)
		}
		e.delete(data, at)
	}
}

func (e *Entries) appendEntry(dst []byte, entry mem.Pointer) []byte {
	dst, err := e.of.keys.AppendCanonical(binary.AppendVarint(dst, *e.of.markOf(entry)), entry)
	if err == nil && !e.isStub(entry) {
		dst, err = e.of.values.Append(dst, e.of.valueOf(entry))
	}
	e.store.ctx.Must(err)
	return dst
}

func (e *Entries) readEntry(r *wire.Reader, entry mem.Pointer) {
	*e.of.markOf(entry) = r.Varint()
	r.Value(e.of.keys, entry)
	if !e.isStub(entry) {
		r.Value(e.of.values, e.of.valueOf(entry))
	}
	e.store.ctx.Must(r.Err)
}

// spill appends the map of a cell that is being evicted.
func (e *Entries) spill(dst []byte, data *mapData) []byte {
	if data.len() > pageEntries {
		e.pageOut(data)
	}
	dst = binary.AppendUvarint(binary.AppendUvarint(dst, uint64(data.paged)), uint64(data.items.Len()))
	for at := (index.Cursor{}); data.items.At(at) != nil; at = data.items.Next(at) {
		dst = e.appendEntry(dst, data.items.At(at))
	}
	return dst
}

// unspill reads what spill wrote into the current key's map.
func (e *Entries) unspill(r *wire.Reader) {
	data := e.writable()
	data.paged = int(r.Uvarint())
	for n := r.Uvarint(); n > 0; n-- {
		e.readEntry(r, data.items.Insert(data.items.End()))
	}
}
