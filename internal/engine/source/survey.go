package source

import (
	"context"
	"errors"
	"io"
	"slices"

	"github.com/penstock-go/penstock/internal/engine/eventtime"
	"github.com/penstock-go/penstock/sdk/driver"
)

// survey finds the time at which each stored split starts. The splits are then opened only as the watermark nears them, so
// a folder of many days needs no more memory than one file. Nothing is open yet, so only the results need mu.
func (s *stream) survey(ctx context.Context) error {
	s.mu.Lock()
	splits := slices.Clone(s.unopened)
	s.mu.Unlock()
	if !s.spec.Stored || s.spec.byArrival() || len(splits) < 2 && s.spec.Pace == 0 {
		return nil
	}
	for _, split := range splits {
		var found span
		if err := s.subtasks[0].ctx.Retry(ctx, func() (err error) {
			found, err = s.surveySplit(ctx, split)
			return err
		}); err != nil {
			return err
		}
		s.mu.Lock()
		if found.earliest <= found.latest {
			split.follow(found.earliest, split.disorder)
		}
		// A paced replay cannot read ahead of its pace, so it allows the disorder that it has found.
		if s.spec.lossless && s.spec.Pace > 0 {
			split.disorder = max(split.disorder, found.disorder)
		}
		s.mu.Unlock()
	}
	return nil
}

// span describes the event times of some rows.
type span struct{ earliest, latest, disorder driver.Time }

func (s *span) add(times []driver.Times) {
	for _, t := range times {
		if t.Event > driver.MinTime {
			s.earliest, s.latest = min(s.earliest, t.Event), max(s.latest, t.Event)
			s.disorder = max(s.disorder, s.latest-t.Event)
		}
	}
}

func (s *stream) surveySplit(ctx context.Context, split *streamSplit) (_ span, err error) {
	found, left := span{earliest: driver.MaxTime, latest: driver.MinTime}, driver.DefaultBatchSize
	if s.spec.lossless {
		left = eventtime.LookaheadRows
	}
	reader, err := s.spec.open(ctx, split.split, split.position)
	if err != nil {
		return found, err
	}
	defer func() { err = errors.Join(err, reader.Close()) }()
	// Records that cannot be read are reported when the split is read in earnest.
	fetch := s.spec.newFetch(s.subtasks[0].ctx)
	fetch.stream, fetch.keepLetters = false, true
	for ended := false; left > 0 && !ended; {
		fetch.reset()
		fetch.limit = min(left, driver.DefaultBatchSize)
		err := fetch.fill(ctx, reader)
		ended = err == io.EOF //nolint:errorlint // A wrapped EOF is a failure.
		if ended {
			err = nil
		}
		if err := errors.Join(err, ctx.Err()); err != nil {
			return found, err
		}
		times := fetch.rows.Stamps().Times
		found.add(times[:min(left, len(times))]) // A reader may give more than it was asked for.
		left -= fetch.rows.Len()
	}
	return found, nil
}
