package graph

import (
	"time"

	"github.com/penstock-go/penstock/sdk/driver"
)

// Windowing is the little that the kernel knows of how a collection is windowed. Package
// transforms/window implements it.
type Windowing interface {
	// Assign appends the windows that hold t.
	Assign(t driver.Time, dst []driver.Window) []driver.Window
	// Merging reports that windows are provisional until they have been merged by key.
	Merging() bool
	// Merge returns the window that two windows of one key become, if they merge.
	Merge(a, b driver.Window) (merged driver.Window, ok bool)
	// MergesByOverlap reports that windows merge exactly when they overlap, so only neighbours need be tried.
	MergesByOverlap() bool
	// Merged returns the windowing of elements whose windows have been merged and are final.
	Merged() Windowing
	// Lateness is how long a window takes rows after the watermark has passed its end.
	Lateness() time.Duration
	// String describes the windowing. Collections can be flattened if their descriptions are equal.
	String() string
}

// Windows describes the windows of a collection.
type Windows struct {
	// Windowing is nil for a collection that is not windowed.
	Windowing Windowing
	// Assigned says that each element carries its window. Assignment is put off until a step can
	// see windows, so that an aggregate over overlapping windows need not copy its input.
	Assigned bool
}

// Describe returns a text that is equal for collections that are windowed alike.
func (w Windows) Describe() string {
	if w.Windowing == nil {
		return "no windows"
	}
	return w.Windowing.String()
}

// Expiry returns the last due time at which a window takes rows.
func Expiry(w driver.Window, lateness time.Duration) driver.Time {
	if w.IsGlobal() {
		return driver.MaxTime
	}
	return min(w.End.Add(lateness)-1, driver.MaxTime)
}

// LastOf returns the last millisecond of the stretch of a length that holds t.
func LastOf(t driver.Time, length time.Duration) driver.Time {
	return min(t.Truncate(length).Add(length)-1, driver.MaxTime)
}
