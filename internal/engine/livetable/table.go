// Package livetable holds tables that one goroutine changes tick by tick, while any others read them without waiting.
package livetable

import (
	"errors"
	"iter"
	"slices"
	"sort"
	"sync"

	"github.com/penstock-go/penstock/sdk/driver"
)

// maxHistory bounds the changes that a table remembers for the sake of others that lag behind it.
const maxHistory = 1 << 18

// ErrApart says that tables have no tick in common.
var ErrApart = errors.New("one of the tables is so far behind another that the other no longer has its tick")

// Group is the tables of one pipeline.
type Group struct {
	mu      sync.RWMutex
	members []*History
}

// History is a table's latest versions, without their type.
type History struct {
	group *Group
	// versions are oldest first, and the last holds up to reached.
	versions []version
	changes  int
	reached  driver.Time
}

type version struct {
	since   driver.Time
	changes int
	// roots is a roots[T], or nil before the first tick.
	roots any
}

type roots[T any] struct{ byKey, shown *node[T] }

// trim needs mu.
func (g *Group) trim() {
	slowest := driver.MaxTime
	for _, h := range g.members {
		slowest = min(slowest, h.reached)
	}
	for _, h := range g.members {
		for len(h.versions) > 1 && (h.versions[1].since <= slowest || h.changes > maxHistory && len(h.versions) > 2) {
			h.changes -= h.versions[1].changes
			h.versions[0], h.versions = version{}, h.versions[1:]
		}
	}
}

// Moment is several tables at one tick.
type Moment struct {
	At    driver.Time
	roots map[*History]any
}

// Together returns tables of one group at the latest tick that all of them have reached.
func Together(tables ...*History) (Moment, error) {
	m := Moment{driver.MaxTime, map[*History]any{}}
	if len(tables) == 0 || slices.ContainsFunc(tables, func(h *History) bool { return h.group != tables[0].group }) {
		return m, errors.New("one or more tables of one pipeline can be read together")
	}
	tables[0].group.mu.RLock()
	defer tables[0].group.mu.RUnlock()
	for _, h := range tables {
		m.At, m.roots[h] = min(m.At, h.reached), nil
	}
	for _, h := range tables {
		after := sort.Search(len(h.versions), func(i int) bool { return h.versions[i].since > m.At })
		if m.At == driver.MinTime {
			break
		} else if after == 0 {
			return m, ErrApart
		}
		m.roots[h] = h.versions[after-1].roots
	}
	return m, nil
}

// Table is the side of readers.
type Table[T any] struct {
	*History
	// byKey is a total order. shown is another, or nil.
	byKey, shown func(a, b *T) int
	watchers     map[*watcher[T]]struct{}
}

// New adds a table to a group.
func New[T any](g *Group, byKey, shown func(a, b *T) int) *Table[T] {
	h := &History{group: g, versions: []version{{since: driver.MinTime}}, reached: driver.MinTime}
	g.members = append(g.members, h)
	return &Table[T]{History: h, byKey: byKey, shown: shown, watchers: map[*watcher[T]]struct{}{}}
}

// Snapshot is a table at one tick. It never changes.
type Snapshot[T any] struct {
	At driver.Time
	roots[T]
}

func snapshotOf[T any](at driver.Time, of any) Snapshot[T] {
	r, _ := of.(roots[T])
	return Snapshot[T]{at, r}
}

// Read returns the table at its latest tick.
func (t *Table[T]) Read() Snapshot[T] {
	t.group.mu.RLock()
	defer t.group.mu.RUnlock()
	return t.latest()
}

func (t *Table[T]) latest() Snapshot[T] {
	return snapshotOf[T](t.reached, t.versions[len(t.versions)-1].roots)
}

// In returns the table as a moment has it, if that does.
func (t *Table[T]) In(m Moment) (Snapshot[T], bool) {
	r, ok := m.roots[t.History]
	return snapshotOf[T](m.At, r), ok
}

// Len counts the rows.
func (s Snapshot[T]) Len() int { return int(s.byKey.len()) }

// Rows yields those after the first so many, in the order for showing. They must not be changed.
func (s Snapshot[T]) Rows(skip int) iter.Seq[*T] { return s.shown.from(int64(skip)) }

// Seek yields the rows in the order of keys, without those at the start for which before holds.
func (s Snapshot[T]) Seek(before func(*T) bool) iter.Seq[*T] {
	return s.byKey.from(s.byKey.rank(before))
}
