package livetable

import (
	"context"
	"errors"
	"iter"
	"slices"

	"github.com/penstock-go/penstock/internal/engine/mem"
	"github.com/penstock-go/penstock/sdk/driver"
)

// maxBacklog is how many changes may wait for a watcher when more come.
const maxBacklog = 100_000

// ErrTooSlow ends a watch.
var ErrTooSlow = errors.New("the watcher has fallen more than 100,000 changes behind the table, and is cut off")

// Update is a table after a tick.
type Update struct {
	Snapshot
	// Fresh says that the snapshot replaces all before it. There are no changes then.
	Fresh   bool
	Changes []Change
}

// watcher is the queue of one call of Watch. The group's mutex guards its fields.
type watcher struct {
	woken         chan struct{}
	waiting       []Update
	backlog       int
	ended, cutOff bool
}

func (w *watcher) offer(updates []Update, ended bool) {
	if len(updates) == 0 && !ended {
		return
	}
	w.cutOff = w.cutOff || w.backlog > maxBacklog && len(updates) > 0
	if w.cutOff {
		w.waiting = nil
	} else {
		w.waiting = append(w.waiting, updates...)
	}
	for _, update := range updates {
		w.backlog += len(update.Changes)
	}
	w.ended = ended
	select {
	case w.woken <- struct{}{}:
	default:
	}
}

// Watch yields the table as it is, and then each tick that changes it, until it is final.
func (t *Table) Watch(ctx context.Context) iter.Seq2[Update, error] {
	return func(yield func(Update, error) bool) {
		w := &watcher{woken: make(chan struct{}, 1)}
		t.group.mu.Lock()
		w.offer([]Update{{Snapshot: t.latest(), Fresh: true}}, t.reached == driver.MaxTime)
		t.watchers[w] = struct{}{}
		t.group.mu.Unlock()
		defer func() {
			t.group.mu.Lock()
			defer t.group.mu.Unlock()
			delete(t.watchers, w)
		}()
		for {
			update, more, err := t.next(ctx, w)
			if err != nil {
				yield(update, err)
			}
			update.Changes = t.net(update.Changes)
			if !more || (update.Fresh || len(update.Changes) > 0) && !yield(update, nil) {
				return
			}
		}
	}
}

func (t *Table) next(ctx context.Context, w *watcher) (update Update, more bool, err error) {
	for ctx.Err() == nil {
		t.group.mu.Lock()
		more = len(w.waiting) > 0
		if more {
			update, w.waiting[0], w.waiting = w.waiting[0], Update{}, w.waiting[1:]
			w.backlog -= len(update.Changes)
		}
		ended, cutOff := w.ended, w.cutOff
		t.group.mu.Unlock()
		switch {
		case cutOff:
			return update, false, ErrTooSlow
		case more || ended:
			return update, more, nil
		}
		select {
		case <-w.woken:
		case <-ctx.Done():
		}
	}
	return update, false, ctx.Err()
}

// net adds up a tick's changes. It runs on the watcher's goroutine, and leaves the changes alone for other watchers.
func (t *Table) net(changes []Change) []Change {
	changes = slices.Clone(changes)
	slices.SortFunc(changes, func(a, b Change) int { return t.byKey(a.Row, b.Row) })
	sums := changes[:0]
	for _, change := range changes {
		if last := len(sums) - 1; last >= 0 && t.byKey(sums[last].Row, change.Row) == 0 {
			sums[last].Weight += change.Weight
		} else {
			sums = append(sums, change)
		}
	}
	return slices.DeleteFunc(sums, func(sum Change) bool { return sum.Weight == 0 })
}

// Deleted yields each row that the tick has deleted, as often as it has.
func (u Update) Deleted() iter.Seq[mem.Pointer] { return u.withSign(-1) }

// Inserted is [Update.Deleted] for the inserted rows.
func (u Update) Inserted() iter.Seq[mem.Pointer] { return u.withSign(1) }

func (u Update) withSign(sign int64) iter.Seq[mem.Pointer] {
	return func(yield func(mem.Pointer) bool) {
		for _, change := range u.Changes {
			for range sign * change.Weight {
				if !yield(change.Row) {
					return
				}
			}
		}
	}
}
