package sdk

import (
	"errors"
	"iter"

	"github.com/penstock-go/penstock/internal/engine/sorted"
	"github.com/penstock-go/penstock/sdk/coder"
)

// SortedMap is state of a Keyed step that can grow large: an ordered map for each key and window,
// whose entries are saved one by one. Keys are in their coder's order: numbers by value, strings by
// bytes, structs field by field. Pass it to the step as an option.
type SortedMap[K, V any] struct {
	p      *Pipeline
	name   string
	keys   *coder.Coder[K]
	values *coder.Coder[V]
	// order is nil for the coder's order.
	order func(a, b K) int
}

// NewSortedMap returns a map whose saved entries go under name.
func NewSortedMap[K, V any](p *Pipeline, name string) *SortedMap[K, V] {
	return &SortedMap[K, V]{p: p, name: name, keys: KeyCoderFor[K](p), values: CoderFor[V](p)}
}

// NewSortedMapFunc is [NewSortedMap] with keys in the order of compare, and in their coder's order where it
// finds them equal. compare must give 0 for equal keys.
func NewSortedMapFunc[K, V any](p *Pipeline, name string, compare func(a, b K) int) *SortedMap[K, V] {
	m := NewSortedMap[K, V](p, name)
	m.order = compare
	return m
}

func (m *SortedMap[K, V]) compare() func(a, b *K) int {
	if m.order == nil {
		return m.keys.Compare
	}
	return func(a, b *K) int {
		if order := m.order(*a, *b); order != 0 {
			return order
		}
		return m.keys.Compare(a, b)
	}
}

// OptionName implements Option.
func (*SortedMap[K, V]) OptionName() string { return "SortedMap" }

// Of returns the entries of the current key, which are valid during the current call.
func (m *SortedMap[K, V]) Of(ctx *Context) *Entries[K, V] {
	for _, open := range ctx.maps {
		if entries, ok := open.(*Entries[K, V]); ok && entries.of == m {
			return entries
		}
	}
	panic(errors.New("a SortedMap is used in a step that was not given it as an option"))
}

// mapHandle is a SortedMap of any type.
type mapHandle interface {
	Option
	mapName() string
	types() (key, value savedType)
	pipeline() *Pipeline
	open(store *keyedStore, index int) openMap
}

// openMap is one operator's way into a SortedMap.
type openMap interface {
	// save appends each entry's key to w.Key as it stands.
	save(w *entryWriter, data mapData, all bool) error
	load(key, value *wireReader)
	// unspill reads what spill wrote into the current key's map.
	spill(dst []byte, data mapData) []byte
	unspill(r *wireReader)
	Clear()
}

// mapData is the entries of one key.
type mapData interface {
	len() int
}

func (m *SortedMap[K, V]) mapName() string     { return m.name }
func (m *SortedMap[K, V]) pipeline() *Pipeline { return m.p }

func (m *SortedMap[K, V]) types() (key, value savedType) {
	return savedTypeOf(m.keys), savedTypeOf(m.values)
}

func (m *SortedMap[K, V]) open(store *keyedStore, index int) openMap {
	return &Entries[K, V]{of: m, ctx: store.ctx, store: store, index: index, compare: m.compare()}
}

func checkMapNames(b *stepBuilder, maps []mapHandle) {
	taken := map[string]bool{}
	for _, m := range maps {
		if b.owns(m.pipeline()) && (m.mapName() == "" || taken[m.mapName()]) {
			b.p.Errorf("each sorted map needs a name of its own, and %q is not one", m.mapName())
		}
		taken[m.mapName()] = true
	}
}

type mapValue[V any] struct {
	value V
	// mark is 0, listed, or the page of a stub.
	mark int64
}

// listed marks an entry whose key is in mapEntries.changed.
const listed = -1

type mapEntries[K, V any] struct {
	items sorted.Map[K, mapValue[V]]
	// changed lists the keys put or deleted since the last save, if the run is durable.
	changed []K
	// version counts the changes that move entries.
	version uint32
	// paged is how many more entries the stubs stand for than they are.
	paged int
}

func (d *mapEntries[K, V]) len() int { return d.items.Len() + d.paged }

func (d *mapEntries[K, V]) list(item *sorted.Item[K, mapValue[V]]) {
	if item.Value.mark != listed {
		item.Value.mark = listed
		d.changed = append(d.changed, item.Key)
	}
}

// Entries is the current key's part of a [SortedMap]. A value that holds pointers, slices or maps
// must be Put again after a change. The map may be changed while it is ranged over.
type Entries[K, V any] struct {
	of    *SortedMap[K, V]
	ctx   *Context
	store *keyedStore
	index int
	// shortages is the count of Env.Spill that the map has answered.
	shortages uint64
	compare   func(a, b *K) int
	// sought keeps keys that are passed to compare from escaping to the heap one by one.
	sought K
	// none stands in for a key that has no entries, and stays empty.
	none mapEntries[K, V]
}

func (e *Entries[K, V]) data() *mapEntries[K, V] {
	if maps := e.ctx.keyCell.maps(); maps != nil && maps[e.index] != nil {
		return maps[e.index].(*mapEntries[K, V])
	}
	return &e.none
}

func (e *Entries[K, V]) writable() *mapEntries[K, V] {
	data := e.data()
	if data == &e.none {
		extras := e.ctx.keyCell.withExtras()
		if extras.maps == nil {
			extras.maps = make([]mapData, len(e.store.maps))
		}
		data = new(mapEntries[K, V])
		extras.maps[e.index] = data
	}
	return data
}

