package source

import (
	"context"
	"math/bits"
	"sync"

	"github.com/penstock-go/penstock/internal/engine/batch"
	"github.com/penstock-go/penstock/internal/engine/mem"
	"github.com/penstock-go/penstock/internal/engine/op"
	"github.com/penstock-go/penstock/sdk/driver"
)

// queuedSplit is a split with the stamp of its element.
type queuedSplit struct {
	split    mem.Pointer
	position mem.Pointer
	// serial counts the step's splits, from 1.
	serial uint64
	times  driver.Times
	frame  driver.Frame
	// last is the origin of the last record that has been emitted.
	last driver.Origin
	// hold is the step's input watermark when the split came.
	hold driver.Time
}

// splitQueue shares the splits of a ReadEach step among its operators, which take the next as they
// come free.
type splitQueue struct {
	spec *spec
	envs []*driver.Env

	mu      sync.Mutex
	waiting []queuedSplit
	// inputs are the input watermarks of the operators.
	inputs   []driver.Time
	subtasks []*boundedSubtask
	// The splits after savedSerial and up to serial have no saved entry, and those in finished should have none.
	serial, savedSerial uint64
	finished            []uint64
}

func newSplitQueue(spec *spec, envs []*driver.Env) *splitQueue {
	return &splitQueue{spec: spec, envs: envs}
}

func (q *splitQueue) newSubtask(ctx *op.Context) driver.Operator {
	q.inputs = append(q.inputs, driver.MinTime)
	subtask := &boundedSubtask{splitQueue: q, index: len(q.subtasks), ctx: ctx}
	q.subtasks = append(q.subtasks, subtask)
	return subtask
}

func (q *splitQueue) wakeAll() {
	for _, env := range q.envs {
		env.Wake()
	}
}

// inputWatermark needs mu.
func (q *splitQueue) inputWatermark() driver.Time {
	watermark := driver.Done
	for _, input := range q.inputs {
		watermark = min(watermark, input)
	}
	return watermark
}

// boundedSubtask is one operator of a ReadEach step.
type boundedSubtask struct {
	*splitQueue
	index int
	ctx   *op.Context

	current queuedSplit
	// reader is nil between splits.
	reader *splitReader

	reading  context.Context
	cancel   context.CancelFunc
	group    sync.WaitGroup
	closeErr error
}

func (s *boundedSubtask) Open() error {
	s.reading, s.cancel = context.WithCancel(s.ctx.Context)
	return nil
}

func (s *boundedSubtask) Process(rows driver.Batch) error {
	splits, stamps := batch.Of(rows).Values(), rows.Stamps()
	s.mu.Lock()
	hold := s.inputWatermark()
	for row := range splits.Len() {
		s.serial++
		s.waiting = append(s.waiting, queuedSplit{
			split: s.spec.splits.Layout().Box(splits.At(row)), position: s.spec.start, serial: s.serial, hold: hold,
			times: stamps.TimesAt(row), frame: stamps.FrameAt(row), last: driver.Origin{Split: splitAt(stamps.OriginAt(row))},
		})
	}
	s.mu.Unlock()
	s.wakeAll()
	return nil
}

// Saturated stops a stream of splits from piling up.
func (s *boundedSubtask) Saturated() bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	return len(s.waiting) >= 4*driver.DefaultBatchSize
}

func (s *boundedSubtask) Backlog() driver.Time { return driver.Done }

func (s *boundedSubtask) Pull(driver.Time) (bool, error) {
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

func (s *boundedSubtask) startNext() bool {
	s.mu.Lock()
	found := len(s.waiting) > 0
	if found {
		s.current, s.waiting[0], s.waiting = s.waiting[0], queuedSplit{}, s.waiting[1:]
	}
	s.mu.Unlock()
	if !found {
		return false
	}
	s.wakeAll()
	reader, start := newSplitReader(s.spec, s.current.split, s.ctx), s.current.position
	s.reader = reader
	s.group.Go(func() {
		if err := reader.run(s.reading, start, newFrontier(), s.ctx.Env().Wake); err != nil {
			s.closeErr = err
		}
	})
	return true
}

func (s *boundedSubtask) take(d *delivery) (err error) {
	defer s.ctx.Conclude(&err)
	if d.err != nil {
		return d.err
	}
	stamps, rows, split := d.rows.Stamps(), d.rows.Len(), &s.current
	if len(stamps.Times) > 0 && !s.ctx.Node().Outputs[0].Bounded {
		for i := range stamps.Times {
			stamps.Times[i].Due = max(stamps.Times[i].Due, split.times.Due)
		}
	}
	if split.times != batch.Untimed {
		stamps.Times = batch.Pad(stamps.Times, rows, split.times)
	}
	if split.frame != batch.Unframed {
		stamps.Frames = batch.Pad(stamps.Frames, rows, split.frame)
	}
	if s.ctx.Node().Needs.Origins {
		stamps.Origins = batch.AppendOrigins(stamps.Origins, &split.last, rows)
	}
	s.ctx.EnterStamp(split.times, split.frame)
	d.emit(s.ctx, driver.MinTime)
	split.position = d.position
	if !d.ended {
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

func (s *boundedSubtask) Advance(input driver.Time) (driver.Time, error) {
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
	s.ctx.SetWatermark(watermark)
	return watermark, nil
}

// Flush reads every queued split to its end.
func (s *boundedSubtask) Flush() error {
	for s.reader != nil || s.startNext() {
		select {
		case d := <-s.reader.ready:
			if err := s.take(d); err != nil {
				return err
			}
		case <-s.reading.Done():
			return s.ctx.Node().Wrap(s.reading.Err())
		}
	}
	return nil
}

func (s *boundedSubtask) Close() error {
	s.cancel()
	s.group.Wait()
	return s.ctx.Node().Wrap(s.closeErr)
}

// splitAt numbers the split that an element with an origin stands for. Splits keep the order of their elements
// while neither part of the origin has over 32 bits, and beyond that have some other fixed order.
func splitAt(element driver.Origin) uint64 {
	return bits.RotateLeft64(element.Split, 32) + element.Position
}
