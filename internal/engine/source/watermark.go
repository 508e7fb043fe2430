package source

import (
	"cmp"
	"fmt"
	"log/slog"
	"math"
	"time"

	"github.com/penstock-go/penstock/internal/engine/batch"
	"github.com/penstock-go/penstock/internal/engine/eventtime"
	"github.com/penstock-go/penstock/sdk/driver"
)

const (
	// patience is how long a quiet split holds back busy ones, where a later step can set rows aside.
	patience = time.Minute
	// longestLull is the longest pause of a stream that is busy. It is well below patience, or else the first split
	// to deliver after a pause of about that length would leave the others behind.
	longestLull = patience / 2
	// longestAwaitedListing is the longest Rediscover that results may be delayed by.
	longestAwaitedListing = 5 * time.Second

	// A stream that waits says so after waitNoticeAfter, and at most once in waitNoticeEvery.
	waitNoticeAfter, waitNoticeEvery = 3 * time.Second, 10 * time.Minute
)

// activity is when a stream has had news, by the run's clock.
type activity struct {
	// first is zero before the first news, and last starts as the start of the run. There has been no lull since busySince.
	first, last, busySince time.Time
}

func (a *activity) note(now time.Time) {
	if a.first.IsZero() {
		a.first, a.busySince = now, now
	}
	if now.Sub(a.last) >= longestLull {
		a.busySince = now
	}
	a.last = now
}

func (a *activity) level(now time.Time) driver.Activity {
	switch {
	case a.first.IsZero() || now.Sub(a.first) < patience:
		return driver.Starting
	case now.Sub(a.last) >= longestLull || a.last.Sub(a.busySince) < patience:
		return driver.Sporadic
	}
	return driver.Busy
}

// advance returns the watermark, brought up to date. It needs mu.
func (s *stream) advance() driver.Time {
	now := s.clock.Now()
	switch {
	case !s.listed:
	case len(s.open)+len(s.unopened) == 0 && s.spec.Rediscover <= 0:
		s.watermark = driver.Done
	case s.spec.byArrival():
		s.watermark = max(s.watermark, driver.TimeOf(now))
	case s.share == nil || s.subtasks[0].ctx.Node().Idleness == nil:
		s.watermark = max(s.watermark, s.eventWatermark(now))
	}
	if s.spec.idleness.Patient && s.watermark < driver.Done {
		s.noticeWait(now)
	}
	return s.watermark
}

func (s *stream) eventWatermark(now time.Time) driver.Time {
	standing := s.standing(now)
	if hold := standing.Hold(); hold < driver.Done {
		s.idleSince = time.Time{}
		return hold
	}
	if s.idleSince.IsZero() {
		s.idleFrom, s.idleSince = standing.Reached, now
	}
	return s.spec.idleness.Watermark(s.idleFrom, now.Sub(s.idleSince), now)
}

// standing needs mu.
func (s *stream) standing(now time.Time) driver.Standing {
	standing := driver.Standing{Slowest: [...]driver.Time{driver.Done, driver.Done, driver.Done}, Reached: s.reached}
	if s.watermark == driver.Done {
		return standing
	}
	standing.Reached, standing.Activity = max(s.reached, s.watermark), s.activity.level(now)
	standing.Fresh = now.Sub(s.activity.last) < s.spec.idleAfter
	if !s.listed || s.moreSplits && (s.spec.judged || s.spec.idleness.ToClock) {
		standing.HoldUntil(driver.NeverIdle, s.watermark)
	}
	if len(s.unopened) > 0 {
		standing.HoldUntil(driver.NeverIdle, s.unopened[0].watermark)
	}
	furthest := s.leaps.Furthest()
	for _, split := range s.open {
		standing.HoldUntil(s.idleFromActivity(split, now), s.heldBy(split, now))
		furthest = max(furthest, split.leaps.Furthest())
	}
	for a, slowest := range standing.Slowest {
		standing.Slowest[a] = max(slowest, s.watermark)
	}
	// Where the clock may move the watermark, silence confirms a leap. The rows of a fast clock must still not make others late.
	if !standing.Fresh && !s.spec.idleness.Never && (!s.spec.judged || furthest <= driver.TimeOf(now)) {
		standing.Reached = max(standing.Reached, furthest.Add(-s.spec.disorder))
	}
	return standing
}

