package state

import (
	"bytes"
	"encoding/binary"

	"github.com/penstock-go/penstock/internal/engine/spool"
	"github.com/penstock-go/penstock/internal/engine/timeline"
	"github.com/penstock-go/penstock/internal/engine/wire"
	"github.com/penstock-go/penstock/sdk/driver"
)

// When memory is short, a Keyed operator moves all that it has to disk, and takes each key back when it
// is next needed. So the keys in use soon return, and no key pays for a record of its use.
//
// The keys of the map on disk start with one of these.
const (
	// diskCell: window, 0, key. The value is whether the cell is saved, its saved form, and its maps.
	diskCell = 'c'
	// diskPage: number. The value is entries of a sorted map.
	diskPage = 'p'
	// The queues of timers name a cell by window and key, at the time of its first timer. The cell may have lost that timer since.
	diskEventTimers, diskClockTimers = 'e', 'k'
	// The queue of held rows has blocks of rows, named by partition.
	diskHeldRows = 'h'
)

// fetchedTogether is how many cells come back from disk between two looks at memory.
const fetchedTogether = 4096

// cellPlace says what the disk has of a cell that is in memory.
type cellPlace uint8

const (
	// notLookedUp is the place of a new cell, whose content may still be on disk.
	notLookedUp cellPlace = iota
	onlyInMemory
	// staleOnDisk cells have a copy that has to go when they become empty.
	staleOnDisk
)

// diskState is the part of a Keyed operator's state that has left memory.
type diskState struct {
	// DiskMap is nil until something has.
	driver.DiskMap
	eventTimers, clockTimers, held diskQueue
	// names counts the pages and the blocks of held rows.
	names      int64
	key, value []byte
	blocks     spool.Sizer
}

func newDiskState() diskState {
	return diskState{eventTimers: diskQueue{prefix: diskEventTimers}, clockTimers: diskQueue{prefix: diskClockTimers}, held: diskQueue{prefix: diskHeldRows}}
}

func (s *Store) openDisk() (err error) {
	if s.disk.DiskMap == nil {
		s.disk.DiskMap, err = s.ctx.Env().Spill.NewMap()
	}
	return err
}

// evictIfShort evicts if memory is short. No key may be current, and no reference to a cell outlives it.
func (o *operator) evictIfShort() error {
	if !o.ctx.MemoryShort() {
		return nil
	}
	return o.evict()
}

func (o *operator) evict() error {
	s := &o.store
	if err := o.unload(); err != nil {
		return err
	}
	if s.durable() {
		if err := o.save(false, s.ctx.Env().Stage); err != nil {
			return err
		}
	}
	for _, table := range s.tables {
		if !table.inMemory() {
			continue
		}
		for slot := range table.cells.Slots() {
			if err := s.spillCell(cellRef{table, slot}); err != nil {
				return err
			}
		}
		table.cells = nil
	}
	s.eventTimers, s.clockTimers, s.liveTimers = timeline.Queue[timerRef]{}, timeline.Queue[timerRef]{}, 0
	s.recent, s.changed, s.key, s.cell = nil, nil, nil, nil
	return o.spillHeld()
}

func appendDiskWindow(dst []byte, w driver.Window, end byte) []byte {
	return append(wire.AppendWindow(append(dst, diskCell), w), end)
}

// diskKey returns the key under which a cell goes to disk.
func (s *Store) diskKey(ref cellRef) (_ []byte, err error) {
	s.disk.key, err = s.pair.Key.AppendCanonical(appendDiskWindow(s.disk.key[:0], ref.table.window, 0), ref.key())
	return s.disk.key, err
}

func (s *Store) spillCell(ref cellRef) error {
	cell := ref.cell()
	if cell.empty() {
		return nil
	}
	if err := s.openDisk(); err != nil {
		return err
	}
	value, err := s.appendCell(wire.AppendBool(s.disk.value[:0], cell.saved), cell)
	for i, data := range cell.maps() {
		if err == nil && data != nil && data.len() > 0 {
			value = s.entries[i].spill(binary.AppendUvarint(value, uint64(i)), data)
		}
	}
	if err != nil {
		return err
	}
	key, err := s.diskKey(ref)
	if err != nil {
		return err
	}
	s.disk.value, ref.table.spilled = value, true
	ref.table.needsVisit = ref.table.needsVisit || cell.saved || len(cell.timers()) > 0 || cell.maps() != nil
	if err := s.disk.Set(key, value); err != nil {
		return err
	}
	return s.spillTimers(cell, key[1:])
}

