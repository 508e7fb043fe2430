package source

import (
	"context"
	"fmt"
	"slices"
	"time"

	"github.com/penstock-go/penstock/internal/engine/batch"
	"github.com/penstock-go/penstock/internal/engine/eventtime"
	"github.com/penstock-go/penstock/internal/engine/mem"
	"github.com/penstock-go/penstock/internal/engine/op"
	"github.com/penstock-go/penstock/sdk/driver"
)

// Fetch takes what one call of a reader finds. Its exported methods are those of sdk.Fetch, which is a conversion of it.
type Fetch struct {
	spec    *spec
	ctx     *op.Context
	rows    *batch.Batch
	values  *mem.Slice
	letters []op.DeadLetter
	limit   int
	clock   driver.Clock

	// The rest is for streams, but for watermark, which then stays at MinTime.
	stream bool
	frontier
	// disorder is in milliseconds. With lookahead the watermark goes by frontier.ahead, and otherwise by frontier.leaps.
	disorder  driver.Time
	lookahead bool
	// anyFuture lifts MaxFuture.
	anyFuture bool
	future    driver.Time
	futures   int
	caughtUp  bool

	keepLetters bool
}

func (s *spec) newFetch(ctx *op.Context) Fetch {
	rows := batch.New(s.records)
	return Fetch{
		spec: s, ctx: ctx, rows: rows, values: rows.Slice(), limit: ctx.Env().BatchSize, clock: ctx.Env().Clock,
		frontier: newFrontier(), lookahead: s.lossless && s.Pace == 0, anyFuture: s.lossless,
		stream: s.Unbounded, future: driver.MinTime, keepLetters: ctx.HasDeadLetters(),
	}
}

// Slice points at the []T to which typed code appends its records.
func (f *Fetch) Slice() mem.Pointer { return mem.Pointer(f.values) }

// Rows returns the records so far. A reader that has no type for them adds more there, and leaves the stamps alone.
// It may give all of a fetch's records as columns.
func (f *Fetch) Rows() *batch.Batch { return f.rows }

// StampLast gives the record that has just been added its event time, unless the option [EventTime] is to. It may take the record off again.
func (f *Fetch) StampLast(t driver.Time) {
	if f.spec.eventTime != nil {
		return
	}
	t, last := batch.ClampTime(t), f.rows.Len()-1
	due := max(t, f.watermark)
	switch {
	case !f.stream:
	case !f.isFuture(t):
		due = max(due, f.opening(t))
	case f.rejectFuture(last, t):
		f.rows.Truncate(last)
		return
	}
	stamps := f.rows.Stamps()
	stamps.Times = append(batch.Pad(stamps.Times, last, batch.Untimed), driver.Times{Event: t, Due: due})
}

// fill calls a reader once.
func (f *Fetch) fill(ctx context.Context, reader *Reader) error {
	err := reader.Read(ctx, f)
	f.stampByRecord()
	return err
}

// stampByRecord applies the option [EventTime] to the records that have no time yet. Doing that after the read, in two
// tight loops, is much quicker than for each record as it comes.
func (f *Fetch) stampByRecord() {
	if f.spec.eventTime == nil {
		return
	}
	stamps, n, of := f.rows.Stamps(), f.rows.Len(), f.spec.eventTime
	first := len(stamps.Times)
	times := slices.Grow(stamps.Times, n-first)[:n]
	if columns := f.rows.Columns(); first > 0 || columns == nil || of.OfColumns == nil || !of.OfColumns(times, columns) {
		of.Each(times[first:], f.rows.Values().Range(first, n))
	}
	kept := first
	for row := first; row < len(times); row++ {
		if kept == row {
			row += f.stampCalm(times[row:])
			kept = row
			if row == len(times) {
				break
			}
		}
		t := times[row].Event
		due := max(t, f.watermark)
		switch {
		case !f.stream:
		case !f.isFuture(t):
			due = max(due, f.opening(t))
			f.observe(t)
		case f.rejectFuture(row, t):
			continue
		}
		if kept < row {
			records := f.rows.Values()
			f.spec.records.Layout().Copy(records.At(kept), records.At(row))
		}
		times[kept] = driver.Times{Event: t, Due: due}
		kept++
	}
	stamps.Times = times[:kept]
	if kept < n {
		f.rows.Truncate(kept)
	}
}

