package source

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"sync"
	"time"

	"github.com/penstock-go/penstock/internal/engine/eventtime"
	"github.com/penstock-go/penstock/internal/engine/mem"
	"github.com/penstock-go/penstock/internal/remote/backoff"
	"github.com/penstock-go/penstock/sdk/driver"
)

const (
	// maxLead is how many deliveries a split may run ahead of the slowest one.
	maxLead = 8
	// stallAfter is how long a split that has a backlog and delivers nothing keeps others waiting.
	stallAfter = 100 * time.Millisecond
	// maxSamples ends the founding of a stream that always has a split open.
	maxSamples = 1024
	// forgetAfter is how long a split that has ended is remembered once Splits no longer lists it.
	forgetAfter = time.Hour
)

// streamSplit is a split of an unbounded source, as far as its deliveries have been taken.
type streamSplit struct {
	// id is the canonical encoding of split.
	id string
	// split and position are never changed where they lie, so other goroutines may hold them.
	split    mem.Pointer
	position mem.Pointer
	frontier
	// disorder is the declared one, unless a survey has found more.
	disorder driver.Time
	// last is the origin of the last record. Its Split is 0 until the split has been listed.
	last driver.Origin
	// started says that a delivery has been taken.
	started, ended bool
	// reader and subtask are set while the split is open.
	reader  *splitReader
	subtask *streamSubtask

	// taking says that a delivery is off the queue and not yet emitted.
	caughtUp, taking bool
	// lastNews is by the run's clock, and lastTaken by the machine's.
	lastNews, lastTaken time.Time
	// trail holds the watermarks of the last maxLead deliveries, oldest at trailAt.
	trail   [maxLead]driver.Time
	trailAt int

	// asked is the watermark when the latest listing began, and cleared when the latest that is complete did.
	// lastCaughtUp is by the run's clock.
	asked, cleared driver.Time
	lastCaughtUp   time.Time

	// lastListed is by the run's clock, and at least the start of the run.
	lastListed time.Time

	unsaved, uncommitted bool
}

func (s *streamSplit) hasDelivery() bool {
	return s.taking || s.reader != nil && len(s.reader.ready) > 0
}

// stream is what the operators of an unbounded source share: its splits and its watermark.
type stream struct {
	spec  *spec
	envs  []*driver.Env
	clock driver.Clock
	// share is nil if the stream reads all splits.
	share    *driver.Share
	subtasks []*streamSubtask

	reading context.Context
	cancel  context.CancelFunc
	start   sync.Once
	group   sync.WaitGroup

	mu     sync.Mutex
	known  map[string]*streamSplit
	listed bool
	// moreSplits says that the last listing gave ErrMoreSplits.
	moreSplits bool
	// hasRun says that a share has once had a position for each of its splits.
	hasRun bool
	// listing and listedAt are those of the Standing.
	listing  uint64
	listedAt driver.Time
	// unsaved are the splits that have changed or been forgotten since the last save, if the run is durable.
	unsaved   []*streamSplit
	lastSweep time.Time
	// Each split that has not ended is in open or in unopened, which starts with the one furthest behind.
	open, unopened []*streamSplit
	watermark      driver.Time
	// reached is the greatest watermark of any split.
	reached driver.Time
	// Until a stream whose splits come and go is founded, its first splits have no others to be compared with. Those that end
	// are kept as samples, and count together in the end.
	founded bool
	samples []eventtime.Sample
	// leaps is that of the splits that have ended. Each new split starts from it, so that a small file has neighbours too.
	leaps    eventtime.Leaps
	activity activity
	// noticed is when the stream last logged that it waits.
	noticed time.Time
	pacer   *pacer
	// While all splits are idle, the watermark has run on from idleFrom since idleSince.
	idleFrom  driver.Time
	idleSince time.Time
	err       error
	closeErr  error
}

func newStream(spec *spec, envs []*driver.Env) *stream {
	return &stream{
		spec: spec, envs: envs, clock: envs[0].Clock, share: envs[0].Share,
		known: map[string]*streamSplit{}, watermark: driver.MinTime, reached: driver.MinTime,
		leaps: eventtime.NewLeaps(), activity: activity{last: envs[0].Clock.Now()},
	}
}

func (s *stream) wakeAll() {
	for _, env := range s.envs {
		env.Wake()
	}
}

// begin is called by each operator once it has loaded its splits. The last one starts the reading.
func (s *stream) begin(subtask *streamSubtask) {
	s.start.Do(func() { s.reading, s.cancel = context.WithCancel(subtask.ctx.Context) })
	s.mu.Lock()
	defer s.mu.Unlock()
	subtask.opened = true
	if s.reading.Err() == nil && !slices.ContainsFunc(s.subtasks, func(other *streamSubtask) bool { return !other.opened }) {
		s.group.Go(s.discover)
	}
}