func (s *Store) spillTimers(cell *keyCell, name []byte) (err error) {
	event, clock := driver.Done, driver.Done
	for _, t := range cell.timers() {
		if t.clock {
			clock = min(clock, t.fires)
		} else {
			event = min(event, t.fires)
		}
	}
	if event < driver.Done {
		err = s.disk.eventTimers.push(s.disk, event, name, nil)
	}
	if clock < driver.Done && err == nil {
		err = s.disk.clockTimers.push(s.disk, clock, name, nil)
	}
	return err
}

// fetch fills the current cell from disk, if it is there.
func (s *Store) fetch() {
	key, err := s.diskKey(s.current)
	s.ctx.Must(err)
	value, found, err := s.disk.Get(s.disk.value[:0], key)
	s.ctx.Must(err)
	s.cell.place = onlyInMemory
	if !found {
		return
	}
	r := &wire.Reader{Rest: value}
	s.disk.value, s.cell.place, s.cell.saved = value, staleOnDisk, r.Bool()
	for s.readCell(r); len(r.Rest) > 0; {
		s.entries[r.Uvarint()].unspill(r)
	}
	s.ctx.Must(r.Err)
}

// dropDiskCopy is for a current cell that has become empty.
func (s *Store) dropDiskCopy() {
	key, err := s.diskKey(s.current)
	s.ctx.Must(err)
	s.ctx.Must(s.disk.Delete(key))
	s.cell.place = onlyInMemory
}

// namedCell returns the cell of a key on disk, less its first byte, unless its window has expired.
func (s *Store) namedCell(name []byte) (_ cellRef, live bool) {
	r := &wire.Reader{Rest: name}
	window := r.Window()
	r.Skip(1)
	if s.tables[window] == nil {
		return cellRef{}, false
	}
	ref := s.decodeKey(s.table(window), r)
	s.ctx.Must(r.Err)
	return ref, true
}

// fetchTimers brings back some of the cells that have a timer up to a time, which queues their timers.
func (s *Store) fetchTimers(queue *diskQueue, until driver.Time) error {
	var names [][]byte
	err := queue.pop(s.disk, func(t driver.Time, name, _ []byte) bool {
		if t > until || len(names) == fetchedTogether {
			return false
		}
		names = append(names, bytes.Clone(name))
		return true
	})
	for _, name := range names {
		if ref, live := s.namedCell(name); live {
			s.visit(ref)
			s.leave()
		}
	}
	return err
}

// expireOnDisk ends the cells of a window that are not in memory.
func (o *operator) expireOnDisk(table *windowTable, due driver.Time) error {
	s := &o.store
	from, end := appendDiskWindow(nil, table.window, 0), appendDiskWindow(nil, table.window, 1)
	if !table.needsVisit {
		return s.disk.DeleteRange(from, end)
	}
	for {
		var keys [][]byte
		err := s.disk.Scan(from, end, func(key, _ []byte) bool {
			keys = append(keys, bytes.Clone(key))
			return len(keys) < fetchedTogether
		})
		if err != nil || len(keys) == 0 {
			return err
		}
		for _, from = range keys {
			ref, _ := s.namedCell(from[1:])
			if err := o.expireCell(ref, due); err != nil {
				return err
			}
		}
		if err := o.proceed(); err != nil {
			return err
		}
	}
}

// writePage and takePage keep entries of a sorted map on disk.
func (s *Store) writePage(entries []byte) (page int64) {
	s.ctx.Must(s.openDisk())
	s.disk.names++
	s.ctx.Must(s.disk.Set(pageKey(s.disk.names), entries))
	return s.disk.names
}

func (s *Store) takePage(page int64) *wire.Reader {
	entries, _, err := s.disk.Get(nil, pageKey(page))
	s.ctx.Must(err)
	s.ctx.Must(s.disk.Delete(pageKey(page)))
	return &wire.Reader{Rest: entries}
}

func pageKey(page int64) []byte { return binary.BigEndian.AppendUint64([]byte{diskPage}, uint64(page)) }
