package sdktest

import (
	"context"
	"io"
	"slices"
	"time"

	"github.com/penstock-go/penstock/internal/remote/backoff"
	"github.com/penstock-go/penstock/sdk"
)

// Script is the story of a stream: elements, watermarks and the passing of processing time, in order.
// The zero value is an empty stream. The stream ends after the last of them.
//
//	var s sdktest.Script[string]
//	s.Add(1000, "a").Watermark(5000).Add(2000, "late")
//	in := s.Stream(p)
type Script[T any] struct{ events []event[T] }

type event[T any] struct {
	kind  eventKind
	time  sdk.Time
	value T
	pause time.Duration
}

type eventKind int

const (
	elementEvent eventKind = iota
	watermarkEvent
	pauseEvent
)

// Add adds elements with an event time. Those behind the watermark are due at the watermark.
func (s *Script[T]) Add(t sdk.Time, values ...T) *Script[T] {
	for _, v := range values {
		s.events = append(s.events, event[T]{kind: elementEvent, time: t, value: v})
	}
	return s
}

// Watermark moves the watermark to t, if that is forward. On a manual clock the script goes on only
// once the steps have acted on it.
func (s *Script[T]) Watermark(t sdk.Time) *Script[T] {
	s.events = append(s.events, event[T]{kind: watermarkEvent, time: t})
	return s
}

// Pause lets processing time pass. It is [Clock.Advance] on a manual clock, and a real wait on any
// other. The watermark stays where it is.
func (s *Script[T]) Pause(d time.Duration) *Script[T] {
	s.events = append(s.events, event[T]{kind: pauseEvent, pause: d})
	return s
}

// Stream returns the script as an unbounded collection. It works on every runner.
func (s *Script[T]) Stream(p *sdk.Pipeline, opts ...sdk.Option) sdk.PCollection[T] {
	return Streams(p, []*Script[T]{s}, opts...)
}

// Streams returns an unbounded collection with a split for each script, each with its own watermark.
// They share the clock, so a pause in any of them moves it.
func Streams[T any](p *sdk.Pipeline, scripts []*Script[T], opts ...sdk.Option) sdk.PCollection[T] {
	var splits []int
	var events [][]event[T]
	for i, script := range scripts {
		splits, events = append(splits, i), append(events, slices.Clone(script.events))
	}
	return sdk.Read(p, sdk.Source[int, int, T]{
		Unbounded: true,
		Finite:    true,
		Timed:     true,
		Splits:    func(context.Context) ([]int, error) { return splits, nil },
		Open: func(_ context.Context, split, from int) (sdk.Reader[int, T], error) {
			return &scriptReader[T]{events: events[split], next: from}, nil
		},
	}, append(slices.Clip(opts), sdk.Kind("Script"))...)
}

type scriptReader[T any] struct {
	events []event[T]
	next   int
	// moved says that the last fetch moved the watermark.
	moved bool
}

// Read ends each fetch at a watermark or before a pause, so that steps see each in its place.
func (r *scriptReader[T]) Read(ctx context.Context, fetch *sdk.Fetch[T]) error {
	if manual, ok := fetch.Clock().(*Clock); ok && r.moved {
		// Otherwise the next elements could reach another worker together with the watermark, ahead of its timers.
		manual.settle()
	}
	r.moved = false
	for first := r.next; r.next < len(r.events) && !fetch.Full(); {
		e := r.events[r.next]
		if e.kind == pauseEvent && r.next > first {
			return nil
		}
		r.next++
		switch e.kind {
		case elementEvent:
			fetch.AddAt(e.value, e.time)
		case watermarkEvent:
			fetch.Advance(e.time)
			r.moved = true
			return nil
		case pauseEvent:
			return pass(ctx, fetch.Clock(), e.pause)
		}
	}
	if r.next == len(r.events) {
		return io.EOF
	}
	return nil
}

// pass lets time go by on the run's clock.
func pass(ctx context.Context, clock sdk.Clock, d time.Duration) error {
	if manual, ok := clock.(*Clock); ok {
		manual.Advance(d)
		return nil
	}
	return backoff.Sleep(ctx, d)
}

func (r *scriptReader[T]) Position() int { return r.next }
func (r *scriptReader[T]) Close() error  { return nil }
