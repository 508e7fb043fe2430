// Package window divides a collection by event time. After [Into], every grouping transform, every
// sdk.Keyed step and every sink works window by window, and user code reads its window and pane from
// its sdk.Context. Windows are half-open, [start, end).
//
// A row is on time for a window if it is due before the window's end, and late from then on. A late row
// is still taken within the [AllowedLateness]. A row too late for all its windows is counted in
// sdk.MetricLateRows and offered by [LateRows]. Nothing in bounded input is late.
//
// An aggregate's result has its window's last millisecond for its event time. A window with no rows gives none.
package window

import (
	"errors"
	"fmt"
	"time"

	"github.com/penstock-go/penstock/internal/engine/graph"
	"github.com/penstock-go/penstock/internal/engine/windowing"
)

// Windows is a way to divide event time, for [Into].
type Windows windowing.Handle

func windowsOf(spec windowing.Spec) Windows { return Windows(spec.Handle()) }

func (w Windows) spec() windowing.Spec { return windowing.Handle(w).Spec() }

// Offset shifts fixed, sliding and cumulating windows, which otherwise start at multiples of their
// period since the epoch. It may be negative.
func (w Windows) Offset(d time.Duration) Windows {
	spec := w.spec()
	spec.Offset = d
	return windowsOf(spec)
}

// span is a duration with its name in errors.
type span struct {
	name  string
	value time.Duration
}

func checkPositive(s span) error {
	if s.value <= 0 || s.value%time.Millisecond != 0 {
		return fmt.Errorf("the window %s is %v, and must be a positive, whole number of milliseconds", s.name, s.value)
	}
	return nil
}

// checkPeriodic checks a window's length and the distance between the ends of two windows.
func checkPeriodic(p *graph.Pipeline, length, period span, offset time.Duration) error {
	spans := []span{length, period}
	if length == period {
		spans = spans[:1]
	}
	interval := p.Settings().BatchInterval
	var errs []error
	for _, s := range spans {
		err := checkPositive(s)
		if err == nil && interval > 0 && s.value%interval != 0 {
			err = fmt.Errorf("the window %s %v is not a multiple of the batch interval %v", s.name, s.value, interval)
		}
		errs = append(errs, err)
	}
	switch err := errors.Join(errs...); {
	case err != nil:
		return err
	case offset%time.Millisecond != 0:
		return fmt.Errorf("the window offset is %v, and must be a whole number of milliseconds", offset)
	case length.value/period.value > windowing.MaxOverlap:
		return fmt.Errorf("with %s %v and %s %v each row is in more than %d windows", length.name, length.value, period.name, period.value, windowing.MaxOverlap)
	}
	return nil
}

// Global is the one window that holds all of time. A stream needs a [Trigger] to be grouped in it.
// Without one, Into takes a collection out of its windows.
func Global() Windows {
	return windowsOf(windowing.Spec{Resolve: func(*graph.Pipeline, time.Duration) (windowing.Strategy, error) {
		return windowing.Strategy{Assigner: windowing.Global{}}, nil
	}})
}

// Fixed windows, also called tumbling, follow each other with no gap.
func Fixed(length time.Duration) Windows {
	return sliding(span{"length", length}, span{"length", length})
}

// Sliding windows, also called hopping, start once each slide. They overlap if slide is less than
// length, and if it is more, a row between two windows is in none, and is counted in
// sdk.MetricWindowlessRows. One time may be in at most a million windows.
func Sliding(length, slide time.Duration) Windows {
	return sliding(span{"length", length}, span{"slide", slide})
}

func sliding(length, slide span) Windows {
	return windowsOf(windowing.Spec{Periodic: true, Resolve: func(p *graph.Pipeline, offset time.Duration) (windowing.Strategy, error) {
		if err := checkPeriodic(p, length, slide, offset); err != nil {
			return windowing.Strategy{}, err
		}
		offset = (offset%slide.value + slide.value) % slide.value
		return windowing.Strategy{Assigner: windowing.Sliding{Size: length.value, Period: slide.value, Offset: offset}}, nil
	}})
}

// OverBatches is Spark Streaming's window: the last length of the stream, once each slide. Its windows end
// on multiples of slide, where those of [Sliding] start on them. A slide of 0 is the batch interval.
// The pipeline must have a batch interval.
func OverBatches(length, slide time.Duration) Windows {
	return windowsOf(windowing.Spec{Resolve: func(p *graph.Pipeline, _ time.Duration) (windowing.Strategy, error) {
		interval, slide := p.Settings().BatchInterval, slide
		if interval == 0 {
			return windowing.Strategy{}, errors.New("window.OverBatches needs a batch interval; set one with --batch_interval or direct.BatchInterval")
		}
		if slide == 0 {
			slide = interval
		}
		return Sliding(length, slide).spec().Resolve(p, -length)
	}})
}

// Cumulating windows start together once each length, and end one step apart: with a day and an hour,
// they are today up to one o'clock, up to two, and so on. length must be a multiple of step.
func Cumulating(length, step time.Duration) Windows {
	return windowsOf(windowing.Spec{Periodic: true, Resolve: func(p *graph.Pipeline, offset time.Duration) (windowing.Strategy, error) {
		err := checkPeriodic(p, span{"length", length}, span{"step", step}, offset)
		if err == nil && length%step != 0 {
			err = fmt.Errorf("the window length %v is not a multiple of its step %v", length, step)
		}
		return windowing.Strategy{Assigner: windowing.Cumulating{Size: length, Step: step, Offset: offset}}, err
	}})
}

// Days are the calendar days of a time zone, so one that changes the clocks is longer or shorter.
func Days(zone *time.Location) Windows { return calendar(windowing.Calendar{Zone: zone}) }

// Months are the calendar months of a time zone.
func Months(zone *time.Location) Windows {
	return calendar(windowing.Calendar{Months: true, Zone: zone})
}

func calendar(c windowing.Calendar) Windows {
	return windowsOf(windowing.Spec{Resolve: func(*graph.Pipeline, time.Duration) (windowing.Strategy, error) {
		if c.Zone == nil {
			return windowing.Strategy{}, errors.New("the time zone is nil; use time.UTC or time.LoadLocation")
		}
		return windowing.Strategy{Assigner: c}, nil
	}})
}

// Count windows hold n rows of a key each, taken in due order. They are panes of the global window,
// numbered by sdk.Pane.Index, so only aggregates see them. The rows left over come when the input ends.
func Count(n int) Windows {
	return windowsOf(windowing.Spec{Resolve: func(*graph.Pipeline, time.Duration) (windowing.Strategy, error) {
		if n < 1 {
			return windowing.Strategy{}, fmt.Errorf("a count window of %d rows would be empty", n)
		}
		return windowing.Strategy{Assigner: windowing.Global{}, Trigger: Repeatedly(AfterCount(n)).trigger, Ordered: true}, nil
	}})
}
