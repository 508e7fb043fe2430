package row

import (
	"iter"
	"slices"

	"github.com/penstock-go/penstock/internal/sql/raw"
)

// A nested value is the key of its items, so it is as flat and as immutable as any other.
func nested(items Key) Value { return valueOf(raw.Nested, 0, string(items)) }

// ListValue returns an ARRAY or a ROW.
func ListValue(items ...Value) Value { return nested(KeyOf(items...)) }

// Items returns the elements of an ARRAY or the fields of a ROW, in a new slice.
func (v Value) Items() Row { return Key(v.Text()).AppendTo(nil) }

// All yields what [Value.Items] returns, with no allocation.
func (v Value) All() iter.Seq2[int, Value] {
	return func(yield func(int, Value) bool) {
		for i, rest := 0, Key(v.Text()); rest != ""; i++ {
			var item Value
			item, rest = rest.cut()
			if !yield(i, item) {
				return
			}
		}
	}
}

// Item returns the item at an index from 0, or NULL if there is none. It steps over those before.
func (v Value) Item(index int) Value {
	for i, item := range v.All() {
		if i == index {
			return item
		}
	}
	return Value{}
}

// Entry is a key of a MAP with its value, or an element of a MULTISET with its count.
type Entry struct{ Key, Value Value }

// MapValue returns a MAP or a MULTISET. Of entries with one key, the last counts. It sorts entries in place.
func MapValue(entries ...Entry) Value {
	slices.SortStableFunc(entries, func(a, b Entry) int { return Compare(a.Key, b.Key) })
	items := make([]byte, 0, 128)
	for i, e := range entries {
		if i+1 == len(entries) || Compare(e.Key, entries[i+1].Key) != 0 {
			items = raw.AppendKey(raw.AppendKey(items, e.Key), e.Value)
		}
	}
	return nested(Key(items))
}

// Entries yields the entries of a MAP or a MULTISET, in the order of their keys.
func (v Value) Entries() iter.Seq2[Value, Value] {
	return func(yield func(key, value Value) bool) {
		for rest := Key(v.Text()); rest != ""; {
			var key, value Value
			key, rest = rest.cut()
			value, rest = rest.cut()
			if !yield(key, value) {
				return
			}
		}
	}
}
