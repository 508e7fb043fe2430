package source

import (
	"cmp"
	"encoding/binary"
	"fmt"
	"slices"

	"github.com/penstock-go/penstock/internal/engine/codec"
	"github.com/penstock-go/penstock/internal/engine/graph"
	"github.com/penstock-go/penstock/internal/engine/mem"
	"github.com/penstock-go/penstock/internal/engine/wire"
	"github.com/penstock-go/penstock/sdk/driver"
)

// ReadEach saves an entry for each split that it has not finished. The key is the split's serial, and
// the value its stamp, the split, the position and, if its records have origins, that of the last one.
func serialKey(serial uint64) []byte { return binary.BigEndian.AppendUint64(nil, serial) }

func (s *boundedSubtask) Save(all bool, put func(driver.Entry) error) (err error) {
	if s.index > 0 {
		return nil
	}
	defer s.ctx.Conclude(&err)
	s.mu.Lock()
	defer s.mu.Unlock()
	for i := 0; i < len(s.finished) && err == nil && !all; i++ {
		err = put(driver.Entry{Key: serialKey(s.finished[i])})
	}
	for i := len(s.waiting) - 1; i >= 0 && err == nil && (all || s.waiting[i].serial > s.savedSerial); i-- {
		err = s.saveSplit(&s.waiting[i], put)
	}
	for _, subtask := range s.subtasks {
		if subtask.reader != nil && err == nil {
			err = s.saveSplit(&subtask.current, put)
		}
	}
	s.finished, s.savedSerial = nil, s.serial
	return err
}

func (s *boundedSubtask) saveSplit(queued *queuedSplit, put func(driver.Entry) error) error {
	value, err := s.spec.splits.Append(wire.AppendFrame(wire.AppendTimes(nil, queued.times, 0), queued.frame), queued.split)
	if err != nil {
		return err
	}
	if value, err = s.spec.positions.Append(value, queued.position); err != nil {
		return err
	}
	return put(driver.Entry{Key: serialKey(queued.serial), Value: wire.AppendLastOrigin(value, queued.last)})
}

func (s *boundedSubtask) Load(entry driver.Entry) (err error) {
	defer s.ctx.Conclude(&err)
	r := &wire.Reader{Rest: entry.Value}
	queued := &queuedSplit{serial: binary.BigEndian.Uint64(entry.Key), times: r.Times(0), frame: r.Frame(), hold: driver.MinTime}
	queued.split, queued.position = decode(r, s.spec.splits), decode(r, s.spec.positions)
	queued.last = r.LastOrigin()
	if queued.last == (driver.Origin{}) && s.ctx.Node().Needs.Origins {
		// The job did not ask for origins when it saved this. Serials are nearly in the order of the list.
		queued.last.Split = queued.serial
	}
	if err := r.End(); err != nil {
		return fmt.Errorf("loading saved positions: %w", err)
	}
	at, _ := slices.BinarySearchFunc(s.waiting, queued.serial, func(q queuedSplit, serial uint64) int { return cmp.Compare(q.serial, serial) })
	s.waiting = slices.Insert(s.waiting, at, *queued)
	s.serial = max(s.serial, queued.serial)
	s.savedSerial = s.serial
	return nil
}

func rewriteQueuedSplit(m graph.Migrations, key, value *wire.Reader) (newKey, newValue []byte) {
	newValue = value.Verbatim(nil, func() { value.Times(0); value.Frame() })
	newValue = m.Move(m.Move(newValue, value, graph.SplitRole), value, graph.PositionRole)
	return key.All(), append(newValue, value.All()...)
}

// decode reads a split or a position.
func decode(r *wire.Reader, typ *codec.Type) mem.Pointer {
	value := typ.Layout().New()
	r.Value(typ, value)
	return value
}
