package sdk

import (
	"context"
	"errors"
	"fmt"
	"io"
	"time"

	"github.com/penstock-go/penstock/sdk/driver"
)

// Fetch takes what one call of [Reader.Read] finds. It is valid only during that call.
type Fetch[T any] struct {
	rows    batch[T]
	letters []DeadLetter
	limit   int
	clock   Clock
	timing  eventTime[T]

	// The rest is for streams, but for watermark, which then stays at MinTime.
	stream    bool
	watermark Time
	future    Time
	futures   int
	caughtUp  bool

	keepLetters  bool
	letterCoders *letterCoders
}

// Add adds a record. It must not share memory that the reader goes on to change.
func (f *Fetch[T]) Add(v T) {
	if f.timing.of == nil {
		f.rows.values = append(f.rows.values, v)
		return
	}
	f.addTimed(v, TimeOf(f.timing.of(v)))
}

// AddAt adds a record of a Timed source.
func (f *Fetch[T]) AddAt(v T, t Time) {
	if f.timing.of != nil {
		t = TimeOf(f.timing.of(v))
	}
	f.addTimed(v, clampTime(t))
}

func (f *Fetch[T]) addTimed(v T, t Time) {
	due := max(t, f.watermark)
	switch {
	case !f.stream:
	case t > f.future && t > f.renewFuture():
		f.futures++
		if f.keepLetters {
			cause := fmt.Sprintf("the event time %v is more than %v ahead of the clock", t, MaxFuture)
			f.letters = append(f.letters, DeadLetter{Record: letterRecord(f.letterCoders, v), Cause: cause})
			return
		}
	case f.timing.of != nil:
		f.watermark = max(f.watermark, t.Add(-f.timing.disorder))
	}
	rows := &f.rows
	rows.stamps.Times = append(pad(rows.stamps.Times, len(rows.values), untimed), driver.Times{Event: t, Due: due})
	rows.values = append(rows.values, v)
}

func (f *Fetch[T]) renewFuture() Time {
	f.future = TimeOf(f.clock.Now().Add(MaxFuture))
	return f.future
}

// Reject reports a record that cannot be read, and where it is, such as "events.csv:12". If the step
// has dead letters it goes there and Reject returns nil. Otherwise, or if cause is [Transient], Read returns
// the error that Reject does.
func (f *Fetch[T]) Reject(record, place string, cause error) error {
	if !f.keepLetters || isTransient(cause) {
		return fmt.Errorf("%s: %w", place, cause)
	}
	f.letters = append(f.letters, DeadLetter{Record: record, Cause: cause.Error(), Place: place})
	return nil
}

// Advance moves the split's watermark in a Timed stream: a record added later with an earlier time is due at t.
func (f *Fetch[T]) Advance(t Time) {
	if f.stream && f.timing.of == nil {
		f.watermark = max(f.watermark, clampTime(t))
	}
}

// CaughtUp says that the split has no backlog beyond this fetch. Only such a split can be idle.
// After an empty fetch that has caught up, Read is called again after a short pause.
func (f *Fetch[T]) CaughtUp() { f.caughtUp = true }

// Full reports that Read should return. A fetch takes more if it must.
func (f *Fetch[T]) Full() bool { return len(f.rows.values)+len(f.letters) >= f.limit }

// Clock returns the run's clock.
func (f *Fetch[T]) Clock() Clock { return f.clock }

func (f *Fetch[T]) empty() bool { return len(f.rows.values)+len(f.letters) == 0 }

// emit passes the fetch on, with none of it due before floor.
func (f *Fetch[T]) emit(out *Emitter[T], floor Time) {
	ctx := out.outlet.ctx
	if f.stream {
		f.rows.stamps.Times = pad(f.rows.stamps.Times, len(f.rows.values), untimed)
		for i := range f.rows.stamps.Times {
			times := &f.rows.stamps.Times[i]
			times.Due = max(times.Due, floor)
		}
	}
	squareUp(&f.rows.stamps, len(f.rows.values))
	if f.futures > 0 {
		ctx.cell(futureRowMetric).Add(int64(f.futures))
	}
	for _, letter := range f.letters {
		ctx.sendDeadLetter(letter)
	}
	out.outlet.forward(&f.rows)
}

// delivery is a fetch on its way from a reader to an operator.
type delivery[P, T any] struct {
	Fetch[T]
	position P
	// ended and err say that the reader has stopped, and is closed.
	ended bool
	err   error
}

