package lower

import (
	"context"
	"encoding/binary"
	"errors"
	"time"

	"github.com/apache/beam/sdks/v2/go/pkg/beam"
	"github.com/apache/beam/sdks/v2/go/pkg/beam/core/sdf"

	"github.com/penstock-go/penstock/sdk/driver"
)

// A share is the splits of a stream that one task reads. A poll is one call of its DoFn, which reads for a short while. After
// each poll the engine gets the share's output, its watermark and a chance to checkpoint.
const (
	// quietBundle is how long a bundle lasts whose shares keep up with their input. Not every engine keeps
	// to a delay between polls, so the waiting is done here.
	quietBundle = 100 * time.Millisecond
	// busyBundle is the time that the polls of a bundle share if they have a backlog, and leastPoll the least that each gets.
	busyBundle, leastPoll = 400 * time.Millisecond, 20 * time.Millisecond
	// busyBytes bounds the output of all those polls together.
	busyBytes = 32 << 20
	// lull is the silence after which a share that was delivering is taken to have caught up.
	lull = 10 * time.Millisecond
)

// beyondData is later than any window or timer. A watermark that starts there can gain a second with each poll for over a century.
const beyondData = driver.MaxTime - 1<<46

// readFn reads one share of a stream, as a splittable DoFn that never splits. Its restriction is empty at first, and
// then the number of messages that it has sent to each of its gates, as a big-endian uint64, and the source's entries.
type readFn struct {
	stageFn
	// began is when the bundle's first poll did.
	began time.Time
	// now is about this bundle, and last about the one before.
	now, last struct {
		polls   int
		backlog bool
	}
}

func (*readFn) CreateInitialRestriction(int64, []byte) []byte        { return []byte{} }
func (*readFn) SplitRestriction(_ int64, _, saved []byte) [][]byte   { return [][]byte{saved} }
func (*readFn) RestrictionSize(_ int64, _, _ []byte) float64         { return 1 }
func (*readFn) CreateTracker(saved []byte) *pollTracker              { return &pollTracker{saved: saved} }
func (*readFn) WatermarkEstimatorState(e *watermarkNote) int64       { return e.Load() }
func (*readFn) CreateWatermarkEstimator(millis int64) *watermarkNote { return newWatermarkNote(millis) }

func (*readFn) InitialWatermarkEstimatorState(_ beam.EventTime, _ []byte, _ int64, _ []byte) int64 {
	return int64(driver.MinTime)
}

func (f *readFn) ProcessElement(ctx context.Context, note *watermarkNote, tracker *pollTracker, key int64, element []byte, emit emitter) (sdf.ProcessContinuation, error) {
	next := sdf.StopProcessing()
	err := f.call(ctx, nil, emit, func(t *task) error {
		a, err := decodeAssignment(key, element)
		if err == nil {
			err = a.check(t.job)
		}
		if err != nil {
			return t.root.Wrap(err)
		}
		rest, watermark, err := f.poll(ctx, t, a, tracker.saved, driver.Time(note.Load()))
		tracker.end(rest)
		if rest != nil {
			note.Store(int64(watermark))
			next = sdf.ResumeProcessingIn(0)
		}
		return err
	})
	return next, err
}

func (f *readFn) FinishBundle(ctx context.Context, emit emitter) error {
	f.last = f.now
	f.now.polls, f.now.backlog = 0, false
	return f.finish(ctx, emit, nil)
}

// poll reads a share once. It returns the restriction of the next poll, or nil if the share has ended, and the watermark for the engine.
func (f *readFn) poll(ctx context.Context, t *task, a *assignment, saved []byte, held driver.Time) (rest []byte, _ driver.Time, _ error) {
	r, sent, err := t.resumeShare(a, saved)
	if err != nil {
		return nil, 0, err
	}
	// The engine has come back with the saved position. Where it never goes back, the rows before that are safe.
	if !t.commitsWait() {
		if err := t.commitNowAndThen(r); err != nil {
			return nil, 0, err
		}
	}
	if t.relay != nil {
		t.relay.start(r, a.ownGates(t.root), sent, held)
	}
	watermark, read, err := f.read(t, r)
	if err == nil {
		err = t.flush()
	}
	if err != nil {
		return nil, 0, err
	}
	ended := watermark == driver.Done && (!read || !t.root.Needs.Acknowledgement)
	watermark = min(watermark, driver.MaxTime)
	r.polls++
	switch {
	case t.relay != nil:
		// From now on the gate holds the watermark. This one keeps moving, since Prism runs a step only then.
		watermark = min(max(held, beyondData).Add(time.Second), driver.MaxTime)
		t.relay.report(a, ended)
	case !ended:
		t.heartbeat(watermark, int(a.Index), int(a.Shares), r.polls)
		if t.job.NeedsRests {
			watermark = max(held, r.pace.next(watermark, time.Now().UnixMilli()))
		}
	}
	if ended {
		return nil, 0, errors.Join(t.commit(r), t.release(ctx, int(a.Index)))
	}
	if t.commitsWait() {
		if err := t.commitNowAndThen(r); err != nil {
			return nil, 0, err
		}
	}
	rest, _ = binary.Append(nil, binary.BigEndian, sent) // it has a fixed size
	if rest, err = appendAllEntries(rest, r.Operator); err != nil {
		return nil, 0, err
	}
	t.park(ctx, int(a.Index), rest)
	return rest, watermark, nil
}

