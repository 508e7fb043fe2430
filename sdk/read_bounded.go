package sdk

import (
	"context"
	"sync"

	"github.com/penstock-go/penstock/sdk/driver"
)

// queuedSplit is a split with the stamp of its element.
type queuedSplit[S, P any] struct {
	split    S
	position P
	// serial counts the step's splits, from 1.
	serial uint64
	times  driver.Times
	frame  driver.Frame
	// last is the origin of the last record that has been emitted.
	last Origin
	// hold is the step's input watermark when the split came.
	hold Time
}

// splitQueue shares the splits of a ReadEach step among its operators, which take the next as they
// come free.
type splitQueue[S, P, T any] struct {
	spec *readSpec[S, P, T]
	envs []*driver.Env

	mu      sync.Mutex
	waiting []queuedSplit[S, P]
	// inputs are the input watermarks of the operators.
	inputs []Time
	seats  []*boundedSeat[S, P, T]
	// The splits after savedSerial and up to serial have no saved entry, and those in finished should have none.
	serial, savedSerial uint64
	finished            []uint64
}

func newSplitQueue[S, P, T any](spec *readSpec[S, P, T], envs []*driver.Env) *splitQueue[S, P, T] {
	return &splitQueue[S, P, T]{spec: spec, envs: envs}
}

func (q *splitQueue[S, P, T]) newSeat(ctx *Context) driver.Operator {
	q.inputs = append(q.inputs, MinTime)
	seat := &boundedSeat[S, P, T]{splitQueue: q, index: len(q.seats), ctx: ctx, out: newEmitter[T](ctx, 0)}
	q.seats = append(q.seats, seat)
	return seat
}

func (q *splitQueue[S, P, T]) wakeAll() {
	for _, env := range q.envs {
		env.Wake()
	}
}

// inputWatermark needs mu.
func (q *splitQueue[S, P, T]) inputWatermark() Time {
	watermark := driver.Done
	for _, input := range q.inputs {
		watermark = min(watermark, input)
	}
	return watermark
}

// boundedSeat is one operator of a ReadEach step.
type boundedSeat[S, P, T any] struct {
	*splitQueue[S, P, T]
	index int
	ctx   *Context
	out   *Emitter[T]

	current queuedSplit[S, P]
	// reader is nil between splits.
	reader *splitReader[S, P, T]

	reading  context.Context
	cancel   context.CancelFunc
	group    sync.WaitGroup
	closeErr error
}

func (s *boundedSeat[S, P, T]) Open() error {
	s.reading, s.cancel = context.WithCancel(s.ctx.Context)
	return nil
}

func (s *boundedSeat[S, P, T]) Process(rows driver.Batch) error {
	in := rows.(*batch[S])
	s.mu.Lock()
	hold := s.inputWatermark()
	for row, split := range in.values {
		s.serial++
		s.waiting = append(s.waiting, queuedSplit[S, P]{
			split: split, serial: s.serial, hold: hold,
			times: in.stamps.TimesAt(row), frame: in.stamps.FrameAt(row), last: Origin{Split: splitAt(in.stamps.OriginAt(row))},
		})
	}
	s.mu.Unlock()
	s.wakeAll()
	return nil
}

// Saturated stops a stream of splits from piling up.
func (s *boundedSeat[S, P, T]) Saturated() bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	return len(s.waiting) >= 4*driver.DefaultBatchSize
}

func (s *boundedSeat[S, P, T]) Backlog() Time { return driver.Done }

func (s *boundedSeat[S, P, T]) Pull(Time) (bool, error) {
	if s.reader == nil {
		return s.startNext(), nil
	}
	select {
	case d := <-s.reader.ready:
		return true, s.take(d)
	default:
		return false, nil
	}
}

func (s *boundedSeat[S, P, T]) startNext() bool {
	s.mu.Lock()
	found := len(s.waiting) > 0
	if found {
		s.current, s.waiting[0], s.waiting = s.waiting[0], queuedSplit[S, P]{}, s.waiting[1:]
	}
	s.mu.Unlock()
	if !found {
		return false
	}
	s.wakeAll()
	reader, start := newSplitReader(s.spec, s.current.split, s.ctx), s.current.position
	s.reader = reader
	s.group.Go(func() {
		if err := reader.run(s.reading, start, newFrontier(), s.ctx.env.Wake); err != nil {
			s.closeErr = err
		}
	})
	return true
}

func (s *boundedSeat[S, P, T]) take(d *delivery[P, T]) (err error) {
	defer s.ctx.conclude(&err)
	if d.err != nil {
		return d.err
	}
	stamps, rows, split := &d.rows.stamps, len(d.rows.values), &s.current
	if len(stamps.Times) > 0 && !s.out.outlet.bounded {
		for i := range stamps.Times {
			stamps.Times[i].Due = max(stamps.Times[i].Due, split.times.Due)
		}
	}
	if split.times != untimed {
		stamps.Times = pad(stamps.Times, rows, split.times)
	}
	if split.frame != unframed {
		stamps.Frames = pad(stamps.Frames, rows, split.frame)
	}
	if s.ctx.step.Needs.Origins {
		stamps.Origins = appendOrigins(stamps.Origins, &split.last, rows)
	}
	s.ctx.enterStamp(split.times, split.frame)
	d.emit(s.out, MinTime)
	if split.position = d.position; !d.ended {
		s.reader.recycle(d)
		return nil
	}
	s.reader = nil
	s.mu.Lock()
	defer s.mu.Unlock()
	if split.serial <= s.savedSerial {
		s.finished = append(s.finished, split.serial)
	}
	return nil
}

func (s *boundedSeat[S, P, T]) Advance(input Time) (Time, error) {
	s.mu.Lock()
	before := s.inputWatermark()
	s.inputs[s.index] = input
	watermark := s.inputWatermark()
	moved := watermark != before
	if len(s.waiting) > 0 {
		watermark = s.waiting[0].hold
	}
	s.mu.Unlock()
	if moved {
		s.wakeAll()
	}
	if s.reader != nil {
		watermark = s.current.hold
	}
	s.ctx.watermark = watermark
	return watermark, nil
}

// Flush reads every queued split to its end.
func (s *boundedSeat[S, P, T]) Flush() error {
	for s.reader != nil || s.startNext() {
		select {
		case d := <-s.reader.ready:
			if err := s.take(d); err != nil {
				return err
			}
		case <-s.reading.Done():
			return s.ctx.step.Wrap(s.reading.Err())
		}
	}
	return nil
}

func (s *boundedSeat[S, P, T]) Close() error {
	s.cancel()
	s.group.Wait()
	return s.ctx.step.Wrap(s.closeErr)
}
