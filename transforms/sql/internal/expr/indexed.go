package expr

import (
	"sort"
	"sync/atomic"

	"github.com/penstock-go/penstock/internal/sql/raw"
	"github.com/penstock-go/penstock/transforms/sql/row"
)

const (
	// A nested value of indexedFrom bytes is worth an index, which has the place of every indexStride'th item.
	indexedFrom = 1 << 9
	indexStride = 16
)

// indexer finds items of nested values. It indexes the last long one, since the rows of an UNNEST or a join may each
// look into the same. It is safe for concurrent use.
type indexer struct {
	// last has room for the values of a few tasks, by their lengths.
	last [7]atomic.Pointer[index]
}

type index struct {
	items string
	// marks is nil until the value is met again.
	marks []string
	count int
}

// of returns nil for a value that is short, or has not been seen before.
func (x *indexer) of(v row.Value) *index {
	items := v.Text()
	if len(items) < indexedFrom {
		return nil
	}
	place := &x.last[len(items)%len(x.last)]
	last := place.Load()
	switch {
	case last == nil || last.items != items:
		place.Store(&index{items: items})
		return nil
	case last.marks != nil:
		return last
	}
	made := &index{items: items}
	for rest := items; rest != ""; made.count++ {
		if made.count%indexStride == 0 {
			made.marks = append(made.marks, rest)
		}
		_, rest = raw.Cut(rest)
	}
	place.Store(made)
	return made
}

// from returns the items from a mark on.
func (x *index) from(mark int) row.Value { return row.Value(raw.Of(raw.Nested, 0, x.marks[mark])) }

func (x *indexer) count(v row.Value) int {
	if index := x.of(v); index != nil {
		return index.count
	}
	return countItems(v)
}

func countItems(v row.Value) (n int) {
	for range v.All() {
		n++
	}
	return n
}

// item is [row.Value.Item].
func (x *indexer) item(array row.Value, i int) row.Value {
	switch index := x.of(array); {
	case index == nil:
		return array.Item(i)
	case 0 <= i && i < index.count:
		return index.from(i / indexStride).Item(i % indexStride)
	}
	return null
}

// lookUp returns the value of a key in a map, or NULL.
func (x *indexer) lookUp(entries, wanted row.Value) row.Value {
	if index := x.of(entries); index != nil {
		after := sort.Search(len(index.marks), func(mark int) bool { return row.Compare(index.from(mark).Item(0), wanted) > 0 })
		entries = index.from(max(after-1, 0))
	}
	for key, value := range entries.Entries() {
		if order := row.Compare(key, wanted); order == 0 {
			return value
		} else if order > 0 {
			break
		}
	}
	return null
}
