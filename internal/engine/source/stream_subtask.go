package source

import (
	"cmp"
	"context"
	"slices"
	"time"

	"github.com/penstock-go/penstock/internal/engine/batch"
	"github.com/penstock-go/penstock/internal/engine/fault"
	"github.com/penstock-go/penstock/internal/engine/op"
	"github.com/penstock-go/penstock/sdk/driver"
)

// streamSubtask is one operator of an unbounded source.
type streamSubtask struct {
	*stream
	ctx *op.Context
	// opened and splits need mu.
	opened bool
	splits []*streamSplit

	uncommitted []*streamSplit
	// emitting is the Split of the origins of the latest delivery.
	emitting uint64
}

func (s *stream) newSubtask(ctx *op.Context) driver.Operator {
	subtask := &streamSubtask{stream: s, ctx: ctx}
	s.subtasks = append(s.subtasks, subtask)
	return subtask
}

func (s *streamSubtask) Open() error {
	s.begin(s)
	return nil
}

func (s *streamSubtask) Process(driver.Batch) error { return nil }
func (s *streamSubtask) Flush() error               { return nil }
func (s *streamSubtask) Backlog() driver.Time       { return s.backlog() }
func (s *streamSubtask) Close() error               { return s.ctx.Node().Wrap(s.stop()) }

func (s *streamSubtask) Pull(horizon driver.Time) (_ bool, err error) {
	if s.ctx.Draining() {
		return false, nil
	}
	split, floor, err := s.choose(horizon)
	if split == nil {
		return false, s.ctx.Node().Wrap(err)
	}
	defer s.ctx.Conclude(&err)
	reader := split.reader
	d := <-reader.ready
	if d.err != nil {
		return false, d.err
	}
	if s.spec.byArrival() {
		floor = max(floor, driver.TimeOf(s.clock.Now()))
		d.rows.Stamps().Times = batch.Pad(d.rows.Stamps().Times[:0], d.rows.Len(), driver.Times{Event: floor, Due: floor})
	}
	letters := max(floor, split.watermark)
	s.ctx.EnterStamp(driver.Times{Event: letters, Due: letters}, batch.Unframed)
	if s.ctx.Node().Needs.Origins {
		last := split.last
		d.rows.Stamps().Origins = batch.AppendOrigins(d.rows.Stamps().Origins, &last, d.rows.Len())
	}
	s.emitting = split.last.Split
	d.emit(s.ctx, floor)
	s.record(split, d)
	reader.recycle(d)
	return true, nil
}

// choose returns the split to take from, if any, and the source's watermark.
func (s *streamSubtask) choose(horizon driver.Time) (chosen *streamSplit, watermark driver.Time, err error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.err != nil {
		return nil, s.watermark, s.err
	}
	for _, split := range s.splits {
		if !split.hasDelivery() || split.trail[split.trailAt] > horizon {
			continue
		}
		if chosen == nil || split.watermark < chosen.watermark ||
			split.watermark == chosen.watermark && split.lastTaken.Before(chosen.lastTaken) {
			chosen = split
		}
	}
	if chosen != nil {
		chosen.taking = true
	}
	return chosen, s.watermark, nil
}

// record notes that a delivery has been emitted.
func (s *streamSubtask) record(split *streamSplit, d *delivery) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if !d.empty() || d.watermark != split.watermark {
		split.lastNews = s.clock.Now()
		s.activity.note(split.lastNews)
	} else if !split.caughtUp {
		split.lastNews = s.clock.Now()
	}
	split.position, split.frontier, split.caughtUp = d.position, d.frontier, d.caughtUp
	if d.caughtUp {
		split.lastCaughtUp = s.clock.Now()
	}
	split.last.Position += uint64(d.rows.Len())
	split.taking, split.started, split.lastTaken = false, true, time.Now()
	s.changed(split)
	split.trail[split.trailAt], split.trailAt = d.watermark, (split.trailAt+1)%maxLead
	s.reach(d.watermark)
	s.idleSince = time.Time{}
	s.owe(split)
	if d.ended {
		s.endSplit(split)
	}
	s.openSplits()
}

// owe notes that a split's position is to be acknowledged.
func (s *streamSubtask) owe(split *streamSplit) {
	if s.spec.Commit != nil && !split.uncommitted {
		split.uncommitted = true
		s.uncommitted = append(s.uncommitted, split)
	}
}

func (s *streamSubtask) Advance(driver.Time) (driver.Time, error) {
	if s.ctx.Draining() {
		s.ctx.SetWatermark(driver.Done)
		return driver.Done, nil
	}
	s.mu.Lock()
	before := s.watermark
	watermark, byClock := s.advance(), s.spec.byArrival() || !s.idleSince.IsZero()
	s.mu.Unlock()
	// Every operator sees the clock move by itself, and waking the others for that would never end.
	if watermark != before && (!byClock || watermark == driver.Done) {
		s.wakeAll()
	}
	s.ctx.SetWatermark(watermark)
	return watermark, nil
}

func (s *streamSubtask) TakeCommits() []driver.Commit {
	if len(s.uncommitted) == 0 {
		return nil
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	commits := make([]driver.Commit, len(s.uncommitted))
	for i, split := range s.uncommitted {
		position := split.position
		split.uncommitted = false
		commits[i].Run = func(ctx context.Context) error {
			return s.ctx.Node().Wrap(fault.Protect(func() error { return s.spec.Commit(ctx, split.split, position) }))
		}
	}
	s.uncommitted = nil
	return commits
}

func (s *streamSubtask) Splits(most int) ([]driver.SplitState, int) {
	s.mu.Lock()
	defer s.mu.Unlock()
	now, all := s.clock.Now(), slices.Concat(s.open, s.unopened[:min(most, len(s.unopened))])
	holds := func(split *streamSplit) driver.Time {
		if s.idle(split, now) {
			return driver.Done
		}
		return split.watermark
	}
	slices.SortStableFunc(all, func(a, b *streamSplit) int { return cmp.Compare(holds(a), holds(b)) })
	states := make([]driver.SplitState, min(most, len(all)))
	for i, split := range all[:len(states)] {
		states[i] = driver.SplitState{
			Name: batch.Format(s.spec.splits, split.split), Watermark: split.watermark, Open: split.reader != nil, CaughtUp: split.caughtUp, Idle: s.idle(split, now),
		}
		if s.spec.byArrival() {
			states[i].Watermark = s.watermark
		}
		if states[i].Open {
			states[i].Quiet = now.Sub(split.lastNews)
		}
	}
	return states, len(s.open) + len(s.unopened)
}
