package sdk

import (
	"context"
	"errors"
	"fmt"
	"io"
	"time"

	"github.com/penstock-go/penstock/internal/engine/eventtime"
	"github.com/penstock-go/penstock/sdk/driver"
)

// Fetch takes what one call of [Reader.Read] finds. It is valid only during that call.
type Fetch[T any] struct {
	rows    batch[T]
	letters []DeadLetter
	limit   int
	clock   Clock
	timing  eventTime[T]
	// volatile is that of [driver.Env].
	volatile bool

	// The rest is for streams, but for watermark, which then stays at MinTime.
	stream bool
	frontier
	// disorder is in milliseconds. With lookahead the watermark goes by frontier.ahead, and otherwise by frontier.leaps.
	disorder  Time
	lookahead bool
	// anyFuture lifts MaxFuture.
	anyFuture bool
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
	case f.isFuture(t):
		f.futures++
		if f.keepLetters {
			cause := fmt.Sprintf("the event time %v is more than %v ahead of the clock", t, MaxFuture)
			f.letters = append(f.letters, DeadLetter{Record: letterRecord(f.letterCoders, v), Cause: cause})
			return
		}
	case f.timing.of != nil:
		due = max(due, f.opening(t))
		f.observe(t)
	default:
		due = max(due, f.opening(t))
	}
	rows := &f.rows
	rows.stamps.Times = append(pad(rows.stamps.Times, len(rows.values), untimed), driver.Times{Event: t, Due: due})
	rows.values = append(rows.values, v)
}

// opening returns the watermark that the split's first records would give, if they were believed already.
func (f *Fetch[T]) opening(t Time) Time { return f.leaps.Opening(t, f.reach()) - f.disorder }

func (f *Fetch[T]) reach() Time { return eventtime.MaxStep + f.disorder }

func (f *Fetch[T]) observe(t Time) {
	if f.lookahead {
		f.follow(f.ahead.Observe(t), f.disorder)
	} else {
		f.follow(f.leaps.Observe(t, f.reach()), f.disorder)
	}
}

func (f *Fetch[T]) isFuture(t Time) bool { return t > f.future && !f.anyFuture && t > f.renewFuture() }

func (f *Fetch[T]) renewFuture() Time {
	f.future = TimeOf(f.clock.Now().Add(MaxFuture))
	return f.future
}

// Reject reports a record that cannot be read, and where it is, such as "events.csv:12". If the step
// has dead letters it goes there and Reject returns nil. Otherwise, or if cause is [Transient], Read returns
// the error that Reject does.
func (f *Fetch[T]) Reject(record, place string, cause error) error {
	if !f.keepLetters || driver.IsTransient(cause) {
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

// Observe is [Fetch.Advance] for a reader that knows only the times of its records. It moves the watermark as
// [EventTime] would after a record of time t. A split must give the same disorder each time.
func (f *Fetch[T]) Observe(t Time, disorder time.Duration) {
	t = clampTime(t)
	if f.stream && f.timing.of == nil && !f.isFuture(t) {
		f.disorder = Time(disorder.Milliseconds())
		f.observe(t)
	}
}

// CaughtUp says that the split has no backlog beyond this fetch. Only such a split can be idle.
// After an empty fetch that has caught up, Read is called again after a short pause.
func (f *Fetch[T]) CaughtUp() { f.caughtUp = true }

// Full reports that Read should return. A fetch takes more if it must.
func (f *Fetch[T]) Full() bool { return len(f.rows.values)+len(f.letters) >= f.limit }

// Clock returns the run's clock.
func (f *Fetch[T]) Clock() Clock { return f.clock }

// Volatile reports that the run is all in this process and will not be resumed, so a reader can spare work that serves only a later one.
func (f *Fetch[T]) Volatile() bool { return f.volatile }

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
	// disorder and pacer, which may be nil, are for streams.
	disorder Time
	pacer    *pacer
	// quietSince is when the split, or the stream before a new split, last had nothing more to give.
	quietSince time.Time
	hadRows    bool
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
		frontier: newFrontier(), lookahead: s.lossless && s.Pace == 0, anyFuture: s.lossless, volatile: seat.env.Volatile,
		stream: s.Unbounded, future: MinTime, keepLetters: seat.deadLetters != nil, letterCoders: seat.letterCoders,
	}
}

// run reads until the split or ctx ends. It calls delivered after each delivery, and returns an
// error only for a reader that failed to close when ctx ended.
func (r *splitReader[S, P, T]) run(ctx context.Context, from P, frontier frontier, delivered func()) error {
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
		d.frontier, d.disorder = frontier, r.disorder
		d.leaps.SetClock(TimeOf(d.clock.Now()))
		d.err = protect(func() (err error) {
			if reader == nil {
				if reader, err = r.spec.open(ctx, r.split, from); err != nil {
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
		from, frontier, r.disorder, wasCaughtUp, backoff = d.position, d.frontier, d.disorder, d.caughtUp, r.backoff
		last := d.ended || d.err != nil
		r.ready <- d
		delivered()
		if last {
			return nil
		}
	}
}

func (s *readSpec[S, P, T]) open(ctx context.Context, split S, from P) (Reader[P, T], error) {
	reader, err := s.Open(ctx, split, from)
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
	if wasCaughtUp {
		r.quietSince = d.clock.Now()
	}
	for watermark := d.watermark; ; d.caughtUp = false {
		err := r.read(ctx, reader, &d.Fetch)
		if d.ended = err == io.EOF; err != nil && !d.ended { //nolint:errorlint // A wrapped EOF is a failure, such as a file cut short.
			return err
		}
		if d.ended || !d.empty() || d.watermark != watermark || !d.caughtUp || !wasCaughtUp {
			d.position = reader.Position()
			// A split that ends without a row says nothing about the time.
			r.hadRows = r.hadRows || d.rows.Len() > 0
			if r.hadRows || !d.ended {
				d.rest(r.quietSince)
			}
			r.quietSince = time.Time{}
			return nil
		}
		select {
		case <-time.After(pollPause):
		case <-ctx.Done():
			return nil
		}
	}
}

func (r *splitReader[S, P, T]) read(ctx context.Context, reader Reader[P, T], fetch *Fetch[T]) error {
	if r.pacer == nil {
		return reader.Read(ctx, fetch)
	}
	due, err := r.pacer.wait(ctx, fetch.limit)
	if err != nil {
		return err
	}
	defer func(limit int) {
		fetch.limit = limit
		r.pacer.taken.Add(int64(len(fetch.rows.values) + len(fetch.letters) - due))
	}(fetch.limit)
	fetch.limit = due
	return reader.Read(ctx, fetch)
}

// rest lets the clock confirm a leap, at the end of a delivery. quietSince is zero if the delivery was not waited for.
func (d *delivery[P, T]) rest(quietSince time.Time) {
	now, quietFor := TimeOf(d.clock.Now()), Time(0)
	if !quietSince.IsZero() {
		quietFor = now - TimeOf(quietSince)
	}
	d.follow(d.leaps.Rest(now, quietFor, d.reach(), d.caughtUp || d.ended), d.disorder)
}

func (r *splitReader[S, P, T]) recycle(d *delivery[P, T]) {
	d.rows.Reset()
	d.letters, d.futures, d.caughtUp, d.ended = nil, 0, false, false
	r.spare <- d
}
