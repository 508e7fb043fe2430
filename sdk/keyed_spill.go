package sdk

import (
	"bytes"
	"encoding/binary"

	"github.com/penstock-go/penstock/internal/engine/timeline"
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
	// The queues of timers name a cell by window and key, at the time of its first timer. They may name it in vain.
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

// keyedDisk is the part of a Keyed operator's state that has left memory.
type keyedDisk struct {
	// DiskMap is nil until something has.
	driver.DiskMap
	eventTimers, clockTimers, held diskQueue
	// names counts the pages and the blocks of held rows.
	names      int64
	key, value []byte
}

func newKeyedDisk() keyedDisk {
	return keyedDisk{eventTimers: diskQueue{prefix: diskEventTimers}, clockTimers: diskQueue{prefix: diskClockTimers}, held: diskQueue{prefix: diskHeldRows}}
}

func (s *keyedStore) openDisk() (err error) {
	if s.disk.DiskMap == nil {
		s.disk.DiskMap, err = s.ctx.env.Spill.NewMap()
	}
	return err
}

// relieve sheds if memory is short. No key may be current, and no reference to a cell outlives it.
func (o *keyedOperator) relieve() error {
	if !o.ctx.memoryShort() {
		return nil
	}
	return o.shed()
}

func (o *keyedOperator) shed() error {
	s := &o.store
	if s.ctx.env.Durable {
		if err := o.save(false, s.ctx.env.Stage); err != nil {
			return err
		}
	}
	for _, table := range s.tables {
		if !table.inMemory() {
			continue
		}
		for index := range table.cells.indexes {
			if err := s.spillCell(cellRef{table, index}); err != nil {
				return err
			}
		}
		table.cells = cells{}
	}
	s.eventTimers, s.clockTimers, s.liveTimers = timeline.Queue[timerRef]{}, timeline.Queue[timerRef]{}, 0
	s.recent, s.changed, s.cell, s.ctx.keyCell = nil, nil, nil, nil
	s.code.forgetKey()
	return o.spillHeld()
}

func appendDiskWindow(dst []byte, w Window, end byte) []byte {
	return append(appendWindow(append(dst, diskCell), w), end)
}

// diskKey returns the key of the cell that was visited last.
func (s *keyedStore) diskKey(table *windowTable) (_ []byte, err error) {
	s.disk.key, _, err = s.code.appendKey(appendDiskWindow(s.disk.key[:0], table.window, 0))
	return s.disk.key, err
}

func (s *keyedStore) spillCell(ref cellRef) error {
	cell := ref.table.cells.visit(ref.index)
	if cell.empty() {
		return nil
	}
	if err := s.openDisk(); err != nil {
		return err
	}
	value, err := s.appendCell(appendBool(s.disk.value[:0], cell.saved), cell)
	for i, data := range cell.maps() {
		if err == nil && data != nil && data.len() > 0 {
			value = s.ctx.maps[i].spill(binary.AppendUvarint(value, uint64(i)), data)
		}
	}
	if err != nil {
		return err
	}
	key, err := s.diskKey(ref.table)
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

func (s *keyedStore) spillTimers(cell *keyCell, name []byte) (err error) {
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
func (s *keyedStore) fetch() {
	key, err := s.diskKey(s.current.table)
	s.ctx.must(err)
	value, found, err := s.disk.Get(s.disk.value[:0], key)
	s.ctx.must(err)
	if s.cell.place = onlyInMemory; !found {
		return
	}
	r := &wireReader{rest: value}
	s.disk.value, s.cell.place, s.cell.saved = value, staleOnDisk, r.bool()
	for s.readCell(r); len(r.rest) > 0; {
		s.ctx.maps[r.uvarint()].unspill(r)
	}
	s.ctx.must(r.err)
}

// dropDiskCopy is for a current cell that has become empty.
func (s *keyedStore) dropDiskCopy() {
	key, err := s.diskKey(s.current.table)
	s.ctx.must(err)
	s.ctx.must(s.disk.Delete(key))
	s.cell.place = onlyInMemory
}

// namedCell returns the cell of a key on disk, less its first byte, unless its window has expired.
func (s *keyedStore) namedCell(name []byte) (_ cellRef, live bool) {
	r := &wireReader{rest: name}
	window := r.window()
	if r.skip(1); s.tables[window] == nil {
		return cellRef{}, false
	}
	table := s.table(window)
	index, _, err := table.cells.decode(r.rest)
	s.ctx.must(err)
	return cellRef{table, index}, true
}

// fetchTimers brings back some of the cells that have a timer up to a time, which queues their timers.
func (s *keyedStore) fetchTimers(queue *diskQueue, until Time) error {
	var names [][]byte
	err := queue.pop(s.disk, func(t Time, name, _ []byte) bool {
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
func (o *keyedOperator) expireOnDisk(table *windowTable, due Time) error {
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
func (s *keyedStore) writePage(entries []byte) (page int64) {
	s.ctx.must(s.openDisk())
	s.disk.names++
	s.ctx.must(s.disk.Set(pageKey(s.disk.names), entries))
	return s.disk.names
}

func (s *keyedStore) takePage(page int64) *wireReader {
	entries, _, err := s.disk.Get(nil, pageKey(page))
	s.ctx.must(err)
	s.ctx.must(s.disk.Delete(pageKey(page)))
	return &wireReader{rest: entries}
}

func pageKey(page int64) []byte { return binary.BigEndian.AppendUint64([]byte{diskPage}, uint64(page)) }
