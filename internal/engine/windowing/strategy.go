// Package windowing has the rules of windows: which ones an event time is in, how they merge, and when a trigger fires.
// A [Strategy] holds all three for a collection. The rules keep no state; package agg applies them, and package
// transforms/window is their public face.
package windowing

import (
	"fmt"
	"time"

	"github.com/penstock-go/penstock/internal/engine/graph"
	"github.com/penstock-go/penstock/sdk/driver"
)

// Assigner maps event times to windows.
type Assigner interface {
	// Assign appends the windows that hold t, in order of their ends.
	Assign(t driver.Time, dst []driver.Window) []driver.Window
	String() string
}

// Slicer is an Assigner whose windows are runs of slices. No two windows end together, and one that
// ends later starts no earlier.
type Slicer interface {
	Assigner
	// Slice returns the longest span around t whose times are all in the same windows.
	Slice(t driver.Time) driver.Window
	// FirstAfter returns the first window that holds t and ends after a time.
	FirstAfter(t, after driver.Time) (w driver.Window, ok bool)
	// Overlaps reports whether a time can be in several windows, or in none.
	Overlaps() bool
}

// Strategy is how a collection is windowed and when its aggregates are emitted.
type Strategy struct {
	Assigner Assigner
	// Sessions merges windows that overlap. CustomMerge merges by the user's rule.
	Sessions    bool
	CustomMerge func(a, b driver.Window) (driver.Window, bool)

	Trigger         Trigger
	Accumulating    bool
	AllowedLateness time.Duration
	// Ordered makes aggregates take their rows in due order, so that counted panes are the same in every run.
	Ordered bool
	// Repeating marks the output of an aggregate whose later panes include its earlier ones.
	Repeating bool
}

// Of returns the strategy of a collection, if it is windowed.
func Of(in graph.Collection) (Strategy, bool) {
	switch windowing := in.Windows().Windowing.(type) {
	case nil:
		return Strategy{}, false
	case Strategy:
		return windowing, true
	default:
		in.Pipeline().Errorf("the windowing %q is not from package window", windowing)
		return Strategy{Assigner: Global{}}, true
	}
}

// Assign implements graph.Windowing.
func (s Strategy) Assign(t driver.Time, dst []driver.Window) []driver.Window {
	return s.Assigner.Assign(t, dst)
}

// Lateness implements graph.Windowing.
func (s Strategy) Lateness() time.Duration { return s.AllowedLateness }

// Merging implements graph.Windowing.
func (s Strategy) Merging() bool { return s.Sessions || s.CustomMerge != nil }

// Merge implements graph.Windowing.
func (s Strategy) Merge(a, b driver.Window) (driver.Window, bool) {
	if s.Sessions || a == b {
		return driver.Window{Start: min(a.Start, b.Start), End: max(a.End, b.End)}, a.Start < b.End && b.Start < a.End
	}
	merged, ok := s.CustomMerge(a, b)
	if ok && (merged.Start > min(a.Start, b.Start) || merged.End < max(a.End, b.End)) {
		panic(fmt.Errorf("%v merged %v and %v into %v, which does not cover them", s.Assigner, a, b, merged))
	}
	return merged, ok
}

// MergesByOverlap implements graph.Windowing.
func (s Strategy) MergesByOverlap() bool { return s.Sessions }

// Merged implements graph.Windowing.
func (s Strategy) Merged() graph.Windowing { return s.merged() }

func (s Strategy) merged() Strategy {
	if s.Merging() {
		s.Assigner, s.Sessions, s.CustomMerge = Preassigned("merged "+s.Assigner.String()), false, nil
	}
	return s
}

// String is saved in checkpoints, as are those of the assigner and the trigger, so their texts must stay as they are.
func (s Strategy) String() string {
	text := s.Assigner.String()
	if !s.Trigger.IsDefault() {
		text += ", fired " + s.Trigger.String()
	}
	if s.AllowedLateness > 0 {
		text += fmt.Sprintf(", with %v of lateness", s.AllowedLateness)
	}
	if s.Accumulating && !s.OnePane() {
		text += ", accumulating"
	}
	if s.Repeating {
		text += ", aggregated"
	}
	return text
}

// OnePane reports that each key and window fires once, at the watermark.
func (s Strategy) OnePane() bool { return s.Trigger.WaitsForWatermark() && s.AllowedLateness == 0 }

// CanGather reports that each window fires once, when the watermark passes it, and that no row has to be copied into several.
// The rows of such windows can wait for their end as they are.
func (s Strategy) CanGather() bool {
	slicer, sliced := s.Assigner.(Slicer)
	return s.OnePane() && !s.Merging() && !s.IsGlobal() && (!sliced || !slicer.Overlaps())
}

// IsGlobal reports whether there is one window, which never ends.
func (s Strategy) IsGlobal() bool { return s.Assigner == Assigner(Global{}) }

// Downstream returns the windows of an aggregate's output. A further aggregate fires as soon as
// a pane reaches it, since the trigger has done its waiting.
func (s Strategy) Downstream() graph.Windows {
	s = s.merged()
	s.Repeating = s.Accumulating && !s.OnePane()
	s.Trigger, s.Ordered = s.Trigger.continuation(), false
	return graph.Windows{Windowing: s, Assigned: true}
}

// LastOnTime returns the greatest due time at which a row is on time for a window.
func LastOnTime(w driver.Window) driver.Time {
	if w.IsGlobal() {
		return driver.MaxTime
	}
	return w.End - 1
}

// Expiry returns the greatest due time at which a window takes a row.
func (s Strategy) Expiry(w driver.Window) driver.Time { return graph.Expiry(w, s.AllowedLateness) }

// ResultTime returns the event time of what is emitted for a window at a due time.
func ResultTime(w driver.Window, due driver.Time) driver.Time {
	if w.IsGlobal() {
		return min(due, driver.MaxTime-1)
	}
	return w.End - 1
}

// CheckGroupable records a build error if rows of in cannot be brought together by key.
func CheckGroupable(in graph.Collection) {
	p := in.Pipeline()
	switch s, windowed := Of(in); {
	case !in.Bounded() && (!windowed || s.IsGlobal() && !s.Trigger.canFireEarly()):
		p.Errorf("this groups a stream in the global window with no trigger that fires before its end, so it would never emit; " +
			"put window.Into before it, with windows such as window.Fixed(time.Minute) or with window.Global() and a trigger such as window.Every, " +
			"or keep a running result with package table")
	case s.Repeating:
		p.Errorf("the input is an aggregate whose panes accumulate, so grouping it again would count rows twice; " +
			"leave out window.Accumulating, or use package table, which retracts earlier results")
	}
}
