package relation

import (
	"iter"

	"github.com/penstock-go/penstock/internal/engine/mem"
	"github.com/penstock-go/penstock/internal/engine/spool"
	"github.com/penstock-go/penstock/internal/engine/state"
)

// applyMany is apply for changes in the order of the bag. Neither they nor the leading rows need fit in memory.
func (l *leaders) applyMany(rows state.Rows) (err error) {
	due := netted(l.weight.changes(rows), l.Compare)
	if l.bounded {
		// This is the only tick, so nothing need be kept.
		l.emitMany(func(func(Change) bool) {}, func(yield func(Change) bool) {
			for c := range due {
				if c.Weight < 0 {
					err = errImpure
					return
				}
				l.Rows.Canonicalize(c.Row)
				if !yield(c) {
					return
				}
			}
		})
		return err
	}
	bag, before := (*Bag)(l.key.State()), spool.New(l.ctx, l.changes, spool.Order{})
	for c := range l.first(l.inBag(bag)) {
		l.weight.keep(before, c)
	}
	admitted := 0
	for l.due = range state.Pieces(l.key, due) {
		if err := l.admit(bag); err != nil {
			return err
		}
		admitted += len(l.due)
		if l.appendOnly && admitted >= l.n {
			break
		}
	}
	l.due = nil
	l.emitMany(l.weight.changes(before.All()), l.inBag(bag))
	if bag.Empty() {
		l.key.Clear()
	}
	return nil
}

// inBag yields copies of a bag's changes, each valid until the next.
func (l *leaders) inBag(bag *Bag) iter.Seq[Change] {
	return func(yield func(Change) bool) {
		for some := range l.stretches(bag, l.Compare) {
			for i := range some.Len() {
				if !yield(Change{some.At(i), l.Weight(some.At(i))}) {
					return
				}
			}
		}
	}
}

// first yields the copies of rows that take the n places.
func (l *leaders) first(changes iter.Seq[Change]) iter.Seq[Change] {
	return func(yield func(Change) bool) {
		free := int64(l.n)
		for c := range changes {
			c.Weight = min(c.Weight, free)
			free -= c.Weight
			if !yield(c) || free == 0 {
				return
			}
		}
	}
}

// emitMany emits what turns the first places of one list of rows into those of another.
func (l *leaders) emitMany(before, after iter.Seq[Change]) {
	pull, stop := iter.Pull(before)
	defer stop()
	old, _ := pull()
	key, index := l.key.Key(), 0
	if l.place != nil {
		l.keys.Copy(l.place, key)
		key = l.place
	}
	number := func() {
		if l.place != nil {
			*(*int)(mem.Add(l.place, l.rankAt)) = index + 1
		}
	}
	pass := func(deleted bool) {
		if deleted {
			l.out.Emit(key, old.Row, -1, nil)
		}
		old.Weight--
		if old.Weight == 0 {
			old, _ = pull()
		}
	}
	for c := range l.first(after) {
		for range c.Weight {
			number()
			for l.place == nil && old.Row != nil && l.Compare(old.Row, c.Row) < 0 {
				pass(true)
			}
			stays := old.Row != nil && l.Compare(old.Row, c.Row) == 0
			if stays || old.Row != nil && l.place != nil {
				pass(!stays)
			}
			if !stays {
				l.insertRow(key, c.Row, index)
			}
			index++
		}
	}
	for ; old.Row != nil; index++ {
		number()
		pass(true)
	}
}
