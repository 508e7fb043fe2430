package sdk

import (
	"context"
	"errors"
	"slices"
	"sync"
	"time"

	"github.com/penstock-go/penstock/sdk/driver"
)

const (
	// maxLead is how many deliveries a split may run ahead of the slowest one.
	maxLead = 8
	// stallAfter is how long a split that has a backlog and delivers nothing keeps others waiting.
	stallAfter = 100 * time.Millisecond
	// forgetAfter is how long a split that has ended is remembered once Splits no longer lists it.
	forgetAfter = time.Hour
)

// streamSplit is a split of an unbounded source, as far as its deliveries have been taken.
type streamSplit[S, P, T any] struct {
	// id is the canonical encoding of split.
	id        string
	split     S
	position  P
	watermark Time
	// started says that a delivery has been taken.
	started, ended bool
	// reader and seat are set while the split is open.
	reader *splitReader[S, P, T]
	seat   *streamSeat[S, P, T]

	// taking says that a delivery is off the queue and not yet emitted.
	caughtUp, taking bool
	// lastNews is by the run's clock, and lastTaken by the machine's.
	lastNews, lastTaken time.Time
	// trail holds the watermarks of the last maxLead deliveries, oldest at trailAt.
	trail   [maxLead]Time
	trailAt int

	// lastListed is by the run's clock, and at least the start of the run.
	lastListed time.Time

	unsaved, uncommitted bool
}

func (s *streamSplit[S, P, T]) hasDelivery() bool {
	return s.taking || s.reader != nil && len(s.reader.ready) > 0
}

// stream is what the operators of an unbounded source share: its splits and its watermark.
type stream[S, P, T any] struct {
	spec  *readSpec[S, P, T]
	envs  []*driver.Env
	clock Clock
	// share is nil if the stream reads all splits.
	share *driver.Share
	seats []*streamSeat[S, P, T]

	reading context.Context
	cancel  context.CancelFunc
	start   sync.Once
	group   sync.WaitGroup

	mu     sync.Mutex
	known  map[string]*streamSplit[S, P, T]
	listed bool
	// hasRun says that a share has once had a position for each of its splits.
	hasRun bool
	// listing and listedAt are those of the Standing.
	listing  uint64
	listedAt Time
	// unsaved are the splits that have changed or been forgotten since the last save, if the run is durable.
	unsaved   []*streamSplit[S, P, T]
	lastSweep time.Time
	// Each split that has not ended is in open or in unopened.
	open, unopened []*streamSplit[S, P, T]
	watermark      Time
	// reached is the greatest watermark of any split.
	reached Time
	// While all splits are idle, the watermark has run on from idleFrom since idleSince.
	idleFrom  Time
	idleSince time.Time
	err       error
	closeErr  error
}

func newStream[S, P, T any](spec *readSpec[S, P, T], envs []*driver.Env) *stream[S, P, T] {
	return &stream[S, P, T]{
		spec: spec, envs: envs, clock: envs[0].Clock, share: envs[0].Share,
		known: map[string]*streamSplit[S, P, T]{}, watermark: MinTime, reached: MinTime,
	}
}

func (s *stream[S, P, T]) wakeAll() {
	for _, env := range s.envs {
		env.Wake()
	}
}

// begin is called by each operator once it has loaded its splits. The last one starts the reading.
func (s *stream[S, P, T]) begin(seat *streamSeat[S, P, T]) {
	s.start.Do(func() { s.reading, s.cancel = context.WithCancel(seat.ctx.Context) })
	s.mu.Lock()
	defer s.mu.Unlock()
	seat.opened = true
	if s.reading.Err() == nil && !slices.ContainsFunc(s.seats, func(other *streamSeat[S, P, T]) bool { return !other.opened }) {
		s.group.Go(s.discover)
	}
}

func (s *stream[S, P, T]) stop() error {
	s.mu.Lock()
	s.cancel()
	s.mu.Unlock()
	s.group.Wait()
	s.mu.Lock()
	defer s.mu.Unlock()
	err := s.closeErr
	s.closeErr = nil
	return err
}

func (s *stream[S, P, T]) discover() {
	for {
		began := TimeOf(s.clock.Now())
		found, err := s.list(s.reading)
		s.mu.Lock()
		var added bool
		if err == nil {
			added, err = s.addListed(found)
			s.listedAt = began
		}
		news := added || !s.listed
		if s.reading.Err() == nil {
			if s.err, s.listed = err, err == nil; s.listed {
				s.forgetUnlisted()
			}
			s.openSplits()
		}
		s.mu.Unlock()
		if news || err != nil {
			s.wakeAll()
		}
		if err != nil || s.spec.Rediscover <= 0 {
			return
		}
		select {
		case <-time.After(s.spec.Rediscover):
		case <-s.reading.Done():
			return
		}
	}
}

func (s *stream[S, P, T]) list(ctx context.Context) (found []S, _ error) {
	err := s.seats[0].ctx.retry(ctx, func() (err error) {
		found, err = s.spec.Splits(ctx)
		return err
	})
	return found, err
}

// addListed reports whether any of the splits is new and in the share. It needs mu.
func (s *stream[S, P, T]) addListed(found []S) (added bool, _ error) {
	s.listing = 0
	for i := range found {
		id, err := s.spec.splits.AppendCanonical(nil, &found[i])
		if err != nil {
			return added, err
		}
		owned, hash, err := s.owns(found[i])
		if err != nil {
			return added, err
		}
		s.listing += hash
		if known := s.known[string(id)]; known != nil {
			known.lastListed = s.clock.Now()
		} else if owned {
			s.addSplit(id, &found[i])
			added = true
		}
	}
	return added, nil
}