func (s *stream) stop() error {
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

func (s *stream) discover() {
	for {
		began := s.beginListing()
		added, err := s.list(s.reading)
		if err == nil && !s.listed {
			err = s.survey(s.reading)
		}
		s.mu.Lock()
		news := added || !s.listed
		if s.reading.Err() == nil {
			s.err, s.listed = err, err == nil
		}
		if s.listed {
			news = s.endListing(began) || news
			s.forgetUnlisted()
			slices.SortStableFunc(s.unopened, func(a, b *streamSplit) int { return cmp.Compare(a.watermark, b.watermark) })
			s.openSplits()
		}
		s.mu.Unlock()
		if news || err != nil {
			s.wakeAll()
		}
		if err != nil || s.spec.Rediscover <= 0 || backoff.Sleep(s.reading, s.spec.Rediscover) != nil {
			return
		}
	}
}

func (s *stream) beginListing() driver.Time {
	s.mu.Lock()
	defer s.mu.Unlock()
	for _, split := range s.open {
		split.asked = split.watermark
	}
	return driver.TimeOf(s.clock.Now())
}

// endListing reports whether the watermark may have waited for the listing. It needs mu.
func (s *stream) endListing(began driver.Time) (awaited bool) {
	s.listedAt = began
	for _, split := range s.open {
		awaited = awaited || split.cleared != split.asked
		split.cleared = split.asked
	}
	return awaited
}

// list adds the splits that the source lists, and reports whether any of them is new and in the share.
func (s *stream) list(ctx context.Context) (added bool, _ error) {
	var found mem.View
	err := s.subtasks[0].ctx.Retry(ctx, func() (err error) {
		found, err = s.spec.Splits(ctx)
		return err
	})
	more := errors.Is(err, ErrMoreSplits) && s.spec.Rediscover > 0
	if err != nil && !more {
		return false, err
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	s.listing, s.moreSplits = 0, more
	now := s.clock.Now()
	firstRank := s.firstRank(now)
	for i := range found.Len() {
		id, err := s.spec.splits.AppendCanonical(nil, found.At(i))
		if err != nil {
			return added, err
		}
		owned, hash, err := s.owns(found.At(i))
		if err != nil {
			return added, err
		}
		s.listing += hash
		split := s.known[string(id)]
		if split == nil && owned {
			split, added = s.addSplit(id, found.At(i)), true
		}
		if split == nil {
			continue
		}
		split.lastListed = now
		if split.last.Split == 0 {
			split.last.Split = firstRank + uint64(i)
		}
	}
	return added, nil
}

// listedBits is the room in the Split of an origin for a split's place in its listing.
const listedBits = 20

// firstRank returns the Split of the origins of the first split in a listing. Splits that come and go, such as files, rank
// by when they were first listed, and the others by their places in the list. It needs mu.
func (s *stream) firstRank(now time.Time) uint64 {
	if !s.spec.comeAndGo() || !s.listed && !s.hasRun {
		return 1
	}
	return uint64(max(now.UnixMilli(), 1)) << listedBits
}

// addSplit needs mu.
func (s *stream) addSplit(id []byte, split mem.Pointer) *streamSplit {
	state := &streamSplit{
		id: string(id), split: s.spec.splits.Layout().Box(split), position: s.spec.start, frontier: newFrontier(), disorder: driver.Time(s.spec.disorder.Milliseconds()), lastListed: s.clock.Now(),
		asked: driver.MinTime, cleared: driver.MinTime,
	}
	for i := range state.trail {
		state.trail[i] = driver.MinTime
	}
	s.known[state.id] = state
	s.unopened = append(s.unopened, state)
	return state
}

// forgetUnlisted keeps a stream of files from remembering every one. It needs mu.
func (s *stream) forgetUnlisted() {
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
func (s *stream) changed(split *streamSplit) {
	if s.envs[0].Durable && !split.unsaved {
		split.unsaved, s.unsaved = true, append(s.unsaved, split)
	}
}

// openSplits gives unopened splits to the operators that have fewest. It needs mu.
func (s *stream) openSplits() {
	if len(s.samples) >= maxSamples || len(s.open)+len(s.unopened) == 0 && !s.moreSplits {
		s.found()
	}
	maxOpen := s.spec.MaxOpen
	if s.share != nil && maxOpen > 0 {
		maxOpen = max(maxOpen/int(s.share.Of), 1)
	}
	for len(s.unopened) > 0 && (maxOpen <= 0 || len(s.open) < maxOpen) && s.reading.Err() == nil {
		split := s.unopened[0]
		if s.spec.Stored && slices.ContainsFunc(s.open, func(open *streamSplit) bool { return open.watermark < split.watermark }) {
			return
		}
		s.unopened = s.unopened[1:]
		if s.spec.Pace > 0 && s.pacer == nil {
			s.pacer = &pacer{perSecond: s.spec.Pace, began: time.Now()}
		}
		subtask := slices.MinFunc(s.subtasks, func(a, b *streamSubtask) int { return len(a.splits) - len(b.splits) })
		reader := newSplitReader(s.spec, split.split, subtask.ctx)
		reader.disorder, reader.pacer = split.disorder, s.pacer
		if !split.started && !s.spec.Stored {
			split.leaps, reader.quietSince = s.leaps, s.activity.last
		}
		split.subtask, split.reader, split.lastNews, split.lastTaken = subtask, reader, s.clock.Now(), time.Now()
		s.open, subtask.splits = append(s.open, split), append(subtask.splits, split)
		position, frontier := split.position, split.frontier
		s.group.Go(func() {
			if err := reader.run(s.reading, position, frontier, subtask.ctx.Env().Wake); err != nil {
				s.mu.Lock()
				defer s.mu.Unlock()
				s.closeErr = errors.Join(s.closeErr, err)
			}
		})
	}
}

// endSplit needs mu.
func (s *stream) endSplit(split *streamSplit) {
	this := func(other *streamSplit) bool { return other == split }
	s.open, split.subtask.splits = slices.DeleteFunc(s.open, this), slices.DeleteFunc(split.subtask.splits, this)
	split.ended, split.reader, split.subtask = true, nil, nil
	s.inherit(split)
}