const (
	// deliveriesPerSplit is how far a reader may be ahead of its operator.
	deliveriesPerSplit = 3
	// pollPause is the pause between reads of a split that has nothing.
	pollPause = 10 * time.Millisecond
)

// splitReader runs the Reader of one split.
type splitReader[S, P, T any] struct {
	spec  *readSpec[S, P, T]
	split S
	// backoff is as it is before the first failure.
	backoff driver.Backoff
	// Deliveries go round: the reader takes one from spare and fills it, and the operator gives it back.
	ready, spare chan *delivery[P, T]
}

func newSplitReader[S, P, T any](spec *readSpec[S, P, T], split S, seat *Context) *splitReader[S, P, T] {
	r := &splitReader[S, P, T]{
		spec: spec, split: split, backoff: driver.Backoff{Policy: seat.env.Retry, What: seat.step.Name},
		ready: make(chan *delivery[P, T], deliveriesPerSplit),
		spare: make(chan *delivery[P, T], deliveriesPerSplit),
	}
	for range deliveriesPerSplit {
		r.spare <- &delivery[P, T]{Fetch: spec.newFetch(seat)}
	}
	return r
}

func (s *readSpec[S, P, T]) newFetch(seat *Context) Fetch[T] {
	return Fetch[T]{
		rows: *seat.step.Outputs[0].NewBatch().(*batch[T]), limit: seat.env.BatchSize, clock: seat.env.Clock, timing: s.eventTime,
		stream: s.Unbounded, future: MinTime, keepLetters: seat.deadLetters != nil, letterCoders: seat.letterCoders,
	}
}

// run reads until the split or ctx ends. It calls delivered after each delivery, and returns an
// error only for a reader that failed to close when ctx ended.
func (r *splitReader[S, P, T]) run(ctx context.Context, from P, watermark Time, delivered func()) error {
	var reader Reader[P, T]
	release := func() error {
		open := reader
		if reader = nil; open == nil {
			return nil
		}
		return protect(open.Close)
	}
	for backoff, wasCaughtUp := r.backoff, false; ; {
		var d *delivery[P, T]
		select {
		case d = <-r.spare:
		case <-ctx.Done():
		}
		if ctx.Err() != nil {
			return release()
		}
		d.watermark = watermark
		d.err = protect(func() (err error) {
			if reader == nil {
				if reader, err = r.open(ctx, from); err != nil {
					return err
				}
			}
			return r.fill(ctx, reader, d, wasCaughtUp)
		})
		if ctx.Err() != nil {
			continue
		}
		if d.ended || d.err != nil {
			d.err = errors.Join(d.err, release())
		}
		if d.err != nil {
			if d.err = backoff.Wait(ctx, d.err); d.err == nil || ctx.Err() != nil {
				// A new reader goes on from the last position, so what this one had fetched comes again.
				r.recycle(d)
				continue
			}
		}
		from, watermark, wasCaughtUp, backoff = d.position, d.watermark, d.caughtUp, r.backoff
		last := d.ended || d.err != nil
		r.ready <- d
		delivered()
		if last {
			return nil
		}
	}
}

func (r *splitReader[S, P, T]) open(ctx context.Context, from P) (Reader[P, T], error) {
	reader, err := r.spec.Open(ctx, r.split, from)
	if err != nil {
		return nil, err
	}
	if reader == nil {
		return nil, errors.New("the Source's Open returned neither a reader nor an error")
	}
	return reader, nil
}

// fill reads until there is news, so that polling a quiet split disturbs nobody.
func (r *splitReader[S, P, T]) fill(ctx context.Context, reader Reader[P, T], d *delivery[P, T], wasCaughtUp bool) error {
	for watermark := d.watermark; ; d.caughtUp = false {
		err := reader.Read(ctx, &d.Fetch)
		if d.ended = err == io.EOF; err != nil && !d.ended { //nolint:errorlint // A wrapped EOF is a failure, such as a file cut short.
			return err
		}
		if d.ended || !d.empty() || d.watermark != watermark || !d.caughtUp || !wasCaughtUp {
			d.position = reader.Position()
			return nil
		}
		select {
		case <-time.After(pollPause):
		case <-ctx.Done():
			return nil
		}
	}
}

func (r *splitReader[S, P, T]) recycle(d *delivery[P, T]) {
	d.rows.Reset()
	d.letters, d.futures, d.caughtUp, d.ended = nil, 0, false, false
	r.spare <- d
}