// stampCalm sets the due times of the first records of a live stream, as long as each is near the newest so far and
// not ahead of the clock. That is nearly always all of them. It returns their number.
func (f *Fetch) stampCalm(times []driver.Times) int {
	if !f.stream || f.lookahead || !f.leaps.Calm() {
		return 0
	}
	newest, watermark, reach, n := f.leaps.Newest, f.watermark, f.reach(), 0
	for ; n < len(times) && times[n].Event <= min(f.future, newest+reach); n++ {
		t := times[n].Event
		times[n].Due = max(t, watermark)
		newest, watermark = max(newest, t), max(watermark, t-f.disorder)
	}
	f.leaps.Newest, f.watermark = newest, watermark
	return n
}

// rejectFuture counts a record that is dated too far ahead, and reports whether it has become a dead letter.
func (f *Fetch) rejectFuture(row int, t driver.Time) bool {
	f.futures++
	if f.keepLetters {
		cause := fmt.Sprintf("the event time %v is more than %v ahead of the clock", t, MaxFuture)
		f.letters = append(f.letters, op.DeadLetter{Record: f.ctx.LetterRecord(f.spec.records.Go(), f.rows.Values().At(row)), Cause: cause})
	}
	return f.keepLetters
}

// opening returns the watermark that the split's first records would give, if they were believed already.
func (f *Fetch) opening(t driver.Time) driver.Time { return f.leaps.Opening(t, f.reach()) - f.disorder }

func (f *Fetch) reach() driver.Time { return eventtime.MaxStep + f.disorder }

func (f *Fetch) observe(t driver.Time) {
	if f.lookahead {
		f.follow(f.ahead.Observe(t), f.disorder)
	} else {
		f.follow(f.leaps.Observe(t, f.reach()), f.disorder)
	}
}

func (f *Fetch) isFuture(t driver.Time) bool { return t > f.future && f.isStillFuture(t) }

// isStillFuture looks at the clock, which is needed only for a time beyond what it allowed last.
func (f *Fetch) isStillFuture(t driver.Time) bool {
	if f.anyFuture {
		f.future = driver.MaxTime
	} else {
		f.future = driver.TimeOf(f.clock.Now().Add(MaxFuture))
	}
	return t > f.future
}

// Reject makes a dead letter of a record that cannot be read, or returns the error for the reader to return.
func (f *Fetch) Reject(record, place string, cause error) error {
	if !f.keepLetters || driver.IsTransient(cause) {
		return fmt.Errorf("%s: %w", place, cause)
	}
	f.letters = append(f.letters, op.DeadLetter{Record: record, Cause: cause.Error(), Place: place})
	return nil
}

// Advance moves the split's watermark in a Timed stream.
func (f *Fetch) Advance(t driver.Time) {
	if f.stream && f.spec.eventTime == nil {
		f.watermark = max(f.watermark, batch.ClampTime(t))
	}
}

// Observe moves the watermark of a Timed stream as [EventTime] would after a record of time t.
func (f *Fetch) Observe(t driver.Time, disorder time.Duration) {
	t = batch.ClampTime(t)
	if f.stream && f.spec.eventTime == nil && !f.isFuture(t) {
		f.disorder = driver.Time(disorder.Milliseconds())
		f.observe(t)
	}
}

// CaughtUp says that the split has no backlog beyond this fetch.
func (f *Fetch) CaughtUp() { f.caughtUp = true }

// Full reports that the reader should return.
func (f *Fetch) Full() bool { return f.Room() <= 0 }

// Room returns how many more records would make the fetch full.
func (f *Fetch) Room() int { return f.limit - f.rows.Len() - len(f.letters) }

// Clock returns the run's clock.
func (f *Fetch) Clock() driver.Clock { return f.clock }

// Volatile reports that the run is all in this process and will not be resumed, so a reader can spare work that serves only a later one.
func (f *Fetch) Volatile() bool { return f.ctx.Env().Volatile }

func (f *Fetch) empty() bool { return f.rows.Len()+len(f.letters) == 0 }

func (f *Fetch) reset() {
	f.rows.Reset()
	f.letters, f.futures, f.caughtUp = nil, 0, false
}

// emit passes the fetch on, with none of it due before floor.
func (f *Fetch) emit(ctx *op.Context, floor driver.Time) {
	stamps := f.rows.Stamps()
	if f.stream {
		stamps.Times = batch.Pad(stamps.Times, f.rows.Len(), batch.Untimed)
		for i := range stamps.Times {
			stamps.Times[i].Due = max(stamps.Times[i].Due, floor)
		}
	}
	batch.SquareUp(stamps, f.rows.Len())
	if f.futures > 0 {
		op.FutureRows.Cell(ctx).Add(int64(f.futures))
	}
	for _, letter := range f.letters {
		ctx.SendDeadLetter(letter)
	}
	ctx.Out().Forward(f.rows)
}
