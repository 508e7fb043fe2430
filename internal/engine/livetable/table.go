// Package livetable holds the tables that table.Expose serves. One operator changes each tick by tick, while any number
// of goroutines read it, and neither waits for the other.
//
// The rows lie in a persistent treap, so a [Snapshot] is a pointer to a root, and costs nothing to take. A table keeps the
// roots of its latest ticks for as long as another table of its pipeline lags behind, so that several can be read at one
// tick. A row is an sdk.KV, which readers get by pointer and must not change.
package livetable

import (
	"errors"
	"iter"
	"slices"
	"sort"
	"sync"

	"github.com/penstock-go/penstock/internal/engine/codec"
	"github.com/penstock-go/penstock/internal/engine/mem"
	"github.com/penstock-go/penstock/sdk/driver"
)

// maxHistory bounds the changes that a table remembers for the sake of others that lag behind it.
const maxHistory = 1 << 18

// ErrApart says that tables have no tick in common.
var ErrApart = errors.New("one of the tables is so far behind another that the other no longer has its tick")

// group is the tables of one pipeline.
type group struct {
	mu      sync.RWMutex
	members []*Table
	names   map[string]bool
}

// Table is what readers see of a table. Its fields are unexported because sdk.Exposed has them too.
type Table struct {
	group      *group
	rows, keys *codec.Type
	// byKey is a total order. shown is another, or nil.
	byKey, shown func(a, b mem.Pointer) int

	// The group's mutex guards the rest. versions are oldest first, and the last holds up to the time reached.
	versions []version
	changes  int
	reached  driver.Time
	watchers map[*watcher]struct{}
}

// version is the rows from one tick on. changes counts those that led to it.
type version struct {
	since   driver.Time
	changes int
	roots
}

// roots has the rows in both orders. Both are nil while there are none.
type roots struct{ byKey, shown *node }

func newTable(g *group, rows, keys *codec.Type, shown func(a, b mem.Pointer) int) *Table {
	t := &Table{
		group: g, rows: rows, keys: keys, byKey: rows.Compare, shown: shown,
		versions: []version{{since: driver.MinTime}}, reached: driver.MinTime, watchers: map[*watcher]struct{}{},
	}
	g.members = append(g.members, t)
	return t
}

// trim drops the versions that no reader can ask for. The caller holds the mutex.
func (g *group) trim() {
	slowest := driver.MaxTime
	for _, t := range g.members {
		slowest = min(slowest, t.reached)
	}
	for _, t := range g.members {
		for len(t.versions) > 1 && (t.versions[1].since <= slowest || t.changes > maxHistory && len(t.versions) > 2) {
			t.changes -= t.versions[1].changes
			t.versions[0], t.versions = version{}, t.versions[1:]
		}
	}
}

// Moment is several tables at one tick.
type Moment struct {
	at    driver.Time
	roots map[*Table]roots
}

// Together returns tables of one pipeline at the latest tick that all of them have reached.
func Together(tables ...*Table) (Moment, error) {
	m := Moment{driver.MaxTime, map[*Table]roots{}}
	if len(tables) == 0 || slices.ContainsFunc(tables, func(t *Table) bool { return t.group != tables[0].group }) {
		return m, errors.New("one or more tables of one pipeline can be read together")
	}
	tables[0].group.mu.RLock()
	defer tables[0].group.mu.RUnlock()
	for _, t := range tables {
		m.at, m.roots[t] = min(m.at, t.reached), roots{}
	}
	if m.at == driver.MinTime {
		return m, nil
	}
	for _, t := range tables {
		after := sort.Search(len(t.versions), func(i int) bool { return t.versions[i].since > m.at })
		if after == 0 {
			return m, ErrApart
		}
		m.roots[t] = t.versions[after-1].roots
	}
	return m, nil
}

// Snapshot is a table at one tick. It never changes.
type Snapshot struct {
	at    driver.Time
	roots roots
	keys  *codec.Type
}

// Read returns the table at its latest tick.
func (t *Table) Read() Snapshot {
	t.group.mu.RLock()
	defer t.group.mu.RUnlock()
	return t.latest()
}

func (t *Table) latest() Snapshot {
	return Snapshot{t.reached, t.versions[len(t.versions)-1].roots, t.keys}
}

// In returns the table as a moment has it, and reports whether that has it at all.
func (t *Table) In(m Moment) (Snapshot, bool) {
	r, ok := m.roots[t]
	return Snapshot{m.at, r, t.keys}, ok
}

// At returns the last millisecond of the tick.
func (s Snapshot) At() driver.Time { return s.at }

// Len counts the rows.
func (s Snapshot) Len() int { return int(s.roots.byKey.len()) }

// Rows yields the rows after the first so many, in the order for showing.
func (s Snapshot) Rows(skip int) iter.Seq[mem.Pointer] { return s.roots.shown.from(int64(skip)) }

// From yields the rows in order of key, from the first whose key is not less than the given one.
func (s Snapshot) From(key mem.Pointer) iter.Seq[mem.Pointer] {
	return s.roots.byKey.from(s.roots.byKey.rank(func(row mem.Pointer) bool { return s.keys.Compare(row, key) < 0 }))
}

// Find yields the rows of a key.
func (s Snapshot) Find(key mem.Pointer) iter.Seq[mem.Pointer] {
	return func(yield func(mem.Pointer) bool) {
		for row := range s.From(key) {
			if !s.keys.Equal(row, key) || !yield(row) {
				return
			}
		}
	}
}

// Get returns the least row of a key, or nil.
func (s Snapshot) Get(key mem.Pointer) mem.Pointer {
	for row := range s.Find(key) {
		return row
	}
	return nil
}