// inherit keeps what a split that has ended has learnt about the time. It needs mu.
func (s *stream) inherit(split *streamSplit) {
	switch {
	case split.leaps.Furthest() == driver.MinTime:
	case s.founding():
		// A split of format version 1 has no count of its rows.
		s.samples = append(s.samples, eventtime.Sample{Leaps: split.leaps, Rows: cmp.Or(split.last.Position, math.MaxUint64)})
	case split.leaps.Newest >= s.leaps.Newest:
		s.leaps = split.leaps
	}
}

func (s *stream) founding() bool {
	return s.spec.comeAndGo() && s.spec.eventTime != nil && !s.founded
}

// found ends the founding, if any split has ended. It needs mu.
func (s *stream) found() {
	if len(s.samples) == 0 {
		return
	}
	s.leaps = eventtime.Merge(s.samples, driver.TimeOf(s.clock.Now()), eventtime.MaxStep.Add(s.spec.disorder))
	s.founded, s.samples, s.reached = true, nil, max(s.reached, s.leaps.Newest.Add(-s.spec.disorder))
}

// reach counts the watermark of a split in that of the stream. It needs mu.
func (s *stream) reach(watermark driver.Time) {
	if !s.founding() {
		s.reached = max(s.reached, watermark)
	}
}

// heldBy returns where a split holds the watermark. A patient stream of lasting splits, such as partitions, passes a time only once
// a listing has shown that no new split had come by then. A split with a long backlog is far behind any new one anyway.
func (s *stream) heldBy(split *streamSplit, now time.Time) driver.Time {
	if s.founding() && (split.leaps.Horizon == driver.MaxTime || split.last.Position < eventtime.MostVotes) {
		return driver.MinTime // It is ahead of the clock or still small, so only the other splits can bear it out.
	}
	every := s.spec.Rediscover
	if s.spec.idleness.Patient && s.spec.MaxOpen <= 0 && every > 0 && every <= longestAwaitedListing && (split.caughtUp || now.Sub(split.lastCaughtUp) < patience) {
		return split.cleared
	}
	return split.watermark
}

// idleFromActivity returns the least activity of the stream at which a split holds nothing back.
func (s *stream) idleFromActivity(split *streamSplit, now time.Time) driver.Activity {
	switch {
	case !split.caughtUp || split.hasDelivery() || s.spec.idleAfter < 0 || now.Sub(split.lastNews) < s.spec.idleAfter:
		return driver.NeverIdle
	case s.share != nil && s.share.Of > 1 && s.subtasks[0].ctx.Node().Needs.Finite:
		// Every split of a finite stream ends. A share cannot see the other shares' watermarks, and so waits for that.
		return driver.NeverIdle
	case !s.spec.idleness.Patient:
		return driver.Starting
	case split.watermark == driver.MinTime:
		return driver.Sporadic
	}
	return driver.Busy
}

func (s *stream) idle(split *streamSplit, now time.Time) bool {
	return s.idleFromActivity(split, now) <= s.activity.level(now)
}

// noticeWait logs why a stream that has been read to its end, or one of whose splits has, gives no further results.
func (s *stream) noticeWait(now time.Time) {
	if !s.listed || s.activity.first.IsZero() || !s.noticed.IsZero() && now.Sub(s.noticed) < waitNoticeEvery {
		return
	}
	awaited, at, since := "a new split, such as a file", s.reached, s.activity.last
	var slowest *streamSplit
	for _, split := range s.open {
		if !s.idle(split, now) && (slowest == nil || split.watermark < slowest.watermark) {
			slowest, at, since = split, split.watermark, split.lastNews
		}
	}
	if now.Sub(since) < waitNoticeAfter || slowest != nil && !slowest.caughtUp {
		return
	}
	if slowest != nil {
		awaited = "a later row in the split " + batch.Format(s.spec.splits, slowest.split)
	}
	leaps := &s.leaps
	if slowest != nil {
		leaps = &slowest.leaps
	}
	if leaps.Votes > 0 {
		awaited = fmt.Sprintf("more rows that confirm the leap to %v", leaps.Low)
	}
	s.noticed = now
	slog.Info("the watermark waits, so that no row is late, and results wait with it; "+driver.IdlenessHint,
		"step", s.subtasks[0].ctx.Node().Name, "waits_for", awaited, "watermark", at.String())
}

// backlog implements [driver.Puller.Backlog].
func (s *stream) backlog() driver.Time {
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
