package agg

import (
	"iter"
	"reflect"

	"github.com/penstock-go/penstock/internal/engine/graph"
	"github.com/penstock-go/penstock/internal/engine/mem"
	"github.com/penstock-go/penstock/internal/engine/op"
	"github.com/penstock-go/penstock/internal/engine/state"
	"github.com/penstock-go/penstock/internal/engine/windowing"
	"github.com/penstock-go/penstock/sdk/driver"
)

// byEnd is a window as the key of a sorted map.
type byEnd struct{ End, Start driver.Time }

// OpenWindows is a key's windows that may still merge, each with a value, in order of their ends.
type OpenWindows struct {
	*state.Entries
	// ByStart is for the map that tables save their sessions in. Its keys are the starts of windows that do not
	// overlap, and each value has the end for its first field. Other maps are from newWindowMap.
	ByStart bool
}

// newWindowMap returns the sorted map of [OpenWindows].
func newWindowMap(p *graph.Pipeline, name string, value reflect.Type) *state.Map {
	return state.NewMap(p, name, reflect.TypeFor[byEnd](), value, nil)
}

// Put returns the value of a window, for the caller to set.
func (o OpenWindows) Put(w driver.Window) mem.Pointer {
	if !o.ByStart {
		return o.Entries.Put(mem.Pointer(&byEnd{w.End, w.Start}))
	}
	value := o.Entries.Put(mem.Pointer(&w.Start))
	*(*driver.Time)(value) = w.End
	return value
}

// Delete removes a window.
func (o OpenWindows) Delete(w driver.Window) { o.Entries.Delete(mem.Pointer(new(o.keyOf(w)))) }

// keyOf returns the key of a window. A map by start reads only its first field.
func (o OpenWindows) keyOf(w driver.Window) byEnd {
	if o.ByStart {
		return byEnd{End: w.Start}
	}
	return byEnd{w.End, w.Start}
}

func (o OpenWindows) windowAt(at *state.Cursor) driver.Window {
	if o.ByStart {
		return driver.Window{Start: *(*driver.Time)(at.Key), End: *(*driver.Time)(at.Value)}
	}
	return driver.Window{Start: (*byEnd)(at.Key).Start, End: (*byEnd)(at.Key).End}
}

// seek returns a cursor at the first window that ends at or after a time.
func (o OpenWindows) seek(end driver.Time) state.Cursor {
	if !o.ByStart {
		return o.From(mem.Pointer(&byEnd{end, driver.MinTime}))
	}
	if first := o.First(); first.Key == nil || o.windowAt(&first).End >= end {
		return first
	}
	// Of the windows that start before that time, only the last can reach it.
	if last := o.Before(mem.Pointer(&end)); o.windowAt(&last).End >= end {
		end = o.windowAt(&last).Start
	}
	return o.From(mem.Pointer(&end))
}

// endingFrom yields the windows that end at or after a time. Each value is valid until the map is next used.
func (o OpenWindows) endingFrom(end driver.Time) iter.Seq2[driver.Window, mem.Pointer] {
	return func(yield func(driver.Window, mem.Pointer) bool) {
		for at := o.seek(end); at.Key != nil; {
			w := o.windowAt(&at)
			if !yield(w, at.Value) {
				return
			}
			at.Step(mem.Pointer(new(o.keyOf(w))))
		}
	}
}

// All yields every window.
func (o OpenWindows) All() iter.Seq2[driver.Window, mem.Pointer] { return o.endingFrom(driver.MinTime) }

// MergeWindows removes the windows that merge with w, and returns what they all become. It gives each to absorb first, which may
// change the value and must not use the map. Every step that merges windows goes by this one rule, so that they all agree.
func MergeWindows(open OpenWindows, rule graph.Windowing, w driver.Window, absorb func(other driver.Window, value mem.Pointer)) driver.Window {
	from, byOverlap := driver.MinTime, rule.MergesByOverlap()
	if byOverlap {
		from = w.Start + 1
	}
	for again := true; again; {
		again = false
		for other, value := range open.endingFrom(from) {
			merged, ok := rule.Merge(other, w)
			if !ok && byOverlap {
				break
			}
			if ok {
				// By a rule of the user's, the grown window may merge with one that has been passed over.
				w, again = merged, !byOverlap
				absorb(other, value)
				open.Delete(other)
			}
		}
	}
	return w
}

// missesExpired reports whether the current row, which has made or joined a merged window, may also belong to one that has gone.
// That is so if it begins its window, and is late enough. live is the first start among the open windows that it has joined.
func missesExpired(ctx *op.Context, rule graph.Windowing, merged driver.Window, live driver.Time) bool {
	return merged.Start < live && ctx.Due() > max(ctx.Window().Start, ctx.Time()).Add(rule.Lateness())
}

// mergeOrder returns the option that says how long rows wait in a step that merges their windows.
func mergeOrder(s windowing.Strategy) graph.Option {
	if s.CustomMerge != nil {
		return state.InDueOrder{}
	}
	// A row waits only for the sessions that pass or expire before it is due.
	return state.HoldUntil(func(due driver.Time, _ driver.Window) driver.Time { return due - 1 })
}

// waitForEarlier is for a row behind the watermark, which may touch windows that end before it is due. It reports whether the row has been held.
// If it has just been released ahead of the key's timer, that timer's work is done first, by reach.
func waitForEarlier(ctx *op.Context, key *state.Store, own driver.Window, reach func(t driver.Time)) (held bool) {
	if ctx.Due() <= own.Start {
		return false
	}
	if key.Hold() {
		return true
	}
	if t, set := key.Timer(0); set && t < ctx.Due() {
		key.ClearTimer(0)
		reach(t)
	}
	return false
}
