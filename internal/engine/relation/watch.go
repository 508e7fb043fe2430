package relation

import (
	"reflect"

	"github.com/penstock-go/penstock/internal/engine/mem"
	"github.com/penstock-go/penstock/internal/engine/state"
)

// Watcher follows a bag that has moved to a sorted map, so that a tick need not read all of it. It is kept only
// in memory, and is made anew from the bag after a restart or an eviction.
type Watcher interface {
	// Change tells that the count of a row has changed. Within a tick a count may be negative for a while.
	Change(row mem.Pointer, before, after int64)
}

// watcher returns that of the current key's sorted map, or nil.
func (s *keyBags) watcher() Watcher {
	if memo := s.large.Memo(); memo != nil {
		return *(*Watcher)(memo)
	}
	return nil
}

// keepWatcher makes w that of the current key's sorted map, which must have rows.
func (s *keyBags) keepWatcher(w Watcher) { s.large.SetMemo(mem.Pointer(&w)) }

// watch is keepWatcher for one that must first be told of all the rows.
func (s *keyBags) watch(w Watcher) {
	row := s.Rows.Layout().New()
	for at := s.large.First(); at.Key != nil; at.Step(row) {
		s.Rows.Layout().Copy(row, at.Key)
		w.Change(row, 0, *(*int64)(at.Value))
	}
	s.keepWatcher(w)
}

// Digest is the [Watcher] of an aggregate's bag.
type Digest interface {
	Watcher
	// Read sets the result. The map has the int64 count of each value, and must not be changed.
	Read(result mem.Pointer, values *state.Entries)
}

// Digested is [Gather], but takes the results of large bags from digests. Those must give what read would.
func Digested(value, result reflect.Type, read func(result mem.Pointer, values, counts mem.View), newDigest func() Digest) Aggregator {
	return inBag(value, result, func(values *keyBags, result mem.Pointer, b *Bag) {
		if !b.Moved {
			all := values.All(b)
			read(result, all, all.Field(uintptr(values.weight)))
			return
		}
		if values.watcher() == nil {
			values.watch(newDigest())
		}
		values.watcher().(Digest).Read(result, values.large)
	})
}