// commitNowAndThen spares the source's server a call for each split in each turn.
func (t *task) commitNowAndThen(r *rootOperator) error {
	if time.Since(r.committed) < time.Second {
		return nil
	}
	r.committed = time.Now()
	return t.commit(r)
}

// resumeShare returns the operator of a share, and the number of messages that each of its gates has been sent.
func (t *task) resumeShare(a *assignment, saved []byte) (r *rootOperator, sent []uint64, err error) {
	entries, sent := a.entries, make([]uint64, len(a.ownGates(t.root)))
	if len(saved) > 0 {
		n, err := binary.Decode(saved, binary.BigEndian, sent)
		if err != nil {
			return nil, nil, t.root.Wrap(errDamagedState)
		}
		entries = saved[n:]
	}
	if r, err = t.resume(int(a.Index), saved); r != nil || err != nil {
		return r, sent, err
	}
	r = t.newSource(int(a.Index), &driver.Share{First: a.First, End: a.End, Of: a.Shares / int64(len(sent))})
	if err := eachLiveEntry(t.root, [][]byte{entries}, r.Operator.(driver.Stateful).Load); err != nil {
		return nil, nil, err
	}
	return r, sent, r.open()
}

// read returns the source's watermark at the end of a poll, and whether it had anything.
func (f *readFn) read(t *task, r *rootOperator) (watermark driver.Time, readAny bool, _ error) {
	began, sentBefore := time.Now(), t.bundle.sent
	f.now.polls++
	if f.now.polls == 1 {
		f.began = began
	}
	polls := max(f.now.polls, f.last.polls)
	end, waitUntil := began.Add(max(busyBundle/time.Duration(polls), leastPoll)), f.began.Add(quietBundle)
	if f.last.backlog {
		waitUntil = began // A quiet share must not keep a busy one of the same task waiting.
	}
	if r.polls == 0 {
		waitUntil = began.Add(quietBundle) // Its readers have only just started.
	}
	for rows := 0; ; {
		if t.root.Needs.Spread && t.throttle().holds(r, time.Now()) {
			time.Sleep(time.Until(began.Add(quietBundle)))
			watermark, err := r.Advance(driver.Done)
			return watermark, readAny, err
		}
		watermark, read, err := r.pull()
		readAny = readAny || read
		if err != nil || watermark == driver.Done {
			return watermark, readAny, err
		}
		now := time.Now()
		if read {
			rows++
		}
		if now.After(end) || t.bundle.sent-sentBefore >= busyBytes/int64(polls) {
			f.now.backlog = f.now.backlog || rows > 1
			return watermark, readAny, r.env.Context.Err()
		}
		if read {
			continue
		}
		wait := waitUntil.Sub(now)
		if readAny && r.hasBacklog() {
			wait = max(wait, lull)
		}
		if !r.await(wait) {
			return watermark, readAny, r.env.Context.Err()
		}
	}
}

// hasBacklog reports whether a source has a split that is not known to have caught up.
func (r *rootOperator) hasBacklog() bool {
	splits, _ := r.Operator.(driver.Splitter).Splits(1)
	return len(splits) > 0 && !splits[0].CaughtUp
}

// await reports whether a source's readers have news within some time.
func (r *rootOperator) await(wait time.Duration) bool {
	if wait <= 0 {
		return false
	}
	select {
	case <-r.woken:
		return true
	case <-time.After(wait):
	case <-r.env.Context.Done():
	}
	return false
}

// heartbeat sends an empty element to key groups downstream that may have processing-time timers or want to hear
// of progress. The engines' own processing-time timers hang a job that also has event-time timers, or that ends.
// Each share serves its own part of the groups. With each poll it also serves one other part, whose share may have ended.
func (t *task) heartbeat(watermark driver.Time, share, shares, poll int) {
	for i, to := range t.exits {
		if !to.heartbeat {
			continue
		}
		for group := range t.job.groups(to.step) {
			if part := group % shares; part == share || part == poll%shares {
				t.send(beam.EventTime(watermark), address(i, group), []byte{})
			}
		}
	}
}
