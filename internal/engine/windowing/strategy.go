// Package windowing computes aggregates over windows, for bounded input and streams alike. Package
// transforms/window is its public face.
package windowing

import (
	"fmt"
	"time"

	"github.com/penstock-go/penstock/sdk"
)

// Assigner maps event times to windows.
type Assigner interface {
	// Assign appends the windows that hold t, in order of their ends.
	Assign(t sdk.Time, dst []sdk.Window) []sdk.Window
	String() string
}

// Slicer is an Assigner whose windows are runs of slices. No two windows end together, and one that
// ends later starts no earlier.
type Slicer interface {
	Assigner
	// Slice returns the longest span around t whose times are all in the same windows.
	Slice(t sdk.Time) sdk.Window
	// FirstAfter returns the first window that holds t and ends after a time.
	FirstAfter(t, after sdk.Time) (w sdk.Window, ok bool)
	// Overlaps reports whether a time can be in several windows, or in none.
	Overlaps() bool
}

// Strategy is how a collection is windowed and when its aggregates are emitted.
type Strategy struct {
	Assigner Assigner
	// Sessions merges windows that overlap. CustomMerge merges by the user's rule.
	Sessions    bool
	CustomMerge func(a, b sdk.Window) (sdk.Window, bool)

	Trigger         Trigger
	Accumulating    bool
	AllowedLateness time.Duration
	// Ordered makes aggregates take their rows in due order, so that counted panes are the same in every run.
	Ordered bool
	// Repeating marks the output of an aggregate whose later panes include its earlier ones.
	Repeating bool
}

// Of returns the strategy of a collection, if it is windowed.
func Of[T any](in sdk.PCollection[T]) (Strategy, bool) {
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

// Assign implements sdk.Windowing.
func (s Strategy) Assign(t sdk.Time, dst []sdk.Window) []sdk.Window { return s.Assigner.Assign(t, dst) }

// Lateness implements sdk.Windowing.
func (s Strategy) Lateness() time.Duration { return s.AllowedLateness }

// Merging implements sdk.Windowing.
func (s Strategy) Merging() bool { return s.Sessions || s.CustomMerge != nil }

// Merge implements sdk.Windowing.
func (s Strategy) Merge(a, b sdk.Window) (sdk.Window, bool) {
	if s.Sessions || a == b {
		return sdk.Window{Start: min(a.Start, b.Start), End: max(a.End, b.End)}, a.Start < b.End && b.Start < a.End
	}
	merged, ok := s.CustomMerge(a, b)
	if ok && (merged.Start > min(a.Start, b.Start) || merged.End < max(a.End, b.End)) {
		panic(fmt.Errorf("%v merged %v and %v into %v, which does not cover them", s.Assigner, a, b, merged))
	}
	return merged, ok
}

// MergesByOverlap implements sdk.Windowing.
func (s Strategy) MergesByOverlap() bool { return s.Sessions }

// Merged implements sdk.Windowing.
func (s Strategy) Merged() sdk.Windowing { return s.merged() }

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

// IsGlobal reports whether there is one window, which never ends.
func (s Strategy) IsGlobal() bool { return s.Assigner == Assigner(Global{}) }

// Downstream returns the windows of an aggregate's output. A further aggregate fires as soon as
// a pane reaches it, since the trigger has done its waiting.
func (s Strategy) Downstream() sdk.Windows {
	s = s.merged()
	s.Repeating = s.Accumulating && !s.OnePane()
	s.Trigger, s.Ordered = s.Trigger.continuation(), false
	return sdk.Windows{Windowing: s, Assigned: true}
}

// LastOnTime returns the greatest due time at which a row is on time for a window.
func LastOnTime(w sdk.Window) sdk.Time {
	if w.IsGlobal() {
		return sdk.MaxTime
	}
	return w.End - 1
}

// Expiry returns the greatest due time at which a window takes a row.
func (s Strategy) Expiry(w sdk.Window) sdk.Time {
	return min(LastOnTime(w).Add(s.AllowedLateness), sdk.MaxTime)
}

// ResultTime returns the event time of what is emitted for a window at a due time.
func ResultTime(w sdk.Window, due sdk.Time) sdk.Time {
	if w.IsGlobal() {
		return min(due, sdk.MaxTime-1)
	}
	return w.End - 1
}

// CheckGroupable records a build error if rows of in cannot be brought together by key.
func CheckGroupable[T any](in sdk.PCollection[T]) {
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
