package sdk

import (
	"time"

	"github.com/penstock-go/penstock/internal/engine/source"
)

// Fetch takes what one call of [Reader.Read] finds. It is valid only during that call.
type Fetch[T any] source.Fetch

// Add adds a record. It must not share memory that the reader goes on to change.
func (f *Fetch[T]) Add(v T) {
	records := (*[]T)((*source.Fetch)(f).Slice())
	*records = append(*records, v)
}

// AddAt adds a record of a Timed source.
func (f *Fetch[T]) AddAt(v T, t Time) {
	f.Add(v)
	(*source.Fetch)(f).StampLast(t)
}

// Reject reports a record that cannot be read, and where it is, such as "events.csv:12". If the step
// has dead letters it goes there and Reject returns nil. Otherwise, or if cause is [Transient], Read returns
// the error that Reject does.
func (f *Fetch[T]) Reject(record, place string, cause error) error {
	return (*source.Fetch)(f).Reject(record, place, cause)
}

// Advance moves the split's watermark in a Timed stream: a record added later with an earlier time is due at t.
func (f *Fetch[T]) Advance(t Time) { (*source.Fetch)(f).Advance(t) }

// Observe is [Fetch.Advance] for a reader that knows only the times of its records. It moves the watermark as
// [EventTime] would after a record of time t. A split must give the same disorder each time.
func (f *Fetch[T]) Observe(t Time, disorder time.Duration) { (*source.Fetch)(f).Observe(t, disorder) }

// CaughtUp says that the split has no backlog beyond this fetch. Only such a split can be idle.
// After an empty fetch that has caught up, Read is called again after a short pause.
func (f *Fetch[T]) CaughtUp() { (*source.Fetch)(f).CaughtUp() }

// Full reports that Read should return. A fetch takes more if it must.
func (f *Fetch[T]) Full() bool { return (*source.Fetch)(f).Full() }

// Clock returns the run's clock.
func (f *Fetch[T]) Clock() Clock { return (*source.Fetch)(f).Clock() }
