package state

import (
	"errors"
	"reflect"

	"github.com/penstock-go/penstock/internal/engine/codec"
	"github.com/penstock-go/penstock/internal/engine/graph"
	"github.com/penstock-go/penstock/internal/engine/index"
	"github.com/penstock-go/penstock/internal/engine/mem"
	"github.com/penstock-go/penstock/internal/engine/op"
)

// Map is a sorted map for each key and window, whose entries are saved one by one. It is given to its step as an option.
type Map struct {
	p            *graph.Pipeline
	name         string
	keys, values *codec.Type
	compare      index.Order
	// An entry has the key first, then the value, then a mark: 0, listed, or the page of a stub.
	entry           *mem.Layout
	valueAt, markAt uintptr
}

// listed marks an entry whose key is in mapData.changed.
const listed = -1

// NewMap returns a map whose saved entries go under name. Keys are in their codec's order where order is nil or finds them equal.
func NewMap(p *graph.Pipeline, name string, key, value reflect.Type, order index.Order) *Map {
	entry := mem.StructOf(mem.Field{Name: "Key", Type: key}, mem.Field{Name: "Value", Type: value}, mem.Field{Name: "Mark", Type: reflect.TypeFor[int64]()})
	m := &Map{p: p, name: name, keys: p.KeyType(key), values: p.Type(value), entry: mem.LayoutOf(entry), valueAt: entry.Field(1).Offset, markAt: entry.Field(2).Offset}
	m.compare = m.keys.Compare
	if order != nil {
		m.compare = func(a, b mem.Pointer) int {
			if result := order(a, b); result != 0 {
				return result
			}
			return m.keys.Compare(a, b)
		}
	}
	return m
}

// OptionName implements [graph.Option].
func (*Map) OptionName() string { return "SortedMap" }

// Of returns an operator's way into the map. It always leads to the entries of the current key.
func (m *Map) Of(ctx *op.Context) *Entries {
	if store := StoreOf(ctx); store != nil {
		for _, entries := range store.entries {
			if entries.of == m {
				return entries
			}
		}
	}
	panic(errors.New("a SortedMap is used in a step that was not given it as an option"))
}

func (m *Map) valueOf(entry mem.Pointer) mem.Pointer { return mem.Add(entry, m.valueAt) }
func (m *Map) markOf(entry mem.Pointer) *int64       { return (*int64)(mem.Add(entry, m.markAt)) }

// mapData is the entries of one key.
type mapData struct {
	items index.Sorted
	// changed lists the keys put or deleted since the last save, if the run is durable.
	changed mem.Slice
	// version counts the changes that move entries.
	version uint32
	// paged is how many more entries the stubs stand for than they are.
	paged int
	memo  mem.Pointer
}

func (d *mapData) len() int { return d.items.Len() + d.paged }

// Entries is the current key's part of a [Map]. A pointer that it returns is valid until its next call. It keeps no
// key that it is given, so that may be on the caller's stack.
type Entries struct {
	of    *Map
	store *Store
	index int
	// shortages is the count of Env.Spill that the map has answered.
	shortages uint64
	// sought has a copy of the key that was sought last.
	sought mem.Pointer
	// none stands in for a key that has no entries, and stays empty.
	none mapData
}

func (e *Entries) data() *mapData {
	if maps := e.store.cell.maps(); maps != nil && maps[e.index] != nil {
		return maps[e.index]
	}
	return &e.none
}

func (e *Entries) writable() *mapData {
	data := e.data()
	if data == &e.none {
		extras := e.store.cell.withExtras()
		if extras.maps == nil {
			extras.maps = make([]*mapData, len(e.store.maps))
		}
		data = &mapData{items: index.NewSorted(e.of.entry)}
		extras.maps[e.index] = data
	}
	return data
}

// list notes, in a durable run, that an entry has to be saved.
func (e *Entries) list(data *mapData, entry mem.Pointer) {
	if mark := e.of.markOf(entry); e.store.durable() && *mark != listed {
		*mark = listed
		keys := e.of.keys.Layout()
		keys.Copy(keys.Push(&data.changed), entry)
	}
}

// seek pages in the stretch in which key would be.
func (e *Entries) seek(data *mapData, key mem.Pointer) (index.Cursor, bool) {
	e.of.keys.Layout().Copy(e.sought, key)
	at, found := data.items.Seek(e.sought, e.of.compare)
	if data.paged == 0 {
		return at, found
	}
	nearest := data.items.At(at)
	if !found {
		nearest = data.items.At(data.items.Previous(at))
	}
	if !e.isStub(nearest) {
		return at, found
	}
	e.pageIn(data, nearest)
	return data.items.Seek(e.sought, e.of.compare)
}

// Len returns the number of entries.
func (e *Entries) Len() int { return e.data().len() }

// Paged reports whether some of the entries are on disk.
func (e *Entries) Paged() bool { return e.data().paged > 0 }

// Get returns the value of a key, or nil. To change it, call [Entries.Put].
func (e *Entries) Get(key mem.Pointer) mem.Pointer {
	data := e.data()
	if at, found := e.seek(data, key); found {
		return e.of.valueOf(data.items.At(at))
	}
	return nil
}

// Put returns the value of a key for the caller to change. That of a new key is zero.
func (e *Entries) Put(key mem.Pointer) mem.Pointer {
	data, entry := e.insert(key)
	e.list(data, entry)
	return e.of.valueOf(entry)
}

func (e *Entries) insert(key mem.Pointer) (_ *mapData, entry mem.Pointer) {
	data := e.writable()
	e.evictIfShort(data)
	at, found := e.seek(data, key)
	if found {
		return data, data.items.At(at)
	}
	e.of.keys.Canonicalize(e.sought)
	entry = data.items.Insert(at)
	e.of.keys.Layout().Copy(entry, e.sought)
	data.version++
	return data, entry
}

// Delete removes a key, if it is there.
func (e *Entries) Delete(key mem.Pointer) {
	data := e.data()
	if at, found := e.seek(data, key); found {
		e.delete(data, at)
	}
}

func (e *Entries) delete(data *mapData, at index.Cursor) {
	e.list(data, data.items.At(at))
	data.items.Delete(at)
	data.version++
	if data.len() == 0 {
		data.memo = nil
	}
}

// Clear removes every entry.
func (e *Entries) Clear() {
	data := e.data()
	e.dropPages(data)
	for at := (index.Cursor{}); e.store.durable() && data.items.At(at) != nil; at = data.items.Next(at) {
		e.list(data, data.items.At(at))
	}
	data.items, data.memo = index.NewSorted(e.of.entry), nil
	data.version++
}

// SetMemo keeps something that was worked out from the entries, of which there must be some. It is not saved,
// and is dropped with the last entry, or when the key is evicted.
func (e *Entries) SetMemo(memo mem.Pointer) { e.writable().memo = memo }

// Memo returns what [Entries.SetMemo] has kept, or nil.
func (e *Entries) Memo() mem.Pointer { return e.data().memo }
