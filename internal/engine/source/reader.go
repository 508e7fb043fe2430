package source

import (
	"context"
	"errors"
	"io"
	"time"

	"github.com/penstock-go/penstock/internal/engine/fault"
	"github.com/penstock-go/penstock/internal/engine/mem"
	"github.com/penstock-go/penstock/internal/engine/op"
	"github.com/penstock-go/penstock/internal/remote/backoff"
	"github.com/penstock-go/penstock/sdk/driver"
)

// delivery is a fetch on its way from a reader to an operator.
type delivery struct {
	Fetch
	position mem.Pointer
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
type splitReader struct {
	spec  *spec
	split mem.Pointer
	// backoff is as it is before the first failure.
	backoff driver.Backoff
	// disorder and pacer, which may be nil, are for streams.
	disorder driver.Time
	pacer    *pacer
	// quietSince is when the split, or the stream before a new split, last had nothing more to give.
	quietSince time.Time
	hadRows    bool
	// Deliveries go round: the reader takes one from spare and fills it, and the operator gives it back.
	ready, spare chan *delivery
}

func newSplitReader(spec *spec, split mem.Pointer, ctx *op.Context) *splitReader {
	r := &splitReader{
		spec: spec, split: split, backoff: driver.Backoff{Policy: ctx.Env().Retry, What: ctx.Node().Name},
		ready: make(chan *delivery, deliveriesPerSplit),
		spare: make(chan *delivery, deliveriesPerSplit),
	}
	for range deliveriesPerSplit {
		r.spare <- &delivery{Fetch: spec.newFetch(ctx)}
	}
	return r
}

// run reads until the split or ctx ends. It calls delivered after each delivery, and returns an
// error only for a reader that failed to close when ctx ended.
func (r *splitReader) run(ctx context.Context, from mem.Pointer, frontier frontier, delivered func()) error {
	var reader *Reader
	release := func() error {
		open := reader
		if open == nil {
			return nil
		}
		reader = nil
		return fault.Protect(open.Close)
	}
	for failures, wasCaughtUp := r.backoff, false; ; {
		var d *delivery
		select {
		case d = <-r.spare:
		case <-ctx.Done():
		}
		if ctx.Err() != nil {
			return release()
		}
		d.frontier, d.disorder = frontier, r.disorder
		d.leaps.SetClock(driver.TimeOf(d.clock.Now()))
		d.err = fault.Protect(func() (err error) {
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
			d.err = failures.Wait(ctx, d.err)
			if d.err == nil || ctx.Err() != nil {
				// A new reader goes on from the last position, so what this one had fetched comes again.
				r.recycle(d)
				continue
			}
		}
		from, frontier, r.disorder, wasCaughtUp, failures = d.position, d.frontier, d.disorder, d.caughtUp, r.backoff
		last := d.ended || d.err != nil
		r.ready <- d
		delivered()
		if last {
			return nil
		}
	}
}

func (s *spec) open(ctx context.Context, split mem.Pointer, from mem.Pointer) (*Reader, error) {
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
func (r *splitReader) fill(ctx context.Context, reader *Reader, d *delivery, wasCaughtUp bool) error {
	if wasCaughtUp {
		r.quietSince = d.clock.Now()
	}
	for watermark := d.watermark; ; d.caughtUp = false {
		err := r.read(ctx, reader, &d.Fetch)
		d.ended = err == io.EOF //nolint:errorlint // A wrapped EOF is a failure, such as a file cut short.
		if err != nil && !d.ended {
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
		if backoff.Sleep(ctx, pollPause) != nil {
			return nil //nolint:nilerr // The run has ended, and the reader has not failed.
		}
	}
}

func (r *splitReader) read(ctx context.Context, reader *Reader, fetch *Fetch) error {
	if r.pacer == nil {
		return fetch.fill(ctx, reader)
	}
	due, err := r.pacer.wait(ctx, fetch.limit)
	if err != nil {
		return err
	}
	defer func(limit int) {
		fetch.limit = limit
		r.pacer.taken.Add(int64(fetch.rows.Len() + len(fetch.letters) - due))
	}(fetch.limit)
	fetch.limit = due
	return fetch.fill(ctx, reader)
}

// rest lets the clock confirm a leap, at the end of a delivery. quietSince is zero if the delivery was not waited for.
func (d *delivery) rest(quietSince time.Time) {
	now, quietFor := driver.TimeOf(d.clock.Now()), driver.Time(0)
	if !quietSince.IsZero() {
		quietFor = now - driver.TimeOf(quietSince)
	}
	d.follow(d.leaps.Rest(now, quietFor, d.reach(), d.caughtUp || d.ended), d.disorder)
}

func (r *splitReader) recycle(d *delivery) {
	d.reset()
	d.ended = false
	r.spare <- d
}
