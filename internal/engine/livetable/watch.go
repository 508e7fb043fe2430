package livetable

import (
	"context"
	"errors"
	"iter"
	"slices"

	"github.com/penstock-go/penstock/sdk/driver"
)

// maxBacklog is how many changes may wait for a watcher when more come.
const maxBacklog = 100_000

// ErrTooSlow ends a watch.
var ErrTooSlow = errors.New("the watcher has fallen more than 100,000 changes behind the table, and is cut off")

// Update is a table after a tick.
type Update[T any] struct {
	Snapshot[T]
	// Fresh says that the snapshot replaces all before it. There are no changes then.
	Fresh   bool
	Changes []Change[T]
}

// watcher's fields need the group's mu.
type watcher[T any] struct {
	woken         chan struct{}
	waiting       []Update[T]
	backlog       int
	ended, cutOff bool
}

func (w *watcher[T]) offer(updates []Update[T], ended bool) {
	if len(updates) == 0 && !ended {
		return
	}
	if w.cutOff = w.cutOff || w.backlog > maxBacklog && len(updates) > 0; w.cutOff {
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
func (t *Table[T]) Watch(ctx context.Context) iter.Seq2[Update[T], error] {
	return func(yield func(Update[T], error) bool) {
		w := &watcher[T]{woken: make(chan struct{}, 1)}
		t.group.mu.Lock()
		w.offer([]Update[T]{{Snapshot: t.latest(), Fresh: true}}, t.reached == driver.MaxTime)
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
			if update.Changes = t.net(update.Changes); !more || (update.Fresh || len(update.Changes) > 0) && !yield(update, nil) {
				return
			}
		}
	}
}

func (t *Table[T]) next(ctx context.Context, w *watcher[T]) (update Update[T], more bool, err error) {
	for ctx.Err() == nil {
		t.group.mu.Lock()
		if more = len(w.waiting) > 0; more {
			update, w.waiting[0], w.waiting = w.waiting[0], Update[T]{}, w.waiting[1:]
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

// net adds up a tick's changes, on the watcher's time.
func (t *Table[T]) net(changes []Change[T]) (sums []Change[T]) {
	order := make([]*Change[T], len(changes))
	for i := range changes {
		order[i] = &changes[i]
	}
	slices.SortFunc(order, func(a, b *Change[T]) int { return t.byKey(&a.Row, &b.Row) })
	for _, change := range order {
		if last := len(sums) - 1; last >= 0 && t.byKey(&sums[last].Row, &change.Row) == 0 {
			sums[last].Weight += change.Weight
		} else {
			sums = append(sums, *change)
		}
	}
	return slices.DeleteFunc(sums, func(sum Change[T]) bool { return sum.Weight == 0 })
}
