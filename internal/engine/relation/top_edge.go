package relation

import (
	"slices"

	"github.com/penstock-go/penstock/internal/engine/mem"
)

// fewPlaces is the most places that a ranking lists in full, before and after each tick. With more it follows the edge.
const fewPlaces = 32

// edge watches a large bag, and knows the row that has the last place. It is only in memory.
type edge struct {
	compare Order
	// row is a copy, which may have left the bag. before counts the copies of the rows that precede it.
	row    mem.Pointer
	before int64
}

// Change implements [Watcher].
func (e *edge) Change(row mem.Pointer, before, after int64) {
	if e.compare(row, e.row) < 0 {
		e.before += after - before
	}
}

// applyAtEdge is apply for many places. Only the rows that change and those that the edge passes are visited, and if the places
// are numbered, those from the first change on.
func (l *leaders) applyAtEdge(bag *Bag, due mem.View) error {
	e, known := l.watcher().(*edge)
	if !known {
		e = &edge{compare: l.Compare, row: l.Rows.Layout().Box(l.large.First().Key)}
		l.keepWatcher(e)
	}
	taken := l.moveEdge(e, func(mem.Pointer, int64) {})
	full := e.before+taken == int64(l.n)

	// l.former gathers the changes to the rows that have a place.
	l.change.Truncate(&l.former, 0)
	note := func(row mem.Pointer, weight int64) { l.set(l.change.Push(&l.former), row, weight) }
	note(e.row, -taken)
	l.due = l.weight.refer(l.due[:0], due)
	if l.appendOnly && full {
		l.due = slices.DeleteFunc(l.due, func(c Change) bool { return l.Compare(c.Row, e.row) >= 0 })
	}
	l.due = canonicalize(l.Rows, net(l.due, l.Compare))
	// Inserts go first, so that the bag stays in its sorted map unless it ends empty.
	for _, inserts := range [...]bool{true, false} {
		for _, c := range l.due {
			if c.Weight > 0 != inserts {
				continue
			}
			if l.Add(bag, c.Row, c.Weight) < 0 {
				return errImpure
			}
			if l.Compare(c.Row, e.row) < 0 {
				note(c.Row, c.Weight)
			}
		}
	}
	taken = l.moveEdge(e, note)
	note(e.row, taken)
	for l.appendOnly && l.Compare(l.large.Last().Key, e.row) > 0 {
		last := l.Greatest(bag)
		l.Add(bag, l.Rows.Layout().Box(last.Row), -last.Weight)
	}

	l.due = net(l.weight.refer(l.due[:0], l.change.View(&l.former)), l.Compare)
	if l.place != nil {
		l.renumber(e, taken)
		return nil
	}
	for _, c := range l.due {
		l.out.Emit(l.key.Key(), c.Row, c.Weight, nil)
	}
	return nil
}

// moveEdge finds the row with the last place, and returns how many of its copies have one. It tells of the rows that it passes,
// with negative weights if it goes back.
func (l *leaders) moveEdge(e *edge, passed func(row mem.Pointer, weight int64)) (taken int64) {
	n, layout := int64(l.n), l.Rows.Layout()
	if e.before >= n {
		for at := l.large.Before(e.row); e.before >= n; at.Step(e.row) {
			layout.Copy(e.row, at.Key)
			e.before -= *(*int64)(at.Value)
			passed(e.row, -*(*int64)(at.Value))
		}
	}
	for at := l.large.From(e.row); at.Key != nil && e.before+taken < n; at.Step(e.row) {
		passed(e.row, taken)
		e.before += taken
		layout.Copy(e.row, at.Key)
		taken = min(*(*int64)(at.Value), n-e.before)
	}
	return taken
}

// renumber emits the places from that of the first of l.due on, which are the net changes to the rows that have one.
func (l *leaders) renumber(e *edge, taken int64) {
	if len(l.due) == 0 {
		return
	}
	l.change.Truncate(&l.tail, 0)
	first, row := e.before, l.Rows.Layout().Box(e.row)
	l.set(l.change.Push(&l.tail), e.row, taken)
	for at := l.large.Before(row); at.Key != nil && l.Compare(at.Key, l.due[0].Row) >= 0; at.Step(row) {
		l.Rows.Layout().Copy(row, at.Key)
		l.set(l.change.Push(&l.tail), row, *(*int64)(at.Value))
		first -= *(*int64)(at.Value)
	}
	tail := l.weight.refer(nil, l.change.View(&l.tail))
	slices.Reverse(tail)
	l.after = appendCopies(l.after[:0], tail)
	for _, c := range l.due {
		tail = append(tail, Change{c.Row, -c.Weight})
	}
	l.before = appendCopies(l.before[:0], net(tail, l.Compare))
	l.emitPlacesFrom(int(first))
}

func appendCopies(dst []mem.Pointer, changes []Change) []mem.Pointer {
	for _, c := range changes {
		for range c.Weight {
			dst = append(dst, c.Row)
		}
	}
	return dst
}
