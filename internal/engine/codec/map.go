package codec

import (
	"bytes"
	"cmp"
	"fmt"
	"reflect"
	"slices"

	"github.com/penstock-go/penstock/internal/engine/mem"
)

// A mapping treats a map as a multiset of entries and never looks a key up, because Go's ==
// disagrees with Equal on NaNs, pointers and times.
type mapping struct {
	typ        reflect.Type
	key, value *codec
}

type entry struct{ key, value mem.Pointer }

func mapCodec(t reflect.Type, key, value *codec) *codec {
	m := &mapping{t, key, value}
	return &codec{
		minSize: 1,
		mutable: true,
		encode:  m.encode,
		decode:  m.decode,
		equal: func(a, b mem.Pointer, depth int) bool {
			return m.load(a).Len() == m.load(b).Len() && m.compare(a, b, depth) == 0
		},
		compare: m.compare,
		hash:    m.hash,
		detach:  m.detach,
		describe: func(s *schema) {
			s.WriteString("map[")
			s.describe(key)
			s.WriteString("]")
			s.describe(value)
		},
	}
}

// load returns the map at p as a Value that does not refer to p.
func (m *mapping) load(p mem.Pointer) reflect.Value {
	return reflect.ValueOf(reflect.NewAt(m.typ, p).Elem().Interface())
}

// entries returns shallow copies of v's entries, in no order.
func (m *mapping) entries(v reflect.Value) []entry {
	n := v.Len()
	if n == 0 {
		return nil
	}
	keys := reflect.MakeSlice(reflect.SliceOf(m.typ.Key()), n, n)
	values := reflect.MakeSlice(reflect.SliceOf(m.typ.Elem()), n, n)
	all := make([]entry, 0, n)
	for it := v.MapRange(); it.Next(); {
		key, value := keys.Index(len(all)), values.Index(len(all))
		key.SetIterKey(it)
		value.SetIterValue(it)
		all = append(all, entry{key.Addr().UnsafePointer(), value.Addr().UnsafePointer()})
	}
	return all
}

// insert adds e to v, and fails if e replaces another entry.
func (m *mapping) insert(v reflect.Value, e entry) error {
	before := v.Len()
	key := reflect.NewAt(m.typ.Key(), e.key).Elem()
	if !key.Comparable() { // a custom coder can put anything in an interface
		return fmt.Errorf("%v has a key that is not comparable", m.typ)
	}
	v.SetMapIndex(key, reflect.NewAt(m.typ.Elem(), e.value).Elem())
	if v.Len() == before {
		return m.keysAlike()
	}
	return nil
}

func (m *mapping) keysAlike() error {
	return fmt.Errorf("%v has two keys that encode alike", m.typ)
}

// encode writes the entries in the order of their bytes.
func (m *mapping) encode(dst []byte, p mem.Pointer, w walk) (_ []byte, err error) {
	v := m.load(p)
	dst = appendCount(dst, v.Len(), v.IsNil(), w)
	type extent struct{ start, keyEnd, end int }
	base := len(dst)
	extents := make([]extent, v.Len())
	for i, e := range m.entries(v) {
		extents[i].start = len(dst) - base
		if dst, err = m.key.encode(dst, e.key, w); err != nil {
			return nil, err
		}
		extents[i].keyEnd = len(dst) - base
		if dst, err = m.value.encode(dst, e.value, w); err != nil {
			return nil, err
		}
		extents[i].end = len(dst) - base
	}
	if len(extents) < 2 {
		return dst, nil
	}
	unsorted := bytes.Clone(dst[base:])
	slices.SortFunc(extents, func(a, b extent) int {
		return bytes.Compare(unsorted[a.start:a.end], unsorted[b.start:b.end])
	})
	dst = dst[:base]
	var previous []byte
	for i, e := range extents {
		key := unsorted[e.start:e.keyEnd]
		if i > 0 && bytes.Equal(key, previous) && !m.decodesApart(key) {
			return nil, m.keysAlike()
		}
		dst, previous = append(dst, unsorted[e.start:e.end]...), key
	}
	return dst, nil
}

// decodesApart reports whether decoding key twice gives two keys, as it does a NaN or a pointer.
func (m *mapping) decodesApart(key []byte) bool {
	a, b := reflect.New(m.typ.Key()), reflect.New(m.typ.Key())
	_, errA := m.key.decode(key, a.UnsafePointer(), 0)
	_, errB := m.key.decode(key, b.UnsafePointer(), 0)
	return errA == nil && errB == nil && a.Elem().Comparable() && !a.Elem().Equal(b.Elem())
}

func (m *mapping) decode(src []byte, p mem.Pointer, depth int) ([]byte, error) {
	entrySize := m.key.minSize + m.value.minSize
	n, src, err := readCount(src, entrySize)
	if n < 0 {
		return src, err
	}
	v := reflect.MakeMapWithSize(m.typ, n)
	*(*mem.Pointer)(p) = v.UnsafePointer()
	if n == 0 {
		return src, nil
	}
	key, value := reflect.New(m.typ.Key()), reflect.New(m.typ.Elem())
	e := entry{key.UnsafePointer(), value.UnsafePointer()}
	for i := range n {
		reserved := (n - i - 1) * entrySize
		if src, err = m.key.decodeBefore(reserved+m.value.minSize, src, e.key, depth); err != nil {
			return nil, err
		}
		if src, err = m.value.decodeBefore(reserved, src, e.value, depth); err != nil {
			return nil, err
		}
		if err := m.insert(v, e); err != nil {
			return nil, err
		}
		key.Elem().SetZero()
		value.Elem().SetZero()
	}
	return src, nil
}

func (m *mapping) compare(a, b mem.Pointer, depth int) int {
	order := func(x, y entry) int {
		if byKey := m.key.compare(x.key, y.key, depth); byKey != 0 {
			return byKey
		}
		return m.value.compare(x.value, y.value, depth)
	}
	xs, ys := m.entries(m.load(a)), m.entries(m.load(b))
	if len(xs) == 0 || len(ys) == 0 {
		return cmp.Compare(len(xs), len(ys))
	}
	slices.SortFunc(xs, order)
	slices.SortFunc(ys, order)
	return slices.CompareFunc(xs, ys, order)
}

func (m *mapping) hash(p mem.Pointer, seed uint64, depth int) uint64 {
	var sum uint64 // the same in any order
	for _, e := range m.entries(m.load(p)) {
		sum += m.value.hash(e.value, m.key.hash(e.key, seed, depth), depth)
	}
	return hashWord(sum, seed)
}

func (m *mapping) detach(p mem.Pointer, w walk) {
	old := m.load(p)
	if old.IsNil() || old.Len() == 0 && w.canonical {
		*(*mem.Pointer)(p) = nil
		return
	}
	fresh := reflect.MakeMapWithSize(m.typ, old.Len())
	for _, e := range m.entries(old) {
		if m.key.detaches(w) {
			m.key.detach(e.key, w)
		}
		if m.value.detaches(w) {
			m.value.detach(e.value, w)
		}
		if err := m.insert(fresh, e); err != nil {
			panic(err)
		}
	}
	*(*mem.Pointer)(p) = fresh.UnsafePointer()
}