// seek pages in the stretch in which key would be.
func (e *Entries[K, V]) seek(data *mapEntries[K, V], key K) (sorted.Cursor, bool) {
	e.sought = key
	at, found := data.items.Seek(&e.sought, e.compare)
	if data.paged == 0 {
		return at, found
	}
	nearest := data.items.At(at)
	if !found {
		nearest = data.items.At(data.items.Previous(at))
	}
	if nearest == nil || !nearest.Value.isStub() {
		return at, found
	}
	e.pageIn(data, *nearest)
	return data.items.Seek(&e.sought, e.compare)
}

// Len returns the number of entries.
func (e *Entries[K, V]) Len() int { return e.data().len() }

// Get returns the value of a key.
func (e *Entries[K, V]) Get(key K) (value V, ok bool) {
	data := e.data()
	if at, found := e.seek(data, key); found {
		return data.items.At(at).Value.value, true
	}
	return value, false
}

// Put sets the value of a key.
func (e *Entries[K, V]) Put(key K, value V) { e.put(key, value, e.ctx.env.Durable) }

func (e *Entries[K, V]) put(key K, value V, track bool) {
	data := e.writable()
	e.relieve(data)
	at, found := e.seek(data, key)
	if found {
		item := data.items.At(at)
		if item.Value.value = value; track {
			data.list(item)
		}
		return
	}
	item := sorted.Item[K, mapValue[V]]{Key: e.of.keys.Canonical(&e.sought), Value: mapValue[V]{value: value}}
	if track {
		data.list(&item)
	}
	data.items.Insert(at, item)
	data.version++
}

// Delete removes a key, if it is there.
func (e *Entries[K, V]) Delete(key K) {
	data := e.data()
	if at, found := e.seek(data, key); found {
		e.delete(data, at)
	}
}

func (e *Entries[K, V]) delete(data *mapEntries[K, V], at sorted.Cursor) {
	if e.ctx.env.Durable {
		data.list(data.items.At(at))
	}
	data.items.Delete(at)
	data.version++
}

// Clear removes every entry.
func (e *Entries[K, V]) Clear() {
	data := e.data()
	e.dropPages(data)
	for at := (sorted.Cursor{}); e.ctx.env.Durable && data.items.At(at) != nil; at = data.items.Next(at) {
		data.list(data.items.At(at))
	}
	data.items = sorted.Map[K, mapValue[V]]{}
	data.version++
}

// First returns the entry with the least key.
func (e *Entries[K, V]) First() (key K, value V, ok bool) {
	data := e.data()
	return unpack(data.items.At(e.onward(data, sorted.Cursor{})))
}

// Last returns the entry with the greatest key.
func (e *Entries[K, V]) Last() (key K, value V, ok bool) {
	data := e.data()
	return unpack(data.items.At(e.previous(data, data.items.End())))
}

// onward returns the place of the first entry from at on.
func (e *Entries[K, V]) onward(data *mapEntries[K, V], at sorted.Cursor) sorted.Cursor {
	if item := data.items.At(at); item != nil && item.Value.isStub() {
		at, _ = e.seek(data, item.Key)
	}
	return at
}

// previous returns the place of the last entry before at.
func (e *Entries[K, V]) previous(data *mapEntries[K, V], at sorted.Cursor) sorted.Cursor {
	at = data.items.Previous(at)
	if item := data.items.At(at); item != nil && item.Value.isStub() {
		return e.pageIn(data, *item)
	}
	return at
}

func unpack[K, V any](item *sorted.Item[K, mapValue[V]]) (key K, value V, ok bool) {
	if item == nil {
		return key, value, false
	}
	return item.Key, item.Value.value, true
}

// All yields the entries in ascending order.
func (e *Entries[K, V]) All() iter.Seq2[K, V] {
	return func(yield func(K, V) bool) { e.ascend(e.data(), sorted.Cursor{}, yield) }
}

// From yields the entries whose keys are at least key, in ascending order.
func (e *Entries[K, V]) From(key K) iter.Seq2[K, V] {
	return func(yield func(K, V) bool) {
		data := e.data()
		at, _ := e.seek(data, key)
		e.ascend(data, at, yield)
	}
}

// Backward yields the entries in descending order.
func (e *Entries[K, V]) Backward() iter.Seq2[K, V] {
	return func(yield func(K, V) bool) {
		data := e.data()
		e.descend(data, data.items.End(), yield)
	}
}

// Before yields the entries whose keys are less than key, in descending order.
func (e *Entries[K, V]) Before(key K) iter.Seq2[K, V] {
	return func(yield func(K, V) bool) {
		data := e.data()
		at, _ := e.seek(data, key)
		e.descend(data, at, yield)
	}
}

func (e *Entries[K, V]) ascend(data *mapEntries[K, V], at sorted.Cursor, yield func(K, V) bool) {
	for {
		at = e.onward(data, at)
		key, value, ok := unpack(data.items.At(at))
		version, still := data.version, true
		if !ok || !yield(key, value) {
			return
		}
		if data.version != version {
			at, still = e.seek(data, key)
		}
		if still {
			at = data.items.Next(at)
		}
	}
}

// descend starts before at.
func (e *Entries[K, V]) descend(data *mapEntries[K, V], at sorted.Cursor, yield func(K, V) bool) {
	for {
		at = e.previous(data, at)
		key, value, ok := unpack(data.items.At(at))
		version := data.version
		if !ok || !yield(key, value) {
			return
		}
		if data.version != version {
			at, _ = e.seek(data, key)
		}
	}
}