// addSplit needs mu.
func (s *stream[S, P, T]) addSplit(id []byte, split *S) *streamSplit[S, P, T] {
	state := &streamSplit[S, P, T]{id: string(id), split: *split, watermark: MinTime, lastListed: s.clock.Now()}
	for i := range state.trail {
		state.trail[i] = MinTime
	}
	s.known[state.id] = state
	s.unopened = append(s.unopened, state)
	return state
}

// forgetUnlisted keeps a stream of files from remembering every one. It needs mu.
func (s *stream[S, P, T]) forgetUnlisted() {
	now := s.clock.Now()
	if now.Sub(s.lastSweep) < forgetAfter/60 {
		return
	}
	s.lastSweep = now
	for id, split := range s.known {
		if split.ended && now.Sub(split.lastListed) > forgetAfter {
			delete(s.known, id)
			s.changed(split)
		}
	}
}

// changed needs mu.
func (s *stream[S, P, T]) changed(split *streamSplit[S, P, T]) {
	if s.envs[0].Durable && !split.unsaved {
		split.unsaved, s.unsaved = true, append(s.unsaved, split)
	}
}

// openSplits gives unopened splits to the operators that have fewest. It needs mu.
func (s *stream[S, P, T]) openSplits() {
	maxOpen := s.spec.MaxOpen
	if s.share != nil && maxOpen > 0 {
		maxOpen = max(maxOpen/int(s.share.Of), 1)
	}
	for len(s.unopened) > 0 && (maxOpen <= 0 || len(s.open) < maxOpen) && s.reading.Err() == nil {
		split := s.unopened[0]
		s.unopened = s.unopened[1:]
		seat := slices.MinFunc(s.seats, func(a, b *streamSeat[S, P, T]) int { return len(a.splits) - len(b.splits) })
		reader := newSplitReader(s.spec, split.split, seat.ctx)
		split.seat, split.reader, split.lastNews, split.lastTaken = seat, reader, s.clock.Now(), time.Now()
		s.open, seat.splits = append(s.open, split), append(seat.splits, split)
		position, watermark := split.position, split.watermark
		s.group.Go(func() {
			if err := reader.run(s.reading, position, watermark, seat.ctx.env.Wake); err != nil {
				s.mu.Lock()
				defer s.mu.Unlock()
				s.closeErr = errors.Join(s.closeErr, err)
			}
		})
	}
}

// endSplit needs mu.
func (s *stream[S, P, T]) endSplit(split *streamSplit[S, P, T]) {
	this := func(other *streamSplit[S, P, T]) bool { return other == split }
	s.open, split.seat.splits = slices.DeleteFunc(s.open, this), slices.DeleteFunc(split.seat.splits, this)
	split.ended, split.reader, split.seat = true, nil, nil
	s.openSplits()
}

// advance returns the watermark, brought up to date. It needs mu.
func (s *stream[S, P, T]) advance() Time {
	now := s.clock.Now()
	switch {
	case !s.listed:
	case len(s.open)+len(s.unopened) == 0 && s.spec.Rediscover <= 0:
		s.watermark = driver.Done
	case s.spec.byArrival():
		s.watermark = max(s.watermark, TimeOf(now))
	case s.share == nil || s.seats[0].ctx.step.Idleness == nil:
		s.watermark = max(s.watermark, s.eventWatermark(now))
	}
	return s.watermark
}

func (s *stream[S, P, T]) idle(split *streamSplit[S, P, T], now time.Time) bool {
	// Every split of a finite stream ends. A share cannot see the other shares' watermarks, and so waits for that.
	if s.share != nil && s.share.Of > 1 && s.seats[0].ctx.step.Needs.Finite {
		return false
	}
	return split.caughtUp && !split.hasDelivery() && s.spec.idleAfter >= 0 && now.Sub(split.lastNews) >= s.spec.idleAfter
}

// slowest returns the least watermark of the splits that are not idle, or Done.
func (s *stream[S, P, T]) slowest(now time.Time) Time {
	slowest := driver.Done
	for _, split := range s.unopened {
		if slowest = min(slowest, split.watermark); slowest == MinTime {
			break
		}
	}
	for _, split := range s.open {
		if !s.idle(split, now) {
			slowest = min(slowest, split.watermark)
		}
	}
	return slowest
}

func (s *stream[S, P, T]) eventWatermark(now time.Time) Time {
	if slowest := s.slowest(now); slowest < driver.Done {
		s.idleSince = time.Time{}
		return slowest
	}
	if s.idleSince.IsZero() {
		s.idleFrom, s.idleSince = max(s.watermark, s.reached), now
	}
	return s.spec.idleness.Watermark(s.idleFrom, now.Sub(s.idleSince), now)
}

func (s *stream[S, P, T]) backlog() Time {
	if s.spec.byArrival() {
		return driver.Done
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	slowest := driver.Done
	for _, split := range s.open {
		if split.watermark < slowest && !split.caughtUp && (split.hasDelivery() || time.Since(split.lastTaken) < stallAfter) {
			slowest = split.watermark
		}
	}
	return slowest
}
