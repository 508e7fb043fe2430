package source

import (
	"fmt"
	"maps"
	"slices"

	"github.com/penstock-go/penstock/internal/engine/batch"
	"github.com/penstock-go/penstock/internal/engine/graph"
	"github.com/penstock-go/penstock/internal/engine/wire"
	"github.com/penstock-go/penstock/sdk/driver"
)

// The key of a saved entry is one of these; a splitEntry goes on with the split.
const (
	// watermarkEntry holds the source's watermark.
	watermarkEntry = 'w'
	// splitEntry holds the split as it was listed, whether it has ended, its watermark and its position. Unless it is
	// of format version 1, it goes on with the origin of the last record and the evidence of its frontier.
	splitEntry = 's'
	// runEntry is there if a share has been read before.
	runEntry = 'r'
	// foundedEntry is there once the stream is founded. It holds how far the splits have reached together, and the evidence
	// for that. Comparing the splits again at a later time could believe one that was rightly doubted.
	foundedEntry = 'f'
)

func (s *streamSubtask) Save(all bool, put func(driver.Entry) error) (err error) {
	if s != s.subtasks[0] {
		return nil
	}
	defer s.ctx.Conclude(&err)
	s.mu.Lock()
	defer s.mu.Unlock()
	if err := put(driver.Entry{Key: []byte{watermarkEntry}, Value: wire.AppendTime(nil, s.watermark)}); err != nil {
		return err
	}
	if s.founded {
		together := frontier{leaps: s.leaps}
		if err := put(driver.Entry{Key: []byte{foundedEntry}, Value: together.appendEvidence(wire.AppendTime(nil, s.reached))}); err != nil {
			return err
		}
	}
	s.hasRun = s.hasRun || s.listed && !slices.ContainsFunc(s.open, func(split *streamSplit) bool { return !split.started })
	if s.share != nil && s.hasRun {
		if err := put(driver.Entry{Key: []byte{runEntry}, Value: wire.AppendBool(nil, true)}); err != nil {
			return err
		}
	}
	splits := s.unsaved
	s.unsaved = nil
	if all {
		splits = slices.Collect(maps.Values(s.known))
	}
	for _, split := range splits {
		// A split that nothing has been taken from is found again, in its place in the list.
		if !split.started {
			continue
		}
		entry := driver.Entry{Key: append([]byte{splitEntry}, split.id...)}
		split.unsaved = false
		if s.known[split.id] == split {
			if entry.Value, err = s.appendSplit(split); err != nil {
				return err
			}
		}
		if err := put(entry); err != nil {
			return err
		}
	}
	return nil
}

func (s *stream) appendSplit(split *streamSplit) ([]byte, error) {
	value, err := s.spec.splits.Append(nil, split.split)
	if err != nil {
		return nil, err
	}
	value, err = s.spec.positions.Append(wire.AppendTime(wire.AppendBool(value, split.ended), split.watermark), split.position)
	if split.ended && s.spec.Stored {
		return value, err // Nothing will follow it, and there may be very many.
	}
	return split.appendEvidence(wire.AppendOrigin(value, split.last, driver.Origin{})), err
}

func (s *streamSubtask) Load(entry driver.Entry) (err error) {
	defer s.ctx.Conclude(&err)
	s.mu.Lock()
	defer s.mu.Unlock()
	r := &wire.Reader{Rest: entry.Value}
	switch string(entry.Key) {
	case string(watermarkEntry):
		s.watermark = r.Time()
	case string(foundedEntry):
		together := frontier{watermark: r.Time()}
		together.readEvidence(r)
		s.founded, s.samples, s.reached, s.leaps = true, nil, together.watermark, together.leaps
	case string(runEntry):
		s.hasRun = true
		if s.spec.Resumed != nil {
			s.spec.Resumed()
		}
	default:
		s.hasRun = true
		s.loadSplit(r)
	}
	if r.Err != nil {
		return fmt.Errorf("loading saved positions: %w", r.Err)
	}
	return nil
}

func (s *streamSubtask) loadSplit(r *wire.Reader) {
	listed := decode(r, s.spec.splits)
	id, err := s.spec.splits.AppendCanonical(nil, listed)
	if err != nil || s.known[string(id)] != nil {
		r.Fail(fmt.Errorf("the split %s is saved twice or cannot be encoded", batch.Format(s.spec.splits, listed)))
		return
	}
	if owned, _, err := s.owns(listed); !owned || err != nil {
		r.Resume(nil, err)
		return
	}
	split := s.addSplit(id, listed)
	split.ended, split.watermark, split.started = r.Bool(), r.Time(), true
	split.position = decode(r, s.spec.positions)
	if len(r.Rest) > 0 {
		split.last = r.Origin(driver.Origin{})
		split.readEvidence(r)
	} else if split.watermark > driver.MinTime {
		split.leaps.Newest, split.leaps.Low = split.watermark+split.disorder, driver.MinTime
	}
	if split.watermark > driver.MinTime {
		s.activity.note(s.clock.Now())
	}
	if s.spec.Resume != nil && r.Err == nil {
		s.spec.Resume(split.split, split.position)
	}
	s.owe(split)
	if split.ended {
		s.unopened = s.unopened[:len(s.unopened)-1]
	}
	if s.founded {
		return // What the splits say together has been loaded.
	}
	s.reach(split.watermark)
	if split.ended {
		s.inherit(split)
	}
}

func rewriteStreamEntry(m graph.Migrations, key, value *wire.Reader) (newKey, newValue []byte) {
	newKey = key.All()
	if len(newKey) == 0 || newKey[0] != splitEntry {
		return newKey, value.All()
	}
	newValue = value.Verbatim(m.Move(nil, value, graph.KeyRole), func() { value.Bool(); value.Time() })
	newValue = m.Move(newValue, value, graph.PositionRole)
	return newKey, append(newValue, value.All()...)
}
