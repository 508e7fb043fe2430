package livetable

import "github.com/penstock-go/penstock/sdk/driver"

// Change adds a row so many times, or removes it.
type Change[T any] struct {
	Row    T
	Weight int64
}

// Writer makes a table's rows from nothing. Its first Publish replaces what an earlier writer has left.
type Writer[T any] struct {
	table        *Table[T]
	byKey, shown tree[T]
	// sealed are the ticks since the last Publish.
	sealed    []Update[T]
	published bool
}

// NewWriter returns a writer for one goroutine.
func (t *Table[T]) NewWriter() *Writer[T] {
	return &Writer[T]{table: t, byKey: tree[T]{compare: t.byKey}, shown: tree[T]{compare: t.shown}}
}

// Add returns the row's id, which is the given one if the row is new, and how often it now occurs.
func (w *Writer[T]) Add(change *Change[T], id uint64) (_ uint64, count int64) {
	if w.shown.compare != nil {
		w.shown.add(&change.Row, change.Weight, id)
	}
	return w.byKey.add(&change.Row, change.Weight, id)
}

// Len counts the rows.
func (w *Writer[T]) Len() int64 { return w.byKey.root.len() }

// Each visits the rows, also those whose count is negative.
func (w *Writer[T]) Each(visit func(id uint64, row *T, count int64)) { w.byKey.root.each(visit) }

// Seal ends a tick, and takes over the changes that it has had.
func (w *Writer[T]) Seal(tick driver.Time, changes []Change[T]) {
	r := roots[T]{w.byKey.freeze(), w.shown.freeze()}
	if w.shown.compare == nil {
		r.shown = r.byKey
	}
	w.sealed = append(w.sealed, Update[T]{Snapshot: Snapshot[T]{tick, r}, Changes: changes})
}

// Publish shows the sealed ticks to readers, and says that nothing else changes up to a time.
func (w *Writer[T]) Publish(reached driver.Time) {
	t := w.table
	t.group.mu.Lock()
	defer t.group.mu.Unlock()
	if !w.published {
		t.versions, t.changes = nil, 0
	}
	for _, tick := range w.sealed {
		// A tick takes memory even if it has few changes.
		if t.versions = append(t.versions, version{tick.At, len(tick.Changes) + 1, tick.roots}); len(t.versions) > 1 {
			t.changes += len(tick.Changes) + 1
		}
	}
	t.reached = reached
	if !w.published {
		w.sealed = []Update[T]{{Snapshot: t.latest(), Fresh: true}}
	}
	for watcher := range t.watchers {
		watcher.offer(w.sealed, reached == driver.MaxTime)
	}
	w.sealed, w.published = nil, true
	t.group.trim()
}
