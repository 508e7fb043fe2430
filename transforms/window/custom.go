package window

import (
	"errors"
	"fmt"
	"reflect"
	"time"

	"github.com/penstock-go/penstock/internal/engine/graph"
	"github.com/penstock-go/penstock/internal/engine/mem"
	"github.com/penstock-go/penstock/internal/engine/windowing"
	"github.com/penstock-go/penstock/sdk"
)

// preassigned returns windows that [Into] assigns, since they are not slices of time.
func preassigned(spec windowing.Spec, s windowing.Strategy, err error) Windows {
	spec.Resolve = func(*graph.Pipeline, time.Duration) (windowing.Strategy, error) { return s, err }
	return windowsOf(spec)
}

//go:noinline
func byElement[T any](assign func(v T, t sdk.Time, dst []sdk.Window) []sdk.Window) windowing.Spec {
	return windowing.Spec{Elem: reflect.TypeFor[T](), Assign: func(v mem.Pointer, t sdk.Time, dst []sdk.Window) []sdk.Window { return assign(*(*T)(v), t, dst) }}
}

// Sessions are a key's bursts of activity. A session starts with its first row and ends gap after its
// last, so rows exactly gap apart are in different sessions.
//
// A row behind the watermark is too late only if the session that it joins or makes has expired. If it begins a session, it may
// also belong to one that has gone, so it counts in sdk.MetricExpiredWindows. To use [LateRows], make the
// pairs before [Into].
func Sessions(gap time.Duration) Windows {
	assign := func(_ mem.Pointer, t sdk.Time, dst []sdk.Window) []sdk.Window {
		return append(dst, sdk.Window{Start: t, End: t.Add(gap)})
	}
	s := windowing.Strategy{Assigner: windowing.Preassigned(fmt.Sprintf("sessions with a gap of %v", gap)), Sessions: true}
	return preassigned(windowing.Spec{Assign: assign}, s, checkPositive(span{"gap", gap}))
}

// SessionsBy is [Sessions] with a gap that each element gives. One under a millisecond fails the run.
func SessionsBy[T any](gap func(T) time.Duration) Windows {
	assign := func(v T, t sdk.Time, dst []sdk.Window) []sdk.Window {
		return append(dst, sdk.Window{Start: t, End: t.Add(gap(v))})
	}
	s := windowing.Strategy{Assigner: windowing.Preassigned("sessions with a gap for each element"), Sessions: true}
	return preassigned(byElement(assign), s, nil)
}

// Custom windows are those that assign appends to dst for an element. Each must hold t, or the run
// fails. An element that gets none is counted in sdk.MetricWindowlessRows. Collections whose windows
// have the same name can be flattened and joined.
func Custom[T any](name string, assign func(v T, t sdk.Time, dst []sdk.Window) []sdk.Window) Windows {
	return CustomMerging(name, assign, nil)
}

// CustomMerging is [Custom] for windows that merge, as sessions do. A key's rows are taken in due order,
// and merge is called with each of the key's windows that has not expired and the row's window as it
// has grown so far. It returns a window that covers both, or false. Equal windows always merge.
// Rows behind the watermark are treated as in [Sessions].
func CustomMerging[T any](name string, assign func(v T, t sdk.Time, dst []sdk.Window) []sdk.Window, merge func(a, b sdk.Window) (sdk.Window, bool)) Windows {
	var err error
	if name == "" || assign == nil {
		err = errors.New("custom windows need a name and a function that assigns them")
	}
	return preassigned(byElement(assign), windowing.Strategy{Assigner: windowing.Preassigned(name), CustomMerge: merge}, err)
}
