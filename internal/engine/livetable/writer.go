package livetable

import (
	"github.com/penstock-go/penstock/internal/engine/mem"
	"github.com/penstock-go/penstock/sdk/driver"
)

// Change adds a row so many times, or removes it. The row must never be changed.
type Change struct {
	Row    mem.Pointer
	Weight int64
}

// writer makes a table's rows from nothing, on one goroutine. What it first publishes replaces what an earlier writer has left.
type writer struct {
	table        *Table
	byKey, shown tree
	// sealed are the ticks that have not been published yet.
	sealed    []Update
	published bool
}

func (t *Table) newWriter() *writer {
	return &writer{table: t, byKey: tree{compare: t.byKey, copies: t.rows.Layout()}, shown: tree{compare: t.shown}}
}

// add applies a change, and returns its row's entry. A row that is new gets the given id.
func (w *writer) add(change Change, id uint64) entry {
	e := w.byKey.add(change.Row, change.Weight, id)
	if w.shown.compare != nil {
		w.shown.add(e.row, change.Weight, id)
	}
	return e
}

// seal ends a tick, and takes over the changes that it has had.
func (w *writer) seal(tick driver.Time, changes []Change) {
	r := roots{w.byKey.freeze(), w.shown.freeze()}
	if w.shown.compare == nil {
		r.shown = r.byKey
	}
	w.sealed = append(w.sealed, Update{Snapshot: Snapshot{tick, r, w.table.keys}, Changes: changes})
}

// publish shows the sealed ticks to readers, and says that nothing else changes up to a time.
func (w *writer) publish(reached driver.Time) {
	t := w.table
	t.group.mu.Lock()
	defer t.group.mu.Unlock()
	if !w.published {
		t.versions, t.changes = nil, 0
	}
	for _, tick := range w.sealed {
		// A tick takes memory even if it has few changes, so it counts as one more.
		t.versions = append(t.versions, version{tick.at, len(tick.Changes) + 1, tick.roots})
		if len(t.versions) > 1 {
			t.changes += len(tick.Changes) + 1
		}
	}
	t.reached = reached
	if !w.published {
		w.sealed = []Update{{Snapshot: t.latest(), Fresh: true}}
	}
	for watcher := range t.watchers {
		watcher.offer(w.sealed, reached == driver.MaxTime)
	}
	w.sealed, w.published = nil, true
	t.group.trim()
}
