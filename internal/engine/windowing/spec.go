package windowing

import (
	"errors"
	"reflect"
	"time"

	"github.com/penstock-go/penstock/internal/engine/graph"
	"github.com/penstock-go/penstock/internal/engine/mem"
	"github.com/penstock-go/penstock/sdk/driver"
)

// MaxOverlap is the greatest number of sliding or cumulating windows that one time may be in.
const MaxOverlap = 1_000_000

// Spec is windows as the user has asked for them, before they are checked against a pipeline.
type Spec struct {
	// Resolve checks the durations, against the batch interval if there is one.
	Resolve func(p *graph.Pipeline, offset time.Duration) (Strategy, error)
	Offset  time.Duration
	// Periodic windows can be offset.
	Periodic bool
	// Assign gives the windows of an element. It is nil for windows that are runs of slices.
	Assign func(v mem.Pointer, t driver.Time, dst []driver.Window) []driver.Window
	// Elem is the type of the elements that Assign reads, or nil if the windows follow from the time alone.
	Elem reflect.Type
}

// Handle hides the fields of a Spec from users. window.Windows is a conversion of it.
type Handle struct{ spec Spec }

// Handle returns s as a handle.
func (s Spec) Handle() Handle { return Handle{s} }

// Spec returns what h stands for.
func (h Handle) Spec() Spec { return h.spec }

// Strategy checks s, and returns its strategy with the default trigger.
func (s Spec) Strategy(p *graph.Pipeline) (Strategy, error) {
	if s.Resolve == nil {
		return Strategy{}, errors.New("the windows are the zero value; use a function such as window.Fixed")
	}
	strategy, err := s.Resolve(p, s.Offset)
	if err == nil && s.Offset != 0 && !s.Periodic {
		err = errors.New("only fixed, sliding and cumulating windows take an offset")
	}
	return strategy, err
}

// ByTime is [Spec.Strategy] for an operator that takes a row's time from elsewhere than its stamp. The result assigns
// windows to any time. Windows that do not follow from the time alone are refused.
func (s Spec) ByTime(p *graph.Pipeline) (Strategy, error) {
	strategy, err := s.Strategy(p)
	if err != nil {
		return strategy, err
	}
	if s.Assign != nil && s.Elem == nil {
		strategy.Assigner = &byTime{strategy.Assigner, s.Assign}
	} else if _, sliced := strategy.Assigner.(Slicer); !sliced {
		err = errors.New("the windows must follow from a row's time alone: fixed, sliding, cumulating, calendar, or sessions with one gap")
	}
	return strategy, err
}

type byTime struct {
	Assigner
	assign func(v mem.Pointer, t driver.Time, dst []driver.Window) []driver.Window
}

func (b *byTime) Assign(t driver.Time, dst []driver.Window) []driver.Window {
	return b.assign(nil, t, dst)
}
