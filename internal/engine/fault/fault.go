// Package fault turns the panics of user code into errors, and finds the user's own frames on the stack. Those say
// where a step was added, and keep the trace of a panic short.
package fault

import (
	"errors"
	"fmt"
	"path"
	"reflect"
	"runtime"
	"strings"
	"sync"
)

// panicked is the error of a panic.
type panicked struct{ error }

func (p panicked) Unwrap() error { return p.error }

// IsPanic reports whether err comes from a panic. That is a fault of the program and not of a record, so it never makes a dead letter.
func IsPanic(err error) bool { return errors.As(err, new(panicked)) }

// Fail panics with an error that [Recovered] returns as it is, without a trace.
func Fail(err error) { panic(panicked{err}) }

// ErrGoexit is what is left if user code ends its goroutine, as testing.T.Fatal does.
var ErrGoexit error = panicked{errors.New("the step called runtime.Goexit")}

// Protect returns the error or the panic of call.
func Protect(call func() error) (err error) {
	defer func() {
		if cause := recover(); cause != nil {
			err = Recovered(cause)
		}
	}()
	return call()
}

// Recovered returns the error of a panic. It must be called from the deferred function, while the panicking frames are on the stack.
func Recovered(cause any) error {
	if deliberate, ok := cause.(panicked); ok {
		return deliberate
	}
	var callers [32]uintptr
	var trace strings.Builder
	frames := runtime.CallersFrames(callers[:runtime.Callers(3, callers[:])])
	for more := true; more; {
		var frame runtime.Frame
		frame, more = frames.Next()
		if inEngine(frame) && trace.Len() > 0 {
			break
		}
		if !strings.HasPrefix(frame.Function, "runtime.") {
			fmt.Fprintf(&trace, "\n\t%s (%s:%d)", frame.Function, frame.File, frame.Line)
		}
	}
	if err, ok := cause.(error); ok {
		return panicked{fmt.Errorf("panic: %w%s", err, trace.String())}
	}
	return panicked{fmt.Errorf("panic: %v%s", cause, trace.String())}
}

var modulePrefix = strings.TrimSuffix(reflect.TypeFor[panicked]().PkgPath(), "internal/engine/fault")

// UserPlace returns the file and line of the nearest caller outside this library.
func UserPlace() string {
	var callers [48]uintptr
	for _, pc := range callers[:runtime.Callers(2, callers[:])] {
		if place := placeOf(pc); place != "" {
			return place
		}
	}
	return "unknown place"
}

// places remembers placeOf, since every step is added through the same few calls and looking a frame up is slow.
var places sync.Map

// placeOf returns the file and line of a caller, or "" if it is in this library.
func placeOf(pc uintptr) string {
	if place, ok := places.Load(pc); ok {
		return place.(string)
	}
	place := ""
	if frame, _ := runtime.CallersFrames([]uintptr{pc}).Next(); !inLibrary(frame) {
		place = fmt.Sprintf("%s:%d", path.Base(frame.File), frame.Line)
	}
	places.Store(pc, place)
	return place
}

func inLibrary(frame runtime.Frame) bool {
	if strings.HasPrefix(frame.Function, "runtime.") {
		return true
	}
	within, ok := strings.CutPrefix(frame.Function, modulePrefix)
	return ok && !strings.HasSuffix(frame.File, "_test.go") &&
		!strings.HasPrefix(within, "examples/") && !strings.HasPrefix(within, "runners/runnertest")
}

func inEngine(frame runtime.Frame) bool {
	return strings.HasPrefix(frame.Function, modulePrefix+"sdk.") || strings.HasPrefix(frame.Function, modulePrefix+"internal/engine/")
}
