package sdk

import (
	"cmp"
	"encoding/binary"
	"fmt"
	"slices"

	"github.com/penstock-go/penstock/sdk/driver"
)

// ReadEach saves an entry for each split that it has not finished. The key is the split's serial, and
// the value its stamp, the split, the position and, if its records have origins, that of the last one.
func serialKey(serial uint64) []byte { return binary.BigEndian.AppendUint64(nil, serial) }

func (s *boundedSeat[S, P, T]) Save(all bool, put func(driver.Entry) error) (err error) {
	if s.index > 0 {
		return nil
	}
	defer s.ctx.conclude(&err)
	s.mu.Lock()
	defer s.mu.Unlock()
	for i := 0; i < len(s.finished) && err == nil && !all; i++ {
		err = put(driver.Entry{Key: serialKey(s.finished[i])})
	}
	for i := len(s.waiting) - 1; i >= 0 && err == nil && (all || s.waiting[i].serial > s.savedSerial); i-- {
		err = s.saveSplit(&s.waiting[i], put)
	}
	for _, seat := range s.seats {
		if seat.reader != nil && err == nil {
			err = s.saveSplit(&seat.current, put)
		}
	}
	s.finished, s.savedSerial = nil, s.serial
	return err
}

func (s *boundedSeat[S, P, T]) saveSplit(queued *queuedSplit[S, P], put func(driver.Entry) error) error {
	value, err := s.spec.splits.Append(appendFrame(appendTimes(nil, queued.times, 0), queued.frame), &queued.split)
	if err != nil {
		return err
	}
	if value, err = s.spec.positions.Append(value, &queued.position); err != nil {
		return err
	}
	return put(driver.Entry{Key: serialKey(queued.serial), Value: appendLastOrigin(value, queued.last)})
}

func (s *boundedSeat[S, P, T]) Load(entry driver.Entry) (err error) {
	defer s.ctx.conclude(&err)
	r := &wireReader{rest: entry.Value}
	queued := &queuedSplit[S, P]{serial: binary.BigEndian.Uint64(entry.Key), times: r.times(0), frame: r.frame(), hold: MinTime}
	r.resume(s.spec.splits.Decode(r.rest, &queued.split))
	r.resume(s.spec.positions.Decode(r.rest, &queued.position))
	queued.last = r.lastOrigin()
	if queued.last == (Origin{}) && s.ctx.step.Needs.Origins {
		// The job did not ask for origins when it saved this. Serials are nearly in the order of the list.
		queued.last.Split = queued.serial
	}
	if err := r.end(); err != nil {
		return fmt.Errorf("loading saved positions: %w", err)
	}
	at, _ := slices.BinarySearchFunc(s.waiting, queued.serial, func(q queuedSplit[S, P], serial uint64) int { return cmp.Compare(q.serial, serial) })
	s.waiting = slices.Insert(s.waiting, at, *queued)
	s.serial = max(s.serial, queued.serial)
	s.savedSerial = s.serial
	return nil
}

func rewriteQueuedSplit(m migrations, key, value *wireReader) (newKey, newValue []byte) {
	newValue = verbatim(nil, value, func() { value.times(0); value.frame() })
	newValue = m.move(m.move(newValue, value, splitRole), value, positionRole)
	return key.all(), append(newValue, value.all()...)
}
